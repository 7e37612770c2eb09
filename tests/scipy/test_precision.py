"""First and second derivatives of the special functions and distributions, against mpmath.

Points are drawn from each function's whole range: tiny and huge shapes, whole numbers, the
neighbourhood of each edge, and the far tails.
"""

import zlib

import mpmath as mp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import special, stats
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


def moved(point, change):
    return change(*point)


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
    "invgamma": lambda d: moved(gamma_point(d), lambda x, a: (1 / x, a)),
    "beta": beta_point,
    "genpareto": lambda d: pareto_point(d, d.size()),
    "genextreme": lambda d: moved(pareto_point(d, d.real(-6, 3)), lambda z, c: (z, -c)),
    "bernoulli": lambda d: [0, d.chance()],
    "binom": lambda d: moved(count_point(d), lambda k, rest, p: (k, k + rest, p)),
    "nbinom": lambda d: moved(beta_point(d), lambda p, n, k: (np.floor(k), n, p)),
    "betabinom": lambda d: moved((d.count(4), d.count(4)), lambda k, rest: (k, k + rest + 1, d.shape(), d.shape())),
    "poisson": lambda d: moved(gamma_point(d), lambda mu, k: (np.floor(k), mu)),
    "geom": lambda d: [d.count() + 1, d.chance()],
}
SPECIAL_POINTS = {
    "erf erfc ndtr log_ndtr expit log_expit dawsn": lambda d: [d.among(0, *(d.real() for _ in "abcde"))],
    "erfi": lambda d: [d.real(-12, 1.3)],
    "erfcx": lambda d: [d.among(d.size(), d.real(-12, 1.3))],
    "exprel": lambda d: [d.among(0, -d.size(), d.real(-12, 2.8))],
    "exp10 expi": lambda d: [d.real(-12, 2.3)],
    "erfinv erfcinv ndtri logit": lambda d: [d.chance()],
    "ellipk ellipe": lambda d: [d.among(0, d.chance(), d.chance(), -d.size())],
    "entr exp1 loggamma y0 y1": lambda d: [d.size(-12, 9)],
    "k0 k1 k0e k1e": lambda d: [d.among(d.size(-12, 0.5), 300 + d.size(0, 9))],  # mpmath's quick ranges
    "j0 j1 i0e i1e": lambda d: [d.real(-12, 9)],
    "i0 i1": lambda d: [d.real(-12, 2.8)],
    "jv yv iv kv": lambda d: [d.among(0, 1, d.real(-3, 1.5), d.size(-3, 2)), d.size(-6, 2.5)],
    "ive kve": lambda d: [d.among(0, 1, d.size(-3, 2)), d.size(-6, 8)],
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
    "binom": lambda d: [d.among(d.shape(), abs(d.near_whole()), d.real(-3, 1)), d.among(d.count(1.2), d.near_whole())],
    "poch": lambda d: [d.among(d.shape(), d.near_whole()), d.among(d.count(1.2), d.real(-12, 1))],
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
