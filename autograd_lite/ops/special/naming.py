"""Declaring one of SciPy's ufuncs without importing SciPy."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType

import numpy as np

from ...core.primitive import Primitive, Rule
from ...core.support.hints import Array
from ..declaring import elementwise


def scipy_special() -> ModuleType:
    """`scipy.special`, loaded at the first call."""
    import scipy.special

    return scipy.special


def special(name: str, *rules: Rule | None) -> Primitive:
    """Declare the ufunc `scipy.special.<name>`."""

    def forward(*operands: Array) -> Array:
        return getattr(scipy_special(), name)(*operands)

    return elementwise(name, forward, *rules, serves=[f"scipy.special.{name}"])


def in_float64(function: Rule) -> Callable[..., Array]:
    """Wrap a forward function to run on float64 arrays of one shape, with no NumPy warnings."""

    def forward(*operands: Array, **params: object) -> Array:
        arrays = np.broadcast_arrays(*(np.asarray(x, float) for x in operands))
        with np.errstate(all="ignore"):
            return np.asarray(function(*arrays, **params), np.result_type(*operands, 1.0))[()]

    return forward
