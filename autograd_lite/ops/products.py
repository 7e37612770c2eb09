"""The matrix product, and the products that are written with it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.primitive import declare
from ..core.support.hints import Array, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import data_of, shape_of
from ..core.support.registry import implements
from .declaring import ndim_of
from .shapes import moveaxis, ravel, reshaped, transposed, with_shape

AxisPairs = tuple[Sequence[int], Sequence[int]]  # of the left factor, and of the right


def column(x: Array) -> Array:
    """Each vector along the last axis as a matrix of one column."""
    return reshaped(x, shape=(*shape_of(x), 1)) if ndim_of(x) else x


def row(x: Array) -> Array:
    """Each vector along the last axis as a matrix of one row."""
    return reshaped(x, shape=(*x.shape[:-1], 1, x.shape[-1]))


def _vector_times(g: Array, matrix: Array) -> Array:
    if matrix.ndim == 2:
        return g @ matrix
    product = row(g) @ matrix
    return reshaped(product, shape=(*product.shape[:-2], product.shape[-1]))


def _times(a: Array, b: Array) -> Array:
    """a @ b. `dot` has less overhead than `matmul`, and uses BLAS for a column times a row."""
    # If a factor is a single 0, `dot` gives zeros even where the other factor has NaNs.
    if type(a) is type(b) is np.ndarray and a.size > 1 and b.size > 1:
        if a.ndim == 2 == b.ndim and (a.size < 10_000 or len(b) == 1) and a.shape[1] == len(b):
            return a.dot(b)
        if a.shape[-1:] == b.shape[-2:-1] == (1,):
            return np.einsum("...ik,...kj->...ij", a, b)
    return np.matmul(a, b)


def _matmul_by_left(g: Array, out: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return column(g) * b
    if a.ndim == 1:
        return _vector_times(g, b.mT)
    if a.size > 4096 and data_of(a).flags.fnc:  # give the gradient its operand's layout
        return _times(b, g.mT).mT
    return _times(g, b.mT)


def _matmul_by_right(g: Array, out: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return column(g) * a if b.ndim == 1 else column(a) * row(g)
    if b.ndim == 1:
        return _vector_times(g, a)
    if b.size > 4096 and data_of(b).flags.fnc:  # as in x @ W.T: give W's gradient W's layout
        return _times(g.mT, a).mT
    return _times(a.mT, g)


matmul = declare(
    "matmul",
    _times,
    _matmul_by_left,
    _matmul_by_right,
    serves=[np.matmul, np.linalg.matmul],
    structure="bilinear",
    algebra="bilinear",
)


def in_order(x: Array, axes: list[int]) -> Array:
    """`x` transposed, with no new node if its axes are in that order already."""
    return x if axes == sorted(axes) else transposed(x, axes=tuple(axes))


def contract(a: Array, b: Array, summed: AxisPairs, shared: AxisPairs = ((), ())) -> Array:
    """Sum products over pairs of axes. The result has the `shared` axes, a's others, then b's."""
    rest_a, rest_b = (
        [i for i in range(ndim_of(x)) if i not in (*summed[side], *shared[side])]
        for side, x in enumerate((a, b))
    )
    batch, left, inner = ([a.shape[i] for i in axes] for axes in (shared[0], rest_a, summed[0]))
    right = [b.shape[i] for i in rest_b]
    a = in_order(a, [*shared[0], *rest_a, *summed[0]])
    b = in_order(b, [*shared[1], *summed[1], *rest_b])
    if not inner:
        a = with_shape(a, (*batch, *left, *[1] * len(right))) if ndim_of(a) else a
        b = with_shape(b, (*batch, *[1] * len(left), *right)) if batch else b
        return np.multiply(a, b)
    a = with_shape(a, (*batch, math.prod(left), math.prod(inner)))
    b = with_shape(b, (*batch, math.prod(inner), math.prod(right)))
    return with_shape(matmul(a, b), (*batch, *left, *right))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Array:
    a, b = as_operand(a), as_operand(b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = normalize_axis_tuple(of_a, ndim_of(a)), normalize_axis_tuple(of_b, ndim_of(b))
    if [a.shape[i] for i in of_a] != [b.shape[i] for i in of_b]:
        raise ValueError(
            f"The axes that a product sums over must have equal lengths, but got axes {of_a} of "
            f"shape {shape_of(a)} and axes {of_b} of shape {shape_of(b)}. Transpose or reshape one."
        )
    return contract(a, b, (of_a, of_b))


@implements(np.dot)
def dot(a: Operand, b: Operand) -> Array:
    a, b = as_operand(a), as_operand(b)
    if not (ndim_of(a) and ndim_of(b)):
        return np.multiply(a, b)
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.inner)
def inner(a: Operand, b: Operand) -> Array:
    a, b = as_operand(a), as_operand(b)
    return tensordot(a, b, (-1, -1) if ndim_of(a) and ndim_of(b) else 0)


@implements(np.vdot)
def vdot(a: Operand, b: Operand) -> Array:
    return matmul(ravel(a), ravel(b))


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Array, x2: Array, *, axis: int = -1) -> Array:
    x1, x2 = (moveaxis(as_operand(x), axis, -1) for x in (x1, x2))
    product = matmul(row(x1), column(x2))
    return reshaped(product, shape=product.shape[:-2])


if hasattr(np, "matvec"):  # NumPy 2.2

    @implements(np.vecmat)
    def vecmat(x1: Operand, x2: Operand) -> Array:
        return _vector_times(as_operand(x1), as_operand(x2))

    @implements(np.matvec)
    def matvec(x1: Operand, x2: Operand) -> Array:
        return _vector_times(as_operand(x2), as_operand(x1).mT)


@implements(np.outer)
def outer(a: Operand, b: Operand) -> Array:
    return column(ravel(a)) * ravel(b)


@implements(np.linalg.outer)
def _outer_of_vectors(x1: Operand, x2: Operand) -> Array:
    x1, x2 = as_operand(x1), as_operand(x2)
    if (ndim_of(x1), ndim_of(x2)) != (1, 1):
        raise ValueError("np.linalg.outer needs two vectors. np.outer flattens other arrays.")
    return outer(x1, x2)


@implements(np.kron)
def kron(a: Operand, b: Operand) -> Array:
    a, b = as_operand(a), as_operand(b)
    if not (ndim_of(a) and ndim_of(b)):
        return np.multiply(a, b)
    ndim = max(a.ndim, b.ndim)
    outside, inside = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a = reshaped(a, shape=tuple(k for n in outside for k in (n, 1)))
    b = reshaped(b, shape=tuple(k for n in inside for k in (1, n)))
    return reshaped(a * b, shape=tuple(m * n for m, n in zip(outside, inside, strict=True)))


@implements(np.cross, np.linalg.cross)
def cross(
    a: Operand,
    b: Operand,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = moveaxis(as_operand(a), axisa, -1), moveaxis(as_operand(b), axisb, -1)
    lengths = a.shape[-1], b.shape[-1]
    if not {2, 3}.issuperset(lengths):
        raise ValueError(f"np.cross needs vectors of length 2 or 3, but got lengths {lengths}.")
    if lengths == (2, 2):
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    a, b = (x if x.shape[-1] == 3 else np.insert(x, 2, 0, axis=-1) for x in (a, b))
    after, before = (..., [1, 2, 0]), (..., [2, 0, 1])
    return moveaxis(a[after] * b[before] - a[before] * b[after], -1, axisc)
