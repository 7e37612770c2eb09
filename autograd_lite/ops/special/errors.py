"""The error function, the normal distribution, Dawson's integral and the Voigt profile."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..declaring import by_order, elementwise, float_type
from ..trigonometric import inversion
from .naming import in_float64, scipy_special, special
from .regimes import either

_ROOT_2 = math.sqrt(2.0)
_ROOT_2_PI = math.sqrt(math.tau)
_TWO_OVER_ROOT_PI = 2.0 / math.sqrt(math.pi)
_GAUSS = ((0.5 - 0.15**0.5, 5 / 18), (0.5, 8 / 18), (0.5 + 0.15**0.5, 5 / 18))  # on [0, 1]


def _bell(x: Array, order: int) -> Array:
    """A derivative of exp(-x**2), by Hermite's recurrence."""
    x = np.clip(x, -40.0, 40.0)  # further out it is 0, and must not become 0 * inf
    before, out = np.zeros_like(x), np.exp(-np.square(x))
    for k in range(order):
        before, out = out, -2.0 * (x * out + k * before)
    return out


bell = by_order("bell", _bell)
erf = special("erf", lambda g, out, x: g * (_TWO_OVER_ROOT_PI * bell(x, order=0)))
special("erfc", lambda g, out, x: g * (-_TWO_OVER_ROOT_PI * bell(x, order=0)))
ndtr = special("ndtr", lambda g, out, x: g * (bell(x / _ROOT_2, order=0) / _ROOT_2_PI))
special("erfinv", lambda g, out, y: g * (np.exp(np.square(out)) / _TWO_OVER_ROOT_PI))
special("erfcinv", lambda g, out, y: g * (np.exp(np.square(out)) / -_TWO_OVER_ROOT_PI))
special("ndtri", lambda g, out, p: g * (np.exp(0.5 * np.square(out)) * _ROOT_2_PI))


def _tail_ratio(x: Array, order: int) -> Array:
    """Order 0 is the normal density over its integral. Order k is m[k] / m[k - 1], where m[k] is
    the k-th moment of a normal of mean x that is cut off below 0.

    They obey r[k + 1] = x + k / r[k], which cancels in the left tail; there it runs downwards.
    """
    z = np.asarray(x, float)
    upwards = _ROOT_2 * _TWO_OVER_ROOT_PI / 2.0 / scipy_special().erfcx(-z / _ROOT_2)
    if order == 0:
        return upwards.astype(float_type(x))
    upwards = z + upwards
    for k in range(1, order):
        upwards = z + k / upwards
    out, left = np.array(upwards, float_type(x)), z < -2.5
    if left.any():
        z, downwards = z[left], 0.0
        for k in range(order + 80, order - 1, -1):
            downwards = k / (downwards - z)
        out[left] = downwards
    return out


def _tail_ratio_rule(g: Array, out: Array, x: Array, order: int) -> Array:
    following = tail_ratio(x, order=order + 1)
    return g * (out * (following - out if order else -following))


tail_ratio = elementwise("tail_ratio", _tail_ratio, _tail_ratio_rule)
log_ndtr = special("log_ndtr", lambda g, out, x: g * tail_ratio(x, order=0))
special("erfcx", lambda g, out, x: g * (-_ROOT_2 * out * tail_ratio(-_ROOT_2 * x, order=1)))
special("erfi", lambda g, out, x: g * (_TWO_OVER_ROOT_PI * np.exp(np.square(x))))


def _log_mills(x: Array) -> Array:
    left = np.log(scipy_special().erfcx(abs(x) / _ROOT_2) / 2.0)
    return np.where(x < 0, left, scipy_special().log_ndtr(x) + 0.5 * x * x) + math.log(_ROOT_2_PI)


# The logarithm of Mills' ratio: the normal distribution function divided by the density.
log_mills = elementwise("log_mills", _log_mills, lambda g, out, x: g * tail_ratio(x, order=1))


def normal_rise(high: Array, width: Array, order: int) -> Array:
    """How much `log_ndtr` (order 0) or `log_mills` (order 1) rises over an interval."""

    def by_gauss(high: Array, width: Array) -> Array:
        terms = (w * tail_ratio(high - x * width, order=order) for x, w in _GAUSS)
        return width * sum(terms)

    def by_ends(high: Array, width: Array) -> Array:
        function = log_mills if order else log_ndtr
        return function(high) - function(high - width)

    def usual(high: Array, width: Array) -> Array:
        return either(width < 0.01 * np.maximum(-high, 1.0), by_gauss, by_ends, high, width)

    def on_the_right(high: Array, width: Array) -> Array:  # the two differ by a parabola
        return normal_rise(high, width, 0) + width * (high - 0.5 * width)

    return either(np.logical_and(order, high > width), on_the_right, usual, high, width)


def _owens_t_by_a(g: Array, out: Array, h: Array, a: Array) -> Array:
    bells = bell(h / _ROOT_2, order=0) * bell(a * h / _ROOT_2, order=0)
    return g * (bells * inversion(1.0, a) / math.tau)


special(
    "owens_t",
    lambda g, out, h, a: g * (bell(h / _ROOT_2, order=0) * erf(a * h / _ROOT_2) / -_ROOT_2_PI / 2),
    _owens_t_by_a,
)


def _line_shape(x: Array, sigma: Array, gamma: Array, order: int, imaginary: bool) -> Array:
    """The real or imaginary part of a derivative of F at z = x + i gamma.

    F(z) = w(z / (sigma sqrt 2)) / (sigma sqrt(2 pi)), where w is Faddeeva's function. Its real part
    is the Voigt profile. Far from the centre the recurrence cancels, and a series is used.
    """
    z, variance = x + 1j * gamma, np.square(sigma)
    before = np.full_like(z, -1j / math.pi)
    near = scipy_special().wofz(z / (sigma * _ROOT_2)) / (sigma * _ROOT_2_PI)
    for k in range(order):
        before, near = near, -(z * near + max(k, 1) * before) / variance
    far = term = 1j / math.pi * (-1) ** order * math.factorial(order) * (1 / z) ** (order + 1)
    ratio = np.square(sigma / z)
    for k in range(1, 30):
        term = term * ratio * ((2 * k + order) * (2 * k + order - 1) / (2 * k))
        far = far + term
    # On the real axis the real part is a Gaussian, which the series lacks.
    in_range = (gamma > 0) | ((gamma == 0) & (imaginary | (sigma == 0)))
    out = np.where((abs(z) > 11 * sigma) & in_range, far, near)
    return out.imag if imaginary else out.real


def _by_x(g: Array, out: Array, *point: Array, order: int = 0, imaginary: bool = False) -> Array:
    return g * line_shape(*point, order=order + 1, imaginary=imaginary)


def _by_sigma(
    g: Array, out: Array, *point: Array, order: int = 0, imaginary: bool = False
) -> Array:
    """The profile obeys the heat equation, with sigma**2 / 2 as the time."""
    return g * (point[1] * line_shape(*point, order=order + 2, imaginary=imaginary))


def _by_gamma(
    g: Array, out: Array, *point: Array, order: int = 0, imaginary: bool = False
) -> Array:
    turned = line_shape(*point, order=order + 1, imaginary=not imaginary)
    return g * (turned if imaginary else -turned)


line_shape: Primitive = elementwise(
    "line_shape", in_float64(_line_shape), _by_x, _by_sigma, _by_gamma
)
special("voigt_profile", _by_x, _by_sigma, _by_gamma)
special(
    "dawsn",
    lambda g, out, x: g * (math.pi / 2 * line_shape(x, 1 / _ROOT_2, 0.0, order=1, imaginary=True)),
)
