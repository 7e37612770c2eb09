"""Trigonometric functions, angles and lengths in the plane.

Some derivatives are primitives themselves, because differentiating the textbook formula would
cancel or overflow. Their rules use only each other, so every order is accurate.
"""

from __future__ import annotations

import math

import numpy as np

from ..core.primitive import Primitive
from ..core.support.hints import Array
from ..core.support.registry import implements
from .declaring import by_order, elementwise, float_type, ufunc

ufunc(np.sin, lambda g, out, x: g * np.cos(x))
ufunc(np.cos, lambda g, out, x: g * -np.sin(x))
ufunc(np.tan, lambda g, out, x: g * (1.0 + out * out))

one_minus_square = elementwise(
    "one_minus_square", lambda x: (1.0 - x) * (1.0 + x), lambda g, out, x: g * (-2.0 * x)
)
ufunc(np.arcsin, lambda g, out, x: g / np.sqrt(one_minus_square(x)))
ufunc(np.arccos, lambda g, out, x: -g / np.sqrt(one_minus_square(x)))


def _inversion(x: Array, y: Array) -> Array:
    """x / (x**2 + y**2), without forming the squares."""
    length = np.hypot(x, y)
    return np.where(np.isinf(length), 0.0, x / length / length)


inversion: Primitive = elementwise(
    "inversion",
    _inversion,
    lambda g, out, x, y: g * (np.square(inversion(y, x)) - np.square(out)),
    lambda g, out, x, y: g * (-2.0 * out * inversion(y, x)),
)
ufunc(np.arctan, lambda g, out, x: g * inversion(1.0, x))
ufunc(
    np.arctan2,
    lambda g, out, y, x: g * inversion(x, y),
    lambda g, out, y, x: g * -inversion(y, x),
)


def _hypot_derivative(x: Array, y: Array) -> Array:
    """x / hypot(x, y) at any scale. At the origin it is 0, and its own derivative is NaN."""
    if type(x) is type(y) is np.ndarray and x.size and x.dtype == y.dtype == float:
        squares = x * x + y * y
        if squares.min() > 1e-290 and squares.max() < 1e290:  # no overflow or underflow
            return x / np.sqrt(squares)
    scale = np.maximum(abs(x), abs(y))
    dtype = float_type(scale)
    x, y = (np.where(abs(z) == scale, np.sign(z, dtype=dtype), z / scale) for z in (x, y))
    return x / np.sqrt(np.maximum(x * x + y * y, 1.0))


hypot_derivative: Primitive = elementwise(
    "hypot_derivative",
    _hypot_derivative,
    lambda g, out, x, y: g * (hypot_derivative(y, x) * inversion(y, x)),
    lambda g, out, x, y: g * -(out * inversion(y, x)),
)
ufunc(
    np.hypot,
    lambda g, out, x, y: g * hypot_derivative(x, y),
    lambda g, out, x, y: g * hypot_derivative(y, x),
)

elementwise("degrees", np.degrees, lambda g, out, x: np.degrees(g), serves=[np.degrees, np.rad2deg])
elementwise("radians", np.radians, lambda g, out, x: np.radians(g), serves=[np.radians, np.deg2rad])

_angle = elementwise("angle", np.angle, None)


@implements(np.angle)
def angle(z: Array, deg: bool = False) -> Array:
    return _angle(z, deg=deg)


# It adds whole periods, which are piecewise constant, so its derivative is 1.
_unwrap = elementwise(
    "unwrap", np.unwrap, lambda g, out, p, **options: g, linear=True, acts_on="axis"
)


@implements(np.unwrap)
def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Array:
    discont = discont if discont is None else float(discont)
    return _unwrap(p, discont=discont, axis=axis, period=float(period))


def _sinc(x: Array, order: int) -> Array:
    """A derivative of sin(t) / t, where t = pi x: by its series near 0, a recurrence elsewhere."""
    if order == 0:
        return np.sinc(x)
    t, turn = np.pi * np.asarray(x, float), np.pi * np.fmod(x, 2.0, dtype=float)
    sine, cosine = np.sin(turn), np.cos(turn)
    far = sine / t
    for n in range(1, order + 1):  # t f(t) = sin(t), differentiated n times
        sine, cosine = cosine, -sine
        far = (sine - n * far) / t
    near, term = 0.0, np.ones_like(t)
    for k in range(20 + 4 * order):
        if (k + order) % 2 == 0:
            near = near + (-1) ** ((k + order) // 2) * term / (k + order + 1)
        term = term * t / (k + 1)
    return (np.pi**order * np.where(abs(t) < order, near, far)).astype(float_type(x))


_sinc_derivative = by_order("sinc", _sinc)
implements(np.sinc)(lambda x: _sinc_derivative(x, order=0))
