"""Functions that pick, repeat and rearrange elements.

Most run NumPy's own function on an array of positions, and then gather the elements found there.
"""

from __future__ import annotations

import inspect
import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from ..core.support.hints import Array, Axis, Integers, Operand, Operation
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .declaring import ndim_of
from .indexing import embed, getitem, index
from .shapes import astype, broadcast, fixed, ravel, reshaped


def positions_in(x: Operand, start: int = 0) -> np.ndarray:
    """An array shaped like `x` that numbers its elements."""
    return np.arange(start, start + math.prod(shape_of(x))).reshape(shape_of(x))


def gather(x: Array, positions: Array) -> Array:
    """The elements of `x` at these flat positions."""
    return getitem(x if ndim_of(x) == 1 else ravel(x), positions)


def rearranged(function: Operation, *arrays: object) -> Array:
    """The result of a function that only places the elements of its arguments, among zeros."""
    operands = [as_operand(x) for x in arrays]
    starts = np.cumsum([1, *map(np.size, operands)])
    positions = function(*map(positions_in, operands, starts))
    elements = np.concatenate([np.zeros(1, bool), *map(np.ravel, operands)])
    return gather(elements, np.asarray(positions, np.intp))


def by_gathering(function: Operation) -> Operation:
    """Register the node version of a function that only picks from its first argument."""
    first = next(iter(inspect.signature(function).parameters))

    def gathered(*args: object, **options: object) -> Array:
        x = as_operand(args[0] if args else options.pop(first))
        settings = {name: fixed(setting) for name, setting in options.items()}
        return gather(x, function(positions_in(x), *fixed(args[1:]), **settings))

    return implements(function)(gathered)


for _function in (np.roll, np.rot90, np.repeat, np.delete, sliding_window_view):
    by_gathering(_function)
by_gathering(np.linalg.diagonal)
diagonal = by_gathering(np.diagonal)


@implements(np.resize)
def resize(a: Array, new_shape: Integers) -> Array:
    return rearranged(lambda x: np.resize(x, fixed(new_shape)), a)


@implements(np.insert)
def insert(arr: Operand, obj: Integers | slice, values: Operand, axis: int | None = None) -> Array:
    arr = as_operand(arr)
    out = rearranged(lambda old, new: np.insert(old, fixed(obj), new, axis), arr, values)
    # NumPy would round what it inserts into integers, which would lose the gradient.
    return astype(out, np.float32) if getattr(arr, "dtype", None) == np.float32 else out


@implements(np.flip)
def flip(m: Array, axis: Axis = None) -> Array:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    steps = tuple(slice(None, None, -1 if i in axes else None) for i in range(m.ndim))
    return index(m, key=steps, leading=0) if steps else m


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.tile)
def tile(A: Operand, reps: Integers) -> Array:
    A, reps = as_operand(A), np.atleast_1d(fixed(reps)).tolist()
    reps = [1] * (ndim_of(A) - len(reps)) + reps
    pairs = list(zip(reps, (1,) * (len(reps) - ndim_of(A)) + shape_of(A), strict=True))
    spaced = reshaped(A, shape=tuple(k for _, n in pairs for k in (1, n)))
    copies = broadcast(spaced, shape=tuple(k for pair in pairs for k in pair))
    return reshaped(copies, shape=tuple(map(math.prod, pairs)))


@implements(np.take)
def take(a: Array, indices: Operand, axis: int | None = None, *, mode: str = "raise") -> Array:
    if axis is None:
        a, axis = ravel(a), 0
    axis = normalize_axis_index(axis, a.ndim)
    indices = as_operand(indices)
    if np.result_type(indices).kind == "b" or 0 in shape_of(indices):
        indices = astype(indices, np.intp)  # positions, never a mask
    if mode == "wrap":
        indices = np.remainder(indices, a.shape[axis])
    elif mode == "clip":
        indices = np.minimum(np.maximum(indices, 0), a.shape[axis] - 1)
    elif mode != "raise":
        raise ValueError(f"np.take's mode must be 'raise', 'wrap' or 'clip', but got {mode!r}.")
    return getitem(a, (*[slice(None)] * axis, indices))


@implements(np.take_along_axis)
def take_along_axis(arr: Operand, indices: Operand, axis: int | None = -1) -> Array:
    arr, indices = as_operand(arr), as_operand(indices)
    if axis is None:
        arr, axis = ravel(arr), 0
    if ndim_of(indices) != arr.ndim or indices.dtype == bool:
        raise ValueError(
            f"np.take_along_axis needs integer indices with the array's {arr.ndim} axes, but got "
            f"shape {shape_of(indices)}. Use keepdims=True or np.expand_dims to add an axis."
        )
    key: list[Array] = list(np.indices(arr.shape, sparse=True))
    key[normalize_axis_index(axis, arr.ndim)] = indices
    return getitem(arr, tuple(key))


@implements(np.compress)
def compress(condition: Operand, a: Operand, axis: int | None = None) -> Array:
    a = as_operand(a)
    return gather(a, np.compress(fixed(as_operand(condition) != 0), positions_in(a), axis))


@implements(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    if v.ndim not in (1, 2):
        raise ValueError(
            f"np.diag needs a vector or a matrix, but got shape {v.shape}. Use np.diagonal for a "
            "stack of matrices."
        )
    return diagonal(v, k) if v.ndim == 2 else diagflat(v, k)


@implements(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    k = int(fixed(k))
    n = v.size + abs(k)
    start = k if k >= 0 else -k * n
    key = (slice(start, start + v.size * (n + 1), n + 1),)
    return reshaped(embed(ravel(v), keys=((key, 0),), shape=(n * n,), dtype=v.dtype), shape=(n, n))


@implements(np.trace)
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Array:
    return np.sum(diagonal(a, offset, axis1, axis2), -1, dtype)


implements(np.linalg.trace)(lambda x, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


def lower_triangle(m: Array, k: int = 0) -> np.ndarray:
    """A mask of the elements on and below diagonal `k`. It is much quicker than a small np.tri."""
    k = int(fixed(k))
    return np.arange(k, k + m.shape[-2:][0])[:, None] >= np.arange(m.shape[-1])


@implements(np.tril)
def tril(m: Array, k: int = 0) -> Array:
    return np.where(lower_triangle(m, k), m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Array, k: int = 0) -> Array:
    return np.where(lower_triangle(m, k - 1), m.dtype.type(0), m)
