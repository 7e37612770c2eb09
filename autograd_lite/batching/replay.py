"""Running the graph that one row left, on all the rows.

The operations are ordinary ones, so whatever surrounds `vmap` (a gradient, a trace, another
`vmap`) sees only larger arrays.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..compiler.trace import GUARD
from ..core.graph import Graph
from ..core.node import Array, Node, shape_of
from ..core.replay import call_of
from ..ops.shapes import astype, broadcast
from .steps import Step, batched

_BLOCK_ELEMENTS = 4_000_000  # in the largest array for a block of rows, where a loop would hold one


class OtherPath(Exception):
    """Some row would take another branch, or get another shape, than the traced one did."""


class Replay:
    """A graph, as a function of the nodes `mapped` and `shared` that gives `results`."""

    def __init__(
        self, graph: Graph, mapped: Sequence[Node], shared: dict[Node, Array], results: list[Array]
    ) -> None:
        self.inputs, self.results = mapped, results
        self.known = {x: x._numbers for x in graph.boundary} | shared
        self.mapped, self.steps = set(mapped), []
        last_use: dict[Node, Node] = {}
        for node in reversed(graph.order):
            call = call_of(node)
            parents = [x for x in call.operands if isinstance(x, Node)]
            if not self.mapped.isdisjoint(parents):
                self.mapped.add(node)
            self.steps.append((node, call))
            last_use |= dict.fromkeys(parents, node)
        kept = {x for x in results if isinstance(x, Node)}
        self.last_use = {x: node for x, node in last_use.items() if x not in kept}

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        """The results, with the rows first as in `arguments`. May raise OtherPath."""
        count = len(arguments[0])
        block = max(1, _BLOCK_ELEMENTS // max(1, *(x.size for x in self.mapped)))
        if count <= block:
            return self._block(arguments)
        blocks = [
            self._block([x[i : i + block] for x in arguments]) for i in range(0, count, block)
        ]
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]

    def _block(self, arguments: Sequence[Array]) -> list[Array]:
        count = len(arguments[0])
        values = self.known | dict(
            zip(self.inputs, map(_as_traced, arguments, self.inputs), strict=True)
        )
        for node, call in self.steps:
            pairs = zip(call.operands, call.inputs, strict=True)
            operands = [values[x] if isinstance(x, Node) else data for x, data in pairs]
            mapped = [isinstance(x, Node) and x in self.mapped for x in call.operands]
            if call.primitive is GUARD:
                if not np.all(operands[0] == operands[1]):  # in an outer trace, a guard in turn
                    raise OtherPath
            elif any(mapped):
                values[node] = _as_traced(batched(Step(call, operands, mapped, count)), node)
            else:
                found = call.primitive(*operands, **call.params)
                values[node] = _as_traced(found, node) if node.shape else found
            for x in call.operands:
                if isinstance(x, Node) and self.last_use.get(x) is node:
                    values.pop(x, None)
        results = []
        for x in self.results:
            found = values[x] if isinstance(x, Node) else x
            varies = isinstance(x, Node) and x in self.mapped
            results.append(found if varies else broadcast(found, shape=(count, *shape_of(found))))
        return results


def _as_traced(rows: Array, node: Node) -> Array:
    """`rows` in the precision of one row's node: a number alone never widens an array."""
    dtype = np.dtype(node.dtype)
    return (
        astype(rows, dtype) if rows.dtype != dtype and (node.shape or dtype.kind == "f") else rows
    )
