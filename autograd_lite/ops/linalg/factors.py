"""The Cholesky and QR factorisations."""

from __future__ import annotations

import numpy as np

from ...core.primitive import declare
from ...core.support.hints import Array, Operand
from ...core.support.registry import implements
from ..gathering import lower_triangle
from .matrices import as_1x1, as_matrices, mirrored, per_matrix
from .smoothness import smooth_to, stand_in, trusted_orders
from .solving import inverse, solved

QRResult = type(np.linalg.qr(np.eye(0)))


def _cholesky_rule(g: Array, out: Array, a: Array) -> Array:
    lower = lower_triangle(a)
    half_on_diagonal = 1 - np.eye(a.shape[-1], dtype=a.dtype) / 2
    back = inverse(out.mT, strict=False)
    inner = np.where(lower, out.mT @ np.where(lower, g, 0.0), 0.0)
    return back @ (inner * half_on_diagonal) @ back.mT


_cholesky = per_matrix("cholesky", np.linalg.cholesky, _cholesky_rule)  # of symmetric matrices


@implements(np.linalg.cholesky)
def cholesky(a: Operand, *, upper: bool = False) -> Array:
    lower = _cholesky(mirrored(as_matrices(a, "cholesky", square=True), upper))
    return lower.mT if upper else lower


# NumPy's two factors in one array: Q, and below it the transpose of R.
_q_and_r = declare(
    "q_and_r",
    lambda a, mode: np.concatenate([(f := np.linalg.qr(a, mode)).Q, f.R.mT], -2),
    query=True,
    acts_on=2,
)


def _column_orders(r: np.ndarray, rows: int) -> np.ndarray:
    """How many derivatives of each column of Q are reliable. Dependent columns of `a` lose them."""
    lengths = np.hypot.reduce(r, -2, initial=0)
    orders = trusted_orders(abs(np.linalg.diagonal(r)), lengths)
    orders[..., rows - 1 :] = np.inf  # the last column of a square Q follows from the others
    return np.minimum.accumulate(orders, -1)[..., None, :]


_qr_orders = declare("qr_orders", _column_orders, query=True, acts_on=2)


def _q_rule(g: Array, out: Array, a: Array, q: Array, orders: Array) -> Array:
    rows, columns = a.shape[-2:]
    pivots = np.logical_and(orders >= 1, np.arange(columns) < rows - 1)
    r = np.where(pivots, np.triu(out.mT @ a), np.eye(columns, dtype=a.dtype))
    inside = out.mT @ g
    rotation = g - out @ (np.triu(inside) + np.tril(inside.mT, -1))
    return np.where(pivots, rotation, 0.0) @ inverse(r, strict=False).mT


_q = per_matrix("qr", lambda a, q, orders: q, _q_rule, None, None)  # for no more columns than rows


@implements(np.linalg.qr)
def qr(a: Operand, mode: str = "reduced") -> Array | tuple[Array, Array]:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(
            f"On nodes, np.linalg.qr's mode is 'reduced', 'complete' or 'r', not {mode!r}."
        )
    a = as_matrices(a, "qr")
    m, n = a.shape[-2:]
    k = min(m, n)
    both = _q_and_r(a, mode="complete" if mode == "complete" else "reduced")
    q_numbers, r_numbers = both[..., :m, :], both[..., m:, :].mT
    orders = _qr_orders(r_numbers[..., :k, :k], rows=m)
    q = smooth_to(_q(a[..., :k] if n > k else a, q_numbers[..., :k], orders), orders)
    r = stand_in(np.triu(q.mT @ a), r_numbers[..., :k, :])
    if mode == "complete" and m > n:
        q = np.concatenate([q, _completion(q, q_numbers)], -1)
        r = np.concatenate([r, r_numbers[..., k:, :]], -2)
    return r if mode == "r" else QRResult(q, r)


def _completion(q: Array, numbers: Array) -> Array:
    """The columns that LAPACK's Householder reflections add to `q`, as a function of `q`."""
    m, n = q.shape[-2:]
    eye = np.eye(m, dtype=q.dtype)
    moved = eye[:, :n] - q
    formula = eye[:, n:] - moved @ solved(moved[..., :n, :].mT, moved[..., n:, :].mT, strict=False)
    # The determinant is at least 1, unless LAPACK skipped a reflection. Then the columns jump.
    reflected = np.linalg.det(eye[:n, :n] - numbers[..., :n, :n]) > 0.5
    return smooth_to(stand_in(formula, numbers[..., n:]), np.where(as_1x1(reflected), np.inf, 0))
