"""Linear systems with more than two axes, and condition numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.support.hints import Array, Operand
from ..polynomials import as_array, real_or_complex


@real_or_complex(np.linalg.tensorsolve)
def tensorsolve(a: Operand, b: Operand, axes: Sequence[int] | None = None) -> Array:
    a, b = as_array(a), as_array(b)
    a = a if axes is None else np.moveaxis(a, axes, range(-len(axes), 0))
    if a.size != b.size**2:
        raise np.linalg.LinAlgError(
            f"np.linalg.tensorsolve needs as many unknowns as equations, but got shapes {a.shape} "
            f"and {b.shape}."
        )
    return np.linalg.solve(a.reshape(b.size, b.size), b.ravel()).reshape(a.shape[b.ndim :])


@real_or_complex(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    if ind <= 0:
        raise ValueError(f"np.linalg.tensorinv needs an `ind` of 1 or more, but got {ind}.")
    inverse = np.linalg.inv(a.reshape(math.prod(a.shape[ind:]), -1))
    return inverse.reshape(a.shape[ind:] + a.shape[:ind])


@real_or_complex(np.linalg.cond)
def cond(x: Array, p: float | Literal["fro", "nuc"] | None = None) -> Array:
    if p in (None, 2, -2):
        s = np.linalg.svdvals(x)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, (-2, -1))
