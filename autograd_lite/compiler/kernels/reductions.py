"""Sums, extremes, `any` and `all` of a kernel's arrays."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.support.hints import Shape
from ..symbolic import FLOAT, INTEGER, Unsupported, reduce_axes
from .arrays import Accumulation, Lazy, Map, Term
from .positions import LONG, loop_axes, strides_of

_FACTORS_DEEP = 4  # how many nested products are searched for a sum's common factor
_LONG_RUN = 16  # an axis with this many contiguous elements is worth reordering a sum's loops for


@reduce_axes.register(Lazy)
def _reduce(x: Lazy, ufunc: np.ufunc, axes: Shape) -> Any:
    if x.dtype.kind != "f" and ufunc in (np.maximum, np.minimum):
        raise Unsupported
    x = x.astype(INTEGER) if ufunc is np.add and x.dtype.kind != "f" else x
    kept = tuple([1 if i in axes else n for i, n in enumerate(x.shape)])
    if x.size < LONG * math.prod(kept) or max(x.shape) < LONG >= x.size // 2:  # few terms: unroll
        indices = itertools.product(*[range(x.shape[i]) for i in axes])
        terms = [_slice_at(x, axes, index) for index in indices]
        # `sum` starts from 0, as NumPy does, and so never gives -0.0.
        return sum(terms) if ufunc is np.add else functools.reduce(ufunc, terms)
    if ufunc is np.add and x.dtype.kind == "f":
        return _factored_sum(x, axes, kept)
    return _accumulation(x, ufunc, axes, kept)


def _factored_sum(x: Lazy, axes: Shape, kept: Shape) -> Any:
    """Compute sum(c * y) as c * sum(y). That saves products, and sum(y) is often known already."""
    terms, factor = _factored(x, axes, _FACTORS_DEEP)
    if terms is None or factor is None:
        return _accumulation(x, np.add, axes, kept)
    total, info = _accumulation(terms, np.add, axes, kept), np.finfo(x.dtype)
    # Without their factor, the terms might have overflowed or underflowed.
    accurate = (abs(total) > info.tiny / info.eps) | (abs(factor) < 2.0**20)
    (np.isfinite(total * factor) & accurate).require()
    return total * factor + 0.0  # NumPy's sums never give -0.0


def _factored(x: Any, axes: Shape, depth: int) -> tuple[Any, Any]:
    """Split `x` into a factor that varies along `axes` and one that does not. None stands for 1."""
    if not any(x.outline()[1].strides[i] for i in axes if x.shape[i] > 1):
        return None, _slice_at(x, axes, [0] * len(axes))
    if not (depth and isinstance(x, Map) and x.function in (np.multiply, np.divide)):
        return x, None
    (left, a), (right, b) = (_factored(y, axes, depth - 1) for y in x.operands)
    if a is None and b is None:
        return x, None
    terms, factor = _combined(x.function, left, right), _combined(x.function, a, b)
    if b is not None and factor is not b:  # it is a new product, and so may underflow
        is_zero = np.logical_or(b == 0, a is not None and a == 0)
        (is_zero | (abs(factor) >= np.finfo(x.dtype).tiny)).require()
    return terms, factor


def _combined(function: Any, x: Any, y: Any) -> Any:
    """A product or a quotient, in which None stands for 1."""
    if y is None or (x is None and function is np.multiply):
        return x if y is None else y
    return function(1.0 if x is None else x, y)


def _accumulation(x: Lazy, ufunc: np.ufunc, axes: Shape, kept: Shape) -> Any:
    """The reduction as a loop. `kept` is the shape of the result."""
    if (key := (ufunc, axes, id(x))) not in x.program.known:
        order = _loop_order(x)
        terms: Any = np.transpose(x, order)
        # A sum along an outer loop adds its terms one by one, where NumPy's may be pairwise. So
        # it needs float64 to be as accurate.
        outer = not {order[i] for i in loop_axes(terms.shape)[-1:]} & {*axes}
        if outer and ufunc is np.add and x.dtype.kind == "f":
            terms = terms.astype(FLOAT)
        strides = [0 if i in axes else strides_of(kept)[i] for i in order]
        x.program.known[key] = Accumulation(ufunc, kept, [Term(terms, 0, strides, None)])
    return x.program.known[key].astype(x.dtype)


def _loop_order(x: Lazy) -> list[int]:
    """The axes from the outermost loop inwards, so that the innermost reads memory in order."""
    order, inner = list(range(x.ndim)), loop_axes(x.shape)[-1:]
    runs = [i for i in order if x.shape[i] >= _LONG_RUN and i not in x.strided_axes]
    if inner and runs and x.strided_axes.issuperset(inner):
        order.append(order.pop(runs[-1]))
    return order


def _slice_at(x: Lazy, axes: Shape, index: Sequence[int]) -> Any:
    """The elements at `index` along `axes`, which are kept with length 1."""
    key = [slice(None)] * x.ndim
    for axis, i in zip(axes, index, strict=True):
        key[axis] = slice(i, i + 1)
    return x[tuple(key)]
