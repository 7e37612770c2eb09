"""A 64-32-10 network on scikit-learn's handwritten digits: its accuracy, and its time."""

import time
import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import autograd_lite as ag
from autograd_lite import nn
from autograd_lite.nn.derivatives import programs

from .harness import Row, duration, show, times_of


def with_compiled_steps(net, X, t):
    step, w, velocity = ag.compile(ag.grad(nn.error(net, X, t))), net.weights, 0
    for _ in range(300):
        velocity = 0.9 * velocity - 0.5 / len(X) * (step(w) + 0.1 * w)
        w = w + velocity
    net.weights = w


def with_fit(net, X, t):
    nn.fit(net, X, t, weight_decay=0.1, progress=False)


def beside_scikit_learn(images, labels) -> list[Row]:
    """Half of the digits. The peer has the same objective, but for not decaying the biases."""
    X, X_test, t, t_test = train_test_split(images / 16, labels, test_size=0.5, random_state=0)
    peer = MLPClassifier((32,), activation="tanh", solver="lbfgs", alpha=0.1, random_state=0)

    def ours(**options):
        net = nn.MLP([64, 32, 10], output="softmax", seed=0)
        return net, nn.fit(net, X, t, weight_decay=0.1, progress=False, **options)

    def first():  # which compiles the gradient, where later fits of a like network need not
        programs._kept_for.cache_clear()
        return ours()

    seconds, peer_seconds = times_of(ours, lambda: peer.fit(X, t))
    first_seconds, peer_again = times_of(first, lambda: peer.fit(X, t))
    (net, result), further = ours(), ours(tolerance=1e-4)[1]
    right = np.mean(net.predict(X_test).argmax(axis=1) == t_test)
    peer_right, ratio = peer.score(X_test, t_test), seconds / peer_seconds
    least = further.history.objective.min()
    excess = result.history.objective.min() / least - 1
    return [
        Row(
            "Half of the digits, `nn.fit`: time",
            f"{1 / ratio:.2f}x scikit-learn's L-BFGS ({duration(seconds)} against "
            f"{duration(peer_seconds)}), and {peer_again / first_seconds:.2f}x for a first fit; "
            f"it stops {excess:.1%} above the minimum",
            "1x",
            ratio <= 1,
        ),
        Row(
            "Half of the digits, `nn.fit`: accuracy",
            f"{right:.1%} (scikit-learn {peer_right:.1%})",
            "within a point",
            right >= peer_right - 0.01,
        ),
    ]


def run() -> list[Row]:
    images, labels = load_digits(return_X_y=True)
    X, X_test, t, t_test = train_test_split(images / 16, labels, random_state=0)
    rows = []
    warnings.simplefilter("ignore", nn.ConvergenceWarning)  # a row says how far short it stops
    for name, train in [("300 compiled steps", with_compiled_steps), ("`nn.fit`", with_fit)]:
        net, start = nn.MLP([64, 32, 10], output="softmax", seed=0), time.perf_counter()
        train(net, X, t)
        seconds = time.perf_counter() - start
        right = np.mean(net.predict(X_test).argmax(axis=1) == t_test)
        result = f"{right:.1%} of held-out images, in {duration(seconds)}"
        rows.append(Row(f"Digits, 64-32-10, {name}", result, "96%", right >= 0.96))
    return rows + beside_scikit_learn(images, labels)


if __name__ == "__main__":
    show(run())
