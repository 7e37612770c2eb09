"""Logarithms and exponentials that are accurate at awkward points, losses, and some integrals."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ...core.support.registry import FUNCTIONS
from ..activations import sigmoid
from ..arithmetic import power_log, widened
from ..declaring import by_order, elementwise
from ..elementwise import over_positive
from ..trigonometric import hypot_derivative
from .naming import in_float64, scipy_special, special
from .regimes import either, swapped

for _twin in (np.expm1, np.log1p, np.exp2, np.cbrt):
    FUNCTIONS[f"scipy.special.{_twin.__name__}"] = FUNCTIONS[_twin]
special("exp10", lambda g, out, x: g * (math.log(10.0) * out))
special("logit", lambda g, out, p: over_positive(g, p * (1.0 - p)))
log_expit = special("log_expit", lambda g, out, x: g * sigmoid(-x))

# The derivative of x log(y) by y. With x = 0 that function is 0 for every y, even for y = 0.
xlogy_slope: Primitive = elementwise(
    "xlogy_slope",
    lambda x, y: np.where(x == 0, 0.0, over_positive(x, y)),
    lambda g, out, x, y: over_positive(g, y),
    lambda g, out, x, y: g * -xlogy_slope(out, y),
)
xlogy = special(
    "xlogy",
    lambda g, out, x, y: g * np.log(widened(y, out)),
    lambda g, out, x, y: g * xlogy_slope(x, y),
)
xlog1py = special(
    "xlog1py",
    lambda g, out, x, y: g * np.log1p(widened(y, out)),
    lambda g, out, x, y: g * xlogy_slope(x, 1.0 + widened(y, out)),
)
special("entr", lambda g, out, x: g * -(np.log(x) + 1.0))
special(
    "rel_entr",
    lambda g, out, x, y: g * (np.log(x / y) + 1.0),
    lambda g, out, x, y: g * -xlogy_slope(x, y),
)
special(
    "kl_div",
    lambda g, out, x, y: g * np.log(x / y),
    lambda g, out, x, y: g * (1.0 - xlogy_slope(x, y)),
)


def _exprel(x: Array, order: int) -> Array:
    """A derivative of (exp(x) - 1) / x. It is the integral of t**order * exp(t x) over [0, 1]."""
    far = abs(x) > 2 * order  # integrate by parts there, since SciPy's hyp1f1 can be very slow
    by_parts = np.expm1(x) / x
    for k in range(1, order + 1):
        by_parts = (np.exp(x) - k * by_parts) / x
    near = scipy_special().hyp1f1(order + 1, order + 2, np.where(far, 0.0, x)) / (order + 1)
    return np.where(far, np.where(np.exp(x) == np.inf, np.inf, by_parts), near)


_exprel_derivative = by_order("exprel_derivative", in_float64(_exprel))
special("exprel", lambda g, out, x: g * _exprel_derivative(x, order=1))


@np.errstate(all="ignore")
def _log1p_over(z: Array, c: Array, order: int) -> Array:
    """A derivative by c of log(1 + c z) / c, which is z at c = 0."""
    product = np.multiply(c, z)
    log, flat = np.log1p(product), abs(product) < 1e-20
    if not order:
        return np.where(flat, z, log / c)
    # This is the remainder, after `order` terms, of the logarithm's power series in u.
    ratio = z / (1.0 + product)
    u, series = c * ratio, 0.0
    small = abs(u) < 0.01 ** (1 / order)
    for k in range(8 * order, 0, -1):
        series = series * u + 1 / (order + k)
    power, whole = ratio, log / c
    for k in range(1, order + 1):
        whole, power = (whole - power / k) / c, power * ratio
    return (-1) ** order * math.factorial(order) * np.where(small, power * series, whole)


def _log1p_over_by_point(g: Array, out: Array, z: Array, c: Array, order: int) -> Array:
    base = 1.0 + c * z
    return g * (math.factorial(order) * (-z / base) ** order / base)


log1p_over: Primitive = elementwise(
    "log1p_over",
    _log1p_over,
    _log1p_over_by_point,
    lambda g, out, z, c, order: g * log1p_over(z, c, order=order + 1),
)


def _boxcox_by_power(x: Array, log: Array, power: Array) -> Array:
    return either(
        x == 0,
        lambda x, log, power: (power_log(x, power, 1) - (x**power - 1.0) / power) / power,
        lambda x, log, power: np.square(log) * _exprel_derivative(power * log, order=1),
        x,
        log,
        power,
    )


special(
    "boxcox",
    lambda g, out, x, power: g * np.power(x, power - 1.0),
    lambda g, out, x, power: g * _boxcox_by_power(x, np.log(x), power),
)
special(
    "boxcox1p",
    lambda g, out, x, power: (
        g
        * either(
            x < -0.5,
            lambda x, p: np.power(1.0 + x, p),
            lambda x, p: np.exp(xlog1py(p, x)),
            x,
            power - 1.0,
        )
    ),
    lambda g, out, x, power: g * _boxcox_by_power(1.0 + x, np.log1p(x), power),
)


def _pseudo_huber_by_width(g: Array, out: Array, width: Array, r: Array) -> Array:
    return g * (np.square(out / width) / np.hypot(width, r))


def _pseudo_huber_by_residual(g: Array, out: Array, width: Array, r: Array) -> Array:
    small, large = swapped(width > abs(r), width, r)  # so second derivatives do not cancel
    return g * (small * hypot_derivative(large, small))


special(
    "huber",
    lambda g, out, width, r: g * np.maximum(abs(r) - width, 0.0),
    lambda g, out, width, r: g * np.minimum(np.maximum(r, -width), width),
)
special("pseudo_huber", _pseudo_huber_by_width, _pseudo_huber_by_residual)

special("exp1", lambda g, out, x: over_positive(g * -np.exp(-x), x))
special("expi", lambda g, out, x: g * (np.exp(x) / x))


def _elliptic(m: Array, a: float, order: int) -> Array:
    """A derivative of K (a = 1/2) or E (a = -1/2). Each is pi/2 F(a, 1/2; 1; m)."""
    functions = scipy_special()
    factor = math.prod((a + k) * (0.5 + k) / (1 + k) for k in range(order))
    near = math.pi / 2 * factor * functions.hyp2f1(a + order, 0.5 + order, 1 + order, m)
    # SciPy's F overflows near m = 1 and for large |m|. There, use its differential equation.
    first, second = functions.ellipk(m), functions.ellipe(m)
    before = first if a > 0 else second
    far = (second / (1 - m) ** (a + 0.5) - first) / (2 * m)
    for k in range(order - 1):
        numerator = (a + k) * (0.5 + k) * before - (1 + k - (a + 2 * k + 1.5) * m) * far
        before, far = far, numerator / m / (1 - m)
    return np.where((abs(m) > 0.9) & (m < 1), far, near)


_elliptic_derivative = by_order("elliptic_derivative", in_float64(_elliptic))
special("ellipk", lambda g, out, m: g * _elliptic_derivative(m, a=0.5, order=1))
special("ellipe", lambda g, out, m: g * _elliptic_derivative(m, a=-0.5, order=1))
