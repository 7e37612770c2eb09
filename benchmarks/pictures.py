"""How many cards, and how long, the pictures of two very large graphs take."""

import time

import numpy as np

import autograd_lite as ag
from autograd_lite.core.graph import Graph
from autograd_lite.nn.scalar import MLP

from .harness import Row, duration, show
from .scalar_programs import moons_data, moons_with_model


def moons_loss() -> ag.Value:
    X, y = moons_data()
    return moons_with_model(MLP(2, [16, 16, 1]), ag.Value, X, y)


def chain() -> ag.Value:
    y = ag.Value(1.0, label="x")
    for _ in range(100_000):
        y = np.sin(y)
    return y


def run() -> list[Row]:
    rows = []
    for name, build in (("the moons loss", moons_loss), ("a chain", chain)):
        root = build()
        root.backward()
        start = time.perf_counter()
        shown = ag.draw(root)._repr_mimebundle_()  # what a notebook asks for: SVG and PNG
        seconds = time.perf_counter() - start
        svg = shown["image/svg+xml"]
        assert f">{root.data:.4g}<" in svg, "the picture lacks the result"
        cards = svg.count('class="node')
        rows.append(
            Row(
                f"Drawing and rendering {name} of {len(Graph([root]).wanted):,} nodes",
                f"{cards} cards in {duration(seconds)}",
                "400 cards, 5 s",
                cards <= 400 and seconds < 5,
            )
        )
    return rows


if __name__ == "__main__":
    show(run())
