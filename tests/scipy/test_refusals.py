"""What plain SciPy says to a node names the call and an import, and that import works."""

import re

import numpy as np
import pytest
import scipy

import autograd_lite as ag
from autograd_lite.scipy import linalg, optimize, stats

A = np.array([[2.0, 0.5], [0.5, 1.0]])
CALLS = {
    "stats.norm.logpdf": lambda stats, p: stats.norm.logpdf(0.3, p),
    "stats.gamma.cdf": lambda stats, p: stats.gamma(2.0).cdf(p),
    "stats.multivariate_normal.pdf": lambda stats, p: stats.multivariate_normal.pdf(
        [0, 1], cov=p * A
    ),
    "special.logsumexp": lambda special, p: special.logsumexp(p * A),
    "linalg.expm": lambda linalg, p: linalg.expm(p * A),
    "linalg.cho_factor": lambda linalg, p: linalg.cho_factor(p * A)[0],
    "linalg.solve_triangular": lambda linalg, p: linalg.solve_triangular(A, p * A),
    "integrate.odeint": lambda m, p: m.odeint(lambda y, t: -p * y, 1.0, [0, 1], rtol=1e-11),
    "integrate.solve_ivp": lambda m, p: m.solve_ivp(lambda t, y: -p * y, (0, 1), [1], rtol=1e-10).y[
        0, -1
    ],
    "integrate.quad": lambda m, p: m.quad(lambda x: np.sin(p * x), 0, 1)[0],
    "integrate.simpson": lambda m, p: m.simpson(p * np.arange(3.0)),
    "optimize.brentq": lambda m, p: m.brentq(lambda x: x * x - p, 0, 2),
    "optimize.fsolve": lambda m, p: m.fsolve(lambda x: x * x - p, 1.0),
    "signal.lfilter": lambda signal, p: signal.lfilter([1.0], [1.0, 0.5], p * A),
    "interpolate.CubicSpline": lambda m, p: m.CubicSpline([0, 1], p * A)(0.5),
    "spatial.distance.cdist": lambda spatial, p: spatial.distance.cdist(p * A, A + 1),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_import_that_plain_scipy_is_refused_with_works(name):
    def through(module):
        return lambda p: np.sum(CALLS[name](module, p))

    plain = through(getattr(scipy, name.partition(".")[0]))
    with pytest.raises(TypeError, match=rf"SciPy's {name} at .*test_refusals\.py") as caught:
        ag.grad(plain)(0.7)
    names = {}
    exec(re.search("`(from .*?)`", str(caught.value))[1], names)
    found = ag.grad(through(names[name.partition(".")[0]]))(0.7)
    assert found == pytest.approx((plain(0.7001) - plain(0.6999)) / 2e-4, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda p: stats.rice.pdf(1.0, p), "scipy.stats.rice.pdf is not supported"),
        (lambda p: stats.norm(p).rvs(), "scipy.stats.norm.rvs is not supported"),
        (lambda p: stats.vonmises.cdf(0.0, p), "scipy.stats.vonmises.cdf is not supported"),
        (lambda p: stats.gaussian_kde(p * A), "stats.gaussian_kde at"),
        (lambda p: optimize.fmin(lambda x: p * x @ x, [1.0]), "optimize.fmin, whose callback"),
        (lambda p: linalg.qr(p * A, pivoting=True), "qr does not support the option pivoting=True"),
    ],
)
def test_what_has_no_derivative_refuses_in_its_own_name(call, words):
    with pytest.raises(TypeError, match=words):
        ag.grad(call)(0.7)
