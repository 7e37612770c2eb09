"""Residuals that are computed row by row from gathered parameters, as `f(cameras[i], points[j])`.

Cut at the gathers, such a Jacobian is one small block for each row. A sweep for each column of the
residuals finds every block, however many rows share a parameter, and one row gives the pattern.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from ...core.backward import all_finite
from ...core.detours.nodes import new_node
from ...core.detours.replay import is_built_in
from ...core.graph import Graph
from ...core.node import Node
from ...core.support.hints import Array
from ...core.support.modes import changed, current
from ...ops.declaring import ndim_of
from ...ops.gathering import positions_in
from ...ops.indexing import ARRAY, embed, getitem, index, place_of_indices
from ...ops.products import matmul
from ...ops.shapes import with_shape
from ..recording import Recording, pull, zeros_if_none
from .patterns import TooMany, pattern_of

FEWEST_ROWS = 64  # with fewer, colouring is as quick
_WIDEST = 32  # the most residuals in one row


def joined_parts(out: Any, graph: Graph) -> Iterator[Any]:
    """The arrays whose elements, one after another, are those of `out`."""
    is_inside = isinstance(out, Node) and out.shape and out._serial > graph.since and out._call
    if is_inside and out.op in ("reshape", "identity") and out._operands[0].shape:
        yield from joined_parts(out._operands[0], graph)
    elif is_inside and out.op == "concatenate" and out._call.params["axis"] == -out.ndim:
        for part in out._operands:
            yield from joined_parts(part, graph)
    else:
        yield out


class RowWise:
    """The graph from `sources` to `out`, in which no two rows meet.

    `columns` has, for each source, the input that each of its elements is a copy of. If one is
    computed in any other way, `applies` is False.
    """

    def __init__(self, run: Recording, out: Any) -> None:
        self.run, self.out, self.graph = run, out, Graph([], run.graph.since)
        self.indices: list[Any] = []  # of the gathers
        self.applies = isinstance(out, Node) and out in run.graph.wanted and ndim_of(out) > 0
        if not (self.applies and FEWEST_ROWS <= len(out) >= out.size / _WIDEST):
            self.applies = False
            return
        reached = {out: None}
        for node in run.graph.order:
            if node in reached and _keeps_rows(node, varying := self._varying(node)):
                self.graph.order.append(node)
                del reached[node]
                reached |= dict.fromkeys(varying)
        self.sources = self.graph.boundary = list(reached)
        self.graph.wanted = {*self.graph.order, *self.sources}
        starts = accumulate((x.size for x in run.inputs), initial=0)
        self._starts = dict(zip(run.inputs, starts, strict=False))
        self.columns: list[Any] = list(map(self._input_positions, self.sources))
        self.applies = not any(x is None for x in self.columns)

    def _varying(self, node: Node) -> list[Node]:
        return [x for x in node._operands if isinstance(x, Node) and x in self.run.graph.wanted]

    def _input_positions(self, node: Node) -> np.ndarray | None:
        moves = []
        while node not in self._starts:
            call, varying = node._call, self._varying(node)
            if call is None or call.primitive.algebra != "moves" or len(varying) != 1:
                return None
            if len(call.operands) > 1 and (
                call.primitive is not index or self._depend_on_inputs(call.operands[1:])
            ):
                return None
            moves.append(call)
            self.indices += call.operands[1:]
            node = varying[0]
        positions = positions_in(node, self._starts[node])
        for call in reversed(moves):
            positions = call.primitive.forward(positions, *call.inputs[1:], **call.params)
        return positions

    def _depend_on_inputs(self, indices: tuple[Any, ...]) -> bool:
        """Whether traced indices depend on the inputs, and so would change at most calls."""
        nodes = [x for x in indices if isinstance(x, Node)]
        graph = Graph(nodes, self.graph.since).restrict(self.run.inputs, lambda _: True)
        return not graph.wanted.isdisjoint(nodes)

    def _pattern_of_a_row(self) -> list[tuple[int, int, int]]:
        """For each entry: which residual, which source, and which element of that source's row."""
        count = len(self.out)
        with changed(trace=None, transform=None, recording=True):
            twins = {x: new_node(x._numbers[:1]) for x in self.sources}
            for node in reversed(self.graph.order):
                call: Any = node._call
                operands = [twins.get(x) if isinstance(x, Node) else None for x in call.operands]
                ndim = max(map(ndim_of, call.inputs))
                for i, (x, numbers) in enumerate(zip(call.operands, call.inputs, strict=True)):
                    if operands[i] is None:
                        shared = call.primitive is index or (
                            call.primitive is matmul and ndim_of(numbers) < 3
                        )
                        has_rows = not shared and ndim_of(numbers) == ndim and len(numbers) == count
                        numbers = numbers[:1] if has_rows else numbers
                        operands[i] = new_node(numbers) if isinstance(x, Node) else numbers
                shape = {"shape": (1, *node.shape[1:])} if "shape" in call.params else {}
                twins[node] = call.primitive(*operands, **call.params | shape)
            inputs, out = [twins[x] for x in self.sources], twins[self.out]
            rows, columns = pattern_of(Graph([out]).restrict(inputs), out, inputs, 2**62)
        elements = [(i, j) for i, x in enumerate(inputs) for j in range(x.size)]
        return [(k, *elements[j]) for k, j in zip(rows.tolist(), columns.tolist(), strict=True)]

    def entries(self, limit: int) -> tuple[np.ndarray, np.ndarray, Array] | None:
        """The rows, the columns and the numbers, in order; or None if a number is not finite."""
        count, width = len(self.out), self.out.size // len(self.out)
        columns = [x.reshape(count, -1) for x in self.columns]
        pattern = sorted(self._pattern_of_a_row(), key=lambda e: (e[0], columns[e[1]][0, e[2]]))
        if count * len(pattern) > limit:
            raise TooMany(count * len(pattern))
        trace = current().trace
        for node in self.indices:
            if trace and isinstance(node, Node):
                trace.guard(node, node._numbers)
        picks = np.eye(width, dtype=self.out.dtype).reshape(width, 1, *self.out.shape[1:])
        seeds = {self.out: np.broadcast_to(picks, (width, *self.out.shape))}
        found = pull(self.graph, seeds, self.sources, trace is not None, batch=(width,))
        if not (pattern and all_finite(found)):
            return None
        blocks = [
            with_shape(zeros_if_none(g, x, (width,)), (width, count, x.size // count))
            for g, x in zip(found, self.sources, strict=True)
        ]
        runs = [*_runs(pattern)]
        numbers = np.concatenate(
            [getitem(blocks[i], (k, slice(None), span)) for k, i, span in runs], -1
        )
        across = np.concatenate([columns[i][:, span] for _, i, span in runs], -1)
        residuals = np.array([k for k, _, _ in pattern])
        down = np.arange(0, self.out.size, width)[:, None] + residuals
        numbers = with_shape(numbers, (across.size,))
        if np.all((across[:, 1:] > across[:, :-1]) | (residuals[1:] > residuals[:-1])):
            return down.ravel(), across.ravel(), numbers
        places, which = np.unique((down << 32 | across).ravel(), return_inverse=True)
        total = embed(
            numbers, which, keys=(((ARRAY,), 0),), shape=places.shape, dtype=numbers.dtype
        )
        return places >> 32, places & (2**32 - 1), total


def _runs(pattern: list[tuple[int, int, int]]) -> Iterator[tuple[int, int, slice]]:
    """The same entries, with neighbours in a source as one slice."""
    for (k, i, _), run in groupby(enumerate(pattern), lambda e: (*e[1][:2], e[1][2] - e[0])):
        elements = [j for _, (_, _, j) in run]
        yield k, i, slice(elements[0], elements[-1] + 1)


def _keeps_rows(node: Node, varying: list[Node]) -> bool:
    """Whether each row of a result comes from that row of its operands, each in the same way."""
    call = node._call
    if call is None or not is_built_in(call.primitive):
        return False
    primitive, params, ndim = call.primitive, call.params, max(map(ndim_of, call.inputs))
    if any(x.shape[:1] != node.shape[:1] for x in varying):
        return False
    if primitive is index:
        key = (*[slice(None)] * params["leading"], *params["key"])
        named = sum(part is not None and part is not ... for part in key)
        named += sum(x.ndim - 1 for x in map(np.asarray, call.inputs[1:]) if x.dtype == bool)
        whole = key[0] == slice(None) or (key[0] is ... and named < varying[0].ndim)
        traced = any(isinstance(x, Node) for x in call.operands[1:])
        return (
            whole
            and not traced
            and (ARRAY not in key or place_of_indices(key, varying[0].ndim) > 0)
        )
    if primitive is matmul:
        by_shared = ndim_of(call.inputs[1]) < 3 and all(x is not call.operands[1] for x in varying)
        return all(x.ndim == ndim > (1 if by_shared else 2) for x in varying)
    if any(x.ndim != ndim for x in varying):
        return False
    if primitive.acts_on == "axis":
        axes = np.atleast_1d(params["axis"])
        return bool(np.all((axes < 0) & (axes > -max(ndim, node.ndim))))
    if primitive.acts_on is not None and primitive.structure != "bilinear":
        return ndim > primitive.acts_on
    in_place = primitive.structure == "elementwise" or node.op in ("broadcast_to", "transpose")
    return node.op in ("identity", "reshape") or (
        in_place and ndim == node.ndim and params.get("axes", (0,))[0] == 0
    )
