"""Sums, means and extremes over axes, and helpers for all reductions."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..core.primitive import declare
from ..core.support.hints import Array, Axes, Axis, Operand, Operation, Shape
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import FUNCTIONS, implements
from ..core.support.saved_values import SMALL
from .declaring import batch_of, float_type, from_the_end, movement, ndim_of
from .shapes import astype, broadcast, reshaped, transpose, with_dtype


def kept_shape(x: Array, axes: Axes) -> Shape:
    """The shape of `x`, with length 1 along the reduced axes."""
    shape = list(shape_of(x))
    for i in axes:
        shape[i] = 1
    return tuple(shape)


def spread(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    """A reduction's cotangent with the reduced axes back, as length 1, ready to broadcast."""
    if keepdims or not shape_of(g):
        return g
    return reshaped(g, shape=batch_of(g, out) + kept_shape(x, axis))


def whole_slices(live: Array, out: Array, *operands: Array, axis: Axes, **params: object) -> Array:
    """The `reach` of an operation in which each result depends on its whole slice along `axis`."""
    return np.any(live, axis=axis, keepdims=True)


def gathered(a: Array, axis: Axis) -> Array:
    """`a` with the axes to be reduced merged into one, which comes last."""
    reduced = from_the_end(axis, a)
    if reduced == (-1,):
        return a
    kept = [i for i in range(-ndim_of(a), 0) if i not in reduced]
    moved = transpose(a, (*kept, *reduced))
    return reshaped(moved, shape=(*moved.shape[: len(kept)], count_of(a, axis)))


def with_kept_axes(out: Array, a: Array, axis: Axis, keepdims: bool) -> Array:
    """A reduction of `gathered(a, axis)`, in the shape that `keepdims` asks for."""
    if not keepdims:
        return out
    reduced = from_the_end(axis, a)
    leading = shape_of(out)[: ndim_of(out) - ndim_of(a) + len(reduced)]
    kept = reshaped(out, shape=leading + kept_shape(a, reduced))
    return kept if shape_of(out) else astype(kept, np.result_type(a, out))  # a Value is float64


def masked(a: Operand, where: Array | None, filler: ArrayLike) -> Array:
    """`a` with `filler` at the elements that a reduction's `where` leaves out."""
    a = as_operand(a)
    return a if where is None else np.where(broadcast(where, shape=shape_of(a)), a, filler)


def _sum_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    if type(g) is np.float64 and type(x) is np.ndarray and x.size < SMALL:  # quicker than a view
        gradient = np.empty_like(x)
        gradient.fill(g)
        return gradient
    return broadcast(spread(g, out, x, axis, keepdims), shape=batch_of(g, out) + shape_of(x))


total = movement(
    "sum",
    lambda x, axis, keepdims: np.add.reduce(x, axis, keepdims=keepdims),
    _sum_rule,
    algebra="sums",
    acts_on="axis",
)


@implements(np.sum)
def sum_(
    a: Operand,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: Array | None = None,
) -> Array:
    a = as_operand(a) if where is None else masked(a, where, 0)
    if dtype is not None:
        a = astype(a, dtype)
    axes = tuple(range(-getattr(a, "ndim", 0), 0)) if axis is None else from_the_end(axis, a)
    out = total(a, axis=axes, keepdims=bool(keepdims))
    return out if initial is None else out + astype(initial, np.result_type(out))


def count_of(
    a: Array, axis: Axis, keepdims: bool = False, where: Array | None = None
) -> Array | int:
    """How many elements enter each result of a reduction."""
    if where is not None:
        counts = sum_(broadcast(where, shape=shape_of(a)), axis, keepdims=keepdims)
        return astype(counts, float_type(a))
    return math.prod(map(shape_of(a).__getitem__, from_the_end(axis, a)))


@implements(np.mean)
def mean(
    a: Operand,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array:
    a = with_dtype(a, dtype)
    return sum_(a, axis, keepdims=keepdims, where=where) / count_of(a, axis, keepdims, where)


def _extreme_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    # If a slice has a NaN, nothing equals its result, so its whole gradient is inf * 0, or NaN.
    hits = (x == spread(out, out, x, axis, keepdims)) * 1.0
    return spread(g, out, x, axis, keepdims) / total(hits, axis=axis, keepdims=True) * hits


def _extreme_reach(live: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    extreme = spread(out, out, x, axis, keepdims)
    hits = np.logical_or(x == extreme, np.isnan(extreme))
    return np.logical_and(spread(live, out, x, axis, keepdims), hits)


def _extreme(name: str, pairwise: np.ufunc, loser: float) -> tuple[Operation, Operation]:
    """`np.max` and `np.nanmax`, or the same for the minimum. Any number beats `loser`."""
    primitive = declare(
        name,
        lambda x, axis, keepdims: pairwise.reduce(x, axis, keepdims=keepdims),
        _extreme_rule,
        selects="by value",
        reach=(_extreme_reach,),
        acts_on="axis",
    )

    def reduce(
        a: Array,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        initial: float | None = None,
        where: Array | None = None,
    ) -> Array:
        a = as_operand(a)
        if initial is None:
            if where is not None:
                raise ValueError(f"np.{name} with `where` needs `initial`, for an empty selection.")
            return primitive(a, axis=from_the_end(axis, a), keepdims=bool(keepdims))
        dtype = np.result_type(a)
        rows = gathered(masked(a, where, loser if dtype.kind == "f" else initial), axis)
        first = broadcast(astype(initial, dtype), shape=(*rows.shape[:-1], 1))
        rows = np.concatenate([first, rows], -1)  # so that `initial` counts in a tie
        return with_kept_axes(primitive(rows, axis=(-1,), keepdims=False), a, axis, keepdims)

    @functools.wraps(reduce)
    def skip_nans(
        a: Array, axis: Axis = None, *, where: Array | None = None, **options: Any
    ) -> Array:
        if options.get("initial") is not None:
            where = not_nan(a, where)
        elif a.dtype.kind == "f":  # a slice that is all NaN stays so
            present = not_nan(a)
            ignored = np.logical_xor(present, np.any(present, axis, keepdims=True))
            a = np.where(ignored, loser, a)
        return reduce(a, axis, where=where, **options)

    return reduce, skip_nans


max_, nanmax = _extreme("max", np.maximum, -np.inf)
min_, nanmin = _extreme("min", np.minimum, np.inf)
FUNCTIONS.update({np.max: max_, np.amax: max_, np.nanmax: nanmax})
FUNCTIONS.update({np.min: min_, np.amin: min_, np.nanmin: nanmin})


@implements(np.ptp)
def ptp(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return max_(a, axis, keepdims=keepdims) - min_(a, axis, keepdims=keepdims)


def not_nan(a: Operand, where: Array | None = None) -> Array:
    """A mask of the elements of `a` that are not NaN, and that `where` selects."""
    present = np.logical_not(np.isnan(as_operand(a)))
    return present if where is None else np.logical_and(present, where)


def skipping_nans(reduce: Operation) -> Operation:
    """The version of a reduction that leaves NaNs out, as `where` would."""

    @functools.wraps(reduce)
    def call(a: Array, *args: Array, where: Array | None = None, **options: object) -> Array:
        return reduce(a, *args, where=not_nan(a, where), **options)

    return call


implements(np.nansum)(skipping_nans(sum_))
implements(np.nanmean)(skipping_nans(mean))
