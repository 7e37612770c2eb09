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
from ...core.support.messages import lost_gradient
from ...core.support.operands import FOREIGN, holds_nodes
from ...core.support.registry import FUNCTIONS, unsupported
from ...mirroring import ADOPTERS, Function, adopted, mirror, replaces, stand_in_for
from .._arguments import fixed_integers, floats
from ._entries import Entries, placed, varies

_FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
_OPERATORS = "matmul rmatmul mul rmul truediv add radd sub rsub"
_INFIX = {np.matmul: matmul, np.multiply: mul, np.divide: truediv, np.add: add, np.subtract: sub}


class _StandIn(ABCMeta):
    """A script's `isinstance(A, csr_array)` also holds for a matrix from another library."""

    def __instancecheck__(cls, x: object) -> bool:
        return type.__instancecheck__(cls.__bases__[0] if cls.__module__ == __name__ else cls, x)


def _with_case_for_nodes(original: Function, name: str) -> Function:
    @functools.wraps(original)
    def method(self: object, other: object) -> object:
        if type(other) is not np.ndarray and varies(other):
            return getattr(Entries.of(self), name)(other)
        return adopted(original(self, other))

    return method


def _adopting(original: Function) -> Function:
    return functools.wraps(original)(lambda *args, **options: adopted(original(*args, **options)))


def _new(cls: Any, arg1: Any = None, *rest: object, **options: object) -> object:
    """An ordinary matrix, unless its entries are nodes."""
    if not varies(arg1):
        return object.__new__(cls)
    if not isinstance(arg1, tuple):
        return replace(Entries.of(arg1), old=issubclass(cls, scipy.sparse.spmatrix))
    data, shape = floats(arg1[0]), rest[0] if rest else options.get("shape")
    places = [fixed_integers(floats(x)) if holds_nodes(x) else x for x in arg1[1:]]
    layout = cls((np.ones(len(data)), *places), shape)  # which checks them, and finds the shape
    if len(places) == 1:
        row, col = places[0]
    else:
        row, col = (coo := layout.tocoo()).row, coo.col
    return Entries.of(layout).with_entries(data, row, col, layout.shape)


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
    """Wherever a node is asked about a matrix of SciPy's own, treat that as one of ours."""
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
    for name in ("dot", "multiply", *(f"__{x}__" for x in _OPERATORS.split())):
        members[name] = _with_case_for_nodes(getattr(original, name), name)
    if format in ("lil", "dok"):
        members["__setitem__"] = _refusing_nodes(original.__setitem__)
    if format in ("csr", "csc", "coo"):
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
        given = inspect.signature(original).bind(*args, **options).arguments
        if given.pop("dtype", None) not in (None, float, np.float64):
            raise unsupported(f"scipy.sparse.{name} with a dtype other than float")
        first = given.pop(next(iter(given)))
        return placed(lambda parts: original(parts, **given), first)


for _name in ("diags", "diags_array", "spdiags", "bmat", "block_diag", "hstack", "vstack"):
    _placing(_name)


@replaces("scipy.sparse.kron", always=True)
def kron(A: object, B: object, format: str | None = None) -> object:
    if not varies([A, B]):
        return adopted(scipy.sparse.kron(A, B, format))
    a, b = Entries.of(A), Entries.of(B)
    row, col = (
        np.add.outer(x * n, y).ravel()
        for x, y, n in zip((a.row, a.col), (b.row, b.col), b.shape, strict=True)
    )
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    return Entries(np.outer(a.data, b.data).ravel(), row, col, shape, a.old or b.old)


mirror(__name__)
