import numpy as np
import pytest
from numpy.testing import assert_allclose

from autograd_lite import bayes, nn


def test_an_indefinite_precision_raises_with_its_numbers():
    # E = (w^2 - 4)^2 / 2 has slope -6 and curvature -2 at w = 1.
    model = nn.Model(lambda x, w: w[0] ** 2 * x, [1.0])
    message = r"eigenvalue is -1\.5, and the gradient norm is 5\.5\..*gauss_newton"
    with pytest.raises(np.linalg.LinAlgError, match=message):
        bayes.laplace(model, [1], [4], 0.5, 1, curvature="exact")


@pytest.mark.parametrize("activation", ["tanh", "softplus"])
def test_the_remedy_for_being_off_the_mode_works(wave, activation):
    net = nn.MLP([1, 4, 1], activation=activation, seed=0)
    with pytest.warns(UserWarning, match=r"not at a mode.*weight_decay=0\.005") as caught:
        bayes.laplace(net, *wave, 0.5, 100)
    assert caught[0].filename == __file__
    nn.fit(net, *wave, weight_decay=0.005)
    assert bayes.laplace(net, *wave, 0.5, 100).warnings == ()


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
def test_redundant_parameters_are_named_and_the_rest_are_right(wave, curvature):
    x, t = wave
    (slope, intercept), unscaled = np.polyfit(x, t, 1, cov="unscaled")
    model = nn.Model(lambda x, w: w[0] + w[1] * w[2] * x, [intercept, slope / 2, 2])
    with pytest.warns(UserWarning, match=r"cannot identify w\[1\], w\[2\]:"):
        post = bayes.laplace(model, x, t, 0, 1, curvature=curvature)
    assert_allclose(post.stderr, [unscaled[1, 1] ** 0.5, np.inf, np.inf])
    assert_allclose(post.predict([1]).model_std ** 2, unscaled.sum())
    assert "Warning: The data cannot identify" in post.summary()
    with pytest.raises(ValueError, match="cannot be sampled"):
        post.sample(1)


def test_a_prediction_that_needs_an_unmeasured_parameter_is_unbounded(wave):
    x, t = wave
    model = nn.Model(lambda x, w: w[0] * x + w[1] * (x > 5), [x @ t / (x @ x), 0])
    with pytest.warns(UserWarning, match=r"cannot identify w\[1\]:"):
        post = bayes.laplace(model, x, t, 0)
    assert list(np.isinf(post.predict([0.5, 6]).std)) == [False, True]


def test_a_parameter_on_a_plateau_is_named():
    model = nn.Model(lambda x, w: w[0] * (1 - np.exp(-w[1] * x)), [5.0, 40.0])
    with pytest.warns(UserWarning, match=r"cannot identify w\[1\]:"):
        bayes.laplace(model, [1, 2, 3, 4], [5, 5.1, 4.9, 5], 0)


def test_interpolation_warns_and_cannot_estimate_the_noise():
    line = nn.Model(lambda x, w: w[0] + w[1] * x, [1.0, 2.0])
    with pytest.warns(UserWarning, match="near the number of data points"):
        bayes.laplace(line, [0, 1], [1, 3], 0, 1)
    with pytest.raises(ValueError, match="noise cannot be estimated"):
        bayes.laplace(line, [0, 1], [1, 3], 0)


def test_a_perfect_fit_has_tiny_errors_and_no_warning():
    line = nn.Model(lambda x, w: w[0] + w[1] * x, [1.0, 2.0])
    assert bayes.laplace(line, [0, 1, 2, 3], [1, 3, 5, 7], 0).stderr.max() < 1e-14


def test_a_crushing_prior_is_called_a_collapse(wave):
    net = nn.MLP([1, 4, 1], seed=0)
    nn.fit(net, *wave, weight_decay=100)
    with pytest.warns(UserWarning, match="collapsed to a constant"):
        bayes.laplace(net, *wave, 100, 1)


def test_pure_noise_is_called_a_collapse_and_keeps_honest_error_bars():
    rng = np.random.default_rng(0)
    X, t = rng.normal(size=(80, 3)), rng.normal(7, 2, 80)
    with pytest.warns(UserWarning, match="collapsed to a constant"):
        post = bayes.fit(nn.MLP([3, 6, 1], seed=0), X, t)
    assert np.all((post.predict(X).std > 1.8) & (post.predict(X).std < 3.5))


def test_a_model_outside_its_domain_names_the_row():
    model = nn.Model(lambda x, w: np.log(x - w[0]), [1.5])
    with pytest.raises(ValueError, match="NaN or infinite in row 2"):
        bayes.laplace(model, [3, 2, 1], [0, 0, 0], 0)


@pytest.mark.parametrize("loss", [nn.Huber(), nn.Mixture(1), lambda y, t: abs(y[:, 0] - t)])
def test_a_loss_with_no_posterior_is_refused(loss):
    with pytest.raises(ValueError, match="Error bars need the loss"):
        bayes.fit(nn.MLP([1, 2, 3], loss=loss), [0, 1], [0, 1])
