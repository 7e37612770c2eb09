"""Derivatives of eigenvalues and eigenvectors, to any order.

The rules for one pair (w, x) use no other pair, only the inverse of `B - w` on the space orthogonal
to x. So a simple eigenvalue and its vector have every derivative, even if other eigenvalues repeat.

They serve the SVD too: (s, [u; v]) is an eigenpair of B = [[0, a], [a.T, 0]], which we never form.
There `rows` is the length of u. For a symmetric matrix, B is `a` itself and `rows` is None.
`pairs` holds NumPy's numbers: the vectors as columns, above one row of values.
"""

from __future__ import annotations

import numpy as np

from ...core.support.hints import Array
from .matrices import per_matrix


def _halves(x: Array, rows: int | None) -> list[Array]:
    return [x] if rows is None else [x[..., :rows, :], x[..., rows:, :]]


def _column_dots(x: Array, y: Array) -> Array:
    return np.sum(x * y, axis=-2, keepdims=True)


def _by_matrix(y: Array, z: Array, rows: int | None) -> Array:
    """The gradient by `a` of the sum of y.T B z over the columns."""
    if rows is None:
        return y @ z.mT
    (y_u, y_v), (z_u, z_v) = _halves(y, rows), _halves(z, rows)
    return y_u @ z_v.mT + z_u @ y_v.mT


def _values_rule(g: Array, out: Array, a: Array, pairs: Array, rows: int | None) -> Array:
    halves = _halves(vectors(a, pairs, rows=rows), rows)
    return (halves[0] * g) @ halves[-1].mT


def _vectors_rule(g: Array, out: Array, a: Array, pairs: Array, rows: int | None) -> Array:
    return _by_matrix(_resolvent(g, a, values(a, pairs, rows=rows), out, rows=rows), -out, rows)


values = per_matrix("eigenvalues", lambda a, pairs, rows: pairs[..., -1:, :], _values_rule, None)
vectors = per_matrix("eigenvectors", lambda a, pairs, rows: pairs[..., :-1, :], _vectors_rule, None)


def _resolve(g: Array, a: Array, w: np.ndarray, x: np.ndarray, rows: int | None) -> np.ndarray:
    """Solve (B - w) y = g for each column, in the space orthogonal to that column's vector."""
    noise = np.finfo(w.dtype).eps * abs(w).max(-1, keepdims=True, initial=0)
    others = ~np.eye(w.shape[-1], dtype=bool)

    def over(numerator: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return numerator / np.where(abs(gap) > noise, gap, np.inf)

    if rows is None:
        return x @ over(x.mT @ g, w.mT - w)
    (u, v), (g_u, g_v) = _halves(x, rows), _halves(g, rows)
    p, q = u.mT @ g_u, v.mT @ g_v
    plus, minus = over(p + q, 2 * (w.mT - w)), over(p - q, -2 * (w.mT + w) * others)
    y_u, y_v = u @ (plus + minus), v @ (plus - minus)
    if u.shape[-2] > v.shape[-2]:  # on the longer side, B has the eigenvalue 0 as well
        y_u = y_u - over(g_u - u @ p, w)
    elif u.shape[-2] < v.shape[-2]:
        y_v = y_v - over(g_v - v @ q, w)
    return np.concatenate([y_u, y_v], -2)


def _resolvent_rule(
    h: Array, y: Array, g: Array, a: Array, w: Array, x: Array, rows: int | None
) -> list[Array]:
    z = _resolvent(h, a, w, x, rows=rows)
    by_x = [
        -(z_ * _column_dots(x_, g_) + y_ * _column_dots(x_, h_))
        for x_, y_, z_, g_, h_ in zip(*(_halves(t, rows) for t in (x, y, z, g, h)), strict=True)
    ]
    return [z, -_by_matrix(y, z, rows), _column_dots(y, z), np.concatenate(by_x, -2)]


_resolvent = per_matrix("resolvent", _resolve, joint=_resolvent_rule)
