"""Scalar programs, written once for every engine: `exp`, `tanh` and so on are passed in."""

import random
from types import SimpleNamespace

import numpy as np

MOONS_FIRST_LOSS = 0.8958441028683222  # published in micrograd's demo notebook


def moons_data():
    """The points and labels of micrograd's demo. Also seeds the draw of its weights."""
    from sklearn.datasets import make_moons

    np.random.seed(1337)
    random.seed(1337)
    X, y = make_moons(100, noise=0.1)
    return X.tolist(), (y * 2 - 1).tolist()


def margin_loss(scores, labels, weights, relu):
    """The demo's loss: the mean hinge, and a small penalty on the weights."""
    hinges = [relu(1 + -label * score) for label, score in zip(labels, scores, strict=True)]
    return sum(hinges) * (1.0 / len(hinges)) + 1e-4 * sum(w * w for w in weights)


def moons_with_model(model, Value, X, y):
    """The loss of a network object with micrograd's interface."""
    scores = [model([Value(number) for number in row]) for row in X]
    return margin_loss(scores, y, model.parameters(), lambda v: v.relu())


def dot(start, weights, values):
    for weight, value in zip(weights, values, strict=True):
        start = start + weight * value
    return start


def take_layer(supply, inputs, outputs):
    """(bias, weights) for each neuron, from an iterator over a flat weight list."""
    neurons = [[next(supply) for _ in range(inputs + 1)] for _ in range(outputs)]
    return [(neuron[-1], neuron[:-1]) for neuron in neurons]


def moons(w, math, X, y):
    """The same loss as a function of the 337 weights."""
    supply = iter(w)
    *hidden, (last,) = (take_layer(supply, *size) for size in [(2, 16), (16, 16), (16, 1)])
    scores = []
    for z in X:
        for layer in hidden:
            z = [math.relu(dot(*neuron, z)) for neuron in layer]
        scores.append(dot(*last, z))
    return margin_loss(scores, y, w, math.relu)


def predator_prey(w, math):
    """4,000 Euler steps of the Lotka-Volterra equations, and the distance from a target."""
    growth, predation, death, conversion = w
    prey, predators, dt = 1.0, 0.5, 0.002
    for _ in range(4000):
        prey, predators = (
            prey + dt * (growth * prey - predation * prey * predators),
            predators + dt * (conversion * prey * predators - death * predators),
        )
    return (prey - 1.0) ** 2 + (predators - 1.0) ** 2


def attention(w, math, tokens):
    """One head of self-attention over tokens of 12 numbers (468 weights)."""
    supply = iter(w)
    layers = [take_layer(supply, 12, 12) for _ in range(3)]
    queries, keys, values = ([[dot(*n, x) for n in layer] for x in tokens] for layer in layers)
    loss = 0.0
    for query, token in zip(queries, tokens, strict=True):
        scores = [math.exp(0.25 * dot(0.0, query, key)) for key in keys]
        total = sum(scores)
        shares = [score / total for score in scores]
        for column, target in zip(zip(*values, strict=True), token, strict=True):
            loss = loss + (dot(0.0, shares, column) - target) ** 2
    return loss


def softmax_regression(w, math, X, labels):
    """The cross-entropy of 10 classes on 20 features (210 weights)."""
    layer = take_layer(iter(w), 20, 10)
    loss = 0.0
    for x, label in zip(X, labels, strict=True):
        logits = [dot(*neuron, x) for neuron in layer]
        loss = loss + math.log(sum(math.exp(logit) for logit in logits)) - logits[label]
    return loss


def recurrence(w, math, signal):
    """A tanh recurrent network of 16 units that predicts a signal's next number (288 weights)."""
    layer = take_layer(iter(w), 17, 16)
    state, loss = [0.1] * 16, 0.0
    for now, following in zip(signal, signal[1:], strict=False):  # noqa: RUF007
        state = [math.tanh(dot(*neuron, [*state, now])) for neuron in layer]
        loss = loss + (state[0] - following) ** 2
    return loss


NUMPY = SimpleNamespace(exp=np.exp, log=np.log, tanh=np.tanh, relu=lambda v: v.relu())
