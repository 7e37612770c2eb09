"""Gradients of a graph: choosing the sweep, and storing its results in `.grad`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .graph import Graph
from .modes import current
from .node import Array, Node, Shape, latest
from .protocols import starting_cotangent
from .registry import implements
from .scalar_sweep import GRAD_LOCK, scalar_sweep
from .selection import all_finite, hidden_by, masked_gradients
from .sweep import Cotangents, sweep


@np.errstate(all="ignore")  # unselected elements may do anything
def gradients(
    graph: Graph,
    seeds: dict[Node, Any],
    inputs: Sequence[Node],
    *,
    record: bool = False,
    again: bool = False,
    batch: Shape = (),
    live: dict[Node, Array] | None = None,
    seen: dict[Node, Array] | None = None,
) -> list[Any]:
    """Pull the cotangents `seeds` back to each input; None where nothing arrives.

    With `record` the rules see nodes, so the results are on the graph. `again` says that they will
    be differentiated in turn. `live` says which elements of the seeds count.
    """
    found = None
    if not (current().checking or live or (again and "by index" in hidden_by(graph))):
        cotangents = Cotangents(seeds, batch)
        if len(seeds) == 1 and not record and seen is None:
            ((root, seed),) = seeds.items()
            if isinstance(seed, float):
                cotangents.sums = scalar_sweep(root, float(seed), graph.since)[0]
        sweep(graph, cotangents, record, seen)
        found = list(map(cotangents.take, inputs))
        if all_finite(found):
            return found
    # A NaN may come from an element that is unselected, as in np.where, or constant, as in w * 0.
    return masked_gradients(graph, seeds, inputs, record, batch, live, seen, found)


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
