import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import nn
from autograd_lite.nn import scalar


def weights_on(picture):
    return {arrow.name: float(arrow.lines[0]) for arrow in picture.arrows}


def test_each_link_carries_its_own_weight(seen):
    net = nn.MLP([2, 2, 1], skip=True, masks=[[[1, 0], [1, 1]], [[0, 1, 1, 1]]])
    net.weights = np.arange(1.0, 10.0)
    picture = seen(ag.draw(net))
    assert weights_on(picture) == {
        "u0_1->u1_1": 1,
        "u0_1->u1_2": 2,
        "u0_2->u1_2": 3,
        "u0_bias->u1_1": 4,
        "u0_bias->u1_2": 5,
        "u0_2->u2_1": 6,
        "u1_1->u2_1": 7,
        "u1_2->u2_1": 8,
        "u1_bias->u2_1": 9,
    }
    assert [a.name for a in picture.arrows if "stroke-dasharray" in a.look] == ["u0_2->u2_1"]
    assert {"2 inputs", "2 hidden units", "tanh", "1 output"} <= set(picture.lines)
    assert "bias" not in seen(ag.draw(nn.MLP([2, 1], bias=False))).lines


@pytest.mark.parametrize("kind", ["arrays", "scalar"])
def test_errors_follow_the_textbook(seen, kind):
    """With z = tanh(0.5 x) and y = 3 z + 1: delta_y = y - t and delta_z = (1 - z^2) 3 delta_y."""
    if kind == "arrays":
        net = nn.MLP([1, 1, 1])
        net.weights = [0.5, 0, 3, 1]
    else:
        net = scalar.MLP(1, [1, 1], activation="tanh")
        for parameter, number in zip(net.parameters(), [0.5, 0, 3, 1], strict=True):
            parameter.data = number
    z = np.tanh(0.5 * 2)
    delta = 3 * z + 1 - 5
    with ag.no_grad():
        picture = seen(ag.draw(net, example=(2.0, 5.0), weights=True))
    assert picture.card("y").lines == ["y", f"{3 * z + 1:.3g}", f"δ {delta:.2g}"]
    assert picture.card("z").lines == ["z", f"{z:.3g}", f"δ {(1 - z * z) * 3 * delta:.2g}"]
    assert weights_on(picture)["u1_1->u2_1"] == 3
    assert all(parameter._grad is None for parameter in net.parameters())


def test_a_class_label_is_a_target(seen):
    net = nn.MLP([1, 2], output="softmax")
    net.weights = np.zeros(4)
    assert seen(ag.draw(net, example=([1.0], 1))).card("y₂").lines == ["y₂", "0.5", "δ -0.5"]


def test_wide_and_deep_networks_are_elided(seen):
    wide = seen(ag.draw(nn.MLP([784, 100, 10]), max_units=4))
    assert {"x₇₈₄", "784 inputs", "⋮"} <= set(wide.lines)
    assert f"{79510 - len(wide.arrows):,} of 79,510 weights hidden" in wide.lines
    assert "91 more layers" in seen(ag.draw(nn.MLP([1] * 100, skip=True))).lines


def test_column_names_show_literally(seen, awkward):
    net = nn.MLP([1, 1])
    net.columns = (awkward,)
    assert awkward in seen(ag.draw(net)).lines


def test_other_networks(seen):
    net = nn.Network((8, 8), [nn.Conv2D(4, 3, activation="relu"), nn.Pool2D(2), nn.Dense(10)])
    assert "40 weights, relu" in seen(ag.draw(net)).card("Conv2D").lines
    assert len(seen(ag.draw(scalar.Neuron(3))).arrows) == 4
    assert len(seen(ag.draw(scalar.Layer(3, 2))).arrows) == 8


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (nn.Model(lambda x, w: w[0] * x, [1.0]), {}, r"ag.draw\(model\(X\)\)"),
        (nn.MLP([2, 1]), {"example": np.ones(2)}, "a pair"),
        (nn.MLP([2, 1]), {"example": (np.ones((5, 2)), np.ones(5))}, "one input"),
        (nn.MLP([2, 1]), {"example": (np.ones(2), np.ones(5))}, "targets for each output"),
        (nn.MLP([2, 1]), {"partials": True}, "For a network, draw takes"),
        (nn.MLP([2, 1]), {"max_units": 1}, "2 or more"),
    ],
)
def test_bad_input_is_explained(net, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.draw(net, **options)
