"""The distributions of one variable, a row each, in their standard form.

A row's functions get only points z inside the support. `side` is 1 for the probability above z,
and -1 for that at or below it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import (
    betainc,
    betaincc,
    betaln,
    expit,
    gammainc,
    gammaincc,
    gammaln,
    i0,
    i0e,
    log_expit,
    log_ndtr,
    logit,
    ndtr,
    stdtr,
)

from ..core.support.hints import Array
from ..ops.special.incomplete import beta_tails, gamma_tails, t_log_density, t_logit
from ..ops.special.tails import log_complement

Formula = Callable[..., Array]
_LOG_2, _LOG_PI, _LOG_ROOT_TAU = math.log(2.0), math.log(math.pi), 0.5 * math.log(math.tau)


class Powers(NamedTuple):
    """The density exp(rest) x**p (1 - x)**q. Kept apart, its factors have slopes at x = 0 and 1."""

    rest: Array
    x: Array
    p: Array | float
    q: Array | float | None = None


@dataclass(frozen=True)
class Family:
    """What differs between one distribution and the next."""

    log_density: Callable[..., Array | Powers]  # (z, *shapes)
    tail: Formula | None = None  # (side, z, *shapes)
    log_tail: Formula | None = None  # it need be accurate only where the tail is under a half
    _: KW_ONLY
    support: Callable[..., tuple[Array | float, Array | float]] = lambda *_: (-np.inf, np.inf)
    closed: bool = True  # whether the formulas hold at the ends of the support
    valid: Formula = lambda *shapes: reduce(np.minimum, shapes, np.ones(())) > 0


def _positive(*shapes: Array) -> tuple[float, float]:
    return 0.0, np.inf


def _unit(*shapes: Array) -> tuple[float, float]:
    return 0.0, 1.0


def _is_chance(p: Array) -> Array:
    return np.logical_and(p >= 0, p <= 1)


def _is_count(n: Array) -> Array:
    return np.logical_and(n >= 0, n == np.floor(n))


def _symmetric(cdf: Formula, log_cdf: Formula) -> tuple[Formula, Formula]:
    return lambda side, z, *s: cdf(-side * z, *s), lambda side, z, *s: log_cdf(-side * z, *s)


def _exponential(hazard: Formula, rising: int = 1) -> tuple[Formula, Formula]:
    """The tails when the one on the side `rising` is exp(-hazard)."""

    def tail(side: int, *point: Array) -> Array:
        return np.exp(-hazard(*point)) if side == rising else -np.expm1(-hazard(*point))

    return tail, lambda side, *x: -hazard(*x) if side == rising else np.log(tail(side, *x))


def _of_gamma(arguments: Callable[..., tuple[Array, Array]], sign: int = 1) -> tuple[Formula, ...]:
    """The tails of a gamma variable, given its (shape, point). A `sign` of -1 swaps them."""

    def log_tail(side: int, *point: Array) -> Array:
        a, x = arguments(*point)
        return gamma_tails.log_probability(sign * side, np.log(x), a)

    return lambda side, *x: (gammaincc if side == sign else gammainc)(*arguments(*x)), log_tail


def _of_beta(arguments: Callable[..., tuple[Array, ...]], sign: int = 1) -> tuple[Formula, ...]:
    """The same for a beta variable, given its (a, b, point)."""

    def log_tail(side: int, *point: Array) -> Array:
        a, b, x = arguments(*point)
        return beta_tails.log_probability(sign * side, logit(x), a, b)

    return lambda side, *x: (betaincc if side == sign else betainc)(*arguments(*x)), log_tail


def _normal(z: Array) -> Array:
    return -0.5 * np.square(z) - _LOG_ROOT_TAU


def _t_log_cdf(z: Array, df: Array) -> Array:
    far, df = z < -20, np.minimum(df, 1e17)
    u = t_logit(df, np.where(far, z, -20.0))
    both_tails = beta_tails.log_probability(-1, u, 0.5 * df, np.array(0.5))
    return np.where(far, both_tails - _LOG_2, np.log(stdtr(df, np.where(far, 0.0, z))))


def _cauchy_cdf(z: Array) -> Array:
    return np.arctan2(1.0, -z) / math.pi


def _laplace_cdf(z: Array) -> Array:
    half = 0.5 * np.exp(np.where(z < 0, z, -z))
    return np.where(z < 0, half, 1.0 - half)


def _von_mises(z: Array, kappa: Array) -> Array:
    small = kappa < 1  # the scaled Bessel function has a kink at 0
    log_scaled = np.where(small, np.log(i0(np.minimum(kappa, 2.0))) - kappa, np.log(i0e(kappa)))
    return -2.0 * kappa * np.square(np.sin(0.5 * z)) - log_scaled - 2 * _LOG_ROOT_TAU


def _truncated_normal(z: Array, a: Array, b: Array) -> Array:
    low, high = np.where(a > 0, -b, a), np.where(a > 0, -a, b)  # the left tail is the accurate one
    ends = np.isinf(low), np.isinf(high)
    below = np.where(ends[0], -np.inf, log_ndtr(np.where(ends[0], 0.0, low)))
    within = np.where(ends[1], 0.0, log_ndtr(np.where(ends[1], 0.0, high)))
    return _normal(z) - within - log_complement(below - within)


def _log_choose(n: Array, k: Array) -> Array:
    return -np.log1p(n) - betaln(n - k + 1.0, k + 1.0)


CONTINUOUS = {
    "norm": Family(_normal, *_symmetric(ndtr, log_ndtr)),
    "t": Family(
        lambda z, df: t_log_density(df, z), *_symmetric(lambda z, df: stdtr(df, z), _t_log_cdf)
    ),
    "cauchy": Family(
        lambda z: -_LOG_PI - 2.0 * np.log(np.hypot(1.0, z)),
        *_symmetric(_cauchy_cdf, lambda z: np.log(_cauchy_cdf(z))),
    ),
    "laplace": Family(lambda z: -abs(z) - _LOG_2, *_symmetric(_laplace_cdf, lambda z: z - _LOG_2)),
    "logistic": Family(lambda z: log_expit(z) + log_expit(-z), *_symmetric(expit, log_expit)),
    "gumbel_r": Family(lambda z: -z - np.exp(-z), *_exponential(lambda z: np.exp(-z), -1)),
    "skewnorm": Family(lambda z, a: _LOG_2 + _normal(z) + log_ndtr(a * z), valid=np.isfinite),
    "vonmises": Family(_von_mises, valid=lambda kappa: kappa >= 0),
    "truncnorm": Family(_truncated_normal, support=lambda a, b: (a, b), valid=np.less),
    "uniform": Family(
        lambda z: 0.0 * z,
        lambda side, z: 1.0 - z if side > 0 else z,
        lambda side, z: np.log(1.0 - z if side > 0 else z),
        support=_unit,
    ),
    "beta": Family(
        lambda z, a, b: Powers(-betaln(a, b), z, a - 1.0, b - 1.0),
        *_of_beta(lambda z, a, b: (a, b, z)),
        support=_unit,
    ),
    "expon": Family(lambda z: -z, *_exponential(lambda z: z), support=_positive),
    "weibull_min": Family(
        lambda z, c: Powers(np.log(c) - z**c, z, c - 1.0),
        *_exponential(np.power),
        support=_positive,
    ),
    "rayleigh": Family(
        lambda z: Powers(-0.5 * z * z, z, 1.0),
        *_exponential(lambda z: 0.5 * z * z),
        support=_positive,
    ),
    "pareto": Family(
        lambda z, b: np.log(b) - (b + 1.0) * np.log(z),
        *_exponential(lambda z, b: b * np.log(z)),
        support=lambda b: (1.0, np.inf),
    ),
    "halfnorm": Family(lambda z: _LOG_2 + _normal(z), support=_positive),
    "gamma": Family(
        lambda z, a: Powers(-z - gammaln(a), z, a - 1.0),
        *_of_gamma(lambda z, a: (a, z)),
        support=_positive,
    ),
    "chi2": Family(
        lambda z, df: Powers(-0.5 * (z + df * _LOG_2) - gammaln(0.5 * df), z, 0.5 * df - 1.0),
        *_of_gamma(lambda z, df: (0.5 * df, 0.5 * z)),
        support=_positive,
    ),
    "invgamma": Family(
        lambda z, a: -(a + 1.0) * np.log(z) - gammaln(a) - 1.0 / z,
        *_of_gamma(lambda z, a: (a, 1.0 / z), -1),
        support=_positive,
        closed=False,
    ),
    "lognorm": Family(
        lambda z, s: _normal(np.log(z) / s) - np.log(z) - np.log(s),
        lambda side, z, s: ndtr(-side * np.log(z) / s),
        lambda side, z, s: log_ndtr(-side * np.log(z) / s),
        support=_positive,
        closed=False,
    ),
}

DISCRETE = {
    "bernoulli": Family(
        lambda k, p: Powers(0.0 * k, p, k, 1.0 - k),
        lambda side, k, p: (p if side > 0 else 1.0 - p) + 0.0 * k,
        lambda side, k, p: np.log(p if side > 0 else 1.0 - p) + 0.0 * k,
        support=_unit,
        valid=_is_chance,
    ),
    "binom": Family(
        lambda k, n, p: Powers(_log_choose(np.floor(n), k), p, k, np.floor(n) - k),
        *_of_beta(lambda k, n, p: (k + 1.0, np.floor(n) - k, p), -1),
        support=lambda n, p: (0.0, n),
        valid=lambda n, p: np.logical_and(_is_count(n), _is_chance(p)),
    ),
    "betabinom": Family(
        lambda k, n, a, b: (
            _log_choose(np.floor(n), k) + betaln(k + a, np.floor(n) - k + b) - betaln(a, b)
        ),
        support=lambda n, a, b: (0.0, n),
        valid=lambda n, a, b: np.logical_and(_is_count(n), np.minimum(a, b) > 0),
    ),
    "poisson": Family(
        lambda k, mu: Powers(-mu - gammaln(k + 1.0), mu, k),
        *_of_gamma(lambda k, mu: (k + 1.0, mu + 0.0 * k), -1),
        support=_positive,
        valid=lambda mu: mu >= 0,
    ),
    "nbinom": Family(
        lambda k, n, p: Powers(-np.log(n + k) - betaln(n, k + 1.0), p, n, k),
        *_of_beta(lambda k, n, p: (n, k + 1.0, p)),
        support=_positive,
        valid=lambda n, p: np.logical_and(np.minimum(n, p) > 0, p <= 1),
    ),
    "geom": Family(
        lambda k, p: Powers(0.0 * k, p, 1.0, k - 1.0),
        *_exponential(lambda k, p: -k * np.log1p(-p)),
        support=lambda p: (1.0, np.inf),
        valid=lambda p: np.logical_and(p > 0, p <= 1),
    ),
}
