"""First and second derivatives of the special functions and distributions, against mpmath.

Points are drawn from each function's whole range: tiny and huge shapes, whole numbers, the
neighbourhood of each edge, and the far tails.
"""

import functools
import zlib

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import special, stats
from autograd_lite.scipy._stats.continuous import CONTINUOUS
from autograd_lite.scipy._stats.discrete import DISCRETE
from tests.scipy import exact

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def long_numbers():
    with mp.workdps(120):
        yield


class Draw:
    """Seeded numbers of each kind."""

    def __init__(self, name):
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))

    def among(self, *choices):
        return float(self.rng.choice(choices))

    def size(self, low=-12, high=12):
        """A positive number: of any magnitude between these powers of ten, or an ordinary one."""
        ordinary = self.rng.uniform(max(low, -1), min(high, 1.5))
        return 10 ** self.among(ordinary, *self.rng.uniform(low, high, 2))

    def real(self, low=-12, high=12):
        return self.among(-1, 1) * self.size(low, high)

    def shape(self, low=-6, high=14):
        return self.among(self.rng.integers(1, 5), *(self.size(low, high) for _ in range(3)))

    def count(self, high=12):
        return self.among(self.rng.integers(0, 4), np.floor(self.size(0, high)))

    def chance(self):
        return self.among(self.rng.uniform(), self.size(-20, 0), 1 - self.size(-12, 0))

    def near_whole(self):
        return self.rng.integers(-8, 9) + self.among(0, self.real(-12, -0.5), self.rng.uniform())

    def around(self, mean, deviation):
        """A positive number: in the bulk, some way into a tail, or anywhere."""
        x = mean + deviation * self.among(-1, 1) * self.among(3, 6, 15, 30, 300)
        anywhere = mean * self.size()
        return self.among(x, x, anywhere) if x > 0 else anywhere


def gamma_point(d):
    a = d.shape()
    return d.around(a, a**0.5), a


def beta_point(d):
    a, b = d.shape(), d.shape()
    x = d.around(min(a, b) / (a + b), (a * b / (a + b + 1)) ** 0.5 / (a + b))
    x = x if a < b else 1 - x
    return x if 0 < x < 1 else d.chance(), a, b


def count_point(d):
    k, rest = d.count(), d.count() + 1
    x = d.around((k + 1) / (k + rest + 1), ((k + 1) * rest / (k + rest)) ** 0.5 / (k + rest))
    return k, rest, x if x < 1 else d.chance()


def truncated_point(d):
    a, width = d.real(-3, 3), d.size(-5, 2)
    return a + width * d.among(d.rng.uniform(), 1e-4, 0.9999), a, a + width


def pareto_point(d, z):
    c = d.among(0, -1, d.real(-14, 1), d.real(-14, 1))
    return z if c * z > -1 else -d.among(0.3, 0.99, 1 - 1e-6) / c, c


def extreme_point(d):
    z, c = pareto_point(d, d.real(-6, 3))
    return z, -c


def binomial_point(d):
    k, rest, p = count_point(d)
    return k, k + rest, p


def negative_binomial_point(d):
    p, n, k = beta_point(d)
    return np.floor(k), n, p


def beta_binomial_point(d):
    k = d.count(4)
    return k, k + d.count(4) + 1, d.shape(), d.shape()


def poisson_point(d):
    mu, k = gamma_point(d)
    return np.floor(k), mu


POINTS = {
    "norm cauchy laplace logistic": lambda d: [d.real(-6, 30)],
    "halfnorm halfcauchy expon rayleigh": lambda d: [d.size(-20, 20)],
    "gumbel_r": lambda d: [d.real(-6, 3.2)],
    "uniform": lambda d: [d.chance()],
    "lognorm": lambda d: [d.size(-30, 30), d.size(-6, 6)],
    "truncnorm": truncated_point,
    "skewnorm": lambda d: [d.real(-3, 4), d.among(0, d.real(-6, 6), d.real(-6, 6))],
    "exponnorm": lambda d: [d.real(-3, 4), d.size(-7, 7)],
    "invgauss": lambda d: [d.size(-6, 8), d.size(-6, 8)],
    "t": lambda d: [d.among(d.real(-9, 30), d.real(-1, 2)), d.shape(-4, 20)],
    "fisk weibull_min": lambda d: [d.size(-20, 8), d.shape(-3, 2)],
    "gompertz": lambda d: [d.size(-12, 3), d.shape(-12, 8)],
    "pareto": lambda d: [1 + d.size(-10, 20), d.shape()],
    "vonmises": lambda d: [d.rng.uniform(-3, 3), d.size()],
    "gamma": gamma_point,
    "chi2": lambda d: 2 * np.array(gamma_point(d)),
    "invgamma": lambda d: np.power(gamma_point(d), [-1, 1]),
    "beta": beta_point,
    "genpareto": lambda d: pareto_point(d, d.size()),
    "genextreme": extreme_point,
    "bernoulli": lambda d: [0, d.chance()],
    "binom": binomial_point,
    "nbinom": negative_binomial_point,
    "betabinom": beta_binomial_point,
    "poisson": poisson_point,
    "geom": lambda d: [d.count() + 1, d.chance()],
}
SPECIAL_POINTS = {
    "erf erfc ndtr log_ndtr expit log_expit dawsn": lambda d: [d.real()],
    "erfi": lambda d: [d.real(-12, 1.3)],
    "erfcx": lambda d: [d.among(d.size(), d.real(-12, 1.3))],
    "exprel": lambda d: [d.among(0, -d.size(), d.real(-12, 2.8))],
    "exp10 expi": lambda d: [d.real(-12, 2.3)],
    "erfinv erfcinv ndtri logit": lambda d: [d.chance()],
    "ellipk ellipe": lambda d: [d.among(0, d.chance(), 1 - 1e-15, -d.size(high=50))],
    "entr exp1 loggamma y0 y1": lambda d: [d.size(-12, 9)],
    "k0 k1 k0e k1e": lambda d: [d.among(d.size(-12, 0.5), 300 + d.size(0, 9))],
    "j0 j1 i0e i1e": lambda d: [d.real(-12, 9)],
    "i0 i1": lambda d: [d.real(-12, 2.8)],
    "jv yv iv kv": lambda d: [d.among(1, d.real(-3, 1.5), d.size(-3, 2)), d.size(-6, 2.5)],
    "ive kve": lambda d: [d.among(1, d.size(-3, 2)), d.size(-6, 8)],
    "rel_entr kl_div": lambda d: [d.size(), d.size()],
    "xlogy xlog1py": lambda d: [d.among(0, d.real(), d.real()), d.size()],
    "boxcox boxcox1p": lambda d: [d.size(), d.among(0, 1, d.real(-12, 1), d.real(-12, 1))],
    "huber pseudo_huber": lambda d: [d.size(), d.real()],
    "voigt_profile": lambda d: [d.real(-4, 6), d.size(-4, 4), d.size(-8, 4)],
    "gamma": lambda d: [d.among(d.real(-12, 2.2), d.near_whole() + 1e-6)],
    "factorial": lambda d: [d.shape(-12, 2.2)],
    "rgamma": lambda d: [d.among(d.real(-12, 2.2), d.near_whole(), d.near_whole())],
    "gammaln psi": lambda d: [d.among(d.shape(), d.real(-12, 4), d.near_whole() + 1e-6)],
    "beta betaln": lambda d: [d.among(d.shape(), d.real(-3, 1)), d.shape(-12)],
    "binom": lambda d: [
        d.among(d.shape(), abs(d.near_whole()), d.real(-3, 1)),
        d.among(d.count(1.2), d.near_whole()),
    ],
    "poch": lambda d: [d.among(d.shape(), d.near_whole()), d.real(-12, 1)],
    "gammainc gammaincc": lambda d: gamma_point(d)[::-1],
    "betainc betaincc": lambda d: np.roll(beta_point(d), -1),
    "stdtr": lambda d: POINTS["t"](d)[::-1],
}
POINTS, SPECIAL_POINTS = (
    {name: draw for names, draw in table.items() for name in names.split()}
    for table in (POINTS, SPECIAL_POINTS)
)


def two_orders(f, by):
    """A function that gives the gradients and Hessians of `f`, from a column for each argument."""

    def slopes(g):
        return ag.grad(lambda *x: np.sum(g(*x)), tuple(by), check=False)

    def run(*columns):
        rows = [slopes(lambda *x, i=i: slopes(f)(*x)[i])(*columns) for i in range(len(by))]
        return np.stack(slopes(f)(*columns), -1), np.stack([np.stack(x, -1) for x in rows], -1)

    return run


# The betaincc of SciPy 1.13 keeps nine digits at huge shapes, and second derivatives lose more.
TOLERANCE = 1e-5 if scipy.__version__.startswith("1.13.") else 1e-6


def assert_exact(f, reference, points, by=None, compiled=True):
    """Six digits of each derivative: on arrays, at one point, and compiled."""
    points = np.array(points, float)
    by = by or range(points.shape[1])
    found = [exact.derivatives(reference, point, by) for point in points]
    values, gradients, hessians = (np.array(x, float) for x in zip(*found, strict=True))
    finite = np.isfinite(values + gradients.sum(1) + hessians.sum((1, 2)))
    assert finite.mean() >= 0.5
    points, values, gradients, hessians = (x[finite] for x in (points, values, gradients, hessians))

    # A derivative that vanishes, or nearly, is judged by the size of its neighbours.
    sizes = np.where(points == 0, 1, abs(points))[:, by]
    floor = 1e-200 + 1e-40 * abs(values)[:, None] / sizes
    through = (1e-5 * abs(gradients) + floor)[:, :, None] / sizes[:, None]
    roots = np.sqrt(abs(np.diagonal(hessians, 0, 1, 2)))
    floors = (
        floor,
        1e-200 + np.minimum(through, through.mT) + 1e-3 * roots[:, None] * roots[..., None],
    )

    run, columns = two_orders(f, by), points.T.copy()
    results = [(slice(None), run(*columns)), (0, run(*map(float, points[0])))]
    if compiled:
        fast = ag.compile(run)
        fast(*columns)
        results.append((slice(None), fast(*columns)))
    for rows, result in results:
        for ours, theirs, small in zip(result, (gradients, hessians), floors, strict=True):
            error = abs(ours - theirs[rows]) / (abs(theirs) + small)[rows]
            is_close = error < TOLERANCE
            assert np.all(is_close), f"{f} at {points[np.argwhere(~is_close)[0, 0]]}"


def quantile(name, kind):
    """`ppf` or `isf` in mpmath: Newton's method, from SciPy's value."""
    log_density, tails = exact.DISTRIBUTIONS[name]

    def solve(q, *shapes):
        z = mp.mpf(getattr(getattr(scipy.stats, name), kind)(float(q), *map(float, shapes)))
        for _ in range(4):
            below, above = tails(z, *shapes)
            z += (above - q if kind == "isf" else q - below) / mp.exp(log_density(z, *shapes))
        return z

    return solve


def varying(name):
    """The positions of a distribution's real arguments."""
    counts = {"binom": 2, "betabinom": 2}.get(name, int(name in DISCRETE))
    return range(counts, getattr(scipy.stats, name).numargs + 1)


def methods(name):
    """Each of a distribution's densities and tails, with its version in mpmath."""
    log_density, tails = exact.DISTRIBUTIONS[name]
    tails = tails and functools.cache(tails)
    for kind in sorted(getattr(stats, name)._methods.keys() - {"ppf", "isf"}):
        if reference := exact.method(kind, log_density, tails):
            yield kind, getattr(getattr(stats, name), kind), reference


@pytest.mark.parametrize("name", SPECIAL_POINTS)
def test_a_special_function_over_its_range(name):
    draw = Draw(name)
    points = [SPECIAL_POINTS[name](draw) for _ in range(6 if "v" in name[:2] else 16)]
    assert_exact(getattr(special, name), exact.SPECIAL[name], points, compiled=len(points[0]) > 1)


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_a_distribution_over_its_range(name):
    draw = Draw(name)
    points = [POINTS[name](draw) for _ in range(10)]
    for kind, ours, reference in methods(name):
        assert_exact(ours, reference, points, varying(name), compiled=kind in ("logpdf", "logpmf"))


@pytest.mark.parametrize(
    ("name", "points", "position", "inwards"),
    [
        ("gamma", [(0, 1), (0, 2), (0, 3), (0, 200)], 0, 1),
        ("beta", [(0, 1, 1), (0, 2, 3), (0, 3, 1)], 0, 1),
        ("beta", [(1, 1, 1), (1, 3, 2)], 0, -1),
        *((name, [(0, 1), (0, 2), (0, 4)], 0, 1) for name in ("weibull_min", "fisk", "gompertz")),
        *((name, [(0,)], 0, 1) for name in ("rayleigh", "halfnorm", "halfcauchy")),
        ("genpareto", [(0, 0), (0, 0.5)], 0, 1),
        *(
            (name, [(1, c), (2, c / 2)], 0, -1)
            for name, c in (("genpareto", -1), ("genextreme", 1))
        ),
        ("genextreme", [(-2, -0.5)], 0, 1),
        ("truncnorm", [(-1, -1, 2)], 0, 1),
        ("poisson", [(0, 0), (1, 0), (2, 0)], 1, 1),
        ("binom", [(0, 3, 0), (1, 3, 0)], 2, 1),
        ("binom", [(1, 3, 1), (2, 3, 1)], 2, -1),
        ("nbinom", [(0, 2, 1), (1, 2.5, 1)], 2, -1),
        ("geom", [(1, 1), (2, 1)], 1, -1),
    ],
)
def test_derivatives_at_an_edge_are_their_limits(name, points, position, inwards):
    for point in points:
        inside = list(map(mp.mpf, point))
        inside[position] += inwards * mp.mpf(10) ** -15
        for kind, ours, reference in methods(name):
            value, *limits = exact.derivatives(reference, inside, [position])
            if abs(value) < 20:  # and so no logarithm of 0
                found = two_orders(ours, [position])(*map(float, point))
                for x, limit in zip(found, limits, strict=True):
                    assert_allclose(
                        x, np.array(limit, float), 1e-9, 1e-9, err_msg=f"{kind} {point}"
                    )


@pytest.mark.parametrize(
    ("f", "x", "slope", "curvature"),
    [
        (lambda x: special.gammainc(2.0, x), 0.0, 0, 1),
        (lambda x: special.gammaincc(1.0, x), 0.0, -1, 1),
        (lambda x: special.betainc(2.0, 3.0, x), 0.0, 0, 12),
        (lambda x: special.betaincc(3.0, 2.0, x), 1.0, 0, 12),
        (lambda x: stats.gamma.pdf(x, 2.0), 1e-30, 1, -2),
        (lambda c: special.boxcox(0.0, c), 2.0, 1 / 4, -1 / 4),
        (special.exprel, -np.inf, 0, 0),
        # These are polynomials, which pass through 0 where a gamma function has a pole.
        (lambda n: special.binom(n, np.arange(4.0)), 1.0, [0, 1, 1 / 2, -1 / 6], [0, 0, 1, 0]),
        (lambda n: special.binom(n, 3), 0.0, 1 / 3, -1),
        (lambda z: special.poch(z, 3), 0.0, 2, 6),
        (lambda z: special.poch(z, 3), -1.0, -1, 0),
        (lambda z: special.poch(z, 3), -3.0, 11, -12),
        (lambda z: special.poch(z, 0), -2.0, 0, 0),
        # Where a double exponential overflows, all is level.
        (lambda m: stats.gumbel_r.pdf([-800, -400], m), 0.0, [0, 0], [0, 0]),
        (lambda m: stats.gumbel_r.cdf(-800, m) + stats.gumbel_r.logsf(-800, m), 0.0, 0, 0),
        (lambda m: stats.gumbel_r.logsf(800, m), 0.0, 1, 0),
        (lambda c: stats.genextreme.pdf(-800, c) + stats.genextreme.sf(-800, c), 0.0, 0, 0),
        (lambda c: stats.gompertz.pdf(800, c) + stats.gompertz.logcdf(800, c), 1.0, 0, 0),
        (lambda c: stats.weibull_min.pdf(10, c) + stats.weibull_min.sf(10, c), 400.0, 0, 0),
    ],
)
def test_two_derivatives_known_in_closed_form(f, x, slope, curvature):
    for derivative, expected in ((ag.jacobian(f), slope), (ag.jacobian(ag.jacobian(f)), curvature)):
        assert_allclose(derivative(x), expected, 1e-12, 1e-12)
        assert_allclose(ag.compile(derivative)(x), expected, 1e-12, 1e-12)
    assert_allclose(ag.jvp(f, (x,), (1.0,))[1], slope, 1e-12, 1e-12)


@pytest.mark.parametrize("kind", ["pdf", "logpdf", "cdf", "logsf"])
def test_students_t_by_the_inverse_of_its_degrees_of_freedom(kind):
    ours, reference = getattr(stats.t, kind), exact.method(kind, *exact.DISTRIBUTIONS["t"])
    points = [(x, inverse) for x in (3.0, 25.0) for inverse in (1e-8, 1e-5, 1e-3)]
    assert_exact(lambda x, e: ours(x, 1 / e), lambda x, e: reference(x, 1 / e), points, [1], False)


def test_a_negative_binomial_near_the_poisson_limit():
    size = 2.0**48
    for _, ours, reference in methods("nbinom"):
        assert_exact(ours, reference, [(4, size, 1 - 3 / size)], [1, 2], compiled=False)


@pytest.mark.parametrize(("name", "point"), [("gamma", (1e13, 1e13)), ("beta", (0.5, 1e13, 1e13))])
def test_a_density_at_its_mean_with_huge_shapes(name, point):
    reference = exact.method("pdf", *exact.DISTRIBUTIONS[name])
    slope = exact.derivatives(reference, point, [1])[1][0]
    assert_allclose(ag.grad(getattr(stats, name).pdf, 1)(*point), float(slope), 1e-9)


def test_a_dirichlet_with_one_huge_shape():
    def reference(a):
        return (a - 1) * mp.log1p(-(mp.mpf(2) ** -40)) - exact.log_beta(a, 3)

    x = np.array([1 - 2.0**-40, 2.0**-41, 2.0**-41])
    found = ag.grad(lambda a: stats.dirichlet.logpdf(x, [a, 1.0, 2.0]))(1e12)
    assert_allclose(found, float(exact.derivatives(reference, [1e12], [0])[1][0]), 1e-9)


@pytest.mark.parametrize(
    ("z", "a"), [(-1, 2), (-0.9, 4), (-3, 2), (-30, 5), (-50, -2), (-1e-3, 1e4)]
)
def test_a_skew_normals_tail(z, a):
    with mp.workdps(30):
        z, a = mp.mpf(z), mp.mpf(a)
        density, rate = 2 * mp.npdf(z) * mp.ncdf(a * z), abs(z) * (1 + max(a, 0) ** 2)
        log_density = exact.DISTRIBUTIONS["skewnorm"][0]
        ratio = mp.quad(lambda s: mp.exp(log_density(z - s / rate, a)) / density, [0, 3, 15, 80])
        tail, bell = density * ratio / rate, mp.exp(-z * z * (1 + a * a) / 2) / mp.pi
        slopes = mp.matrix([density, -bell / (1 + a * a)]) / tail
        by_a = a * bell * (z * z + 2 / (1 + a * a)) / (1 + a * a)
        hessian = mp.matrix([[a * bell - z * density, z * bell], [z * bell, by_a]]) / tail
        hessian -= slopes * slopes.T
    found = two_orders(stats.skewnorm.logcdf, [0, 1])(float(z), float(a))
    assert_allclose(found[0], np.array(list(slopes), float), 1e-9, 1e-100)
    assert_allclose(found[1], np.array(hessian.tolist(), float), 1e-6, 1e-100)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("gamma", [0.1]), ("beta", [2, 1e7]), ("t", [1e8]), ("genextreme", [0]), ("genpareto", [0])],
)
def test_quantiles_far_out(name, shapes):
    points = [(q, *shapes) for q in (1e-8, 1e-30)]
    assert_exact(getattr(stats, name).isf, quantile(name, "isf"), points, compiled=False)


def test_the_inverse_incomplete_functions():
    gamma, beta = quantile("gamma", "ppf"), quantile("beta", "ppf")
    points = [(1e-40, 2), (0.3, 0.01), (0.999, 1e4)]
    assert_exact(lambda q, a: special.gammaincinv(a, q), gamma, points, compiled=False)
    points = [(1e-40, 2, 3), (0.3, 0.5, 1e4)]
    assert_exact(lambda q, a, b: special.betaincinv(a, b, q), beta, points, compiled=False)


@pytest.mark.parametrize("order", [1, 4])
def test_polygamma(order):
    points = [[1e-9], [3.0], [1e12], [-2.001]]
    assert_exact(lambda x: special.polygamma(order, x), lambda x: mp.psi(order, x), points)


@pytest.mark.parametrize("spread", [1e-4, 1e-7])
def test_a_beta_binomial_near_the_binomial_limit(spread):
    def by_spread(logpmf):
        return lambda e: logpmf(4, 9, 0.25 / e, 0.75 / e)

    expected = mp.diff(by_spread(exact.DISTRIBUTIONS["betabinom"][0]), spread)
    assert_allclose(ag.grad(by_spread(stats.betabinom.logpmf))(spread), float(expected), 1e-6)
