"""`scipy.linalg`: SciPy's conventions, on `np.linalg` and `_linalg_operations.py`.

>>> from autograd_lite.scipy import linalg
>>> ag.grad(lambda t: linalg.expm(t * np.array([[0.0, 1.0], [-1.0, 0.0]]))[0, 1])(0.0)
1.0
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from ..arrays.complex.matrices import embedded, extracted
from ..arrays.complex.pairs import full_parts, is_complex
from ..core.detours.nodes import stop_gradient
from ..core.primitive import declare
from ..core.support.hints import Array
from ..core.support.operands import as_operand
from ..core.support.registry import unsupported
from ..mirroring import Function, mirror
from ..ops.gathering import rearranged
from ..ops.linalg.matrices import as_1x1, mirrored
from ..ops.linalg.smoothness import smooth_to
from . import _eigenproblems  # noqa: F401 (it replaces some of SciPy's functions)
from . import _linalg_operations as _solves
from ._arguments import doubles, floats, in_linalg, numbers, square


def _by_columns(solve: Function, size: int, b: Array, check_finite: bool) -> Array:
    """`solve(b)`, where a vector `b` is one column."""
    b = np.atleast_1d(numbers(b, check_finite))
    if b.shape[-2:][0] != size:
        raise ValueError(f"The right side must have {size} rows, but its shape is {b.shape}.")
    return solve(b) if b.ndim > 1 else solve(b[:, None])[..., 0]


def _example(a: Array) -> np.ndarray:
    """Small matrices stacked like `a`, for probing behaviour that depends on SciPy's version."""
    return np.tile([[2.0, 1.0], [1.0, 2.0]], (*a.shape[:-2], 1, 1))


def _is_transposed(trans: int | str) -> bool:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', but got {trans!r}.")
    return trans not in (0, "N")


def _as_assumed(a: Array, assume_a: str | None, lower: bool) -> Array:
    """The matrix that SciPy sees when it reads only the entries which this structure has."""
    bands = {"diagonal": (0, 0), "tridiagonal": (1, 1)}
    bands |= {"upper triangular": (0, a.shape[-1]), "lower triangular": (a.shape[-1], 0)}
    if assume_a in bands:
        return np.triu(np.tril(a, bands[assume_a][1]), -bands[assume_a][0])
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a not in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        raise ValueError(f"{assume_a} is not a recognized matrix structure")
    if is_complex(a):
        raise unsupported(f"With complex numbers, assume_a={assume_a!r}")
    a = mirrored(a, upper=not lower)
    if assume_a.startswith("pos") and not np.all(np.linalg.cholesky(stop_gradient(a)) < np.inf):
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return a


@in_linalg
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a = _as_assumed(square(a, check_finite, numbers), assume_a, lower)
    solver = functools.partial(np.linalg.solve, a.mT if transposed else a)
    return _by_columns(solver, a.shape[-1], b, check_finite)


@in_linalg
def inv(
    a: Array, check_finite: bool = True, assume_a: str | None = None, lower: bool = False
) -> Array:
    a = square(a, check_finite, numbers)
    out = np.linalg.inv(_as_assumed(a, assume_a, lower))
    if assume_a == "diagonal" and np.all(scipy.linalg.inv(_example(a), assume_a=assume_a)):
        return np.where(np.eye(a.shape[-1], dtype=bool), out, a)  # it leaves the rest as it was
    return out


@in_linalg
def det(a: Array, check_finite: bool = True) -> Array:
    a = square(a, check_finite, numbers)
    return np.linalg.det(a.astype(complex if is_complex(a) else float))


@in_linalg
def cholesky(a: Array, lower: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.cholesky(square(a, check_finite, numbers), upper=not lower)


@in_linalg
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    a = square(a, check_finite)
    factor, triangle = np.linalg.cholesky(a, upper=not lower), np.tri(a.shape[-1], dtype=bool)
    theirs, flag = scipy.linalg.cho_factor(_example(a), lower, overwrite_a)
    if np.all(theirs):  # it leaves the other triangle as it was
        factor = np.where(triangle if lower else triangle.T, factor, a)
    return factor, flag


@in_linalg
def cho_solve(c_and_lower: tuple[Array, bool], b: Array, check_finite: bool = True) -> Array:
    c, lower = square(c_and_lower[0], check_finite), bool(np.unique(c_and_lower[1]))
    factor, solution = c if lower else c.mT, _solves.triangular_solution

    def solver(b: Array) -> Array:
        return solution(factor.mT, solution(factor, b, lower=True), lower=False)

    return _by_columns(solver, c.shape[-1], b, check_finite)


@in_linalg
def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    check_finite: bool = True,
) -> Array:
    a, turned = square(a, check_finite), _is_transposed(trans)
    a = np.where(np.eye(a.shape[-1], dtype=bool), 1.0, a) if unit_diagonal else a
    solver = functools.partial(
        _solves.triangular_solution, a.mT if turned else a, lower=bool(lower) != turned
    )
    return _by_columns(solver, a.shape[-1], b, check_finite)


@in_linalg
def solve_banded(l_and_u: Sequence[int], ab: Array, b: Array, check_finite: bool = True) -> Array:
    ab, (below, above) = floats(ab, check_finite), map(int, l_and_u)
    if ab.shape[-2:-1] != (below + above + 1,):
        raise ValueError(
            f"ab must have l + u + 1 = {below + above + 1} rows, not shape {ab.shape}."
        )
    solver = functools.partial(_solves.banded_solution, ab, widths=(below, above))
    return _by_columns(solver, ab.shape[-1], b, check_finite)


def _row_order(pivots: np.ndarray) -> np.ndarray:
    """The order of the rows after LAPACK's row exchanges."""
    order = np.arange(len(pivots))
    for i, j in enumerate(pivots):
        order[[i, j]] = order[[j, i]]
    return order


_order = declare("row_order", _row_order, query=True)
_lu = declare(
    "lu_numbers", lambda a, part: scipy.linalg.lu_factor(a, check_finite=False)[part], query=True
)


@in_linalg
def lu_factor(a: Array, check_finite: bool = True) -> tuple[Array, Array]:
    a = square(a, check_finite)
    if a.ndim != 2:
        raise ValueError(f"On nodes, scipy.linalg.lu_factor takes one matrix, not shape {a.shape}.")
    pivots = _lu(a, part=1)
    return _solves.lu_factors(np.take(a, _order(pivots), 0), _lu(a, part=0)), pivots


@in_linalg
def lu_solve(
    lu_and_piv: tuple[Array, Array], b: Array, trans: int = 0, check_finite: bool = True
) -> Array:
    lu, order, b = square(lu_and_piv[0]), _order(lu_and_piv[1]), floats(b, check_finite)
    rows = -min(b.ndim, 2)
    if _is_transposed(trans):
        b = solve_triangular(lu, b, 1, check_finite=False)
        return np.take(
            solve_triangular(lu, b, 1, True, True, check_finite=False), np.argsort(order), rows
        )
    b = solve_triangular(lu, np.take(b, order, rows), 0, True, True, check_finite=False)
    return solve_triangular(lu, b, check_finite=False)


@in_linalg
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, check_finite: bool = True
) -> Array | tuple[Array, ...]:
    a = floats(a, check_finite)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@in_linalg
def svdvals(a: Array, check_finite: bool = True) -> Array:
    return np.linalg.svdvals(numbers(a, check_finite))


@in_linalg
def qr(a: Array, mode: str = "full", check_finite: bool = True) -> Array | tuple[Array, ...]:
    if mode not in ("full", "r", "economic"):
        raise ValueError(f"On nodes, qr's mode is 'full', 'r' or 'economic', not {mode!r}.")
    q, r = np.linalg.qr(floats(a, check_finite), "reduced" if mode == "economic" else "complete")
    if mode != "r":
        return q, r
    return (r,) if isinstance(scipy.linalg.qr(_example(r), mode="r"), tuple) else r


@in_linalg
def polar(a: Array, side: str = "right") -> tuple[Array, Array]:
    a = floats(a, True)
    if a.ndim < 2 or side not in ("right", "left"):
        raise ValueError(
            f"polar needs a matrix and a side 'right' or 'left', but got {a.shape} and {side!r}."
        )
    # Where the rank drops, the orthogonal factor jumps.
    regular = as_1x1(np.linalg.matrix_rank(a) == min(a.shape[-2:]))
    u = smooth_to(_solves.orthogonal_factor(a), np.where(regular, np.inf, 0.0))
    return u, _solves.symmetric_part(u.mT @ a if side == "right" else a @ u.mT)


@in_linalg
def lstsq(
    a: Array, b: Array, cond: float | None = None, check_finite: bool = True
) -> tuple[Array, Array, object, Array]:
    a, b = floats(a, check_finite), floats(b, check_finite)
    x, residues, rank, s = np.linalg.lstsq(a, b, -1 if cond is None else cond)
    if residues.size:
        return x, residues[0] if b.ndim == 1 else residues, rank, s
    rows = 2 if len(a) > len(x) else 1  # ask SciPy what it gives when there are no residues
    return x, scipy.linalg.lstsq(np.zeros((rows, 1)), np.zeros((rows, *b.shape[1:])))[1], rank, s


@in_linalg
def pinv(
    a: Array,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Array | tuple[Array, Array]:
    a = floats(a, check_finite)
    cutoff: float | Array = (
        max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else rtol
    )
    if atol:
        cutoff = cutoff + atol / np.linalg.svdvals(stop_gradient(a))[..., 0]
    out = np.linalg.pinv(a, cutoff)
    if not return_rank:
        return out
    s = np.linalg.svdvals(stop_gradient(a))
    return out, np.sum(s > np.expand_dims(cutoff * s[..., 0], -1), -1)


@in_linalg
def norm(
    a: Array,
    ord: float | None = None,
    axis: int | None = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> Array:
    return np.linalg.norm(numbers(a, check_finite), ord, axis, keepdims)


@in_linalg
def expm(A: Array) -> Array:
    if is_complex(A):
        return extracted(expm(embedded(*map(square, full_parts(A)))))
    return _solves.matrix_function(square(A), name="expm")


@in_linalg
def sqrtm(A: Array) -> Array:
    return _solves.matrix_function(square(A), name="sqrtm")


@in_linalg
def solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    return _solves.sylvester_solution(square(a, True), square(b, True), floats(q, True))


@in_linalg
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    a = square(a, True)
    return _solves.sylvester_solution(a, a.mT, square(q, True))


@in_linalg
def solve_discrete_lyapunov(a: Array, q: Array, method: str | None = None) -> Array:
    return _solves.lyapunov_solution(square(a, True), square(q, True), method=method)


@in_linalg
def solve_continuous_are(
    a: Array,
    b: Array,
    q: Array,
    r: Array,
    e: Array | None = None,
    s: Array | None = None,
    balanced: bool = True,
) -> Array:
    a, b, q, r = (np.atleast_2d(doubles(x, True)) for x in (a, b, q, r))
    e = np.eye(a.shape[-1]) if e is None else np.atleast_2d(doubles(e, True))
    s = np.zeros(b.shape[-2:]) if s is None else np.atleast_2d(doubles(s, True))
    return _solves.riccati_solution(a, b, r, e, s, q, balanced=bool(balanced))


@in_linalg
def toeplitz(c: Array, r: Array | None = None) -> Array:
    return rearranged(scipy.linalg.toeplitz, c, np.conjugate(as_operand(c)) if r is None else r)


@in_linalg
def hankel(c: Array, r: Array | None = None) -> Array:
    return rearranged(scipy.linalg.hankel, *([c] if r is None else [c, r]))


@in_linalg
def circulant(c: Array) -> Array:
    return rearranged(scipy.linalg.circulant, c)


@in_linalg
def block_diag(*arrs: Array) -> Array:
    return rearranged(scipy.linalg.block_diag, *arrs)


mirror(__name__)
