"""Finding the nodes that a result came from, in topological order, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from .node import Node
from .primitive import Primitive

serial_of = attrgetter("_serial")


def walk(roots: Iterable[Node], since: int) -> tuple[list[Node], list[Node], set[Node]]:
    """The computed nodes behind `roots`, newest first; those at which it stopped; and both."""
    stack = list(dict.fromkeys(roots))
    seen = set(stack)
    order: list[Node] = []
    boundary: list[Node] = []
    while stack:
        node = stack.pop()
        call = node._call
        if (call is None and node._a is None) or node._serial < since:
            boundary.append(node)
            continue
        order.append(node)
        for operand in (node._a, node._b) if call is None else call.operands:
            if isinstance(operand, Node) and operand not in seen:
                seen.add(operand)
                stack.append(operand)
    order.sort(key=serial_of, reverse=True)
    return order, boundary, seen


class Graph:
    """The part of a computation that leads to `roots` and was recorded after the tick `since`.

    `order` has the computed nodes, each before its operands. `boundary` has the leaves and the
    older nodes at which the walk stopped. `wanted` has the nodes that need a gradient.
    """

    def __init__(self, roots: Iterable[Node], since: int = 0) -> None:
        self.order, self.boundary, self.wanted = walk(roots, since)
        self.since = since

    def restrict(
        self,
        inputs: Collection[Node],
        through: Callable[[Primitive], object] = lambda p: p.joint or any(p.rules),
    ) -> Graph:
        """Keep only the nodes through which a gradient can reach `inputs`."""
        wanted, kept = set(inputs), []
        for node in reversed(self.order):
            call = node._call
            if call is None or through(call.primitive):
                for operand in (node._a, node._b) if call is None else call.operands:
                    if isinstance(operand, Node) and operand in wanted:
                        wanted.add(node)
                        kept.append(node)
                        break
        self.order, self.wanted = kept[::-1], wanted
        return self
