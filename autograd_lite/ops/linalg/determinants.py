"""Determinants. `det` is a polynomial, so it has every derivative at singular matrices too."""

from __future__ import annotations

import numpy as np

from ...core.primitive import declare
from ...core.support.hints import Array, Operand
from ...core.support.registry import implements
from .matrices import as_1x1, as_matrices, per_matrix
from .solving import inverse

SlogdetResult = type(np.linalg.slogdet(np.eye(0)))
MAX_CANCELLATION = 1e4  # how much the quick formulas may magnify rounding errors
_MATRIX = (-2, -1)


def _cofactors(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    """The gradient of `det` at `a`, differentiated once along each direction."""
    dtype = np.result_type(a, *directions)
    shape = np.broadcast_shapes(a.shape, *(e.shape for e in directions))
    if len(directions) >= shape[-1]:
        return np.zeros(shape, dtype)
    a = a.astype(float, copy=False)
    with np.errstate(all="ignore"):
        det, inv = np.linalg.det(a), inverse(a, strict=False)
        out = det[..., None, None] * _adjugate_over_det(inv, directions).mT
        if directions:
            loss = (abs(a).max(_MATRIX) * abs(inv).max(_MATRIX)) ** len(directions)
        else:
            loss = abs(a * inv.mT).sum(_MATRIX) / shape[-1]
        in_range = (abs(det) >= np.finfo(float).tiny) & np.isfinite(out).all(_MATRIX)
        inaccurate = ~(in_range & (loss < MAX_CANCELLATION))
        if inaccurate.any():
            chosen = [np.broadcast_to(x, shape)[inaccurate] for x in (a, *directions)]
            out[inaccurate] = _by_rows(*chosen) if directions else _by_svd(*chosen)
        return out.astype(dtype, copy=False)


def _adjugate_over_det(inv: np.ndarray, directions: tuple[np.ndarray, ...]) -> np.ndarray:
    """A derivative of the adjugate, divided by det: from differentiating adj(a) a = det(a) I."""
    if not directions:
        return inv
    terms = [
        _adjugate_over_det(inv, directions[:i] + directions[i + 1 :]) @ e
        for i, e in enumerate(directions)
    ]
    return np.linalg.trace(terms[0])[..., None, None] * inv - sum(terms) @ inv


def _by_rows(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    """`_cofactors` without division. det is linear in each row, so replace one row at a time."""
    out = np.zeros(a.shape)
    for row in range(a.shape[-1]):
        moves = directions[0][:, row].any(-1)
        if moves.any():
            replaced, first, *others = (x[moves] for x in (a, *directions))
            replaced[:, row] = first[:, row]
            for e in others:
                e[:, row] = 0
            term = _cofactors(replaced, *others)
            term[:, row] = 0
            out[moves] += term
    return out


def _by_svd(a: np.ndarray) -> np.ndarray:
    """Cofactors without division: replace each singular value by the product of the others."""
    finite = np.isfinite(a).all(_MATRIX, keepdims=True)
    a = np.where(finite, a, 0.0)
    exponent = 0  # of the powers of 2 that balance rows and columns, as they scale each cofactor
    for axis in (-1, -2):
        largest = abs(a).max(axis, keepdims=True)
        shift = np.where(largest == 0, -(2**20), np.frexp(largest)[1].astype(np.int64))
        a, exponent = np.ldexp(a, -shift), exponent + shift.sum(_MATRIX, keepdims=True) - shift
    u, s, vh = np.linalg.svd(a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 0.0, np.log2(s)[:, None]).sum(-1)[:, None]
    # The product of many singular values could overflow, so its exponent joins the others.
    shift = np.floor(others.max(-1, keepdims=True, initial=-(2**20))).astype(np.int64)
    balanced = np.sign(np.linalg.det(u @ vh))[:, None, None] * u * np.exp2(others - shift) @ vh
    return np.where(finite, np.ldexp(balanced, exponent + shift), np.nan)


def _cofactors_rule(g: Array, out: Array, a: Array, *directions: Array) -> list[Array]:
    # A derivative is symmetric in its directions, so the cotangent is one more of them.
    rests = [directions[:i] + directions[i + 1 :] for i in range(len(directions))]
    return [cofactors(a, *rest, g) for rest in (directions, *rests)]


cofactors = per_matrix("cofactors", _cofactors, joint=_cofactors_rule)


def _live_matrices(live: Array, out: Array, *operands: Array) -> Array:
    return as_1x1(live)


_det = declare(
    "det",
    np.linalg.det,
    lambda g, out, a: as_1x1(g) * cofactors(a),
    reach=(_live_matrices,),
    acts_on=2,
)
_sign_and_log = declare("sign_and_log", lambda a: np.array(np.linalg.slogdet(a)), query=True)
_log_det = declare(
    "slogdet",
    lambda a, sign_and_log: sign_and_log[1],
    lambda g, out, a, sign_and_log: as_1x1(g) * inverse(a, strict=False).mT,
    None,
    reach=(_live_matrices,),
)


@implements(np.linalg.det)
def det(a: Operand) -> Array:
    return _det(as_matrices(a, "det", square=True))


@implements(np.linalg.slogdet)
def slogdet(a: Operand) -> tuple[Array, Array]:
    a = as_matrices(a, "slogdet", square=True)
    both = _sign_and_log(a)
    return SlogdetResult(both[0], _log_det(a, both))
