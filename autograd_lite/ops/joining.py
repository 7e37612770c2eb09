"""Joining several nodes into one."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.node import shape_of
from ..core.operands import as_operand
from ..core.registry import implements
from .declaring import movement, ndim_of
from .indexing import index
from .shapes import ravel


def _stack(*parts: Any, axis: int) -> np.ndarray:
    numbers = not any(map(shape_of, parts))
    return np.array(parts) if numbers else np.stack(parts, axis)


def _stack_rule(g: Any, out: Any, *parts: Any, axis: int) -> list[Any]:
    return [index(g, key=(i,), leading=ndim_of(g) + axis) for i in range(len(parts))]


def _concatenate_rule(g: Any, out: Any, *parts: Any, axis: int) -> list[Any]:
    edges = accumulate((shape_of(part)[axis] for part in parts), initial=0)
    return [index(g, key=(slice(*span),), leading=ndim_of(g) + axis) for span in pairwise(edges)]


stacked = movement("stack", _stack, joint=_stack_rule)
concatenated = movement(
    "concatenate", lambda *parts, axis: np.concatenate(parts, axis), joint=_concatenate_rule
)


@implements(np.stack)
def stack(arrays: Iterable[Any], axis: int = 0) -> Any:
    parts = list(map(as_operand, arrays))
    ndim = ndim_of(parts[0]) + 1
    return stacked(*parts, axis=normalize_axis_index(axis, ndim) - ndim)


@implements(np.concatenate)
def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Any:
    parts = list(map(as_operand, arrays))
    if axis is None:
        parts, axis = list(map(ravel, parts)), 0
    ndim = ndim_of(parts[0])
    if ndim == 0:
        raise ValueError("np.concatenate needs parts with axes. Join numbers with np.stack.")
    return concatenated(*parts, axis=normalize_axis_index(axis, ndim) - ndim)
