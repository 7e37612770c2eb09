"""Integrals of sampled values."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.support.hints import Array
from ..core.support.operands import as_operand
from ..mirroring import replaces
from ._arguments import floats


def _along_last_axis(y: Array, x: Array | None, dx: Any, axis: int) -> tuple[Array, Array]:
    """The samples and the widths between them, both with the axis of integration last."""
    y = np.moveaxis(floats(y), axis, -1)
    if x is None:
        dx = as_operand(dx)
        if np.ndim(dx) > y.ndim:
            raise ValueError(f"dx may have at most the {y.ndim} axes of y, not shape {dx.shape}.")
        if np.ndim(dx):  # it broadcasts against y as that was given
            dx = np.moveaxis(dx[(None,) * (y.ndim - dx.ndim)], axis, -1)
        return y, dx * np.ones(max(y.shape[-1] - 1, 0), y.dtype)
    x = floats(x)
    if x.ndim not in (1, y.ndim) or x.shape[0 if x.ndim == 1 else axis] != y.shape[-1]:
        raise ValueError(
            f"x must be a vector or have the axes of y, with {y.shape[-1]} points along axis "
            f"{axis}, but its shape is {x.shape}."
        )
    return y, np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))


def _trapezoids(y: Array, widths: Array) -> Array:
    return widths * (y[..., 1:] + y[..., :-1]) / 2.0


@replaces("scipy.integrate.trapezoid")
def trapezoid(y: Array, x: Array | None = None, dx: float = 1.0, axis: int = -1) -> Array:
    return np.sum(_trapezoids(*_along_last_axis(y, x, dx, axis)), -1)


@replaces("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(
    y: Array, x: Array | None = None, dx: float = 1.0, axis: int = -1, initial: float | None = None
) -> Array:
    if initial is not None and initial != 0:
        raise ValueError("`initial` must be None or 0. Add any other value to the result.")
    out = np.cumsum(_trapezoids(*_along_last_axis(y, x, dx, axis)), -1)
    if initial is not None:
        out = np.concatenate([np.zeros((*out.shape[:-1], 1), out.dtype), out], -1)
    return np.moveaxis(out, -1, axis)


@replaces("scipy.integrate.simpson")
def simpson(y: Array, x: Array | None = None, dx: float = 1.0, axis: int = -1) -> Array:
    out = _under_parabolas(*_along_last_axis(y, x, 1.0, axis))
    if x is not None:
        return out
    if np.ndim(dx := as_operand(dx)) > np.ndim(out):
        raise ValueError(f"dx must broadcast against the result, but its shape is {np.shape(dx)}.")
    return out * dx


def _under_parabolas(y: Array, h: Array) -> Array:
    count = y.shape[-1]
    if count < 3:
        return np.sum(_trapezoids(y, h), -1)
    paired = (count - 1) // 2 * 2  # a parabola spans two intervals
    a, b = h[..., 0:paired:2], h[..., 1:paired:2]
    left, middle, right = (y[..., i : paired + i : 2] for i in range(3))
    terms = left * (2.0 - _ratio(b, a)) + right * (2.0 - _ratio(a, b))
    out = np.sum((a + b) / 6.0 * (terms + middle * (a + b) * _ratio(a + b, a * b)), -1)
    if count % 2:
        return out
    a, b = h[..., -2], h[..., -1]  # the last interval lies under the last three points' parabola
    out = out + y[..., -1] * _ratio(b * (2.0 * b + 3.0 * a), 6.0 * (a + b))
    out = out + y[..., -2] * _ratio(b * (b + 3.0 * a), 6.0 * a)
    return out - y[..., -3] * _ratio(b**3, 6.0 * a * (a + b))


def _ratio(top: Array, bottom: Array) -> Array:
    """A quotient that is 0 where `bottom` is 0, as SciPy has it for repeated points."""
    repeated = bottom == 0
    if not np.any(repeated):
        return top / bottom
    return np.where(repeated, 0.0, top / np.where(repeated, 1.0, bottom))
