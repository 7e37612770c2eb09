"""Rearranging a node's axes, and changing its precision."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..core.detours.nodes import identity
from ..core.node import Node
from ..core.primitive import Primitive, declare
from ..core.support.hints import Array, Axis, Integers, Operand
from ..core.support.operands import IsComplex, as_operand, holds_nodes
from ..core.support.reading import data_of, shape_of
from ..core.support.registry import implements
from .declaring import batch_of, movement, ndim_of


def fixed(setting: object) -> Any:
    """A setting that decides a shape, as plain data. Traced integers in it become guards."""
    if isinstance(setting, (list, tuple)):
        return type(setting)(map(fixed, setting))
    if not isinstance(setting, Node):
        return setting
    if not holds_nodes(setting):
        return data_of(setting)
    if setting.dtype.kind == "f":
        raise TypeError("Counts and positions must be integers, but got a node of floats.")
    return np.asarray(setting) if setting.shape else setting.dtype.type(operator.index(setting))  # type: ignore[arg-type]


def _as_ints(numbers: Any) -> tuple[int, ...]:
    several = type(numbers) is tuple or np.iterable(numbers)
    return tuple(map(operator.index, numbers if several else [numbers]))


reshaped: Primitive = movement(
    "reshape",
    lambda x, shape: np.asarray(x).reshape(shape),
    lambda g, out, x, shape: reshaped(g, shape=batch_of(g, out) + shape_of(x)),
    algebra="moves",
)


def _transpose_rule(g: Array, out: Array, x: Array, axes: tuple[int, ...]) -> Array:
    leading = ndim_of(g) - len(axes)
    inverse = [leading + axes.index(i) for i in range(len(axes))]
    return transposed(g, axes=(*range(leading), *inverse))


transposed = movement(
    "transpose", lambda x, axes: np.asarray(x).transpose(axes), _transpose_rule, algebra="moves"
)


def _broadcast(x: Array, shape: tuple[int, ...]) -> np.ndarray:
    x = np.asarray(x)
    if x.ndim > len(shape) or math.prod(shape) > 4096:
        return np.broadcast_to(x, shape)
    out = np.empty(shape, x.dtype)  # when small, quicker to make and to use than a view
    out[...] = x
    return out


broadcast = movement("broadcast_to", _broadcast, lambda g, out, x, shape: g, algebra="moves")
_to_float = movement(
    "astype", lambda x, dtype: np.asarray(x, dtype), lambda g, out, x, dtype: g, acts_on=0
)
_to_discrete = declare(
    "to_discrete", lambda x, dtype: np.asarray(x).astype(dtype), query=True, acts_on=0
)


def with_shape(x: Array, shape: tuple[int, ...]) -> Array:
    """`x` reshaped, with no new node if it has that shape already."""
    return x if shape_of(x) == shape else reshaped(x, shape=shape)


def with_dtype(x: object, dtype: DTypeLike | None) -> Array:
    """`x` as an operand, converted to `dtype` unless that is None."""
    return as_operand(x) if dtype is None else astype(x, dtype)


def outline_of(x: Operand) -> np.ndarray:
    """An array shaped like `x` that takes no memory, on which NumPy can work out a new shape."""
    return np.empty(shape_of(x), [])


@implements(np.reshape)
def reshape(
    a: Operand,
    shape: Integers | None = None,
    order: str = "C",
    *,
    newshape: Integers | None = None,
    copy: bool | None = None,
) -> Array:
    shape = _as_ints(newshape if shape is None else shape)
    if order == "F":
        return transpose(reshaped(transpose(a), shape=shape[::-1]))
    if order != "C":
        raise ValueError(f"On nodes, order must be 'C' or 'F', but got {order!r}.")
    return reshaped(a, shape=shape)


@implements(np.ndarray.reshape)
def _reshape_method(a: Array, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements(np.ravel, np.ndarray.flatten)
def ravel(a: Operand, order: str = "C") -> Array:
    return reshape(a, -1, order)


@implements(np.transpose)
def transpose(a: Operand, axes: Integers | None = None) -> Array:
    ndim = ndim_of(a)
    order = range(ndim - 1, -1, -1) if axes is None else normalize_axis_tuple(axes, ndim)
    return transposed(a, axes=tuple(order))


@implements(np.ndarray.transpose)
def _transpose_method(a: Array, *axes: Any) -> Array:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.swapaxes)
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(ndim_of(a)))
    i, j = normalize_axis_index(axis1, len(axes)), normalize_axis_index(axis2, len(axes))
    axes[i], axes[j] = j, i
    return transposed(a, axes=tuple(axes))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Array) -> Array:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Array, source: Integers, destination: Integers) -> Array:
    # NumPy moves the axes of an empty array of shape (0, 1, 2, ...), whose shape is then the order.
    axes = np.moveaxis(np.empty(range(ndim_of(a))), source, destination).shape
    return transposed(a, axes=axes)


@implements(np.rollaxis)
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    return transposed(a, axes=np.rollaxis(np.empty(range(ndim_of(a))), axis, start).shape)


@implements(np.expand_dims)
def expand_dims(a: Array, axis: Integers) -> Array:
    return reshaped(a, shape=np.expand_dims(outline_of(a), _as_ints(axis)).shape)


@implements(np.squeeze)
def squeeze(a: Array, axis: Axis = None) -> Array:
    return reshaped(a, shape=outline_of(a).squeeze(axis).shape)


def _at_least(function: Callable[..., Any]) -> Callable[..., Any]:
    def raised(*arys: Operand) -> Array | tuple[Array, ...]:
        found = [with_shape(x, function(outline_of(x)).shape) for x in map(as_operand, arys)]
        return found[0] if len(found) == 1 else tuple(found)

    return implements(function)(raised)


atleast_1d, atleast_2d, atleast_3d = map(_at_least, (np.atleast_1d, np.atleast_2d, np.atleast_3d))


@implements(np.broadcast_to)
def broadcast_to(array: Array, shape: Integers, subok: bool = False) -> Array:
    return broadcast(array, shape=_as_ints(shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Operand, subok: bool = False) -> tuple[Array, ...]:
    arrays = list(map(as_operand, args))
    shape = np.broadcast_shapes(*map(shape_of, arrays))
    return tuple(broadcast(x, shape=shape) for x in arrays)


@implements(np.meshgrid)
def meshgrid(
    *xi: Operand, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Array | Node, ...]:
    lines = list(map(ravel, xi))
    outlines = np.meshgrid(*map(outline_of, lines), sparse=True, indexing=indexing)
    grids = [reshaped(x, shape=outline.shape) for x, outline in zip(lines, outlines, strict=True)]
    found = grids if sparse else broadcast_arrays(*grids)
    return tuple(x if isinstance(x, Node) else x.copy() for x in found)


_laid_out = movement(
    "laid_out",
    lambda x, order: np.array(x, order=order),
    lambda g, out, x, order: g,
    algebra="moves",
    acts_on=0,
)


@implements(np.copy)
def copy(a: Array, order: Literal["K", "A", "C", "F"] = "K", subok: bool = False) -> Array:
    numbers = data_of(a)  # the layout decides whether a later reshape is a view
    same = order == "K" or not shape_of(a) or numbers.flags[order.replace("A", "C")]
    return identity(a) if same else _laid_out(a, order=order)


implements(np.ndarray.copy)(lambda a, order="C": copy(a, order))


@implements(np.astype, np.ndarray.astype)
def astype(x: object, dtype: DTypeLike, *, copy: bool = True) -> Array:
    dtype = np.dtype(dtype)
    if not copy and isinstance(x, Node) and x.dtype == dtype:
        return x  # type: ignore[return-value]
    if dtype in (np.float32, np.float64):
        return _to_float(x, dtype=dtype)
    if dtype.kind in "iub":
        return _to_discrete(x, dtype=dtype)
    if dtype.kind == "c":
        raise IsComplex("The dtype")
    raise TypeError(f"A node holds float32 or float64, so it cannot become {dtype}.")
