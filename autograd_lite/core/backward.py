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
            if root._a is not None and isinstance(seed, float):
                cotangents.sums = scalar_sweep(root, float(seed), graph.since)[0]
        sweep(graph, cotangents, record, seen)
        found = list(map(cotangents.take, inputs))
        if all_finite(found):
            return found
    # A NaN may come from an element that is unselected, as in np.where, or constant, as in w * 0.
    return masked_gradients(graph, seeds, inputs, record, batch, live, seen, found)


@implements(Node.backward)
def backward(root: Node, gradient: object = None, **unknown: object) -> None:
    """What `Node.backward` does. If the sweep fails, every `.grad` stays as it was."""
    root = latest(root)
    seed = starting_cotangent(root, gradient, unknown)
    quickly = root._a is not None and not current().checking
    ends, passed, sums = scalar_sweep(root, seed) if quickly else ({root: seed}, [], [])
    leaves, inner = _sweep_on(ends)
    if quickly and not all_finite(leaves.values()):  # the masks must be carried from the root
        (leaves, inner), passed = _sweep_on({root: seed}), []
    with GRAD_LOCK:
        for node in inner:
            node._grad = None
        for node, g in zip(passed, sums, strict=False):
            node._grad = g
        for node, g in (inner | leaves).items():  # a Value that both sweeps passed gets both sums
            if g is not None:
                add_to_grad(node, g)


def _sweep_on(seeds: dict[Node, Any]) -> tuple[dict[Node, Any], dict[Node, Any]]:
    """The cotangents of the leaves below `seeds`, and those of the nodes on the way."""
    graph = Graph(seeds)
    if not (graph.order or current().checking):
        return seeds, {}
    inner: dict[Node, Any] = dict.fromkeys(graph.order)
    found = gradients(graph, seeds, graph.boundary, seen=inner)
    return dict(zip(graph.boundary, found, strict=True)), inner


def add_to_grad(node: Any, g: Any) -> None:
    """Add a cotangent of the node's shape into its `.grad`."""
    total = g if node._grad is None else node._grad + g
    if node.shape:
        node._grad, node._grad_exposed = total, False
    else:
        node._grad = float(total)
