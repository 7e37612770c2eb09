"""Norms of vectors and matrices. At 0 their gradient is 0, and higher derivatives are NaN."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...core.detours.nodes import stop_gradient
from ...core.primitive import declare
from ...core.support.hints import Array, Axes, Axis, Operand
from ...core.support.registry import implements
from ..declaring import from_the_end
from ..reductions import kept_shape, spread, total, whole_slices
from ..shapes import astype, moveaxis, squeeze, with_shape
from .matrices import as_floating
from .smoothness import smooth_to, stand_in
from .spectra import svdvals


def _in_range(x: np.ndarray, low: float, high: float) -> bool:
    return bool(low < x < high if x.ndim == 0 else np.all((low < x) & (x < high)))


def _rescaled(x: np.ndarray, axis: Axes) -> tuple[np.ndarray, np.ndarray]:
    """`x` over the power of 2 nearest to its largest element, and that exponent."""
    exponent = np.frexp(np.max(abs(x), axis, keepdims=True, initial=0))[1]
    return np.ldexp(x, -exponent), exponent


def _length(x: Array, axis: Axes, keepdims: Any) -> Array:
    x = np.asarray(x)
    limits = np.finfo(x.dtype)
    with np.errstate(over="ignore", under="ignore"):
        squares = np.add.reduce(x * x, axis, keepdims=keepdims)
        if _in_range(squares, limits.tiny / limits.eps, np.inf):
            return np.sqrt(squares)
        x, exponent = _rescaled(x, axis)
        squares = np.add.reduce(x * x, axis, keepdims=keepdims)
        return np.ldexp(np.sqrt(squares), exponent.reshape(squares.shape))


def _direction(x: Array, length: Array, axis: Axes) -> Array:
    x = np.asarray(x)
    if _in_range(np.asarray(length), np.finfo(x.dtype).tiny, np.inf):
        return x / length
    x = _rescaled(x, axis)[0]
    length = _length(x, axis, keepdims=True)
    return x / np.where(length == 0, 1, length)


def _direction_rule(g: Array, out: Array, x: Array, length: Array, axis: Axes) -> Array:
    across = g - out * total(g * out, axis=axis, keepdims=True)
    return across / np.where(length == 0, np.nan, length)


def _length_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    unit = direction(x, spread(out, out, x, axis, keepdims), axis=axis)
    return spread(g, out, x, axis, keepdims) * unit


length = declare("norm", _length, _length_rule, reach=(spread,), acts_on="axis")
direction = declare(
    "direction",
    _direction,
    _direction_rule,
    None,
    reach=(whole_slices,),
    acts_on="axis",
)


def _extreme(sizes: Array, axis: Axis, largest: bool) -> Array:
    if largest and not sizes.size:
        return np.sum(sizes, axis, keepdims=True)
    return (np.max if largest else np.min)(sizes, axis, keepdims=True)


def _p_norm(x: Array, p: float, axis: Axes) -> Array:
    """The p-norm over `axis`, with the reduced axes kept."""
    sizes = abs(x)
    if p == 1 or (not x.size and p > 0):
        return np.sum(sizes, axis, keepdims=True)
    extreme = _extreme(sizes, axis, largest=p > 0)
    if math.isinf(p):
        return extreme
    # Dividing by the element that dominates keeps the powers in range.
    regular = np.logical_and(extreme > 0, extreme < np.inf)
    scale = stop_gradient(np.where(regular, extreme, 1.0))
    ratios = np.where(regular, x if p % 2 == 0 else sizes, 1.0) / scale  # even powers have no kink
    return np.where(regular, scale * np.sum(ratios**p, axis, keepdims=True) ** (1 / p), extreme)


def _spectral_norm(x: Array, order: float | str) -> Array:
    """A norm from the singular values. Ties split the gradient equally, and zeros get none."""
    s = svdvals(x)
    numbers = stop_gradient(s)
    rounding = numbers[..., :1] * (8 * math.sqrt(max(x.shape[-2:])) * np.finfo(x.dtype).eps)
    if order == "nuc":
        return np.sum(stand_in(s * (numbers > rounding), numbers), -1, keepdims=True)
    extreme = _extreme(numbers, -1, largest=order == 2)
    tied = abs(numbers - extreme) <= rounding
    weights = (extreme > rounding) / np.maximum(np.sum(tied, -1, keepdims=True), 1)
    return stand_in(np.sum(np.where(tied, s, 0.0) * weights, -1, keepdims=True), extreme)


def _reduced(norm: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    """A norm in its final shape, with NaN as its higher derivatives at 0."""
    norm = with_shape(smooth_to(norm, np.where(norm == 0, 1, np.inf)), kept_shape(x, axis))
    return norm if keepdims else squeeze(norm, axis)


@implements(np.linalg.vector_norm)
def vector_norm(
    x: Operand, *, axis: Axis = None, keepdims: bool = False, ord: float | str | None = 2
) -> Array:
    if isinstance(ord, str):
        raise ValueError(f"A vector norm's ord must be a number, but got {ord!r}.")
    x = as_floating(x)
    axis = from_the_end(axis, x)
    if ord is None or ord == 2:
        return length(x, axis=axis, keepdims=bool(keepdims))
    if ord == 0:
        return total(astype(x != 0, x.dtype), axis=axis, keepdims=bool(keepdims))
    if not isinstance(ord, (int, float, np.number)):
        raise TypeError(
            f"A norm's ord must be a plain number, but got {type(ord).__name__}. To vary it, "
            "write np.sum(abs(x) ** p) ** (1 / p)."
        )
    return _reduced(_p_norm(x, float(ord), axis), x, axis, keepdims)


@implements(np.linalg.norm)
def norm(
    x: Operand, ord: float | str | None = None, axis: Axis = None, keepdims: bool = False
) -> Array:
    x = as_floating(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1:
        return vector_norm(x, axis=axes[0], keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(
            f"np.linalg.norm takes one axis or two, but got {len(axes)}. Pass `axis`, or use "
            "np.linalg.vector_norm for more."
        )
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axis, keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        found = _spectral_norm(moveaxis(x, axes, (-2, -1)), ord)
    elif ord in (1, -1, np.inf, -np.inf):
        summed, compared = axes if abs(ord) == 1 else axes[::-1]
        found = _extreme(np.sum(abs(x), summed, keepdims=True), compared, largest=ord > 0)
    else:
        raise ValueError(
            f"A matrix norm's ord is 'fro', 'nuc', 1, 2, inf or their negatives, but got {ord!r}."
        )
    return _reduced(found, x, from_the_end(axes, x), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Array, *, keepdims: bool = False, ord: float | str | None = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)
