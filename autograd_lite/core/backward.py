"""Gradients of a graph: choosing the sweep, and storing its results in `.grad`."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .graph import Graph
from .modes import changed, current, refusal_while_tracing, user_line
from .node import Node, data_of, shape_of
from .operands import as_floats
from .registry import implements
from .scalar_sweep import scalar_backward
from .selection import Masks, hidden_by, masked_sweep
from .sweep import Cotangents, Shape, sweep

GRAD_LOCK = threading.RLock()  # threads may share leaves


@np.errstate(all="ignore")  # unselected elements may do anything
def gradients(
    graph: Graph,
    seeds: dict[Node, Any],
    inputs: Sequence[Node],
    *,
    record: bool = False,
    again: bool = False,
    batch: Shape = (),
    live: dict[Node, Any] | None = None,
    seen: dict[Node, Any] | None = None,
) -> list[Any]:
    """Pull the cotangents `seeds` back to each input; None where nothing arrives.

    With `record` the rules see nodes, so the results are on the graph. `again` says that they will
    be differentiated in turn. `live` says which elements of the seeds count.
    """
    checking = current().checking
    if not (checking or live or (again and "by index" in hidden_by(graph))):
        cotangents = Cotangents(seeds, batch)
        sweep(graph, cotangents, record, seen)
        found = list(map(cotangents.take, inputs))
        if not hidden_by(graph) or all_finite(found):
            return found
    cotangents = Cotangents(seeds, batch)
    with changed(checking=False):
        masks = Masks(live or dict.fromkeys(seeds))
        masked_sweep(graph, cotangents, masks, record, seen, check=checking)
        found = list(map(cotangents.take, inputs))
    if checking and any(g is not None and np.isnan(data_of(g)).any() for g in found):
        raise FloatingPointError(
            f"add gave NaN in the backward pass at {user_line()}: infinite slopes of opposite "
            "signs met at one input."
        )
    return found


def all_finite(cotangents: Iterable[Any]) -> bool:
    """Whether no NaN or infinity is among them. In a trace this makes a single guard."""
    if current().trace is None:
        numbers = (data_of(g) for g in cotangents if g is not None)
        return all(np.isfinite(x).all() if shape_of(x) else math.isfinite(x) for x in numbers)
    total = sum(g.sum() if shape_of(g) else g for g in cotangents if g is not None)
    return bool(np.isfinite(total))


@implements("backward")
def backward(root: Node, gradient: Any = None) -> None:
    """What `Node.backward` does. If the sweep fails, every `.grad` stays as it was."""
    mode = current()
    if mode.trace is not None:
        raise refusal_while_tracing("backward()", "Call it on the result, or use ag.grad inside.")
    if mode.differentiating:
        raise RuntimeError(
            f"backward() at {user_line()} is inside a function that is being differentiated, "
            "where its effect on .grad would be lost. Use ag.grad there instead."
        )
    seed = _seed(root, gradient)
    with GRAD_LOCK:
        if not (root.shape or mode.checking) and scalar_backward(root, seed):
            return
    graph = Graph([root])
    seen: dict[Node, Any] = {}
    found = gradients(graph, {root: seed}, graph.boundary, seen=seen)
    with GRAD_LOCK:
        for node in graph.order:
            _store(node, seen.get(node))
        for leaf, g in zip(graph.boundary, found, strict=True):
            if g is not None:
                add_to_grad(leaf, g)


def _seed(root: Node, gradient: Any) -> Any:
    if gradient is None:
        if root.size != 1:
            raise ValueError(
                f"backward() needs one number, but this Tensor has shape {root.shape}. Call it on "
                "a sum, pass `gradient` of that shape, or use ag.jacobian."
            )
        return np.ones(root.shape, root.dtype) if root.shape else 1.0
    seed = as_floats(gradient, "`gradient`")
    if seed.shape != root.shape:
        raise ValueError(
            f"`gradient` must have the node's shape {root.shape}, but got {seed.shape}. Reshape it."
        )
    return seed.astype(root.dtype, copy=False) if root.shape else float(seed)


def add_to_grad(node: Node, g: Any) -> None:
    """Add a cotangent of the node's shape into its `.grad`."""
    _store(node, g if node._grad is None else node._grad + g)


def _store(node: Any, g: Any) -> None:
    if node.shape:
        node._grad, node._grad_exposed = g, False
    else:
        node._grad = None if g is None else float(g)
