"""The incomplete gamma and beta functions.

Their derivatives by the shapes, and their logarithms far out, come from the *outer* tail: the one
away from the bulk. It is a density times a ratio, which is an integral that quadrature gives.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..arithmetic import power_log
from ..declaring import elementwise
from ..shapes import astype
from .densities import Powers, beta_density, beta_score, gamma_density, gamma_score
from .gamma import HUGE
from .naming import in_float64, special
from .regimes import Formula, either, swapped

_BLOCK = 500  # elements whose quadrature points are held at once
_INFINITE = 2.0**100  # a gamma variable is the limit of a beta one as its other shape grows

# A double-exponential rule for an integrand on (0, inf) that falls on a scale of 1.
_STEPS = np.arange(-3.5, 4.25, 1 / 8)
_POINTS = np.exp(_STEPS - np.exp(-_STEPS))
_WEIGHTS = _POINTS * (1 + np.exp(-_STEPS)) / 8


def _integral(*operands: Array) -> Array:
    """The integral over s > 0 of exp(-rate s + power L) s**i L**j V**k.

    L is log(1 + odds (1 - exp(-s))), and V is its derivative by the odds.
    """
    columns = np.reshape(operands, (len(operands), -1, 1))
    out = np.empty(columns.shape[1])
    for first in range(0, len(out), _BLOCK):
        rate, power, odds, *orders = columns[:, first : first + _BLOCK]
        rise = np.maximum(power, 0.0) * odds
        scale = 1 / (abs(rate - rise) + np.sqrt(rise) * np.sqrt(1 + odds))
        s = scale * _POINTS
        fraction = -np.expm1(-s)
        log = np.log1p(odds * fraction)
        terms = np.exp(power * log - rate * s)
        for factor, order in zip((s, log, fraction / (1 + odds * fraction)), orders, strict=True):
            for count in range(int(order.max())):
                terms *= np.where(order > count, factor, 1.0)
        out[first : first + _BLOCK] = terms @ _WEIGHTS * scale[:, 0]
    return out.reshape(operands[0].shape)


def _integral_by_odds(g: Array, out: Array, *operands: Array) -> Array:
    rate, power, odds, i, j, k = operands
    higher = partial(tail_integral, rate, power, odds, i)
    return g * ((power - k) * higher(j, k + 1) + j * higher(np.maximum(j - 1, 0), k + 1))


tail_integral: Primitive = elementwise(
    "tail_integral",
    in_float64(_integral),
    lambda g, out, rate, power, odds, i, j, k: g * -tail_integral(rate, power, odds, i + 1, j, k),
    lambda g, out, rate, power, odds, i, j, k: g * tail_integral(rate, power, odds, i, j + 1, k),
    _integral_by_odds,
    *[None] * 3,
)


class _Outer(NamedTuple):
    """A tail: the `density`, times `first + factor * tail_integral(*point)`."""

    density: Powers
    score: Formula  # of that density, by shape j
    first: Array
    factor: Array
    point: tuple[Array, Array, Array]

    def ratio(self) -> Array:
        return self.first + self.factor * tail_integral(*self.point, 0, 0, 0)

    def by_shape(self, is_rate: Array) -> Array:
        """The derivative of the ratio's second term by the rate, or else by the power."""
        i, j = swapped(is_rate, 0.0, 1.0)
        return (j - i) * self.factor * tail_integral(*self.point, i, j, 0)


def _is_upper(*operands: Array) -> Array:
    """Whether the outer tail is the upper one, given (a, x) or (a, b, x)."""
    a, *b, x = operands
    return x * (b[0] + 1.0) > (1.0 - x) * (a + 1.0) if b else x > a + 1.0


# Each lower tail takes one step of its recurrence in the shape, or a tiny shape would cancel.
def _gamma_outer(a: Array, x: Array) -> _Outer:
    a, x = astype(a, float), astype(x, float)  # for the range that the limit needs
    upper = _is_upper(a, x)
    first = np.where(upper, 0.0, 1.0)
    rate, power = np.where(upper, _INFINITE, a + 1.0), np.where(upper, a - 1.0, x * _INFINITE)
    odds = _INFINITE / np.where(upper, x, _INFINITE**2)
    return _Outer(
        gamma_density(a + first, x),
        lambda j: gamma_score(a + first, x),
        first,
        np.where(upper, _INFINITE, x),
        (rate, power, odds),
    )


def _beta_outer(a: Array, b: Array, x: Array) -> _Outer:
    upper = _is_upper(a, b, x)
    (own, other), (near, far) = swapped(upper, a, b), swapped(upper, x, 1.0 - x)
    shapes = swapped(upper, own + 1.0, other)
    return _Outer(
        beta_density(*shapes, x),
        lambda j: beta_score(j, *shapes, x),
        far / (a + b),
        near,
        (own + 1.0, other - 1.0, near / far),
    )


def _gamma_by_shape(a: Array, x: Array) -> Array:
    def inside(a: Array, x: Array) -> Array:
        lower, tail = np.logical_not(_is_upper(a, x)), _gamma_outer(a, x)
        derivative = tail.score(0) * tail.ratio() + tail.by_shape(lower)
        return tail.density.exp() * np.where(lower, derivative, -derivative)

    # At an edge, all that counts in any derivative is whether it is 0 or infinite.
    def at_edge(a: Array, x: Array) -> Array:
        return power_log(np.where(x == np.inf, 0.0, x), a, 1)

    return either(np.logical_or(x == 0, x == np.inf), at_edge, inside, a, x)


def beta_by_shape(j: int, a: Array, b: Array, x: Array) -> Array:
    """The derivative of `betainc` by shape j."""

    def inside(a: Array, b: Array, x: Array) -> Array:
        upper, tail = _is_upper(a, b, x), _beta_outer(a, b, x)
        derivative = tail.score(j) * tail.ratio() - tail.first / (a + b)
        derivative = derivative + tail.by_shape(upper if j else np.logical_not(upper))
        return tail.density.exp() * np.where(upper, -derivative, derivative)

    def at_edge(a: Array, b: Array, x: Array) -> Array:
        return -power_log(1.0 - x, b, 1) if j else power_log(x, a, 1)

    return either(x == j, at_edge, inside, a, b, x)


def _gamma_by_point(a: Array, x: Array) -> Array:
    return either(x == np.inf, lambda a, x: 0.0 * a, lambda *x: gamma_density(*x).exp(), a, x)


def _three_forms(name: str, *derivatives: Formula) -> tuple[Primitive, Primitive]:
    """Declare a distribution function of (*shapes, x), its complement and its inverse."""

    def rule(sign: float, derivative: Formula, g: Array, out: Array, *operands: Array) -> Array:
        return g * (np.where(np.isnan(out), np.nan, sign) * derivative(*operands))

    def inverse_by_shape(derivative: Formula, g: Array, x: Array, *operands: Array) -> Array:
        return g * -(derivative(*operands[:-1], x) / derivatives[-1](*operands[:-1], x))

    special(
        f"{name}inv",
        *(partial(inverse_by_shape, derivative) for derivative in derivatives[:-1]),
        lambda g, x, *operands: g / derivatives[-1](*operands[:-1], x),
    )
    return (
        special(name, *(partial(rule, 1.0, derivative) for derivative in derivatives)),
        special(f"{name}c", *(partial(rule, -1.0, derivative) for derivative in derivatives)),
    )


gammainc, gammaincc = _three_forms("gammainc", _gamma_by_shape, _gamma_by_point)
betainc, betaincc = _three_forms(
    "betainc",
    partial(beta_by_shape, 0),
    partial(beta_by_shape, 1),
    lambda a, b, x: beta_density(a, b, x).exp(),
)


def incomplete(side: int, *operands: Array) -> Array:
    """A tail of a gamma variable at (a, x), or a beta one at (a, b, x). Side 1 is the upper."""
    below, above = (gammainc, gammaincc) if len(operands) == 2 else (betainc, betaincc)
    return (above if side > 0 else below)(*operands)


def log_incomplete(side: int, *operands: Array) -> Array:
    """log(incomplete(...)), accurate far out, where the tail's own derivatives underflow."""

    def far_out(tail: Array, *operands: Array) -> Array:
        outer = _gamma_outer(*operands) if len(operands) == 2 else _beta_outer(*operands)
        return outer.density.log() + np.log(outer.ratio())

    tail = incomplete(side, *operands)
    far = tail < np.where(operands[0] > HUGE, 1e-4, 1e-50)  # SciPy is inaccurate beyond
    far = np.logical_and(far, _is_upper(*operands) == (side > 0))
    return either(far, far_out, lambda tail, *_: np.log(tail), tail, *operands)
