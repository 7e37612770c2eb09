"""`eigh` and `svd`. Their rules are in eigenpairs.py; here, unreliable derivatives become NaN."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ...core.primitive import declare
from ...core.support.hints import Array, Operand
from ...core.support.registry import implements
from ..declaring import elementwise
from ..products import row
from ..shapes import reshaped
from .eigenpairs import values, vectors
from .matrices import as_matrices, mirrored, per_matrix
from .smoothness import smooth_to, tolerance, trusted_orders
from .solving import pseudoinverse

EighResult = type(np.linalg.eigh(np.eye(0)))
SVDResult = type(np.linalg.svd(np.eye(0)))


def _eigh_pairs(a: np.ndarray, triangle: Literal["L", "U"]) -> np.ndarray:
    w, v = np.linalg.eigh(a, triangle)
    return np.concatenate([v, w[..., None, :]], -2)


def _svd_pairs(a: np.ndarray, full: bool, hermitian: bool) -> np.ndarray:
    """U, V and the singular values in one array. With `full`, missing columns are zeros."""
    u, s, vh = np.linalg.svd(a, full, hermitian=hermitian)
    m, n = a.shape[-2:]
    pairs = np.zeros((*a.shape[:-2], m + n + 1, max(m, n) if full else min(m, n)), a.dtype)
    pairs[..., :m, : u.shape[-1]] = u
    pairs[..., m:-1, : vh.shape[-2]] = vh.mT
    pairs[..., -1, : s.shape[-1]] = s
    return pairs


def _scale(w: np.ndarray) -> np.ndarray:
    return abs(w).max(-1, keepdims=True, initial=np.finfo(w.dtype).tiny)


def _separation(w: np.ndarray, from_zero: bool) -> np.ndarray:
    """How many derivatives of each vector are reliable, given the gaps between sorted values."""
    gaps = np.full((*w.shape[:-1], w.shape[-1] + 1), np.inf, w.dtype)
    gaps[..., 1:-1] = abs(np.diff(w))
    nearest = np.minimum(gaps[..., :-1], gaps[..., 1:])
    return trusted_orders(np.minimum(nearest, w) if from_zero else nearest, _scale(w))


def _agreement(g: np.ndarray, w: np.ndarray, singular: bool) -> np.ndarray:
    """1, or NaN for repeated values whose cotangents differ: their function has a kink there."""
    g = np.broadcast_to(g, np.broadcast_shapes(g.shape, w.shape))
    count, eps, allowed = w.shape[-1], np.finfo(w.dtype).eps, tolerance(w.dtype)
    noise = 2 * eps * _scale(w)
    if singular:  # a singular value of 0 is tied with its negative
        g, w = (np.concatenate([x, -x[..., ::-1]], -1) for x in (g, w))
    if not np.any(allowed * abs(np.diff(w)) < noise):
        return np.ones((*g.shape[:-1], count), w.dtype)
    with np.errstate(all="ignore"):
        gap = abs(w[..., :, None] - w[..., None, :])
        mixing = np.minimum(1, noise[..., None] / gap)  # how far rounding can turn two vectors
        error = mixing * abs(g[..., :, None] - g[..., None, :])
        # Rounding splits equal values, so even a smooth function's cotangents differ a little.
        # Allow a relative difference, and an absolute one for a minimum, where they are near 0.
        split = mixing * gap
        relative = allowed + np.fmin(100 * split / abs(w[..., None]), 0.01) * (split > 0)
        largest = np.fmax.reduce(abs(g), -1)[..., None, None]
        kinked = error > relative * largest + split / _scale(w)[..., None] / np.sqrt(eps)
    return np.where(kinked.any(-1)[..., :count], np.nan, 1).astype(w.dtype)


eigh_pairs = declare("eigh_pairs", _eigh_pairs, query=True, acts_on=2)
svd_pairs = declare("svd_pairs", _svd_pairs, query=True, acts_on=2)
separation = declare("separation", _separation, query=True, acts_on=1)
agreement = declare("agreement", _agreement, query=True, acts_on=1)
unless_kinked = elementwise(
    "unless_kinked",
    lambda w, singular: w,
    lambda g, out, w, singular: g * agreement(g, w, singular=singular),
)


def _spectrum(a: Array, pairs: Array, rows: int | None) -> tuple[Array, Array]:
    """The eigenvalues or singular values, and how many derivatives of each vector are reliable."""
    w = values(a, pairs, rows=rows)
    w = reshaped(w, shape=(*w.shape[:-2], w.shape[-1]))
    orders = separation(w, from_zero=rows is not None)
    return unless_kinked(smooth_to(w, orders + 1), singular=rows is not None), orders


def _symmetric_problem(a: Array, triangle: str, function: str) -> tuple[Array, Array]:
    a = as_matrices(a, function, square=True)
    pairs = eigh_pairs(a, triangle=triangle)
    return mirrored(a, upper=triangle.upper() == "U"), pairs


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return _spectrum(*_symmetric_problem(a, UPLO, "eigvalsh"), None)[0]


@implements(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> tuple[Array, Array]:
    a, pairs = _symmetric_problem(a, UPLO, "eigh")
    w, orders = _spectrum(a, pairs, None)
    return EighResult(w, smooth_to(vectors(a, pairs, rows=None), row(orders)))


@implements(np.linalg.svdvals)
def svdvals(x: Array) -> Array:
    return svd(x, compute_uv=False)


# The unit vector at right angles to the columns of a matrix with one row more than it has columns.
_normal = per_matrix(
    "normal_vector",
    lambda a, numbers: numbers,
    lambda g, out, a, numbers: -out @ (pseudoinverse(a, 0.0) @ g).mT,
    None,
)


@implements(np.linalg.svd)
def svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = as_matrices(a, "svd", square=hermitian)
    m, n = a.shape[-2:]
    k = min(m, n)
    full = bool(full_matrices and compute_uv and m != n)
    numbers = svd_pairs(a, full=full, hermitian=hermitian)
    a, pairs = mirrored(a, upper=False) if hermitian else a, numbers[..., :k]
    s, orders = _spectrum(a, pairs, m)
    if not compute_uv:
        return s

    # At a singular value of 0 the longer side's vector is arbitrary, but not the shorter side's.
    long = row(orders)
    short = row(separation(pairs[..., -1, :], from_zero=False))
    short = short if m == n else np.minimum(short, long + 1)
    x = vectors(a, pairs, rows=m)
    u = smooth_to(x[..., :m, :], long if m > n else short)
    v = smooth_to(x[..., m:, :], long if n > m else short)
    if full and m > n:
        u = _completed(u, a, numbers[..., :m, k:], pairs)
    elif full:
        v = _completed(v, a.mT, numbers[..., m:-1, k:], pairs)
    return SVDResult(u, s, v.mT)


def _completed(basis: Array, tall: Array, rest: Array, pairs: Array) -> Array:
    """`basis` with NumPy's extra columns. Two or more are not unique, and have no derivative."""
    orders = _rank_orders(pairs[..., -1:, :]) if rest.shape[-1] == 1 else 0
    return np.concatenate([basis, smooth_to(_normal(tall, rest), orders)], -1)


_rank_orders = declare(
    "rank_orders",
    lambda s: trusted_orders(s.min(-1, keepdims=True, initial=np.inf), _scale(s)),
    query=True,
    acts_on=1,
)
