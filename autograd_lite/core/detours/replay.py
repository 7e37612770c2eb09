"""Preparing a node's Call for the backward pass, with its original numbers or with nodes.

A *short* Value is one that stores its local derivatives (slopes), and has no Call.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .. import door
from ..backward import on_nodes
from ..interface.attributes import LAST_ASSIGNMENT
from ..node import Call, Node
from ..primitive import Primitive
from ..support.registry import PRIMITIVES
from .nodes import alias

# This operation's inputs are stored local derivatives, which stay right if `.data` is changed.
_STORED = Primitive("stored", float, (lambda g, out, da, db: g * da, lambda g, out, da, db: g * db))
_MAGNITUDES = ("absolute", "fabs", "hypot")  # the last is the modulus of a complex number
_SQUARES = Primitive(
    "squares", float, (lambda g, out, *x: g * (2.0 * x[0]), lambda g, out, *x: g * (2.0 * x[1]))
)
_EVEN_POWER = Primitive(
    "even_power",
    float,
    (
        lambda g, out, x, p: g * p * x * abs(x) ** (p - 2),
        lambda g, out, x, p: PRIMITIVES["power"].rules[1](g, out, abs(x), p),
    ),
)


def primitive_of(node: Node) -> Primitive:
    """The operation that made a computed node."""
    return PRIMITIVES[node.op or ""] if node._call is None else node._call.primitive


def is_built_in(primitive: Primitive) -> bool:
    """Whether a primitive is one of ours, and not a user's of the same name."""
    return PRIMITIVES.get(primitive.name) is primitive


def op_of(node: Node) -> str:
    """Return the name of the operation that made a node, ignoring later writes. A leaf has none."""
    if not node.shape:
        return node.op or ""
    return "" if node._call is None else node._call.primitive.name


def call_of(node: Any) -> Call:
    """Return the Call of a computed node, building one for a short Value."""
    if node._call is not None:
        return node._call
    operands = node._operands
    inputs = [x._numbers if isinstance(x, Node) else float(x) for x in operands]
    params = {"key": node._right, "leading": 0} if node.op == "index" else {}
    return Call(primitive_of(node), operands, inputs, params, node._numbers)


def as_it_ran(node: Node, record: bool, quick: bool = False) -> Call:
    """Return a node's Call. With `record`, its `inputs` and `out` are nodes.

    `quick` allows any Call that has the same derivatives, such as one made of a short Value's
    stored slopes.
    """
    call = _prepared(node, record, quick)
    return on_nodes(call, node) if record else call


def _prepared(node: Any, record: bool, quick: bool) -> Call:
    if node._call is None and node.op != "index":
        if quick and not record:
            return Call(
                _STORED, node._operands, (node._left_slope, node._right_slope), {}, node._numbers
            )
        if LAST_ASSIGNMENT[0] > node._serial and was_assigned(node):
            raise RuntimeError(
                f"A Value's .data was assigned after {node.op} used it, and this derivative needs "
                "the old number. Differentiate before assigning, or run the computation again."
            )
    call = call_of(node)
    if record:
        return _without_kink(call) if quick else call
    if node.shape or not (type(call.out) is float or float in map(type, call.inputs)):
        return call
    # Python's floats raise where NumPy's give infinity or NaN.
    inputs = [np.float64(x) if type(x) is float else x for x in call.inputs]
    return Call(call.primitive, call.operands, inputs, call.params, np.float64(call.out))


def _without_kink(call: Call) -> Call:
    """Rewrite `abs(x) ** 2` as `x ** 2`. Otherwise its second derivative would be 0 at x = 0."""
    name, (base, *others) = call.primitive.name, call.operands
    if name not in ("power", "square", "multiply") or not _is_magnitude(base):
        return call
    inner = base._call
    if name == "multiply":
        (other,) = others
        twins = _is_magnitude(other) and map(operator.is_, inner.operands, other._call.operands)
        squared = twins and all(twins) and other._call.primitive is inner.primitive
    elif others and isinstance(power := others[0], Node):  # in a trace, every argument is a node
        real = len(inner.operands) == 1 and is_built_in(call.primitive)
        if real and not power.shape and power == 2:
            operands, inputs = (*inner.operands, power), (*inner.inputs, call.inputs[1])
            return Call(_EVEN_POWER, operands, inputs, {}, call.out)
        return call
    else:
        squared = not others or (isinstance(others[0], (int, float)) and others[0] == 2)
    if not (squared and is_built_in(call.primitive)):
        return call
    return Call(_SQUARES, inner.operands, inner.inputs, {}, call.out)


def _is_magnitude(x: object) -> bool:
    call = x._call if isinstance(x, Node) else None
    return bool(call and call.primitive.name in _MAGNITUDES and is_built_in(call.primitive))


def _unchanged(operand: object, numbers: Any) -> object:
    """Return a node for these numbers: the operand itself, unless it has changed or still could."""
    if not isinstance(operand, Node):
        return numbers
    same = operand._numbers is numbers if operand.shape else operand._numbers == numbers
    safe = same and not operand._exposed and (operand._link is None or operand._link.is_unwritten())
    return operand if safe else alias(operand, numbers)


def was_assigned(node: Node) -> bool:
    """Whether a short Value's number, or an operand's, was replaced after it was computed."""
    return any((getattr(x, "_assigned", 0) or 0) > node._serial for x in (node, *node._operands))


def call_to_sweep(node: Node, record: bool) -> Call:
    """Return a Call for `sweep`. It caches elementwise derivatives, which a Jacobian reuses."""
    call = node._call
    if record or call is None or not node.shape:
        return _prepared(node, record, quick=True)
    primitive = call.primitive
    if call.slopes is None and len(call.operands) == 1 and primitive.structure == "elementwise":
        plain = is_built_in(primitive) and not (primitive.linear or primitive.joint)
        if plain and primitive.rules[0] is not None:
            slope = primitive.rules[0](
                np.ones_like(call.out), call.out, *call.inputs, **call.params
            )
            call.slopes = Call(_STORED, call.operands, (slope, None), {}, call.out)
    return call.slopes or call


door.call_of = call_to_sweep
door.unchanged = _unchanged
