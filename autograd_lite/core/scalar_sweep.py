"""The backward pass for a graph of short Values, which store their own partial derivatives."""

from __future__ import annotations

import math
from typing import Any

from .graph import serial_of
from .node import Node


def scalar_backward(root: Node, seed: float) -> bool:
    """Fill every `.grad`. At any other kind of node, a NaN or an infinity, undo that: False."""
    order: list[Node] = []
    earlier: dict[Node, Any] = {}
    done = False
    try:
        if not _clear(root, order, earlier):
            return False
        order.sort(key=serial_of, reverse=True)
        root._grad = seed
        for node in order:
            g = node._grad
            if node._da is not None:
                node._a._grad += node._da * g
            if node._db is not None:
                node._b._grad += node._db * g
        leaves = [node for node in earlier if node.op is None]
        if math.isfinite(sum([leaf._grad for leaf in leaves])):
            for leaf in leaves:
                leaf._grad += earlier[leaf] or 0.0
            done = True
        return done
    finally:
        if not done:
            for node in (*order, *earlier):
                node._grad = earlier.get(node)


def _clear(root: Node, order: list[Node], earlier: dict[Node, Any]) -> bool:
    """Zero every gradient, listing computed nodes in `order` and old gradients in `earlier`.

    Graph would do this walk, but its set of nodes makes the whole pass half as slow again.
    """
    zero = float("0")  # a new object, so that clearing a gradient also marks its node as seen
    stack = [root]
    while stack:
        node = stack.pop()
        if node._call is not None:
            return False
        if (old := node._grad) is zero:
            continue
        if node.op is not None:
            order.append(node)
        if old is not None or node.op is None:
            earlier[node] = old
        node._grad = zero
        if node._da is not None and (a := node._a)._grad is not zero:
            stack.append(a)
        if node._db is not None and (b := node._b)._grad is not zero:
            stack.append(b)
    return True
