"""Shares that do not have their operand's shape: those of an index, and those of a broadcast."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .node import Array, Node, Shape, shape_of


class Patch(NamedTuple):
    """A share that is zero outside one index. `assemble` sums many in one pass, not one each."""

    values: Array
    key: tuple[object, ...]
    arrays: tuple[Array, ...]
    leading: int
    assemble: Callable[[list[Patch], Shape, Node], Array]


def unbroadcast(share: Array, shape: Shape, leading: int) -> Array:
    """Sum over the axes along which an operand of this shape was stretched."""
    added, stretched = _broadcast_axes(shape_of(share), shape, leading)
    share = np.add.reduce(share, added) if added else share
    return np.add.reduce(share, stretched, keepdims=True) if stretched else share


@lru_cache(maxsize=256)
def _broadcast_axes(have: Shape, shape: Shape, leading: int) -> tuple[Shape, Shape]:
    if len(have) < leading + len(shape) or any(
        n not in (1, m) for n, m in zip(shape[::-1], have[::-1], strict=False)
    ):
        raise ValueError(
            f"A rule gave a share of shape {have} for an operand of shape {shape}. It must have "
            "that shape, or the one to which the operand was broadcast."
        )
    added = tuple(range(leading - len(have), -len(shape)))
    return added, tuple(i for i in range(-len(shape), 0) if have[i] != shape[i])
