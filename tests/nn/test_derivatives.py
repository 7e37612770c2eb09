"""Jacobians and Hessians of every architecture, against central differences of plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special
from scipy.signal import correlate2d

import autograd_lite as ag
from autograd_lite import nn


def for_seeds(test):
    return settings(max_examples=4)(given(seed=st.integers(0, 2**32))(test))


def slopes(f, x, h=1e-6):
    """Central differences, with the elements of x along the last axis."""
    steps = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.stack([(f(x + step) - f(x - step)) / (2 * h) for step in steps], axis=-1)


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-6 * max(1, np.abs(expected).max()))


@for_seeds
def test_the_error_is_the_textbooks(problem, seed):
    model, X, t = problem(seed)
    y = model.predict(X)
    if model.loss == "sum_of_squares":
        expected = np.sum((y - t) ** 2) / 2
    elif model.output == "softmax":
        expected = -np.sum(t * np.log(y))
    else:
        expected = -np.sum(t * np.log(y) + (1 - t) * np.log1p(-y))
    assert nn.error(model, X, t)(model.weights) == pytest.approx(expected)


@for_seeds
def test_gradient_eager_and_compiled(problem, seed):
    model, X, t = problem(seed)
    E, w = nn.error(model, X, t), model.weights
    close(ag.grad(E)(w), slopes(E, w))
    close(ag.compile(ag.grad(E))(w), slopes(E, w))


@for_seeds
def test_weight_jacobian(problem, seed):
    model, X, _ = problem(seed)
    expected = slopes(lambda w: model(X, w).reshape(len(X), -1), model.weights)
    close(nn.weight_jacobian(model, X), expected)


@for_seeds
def test_input_jacobian(problem, seed):
    model, X, _ = problem(seed)
    expected = np.array([slopes(lambda x: model.predict(x[None]).ravel(), x) for x in X])
    close(nn.input_jacobian(model, X).reshape(expected.shape), expected)


@for_seeds
def test_exact_hessian_and_its_diagonal(problem, seed):
    model, X, t = problem(seed)
    expected = slopes(ag.grad(nn.error(model, X, t)), model.weights)
    close(nn.error_hessian(model, X, t), expected)
    close(nn.error_hessian(model, X, t, curvature="diagonal"), np.diag(expected))


@for_seeds
def test_gauss_newton_is_the_exact_hessian_where_the_fit_is_perfect(problem, seed):
    model, X, t = problem(seed)
    expected = slopes(ag.grad(nn.error(model, X, model.predict(X))), model.weights)
    close(nn.error_hessian(model, X, t, curvature="gauss_newton"), expected)


def test_convolution_and_pooling_are_scipys():
    image = np.random.default_rng(0).normal(size=(5, 5))
    net = nn.Network((5, 5), [nn.Conv2D(1, 2, activation="identity"), nn.Pool2D(2)], seed=0)
    kernel, bias = net.layers[0].W.data.reshape(2, 2), net.layers[0].b.data
    features = correlate2d(image, kernel, mode="valid") + bias
    assert_allclose(net.predict([image]), features.reshape(2, 2, 2, 2).max((1, 3)).reshape(1, 4))


@pytest.mark.parametrize("output", ["identity", "sigmoid", "softmax"])
def test_backprop_gives_the_chapters_deltas(output):
    rng = np.random.default_rng(0)
    net = nn.MLP([3, 4, 2], output=output, seed=0)
    X, t = rng.normal(size=(5, 3)), np.eye(2)[[0, 1, 1, 0, 1]]
    first, second = net.layers
    a = X @ first.W.data.T + first.b.data
    logits = np.tanh(a) @ second.W.data.T + second.b.data
    y = {
        "identity": logits,
        "sigmoid": special.expit(logits),
        "softmax": special.softmax(logits, 1),
    }

    hidden, last = nn.backprop(net, X, t)
    assert_allclose([hidden.a, hidden.z], [a, np.tanh(a)])
    assert_allclose([last.a, last.z, last.delta], [logits, y[output], y[output] - t])  # 5.54
    assert_allclose(hidden.delta, (1 - hidden.z**2) * (last.delta @ second.W.data))  # 5.56

    nn.error(net, X, t)().backward()
    assert_allclose(first.W.grad, hidden.delta.T @ X)  # 5.53
    assert_allclose(second.W.grad, last.delta.T @ hidden.z)
    assert_allclose(second.b.grad, last.delta.sum(axis=0))


def test_flips_and_permutations_keep_the_output_and_the_spectrum(wave):
    net = nn.MLP([1, 3, 1], seed=0)
    w = net.weights = np.random.default_rng(0).normal(size=10)
    y, spectrum = net.predict(wave[0]), np.linalg.eigvalsh(nn.error_hessian(net, *wave))
    net.weights = np.append(w[:9].reshape(3, 3)[:, [2, 0, 1]] * [1, -1, -1], w[9])
    assert_allclose(net.predict(wave[0]), y)
    assert_allclose(np.linalg.eigvalsh(nn.error_hessian(net, *wave)), spectrum, atol=1e-10)


def test_input_errors_add_in_quadrature():
    law = nn.Model(lambda x, w: w[0] * x[:, 0] * x[:, 1], [2.0])
    assert_allclose(nn.propagate_errors(law, [[3, 4]], [0.1, 0.2]), [np.hypot(0.8, 1.2)])


def test_coupled_rows_get_the_right_answer_or_a_refusal():
    law, x = nn.Model(lambda x, w: np.cumsum(w[0] * x**2), [2.0]), np.array([1.0, 2.0, 3.0])
    assert_allclose(nn.weight_jacobian(law, x).ravel(), [1, 5, 14])
    assert_allclose(nn.error_hessian(law, x, x), [[1 + 25 + 196]])
    with pytest.raises(ValueError, match="coupled"):
        nn.input_jacobian(law, x)


def test_an_activation_that_couples_rows_is_not_taken_for_elementwise(wave):
    x, t = wave
    net = nn.MLP([1, 3, 1], activation=lambda a: np.tanh(a - a.mean(axis=0)), seed=0)
    close(nn.weight_jacobian(net, x)[:, 0], slopes(lambda w: net(x, w), net.weights))
    close(nn.error_hessian(net, x, t), slopes(ag.grad(nn.error(net, x, t)), net.weights))


@pytest.mark.parametrize(
    ("f", "point", "kind"),
    [
        (lambda w: w @ w, [0, 0], "minimum"),
        (lambda w: 1e-20 * (w @ w), [0, 0], "minimum"),
        (lambda w: -w @ w, [0, 0], "maximum"),
        (lambda w: w[0] * w[1], [0, 0], "saddle"),
        (lambda w: w[0] ** 2 + w[1] ** 3, [0, 0], "degenerate"),
        (lambda w: w @ w, [1, 0], "not stationary"),
        (lambda w: w[0] ** 2 + w[1], [0, 0], "not stationary"),
    ],
)
def test_the_kind_of_a_point(f, point, kind):
    assert nn.quadratic_model(f, point).kind == kind


def test_the_quadratic_model_of_a_quadratic_is_itself():
    A = np.array([[2.0, 1.0], [1.0, 2.0]])
    model = nn.quadratic_model(lambda w: w @ A @ w / 2 + w[0], [1, 2])
    assert_allclose(model.gradient, [5, 5])
    assert_allclose(model.eigenvalues, [1, 3])
    assert_allclose(A @ model.eigenvectors, model.eigenvectors * [1, 3])
    assert model(np.array([3.0, -1.0])) == pytest.approx(10)


def test_dense_results_past_the_limit_are_refused():
    net, X = nn.MLP([100, 200, 1]), np.zeros((3, 100))
    with pytest.raises((ValueError, MemoryError), match="hvp"):
        nn.error_hessian(net, X, np.zeros(3))
    with pytest.raises((ValueError, MemoryError), match="max_elements"):
        nn.weight_jacobian(net, X, max_elements=1000)
