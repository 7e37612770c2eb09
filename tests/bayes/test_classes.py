"""Posteriors for classes and counts, against the closed forms of linear models and sampling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.linear_model import LogisticRegression

from autograd_lite import bayes, nn
from autograd_lite.bayes.counts import CountPrediction

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(30, 2)), 2 * rng.normal(size=(4, 2))
SCORE = X @ [1.0, -1.0] + rng.logistic(size=30)
COUNTS = rng.poisson(np.exp(X @ [0.8, -0.3]))


def linear_posterior(output, width, t, alpha=0.5, **options):
    net = nn.MLP([2, width], output=output, bias=False, seed=0)
    nn.fit(net, X, t, weight_decay=alpha, method="lm")
    return bayes.laplace(net, X, t, alpha, **options)


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
def test_two_classes_are_bayesian_logistic_regression(curvature):
    post = linear_posterior("sigmoid", 1, SCORE > 0, curvature=curvature)
    w, y = post.weights, special.expit(X @ post.weights)
    A = 0.5 * np.eye(2) + X.T * (y * (1 - y)) @ X
    assert_allclose(post.precision, A)
    fit = stats.bernoulli.logpmf(SCORE > 0, y).sum() - 0.25 * w @ w
    assert post.log_evidence == pytest.approx(fit - np.linalg.slogdet(A / 0.5)[1] / 2)  # 5.183
    a, std = NEW @ w, np.sqrt(np.diag(NEW @ np.linalg.solve(A, NEW.T)))
    p = post.predict(NEW)
    assert_allclose(p.probability, special.expit(a / np.sqrt(1 + np.pi * std**2 / 8)))  # 5.190
    assert_allclose(p.interval(0.9), special.expit(stats.norm(a, std).interval(0.9)), atol=2e-3)
    assert_allclose(p.log_prob([0, 0, 0, 0]), np.log1p(-p.probability))
    assert post.beta is None


def test_many_classes_are_averaged_over_the_posterior():
    post = linear_posterior("softmax", 3, np.digitize(SCORE, [-1, 1]))
    draws = special.softmax(post.sample(50_000, seed=0).reshape(-1, 3, 2) @ NEW.T, axis=1).mT
    p = post.predict(NEW)
    assert_allclose(p.probability, draws.mean(axis=0), atol=5e-3)
    assert_allclose(p.model_std, draws.std(axis=0), atol=5e-3)
    assert_allclose(p.interval(0.8), np.quantile(draws, [0.1, 0.9], axis=0), atol=0.015)
    assert_allclose(p.probability.sum(axis=1), 1)
    assert_allclose(post.predict(NEW[2:3]).probability, p.probability[2:3])


def test_a_softmaxs_idle_direction_does_not_blur_its_predictions():
    with pytest.warns(UserWarning, match="cannot identify"):
        two = linear_posterior("softmax", 2, SCORE > 0, alpha=0)
    one = linear_posterior("sigmoid", 1, SCORE > 0, alpha=0)
    assert_allclose(two.predict(NEW).probability[:, 1], one.predict(NEW).probability, atol=0.01)


def test_counts_are_bayesian_poisson_regression():
    post = linear_posterior("exp", 1, COUNTS)
    assert_allclose(post.precision, 0.5 * np.eye(2) + X.T * np.exp(X @ post.weights) @ X)
    draws = rng.poisson(np.exp(post.sample(200_000, seed=0) @ NEW.T))
    p = post.predict(NEW)
    assert_allclose([p.mean, p.std], [draws.mean(axis=0), draws.std(axis=0)], rtol=0.03)
    # The draws are too few to fix a far quantile, so these come from the distribution function.
    spread = np.sqrt(np.diag(NEW @ post.covariance @ NEW.T))
    z = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    rates = np.exp(NEW @ post.weights + np.outer(z, spread))
    cdf = stats.poisson.cdf(np.arange(300)[:, None, None], rates).mean(axis=1)
    assert_allclose(p.interval(0.9), [np.sum(cdf < q, axis=0) for q in (0.05, 0.95)], atol=1)


@pytest.mark.parametrize(("rate", "std"), [(0.1, 1.0), (5, 0.01), (30, 0.7), (2000, 0.3)])
def test_a_count_distribution_is_the_integral_over_rates(rate, std):
    def averaged(f, count):
        z = np.linspace(-9, 9, 20_001)
        return integrate.trapezoid(f(count, rate * np.exp(std * z)) * stats.norm.pdf(z), z)

    p = CountPrediction(np.log([rate]), np.array([std]))
    for (end,), share in zip(p.interval(0.95), [0.025, 0.975], strict=True):
        assert averaged(stats.poisson.cdf, end - 1) < share <= averaged(stats.poisson.cdf, end)
        assert_allclose(np.exp(p.log_prob([end])), averaged(stats.poisson.pmf, end), rtol=1e-5)


def test_a_parametric_model_of_the_rate_itself():
    law = nn.Model(lambda x, rate: rate * x, {"rate": 1.5}, loss="poisson")
    post = bayes.laplace(law, [0, 1, 2, 3], [0, 2, 0, 7], 0)
    p = post.predict([0, 2])
    assert_allclose([p.mean, p.model_std], [[0, 3], [0, 2 * np.sqrt(1.5 / 6)]])


def test_a_network_learns_a_rate():
    x = np.linspace(-1, 1, 150)
    rate = 20 * np.exp(np.sin(3 * x))
    p = bayes.fit(nn.MLP([1, 6, 1], output="exp", seed=0), x, rng.poisson(rate)).predict(x)
    assert np.mean(abs(p.mean - rate) < 2.5 * p.model_std) > 0.9
    assert np.all(p.model_std < 0.2 * rate)


def test_overlapping_classes_do_nearly_as_well_as_the_model_that_made_them():
    centres = np.array([[0, 0], [2, 0], [0, 2]])
    X, t = make_blobs(1150, centers=centres, random_state=0)
    linear = LogisticRegression().fit(X[:150], t[:150]).predict_log_proba(X[150:])
    p = bayes.fit(nn.MLP([2, 6, 3], output="softmax", seed=0), X[:150], t[:150]).predict(X[150:])
    assert p.log_prob(t[150:]).mean() > linear[np.arange(1000), t[150:]].mean() - 0.03


def test_separable_classes_are_sure_and_come_back_from_a_file(tmp_path):
    X, t = make_moons(600, noise=0.1, random_state=0)
    labels, net = np.array(["<up>", "down"])[t], nn.MLP([2, 6, 1], output="sigmoid", seed=0)
    post = bayes.fit(net, X[:100], labels[:100])
    assert post.predict(X[100:]).log_prob(labels[100:]).mean() > -0.05
    again = bayes.laplace(net, X[:100], labels[:100], post.alpha)
    assert_allclose(again.covariance * post.temperature, post.covariance, rtol=1e-6, atol=1e-9)
    post.save(tmp_path / "post")
    back = bayes.load(tmp_path / "post")
    assert back.summary() == post.summary()
    assert ["classes", "<up>,", "down"] in map(str.split, back.summary().splitlines())
    assert_allclose(back.predict(X).probability, post.predict(X).probability)
    assert np.mean(back.predict(X).label == labels) > 0.98
    with pytest.raises(ValueError, match="'left' in row 0 was not seen in training"):
        back.predict(X[:1]).log_prob(["left"])


def test_counts_come_back_from_a_file(tmp_path):
    post = linear_posterior("exp", 1, COUNTS)
    post.save(tmp_path / "post")
    assert_allclose(bayes.load(tmp_path / "post").predict(NEW).std, post.predict(NEW).std)


def test_bad_input_leaves_the_classifier_alone():
    net = nn.MLP([2, 1], output="sigmoid", seed=0)
    before = net.predict(X)
    with pytest.raises(ValueError, match="only one class"):
        bayes.fit(net, X, np.ones(30))
    with pytest.raises(ValueError, match="beta is for Gaussian noise"):
        bayes.laplace(net, X, SCORE > 0, 1, 1)
    assert_array_equal(net.predict(X), before)


def test_small_classifiers_are_seldom_wrong_when_they_are_sure():
    errors = []
    for seed in range(60):
        X = (rng := np.random.default_rng(seed)).normal(size=(540, 2))
        chance = special.expit(4 * X[:, 0] - 2 * X[:, 1])
        net = nn.MLP([2, 8, 1], output="sigmoid", seed=seed)
        p = bayes.fit(net, X[:40], rng.random(40) < chance[:40]).predict(X[40:]).probability
        errors += [*np.where(p > 0.5, 1 - chance[40:], chance[40:])[abs(p - 0.5) > 0.49]]
    assert len(errors) > 1000 and np.mean(errors) < 0.02


def test_the_interval_is_narrow_in_the_middle_of_a_separate_class():
    X, species = load_iris(return_X_y=True)
    post = bayes.fit(nn.MLP([2, 6, 3], output="softmax", seed=0), X[:, 2:], species)
    low, _ = post.predict([[1.4, 0.2]]).interval(0.9)
    assert low[0, 0] > 0.8  # all of the 50 flowers around that point are of the first species
