"""`np.linalg` on tables: written out for tiny matrices, and by LAPACK's loops for the others.

No instruction raises. Where a matrix is singular, or so nearly that rounding decides, the machine
is unsure and NumPy takes the call, with the result or the error that eager code gets.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.linalg import _umath_linalg as lapack

from .instructions import Op
from .tables import FLOAT, Operand, Table, per_matrix, reduce, where
from .templates import Unsupported

_WRITTEN_OUT = 8  # rows; a call of LAPACK costs as much as several hundred instructions
_CANCELLED = 1e-11  # a pivot this small beside its column may be a rounding error


def _tables(*operands: Operand) -> list[Table]:
    one = next(x for x in operands if isinstance(x, Table))
    if any(np.result_type(getattr(x, "dtype", FLOAT)) != FLOAT or np.ndim(x) < 2 for x in operands):
        raise Unsupported
    return [one.moved(one.symbols_for(x)) for x in operands]


def _by_lapack(ufunc: np.ufunc, operands: list[Table], *shapes: tuple[int, ...]) -> list[Table]:
    results = per_matrix(ufunc, operands, shapes)
    results[-1].sketch.emit(Op.FINITE, results[-1].symbols)  # a failure fills it with NaN
    return results


def _eliminate(a: Table, beside: Table | None = None) -> tuple[list[Table], Operand]:
    """Gaussian elimination with row pivoting. Gives each row from its pivot on, and the parity."""
    scales = _CANCELLED * reduce(np.maximum, abs(a), -2)
    both = a if beside is None else a.moved(np.concatenate([a.symbols, beside.symbols], -1))
    rest, rows = [both[..., i, :] for i in range(a.shape[-1])], []
    parity: Operand = 1.0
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


def _solve(left: Operand, right: Operand) -> Table:
    a, b = _tables(left, right)
    n = a.shape[-1]
    if n > _WRITTEN_OUT:
        return _by_lapack(lapack.solve, [a, b], b.shape[-2:])[0]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, _ = _eliminate(
        *[x.moved(np.broadcast_to(x.symbols, stack + x.shape[-2:])) for x in (a, b)]
    )
    solved: list[Table] = []  # the last unknowns
    for row in reversed(rows):
        remainder = row[..., len(solved) + 1 :]
        for j, known in enumerate(solved, 1):
            remainder = remainder - row[..., j, None] * known
        solved.insert(0, remainder / row[..., :1])
    return a.moved(np.stack([x.symbols for x in solved], -2))


def _slogdet(matrix: Table) -> tuple[Operand, Table]:
    (a,) = _tables(matrix)
    if a.shape[-1] > _WRITTEN_OUT:
        sign, log = _by_lapack(lapack.slogdet, [a], (), ())
        return sign, log
    rows, parity = _eliminate(a)
    pivots = a.moved(np.stack([row.symbols[..., 0] for row in rows]))
    signs, logs = cast(Table, np.sign(pivots)), cast(Table, np.log(abs(pivots)))
    return reduce(np.multiply, signs) * parity, reduce(np.add, logs)


def _det(a: Table) -> Table:
    sign, log = _slogdet(a)  # as NumPy does, so that no partial product overflows
    return cast(Table, sign * np.exp(log))


def _cholesky(matrix: Table) -> Table:
    (a,) = _tables(matrix)
    if a.shape[-1] > 2 * _WRITTEN_OUT:  # it needs no pivoting, and half the arithmetic
        return _by_lapack(lapack.cholesky_lo, [a], a.shape[-2:])[0]
    lower = a.moved(a.symbols_for(np.zeros(a.shape)))
    for j in range(a.shape[-1]):
        column = a[..., j:, j]
        for k in range(j):
            column = column - lower[..., j:, k] * lower[..., j, k, None]
        (column[..., 0] > _CANCELLED * abs(a[..., j, j])).require()
        root = cast(Table, np.sqrt(column[..., :1]))
        lower.symbols[..., j, j, None] = root.symbols
        lower.symbols[..., j + 1 :, j] = (column[..., 1:] / root).symbols
    return lower


LINEAR_ALGEBRA: dict[object, Callable[..., object]] = {
    np.linalg.solve: _solve,
    np.linalg.slogdet: _slogdet,
    np.linalg.det: _det,
    np.linalg.cholesky: _cholesky,
}
