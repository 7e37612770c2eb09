"""Which elements of its operands each element of one result can depend on.

The answer follows from the operation's traits, and holds whatever the operands' numbers are: both
branches of `where` count, and every candidate for a maximum. With no trait, all depends on all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...core.backward import shares
from ...core.node import Call, Node
from ...core.support.hints import Shape
from ...core.support.reading import shape_of
from ...ops.declaring import from_the_end
from ...ops.gathering import positions_in
from ...ops.indexing import embed
from ...ops.products import matmul

_MARK = 0.5  # added to positions, to tell them from constant integers that are moved too
_MAX_TAPS = 125


class Link(NamedTuple):
    """The result's flat element `e` depends on the positions `members[start[e]:stop[e]]`.

    Positions run through `operands`, one after another. With no `members` they are the range
    itself. With no `stop` there is the one position `start[e]`, or none if that is negative.
    With no `start` either, it is `e`.
    """

    operands: list[Node]
    start: np.ndarray | None = None
    stop: np.ndarray | None = None
    members: np.ndarray | None = None


class Links:
    """Finds the links of one graph's calls. None may have more than `room` members."""

    def __init__(self, room: int) -> None:
        self.room = room
        self._marked: dict[Shape, np.ndarray] = {}  # so that a loop over x[i] takes linear time

    def of(self, call: Call, varying: dict[int, Node]) -> Iterator[Link]:
        """The links to the operands at the places in `varying`."""
        primitive = call.primitive
        if primitive.algebra == "moves":
            yield self._moved(call, varying)
        elif primitive is embed:
            yield _added_in(call, varying)
        else:
            for i, x in varying.items():
                yield from self._to_one(call, i, x)

    def _to_one(self, call: Call, i: int, x: Node) -> list[Link]:
        primitive, shape, core = call.primitive, shape_of(call.out), call.primitive.acts_on
        if primitive.structure == "elementwise" or core == 0:
            stretched = x.shape != shape
            return [
                Link([x], np.broadcast_to(positions_in(x), shape).ravel() if stretched else None)
            ]
        if primitive is matmul:
            return [_through_product(call, i, x, self.room)]
        if core == "axis":
            return [_along_axis(x, from_the_end(call.params["axis"], x), shape)]
        if primitive.algebra == "sums" and len(call.inputs) == 1:
            found = _to_neighbours(call, i, x)
        elif primitive.structure == "bilinear" and len(call.inputs) == 2:
            found = _to_neighbours(call, i, x) or _by_taps(call, i, x)
        else:
            found = []
        if found or core is None or x.ndim < core:
            return found or [_to_groups(x, np.zeros((), int), shape)]
        stack = x.shape[: x.ndim - core]
        within = len(shape) - max(map(np.ndim, call.inputs)) + core
        return [_to_groups(x, np.arange(math.prod(stack)).reshape(stack + (1,) * within), shape)]

    def _moved(self, call: Call, varying: dict[int, Node]) -> Link:
        """An operation that only copies elements can copy their positions."""
        inputs = [
            np.zeros(shape_of(x)) if i not in varying and np.result_type(x).kind == "f" else x
            for i, x in enumerate(call.inputs)
        ]
        for (i, x), offset in zip(varying.items(), _offsets(varying), strict=False):
            if x.shape not in self._marked:
                self._marked[x.shape] = positions_in(x) + _MARK
            inputs[i] = self._marked[x.shape] + offset if offset else self._marked[x.shape]
        moved = np.ravel(call.primitive.forward(*inputs, **call.params))
        positions = moved.astype(np.int64)
        positions[positions == moved] = -1
        return Link(list(varying.values()), positions)


def _offsets(varying: dict[int, Node]) -> Iterator[int]:
    return accumulate((x.size for x in varying.values()), initial=0)


def _added_in(call: Call, varying: dict[int, Node]) -> Link:
    """Each operand element is added to one result, whose position the rule hands back."""
    found = shares(call, positions_in(call.out), set(varying.values()))
    targets = np.concatenate([np.ravel(positions) for _, _, positions in found])
    counts = np.bincount(targets, minlength=np.size(call.out))
    stop = np.cumsum(counts)
    return Link([x for _, x, _ in found], stop - counts, stop, np.argsort(targets, kind="stable"))


def _to_groups(
    x: Node, groups: np.ndarray, shape: Shape, members: np.ndarray | None = None
) -> Link:
    """`members` falls into equal groups, whose numbers broadcast to the result's shape."""
    length = x.size // groups.size
    start = np.broadcast_to(groups * length, shape).ravel()
    return Link([x], start, start + length, members)


def _along_axis(x: Node, axes: tuple[int, ...], shape: Shape) -> Link:
    outline = [1 if i in axes else x.shape[i] for i in range(-x.ndim, 0)]
    groups = np.arange(math.prod(outline)).reshape(outline if len(shape) >= x.ndim else shape)
    members = np.moveaxis(positions_in(x), axes, range(-len(axes), 0)).ravel()
    return _to_groups(x, groups, shape, members)


def _summed(
    call: Call, i: int, weights: np.ndarray, partner: np.ndarray | None = None
) -> np.ndarray:
    """The flat result for integer `weights` as one operand, and `partner` or ones as the other."""
    inputs = [np.ones(shape_of(y)) if partner is None else partner for y in call.inputs]
    inputs[i] = weights.reshape(shape_of(call.inputs[i])) * 1.0
    return np.rint(np.ravel(call.primitive.forward(*inputs, **call.params))).astype(np.int64)


def _random_weights(x: Node) -> np.ndarray:
    return np.random.default_rng(0).integers(1, 2**24, x.size)


def _to_neighbours(call: Call, i: int, x: Node) -> list[Link]:
    """The link of a linear operation, if each result reads one run of elements, as a filter does.

    Summing ones gives each run's length, and summing positions its middle. Random weights confirm.
    """
    count = _summed(call, i, np.ones(x.size))
    middle = _summed(call, i, np.arange(x.size)) / np.maximum(count, 1)
    start = np.clip(np.rint(middle - (count - 1) / 2), 0, x.size).astype(np.int64)
    stop = np.clip(start + count, start, x.size)
    weights = _random_weights(x)
    totals = np.concatenate([[0], np.cumsum(weights)])
    confirmed = np.array_equal(_summed(call, i, weights), totals[stop] - totals[start])
    return [Link([x], start, stop)] if confirmed else []


def _by_taps(call: Call, i: int, x: Node) -> list[Link]:
    """The links of a product with a small stencil, if each of its elements only shifts `x`."""
    stencil = call.inputs[1 - i]
    if np.size(stencil) > _MAX_TAPS:
        return []
    used = np.ones(np.shape(stencil)) if isinstance(call.operands[1 - i], Node) else stencil != 0
    links, weights, total = [], _random_weights(x), np.zeros(np.size(call.out), int)
    for tap in np.flatnonzero(used):
        alone = 1.0 * (positions_in(stencil) == tap)
        start = np.clip(_summed(call, i, np.arange(x.size) + 1, alone) - 1, -1, x.size - 1)
        total += np.where(start >= 0, weights[start], 0)
        links.append(Link([x], start))
    return links if np.array_equal(_summed(call, i, weights, 1.0 * used), total) else []


def _through_product(call: Call, i: int, x: Node, room: int) -> Link:
    """A row of the left factor, or a column of the right, less the zeros of a constant partner."""
    shape, partner = shape_of(call.out), call.inputs[1 - i]
    lines = positions_in(x).mT if i and x.ndim > 1 else positions_in(x)
    groups = np.arange(x.size // lines.shape[-1]).reshape(lines.shape[:-1])
    # Where the partner's own axis lies in the result, if it has one.
    axis = -2 if i and x.ndim > 1 else -1
    if partner.ndim > 1:
        groups = np.expand_dims(groups, axis)
    if isinstance(call.operands[1 - i], Node) or partner.ndim > 2:
        return _to_groups(x, groups, shape, lines.ravel())
    used = np.atleast_2d(partner if i else partner.T) != 0
    counts = used.sum(-1)
    if used.all() or groups.size * counts.sum() > room:
        return _to_groups(x, groups, shape, lines.ravel())
    counts = counts.reshape((-1,) + (1,) * (-1 - axis) if partner.ndim > 1 else ())
    stop = groups * counts.sum() + np.cumsum(counts).reshape(counts.shape)
    start, stop = (np.broadcast_to(y, shape).ravel() for y in (stop - counts, stop))
    return Link([x], start, stop, lines[..., np.nonzero(used)[1]].ravel())
