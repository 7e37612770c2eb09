"""The pseudoinverse with its cutoff, and least squares."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...core.detours.nodes import stop_gradient
from ...core.primitive import declare
from ...core.support.registry import implements
from ..products import row
from .matrices import as_1x1, as_floating, as_matrices, mirrored
from .smoothness import smooth_to, stand_in, tolerance
from .solving import pseudoinverse
from .spectra import svd, svdvals

_ROUNDING = 1e-15  # NumPy's default cutoff
_UNSET: Any = object()


def _rank_is_clear(a: np.ndarray, cutoff: Any) -> np.ndarray:
    """Whether the cutoff drops nothing, or only what is negligible beside what it keeps."""
    s = np.linalg.svdvals(a)
    level = np.asarray(cutoff)[..., None] * s[..., :1]
    kept = s > level
    return np.all(kept, -1) | (np.all(~kept | (level <= tolerance(a.dtype) * s), -1) & kept.any(-1))


rank_is_clear = declare("rank_is_clear", _rank_is_clear, query=True)
_matrix_rank = declare("matrix_rank", np.linalg.matrix_rank, query=True)


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Any:
    a = as_matrices(a, "pinv", square=hermitian)
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("np.linalg.pinv takes rcond or rtol, but got both. Leave one out.")
    if rtol is None:
        rtol = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
    cutoff = rcond if rtol is _UNSET else rtol
    a = mirrored(a, upper=False) if hermitian else a
    if cutoff is None:
        return _at_constant_rank(a, _ROUNDING)[0]

    # A cutoff that drops more than rounding errors makes a different function: a truncated SVD.
    x, clear = _at_constant_rank(a, stop_gradient(cutoff))
    u, s, vh = svd(a, full_matrices=False)
    kept = row(s) > as_1x1(stop_gradient(cutoff)) * row(s)[..., :1]
    left = np.where(kept, vh.mT / np.where(kept, row(s), 1.0), 0.0)
    truncated = left @ np.where(kept, u, 0.0).mT
    return np.where(clear, x, stand_in(truncated, stop_gradient(x)))


def _at_constant_rank(a: Any, cutoff: Any) -> tuple[Any, Any]:
    clear = as_1x1(rank_is_clear(a, cutoff))
    return smooth_to(pseudoinverse(a, cutoff), np.where(clear, np.inf, 0)), clear


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is None:
        return _matrix_rank(A, tol, hermitian=hermitian)
    return _matrix_rank(A, tol=tol, hermitian=hermitian, rtol=rtol)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, Any, Any]:
    a, b = as_floating(a), as_floating(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(
            f"np.linalg.lstsq needs a of shape (m, n) and b of shape (m,) or (m, k), but got "
            f"{a.shape} and {b.shape}."
        )
    m, n = a.shape
    eps = float(np.finfo(float).eps)
    # Outside (0, 1), LAPACK takes its own rounding unit.
    cutoff = eps * max(m, n) if rcond is None else rcond if 0 < rcond < 1 else eps / 2
    x = (_at_constant_rank(a, cutoff)[0] if rcond is None else pinv(a, cutoff)) @ b
    s = svdvals(a)
    rank = operator.index(np.sum(s > cutoff * s[:1]))  # it decides the residuals' shape
    if rank < n or m <= n:
        return x, np.zeros(0, x.dtype), rank, s
    residuals = (b - a @ x).reshape(m, -1)
    return x, np.sum(residuals * residuals, 0), rank, s
