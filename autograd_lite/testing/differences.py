"""Finite differences that extrapolate and estimate their own error."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


@np.errstate(all="ignore")
def slope(along: Callable[[float], Any], step: float) -> tuple[Any, Any]:
    """The derivative of `along` at 0, and a bound on its error."""
    steps = step / 2.0 ** np.arange(4)
    ends = np.array([(along(h), along(-h)) for h in steps])
    table = [(up - down) / (2 * h) for (up, down), h in zip(ends, steps, strict=True)]
    for k in (4, 16):
        table = [(k * table[i + 1] - table[i]) / (k - 1) for i in range(len(table) - 1)]
    rounding = 1e-15 * np.abs(ends).max(axis=(0, 1)) / steps[-1]
    return table[1], np.abs(table[1] - table[0]) + rounding


def finite_difference(f: Callable[..., Any], step: float | None = None) -> Callable[..., Any]:
    """The function that gives the numerical Jacobian of `f`, shaped `output.shape + x.shape`."""

    def jacobian(x: Any) -> Any:
        x = np.array(x, float)
        units = np.eye(x.size).reshape(x.size, *x.shape)
        columns = [slope(lambda t, e=e: f(x + t * e), step or 1e-4)[0] for e in units]  # type: ignore[misc]
        return np.moveaxis(np.array(columns), 0, -1).reshape(np.shape(f(x)) + x.shape)

    return jacobian
