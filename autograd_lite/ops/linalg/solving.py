"""Linear systems, inverses, and products of several matrices."""

from __future__ import annotations

import operator
from collections.abc import Iterable

import numpy as np

from ...core.support.hints import Array, Operand, Operation
from ...core.support.operands import as_operand
from ...core.support.registry import implements
from ..products import column, dot
from ..shapes import reshaped
from .matrices import as_floating, as_matrices, per_matrix


def solve_together(solve: Operation, b: np.ndarray) -> np.ndarray:
    """Solve for a stack of right sides as one wide matrix, so that one factorisation serves all."""
    sides = np.moveaxis(b, -2, 0)
    return np.moveaxis(solve(sides.reshape(len(sides), -1)).reshape(sides.shape), 0, -2)


def _solve(a: np.ndarray, b: np.ndarray, strict: bool) -> np.ndarray:
    """Unless `strict`, a singular matrix gives NaN. A rule must not raise: it may be unused."""
    if a.ndim == 2 < b.ndim and b.size:
        return solve_together(lambda wide: _solve(a, wide, strict), b)
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        if strict:
            raise
    singular = (np.linalg.slogdet(a).sign == 0)[..., None, None]
    regular = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
    return np.where(singular, np.nan, np.linalg.solve(regular, b))


def _solve_rule(g: Array, out: Array, a: Array, b: Array, strict: bool) -> list[Array]:
    by_b = solved(a.mT, g, strict=False)
    return [-by_b @ out.mT, by_b]


solved = per_matrix("solve", _solve, joint=_solve_rule)
inverse = per_matrix(
    "inv",
    lambda a, strict: _solve(a, np.eye(a.shape[-1], dtype=a.dtype), strict),
    lambda g, out, a, strict: -out.mT @ g @ out.mT,
)


def _pinv_rule(g: Array, out: Array, a: Array, cutoff: float) -> Array:
    """Golub and Pereyra's derivative, which holds while the rank stays the same."""
    if a.shape[-2] < a.shape[-1]:  # transpose, so that no product is a large square matrix
        return _pinv_rule(g.mT, out.mT, a.mT, cutoff).mT
    left, right = g.mT @ (out @ out.mT), out.mT @ (out @ g.mT)
    return left - a @ (out @ left) + right - right @ (out @ a) - out.mT @ (g @ out.mT)


pseudoinverse = per_matrix("pinv", np.linalg.pinv, _pinv_rule, None)


@implements(np.linalg.solve)
def solve(a: Operand, b: Operand) -> Array:
    a, b = as_matrices(a, "solve", square=True), as_floating(b)
    if b.shape[-2:][:1] != a.shape[-1:]:
        raise ValueError(
            f"np.linalg.solve needs b of shape ({a.shape[-1]},) or (..., {a.shape[-1]}, k), but "
            f"got {b.shape}. For a stack of vectors pass b[..., None]."
        )
    if b.ndim > 1:
        return solved(a, b, strict=True)
    x = solved(a, column(b), strict=True)
    return reshaped(x, shape=x.shape[:-1])


@implements(np.linalg.inv)
def inv(a: Operand) -> Array:
    return inverse(as_matrices(a, "inv", square=True), strict=True)


@implements(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    as_matrices(a, "matrix_power", square=True)
    n = operator.index(n)
    if n == 0:
        return np.where(False, a, np.eye(a.shape[-1], dtype=a.dtype))
    base = power = inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Iterable[Operand]) -> Array:
    chain = list(map(as_operand, arrays))
    if len(chain) < 2 or any(np.ndim(x) != 2 for x in chain[1:-1]):
        raise ValueError(
            "np.linalg.multi_dot needs two or more matrices, of which the first and the last may "
            f"be vectors, but got shapes {[np.shape(x) for x in chain]}."
        )
    while len(chain) > 2:  # summing over the longest axis first keeps the products small
        i = max(range(len(chain) - 1), key=lambda i: chain[i].shape[-1])
        chain[i : i + 2] = [dot(chain[i], chain[i + 1])]
    return dot(*chain)
