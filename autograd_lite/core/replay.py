"""A node's Call as its rules must see it: with the numbers as they ran, or with nodes for them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .aliases import alias
from .kinds import LAST_ASSIGNMENT
from .node import Call, Node
from .primitive import Primitive
from .registry import PRIMITIVES

# A short Value, seen as an operation on its own slopes. They outlast a change of `.data`.
_STORED = Primitive("stored", float, (lambda g, out, da, db: g * da, lambda g, out, da, db: g * db))


def primitive_of(node: Node) -> Primitive:
    """The operation that made a computed node."""
    return PRIMITIVES[node.op or ""] if node._call is None else node._call.primitive


def is_built_in(primitive: Primitive) -> bool:
    """Whether a primitive is one of ours, and not a user's of the same name."""
    return PRIMITIVES.get(primitive.name) is primitive


def op_of(node: Node) -> str:
    """`node.op` for a node in a graph, whatever was written into it later; empty on a leaf."""
    if not node.shape:
        return node.op or ""
    return "" if node._call is None else node._call.primitive.name


def call_of(node: Node) -> Call:
    """The Call of a computed node. A short Value has none, and is given one."""
    if node._call is not None:
        return node._call
    operands = node._operands
    inputs = [x._numbers if isinstance(x, Node) else x for x in operands]
    params = {"key": node._b, "leading": 0} if node.op == "index" else {}
    return Call(primitive_of(node), operands, inputs, params, node._numbers)


def as_it_ran(node: Node, record: bool, quick: bool = False) -> Call:
    """A node's Call. With `record` its `inputs` and `out` are nodes, so that the rules record.

    `quick` lets a short Value give its stored slopes in place of its operation.
    """
    if node._call is None and node.op != "index":
        if quick and not record:
            return Call(_STORED, node._operands, (node._da, node._db), {}, node._numbers)
        if LAST_ASSIGNMENT[0] > node._serial and was_assigned(node):
            raise RuntimeError(
                f"A Value's .data was assigned after {node.op} used it, and this derivative needs "
                "the old number. Differentiate before assigning, or run the computation again."
            )
    call = call_of(node)
    if record:
        inputs, out = list(map(_unchanged, call.operands, call.inputs)), _unchanged(node, call.out)
    elif node.shape or not (type(call.out) is float or float in map(type, call.inputs)):
        return call
    else:  # Python's floats raise where NumPy's give infinity or NaN
        *inputs, out = (np.float64(x) if type(x) is float else x for x in (*call.inputs, call.out))
    return Call(call.primitive, call.operands, inputs, call.params, out)


def _unchanged(operand: object, numbers: Any) -> object:
    """A node for these numbers: the operand itself, unless it has changed or still could."""
    if not isinstance(operand, Node):
        return numbers
    same = operand._numbers is numbers if operand.shape else operand._numbers == numbers
    safe = same and not operand._exposed and (operand._link is None or operand._link.is_unwritten())
    return operand if safe else alias(operand, numbers)


def was_assigned(node: Node) -> bool:
    """Whether a short Value's number, or an operand's, was replaced after it was computed."""
    return any((getattr(x, "_assigned", 0) or 0) > node._serial for x in (node, *node._operands))
