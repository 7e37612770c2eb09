"""New nodes for the same numbers: those that pass the gradient on, and those that stop it."""

from __future__ import annotations

from typing import Any

from .node import Call, Leaf, Node, latest
from .operands import as_operand
from .primitive import cut, declare, new_node

identity = declare(
    "identity", lambda x: x, lambda g, out, x: g, linear=True, structure="moves", algebra="moves"
)


def alias(node: Node, numbers: object) -> Any:
    """A new node that passes its gradient to `node`, and holds `numbers`."""
    return new_node(numbers, Call(identity, (node,), (numbers,), {}, numbers))


def stop_gradient(x: object) -> Any:
    """The same numbers, with no derivative. A node gives a node; plain data stays plain.

    >>> ag.grad(lambda x: x * ag.stop_gradient(x))(3.0)
    3.0
    """
    x = latest(as_operand(x))
    return cut(x, Leaf.CONSTANT) if isinstance(x, Node) else x
