"""Turning what users pass into real numbers."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..node import Node
from .messages import refusal
from .reading import latest
from .registry import FUNCTIONS


class NotReal(TypeError):
    """An argument should hold real numbers, and does not."""


class IsComplex(NotReal):
    """An argument is complex. Callers that support that catch this, so real code needs no test."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} must hold real numbers, but got complex ones. Use z.real and z.imag."
        )


class Pair:
    """A complex number or array, stored as two real ones. arrays/complex/ adds its behaviour."""

    __slots__ = ("imag", "real")

    def __init__(self, real: np.ndarray, imag: np.ndarray) -> None:
        self.real, self.imag = real, imag


class Foreignness(dict[type, Any]):
    """Whether each type is a *foreign* array: a pandas object or a masked array.

    See arrays/foreign/. In place of True, a type may map to a function, which then handles every
    call that mixes that type with nodes.
    """

    def __missing__(self, kind: type) -> bool:
        ancestors = {(x.__module__.partition(".")[0], x.__name__) for x in kind.__mro__}
        known = {("pandas", "NDFrame"), ("numpy", "MaskedArray")}
        self[kind] = bool(ancestors & known)
        return self[kind]


FOREIGN = Foreignness()


def holds_nodes(x: Any) -> bool:
    """Whether `x` is a node, or a list, tuple or object array with a node somewhere inside."""
    kind = type(x)  # `isinstance` is slow to rule out a proxy
    if issubclass(kind, Node):
        return x._link is None or not x._link.is_plain()
    if issubclass(kind, Pair):
        return holds_nodes(x.real) or holds_nodes(x.imag)
    if issubclass(kind, (list, tuple)):
        return not {float}.issuperset(map(type, x)) and any(map(holds_nodes, x))
    return issubclass(kind, np.ndarray) and x.dtype == object and any(map(holds_nodes, x.flat))


def map_nested(convert: Callable[[Any], Any], x: Any) -> Any:
    """Apply `convert` to `x`, or to each item inside nested lists and tuples."""
    if type(x) is list or type(x) is tuple:
        return type(x)([map_nested(convert, item) for item in x])
    return convert(x)


def as_operand(x: object) -> Any:
    """Convert `x` to a node, a real ndarray or a number. Lists and arrays of nodes are stacked."""
    if isinstance(x, Node):
        stand_in = x._link is not None and (x._link.is_plain() or FOREIGN[type(x)])
        return latest(x) if stand_in else x
    if type(x) in (float, int, bool) or (type(x) is np.ndarray and x.ndim and x.dtype.kind == "f"):
        return x
    if isinstance(x, (Pair, complex)):
        raise IsComplex("An operand")
    if holds_nodes(x):
        if isinstance(x, np.ndarray):
            return FUNCTIONS[np.stack](list(x.flat)).reshape(x.shape) if x.ndim else x.item()
        return FUNCTIONS[np.stack](x)
    if type(x) is not np.ndarray:
        _refuse_other_meanings(x)
    array = _as_real_array(x, "An operand")
    return array if array.ndim else array[()]


def converted(primitive: Any, operands: Sequence[Any]) -> list[Any]:
    """Apply `as_operand` to each operand, unless it converts itself by a `_beside_nodes` method."""
    return [
        x._beside_nodes(primitive, operands) if hasattr(type(x), "_beside_nodes") else as_operand(x)
        for x in operands
    ]


def _refuse_other_meanings(x: object) -> None:
    """Refuse np.matrix and arrays with coordinates or units, whose arithmetic is not NumPy's."""
    if isinstance(x, np.matrix):
        remedy = "Convert it with np.asarray(m), and multiply with @."
    elif any(hasattr(type(x), name) for name in ("coords", "unit", "units")):
        remedy = "Take its numbers first, as with x.to_numpy() or x.magnitude."
    else:
        return
    message = f"A {type(x).__name__} has rules of its own, which a node cannot follow. {remedy}"
    raise refusal(TypeError(message))


def _as_real_array(data: object, what: str) -> np.ndarray:
    if type(data) is not np.ndarray and hasattr(data, "mask") and np.ma.is_masked(data):
        remedy = "Use array.filled(value), and select with np.where."
        raise refusal(
            TypeError(f"{what} cannot be a masked array: it would lose its mask. {remedy}")
        )
    array = np.asarray(None if isinstance(data, Mapping) else data)  # NumPy would read its keys
    if array.dtype.kind in "fiub":
        return array
    if array.dtype == object and all(isinstance(x, numbers.Real | np.bool_) for x in array.flat):
        return array.astype(float)
    if array.dtype.kind == "c":
        raise IsComplex(what)
    raise NotReal(
        f"{what} must hold real numbers, but got {type(data).__name__} {reprlib.repr(data)}. "
        "Convert it to float first, and remove any missing entries."
    )


def as_floats(data: object, what: str) -> np.ndarray:
    """Return a float copy of plain data. `what` names the data in error messages."""
    if isinstance(data, Pair):
        raise IsComplex(what)
    if holds_nodes(data):
        message = (
            f"{what} needs plain numbers, but got a node, whose gradient would be lost. Use the "
            "node as it is, np.stack([...]) to join several, or its .data to leave the graph."
        )
        raise refusal(TypeError(message))
    array = _as_real_array(data, what)
    return np.array(array, np.float32 if array.dtype == np.float32 else float)


def as_number(data: object, what: str) -> float:
    """Return one plain number as a float. `what` names it in error messages."""
    if isinstance(data, (float, int)):
        return float(data)
    array = as_floats(data, what)
    if array.ndim:
        raise TypeError(
            f"{what} must be one number, but got shape {array.shape}. Use ag.Tensor for arrays."
        )
    return float(array)


def conformed(data: object, like: Node, what: str) -> np.ndarray:
    """Return a copy of `data` with a Tensor's shape and dtype. A single number fills the shape."""
    array = as_floats(data, what)
    if array.ndim == 0:
        return np.full(like.shape, array, like.dtype)
    if array.shape != like.shape:
        raise ValueError(
            f"{what} must have this Tensor's shape {like.shape}, but got {array.shape}. "
            "Reshape it, or make a new Tensor."
        )
    return array.astype(like.dtype, copy=False)
