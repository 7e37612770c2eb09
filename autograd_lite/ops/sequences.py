"""Evenly spaced points, polynomials, convolution and interpolation."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.primitive import declare
from ..core.support.hints import Array, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .declaring import ndim_of
from .gathering import flip, gather
from .joining import concatenate, stack
from .shapes import astype, atleast_1d, broadcast, moveaxis


def _common_dtype(*operands: Array) -> np.dtype:
    """The float type of a result. The arrays decide it, and scalars do not."""
    return np.result_type(*(x.dtype for x in operands if shape_of(x)), 1.0)


@implements(np.linspace)
def linspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    start, stop, num = as_operand(start), as_operand(stop), operator.index(num)
    if num < 0:
        raise ValueError(f"np.linspace needs a number of points of 0 or more, but got {num}.")
    intervals = num - 1 if endpoint else num
    step = (stop - start) / max(intervals, 1)
    closed = endpoint and num > 1  # then the last point is `stop` itself, with no rounding
    counts = np.arange(num - closed, dtype=_common_dtype(step))
    points = counts.reshape(-1, *[1] * ndim_of(step)) * step + start
    if closed:
        last = broadcast(stop, shape=(1, *shape_of(step)))
        points = concatenate([points, last], dtype=points.dtype)
    points = moveaxis(points, 0, axis) if axis else points
    if dtype is not None:
        points = astype(points if np.dtype(dtype).kind == "f" else np.floor(points), dtype)
    return (points, step if intervals > 0 else np.nan) if retstep else points


@implements(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Operand = 10.0,
    *,
    axis: int = 0,
) -> Array:
    start, stop, base = map(as_operand, (start, stop, base))
    if shape_of(base):
        start, stop, base = np.broadcast_arrays(start, stop, base)
    return moveaxis(np.power(base, linspace(start, stop, num, endpoint)), 0, axis)


@implements(np.polyval)
def polyval(p: Operand, x: Operand) -> Array:
    p, x = as_operand(p), as_operand(x)
    y = np.zeros(shape_of(x), _common_dtype(p, x))[()]
    for coefficient in p:
        y = y * x + coefficient
    return y


@implements(np.vander)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    if x.ndim != 1:
        raise ValueError(f"np.vander needs a vector, but got shape {x.shape}. Use np.ravel.")
    count = len(x) if N is None else operator.index(N)
    powers = [np.ones(x.shape, np.promote_types(x.dtype, int))]
    while len(powers) < count:
        powers.append(powers[-1] * x)
    return stack(powers if increasing else powers[::-1], 1)[:, :count]


def _convolve(a: np.ndarray, v: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` elements of the full convolution along the last axis, from `start` on."""
    if a.ndim > 1 or v.ndim > 1:
        batch = np.broadcast_shapes(a.shape[:-1], v.shape[:-1])
        a, v = (np.broadcast_to(x, (*batch, x.shape[-1])) for x in (a, v))
        rows = [_convolve(a[i], v[i], start, length) for i in np.ndindex(batch)]
        return np.array(rows, np.result_type(a, v)).reshape(*batch, length)
    short, long = sorted((a, v), key=len)
    if length >= len(short):
        return np.convolve(a, v)[start : start + length]
    # A short filter's gradient is a few elements of a convolution of two long signals.
    margin = np.zeros(len(short) - 1, long.dtype)
    window = np.concatenate([margin, long, margin])[start : start + length + len(margin)]
    return np.convolve(window, short, "valid")


def _convolve_rule(g: Array, out: Array, a: Array, v: Array, start: int, length: int) -> Array:
    return convolved(g, flip(v, -1), start=v.shape[-1] - 1 - start, length=a.shape[-1])


convolved = declare(
    "convolve",
    _convolve,
    _convolve_rule,
    lambda g, out, a, v, **span: _convolve_rule(g, out, v, a, **span),
    structure="bilinear",
    algebra="bilinear",
    acts_on=1,
)


@implements(np.convolve)
def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    a, v = atleast_1d(a, v)
    if not (a.ndim == v.ndim == 1 and a.size and v.size):
        raise ValueError(
            f"A convolution needs two vectors that are not empty, but got shapes {a.shape} and "
            f"{v.shape}. For more axes use sliding_window_view and np.einsum."
        )
    short, long = sorted((a.size, v.size))
    lengths = {"full": long + short - 1, "same": long, "valid": long - short + 1}
    if mode not in lengths:
        raise ValueError(f"The mode must be 'full', 'same' or 'valid', but got {mode!r}.")
    return convolved(a, v, start=(lengths["full"] - lengths[mode]) // 2, length=lengths[mode])


@implements(np.correlate)
def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    a, v = atleast_1d(a, v)
    if a.size < v.size:  # NumPy swaps them, which moves the centre of mode "same"
        return flip(convolve(v, flip(a), mode))
    return convolve(a, flip(v), mode)


# The last knot at or before each x, or the first knot if there is none.
_knot_before = declare(
    "knot_before", lambda xp, x: np.maximum(np.searchsorted(xp, x, "right") - 1, 0), query=True
)


@implements(np.interp)
def interp(
    x: Array,
    xp: Array,
    fp: Array,
    left: Array | None = None,
    right: Array | None = None,
    period: Array | None = None,
) -> Array:
    x, xp, fp = (astype(y, float, copy=False) for y in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"np.interp needs xp and fp to be vectors of one length, not empty, but got shapes "
            f"{xp.shape} and {fp.shape}."
        )
    if period is not None:
        if period == 0:
            raise ValueError("np.interp's period cannot be 0. Leave it out for no period.")
        period, left, right = abs(period), None, None
        x, xp = x % period, xp % period
        around = gather(np.argsort(xp), np.arange(-1, xp.size + 1) % xp.size)
        turns = np.repeat([-1.0, 0.0, 1.0], [1, xp.size, 1])
        xp, fp = gather(xp, around) + turns * period, gather(fp, around)

    # At a knot the derivative is that of the segment to its right; at the last, to its left.
    knot = _knot_before(xp, x)
    low = np.minimum(knot, max(xp.size - 2, 0))
    x0, x1, f0, f1 = (gather(y, i) for y in (xp, fp) for i in (low, low + (xp.size > 1)))
    below, above, offset = x < xp[0], x > xp[-1], x - gather(xp, knot)
    with np.errstate(all="ignore"):
        # Beside an infinite knot the line stays infinite, and inf - inf must not arise.
        slope = (f1 - np.where(np.isinf(f0), -f0, f0)) / (x1 - x0)
        on_a_jump = np.logical_and(offset == 0, np.logical_not(np.isfinite(slope)))
        level = np.logical_or(np.logical_or(below, above), on_a_jump)
        y = gather(fp, knot) + np.where(level, 0.0, slope * offset)
    for outside, value in ((below, left), (above, right)):
        y = y if value is None else np.where(outside, value, y)
    return y
