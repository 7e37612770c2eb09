"""Making the result of scalar arithmetic outside the ordinary mode."""

from __future__ import annotations

import os
from typing import Any

from .. import door
from ..support.float_errors import quietly
from ..support.modes import Mode
from ..support.reading import Leaf
from ..support.registry import PRIMITIVES
from ..value import GRADIENT_LOCK, Value


def empty_value(mode: Mode, op: str, left: Any, right: object) -> Value:
    """Allocate the result. In a transform it is a proxy, unless an operand is the user's node."""
    if mode.transform is None:
        return Value.__new__(Value)
    other = float if right is None else left._numbers.dtype.type if op == "index" else type(right)
    kind: Any = mode.transform.short_classes[op, type(left), other]
    node = kind.__new__(kind)
    if kind is not Value and (mode.eager or mode.recording):
        mode.transform.scalars.append(node)
    return node


def new_value(node: Any, mode: Mode) -> Any:
    """Finish the result: make it a leaf under no_grad, and report it to a running trace."""
    recording = mode.eager or mode.recording
    if mode.checking or (mode.trace is not None and not recording):  # these need a Call
        return quietly(PRIMITIVES[node.op], *node._operands)
    if not recording:
        node._become_leaf(node._numbers, Leaf.UNRECORDED)
        return node
    if mode.trace is not None:
        mode.trace.made(node)
    return node


door.empty_value = empty_value
door.new_value = new_value

if hasattr(os, "register_at_fork"):  # a forked child must not inherit a lock that is held
    os.register_at_fork(
        before=GRADIENT_LOCK.acquire,
        after_in_parent=GRADIENT_LOCK.release,
        after_in_child=GRADIENT_LOCK.release,
    )
