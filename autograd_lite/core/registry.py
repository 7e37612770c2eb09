"""The two tables through which the core reaches the operations declared in `ops`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .primitive import Primitive

Function = TypeVar("Function", bound=Callable[..., Any])

# Every built-in operation that has its own derivative rules, by the name in `node.op`.
PRIMITIVES: dict[str, Primitive] = {}

# What runs when a function meets a node. NumPy's functions are their own keys. Others go by name
# ("scipy.special.erf", "numpy.add.reduce", "relu"), so that SciPy need not be imported.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def implements(*keys: Any) -> Callable[[Function], Function]:
    """Register the decorated function as the version of each key that takes nodes."""

    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(keys, function))
        return function

    return register


def display_name(key: Any) -> str:
    """A key of FUNCTIONS as a user would write it."""
    module = getattr(key, "__module__", None) or "numpy"
    name = key if isinstance(key, str) else f"{module}.{key.__name__}"
    return name.replace("numpy.", "np.", 1)


def dispatch(key: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Call the node version of a NumPy function, or say why there is none."""
    function = FUNCTIONS.get(key)
    if function is None:
        name = display_name(key)
        if ".fft." in name:
            raise TypeError(
                f"{name} gives complex numbers, and nodes are real. Multiply by real sine and "
                "cosine matrices instead, or pass x.data if no gradient is needed."
            )
        raise TypeError(
            f"{name} is not supported on nodes. Write it with supported operations, give it a "
            "derivative with ag.primitive, or pass x.data if no gradient is needed."
        )
    if options and options.pop("out", None) is not None:
        raise TypeError(
            f"{display_name(key)} cannot write a node into an existing array (`array += node` or "
            "`out=`): the gradient would be lost. Write `array = array + node` instead."
        )
    try:
        return function(*args, **options)
    except TypeError:
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **options)
        except TypeError as mismatch:
            raise TypeError(
                f"On nodes, {display_name(key)} takes ({', '.join(signature.parameters)}), but "
                f"{mismatch}. Leave that argument out, or pass x.data if no gradient is needed."
            ) from None
        raise
