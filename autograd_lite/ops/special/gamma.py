"""The gamma function, and the functions built from it."""

from __future__ import annotations

import math

import numpy as np

from ...core.support.hints import Array
from ..declaring import by_order, float_type
from .naming import scipy_special, special
from .regimes import either, swapped

HUGE = 1e5  # differences of gammaln lose six digits here, and Stirling's series takes over

polygamma = by_order(
    "polygamma",
    lambda x, order: scipy_special().polygamma(order, np.asarray(x, float)).astype(float_type(x)),
)
psi = special("psi", lambda g, out, x: g * polygamma(x, order=1))  # also called digamma
gammaln = special("gammaln", lambda g, out, x: g * psi(x))
special("loggamma", lambda g, out, x: g * np.where(x < 0, np.nan, psi(x)))
gamma = special("gamma", lambda g, out, x: g * (out * psi(x)))
gammasgn = special("gammasgn", None)


def _sin_cos(x: Array) -> tuple[Array, Array]:
    """sin(pi x) / pi and its derivative, exact at whole numbers."""
    whole = np.round(x)
    sign, angle = 1.0 - 2.0 * (whole % 2), math.pi * (x - whole)
    return sign * np.sin(angle) / math.pi, sign * np.cos(angle)


def _from_pole(x: Array | float) -> Array:
    """The distance to the nearest pole of gamma."""
    return abs(x - np.minimum(np.round(x), 0.0))


def psi_gap(x: Array, step: Array) -> Array:
    """psi(x + step) - psi(x), accurate for a tiny step, and for an integer step between poles."""

    def about_the_middle(x: Array, step: Array) -> Array:
        middle = x + 0.5 * step
        return step * (polygamma(middle, order=1) + step * (step * polygamma(middle, order=3)) / 24)

    def direct(x: Array, step: Array) -> Array:
        short = np.logical_and(abs(step) < 1e-4 * x, step != 0)
        return either(short, about_the_middle, lambda x, step: psi(x + step) - psi(x), x, step)

    def reflected(x: Array, step: Array) -> Array:
        sines = _sin_cos(x)[0] * _sin_cos(x + step)[0]
        periodic = _sin_cos(step)[0] / np.where(sines == 0, step % 1 == 0, sines)
        return direct(1.0 - x, -step) + periodic

    return either(np.maximum(x, x + step) <= 0, reflected, direct, x, step, spare=(0.25, 0.25))


def stirling_error(x: Array) -> Array:
    """gammaln(x) minus Stirling's approximation to it, for a huge x."""
    return (1 / 12 - 1 / 360 / x / x) / x


def log_beta(a: Array, b: Array) -> Array:
    """`betaln` of positive shapes. SciPy's own loses digits if one is huge."""

    def by_stirling(a: Array, b: Array) -> Array:
        small, large = swapped(a > b, a, b)
        rise = (large - 0.5) * np.log1p(small / large) + small * (np.log(a + b) - 1.0)
        return gammaln(small) - rise - (stirling_error(a + b) - stirling_error(large))

    return either(np.maximum(a, b) > HUGE, by_stirling, betaln, a, b)


# A quotient by gamma(x) passes through 0 at each pole, where its value times the derivative of its
# logarithm is 0 * inf. There 1 / gamma(x) is written as gamma(1 - x) sin(pi x) / pi.
def _through_zero(x: Array, factor: Array, log_derivative: Array) -> Array:
    """The derivative by x of factor * sin(pi x) / pi, given that of the factor's logarithm."""
    sine, cosine = _sin_cos(x)
    return factor * (cosine + sine * log_derivative)


def _vanishes(below: Array, above: Array | float = 1.0) -> Array:
    """Whether gamma(above) / gamma(below) is at or near a zero."""
    return _from_pole(below) < 1e-3 * np.minimum(_from_pole(above), 1.0)


def _gammas(*factors: Array) -> Array:
    """The product of the gamma functions of these numbers, even if one alone would overflow."""
    return math.prod(map(gammasgn, factors)) * np.exp(sum(map(gammaln, factors)))


def _rgamma_rule(g: Array, out: Array, x: Array) -> Array:
    def at_zero(out: Array, x: Array) -> Array:
        return _through_zero(x, gamma(1.0 - x), -psi(1.0 - x))

    return g * either(_vanishes(x), at_zero, lambda out, x: -out * psi(x), out, x)


def _beta_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    def at_zero(out: Array, a: Array, b: Array) -> Array:
        return _through_zero(a + b, _gammas(a, b, 1.0 - a - b), psi(a) - psi(1.0 - a - b))

    def usual(out: Array, a: Array, b: Array) -> Array:
        return -out * psi_gap(a, b)

    zero = np.logical_and(_vanishes(a + b, a), _vanishes(a + b, b))
    return g * either(zero, at_zero, usual, out, a, b, spare=0.25)


def _poch_by_start(g: Array, out: Array, z: Array, m: Array) -> Array:
    def at_zero(out: Array, z: Array, m: Array) -> Array:
        return _through_zero(z, _gammas(1.0 - z, z + m), psi(z + m) - psi(1.0 - z))

    return g * either(_vanishes(z, z + m), at_zero, lambda out, *x: out * psi_gap(*x), out, z, m)


def _binom_by_part(out: Array, part: Array, rest: Array) -> Array:
    """The derivative of (part + rest)! / (part! rest!) by `part`."""

    def at_zero(out: Array, part: Array, rest: Array) -> Array:
        top = part + rest + 1.0
        return _through_zero(part + 1.0, beta(top, -part), psi(top) - psi(-part))

    def usual(out: Array, part: Array, rest: Array) -> Array:
        return out * psi_gap(part + 1.0, rest)

    zero = _vanishes(part + 1.0, part + rest + 1.0)
    return either(zero, at_zero, usual, out, part, rest, spare=(1.0, -0.5, 1.0))


special("rgamma", _rgamma_rule)
betaln = special(
    "betaln", lambda g, out, a, b: g * -psi_gap(a, b), lambda g, out, a, b: g * -psi_gap(b, a)
)
beta = special("beta", _beta_rule, lambda g, out, a, b: _beta_rule(g, out, b, a))
special(
    "binom",
    lambda g, out, n, k: g * _binom_by_part(out, n - k, k),
    lambda g, out, n, k: g * (_binom_by_part(out, k, n - k) - _binom_by_part(out, n - k, k)),
)
special("poch", _poch_by_start, lambda g, out, z, m: g * (out * psi(z + m)))
