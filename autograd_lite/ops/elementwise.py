"""Exponential, logarithmic, trigonometric and hyperbolic functions."""

from __future__ import annotations

import numpy as np

from .declaring import elementwise, ufunc

ufunc(np.exp, lambda g, out, x: g * out)
ufunc(np.expm1, lambda g, out, x: g * np.exp(x))  # out + 1 would cancel in the left tail
ufunc(np.log, lambda g, out, x: g / x)
ufunc(np.log1p, lambda g, out, x: g / (1.0 + x))

ufunc(np.sin, lambda g, out, x: g * np.cos(x))
ufunc(np.cos, lambda g, out, x: g * -np.sin(x))
ufunc(np.tan, lambda g, out, x: g * (1.0 + out * out))

ufunc(np.sinh, lambda g, out, x: g * np.cosh(x))
ufunc(np.cosh, lambda g, out, x: g * np.sinh(x))
# 1 - tanh**2 cancels to 0 in the tails, and the slope of a composed 1 / cosh**2 overflows there.
sech_squared = elementwise(
    "sech_squared",
    lambda x: np.square(np.reciprocal(np.cosh(x))),
    lambda g, out, x: g * (-2.0 * np.tanh(x) * out),
)
ufunc(np.tanh, lambda g, out, x: g * sech_squared(x))
