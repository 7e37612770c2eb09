"""Reading arguments as SciPy does."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..arrays.complex.pairs import full_parts, is_complex, paired
from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.modes import current
from ..core.support.operands import as_operand, holds_nodes
from ..core.support.reading import data_of
from ..mirroring import Function, replaces
from ..ops.linalg.matrices import as_floating


def floats(x: object, check_finite: bool = False) -> Array:
    """A float node or array. `check_finite` is SciPy's option of that name."""
    array: Array = as_floating(np.float64(x) if isinstance(x, (int, float)) else x)
    if check_finite and not np.all(np.isfinite(array)):
        raise ValueError("array must not contain infs or NaNs")
    return array


def numbers(x: Any, check_finite: bool = False) -> Array:
    """Like `floats`, for the functions that also take complex numbers."""
    if is_complex(x):
        return paired(*(floats(part, check_finite) for part in full_parts(x)))
    return floats(x, check_finite)


def doubles(x: object, check_finite: bool = False) -> Array:
    """A float64 node or array, for the functions that SciPy always computes in float64."""
    array = floats(x, check_finite)
    return array if array.dtype == float else array.astype(float)


def single_number(x: object, what: str) -> Array:
    """A float64 scalar, from a scalar or from an array with one element."""
    array = doubles(x)
    if array.size != 1:
        raise ValueError(f"{what} must be a single number, but its shape is {array.shape}.")
    return array.reshape(()) if array.ndim else array


def numbers_in(x: Any) -> Any:
    """`x` with plain numbers in place of its nodes, for SciPy to check."""
    if isinstance(x, (list, tuple)):
        return type(x)(map(numbers_in, x))
    return np.array(data_of(as_operand(x)))[()] if isinstance(x, Node) or holds_nodes(x) else x


def fixed_integers(x: Array) -> np.ndarray:
    """Plain integers, where they decide what is computed. In a trace each is guarded."""
    return np.reshape([operator.index(n) for n in np.ravel(x).astype(int)], np.shape(x))


def settings_of(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """A solver's options, such as tolerances, as plain numbers. They get no gradient."""
    if (trace := current().trace) is not None and holds_nodes(list(options.values())):
        trace.give_up(f"an option of {name} varies. Pass a constant")
    return {key: numbers_in(x) for key, x in options.items()}


def in_linalg(version: Function) -> Function:
    """Replace SciPy's function of this name. Options that allow overwriting are ignored."""
    permissions = ("overwrite_a", "overwrite_b", "overwrite_ab", "lwork")
    return replaces(f"scipy.linalg.{version.__name__}", unneeded=permissions)(version)


def square(a: Array, check_finite: bool = False, read: Function = floats) -> Array:
    a = np.atleast_2d(read(a, check_finite))
    if a.shape[-1] != a.shape[-2]:
        raise ValueError(f"Expected a square matrix, but got shape {a.shape}.")
    return a
