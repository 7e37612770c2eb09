"""Making a node in any mode, and making copies of a node that pass or stop its gradient."""

from __future__ import annotations

from typing import Any

from numpy import ndarray

from ..node import Call, Node
from ..primitive import declare, node_around
from ..support.modes import current
from ..support.operands import as_operand
from ..support.reading import REAL, Leaf, latest
from ..support.saved_values import held

identity = declare(
    "identity", lambda x: x, lambda g, out, x: g, linear=True, structure="moves", algebra="moves"
)
_stopped = declare("stop_gradient", lambda x: x, None, structure="elementwise")


def new_node(
    numbers: Any, call: Call | None = None, leaf: object = Leaf.CONSTANT, roles: int = 0
) -> Any:
    """Wrap numbers that nobody else will write to in a node. With no `call` it is a leaf."""
    mode = current()
    transform = mode.transform
    if transform is not None and call is not None and not roles:
        for operand in call.operands:
            roles |= getattr(operand, "_role", 0)
    if transform is None or roles & REAL:
        node = node_around(numbers, call, None)
    elif type(numbers) is ndarray and numbers.ndim:
        node = node_around(numbers, call, transform.array_class)
    else:
        node = node_around(numbers, call, transform.scalar_class(numbers, call))
        if mode.recording:
            transform.scalars.append(node)
    node._leaf = leaf
    if mode.trace is not None:
        mode.trace.made(node)
    return node


def alias(node: Node, numbers: object) -> Any:
    """Return a new node that holds `numbers` and passes its gradient on to `node`."""
    return new_node(numbers, Call(identity, (node,), (numbers,), {}, numbers))


def cut(node: Node, kind: object) -> Node:
    """Return a node with the same numbers, through which no gradient passes."""
    numbers = held(node)
    # In a trace the numbers vary between calls, so the node stays connected, but has no rule.
    call = None if current().trace is None else Call(_stopped, (node,), (numbers,), {}, numbers)
    return new_node(numbers, call, kind, node._role)


def stop_gradient(x: object) -> Any:
    """Return `x` as a constant, through which no gradient passes. Plain data stays plain.

    >>> ag.grad(lambda x: x * ag.stop_gradient(x))(3.0)
    3.0
    """
    x = latest(as_operand(x))
    return cut(x, Leaf.CONSTANT) if isinstance(x, Node) else x
