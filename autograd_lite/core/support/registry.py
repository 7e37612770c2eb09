"""The tables through which the core reaches the operations that later layers declare."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from ...advice import advice_on
from .messages import refusal, unknown_options

Function = TypeVar("Function", bound=Callable[..., object])

# Every built-in operation that has its own derivative rules, by the name in `node.op`.
PRIMITIVES: dict[str, Any] = {}

# What runs when a function meets a node. The function itself is the key: np.exp, operator.getitem.
# SciPy's go by their names ("scipy.special.erf"), so that it need not be imported; and so do the
# methods of ufuncs ("numpy.add.reduce").
FUNCTIONS: dict[object, Callable[..., Any]] = {}

# The ufunc behind each of Python's binary operators, and the operator's name.
OPERATORS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
    np.equal: "eq",
    np.not_equal: "ne",
}

# Functions that import rarely used operations, which would otherwise slow down every import.
ON_DEMAND: list[Callable[[], object]] = []


def load_all() -> dict[object, Callable[..., Any]]:
    """Import the operations that are loaded on demand, and return FUNCTIONS."""
    for load in ON_DEMAND:
        load()
    return FUNCTIONS


def implements(
    *keys: Hashable, table: dict[object, Any] = FUNCTIONS
) -> Callable[[Function], Function]:
    """Register the decorated function as the version of each key that takes nodes."""

    def register(function: Function) -> Function:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


def function_of(key: Any) -> Any:
    """Return the original function for a key of FUNCTIONS, which may be a dotted name."""
    if not isinstance(key, str):
        return key
    package, _, path = key.partition(".")
    return operator.attrgetter(path)(sys.modules[package])


@functools.cache
def display_name(key: Hashable) -> str:
    """Return a key of FUNCTIONS as a user would write it."""
    if isinstance(key, str):
        return key.replace("numpy.", "np.", 1)
    name, module = getattr(key, "__name__", repr(key)), getattr(key, "__module__", None) or "numpy"
    if "." in getattr(key, "__qualname__", ""):
        return f".{name}"
    return f"{module.lstrip('_')}.{name}".replace("numpy.", "np.", 1)


def unsupported(name: str) -> TypeError:
    """Return the error for a function that has no derivative here."""
    return refusal(
        TypeError(
            f"{name} is not supported on nodes. Write it with supported operations, give it a "
            "derivative with ag.primitive, or pass x.data if no gradient is needed."
        )
    )


def dispatch(key: Hashable, args: tuple[object, ...], options: dict[str, object]) -> Any:
    """Call the node version of a NumPy function, or say why there is none."""
    function = FUNCTIONS.get(key) or load_all().get(key)
    if function is None:
        raise unsupported(display_name(key))
    try:
        return function(*args, **options)
    except TypeError:
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **options)
        except TypeError as mismatch:
            known = signature.parameters
            advice = advice_on(options.keys() - known, known) or (
                "Leave that argument out, or pass x.data if no gradient is needed."
            )
            message = f"On nodes, {display_name(key)} takes ({', '.join(known)}), but {mismatch}."
            raise refusal(TypeError(f"{message} {advice}")) from None
        if foreign := [name for name in options if name in ("dim", "keepdim")]:
            raise refusal(unknown_options(display_name(key), foreign)) from None
        raise
