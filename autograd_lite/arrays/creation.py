"""Making arrays that nodes can be written into, as `np.zeros(n, like=node)` does."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from ..core.detours.nodes import new_node
from ..core.interface.protocols import VIEWS
from ..core.node import Node
from ..core.support.hints import Array, Integers, Operand
from ..core.support.modes import current
from ..core.support.operands import Pair, as_operand, holds_nodes
from ..core.support.reading import Leaf
from ..core.support.registry import FUNCTIONS, dispatch, implements
from ..ops.shapes import astype, broadcast_to, fixed, with_shape
from ..ops.shapes import copy as _copy
from .buffers import FLOATS, writable
from .cells import Cell, as_cell
from .memory import view_of


def _new_array(array: Array | Node) -> Any:
    """Wrap a new array as a Tensor on which `+=` always writes in place. Integers stay plain."""
    if not isinstance(array, Node):
        if array.dtype.kind == "c":
            return dispatch(Pair, (array.real, array.imag), {})
        if array.dtype not in FLOATS:
            return array
        array = new_node(array)
    array._leaf = Leaf.BUFFER
    return array


def _like(make: Callable[..., np.ndarray], *args: object, **options: object) -> Array:
    return _new_array(make(*fixed(args), **{name: fixed(x) for name, x in options.items()}))


for _maker in (np.zeros, np.ones, np.eye, np.identity, np.tri):
    FUNCTIONS[_maker] = partial(_like, _maker)
FUNCTIONS[np.empty] = FUNCTIONS[np.zeros]  # uninitialised memory could hold a NaN


@implements(np.arange)
def arange(*bounds: Any, dtype: DTypeLike | None = None, **named: Any) -> Array:
    given = dict(zip(("start", "stop", "step"), bounds, strict=False)) | named
    dtype = bounds[3] if len(bounds) > 3 else dtype
    if not any(holds_nodes(x) and x.dtype.kind == "f" for x in given.values()):
        return _like(np.arange, *bounds[:3], dtype=dtype, **named)
    start, stop = (given.get("start", 0), given["stop"]) if "stop" in given else (0, given["start"])
    step = given.get("step", 1)
    count = astype(np.ceil(np.divide(stop - start, step)), int)  # in a trace it is guarded
    return array(start + step * np.arange(float(operator.index(count))), dtype)


@implements(np.full)
def full(
    shape: Integers,
    fill_value: object,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: str | None = None,
) -> Array:
    if not holds_nodes(fill_value):
        return _like(np.full, shape, fill_value, dtype, order)
    return array(broadcast_to(as_operand(fill_value), shape), dtype, order=order)


@implements(np.array)
def array(
    object: object,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Literal["K", "A", "C", "F"] | None = "K",
    ndmin: int = 0,
) -> Array:
    if not holds_nodes(object):
        return _new_array(np.array(object, dtype, order=order, ndmin=ndmin))
    node = as_operand(object)
    node = node if dtype is None else astype(node, dtype, copy=False)
    node = with_shape(node, (1,) * (ndmin - node.ndim) + node.shape)
    if not node.shape and current().transform is not None:
        if not copy and isinstance(object, Cell):
            return object  # type: ignore[return-value]
        return as_cell(astype(node, node.dtype))
    return node if node is object and not copy else _new_array(_copy(node, order or "K"))


@implements(np.asarray, np.asanyarray)
def asarray(
    a: object,
    dtype: DTypeLike | None = None,
    order: Literal["K", "A", "C", "F"] | None = None,
    *,
    copy: bool | None = None,
) -> Array:
    return array(a, dtype, copy=copy, order=order)


def _contiguous(order: Literal["C", "F"], a: Operand, dtype: DTypeLike | None = None) -> Array:
    node = np.atleast_1d(asarray(a, dtype))
    is_so = view_of(node).outline.flags[order]  # type: ignore[arg-type]
    return node if is_so else _copy(node, order)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Operand, dtype: DTypeLike | None = None) -> Array:
    node = asarray(a, dtype)
    if not np.all(np.isfinite(node)):
        raise ValueError("np.asarray_chkfinite needs finite numbers, but got an inf or a NaN.")
    return node


FUNCTIONS[np.ascontiguousarray] = partial(_contiguous, "C")
FUNCTIONS[np.asfortranarray] = partial(_contiguous, "F")
FUNCTIONS[np.isfortran] = lambda a: bool(a.shape) and view_of(a).outline.flags.fnc
VIEWS.update((np.array, np.asarray, np.asanyarray, np.asarray_chkfinite))
VIEWS.update((np.ascontiguousarray, np.asfortranarray))


def _writable_result(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *args, **options: as_cell(writable(function(*args, **options)))


for _like_function in (np.zeros_like, np.ones_like, np.empty_like, np.full_like):
    FUNCTIONS[_like_function] = _writable_result(FUNCTIONS[_like_function])
    VIEWS.add(
        _like_function
    )  # its result has a `_link` but is no view, so `apply` need not copy it
