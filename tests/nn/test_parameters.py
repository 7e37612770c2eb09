"""Named, bounded and fixed parameters, against SciPy's curve_fit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit, nnls

import autograd_lite as ag
from autograd_lite import bayes, nn
from autograd_lite.scipy.integrate import solve_ivp

DOSE = np.geomspace(0.1, 30, 25)
START = {"top": 80, "ec50": 1, "n": 1}


def hill(x, top, ec50, n):
    return top / (1 + (ec50 / x) ** n)


RESPONSE = hill(DOSE, 100, 2.5, 1.4) + np.random.default_rng(0).normal(0, 2, 25)


def test_a_fixed_parameter_stays_and_the_rest_are_scipys():
    law = nn.Model(hill, START, bounds={"ec50": (0, None)}, fixed=["n"])
    assert nn.fit(law, DOSE, RESPONSE).converged
    (top, ec50), covariance = curve_fit(lambda x, a, b: hill(x, a, b, 1), DOSE, RESPONSE, [80, 1])
    assert law.named_weights == pytest.approx({"top": top, "ec50": ec50, "n": 1}, rel=1e-5)
    post = bayes.laplace(law, DOSE, RESPONSE, 0)
    assert_allclose(post.covariance, covariance, rtol=1e-4)
    slope = np.array([1 / ec50, -top / ec50**2])
    expected = top / ec50, np.sqrt(slope @ covariance @ slope)
    assert_allclose(post.derived(lambda top, ec50, n: top / ec50), expected, rtol=1e-4)
    assert_allclose(post.derived(lambda top, n: [top, n]), [[top, 1], [post.stderr[0], 0]], 1e-4)
    rows = {line.split()[0]: line for line in post.summary().splitlines() if line}
    assert rows["n"].endswith("fixed") and f"{post.stderr[1]:.3g}" in rows["ec50"]
    with pytest.raises(ValueError, match="'slope', which is an unknown parameter"):
        post.derived(lambda slope: slope)


@pytest.mark.parametrize("method", ["lm", "lbfgs", "cg"])
def test_a_bound_that_binds(method):
    seen = []

    def watched(x, top, ec50, n):
        seen.append(float(getattr(top, "data", top)) if isinstance(top, ag.Value) else top)
        return hill(x, top, ec50, n)

    law = nn.Model(watched, START, bounds={"top": (0, 90), "ec50": (0, None)})
    assert nn.fit(law, DOSE, RESPONSE, method=method).converged
    limits = ([0, 0, -np.inf], [90, np.inf, np.inf])
    expected, covariance = curve_fit(hill, DOSE, RESPONSE, [80, 1, 1], bounds=limits, ftol=1e-14)
    assert_allclose(law.weights, expected, rtol=1e-5)
    with pytest.warns(UserWarning, match="model misses something"):  # held from its best fit
        post = bayes.laplace(law, DOSE, RESPONSE, 0)
    assert len(post.warnings) == 1 and max(seen) == 90
    assert_allclose(post.covariance, covariance, rtol=1e-3)
    assert [line.split()[0] for line in post.summary().splitlines() if "bound" in line] == ["top"]


@pytest.mark.parametrize("method", ["lm", "lbfgs", "cg", "gd"])
@pytest.mark.parametrize("seed", range(3))
def test_many_bounds_give_nonnegative_least_squares(seed, method):
    rng = np.random.default_rng(seed)
    X, t = rng.normal(size=(20, 6)) + 0.5, rng.normal(size=20) + 0.5
    law = nn.Model(lambda x, c: x @ c, {"c": np.arange(6) % 2}, bounds={"c": (0, None)})
    assert nn.fit(law, X, t, method=method).converged
    assert_allclose(law.named_weights["c"], nnls(X, t)[0], atol=1e-5)


def test_a_bound_on_which_the_slope_is_infinite():
    law = nn.Model(lambda x, a, v: a + np.sqrt(v) * x, {"a": 0, "v": 4}, bounds={"v": (0, None)})
    assert nn.fit(law, [0, 1, 2], [3, 2, 1]).converged
    assert_allclose(law.weights, [2, 0], atol=1e-6)


def test_starts_and_bayes_fit_keep_inside():
    law = nn.Model(hill, START, bounds={"top": (50, 90), "n": (0.5, None)})
    assert np.isfinite(nn.fit(law, DOSE, RESPONSE, starts=4, seed=0).scores).all()
    best, law.named_weights = law.weights, START
    post = bayes.fit(law, DOSE, RESPONSE)
    assert law.weights[0] == 90 and np.all(abs(law.weights - best) < 0.3 * post.stderr)


def test_positions_name_the_parameters_of_a_vector():
    law = nn.Model(
        lambda x, w: w[0] + w[1] * x + w[2] * x**2, [0, 5, 0], fixed=[1], bounds={2: (None, 0.5)}
    )
    x = np.arange(4.0)
    nn.fit(law, x, 5 * x + x**2)
    assert law.named_weights == pytest.approx({"w[0]": 1.75, "w[1]": 5, "w[2]": 0.5})


def test_a_named_parametric_model_compiles_pickles_and_saves(tmp_path):
    law = nn.Model(hill, START, bounds={"ec50": (0, None)}, fixed="n")
    fast = ag.compile(nn.error(law, DOSE, RESPONSE))
    fast(law.weights)
    law.named_weights = {"n": 2}
    assert fast(law.weights) == pytest.approx(np.sum((hill(DOSE, 80, 1, 2) - RESPONSE) ** 2) / 2)
    nn.save(law, tmp_path / "law")
    like = nn.Model(hill, START, fixed=["n"])
    for back in (nn.load(tmp_path / "law", like=like), pickle.loads(pickle.dumps(law))):
        assert (back.named_weights, back.bounds) == (START | {"n": 2}, {"ec50": (0, np.inf)})
    assert (like.named_weights, like.bounds) == (START, {})
    with pytest.raises(ValueError, match="`like` must"):
        nn.load(tmp_path / "law", like=nn.Model(hill, START, fixed=["top"]))


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        (START, {"bounds": {"top": (0, 50)}}, "top is 80, which is outside its bounds"),
        (START, {"bounds": {"tpo": (0, 50)}}, "'tpo', which is an unknown parameter"),
        (START, {"fixed": ["m"]}, "'m', which is an unknown parameter"),
        (START, {"fixed": list(START)}, "Every parameter is fixed"),
        (START, {"fixed": {"n": 2}}, "a list of names"),
        (START, {"bounds": {"n": (2, 0)}}, "low below high"),
        (START, {"bounds": {"n": 0}}, "must be a pair"),
        ({"top": 1, "EC50": 1, "n": 1}, {}, "EC50"),
        ({"top": 1, "ec50": 1}, {}, "'n'"),
        (START | {"n": np.nan}, {}, "parameter n has a NaN"),
    ],
)
def test_bad_parameters_are_named(start, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nn.Model(hill, start, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("weights", [1, -1, 1]),
        ("named_weights", {"top": 5, "ec50": -1}),
        ("named_weights", {"k": 1}),
    ],
)
def test_a_bad_assignment_changes_nothing(name, value):
    law = nn.Model(hill, START, bounds={"ec50": (0, None)})
    with pytest.raises(ValueError, match=r"outside its bounds|unknown parameter"):
        setattr(law, name, value)
    assert_array_equal(law.weights, [80, 1, 1])


def test_a_parametric_model_that_writes_into_arrays():
    def growth(x, rate, first):
        level = np.zeros(len(x), like=rate * x)
        level[0] = first
        for i in range(1, len(x)):
            level[i] = level[i - 1] * rate
        return level

    law = nn.Model(growth, {"rate": 1.0, "first": 1.0})
    assert nn.fit(law, np.arange(6), 3 * 1.5 ** np.arange(6)).converged
    assert_allclose(law.weights, [1.5, 3])


@pytest.mark.parametrize("method", ["lm", "lbfgs"])
def test_a_parametric_model_whose_solver_is_coarse_and_may_fail(method):
    def explosion(x, k):  # 1 / (1 - k x), which has no solution on these times once k passes 1
        return solve_ivp(lambda t, y: k * y**2, (0, 1), [1.0], t_eval=x, rtol=1e-4).y[0]

    x, law = np.linspace(0, 1, 8), nn.Model(explosion, {"k": 0.6})
    t = 1 / (1 - 0.95 * x) + 0.1 * np.cos(20 * x)
    assert nn.fit(law, x, t, method=method).converged
    assert_allclose(law.weights, curve_fit(lambda x, k: 1 / (1 - k * x), x, t, 0.95)[0], rtol=1e-4)
