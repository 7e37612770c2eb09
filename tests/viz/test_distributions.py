"""Decision regions and conditional densities, on models whose answer is known."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from autograd_lite import bayes, nn, viz

X = np.array([[-2.0, 0.0], [-1.0, 1.0], [1.0, -1.0], [2.0, 0.0]])


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def by_first_input():
    net = nn.MLP([2, 1], output="sigmoid")
    net.weights = [3.0, 0.0, 0.0]
    return net


def test_the_boundary_lies_where_the_classes_tie_and_is_pale():
    ax = viz.plot_classes(by_first_input(), X, [0, 0, 1, 1])
    boundary = ax.collections[0].get_paths()[0].vertices
    assert_allclose(boundary[:, 0], 0, atol=1e-6)
    left, middle, right = ax.images[0].get_array()[0, [0, 75, -1]]
    assert middle.min() > 0.97 and left[2] > left[0] and right[0] > right[2]


def test_a_posterior_is_paler_than_its_mode_and_names_stay_text():
    frame, labels = pd.DataFrame(X, columns=["$a", "b"]), ["$x$", "$x$", "_y", "_y"]
    net = nn.MLP([2, 1], output="sigmoid", seed=0)
    nn.fit(net, frame, labels, weight_decay=0.1)
    posterior = bayes.laplace(net, frame, labels, alpha=0.1)
    mode, averaged = (viz.plot_classes(fitted, frame, labels) for fitted in (net, posterior))
    assert averaged.images[0].get_array().mean() > mode.images[0].get_array().mean()
    texts = [text.get_text().strip("\N{ZERO WIDTH SPACE}") for text in mode.get_legend().texts]
    assert texts == [r"\$x\$", "_y"] and mode.get_xlabel() == r"\$a"


def test_a_density_is_the_mixtures():
    net = nn.MLP([1, 3], loss=nn.Mixture(1), bias=False)
    net.weights = [0.0, 2.0, 0.0]  # a unit normal about 2 x
    image = viz.plot_density(net, [-1.0, 1.0], [-3.0, 3.0]).images[0]
    left, right, bottom, top = image.get_extent()
    x, t = np.meshgrid(np.linspace(left, right, 150), np.linspace(bottom, top, 150))
    assert_allclose(image.get_array(), stats.norm.pdf(t, 2 * x))


def test_a_classifiers_band_is_its_interval():
    x, labels = np.linspace(-2, 2, 12), [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]
    posterior = bayes.fit(nn.MLP([1, 1], output="sigmoid", seed=0), x, labels)
    ax = viz.plot_fit(posterior, x, labels, grid=[-1, 1])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    low, high = posterior.predict([-1, 1]).interval(0.95)
    assert_allclose([heights.min(), heights.max()], [low.min(), high.max()])
    assert (high - low).min() > 0.1 and ax.get_legend().get_frame_on()


@pytest.mark.parametrize(
    ("plot", "error", "words"),
    [
        (lambda: viz.plot_classes(nn.MLP([2, 1]), X, [0] * 4), TypeError, "plot_fit"),
        (lambda: viz.plot_classes(by_first_input(), X[:, 0], [0] * 4), ValueError, "two inputs"),
        (lambda: viz.plot_classes(by_first_input(), X, [0, 1, 2, 1]), ValueError, r"\{2\}"),
        (lambda: viz.plot_density(nn.MLP([1, 1]), [0.0], [0.0]), TypeError, "Mixture"),
        (lambda: viz.plot_density(nn.MLP([2, 1]), X, X[:, 0]), ValueError, "one input"),
    ],
)
def test_bad_input_names_its_cause(plot, error, words):
    with pytest.raises(error, match=words):
        plot()


def test_a_frames_names_reach_the_model():
    frame, labels = pd.DataFrame(X, columns=["a", "b"]), [0, 0, 1, 1]
    by_name = nn.Model(lambda rows, w: w[0] * rows["a"], [3.0], output="sigmoid")
    ax = viz.plot_classes(by_name, frame[["b", "a"]], labels, margin=0)
    assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 1], 0, atol=1e-6)
    assert ax.get_ylim() == (-2, 2)
    net = by_first_input()
    nn.fit(net, frame, labels, weight_decay=1)
    with pytest.raises(ValueError, match="columns that the model was fitted with"):
        viz.plot_classes(net, frame[["b", "a"]], labels)


def test_rows_with_different_labels_are_refused():
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="do not align"):
        viz.plot_classes(by_first_input(), frame, frame[0][::-1] > 0)
    with pytest.raises(ValueError, match="do not align"):
        viz.plot_density(nn.MLP([1, 6], loss=nn.Mixture(2)), frame[0], frame[1][::-1])
