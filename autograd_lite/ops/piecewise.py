"""Elementwise functions with kinks, and those that choose between their operands."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.node import Node
from ..core.primitive import Primitive
from ..core.support.hints import Array, Operand
from ..core.support.operands import as_operand
from ..core.support.registry import implements
from .declaring import elementwise, float_type, movement, ufunc

absolute = ufunc(np.absolute, lambda g, out, x: g * np.sign(x))
ufunc(np.fabs, *absolute.rules)
ufunc(np.copysign, lambda g, out, x, y: g * (np.sign(x) * np.sign(out)), None)

# The derivative of maximum(x, y) by x: 1 or 0, a half at a tie, and NaN if either is NaN.
tie_share = elementwise(
    "tie_share", lambda x, y: np.where(x == y, 0.5, 0.5 + 0.5 * np.sign(1.0 * x - y)), None, None
)


def _unless_less(live: Array, out: Array, x: Array, y: Array) -> Array:
    return np.logical_and(live, np.logical_not(x < y))


def _unless_greater(live: Array, out: Array, x: Array, y: Array) -> Array:
    return _unless_less(live, out, y, x)


ufunc(
    np.maximum,
    lambda g, out, x, y: g * tie_share(x, y),
    lambda g, out, x, y: g * tie_share(y, x),
    selects="by value",
    reach=(_unless_less, _unless_greater),
)
ufunc(
    np.minimum,
    lambda g, out, x, y: g * tie_share(y, x),
    lambda g, out, x, y: g * tie_share(x, y),
    selects="by value",
    reach=(_unless_greater, _unless_less),
)

choose: Primitive = movement(
    "where",
    np.where,
    None,
    lambda g, out, condition, x, y: choose(condition, g, 0.0),
    lambda g, out, condition, x, y: choose(condition, 0.0, g),
    selects="by index",
    acts_on=0,
)


@implements(np.where)
def where(condition: Operand, *branches: Operand) -> Array | tuple[Array, ...]:
    if type(condition) is int and condition in (-1, -2):
        raise TypeError(
            f"np.where needs a condition, but got {condition}, which is what `~` makes of a "
            "comparison of two scalars. Negate it with np.logical_not."
        )
    condition = as_operand(condition)
    if getattr(condition, "dtype", None) != bool:  # noqa: E721
        condition = condition != 0
    if not branches:
        return np.nonzero(condition)
    if len(branches) != 2:
        raise ValueError("np.where needs a condition and two branches: np.where(c, x, y).")
    return choose(condition, *branches)


@implements(np.select)
def select(
    condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0
) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"np.select needs one choice for each condition, and at least one, but got "
            f"{len(condlist)} conditions and {len(choicelist)} choices."
        )
    conditions, choices = list(map(as_operand, condlist)), list(map(as_operand, choicelist))
    if any(np.result_type(condition).kind != "b" for condition in conditions):
        raise TypeError("np.select needs boolean conditions. Write them as comparisons: x != 0.")
    out = as_operand(default)
    precision = np.result_type(*choices, out)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        out = choose(condition, choice, out)
    return out.astype(precision, copy=False)


def _without_nans(x: Array, y: Array) -> tuple[Array, Array]:
    """Both operands, with each NaN replaced by its partner."""
    x, y = as_operand(x), as_operand(y)
    return choose(np.isnan(x), y, x), choose(np.isnan(y), x, y)


@implements(np.fmax)
def fmax(x: Array, y: Array) -> Array:
    return np.maximum(*_without_nans(x, y))


@implements(np.fmin)
def fmin(x: Array, y: Array) -> Array:
    return np.minimum(*_without_nans(x, y))


@implements(np.clip)
def clip(
    a: Operand,
    a_min: Array | None = None,
    a_max: Array | None = None,
    *,
    min: Array | None = None,
    max: Array | None = None,
) -> Array:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("np.clip got a bound twice. Pass a_min and a_max, or min and max.")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = as_operand(a)
    if low is None:
        return a if high is None else np.minimum(a, high)
    if high is None:
        return np.maximum(a, low)
    low, high = as_operand(low), as_operand(high)
    pinned = low == high
    if float_type(a) == np.result_type(a) and (isinstance(pinned, Node) or np.any(pinned)):
        # Between equal bounds the result ignores `a`, so `a` must get no gradient from a tie.
        a = choose(np.logical_and(pinned, a == low), -np.inf, a)
    return np.minimum(np.maximum(a, low), high)


@implements(np.nan_to_num)
def nan_to_num(
    x: Array,
    copy: bool = True,
    nan: Operand = 0.0,
    posinf: Array | None = None,
    neginf: Array | None = None,
) -> Array:
    if copy is not None and not copy:
        raise TypeError("A node cannot be changed in place. Write x = np.nan_to_num(x).")
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    out = choose(np.isnan(x), nan, x)
    out = choose(x == np.inf, largest if posinf is None else posinf, out)
    out = choose(x == -np.inf, -largest if neginf is None else neginf, out)
    return out.astype(x.dtype, copy=False)
