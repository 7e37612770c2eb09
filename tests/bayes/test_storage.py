from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from autograd_lite import bayes, nn

VERSION_1 = Path(__file__).with_name("posterior_v1.npz")


def test_a_network_posterior_comes_back_the_same(wave, tmp_path):
    x, t = wave
    post = bayes.fit(nn.MLP([1, 4, 2], seed=0), x, np.c_[t, 9 * t[::-1] + 50 * x], prior="ard")
    post.save(tmp_path / "post")
    back = bayes.load(tmp_path / "post")
    assert back.summary() == post.summary()
    assert_allclose(back.predict(x).interval(), post.predict(x).interval(), rtol=1e-13)
    assert_array_equal(back.precision, post.precision)


def test_a_parametric_model_needs_its_function_and_stays_students(wave, tmp_path):
    law = nn.Model(lambda x, w: np.sin(w[0] * x), [2.5])
    nn.fit(law, *wave)
    post = bayes.laplace(law, *wave, 0)
    post.save(tmp_path / "post")
    with pytest.raises(ValueError, match="like="):
        bayes.load(tmp_path / "post")
    back = bayes.load(tmp_path / "post", like=law)
    assert_array_equal(back.predict([0.3]).interval(), post.predict([0.3]).interval())


def test_format_version_1_still_loads():
    # The file has y = tanh(x), as a 1-1-1 network with no biases, fitted to these three points.
    post = bayes.load(VERSION_1)
    x = np.array([1.0, 2.0, 3.0])
    J = np.c_[x / np.cosh(x) ** 2, np.tanh(x)]
    precision = 0.001 * np.eye(2) + 100 * J.T @ J
    assert_allclose(post.precision, precision)
    assert_allclose(post.predict(x).mean, np.tanh(x))
    assert_allclose(post.predict(x).std ** 2, 0.01 + np.diag(J @ np.linalg.solve(precision, J.T)))


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "file"
    nn.save(nn.MLP([1, 2, 1]), path)
    with pytest.raises(ValueError, match=r"Open it with nn\.load"):
        bayes.load(path)
    path.write_bytes(VERSION_1.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated or damaged"):
        bayes.load(path)


@pytest.mark.parametrize("name", ["root", "precision", "alpha", "beta", "scale"])
def test_an_array_of_the_wrong_shape_is_reported(tmp_path, name):
    with np.load(VERSION_1) as file:
        np.savez(tmp_path / "post.npz", **dict(file) | {name: np.ones((2, 5))})
    with pytest.raises(ValueError, match="damaged"):
        bayes.load(tmp_path / "post.npz")


def test_format_version_2_still_loads():
    """A tempered classifier. The numbers are those that it gave before it was saved."""
    post = bayes.load(VERSION_1.with_name("posterior_v2.npz"))
    predicted = post.predict([-1.0, 1.0])
    assert list(predicted.label) == ["no", "yes"]
    assert_allclose(predicted.probability, [0.183668486, 0.816331514])
    assert_allclose(post.stderr, [0.356908804, 0.068863942])


def test_another_function_with_the_same_parameters_is_refused(tmp_path):
    x, start = np.arange(1.0, 9.0), {"top": 5.0, "half": 1.0}
    model = nn.Model(lambda x, top, half: top * x / (half + x), start)
    bayes.fit(model, x, 9 * x / (2 + x) + 0.1 * np.cos(2 * x)).save(path := tmp_path / "fit.npz")
    assert_allclose(bayes.load(path, like=model).predict(x).mean, model.predict(x))
    with pytest.raises(ValueError, match="does not reproduce the fit"):
        bayes.load(path, like=nn.Model(lambda x, top, half: top * np.tanh(x / half), start))


def weekly_table():
    x, days = np.arange(20.0), pd.date_range("2020", periods=20, tz="UTC")
    table = pd.DataFrame({"x": x, "batch": pd.Categorical(["a", "b"] * 10), "day": days})
    return table, x + np.random.default_rng(0).normal(size=20)


@pytest.mark.parametrize("index", [["batch", "day"], "day"])
def test_a_frame_with_categories_and_any_index_comes_back(index, tmp_path):
    table, t = weekly_table()
    table = table.set_index(index, drop=False)
    model = nn.Model(lambda x, a, b: a * x.x + b * x.batch.cat.codes, {"a": 0, "b": 0})
    (post := bayes.fit(model, table, t)).save(path := tmp_path / "fit.npz")
    assert_allclose(bayes.load(path, like=model).profile("b"), post.profile("b"))
    with pytest.raises(ValueError, match="does not reproduce the fit"):
        bayes.load(path, like=nn.Model(lambda x, a, b: a + b * x.x, {"a": 0, "b": 0}))


def test_a_fit_loads_even_if_its_function_cannot_read_a_column_that_was_saved_as_text(tmp_path):
    table, t = weekly_table()
    model = nn.Model(lambda x, a, b: a + b * x.day.dt.day, {"a": 0, "b": 0})
    bayes.fit(model, table, t).save(path := tmp_path / "fit.npz")
    line = np.polyval(np.polyfit(table.x, t, 1), table.x)
    assert_allclose(bayes.load(path, like=model).predict(table).mean, line, atol=1e-6)
