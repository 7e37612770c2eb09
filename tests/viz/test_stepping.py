import html
import io
import re
import sys

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Tensor, Value, nn, viz


def told(*args, **options):
    return repr(viz.steps(*args, **options)).replace("\N{MULTIPLICATION SIGN}", "*")


def test_each_step_writes_out_the_chain_rule(product):
    assert [line.strip() for line in told(product[-1]).splitlines()] == [
        "1. Start at L",
        "∂L/∂L = 1",
        "2. L = d * a = -6",
        "∂L/∂d += ∂(d * a)/∂d = 2",
        "∂L/∂a += ∂(d * a)/∂a = -3",
        "3. d = a \N{MINUS SIGN} b = -3",
        "∂L/∂a += ∂L/∂d · ∂d/∂a = 2 * 1 = 2, for a total of -1",
        "∂L/∂b += ∂L/∂d · ∂d/∂b = 2 * (-1) = -2",
        "4. Done: every leaf has its gradient",
        "∂L/∂a = -1",
        "∂L/∂b = -2",
    ]


def test_no_grad_changes_or_is_counted(product):
    a, b, loss = product
    a.grad = 100.0
    assert "∂L/∂a = -1" in told(loss)
    assert (a.grad, b._grad, loss._grad, loss.parents[0]._grad) == (100.0, None, None, None)


def test_tensors_indexing_and_a_given_gradient():
    x = Tensor([1.0, 2.0, 3.0], label="x")
    assert "= [3, 0, 0], for a total of [3, 0, 1]" in told(x[0] * x[2])
    assert "∂x = [2, 0, -6]" in told(x**2, gradient=[1, 0, -1])
    with pytest.raises(ValueError, match="gradient"):
        viz.steps(x**2)
    with pytest.raises(TypeError, match="one Value or Tensor"):
        viz.steps(2.0)


def test_unselected_nans_count_as_they_do_in_backward():
    x = Tensor([-1.0, 4.0], label="x")
    with np.errstate(invalid="ignore"):
        text = told(np.where(x > 0, np.sqrt(x), 0).sum())
    assert "∂x = [0, 0.25]" in text and "not selected" in text


def test_a_leaf_a_derivative_and_an_assigned_backward():
    x = Value(2.0, label="x")
    assert len(viz.steps(x)) == 2
    assert told(ag.grad(lambda x: x**3)(x)).endswith("∂x = 12")
    cube = Value(8.0, (x,), "cube")

    def backward():
        x.grad += 12 * cube.grad

    cube._backward = backward
    assert "∂(cube(x))/∂x = 12" in told(cube) and x._grad is None


def test_a_folded_graph_still_gives_the_true_gradient():
    y = x = Value(1.0, label="x")
    for _ in range(1000):
        y = y * 1.001
    text = told(y)
    assert "nodes hidden" in text and text.endswith(f"∂x = {1.001**1000:.4g}") and x._grad is None


def test_the_page_stands_alone_and_text_stays_text(awkward, tmp_path):
    with ag.scope(awkward):
        walk = viz.steps(Value(1.0, label=awkward).sin())
    walk.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<script") == page.count("</script") == 1
    assert not re.search(r"\b(src|href)=", page)
    assert html.escape(f"sin({awkward})") in page


def test_a_notebook_gets_a_frame_and_a_still_version(product):
    bundle = viz.steps(product[-1])._repr_mimebundle_()
    frame, still = bundle["text/html"].split("</iframe>")
    assert "srcdoc" in frame and "<img" in still and "∂L/∂b = -2" in still
    assert bundle["image/png"].startswith(b"\x89PNG") and "∂L/∂b = -2" in bundle["text/plain"]


@pytest.mark.parametrize(
    ("left", "right", "rules"),
    [
        ((2, 2), (2,), ["∂A += δ Bᵀ", "∂B += Aᵀ δ"]),
        ((2, 2), (2, 2), ["∂A += δ Bᵀ", "∂B += Aᵀ δ"]),
        ((2,), (2, 2), ["∂A += B δ", "∂B += A δᵀ"]),
        ((2,), (2,), ["∂A += δ B", "∂B += δ A"]),
    ],
)
def test_a_matrix_product_shows_its_rules(left, right, rules):
    text = told((Tensor(np.ones(left), label="A") @ Tensor(np.ones(right), label="B")).sum())
    assert all(f"{rule} = " in text for rule in rules)


def test_a_scalar_networks_weights_have_their_own_names():
    model = nn.scalar.MLP(2, [2, 1], activation="tanh")
    loss = model([Value(0.5), Value(-1.0)]) ** 2
    loss.backward()
    text, neuron = told(loss), model.layers[0].neurons[1]
    assert f"∂w₂₁⁽¹⁾ = {neuron.w[0].grad:.4g}" in text and f"∂b₂⁽¹⁾ = {neuron.b.grad:.4g}" in text


def test_a_folded_networks_weights_are_called_weights(seen):
    model = nn.scalar.MLP(2, [16, 16, 1])
    loss = sum(model([0.5, x]) for x in (1.0, 2.0)) + sum(w * w for w in model.parameters())
    text = seen(ag.draw(loss)).text
    assert "256 weights" in text and "16 biases" in text and "leaves" not in text


@pytest.mark.parametrize(
    ("net", "t"),
    [
        (nn.MLP([2, 3, 2], seed=0), [1.0, 0.0]),
        (nn.MLP([2, 3, 2, 3], output="softmax", seed=0), 2),
        (nn.MLP([2, 3, 1], skip=True, output="sigmoid", seed=0), 1.0),
    ],
)
def test_a_network_is_stepped_through_with_the_errors_of_backprop(net, t):
    x = [0.5, -1.0]
    text = told(net, example=(x, t)).replace("\N{MINUS SIGN}", "-")
    layers = nn.backprop(net, [x], [t])
    assert len(viz.steps(net, example=(x, t))) == 3 * len(layers) + 1
    deltas = re.findall(r"^ +δ\S+ = (?:y - t = )?(.*) = (\S+)$", text, re.MULTILINE)
    expected = np.concatenate([layer.delta[0] for layer in layers[::-1]])
    sums = re.findall(r"^ +a\S+ = (.*) = (\S+), so", text, re.MULTILINE)
    np.testing.assert_allclose([float(found) for _, found in deltas], expected, rtol=6e-3)
    assert len(sums) == len(deltas)
    for working, found in [*deltas, *sums]:  # the arithmetic that is written out comes to that
        assert "…" in working or eval(working) == pytest.approx(float(found), abs=0.01)


def test_a_scaled_network_says_so_and_a_scalar_one_works():
    net = nn.MLP([1, 2, 1], seed=0)
    nn.standardise(net, [10.0, 20.0, 40.0])
    assert "scaling that it stored" in told(net, example=(15.0, 1.0))
    model = nn.scalar.MLP(1, [2, 1], activation="tanh")
    error = model([0.5]).data - 2
    assert f"= {error:.3g}\n" in told(model, example=(0.5, 2.0))


def test_a_network_needs_an_example_and_a_graph_takes_none():
    with pytest.raises(TypeError, match=r"example=\(x, t\)"):
        viz.steps(nn.MLP([1, 1]))
    with pytest.raises(TypeError, match="for a network"):
        viz.steps(Value(1.0), example=(1.0, 1.0))


def test_a_networks_steps_give_the_error_and_every_gradient():
    net, x, t = nn.MLP([2, 3, 2], seed=0), [0.5, -1.0], [1.0, 0.0]
    text = told(net, example=(x, t))
    found = re.findall(r"∂E/∂[wb]\S+ = .* = (\S+)$", text, re.MULTILINE)
    expected = ag.grad(nn.error(net, [x], [t]))(net.weights)
    np.testing.assert_allclose(sorted(map(float, found)), np.sort(expected), rtol=6e-3)
    assert "1 \N{MINUS SIGN} z₁² = 1 \N{MINUS SIGN} 0.536² = 0.712" in text


@pytest.mark.parametrize(
    ("options", "t", "formula"),
    [
        ({}, [1.0, 0.0], "½ Σ (y - t)²"),
        ({"output": "softmax"}, 1, "-Σ t ln y"),
        ({"output": "softmax", "loss": "sum_of_squares"}, 1, "½ Σ (y - t)²"),
        ({"output": "sigmoid"}, [1.0, 0.0], "-Σ (t ln y + (1 - t) ln(1 - y))"),
        ({"output": "exp"}, [3.0, 0.0], "Σ (y - t ln y + ln t!)"),
        ({"loss": nn.Huber(0.1)}, [1.0, 0.0], "the network's loss, Huber(delta=0.1)"),
    ],
)
def test_the_steps_say_what_the_error_is(options, t, formula):
    net = nn.MLP([1, 2, 2], seed=0, **options)
    lines = told(net, example=(0.5, t)).replace("\N{MINUS SIGN}", "-").splitlines()
    (line,) = [line.strip() for line in lines if line.strip().startswith("E = ")]
    assert line.startswith(f"E = {formula} = ")
    assert line.endswith(f" = {nn.error(net, [0.5], [t])(net.weights):.3g}")


def test_an_example_is_given_as_the_data_of_the_fit_were():
    frame, labels = pd.DataFrame({"a": [1.0, 2, 3], "b": [5.0, 7, 6]}), ["elm", "oak", "ash"]
    net = nn.MLP([2, 3], output="softmax", seed=0)
    nn.fit(net, frame, labels, weight_decay=1)
    text = told(net, example=(frame[["b", "a"]].iloc[1], labels[1]))
    assert "x = [2, 7]" in text and "t = [0, 0, 1]" in text
    assert f"t ln y = {-np.log(net.predict(frame)[1, 2]):.3g}" in text


def test_a_mixture_may_have_several_targets():
    net = nn.MLP([1, 4], loss=nn.Mixture(1))
    assert "t = [1, 2]" in told(net, example=(0.5, [1.0, 2.0]))


def tanh(a):
    """Not the function that its name suggests."""
    return np.sin(a)


@pytest.mark.parametrize(
    ("activation", "function", "formula"),
    [
        ("tanh", np.tanh, "1 - z²"),
        ("sigmoid", ag.sigmoid, "z * (1 - z)"),
        ("relu", ag.relu, "(1 if z > 0, else 0)"),
        ("softplus", ag.softplus, "1 - exp(-z)"),
        ("identity", lambda a: a, "1"),
        (tanh, tanh, "0.54, by automatic differentiation"),
    ],
)
def test_each_activations_derivative_is_worked_out(activation, function, formula):
    net = nn.MLP([1, 1, 1], activation=activation)
    net.weights = [2.0, 0.0, 3.0, 0.0]
    text = told(net, example=(0.5, 9.0)).replace("\N{MINUS SIGN}", "-")
    assert f"(a⁽¹⁾) = {formula}" in text
    assert f"δ⁽¹⁾ = {ag.grad(function)(1.0):.3g} * " in text


def test_a_scaled_networks_first_layer_has_its_gradients():
    net = nn.MLP([1, 1, 1], seed=0)
    nn.standardise(net, [10.0, 20.0, 40.0], [1.0, 5.0, 30.0])
    found = re.findall(r"∂E/∂[wb]\S+ = .* = (\S+)$", told(net, example=(15.0, 1.0)), re.MULTILINE)
    expected = ag.grad(nn.error(net, [15.0], [1.0]))(net.weights)
    np.testing.assert_allclose(np.array(found, float), expected[[2, 3, 0, 1]], rtol=6e-3)


def test_a_graphs_steps_give_the_numbers_of_a_product_and_a_derivative():
    W, x = Tensor([[1.0, 2], [3, 4], [5, 6]], label="W"), Tensor([0.5, -1], label="x")
    text = told(W @ x, gradient=[1, 0, 2])
    assert "W = [[1, 2], [3, 4], [5, 6]]" in text and "x = [0.5, -1]" in text
    assert "δ xᵀ = [[0.5, -1], [0, 0], [1, -2]]\n      Its first entry is 1 * 0.5 = 0.5" in text
    assert "Wᵀ δ = [11, 14]\n      Its first entry is 1 * 1 + 3 * 0 + 5 * 2 = 11" in text
    assert "v2² = 1 \N{MINUS SIGN} 0.4621² = 0.7864" in told(Value(0.5).tanh())


def test_every_weight_of_a_scalar_network_is_listed():
    model = nn.scalar.MLP(3, [4, 4, 1], activation="tanh")
    assert len(told(model([1.0, 2.0, 3.0])).split("Done")[1].splitlines()) == 1 + 41


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_a_console_without_unicode_gets_plain_spellings(monkeypatch, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", console)
    net, example = nn.MLP([2, 12, 2], seed=0), ([0.5, -1.0], [1.0, 0.0])
    y = (Tensor(np.ones((9, 9)), label="θ") @ Tensor(np.arange(9.0), label="字")).sum() / 2
    for picture in (ag.draw(y), ag.draw(net, example=example)):
        print(picture, picture.source)
    print(viz.steps(net, example=example), [viz.steps(y)])
    console.seek(0)
    text = console.read()
    assert "dE/dw_12^(1) = delta_1^(1) x_2 = " in text and "dE/dw_12,2^(1)" in text
    assert "h'(a_1^(1)) = 1 - z_1^2" in text and "/dtheta" in text
    assert sys.stdout is console and (console.encoding, console.errors) == (encoding, "strict")
