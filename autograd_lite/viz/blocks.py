"""A block is the group of nodes that one card of a picture stands for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..core.detours.replay import op_of, primitive_of
from ..core.node import Node
from ..core.support.registry import PRIMITIVES

Scopes = tuple[str, ...]
Kind = Literal["node", "sum", "scope", "hidden"]


class Weight(NamedTuple):
    """A weight or a bias of a scalar network. A bias has `neuron` 0."""

    name: str
    kind: str
    neuron: int


NO_WEIGHT = Weight("", "leaf", 0)


@dataclass(eq=False)
class Block:
    """Nodes that are drawn as one. `outputs` are those whose numbers the card shows."""

    name: str
    kind: Kind
    scope: Scopes
    members: list[Node]
    outputs: list[Node]
    is_result: bool
    nan: str  # the card's warning if the first NaN is in this block, and otherwise empty
    weights: dict[Node, Weight]  # those of the whole graph, if it comes from a scalar network
    sources: list[Block] = field(default_factory=list)

    @property
    def node(self) -> Node:
        """Its newest node."""
        return self.members[-1]

    @property
    def is_formula(self) -> bool:
        """Whether it is one leaf, one operation or one sum, with a single result."""
        return self.kind in ("node", "sum") and len(self.outputs) == 1

    def applies(self, name: str) -> bool:
        """Whether it is a single call of the built-in operation of that name."""
        return self.is_formula and is_builtin(self.node, name)


def is_builtin(node: Node, name: str) -> bool:
    """Whether the built-in operation of that name made the node. A user's may share the name."""
    return op_of(node) == name and primitive_of(node) is PRIMITIVES[name]


def constants_of(members: Iterable[Node]) -> list[tuple[int, Any]]:
    """The position and the value of each operand that is not a node."""
    found = []
    for node in members:
        # A user's primitive keeps arguments that are not arrays among its parameters.
        fixed = node._call.params.get("fixed", {}) if node._call else {}
        for i, operand in enumerate(node._operands):
            if not isinstance(operand, Node):
                found.append((i, fixed.get(i, node._call.inputs[i] if node._call else operand)))
    return found
