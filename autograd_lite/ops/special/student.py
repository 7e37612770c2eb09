"""Student's distribution, from tiny degrees of freedom to the normal limit."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..declaring import elementwise
from .elementary import log1p_over
from .gamma import psi
from .incomplete import beta_by_shape
from .naming import scipy_special, special
from .regimes import either

_NORMAL = 1e100  # more degrees of freedom than this count as infinite
_MANY = 1e3  # from here on, series in 1 / df take over from differences that cancel

# The derivative of a quantile by 1 / df is t times a polynomial: a row for each power of 1 / df,
# and a column for each power of t**2.
_QUANTILE_SERIES = (
    (1 / 4, 1 / 4),
    (0.0, 1 / 12, -1 / 12),
    (-1 / 8, -1 / 24, -1 / 24, 1 / 24),
    (0.0, -1 / 24, 1 / 120, 1 / 40, -1 / 40),
)


def _log1p_square(x: Array) -> Array:
    far = abs(x) > 1e50  # where the square might overflow
    return np.where(far, 2.0, 1.0) * np.log1p(
        np.where(far, abs(x), np.square(np.where(far, 0.0, x)))
    )


def _log_density(df: Array, t: Array) -> Array:
    series = (1 / 24 / np.square(df) - 0.25) / df - 0.5 * math.log(math.tau)
    peak = np.where(df > _MANY, series, -scipy_special().betaln(0.5 * df, 0.5) - 0.5 * np.log(df))
    return peak - 0.5 * (df + 1.0) * _log1p_square(t / np.sqrt(df))


def _score(df: Array, t: Array) -> Array:
    """The derivative of the log density by df. For a large df it is of the size of 1 / df**2."""
    ratio = t / np.sqrt(df)
    square = np.square(np.clip(ratio, -1e50, 1e50))
    fraction = square / (1.0 + square)
    peak = either(
        df > _MANY,
        lambda df: (0.25 - 0.125 / df / df) / df / df,
        lambda df: 0.5 * (psi(0.5 * df + 0.5) - psi(0.5 * df) - 1.0 / df),
        df,
    )
    spread = either(
        df > _MANY * (1.0 + square),
        lambda fraction, ratio: log1p_over(ratio * ratio, 1.0, order=1),
        lambda fraction, ratio: fraction - _log1p_square(ratio),
        fraction,
        ratio,
    )
    return peak + 0.5 * (spread + fraction / df)


def _by_point(g: Array, out: Array, df: Array, t: Array) -> Array:
    def usual(df: Array, t: Array) -> Array:
        return -(1.0 + 1.0 / df) * t / (1.0 + t * t / df)

    return g * either(abs(t) > 1e100, lambda df, t: -(df + 1.0) / t, usual, df, t)


_finite_log_density: Primitive = elementwise(
    "t_log_density", _log_density, lambda g, out, df, t: g * _score(df, t), _by_point
)


def t_log_density(df: Array, t: Array) -> Array:
    """The log density of Student's t distribution."""
    return _finite_log_density(np.minimum(df, _NORMAL), t)


def _by_df(g: Array, out: Array, df: Array, t: Array) -> Array:
    def near_normal(df: Array, t: Array) -> Array:
        t = np.clip(t, -40.0, 40.0)  # further out the density is 0
        square, total = t * t, 0.0 * t
        for row in reversed(_QUANTILE_SERIES):
            total = total / df + sum(factor * square**k for k, factor in enumerate(row))
        return np.exp(t_log_density(df, t)) * t * total / df / df

    def central(df: Array, t: Array) -> Array:  # the derivative is odd in t
        return t * np.exp(t_log_density(df, 0.0 * t)) * _score(df, 0.0 * t)

    def as_beta(df: Array, t: Array) -> Array:
        """Both tails are betainc(df / 2, 1 / 2, x). The smaller of x and 1 - x is exact."""
        half = np.full_like(df, 0.5)
        by_shape = either(
            t * t < df,
            lambda df, t: -beta_by_shape(1, half, 0.5 * df, t * t / (df + t * t)),
            lambda df, t: beta_by_shape(0, 0.5 * df, half, df / (df + t * t)),
            df,
            t,
        )
        return -0.25 * np.sign(t) * by_shape - 0.5 * t / df * np.exp(t_log_density(df, t))

    def usual(df: Array, t: Array) -> Array:
        return either(t * t < 1e-14 * np.minimum(df, 1.0), central, as_beta, df, t)

    df, t = np.minimum(df, _NORMAL), np.where(np.isinf(t), 0.0, t)
    return g * either(df > _MANY * (1.0 + t * t), near_normal, usual, df, t)


stdtr = special("stdtr", _by_df, lambda g, out, df, t: g * np.exp(t_log_density(df, t)))


def t_log_cdf(df: Array, t: Array) -> Array:
    """The log of the distribution function. Far left, it uses a series in 1 / t**2."""

    def far_out(df: Array, t: Array) -> Array:
        inverse, series = np.square(1.0 / t), 0.0 * t
        for k in range(10, 0, -1):
            series = -(2 * k - 1) * inverse / (1.0 + 2 * k / df) * (1.0 + series)
        return t_log_density(df, t) + np.log(-t) + np.log(inverse + 1.0 / df) + np.log1p(series)

    return either(t < -20, far_out, lambda *x: np.log(stdtr(*x)), df, t, spare=(1.0, -20.0))
