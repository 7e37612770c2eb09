"""Polynomials as vectors of coefficients, the highest power first.

They are written with NumPy's own functions, so the same code serves complex numbers.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..core.interface.protocols import apply
from ..core.support.hints import Array, Operand
from ..core.support.messages import refusal
from ..core.support.operands import Pair, holds_nodes
from ..core.support.registry import implements

Function = TypeVar("Function", bound=Callable[..., object])
ALSO_COMPLEX: dict[object, Callable[..., object]] = {}


def real_or_complex(key: Callable[..., object]) -> Callable[[Function], Function]:
    """As `implements`, for a function whose code also serves complex numbers."""

    def register(function: Function) -> Function:
        ALSO_COMPLEX[key] = function
        return implements(key)(function)

    return register


def as_array(x: Operand | np.poly1d) -> Array:
    """Numbers in any form as one array or node, real or complex."""
    x = x.coeffs if isinstance(x, np.poly1d) else x
    if isinstance(x, Pair):
        return x  # type: ignore[return-value]
    return apply(np.asarray, (x,), {}) if holds_nodes(x) else np.asarray(x)


def _coefficients(p: Operand) -> Array:
    vector = np.atleast_1d(as_array(p))
    if vector.ndim != 1:
        raise ValueError(f"A polynomial needs a vector of coefficients, but got {vector.shape}.")
    return vector


def _like(result: Array, *given: object) -> Array | np.poly1d:
    return np.poly1d(result) if any(isinstance(p, np.poly1d) for p in given) else result


def _horner(p: Operand, x: Operand) -> Array:
    x, total = as_array(x), 0.0
    for coefficient in as_array(p):
        total = total * x + coefficient
    return total  # type: ignore[return-value]


ALSO_COMPLEX[np.polyval] = _horner


def _combined(ufunc: np.ufunc, a1: Operand, a2: Operand) -> Array | np.poly1d:
    p, q = _coefficients(a1), _coefficients(a2)
    length = max(len(p), len(q))
    return _like(ufunc(*[np.pad(x, (length - len(x), 0)) for x in (p, q)]), a1, a2)


real_or_complex(np.polyadd)(lambda a1, a2: _combined(np.add, a1, a2))
real_or_complex(np.polysub)(lambda a1, a2: _combined(np.subtract, a1, a2))


def _leading(p: Operand, function: str) -> Array:
    """The coefficients without leading zeros. Dropping a node would lose its gradient."""
    vector = _coefficients(p)
    if not holds_nodes(vector):
        return np.poly1d(vector).coeffs
    if vector.size and vector[0] == 0:
        message = (
            f"np.{function} would drop a leading coefficient that is 0 now, and its gradient "
            "would be lost. Slice it off yourself, or multiply with np.convolve, which keeps it."
        )
        raise refusal(TypeError(message))
    return vector


@real_or_complex(np.polymul)
def polymul(a1: Operand, a2: Operand) -> Array | np.poly1d:
    return _like(np.convolve(_leading(a1, "polymul"), _leading(a2, "polymul")), a1, a2)


@real_or_complex(np.polydiv)
def polydiv(u: Operand, v: Operand) -> tuple[Array, Array]:
    """Unlike NumPy's, the remainder keeps leading coefficients near 0, for their gradients."""
    rest, divisor = 1.0 * _coefficients(u), _coefficients(v)
    quotient = []
    while len(rest) >= len(divisor):
        quotient.append(rest[:1] / divisor[0])
        rest = (rest - quotient[-1] * np.pad(divisor, (0, len(rest) - len(divisor))))[1:]
    zero = np.zeros(1, rest.dtype)
    return np.concatenate(quotient or [zero]), rest if len(rest) else zero


@real_or_complex(np.polyder)
def polyder(p: Operand, m: int = 1) -> Array | np.poly1d:
    vector = _coefficients(p)
    if m < 0:
        raise ValueError(f"np.polyder needs an order of 0 or more, but got {m}. See np.polyint.")
    for _ in range(m):
        vector = vector[:-1] * np.arange(len(vector) - 1, 0, -1)
    return _like(vector, p)


@real_or_complex(np.polyint)
def polyint(p: Operand, m: int = 1, k: Operand | None = None) -> Array | np.poly1d:
    vector, constants = _coefficients(p), _coefficients(0.0 if k is None else k)
    if m < 0 or (len(constants) < m and len(constants) != 1):
        raise ValueError(f"np.polyint needs m >= 0, and one constant or m of them, but m is {m}.")
    for i in range(m):
        constant = constants if len(constants) == 1 else constants[i : i + 1]
        vector = np.concatenate([vector / np.arange(len(vector), 0, -1), constant])
    return _like(vector, p)


def real_if_possible(z: Array, source: Array) -> Array:
    """Drop the imaginary parts of roots or eigenvectors, if all are 0 and `source` is real."""
    real = np.iscomplexobj(z) and not np.iscomplexobj(source) and np.all(z.imag == 0)
    return +z.real if real else z


@real_or_complex(np.roots)
def roots(p: Operand) -> Array:
    vector = _leading(p, "roots")
    n = len(vector) - 1
    if n < 1:
        return np.zeros(0)
    below = np.eye(n - 1, n, dtype=vector.real.dtype)
    companion = np.concatenate([-vector[None, 1:] / vector[0], below])
    return real_if_possible(np.linalg.eigvals(companion), vector)


@real_or_complex(np.poly)
def poly(seq_of_zeros: Operand) -> Array:
    zeros = np.atleast_1d(as_array(seq_of_zeros))
    if zeros.ndim == 2:
        return _characteristic(zeros)
    found = np.ones(1, zeros.real.dtype)
    for zero in _coefficients(zeros):
        found = np.pad(found, (0, 1)) - zero * np.pad(found, (1, 0))
    in_pairs = np.iscomplexobj(zeros) and np.all(np.sort(zeros) == np.sort(np.conjugate(zeros)))
    return found.real if in_pairs else found


def _characteristic(a: Array) -> Array:
    """The characteristic polynomial, by Berkowitz's method, which allows repeated eigenvalues."""
    if a.shape[0] != a.shape[1] or not a.size:
        raise ValueError(f"np.poly needs a vector or a square matrix, but got shape {a.shape}.")
    one = found = np.ones(1, a.real.dtype)
    for k in range(len(a)):
        terms, column = [one, -a[k, k : k + 1]], a[:k, k]
        for _ in range(k):
            terms.append(-(a[k : k + 1, :k] @ column))
            column = a[:k, :k] @ column
        found = np.convolve(np.concatenate(terms), found)[: k + 2]
    return found


def least_squares(
    basis: Array, y: Operand, w: Operand | None, rcond: float | None
) -> tuple[Array, list[object], Array]:
    """The coefficients that fit `y`, NumPy's diagnostics, and the weighted basis."""
    y = as_array(y)
    if basis.ndim != 2 or y.ndim not in (1, 2) or len(y) != len(basis) or not len(y):
        raise TypeError(f"A fit needs a vector x, and one row of y for each, but y has {y.shape}.")
    if w is not None:
        basis, y = (basis.T * as_array(w)).T, (y.T * as_array(w)).T
    scale = np.linalg.norm(basis, axis=0)  # columns of unit length are far better conditioned
    found, *diagnostics = np.linalg.lstsq(basis / scale, y, rcond)
    level = len(y) * np.finfo(found.dtype).eps if rcond is None else rcond
    return (found.T / scale).T, [*diagnostics, level], basis


@real_or_complex(np.polyfit)
def polyfit(
    x: Operand,
    y: Operand,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Operand | None = None,
    cov: bool | str = False,
) -> Array | tuple[object, ...]:
    order = operator.index(deg) + 1
    found, diagnostics, basis = least_squares(np.vander(1.0 * as_array(x), order), y, w, rcond)
    if full or not cov:
        return (found, *diagnostics) if full else found
    if cov != "unscaled" and len(basis) <= order:
        raise ValueError(f"To scale the covariance, np.polyfit needs more than {order} points.")
    scale = np.linalg.norm(basis, axis=0)
    covariance = np.linalg.inv((basis / scale).T @ (basis / scale)) / np.outer(scale, scale)
    variance = 1.0 if cov == "unscaled" else diagnostics[0] / (len(basis) - order)  # type: ignore[operator]
    return found, (covariance if found.ndim == 1 else covariance[..., None]) * variance
