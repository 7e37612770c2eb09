"""Exponential, logarithmic and hyperbolic functions."""

from __future__ import annotations

import math

import numpy as np

from ..core.primitive import Primitive
from ..core.support.hints import Array
from .declaring import elementwise, ufunc
from .trigonometric import hypot_derivative, one_minus_square

LOG_2 = math.log(2.0)

ufunc(np.exp, lambda g, out, x: g * out)
ufunc(np.exp2, lambda g, out, x: g * (LOG_2 * out))
ufunc(np.expm1, lambda g, out, x: g * np.exp(x))  # out + 1 would cancel in the left tail


def _over_positive(x: Array, y: Array) -> Array:
    """x / y, but NaN for y < 0: where a logarithm is undefined, so is its derivative."""
    quotient, outside = np.divide(x, y), y < 0
    return np.where(outside, np.nan, quotient) if np.count_nonzero(outside) else quotient


over_positive: Primitive = elementwise(
    "over_positive",
    _over_positive,
    lambda g, out, x, y: over_positive(g, y),
    lambda g, out, x, y: g * -(out / y),
)
ufunc(np.log, lambda g, out, x: over_positive(g, x))
ufunc(np.log2, lambda g, out, x: over_positive(g / LOG_2, x))
ufunc(np.log10, lambda g, out, x: over_positive(g / math.log(10.0), x))
ufunc(np.log1p, lambda g, out, x: over_positive(g, 1.0 + x))

ufunc(np.sinh, lambda g, out, x: g * np.cosh(x))
ufunc(np.cosh, lambda g, out, x: g * np.sinh(x))


# 1 - tanh**2 cancels to 0 in the tails, and differentiating 1 / cosh**2 would overflow there.
sech_squared = elementwise(
    "sech_squared",
    lambda x: np.square(np.reciprocal(np.cosh(x))),
    lambda g, out, x: g * (-2.0 * np.tanh(x) * out),
)


def _tanh_rule(g: Array, out: Array, x: Array) -> Array:
    if not (type(out) is np.ndarray and out.size > 1000):
        return g * sech_squared(x)
    # This is several times as quick, and loses under four bits outside the tails.
    derivative = 1.0 - out * out
    (tails,) = (derivative < 1 / 16).ravel().nonzero()
    derivative.put(tails, sech_squared(x.take(tails)))
    return g * derivative


ufunc(np.tanh, _tanh_rule)

ufunc(np.arcsinh, lambda g, out, x: g * hypot_derivative(1.0, x))
ufunc(np.arccosh, lambda g, out, x: g / np.sqrt(x - 1.0) / np.sqrt(x + 1.0))  # x**2 may overflow
ufunc(np.arctanh, lambda g, out, x: over_positive(g, one_minus_square(x)))
