"""Sorting, medians and quantiles.

In a median or a quantile, the gradient is split equally among ties, as in `max`. A sort is a
stable permutation, so a smooth function of its result has the right derivatives at every order.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..core.node import Node
from ..core.primitive import Primitive
from ..core.support.hints import Array, Axis, Operation
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .cumulative import along_last
from .declaring import float_type, movement, ndim_of
from .gathering import take_along_axis
from .indexing import getitem
from .reductions import gathered, not_nan, with_kept_axes
from .shapes import astype, reshaped


def _tie_mean(values: Array, keys: Array) -> Array:
    """Average `values` over each run of equal `keys` along the last axis."""
    values, keys = np.broadcast_arrays(values, keys)
    is_first = np.ones(keys.shape, bool)
    is_first[..., 1:] = keys[..., 1:] != keys[..., :-1]
    if is_first.all():
        return values.copy()
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=keys.size)
    sums = np.add.reduceat(values.reshape(-1, keys.size), starts, -1)
    return np.repeat(sums / lengths.astype(sums.dtype), lengths, -1).reshape(values.shape)


tie_mean: Primitive = movement(
    "tie_mean", _tie_mean, lambda g, out, values, keys: tie_mean(g, keys), None, acts_on=1
)
# Sorted values as they are, but with the gradient split equally among ties: `tied(x, x)`.
tied = movement("tied", lambda values, keys: values.copy(), *tie_mean.rules, acts_on=1)


def _picked(rows: Array, columns: Array) -> Array:
    """The given column of each row. `columns` may have extra leading axes."""
    return getitem(rows, (*np.indices(rows.shape[:-1], sparse=True), columns))


def _sorted_rows(rows: Array) -> Array:
    return take_along_axis(rows, np.argsort(rows, -1, kind="stable"))


@implements(np.sort)
def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    if axis is not None and not a.ndim:
        raise np.exceptions.AxisError(axis, 0)
    return along_last(_sorted_rows, a, axis)


def _ranked(a: Array, axis: Axis, skip_nans: bool) -> tuple[Array, Array]:
    """The slices to reduce as sorted float rows, and how many elements count in each."""
    rows = astype(gathered(a, axis), float_type(a))
    if not rows.shape[-1]:  # the quantile of nothing is NaN
        rows = np.concatenate([rows, np.full((*rows.shape[:-1], 1), np.nan, rows.dtype)], -1)
    if skip_nans:
        count = np.maximum(np.sum(not_nan(rows), -1), 1)
    else:
        has_nan = np.any(np.isnan(rows), -1, keepdims=True)  # one NaN makes the gradient NaN too
        rows, count = rows * astype(np.where(has_nan, np.nan, 1.0), rows.dtype), rows.shape[-1]
    ordered = _sorted_rows(rows)
    return tied(ordered, ordered), count


def _median(skip_nans: bool) -> Operation:
    def median(
        a: Array, axis: Axis = None, *, overwrite_input: bool = False, keepdims: bool = False
    ) -> Array:
        rows, count = _ranked(a, axis, skip_nans)
        middle = 0.5 * _picked(rows, (count - 1) // 2) + 0.5 * _picked(rows, count // 2)
        return with_kept_axes(middle, a, axis, keepdims)

    return median


def _interpolated(rows: Array, position: Array, count: Array, dtype: DTypeLike) -> Array:
    """Sorted rows, read at fractional positions."""
    below, above = np.floor(position), np.ceil(position)
    if isinstance(position, Node):  # the derivative by it needs two distinct neighbours
        above = np.minimum(below + 1, count - 1)
        below = np.maximum(above - 1, 0)
    low, high = _picked(rows, astype(below, int)), _picked(rows, astype(above, int))
    weight = astype(position - below, dtype)
    rise = high - low  # measured from the nearer end, as NumPy does
    between = np.where(weight < 0.5, low + rise * weight, high - rise * (1 - weight))
    return between if isinstance(position, Node) else np.where(weight == 0, low, between)


def _quantile(whole: int, skip_nans: bool) -> Operation:
    def quantile(
        a: Array,
        q: Array,
        axis: Axis = None,
        *,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        a, q = as_operand(a), as_operand(q) / whole
        if not np.all(np.logical_and(q >= 0, q <= 1)):
            raise ValueError(f"q must lie between 0 and {whole}.")
        rows, count = _ranked(a, axis, skip_nans)
        dtype = np.result_type(rows, q)
        q = reshaped(astype(q, float), shape=shape_of(q) + (1,) * (ndim_of(rows) - 1))
        if method == "linear":
            position = q * (count - 1)
        elif skip_nans or isinstance(q, Node):
            raise TypeError(
                f"With a node as q, or to skip NaNs, method must be 'linear', but got {method!r}."
            )
        else:  # a quantile of 0, 1, 2, ... is the position at which the method reads
            position = np.quantile(np.arange(float(count)), q.ravel(), method=method)  # type: ignore[call-overload]
            position = position.reshape(q.shape)
        return with_kept_axes(_interpolated(rows, position, count, dtype), a, axis, keepdims)

    return quantile


implements(np.median)(_median(skip_nans=False))
implements(np.nanmedian)(_median(skip_nans=True))
implements(np.quantile)(_quantile(1, skip_nans=False))
implements(np.nanquantile)(_quantile(1, skip_nans=True))
implements(np.percentile)(_quantile(100, skip_nans=False))
implements(np.nanpercentile)(_quantile(100, skip_nans=True))
