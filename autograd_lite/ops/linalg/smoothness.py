"""Marking derivatives that do not exist, or that rounding would turn into garbage.

Where eigenvalues repeat or a rank drops, the rules give finite numbers that mean nothing. So the
results that the user sees pass through `smooth_to`, whose derivatives are NaN past the order that
is reliable. The NaN then appears only if one of those elements is really used.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..declaring import elementwise


def tolerance(dtype: DTypeLike) -> float:
    """The relative error past which a derivative is NaN: 1e-6, or 3e-3 for float32."""
    return float(np.finfo(dtype).eps) ** 0.375


def trusted_orders(gap: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """How many derivatives are reliable, if each divides a rounding error of `scale` by `gap`."""
    room = np.log(np.finfo(gap.dtype).eps / tolerance(gap.dtype))
    with np.errstate(all="ignore"):
        closeness = gap / scale
        return np.where(closeness >= 1, np.inf, np.fmax(room / np.log(closeness), 0))


def _identity_derivative(x: Array, orders: Array, order: int) -> Array:
    if order == 0:
        return x
    derivative = np.full_like(x, order == 1)
    np.copyto(derivative, np.nan, where=orders < order)
    return derivative


_derivative: Primitive = elementwise(
    "smooth_to",
    _identity_derivative,
    lambda g, out, x, orders, order: g * _derivative(x, orders, order=order + 1),
    None,
    selects="by index",  # so that higher derivatives know which elements are used
)


def smooth_to(x: Array, orders: Array | int) -> Array:
    """The identity function, except that its derivatives past `orders` are NaN."""
    return _derivative(x, orders, order=0)


# The value of `numbers` with the derivatives of `x`. The two must be equal up to rounding.
stand_in = elementwise("stand_in", lambda x, numbers: numbers, lambda g, out, x, numbers: g, None)
