"""`scipy.sparse`: products with nodes, and matrices whose entries are nodes.

SciPy's matrices turn the other operand of `@` into a plain array before it can answer. So importing
this module gives their classes one more case, for a node. Their other behaviour stays as it is.

>>> from autograd_lite.scipy import sparse
>>> ag.grad(lambda x: np.sum(sparse.diags([2.0, 3.0]) @ x))(np.ones(2))
array([2., 3.])
"""

from __future__ import annotations

import functools
import inspect
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from ...core.messages import lost_gradient
from ...core.operands import holds_nodes
from ...core.registry import FUNCTIONS, unsupported
from ...mirroring import Function, mirror, replaces
from .._arguments import fixed_integers, floats
from ._entries import Entries, placed, varies

_METHODS = "matmul rmatmul mul rmul truediv add radd sub rsub"


def _with_case_for_nodes(original: Function, name: str) -> Function:
    @functools.wraps(original)
    def method(self: object, other: object) -> object:
        if type(other) is not np.ndarray and varies(other):
            return getattr(Entries.of(self), name)(other)
        return original(self, other)

    return method


def _new(cls: Any, arg1: Any = None, shape: Any = None, *rest: object, **options: object) -> object:
    """A matrix of SciPy's, unless its entries are nodes."""
    if not varies(arg1):
        return object.__new__(cls)
    if not isinstance(arg1, tuple):
        return replace(Entries.of(arg1), old=issubclass(cls, scipy.sparse.spmatrix))
    data = floats(arg1[0])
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


for _format in ("csr", "csc", "coo", "dia", "bsr", "lil", "dok"):
    for _key in (f"{_format}_array", f"{_format}_matrix"):
        _class = getattr(scipy.sparse, _key)
        for _name in ("dot", "multiply", *(f"__{x}__" for x in _METHODS.split())):
            setattr(_class, _name, _with_case_for_nodes(getattr(_class, _name), _name))
        if _format in ("lil", "dok"):
            _class.__setitem__ = _refusing_nodes(_class.__setitem__)
        if _format in ("csr", "csc", "coo"):
            _class.__new__ = staticmethod(_new)
            FUNCTIONS[f"scipy.sparse.{_key}"] = _class


def _placing(name: str) -> None:
    """Serve a function that only places the elements of its first argument."""
    original = getattr(scipy.sparse, name)

    @replaces(f"scipy.sparse.{name}", always=True)
    def build(*args: object, **options: object) -> object:
        if not varies([*args, *options.values()]):
            return original(*args, **options)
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
        return scipy.sparse.kron(A, B, format)
    a, b = Entries.of(A), Entries.of(B)
    row, col = (
        np.add.outer(x * n, y).ravel()
        for x, y, n in zip((a.row, a.col), (b.row, b.col), b.shape, strict=True)
    )
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    return Entries(np.outer(a.data, b.data).ravel(), row, col, shape, a.old or b.old)


mirror(__name__)
