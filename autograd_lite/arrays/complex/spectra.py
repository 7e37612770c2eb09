"""Eigenvalues and eigenvectors of general and of Hermitian matrices, and singular values.

`pairs` holds NumPy's result: the eigenvectors as columns, above one row of eigenvalues. To
differentiate an eigenvector, one of its elements is held fixed, which makes it a holomorphic
function of the matrix. Scaling it to length 1 afterwards gives NumPy's convention, in which that
element is real.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.primitive import declare
from ...core.support.hints import Array, Operand
from ...core.support.registry import implements, unsupported
from ...ops.linalg.matrices import per_matrix
from ...ops.linalg.smoothness import smooth_to, tolerance, trusted_orders
from ...ops.linalg.spectra import EighResult, separation, unless_kinked
from .matrices import from_halves, gradients_of_parts, inverse_or_nan, matrix_parts, side_by_side
from .pairs import is_complex, on_complex, paired, parts

Triangle = Literal["L", "U"]
EigResult = type(np.linalg.eig(np.eye(0)))
_REAL_IF_POSSIBLE = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"


def _decompose(x: Array, y: Array, real: bool, triangle: Triangle | None) -> Array:
    a = x if real else paired(x, y)
    w, v = np.linalg.eig(a) if triangle is None else np.linalg.eigh(a, triangle)
    return side_by_side(np.concatenate([v, w[..., None, :]], -2))


def _pivots(pairs: Array) -> Array:
    """A mask of the element of each vector that stays fixed: the largest that LAPACK made real."""
    v = from_halves(pairs)[..., :-1, :]
    size = abs(v) + 2.0 * ((v.imag == 0) & (abs(v) > np.sqrt(np.finfo(pairs.dtype).eps)))
    return np.arange(v.shape[-2])[:, None] == np.argmax(size, -2, keepdims=True)


def _reliable_orders(x: Array, y: Array, pairs: Array) -> Array:
    """How many orders of derivative each eigenpair has, judged by its gap and its conditioning."""
    z = from_halves(pairs)
    v, w, eps = z[..., :-1, :], z[..., -1:, :], np.finfo(pairs.dtype).eps
    with np.errstate(all="ignore"):
        rows = np.maximum(abs(v).max(-1, keepdims=True), np.finfo(pairs.dtype).tiny)
        a, v = np.hypot(x, y), v / rows  # balanced, so that units do not affect the condition
        scale = np.fmin(a.max((-2, -1)), (a * rows.mT / rows).max((-2, -1)))[..., None, None]
        condition = abs(inverse_or_nan(v)).max(-1)[..., None, :] * abs(v).max(-2, keepdims=True)
        gaps = np.where(np.eye(w.shape[-1], dtype=bool), np.inf, abs(w - w.mT))
        gap = gaps.min(-2, keepdims=True)
        # Rounding moves a value by about `condition * scale * eps`, which splits a defective one.
        error = np.maximum(condition * scale / gap, condition.max(-1, keepdims=True)) * eps
        return np.where(error < tolerance(pairs.dtype), trusted_orders(gap, scale), 0)


_pairs = declare("eig_pairs", _decompose, query=True, acts_on=2)
_pivot_mask = declare("eig_pivots", _pivots, query=True, acts_on=2)
_trusted = declare("eig_trust", _reliable_orders, query=True, acts_on=2)


def _marked(z: Array, orders: Array) -> Array:
    return paired(*[smooth_to(part, orders) for part in parts(z)])


def _values_rule(g: Array, out: Array, x: Array, y: Array, pairs: Array) -> list[Array | None]:
    v = from_halves(_vectors(x, y, pairs))
    return [*gradients_of_parts((inverse_or_nan(v).mT * np.conjugate(from_halves(g))) @ v.mT), None]


def _vectors_rule(g: Array, out: Array, x: Array, y: Array, pairs: Array) -> list[Array | None]:
    # This rule reads every pair, so its own derivative is NaN if any two values are equal.
    v, w = _marked(from_halves(out), _trusted(x, y, pairs)), from_halves(_values(x, y, pairs))
    h, fixed = np.conjugate(from_halves(g)), _pivot_mask(pairs)
    along = np.sum(h * v, -2, keepdims=True) / np.sum(fixed * v, -2, keepdims=True)
    gaps = w - w.mT
    apart = abs(gaps) > np.finfo(out.dtype).eps * np.max(abs(w), -1, keepdims=True)
    mixing = (v.mT @ (h - fixed * along)) * apart / np.where(apart, gaps, 1.0)
    return [*gradients_of_parts(inverse_or_nan(v).mT @ mixing @ v.mT), None]


_values = per_matrix("eig_values", lambda x, y, pairs: pairs[..., -1:, :], joint=_values_rule)
_vectors = per_matrix("eig_vectors", lambda x, y, pairs: pairs[..., :-1, :], joint=_vectors_rule)


def _unit_vectors(x: Array, y: Array, pairs: Array, orders: Array) -> Array:
    real, imag = parts(_marked(from_halves(_vectors(x, y, pairs)), orders))
    length = np.sqrt(np.sum(real * real + imag * imag, -2, keepdims=True))
    return paired(real / length, imag / length)


def _general(a: Operand, function: str) -> list[Array]:
    x, y = matrix_parts(a, function)
    pairs = _pairs(x, y, real=not is_complex(a), triangle=None)
    orders = _trusted(x, y, pairs)
    found = [_marked(from_halves(_values(x, y, pairs)), orders)[..., 0, :]]
    if function == "eig":
        found.append(_unit_vectors(x, y, pairs, orders))
    if _REAL_IF_POSSIBLE and not is_complex(a) and np.all(pairs[..., -1, x.shape[-1] :] == 0):
        return [+z.real for z in found]
    return found


@implements(np.linalg.eigvals)
@on_complex(np.linalg.eigvals)
def eigvals(a: Operand) -> Array:
    return _general(a, "eigvals")[0]


@implements(np.linalg.eig)
@on_complex(np.linalg.eig)
def eig(a: Operand) -> tuple[Array, Array]:
    return EigResult(*_general(a, "eig"))


def _hermitian(a: Operand, triangle: Triangle, function: str) -> list[Array]:
    x, y = matrix_parts(a, function)
    pairs, n = _pairs(x, y, real=False, triangle=triangle), x.shape[-1]
    read = np.tri(n, k=-1, dtype=bool)  # NumPy sees one triangle, and no imaginary diagonal
    read = read.T if triangle.upper() == "U" else read
    y = np.where(read, y, 0.0)
    x, y = np.where(read, x, x.mT), y - y.mT
    w = _values(x, y, pairs)[..., 0, :n]
    orders = separation(w, from_zero=False)
    found = [unless_kinked(smooth_to(w, orders + 1), singular=False)]
    return (
        [*found, _unit_vectors(x, y, pairs, orders[..., None, :])] if function == "eigh" else found
    )


@on_complex(np.linalg.eigvalsh)
def eigvalsh(a: Operand, UPLO: Triangle = "L") -> Array:
    return _hermitian(a, UPLO, "eigvalsh")[0]


@on_complex(np.linalg.eigh)
def eigh(a: Operand, UPLO: Triangle = "L") -> tuple[Array, Array]:
    return EighResult(*_hermitian(a, UPLO, "eigh"))


@on_complex(np.linalg.svdvals)
def svdvals(x: Operand) -> Array:
    """Find singular values as eigenvalues of the Hermitian matrix with `x` below its diagonal."""
    real, imag = matrix_parts(x, "svdvals", square=False)
    m, n = real.shape[-2:]
    widths = [(0, 0)] * (real.ndim - 2) + [(n, 0), (0, m)]
    w = eigvalsh(paired(np.pad(real, widths), np.pad(imag, widths)))
    return abs(w[..., : -min(m, n) - 1 : -1])


@on_complex(np.linalg.svd)
def svd(a: Operand, full_matrices: bool = True, compute_uv: bool = True) -> Array:
    if compute_uv:
        raise unsupported("With complex numbers and compute_uv=True, np.linalg.svd")
    return svdvals(a)
