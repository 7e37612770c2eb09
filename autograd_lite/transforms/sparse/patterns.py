"""The entries of a Jacobian that can be nonzero, from a backward walk over the graph.

The walk carries *pairs*: an element of a node, and a row of the Jacobian that depends on it. A pair
is one integer, so sorting brings equal ones together. Where many rows meet many elements, as at a
sum that every result uses, one new row, a *hub*, goes on for all of them. So the work follows the
final count of entries, and too large a count is known before the memory is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from ...core.detours.replay import call_of
from ...core.graph import Graph
from ...core.nans.constant_propagation import Composite
from ...core.node import Call, Node
from ...core.support.modes import changed, current
from .links import Link, Links

_SHIFT, _LOW = 32, 2**32 - 1
_MANY = 8
_NONE = np.zeros(0, np.int64)
Pending = defaultdict[Node, list[np.ndarray]]


class TooMany(Exception):
    """More pairs than there is room for. It holds their count."""


def pattern_of(
    graph: Graph, out: Node, inputs: Sequence[Node], limit: int, loose: Collection[Node] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of at most `limit` entries, in order of rows and then of columns.

    The pattern holds for any value of the traced indices among `loose`. Others get a guard.
    """
    # The walk may use about as much memory as the graph already has.
    walk = _Walk(out.size, max(limit, 4 * sum(x.size for x in graph.order), 2**20), loose)
    pending = walk.through(graph, out, np.arange(out.size) * (_LOW + 2))
    offsets = accumulate((x.size for x in inputs), initial=0)
    found = [_merged(pending[x]) + (n << _SHIFT) for x, n in zip(inputs, offsets, strict=False)]
    pairs = walk.without_hubs(np.concatenate([_NONE, *found]))
    if len(pairs) > limit:
        raise TooMany(len(pairs))
    if trace := current().trace:
        for index in walk.relied_on:
            trace.guard(index, index._numbers)
    pairs = np.sort(_paired(pairs & _LOW, pairs >> _SHIFT), kind="stable")
    return pairs >> _SHIFT, pairs & _LOW


def _paired(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return high << _SHIFT | low


def _distinct(pairs: np.ndarray) -> np.ndarray:
    if len(pairs) < 2:
        return pairs
    pairs = np.sort(pairs, kind="stable")  # which is quick on runs that are in order
    return pairs[np.concatenate([[True], pairs[1:] != pairs[:-1]])]


def _merged(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else _distinct(np.concatenate([_NONE, *parts]))


class _Walk:
    def __init__(self, rows: int, room: int, loose: Collection[Node]) -> None:
        self.rows, self.room, self.loose, self.links = rows, room, loose, Links(room)
        self.next_hub = rows
        self.hubs: list[np.ndarray] = []  # pairs of a hub, and a row that it stands for
        self.relied_on: dict[Node, None] = {}

    def through(self, graph: Graph, out: Node, pairs: np.ndarray) -> Pending:
        """Carry the pairs of `out` to the graph's boundary."""
        pending: Pending = defaultdict(list, {out: [pairs]})
        for node in graph.order:
            if node not in pending or not len(pairs := _merged(pending.pop(node))):
                continue
            if node._call is None and node.op != "index":
                for x in node._operands:
                    if isinstance(x, Node) and x in graph.wanted:
                        pending[x].append(pairs)
            elif isinstance((call := call_of(node)).primitive, Composite):
                with changed(trace=None):
                    result, inputs, inner = call.primitive.rebuild(*call.inputs, **call.params)
                inside = self.through(inner, result, pairs)
                for x, stand_in in zip(call.operands, inputs, strict=True):
                    if stand_in in inside and isinstance(x, Node):
                        pending[x] += inside[stand_in]
            else:
                for link in self._links(call, graph.wanted):
                    _hand_out(self._followed(pairs, link), link.operands, pending)
        return pending

    def _links(self, call: Call, wanted: set[Node]) -> list[Link]:
        primitive = call.primitive
        nodes = {i: x for i, x in enumerate(call.operands) if isinstance(x, Node)}
        varying = {
            i: x
            for i, x in nodes.items()
            if x in wanted and x.size and (primitive.joint or primitive.rules[i])
        }
        if not varying:
            return []
        if primitive.algebra in ("moves", "sums"):
            indices = [x for x in nodes.values() if x.dtype.kind != "f"]
            if any(x in self.loose for x in indices):
                start = np.zeros(np.size(call.out), np.int64)
                return [Link([x], start, start + x.size) for x in varying.values()]
            self.relied_on.update(dict.fromkeys(indices))
        return list(self.links.of(call, varying))

    def _followed(self, pairs: np.ndarray, link: Link) -> np.ndarray:
        """The pairs for the positions that a link leads to, in order."""
        if link.start is None:
            return pairs
        elements, rows = pairs >> _SHIFT, pairs & _LOW
        start = link.start[elements]
        if link.stop is None:
            return _distinct(_paired(start, rows)[start >= 0])
        rows, start, count = _without_overlaps(rows, start, link.stop[elements])
        if count.sum() > _MANY * (len(count) + sum(x.size for x in link.operands)):
            rows, start, count = self._with_hubs(rows, start, count)
        positions = self._ranges(start, count)
        if link.members is not None:
            positions = link.members[positions]
        return _distinct(_paired(positions, np.repeat(rows, count)))

    def _with_hubs(
        self, rows: np.ndarray, start: np.ndarray, count: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Give each long run that many rows share to a new hub."""
        runs, which, sharers = np.unique(
            _paired(start, count), return_inverse=True, return_counts=True
        )
        crowded = (sharers > _MANY) & (runs & _LOW > _MANY)
        hubs, taken = self.next_hub + np.cumsum(crowded) - 1, crowded[which]
        self.next_hub += int(crowded.sum())
        self.hubs.append(np.sort(_paired(hubs[which], rows)[taken]))
        new = hubs[crowded], runs[crowded] >> _SHIFT, runs[crowded] & _LOW
        old = rows[~taken], start[~taken], count[~taken]
        return tuple(map(np.concatenate, zip(old, new, strict=True)))

    def without_hubs(self, pairs: np.ndarray) -> np.ndarray:
        """The pairs with each hub replaced by the rows that it stands for."""
        table, done = np.concatenate([_NONE, *self.hubs]), []
        edges = np.searchsorted(table, np.arange(self.rows, self.next_hub + 1) << _SHIFT)
        while len(pairs):
            is_hub = pairs & _LOW >= self.rows
            done.append(pairs[~is_hub])
            columns, hubs = pairs[is_hub] >> _SHIFT, (pairs[is_hub] & _LOW) - self.rows
            count = edges[hubs + 1] - edges[hubs]
            rows = table[self._ranges(edges[hubs], count)] & _LOW
            pairs = _distinct(_paired(np.repeat(columns, count), rows))
            if sum(map(len, done)) > self.room:
                done = [_merged(done)]
                self._require_room(len(done[0]))
        return _merged(done)

    def _ranges(self, start: np.ndarray, count: np.ndarray) -> np.ndarray:
        """Ranges of integers, joined."""
        self._require_room(total := int(count.sum()))
        return np.arange(total) + np.repeat(start - np.cumsum(count) + count, count)

    def _require_room(self, count: int) -> None:
        if count > self.room:
            raise TooMany(count)


def _without_overlaps(
    rows: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Rows, starts and lengths of runs that cover the same, but nothing twice for one row."""
    low, high = _paired(rows, start), _paired(rows, stop)
    order = np.argsort(low, kind="stable")
    low, high = low[order], np.maximum.accumulate(high[order])
    low[1:] = np.maximum(low[1:], high[:-1])
    low, count = low[high > low], (high - low)[high > low]
    return low >> _SHIFT, low & _LOW, count


def _hand_out(pairs: np.ndarray, operands: list[Node], pending: Pending) -> None:
    """Give each operand its part of pairs whose positions run through them all."""
    if len(operands) == 1:
        pending[operands[0]].append(pairs)
        return
    offsets = np.cumsum([0, *(x.size for x in operands)]) << _SHIFT
    edges = np.searchsorted(pairs, offsets).tolist()
    for x, offset, first, last in zip(operands, offsets, edges, edges[1:], strict=False):
        if first < last:
            pending[x].append(pairs[first:last] - offset)
