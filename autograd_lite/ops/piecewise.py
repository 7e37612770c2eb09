"""Elementwise functions with kinks or steps, and `where`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.operands import as_operand
from ..core.registry import implements
from .declaring import elementwise, movement, ufunc

ufunc(np.sign, None)
ufunc(np.absolute, lambda g, out, x: g * np.sign(x))

# How much of maximum(x, y) is x's: all, none, half at a tie, and NaN beside a NaN.
tie_share = elementwise(
    "tie_share", lambda x, y: np.where(x == y, 0.5, 0.5 + 0.5 * np.sign(1.0 * x - y)), None, None
)


def _unless_less(live: Any, out: Any, x: Any, y: Any) -> Any:
    return np.logical_and(live, np.logical_not(x < y))


def _unless_greater(live: Any, out: Any, x: Any, y: Any) -> Any:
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

choose = movement(
    "where",
    np.where,
    None,
    lambda g, out, condition, x, y: choose(condition, g, 0.0),
    lambda g, out, condition, x, y: choose(condition, 0.0, g),
    selects="by index",
)


@implements(np.where)
def where(condition: Any, *branches: Any) -> Any:
    condition = as_operand(condition)
    if getattr(condition, "dtype", None) != bool:  # noqa: E721
        condition = condition != 0
    if not branches:
        return np.nonzero(condition)
    if len(branches) != 2:
        raise ValueError("np.where needs a condition and two branches: np.where(c, x, y).")
    return choose(condition, *branches)
