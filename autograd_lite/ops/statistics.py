"""Weighted means, variances, covariances and correlations."""

from __future__ import annotations

import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ..core.support.hints import Array, Axis, Operand, Operation
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .declaring import elementwise, float_type, from_the_end, ndim_of
from .indexing import ARRAY, embed
from .reductions import count_of, masked, skipping_nans, sum_
from .reductions import mean as mean_of
from .shapes import astype, broadcast, reshaped, with_dtype


@implements(np.average)
def average(
    a: Operand,
    axis: Axis = None,
    weights: Operand | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array | tuple[Array, Array]:
    a = as_operand(a)
    if weights is None:
        out, scale = mean_of(a, axis, keepdims=keepdims), count_of(a, axis)
    else:
        weights = _aligned(as_operand(weights), a, axis)
        weights = astype(weights, np.result_type(a, weights, 1.0))
        scale = sum_(weights, axis, keepdims=keepdims)
        if np.any(scale == 0):
            raise ZeroDivisionError("np.average needs weights whose sum is not zero.")
        out = sum_(a * weights, axis, keepdims=keepdims) / scale
    return (out, broadcast(astype(scale, out.dtype), shape=out.shape)) if returned else out


def _aligned(weights: Array, a: Array, axis: Axis) -> Array:
    """Weights that have the shape of `a`, or of its averaged axes, ready to broadcast."""
    shape = shape_of(a)
    if shape_of(weights) == shape:
        return weights
    axes = () if axis is None else normalize_axis_tuple(axis, len(shape))
    if axis is None or shape_of(weights) != tuple(shape[i] for i in axes):
        raise (TypeError if axis is None else ValueError)(
            f"np.average needs weights of the data's shape {shape}, or of its shape along `axis`, "
            f"but got {shape_of(weights)} with axis={axis}."
        )
    weights = np.transpose(weights, np.argsort(axes))
    return reshaped(weights, shape=tuple(n if i in axes else 1 for i, n in enumerate(shape)))


def _deviations(
    a: Array, axis: Axis, where: Array | None = None, mean: Array | None = None
) -> Array:
    centre = mean_of(a, axis, keepdims=True, where=where) if mean is None else as_operand(mean)
    return masked(a - centre, where, 0)


def _dispersion(root: bool, no_freedom: float = 0.0) -> Operation:
    """`np.var`, or with `root`, `np.std`. It divides by `no_freedom` if `ddof` leaves none."""

    def dispersion(
        a: Operand,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Array | None = None,
        mean: Array | None = None,
        correction: float | None = None,
    ) -> Array:
        if correction is not None and ddof != 0:
            raise ValueError("Pass ddof or correction, which mean the same, but not both.")
        a = with_dtype(a, dtype)
        left = count_of(a, axis, keepdims, where) - (ddof if correction is None else correction)
        freedom = astype(np.where(left > 0, left, no_freedom), float_type(a))
        deviations = _deviations(a, axis, where, mean)
        if not root:
            return sum_(np.square(deviations), axis, keepdims=keepdims) / freedom
        if mean is None:  # the mean's rounding error would give constant data a nonzero gradient
            deviations = _deviations(deviations, axis, where)
        length = np.linalg.vector_norm(deviations, axis=from_the_end(axis, a), keepdims=keepdims)
        return length / np.sqrt(freedom)

    return dispersion


implements(np.var)(_dispersion(root=False))
implements(np.std)(_dispersion(root=True))
implements(np.nanvar)(skipping_nans(_dispersion(root=False, no_freedom=np.nan)))
implements(np.nanstd)(skipping_nans(_dispersion(root=True, no_freedom=np.nan)))


def _variables(m: Operand, y: Operand | None, rowvar: bool, dtype: DTypeLike | None) -> Array:
    """The data of `cov` or `corrcoef`, with one row for each variable."""
    blocks: list[Array] = []
    for block in (m,) if y is None else (m, y):
        block = astype(block, dtype or float)
        if block.ndim > 2:
            raise ValueError(f"Covariances need at most two axes, but got the shape {block.shape}.")
        by_row = rowvar or block.ndim < 2 or (blocks and len(block) == 1)
        blocks.append(block if by_row else block.T)
    return np.vstack(blocks)


def _observation_weights(weights: Operand | None, name: str, count: int) -> Array:
    weights = np.ones(count) if weights is None else astype(weights, float)
    if weights.shape != (count,) or np.any(weights < 0):
        raise ValueError(
            f"np.cov needs {name} of shape ({count},), none negative. Got shape {weights.shape}."
        )
    if name == "fweights" and np.any(weights != np.rint(weights)):
        raise TypeError("np.cov needs whole numbers as fweights. Use aweights for others.")
    return weights


@implements(np.cov)
def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    rows = _variables(m, y, rowvar, dtype)
    count, ddof = rows.shape[1], int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = centred = _deviations(rows, 1)
        freedom = count - ddof
    else:
        reliability = _observation_weights(aweights, "aweights", count)
        weights = _observation_weights(fweights, "fweights", count) * reliability
        centred = rows - average(rows, 1, weights, keepdims=True)
        weighted = centred * weights
        freedom = sum_(weights) - ddof * sum_(weights * reliability) / sum_(weights)
    return np.squeeze(astype(centred @ weighted.T / np.maximum(freedom, 0), rows.dtype))


# Only rounding takes a correlation past 1, so this clip leaves the gradient as it is.
_trimmed = elementwise("trimmed", lambda x: np.clip(x, -1, 1), lambda g, out, x: g, linear=True)


@implements(np.corrcoef)
def corrcoef(
    x: Operand, y: Operand | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    centred = _deviations(_deviations(_variables(x, y, rowvar, dtype), 1), 1)
    unit = centred / np.linalg.vector_norm(centred, axis=1, keepdims=True)
    return np.squeeze(_trimmed(unit @ unit.T) if unit.size else unit @ unit.T * np.nan)


@implements(np.bincount)
def bincount(x: Operand, weights: Operand | None = None, minlength: int = 0) -> Array:
    x = as_operand(x)
    if ndim_of(x) != 1 or x.dtype.kind not in "iub" or np.any(x < 0):
        raise ValueError("np.bincount needs a flat array of integers, none negative, as its bins.")
    values = np.ones(x.shape, int) if weights is None else astype(weights, float)
    if values.shape != x.shape:
        raise ValueError(f"np.bincount needs weights of shape {x.shape}, but got {values.shape}.")
    bins = astype(x, int)
    length = max(operator.index(np.max(bins)) + 1 if x.size else 0, minlength)  # a guard, if traced
    return embed(values, bins, keys=(((ARRAY,), 0),), shape=(length,), dtype=values.dtype)
