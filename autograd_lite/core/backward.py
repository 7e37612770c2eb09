"""`backward()`: the scalar sweep as far as it goes, the general one below, and then `.grad`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .gradients import gradients
from .graph import Graph
from .modes import current
from .node import Array, Node, latest
from .protocols import starting_cotangent
from .registry import implements
from .scalar_sweep import GRAD_LOCK, scalar_sweep
from .selection import all_finite
from .sweep import Cotangents, sweep


@implements(Node.backward)
@np.errstate(all="ignore")
def backward(root: Node, gradient: object = None, **unknown: object) -> None:
    """What `Node.backward` does. If the sweep fails, every `.grad` stays as it was."""
    root = latest(root)
    seed = starting_cotangent(root, gradient, unknown)
    ends, passed, sums = scalar_sweep(root, seed)
    graph = Graph(ends)
    inner: dict[Node, Any] = dict.fromkeys(graph.order)
    cotangents = Cotangents(ends)
    if inner and not current().checking:
        sweep(graph, cotangents, False, inner)
    found = list(map(cotangents.take, graph.boundary))
    if current().checking or not all_finite(found):  # masks must be carried from the root
        graph, passed = Graph([root]), []
        inner = dict.fromkeys(graph.order)
        found = gradients(graph, {root: seed}, graph.boundary, seen=inner)
    with GRAD_LOCK:
        for node, g in inner.items():
            node._grad = g
        if passed and inner:  # both sweeps may have passed a Value
            sums = [g + (inner.get(node) or 0.0) for node, g in zip(passed, sums, strict=True)]
        for node, g in zip(passed, sums, strict=False):
            node._grad = g
        for leaf, g in zip(graph.boundary, found, strict=True):
            if g is not None:
                add_to_grad(leaf, g)


def add_to_grad(node: Node, g: Array | float) -> None:
    """Add a cotangent of the node's shape into its `.grad`."""
    node._grad = g if node._grad is None else node._grad + g
