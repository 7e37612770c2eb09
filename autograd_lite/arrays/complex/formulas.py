"""For the compiler: complex functions in real arithmetic, which native code can run.

Each takes and gives real and imaginary parts. Where a result is not finite, and for a function
that has no formula here, NumPy computes it instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...core.support.hints import Array

Parts = tuple[Array, Array]


def _divide(a: Array, b: Array, c: Array, d: Array) -> Parts:
    """Smith's method, which NumPy uses too. It squares nothing, so nothing overflows early."""
    wide = abs(c) >= abs(d)
    larger, smaller = np.where(wide, c, d), np.where(wide, d, c)
    ratio = smaller / larger
    scale = 1.0 / (larger + smaller * ratio)
    p, q = np.where(wide, 1.0, ratio), np.where(wide, ratio, 1.0)
    return (a * p + b * q) * scale, (b * p - a * q) * scale


def _sqrt(x: Array, y: Array) -> Parts:
    larger = np.sqrt((abs(x) + np.hypot(x, y)) / 2)
    smaller = abs(y) / np.where(larger == 0, 1.0, 2 * larger)
    side = np.where(1.0 / y < 0, -1.0, 1.0)  # the side of the branch cut; 1 / y sees the sign of 0
    return np.where(x < 0, smaller, larger), side * np.where(x < 0, larger, smaller)


def _log(x: Array, y: Array, base: float = math.e) -> Parts:
    return np.log(np.hypot(x, y)) / math.log(base), np.arctan2(y, x) / math.log(base)


def _power(a: Array, b: Array, c: Array, d: Array) -> Parts:
    x, y = _log(a, b)
    # For a whole exponent NumPy multiplies, which keeps a real result exactly on its axis.
    length = np.where((d == 0) & (c == np.floor(c)), np.nan, np.exp(c * x - d * y))
    return length * np.cos(c * y + d * x), length * np.sin(c * y + d * x)


def _tanh(x: Array, y: Array) -> Parts:
    """Kahan's form, which does not cancel near the poles."""
    tangent, sinh = np.tan(y), np.sinh(x)
    product = (1 + tangent * tangent) * sinh
    return product * np.cosh(x) / (1 + product * sinh), tangent / (1 + product * sinh)


FORMULAS: dict[np.ufunc, Callable[..., Parts]] = {
    np.divide: _divide,
    np.sqrt: _sqrt,
    np.log: _log,
    np.log2: lambda x, y: _log(x, y, 2),
    np.log10: lambda x, y: _log(x, y, 10),
    np.power: _power,
    np.sin: lambda x, y: (np.sin(x) * np.cosh(y), np.cos(x) * np.sinh(y)),
    np.cos: lambda x, y: (np.cos(x) * np.cosh(y), -np.sin(x) * np.sinh(y)),
    np.tan: lambda x, y: _tanh(y, x)[::-1],
    np.sinh: lambda x, y: (np.sinh(x) * np.cos(y), np.cosh(x) * np.sin(y)),
    np.cosh: lambda x, y: (np.cosh(x) * np.cos(y), np.sinh(x) * np.sin(y)),
    np.tanh: _tanh,
}


def on_packed(*arrays: Array, ufunc: np.ufunc) -> tuple[Array, Array]:
    """Return a function's packed result, and a mask of where that result is valid."""
    if ufunc not in FORMULAS:
        raise TypeError(f"{ufunc.__name__} has no formula, so NumPy computes this step.")
    result = np.stack(FORMULAS[ufunc](*[x[..., i] for x in arrays for i in (0, 1)]), -1)
    return result, np.isfinite(result)
