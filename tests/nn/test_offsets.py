"""Straight lines against years and timestamps, whose weights are all but tied together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from autograd_lite import bayes, nn

rng = np.random.default_rng(0)
Z = np.linspace(0, 1, 40)
TARGETS = {
    "identity": 3 * Z + 1 + rng.normal(0, 0.1, 40),
    "sigmoid": (Z + rng.normal(0, 0.25, 40) > 0.4) * 1.0,
    "exp": rng.poisson(np.exp(4 + 2 * Z)),
}
AXES = {"years": 2000 + 20 * Z, "seconds": 1.7e9 + 60 * Z, "nanoseconds": 1.7e18 + 1e14 * Z}
LINKS = {  # the mean, and the integral of that
    "identity": (lambda a: a, lambda a: a**2 / 2),
    "sigmoid": (lambda a: 1 / (1 + np.exp(-a)), lambda a: np.logaddexp(0, a)),
    "exp": (np.exp, np.exp),
}


def best_curve(output):
    (mean, integral), t, design = LINKS[output], TARGETS[output], np.c_[Z**0, Z]
    found = minimize(
        lambda w: np.sum(integral(design @ w) - t * (design @ w)),
        [4.0, 0.0],
        jac=lambda w: (mean(design @ w) - t) @ design,
        tol=1e-10,
    )
    return mean(design @ found.x)


def line(kind, output):
    if kind == "network":
        return nn.MLP([1, 1], output=output, seed=0)
    return nn.Model(lambda x, w: w[0] + w[1] * x, [1.0, 1.0], output=output)


@pytest.mark.parametrize("method", ["auto", "lm", "lbfgs", "cg", "gd", "adam"])
@pytest.mark.parametrize("output", TARGETS)
@pytest.mark.parametrize(("kind", "axis"), [("network", "nanoseconds"), ("law", "seconds")])
def test_every_method_finds_the_line(kind, axis, output, method):
    model = line(kind, output)
    assert nn.fit(model, AXES[axis], TARGETS[output], method=method).converged
    assert_allclose(model.predict(AXES[axis]), best_curve(output), rtol=1e-3)


@pytest.mark.parametrize("output", TARGETS)
@pytest.mark.parametrize("axis", ["years", "seconds"])
def test_bayes_fit_of_a_parametric_model_finds_it_too(axis, output):
    post = bayes.fit(line("law", output), AXES[axis], TARGETS[output])
    assert_allclose(post.model.predict(AXES[axis]), best_curve(output), rtol=0.02, atol=0.02)
    assert post.warnings == ()


@pytest.mark.filterwarnings("ignore:The fit has collapsed")  # it is barely better than a constant
def test_a_faint_trend_is_not_flattened_by_the_prior():
    t = 14 + 0.3 * Z + np.random.default_rng(1).normal(0, 0.2, 40)
    post = bayes.fit(line("law", "identity"), AXES["years"], t)
    expected, covariance = np.polyfit(AXES["years"], t, 1, cov=True)
    assert_allclose(post.weights[::-1], expected, rtol=1e-3)
    assert_allclose(post.stderr[::-1] ** 2, np.diag(covariance), rtol=1e-3)


def test_separable_classes_with_no_prior_ask_for_one():
    with pytest.warns(UserWarning, match="prior='single'"):
        post = bayes.fit(line("law", "sigmoid"), AXES["years"], Z > 0.5)
    assert list(post.predict([2002, 2018]).label) == [0, 1]


def test_a_rate_that_was_given_is_kept_and_its_failure_is_owned():
    net = line("network", "identity")
    with pytest.warns(nn.ConvergenceWarning, match="standardise"):
        result = nn.fit(net, AXES["years"], TARGETS["identity"], method="gd", learning_rate=5e-9)
    assert not result.converged


def test_a_year_among_many_inputs():
    X = np.c_[np.random.default_rng(0).normal(size=(200, 80)), np.linspace(1e6, 1e6 + 1, 200)]
    t = X[:, 0] + 5 * (X[:, -1] - 1e6) + np.sin(np.arange(200.0) ** 2)
    design = np.c_[X - X.mean(axis=0), np.ones(200)]
    least = np.linalg.lstsq(design, t)[1][0] / 2
    for method in ("lm", "lbfgs"):
        result = nn.fit(nn.MLP([81, 1], seed=0), X, t, method=method)
        assert result.converged and result.error == pytest.approx(least, rel=1e-6)


@pytest.mark.filterwarnings("ignore::autograd_lite.nn.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["identity", "relu", "softplus", "tanh"])
@pytest.mark.parametrize("method", ["lm", "lbfgs"])
def test_hidden_units_do_as_well_as_the_line_or_say_so(activation, method):
    net, t = nn.MLP([1, 3, 1], activation=activation, seed=1), TARGETS["identity"]
    result = nn.fit(net, 1e5 + Z, t, method=method, max_steps=150)
    assert (
        not result.converged
        or result.error <= 1.001 * np.sum((best_curve("identity") - t) ** 2) / 2
    )
