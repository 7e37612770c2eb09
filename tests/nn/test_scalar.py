import copy
import pickle
import random

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.nn.scalar import MLP, Neuron
from benchmarks.scalar_programs import MOONS_FIRST_LOSS, moons_data, moons_with_model


def test_micrograds_demo_starts_at_its_published_loss():
    X, y = moons_data()
    loss = moons_with_model(MLP(2, [16, 16, 1]), ag.Value, X, y)
    assert loss.data == pytest.approx(MOONS_FIRST_LOSS, rel=1e-15)


def test_weights_are_drawn_and_listed_in_order():
    random.seed(0)
    w = [random.uniform(-1, 1) for _ in range(4)]
    random.seed(0)
    model = MLP(2, [1, 2])
    assert [p.data for p in model.parameters()] == [w[0], w[1], 0, w[2], 0, w[3], 0]


@pytest.mark.parametrize("form", [list, tuple, np.array, ag.Tensor])
def test_activations_and_forms_of_input(form):
    model = MLP(2, [1, 1], activation="tanh", output="sigmoid")
    for parameter, number in zip(model.parameters(), [1, 2, 3, 4, 5], strict=True):
        parameter.data = number
    expected = 1 / (1 + np.exp(-(4 * np.tanh(-1 - 2 + 3.0) + 5)))
    assert model(form([-1, -1])).data == pytest.approx(expected)


def test_models_copy_and_pickle():
    model = MLP(2, [3, 1], activation="tanh")
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin([1, 2]).backward()
        assert twin([1, 2]).data == model([1, 2]).data
        assert twin.parameters()[-1].grad == 1 and model.parameters()[-1].grad == 0


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: MLP(2, [3, 1])([1, 2, 3]), "Expected 2 inputs, but got 3"),
        (lambda: MLP(2, [3, 1])(np.ones((2, 2))), "one example"),
        (lambda: MLP(2, [3, 1])([[1, 2], [3, 4]]), "one example"),
        (lambda: MLP(2, 3), "nouts must list"),
        (lambda: MLP([2, 3], [1]), "positive integer"),
        (lambda: Neuron(2, activation="swish"), "one of relu"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
