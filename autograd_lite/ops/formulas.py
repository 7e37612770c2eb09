"""Branch-free versions of some forward functions, for the compiler, which cannot follow an `if`.

A formula returns the result, and a mask of where that result is valid. Unless it is valid
everywhere, the compiled program calls the ordinary forward function instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..core.support.hints import Array, Axes
from ..core.support.registry import PRIMITIVES
from . import activations, cumulative, elementwise  # noqa: F401 (with their imports, they declare these)
from .linalg.determinants import MAX_CANCELLATION

Outcome = tuple[Array, Array | bool]
Formula = TypeVar("Formula", bound=Callable[..., Outcome])
_TINY = float(np.finfo(float).tiny / np.finfo(float).eps)  # below it, sums lose digits


def _formula_of(name: str) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        PRIMITIVES[name].formula = formula
        return formula

    return declare


def _in_range(x: Array) -> Array:
    return (x > _TINY) & (x < np.inf)


@_formula_of("over_positive")
def _over_positive(x: Array, y: Array) -> Outcome:
    return np.where(y < 0, np.nan, x / y), True


@_formula_of("slice_sum")
def _slice_sum(x: Array, axis: Axes) -> Outcome:
    return np.sum(x, axis, keepdims=True), True


@_formula_of("softmax")
def _softmax(x: Array, axis: Axes, tie_infinities: bool = False) -> Outcome:
    peak = np.max(x, axis, keepdims=True)
    weights = np.exp(x - peak)
    return weights / np.sum(weights, axis, keepdims=True), not tie_infinities or np.isfinite(peak)


def _log_total(shifted: Array, axis: Axes) -> Array:
    """log(sum(exp(shifted))), with the largest term, 1, kept apart so as not to swamp the rest."""
    weights = np.exp(shifted)
    peaks = np.floor(weights)
    ties = np.sum(peaks, axis, keepdims=True) - 1
    return np.log1p(np.sum(weights - peaks, axis, keepdims=True) + ties)


@_formula_of("log_softmax")
def _log_softmax(x: Array, axis: Axes) -> Outcome:
    shifted = x - np.max(x, axis, keepdims=True)
    return shifted - _log_total(shifted, axis), True


@_formula_of("logsumexp")
def _logsumexp(x: Array, axis: Axes, keepdims: bool) -> Outcome:
    peak = np.max(x, axis, keepdims=True)
    out = peak + _log_total(x - peak, axis)
    return out if keepdims else np.squeeze(out, axis), np.isfinite(peak)


@_formula_of("norm")
def _norm(x: Array, axis: Axes, keepdims: bool) -> Outcome:
    squares = np.sum(x * x, axis, keepdims=keepdims)
    return np.sqrt(squares), _in_range(squares) | (np.sum(abs(x), axis, keepdims=keepdims) == 0)


@_formula_of("direction")
def _direction(x: Array, length: Array, axis: Axes) -> Outcome:
    return x / np.where(length == 0, 1.0, length), _in_range(length) | (length == 0)


@_formula_of("repaired_products")
def _repaired_products(others: Array, x: Array) -> Outcome:
    return others, _in_range(abs(others))


@_formula_of("hypot_derivative")
def _hypot_derivative(x: Array, y: Array) -> Outcome:
    squares, origin = x * x + y * y, (x == 0) & (y == 0)
    return x / np.sqrt(np.where(origin, 1.0, squares)), _in_range(squares) | origin


@_formula_of("sign_and_log")
def _sign_and_log(a: Array) -> Outcome:
    return np.stack(np.linalg.slogdet(a)), True


@_formula_of("cofactors")
def _cofactors(a: Array) -> Outcome:
    det, inverse = np.linalg.det(a), np.linalg.solve(a, np.eye(a.shape[-1])).mT
    out, loss = det[..., None, None] * inverse, np.sum(abs(a * inverse), (-2, -1)) / a.shape[-1]
    finite = np.all(np.isfinite(out), (-2, -1))
    return out, _in_range(abs(det)) & finite & (loss < MAX_CANCELLATION)
