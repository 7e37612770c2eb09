"""The lazy arrays of a kernel. Each kind says only how one of its elements is computed.

schedule.py decides which of them are stored in memory. indexing.py, reductions.py and products.py
build NumPy's operations from these kinds.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from operator import ge, lt, mul
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...core.support.hints import Shape
from ..routines import routine
from ..symbolic import BOOL, FLOAT, INTEGER, Symbolic, Unsupported, reduce
from .positions import (
    LONG,
    Cuts,
    Position,
    bounds,
    ravelled,
    strided_axes_of,
    strides_of,
    unravelled,
)

Reads = list[tuple["Lazy", Position]]
_EXACT_IN_LLVM = {np.add, np.subtract, np.multiply}  # on integers, unless they overflow
_COMPARISONS = {np.less, np.less_equal, np.equal, np.not_equal}


class Program:
    """The arrays of one kernel in topological order, and the conditions that it `required`."""

    def __init__(self) -> None:
        self.arrays: list[Lazy] = []
        self.required: list[Lazy] = []
        self.known: dict[object, Any] = {}  # for common subexpressions
        self.outlines = np.empty(0, np.int8)  # backs the dummy arrays; it is never read or written


class Lazy(Symbolic):
    """An array that is computed element by element, wherever one is needed."""

    max_unrolled_terms, max_unrolled_rows = 32, 4
    numbers: np.ndarray | None = None  # set only on a constant
    edges: Cuts = frozenset()  # cuts between which `reads` never returns None

    def __init__(
        self, program: Program, shape: Shape, dtype: np.dtype, operands: Sequence[Lazy] = ()
    ) -> None:
        super().__init__(tuple(shape), dtype)
        usual = dtype.isnative and dtype.kind in "fiub" and dtype.char not in "eg"
        if not usual or (dtype.kind == "u" and dtype.itemsize == 8):
            raise Unsupported
        self.program, self.operands = program, operands
        # The axes along which it reads memory with a large stride.
        self.strided_axes = strided_axes_of(self.shape)
        program.arrays.append(self)

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        """The elements that the element `at` is computed from.

        Returns None if they cannot be written as linear positions in loops of these `extents`.
        """
        return [(x, at) for x in self.operands]

    def cuts(self, inner: list[Cuts]) -> Cuts:
        """The indices at which the formula for an element changes, given those of the operands."""
        return frozenset()

    def astype(self, dtype: np.dtype) -> Lazy:
        """The same numbers in another type."""
        return self if dtype == self.dtype else self._map(np.astype, [self], dtype)

    def _map(self, function: object, operands: Sequence[Lazy], dtype: np.dtype) -> Lazy:
        shapes = {x.shape for x in operands}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        key = function, dtype, *map(id, operands)
        if key not in self.program.known:
            operands = [x if x.shape == shape else x.broadcast_to(shape) for x in operands]
            self.program.known[key] = Map(function, operands, dtype)
        return self.program.known[key]

    def broadcast_to(self, shape: Shape) -> Lazy:
        return self.moved(lambda x: as_strided(x, shape, _broadcast_strides(x, len(shape))))

    def constant(self, numbers: Any, dtype: np.dtype) -> Lazy:
        return constant(self.program, np.asarray(numbers, dtype))

    def mapped(self, ufunc: np.ufunc, operands: list[Any], types: Sequence[np.dtype]) -> Lazy:
        if ufunc in _COMPARISONS and types[0].kind != "f":
            types = INTEGER, INTEGER, BOOL
        operands = [x.astype(dtype) for x, dtype in zip(operands, types, strict=False)]
        if types[-1] == INTEGER and ufunc in _EXACT_IN_LLVM:  # Python's integers never wrap around
            (abs(ufunc(*[x.astype(FLOAT) for x in operands])) < 2.0**62).require()
        elif ufunc not in _COMPARISONS and routine(ufunc, *types) is None:
            raise Unsupported
        return self._map(ufunc, operands, types[-1])

    def select(self, x: Any, y: Any, dtype: np.dtype) -> Lazy:
        return self._map(np.where, [self.astype(BOOL), x.astype(dtype), y.astype(dtype)], dtype)

    def outline(self) -> tuple[Lazy, np.ndarray]:
        """The array that owns these elements, and a dummy byte array with the same layout."""
        return self, self._bytes

    @functools.cached_property
    def _bytes(self) -> np.ndarray:
        if self.program.outlines.size < self.size:
            self.program.outlines = np.empty(self.size, np.int8)
        return self.program.outlines[: self.size].reshape(self.shape)

    def layout(self, move: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Layout:
        """The layout of the view that the NumPy function `move` makes of this array."""
        for source, outline in (self.outline(), (self, self._bytes)):
            view = move(outline)
            start = offset_of(view, source._bytes)
            if 0 <= start < source.size or not view.size:  # or else it is a copy
                return Layout(source, start, view)
        raise Unsupported

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Lazy:
        layout = self.layout(move)
        same = layout.is_whole and layout.view.shape == layout.source.shape
        return layout.source if same else View(layout)

    def joined(self, parts: list[Any], axis: int, dtype: np.dtype) -> Lazy:
        edges = [0, *itertools.accumulate(x.shape[axis] for x in parts)]
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        corners = [(0,) * axis + (edge,) + (0,) * len(after) for edge in edges]
        patches = [(x.astype(dtype), at) for x, at in zip(parts, corners, strict=False) if x.size]
        whole = Patches(self.program, (*before, edges[-1], *after), dtype, patches)
        whole.is_chain = math.prod(before) == 1
        return whole

    def in_memory(
        self, suits: Callable[[np.ndarray], bool] = lambda x: x.flags.c_contiguous
    ) -> Layout:
        """Where a call can read this array: in the array it views if that `suits`, or in a copy."""
        source, _, view = layout = self.layout()
        is_there = isinstance(source, (Given, Accumulation)) or 2 * view.size > source.size
        return layout if is_there and suits(view) else Layout(self, 0, self._bytes)

    def require(self) -> None:
        self.program.required.append(reduce(np.logical_and, self, None))


def offset_of(view: np.ndarray, whole: np.ndarray) -> int:
    """The offset in bytes of a view's first element within `whole`."""
    return view.__array_interface__["data"][0] - whole.__array_interface__["data"][0]


def _broadcast_strides(x: np.ndarray, ndim: int) -> list[int]:
    own = [stride if n > 1 else 0 for stride, n in zip(x.strides, x.shape, strict=True)]
    return [0] * (ndim - x.ndim) + own


class Layout(NamedTuple):
    """A view of `source`, which begins at position `start` and has the strides of `view`."""

    source: Lazy
    start: int
    view: np.ndarray

    @property
    def is_whole(self) -> bool:
        """Whether the view has all the elements of the source, in order."""
        return self.view.size == self.source.size and self.view.flags.c_contiguous

    def position(self, at: Position, extents: Shape) -> Position | None:
        """Where the view's element `at` is in the source."""
        if self.view.flags.c_contiguous:
            return self.start + at[0], *at[1:]
        if not any(self.view.strides):
            return self.start, *[0] * len(extents)
        index = unravelled(at, self.view.shape, extents)
        return index and ravelled(index, self.start, self.view.strides)  # type: ignore[return-value]


class Given(Lazy):
    """An array that is already in memory: an argument, a constant or the result of a call."""


def constant(program: Program, numbers: np.ndarray) -> Lazy:
    """A constant array. If it is the same all along an axis, only one slice is stored."""
    if numbers.flags.fnc:
        return constant(program, numbers.T).moved(np.transpose)
    kept = numbers
    for axis, n in enumerate(numbers.shape):
        bits = np.moveaxis(kept.view(f"u{min(kept.itemsize, 8)}"), axis, 0)
        if n > 1 and np.array_equal(bits[0], bits[-1]) and (bits == bits[0]).all():
            kept = kept.take([0], axis)
    key = (kept.dtype, kept.shape, kept.tobytes()) if kept.size == 1 else object()
    if key not in program.known:
        program.known[key] = Given(program, kept.shape, kept.dtype)
        program.known[key].numbers = np.require(kept, requirements=["C", "A"])
    given = program.known[key]
    return given if kept is numbers else given.broadcast_to(numbers.shape)


class Map(Lazy):
    """A ufunc, `np.where` or `np.astype`, of operands that have its own shape."""

    def __init__(self, function: object, operands: Sequence[Lazy], dtype: np.dtype) -> None:
        super().__init__(operands[0].program, operands[0].shape, dtype, operands)
        self.function = function
        self.strided_axes = frozenset().union(*[x.strided_axes for x in operands])

    def cuts(self, inner: list[Cuts]) -> Cuts:
        return frozenset().union(*inner)


class View(Lazy):
    """A slice, a transpose, a broadcast or a reshape."""

    def __init__(self, layout: Layout) -> None:
        source = layout.source
        super().__init__(source.program, layout.view.shape, source.dtype, [source])
        self.where, own = layout, enumerate(strides_of(source.shape))
        far = {stride: i in source.strided_axes for i, stride in own if source.shape[i] > 1}
        strides = enumerate(map(abs, layout.view.strides))
        self.strided_axes = frozenset(i for i, stride in strides if far.get(stride, stride >= LONG))

    def outline(self) -> tuple[Lazy, np.ndarray]:
        return self.where.source, self.where.view

    def cuts(self, inner: list[Cuts]) -> Cuts:
        source, start, view = self.where
        strides = strides_of(source.shape)
        return frozenset(
            (i, at - start // strides[axis] % source.shape[axis])
            for axis, at in inner[0]
            for i, stride in enumerate(view.strides)
            if stride == strides[axis]
        )

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        position = self.where.position(at, extents)
        return position and [(self.where.source, position)]  # type: ignore[return-value]


class Gather(Lazy):
    """Indexing by arrays: a view in which each element is displaced by that of `shift`."""

    def __init__(self, layout: Layout, shift: Lazy) -> None:
        source = layout.source
        super().__init__(source.program, shift.shape, source.dtype, [shift, source])
        self.where = layout

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        return self.where.position(at, extents) and [(self.operands[0], at)]  # type: ignore[return-value]


class Patches(Lazy):
    """Zeros with arrays added in, each at its own corner. A concatenation is a special case."""

    is_chain = False  # whether the patches lie one after another in memory

    def __init__(
        self, program: Program, shape: Shape, dtype: np.dtype, patches: list[tuple[Lazy, Shape]]
    ) -> None:
        super().__init__(program, shape, dtype, [x for x, _ in patches])
        self.corners = np.array([corner for _, corner in patches], int).reshape(-1, self.ndim)
        self.ends = self.corners + np.reshape([x.shape for x, _ in patches], self.corners.shape)
        points = np.vstack([self.corners, self.ends]).tolist()
        self.edges = frozenset(cut for point in points for cut in enumerate(point))

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Any:
        _, start, view = self.layout(move)
        for part in self.operands if self.is_chain and view.flags.c_contiguous else ():
            if 0 <= start <= part.size - view.size:  # it lies within one part
                return part.reshape(-1)[start : start + view.size].reshape(view.shape)
            start -= part.size
        return super().moved(move)

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        if (index := unravelled(at, self.shape, extents)) is None:
            return None
        low, high = zip(*[bounds(along, extents) for along in index], strict=True)
        found = []
        for i in ((self.corners <= high) & (self.ends > low)).all(1).nonzero()[0].tolist():
            x, corner = self.operands[i], self.corners[i].tolist()
            if any(map(lt, low, corner)) or any(map(ge, high, self.ends[i].tolist())):
                return None
            strides = strides_of(x.shape)
            found.append((x, ravelled(index, -sum(map(mul, corner, strides)), strides)))
        return found

    def cuts(self, inner: list[Cuts]) -> Cuts:
        moved = zip(inner, self.corners.tolist(), strict=True)
        return self.edges.union(*[[(i, at + corner[i]) for i, at in own] for own, corner in moved])


class Term(NamedTuple):
    """Values to add into an Accumulation, at a strided view displaced by an optional `shift`."""

    values: Lazy
    start: int
    strides: Sequence[int]
    shift: Lazy | None


class Accumulation(Lazy):
    """A reduction over a long axis, or a scatter. It is always in memory."""

    def __init__(self, ufunc: np.ufunc, shape: Shape, terms: list[Term]) -> None:
        first = terms[0].values
        neutral = (
            -np.inf if ufunc is np.maximum else np.inf if ufunc is np.minimum else ufunc.identity
        )
        self.ufunc, self.terms, self.neutral = ufunc, terms, neutral
        self.initial = first.constant(neutral, first.dtype).broadcast_to(shape)
        read = [x for term in terms for x in (term.values, term.shift) if x is not None]
        super().__init__(first.program, shape, first.dtype, [self.initial, *read])


class Call(Lazy):
    """A call of one of NumPy's loops over matrices, or of another kernel, on arrays in memory."""

    def __init__(
        self, function: Any, layouts: list[Layout], shapes: Sequence[Shape], dtype: np.dtype
    ) -> None:
        sources = [x.source for x in layouts]
        super().__init__(sources[0].program, (), INTEGER, sources)  # its value is the call's status
        self.function, self.layouts = function, layouts
        self.results = [Given(self.program, shape, dtype, [self]) for shape in shapes]
