"""`backward()`: the scalar sweep as far as it goes, the general one below, and then `.grad`."""

from __future__ import annotations

from itertools import chain
from typing import Any

from .beginnings import starting_cotangent
from .float_errors import quietly
from .gradients import gradients
from .graph import Graph
from .modes import current, isolated
from .node import Array, Node, latest
from .registry import implements
from .scalar_sweep import GRAD_LOCK, scalar_sweep
from .selection import all_finite
from .sweep import Cotangents, sweep


@implements(Node.backward)
def backward(root: Node, gradient: object = None, **unknown: object) -> None:
    """What `Node.backward` does. If the sweep fails, every `.grad` stays as it was."""
    isolated(quietly, _backward, root, gradient, unknown)


def _backward(root: Node, gradient: object, unknown: dict[str, object]) -> None:
    root = latest(root)
    seed = starting_cotangent(root, gradient, unknown)
    ends, values, value_grads = scalar_sweep(root, seed)
    graph, cotangents = Graph(ends), Cotangents(ends)
    inner_grads: dict[Node, Any] = dict.fromkeys(graph.order)
    if inner_grads and not current().checking:
        sweep(graph, cotangents, False, inner_grads)
    leaf_grads = list(map(cotangents.take, graph.boundary))
    if current().checking or not all_finite(leaf_grads):
        # A NaN may be 0 * inf from an element that was never used: start again, skipping those.
        graph, values, value_grads = Graph([root]), [], []
        inner_grads = dict.fromkeys(graph.order)
        leaf_grads = gradients(graph, {root: seed}, graph.boundary, seen=inner_grads)
    for leaf in graph.boundary:
        if callable(leaf._leaf):  # a constant that objects to some of the others
            leaf._leaf(graph.boundary)
    if inner_grads:  # both sweeps may have passed a Value
        pairs = zip(values, value_grads, strict=True)
        value_grads = [g + (inner_grads.get(node) or 0.0) for node, g in pairs]
    with GRAD_LOCK:
        for node, g in chain(inner_grads.items(), zip(values, value_grads, strict=True)):
            node._grad = g
        for leaf, g in zip(graph.boundary, leaf_grads, strict=True):
            if g is not None:
                add_to_grad(leaf, g)


def add_to_grad(node: Node, g: Array | float) -> None:
    """Add a cotangent of the node's shape into its `.grad`."""
    node._grad = g if node._grad is None else node._grad + g
