"""What the operations on stacks of matrices share."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.primitive import Primitive, Rule, declare
from ...core.support.hints import Array, Operand
from ...core.support.operands import as_operand
from ...core.support.reading import shape_of
from ..shapes import astype, matrix_transpose, reshaped


def as_floating(x: object) -> Array:
    """An operand with integers as float64, which is how `np.linalg` reads them."""
    x = as_operand(x)
    return x if np.dtype(getattr(x, "dtype", int)).kind == "f" else astype(x, float)


def as_matrices(a: Operand, function: str, square: bool = False) -> Array:
    """A matrix or a stack of them, as the argument of `np.linalg.<function>`."""
    a = as_floating(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        raise np.linalg.LinAlgError(
            f"np.linalg.{function} needs a {'square ' * square}matrix in the last two axes, but "
            f"got shape {a.shape}. Reshape it."
        )
    return a


def lower_triangle(size: int) -> np.ndarray:
    """The mask of a square matrix's diagonal and all below it."""
    positions = np.arange(size)
    return positions[:, None] >= positions  # several times as quick as a small np.tri


def mirrored(a: Array, upper: bool) -> Array:
    """The symmetric matrix that NumPy sees when it reads only one triangle of `a`."""
    lower = lower_triangle(a.shape[-1])
    return np.where(lower.T if upper else lower, a, matrix_transpose(a))


def as_1x1(x: Array) -> Array:
    """One number per matrix, ready to broadcast against the matrices."""
    return reshaped(x, shape=(*x.shape, 1, 1)) if shape_of(x) else x


def _live_matrices(live: Array, out: Array, *operands: Array, **params: object) -> Array:
    return np.any(live, axis=(-2, -1), keepdims=True)


def per_matrix(name: str, forward: Rule, *rules: Rule | None, **traits: Any) -> Primitive:
    """Declare an operation from matrices to matrices, in which a stack's entries never mix."""
    return declare(name, forward, *rules, reach=(_live_matrices,) * 32, acts_on=2, **traits)
