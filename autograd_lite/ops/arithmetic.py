"""Sums, products, quotients and powers."""

from __future__ import annotations

import numpy as np

from ..core.detours.nodes import identity
from ..core.node import Node
from ..core.primitive import Primitive
from ..core.support.hints import Array, Operand
from ..core.support.reading import data_of
from ..core.support.registry import implements
from .declaring import elementwise, ufunc
from .shapes import astype

# `ufunc(np.add, *rules)` is `declare("add", np.add, *rules, serves=[np.add])`, marked elementwise.
# A rule need not undo broadcasting, since the backward pass does. `linear` is only a hint.
add = ufunc(np.add, lambda g, out, x, y: g, lambda g, out, x, y: g, linear=True)
subtract = ufunc(np.subtract, lambda g, out, x, y: g, lambda g, out, x, y: -g, linear=True)
ufunc(np.negative, lambda g, out, x: -g, linear=True)
ufunc(np.positive, lambda g, out, x: g, linear=True)
multiply = ufunc(np.multiply, lambda g, out, x, y: g * y, lambda g, out, x, y: g * x)
# The derivative -x / y**2 is written -(out / y), because y**2 could overflow.
ufunc(np.divide, lambda g, out, x, y: g / y, lambda g, out, x, y: g * -(out / y))
ufunc(np.square, lambda g, out, x: g * (2.0 * x))
ufunc(np.reciprocal, lambda g, out, x: g * -(out * out))
ufunc(np.sqrt, lambda g, out, x: g * (0.5 / out))
ufunc(np.cbrt, lambda g, out, x: g / (3.0 * out * out))


def widened(x: Array, out: Array) -> Array:
    """An operand in the precision of the result. On its own, the log of an int8 is a float16."""
    dtype = np.result_type(data_of(out))
    return x if getattr(x, "dtype", dtype) == dtype else astype(x, dtype)


def _power_by_base(g: Array, out: Array, x: Array, y: Array) -> Array:
    if not isinstance(y, (int, float)):
        # x**0 is constant, but y * x**(y - 1) would be 0 * inf at x = 0, so the exponent is
        # raised by 1. If y is a node, do that only at x = 0: the mixed derivative is x**-1.
        flat = np.logical_and(x == 0, y == 0) if isinstance(y, Node) else y == 0
        return g * (y * np.power(x, widened(y, out) - 1.0 + flat))
    if y == 0:
        return None
    return g if y == 1 else g * (y * (x if y == 2 else np.power(x, y - 1.0)))


def _power(x: Array, y: Array) -> Array:
    squaring = type(y) is int and y == 2 and getattr(x, "dtype", bool) != bool  # noqa: E721
    return np.square(x) if squaring else np.power(x, y)


def _power_log(x: Array, y: Array, k: Array) -> Array:
    """x**y * log(x)**k, with its limit of 0 where the power vanishes and the log is infinite."""
    factor = np.power(x, 1.0 * y)
    return np.where((factor == 0) & (x >= 0), 0.0, factor * np.log(x) ** k)


def _power_log_by_base(g: Array, out: Array, x: Array, y: Array, k: Array) -> Array:
    lower = np.power(x, y - 1.0) if k == 1 else power_log(x, y - 1.0, k - 1)
    return g * (y * power_log(x, y - 1.0, k) + k * lower)


power_log: Primitive = elementwise(
    "power_log",
    _power_log,
    _power_log_by_base,
    lambda g, out, x, y, k: g * power_log(x, y, k + 1),
    None,
)
power = elementwise(
    "power",
    _power,
    _power_by_base,
    lambda g, out, x, y: g * power_log(widened(x, out), widened(y, out), 1),
    serves=[np.power],
)


@implements(np.float_power)
def float_power(x: Operand, y: Operand) -> Array:
    return power(astype(x, float), astype(y, float))


@implements(np.real, np.conjugate, np.real_if_close)
def real(val: Array, tol: float = 100) -> Array:
    return identity(val)
