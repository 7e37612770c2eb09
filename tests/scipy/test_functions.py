"""Special functions, matrices, signals and splines: awkward points, and each option."""

import itertools
import math as plain_math
import pkgutil
import warnings

import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite import math
from autograd_lite.scipy import integrate, interpolate, linalg, sparse, special
from autograd_lite.scipy.spatial.distance import cdist
from autograd_lite.tracing.trees import flatten

RNG = np.random.default_rng(0)
A, B, V = RNG.normal(size=(4, 4)), RNG.normal(size=(4, 2)), RNG.normal(size=4)
SPD = A + 9 * np.eye(4)
KNOTS, POINTS = np.array([0.0, 0.5, 2.0, 3.0]), np.array([[-1.0, 0.0, 0.25], [2.0, 3.0, 7.5]])


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (special.rgamma, -2.0, 2.0),
        (special.j1, 0.0, 0.5),
        (lambda x: special.ive(1, x), 0.0, 0.5),
        (special.i0e, 1e12, -0.5e-18 / np.sqrt(2 * np.pi)),
        (lambda v: special.jv(v, 2.0), 0.0, np.pi / 2 * scipy.special.y0(2.0)),
        (lambda v: special.kv(v, 1e-3), 1.0, scipy.special.k0(1e-3) / 1e-3),
        (lambda a: special.gammainc(a, [0.0, np.inf]), 2.0, [0, 0]),
        (lambda a: special.betainc(a, 1.0, [0.0, 0.3, 1.0]), 2.5, [0, 0.3**2.5 * np.log(0.3), 0]),
        (lambda b: special.betainc(1.0, b, 0.3), 1.5, -(0.7**1.5) * np.log(0.7)),
        (lambda x: special.voigt_profile(x, 0.0, 1.0), 1.0, -0.5 / np.pi),
        (lambda x: special.voigt_profile(x, 1.0, 1.0), 1e8, -2e-24 / np.pi),
        (
            lambda x: special.voigt_profile(x, 1.0, 0.0),
            20.0,
            -20 * np.exp(-200) / np.sqrt(2 * np.pi),
        ),
        (lambda power: special.boxcox(np.e, power), 0.0, 0.5),
        (lambda b: special.logsumexp([0.0, 1.0], b=[1.0, b]), 0.0, np.e),
        (lambda a: special.logsumexp([a, np.inf, 1e4], b=[2.0, 0.0, 0.0]), 1.0, 1.0),
        (lambda a: special.gammaln([a, 1.0])[0], 1.0, -np.euler_gamma),
    ],
)
def test_special_functions_at_awkward_points(f, x, slope):
    assert_allclose(ag.jacobian(f)(x), slope, 1e-9)


def test_expm_at_a_repeated_eigenvalue_and_for_a_huge_cotangent():
    jordan, expected = np.array([[-1.0, 1.0], [0.0, -1.0]]), np.array([[3, 6], [1, 3]]) / 6 / np.e
    assert_allclose(ag.grad(lambda a: linalg.expm(a)[0, 1])(jordan), expected, 1e-12)
    assert_allclose(
        ag.grad(lambda a: 1e200 * linalg.expm(a)[0, 1])(jordan), 1e200 * expected, 1e-12
    )


def test_a_singular_matrixs_square_root_has_no_slope():
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        assert np.isnan(ag.grad(lambda a: linalg.sqrtm(a)[1, 1])(np.diag([1.0, 0.0]))[1, 1])


WEIGHTS = np.arange(9.0).reshape(3, 3) ** 2


@pytest.mark.parametrize("prepare", [lambda f: f, ag.compile])
def test_polar_is_smooth_where_singular_values_repeat(prepare):
    slope = prepare(ag.grad(lambda a: np.sum(WEIGHTS * linalg.polar(a)[0])))
    for scale in (1.0, 2.0):
        assert_allclose(slope(scale * np.eye(3)), (WEIGHTS - WEIGHTS.T) / 2 / scale, atol=1e-12)


@pytest.mark.parametrize("a", [np.diag([1.0, 0.0]), np.ones((3, 2)), np.zeros((2, 3))])
def test_polar_has_no_slope_where_the_rank_drops(a):
    u, p = linalg.polar(ag.Tensor(a))
    assert_allclose((u @ p).data, a, atol=1e-12)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        assert np.isnan(ag.grad(lambda a: linalg.polar(a)[0][1, 1])(a)).any()


def test_a_rotation_from_repeated_singular_vectors_is_never_silently_wrong():
    def f(a):
        u, _, vt = np.linalg.svd(a)
        return np.sum(WEIGHTS * (u @ vt))

    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(ag.grad(f)(np.eye(3))).all()


def test_a_scalar_riccati_equation_has_the_slopes_of_its_formula():
    def cost(a):  # a + sqrt(a**2 + 1)
        return linalg.solve_continuous_are(a, 1.0, 1.0, 1.0, balanced=False)[0, 0]

    assert ag.grad(cost)(0.75) == pytest.approx(1.6)
    assert ag.grad(ag.grad(cost))(0.75) == pytest.approx(1.25**-3)


@pytest.mark.parametrize("prepare", [lambda f: f, ag.compile])
def test_a_failed_riccati_equation_raises_with_scipys_reason(prepare):
    solve = prepare(ag.grad(lambda b, r: linalg.solve_continuous_are(1.0, b, 1.0, r)[0, 0]))
    solve(1.0, 1.0)
    with pytest.raises(np.linalg.LinAlgError, match="Failed to find a finite solution"):
        solve(0.0, 1.0)  # nothing steers the unstable mode
    with pytest.raises(ValueError, match="numerically singular"):
        solve(1.0, 0.0)


def test_a_badly_scaled_riccati_equation_is_solved_or_refused():
    a, e, one = np.array([[1.0, 30.0], [0.01, -2.0]]), np.array([[3.0, 0.1], [0.0, 5.0]]), np.eye(2)
    for balanced in (True, False):
        try:
            x = linalg.solve_continuous_are(ag.Tensor(a), one, one, one, e, None, balanced).data
        except np.linalg.LinAlgError as error:
            assert balanced and "balanced=False" in str(error)
        else:
            assert_allclose(e.T @ x @ a + a.T @ x @ e + one, e.T @ x @ x @ e)


def test_a_riccati_solution_that_does_not_stabilise_has_no_slope():
    with warnings.catch_warnings(action="ignore"):  # it is sqrt(q)
        assert np.isnan(ag.grad(lambda q: linalg.solve_continuous_are(0, 1, q, 1)[0, 0])(0.0))


def test_the_other_triangle_of_cho_factor_is_scipys():
    assert_allclose(linalg.cho_factor(ag.Tensor(SPD))[0].data, scipy.linalg.cho_factor(SPD)[0])


def test_real_roots_can_be_compared():
    assert_allclose(ag.grad(lambda p: np.max(np.roots(p)))(np.array([1.0, -3, 2])), [-4, -2, -1])


def test_trapezoid_takes_a_width_for_each_column():
    slope = ag.grad(lambda y: integrate.trapezoid(y, dx=[1.0, 2.0], axis=0).sum())(B[:3])
    assert_allclose(slope, np.outer([0.5, 1, 0.5], [1, 2]))


def test_draws_need_a_size_that_holds_their_parameters():
    with pytest.raises(ValueError, match="Parameters of shape"):
        ag.grad(lambda m: anp.random.default_rng(0).normal(m, 1.0, 1).sum())(V)


def each(**choices):
    return [dict(zip(choices, x, strict=True)) for x in itertools.product(*choices.values())]


def at_points(spline):
    return spline(POINTS), spline(1.0)


def every_method(s):
    return *at_points(s), s(POINTS, 1), s(POINTS, 4), s.antiderivative(2)(1.0), s.integrate(-4, 2.5)


BOTH, MODES = [False, True], ["full", "same", "valid"]
KINDS = [
    "linear",
    "nearest",
    "nearest-up",
    "zero",
    "slinear",
    "quadratic",
    "cubic",
    "previous",
    "next",
]
ENDS = ["not-a-knot", "natural", "clamped", ((1, [0.5, 1.0]), "not-a-knot")]
OPTIONS = [
    ("linalg.solve", (SPD, B), each(lower=BOTH, transposed=BOTH, assume_a=["gen", "sym", "pos"])),
    ("linalg.solve_triangular", (SPD, V), each(lower=BOTH, unit_diagonal=BOTH, trans=[0, 1, "C"])),
    ("linalg.eigh", (A, SPD), each(lower=BOTH, type=[1, 2, 3], eigvals_only=BOTH)),
    ("linalg.eigh", (A,), each(driver=["ev", "evd", "evr"])),
    ("linalg.svd", (B,), each(full_matrices=BOTH, compute_uv=BOTH)),
    ("linalg.qr", (B,), each(mode=["full", "r", "economic"])),
    ("linalg.pinv", (B,), each(rtol=[None, 0.9], return_rank=BOTH)),
    ("linalg.lstsq", (B, A), each(cond=[None, 0.9], overwrite_a=[False])),
    ("signal.convolve", (B[:3], A), each(mode=MODES, method=["direct", "fft"])),
    ("signal.correlate", (A, B), each(mode=MODES)),
    ("signal.correlate", (B, A), each(mode=MODES)),
    ("signal.correlate", (V[:3], V), each(mode=MODES)),
    ("signal.convolve2d", (A, B[:3]), each(mode=MODES, boundary=["fill", "wrap", "symm"])),
    ("signal.lfilter", (V, V[:2] + 3, B.T), each(axis=[0], zi=[None, A[:3]])),
    ("integrate.simpson", (A,), each(axis=[0, 1], x=[None, KNOTS, np.cumsum(A**2, 0) + A.T])),
    ("integrate.trapezoid", (B,), each(axis=[0], dx=[1.0, 0.3])),
    ("spatial.distance.pdist", (A,), each(metric=["cosine", "chebyshev"], w=[None, KNOTS])),
    ("spatial.distance.cdist", (A, SPD), each(metric=["seuclidean", lambda u, v: u @ v])),
    (
        "interpolate.CubicSpline",
        (KNOTS, B),
        each(bc_type=ENDS, extrapolate=[True, False, "periodic"]),
    ),
    ("interpolate.CubicSpline", (KNOTS, B.T), each(axis=[-1])),
    ("interpolate.CubicSpline", (KNOTS[:3], V[:3]), each(bc_type=ENDS[:3])),
    ("interpolate.CubicSpline", (KNOTS[:2], V[:2]), each(bc_type=ENDS[:3])),
    ("interpolate.CubicSpline", (KNOTS[:3], V[[0, 1, 0]]), each(bc_type=["periodic"])),
    (
        "interpolate.interp1d",
        (KNOTS[::-1], B.T),
        each(kind=KINDS, bounds_error=[False], fill_value=["extrapolate", (1.0, 2.0), np.nan]),
    ),
]


@pytest.mark.parametrize(("name", "args", "variants"), OPTIONS, ids=[row[0] for row in OPTIONS])
def test_each_option_gives_scipys_result(name, args, variants):
    ours, theirs = (pkgutil.resolve_name(f"{home}scipy.{name}") for home in ("autograd_lite.", ""))
    use = {"CubicSpline": every_method, "interp1d": at_points}.get(theirs.__name__, lambda x: x)
    for options in variants:
        found = use(ours(*args[:-1], ag.Tensor(args[-1]), **options))
        pairs = zip(flatten(found)[0], flatten(use(theirs(*args, **options)))[0], strict=True)
        for x, y in pairs:
            x = x.data if isinstance(x, (ag.Tensor, ag.Value)) else x
            assert np.shape(x) == np.shape(y), options
            assert_allclose(x, y, 1e-10, 1e-12, err_msg=str(options))


def test_scipys_checks_hold_on_nodes_and_compiled():
    solve = ag.compile(lambda a: linalg.solve(a, V, assume_a="pos"))
    solve(SPD)
    with pytest.raises(np.linalg.LinAlgError):
        solve(-SPD)
    with pytest.raises(ValueError, match="infs or NaNs"):
        solve(SPD * np.nan)
    with pytest.raises(ValueError, match="outside the interpolation range"):
        interpolate.interp1d(KNOTS, V)(ag.Value(3.5))
    with pytest.raises(ValueError, match="strictly increasing"):
        interpolate.CubicSpline(KNOTS[::-1], ag.Tensor(V))


def test_a_points_distance_from_itself_has_every_derivative():
    def kernel(scale, distance):
        r = distance(B / scale)
        return np.sum((1 + r) * np.exp(-r))

    def off_diagonal(x):
        return np.linalg.norm((x[:, None] - x)[~np.eye(4, dtype=bool)], axis=-1)

    expected = ag.hessian(kernel)(V[:2], off_diagonal)
    assert_allclose(ag.hessian(kernel)(V[:2], lambda x: cdist(x, x)), expected)
    assert np.isnan(ag.hessian(lambda x: cdist([x], B)[0, 0] ** 2)(B[0])[0, 0])  # and not 0


def test_a_sparse_product_is_never_made_dense():
    size = 200_000
    steps = sparse.diags([-1.0, 1.0], [0, 1], (size - 1, size), format="csr")
    slope = ag.grad(lambda x: np.sum(steps @ x))(np.zeros(size))
    assert slope[0] == -1 and slope[-1] == 1 and not slope[1:-1].any()
    assert type(steps) is sparse.csr_matrix


def test_a_sparse_matrix_is_assembled_from_lists_and_not_by_writing():
    with pytest.raises(TypeError, match=r"coo_array\(\(values, \(rows, columns\)\)\)"):
        sparse.lil_array((2, 2))[0, 0] = ag.Value(1.0)
    assert ag.grad(lambda k: sparse.coo_array(([k, k], ([0, 0], [1, 1]))).toarray()[0, 1])(1.0) == 2


def test_an_array_that_scipy_makes_in_a_transform_can_be_written_into():
    def f(x):
        matrix = linalg.toeplitz([2.0, 1.0])
        matrix[0, 0] = x
        return linalg.det(matrix)

    assert ag.grad(f)(3.0) == pytest.approx(2.0)


def test_math_is_the_original_on_numbers_and_raises_as_it_does_on_nodes():
    assert (math.pi, math.comb(5, 2), math.floor(2.5)) == (plain_math.pi, 10, 2)
    assert set(dir(math)) == set(dir(plain_math))
    compiled = ag.compile(math.log)
    assert compiled(1.0) == 0
    for f in (compiled, ag.grad(math.sqrt)):
        with pytest.raises(ValueError, match=r"domain|expected a"):
            f(-1.0)
    with pytest.raises(TypeError, match=r"math\.factorial is not supported"):
        math.factorial(ag.Value(3.0))
    assert ag.grad(lambda x: math.prod(x * k for k in (1, 2)))(3.0) == 12
