import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from autograd_lite import bayes, nn, testing

rng = np.random.default_rng(1)
X, NEW = rng.normal(size=(25, 3)), rng.normal(size=(4, 3))
T = X @ [1.0, -2.0, 0.5] + rng.normal(0, 0.3, 25)


def linear(w):
    return nn.Model(lambda x, w: x @ w, w)


def least_squares():
    return linear(np.linalg.lstsq(X, T)[0])


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
@pytest.mark.parametrize("alpha", [2.0, np.array([0.1, 3.0, 40.0])])
def test_a_linear_model_is_bayesian_linear_regression(curvature, alpha):
    prior = np.diag(1 / alpha * np.ones(3))
    covariance = np.linalg.inv(np.linalg.inv(prior) + 9 * X.T @ X)
    mean = 9 * covariance @ X.T @ T
    post = bayes.laplace(linear(mean), X, T, alpha, 9, curvature=curvature)

    assert_allclose(post.covariance, covariance)
    assert_allclose(post.precision @ covariance, np.eye(3), atol=1e-12)
    assert_allclose(post.stderr**2, np.diag(covariance))
    assert_allclose(post.gamma, np.trace(9 * X @ covariance @ X.T))
    marginal = stats.multivariate_normal(cov=X @ prior @ X.T + np.eye(25) / 9)
    assert_allclose(post.log_evidence, marginal.logpdf(T))

    p = post.predict(NEW)
    curve = np.diag(NEW @ covariance @ NEW.T)
    expected = stats.norm(NEW @ mean, np.sqrt(curve + 1 / 9))
    assert_allclose(p.model_std**2, curve)
    assert_allclose(p.noise_std, 1 / 3)
    assert_allclose(p.interval(0.9), expected.interval(0.9))
    assert_allclose(p.log_prob(np.ones((4, 1))), expected.logpdf(1))


def test_each_output_may_have_its_own_noise():
    beta, targets = np.array([4.0, 25.0]), np.c_[T, X[:, 0] + 0.2 * np.sin(np.arange(25) ** 2)]
    covariances = [np.linalg.inv(np.eye(3) + b * X.T @ X) for b in beta]
    net = nn.MLP([3, 2], bias=False)
    net.weights = np.ravel([beta[k] * covariances[k] @ X.T @ targets[:, k] for k in range(2)])
    post = bayes.laplace(net, X, targets, 1, beta)
    variances = [np.diag(NEW @ covariances[k] @ NEW.T) + 1 / beta[k] for k in range(2)]
    assert_allclose(post.predict(NEW).std.T ** 2, variances)
    marginals = [stats.multivariate_normal(cov=X @ X.T + np.eye(25) / b) for b in beta]
    assert_allclose(post.log_evidence, sum(marginals[k].logpdf(targets[:, k]) for k in range(2)))


def test_a_flat_prior_gives_the_classical_intervals():
    model = least_squares()
    post = bayes.laplace(model, X, T, alpha=0)
    variance = np.sum((X @ model.weights - T) ** 2) / 22
    scale = np.sqrt(variance * (1 + np.diag(NEW @ np.linalg.inv(X.T @ X) @ NEW.T)))
    expected = stats.t(22, NEW @ model.weights, scale)
    assert (post.gamma, post.log_evidence) == (3, None)
    assert_allclose(post.beta, 1 / variance)
    assert_allclose(post.predict(NEW).interval(), expected.interval(0.95))
    assert_allclose(post.predict(NEW).log_prob(np.zeros(4)), expected.logpdf(0))


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
def test_estimated_noise_allows_for_gamma(curvature):
    model = least_squares()
    post = bayes.laplace(model, X, T, 0.5, curvature=curvature)
    eigenvalues = post.beta * np.linalg.eigvalsh(X.T @ X)
    assert_allclose(post.gamma, np.sum(eigenvalues / (eigenvalues + 0.5)))
    assert_allclose(post.beta, (25 - post.gamma) / np.sum((X @ model.weights - T) ** 2))


@pytest.mark.parametrize("beta", [None, 1])
def test_a_weighted_curve_fit_matches_scipy(beta):
    x, sigma = np.linspace(0, 4, 20), np.linspace(0.02, 0.1, 20)
    y = 3 * np.exp(-0.7 * x) + sigma * np.random.default_rng(0).normal(size=20)
    law = nn.Model(lambda x, w: w[0] * np.exp(-w[1] * x), [1.0, 1.0])
    nn.fit(law, x, y, sigma=sigma)
    post = bayes.laplace(law, x, y, 0, beta, sigma=sigma)
    _, covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(-b * x), x, y, sigma=sigma, absolute_sigma=beta == 1
    )
    assert_allclose(post.covariance, covariance, rtol=1e-4)
    assert_allclose(post.predict([1], sigma=0).std, post.predict([1], sigma=2).model_std)
    with pytest.raises(ValueError, match="new ones need theirs"):
        post.predict([1])


def test_standard_errors_survive_wild_units_and_near_collinearity():
    x = np.linspace(1000, 1001, 12)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.1, 12)
    line = stats.linregress(x, y)
    model = nn.Model(lambda x, w: 1e9 * w[0] + 1e-9 * w[1] * x, [0.0, 0.0])
    model.weights = [line.intercept / 1e9, line.slope * 1e9]
    post = bayes.laplace(model, x, y, 0)
    assert_allclose(post.stderr, [line.intercept_stderr / 1e9, line.stderr * 1e9])
    assert "strong correlations\n  w[0], w[1]  -1.0000" in post.summary()
    assert f"{line.stderr * 1e9:.2e}".replace("e+0", "e+") in post.summary()


def test_the_exact_precision_is_the_second_derivative(wave):
    net = nn.MLP([1, 3, 1], seed=0)
    nn.fit(net, *wave, weight_decay=0.01)
    post = bayes.laplace(net, *wave, 1, 100, curvature="exact")
    slope = testing.finite_difference(nn.error(net, *wave), step=1e-4)
    hessian = testing.finite_difference(slope, step=1e-4)(net.weights)
    assert_allclose(post.precision, np.eye(net.size) + 100 * hessian, rtol=1e-4, atol=1e-3)


def test_samples_have_the_stated_mean_and_covariance():
    post = bayes.laplace(least_squares(), X, T, 0)
    samples = post.sample(40_000, seed=0)
    white = (samples - post.weights) @ np.linalg.cholesky(post.precision)
    assert_allclose(white.T @ white / len(white), np.eye(3), atol=0.03)
    assert_allclose(post.sample(2, seed=0), samples[:2])


def test_a_posterior_keeps_its_own_model():
    model = least_squares()
    post = bayes.laplace(model, X, T, 0)
    before = model.predict(NEW)
    model.weights = np.zeros(3)
    post.weights[:] = 0
    assert_allclose(post.predict(NEW).mean, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha must be a finite number, 0 or more"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"alpha": [1, 2]}, r"shape \(3,\) with one for each weight"),
        ({"alpha": 0, "beta": 0}, "beta must be a finite number, above 0"),
        ({"alpha": 0, "curvature": "diagonal"}, "curvature must be one of"),
        ({"alpha": 0, "max_elements": 8}, "covariance"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        bayes.laplace(least_squares(), X, T, **options)


def test_bad_questions_to_a_prediction_are_refused():
    p = bayes.laplace(least_squares(), X, T, 0).predict(NEW)
    with pytest.raises(ValueError, match="between 0 and 1"):
        p.interval(95)
    with pytest.raises(ValueError, match="one target for each prediction"):
        p.log_prob(T)


def test_a_known_sigma_gives_its_errors_even_on_exact_data():
    x, line = np.arange(5.0), nn.Model(lambda x, w: w[0] + w[1] * x, [0.0, 0.0])
    nn.fit(line, x, 1.1 + 2.3 * x, sigma=0.5)
    post = bayes.laplace(line, x, 1.1 + 2.3 * x, alpha=0, beta=1, sigma=0.5)
    assert_allclose(post.stderr**2, [0.25 * 0.6, 0.25 / 10])


def test_a_sample_weight_repeats_its_row():
    times, model = np.arange(25) % 3, linear(np.zeros(3))
    nn.fit(model, X, T, sample_weight=times)
    post = bayes.laplace(model, X, T, 1e-3, sample_weight=times)
    expected = bayes.laplace(model, X.repeat(times, axis=0), T.repeat(times), 1e-3)
    assert_allclose(post.predict(NEW).interval(), expected.predict(NEW).interval())
    assert_allclose(post.log_evidence, expected.log_evidence)
