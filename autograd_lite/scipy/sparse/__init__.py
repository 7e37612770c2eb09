"""`scipy.sparse`: products with nodes, and matrices whose entries are nodes.

SciPy's matrices turn the other operand of `@` into a plain array before it can answer. So this
module offers subclasses with one more case, for a node, and returns only matrices of those.

>>> from autograd_lite.scipy import sparse
>>> ag.grad(lambda x: np.sum(sparse.diags([2.0, 3.0]) @ x))(np.ones(2))
array([2., 3.])
"""

from __future__ import annotations

import functools
import inspect
from abc import ABCMeta
from dataclasses import replace
from operator import add, matmul, mul, sub, truediv
from typing import Any

import numpy as np
import scipy.sparse

from ...core.interface.protocols import apply
from ...core.support.hints import Array
from ...core.support.messages import lost_gradient
from ...core.support.operands import FOREIGN, holds_nodes
from ...core.support.registry import FUNCTIONS, unsupported
from ...mirroring import ADOPTERS, Function, adopted, mirror, offer, replaces, stand_in_for
from .._arguments import fixed_integers, floats
from ._entries import OPERATORS, Entries, computed, elements_at, operand, placed, varies

_FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
_INFIX = {np.matmul: matmul, np.multiply: mul, np.divide: truediv, np.add: add, np.subtract: sub}


class _StandIn(ABCMeta):
    """A script's `isinstance(A, csr_array)` also holds for a matrix from another library."""

    def __instancecheck__(cls, x: object) -> bool:
        kind = cls.__bases__[0] if cls.__module__ == __name__ else cls
        return type.__instancecheck__(kind, _plain_kind(x))


def _plain_kind(x: object) -> object:
    """An object of the class that `x` would have on plain numbers."""
    return x.layout.asformat(x.format) if isinstance(x, Entries) else x


def _with_case_for_nodes(original: Function, name: str) -> Function:
    @functools.wraps(original)
    def method(self: object, other: object) -> object:
        if type(other) is not np.ndarray and varies(other):
            return getattr(Entries.of(self), name)(other)
        if name.startswith("__r") and type(other) in ADOPTERS:
            # Python asks a subclass first, but SciPy's result follows the matrix on the left.
            return getattr(adopted(other), name.replace("__r", "__"))(self)
        return adopted(original(self, other))

    return method


def _adopting(original: Function) -> Function:
    return functools.wraps(original)(lambda *args, **options: adopted(original(*args, **options)))


def _built(original: Function, args: tuple[object, ...], options: dict[str, object]) -> Entries:
    """Call a function or class that only places the elements of its first argument."""
    given = inspect.signature(original).bind(*args, **options).arguments
    dtype, first = given.pop("dtype", None), given.pop(next(iter(given)))
    if np.dtype(dtype).kind != "f":
        raise unsupported(f"scipy.sparse.{original.__name__} with a dtype other than float")
    if isinstance(original, type) and isinstance(first, tuple):
        found = _from_arrays(original, given, *first)
    else:
        found = placed(functools.partial(original, **given), first)
    return found if dtype is None else replace(found, values=found.values.astype(dtype))


def _from_arrays(kind: type, options: dict[str, Any], values: object, *places: Any) -> Entries:
    """`kind((values, *places))`. Coordinates go by way of a coo, since some may be the same."""
    places = tuple(fixed_integers(floats(x)) if holds_nodes(x) else x for x in places)
    if len(places) == 2 or kind.__name__.startswith("dia"):
        return placed(lambda x: kind((x, *places), **options), floats(values))
    shape = options.get("shape")
    coo = placed(lambda x: scipy.sparse.coo_array((x, *places), shape), floats(values))
    return placed(lambda x: kind((x.data, x.coords), **options), coo)


def _new(cls: Any, arg1: Any = None, *rest: object, **options: object) -> object:
    """An ordinary matrix, unless its entries are nodes. A user's subclass cannot hold those."""
    if cls.__module__ != __name__ or not varies(arg1):
        return object.__new__(cls)
    return _built(cls.__bases__[0], (arg1, *rest), options)


def _refusing_nodes(original: Function) -> Function:
    @functools.wraps(original)
    def write(self: object, key: object, value: object) -> None:
        if varies(value):
            raise lost_gradient(
                "Writing a node into a sparse matrix",
                "Collect the entries in lists, and call coo_array((values, (rows, columns))).",
            )
        original(self, key, value)

    return write


def _recast(kind: Any, matrix: object) -> object:
    """The same arrays in a new object, since someone else may hold `matrix`."""
    ours = kind.__new__(kind)
    vars(ours).update(vars(matrix))
    return ours


def _meeting(key: Any, args: Any, options: Any, infix: bool) -> object:
    """Apply a function to a node and one of SciPy's own matrices, which is converted first."""
    args = tuple(map(adopted, args))
    return _INFIX[key](*args) if infix and key in _INFIX else apply(key, args, options)


def _subclass(format: str, family: str) -> None:
    """Offer a class that takes nodes in place of one of SciPy's."""
    key = f"{format}_{family}"
    original = getattr(scipy.sparse, key)
    members: dict[str, Any] = {"__module__": __name__, "__doc__": original.__doc__}
    # SciPy makes a derived matrix with the class that these name, except in a few methods.
    for x in _FORMATS:
        members[f"_{x}_container"] = property(lambda _, name=f"{x}_{family}": globals()[name])  # type: ignore[misc]
    for name in {"__getitem__", "__pow__", "tensordot"}.intersection(dir(original)):
        members[name] = _adopting(getattr(original, name))
    for name in ("dot", "multiply", "__truediv__", *OPERATORS):
        members[name] = _with_case_for_nodes(getattr(original, name), name)
    if format in ("lil", "dok"):
        members["__setitem__"] = _refusing_nodes(original.__setitem__)
    else:
        members["__new__"] = _new
    ours = globals()[key] = stand_in_for(f"scipy.sparse.{key}", _StandIn(key, (original,), members))
    ADOPTERS[original] = functools.partial(_recast, ours)
    FOREIGN[original] = _meeting
    if "__new__" in members:
        FUNCTIONS[f"scipy.sparse.{key}"] = ours


for _format in _FORMATS:
    _subclass(_format, "array")
    _subclass(_format, "matrix")


def _placing(name: str) -> None:
    """Serve a function that only places the elements of its first argument."""
    original = getattr(scipy.sparse, name)

    @replaces(f"scipy.sparse.{name}", always=True)
    def build(*args: object, **options: object) -> object:
        if not varies([*args, *options.values()]):
            return adopted(original(*args, **options))
        return _built(original, args, options)


for _name in ("diags", "diags_array", "spdiags", "bmat", "block_diag", "hstack", "vstack"):
    _placing(_name)


@replaces("scipy.sparse.kron", always=True)
def kron(A: object, B: object, format: str | None = None) -> object:
    if not varies([A, B]):
        return adopted(scipy.sparse.kron(A, B, format))
    a, b = operand(A), operand(B)

    def products(row: np.ndarray, col: np.ndarray) -> Array:
        height, width = (1, 1, *b.shape)[-2:]
        return elements_at(a, row // height, col // width) * elements_at(b, row, col)

    return computed(functools.partial(scipy.sparse.kron, format=format), products, a, b)


def _testing_kind(name: str) -> None:
    """Let `issparse`, or a similar test, answer for a matrix of nodes."""
    offer(f"scipy.sparse.{name}", lambda x: getattr(scipy.sparse, name)(_plain_kind(x)))


for _name in scipy.sparse.__all__:
    if _name.startswith(("issparse", "isspmatrix")):
        _testing_kind(_name)

mirror(__name__)
