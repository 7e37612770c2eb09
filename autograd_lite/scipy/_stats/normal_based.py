"""The distributions that are made of the normal one's density and integral."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import erf, log_ndtr, ndtr, owens_t, roots_laguerre

from ...core.detours.nodes import stop_gradient
from ...core.support.hints import Array
from ...ops.activations import logsumexp
from ...ops.special.errors import normal_rise, tail_ratio
from ...ops.special.regimes import either
from .family import Family, from_log, positive, symmetric

_LOG_2, _LOG_ROOT_TAU = math.log(2.0), 0.5 * math.log(math.tau)


def _normal(z: Array) -> Array:
    return -0.5 * np.square(z) - _LOG_ROOT_TAU


def _log_part(high: Array, width: Array, order: int) -> Array:
    """log(ndtr(high) (1 - exp(-rise))), which is a difference of two normal tails."""
    return log_ndtr(high) + np.log(-np.expm1(-normal_rise(high, width, order)))


def _half_normal_tail(side: int, z: Array) -> Array:
    return 2.0 * ndtr(-z) if side > 0 else erf(z / math.sqrt(2.0))


def _mass(low: Array, high: Array) -> tuple[Array, Array]:
    """The normal integral over an interval, as the logarithm of a tail and a fraction of it."""
    flip = low > -high  # the left tail is the accurate one
    low, high = np.where(flip, -high, low), np.where(flip, -low, high)
    high = np.minimum(high, 40.0)
    width = np.minimum(high - low, 80.0)  # there is nothing further out
    return log_ndtr(high), -np.expm1(-normal_rise(high, width, 0))


def _log_mass(low: Array, high: Array) -> Array:
    log_tail, fraction = _mass(low, high)
    return log_tail + np.log(fraction)


def _truncated_tail(side: int, z: Array, a: Array, b: Array) -> Array:
    def between(side: int) -> Array:
        log_tail, fraction = _mass(z, b) if side > 0 else _mass(a, z)
        return np.exp(log_tail - total) * fraction

    total = _log_mass(a, b)
    own = between(side)
    return np.where(own < 0.5, own, 1.0 - between(-side))


def _skewed(z: Array, a: Array) -> Array:
    return _LOG_2 + _normal(z) + log_ndtr(a * z)


def _skewed_log_cdf(z: Array, a: Array) -> Array:
    def far_out(z: Array, a: Array) -> Array:
        """Owen's formula cancels there, but the density is nearly an exponential."""
        z, a = np.expand_dims(z, -1), np.expand_dims(a, -1)
        points, weights = roots_laguerre(24)
        rate = stop_gradient(a * tail_ratio(a * z, order=0) - z)
        return logsumexp(_skewed(z - points / rate, a) + np.log(weights / rate) + points, -1)

    def by_owen(z: Array, a: Array) -> Array:
        return np.log(ndtr(z) - 2.0 * owens_t(z, a))

    far = (z < 0) & (z * np.hypot(1.0, np.maximum(a, 0.0)) < -4)
    return either(far, far_out, by_owen, z, a, spare=(-4.0, 0.0))


def _exponnorm(z: Array, K: Array) -> Array:
    """The log density of a normal variable plus an exponential one of mean K."""

    def nearly_normal(z: Array, K: Array) -> Array:
        return _normal(z) - np.log1p(K * (tail_ratio(z - 1.0 / K, order=1) - z))

    def usual(z: Array, K: Array) -> Array:
        return (0.5 / K - z) / K - np.log(K) + log_ndtr(z - 1.0 / K)

    return either(np.maximum(z, 0.0) - 1.0 / K < -10, nearly_normal, usual, z, K)


def _exponnorm_log_tail(side: int, z: Array, K: Array) -> Array:
    if side < 0:
        return _log_part(z, 1.0 / K, 1)
    return np.logaddexp(log_ndtr(-z), np.log(K) + _exponnorm(z, K))


def _invgauss_log_tail(side: int, z: Array, mu: Array) -> Array:
    root = np.sqrt(z)
    u = (z / mu - 1.0) / root
    if side > 0:
        return _log_part(-u, 2.0 / root, 1)
    return log_ndtr(u) + np.log1p(np.exp(-normal_rise(u, 2.0 * root / mu, 1)))


NORMAL_BASED = {
    "norm": Family(_normal, *symmetric(ndtr, log_ndtr)),
    "halfnorm": Family(
        lambda z: _LOG_2 + _normal(z),
        _half_normal_tail,
        lambda side, z: _LOG_2 + log_ndtr(-z) if side > 0 else np.log(_half_normal_tail(side, z)),
        support=positive,
    ),
    "lognorm": Family(
        lambda z, s: _normal(np.log(z) / s) - np.log(z) - np.log(s),
        lambda side, z, s: ndtr(-side * np.log(z) / s),
        lambda side, z, s: log_ndtr(-side * np.log(z) / s),
        support=positive,
        closed=False,
    ),
    "truncnorm": Family(
        lambda z, a, b: _normal(z) - _log_mass(a, b),
        _truncated_tail,
        lambda side, z, a, b: (_log_mass(z, b) if side > 0 else _log_mass(a, z)) - _log_mass(a, b),
        support=lambda a, b: (a, b),
        valid=np.less,
    ),
    "skewnorm": Family(
        _skewed,
        *from_log(lambda side, z, a: _skewed_log_cdf(-side * z, -side * a)),
        valid=np.isfinite,
    ),
    "exponnorm": Family(_exponnorm, *from_log(_exponnorm_log_tail), steep=True),
    "invgauss": Family(
        lambda z, mu: _normal((z / mu - 1.0) / np.sqrt(z)) - 1.5 * np.log(z),
        *from_log(_invgauss_log_tail),
        support=positive,
        closed=False,
        steep=True,
    ),
}
