"""The time of a whole fit with its covariance, beside SciPy's curve_fit and scikit-learn."""

import warnings
from functools import partial
from itertools import count

import numpy as np
import scipy.integrate
from scipy.optimize import curve_fit
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import autograd_lite.scipy.integrate
from autograd_lite import bayes, nn
from autograd_lite.sklearn import BayesianMLPRegressor

from .harness import Row, duration, show, speedup, times_of

PEAKS = {"base": 1.0, "a1": 10.0, "c1": 3.0, "s1": 0.5, "a2": 6.0, "c2": 5.0, "s2": 0.7}
PEAKS |= {"a3": 8.0, "c3": 7.5, "s3": 0.4}
EPIDEMIC = {"contact": 0.5, "recovery": 0.15, "first": 0.01}


def peaks(x, base, a1, c1, s1, a2, c2, s2, a3, c3, s3):
    shapes = ((a1, c1, s1), (a2, c2, s2), (a3, c3, s3))
    return base + sum(a * np.exp(-0.5 * ((x - c) / s) ** 2) for a, c, s in shapes)


def epidemic(odeint):
    def infected(days, contact, recovery, first):
        def rates(y, t):
            return [-contact * y[0] * y[1], contact * y[0] * y[1] - recovery * y[1]]

        return odeint(rates, [1 - first, first], days)[:, 1]

    return infected


def beside_curve_fit(name, function, plain, x, truth, noise, off, target):
    """A function's first fit runs uncompiled, and its later ones share one compiled Jacobian."""
    y = plain(x, **truth) + np.random.default_rng(0).normal(0, noise, len(x))
    start = {key: value * (1 + off * np.cos(i)) for i, (key, value) in enumerate(truth.items())}

    def ours(function=function):
        return bayes.fit(nn.Model(function, start), x, y)

    def theirs():
        return curve_fit(plain, x, y, [*start.values()])

    post, (weights, covariance) = ours(), theirs()
    np.testing.assert_allclose(post.weights, weights, rtol=1e-4)
    np.testing.assert_allclose(post.stderr**2, np.diag(covariance), rtol=1e-2)

    def first():  # a default argument that is made anew makes this another function each time
        return ours(lambda x, _=[], **named: function(x, **named))

    for _ in range(5):
        ours()
    again, new, peer = times_of(ours, first, theirs)
    row = speedup(name, again, "`curve_fit`", peer, target)
    return row._replace(result=f"{row.result}; a function's first fit {peer / new:.2g}x")


def fit_anew(model, X, t, counter):
    first = 2000 + 100 * next(counter)
    model.fit(X[first : first + 10_000], t[first : first + 10_000])


def beside_scikit_learn():
    X, y = make_friedman1(15_000, n_features=8, noise=1.0, random_state=0)
    peer = make_pipeline(
        StandardScaler(), MLPRegressor(hidden_layer_sizes=20, activation="tanh", random_state=0)
    )
    models, t = (BayesianMLPRegressor(random_state=0), peer), (y - y.mean()) / y.std()
    with warnings.catch_warnings(action="ignore"):
        # Other rows each time, so that nothing that was compiled for one fit serves the next.
        seconds = times_of(*(partial(fit_anew, model, X, t, count()) for model in models))
    errors = [y.std() * np.std(model.predict(X[:2000]) - t[:2000]) for model in models]
    result = (
        f"{seconds[1] / seconds[0]:.2f}x `MLPRegressor` of the same size "
        f"({' against '.join(map(duration, seconds))}); RMSE {errors[0]:.2f} against "
        f"{errors[1]:.2f}, where the noise is 1"
    )
    work = "`BayesianMLPRegressor`, 10,000 rows of 8 inputs"
    return Row(work, result, "0.5x", seconds[1] / seconds[0] >= 0.5)


def run() -> list[Row]:
    rows = [
        beside_curve_fit(
            f"Three Gaussian peaks, 10 parameters, {size:,} points",
            *(peaks, peaks, np.linspace(0, 10, size), PEAKS, 0.2, 0.05, target),
        )
        for size, target in ((100_000, 2), (500, 0.3))
    ]
    solvers = autograd_lite.scipy.integrate.odeint, scipy.integrate.odeint
    name = "An epidemic through `odeint`, 3 parameters, 60 points"
    days = np.arange(60.0)
    rows.append(beside_curve_fit(name, *map(epidemic, solvers), days, EPIDEMIC, 0.005, 0.3, 0.3))
    return [*rows, beside_scikit_learn()]


if __name__ == "__main__":
    show(run())
