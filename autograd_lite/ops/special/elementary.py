"""Logarithms and exponentials that are accurate at awkward points, losses, and some integrals."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ...core.support.registry import FUNCTIONS
from ..activations import sigmoid
from ..arithmetic import widened
from ..declaring import elementwise
from ..elementwise import over_positive
from .naming import in_float64, scipy_special, special

for _twin in (np.expm1, np.log1p, np.exp2, np.cbrt):
    FUNCTIONS[f"scipy.special.{_twin.__name__}"] = FUNCTIONS[_twin]
special("exp10", lambda g, out, x: g * (math.log(10.0) * out))
special("logit", lambda g, out, p: over_positive(g, p * (1.0 - p)))
log_expit = special("log_expit", lambda g, out, x: g * sigmoid(-x))

# The slope of x log(y) by y. With x = 0 that function is 0 for every y, even for y = 0.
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

# The integral of t**order * exp(t x) over [0, 1], which is that derivative of (exp(x) - 1) / x.
_exprel_slope: Primitive = elementwise(
    "exprel_slope",
    in_float64(lambda x, order: scipy_special().hyp1f1(order + 1, order + 2, x) / (order + 1)),
    lambda g, out, x, order: g * _exprel_slope(x, order=order + 1),
)
special("exprel", lambda g, out, x: g * _exprel_slope(x, order=1))


def _boxcox_by_power(log: Array, power: Array) -> Array:
    return np.square(log) * _exprel_slope(power * log, order=1)


special(
    "boxcox",
    lambda g, out, x, power: g * np.power(x, power - 1.0),
    lambda g, out, x, power: g * _boxcox_by_power(np.log(x), power),
)
special(
    "boxcox1p",
    lambda g, out, x, power: g * np.power(1.0 + x, power - 1.0),
    lambda g, out, x, power: g * _boxcox_by_power(np.log1p(x), power),
)


def _pseudo_huber_by_width(g: Array, out: Array, width: Array, r: Array) -> Array:
    return g * (np.square(out / width) / np.hypot(width, r))


special(
    "huber",
    lambda g, out, width, r: g * np.maximum(abs(r) - width, 0.0),
    lambda g, out, width, r: g * np.minimum(np.maximum(r, -width), width),
)
special(
    "pseudo_huber",
    _pseudo_huber_by_width,
    lambda g, out, width, r: g * (width * (r / np.hypot(width, r))),
)

special("exp1", lambda g, out, x: over_positive(g * -np.exp(-x), x))
special("expi", lambda g, out, x: g * (np.exp(x) / x))


def _elliptic(m: Array, a: float, order: int) -> Array:
    """A derivative of K (a = 1/2) or E (a = -1/2). Each is pi/2 F(a, 1/2; 1; m)."""
    factor = math.prod((a + k) * (0.5 + k) / (1 + k) for k in range(order))
    return math.pi / 2 * factor * scipy_special().hyp2f1(a + order, 0.5 + order, 1 + order, m)


_elliptic_slope: Primitive = elementwise(
    "elliptic_slope",
    in_float64(_elliptic),
    lambda g, out, m, a, order: g * _elliptic_slope(m, a=a, order=order + 1),
)
special("ellipk", lambda g, out, m: g * _elliptic_slope(m, a=0.5, order=1))
special("ellipe", lambda g, out, m: g * _elliptic_slope(m, a=-0.5, order=1))
