"""The arrays of a kernel. Each only says how any one of its elements is computed.

Which of them are ever held in memory is for schedule.py to decide.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...core.support.hints import Shape
from ..routines import routine
from ..symbolic import (
    BOOL,
    FLOAT,
    INTEGER,
    Symbolic,
    Unsupported,
    outer_products,
    per_matrix,
    reduce,
)
from .positions import (
    LONG,
    Cuts,
    Position,
    bounds,
    jumping_axes,
    loop_axes,
    ravelled,
    strides_of,
    unravelled,
)

Reads = list[tuple["Lazy", Position]]
_EXACT_IN_LLVM = {np.add, np.subtract, np.multiply}  # on integers, unless they overflow
_COMPARISONS = {np.less, np.less_equal, np.equal, np.not_equal}
# Multiplications in one matrix product, from which BLAS repays its call; and with a vector.
_BLAS_PRODUCT, _BLAS_VECTOR = 2048, 32_768
_LONG_RUN = 16  # elements along an axis, from which a sum's loops are reordered for it
_FACTORS_DEEP = 4  # products in which a sum looks for a common factor


class Program:
    """The arrays of one kernel, each after its operands; and what must hold of them."""

    def __init__(self) -> None:
        self.arrays: list[Lazy] = []
        self.required: list[Lazy] = []
        self.known: dict[object, Any] = {}  # by what they compute
        self.outlines = np.empty(0, np.int8)  # never touched: only the layouts of its views matter


class Lazy(Symbolic):
    """An array that is computed element by element, wherever one is needed."""

    longest_chain, written_out = 32, 4
    edges: Cuts = frozenset()  # its own cuts, within which `reads` always has an answer

    def __init__(
        self, program: Program, shape: Shape, dtype: np.dtype, operands: Sequence[Lazy] = ()
    ) -> None:
        super().__init__(tuple(shape), dtype)
        usual = dtype.isnative and dtype.kind in "fiub" and dtype.char not in "eg"
        if not usual or (dtype.kind == "u" and dtype.itemsize == 8):
            raise Unsupported
        self.program, self.operands = program, operands
        self.jumps = jumping_axes(self.shape)  # along which what it reads lies far apart
        program.arrays.append(self)

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        """The elements that one of its own is made of; or None if they differ within the loops."""
        return [(x, at) for x in self.operands]

    def cuts(self, inner: list[Cuts]) -> Cuts:
        """Where its elements begin to be made in another way, given the same for its operands."""
        return frozenset()

    def astype(self, dtype: np.dtype) -> Lazy:
        """The same numbers in another type."""
        return self if dtype == self.dtype else self._map(np.astype, [self], dtype)

    def _map(self, function: object, operands: Sequence[Lazy], dtype: np.dtype) -> Lazy:
        shapes = {x.shape for x in operands}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        key = function, dtype, *map(id, operands)
        if key not in self.program.known:
            operands = [x if x.shape == shape else x._stretched(shape) for x in operands]
            self.program.known[key] = Map(function, operands, dtype)
        return self.program.known[key]

    def _stretched(self, shape: Shape) -> Lazy:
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
        """The array that owns its elements, and a NumPy view whose bytes lie as those do."""
        return self, self._bytes

    @functools.cached_property
    def _bytes(self) -> np.ndarray:
        if self.program.outlines.size < self.size:
            self.program.outlines = np.empty(self.size, np.int8)
        return self.program.outlines[: self.size].reshape(self.shape)

    def layout(self, move: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Layout:
        """Where the elements lie that a function gives a view of."""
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
        corners = [(0,) * len(before) + (edge,) + (0,) * len(after) for edge in edges]
        patches = [(x.astype(dtype), at) for x, at in zip(parts, corners, strict=False) if x.size]
        whole = Patches(self.program, (*before, edges[-1], *after), dtype, patches)
        whole.is_chain = math.prod(before) == 1
        return whole

    def reduced(self, ufunc: np.ufunc, axes: Shape) -> Lazy:
        x = self.astype(INTEGER) if ufunc is np.add and self.dtype.kind != "f" else self
        if x.dtype.kind != "f" and ufunc in (np.maximum, np.minimum):
            raise Unsupported
        kept = tuple([1 if i in axes else n for i, n in enumerate(x.shape)])
        if x.size < LONG * math.prod(kept) or max(x.shape) < LONG >= x.size // 2:
            keys = itertools.product(*[range(x.shape[i]) for i in axes])
            return functools.reduce(
                ufunc, [x._at(dict(zip(axes, key, strict=True))) for key in keys]
            )
        rest, factor = x._factored(axes, _FACTORS_DEEP * (ufunc is np.add and x.dtype.kind == "f"))
        if rest is None or factor is None:
            return x._accumulated(ufunc, axes, kept)
        total, info = rest._accumulated(ufunc, axes, kept), np.finfo(x.dtype)
        # Without their factor, the terms might have left the range of floats.
        kept_digits = (abs(total) > info.tiny / info.eps) | (abs(factor) < 2.0**20)
        (np.isfinite(total * factor) & kept_digits).require()
        return total * factor

    def _accumulated(self, ufunc: np.ufunc, axes: Shape, kept: Shape) -> Any:
        if (key := (ufunc, axes, id(self))) not in self.program.known:
            order = self._order_of_loops()
            x: Any = np.transpose(self, order)
            # Along an outer loop, a sum goes one by one into memory, where NumPy's may be pairwise.
            outer = ufunc is np.add and not {order[i] for i in loop_axes(x.shape)[-1:]} & {*axes}
            x = x.astype(FLOAT) if outer and x.dtype.kind == "f" else x
            strides = [0 if i in axes else strides_of(kept)[i] for i in order]
            self.program.known[key] = Accumulation(ufunc, kept, [Term(x, 0, strides, None)])
        return self.program.known[key].astype(self.dtype)

    def _order_of_loops(self) -> list[int]:
        """Its axes, with a long one moved last if memory is read in order along that alone."""
        order, inner = list(range(self.ndim)), loop_axes(self.shape)[-1:]
        runs = [i for i in order if self.shape[i] >= _LONG_RUN and i not in self.jumps]
        if inner and runs and self.jumps.issuperset(inner):
            order.append(order.pop(runs[-1]))
        return order

    def _factored(self, axes: Shape, depth: int) -> tuple[Any, Any]:
        """It as a product of what varies along these axes and what does not. None stands for 1."""
        if not any(self.outline()[1].strides[i] for i in axes if self.shape[i] > 1):
            return None, self._at(dict.fromkeys(axes, 0))
        if not (depth and isinstance(self, Map) and self.function in (np.multiply, np.divide)):
            return self, None
        function: Any = self.function
        left, right = (x._factored(axes, depth - 1) for x in self.operands)
        if left[1] is None and right[1] is None:
            return self, None
        rest, factor = (_combined(function, x, y) for x, y in zip(left, right, strict=True))
        if right[1] is not None and factor is not right[1]:  # it is new, and so may underflow
            is_zero = np.logical_or(right[1] == 0, left[1] is not None and left[1] == 0)
            (is_zero | (abs(factor) >= np.finfo(self.dtype).tiny)).require()
        return rest, factor

    def _at(self, index: dict[int, int]) -> Any:
        """The slice at these positions along some axes, which it keeps."""
        key = [
            slice(index[i], index[i] + 1) if i in index else slice(None) for i in range(self.ndim)
        ]
        return self[tuple(key)]

    def times(self, other: Any) -> Any:
        (rows, inner), columns = self.shape[-2:], other.shape[-1]
        dtype = np.result_type(self.dtype, other.dtype)
        a, b = self.astype(dtype), other.astype(dtype)
        most = _BLAS_VECTOR if 1 in (rows, columns) else _BLAS_PRODUCT
        if min(inner, rows * columns // 4) > LONG // 2 and rows * inner * columns > most:
            return per_matrix(np.matmul, [a, b], [(rows, columns)])[0]
        if inner < LONG:
            return functools.reduce(np.add, outer_products(a, b))
        return np.sum(a[..., None] * b[..., None, :, :], -2)

    def by_routine(self, ufunc: np.ufunc, operands: list[Any], shapes: list[Shape]) -> list[Any]:
        addresses = routine(ufunc, *[self.dtype] * ufunc.nargs)
        if addresses is None:
            raise Unsupported
        layouts = [x.in_memory(_suits_blas) for x in operands]
        return Call(ufunc, layouts, shapes, self.dtype).results

    def in_memory(
        self, suits: Callable[[np.ndarray], bool] = lambda x: x.flags.c_contiguous
    ) -> Layout:
        """Where a call finds its elements: in the array that it is a view of, if that suits."""
        source, _, view = layout = self.layout()
        is_there = isinstance(source, (Given, Accumulation)) or 2 * view.size > source.size
        return layout if is_there and suits(view) else Layout(self, 0, self._bytes)

    def require(self) -> None:
        self.program.required.append(reduce(np.logical_and, self, None))


def offset_of(view: np.ndarray, whole: np.ndarray) -> int:
    """How many bytes into an array a view begins."""
    return view.__array_interface__["data"][0] - whole.__array_interface__["data"][0]


def _combined(function: np.ufunc, x: Any, y: Any) -> Any:
    """A product or a quotient, in which None stands for 1."""
    if y is None or (x is None and function is np.multiply):
        return x if y is None else y
    return function(1.0 if x is None else x, y)


def _broadcast_strides(x: np.ndarray, ndim: int) -> list[int]:
    own = [stride if n > 1 else 0 for stride, n in zip(x.strides, x.shape, strict=True)]
    return [0] * (ndim - x.ndim) + own


def _suits_blas(matrices: np.ndarray) -> bool:
    (rows, columns), (down, across) = matrices.shape[-2:], matrices.strides[-2:]
    by_rows = (across == 1 or columns == 1) and (down >= columns or rows == 1)
    return by_rows or (down == 1 and across >= rows)


class Layout(NamedTuple):
    """Elements of `source`: the first at position `start`, and the others as `view`'s bytes lie."""

    source: Lazy
    start: int
    view: np.ndarray

    @property
    def is_whole(self) -> bool:
        """Whether they are all of its elements, in their order."""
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
    """One that is in memory before any loop reads it: an argument, a constant or a result."""

    numbers: np.ndarray | None = None  # of a constant


def constant(program: Program, numbers: np.ndarray) -> Lazy:
    """A constant. One that is the same all along an axis, as a seed is, keeps a single slice."""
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
    return given if kept is numbers else given._stretched(numbers.shape)


class Map(Lazy):
    """A ufunc, `np.where` or `np.astype`, of operands that have its own shape."""

    def __init__(self, function: object, operands: Sequence[Lazy], dtype: np.dtype) -> None:
        super().__init__(operands[0].program, operands[0].shape, dtype, operands)
        self.function, self.jumps = function, frozenset().union(*[x.jumps for x in operands])

    def cuts(self, inner: list[Cuts]) -> Cuts:
        return frozenset().union(*inner)


class View(Lazy):
    """A slice, a transpose, a broadcast or a reshape."""

    def __init__(self, layout: Layout) -> None:
        source = layout.source
        super().__init__(source.program, layout.view.shape, source.dtype, [source])
        self.where, own = layout, enumerate(strides_of(source.shape))
        far = {stride: i in source.jumps for i, stride in own if source.shape[i] > 1}
        strides = enumerate(map(abs, layout.view.strides))
        self.jumps = frozenset(i for i, stride in strides if far.get(stride, stride >= LONG))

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
    """A view of an array in memory, each element of which is moved on by that of `shift`."""

    def __init__(self, layout: Layout, shift: Lazy) -> None:
        source = layout.source
        super().__init__(source.program, shift.shape, source.dtype, [shift, source])
        self.where = layout

    def reads(self, at: Position, extents: Shape) -> Reads | None:
        return self.where.position(at, extents) and [(self.operands[0], at)]  # type: ignore[return-value]


class Patches(Lazy):
    """Zeros, with arrays added in, each from its own corner on. Joining arrays is a case of it."""

    is_chain = False  # whether the patches' elements simply follow each other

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
            if any(
                a < c or b >= c + n for a, b, c, n in zip(low, high, corner, x.shape, strict=True)
            ):
                return None
            strides = strides_of(x.shape)
            found.append((x, ravelled(index, -sum(map(mul, corner, strides)), strides)))
        return found

    def cuts(self, inner: list[Cuts]) -> Cuts:
        moved = zip(inner, self.corners.tolist(), strict=True)
        return self.edges.union(*[[(i, at + corner[i]) for i, at in own] for own, corner in moved])


class Term(NamedTuple):
    """Elements to accumulate, and where: as for a view of the result, moved on by any `shift`."""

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
        self.initial = first.constant(neutral, first.dtype)._stretched(shape)
        read = [x for term in terms for x in (term.values, term.shift) if x is not None]
        super().__init__(first.program, shape, first.dtype, [self.initial, *read])


class Call(Lazy):
    """A call of one of NumPy's loops over matrices, or of another kernel, on arrays in memory."""

    def __init__(
        self, function: Any, layouts: list[Layout], shapes: Sequence[Shape], dtype: np.dtype
    ) -> None:
        sources = [x.source for x in layouts]
        super().__init__(sources[0].program, (), INTEGER, sources)  # its own number is its status
        self.function, self.layouts = function, layouts
        self.results = [Given(self.program, shape, dtype, [self]) for shape in shapes]
