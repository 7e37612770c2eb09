"""`bayes.fit` of a parametric model, against SciPy, statsmodels and closed forms."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, stats

from autograd_lite import bayes, nn

rng = np.random.default_rng(0)
X = np.linspace(0, 4, 30)
Y = 3 * np.exp(-0.7 * X) + rng.normal(0, 0.1, 30)
DESIGN = np.c_[X**0, X]
LINE = 1 + 2 * X + rng.normal(0, 0.5, 30)
CORRELATED = 0.25 * 0.6 ** abs(np.subtract.outer(range(30), range(30))) * np.outer(1 + X, 1 + X)


def decay(x, a, k):
    return a * np.exp(-k * x)


def law(**options):
    return nn.Model(decay, {"a": 1.0, "k": 1.0}, **options)


def line(**options):
    return nn.Model(lambda x, a, b: a + b * x, {"a": 0.0, "b": 0.0}, **options)


def printed(post, name):
    """The numbers on the summary's line that starts with `name`."""
    (text,) = re.findall(rf"^{name} (.*)$", post.summary(), re.MULTILINE)
    return [float(x) for x in text.split() if x[-1].isdigit()]


@pytest.mark.parametrize("sigma", [None, 0.1, np.linspace(0.08, 0.15, 30)])
def test_one_call_gives_what_curve_fit_gives(sigma):
    errors = None if sigma is None else sigma * np.ones(30)
    weights, covariance = optimize.curve_fit(decay, X, Y, None, errors, sigma is not None)
    post = bayes.fit(model := law(), X, Y, sigma=sigma)
    assert_allclose(post.weights, weights, rtol=1e-6)
    assert_allclose(post.covariance, covariance, rtol=1e-4)
    assert_array_equal(model.weights, post.weights)


def test_one_error_for_all_targets_serves_new_ones_too():
    assert_allclose(bayes.fit(law(), X, Y, sigma=0.1).predict([1, 2]).noise_std, 0.1)


def test_the_summary_is_that_of_ordinary_least_squares():
    post, expected = bayes.fit(line(), X, LINE), sm.OLS(LINE, DESIGN).fit()
    for i, name in enumerate("ab"):
        row = [expected.params[i], expected.bse[i], *expected.conf_int()[i]]
        assert_allclose(printed(post, name), row, rtol=0, atol=0.005 * row[1])  # three digits
        assert_allclose([post.weights[i], post.stderr[i]], row[:2], rtol=1e-6)
        assert_allclose(post.profile(name, 0.9), expected.conf_int(0.1)[i], rtol=1e-6)
    assert_allclose(printed(post, "AIC"), expected.aic, rtol=1e-5)
    assert_allclose(printed(post, "chi-square per degree of freedom"), expected.scale, rtol=1e-5)


def test_units_do_not_move_a_fast_decay():
    time = np.linspace(0, 0.2, 20)
    y = np.exp(-20 * time) + rng.normal(0, 0.1, 20)
    fits = [bayes.fit(nn.Model(decay, {"a": 1, "k": 20 / u}), u * time, y) for u in (1, 1000)]
    assert_allclose(fits[0].weights, optimize.curve_fit(decay, time, y, [1, 20])[0], rtol=1e-4)
    assert_allclose(fits[0].weights, fits[1].weights * [1, 1000])


def test_a_covariance_gives_generalised_least_squares():
    y = DESIGN @ [1, 2] + linalg.cholesky(CORRELATED, lower=True) @ rng.normal(size=30)
    post = bayes.fit(line(), X, y, covariance=CORRELATED)
    expected = sm.GLS(y, DESIGN, CORRELATED).fit()
    assert_allclose(post.weights, expected.params)
    assert_allclose(post.covariance, expected.normalized_cov_params)
    assert_allclose(post.reduced_chi_square, expected.scale)
    log_likelihood = stats.multivariate_normal(expected.fittedvalues, CORRELATED).logpdf(y)
    assert_allclose(post.aic, 4 - 2 * log_likelihood)
    assert_allclose(post.profile("b"), stats.norm(post.weights[1], post.stderr[1]).interval(0.95))
    net = bayes.fit(nn.MLP([1, 1], seed=0), X, y, covariance=CORRELATED)
    assert_allclose(net.stderr[::-1], post.stderr, rtol=0.15)


def test_a_covariance_of_several_outputs_is_in_the_order_of_ravel():
    C = np.kron(np.eye(30), [[1.0, 0.9], [0.9, 4.0]])
    t = np.c_[X, 2 * X] + rng.multivariate_normal([0, 0], C[:2, :2], 30)
    both = nn.Model(lambda x, a: np.stack([a * x, 2 * a * x], axis=1), {"a": 0})
    post = bayes.fit(both, X, t, covariance=C)
    expected = sm.GLS(t.ravel(), np.c_[X, 2 * X].ravel(), C).fit()
    assert_allclose(
        [*post.weights, *post.covariance[0]], [*expected.params, *expected.normalized_cov_params[0]]
    )


def test_counts_are_a_poisson_glm():
    counts = np.random.default_rng(1).poisson(np.exp(1 + 0.5 * X))
    post = bayes.fit(line(output="exp"), X, counts)
    expected = sm.GLM(counts, DESIGN, sm.families.Poisson()).fit(tol=1e-12)
    assert_allclose([*post.weights, *post.stderr], [*expected.params, *expected.bse], rtol=1e-6)
    assert_allclose(post.aic, expected.aic)


def test_robust_errors_are_hc3():
    y, model = 2 * X + (0.1 + X) * rng.normal(size=30), line()
    nn.fit(model, X, y)
    post = bayes.laplace(model, X, y, alpha=0, robust=True)
    expected = sm.OLS(y, DESIGN).fit(cov_type="HC3", use_t=True)
    assert_allclose(post.covariance, expected.cov_params())
    assert_allclose(post.precision @ post.covariance, np.eye(2), atol=1e-9)
    assert_allclose(post.profile("b"), expected.conf_int()[1], rtol=1e-6)


@pytest.mark.parametrize("output", ["exp", "sigmoid"])
def test_robust_errors_of_counts_and_classes_are_whites(output):
    t = rng.negative_binomial(2, 0.1, 30) if output == "exp" else LINE + 9 * np.sin(9 * X) > 5
    family = sm.families.Poisson() if output == "exp" else sm.families.Binomial()
    nn.fit(model := line(output=output), X, t, tolerance=1e-9)
    expected = sm.GLM(1.0 * t, DESIGN, family).fit(cov_type="HC0", tol=1e-12).cov_params()
    assert_allclose(bayes.laplace(model, X, t, 0, robust=True).covariance, expected, rtol=1e-5)


def test_a_profile_follows_a_skewed_likelihood():
    """With k held, the best a has a closed form."""
    y = decay(X, 1, 1.5) + np.random.default_rng(3).normal(0, 0.2, 30)
    post = bayes.fit(law(), X, y, sigma=0.2)

    def chi_square(k):
        return np.linalg.lstsq(decay(X, 1, k)[:, None], y)[1][0] / 0.04

    (low, high), k = post.profile("k"), post.weights[1]
    assert_allclose([chi_square(low), chi_square(high)], chi_square(k) + stats.chi2.ppf(0.95, 1))
    assert high - k > 1.2 * (k - low)


def test_a_profile_is_infinite_where_the_data_set_no_limit():
    y = decay(X, 1, 15) + np.random.default_rng(0).normal(0, 0.1, 30)
    y[1] = 0.15
    assert bayes.fit(law(), X, y, sigma=0.1).profile("k")[1] == np.inf


def test_samples_and_intervals_keep_inside_the_bounds():
    model = nn.Model(lambda x, a, b: a + b * x, {"a": 2, "b": 0}, bounds={"a": (1.3, None)})
    post = bayes.fit(model, X, LINE, sigma=0.5)
    assert post.profile("a")[0] == printed(post, "a")[2] == 1.3
    draws = rng.multivariate_normal(post.weights, post.covariance, 200_000)
    draws, samples = draws[draws[:, 0] > 1.3], post.sample(20_000, seed=0)
    assert samples[:, 0].min() >= 1.3
    assert_allclose(samples.mean(axis=0), draws.mean(axis=0), atol=5e-3)
    assert_allclose(np.cov(samples.T), np.cov(draws.T), rtol=0.06)


def test_many_weights_on_their_bounds_can_be_sampled():
    inputs = rng.normal(size=(60, 25))
    model = nn.Model(lambda x, c: x @ c, {"c": np.ones(25)}, bounds={"c": (0, None)})
    samples = bayes.fit(model, inputs, rng.normal(size=60), sigma=1).sample(200, seed=0)
    assert samples.min() > 0 and len(np.unique(samples[:, 0])) > 100


def frame():
    table = pd.DataFrame({"t": X, "kind": np.tile(["p", "q"], 15), "note": None, "y": Y})
    return table.assign(day=pd.date_range("2020-01-01", periods=30)).set_index(np.arange(30) * 2)


def by_column(table, a, k, shift):
    return a * np.exp(-k * table.t) + shift * (table["kind"] == "q")


def test_a_model_gets_the_frame_and_only_gaps_in_use_are_dropped(tmp_path):
    table, start = frame(), {"a": 1, "k": 1, "shift": 0}
    table.loc[4, "t"], table.loc[10, "y"], table.loc[20, "kind"] = np.nan, np.nan, None
    model = nn.Model(by_column, start)
    with pytest.raises(ValueError, match=r"column 't' has a NaN in row 2.*missing='drop'"):
        bayes.fit(model, table, table.y)
    assert model.named_weights == start
    post, kept = (
        bayes.fit(model, table, table.y, missing="drop"),
        np.delete(np.arange(30), [2, 5, 10]),
    )
    weights, covariance = optimize.curve_fit(
        lambda i, *w: by_column(frame().iloc[kept], *w), kept, Y[kept], [1, 1, 0]
    )
    assert_allclose(post.weights, weights, rtol=1e-5)
    assert_allclose(post.covariance, covariance, rtol=1e-3)
    new = pd.DataFrame({"kind": ["q"], "t": [1.0]})
    assert_allclose(post.predict(new).mean, by_column(new, *post.weights))
    post.save(tmp_path / "post")
    assert_allclose(bayes.load(tmp_path / "post", like=model).profile("k"), post.profile("k"))


def test_a_function_of_an_array_still_gets_one_from_a_frame():
    model = nn.Model(lambda x, w: w[0] * x[:, 0] + w[1] * x[:, 1], [0, 0])
    post = bayes.fit(model, pd.DataFrame(DESIGN, columns=["one", "x"]), LINE)
    assert_allclose(post.weights, np.linalg.lstsq(DESIGN, LINE)[0])


def test_a_misspelt_column_is_named():
    with pytest.raises(KeyError, match="time"):
        bayes.fit(nn.Model(lambda table, a: a * table["time"], {"a": 1}), frame(), Y)


@pytest.mark.parametrize("errors", [{"sigma": 0.5 + X}, {"covariance": CORRELATED}])
def test_gaps_in_arrays_are_dropped_with_their_errors(errors):
    x, y = np.ma.masked_array(X, X[3] == X), [*LINE[:-1], None]
    kept = np.delete(np.arange(30), [3, 29])
    fewer = {name: e[np.ix_(*[kept] * e.ndim)] for name, e in errors.items()}
    post = bayes.fit(line(), x, y, missing="drop", **errors)
    assert_allclose(post.covariance, bayes.fit(line(), X[kept], LINE[kept], **fewer).covariance)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (pd.Series(X), pd.Series(Y).sort_values(), {}, "labels of X and t do not align"),
        (X, pd.Series(Y), {"sigma": pd.Series(X + 1)[::-1]}, "labels of t and sigma"),
        (X, np.r_[Y[1:], np.nan], {}, "NaN.*row 29.*missing='drop'"),
        (X, Y * np.nan, {"missing": "drop"}, "Every row has a missing value"),
        (X, Y, {"missing": "omit"}, "missing must be one of"),
        (X, Y, {"covariance": np.ones((30, 30))}, "positive definite"),
        (X, Y, {"covariance": -np.eye(30)}, "positive definite"),
        (X, Y, {"covariance": np.tril(CORRELATED)}, "symmetric"),
        (X, Y, {"covariance": np.ones(30)}, r"shape \(30, 30\)"),
        (X, Y, {"covariance": CORRELATED, "sigma": 1}, "only one"),
        (X[:2], Y[:2], {}, "noise cannot be estimated"),
        (pd.Series(pd.date_range("2020", periods=30)), Y, {}, "dates"),
        (X, Y, {"x_sigma": 0.1}, "Errors in x are not modelled"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_alone(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bayes.fit(model := law(), x, y, **options)
    assert model.named_weights == {"a": 1, "k": 1}


def test_a_profile_names_what_it_cannot_follow():
    post = bayes.fit(nn.Model(decay, {"a": 3, "k": 1}, fixed=["a"]), X, Y)
    for name, message in [("a", "a fixed parameter"), ("rate", "an unknown parameter.*are k")]:
        with pytest.raises(ValueError, match=message):
            post.profile(name)


def test_a_fit_that_stops_short_says_so():
    model = nn.Model(lambda x, a, k: a * np.exp(-k * x), {"a": 1, "k": 1e4})
    with pytest.warns(UserWarning) as caught:
        post = bayes.fit(model, X + 1, Y)
    assert caught[0].category is nn.ConvergenceWarning and caught[0].filename == __file__
    assert "did not converge" in post.summary()


def test_repeated_fits_follow_a_change_in_what_the_function_reads():
    """After a few fits the function's Jacobian is compiled."""
    settings = {"power": 1.0}
    for power in [1.0] * 8 + [2.0, 1.0]:
        settings["power"] = power
        model = nn.Model(lambda x, a, b: a + b * x ** settings["power"], {"a": 0, "b": 0})
        design = np.c_[X**0, X**power]
        post = bayes.fit(model, X, design @ [1, 2], sigma=1)
        assert_allclose(post.covariance, np.linalg.inv(design.T @ design))


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_the_target_among_the_inputs_does_not_pass_for_a_cause_of_noise(kind):
    x = np.linspace(0, 1, 200)
    table = pd.DataFrame({"x": x, "y": 2 * x + np.random.default_rng(0).normal(size=200)})
    if kind == "frame":
        post = bayes.fit(nn.Model(lambda d, a, b: a + b * d.x, {"a": 0, "b": 0}), table, table.y)
    else:
        post = bayes.fit(
            nn.Model(lambda d, w: w[0] + w[1] * d[:, 0], [0, 0]), table.values, table.y
        )
    assert_allclose(post.weights[::-1], np.polyfit(x, table.y, 1))


def test_a_profile_gives_the_lower_limit_of_a_lifetime_that_was_never_seen():
    y = 1 + 0.01 * X + np.random.default_rng(0).normal(0, 0.1, 30)
    model = nn.Model(lambda x, a, tau: a * np.exp(-x / tau), {"a": 1, "tau": 5})
    with pytest.warns(UserWarning):  # the lifetime runs off to infinity
        post = bayes.fit(model, X, y, sigma=0.1)
    low, high = post.profile("tau")
    rise = np.linalg.lstsq(np.exp(-X / low)[:, None], y)[1][0] - 30 * y.var()
    assert high == np.inf and rise / 0.01 == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_a_profile_refuses_a_function_that_has_changed():
    scale = [1.0]
    post = bayes.fit(nn.Model(lambda x, a, k: decay(x * scale[0], a, k), {"a": 1, "k": 1}), X, Y)
    scale[0] = 2.0
    with pytest.raises(ValueError, match="has changed"):
        post.profile("k")


def test_a_frames_durations_and_categories_come_back_from_a_file(tmp_path):
    table = pd.DataFrame(
        {"wait": pd.to_timedelta(X, "D"), "index": pd.Categorical(["p", "q"] * 15)}
    )

    def by_wait(d, a, k, b):
        return decay(d.wait / pd.Timedelta(days=1), a, k) + b * (d["index"] == "q")

    post = bayes.fit(model := nn.Model(by_wait, {"a": 1, "k": 1, "b": 0}), table, Y)
    post.save(tmp_path / "post")
    assert_allclose(bayes.load(tmp_path / "post", like=model).profile("k"), post.profile("k"))


def test_a_group_of_one_keeps_its_usual_error_when_robust():
    model = nn.Model(lambda x, a, b: a * (x > 0) + b * (x == 0), {"a": 0, "b": 0})
    nn.fit(model, X, t := rng.normal(size=30))
    assert_allclose(bayes.laplace(model, X, t, 0, robust=True).stderr[1], t[1:].std(ddof=1))


@pytest.mark.parametrize(
    ("value", "error", "row"),
    [
        (1.23456789, 0.0123456, ["1.2346", "0.0123"]),
        (-0.00001, 0.5, ["0.000", "0.500"]),
        (123456.789, 4567.8, ["123457", "4568"]),
        (1.23456789e-12, 1.23456e-14, ["1.2346e-12", "1.23e-14"]),
        (1.23456789e12, 1.23456e10, ["1.2346e+12", "1.23e+10"]),
    ],
)
def test_the_summary_rounds_an_estimate_to_match_its_error(value, error, row):
    level = nn.Model(lambda x, a: a + 0 * x, {"a": value})
    lines = bayes.laplace(level, [0] * 4, [value] * 4, 0, 1, sigma=2 * error).summary().splitlines()
    assert lines[0].split() == ["data", "points", "4"]
    assert ["a", *row] in [line.split()[:3] for line in lines]
