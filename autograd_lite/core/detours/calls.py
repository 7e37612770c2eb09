"""Calling a primitive on any operands, in any mode."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from .. import door
from ..nans.detection import check_forward
from ..node import Call, Node
from ..support.modes import current
from ..support.operands import converted
from ..support.reading import PROXY, REAL, STRONG, Leaf, latest
from ..support.saved_values import protect
from .nodes import cut, new_node

_SCALARS = {float, int, bool, *(np.dtype(code).type for code in "?bhilqpBHILQPefdg")}


def call(primitive: Any, operands: tuple[Any, ...], params: dict[str, Any]) -> Any:
    """Return `primitive(*operands, **params)`, converting the operands and following the mode."""
    inputs = []
    roles = 0  # the `_role` flags of the nodes among the operands
    borrowed = False  # whether the user could change one of the inputs later
    for operand in operands:
        if isinstance(operand, Node):
            if operand._link is not None and latest(operand) is not operand:
                return primitive(*map(latest, operands), **params)
            roles |= operand._role
            borrowed = borrowed or operand._exposed
            operand = operand._numbers
        elif type(operand) is ndarray and operand.dtype.kind in "fiub":
            borrowed = True
        elif type(operand) not in _SCALARS:
            return primitive(*converted(primitive, operands), **params)
        inputs.append(operand)
    if not roles:
        return primitive.forward(*inputs, **params)
    mode = current()
    trace = mode.trace
    if roles & STRONG and mode.transform:
        promotes = primitive.structure == "elementwise" or primitive.name == "where"
        if promotes and (wider := mode.transform.promoted(operands, inputs)):
            return primitive(*wider, **params)
    if primitive.query and trace is None:
        out = primitive.forward(*inputs, **params)
        return out.item() if roles & REAL and isinstance(out, np.number) else out
    if borrowed:
        protect(primitive, operands, inputs, mode)
    if trace is None:
        out = primitive.forward(*inputs, **params)
    else:
        out = trace.run(primitive, inputs, params)
    if borrowed and type(out) is ndarray and (out.base is not None or out is inputs[0]):
        out = out.copy("K")
    record = Call(primitive, operands, inputs, params, out)
    if mode.checking:
        check_forward(record)
    node = new_node(out, record, Leaf.CONSTANT, PROXY if primitive.query else roles)
    return node if mode.eager or mode.recording else cut(node, Leaf.UNRECORDED)


door.call = call
