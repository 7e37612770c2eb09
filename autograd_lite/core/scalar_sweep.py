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
    zero = float("0")  # a new object, so that clearing a sum also marks its node as seen
    order, ends, elements, sums = [], [], [], []
    with GRAD_LOCK:
        stack: list[Any] = [root]
        while stack:  # Graph would do this walk, but its set makes the pass half as slow again
            node = stack.pop()
            if node._sum is zero:
                continue
            node._sum = zero
            if node._a is None or node._serial < since:
                ends.append(node)
            elif node.op == "index":
                elements.append(node)
            else:
                order.append(node)
                if node._da is not None and node._a._sum is not zero:
                    stack.append(node._a)
                if node._db is not None and node._b._sum is not zero:
                    stack.append(node._b)
        order.sort(key=serial_of, reverse=True)
        root._sum = seed  # type: ignore[attr-defined]
        for node in order:
            sums.append(g := node._sum)
            if node._da is not None:
                node._a._sum += node._da * g
            if node._db is not None:
                node._b._sum += node._db * g
        found = {node: node._sum for node in ends}
        read = defaultdict(list)
        for node in elements:
            read[node._a].append(node)
            sums.append(node._sum)
        for tensor, nodes in read.items():
            found[tensor] = total = np.zeros(tensor.shape, tensor.dtype)
            np.add.at(
                total, tuple(zip(*[x._b for x in nodes], strict=True)), [x._sum for x in nodes]
            )
    return found, order + elements, sums
