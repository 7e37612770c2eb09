"""`np.linalg` on symbolic arrays: unrolled for tiny matrices, and by LAPACK for the others.

Native code cannot raise. If a matrix is singular or nearly so, the call falls back to NumPy, which
gives the same result or error as eager code.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as lapack

from ..core.support.hints import Shape
from .symbolic import FLOAT, FUNCTIONS, Unsupported, alike, per_matrix, where

_CANCELLED = 1e-11  # a pivot this small, relative to its column, may be only rounding error


def _matrices(*operands: Any) -> list[Any]:
    if any(x.dtype != FLOAT or x.ndim < 2 for x in operands):
        raise Unsupported
    return alike(operands)[0]


def _by_lapack(ufunc: np.ufunc, operands: list[Any], *shapes: Shape) -> list[Any]:
    results = per_matrix(ufunc, operands, shapes)
    np.isfinite(results[-1]).require()  # a failure fills it with NaN
    return results


def _eliminate(a: Any, *beside: Any) -> tuple[list[Any], Any]:
    """Gaussian elimination with row pivoting.

    Returns each row from its pivot on, and the sign of the permutation.
    """
    scales, both = _CANCELLED * np.max(abs(a), -2), np.concatenate([a, *beside], -1)
    rest, rows, parity = [both[..., i, :] for i in range(a.shape[-1])], [], 1.0
    for column in range(a.shape[-1]):
        top, *rest = rest
        for i, row in enumerate(rest):
            swap = abs(top[..., :1]) < abs(row[..., :1])
            top, rest[i] = where(swap, row, top), where(swap, top, row)
            parity = parity * where(swap[..., 0], -1.0, 1.0)
        (abs(top[..., 0]) > scales[..., column]).require()
        rest = [row[..., 1:] - row[..., :1] / top[..., :1] * top[..., 1:] for row in rest]
        rows.append(top)
    return rows, parity


def _solve(left: Any, right: Any) -> Any:
    a, b = _matrices(left, right)
    if a.shape[-1] > a.max_unrolled_rows:
        return _by_lapack(lapack.solve, [a, b], b.shape[-2:])[0]
    outer = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, _ = _eliminate(*[np.broadcast_to(x, outer + x.shape[-2:]) for x in (a, b)])
    solved: list[Any] = []  # the last unknowns
    for row in reversed(rows):
        remainder = row[..., len(solved) + 1 :]
        for j, known in enumerate(solved, 1):
            remainder = remainder - row[..., j, None] * known
        solved.insert(0, remainder / row[..., :1])
    return np.stack(solved, -2)


def _slogdet(matrix: Any) -> list[Any]:
    (a,) = _matrices(matrix)
    if a.shape[-1] > a.max_unrolled_rows:
        return _by_lapack(lapack.slogdet, [a], (), ())
    rows, parity = _eliminate(a)
    pivots = np.stack([row[..., 0] for row in rows])
    return [np.prod(np.sign(pivots), 0) * parity, np.sum(np.log(abs(pivots)), 0)]


def _det(a: Any) -> Any:
    sign, log = _slogdet(a)  # as NumPy does, so that no partial product overflows
    return sign * np.exp(log)


def _cholesky(matrix: Any) -> Any:
    (a,) = _matrices(matrix)
    if a.shape[-1] > 2 * a.max_unrolled_rows:  # it needs no pivoting, and half the arithmetic
        return _by_lapack(lapack.cholesky_lo, [a], a.shape[-2:])[0]
    columns: list[Any] = []
    for j in range(a.shape[-1]):
        column = a[..., j:, j]
        for earlier in columns:
            column = column - earlier[..., j:] * earlier[..., j, None]
        (column[..., 0] > _CANCELLED * abs(a[..., j, j])).require()
        root, above = np.sqrt(column[..., :1]), np.zeros((*a.shape[:-2], j))
        columns.append(np.concatenate([above, root, column[..., 1:] / root], -1))
    return np.stack(columns, -1)


FUNCTIONS |= {
    np.linalg.solve: _solve,
    np.linalg.slogdet: _slogdet,
    np.linalg.det: _det,
    np.linalg.cholesky: _cholesky,
}
