"""The backward sweep: the chain rule, applied from a graph's results to its inputs.

A node's *cotangent* is the derivative of the result by that node. Each node hands a *share* of its
own to each of its operands, and an operand's cotangent is the sum of the shares that it gets.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from .graph import Graph
from .node import Array, Call, Node, Shape
from .replay import as_it_ran
from .reshaping import Patch, unbroadcast


def shares(call: Call, g: Array, wanted: Container[Node]) -> list[tuple[int, Node, Any]]:
    """One step of the chain rule: (position, operand, its share of `g`) for each wanted operand."""
    primitive, arguments, found = call.primitive, (g, call.out, *call.inputs), []
    params = call.params
    if primitive.selective:
        params = params | {"wanted": [isinstance(x, Node) and x in wanted for x in call.operands]}
    joint = primitive.joint and primitive.joint(*arguments, **params)
    for i, operand in enumerate(call.operands):
        if isinstance(operand, Node) and operand in wanted:
            if joint:
                share = joint[i]
            else:
                rule = primitive.rules[i]
                share = rule and rule(*arguments, **call.params)
            if share is not None:
                found.append((i, operand, share))
    return found


def sweep(
    graph: Graph, cotangents: Cotangents, record: bool, seen: dict[Node, Array] | None = None
) -> None:
    """Move `cotangents` to the graph's boundary. `seen` collects those of the nodes on the way.

    With `record` the rules get nodes and not numbers, so the gradient can be differentiated too.
    """
    for node in graph.order:  # every use of a node comes before it, so its sum is complete
        g = cotangents.take(node)
        if g is None:
            continue
        if seen is not None:
            seen[node] = g
        call = node._call if node.shape and not record else as_it_ran(node, record, quick=True)
        for _, operand, share in shares(call, g, graph.wanted):  # type: ignore[arg-type]
            cotangents.add(operand, share)


class Cotangents:
    """The sum, for each node, of the shares that it has got so far."""

    def __init__(self, seeds: dict[Node, Any], batch: Shape = ()) -> None:
        self.sums = dict(seeds)
        self.patches: dict[Node, list[Patch]] = {}
        self.batch = batch  # extra leading axes on every cotangent: many sweeps at once

    def add(self, node: Node, share: Any) -> None:
        """Add a share, undoing any broadcasting or change of precision."""
        if type(share) is Patch:  # from an index: zero but for a few elements, and placed later
            self.patches.setdefault(node, []).append(share)
            return
        if getattr(share, "shape", ()) != self.batch + node.shape:
            share = unbroadcast(share, node.shape, len(self.batch))
        if node.shape and share.dtype is not node._numbers.dtype:
            share = share.astype(node._numbers.dtype, copy=False)
        earlier = self.sums.get(node)
        self.sums[node] = share if earlier is None else earlier + share

    def take(self, node: Node) -> Any:
        """Remove and return a node's total, or None if nothing reached it."""
        if self.patches and (patches := self.patches.pop(node, None)):
            self.add(node, patches[0].assemble(patches, self.batch, node))
        total = self.sums.pop(node, None)
        return np.float64(total) if type(total) is float else total  # which never raises on 1 / 0
