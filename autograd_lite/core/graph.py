"""Finding the nodes that a result came from, in topological order, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from .node import Node
from .primitive import Primitive

serial_of = attrgetter("_serial")


class Graph:
    """The part of a computation that leads to `roots`, and was made after the tick `since`.

    `order` has the computed nodes, newest first, which puts each before its operands. `boundary`
    has the leaves, and the older nodes at which the walk stopped. `wanted` has all of these.

    `grad` notes the tick as it starts a function, so that any older node is a constant to it.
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
        """Visit each node that leads to these, once."""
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
        """Keep only the nodes through which a gradient can reach `inputs`, as `grad` asks."""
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
