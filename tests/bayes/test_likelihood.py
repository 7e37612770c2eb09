"""`maximum_likelihood`, against closed forms and statsmodels."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from autograd_lite import bayes

rng = np.random.default_rng(0)
DATA = rng.normal(5, 2, 40)
POSITIVE = {"spread": (0, None)}


def normal(mean, spread, data=DATA):
    return np.log(spread) + 0.5 * ((data - mean) / spread) ** 2 + 0.5 * np.log(2 * np.pi)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_a_gaussians_estimates_errors_and_profile(unit):
    start = {"mean": unit, "spread": unit}
    post = bayes.maximum_likelihood(
        lambda mean, spread: normal(mean, spread, unit * DATA), start, bounds=POSITIVE
    )
    mean, spread = unit * DATA.mean(), unit * DATA.std()
    assert_allclose(post.weights, [mean, spread], rtol=1e-6)
    assert_allclose(post.stderr, spread / np.sqrt([40, 80]), rtol=1e-6)
    assert_allclose(post.aic, 4 - 2 * stats.norm(mean, spread).logpdf(unit * DATA).sum())
    half = spread * np.sqrt(np.expm1(stats.chi2.ppf(0.95, 1) / 40))
    assert_allclose(post.profile("mean"), [mean - half, mean + half], rtol=1e-6)
    assert_allclose(
        post.derived(lambda spread: spread**2), np.array([1, 20**-0.5]) * spread**2, rtol=1e-6
    )


def test_an_array_of_parameters_is_a_logit():
    X = rng.normal(size=(80, 3))
    t = X @ [1, -1, 0] + rng.logistic(size=80) > 0
    post = bayes.maximum_likelihood(
        lambda w: np.sum(np.logaddexp(0, X @ w) - t * (X @ w)), {"w": np.zeros(3)}
    )
    expected = sm.Logit(t, X).fit(disp=False)
    assert_allclose(post.weights, expected.params, rtol=1e-6)
    assert_allclose(post.covariance, expected.cov_params(), rtol=1e-6)
    assert "w[2]" in post.summary() and post.profile("w[2]")[0] < post.weights[2]


def test_a_rate_on_its_bound_gets_an_upper_limit():
    with pytest.warns(UserWarning, match="cannot identify"):
        post = bayes.maximum_likelihood(
            lambda rate: 4 * rate, {"rate": 1.0}, bounds={"rate": (0, None)}
        )
    assert_allclose(post.profile("rate"), [0, stats.chi2.ppf(0.95, 1) / 8])


def test_no_successes_give_an_upper_limit_and_no_warning():
    post = bayes.maximum_likelihood(lambda p: -20 * np.log1p(-p), {"p": 0.5}, bounds={"p": (0, 1)})
    assert_allclose(post.profile("p"), [0, -np.expm1(-stats.chi2.ppf(0.95, 1) / 40)])


@pytest.mark.filterwarnings("error")
def test_an_estimate_near_zero_is_not_called_unidentified():
    centred = DATA - DATA.mean() + 0.001
    post = bayes.maximum_likelihood(
        lambda mean, spread: normal(mean, spread, centred), {"mean": 1, "spread": 1}
    )
    assert_allclose(post.stderr[0], DATA.std() / 40**0.5, rtol=1e-6)
    assert "data points" not in post.summary()


def test_it_saves_loads_and_pickles(tmp_path):
    post = bayes.maximum_likelihood(
        normal, {"mean": 5, "spread": 1}, bounds=POSITIVE, fixed=["mean"]
    )
    post.save(path := tmp_path / "post")
    bare = bayes.load(path)
    assert bare.summary() == post.summary() and bare.model.bounds == post.model.bounds
    with pytest.raises(ValueError, match="like=nll"):
        bare.profile("spread")
    copies = [bayes.load(path, like=x) for x in (normal, post.model)]
    for back in copies:
        assert_allclose(back.profile("spread"), post.profile("spread"))
    assert pickle.loads(pickle.dumps(bare)).summary() == post.summary()
    with pytest.raises(TypeError, match="has no predict"):
        post.predict([1.0])


@pytest.mark.parametrize(
    ("nll", "start", "options", "message"),
    [
        (normal, {"mean": 0, "width": 1}, {}, "same names"),
        (normal, {"mean": 0, "spread": 1}, {"bounds": {"width": (0, 1)}}, "unknown parameter"),
        (normal, {"mean": 0, "spread": -1}, {}, "not finite at"),
        (normal, [0, 1], {}, "dict of starting values"),
        (lambda a, b: a**2 + (b**2 - 1) ** 2, {"a": 1, "b": 0}, {}, "saddle"),
    ],
)
def test_bad_input_is_named(nll, start, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bayes.maximum_likelihood(nll, start, **options)


def test_a_likelihood_with_no_maximum_warns():
    with pytest.warns(UserWarning, match="did not converge|cannot identify"):
        bayes.maximum_likelihood(lambda a: -np.log(a), {"a": 1.0})
