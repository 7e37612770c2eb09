"""Finding the nodes that a result came from, in topological order, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from .node import Node
from .primitive import Primitive

serial_of = attrgetter("_serial")


def _has_derivative(primitive: Primitive) -> bool:
    return primitive.joint is not None or any(primitive.rules)


class Graph:
    """The part of a computation that leads to `roots` and was recorded after the tick `since`.

    `order` has the computed nodes, each before its operands. `boundary` has the leaves and the
    older nodes at which the walk stopped. `wanted` has the nodes that need a gradient.
    """

    __slots__ = ("boundary", "order", "wanted")

    def __init__(self, roots: Iterable[Node], since: int = 0) -> None:
        stack = list(dict.fromkeys(roots))
        seen = set(stack)
        order: list[Node] = []
        boundary: list[Node] = []
        while stack:
            node = stack.pop()
            if node.op is None or node._serial < since:
                boundary.append(node)
                continue
            order.append(node)
            if node._call is None:
                if node._da is not None and (a := node._a) not in seen:
                    seen.add(a)
                    stack.append(a)
                if node._db is not None and (b := node._b) not in seen:
                    seen.add(b)
                    stack.append(b)
            else:
                for operand in node._call.operands:
                    if isinstance(operand, Node) and operand not in seen:
                        seen.add(operand)
                        stack.append(operand)
        order.sort(key=serial_of, reverse=True)
        self.order, self.boundary, self.wanted = order, boundary, seen

    def restrict(
        self, inputs: Collection[Node], through: Callable[[Primitive], bool] = _has_derivative
    ) -> Graph:
        """Keep only the nodes through which a gradient can reach `inputs`."""
        wanted = set(inputs)
        kept = []
        for node in reversed(self.order):
            call = node._call
            if call is None:
                a_varies = node._da is not None and node._a in wanted
                depends = a_varies or (node._db is not None and node._b in wanted)
            else:
                depends = through(call.primitive) and any(
                    isinstance(operand, Node) and operand in wanted for operand in call.operands
                )
            if depends:
                wanted.add(node)
                kept.append(node)
        self.order, self.wanted = kept[::-1], wanted
        return self
