"""Helpers for operations on stacks of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.primitive import Primitive, Rule, declare
from ...core.support.hints import Array, Operand
from ...core.support.operands import as_operand
from ...core.support.reading import shape_of
from ..gathering import lower_triangle
from ..shapes import astype, matrix_transpose, reshaped


def as_floating(x: object) -> Array:
    """`x` as an operand. Integers become float64, as they do in `np.linalg`."""
    x = as_operand(x)
    return x if np.dtype(getattr(x, "dtype", int)).kind == "f" else astype(x, float)


def as_matrices(a: Operand, function: str, square: bool = False) -> Array:
    """Check that the argument of `np.linalg.<function>` is a matrix or a stack of them."""
    a = as_floating(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        raise np.linalg.LinAlgError(
            f"np.linalg.{function} needs a {'square ' * square}matrix in the last two axes, but "
            f"got shape {a.shape}. Reshape it."
        )
    return a


def mirrored(a: Array, upper: bool) -> Array:
    """The symmetric matrix that NumPy sees when it reads only one triangle of `a`."""
    lower = lower_triangle(a)
    return np.where(lower.T if upper else lower, a, matrix_transpose(a))


def as_1x1(x: Array) -> Array:
    """One number per matrix, ready to broadcast against the matrices."""
    return reshaped(x, shape=(*x.shape, 1, 1)) if shape_of(x) else x


def _live_matrices(live: Array, out: Array, *operands: Array, **params: object) -> Array:
    return np.any(live, axis=(-2, -1), keepdims=True)


def per_matrix(name: str, forward: Rule, *rules: Rule | None, **traits: Any) -> Primitive:
    """Declare an operation from matrices to matrices that treats each one of a stack alone."""
    return declare(name, forward, *rules, reach=(_live_matrices,) * 32, acts_on=2, **traits)
