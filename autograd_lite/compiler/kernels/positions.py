"""Which element of an array a loop is at, and which loops cover an array.

A *position* counts elements in C order. Inside a nest of loops it is linear in their counters, and
is written (start, stride for the outermost loop, ..., stride for the innermost).
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from operator import mul, sub
from typing import TypeAlias

from ...core.support.hints import Shape

Position: TypeAlias = tuple[int, ...]
Cuts: TypeAlias = frozenset[tuple[int, int]]  # each is an axis, and an index along it

LONG = 8  # an axis of this length is worth SIMD lanes
_UNROLLED = 16  # short axes are unrolled, up to this many elements in all


@functools.lru_cache(maxsize=1024)
def strides_of(shape: Shape) -> Shape:
    """The distance between neighbours along each axis, in C order."""
    return tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))


@functools.lru_cache(maxsize=1024)
def strided_axes_of(shape: Shape) -> frozenset[int]:
    """The axes along which neighbours in a C-ordered array are in different cache lines."""
    return frozenset(i for i, stride in enumerate(strides_of(shape)) if stride >= LONG)


@functools.lru_cache(maxsize=1024)
def loop_axes(shape: Shape) -> Shape:
    """The axes that get a loop. The last fills the SIMD lanes, and any others are unrolled."""
    axes = [i for i, n in enumerate(shape) if n > 1]
    if max(shape, default=0) < LONG and math.prod(shape) <= _UNROLLED:
        return ()
    wide = LONG if max(shape) >= LONG else LONG // 2
    unrolled, loops = 1, list[int]()
    for i in reversed(axes):
        if shape[i] < (LONG // 2 if loops else wide) and unrolled * shape[i] <= _UNROLLED:
            unrolled *= shape[i]
        else:
            loops.insert(0, i)
    return tuple(loops)


def covering(
    shape: Shape, cuts: Cuts, start: int, strides: Sequence[int]
) -> Iterator[tuple[Shape, Position]]:
    """Yield the extents and position of each loop nest needed to visit every element once.

    The cuts divide the array into boxes, which get separate loops. The elements begin at `start`,
    and lie `strides` apart.
    """
    for box in itertools.product(*_stretches(shape, cuts)):
        loops = loop_axes(tuple([n for _, n in box]))
        extents, steps = tuple([box[i][1] for i in loops]), [strides[i] for i in loops]
        spans = [range(a, a + (1 if i in loops else n)) for i, (a, n) in enumerate(box)]
        for index in itertools.product(*spans):
            yield extents, (start + sum(map(mul, index, strides)), *steps)


def _stretches(shape: Shape, cuts: Cuts) -> list[list[tuple[int, int]]]:
    """For each axis, the first index and the length of each stretch between the cuts."""
    edges = [
        {0, n, *[at for i, at in cuts if i == axis and 0 < at < n]} for axis, n in enumerate(shape)
    ]
    return [[(a, b - a) for a, b in itertools.pairwise(sorted(along))] for along in edges]


def count_boxes(shape: Shape, cuts: Cuts) -> int:
    """Into how many boxes the cuts divide a shape."""
    return math.prod(map(len, _stretches(shape, cuts)))


def bounds(at: Position, extents: Shape) -> tuple[int, int]:
    """The least and the greatest value of a position."""
    low = high = at[0]
    for stride, n in zip(at[1:], extents, strict=True):
        low, high = low + min(stride, 0) * (n - 1), high + max(stride, 0) * (n - 1)
    return low, high


@functools.lru_cache(maxsize=4096)
def unravelled(at: Position, shape: Shape, extents: Shape) -> list[Position] | None:
    """Convert a position to an index along each axis, or None if a loop crosses between axes."""

    def digits(position: int) -> list[int]:
        return [position // stride % n for stride, n in zip(strides_of(shape), shape, strict=True)]

    first = digits(at[0])
    steps = [map(sub, digits(at[0] + stride), first) for stride in at[1:]]
    index = list(zip(first, *steps, strict=True))
    for along, n in zip(index, shape, strict=True):
        low, high = bounds(along, extents)
        if low < 0 or high >= n:
            return None
    return index


def ravelled(index: Sequence[Position], start: int, strides: Sequence[int]) -> Position:
    """The position of an index, in an array whose elements lie `strides` apart."""
    first, *steps = [sum(map(mul, column, strides)) for column in zip(*index, strict=True)]
    return start + first, *steps
