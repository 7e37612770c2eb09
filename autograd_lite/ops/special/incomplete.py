"""The incomplete gamma and beta functions, and Student's distribution function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..activations import sigmoid
from .elementary import log_expit, xlog1py, xlogy
from .gamma import betaln, gammaln, polygamma, psi
from .naming import special
from .tails import Tails


class _GammaTails(Tails):
    def below_and_above(self, u: Array, *shapes: Array) -> tuple[Array, Array]:
        return gammainc(*shapes, np.exp(u)), gammaincc(*shapes, np.exp(u))

    def bulk(self, *shapes: Array) -> Array:
        return np.log1p(shapes[0])

    def log_density(self, u: Array, *shapes: Array) -> Array:
        return shapes[0] * u - np.exp(u) - gammaln(*shapes)

    def rise(self, step: Array, u: Array, *shapes: Array) -> Array:
        return shapes[0] * step - np.exp(u) * np.expm1(step)

    def slope(self, u: Array, *shapes: Array) -> Array:
        return shapes[0] - np.exp(u)

    def scores(self, u: Array, *shapes: Array) -> list[Array]:
        return [u - psi(*shapes)]

    def information(self, i: int, j: int, *shapes: Array) -> Array:
        return polygamma(*shapes, order=1)


class _BetaTails(Tails):
    def below_and_above(self, u: Array, *shapes: Array) -> tuple[Array, Array]:
        a, b = np.where(u > 0, shapes[::-1], shapes)  # x or 1 - x, whichever is exact
        both = betainc(a, b, sigmoid(-abs(u))), betaincc(a, b, sigmoid(-abs(u)))
        below, above = np.where(u > 0, both[::-1], both)
        return below, above

    def bulk(self, *shapes: Array) -> Array:
        return np.log1p(shapes[0]) - np.log1p(shapes[1])

    def log_density(self, u: Array, *shapes: Array) -> Array:
        return shapes[0] * log_expit(u) + shapes[1] * log_expit(-u) - betaln(*shapes)

    def rise(self, step: Array, u: Array, *shapes: Array) -> Array:
        a, b = shapes
        lower, upper = log_expit(u + step) - log_expit(u), log_expit(-u - step) - log_expit(-u)
        return a * lower + b * upper

    def slope(self, u: Array, *shapes: Array) -> Array:
        return shapes[0] * sigmoid(-u) - shapes[1] * sigmoid(u)

    def scores(self, u: Array, *shapes: Array) -> list[Array]:
        a, b = shapes
        return [log_expit(u) + (psi(a + b) - psi(a)), log_expit(-u) + (psi(a + b) - psi(b))]

    def information(self, i: int, j: int, *shapes: Array) -> Array:
        shared = polygamma(shapes[0] + shapes[1], order=1)
        return polygamma(shapes[i], order=1) - shared if i == j else -shared


gamma_tails, beta_tails = _GammaTails("gamma", 1), _BetaTails("beta", 2)


def _gamma_density(a: Array, x: Array) -> Array:
    endless = x == np.inf
    x = np.where(endless, 1.0, x)
    return np.where(endless, 0.0, np.exp(xlogy(a - 1.0, x) - x - gammaln(a)))


def _beta_density(a: Array, b: Array, x: Array) -> Array:
    return np.exp(xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b))


def _gamma_by_shape(a: Array, x: Array) -> Array:
    return gamma_tails.by_shape(0, np.log(x), a)


def _beta_by_shape(j: int, a: Array, b: Array, x: Array) -> Array:
    return beta_tails.by_shape(j, np.log(x) - np.log1p(-x), a, b)


def _three_forms(name: str, *slopes: Callable[..., Array]) -> tuple[Primitive, Primitive]:
    """Declare a distribution function of (*shapes, x), its complement and its inverse."""

    def inverse_by_shape(
        slope: Callable[..., Array], g: Array, x: Array, *operands: Array
    ) -> Array:
        return g * -(slope(*operands[:-1], x) / slopes[-1](*operands[:-1], x))

    special(
        f"{name}inv",
        *(partial(inverse_by_shape, slope) for slope in slopes[:-1]),
        lambda g, x, *operands: g / slopes[-1](*operands[:-1], x),
    )
    return (
        special(name, *(lambda g, out, *x, slope=slope: g * slope(*x) for slope in slopes)),
        special(f"{name}c", *(lambda g, out, *x, slope=slope: g * -slope(*x) for slope in slopes)),
    )


gammainc, gammaincc = _three_forms("gammainc", _gamma_by_shape, _gamma_density)
betainc, betaincc = _three_forms(
    "betainc", partial(_beta_by_shape, 0), partial(_beta_by_shape, 1), _beta_density
)


def t_log_density(df: Array, t: Array) -> Array:
    """Of Student's t. Far out t**2 would overflow, so there its logarithm is taken first."""
    df = np.minimum(df, 1e17)  # which is the normal, to rounding
    ratio = t / np.sqrt(df)
    far = abs(ratio) > 1e10
    near = np.log1p(np.square(np.where(far, 0.0, ratio)))
    spread = np.where(far, 2.0 * np.log(abs(np.where(far, ratio, 1.0))), near)
    return -betaln(0.5 * df, 0.5) - 0.5 * np.log(df) - 0.5 * (df + 1.0) * spread


def t_logit(df: Array, t: Array) -> Array:
    """The u of a beta with shapes (df / 2, 1 / 2), below which lies the chance of passing |t|."""
    return np.log(df) - 2.0 * np.log(abs(t))


def _t_by_df(g: Array, out: Array, df: Array, t: Array) -> Array:
    # The slope is odd in t, so beside 0 it is t times that of the density there.
    central = abs(t) < 1e-7
    at_zero = np.exp(t_log_density(df, 0.0 * df)) * (psi(0.5 * df + 0.5) - psi(0.5 * df) - 1 / df)
    away = np.where(central, 1.0, t)
    by_shape = beta_tails.by_shape(0, t_logit(df, away), 0.5 * df, np.full_like(df, 0.5)) * np.sign(
        away
    )
    slope = -0.25 * by_shape - 0.5 * away / df * np.exp(t_log_density(df, away))
    return g * np.where(central, 0.5 * t * at_zero, slope)


stdtr = special("stdtr", _t_by_df, lambda g, out, df, t: g * np.exp(t_log_density(df, t)))
