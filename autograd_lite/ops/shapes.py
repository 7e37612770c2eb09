"""Rearranging a node's axes, and changing its precision."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.modes import current
from ..core.node import shape_of
from ..core.operands import as_operand
from ..core.primitive import declare, identity
from ..core.registry import implements
from .declaring import batch_of, movement, ndim_of


def _as_ints(numbers: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, numbers if np.iterable(numbers) else [numbers]))


reshaped = movement(
    "reshape",
    lambda x, shape: np.asarray(x).reshape(shape),
    lambda g, out, x, shape: reshaped(g, shape=batch_of(g, out) + shape_of(x)),
)


def _transpose_rule(g: Any, out: Any, x: Any, axes: tuple[int, ...]) -> Any:
    leading = ndim_of(g) - len(axes)
    inverse = [leading + axes.index(i) for i in range(len(axes))]
    return transposed(g, axes=(*range(leading), *inverse))


transposed = movement("transpose", lambda x, axes: np.asarray(x).transpose(axes), _transpose_rule)


def _broadcast(x: Any, shape: tuple[int, ...]) -> np.ndarray:
    x = np.asarray(x)
    if x.ndim > len(shape) or x.size > 1 or any(n > 4096 for n in shape) or len(shape) > 1:
        return np.broadcast_to(x, shape)
    return np.full(shape, x)  # quicker than a view for a short vector


broadcast = movement("broadcast_to", _broadcast, lambda g, out, x, shape: g)
_to_float = movement("astype", lambda x, dtype: np.asarray(x, dtype), lambda g, out, x, dtype: g)
_to_discrete = declare("to_discrete", lambda x, dtype: np.asarray(x).astype(dtype), query=True)


@implements(np.reshape)
def reshape(a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None) -> Any:
    shape = _as_ints(newshape if shape is None else shape)
    if order == "F":
        return transpose(reshaped(transpose(a), shape=shape[::-1]))
    if order != "C":
        raise ValueError(f"A node has no memory layout: order must be 'C' or 'F', not {order!r}.")
    return reshaped(a, shape=shape)


@implements("reshape")
def _reshape_method(a: Any, *shape: Any, order: str = "C") -> Any:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    return reshape(a, -1, order)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    ndim = ndim_of(a)
    order = range(ndim - 1, -1, -1) if axes is None else normalize_axis_tuple(axes, ndim)
    return transposed(a, axes=tuple(order))


@implements("transpose")
def _transpose_method(a: Any, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    axes = list(range(ndim_of(a)))
    i, j = normalize_axis_tuple((axis1, axis2), len(axes), allow_duplicate=True)
    axes[i], axes[j] = j, i
    return transposed(a, axes=tuple(axes))


@implements(np.matrix_transpose)
def matrix_transpose(x: Any) -> Any:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    # NumPy moves the axes of an empty array whose lengths are the axes' own numbers.
    axes = np.moveaxis(np.empty(range(ndim_of(a))), source, destination).shape
    return transposed(a, axes=axes)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    shape, axis = list(shape_of(a)), _as_ints(axis)
    for i in sorted(normalize_axis_tuple(axis, len(shape) + len(axis))):
        shape.insert(i, 1)
    return reshaped(a, shape=tuple(shape))


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    return reshaped(a, shape=np.broadcast_to(0, shape_of(a)).squeeze(axis).shape)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    return broadcast(array, shape=_as_ints(shape))


@implements(np.astype, "astype")
def astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    if dtype in (np.float32, np.float64):
        return _to_float(x, dtype=dtype)
    if dtype.kind in "iub":
        return _to_discrete(x, dtype=dtype)
    raise TypeError(f"A node holds float32 or float64, so it cannot become {dtype}.")


@implements("as float node")
def _as_float_node(x: Any) -> Any:
    """A new node for a traced input, with the type that `Tensor(x)` would give its numbers."""
    assert current().trace is not None
    x = as_operand(x)
    return identity(x) if x.dtype.kind == "f" else astype(x, float)
