"""The same sweep for short Values, where a share is a multiplication by a stored slope."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from typing import Any

import numpy as np

from .graph import serial_of
from .node import Node

GRAD_LOCK = threading.RLock()  # threads may share nodes
if hasattr(os, "register_at_fork"):  # a child has no other thread that would release it
    os.register_at_fork(
        before=GRAD_LOCK.acquire,
        after_in_parent=GRAD_LOCK.release,
        after_in_child=GRAD_LOCK.release,
    )


def scalar_sweep(root: Node, seed: Any, since: int = 0) -> tuple[Any, list[Node], list[float]]:
    """Go back from `root` as far as short Values lead, summing each one's shares in `_sum`.

    Gives the cotangent of each node at which it stopped; the Values that it passed; and theirs.
    """
    if root._a is None:
        return {root: seed}, [], []
    stack, mark, order, ends, sums = [root], object(), [], [], []
    found, elements = {}, defaultdict(list)
    with GRAD_LOCK:
        while stack:  # Graph would do this walk, but its set makes the pass half as slow again
            node = stack.pop()
            if node._mark is mark:
                continue
            node._mark, node._sum = mark, 0.0
            if (node._da is None and node._db is None) or node._serial < since:
                ends.append(node)
                continue
            order.append(node)
            if node._da is not None:
                operand = node._a
                if operand._mark is not mark:
                    stack.append(operand)
            if node._db is not None:
                operand = node._b
                if operand._mark is not mark:
                    stack.append(operand)
        order.sort(key=serial_of, reverse=True)
        root._sum = seed
        for node in order:
            g = node._sum
            sums.append(g)
            if node._da is not None:
                operand, slope = node._a, node._da
                operand._sum += slope * g
            if node._db is not None:
                operand, slope = node._b, node._db
                operand._sum += slope * g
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
