"""The operations behind `scipy.linalg` that `np.linalg` lacks. Their numbers are SciPy's."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg

from ..core.primitive import Primitive, declare
from ..core.support.hints import Array
from ..ops.linalg.matrices import per_matrix
from ..ops.linalg.solving import inverse, solve_together

Forward = Callable[..., Array]


def _for_each_matrix(function: Forward) -> Forward:
    """`function` over stacks of matrices, which broadcast. Its result has the last one's shape."""

    def forward(*operands: Array, **params: object) -> Array:
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
        out = np.empty(batch + operands[-1].shape[-2:], np.result_type(*operands))
        stacks = [np.broadcast_to(x, batch + x.shape[-2:]) for x in operands] if batch else operands
        for i in np.ndindex(batch) if out.size else ():
            matrices = [x[i] for x in stacks]
            try:
                out[i] = function(*matrices, **params)
            except ValueError:  # a NaN in a cotangent must pass, as through any other rule
                if all(np.isfinite(x).all() for x in matrices):
                    raise
                out[i] = np.nan
        return out

    return forward


def _for_each_system(solve: Forward) -> Forward:
    """The same for `solve(a, b)`. One factorisation of a lone matrix serves every right side."""
    each = _for_each_matrix(solve)

    def forward(a: Array, b: Array, **params: object) -> Array:
        for_a = partial(each, a, **params)
        return solve_together(for_a, b) if a.ndim == 2 < b.ndim and b.size else for_a(b)

    return forward


def _triangular_rule(g: Array, out: Array, a: Array, b: Array, lower: bool) -> list[Array]:
    by_b = triangular_solution(a.mT, g, lower=not lower)
    return [(np.tril if lower else np.triu)(-by_b @ out.mT), by_b]


triangular_solution: Primitive = per_matrix(
    "solve_triangular",
    _for_each_system(
        lambda a, b, lower: scipy.linalg.solve_triangular(a, b, lower=lower, check_finite=False)
    ),
    joint=_triangular_rule,
)


def _banded_rule(g: Array, out: Array, ab: Array, b: Array, widths: tuple[int, int]) -> list[Array]:
    (below, above), size = widths, ab.shape[-1]
    bands = np.arange(below + above + 1)[:, None]
    # The row of the full matrix in which each entry of `ab` lies. The corners lie outside.
    rows = np.arange(size) + bands - above
    inside, rows = (rows >= 0) & (rows < size), np.clip(rows, 0, size - 1)
    columns = np.clip(np.arange(size) + bands - below, 0, size - 1)
    by_b = banded_solution(ab[..., bands[::-1], columns], g, widths=(above, below))
    by_ab = -np.sum(by_b[..., rows, :] * out[..., None, :, :], -1)
    return [np.where(inside, by_ab, 0.0), by_b]


banded_solution: Primitive = per_matrix(
    "solve_banded",
    _for_each_system(
        lambda ab, b, widths: scipy.linalg.solve_banded(widths, ab, b, check_finite=False)
    ),
    joint=_banded_rule,
)


def _sylvester_rule(g: Array, out: Array, a: Array, b: Array, q: Array) -> list[Array]:
    by_q = sylvester_solution(a.mT, b.mT, g)
    return [-by_q @ out.mT, -out.mT @ by_q, by_q]


sylvester_solution: Primitive = per_matrix(
    "solve_sylvester", _for_each_matrix(scipy.linalg.solve_sylvester), joint=_sylvester_rule
)


def _lyapunov_rule(g: Array, out: Array, a: Array, q: Array, method: str | None) -> list[Array]:
    by_q = lyapunov_solution(a.mT, g, method=method)
    return [by_q @ a @ out.mT + by_q.mT @ a @ out, by_q]


lyapunov_solution: Primitive = per_matrix(
    "solve_discrete_lyapunov",
    _for_each_matrix(scipy.linalg.solve_discrete_lyapunov),
    joint=_lyapunov_rule,
)


def symmetric_part(a: Array) -> Array:
    return (a + a.mT) / 2


def _riccati(a: Array, b: Array, r: Array, e: Array, s: Array, q: Array, balanced: bool) -> Array:
    x = scipy.linalg.solve_continuous_are(a, b, q, r, e, s, balanced)
    if balanced and np.any(e != np.diag(np.diagonal(e))):  # SciPy may then scale wrongly
        drift, steering = e.T @ x @ a, e.T @ x @ b + s
        terms = [drift, drift.T, -steering @ np.linalg.solve(r, steering.T), q]
        if abs(np.sum(terms, 0)).max() > 1e-7 * np.abs(terms).max():
            raise np.linalg.LinAlgError(
                "With this e, SciPy's balancing gives a matrix that does not solve the Riccati "
                "equation, and so has no derivative. Pass balanced=False."
            )
    return x


def _stability(a: np.ndarray) -> np.ndarray:
    """1 where every mode of `a` decays by more than rounding, and otherwise NaN."""
    rates = -np.linalg.eigvals(a).real[..., None, :]
    noise = np.finfo(float).eps * abs(a).max((-2, -1), keepdims=True)
    return np.where(np.all(rates > noise, -1, keepdims=True), 1.0, np.nan)


_if_stable = declare("stability", _stability, query=True, acts_on=2)


def _riccati_rule(
    g: Array, x: Array, a: Array, b: Array, r: Array, e: Array, s: Array, q: Array, balanced: bool
) -> list[Array]:
    """The derivative solves a Lyapunov equation in the closed loop, if that is stable."""
    gain = np.linalg.solve(symmetric_part(r), b.mT @ x @ e + s.mT)
    closed, back = a - b @ gain, np.linalg.inv(e)
    loop = back @ closed
    by_q = sylvester_solution(loop, loop.mT, -back @ symmetric_part(g) @ back.mT) * _if_stable(loop)
    by_s = -2 * by_q @ gain.mT
    by_r, by_e = gain @ by_q @ gain.mT, 2 * x @ closed @ by_q
    return [2 * x @ e @ by_q, x @ e @ by_s, by_r, by_e, by_s, by_q]


riccati_solution = per_matrix(
    "solve_continuous_are", _for_each_matrix(_riccati), joint=_riccati_rule
)


def _polar_rule(g: Array, u: Array, a: Array) -> Array:
    """It divides by sums of singular values, and never by their differences."""
    if a.shape[-2] < a.shape[-1]:
        return _polar_rule(g.mT, u.mT, a.mT).mT
    stretch, inside = u.mT @ a, u.mT @ g
    turn = sylvester_solution(stretch, stretch, inside - inside.mT)
    rotation = u @ (turn - turn.mT) / 2
    if a.shape[-2] == a.shape[-1]:
        return rotation
    return rotation + (g - u @ inside) @ inverse(stretch, strict=False)


orthogonal_factor = per_matrix(
    "polar", _for_each_matrix(lambda a: scipy.linalg.polar(a)[0]), _polar_rule
)


def _frechet(a: Array, *directions: Array, name: str) -> Array:
    """The corner of f([[A, E], [0, A]]) is the derivative of f along E. Nesting repeats that."""
    if not directions:
        out = getattr(scipy.linalg, name)(a)
        if np.iscomplexobj(out) and abs(out.imag).max() > 1e-12 * abs(out.real).max():
            raise np.linalg.LinAlgError(
                f"On nodes, scipy.linalg.{name} needs a real result, but this matrix has a "
                "negative eigenvalue. If rounding made it so, add a small multiple of np.eye."
            )
        return out.real
    size, block, scale = len(a), a.astype(float), 1.0
    typical = max(abs(a).max(), name == "expm")
    if name == "sqrtm" and not abs(np.linalg.eigvals(block)).min() > 1e-15 * typical:
        return np.full_like(a, np.nan)  # a singular matrix has no derivative
    for direction in directions:
        # In proportion to A, so that it changes none of SciPy's choices.
        factor = 2.0 ** (np.frexp(typical)[1] - np.frexp(abs(direction).max())[1] - 2)
        corner = np.kron(np.eye(len(block) // size), factor * direction)
        block, scale = np.block([[block, corner], [np.zeros_like(block), block]]), scale * factor
    with warnings.catch_warnings(action="ignore"):
        return getattr(scipy.linalg, name)(block)[:size, -size:].real / scale


def _frechet_rule(g: Array, out: Array, a: Array, *directions: Array, name: str) -> list[Array]:
    turned = [x.mT for x in directions]
    others = [turned, *(turned[:i] + turned[i + 1 :] for i in range(len(turned)))]
    return [matrix_function(a.mT, *rest, g, name=name) for rest in others]


# SciPy's function `name` of a matrix; with more operands, its derivative along each in turn.
matrix_function: Primitive = per_matrix(
    "matrix_function", _for_each_matrix(_frechet), joint=_frechet_rule
)


def _lu_rule(g: Array, out: Array, a: Array, factors: Array) -> Array:
    lower, upper = np.tril(out, -1) + np.eye(a.shape[-1], dtype=a.dtype), np.triu(out)
    inner = np.tril(lower.mT @ np.tril(g, -1), -1) + np.triu(np.triu(g) @ upper.mT)
    left = triangular_solution(lower.mT, inner, lower=False)
    return triangular_solution(upper, left.mT, lower=False).mT


# The packed LU `factors` of a matrix whose rows are already in the pivots' order.
lu_factors = per_matrix("lu_factor", lambda a, factors: factors, _lu_rule, None)
