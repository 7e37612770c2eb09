"""A 64-32-10 network on scikit-learn's handwritten digits, with a quarter of them held out."""

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import autograd_lite as ag
from autograd_lite import nn

from .harness import Row, duration, show


def with_compiled_steps(net, X, t):
    step, w, velocity = ag.compile(ag.grad(nn.error(net, X, t))), net.weights, 0
    for _ in range(300):
        velocity = 0.9 * velocity - 0.5 / len(X) * (step(w) + 0.1 * w)
        w = w + velocity
    net.weights = w


def with_fit(net, X, t):
    nn.fit(net, X, t, weight_decay=0.1, progress=False)


def run() -> list[Row]:
    images, labels = load_digits(return_X_y=True)
    X, X_test, t, t_test = train_test_split(images / 16, labels, random_state=0)
    rows = []
    for name, train in [("300 compiled steps", with_compiled_steps), ("`nn.fit`", with_fit)]:
        net, start = nn.MLP([64, 32, 10], output="softmax", seed=0), time.perf_counter()
        train(net, X, t)
        seconds = time.perf_counter() - start
        right = np.mean(net.predict(X_test).argmax(axis=1) == t_test)
        result = f"{right:.1%} of held-out images, in {duration(seconds)}"
        rows.append(Row(f"Digits, 64-32-10, {name}", result, "96%", right >= 0.96))
    return rows


if __name__ == "__main__":
    show(run())
