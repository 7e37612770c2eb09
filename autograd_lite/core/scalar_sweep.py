"""The same sweep for short Values, where a share is a multiplication by a stored slope."""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import Any

import numpy as np

from .graph import serial_of
from .node import Node

GRAD_LOCK = threading.RLock()  # threads may share nodes


def scalar_sweep(
    root: Node, seed: float, since: int = 0
) -> tuple[dict[Node, Any], list[Node], list[float]]:
    """Go back from `root` as far as short Values lead.

    Gives the cotangents of the nodes at which it stopped; the Values that it passed; and theirs.
    """
    if root._a is None:
        return {root: seed}, [], []
    zero = float("0")  # a new object, so that clearing a sum also marks its node as seen
    order, ends, sums = [], [], []
    with GRAD_LOCK:
        stack: list[Any] = [root]
        while stack:  # Graph would do this walk, but its set makes the pass half as slow again
            node = stack.pop()
            if node._sum is zero:
                continue
            node._sum = zero
            if (node._da is None and node._db is None) or node._serial < since:
                ends.append(node)
                continue
            order.append(node)
            if node._da is not None:
                stack.append(node._a)
            if node._db is not None:
                stack.append(node._b)
        order.sort(key=serial_of, reverse=True)
        root._sum = seed
        for node in order:
            sums.append(g := node._sum)
            if (slope := node._da) is not None:
                operand = node._a
                operand._sum += slope * g
            if (slope := node._db) is not None:
                operand = node._b
                operand._sum += slope * g
        found, elements = {}, defaultdict(list)
        for node in ends:
            if node._a is None or node._serial < since:
                found[node] = node._sum
            else:  # it is `tensor[key]`
                elements[node._a].append((*node._b, node._sum))
                order.append(node)
                sums.append(node._sum)
    for tensor, entries in elements.items():
        *key, values = zip(*entries, strict=True)
        found[tensor] = np.zeros(tensor.shape, tensor.dtype)
        np.add.at(found[tensor], tuple(key), values)
    return found, order, sums
