import io
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from autograd_lite import bayes, nn, viz

X = np.linspace(0, 1, 8)
T = 1 + 2 * X + 0.1 * (-1) ** np.arange(8)
H = np.array([[5.0, 3.0], [3.0, 5.0]])  # eigenvalues 2 and 8, along (1, -1) and (1, 1)


@pytest.fixture
def ax():
    return Figure().subplots()


def line():
    return nn.Model(lambda x, w: w[0] + w[1] * x, [0.0, 0.0])


def curve(ax, label):
    (found,) = [line for line in ax.lines if line.get_label().startswith(label)]
    return found.get_xydata()


def test_learning_curves_mark_the_least_validation_error(ax):
    result = nn.fit(
        line(), X, T, method="adam", learning_rate=0.1, validation=(X, T / 2), patience=5
    )
    assert viz.plot_learning(result, ax=ax) is ax
    assert curve(ax, "training")[0, 1] == pytest.approx(T @ T / 2)
    validation = curve(ax, "validation")
    assert (curve(ax, "early stopping")[0] == validation[validation[:, 1].argmin()]).all()


def test_named_runs_on_a_new_figure():
    ax = viz.plot_learning({"_first": [300, 2, 1], r"$\oops$": [4, 3]})
    ax.figure.savefig(io.BytesIO())
    pyplot.close(ax.figure)
    assert len(ax.get_legend().texts) == 2 and ax.get_yscale() == "log"


def test_the_spectrum_tells_the_signs_apart(ax):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4))).Q
    assert viz.plot_spectrum(rotation @ np.diag([-2, 0, 1, 9]) @ rotation.T, ax=ax) is ax
    np.testing.assert_allclose(curve(ax, "2 positive"), [[1, 9], [2, 1]])
    np.testing.assert_allclose(curve(ax, "1 negative"), [[4, 2]])
    assert curve(ax, "1 zero")[0, 0] == 3


def test_the_surface_has_the_path_and_the_ellipses_axes(ax):
    centre, path = np.array([1.0, 2.0]), [[3.0, 3.0], [1.0, 2.0]]
    drawn = viz.plot_surface(
        lambda w: (w - centre) @ H @ (w - centre) / 2, centre, path=path, ax=ax
    )
    assert drawn is ax
    np.testing.assert_allclose(curve(ax, "path"), path)
    arrows = {t.get_text(): np.array(t.xy) - centre for t in ax.texts if "λ" in t.get_text()}
    flat, steep = arrows["λ = 2"], arrows["λ = 8"]
    np.testing.assert_allclose([flat[0] / flat[1], steep[0] / steep[1]], [-1, 1])
    assert np.linalg.norm(flat) == pytest.approx(2 * np.linalg.norm(steep))
    ellipse = ax.collections[-1].get_paths()[-1].vertices - centre
    np.testing.assert_allclose(np.sum(ellipse @ H * ellipse, axis=1), flat @ H @ flat, rtol=0.01)


@pytest.mark.parametrize(
    ("options", "curvatures"),
    [
        ({}, {6, 8}),
        ({"plane": (0, 2)}, {2, 6}),
        ({"plane": [[0, 3, 0, 0], [0, 1, 0, 1]]}, {4, 8}),
        ({"path": [[2, 0, 0, 0], [0, 1, 0, 0]]}, {2, 4}),
    ],
)
def test_the_plane_through_many_weights(ax, options, curvatures):
    viz.plot_surface(lambda w: w**2 @ np.arange(1, 5), np.zeros(4), ax=ax, **options)
    assert {float(t.get_text()[4:]) for t in ax.texts if "λ" in t.get_text()} == curvatures


def test_a_models_fit_takes_columns_and_lists(ax):
    model = line()
    model.weights = [1, 2]
    assert viz.plot_fit(model, X[:, None], list(T), ax=ax) is ax
    x, y = curve(ax, "fit").T
    np.testing.assert_allclose(y, 1 + 2 * x)
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), np.c_[X, T])


def test_a_posteriors_bands_follow_the_closed_form(ax):
    """The mean of 8 points with unit noise has variance 1/8, and a new point has 1 + 1/8."""
    constant = nn.Model(lambda x, w: w[0] + 0 * x, [T.mean()])
    viz.plot_fit(bayes.laplace(constant, X, T, alpha=0, beta=1), X, T, ax=ax)
    widths = [np.ptp(band.get_paths()[0].vertices[:, 1]) for band in ax.collections[:2]]
    np.testing.assert_allclose(widths, 2 * 1.959964 * np.sqrt([9 / 8, 1 / 8]), rtol=1e-6)


@pytest.mark.parametrize(
    ("plot", "args", "options", "message"),
    [
        (viz.plot_learning, ([[1, 2]],), {}, "flat list"),
        (viz.plot_spectrum, (np.ones((2, 3)),), {}, "square"),
        (viz.plot_spectrum, ([[1, 2], [0, 1]],), {}, "symmetric"),
        (viz.plot_spectrum, ([1, np.nan],), {}, "NaN"),
        (viz.plot_surface, (np.sum, [1.0]), {}, "two or more"),
        (viz.plot_surface, (np.sum, [1, 2]), {"plane": (0, 5)}, "indices below 2"),
        (viz.plot_surface, (np.sum, [1, 2]), {"path": [[1, 2, 3]]}, "steps, 2"),
        (viz.plot_surface, (np.sum, [1, 2]), {"span": 0}, "positive"),
        (viz.plot_surface, (np.sin, [1, 2]), {}, "one finite number"),
        (viz.plot_fit, (line(), np.ones((8, 2)), T), {}, "one input"),
        (viz.plot_fit, (line(), X, T), {"output": 1}, "from 0 to 0"),
        (viz.plot_fit, (np.sin, X, T), {}, "a model or a posterior"),
    ],
)
def test_bad_input_is_explained_before_a_figure_opens(plot, args, options, message):
    figures = pyplot.get_fignums()
    with pytest.raises((TypeError, ValueError), match=message):
        plot(*args, **options)
    assert pyplot.get_fignums() == figures


def test_without_matplotlib_the_error_gives_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"pip install \"\.\[viz\]\""):
        viz.plot_spectrum(H)


def test_doses_over_decades_get_a_log_axis_and_known_errors_get_bars(ax):
    dose = np.geomspace(0.01, 100, 12)
    law = nn.Model(lambda d, top, half: top * d / (d + half), {"top": 80, "half": 0.2})
    response, sigma = 100 / (1 + 0.1 / dose), np.linspace(1, 3, 12)
    viz.plot_fit(bayes.fit(law, dose, response, sigma=sigma), dose, response, ax=ax)
    x, y = curve(ax, "fit").T
    np.testing.assert_allclose(y, 100 / (1 + 0.1 / x))
    assert ax.get_xscale() == "log" and np.diff(np.log(x)).max() < 0.05
    bars = np.array(ax.collections[-2].get_segments())
    np.testing.assert_allclose(np.ptp(bars[:, :, 1], axis=1), 2 * sigma)


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(2, 5)])
def test_each_error_bar_stays_with_its_point(ax, rows):
    sigma = 0.1 + X
    viz.plot_fit(bayes.fit(line(), X, T, sigma=sigma), X[rows], T[rows], ax=ax)
    bars = np.array(ax.collections[-2].get_segments())
    np.testing.assert_allclose(bars[:, 0, 0], np.sort(X[rows]))
    np.testing.assert_allclose(np.ptp(bars[:, :, 1], axis=1), 2 * (0.1 + bars[:, 0, 0]))


def test_points_that_were_not_fitted_get_no_error_bars(ax):
    viz.plot_fit(bayes.fit(line(), X, T, sigma=0.1 + X), X, T + 1, ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts] == ["fit", "model, 95%", "data"]


def test_the_band_of_a_rate_follows_the_closed_form(ax):
    """With 4 events in all, the logarithm of a constant rate has the standard error 1/2."""
    counts = [0, 1] * 4
    level = nn.Model(lambda x, w: w[0] + 0 * x, [np.log(0.5)], output="exp")
    viz.plot_fit(bayes.laplace(level, X, counts, alpha=0), X, counts, ax=ax)
    heights = ax.collections[1].get_paths()[0].vertices[:, 1]
    expected = 0.5 * np.exp([-1.959964 / 2, 1.959964 / 2])
    np.testing.assert_allclose([heights.min(), heights.max()], expected, rtol=1e-6)


def test_a_model_that_starts_from_its_first_input_is_drawn_through_its_fit(ax):
    law = nn.Model(lambda t, k: np.exp(-k * (t - t[0])), {"k": 0.5})
    viz.plot_fit(law, time := np.arange(1.0, 9), law.predict(time), ax=ax)
    x, y = curve(ax, "fit").T
    np.testing.assert_allclose(y, np.exp(-0.5 * (x - 1)))
    assert len(x) > 100
