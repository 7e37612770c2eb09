"""A tour of a few seconds: `python -m autograd_lite`."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

import autograd_lite as ag
from autograd_lite import nn
from autograd_lite.core.support.collector import BUILT
from autograd_lite.testing import finite_difference
from autograd_lite.viz.picture import INSTALL, can_render

PICTURE = Path("autograd_lite_tour.png")
TOLERANCE = 1e-6


def differentiate() -> ag.Value:
    print("1. Differentiate y = tanh(w x + b)")
    x, w, b = ag.Value(2.0, label="x"), ag.Value(-0.6, label="w"), ag.Value(1.7, label="b")
    y = (w * x + b).tanh()
    y.label = "y"
    y.backward()
    print(f"   y = {y:.4f}, dy/dx = {x.grad:.4f}, dy/dw = {w.grad:.4f}, dy/db = {b.grad:.4f}")
    return y


def train(X: np.ndarray, t: np.ndarray) -> nn.MLP:
    print(f"2. Train a 1-5-1 network on {len(X)} noisy points of a sine")
    net = nn.MLP([1, 5, 1], seed=0)
    before = nn.error(net, X, t)(net.weights)
    result = nn.fit(net, X, t, weight_decay=0.01)
    print(f"   The error fell from {before:.3f} to {result.error:.3f}. {result.message}")
    return net


def check(net: nn.MLP, X: np.ndarray, t: np.ndarray) -> bool:
    print("3. Check its derivatives against finite differences")
    E, w = nn.error(net, X, t), net.weights
    pairs = {
        "gradient": (ag.grad(E)(w), E),
        "Jacobian": (nn.weight_jacobian(net, X)[:, 0], lambda w: net(X, w)),
        "Hessian": (nn.error_hessian(net, X, t), ag.grad(E)),
    }
    passed = True
    for name, (ours, differenced) in pairs.items():
        error = np.max(abs(ours - finite_difference(differenced)(w))) / np.max(abs(ours))
        verdict = "ok" if error < TOLERANCE else "FAILED"
        print(f"   {name:8} {ours.shape!s:8}  relative difference {error:.0e}  {verdict}")
        passed &= verdict == "ok"
    return passed


def draw(y: ag.Value) -> None:
    print("4. Draw the graph of y")
    if not can_render():
        print(f"   This needs Graphviz. {INSTALL}")
        return
    try:
        PICTURE.write_bytes(ag.draw(y, partials=True).pipe("png"))
        print(f"   Saved {PICTURE.resolve()}")
    except OSError as error:
        print(f"   Could not save it: {error}. Run the tour in a folder that you can write to.")


def about_the_core() -> str:
    if BUILT:
        return "Its core is compiled."
    if Path(ag.__file__).parents[1].joinpath("pyproject.toml").exists():
        return (
            "This is the clone's plain Python. `python -P -m autograd_lite` runs an installed copy."
        )
    return "Its core is plain Python. Installing with a C compiler at hand makes it faster."


def main() -> int:
    """Run the tour, and return its exit status."""
    X = np.linspace(-1, 1, 30)
    t = np.sin(np.pi * X) + np.random.default_rng(0).normal(0, 0.1, len(X))
    print(f"autograd_lite {ag.__version__}. {about_the_core()}")
    y = differentiate()
    passed = check(train(X, t), X, t)
    draw(y)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
