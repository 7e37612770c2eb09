"""The continuous distributions of one variable, as a table."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import expit, gammaln, i0, i0e, log_expit, stdtr

from ...core.support.hints import Array
from ...ops.special.densities import Powers, beta_density, gamma_density
from ...ops.special.elementary import log1p_over
from ...ops.special.gamma import HUGE
from ...ops.special.regimes import either
from ...ops.special.student import t_log_cdf, t_log_density
from .family import (
    Family,
    exponential,
    of_incomplete,
    of_survival,
    positive,
    symmetric,
    unit,
    with_log,
)
from .normal_based import NORMAL_BASED

_LOG_2, _LOG_PI = math.log(2.0), math.log(math.pi)


def _cauchy(z: Array) -> Array:
    return -_LOG_PI - 2.0 * np.log(np.hypot(1.0, z))


def _half_cauchy_tail(side: int, z: Array) -> Array:
    return 2 / math.pi * (np.arctan2(1.0, z) if side > 0 else np.arctan(z))


def _laplace_cdf(z: Array) -> Array:
    half = 0.5 * np.exp(np.where(z < 0, z, -z))
    return np.where(z < 0, half, 1.0 - half)


def _von_mises(z: Array, kappa: Array) -> Array:
    small = kappa < 1  # the scaled Bessel function has a kink at 0
    log_scaled = np.where(small, np.log(i0(np.minimum(kappa, 2.0))) - kappa, np.log(i0e(kappa)))
    return -2.0 * kappa * np.square(np.sin(0.5 * z)) - log_scaled - math.log(math.tau)


def _chi_squared(z: Array, df: Array) -> Powers:
    half = gamma_density(0.5 * df, 0.5 * z)
    return half._replace(rest=half.rest - _LOG_2, multiple=lambda: -_LOG_2)


def _inverse_gamma(z: Array, a: Array) -> Array:
    return either(
        a > HUGE,
        lambda z, a: gamma_density(a, 1.0 / z).log() - 2.0 * np.log(z),
        lambda z, a: -(a + 1.0) * np.log(z) - gammaln(a) - 1.0 / z,
        z,
        a,
    )


def _folded(z: Array) -> Array:
    """The smaller of z and 1 / z, whose powers cannot overflow."""
    return np.where(z > 1, 1.0 / np.maximum(z, 1.0), z)


def _fisk(z: Array, c: Array) -> Powers:
    x = _folded(z)
    return Powers(np.log(c) - 2.0 * np.log1p(x**c), x, c + np.where(z > 1, 1.0, -1.0))


def _fisk_tail(side: int, z: Array, c: Array) -> Array:
    odds = _folded(z) ** c
    small = odds / (1.0 + odds)
    return np.where((z > 1) == (side > 0), small, 1.0 - small)


def _pareto_hazard(z: Array, c: Array) -> Array:
    return log1p_over(z, c, order=0)


def _pareto_power(z: Array, c: Array, extra: Array | float) -> Powers:
    """(1 + c z)**(-(1 + extra) / c): an exponential, for c = 0, but a power beside its zero."""
    end = 1.0 + c * z < 1e-4
    rest = -(1.0 + extra) * _pareto_hazard(np.where(end, 0.0, z), c)
    power = np.where(end, -(1.0 + extra) / np.where(end, c, 1.0), 0.0)
    return Powers(rest, np.where(end, 1.0 + c * z, 1.0), power)


def _extreme_hazard(z: Array, c: Array) -> Array:
    return _pareto_power(z, -c, 0.0).exp()


def _extreme(z: Array, c: Array) -> Powers:
    form = _pareto_power(z, -c, -c)
    return form._replace(rest=form.rest - _extreme_hazard(z, c))


def _extreme_support(c: Array) -> tuple[Array, Array]:
    # As in SciPy, the end itself is left out unless the density is a finite power there.
    end = np.where((c > 0) & (c <= 1), 1.0, 1 - 4e-16) / c
    return np.where(c < 0, end, -np.inf), np.where(c > 0, end, np.inf)


CONTINUOUS = NORMAL_BASED | {
    "t": Family(
        lambda z, df: t_log_density(df, z),
        *symmetric(lambda z, df: stdtr(df, z), lambda z, df: t_log_cdf(df, z)),
    ),
    "cauchy": Family(_cauchy, *with_log(lambda side, z: np.arctan2(1.0, side * z) / math.pi)),
    "halfcauchy": Family(
        lambda z: _LOG_2 + _cauchy(z), *with_log(_half_cauchy_tail), support=positive
    ),
    "laplace": Family(lambda z: -abs(z) - _LOG_2, *symmetric(_laplace_cdf, lambda z: z - _LOG_2)),
    "logistic": Family(lambda z: log_expit(z) + log_expit(-z), *symmetric(expit, log_expit)),
    "fisk": Family(
        _fisk, _fisk_tail, lambda side, z, c: log_expit(-side * c * np.log(z)), support=positive
    ),
    "vonmises": Family(_von_mises, valid=lambda kappa: kappa >= 0),
    "uniform": Family(
        lambda z: 0.0 * z, *with_log(lambda side, z: 1.0 - z if side > 0 else z), support=unit
    ),
    "beta": Family(
        lambda z, a, b: beta_density(a, b, z),
        *of_incomplete(lambda z, a, b: (a, b, z)),
        support=unit,
    ),
    "gamma": Family(
        lambda z, a: gamma_density(a, z), *of_incomplete(lambda z, a: (a, z)), support=positive
    ),
    "chi2": Family(
        _chi_squared, *of_incomplete(lambda z, df: (0.5 * df, 0.5 * z)), support=positive
    ),
    "invgamma": Family(
        _inverse_gamma,
        *of_incomplete(lambda z, a: (a, 1.0 / z), -1),
        support=positive,
        closed=False,
        steep=True,
    ),
    "expon": Family(lambda z: -z, *exponential(lambda z: z), support=positive),
    "rayleigh": Family(
        lambda z: Powers(-0.5 * z * z, z, 1.0),
        *exponential(lambda z: 0.5 * z * z, lambda z: 2.0 * np.log(z) - _LOG_2),
        support=positive,
    ),
    "weibull_min": Family(
        lambda z, c: Powers(np.log(c) - z**c, z, c - 1.0),
        *exponential(np.power, lambda z, c: c * np.log(z)),
        support=positive,
        steep=True,
    ),
    "gompertz": Family(
        lambda z, c: np.log(c) + z - c * np.expm1(z),
        *exponential(
            lambda z, c: c * np.expm1(z), lambda z, c: np.log(c) + z + np.log(-np.expm1(-z))
        ),
        support=positive,
        steep=True,
    ),
    "pareto": Family(
        lambda z, b: np.log(b) - (b + 1.0) * np.log(z),
        *exponential(lambda z, b: b * np.log(z), lambda z, b: np.log(b) + np.log(np.log(z))),
        support=lambda b: (1.0, np.inf),
    ),
    "genpareto": Family(
        lambda z, c: _pareto_power(z, c, c),
        *of_survival(lambda z, c: _pareto_power(z, c, 0.0)),
        support=lambda c: (0.0, np.where(c < 0, -1.0 / c, np.inf)),
        valid=np.isfinite,
    ),
    "gumbel_r": Family(
        lambda z: -z - np.exp(-z), *exponential(lambda z: np.exp(-z), np.negative, -1), steep=True
    ),
    "genextreme": Family(
        _extreme,
        *exponential(_extreme_hazard, lambda z, c: -_pareto_hazard(z, -c), -1),
        support=_extreme_support,
        steep=True,
        valid=np.isfinite,
    ),
}
