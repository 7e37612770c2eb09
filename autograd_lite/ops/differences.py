"""Finite differences and the trapezoid rule. All are compositions."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.node import Node
from ..core.support.hints import Array, Axis, Operand
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import implements
from .cumulative import along_last
from .declaring import float_type, ndim_of
from .shapes import astype, broadcast


def _neighbours(a: Array, axis: int) -> tuple[Array, Array]:
    """`a` without its last element along an axis, and without its first."""
    before = (slice(None),) * normalize_axis_index(axis, ndim_of(a))
    return a[(*before, slice(None, -1))], a[(*before, slice(1, None))]


@implements(np.diff)
def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    a = as_operand(a)
    if n == 0:
        return a
    if n < 0 or not ndim_of(a):
        raise ValueError(f"np.diff needs n >= 0 and an axis, but got n={n}, shape {shape_of(a)}.")
    if prepend is not None or append is not None:
        edge = list(a.shape)
        edge[normalize_axis_index(axis, a.ndim)] = 1
        parts = [as_operand(x) for x in (prepend, a, append) if x is not None]
        parts = [x if ndim_of(x) else broadcast(x, shape=tuple(edge)) for x in parts]
        a = np.concatenate(parts, axis)
    for _ in range(n):
        earlier, later = _neighbours(a, axis)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.ediff1d)
def ediff1d(ary: Operand, to_end: Array | None = None, to_begin: Array | None = None) -> Array:
    steps = diff(np.ravel(as_operand(ary)))
    parts = [x for x in (to_begin, steps, to_end) if x is not None]
    return np.concatenate([np.ravel(astype(x, steps.dtype)) for x in parts])


@implements(np.trapezoid)
def trapezoid(y: Operand, x: Operand | None = None, dx: Operand = 1.0, axis: int = -1) -> Array:
    y = as_operand(y)
    if x is None:
        widths = as_operand(dx)
    elif ndim_of(x := as_operand(x)) == 1:
        following = y.ndim - 1 - normalize_axis_index(axis, y.ndim)
        widths = diff(x)[(..., *[None] * following)]
    else:
        widths = diff(x, axis=axis)
    left, right = _neighbours(y, axis)
    return np.sum(widths * (right + left) / 2.0, axis)


def _gradient_along_last(f: Array, spacing: Array, edge_order: int) -> Array:
    """np.gradient along the last axis, from the slopes of the chords between neighbours."""
    count = f.shape[-1]
    if count <= edge_order:
        raise ValueError(f"np.gradient needs {edge_order + 1} points on an axis, but got {count}.")
    if shape_of(spacing) not in ((), (count,)):
        raise ValueError(
            f"np.gradient needs one spacing or {count} coordinates, but got {shape_of(spacing)}."
        )
    even = not ndim_of(spacing)
    h = broadcast(spacing, shape=(count - 1,)) if even else diff(astype(spacing, float))
    chords, spans = diff(f) / h, h[:-1] + h[1:]
    if even or (not isinstance(h, Node) and np.all(h == h[0])):
        inner = (f[..., 2:] - f[..., :-2]) / spans  # a NaN at the middle point must not enter
    else:
        inner = (chords[..., :-1] * h[1:] + chords[..., 1:] * h[:-1]) / spans
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first = first + (first - chords[..., 1:2]) * (h[0] / spans[0])
        last = last + (last - chords[..., -2:-1]) * (h[-1] / spans[-1])
    return astype(np.concatenate([first, inner, last], -1), f.dtype)


@implements(np.gradient)
def gradient(
    f: Operand, *varargs: Operand, axis: Axis = None, edge_order: int = 1
) -> Array | tuple[Array, ...]:
    f = as_operand(f)
    axes = range(ndim_of(f)) if axis is None else normalize_axis_tuple(axis, ndim_of(f))
    spacings = list(map(as_operand, varargs or [1.0]))
    if len(spacings) == 1 and not ndim_of(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"np.gradient needs one spacing, or one for each of {len(axes)} axes, but got "
            f"{len(varargs)}."
        )
    if edge_order not in (1, 2):
        raise ValueError(f"np.gradient needs an edge_order of 1 or 2, but got {edge_order}.")
    f = astype(f, float_type(f))
    found = [
        along_last(partial(_gradient_along_last, spacing=spacing, edge_order=edge_order), f, i)
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    return found[0] if len(found) == 1 else tuple(found)
