"""Densities that are products of powers, accurate at their edges and at huge shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.support.hints import Array
from .elementary import log1p_over, xlog1py, xlogy
from .gamma import HUGE, gammaln, log_beta, psi, psi_gap, stirling_error
from .regimes import either, swapped


class Powers(NamedTuple):
    """The density exp(rest) x**p (1 - x)**q.

    The factors are kept apart so that the derivatives are right at x = 0 and x = 1. If the density
    is a multiple of a gamma density (no q) or a beta one, `multiple` gives that factor's logarithm.
    The result is then accurate even at huge powers, where the three terms would cancel.
    """

    rest: Array
    x: Array
    p: Array | float
    q: Array | float | None = None
    multiple: Callable[[], Array | float] | None = None

    def log(self) -> Array:
        """The logarithm of the density."""
        rest, x, p, q, multiple = self
        out = rest + xlogy(p, x)
        if q is not None:
            out = out + xlog1py(q, -x)
        if multiple is None or not np.any(p > HUGE):
            return out
        shapes = [np.add(power, 1.0) for power in (p, q) if power is not None]
        central = _is_central(x, *shapes)
        x, *shapes = (np.where(central, operand, 0.5) for operand in (x, *shapes))
        return np.where(central, _saddle_point(x, *shapes) + multiple(), out)

    def exp(self) -> Array:
        """The density. Near x = 0 or 1 it avoids exp(log), whose derivatives would cancel."""
        rest, x, p, q, _ = self
        edge = _near_edge(x, p)
        if q is not None:
            edge = np.logical_or(edge, _near_edge(1.0 - x, q))
        if not np.any(edge):
            return np.exp(self.log())
        base = np.where(edge, x, 0.5)
        if q is not None:
            high = base > 0.5
            base, p, q = np.where(high, 1.0 - base, base), *swapped(high, p, q)
            rest = rest + xlog1py(q, -base)
        inside = np.exp(self._replace(x=np.where(edge, 0.5, x)).log())
        return np.where(edge, np.power(base, p) * np.exp(np.minimum(rest, 700.0)), inside)


def _near_edge(x: Array, power: Array | float) -> Array:
    return np.logical_or(x == 0, np.logical_and(x < 1e-4, power < 5))


def gamma_density(a: Array, x: Array) -> Powers:
    """The gamma density with shape a, at a finite x."""
    return Powers(-x - gammaln(a), x, a - 1.0, multiple=lambda: 0.0)


def beta_density(a: Array, b: Array, x: Array) -> Powers:
    """The beta density with shapes a and b."""
    return Powers(-log_beta(a, b), x, a - 1.0, b - 1.0, multiple=lambda: 0.0)


def _shortfall(x: Array, a: Array, b: Array | None = None) -> Array:
    """How far x lies below the mean, in the units of a."""
    return a - x if b is None else a * (1.0 - x) - b * x


def _is_central(x: Array, *shapes: Array) -> Array:
    """Whether the shapes are huge, and x is not so far out that one term dominates."""
    least = np.minimum(shapes[0], shapes[-1])
    return np.logical_and(least > HUGE, abs(_shortfall(x, *shapes)) < 0.5 * least)


def _saddle_point(x: Array, a: Array, b: Array | None = None) -> Array:
    """The log density of a gamma or a beta variable, by Stirling's series."""

    def part(shape: Array, shortfall: Array) -> Array:
        """log(y**shape exp(-y) / gamma(shape)), at y = shape - shortfall."""
        deviance = -shape * log1p_over(shortfall / (shape - shortfall), 1.0, order=1)
        return 0.5 * np.log(shape / math.tau) - stirling_error(shape) - deviance

    shortfall = _shortfall(x, a, b)
    out = part(a, shortfall) - np.log(x)
    return out if b is None else out + part(b, -shortfall) - part(a + b, 0.0 * b) - np.log1p(-x)


def _log_less_psi(a: Array) -> Array:
    return (0.5 + 1 / 12 / a) / a  # for a huge a


def gamma_score(a: Array, x: Array) -> Array:
    """The derivative of the log density by the shape."""
    return either(
        _is_central(x, a),
        lambda a, x: np.log1p((x - a) / a) + _log_less_psi(a),
        lambda a, x: np.log(x) - psi(a),
        a,
        x,
    )


def beta_score(j: int, a: Array, b: Array, x: Array) -> Array:
    """The derivative of the log density by shape j."""

    def central(a: Array, b: Array, x: Array) -> Array:
        own, surplus = (b, _shortfall(x, a, b)) if j else (a, -_shortfall(x, a, b))
        return np.log1p(surplus / own) + (_log_less_psi(own) - _log_less_psi(a + b))

    def usual(a: Array, b: Array, x: Array) -> Array:
        return np.log1p(-x) + psi_gap(b, a) if j else np.log(x) + psi_gap(a, b)

    return either(_is_central(x, a, b), central, usual, a, b, x)
