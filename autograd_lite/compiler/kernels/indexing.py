"""`x[key]` and its derivative, as views, patches, gathers and scatters."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...core.support.hints import Shape
from ...ops.indexing import ARRAY, Key, place_of_indices
from ..symbolic import INTEGER, Unsupported, stack, where
from .arrays import Accumulation, Gather, Lazy, Patches, Term, offset_of
from .positions import LONG, count_boxes

_MOST_BOXES = 64  # with this many boxes beyond two for each patch, a scatter is less code


class Selection:
    """A key in the form of ops/indexing.py. Masks become indices, and constants plain arrays."""

    def __init__(self, key: Key, leading: int, arrays: Sequence[Any]) -> None:
        self.leading, self.indices, parts = leading, list[Any](), list[object]()
        supply = iter(arrays)
        for part in key:
            own = _as_indices(next(supply)) if part is ARRAY else []
            parts += [ARRAY] * len(own) or [part]
            self.indices += own
        self.key = tuple(parts)

    def view(self, outline: np.ndarray, index: Sequence[int] = ()) -> np.ndarray:
        """The view for one value of each array index, which is 0 by default."""
        supply = itertools.chain(map(int, index), itertools.repeat(0))
        key: list[Any] = [next(supply) if part is ARRAY else part for part in self.key]
        key[:0] = [slice(None)] * self.leading
        return outline[tuple(key if ... in key else [*key, ...])]

    def place(self, ndim: int) -> int:
        """The axis of the result at which the axes of the array indices begin."""
        return self.leading + place_of_indices(self.key, ndim - self.leading)

    def few(self) -> list[Sequence[int]]:
        """The values of the indices, if they are constant and few enough to unroll; or []."""
        if not self.indices or any(isinstance(x, Lazy) for x in self.indices):
            return []
        together = np.broadcast(*self.indices)
        return list(together) if together.ndim == 1 and together.size < LONG else []

    def gathering(self, outline: np.ndarray, one: Lazy) -> tuple[np.ndarray, Lazy]:
        """The view at index 0 and each element's offset from it, in the result's shape."""
        shift: Any = 0
        for axis, index in zip(self._indexed_axes(outline.ndim), self.indices, strict=True):
            shift = shift + _checked(index, outline.shape[axis]) * outline.strides[axis]
        shift, view, place = one.like(shift, INTEGER), self.view(outline), self.place(outline.ndim)
        shape = view.shape[:place] + shift.shape + view.shape[place:]
        shift = shift[..., *[None] * (view.ndim - place)]
        view = np.expand_dims(view, tuple(range(place, place + len(shape) - view.ndim)))
        return np.broadcast_to(view, shape), np.broadcast_to(shift, shape)  # type: ignore[return-value]

    def _indexed_axes(self, ndim: int) -> Iterator[int]:
        named = sum(part is not None and part is not ... for part in self.key)
        axis = self.leading
        for part in self.key:
            if part is ARRAY:
                yield axis
            axis += ndim - self.leading - named if part is ... else part is not None


def _as_indices(x: Any) -> list[Any]:
    if isinstance(x, Lazy):
        source, start, view = x.layout()
        if source.numbers is not None:
            strides = [stride * source.dtype.itemsize for stride in view.strides]
            x = as_strided(source.numbers.ravel()[start:], view.shape, strides)
    x = x if isinstance(x, Lazy) else np.asarray(x)
    if x.dtype.kind != "b":
        return [x.astype(INTEGER)]
    if isinstance(x, Lazy) or not x.ndim:
        raise Unsupported  # where each element goes depends on the mask before it
    return list(x.nonzero())


def _checked(index: Any, length: int) -> Any:
    """Make an index non-negative. If it is out of range, read element 0 and fall back to NumPy."""
    if not isinstance(index, Lazy):
        return index % length  # the trace has checked it
    inside = (index >= -length) & (index < length)
    inside.require()
    index = where(inside, index, 0)
    return index + where(index < 0, length, 0)


def picked(x: Lazy, selection: Selection) -> Any:
    """`x[key]`."""
    if not selection.indices:
        return x.moved(selection.view)
    if few := selection.few():
        parts = [x.moved(lambda y, index=index: selection.view(y, index)) for index in few]  # type: ignore[misc]
        return stack(parts, selection.place(x.ndim))
    view, shift = selection.gathering(x.outline()[1], x)
    return Gather(x.layout(lambda _: view), shift)


def embedded(parts: list[Any], selections: list[Selection], shape: Shape) -> Any:
    """Zeros, with each part added in at its key."""
    outline, terms = np.empty(shape, np.int8), []

    def add(values: Any, view: np.ndarray, shift: Lazy | None = None) -> None:
        values = np.broadcast_to(values, view.shape)
        terms.append(Term(values, offset_of(view, outline), view.strides, shift))

    for x, selection in zip(parts, selections, strict=True):
        if not selection.indices:
            add(x, selection.view(outline))
        elif (few := selection.few()) and x.ndim > selection.view(outline).ndim:
            rows = np.moveaxis(x, selection.place(len(shape)), 0)
            for i, index in enumerate(few):
                add(rows[i % len(rows)], selection.view(outline, index))
        else:
            add(x, *selection.gathering(outline, x))
    patches = [_as_patch(term, shape) for term in terms]
    if None not in patches:
        whole = Patches(parts[0].program, shape, parts[0].dtype, patches)  # type: ignore[arg-type]
        if count_boxes(shape, whole.edges) <= 2 * len(patches) + _MOST_BOXES:
            return whole
    return Accumulation(np.add, shape, terms)


def _as_patch(term: Term, shape: Shape) -> tuple[Any, Shape] | None:
    """A term's values and their corner, if they fill a box in order; or else None."""
    values, start, strides, shift = term
    if shift is not None or not shape or min(strides, default=0) < 0:
        return None
    end = start + sum(stride * (n - 1) for stride, n in zip(strides, values.shape, strict=True))
    corner, last = np.transpose(np.unravel_index([start, end], shape))
    box = last - corner + 1
    if box.prod() != values.size:
        return None
    return values.reshape(box.tolist()), tuple(corner.tolist())
