"""The standard library's `math`, whose functions here also take nodes.

>>> from autograd_lite import math
>>> ag.grad(lambda x: math.log(x, 2) + math.pi * x)(1.0) == 1 / math.log(2) + math.pi
True
"""

from __future__ import annotations

import math as _math
from collections.abc import Iterable

import numpy as np

from .core.primitive import Primitive
from .core.support.hints import Array
from .core.support.modes import current
from .core.support.operands import as_operand, holds_nodes
from .core.support.reading import data_of, shape_of
from .core.support.registry import PRIMITIVES
from .mirroring import Function, mirror, replaces
from .ops import special as _registered  # noqa: F401
from .tracing.proxies import as_type

_exact_sum = Primitive(
    "fsum", _math.fsum, (lambda g, out, x: np.expand_dims(g, -1) * np.ones(len(x)),)
)


def _number(x: object, name: str) -> Array:
    x = as_operand(x)
    if np.size(x) != 1:
        raise TypeError(
            f"math.{name} takes single numbers, but got shape {shape_of(x)}. "
            "Use NumPy's function for an array."
        )
    return x.reshape(()) if shape_of(x) else x


def _function(name: str, version: Function) -> None:
    """Register a scalar function. Outside its domain, it raises the same error as `math` does."""

    @replaces(f"math.{name}")
    def call(*args: object) -> object:
        numbers = [_number(x, name) for x in args]
        with np.errstate(all="ignore"):
            out = version(*numbers)
        if not np.isfinite(out[0] if isinstance(out, tuple) else out):
            getattr(_math, name)(*map(data_of, numbers))
        return out if isinstance(out, tuple) else as_type(out, float)


def _discrete_function(name: str, version: Function) -> None:
    """Register a function that returns a bool or an int, and so has no gradient."""
    replaces(f"math.{name}")(lambda *args, **k: version(*(_number(x, name) for x in args), **k))


def _length(*sides: Array) -> Array:
    return np.hypot(*sides) if len(sides) == 2 else np.linalg.norm(np.stack(sides), axis=0)


def _remainder(x: Array, y: Array) -> Array:
    x = np.fmod(x, 2 * y)  # which is exact, where the quotient of a huge x is not
    return x - np.rint(x / y) * np.where(np.isinf(y), 0.0, y)


def _whole(x: Array) -> int:
    """A whole number of any size as an int. In a trace, a guard checks that it stays the same."""
    if (trace := current().trace) is not None:
        trace.guard(x, data_of(x))
    return int(data_of(x))  # it raises for NaN and infinity, as `math` does


def _isclose(a: Array, b: Array, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    allowed = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return bool(a == b) or bool(np.isfinite(a - b) and abs(a - b) <= allowed)


for _name in (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "degrees", "radians", "exp", "exp2", "expm1"),
    *("log2", "log10", "log1p", "sqrt", "cbrt", "fabs", "copysign", "fmod", "ldexp", "modf"),
    *("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "pow", "frexp"),
):
    _function(_name, getattr(np, _name))
for _name in ("erf", "erfc", "gamma"):
    _function(_name, PRIMITIVES[_name])
_function("lgamma", PRIMITIVES["gammaln"])
_function("log", lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base))
_function("hypot", _length)
_function("remainder", _remainder)
for _test in (np.isfinite, np.isinf, np.isnan):
    _discrete_function(_test.__name__, lambda x, test=_test: bool(test(x)))
_discrete_function("isclose", _isclose)
for _step in (np.floor, np.ceil, np.trunc):
    _discrete_function(_step.__name__, lambda x, step=_step: _whole(step(x)))


@replaces("math.dist")
def dist(p: Iterable[Array], q: Iterable[Array]) -> Array:
    return _length(*(a - b for a, b in zip(p, q, strict=True)))


# This always runs, because a generator must be consumed to see whether it yields nodes.
@replaces("math.fsum", always=True)
def fsum(seq: Iterable[Array]) -> Array | float:
    terms = list(seq)
    if not holds_nodes(terms):
        return _math.fsum(terms)
    return _exact_sum(np.stack(terms))


prod = _math.prod  # it only multiplies, so it takes nodes as it is
mirror(__name__)
