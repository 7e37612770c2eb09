"""The backward sweep: the chain rule, applied from a graph's results to its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .graph import Graph
from .node import Node, shape_of
from .primitive import Primitive, alias
from .registry import FUNCTIONS, PRIMITIVES
from .value import LAST_ASSIGNMENT

Shape = tuple[int, ...]


class Patch(NamedTuple):
    """A cotangent that is zero outside one index. Many are summed in one pass, not one each."""

    values: Any
    key: tuple[Any, ...]
    arrays: tuple[Any, ...]
    leading: int


class Cotangents:
    """The sum, for each node, of what its uses have sent back so far."""

    __slots__ = ("batch", "patches", "sums")

    def __init__(self, seeds: dict[Node, Any], batch: Shape = ()) -> None:
        self.sums = dict(seeds)
        self.patches: dict[Node, list[Patch]] = {}
        self.batch = batch  # the extra leading axes of every cotangent

    def add(self, node: Node, share: Any) -> None:
        """Add a rule's result, undoing any broadcasting or change of precision."""
        if type(share) is Patch:
            self.patches.setdefault(node, []).append(share)
            return
        shape = node.shape
        if getattr(share, "shape", ()) != self.batch + shape:
            share = unbroadcast(share, shape, self.batch)
        if shape and share.dtype is not node._data.dtype:
            share = share.astype(node._data.dtype, copy=False)
        earlier = self.sums.get(node)
        self.sums[node] = share if earlier is None else earlier + share

    def take(self, node: Node) -> Any:
        """Remove and return a node's total, or None if nothing reached it."""
        if self.patches and node in self.patches:
            self.add(node, FUNCTIONS["assemble"](self.patches.pop(node), self.batch, node))
        return self.sums.pop(node, None)


def unbroadcast(share: Any, shape: Shape, batch: Shape) -> Any:
    """Sum over the axes along which an operand of this shape was stretched."""
    total = np.add.reduce if type(share) is np.ndarray else PRIMITIVES["sum"]
    added, stretched = _broadcast_axes(shape_of(share), shape, len(batch))
    if added:
        share = total(share, axis=added, keepdims=False)
    return total(share, axis=stretched, keepdims=True) if stretched else share


@lru_cache(maxsize=256)
def _broadcast_axes(have: Shape, shape: Shape, leading: int) -> tuple[Shape, Shape]:
    added = tuple(range(leading - len(have), -len(shape)))
    return added, tuple(i for i in range(-len(shape), 0) if have[i] != shape[i])


def primitive_of(node: Node) -> Primitive:
    """The operation that made a computed node."""
    return PRIMITIVES[node.op or ""] if node._call is None else node._call.primitive


def rule_arguments(node: Node, record: bool) -> tuple[Any, Sequence[Any], dict[str, Any]]:
    """A node's result, operands and parameters as they were when it ran: as nodes if `record`."""
    call = node._call
    if call is None:
        operands = node._operands
        if LAST_ASSIGNMENT[0] > node._serial:
            _refuse_assigned(node, operands)
        if record:
            return node, operands, {}
        numbers = [np.float64(getattr(x, "_data", x)) for x in operands]
        return np.float64(node._data), numbers, {}
    if record:
        operands = tuple(map(_as_it_ran, call.operands, call.inputs))
        return _as_it_ran(node, call.out), operands, call.params
    if node.shape:
        return call.out, call.inputs, call.params
    # Python's floats raise where NumPy's give infinity or NaN.
    return call.out, [np.float64(x) if type(x) is float else x for x in call.inputs], call.params


def _as_it_ran(operand: Any, data: Any) -> Any:
    if not isinstance(operand, Node):
        return data
    unchanged = operand._data is data if operand.shape else operand._data == data
    return operand if unchanged and not operand._exposed else alias(operand, data)


def _refuse_assigned(node: Node, operands: tuple[Any, ...]) -> None:
    if any(getattr(x, "_assigned", 0) > node._serial for x in (node, *operands)):
        raise RuntimeError(
            f"A Value's .data was assigned after {node.op} used it, and this derivative needs the "
            "old number. Differentiate before assigning, or run the computation again."
        )


def shares(node: Node, g: Any, wanted: set[Node], record: bool) -> list[tuple[int, Node, Any]]:
    """One step of the chain rule: (position, operand, its share of `g`) for each wanted operand."""
    call = node._call
    if call is None and not record:
        stored = (0, node._a, node._da), (1, node._b, node._db)
        return [(i, x, g * slope) for i, x, slope in stored if slope is not None and x in wanted]
    out, arguments, params = rule_arguments(node, record)
    return apply_rules(node, g, wanted, out, arguments, params)


def apply_rules(
    node: Node, g: Any, wanted: set[Node], out: Any, arguments: Sequence[Any], params: Any
) -> list[tuple[int, Node, Any]]:
    """Like `shares`, with the numbers that the rules see given explicitly."""
    primitive = primitive_of(node)
    if type(g) is float:
        g = np.float64(g)
    rules = primitive.rules
    joint = primitive.joint and primitive.joint(g, out, *arguments, **params)
    found = []
    for i, operand in enumerate(node._operands):
        if isinstance(operand, Node) and operand in wanted:
            if joint:
                share = joint[i]
            else:
                rule = rules[i]
                share = rule and rule(g, out, *arguments, **params)
            if share is not None:
                found.append((i, operand, share))
    return found


def sweep(
    graph: Graph, cotangents: Cotangents, record: bool, seen: dict[Node, Any] | None = None
) -> None:
    """Move `cotangents` to the graph's boundary. `seen` collects those of the nodes on the way."""
    wanted = graph.wanted
    for node in graph.order:
        g, call = cotangents.take(node), node._call
        if g is None:
            continue
        if seen is not None:
            seen[node] = g
        if record or call is None or not node.shape or call.primitive.joint:
            for _, operand, share in shares(node, g, wanted, record):
                cotangents.add(operand, share)
            continue
        # What `shares` does for an ordinary array operation, without its four calls.
        for i, rule in enumerate(call.primitive.rules):
            operand = call.operands[i]
            if rule and isinstance(operand, Node) and operand in wanted:
                share = rule(g, call.out, *call.inputs, **call.params)
                if share is not None:
                    cotangents.add(operand, share)
