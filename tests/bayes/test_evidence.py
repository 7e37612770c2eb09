import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.datasets import load_diabetes, make_friedman1

from autograd_lite import bayes, nn


def coverage(post, X, t):
    low, high = post.predict(X).interval(0.95)
    return np.mean((low < t) & (t < high), axis=0)


def test_a_linear_model_reaches_the_greatest_marginal_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 5))
    t = X @ rng.normal(0, 2, 5) + rng.normal(0, 0.5, 30)

    def cost(logs):
        alpha, beta = np.exp(logs)
        return -stats.multivariate_normal(cov=X @ X.T / alpha + np.eye(30) / beta).logpdf(t)

    best = optimize.minimize(cost, [0, 0])
    post = bayes.fit(nn.Model(lambda x, w: x @ w, np.zeros(5)), X, t, prior="single")
    assert_allclose([post.alpha, post.beta], np.exp(best.x), rtol=1e-3)
    assert_allclose(post.log_evidence, -best.fun)


@pytest.mark.parametrize("prior", ["single", "layer", "ard"])
def test_laplace_and_the_network_reproduce_the_fit(wave, prior):
    x, t = 50 * wave[0] + 7, 1000 * wave[1] - 3
    net = nn.MLP([1, 6, 1], seed=0)
    post = bayes.fit(net, x, t, prior=prior)
    again = bayes.laplace(net, x, t, post.alpha, post.beta)
    assert_allclose(again.covariance, post.covariance)
    assert_allclose([again.gamma, again.log_evidence], [post.gamma, post.log_evidence])
    assert_allclose(again.predict(x).noise_std, post.predict(x).noise_std)
    widening = (post.predict(x).model_std / again.predict(x).model_std) ** 2
    assert_allclose(widening, 1 + (1 + (x - x.mean()) ** 2 / x.var()) / post.gamma)
    assert_allclose(net.predict(x), post.predict(x).mean, rtol=1e-12)
    assert 75 < post.beta**-0.5 < 130


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_error_bars_widen_away_from_the_data(wave, activation):
    post = bayes.fit(nn.MLP([1, 10, 1], activation=activation, seed=0), *wave)
    inside, outside = post.predict(np.linspace(-0.8, 0.8, 9)), post.predict([-3, 3])
    assert outside.model_std.min() > 3 * inside.model_std.max()
    assert_allclose(inside.mean, np.sin(3 * np.linspace(-0.8, 0.8, 9)), atol=0.15)


def test_units_change_nothing_but_units(wave):
    x, t = wave
    post = bayes.fit(nn.MLP([1, 8, 1], seed=0), x, t)
    other = bayes.fit(nn.MLP([1, 8, 1], seed=0), 1e-7 * (x + 3), 1e9 * (t - 5))
    p, q = post.predict(x), other.predict(1e-7 * (x + 3))
    assert_allclose(q.mean / 1e9 + 5, p.mean, atol=1e-6)
    assert_allclose(q.std / 1e9, p.std, rtol=1e-5)
    assert_allclose(other.log_evidence + 40 * np.log(1e9), post.log_evidence, atol=1e-4)


def test_relevance_finds_planted_noise_and_constant_inputs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (100, 4)), columns=["junk", "angle", "dust", "load"])
    X["fixed"] = 3.0
    t = np.sin(3 * X.angle) + X.load**2 + rng.normal(0, 0.1, 100)
    post = bayes.fit(nn.MLP([5, 8, 1], seed=0), X, t, prior="ard")
    names, shares = zip(*post.relevance.items(), strict=True)
    assert set(names[:2]) == {"angle", "load"}
    assert shares[2] < shares[1] / 5
    assert f"inputs by relevance\n  {names[0]}" in post.summary()
    with pytest.raises(ValueError, match="columns"):
        post.predict(X[X.columns[::-1]])


def test_intervals_are_honest_with_more_weights_than_targets():
    # MacKay's formulas alone cover about three quarters of these targets.
    X, t = make_friedman1(1150, noise=1.0, random_state=0)
    post = bayes.fit(nn.MLP([10, 20, 1], seed=0), X[:150], t[:150])
    assert 0.92 < coverage(post, X[150:], t[150:]) < 0.995
    assert np.std(post.predict(X[150:]).mean - t[150:]) < 0.5 * t.std()


def test_each_output_finds_its_own_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, 1100), np.array([0.02, 30.0])
    t = np.c_[np.sin(3 * x), 100 * x**2] + noise * rng.normal(size=(1100, 2))
    post = bayes.fit(nn.MLP([1, 8, 2], seed=0), x[:100], t[:100])
    assert_allclose(post.beta**-0.5, noise, rtol=0.25)
    assert_allclose(coverage(post, x[100:], t[100:]), 0.95, atol=0.045)


def test_fine_detail_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 100)
    post = bayes.fit(nn.MLP([1, 15, 1], seed=0), x, np.sin(12 * x) + rng.normal(0, 0.1, 100))
    assert post.beta**-0.5 < 0.14


def test_noise_free_targets_are_fitted_closely():
    x = np.linspace(-1, 1, 41)
    post = bayes.fit(nn.MLP([1, 6, 1], seed=0), x[::2], x[::2] ** 2)
    assert_allclose(post.predict(x).mean, x**2, atol=1e-3)


def test_a_parametric_model_keeps_its_own_units():
    x = np.linspace(50, 800, 30)
    t = 240 * (1 - np.exp(-5e-3 * x)) + np.random.default_rng(0).normal(0, 1, 30)
    law = nn.Model(lambda x, w: w[0] * (1 - np.exp(-w[1] * x)), [500, 1e-3])
    post = bayes.fit(law, x, t)
    assert np.all(abs(law.weights - [240, 5e-3]) < 3 * post.stderr)
    assert np.all(post.stderr < [1, 1e-4])


def test_a_refused_fit_leaves_the_network_alone(wave):
    net = nn.MLP([1, 3, 1], seed=0)
    before = net.predict(wave[0])
    with pytest.raises(ValueError, match="prior must be one of"):
        bayes.fit(net, *wave, prior="flat")
    assert_array_equal(net.predict(wave[0]), before)


def test_a_linear_input_outranks_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (150, 5))
    t = np.sin(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 150)
    shares = list(bayes.fit(nn.MLP([5, 6, 1], seed=0), X, t, prior="ard").relevance.items())
    assert [name for name, share in shares if share > 0.1] == ["x[0]", "x[1]"]


def test_inputs_share_an_alpha_where_their_own_would_only_fit_noise():
    X, t = load_diabetes(return_X_y=True)
    ard, usual = (
        bayes.fit(nn.MLP([10, 3, 1], seed=2), X[:300], t[:300], prior=p) for p in ("ard", "layer")
    )
    errors = [np.std(post.predict(X[300:]).mean - t[300:]) for post in (ard, usual)]
    assert errors[0] < 1.01 * errors[1] and next(iter(ard.relevance)) in ("x[2]", "x[8]")


@pytest.mark.parametrize("output", ["identity", "sigmoid"])
def test_the_textbooks_equations_hold_at_its_answer(wave, output):
    x, t = wave if output == "identity" else (wave[0], wave[1] + np.sin(99 * wave[0]) > 0)
    net = nn.MLP([1, 3, 1], output=output, seed=0)
    post = bayes.fit(net, x, t, updates="textbook")
    w, beta = net.weights, post.beta or 1.0
    eigenvalues = beta * np.linalg.eigvalsh(nn.error_hessian(net, x, t, curvature="gauss_newton"))
    gamma = np.sum(eigenvalues / (post.alpha + eigenvalues))  # 5.179
    assert_allclose([post.gamma, post.alpha], [gamma, gamma / (w @ w)], rtol=1e-3)  # 5.178
    if output == "identity":
        assert_allclose(1 / beta, np.sum((net.predict(x) - t) ** 2) / (40 - gamma), 1e-3)  # 5.180
    assert_allclose(nn.fit(net, x, t, weight_decay=post.alpha / beta).weights, w, atol=5e-3)


@pytest.mark.parametrize("share", [0.7, 1.0])
@pytest.mark.parametrize("kind", ["law", "network"])
def test_an_interruption_keeps_the_best_weights_so_far(kind, share):
    x, calls, limit = np.linspace(0, 5, 30), itertools.count(), None
    t = 10 * np.exp(-0.7 * x) + np.random.default_rng(0).normal(0, 0.2, 30)

    def counted(y):
        if next(calls) == limit:
            raise KeyboardInterrupt
        return y

    def model():
        if kind == "law":
            return nn.Model(lambda x, w: counted(w[0] * np.exp(-w[1] * x)), [1.0, 1.0])
        return nn.MLP([1, 2, 1], activation=lambda a: counted(np.tanh(a)), seed=0)

    bayes.fit(model(), x, t)
    limit, calls, interrupted = int(share * (next(calls) - 1)), itertools.count(), model()
    with pytest.raises(KeyboardInterrupt):
        bayes.fit(interrupted, x, t)
    assert np.sqrt(np.mean((interrupted.predict(x) - t) ** 2)) < 0.3


def test_the_band_holds_a_faint_curve_at_the_edges_of_the_data():
    held, edges = [], np.array([-0.95, 0.95])
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 100)
        t = x**2 / 2 + rng.normal(size=100)
        with warnings.catch_warnings(action="ignore"):  # the fit often collapses to a constant
            p = bayes.fit(nn.MLP([1, 6, 1], seed=seed), x, t).predict(edges)
        held.append(abs(p.mean - edges**2 / 2) < 1.96 * p.model_std)
    assert np.mean(held) > 0.85
