"""Counts, robust and custom losses, mixtures, weights, penalties and labels, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn.linear_model import Lasso, PoissonRegressor, QuantileRegressor

import autograd_lite as ag
from autograd_lite import nn, testing

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
T = X @ [1.0, -2.0, 0.0] + 0.5 * rng.standard_t(2, 40)
COUNTS = rng.poisson(np.exp(0.5 + X @ [0.5, -0.3, 0]))
LABELS = np.array(["cat", "dog", "<owl>"])[rng.integers(0, 3, 40)]


def log_cosh(y, t):
    return np.log(np.cosh(y - t))


def mixture_error(y, t):
    logits, means, logs = np.split(y, 3, axis=1)
    densities = special.softmax(logits, 1) * stats.norm.pdf(t[:, None], means, np.exp(logs))
    return -np.log(densities.sum(axis=1)).sum()


# name: options, outputs, targets, the error of the outputs
LOSSES = {
    "squares": ({}, 1, T, lambda y, t: np.sum((y - t) ** 2) / 2),
    "logistic": ({"output": "sigmoid"}, 1, T > 0, lambda y, t: -stats.bernoulli.logpmf(t, y).sum()),
    "poisson": ({"output": "exp"}, 1, COUNTS, lambda y, t: -stats.poisson.logpmf(t, y).sum()),
    "huber": ({"loss": nn.Huber(0.7)}, 1, T, lambda y, t: special.huber(0.7, y - t).sum()),
    "terms": ({"loss": log_cosh}, 1, T, lambda y, t: log_cosh(y, t).sum()),
    "sum": ({"loss": lambda y, t: np.sum(log_cosh(y, t))}, 1, T, lambda y, t: log_cosh(y, t).sum()),
    "mixture": ({"loss": nn.Mixture(2)}, 6, T, mixture_error),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_error_and_its_derivatives(name):
    options, width, t, expected = LOSSES[name]
    net = nn.MLP([3, 2, width], seed=0, **options)
    E, w = nn.error(net, X, t, weight_decay=0.3), net.weights
    assert E(w) == pytest.approx(expected(net(X, w), t) + 0.15 * w @ w) == E().data
    assert_allclose(ag.compile(ag.grad(E))(w), testing.finite_difference(E)(w), 1e-5, 1e-6)
    H = testing.finite_difference(ag.grad(E))(w) - 0.3 * np.eye(w.size)
    assert_allclose(nn.error_hessian(net, X, t), H, 1e-4, 1e-4)
    assert_allclose(nn.error_hessian(net, X, t, curvature="diagonal"), np.diag(H), 1e-4, 1e-4)
    if name != "mixture":  # the others are convex in the outputs
        linear = nn.MLP([3, 1], seed=0, **options)
        outer = nn.error_hessian(linear, X, t, curvature="gauss_newton")
        assert_allclose(outer, ag.hessian(nn.error(linear, X, t))(linear.weights), 1e-9, 1e-12)


@pytest.mark.parametrize("name", LOSSES)
def test_a_sample_weight_repeats_its_row(name):
    options, width, t, _ = LOSSES[name]
    net, times = nn.MLP([3, width], seed=0, **options), np.arange(40) % 3
    repeated = X.repeat(times, axis=0), t.repeat(times)
    E = nn.error(net, X, t, sample_weight=times)
    assert E(net.weights) == pytest.approx(nn.error(net, *repeated)(net.weights))
    expected = nn.fit(nn.MLP([3, width], seed=0, **options), *repeated, weight_decay=3)
    net.weights = expected.weights + 0.01  # a mixture has several minima
    result = nn.fit(net, X, t, sample_weight=times, weight_decay=3)
    assert result.converged and result.beta == pytest.approx(expected.beta)
    assert_allclose(result.weights, expected.weights, atol=2e-4)


@pytest.mark.parametrize("method", ["auto", "lm", "cg"])
def test_poisson_and_huber_regression(method):
    net = nn.MLP([3, 1], output="exp", seed=0)
    assert net.loss == "poisson" and nn.fit(net, X, COUNTS, method=method).converged
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X, COUNTS)
    assert_allclose(net.weights, [*peer.coef_, peer.intercept_], atol=1e-5)
    law = nn.Model(lambda x, w: x @ w, [50, 50, 50], loss=nn.Huber(0.2))
    assert nn.fit(law, X, T, method=method).converged
    peer = optimize.least_squares(
        lambda w: X @ w - T, [0, 0, 0], loss="huber", f_scale=0.2, ftol=1e-14
    )
    assert_allclose(law.weights, peer.x, atol=1e-5)


def test_a_parametric_model_may_give_the_poisson_rate_itself():
    law = nn.Model(lambda x, w: w[0] * x, [100.0], loss="poisson")
    assert nn.fit(law, [0, 1, 2, 3], [0, 2, 0, 7]).converged
    assert_allclose(law.weights, [9 / 6])


@pytest.mark.parametrize("method", ["auto", "lm"])
def test_a_loss_with_no_curvature(method):
    net = nn.MLP([3, 1], loss=lambda y, t: np.maximum(0.8 * (t - y), 0.2 * (y - t)), seed=0)
    assert nn.fit(net, X, T, method=method).converged
    peer = QuantileRegressor(quantile=0.8, alpha=0).fit(X, T)
    assert_allclose(net.weights, [*peer.coef_, peer.intercept_], atol=1e-4)


def test_a_loss_may_be_negative_and_have_more_outputs_than_targets():
    def gaussian(y, t):
        return y[:, 1] + 0.5 * ((t - y[:, 0]) * np.exp(-y[:, 1])) ** 2

    law = nn.Model(lambda x, w: w + 0 * x[:, :2], [0, 0], loss=gaussian)
    result = nn.fit(law, X, T / 100)
    assert result.converged and result.error < 0
    assert_allclose(law.weights, [np.mean(T / 100), np.log(np.std(T / 100))], rtol=1e-5)


def test_a_loss_that_couples_the_examples():
    net = nn.MLP([3, 2, 1], loss=lambda y, t: np.sum(np.diff(y - t) ** 2), seed=0)
    expected = testing.finite_difference(ag.grad(nn.error(net, X, T)))(net.weights)
    assert_allclose(nn.error_hessian(net, X, T), expected, 1e-4, 1e-4)
    with pytest.raises(ValueError, match="couples the examples"):
        nn.error_hessian(net, X, T, curvature="gauss_newton")
    with pytest.raises(ValueError, match="a sum over the examples"):
        nn.fit(net, X, T, sample_weight=np.arange(40) % 2 + 1)


@pytest.mark.parametrize("method", ["auto", "lm"])
def test_penalties(method):
    net = nn.MLP([3, 1], bias=False, seed=0)
    assert nn.fit(net, X, T, method=method, penalty=lambda w: 2 * w @ w).converged
    assert_allclose(net.weights, np.linalg.solve(X.T @ X + 4 * np.eye(3), X.T @ T), atol=1e-5)
    result = nn.fit(net, X, T, method=method, penalty=lambda w: 12 * np.sum(abs(w)))
    assert_allclose(
        net.weights, Lasso(0.3, fit_intercept=False, tol=1e-12).fit(X, T).coef_, 0, 1e-4
    )
    assert result.converged and result.error == pytest.approx(np.sum((net.predict(X) - T) ** 2) / 2)


def test_tangent_propagation_of_a_linear_model_has_a_closed_form():
    net, tangent = nn.MLP([3, 1], bias=False, seed=0), np.array([1.0, 1.0, 0.0])
    nn.fit(net, X, T, penalty=lambda w: np.sum((nn.input_jacobian(net, X, w) @ tangent) ** 2) / 2)
    expected = np.linalg.solve(X.T @ X + 40 * np.outer(tangent, tangent), X.T @ T)
    assert_allclose(net.weights, expected, atol=1e-5)


def test_cross_entropy_takes_numbers_text_and_rows():
    numbers = np.unique(LABELS, return_inverse=True)[1]
    expected = -special.log_softmax(500 * X, axis=1)[np.arange(40), numbers].sum()
    for labels in (numbers, list(LABELS), np.eye(3)[numbers], numbers[:, None]):
        assert nn.cross_entropy(500 * X, labels) == pytest.approx(expected)
    slope = ag.compile(ag.grad(nn.cross_entropy))(X, numbers)
    assert_allclose(slope, special.softmax(X, axis=1) - np.eye(3)[numbers])
    assert nn.cross_entropy([0.0, 0.0, -np.inf], 1) == pytest.approx(np.log(2))
    assert nn.cross_entropy([0.0, 800.0], [1, 0]) == pytest.approx(800 + np.log(2))
    for output in ("identity", "softmax"):
        net = nn.MLP([3, 3], output=output, loss=nn.cross_entropy, bias=False)
        assert nn.error(net, X, LABELS)(500 * np.eye(3).ravel()) == pytest.approx(expected)
    with pytest.raises(ValueError, match="from 0 to 2"):
        nn.cross_entropy(X, numbers - 1)


def test_text_labels_are_remembered_and_saved(tmp_path):
    classes, numbers = np.unique(LABELS, return_inverse=True)
    net, twin = (nn.MLP([3, 3], output="softmax", seed=0) for _ in range(2))
    nn.fit(net, X, pd.Series(LABELS, dtype="category"), weight_decay=1)
    assert_array_equal(net.weights, nn.fit(twin, X, numbers, weight_decay=1).weights)
    nn.save(net, tmp_path / "net")
    back = nn.load(tmp_path / "net")
    assert_array_equal(back.classes, classes)
    assert nn.error(back, X[:1], ["dog"])().data == pytest.approx(-np.log(net.predict(X)[0, 2]))


def test_a_mixture_finds_both_branches(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, 200)
    t = 500 + 100 * (np.where(rng.random(200) < 0.3, -x, x) + rng.normal(0, 0.1, 200))
    net = nn.MLP([1, 6], loss=nn.Mixture(2), seed=0)
    nn.standardise(net, x, t)
    nn.fit(net, x, t, weight_decay=0.01, starts=3, seed=0)
    nn.save(net, tmp_path / "net")
    p = nn.load(tmp_path / "net").distribution([1.5])
    order = np.argsort(p.means[0])
    assert_allclose([p.means[0, order], p.deviations[0]], [[350, 650], [10, 10]], atol=3)
    assert_allclose(p.proportions[0, order], [0.3, 0.7], atol=0.07)
    grid, draws = np.arange(1000.0), p.sample(20_000, seed=0)
    assert_allclose([p.density(grid).sum(), p.density(grid) @ grid], [1, *net.predict([1.5])])
    assert_allclose([draws.mean(), draws.std()], [*p.mean, *p.std], rtol=0.01)
    assert -net.distribution(x).log_prob(t).sum() == pytest.approx(net.loss(net(x), t).data)


def test_a_mixture_of_several_targets():
    net = nn.MLP([3, 8], loss=nn.Mixture(2), seed=0)
    y, t = net(X, net.weights), X[:, :2]
    parts = [stats.norm.pdf(t, y[:, 2 + 2 * k : 4 + 2 * k], np.exp(y[:, [6 + k]])) for k in (0, 1)]
    expected = np.sum(special.softmax(y[:, :2], 1) * np.prod(parts, axis=2).T, axis=1)
    assert_allclose(net.distribution(X).density(t), expected)
    assert net.predict(X).shape == (40, 2) == net.distribution(X).sample(3).shape[1:]


@pytest.mark.parametrize(
    ("width", "model", "t", "options", "message"),
    [
        (1, {"output": "exp"}, -COUNTS, {}, "t has a negative count"),
        (1, {}, T, {"sample_weight": T}, "sample_weight is negative"),
        (1, {}, T, {"sample_weight": 0 * T}, "zero in every row"),
        (1, {}, T, {"sample_weight": [1, 2]}, "each of the 40 rows"),
        (1, {}, T, {"penalty": lambda w: w}, "one number"),
        (1, {}, T, {"penalty": 0.1}, "must be a function"),
        (1, {"output": "exp"}, COUNTS, {"sigma": 1}, "sigma needs"),
        (1, {"loss": lambda y, t: y - t[:, None]}, T, {}, r"returned shape \(40, 40\)"),
        (1, {"loss": "poisson"}, COUNTS, {}, "Poisson mean must be positive"),
        (8, {"loss": nn.Mixture(2)}, T, {}, "needs 6 outputs"),
        (3, {"output": "softmax"}, ["cat"] * 40, {}, "only one class"),
        (2, {"output": "softmax"}, LABELS, {}, "There are 3 classes"),
        (3, {"output": "softmax"}, [*LABELS[1:], None], {}, "row 39 has None"),
        (3, {"output": "softmax"}, LABELS, {"validation": (X[:1], ["ant"])}, "'ant'.* not seen"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(width, model, t, options, message):
    net = nn.MLP([3, width], seed=0, **model)
    before = net.weights
    with pytest.raises((ValueError, TypeError), match=message):
        nn.fit(net, X, t, **options)
    assert_array_equal(net.weights, before)
    assert net.classes is None


def test_bad_losses_are_refused():
    for make, message in [
        (lambda: nn.MLP([1, 8], loss=nn.Mixture(3)), "needs 9 outputs"),
        (lambda: nn.MLP([1, 1], loss=nn.Huber), r"Huber\(...\)"),
        (lambda: nn.MLP([1, 1], loss="mse"), "sum_of_squares"),
        (lambda: nn.Huber(0), "delta"),
        (lambda: nn.Mixture(0), "components"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            make()
