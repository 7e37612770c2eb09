"""Sums, means and extremes over axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.node import shape_of
from ..core.operands import as_operand
from ..core.primitive import declare
from ..core.registry import implements
from .declaring import batch_of, from_the_end, movement
from .shapes import astype, broadcast, reshaped

Axes = tuple[int, ...]


def spread(g: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    """A reduction's cotangent with the reduced axes back, as length 1, ready to broadcast."""
    if keepdims or not shape_of(g):
        return g
    shape = list(shape_of(x))
    for i in axis:
        shape[i] = 1
    return reshaped(g, shape=(*batch_of(g, out), *shape))


def _sum_rule(g: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    return broadcast(spread(g, out, x, axis, keepdims), shape=batch_of(g, out) + shape_of(x))


total = movement(
    "sum", lambda x, axis, keepdims: np.add.reduce(x, axis, None, None, keepdims), _sum_rule
)


@implements(np.sum)
def sum_(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    if where is not None:
        a = np.where(where, a, 0.0)
    if dtype is not None:
        a = astype(a, dtype)
    out = total(a, axis=from_the_end(axis, a), keepdims=bool(keepdims))
    return out if initial is None else out + initial


def count_of(a: Any, axis: Any, keepdims: bool = False, where: Any = None) -> Any:
    """How many elements enter each result of a reduction."""
    if where is not None:
        return np.sum(np.broadcast_to(as_operand(where), shape_of(a)), axis, keepdims=keepdims)
    return math.prod(shape_of(a)[i] for i in from_the_end(axis, a))


@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Any:
    return sum_(a, axis, dtype, keepdims=keepdims, where=where) / count_of(a, axis, keepdims, where)


def _extreme_rule(g: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    hits = (x == spread(out, out, x, axis, keepdims)) * 1.0  # none beside a NaN, which gives 0 / 0
    return spread(g, out, x, axis, keepdims) * (hits / total(hits, axis=axis, keepdims=True))


def _extreme_reach(live: Any, out: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    extreme = spread(out, out, x, axis, keepdims)
    hits = np.logical_or(x == extreme, np.isnan(extreme))
    return np.logical_and(spread(live, out, x, axis, keepdims), hits)


def _extreme(name: str, pairwise: np.ufunc) -> Callable[..., Any]:
    primitive = declare(
        name,
        lambda x, axis, keepdims: pairwise.reduce(x, axis, None, None, keepdims),
        _extreme_rule,
        selects="by value",
        reach=(_extreme_reach,),
    )

    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return primitive(a, axis=from_the_end(axis, a), keepdims=bool(keepdims))

    return reduce


implements(np.max, np.amax)(_extreme("max", np.maximum))
implements(np.min, np.amin)(_extreme("min", np.minimum))
