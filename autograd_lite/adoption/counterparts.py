"""Differentiable replacements for the functions that an adopted package calls in a transform."""

from __future__ import annotations

import cmath
import importlib
import operator
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from .. import math as _math  # noqa: F401 (it registers its replacements)
from .. import mirroring
from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.messages import lost_gradient
from ..core.support.modes import current
from ..core.support.operands import holds_nodes
from ..numpy._callbacks import vectorize
from ..tracing.proxies import as_type, python_number
from ..tracing.purity.observer import unobserved
from ..tracing.purity.trusted import package_of
from ..tracing.retracing import SELECTIONS

Function = Callable[..., Any]


def counterpart(f: Function) -> Function:
    """Return a version of `f` that accepts nodes, or `f` itself if it needs no replacement."""
    if (known := _KNOWN.get(id(f))) is not None:
        return known[1]
    if type(f) is partial:
        return partial(counterpart(f.func), *f.args, **f.keywords)
    if type(f) is np.vectorize or type(f) is vectorize:
        twin = vectorize.__new__(vectorize)
        vars(twin).update(vars(f), pyfunc=counterpart(f.pyfunc))
        return twin
    if isinstance(f, MethodType | BuiltinMethodType):
        owner = f.__self__
        if type(owner) is np.ndarray:
            return partial(counterpart(np.dot), owner) if f.__name__ == "dot" else f
        if (
            _package(owner) in _MIRRORED
            and not isinstance(owner, np.generic)
            and f.__name__ != "__new__"
        ):
            return getattr(unobserved(_mirrored, owner), f.__name__, f)  # as in stats.norm.pdf
    if (package := _package(f)) in _MIRRORED:
        return unobserved(_mirrored, f)
    is_compiled = type(f).__name__ in _COMPILED and package not in sys.stdlib_module_names
    return mirroring.refusing(f"{package}.{f.__name__}", f) if is_compiled else f


def checked_source(source: object) -> object:
    """Return the source for `eval` or `exec`, or raise if it may contain a formatted node."""
    if (transform := current().transform) is not None and format in transform.notes:
        raise lost_gradient(
            "Calling eval after a node was written into a string",
            "Write the formula as a function.",
        )
    return source


def _module(f: object) -> str:
    module = getattr(f, "__module__", None) or type(f).__module__
    return module if type(module) is str else ""


def _package(f: object) -> str:
    """The package that defines `f`."""
    return package_of(_module(f))


def _mirrored(f: object) -> Any:
    """Return the drop-in version of an object from NumPy, SciPy or `math`."""
    public = _module(f).partition("._")[0]
    if public.startswith("scipy."):  # importing the mirror registers its replacements
        importlib.import_module(f"autograd_lite.{'.'.join(public.split('.')[:2])}")
    found: Any = mirroring.replacement_for(f)
    if found is f:
        name = getattr(f, "__name__", "_")
        if name[0] == "_" or getattr(importlib.import_module(public), name, None) is not f:
            return f
        found = getattr(importlib.import_module(f"autograd_lite.{public}"), name)
    _KNOWN[id(f)] = f, found
    return found


def _float(x: Array | float = 0.0) -> object:
    if not isinstance(x, Node):
        return float(x)
    if x.size != 1:
        float(np.empty(x.shape))  # raises NumPy's TypeError, which packages catch
    return as_type(python_number(operator.mul(x, 1.0)), float)  # the product converts an integer


def _complex(*parts: complex, **named: complex) -> complex:
    if not holds_nodes([*parts, *named.values()]):
        return complex(*parts, **named)
    given = {"real": 0.0, "imag": 0.0} | dict(zip(("real", "imag"), parts, strict=False)) | named
    return given["real"] + 1j * given["imag"]


def _type(*args: Any, **options: object) -> type:
    if len(args) == 1 and isinstance(args[0], Node):
        return getattr(type(args[0]), "plain", type(args[0]))
    return type(*args, **options)


def _of_complex(original: Function, version: Function) -> Function:
    return lambda z, *rest: (
        version(z + 0j, *rest) if holds_nodes([z, *rest]) else original(z, *rest)
    )


_MIRRORED = ("numpy", "scipy", "math")
# The types of functions from C, from Cython and from Numba.
_COMPILED = ("builtin_function_or_method", "cython_function_or_method", "CPUDispatcher")
_REPLACEMENTS: dict[Function, Function] = {
    float: _float,
    complex: _complex,
    type: _type,
    map: lambda f, *items, **options: map(counterpart(f), *items, **options),
    **SELECTIONS,
    cmath.phase: _of_complex(cmath.phase, np.angle),
    cmath.polar: _of_complex(cmath.polar, lambda z: (abs(z), np.angle(z))),
    cmath.rect: _of_complex(cmath.rect, lambda r, angle: r * np.exp(1j * angle)),
    cmath.log: _of_complex(cmath.log, lambda z, base=np.e: np.log(z) / np.log(base + 0j)),
}
for _name in (
    *("exp", "sqrt", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh", "isfinite", "isnan", "isinf"),
):
    _REPLACEMENTS[getattr(cmath, _name)] = _of_complex(getattr(cmath, _name), getattr(np, _name))
# By the original's id. Each entry holds the original too, so that no other object gets that id.
_KNOWN: dict[int, tuple[object, Function]] = {id(f): (f, ours) for f, ours in _REPLACEMENTS.items()}
