"""Slips that must not pass in silence: a gradient left behind, or another library's names."""

import io
import json
import pickle
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import bayes, nn, testing
from autograd_lite.nn.fitting import runs

X = np.array([1.0, 2.0, 3.0])


def capturing(k, **options):
    return nn.Model(lambda x, w: w[0] * k * x**2, [1.0], **options)


@pytest.mark.parametrize(
    ("use", "slope"),
    [
        (lambda k: capturing(k).predict(X), 14),
        (lambda k: capturing(1.0).predict(k * X), 56),
        (lambda k: nn.input_jacobian(capturing(k), X), 12),
        (lambda k: nn.input_jacobian(capturing(1.0), k * X), 12),
        (lambda k: nn.propagate_errors(capturing(k), X, 0.5), 6),
        (lambda k: nn.propagate_errors(capturing(1.0), X, k), 12),
        (lambda k: nn.error(capturing(1.0), X, X, weight_decay=k)(np.ones(1)), 0.5),
        (lambda k: nn.error(capturing(1.0), X, X, sample_weight=k * X**0)(np.ones(1)), 20),
    ],
)
def test_what_a_transform_varies_keeps_its_gradient(use, slope):
    gradient = ag.grad(lambda k: np.sum(use(k)))
    assert gradient(2.0) == pytest.approx(slope)
    with warnings.catch_warnings(action="ignore"):
        try:
            assert ag.compile(gradient)(2.0) == pytest.approx(slope)
        except RuntimeError as refusal:
            assert "cannot be compiled" in str(refusal)


@pytest.mark.parametrize(
    "use",
    [
        lambda k: nn.weight_jacobian(capturing(k), X),
        lambda k: nn.error_hessian(capturing(k), X, X),
        lambda k: nn.error_hessian(capturing(1.0, loss=lambda y, t: k * (y - t) ** 2), X, X),
        lambda k: nn.backprop(nn.MLP([1, 1, 1], activation=lambda a: k * a), X, X)[0].z,
        lambda k: nn.fit(capturing(k), X, X).weights,
        lambda k: nn.fit(capturing(1.0), X, X, penalty=lambda w: k * w @ w).weights,
        lambda k: nn.quadratic_model(lambda w: k * w @ w, [1.0]).hessian,
        lambda k: bayes.laplace(capturing(k), X, X, 1, 1).stderr,
        lambda k: bayes.laplace(capturing(1.0), X, X**2, 0, 1).predict(k * X).mean,
        lambda k: bayes.laplace(capturing(1.0), X, X**2, 0, 1).derived(lambda w: k * w[0])[0],
    ],
)
def test_or_it_is_refused(use):
    with pytest.raises(TypeError, match="would lose its gradient"):
        ag.grad(lambda k: np.sum(use(k)))(2.0)


def test_input_jacobian_is_differentiable_by_the_weights(problem):
    model, X, _ = problem(0)

    def penalty(w):
        return np.sum(nn.input_jacobian(model, X, w) ** 2)

    w = model.weights
    assert penalty(w) == pytest.approx(np.sum(nn.input_jacobian(model, X) ** 2))
    direction = np.cos(np.arange(w.size))
    expected = testing.finite_difference(lambda s: penalty(w + s * direction))(0.0)
    assert ag.grad(penalty)(w) @ direction == pytest.approx(expected, rel=1e-5, abs=1e-8)
    assert_allclose(ag.compile(ag.grad(penalty))(w), ag.grad(penalty)(w), atol=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        lambda net: np.sum(nn.input_jacobian(net, X) ** 2),
        lambda net: 0.1 * np.linalg.norm(nn.weight_jacobian(net, X)) ** 2 / 2,
        lambda net: abs(nn.input_jacobian(net, X)).mean(),
        lambda net: nn.propagate_errors(net, X, 0.1)[0],
        lambda net: np.tanh(np.trace(nn.error_hessian(net, X, X))),
    ],
)
def test_a_constant_that_was_meant_as_a_penalty_is_refused_by_backward(term):
    net, other = nn.MLP([1, 2, 1], seed=0), ag.Value(1.0)
    E = nn.error(net, X, X)
    for loss in (E() + term(net), term(net) + E(), sum([E(), term(net)])):
        assert loss.data == pytest.approx(E().data + float(term(net)))
        with pytest.raises(TypeError, match=r"gradient would be lost.*model\.parameters"):
            loss.backward()
    (E() * term(net) + float(term(net))).backward()  # a factor is a constant on purpose
    assert_allclose(net.layers[1].b.grad, term(net) * np.sum(net.predict(X) - X))
    (other + term(net)).backward()
    assert other.grad == 1


def test_such_a_constant_serves_as_a_plain_array():
    H = nn.error_hessian(nn.Model(lambda x, w: w[0] * x, [1.0]), X, X)
    assert (repr(H), str(H), repr(H.sum())) == ("array([[14.]])", "[[14.]]", "np.float64(14.0)")
    assert type(pickle.loads(pickle.dumps(H))) is np.ndarray
    assert json.dumps([H.max(), round(H[0, 0], 1), H.tolist()]) == "[14.0, 14.0, [[14.0]]]"
    with warnings.catch_warnings(action="error"):
        fast = ag.compile(ag.grad(lambda w, M, c: c * w @ M @ H @ w + c))
        assert_allclose([fast(np.ones(1), H, H.sum() / 14) for _ in range(2)], 2 * 14 * 14)
    H += 1
    H[0] *= 2
    assert np.linalg.solve(H, [60]) == [2]


def test_and_on_the_graph_of_the_parameters():
    net = nn.MLP([1, 1])
    net.weights = [3.0, 0.0]
    (np.sum(net([1.0])) + np.sum(nn.input_jacobian(net, [1.0], net.parameters()) ** 2)).backward()
    assert_allclose(net.layers[0].W.grad, [[1 + 2 * 3]])


@pytest.mark.parametrize(
    ("slip", "ours"),
    [
        (lambda: nn.Adam([ag.Value(1.0)], lr=0.1), "learning_rate"),
        (lambda: nn.Adam([ag.Value(1.0)], weight_decay=0.1), "Add it to the loss"),
        (lambda: nn.GradientDescent([ag.Value(1.0)]).lr, "learning_rate"),
        (lambda: nn.Adam([ag.Value(1.0)]).param_groups, "learning_rate"),
        (lambda: nn.fit(nn.MLP([1, 1]), X, X, epochs=3), "max_steps"),
        (lambda: nn.fit(nn.MLP([1, 1]), X, X, sample_weights=X), "sample_weight\\."),
        (lambda: nn.MLP([1, 1], random_state=0), "seed"),
        (lambda: nn.MLP([1, 1]).forward(X), r"model\(X\)"),
        (lambda: nn.MLP([1, 1]).eval(), "no modes"),
        (lambda: nn.MLP([1, 1]).state_dict(), "weights"),
        (lambda: nn.MLP([1, 1]).layers[0].weight, "Write W"),
        (lambda: nn.Linear, "Dense"),
        (lambda: nn.SGD, "GradientDescent"),
    ],
)
def test_another_librarys_name_gets_ours(slip, ours):
    with pytest.raises((TypeError, AttributeError), match=ours):
        slip()


@pytest.mark.parametrize(
    ("make", "name", "ours"),
    [
        (lambda: nn.Adam([ag.Value(1.0)]), "lr", "learning_rate"),
        (lambda: nn.Adam([ag.Value(1.0)]), "eps", "epsilon"),
        (lambda: nn.GradientDescent([ag.Value(1.0)]), "learningrate", "learning_rate"),
        (lambda: nn.MLP([1, 1]), "weight", "weights"),
        (lambda: nn.MLP([1, 1]).layers[0], "weight", "W"),
    ],
)
def test_setting_what_nothing_reads_warns(make, name, ours):
    with pytest.warns(UserWarning, match=f"no effect.*Write {ours}") as caught:
        setattr(make(), name, 0.0)
    assert caught[0].filename == __file__


def test_a_users_own_attributes_are_left_in_peace():
    class Scheduled(nn.Adam):
        pass

    with warnings.catch_warnings(action="error"):
        Scheduled([ag.Value(1.0)]).lr = 0.1
        net = nn.MLP([1, 1])
        net.name = "first"
    assert net.name == "first"


@pytest.mark.parametrize(
    ("stream", "shown"),
    [
        ({}, False),
        ({"isatty": lambda self: True}, True),
        ({"__module__": "ipykernel.iostream"}, True),
    ],
    ids=["file", "terminal", "notebook"],
)
def test_a_progress_bar_needs_someone_watching(stream, shown, wave, monkeypatch):
    monkeypatch.setattr(runs, "_PROGRESS_DELAY", 0)
    monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), stream)())
    nn.fit(nn.MLP([1, 1]), *wave)
    assert bool(sys.stderr.getvalue()) == shown
