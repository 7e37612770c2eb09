"""Finding the nodes that a result came from, in topological order, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from .node import Node
from .primitive import Primitive

serial_of = attrgetter("_serial")


class Graph:
    """The nodes that lead to `roots`, back as far as the tick `since`.

    `order` has the computed nodes, newest first, which puts each before its operands. `boundary`
    has the leaves, and the older nodes at which the walk stopped. `wanted` is the set of both.

    `grad` notes the tick just before it calls a function, and treats any older node as a constant.
    """

    def __init__(self, roots: Iterable[Node], since: int = 0) -> None:
        self.since = since
        self.order: list[Node] = []
        self.boundary: list[Node] = []
        starts = list(dict.fromkeys(roots))
        self.wanted = set(starts)
        self.walk(starts)
        self.order.sort(key=serial_of, reverse=True)

    def walk(self, waiting: list[Node]) -> None:
        """Visit, once each, the nodes in `waiting` and all the nodes that lead to them."""
        while waiting:
            node = waiting.pop()
            operands = node._operands
            if not operands or node._serial < self.since:
                self.boundary.append(node)
                continue
            self.order.append(node)
            for operand in operands:
                if isinstance(operand, Node) and operand not in self.wanted:
                    self.wanted.add(operand)
                    waiting.append(operand)

    def restrict(
        self,
        inputs: Collection[Node],
        through: Callable[[Primitive], object] = lambda step: step.joint or any(step.rules),
    ) -> Graph:
        """Keep only the nodes through which a gradient can reach `inputs`."""
        self.wanted = set(inputs)
        kept = []
        for node in reversed(self.order):
            if node._call is not None and not through(node._call.primitive):
                continue
            for operand in node._operands:
                if isinstance(operand, Node) and operand in self.wanted:
                    self.wanted.add(node)
                    kept.append(node)
                    break
        self.order = kept[::-1]
        return self
