"""Functions with no derivative, such as comparisons. Outside a trace they give plain arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from ..core.node import Node
from ..core.primitive import declare
from ..core.support.hints import Array, Axis, Integers, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import data_of, shape_of
from ..core.support.registry import FUNCTIONS, implements
from .declaring import ufunc
from .indexing import getitem
from .shapes import astype, broadcast

for _function in (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
    *(np.left_shift, np.right_shift, np.bitwise_count, np.gcd, np.lcm),
    *(np.isfinite, np.isinf, np.isnan, np.signbit),
):
    ufunc(_function, query=True)


# A node's numbers as a plain array. Unlike `.data`, this can be traced.
plain = declare("plain", lambda x: x, query=True, acts_on=0)


def _query(
    function: Callable[..., object],
    operands: str,
    options: str = "",
    acts_on: int | str | None = None,
) -> None:
    """Declare a NumPy function, given the names of its array arguments and of those that follow."""
    query = declare(function.__name__, function, query=True, acts_on=acts_on)
    arrays = operands.split()
    names = arrays + options.split()

    def call(*args: object, **params: object) -> Array:
        params.update(zip(names, args, strict=False))
        if params.pop("out", None) is not None:
            raise TypeError(f"On nodes, np.{function.__name__} takes no `out`. Use its result.")
        return query(*[params.pop(name) for name in arrays if name in params], **params)

    FUNCTIONS[function] = call


for _search in (np.argmax, np.argmin, np.nanargmax, np.nanargmin):
    _query(_search, "a", "axis out", "axis")
for _test in (np.isposinf, np.isneginf, np.isreal, np.iscomplex):
    _query(_test, "x", "out", 0)
_query(np.count_nonzero, "a", "axis", "axis")
_query(np.argsort, "a", "axis kind order", "axis")
_query(np.argpartition, "a kth", "axis kind order")
_query(np.lexsort, "keys", "axis")
_query(np.digitize, "x bins", "right")
_query(np.isin, "element test_elements", "assume_unique invert")
_query(np.array_equal, "a1 a2", "equal_nan")
_query(np.array_equiv, "a1 a2")

_any = declare("any", np.any, query=True, acts_on="axis")
_all = declare("all", np.all, query=True, acts_on="axis")
_isclose = declare("isclose", np.isclose, query=True, acts_on=0)
_searchsorted = declare("searchsorted", np.searchsorted, query=True)
_argwhere = declare("argwhere", np.argwhere, query=True)


@implements(np.any)
def any_(
    a: Array, axis: Axis = None, *, keepdims: bool = False, where: Array | None = None
) -> Array:
    return _any(a if where is None else np.logical_and(a, where), axis=axis, keepdims=keepdims)


@implements(np.all)
def all_(
    a: Array, axis: Axis = None, *, keepdims: bool = False, where: Array | None = None
) -> Array:
    a = a if where is None else np.logical_or(a, np.logical_not(where))
    return _all(a, axis=axis, keepdims=keepdims)


@implements(np.isclose)
def isclose(
    a: Array, b: Array, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> Array:
    return _isclose(a, b, rtol, atol, equal_nan=equal_nan)


@implements(np.allclose)
def allclose(
    a: Array, b: Array, rtol: Operand = 1e-5, atol: Operand = 1e-8, equal_nan: bool = False
) -> bool | Node:
    close = _all(isclose(a, b, rtol, atol, equal_nan), axis=None, keepdims=False)
    return close if isinstance(close, Node) else bool(close)


@implements(np.searchsorted)
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array | None = None) -> Array:
    return _searchsorted(a if sorter is None else getitem(a, sorter), v, side=side)


@implements(np.argwhere)
def argwhere(a: Array) -> Array:
    operator.index(np.count_nonzero(a))  # in a trace this guards the count, which sets the shape
    return _argwhere(a)


@implements(np.nonzero)
def nonzero(a: Array) -> tuple[Array, ...]:
    if not shape_of(a):
        raise ValueError("np.nonzero needs an array with axes. Use np.atleast_1d(x) first.")
    return tuple(argwhere(a).T)


@implements(np.flatnonzero)
def flatnonzero(a: Array) -> Array:
    return argwhere(np.ravel(a))[:, 0]


_unravel = declare("unravel", lambda i, **how: np.array(np.unravel_index(i, **how)), query=True)


@implements(np.unravel_index)
def unravel_index(indices: Operand, shape: Integers, order: str = "C") -> tuple[Array, ...]:
    return tuple(_unravel(indices, shape=shape, order=order))


def _of_the_layout(function: Callable[..., object]) -> None:
    """Register a function that reads only shapes and dtypes, which are fixed even in a trace."""
    FUNCTIONS[function] = lambda *args, **options: function(
        *map(data_of, args), **{name: data_of(x) for name, x in options.items()}
    )


for _question in (
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj),
    *(np.zeros_like, np.ones_like, np.empty_like),
    *(np.diag_indices_from, np.tril_indices_from, np.triu_indices_from),
):
    _of_the_layout(_question)


@implements(np.imag)
def imag(val: Array) -> Array:
    return np.zeros_like(val)[()]


@implements(np.full_like)
def full_like(
    a: Array, fill_value: Operand, dtype: DTypeLike | None = None, *, shape: Integers | None = None
) -> Array:
    out, fill_value = np.empty_like(data_of(a), dtype, shape=shape), as_operand(fill_value)
    if isinstance(fill_value, Node):
        return broadcast(astype(fill_value, out.dtype), shape=out.shape)
    return np.full_like(out, fill_value)
