"""Joining several nodes into one, and splitting one into several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..core.support.hints import Array, Integers, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .declaring import movement, ndim_of
from .indexing import index
from .products import column
from .shapes import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    fixed,
    moveaxis,
    ravel,
    with_dtype,
    with_shape,
)


def _stack(*parts: Array, axis: int) -> np.ndarray:
    numbers = not any(map(shape_of, parts))
    return np.array(parts) if numbers else np.stack(parts, axis)


def _stack_rule(g: Array, out: Array, *parts: Array, axis: int) -> list[Array]:
    return [index(g, key=(i,), leading=ndim_of(g) + axis) for i in range(len(parts))]


def _concatenate_rule(g: Array, out: Array, *parts: Array, axis: int) -> list[Array]:
    edges = accumulate((shape_of(part)[axis] for part in parts), initial=0)
    return [index(g, key=(slice(*span),), leading=ndim_of(g) + axis) for span in pairwise(edges)]


stacked = movement("stack", _stack, joint=_stack_rule, algebra="moves", acts_on="axis")
concatenated = movement(
    "concatenate",
    lambda *parts, axis: np.concatenate(parts, axis),
    joint=_concatenate_rule,
    algebra="moves",
    acts_on="axis",
)


@implements(np.stack)
def stack(arrays: Iterable[Operand], axis: int = 0, *, dtype: DTypeLike | None = None) -> Array:
    parts = list(map(as_operand, arrays))
    ndim = ndim_of(parts[0]) + 1
    return with_dtype(stacked(*parts, axis=normalize_axis_index(axis, ndim) - ndim), dtype)


@implements(np.concatenate)
def concatenate(
    arrays: Iterable[Operand], axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    parts = list(map(as_operand, arrays))
    if axis is None:
        parts, axis = list(map(ravel, parts)), 0
    ndim = ndim_of(parts[0])
    if ndim == 0:
        raise ValueError("np.concatenate needs parts with axes. Join numbers with np.stack.")
    return with_dtype(concatenated(*parts, axis=normalize_axis_index(axis, ndim) - ndim), dtype)


@implements(np.hstack)
def hstack(tup: Iterable[Operand], *, dtype: DTypeLike | None = None) -> Array:
    parts = list(map(atleast_1d, tup))
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def vstack(tup: Iterable[Operand], *, dtype: DTypeLike | None = None) -> Array:
    return concatenate(map(atleast_2d, tup), 0, dtype=dtype)


@implements(np.dstack)
def dstack(tup: Iterable[Operand]) -> Array:
    return concatenate(map(atleast_3d, tup), 2)


@implements(np.column_stack)
def column_stack(tup: Iterable[Operand]) -> Array:
    parts = map(atleast_1d, tup)
    return concatenate([x if x.ndim > 1 else column(x) for x in parts], 1)


@implements(np.append)
def append(arr: Operand, values: Operand, axis: int | None = None) -> Array:
    return concatenate([arr, values], axis)


@implements(np.block)
def block(arrays: Operand) -> Array:
    def outline(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(outline, x))
        return np.broadcast_to(False, shape_of(as_operand(x)))

    def joined(x: Operand) -> tuple[Array, int]:
        """The joined block, and how deeply its lists nest."""
        if type(x) is not list:
            x = as_operand(x)
            return with_shape(x, (1,) * (ndim - ndim_of(x)) + shape_of(x)), 0
        parts, depths = zip(*map(joined, x), strict=True)
        return concatenate(parts, -1 - depths[0]), depths[0] + 1

    ndim = np.block(outline(arrays)).ndim  # NumPy also checks the nesting
    return joined(arrays)[0]


def _splitter(function: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    def pieces(ary: Array, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
        ary = as_operand(ary)
        axis = normalize_axis_index(axis, ndim_of(ary))
        runs = function(np.arange(ary.shape[axis]), fixed(indices_or_sections))
        spans = [slice(int(run[0]), int(run[-1]) + 1) if run.size else slice(0) for run in runs]
        return [index(ary, key=(span,), leading=axis) for span in spans]

    return implements(function)(pieces)


split, array_split = map(_splitter, (np.split, np.array_split))


@implements(np.hsplit)
def hsplit(ary: Array, indices_or_sections: Integers) -> list[Array]:
    return split(ary, indices_or_sections, 1 if ndim_of(ary) > 1 else 0)


@implements(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Integers) -> list[Array]:
    if ndim_of(ary) < 2:
        raise ValueError("np.vsplit needs two or more axes. Use np.split for a vector.")
    return split(ary, indices_or_sections, 0)


implements(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))

if hasattr(np, "unstack"):  # NumPy 2.1

    @implements(np.unstack)
    def unstack(x: Array, *, axis: int = 0) -> tuple[Array, ...]:
        return tuple(moveaxis(x, axis, 0))
