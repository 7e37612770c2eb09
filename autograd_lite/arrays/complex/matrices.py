"""`np.linalg` for complex matrices.

A + iB acts on vectors as the real matrix [[A, -B], [B, A]] does, so most work is done there.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Literal

import numpy as np

from ...core.support.hints import Array, Axis, Operand
from ...ops.declaring import from_the_end
from ...ops.linalg.determinants import SlogdetResult
from ...ops.linalg.matrices import as_matrices, per_matrix
from ...ops.linalg.solving import inverse
from .pairs import COMPLEX, full_parts, on_complex, operand, paired, parts


def matrix_parts(a: Operand, function: str, square: bool = True) -> tuple[Array, Array]:
    """Both parts of the argument of `np.linalg.<function>`."""
    x, y = full_parts(a)
    return as_matrices(x, function, square), y


def embedded(x: Array, y: Array) -> Array:
    """The real matrix that stands for x + iy. Products, inverses and series carry over."""
    return np.concatenate([np.concatenate([x, -y], -1), np.concatenate([y, x], -1)], -2)


def extracted(real: Array) -> Array:
    """The complex matrix that `real` stands for."""
    return from_halves(real[..., : real.shape[-1] // 2], -2)


def side_by_side(z: Array) -> Array:
    """Join a complex matrix's two parts into one real matrix, which a primitive can return."""
    return np.concatenate(full_parts(z), -1)


def from_halves(real: Array, axis: int = -1) -> Array:
    """Read the two halves of an axis as real and imaginary parts. This undoes `side_by_side`."""
    return paired(*[+part for part in np.split(real, 2, axis)])


def inverse_or_nan(z: Array) -> Array:
    """Invert a matrix in a derivative rule, which must not raise if an unused one is singular."""
    return extracted(inverse(embedded(*full_parts(z)), strict=False))


def gradients_of_parts(derivative: Array) -> list[Array]:
    """Return the gradients for x and y of a result whose change is Re(derivative * d(x + iy))."""
    x, y = parts(derivative)
    return [x, -y]


@on_complex(np.linalg.solve)
def solve(a: Operand, b: Operand) -> Array:
    real, (x, y) = embedded(*matrix_parts(a, "solve")), full_parts(b)
    axis, n = -min(np.ndim(x), 2), real.shape[-1] // 2
    if not axis or x.shape[axis] != n:
        raise ValueError(
            f"np.linalg.solve needs b of shape ({n},) or (..., {n}, k), but got {np.shape(x)}."
        )
    return from_halves(np.linalg.solve(real, np.concatenate([x, y], axis)), axis)


@on_complex(np.linalg.inv)
def inv(a: Operand) -> Array:
    return extracted(np.linalg.inv(embedded(*matrix_parts(a, "inv"))))


@on_complex(np.linalg.pinv)
def pinv(a: Operand, rcond: float | None = None) -> Array:
    return extracted(np.linalg.pinv(embedded(*matrix_parts(a, "pinv", square=False)), rcond))


@on_complex(np.linalg.lstsq)
def lstsq(a: Operand, b: Operand, rcond: float | None = None) -> tuple[object, ...]:
    real = embedded(*matrix_parts(a, "lstsq", square=False))
    x, residuals, rank, _ = np.linalg.lstsq(real, np.concatenate(full_parts(b)), rcond)
    return from_halves(x, 0), residuals, rank // 2, np.linalg.svdvals(operand(a))


@on_complex(np.linalg.cholesky)
def cholesky(a: Operand, *, upper: bool = False) -> Array:
    if upper:
        return np.conjugate(cholesky(np.conjugate(operand(a)).mT)).mT
    x, y = matrix_parts(a, "cholesky")
    n = x.shape[-1]
    order = np.arange(2 * n).reshape(2, n).T.ravel()  # interleaved, the factor is triangular too
    factor = np.linalg.cholesky(embedded(x, np.tril(y, -1))[..., order[:, None], order])
    return paired(+factor[..., ::2, ::2], np.tril(factor[..., 1::2, ::2], -1))


def _determinant(x: Array, y: Array, logarithm: bool) -> Array:
    if logarithm:
        sign, size = np.linalg.slogdet(paired(x, y))
        return np.stack([size, np.angle(sign)], -1)[..., None, :]
    return side_by_side(np.asarray(np.linalg.det(paired(x, y)))[..., None, None])


def _determinant_rule(g: Array, out: Array, x: Array, y: Array, logarithm: bool) -> list[Array]:
    weight = np.conjugate(from_halves(g))
    weight = weight if logarithm else weight * from_halves(out)
    return gradients_of_parts(weight * inverse_or_nan(paired(+x, +y)).mT)


_det = per_matrix("complex_det", _determinant, joint=_determinant_rule)


@on_complex(np.linalg.det)
def det(a: Operand) -> Array:
    x, y = matrix_parts(a, "det")
    if x.shape[-1] == 2:  # as a polynomial, it has derivatives even for a singular matrix
        z = paired(+x, +y)
        return z[..., 0, 0] * z[..., 1, 1] - z[..., 0, 1] * z[..., 1, 0]
    found = _det(x, y, logarithm=False)
    return paired(+found[..., 0, 0], +found[..., 0, 1])


@on_complex(np.linalg.slogdet)
def slogdet(a: Operand) -> tuple[Array, Array]:
    found = _det(*matrix_parts(a, "slogdet"), logarithm=True)
    size, angle = +found[..., 0, 0], found[..., 0, 1]
    regular = size != -np.inf
    return SlogdetResult(paired(regular * np.cos(angle), regular * np.sin(angle)), size)


@on_complex(np.linalg.matrix_power)
def matrix_power(a: Operand, n: int) -> Array:
    return extracted(np.linalg.matrix_power(embedded(*matrix_parts(a, "matrix_power")), n))


@on_complex(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Operand]) -> Array:
    return reduce(np.dot, map(operand, arrays))


@on_complex(np.linalg.vector_norm)
def vector_norm(x: Operand, *, axis: Axis = None, keepdims: bool = False, ord: float = 2) -> Array:
    if ord != 2:
        return np.linalg.vector_norm(abs(operand(x)), axis=axis, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]
    both = np.stack(full_parts(x))  # abs would have a kink at each zero
    axes = (0, *from_the_end(axis, both[0]))
    found = np.linalg.vector_norm(both, axis=axes, keepdims=keepdims)
    return found[0] if keepdims else found


@on_complex(np.linalg.norm)
def norm(
    x: Operand,
    ord: float | Literal["fro", "nuc"] | None = None,
    axis: Axis = None,
    keepdims: bool = False,
) -> Array:
    z = operand(x)
    axes = from_the_end(axis, z)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return vector_norm(z, axis=axes, keepdims=keepdims)
    if len(axes) != 2 or ord not in (2, -2, "nuc"):
        return np.linalg.norm(abs(z), ord, axis, keepdims)
    s = np.linalg.svdvals(np.moveaxis(z, axes, (-2, -1)))
    found = np.sum(s, -1) if ord == "nuc" else s[..., 0 if ord == 2 else -1]
    return np.expand_dims(found, axes) if keepdims else found


COMPLEX[np.linalg.matrix_norm] = partial(norm, ord="fro", axis=(-2, -1))
