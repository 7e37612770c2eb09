"""scipy.stats at the edges of each support, far in the tails, and with every way of calling."""

import pickle

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import betaln, gammaln

import autograd_lite as ag
from autograd_lite.scipy import stats
from autograd_lite.scipy._stats.continuous import CONTINUOUS
from autograd_lite.scipy._stats.discrete import DISCRETE

SHAPES = {"truncnorm": [(-1, 2), (0, np.inf), (2, 1)], "t": [(2.5,), (np.inf,), (-1,)]}
COUNTS = {"binom": [(5, 0), (5, 0.3), (5, 1), (9, 2), (9.5, 0.3)], "betabinom": [(5, 1, 2)]}
COUNTS |= {"bernoulli": [(0,), (0.3,), (1,)], "poisson": [(0,), (2.5,), (-1,)]}
COUNTS |= {"nbinom": [(2.5, 0.3), (2, 1), (2, 0)], "geom": [(0.3,), (1,), (0,)]}
POINTS = np.array([-np.inf, -3, -1, 0, 0.5, 1, 1.7, 2, 3, 5, 6, np.nan])


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_values_are_scipys_outside_the_support_and_for_invalid_parameters(name):
    ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
    usual = [(x,) * theirs.numargs for x in (0.5, 1, 2, -1)]
    places = [{"loc": 1}] if name in DISCRETE else [{}, {"loc": 1, "scale": 2}, {"scale": -1}]
    for method in ours._methods.keys() - {"ppf", "isf"}:
        for shapes in (COUNTS if name in DISCRETE else SHAPES).get(name, usual):
            for place in places:
                found = getattr(ours, method)(ag.Tensor(POINTS), *shapes, **place).data
                with np.errstate(all="ignore"):
                    expected = getattr(theirs, method)(POINTS, *shapes, **place)
                if np.isnan(expected[0]) and not np.isnan(expected[1]):  # SciPy's inf - inf
                    expected[0] = -np.inf if method == "logpdf" else 0.0
                if method == "logsf":  # SciPy's underflows
                    expected = np.where(np.isinf(expected) & (found < -745), found, expected)
                assert_allclose(found, expected, 1e-9, 1e-15, err_msg=f"{method} {shapes} {place}")


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda s: stats.beta.logpdf(0.2, s[0], s[1]), [1, 1], 1 + np.log([0.2, 0.8])),
        (lambda rate: stats.poisson.logpmf(0, rate), 0, -1),
        (lambda rate: stats.poisson.pmf([0, 1, 2], rate), 0, [-1, 1, 0]),
        (lambda rate: stats.poisson.logcdf([0, 1], rate), 0, [-1, 0]),
        (lambda p: stats.binom.pmf([0, 1, 2], 2, p), 1, [0, -2, 2]),
        (lambda p: stats.bernoulli.logpmf(0, p), 0, -1),
        (lambda p: stats.nbinom.logpmf(0, 3, p), 1, 3),
        (lambda x: stats.gamma.pdf(x, [1, 2, 3]), 0, [-1, 1, 0]),
        (lambda x: stats.beta.pdf(x, 2, 2), 1, -6),
        (lambda x: stats.expon.cdf(x, scale=2), 0, 0.5),
        (lambda p: stats.gamma.pdf(0, p[0], scale=p[1]), [1.5, 2], [0, 0]),
        (lambda p: stats.gamma.logsf(0, p[0], scale=p[1]), [0.5, 2], [0, 0]),
        (lambda p: stats.weibull_min.cdf([-1, 0], p[0], scale=p[1]), [0.5, 2], np.zeros((2, 2))),
        (lambda p: stats.lognorm.pdf([-1, 0], p[0], scale=p[1]), [0.5, 2], np.zeros((2, 2))),
        (lambda p: stats.norm.cdf([-np.inf, np.inf], *p), [0, 2], np.zeros((2, 2))),
        (lambda kappa: stats.vonmises.logpdf(1, kappa), 0, np.cos(1)),
        (lambda df: stats.t.cdf(0, df), 3, 0),
        (lambda scale: stats.norm.pdf(0, 0, scale), -1, np.nan),
        (lambda x: stats.norm.logsf(x), 1e8, -1e8),
        (lambda x: stats.t.logpdf(x, 3), 1e200, -4e-200),
        (lambda x: stats.t.logcdf(x, 3), -1e200, 3e-200),
        (lambda x: stats.cauchy.logsf(x), 1e100, -1e-100),
        (lambda x: stats.laplace.logcdf(x), -1e4, 1),
        (lambda x: stats.logistic.logsf(x), 1e4, -1),
        (lambda x: stats.gamma.logsf(x, 2), 1e12, 1 / (1 + 1e12) - 1),
        (lambda x: stats.gamma.logcdf(x, 2), 50, 50 * np.exp(-50)),
        (lambda x: stats.beta.logcdf(x, 400, 1), 0.01, 40_000),
        (lambda rate: stats.poisson.logcdf(1, rate), 2000, 1 / 2001 - 1),
    ],
)
def test_slopes_at_edges_and_far_in_the_tails(f, x, slope):
    x = np.array(x, float)[()]
    assert_allclose(ag.jacobian(f)(x), slope, 1e-10)
    assert_allclose(ag.compile(ag.jacobian(f))(x), slope, 1e-10)


def test_second_derivatives_ignore_a_point_at_the_edge():
    def total(p, x):
        return np.sum(stats.gamma.pdf(x, p[0], scale=p[1]) + stats.gamma.cdf(x, p[0], scale=p[1]))

    p, x = np.array([1.5, 2.0]), np.array([0.0, 1.0, 2.0])
    assert_allclose(ag.hessian(total)(p, x), ag.hessian(total)(p, x[1:]))
    assert_allclose(ag.compile(ag.grad(total))(p, x), ag.grad(total)(p, x[1:]))


def moments(log_density, score, low, high):
    """The mean and variance of the score between two points, by quadrature."""
    peak = max(log_density(np.linspace(low, high, 99)[1:-1]))
    sums = [
        quad(lambda x, k: score(x) ** k * np.exp(log_density(x) - peak), low, high, (k,), epsabs=0)[
            0
        ]
        for k in range(3)
    ]
    return sums[1] / sums[0], sums[2] / sums[0] - (sums[1] / sums[0]) ** 2


@pytest.mark.parametrize(("a", "x"), [(0.05, 0.5), (3, 2), (3, 900), (2000, 2100)])
def test_a_gamma_tail_by_its_shape_to_second_order(a, x):
    mean, variance = moments(lambda t: (a - 1) * np.log(t) - t, np.log, x, x + 40 + 9 * a**0.5)
    slope = ag.grad(lambda a: stats.gamma.logsf(x, a) + gammaln(a))
    assert_allclose([slope(a), ag.grad(slope)(a)], [mean, variance], 1e-6)


def test_a_binomial_tail_that_underflows():
    counts = np.arange(11)

    def summed(p):
        choices = -np.log(5001) - betaln(5001 - counts, counts + 1)
        return ag.logsumexp(choices + counts * np.log(p) + (5000 - counts) * np.log1p(-p))

    assert summed(0.5) < -3000
    found = ag.value_and_grad(lambda p: stats.binom.logcdf(10, 5000, p))(0.5)
    assert_allclose(found, ag.value_and_grad(summed)(0.5), 1e-10)


def test_frozen_or_not_by_position_or_keyword():
    ways = [
        lambda x, a, s: stats.gamma.logpdf(x, a, 0, s),
        lambda x, a, s: stats.gamma.logpdf(x=x, a=a, scale=s),
        lambda x, a, s: stats.gamma(a, scale=s).logpdf(x),
        lambda x, a, s: stats.gamma.freeze(a, scale=s).logpdf(x=[x])[0],
        lambda x, a, s: stats.distributions.gamma.logpdf(x, a, scale=s),
    ]
    for way in ways:
        assert ag.grad(way, 0)(2.0, 3.0, 4.0) == pytest.approx(0.75)
        assert ag.grad(way, 2)(2.0, 3.0, 4.0) == pytest.approx(-0.625)


def test_with_no_node_a_distribution_is_scipys():
    frozen = pickle.loads(pickle.dumps(stats.gamma(2.0, scale=3.0)))
    assert (frozen.mean(), frozen.support(), frozen.args) == (6.0, (0.0, np.inf), (2.0,))
    assert isinstance(stats.norm, stats.rv_continuous) and isinstance(
        frozen, type(scipy.stats.norm())
    )
    sample = frozen.rvs(50, random_state=0)
    assert stats.kstest(sample, frozen.cdf) == scipy.stats.kstest(sample, "gamma", (2, 0, 3))
    assert stats.norm.fit(sample) == scipy.stats.norm.fit(sample)
    assert pickle.loads(pickle.dumps(stats.norm.cdf))(0.0) == 0.5
    assert stats.multivariate_normal([0, 1], 2, seed=0).cov[1, 1] == 2


@pytest.mark.parametrize(
    ("x", "mean", "cov"),
    [
        (0.5, 0.2, 2.0),
        ([0.5, 1.0, 2.0], 0.2, 2.0),
        ([0.5, 1.0], [0.0, 2.0], [1.0, 3.0]),
        (np.ones((2, 1, 2)), [0.0, 2.0], 2.0),
        ([[1.0, 1.0], [1.0, 2.0]], [0.0, 0.0], [[1.0, 1.0], [1.0, 1.0]]),
    ],
)
def test_the_multivariate_normal_reads_its_arguments_as_scipy_does(x, mean, cov):
    expected = scipy.stats.multivariate_normal.logpdf(x, mean, cov, allow_singular=True)
    found = stats.multivariate_normal.logpdf(*map(ag.Tensor, (x, mean, cov)), allow_singular=True)
    assert_allclose(found.data, expected, strict=True)


def test_a_singular_covariance_must_be_allowed():
    with pytest.raises(np.linalg.LinAlgError, match="allow_singular"):
        stats.multivariate_normal.pdf(ag.Tensor([0.0, 0.0]), cov=np.ones((2, 2)))


def test_a_multinomials_last_chance_is_what_the_others_leave():
    slope = ag.grad(lambda p: stats.multinomial.logpmf([0, 1, 2], 3, p))
    assert_allclose(slope(np.array([0.0, 0.5, 0.5])), [-4, -2, 0])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("method", ["pmf", "logpmf"])
def test_a_multinomial_whose_chances_do_not_sum_to_one_is_scipys(method):
    p = np.array([[0.2, 0.3, 0.4], [0.2, 0.3, 0.5], [0.7, 0.6, 0.1]])
    found = getattr(stats.multinomial, method)([1, 2, 3], 6, ag.Tensor(p))
    assert_allclose(found.data, getattr(scipy.stats.multinomial, method)([1, 2, 3], 6, p))
