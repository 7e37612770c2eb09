"""The mirrors against the installed SciPy and NumPy, on drawn options, shapes and formats.

Each case makes one call from a `Draw`. Set DRAWS=20 for a longer search.
"""

import operator
from functools import partial

import numpy as np
import pytest

from tests.scipy.drawing import assert_agrees

CASES = {}
BOTH = [False, True]


def case(module, names=None, count=40):
    """Register a function of a draw and of each named function of `module`, or of the module."""

    def register(function):
        def call(name, d):
            found = d.module(module)
            return function(d, getattr(found, name) if name else found)

        for name in names.split() if names else [None]:
            CASES[f"{module}.{name or function.__name__}"] = partial(call, name), count
        return function

    return register


# Sparse matrices

FORMATS = ("coo", "csr", "csc", "dia", "coo", "csr", "csc", "bsr", "lil", "dok")


def kind(d, formats=FORMATS):
    return getattr(d.module("scipy.sparse"), f"{d.pick(*formats)}_{d.pick('array', 'matrix')}")


def scattered(d, m, n):
    return d.numbers(m, n) * (d.rng.random((m, n)) < d.pick(0.4, 0.8, 1.0))


def matrix(d, m, n):
    """Built in any way: with entries out of order, at the same place, or 0."""
    way, count = d.pick("scaled", "dense", "places", "places", "rows", "bands"), d.pick(2, 4, 7)
    values = d.numbers(count) * (np.arange(count) >= d.pick(0, 0, 0, 1))
    rows, columns = d.rng.integers(m, size=count), d.rng.integers(n, size=count)
    if way == "scaled":
        return kind(d)(scattered(d, m, n)) * d.array()
    if way == "dense":
        return kind(d, FORMATS[:-2])(d.node(scattered(d, m, n)))
    if way == "places":
        return kind(d, FORMATS[:3])((d.node(values), (rows, columns)), shape=(m, n))
    if way == "rows":
        starts = np.searchsorted(np.sort(rows), np.arange(m + 1))
        return kind(d, ["csr"])((d.node(values), columns, starts), (m, n))
    return kind(d, ["dia"])((d.array(2, n), d.pick([0, 1], [0, -1])), shape=(m, n))


def any_operand(d, m, n):
    way = d.pick("sparse", "sparse", "constant", "dense")
    if way == "sparse":
        return matrix(d, m, n)
    return kind(d)(scattered(d, m, n)) if way == "constant" else d.node(scattered(d, m, n))


def seen(d, result):
    """The result, or how it is stored."""
    if not d.module("scipy.sparse").issparse(result) or d.pick(*BOTH):
        return result
    result = result.tocsr() if result.format in ("lil", "dok") else result
    names = {"coo": ("row", "col"), "dia": ("offsets",)}.get(result.format, ("indices", "indptr"))
    return [getattr(result, name) for name in ("data", "nnz", *names)]


@case("scipy.sparse", count=150)
def constructors(d, sparse):
    a = matrix(d, d.size(), d.size())
    if d.pick(*BOTH):
        a = kind(d, FORMATS[:-2])(a, **d.options(dtype=[float], copy=BOTH, shape=[a.shape]))
    return seen(d, a), sparse.isspmatrix(a), sparse.isspmatrix_csr(a), a.shape, a.ndim


@case("scipy.sparse", count=250)
def methods(d, sparse):
    m, n = d.size(), d.size()
    a, (i, j) = matrix(d, m, n), d.rng.integers([[m], [n]], size=(2, 3))
    if name := d.pick(None, None, "tocsr", "tocsc", "tocoo", "todia", "transpose", "copy"):
        a = getattr(a, name)()
    key = d.pick(0, (0, -1), slice(1, None), i, (i, j), (i[:, None], j), (slice(None), j))
    uses = {
        "itself": lambda: a,
        "T": lambda: a.T,
        "negative": lambda: -a,
        "index": lambda: a[key],
        "diagonal": lambda: a.diagonal(d.pick(0, 1, -1)),
        "asformat": lambda: a.asformat(d.pick(None, *FORMATS)),
        "reshape": lambda: a.reshape((n, m), **d.options(order=["F"])),
        "rows": lambda: list(a.tocsr()),
        "truth": lambda: bool(a),
    }
    return seen(d, uses[d.pick("index", "index", *uses)]())


def multiply(a, b):
    return a.multiply(b)


def divide(a, b):
    return a / (b if hasattr(b, "toarray") else abs(b) + 1)


def dot(a, b):
    return a.dot(b)


@case("scipy.sparse", count=700)
def arithmetic(d, sparse):
    m, n = d.size(), d.size()
    n = d.pick(m, n)
    a, way = matrix(d, m, n), d.pick("same", "same", "product", "broadcast", "vector", "number")
    b = {
        "same": lambda: any_operand(d, m, n),
        "product": lambda: any_operand(d, n, d.size()),
        "broadcast": lambda: any_operand(d, d.pick(1, m, 3), d.pick(1, n)),
        "vector": lambda: d.array(d.pick(m, n, 1)),
        "number": lambda: d.array() if d.pick(*BOTH) else d.pick(0, 0.0, 2),
    }[way]()
    ops = [operator.add, operator.sub, operator.mul, operator.matmul]
    if d.pick(False, False, True):
        return seen(d, d.pick(*ops)(b, a))
    return seen(d, d.pick(*ops, multiply, dot, divide)(a, b))


@case("scipy.sparse", count=150)
def constant_with_nodes(d, sparse):
    m, n = d.size(), d.size()
    a, x = kind(d)(scattered(d, m, n)), d.array(*d.pick((), (n,), (m,), (m, n), (n, m), (n, 1)))
    op = d.pick(operator.add, operator.mul, operator.matmul, operator.matmul)
    return seen(d, op(a, x) if d.pick(*BOTH) else op(x, a))


@case("scipy.sparse", count=80)
def comparisons(d, sparse):
    a = matrix(d, m := d.size(), n := d.size())
    b = any_operand(d, m, n) if d.pick(*BOTH) else d.pick(0, 0.5)
    return d.pick(operator.eq, operator.ne, operator.lt, operator.ge)(a, b)


def format_option(d):
    return d.options(format=FORMATS[:4] if d.pick(*BOTH) else [None])


@case("scipy.sparse", "kron", count=120)
def kron(d, f):
    if d.pick(*BOTH):  # unless it is told, SciPy chooses the format by how many numbers are 0
        a = system(d, 2) if d.pick(*BOTH) else d.array(2, 3)
        return seen(d, f(a, d.array(2, 2) if d.pick(*BOTH) else kind(d)(np.eye(3))))
    a, b = (any_operand(d, d.size(), d.size()) for _ in range(2))
    return seen(d, f(a, b, format=d.pick(*FORMATS[:4])))


@case("scipy.sparse", "hstack vstack block_diag bmat", count=50)
def blocks(d, f):
    n = d.size()
    parts = [matrix(d, n, n), any_operand(d, n, n)]
    parts = [parts, [None, any_operand(d, 2, n)]] if f.__name__ == "bmat" else parts
    return seen(d, f(parts, **format_option(d), **d.options(dtype=[float])))


@case("scipy.sparse", "diags diags_array spdiags")
def bands(d, f):
    n = d.size() + 1
    if f.__name__ == "spdiags":
        return seen(d, f(d.array(2, n), [1, -1], n, d.size(), **format_option(d)))
    values, offsets = d.pick(
        lambda: (d.node(scattered(d, 1, n)[0]), d.pick(0, 1)),
        lambda: ([d.array(n), d.array(n - 1)], [0, -1]),
        lambda: ([d.array(), 0.0, 2], [1, 0, -1]),
    )()
    return seen(d, f(values, offsets=offsets, **d.options(shape=[(n, n)]), **format_option(d)))


def system(d, n):
    return kind(d)(scattered(d, n, n) + 5 * np.eye(n)) * d.array()


@case("scipy.sparse.linalg", "spsolve", count=80)
def spsolve(d, f):
    n = d.size()
    a = system(d, n) if d.pick(True, True, False) else d.regular(n, ())
    b = any_operand(d, n, d.size()) if d.pick(True, True, False) else d.array(n)
    return seen(d, f(a, b, **d.options(permc_spec=["NATURAL"], use_umfpack=BOTH)))


@case("scipy.sparse.linalg", "splu factorized", count=20)
def factors(d, f):
    found = f(system(d, n := d.size()))
    b = d.array(n, *d.shape(0, 1))
    return found(b) if callable(found) else found.solve(b, **d.options(trans="NTH"))


# Dense matrices

STRUCTURES = ["gen", "sym", "her", "pos", "diagonal", "tridiagonal", "banded", "upper triangular"]


def side(d, n):
    return d.array(*d.pick((n,), (n,), (n, 1), (n, 2), (n, n), (2, n), (*d.batch(), n, 1)))


def rectangle(d):
    return d.array(*d.batch(), d.size(), d.size())


@case("scipy.linalg", "solve", count=200)
def solve(d, f):
    a = d.maybe_complex(d.regular(n := d.size()))
    options = d.options(lower=BOTH, transposed=BOTH, assume_a=STRUCTURES)
    return f(a, d.maybe_complex(side(d, n)), **options)


@case("scipy.linalg", "inv", count=120)
def inv(d, f):
    options = d.options(lower=BOTH, assume_a=STRUCTURES) if d.pick(*BOTH) else {}
    return f(d.maybe_complex(d.regular(d.size())), **options)


@case("scipy.linalg", "det expm eigvals")
def of_a_square(d, f):
    return f(d.maybe_complex(d.regular(d.size()) if d.pick(True, True, False) else rectangle(d)))


@case("scipy.linalg", "sqrtm")
def sqrtm(d, f):
    return f(d.regular(d.size())) + 0j  # older versions give some real roots as complex numbers


@case("scipy.linalg", "cholesky cho_factor")
def cholesky(d, f):
    return f(d.regular(d.size()), **d.options(lower=BOTH, overwrite_a=BOTH, check_finite=BOTH))


@case("scipy.linalg", "cho_solve")
def cho_solve(d, f):
    return f((d.regular(n := d.size()), d.pick(*BOTH)), side(d, n))


@case("scipy.linalg", "lu_factor")
def lu_factor(d, f):
    return f(d.array(*d.pick((), d.batch()), n := d.size(), d.pick(n, n, n, 2)))


@case("scipy.linalg", "lu_solve")
def lu_solve(d, f):
    n = d.size()
    pivots = d.rng.integers(np.arange(n), n).astype(np.int32)
    return f((d.regular(n, ()), pivots), side(d, n), **d.options(trans=[0, 1, 2]))


@case("scipy.linalg", "solve_triangular", count=80)
def solve_triangular(d, f):
    options = d.options(trans=[0, 1, 2, "N", "T", "C"], lower=BOTH, unit_diagonal=BOTH)
    return f(d.regular(n := d.size()), side(d, n), **options)


@case("scipy.linalg", "solve_banded", count=60)
def solve_banded(d, f):
    n, below, above = d.size(), d.pick(0, 1, 2), d.pick(0, 1, 2)
    ab = d.numbers(*d.batch(), below + above + 1, n)
    ab[..., above, :] += 6
    return f((below, above), d.node(ab), side(d, n))


@case("scipy.linalg", "eigh eigvalsh", count=120)
def eigh(d, f):
    a = d.maybe_complex(d.regular(n := d.size()))
    b = d.regular(n, ()) if d.pick(*BOTH) else None
    options = d.options(lower=BOTH, type=[1, 2, 3])
    options |= d.pick(
        {},
        {},
        {"subset_by_index": [0, n // 2]},
        {"subset_by_value": (0.9, 6.0)},
        {"driver": d.pick("ev", "evd", "evx") if b is None else d.pick("gv", "gvx")},
        {"eigvals_only": True},
    )
    return f(a, b, **options)


@case("scipy.linalg", "eig")
def eig(d, f):
    n = d.size()
    return f(d.maybe_complex(d.array(*d.batch(), n, n)), **d.options(right=BOTH))


@case("scipy.linalg", "svd")
def svd(d, f):
    return f(rectangle(d), **d.options(full_matrices=BOTH, compute_uv=BOTH))


@case("scipy.linalg", "svdvals")
def svdvals(d, f):
    return f(d.maybe_complex(rectangle(d)))


@case("scipy.linalg", "qr")
def qr(d, f):
    return f(rectangle(d), **d.options(mode=["full", "r", "economic"]))


@case("scipy.linalg", "polar")
def polar(d, f):
    return f(rectangle(d), **d.options(side=["left", "right"]))


@case("scipy.linalg", "lstsq", count=100)
def lstsq(d, f):
    a = d.array(*d.pick((), d.batch()), m := d.size(), d.size())
    return f(a, side(d, m), **d.options(cond=[None, 0.5], lapack_driver=[None]))


@case("scipy.linalg", "pinv")
def pinv(d, f):
    return f(rectangle(d), **d.options(atol=[0.0, 0.7], rtol=[0.0, 0.4], return_rank=BOTH))


@case("scipy.linalg", "norm", count=150)
def norm(d, f):
    orders = [0, 1, -1, 2, -2, 3, np.inf, -np.inf, "fro", "nuc"]
    options = d.options(ord=orders, axis=[0, -1, (0, 1), (-1, 0)], keepdims=BOTH)
    return f(d.maybe_complex(d.array(*d.shape(0, 1, 1, 2, 2, 3))), **options)


@case("scipy.linalg", "solve_sylvester")
def solve_sylvester(d, f):
    return f(d.regular(m := d.size()), d.regular(n := d.size()), d.array(*d.batch(), m, n))


@case("scipy.linalg", "solve_continuous_lyapunov solve_discrete_lyapunov")
def lyapunov(d, f):
    options = d.options(method=["direct", "bilinear"]) if "discrete" in f.__name__ else {}
    return f(d.regular(n := d.size()), d.array(*d.batch(), n, n), **options)


@case("scipy.linalg", "solve_continuous_are")
def riccati(d, f):
    def positive(n):
        x = d.numbers(n, n)
        return d.node(x @ x.T + 2 * np.eye(n))

    m, n = d.pick(1, 2, 3), d.size()
    given = d.array(*d.batch(), m, m), d.array(m, n), positive(m), positive(n)
    return f(*given, **d.options(e=[d.regular(m, ())], s=[d.array(m, n) / 5], balanced=BOTH))


@case("scipy.linalg", "toeplitz hankel circulant block_diag")
def patterned(d, f):
    return f(*(d.array(*d.shape(0, 1, 1, 1, 2)) for _ in range(d.pick(1, 1, 2))))


# Samples, signals and distances


@case("scipy.integrate", "trapezoid cumulative_trapezoid simpson", count=150)
def samples(d, f):
    spare = f.__name__ == "simpson"  # which misreads a lone point in some versions
    y = d.array(*(shape := [n + spare for n in d.shape(1, 2, 2, 3)]))
    axis = d.pick(*range(-len(shape), len(shape)))
    between, across = list(shape), list(shape)
    between[axis] -= 1
    del across[axis]
    spacing = d.pick(
        dict,
        lambda: {"dx": d.array()},
        lambda: {"dx": d.array(*d.broadcastable(between))},
        lambda: {"dx": d.array(*d.broadcastable(across))},
        lambda: {"x": d.array(shape[axis]), "dx": 3.0},
        lambda: {"x": d.array(*d.broadcastable(shape))},
    )()
    extra = d.options(initial=[0]) if f.__name__.startswith("cumulative") else {}
    return f(y, axis=axis, **spacing, **extra)


MODES = ["full", "same", "valid"]


@case("scipy.signal", "convolve correlate fftconvolve", count=100)
def convolutions(d, f):
    axes = d.pick(0, 1, 1, 2, 2, 3)
    extra = {"axes": [0, -1, (0, 1)]} if f.__name__[0] == "f" else {"method": ["direct", "fft"]}
    return f(*(d.array(*d.shape(axes)) for _ in range(2)), **d.options(mode=MODES, **extra))


@case("scipy.signal", "convolve2d", count=100)
def convolve2d(d, f):
    options = d.options(mode=MODES, boundary=["fill", "wrap", "symm"], fillvalue=[1.5])
    return f(d.array(*d.shape(2)), d.array(*d.shape(2)), **options)


@case("scipy.signal", "lfilter", count=100)
def lfilter(d, f):
    b, a = d.array(*d.shape(0, 1, 1)), d.array(*d.shape(0, 1, 1))
    x, axis = d.array(*(shape := d.shape(1, 2, 3))), d.pick(0, -1)
    delays = [d.pick(n, n, 1) for n in shape]
    delays[axis] = max(np.size(a), np.size(b)) - 1
    return f(b, a, x, axis, **d.options(zi=[d.array(*delays)]))


NORMS = ["backward", "ortho", "forward"]


@case("scipy.fft", "fft ifft rfft irfft")
def along_one_axis(d, f):
    options = d.options(n=[1, 2, 5], axis=[0, -1], norm=NORMS, workers=[1], overwrite_x=[False])
    return f(d.maybe_complex(d.array(*d.shape(1, 2))), **options)


@case("scipy.fft", "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn")
def along_several_axes(d, f):
    options = d.options(s=[(2, 3), (4, -1), 3], axes=[(0, 1), (-1, 0), (0,), 1], norm=NORMS)
    return f(d.maybe_complex(d.array(*d.shape(2, 3))), **options)


@case("scipy.fft", "fftshift ifftshift", count=10)
def shifts(d, f):
    return f(d.maybe_complex(d.array(*d.shape(1, 2))), **d.options(axes=[0, (-1,)]))


def curve(d):
    """Knots, values along an axis, and points that are between, outside and on the knots."""
    knots, shape = np.cumsum(0.2 + d.rng.random(d.size() + 1)), list(d.shape(0, 0, 1, 2))
    others, axis = tuple(shape), d.pick(*range(len(shape) + 1))
    shape.insert(axis, len(knots))
    points = np.concatenate([d.rng.uniform(-1, 5, 4), knots[[0, 1, -1]], [np.nan]])
    points = d.pick(points, points.reshape(2, 4), points[0], knots[:2] + 0.1)
    return knots, d.numbers(*shape), axis - d.pick(0, len(shape)), others, points


def used(d, spline, points):
    extrapolate = d.options(extrapolate=[True, False, "periodic"])
    return d.pick(
        lambda: spline(d.node(points), **d.options(nu=[1, 3, 4]), **extrapolate),
        lambda: spline.derivative(d.pick(1, 2, -1))(d.node(points)),
        lambda: spline.antiderivative(d.pick(0, 1, 2))(d.node(points)),
        lambda: spline.integrate(d.array() * 3, d.array() + 1, **extrapolate),
        lambda: (spline.x, spline.c, spline.axis),
    )()


@case("scipy.interpolate", "CubicSpline", count=150)
def cubic_spline(d, f):
    x, y, axis, others, points = curve(d)
    ends = ["not-a-knot", "natural", "clamped", (1, d.numbers(*others)), (2, d.numbers(*others))]
    bc_type = d.pick(*ends[:3], "periodic", (d.pick(*ends), d.pick(*ends)))
    if bc_type == "periodic":
        np.moveaxis(y, axis, 0)[-1] = np.moveaxis(y, axis, 0)[0]
    options = d.options(extrapolate=[True, False, "periodic"])
    return used(d, f(d.node(x), d.node(y), axis, bc_type, **options), points)


@case("scipy.interpolate", "PchipInterpolator")
def pchip(d, f):
    x, y, axis, _, points = curve(d)
    return used(d, f(x, y, axis, **d.options(extrapolate=BOTH)), points)


@case("scipy.interpolate", "interp1d", count=300)
def interp1d(d, f):
    x, y, axis, others, points = curve(d)
    kinds = ["linear", "nearest", "nearest-up", "previous", "next"]
    kinds += ["zero", "slinear", "quadratic", "cubic"]
    fills = ["extrapolate", 1.5, (1.0, 2.0), d.numbers(*others), (d.numbers(*others), 0.0)]
    options = d.options(kind=[*kinds, 0, 1, 5], bounds_error=[False] * 4, fill_value=fills)
    x = d.rng.permutation(x) if d.pick(*BOTH) else x
    y, x = (d.node(y), d.node(x)) if d.pick(*BOTH) else (y, x)
    return f(x, y, axis=axis, **options)(d.node(points))


METRICS = "braycurtis canberra chebyshev cityblock cosine euclidean minkowski sqeuclidean"


def metric_options(d, metric, n):
    if metric == "seuclidean":
        return d.options(V=[d.node(0.5 + d.rng.random(n))])
    if metric == "mahalanobis":
        return {"VI": d.regular(n, ())}
    weights = d.options(w=[d.node(d.rng.random(n) * (np.arange(n) != 1))])
    return weights | (d.options(p=[0.5, 1, 3, np.inf]) if metric == "minkowski" else {})


@case("scipy.spatial.distance", "cdist pdist", count=120)
def pairwise(d, f):
    n, metric = d.size() + 1, d.pick(*METRICS.split(), "correlation", "seuclidean", "mahalanobis")
    points = [d.array(d.size(), n) for _ in range(1 + (f.__name__ == "cdist"))]
    return f(*points, metric, **metric_options(d, metric, n))


@case("scipy.spatial.distance", f"{METRICS} seuclidean mahalanobis", count=20)
def between_vectors(d, f):
    n = d.size()
    return f(d.array(n), d.array(d.pick(n, n, n, 1)), **metric_options(d, f.__name__, n))


@case("scipy.spatial.distance", "squareform", count=20)
def squareform(d, f):
    x = d.array(*d.pick((1,), (3,), (6,), (3, 3), (1, 1)))
    return f(x, **d.options(force=["tovector", "tomatrix"], checks=[False, False]))


# NumPy


@case("numpy.random", "normal uniform lognormal laplace logistic gumbel exponential rayleigh")
def draws(d, f):
    shape, count = d.shape(0, 1, 2), 1 if f.__name__ in ("exponential", "rayleigh") else 2
    parameters = [abs(d.array(*d.broadcastable(shape))) + 9 * i for i in range(count)]
    np.random.seed(0)
    return f(*parameters, **d.options(size=[shape, (2, *shape), (), 1, d.broadcastable(shape)]))


def coefficients(d):
    """Of a polynomial whose roots may all be real."""
    return d.node(np.poly(d.numbers(d.size())) if d.pick(*BOTH) else d.numbers(d.size() + 1))


@case("numpy", "roots")
def roots(d, f):
    return np.sort(f(coefficients(d)))


@case("numpy.polynomial", count=60)
def roots_of_series(d, polynomial):
    family, prefix = d.pick(("polynomial", "poly"), ("chebyshev", "cheb"), ("laguerre", "lag"))
    return getattr(getattr(polynomial, family), prefix + "roots")(coefficients(d)[::-1])


@case("numpy.linalg", "eig eigvals")
def spectra(d, f):
    return f(d.regular(d.size()) if d.pick(*BOTH) else d.array(n := d.size(), n))


@pytest.mark.parametrize("name", CASES)
def test_the_mirror_agrees_or_refuses(name):
    call, count = CASES[name]
    # These take the stacks and options of the newest SciPy, and index any sparse format.
    lenient = "scipy.linalg", "scipy.integrate", "scipy.sparse.methods"
    assert_agrees(call, name, count, name.startswith(lenient))
