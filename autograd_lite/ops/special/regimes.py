"""Using different formulas in different parts of a function's domain."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...core.support.hints import Array

Formula = Callable[..., Array]


def either(
    awkward: Array,
    careful: Formula,
    usual: Formula,
    *operands: Array | float,
    spare: float | tuple[Array | float, ...] = 0.5,
) -> Array:
    """`careful(*operands)` where `awkward` holds, and `usual(*operands)` elsewhere.

    Where a formula is not chosen it gets the `spare` operands, at which both must be smooth.
    The branch only saves work, so a rule may use this too: in a trace it is a guard.
    """
    if not np.any(awkward):
        return usual(*operands)
    spares = spare if isinstance(spare, tuple) else (spare,) * len(operands)
    pairs = list(zip(operands, spares, strict=True))
    return np.where(
        awkward,
        careful(*(np.where(awkward, x, other) for x, other in pairs)),
        usual(*(np.where(awkward, other, x) for x, other in pairs)),
    )


def swapped(where: Array, a: Array | float, b: Array | float) -> tuple[Array, Array]:
    """(b, a) where the condition holds, and (a, b) elsewhere."""
    return np.where(where, b, a), np.where(where, a, b)
