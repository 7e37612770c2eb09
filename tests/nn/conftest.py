import numpy as np
import pytest

from autograd_lite import nn

MASK = np.array([[1, 0], [1, 1], [0, 1]])


def decay(x, w):
    return w[0] * np.exp(-w[1] * x[:, 0]) + w[2] * x[:, 1]


def convolutional(kind, **options):
    layers = [nn.Conv2D(2, 2, activation="tanh", **options), nn.Pool2D(2, kind=kind), nn.Dense(2)]
    return nn.Network((4, 4), layers, output="softmax", seed=0)


# name: (a function that builds the model, the shape of one example)
ARCHITECTURES = {
    "linear": (lambda: nn.MLP([2, 2], seed=0), (2,)),
    "logistic regression": (lambda: nn.MLP([2, 1], output="sigmoid", seed=0), (2,)),
    "one hidden layer": (lambda: nn.MLP([2, 3, 1], seed=0), (2,)),
    "deep": (lambda: nn.MLP([2, 3, 2, 2, 2], activation="softplus", seed=0), (2,)),
    "no bias": (lambda: nn.MLP([2, 3, 1], bias=False, seed=0), (2,)),
    "logistic outputs": (lambda: nn.MLP([2, 3, 2], output="sigmoid", seed=0), (2,)),
    "softmax": (lambda: nn.MLP([2, 3, 3], output="softmax", seed=0), (2,)),
    "squared softmax": (
        lambda: nn.MLP([2, 2, 3], output="softmax", loss="sum_of_squares", seed=0),
        (2,),
    ),
    "skip": (lambda: nn.MLP([2, 2, 2, 2], skip=True, seed=0), (2,)),
    "sparse": (lambda: nn.MLP([2, 3, 1], masks=[MASK, None], seed=0), (2,)),
    "by layer": (lambda: nn.MLP([2, 3, 2, 1], activation=["relu", np.sin], seed=0), (2,)),
    "by unit": (lambda: nn.MLP([2, 3, 1], activation=[["tanh", np.sin, "identity"]], seed=0), (2,)),
    "max pooling": (lambda: convolutional("max"), (4, 4)),
    "padded and strided": (lambda: convolutional("mean", padding=1, stride=2), (4, 4)),
    "law": (lambda: nn.Model(decay, [1.0, 0.5, -1.0]), (2,)),
}


@pytest.fixture(params=ARCHITECTURES, scope="session")
def problem(request):
    """For each architecture, a function from a seed to a model with random weights, X and t."""
    build, shape = ARCHITECTURES[request.param]

    def draw(seed):
        rng = np.random.default_rng(seed)
        model, X = build(), rng.normal(size=(4, *shape))
        model.weights = rng.normal(size=model.size)
        t = rng.random(model.predict(X).shape)
        return model, X, t / t.sum(axis=1, keepdims=True) if model.output == "softmax" else t

    return draw


@pytest.fixture
def wave():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 30)
    return x, np.sin(3 * x) + rng.normal(0, 0.1, 30)
