"""Error bars where the noise is not even, Gaussian and independent, and away from the data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.datasets import make_moons

from autograd_lite import bayes, nn
from autograd_lite.sklearn import BayesianMLPClassifier, BayesianMLPRegressor

X = np.linspace(0, 5, 200)
DESIGN = np.c_[X**0, X]


def line(**options):
    return nn.Model(lambda x, a, b: a + b * x, {"a": 0.0, "b": 0.0}, **options)


def textbook(model, x, t, **options):
    nn.fit(model, x, t, sigma=options.get("sigma"))
    return bayes.laplace(model, x, t, alpha=0, **options)


def share_inside(prediction, truth):
    low, high = prediction.interval(0.95)
    return np.mean((low <= truth) & (truth <= high))


def test_a_lines_band_is_that_of_least_squares():
    y = 3 + 2 * X + np.random.default_rng(0).normal(size=200)
    p = bayes.fit(nn.MLP([1, 1], seed=0), X, y).predict([0, 2.5, 9])
    expected = sm.OLS(y, DESIGN).fit().get_prediction([[1, 0], [1, 2.5], [1, 9]])
    assert_allclose(p.model_std, expected.se_mean, rtol=0.01)


def test_a_line_without_a_bias_goes_through_the_origin():
    y = 2 * X + np.random.default_rng(0).normal(size=200)
    post = bayes.fit(nn.MLP([1, 1], bias=False, seed=0), X, y)
    assert post.predict([0]).mean == 0
    assert_allclose(post.stderr, sm.OLS(y, X).fit().bse, rtol=0.01)


@pytest.mark.parametrize("fit", ["evidence", "laplace"])
def test_a_linear_networks_weights_are_in_the_users_units(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 80, 200), "dose": rng.uniform(0, 0.01, 200)})
    y, net = 100 + 2 * table.age + 3000 * table.dose + rng.normal(0, 5, 200), nn.MLP([2, 1], seed=0)
    nn.standardise(net, table, y)
    post = bayes.fit(net, table, y) if fit == "evidence" else textbook(net, table, y)
    expected = sm.OLS(y, table.assign(intercept=1.0)).fit()
    assert_allclose(post.weights, expected.params, rtol=2e-3)
    assert_allclose(post.covariance, expected.cov_params(), rtol=0.02)
    assert_allclose(post.precision @ post.covariance, np.eye(3), atol=1e-6)
    assert_allclose(post.sample(20_000, seed=0).std(axis=0), expected.bse, rtol=0.03)
    assert_allclose(
        post.derived(lambda w: w[1]), [expected.params.dose, expected.bse.dose], rtol=0.01
    )
    assert_allclose(post.profile("dose"), expected.conf_int().loc["dose"], rtol=1e-3)
    assert [row.split()[0] for row in post.summary().split("interval\n")[1].splitlines()[:3]] == [
        *expected.params.index
    ]


@pytest.mark.parametrize(
    "options", [{}, {"skip": True}, {"masks": [[[1, 0], [1, 1], [0, 1]], None]}]
)
def test_moving_the_scalings_into_the_weights_keeps_the_outputs(options):
    rng = np.random.default_rng(0)
    inputs = rng.normal([100, -5], [10, 0.1], (60, 2))
    t = np.c_[inputs[:, 0] ** 2 / 100, 50 * inputs[:, 1]] + rng.normal(size=(60, 2))
    post = bayes.fit(net := nn.MLP([2, 3, 2], seed=0, **options), inputs, t)
    plain = nn.MLP([2, 3, 2], **options)
    assert_allclose(plain(inputs, post.weights), net.predict(inputs))
    spread = post.derived(lambda w: plain(inputs[:5], w))[1]
    slopes = nn.weight_jacobian(net, inputs[:5])  # by the standardised weights
    H = nn.error_hessian(net, inputs, t, curvature="gauss_newton", sigma=post.beta**-0.5)
    variances = np.sum(slopes @ np.linalg.inv(H + np.diag(post.alpha)) * slopes, axis=2)
    assert_allclose(spread**2, variances, rtol=1e-6)


@pytest.mark.parametrize("model", [line, lambda: nn.MLP([1, 6, 1], seed=0)])
def test_noise_that_varies_with_the_input_is_found(model, tmp_path):
    rng, sigma = np.random.default_rng(0), 0.05 + 0.1 * X**2
    post = bayes.fit(model(), X, 2 * X + sigma * rng.normal(size=200))
    assert_allclose(post.predict(X[10:-10]).noise_std, sigma[10:-10], rtol=0.5)
    for place in (0.3, 4.8):
        new = 2 * place + (0.05 + 0.1 * place**2) * rng.normal(size=2000)
        assert 0.88 < share_inside(post.predict([place]), new) < 0.998
    post.save(tmp_path / "post")
    assert_allclose(bayes.load(tmp_path / "post", like=model()).predict(X).std, post.predict(X).std)


def test_each_output_of_a_global_fit_gets_its_own_noise():
    def decay(x, a, k):
        return a * np.exp(-k * x)

    def both(x, a, k, b, m):
        return np.stack([decay(x, a, k), decay(x, b, m)], axis=1)

    t = both(X, 10, 0.7, 2, 0.3) + np.random.default_rng(0).normal(0, [1, 0.02], (200, 2))
    model = nn.Model(both, {"a": 9, "k": 0.6, "b": 2, "m": 0.3})
    alone = [np.diag(optimize.curve_fit(decay, X, y)[1]) ** 0.5 for y in t.T]
    assert_allclose(bayes.fit(model, X, t).stderr, np.ravel(alone), rtol=1e-3)
    with pytest.warns(UserWarning, match="outputs' noise levels differ.*bayes.fit"):
        textbook(model, X, t)


def test_overdispersed_counts_get_their_dispersion():
    rng, rate = np.random.default_rng(0), 20 * np.exp(0.2 * X)
    counts, new = rng.negative_binomial(rate / 7, 1 / 8, (2, 200))
    post = bayes.fit(line(output="exp"), X, counts)
    expected = sm.GLM(counts, DESIGN, sm.families.Poisson()).fit(scale="X2")
    assert_allclose(post.stderr, expected.bse, rtol=0.02)
    p = post.predict(X)
    assert 0.92 < share_inside(p, new) < 0.99
    assert_allclose(np.exp([p.log_prob(np.full(200, k))[0] for k in range(300)]).sum(), 1)
    with pytest.warns(UserWarning, match="overdispersed.*robust=True"):
        textbook(line(output="exp"), X, counts)


def test_correlated_noise_widens_the_error_bars():
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(500, 250)))[:, 50:]
    with pytest.warns(UserWarning, match="widened"):
        errors = [bayes.fit(line(), X, X + row).stderr[1] for row in noise[:20]]
    assert_allclose(np.median(errors), np.polyfit(X, noise.T, 1)[0].std(), rtol=0.15)
    with pytest.warns(UserWarning, match="residuals are correlated.*bayes.fit"):
        textbook(line(), X, X + noise[0])


def test_the_textbooks_calculation_names_uneven_noise_and_a_misfit():
    noise = np.random.default_rng(0).normal(size=200)
    with pytest.warns(UserWarning, match="noise is uneven.*robust=True"):
        textbook(line(), X, X + X * noise)
    with pytest.warns(UserWarning, match=r"chi-square per degree of freedom is 3\.\d"):
        textbook(line(), X, X + 2 * noise, beta=1, sigma=1)
    with pytest.warns(UserWarning, match=r"chi-square per degree of freedom is 3\.\d"):
        bayes.fit(line(), X, X + 2 * noise, sigma=1)


def test_the_remedy_for_a_forgotten_sigma_names_it():
    nn.fit(model := line(), X, X**2)
    with pytest.warns(UserWarning, match=r"nn.fit\(model, X, t, weight_decay=0, sigma=sigma\)"):
        bayes.laplace(model, X, X**2, 0, 1, sigma=0.1 + X)


@pytest.mark.filterwarnings("ignore")
def test_well_behaved_noise_is_seldom_doubted():
    rng = np.random.default_rng(0)
    sets = [X + rng.standard_t(8, 200) for _ in range(100)]
    assert sum(bool(textbook(line(), X, t).warnings) for t in sets) <= 1
    usual = [np.polyfit(X, t, 1, cov=True)[1][::-1, ::-1] for t in sets]
    same = [
        np.allclose(bayes.fit(line(), X, t).covariance, C) for t, C in zip(sets, usual, strict=True)
    ]
    assert sum(same) >= 95


def test_a_classifiers_intervals_hold_the_probability():
    def chance(points):
        return expit(5 - 3 * np.sum(points**2, axis=1))

    rng = np.random.default_rng(0)
    points, new = rng.normal(size=(400, 2)), rng.normal(size=(1000, 2))
    fitted = BayesianMLPClassifier(8, random_state=0).fit(points, rng.random(400) < chance(points))
    new = new[abs(chance(new) - 0.5) < 0.48]
    assert share_inside(fitted.posterior_.predict(new), chance(new)) > 0.85


def test_a_classifier_is_unsure_far_from_its_data():
    fitted = BayesianMLPClassifier(6, random_state=0).fit(
        *make_moons(150, noise=0.1, random_state=0)
    )
    turn = np.linspace(0, 2 * np.pi, 30)
    low, high = fitted.posterior_.predict(8 * np.c_[np.cos(turn), np.sin(turn)]).interval()
    assert np.all(high - low > 0.9)


def test_a_regressor_does_not_trust_its_trend_beyond_the_data():
    rng, beyond = np.random.default_rng(0), np.linspace(1.1, 4, 30)
    x = rng.uniform(-1, 1, 150)
    fitted = BayesianMLPRegressor(8, random_state=0).fit(
        x[:, None], np.sin(3 * x) + rng.normal(0, 0.1, 150)
    )
    assert share_inside(fitted.posterior_.predict(beyond), np.sin(3 * beyond)) > 0.9


def test_ten_points_of_a_sine_are_not_called_collapsed():
    x = np.linspace(0, 1, 10)
    t = np.sin(2 * np.pi * x) + np.random.default_rng(2).normal(0, 0.3, 10)
    assert bayes.fit(nn.MLP([1, 10, 1], seed=0), x, t).warnings == ()


def test_the_estimators_refuse_dates_and_rows_that_do_not_align():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    with pytest.raises(TypeError, match="dates"):
        BayesianMLPRegressor().fit(days, X)
    with pytest.raises(ValueError, match="do not align"):
        BayesianMLPRegressor().fit(pd.DataFrame(X), pd.Series(X)[::-1])


def test_many_rows_are_searched_on_a_sample_and_fitted_whole():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(-1, 1, 6000))
    p = bayes.fit(nn.MLP([1, 5, 1], seed=0), x, np.sin(3 * x) + rng.normal(0, 0.3, 6000)).predict(x)
    assert np.std(p.mean - np.sin(3 * x)) < 0.015 and np.median(p.model_std) < 0.012


def test_noise_that_the_outputs_share_is_not_averaged_away():
    rng = np.random.default_rng(0)
    t = (X + rng.normal(size=200))[:, None] + rng.normal(0, 0.1, (200, 3))
    model = nn.Model(lambda x, b: np.stack([b * x] * 3, axis=1), {"b": 0})
    assert_allclose(bayes.fit(model, X, t).stderr, (X @ X) ** -0.5, rtol=0.1)
    with pytest.warns(UserWarning, match="correlated with each other"):
        textbook(model, X, t)


def test_known_errors_that_are_correlated_are_noticed():
    noise = lfilter([0.6], [1, -0.8], np.random.default_rng(0).normal(size=200))
    with pytest.warns(UserWarning, match="widened"):
        assert bayes.fit(line(), X, X + noise, sigma=1).stderr[1] > 2 / (X.std() * 200**0.5)


def test_idle_inputs_do_not_shrink_a_linear_networks_slope():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(40, 20))
    t = inputs[:, 0] + rng.normal(size=40)
    post, expected = (
        bayes.fit(nn.MLP([20, 1], seed=0), inputs, t),
        sm.OLS(t, np.c_[inputs, t**0]).fit(),
    )
    assert_allclose(
        [post.weights[0], post.stderr[0]], [expected.params[0], expected.bse[0]], rtol=0.02
    )


def test_a_softmaxs_weights_have_no_profile():
    labels = np.digitize(X + np.random.default_rng(0).normal(size=200), [2, 3])
    with pytest.raises(ValueError, match="data alone do not determine"):
        bayes.fit(nn.MLP([1, 3], output="softmax", seed=0), X, labels).profile(0)


def test_rare_counts_and_rows_sorted_by_target_are_not_called_correlated():
    rng = np.random.default_rng(0)
    level = nn.Model(lambda x, a: a + 0 * x, {"a": 0}, output="exp")
    assert not any(bayes.fit(level, X, rng.poisson(0.05, 200)).warnings for _ in range(20))
    order = np.argsort(t := X + rng.normal(size=200))
    assert bayes.fit(line(), X[order], t[order]).warnings == ()


def test_a_classifier_is_sure_deep_inside_a_separable_class():
    points, labels = make_moons(200, noise=0.1, random_state=0)
    posterior = BayesianMLPClassifier(6, random_state=0).fit(points, labels).posterior_
    low, high = posterior.predict(points).interval()
    assert np.median(high - low) < 0.05


def test_a_fit_ends_at_the_mode_even_if_the_noise_estimate_does_not_settle():
    x = np.linspace(0, 4, 40)
    t = (10 * np.exp(-1.5 * x) + 0.05) * (1 + 0.3 * np.random.default_rng(23).normal(size=40))
    decay = nn.Model(lambda x, a, k, c: a * np.exp(-k * x) + c, {"a": 10, "k": 1.5, "c": 0.05})
    post = bayes.fit(decay, x, t)
    assert not post.warnings
    sigma = post.predict(x).noise_std
    assert nn.fit(decay, x, t, sigma=sigma).converged
    assert np.all(abs(decay.weights - post.weights) < 0.5 * post.stderr)


def test_an_estimate_of_zero_is_shown_as_zero():
    x = np.linspace(-1, 1, 21)
    post = bayes.fit(nn.Model(lambda x, a, b: a + b * x, {"a": 0, "b": 1}), x, x, sigma=1e-5)
    assert post.summary().split("interval\n")[1].split()[:2] == ["a", "0"]
