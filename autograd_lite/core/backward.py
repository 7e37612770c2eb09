"""The backward pass, which applies the chain rule from a graph's results to its inputs.

A node's *cotangent* is the gradient of the final result with respect to that node. value.py calls
it the total. Each use of a node contributes one term to its cotangent, and the code calls that
contribution a *share*. This whole file serves one loop:

    for node in graph.order:
        for operand, rule in zip(node's operands, node's rules):
            cotangents[operand] += rule(cotangents[node], node's numbers, operands' numbers)
"""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Sequence
from contextvars import copy_context
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from . import door
from .graph import Graph
from .node import Call, Node
from .support.float_errors import ERROR_STATE, IGNORE_ALL
from .support.hints import Array, Patch, Shape
from .support.modes import current
from .support.registry import implements
from .value import GRADIENT_LOCK, Scalar, Value, sweep_scalars


def sweep(graph: Graph, cotangents: Cotangents, record: bool, seen: Seen | None = None) -> None:
    """Apply the chain rule at every node of a graph, until the cotangents reach its boundary.

    With `record`, the rules run on nodes instead of numbers. The cotangents are then nodes too, and
    can be differentiated again. Higher derivatives need nothing more:

    >>> from autograd_lite.core.backward import gradients
    >>> def grad(f):
    ...     return lambda x: gradients({f(x): 1.0}, record=True)[x]
    >>> grad(grad(lambda x: np.sin(x) * x))(ag.Value(0.0)).data
    2.0

    On a first reading, take `seen` as None and `batch` as ().
    """
    for node in graph.order:  # every use of a node comes before it, so its sum is complete
        cotangent = cotangents.take(node)
        if seen is not None:
            seen.cotangents[node] = cotangent
        if cotangent is None:
            continue
        call = node._call
        # A Value may store only its slopes, which are plain numbers. The door makes a Call for it.
        if record or cotangents.batch or not node.shape:
            call = door.call_of(node, record)
        if record:
            call = on_nodes(call, node)
        for _, operand, share in shares(call, cotangent, graph.wanted):
            cotangents.add(operand, share)


def shares(call: Any, cotangent: Array, wanted: Container[Node]) -> list[tuple[int, Node, Any]]:
    """Apply one call's rules. Return (position, operand, contribution) for each wanted operand."""
    primitive = call.primitive
    arguments = (cotangent, call.out, *call.inputs)
    params = call.params
    if primitive.selective:  # its joint rule is costly, so tell it which operands are wanted
        params = params | {"wanted": [isinstance(x, Node) and x in wanted for x in call.operands]}
    together = None if primitive.joint is None else primitive.joint(*arguments, **params)
    found = []
    for position, operand in enumerate(call.operands):
        if not isinstance(operand, Node) or operand not in wanted:
            continue
        if together is not None:
            share = together[position]
        else:
            rule = primitive.rules[position]
            share = None if rule is None else rule(*arguments, **params)
        if share is not None:
            found.append((position, operand, share))
    return found


def on_nodes(call: Any, node: Node) -> Call:
    """Return a node's Call with nodes in place of its numbers. NumPy code accepts either."""
    # Unless the user has changed a node since, these are `call.operands`, and `out` is `node`.
    inputs = list(map(door.unchanged, call.operands, call.inputs))
    return Call(call.primitive, call.operands, inputs, call.params, door.unchanged(node, call.out))


class Cotangents:
    """The running sum of the contributions to each node's cotangent."""

    def __init__(self, seeds: dict[Node, Any], batch: Shape = ()) -> None:
        self.sums = dict(seeds)
        self.patches: dict[Node, list[Patch]] = {}
        self.batch = batch

    def add(self, node: Node, share: Any) -> None:
        """Add a contribution, after converting it to the node's shape and precision."""
        if type(share) is Patch:  # from indexing, so it is mostly zeros; `take` sums these
            self.patches.setdefault(node, []).append(share)
            return
        shape = getattr(share, "shape", ())
        own = node.shape
        if shape != self.batch + own:
            share = unbroadcast(share, shape, own, len(self.batch))
        if own and share.dtype is not node._numbers.dtype:
            share = share.astype(node._numbers.dtype, copy=False)
        self.sums[node] = added(self.sums.get(node), share)

    def take(self, node: Node) -> Any:
        """Remove and return a node's sum, or None if nothing reached it."""
        if self.patches and node in self.patches:
            patches = self.patches.pop(node)
            self.add(node, patches[0].assemble(patches, self.batch, node))
        total = self.sums.pop(node, None)
        return np.float64(total) if type(total) is float else total  # a float raises on 1 / 0


def added(a: Any, b: Any) -> Any:
    """Return `a + b`, where None stands for zero."""
    if a is None:
        return b
    if b is None:
        return a
    return a + b


def unbroadcast(share: Array, have: Shape, shape: Shape, leading: int) -> Array:
    """Sum a contribution over the axes along which NumPy broadcast the operand.

    Every copy of an element contributes to that element's gradient. For an operand of shape (3, 1)
    and a contribution of shape (2, 3, 4), this sums over axes 0 and 2.
    """
    new, stretched = broadcast_axes(have, shape, leading)
    if new:
        share = np.add.reduce(share, new)
    if stretched:
        share = np.add.reduce(share, stretched, keepdims=True)
    return share


@lru_cache(maxsize=256)
def broadcast_axes(have: Shape, shape: Shape, leading: int) -> tuple[Shape, Shape]:
    """Return the axes that broadcasting added and those that it stretched, counted from the end."""
    own = have[leading:]
    fits = all(size in (1, other) for size, other in zip(shape[::-1], own[::-1], strict=False))
    if len(have) < leading + len(shape) or not fits:
        raise ValueError(
            f"A rule gave a gradient of shape {have} for an operand of shape {shape}. It must "
            "have that shape, or the one to which the operand was broadcast."
        )
    new = tuple(range(-len(own), -len(shape)))
    stretched = tuple([axis for axis in range(-len(shape), 0) if have[axis] != shape[axis]])
    return new, stretched


def gradients(
    seeds: dict[Node, Any],
    graph: Graph | None = None,
    inputs: Sequence[Node] | None = None,
    *,
    record: bool = False,
    batch: Shape = (),
    live: dict[Node, Array] | None = None,
    seen: Seen | None = None,
) -> dict[Node, Any]:
    """Return the cotangent of each input, or None for one that the results do not depend on.

    `seeds` maps each result to its own cotangent. By default, the graph is everything that leads to
    the results, and the inputs are its leaves. The scalar sweep of value.py runs first, if it can,
    and the general sweep continues from where it stopped.

    `record` is as in `sweep`. `batch` is the shape of extra leading axes on every cotangent, which
    do many backward passes at once. `live` is for the door, and marks which elements of the results
    are used.
    """
    if live is not None or current().checking:
        return door.without_nans(seeds, graph, inputs, record, batch, live, seen, None)
    starts = seeds
    if len(seeds) == 1 and not record:
        ((root, seed),) = seeds.items()
        if isinstance(root, Scalar) and isinstance(seed, float):
            starts, scalars, totals = sweep_scalars(root, seed, 0 if graph is None else graph.since)
            if seen is not None:
                seen.scalars, seen.totals = scalars, totals
    # The stored slopes lead as far as `starts`. From there on, the primitives' rules apply.
    rest = Graph(starts) if graph is None else graph
    cotangents = Cotangents(starts, batch)
    at_the_boundary = set(rest.boundary).issuperset(starts)
    if not at_the_boundary:
        sweep(rest, cotangents, record, seen)
    ends = rest.boundary if inputs is None else dict.fromkeys(inputs)
    found = {node: cotangents.take(node) for node in ends}
    if all_finite(found.values()):
        return found
    return door.without_nans(seeds, graph, inputs, record, batch, live, seen, found)


def all_finite(cotangents: Collection[Any]) -> bool:
    """Whether the cotangents hold no NaN or infinity. Testing one sum of them is usually enough."""
    size = 0.0
    for cotangent in cotangents:
        if type(cotangent) is ndarray:
            flat = cotangent.ravel("K")
            size += flat.dot(flat)
        elif isinstance(cotangent, float):
            size += cotangent
        elif cotangent is not None:
            return door.all_finite(cotangents)
    return math.isfinite(size) or door.all_finite(cotangents)


@implements(Node.backward)
def backward(root: Node, gradient: object = None, **unknown: object) -> None:
    """Implement `Node.backward`. If the sweep raises an error, no `.grad` is changed."""
    seed = 1.0
    from_one_number = type(root) is Value and root._leaf is None and gradient is None
    if unknown or not (from_one_number and current().ordinary):
        root, seed = door.seed(root, gradient, unknown)
    context = copy_context()  # in it, NumPy will not warn about an infinite derivative
    context.run(ERROR_STATE.set, IGNORE_ALL)
    seen = Seen()
    leaves = context.run(gradients, {root: seed}, seen=seen)
    for leaf in leaves:
        if leaf._leaf is not None:
            door.check_leaves(leaf, leaves)
    with GRADIENT_LOCK:
        seen.set_grads()
        add_to_grads(leaves)


class Seen:
    """The cotangents of the intermediate nodes that a backward pass went through."""

    def __init__(self) -> None:
        self.cotangents: dict[Node, Any] = {}
        self.scalars: list[Node] = []  # two lists are faster than a dict for very many nodes
        self.totals: list[float] = []

    def set_grads(self) -> None:
        """Overwrite each node's `.grad`. A Value that both sweeps passed gets their sum."""
        for node in self.cotangents:
            node._grad = None
        for node, total in zip(self.scalars, self.totals, strict=True):
            node._grad = total
        add_to_grads(self.cotangents)


def add_to_grads(cotangents: dict[Node, Any]) -> None:
    """Add each node's cotangent into its `.grad`."""
    for node, cotangent in cotangents.items():
        node._grad = added(node._grad, cotangent)
