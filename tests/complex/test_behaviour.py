"""Branch cuts, complex results of transforms, compiled programs, and spectra that repeat."""

import cmath

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite import testing
from autograd_lite.arrays.complex.elementary import RULES
from autograd_lite.arrays.complex.pairs import from_parts

P = np.array([0.7, -0.4, 1.3])
UNARY = [np.exp, *(f for f in RULES if f.nin == 1), lambda z: z**0.3]
QUADRANTS = np.array(
    [a * x + 1j * b * y for x, y in [(0.3, 0.6), (2, 1.5)] for a in (1, -1) for b in (1, -1)]
)


def slopes(f, z, direction):
    tangents = (np.full(z.shape, direction.real), np.full(z.shape, direction.imag))
    return ag.jvp(lambda x, y: f(from_parts(x, y)), (z.real, z.imag), tangents)


@pytest.mark.parametrize("f", UNARY)
def test_two_orders_in_every_quadrant(f):
    h, z = 1e-4, QUADRANTS
    for direction in (1 + 0j, 1j):
        assert_allclose(
            slopes(f, z, direction)[1], direction * (f(z + h) - f(z - h)) / (2 * h), 1e-6
        )

    def first(x):
        return ag.jvp(lambda x: f(x + 1j * z.imag), (x,), (np.ones(8),))[1]

    second = ag.jvp(first, (z.real,), (np.ones(8),))[1]
    assert_allclose(second, (f(z + h) - 2 * f(z) + f(z - h)) / h**2, 1e-4)


@pytest.mark.parametrize("f", UNARY)
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_on_a_cut_the_sign_of_zero_chooses_the_side(f, zero):
    for x in (-2.5, -0.5, 0.5, 2.5):
        for point, along in ((complex(x, zero), 1 + 0j), (complex(zero, x), 1j)):
            z, h = np.array([point]), 1e-6
            value, slope = slopes(f, z, along)
            near = z + np.copysign(1e-12, zero) * (1j if along == 1 else 1)
            assert_allclose(value, f(z), 1e-14)
            assert_allclose(slope, (f(near + h * along) - f(near - h * along)) / (2 * h), 1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sqrt(x + 0j),
        lambda x: np.sqrt(1 - (x * (2 + 0j)) ** 2),
        lambda x: np.sqrt(-(x + 0j)),
        lambda x: np.log(x / (-2 + 0j)),
        lambda x: np.sqrt((1 + 0j) / x),
        lambda x: np.sqrt(x * (1 + 0j)),
        lambda x: np.angle(np.conj(x + 0j)),
        lambda x: np.arcsin(2 * x.astype(complex)),
    ],
)
def test_arithmetic_reaches_the_side_of_a_cut_that_numpy_does(f):
    x = np.array([-1.5, 0.8, 2.0])
    assert_allclose(f(ag.Tensor(x)).data, f(x), atol=1e-15)
    compiled = ag.compile(f)
    for _ in range(2):
        assert_allclose(compiled(x), f(x), atol=1e-15)


def test_slopes_far_from_the_origin_neither_overflow_nor_cancel():
    z = np.array([30 + 1j, -800 + 1j])
    assert_allclose(slopes(np.tanh, z, 1 + 0j)[1], [4 * cmath.exp(-60 - 2j), 0])
    z = np.array([1e200 + 1e200j])
    assert_allclose(slopes(np.log, z, 1 + 0j)[1], 1 / z)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("f", "at_one"), [(np.sqrt, 0.5), (np.log, 1.0)])
def test_an_infinite_slope_is_kept_unless_it_is_unselected(f, at_one):
    x = np.array([0.0, 1.0])
    assert_allclose(ag.grad(lambda x: np.sum(f(x + 0j).real))(x), [np.inf, at_one])
    assert_allclose(ag.grad(lambda x: f(x + 0j)[1].real)(x), [0, at_one])


def test_the_modulus_has_a_kink_at_zero_and_its_square_has_none():
    def intensity(x):
        return abs(x * (3 + 4j)) ** 2

    assert ag.grad(intensity)(0.0) == 0
    assert ag.grad(ag.grad(intensity))(0.0) == 50
    assert np.isnan(ag.grad(ag.grad(lambda x: abs(x * (3 + 4j))))(0.0))


def wave(p):
    return np.exp(1j * p) * p[0]


def wave_jacobian(p):
    return np.diag(1j * wave(p)) + np.outer(np.exp(1j * p), [1, 0, 0])


def test_jacobians_of_complex_results_are_complex():
    assert_allclose(ag.jacobian(wave)(P), wave_jacobian(P))
    nested = ag.jacobian(lambda d: {"z": wave(d["p"])[0], "c": 1j})({"p": P})
    assert_allclose(nested["z"]["p"], wave_jacobian(P)[0])
    assert nested["c"]["p"].dtype == complex and not nested["c"]["p"].any()
    assert ag.jvp(lambda t: np.exp(1j * t), (0.0,), (2.0,)) == (1, 2j)
    assert_allclose(ag.jacobian(ag.jacobian(lambda t: np.exp(2j * t)))(0.0), -4)


def test_compiled_functions_take_and_give_complex_numbers():
    compiled, scaled = ag.compile(ag.jacobian(wave)), ag.compile(lambda p, z, s: wave(p) * z + s)
    for p in (P, 2 * P):
        assert_allclose(compiled(p), wave_jacobian(p))
        assert_allclose(scaled(p, 1j + p, 2j * p[0]), wave(p) * (1j + p) + 2j * p[0])
    assert "uncompiled" not in scaled.explain(P, 1j + P, 2j)


def test_checkpoints_and_aux_pass_complex_numbers():
    def f(p, wrap):
        z = wrap(lambda z: z * np.sin(z))(wave(p))
        return np.sum(abs(z)), z

    (found, z), (expected, w) = (
        ag.grad(f, has_aux=True)(P, wrap) for wrap in (ag.checkpoint, lambda f: f)
    )
    assert_allclose(found, expected)
    assert_allclose([z, w], [wave(P) * np.sin(wave(P))] * 2)


def test_backward_and_single_precision():
    x = ag.Tensor(P.astype(np.float32))
    z = np.sqrt(np.fft.fft(x * 1j) / 2)
    assert z.dtype == np.complex64
    np.sum(abs(z) ** 4).backward()
    assert_allclose(x.grad, 1.5 * P, 1e-5)  # by Parseval's theorem


def test_a_long_transform_is_no_matrix():
    x = np.cos(np.arange(2.0**18))
    assert_allclose(ag.grad(lambda x: np.sum(abs(np.fft.fft(x)) ** 2))(x) / 2**19, x, atol=1e-9)


def _into_real(p):
    anp.zeros(3)[0] = 1j * p[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ag.grad(lambda x: 1j * x)(1.0), "real numbers"),
        (lambda: ag.vjp(wave, P), "real numbers"),
        (lambda: ag.grad(abs)(1j), "real numbers"),
        (lambda: ag.grad(abs)(1j * ag.Value(1.0)), "real numbers"),
        (lambda: ag.Tensor(1j * ag.Tensor(P)), "real numbers"),
        (lambda: ag.grad(_into_real)(P), "real numbers"),
        (lambda: cmath.exp(1j * ag.Value(1.0)), r"np\.exp"),
        (lambda: np.asarray(wave(ag.Tensor(P))), "lose its gradient"),
        (lambda: np.zeros(3, complex).__iadd__(wave(ag.Tensor(P))), "autograd_lite.numpy"),
        (lambda: np.floor(wave(ag.Tensor(P))), "complex numbers, np.floor"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(TypeError, match=message):
        attempt()


def test_a_simple_eigenvalue_keeps_its_derivatives_while_others_repeat():
    push = np.array([[1, 2j, 1], [-2j, 0, 1j], [1, -1j, 2]])
    for eigenvalues in (np.linalg.eigvalsh, lambda a: np.sort(np.linalg.eigvals(a)).real):

        def lowest(t, eigenvalues=eigenvalues):
            return eigenvalues(np.diag([-1.0, 1, 1]) + t * push)[0]

        # By perturbation theory: push[0, 0], and twice the sum of |push[k, 0]|**2 / (-1 - 1).
        assert_allclose([ag.grad(lowest)(0.0), ag.grad(ag.grad(lowest))(0.0)], [1, -5])
        assert np.isnan(ag.grad(lambda t, f=eigenvalues: f(np.eye(3) + t * push)[0])(0.0))


def test_a_defective_eigenvalue_has_no_slope():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    for jordan in (
        [[1.0, 1], [0, 1]],
        turn @ [[1, 1], [0, 1]] @ turn.T,
        turn @ np.eye(2, k=1) @ turn.T,
    ):
        slope = ag.grad(lambda a: np.linalg.eigvals(a)[0].real)(np.array(jordan))
        assert np.isnan(slope).all()


def test_roots_far_from_one_are_not_mistaken_for_repeated():
    p = np.poly([1e3, 2e3, 3e3, 5e3, 7e3])
    slope = ag.grad(lambda p: np.max(np.roots(p).real))(p)
    assert_allclose(slope, -(7e3 ** np.arange(5.0, -1, -1)) / np.polyval(np.polyder(p), 7e3), 1e-8)


def test_second_derivatives_through_complex_linear_algebra():
    def f(a):
        z = a + 1j * a.T**2
        return abs(np.linalg.det(z) * np.linalg.solve(z, z[0].conj())[1])

    assert not testing.check_grads(f, np.outer(P, P[::-1]) + np.eye(3), order=2).inconclusive


@pytest.mark.parametrize("extreme", [np.max, np.min])
@pytest.mark.parametrize("axis", [None, 1])
def test_an_extreme_is_nan_beside_a_nan(extreme, axis):
    x = np.array([[1.0, np.nan, 3.0], [4.0, 5.0, 6.0]])
    found = extreme(ag.Tensor(x) + 1j, axis)
    np.testing.assert_array_equal(found.real.data, extreme(x + 1j, axis).real)


@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
def test_no_finite_number_is_close_to_infinity(wrap):
    other = np.array([np.inf, P[1] + 1j, 0.0])
    gradient = wrap(ag.grad(lambda p: np.sum(p * np.isclose(p + 1j, other))))
    assert_allclose(gradient(P), [0, 1, 0])


def test_an_array_from_a_named_tuple():
    def f(t):
        return abs(anp.asarray(np.linalg.slogdet(np.eye(2) * 1j * t))[1])

    assert ag.grad(f)(2.0) == pytest.approx(1.0)
