"""Proving that two elements are the same function of the inputs, and not just equal by chance.

This is value numbering. Each element gets a *tag*. A constant's tag is its number, an input's is
unique, and a computed element's is a hash of its operation and its operands' tags. Operations that
only move elements move their tags too. So `(x / s)[:, None]` and `x[None] / s` have equal tags on
the diagonal, while two different points with equal coordinates do not.
"""

from __future__ import annotations

import zlib

import numpy as np

from ..detours.replay import as_it_ran, is_built_in, primitive_of, was_assigned
from ..graph import Graph
from ..node import Call, Node
from ..primitive import Primitive
from ..support.hints import Array, Shape
from ..support.reading import shape_of


def _hash(*parts: Array | float, salt: int) -> Array:
    """A number in [1, 2) for each element, from the bits of the parts."""
    state = np.full((1, *np.broadcast_shapes(*map(np.shape, parts))), salt, np.uint64)
    for part in parts:
        state ^= np.asarray(part, float).view(np.uint64)
        for _ in range(3):
            state = (state ^ (state >> 31)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return 1.0 + (state[0] >> 12) / 2.0**52


hashed = Primitive("tag", _hash, query=True, structure="elementwise")


def _numbered(shape: Shape, *parts: Array, salt: int) -> Array:
    """A different tag for each position."""
    return hashed(np.arange(float(np.prod(shape))).reshape(shape), *parts, salt=salt)


class Tags:
    """The tags of a graph's nodes, worked out when asked for. With `traced` they may be nodes."""

    def __init__(self, graph: Graph, traced: bool) -> None:
        self.wanted, self.computed, self.traced = graph.wanted, set(graph.order), traced
        self.known: dict[Node, Array] = {}

    def of_operands(self, node: Node) -> list[Array]:
        """The tags of each operand of a computed node."""
        stack = self._unknown(node)
        while stack:
            if stack[-1] in self.known:
                stack.pop()
            elif missing := self._unknown(stack[-1]):
                stack += missing
            else:
                self.known[stack[-1]] = self._of(stack[-1])
        return self._given(as_it_ran(node, self.traced))

    def _unknown(self, node: Node) -> list[Node]:
        operands = node._operands if node in self.computed else ()
        return [x for x in operands if self._varies(x) and x not in self.known]

    def _varies(self, x: object) -> bool:
        return isinstance(x, Node) and x in self.wanted

    def _given(self, call: Call) -> list[Array]:
        pairs = zip(call.operands, call.inputs, strict=True)
        return [self.known[x] if self._varies(x) else numbers for x, numbers in pairs]

    def _of(self, node: Node) -> Array:
        known = node in self.computed and is_built_in(primitive_of(node))
        if not known or (node._call is None and was_assigned(node)):
            return _numbered(node.shape, salt=node._serial)
        call = as_it_ran(node, self.traced)
        primitive, params, tags = call.primitive, call.params, self._given(call)
        name = primitive.name
        if primitive.algebra in ("moves", "sums") or name == "where":
            return primitive(*tags, **params)
        if name == "astype" and node.dtype == np.result_type(call.inputs[0]):
            return tags[0]
        if name in ("max", "min"):  # a tie gives a sum of tags, which matches no element
            extreme = primitive(call.inputs[0], axis=params["axis"], keepdims=True)
            return np.sum(np.where(call.inputs[0] == extreme, tags[0], 0.0), **params)
        salt = zlib.crc32(repr((name, params)).encode())
        if primitive.structure != "elementwise":
            wholes = [np.sum(_numbered(shape_of(x), x, salt=salt)) for x in tags]
            return _numbered(node.shape, *wholes, salt=salt)
        found = hashed(*tags, salt=salt)
        # The mean of one element is that element.
        return np.where(tags[1] == 1, tags[0], found) if name in ("divide", "multiply") else found
