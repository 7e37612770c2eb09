"""The ufuncs of `scipy.special`. They are registered by name, so SciPy loads only when one runs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..core.primitive import Primitive, Rule
from .activations import sigmoid
from .arithmetic import widened
from .declaring import elementwise, float_type
from .elementwise import over_positive

_ROOT_2 = math.sqrt(2.0)
_ROOT_2_PI = math.sqrt(math.tau)
_ERF_SLOPE = 2.0 / math.sqrt(math.pi)


def _scipy() -> Any:
    import scipy.special

    return scipy.special


def _special(name: str, *rules: Rule) -> Primitive:
    def forward(*operands: Any) -> Any:
        return getattr(_scipy(), name)(*operands)

    return elementwise(name, forward, *rules, serves=[f"scipy.special.{name}"])


_special("logit", lambda g, out, p: over_positive(g, p * (1.0 - p)))
_special("log_expit", lambda g, out, x: g * sigmoid(-x))


def _bell(x: Any, order: int) -> Any:
    """A derivative of exp(-x**2), by Hermite's recurrence."""
    x = np.clip(x, -40.0, 40.0)  # further out it is 0, and must not become 0 * inf
    before, out = 0.0, np.exp(-np.square(x))
    for k in range(order):
        before, out = out, -2.0 * (x * out + k * before)
    return out


bell: Primitive = elementwise("bell", _bell, lambda g, out, x, order: g * bell(x, order=order + 1))
_special("erf", lambda g, out, x: g * (_ERF_SLOPE * bell(x, order=0)))
_special("erfc", lambda g, out, x: g * (-_ERF_SLOPE * bell(x, order=0)))
_special("ndtr", lambda g, out, x: g * (bell(x / _ROOT_2, order=0) / _ROOT_2_PI))
_special("erfinv", lambda g, out, y: g * (np.exp(np.square(out)) / _ERF_SLOPE))
_special("erfcinv", lambda g, out, y: g * (np.exp(np.square(out)) / -_ERF_SLOPE))
_special("ndtri", lambda g, out, p: g * (np.exp(0.5 * np.square(out)) * _ROOT_2_PI))


def _tail_ratio(x: Any, order: int) -> Any:
    """Order 0 is the normal density over its integral. Order k is m[k] / m[k - 1], where m[k] is
    the k-th moment of a normal of mean x that is cut off below 0.

    They obey r[k + 1] = x + k / r[k], which cancels in the left tail; there it runs downwards.
    """
    z = np.asarray(x, float)
    upwards = _ROOT_2 * _ERF_SLOPE / 2.0 / _scipy().erfcx(-z / _ROOT_2)
    if order == 0:
        return upwards.astype(float_type(x))
    upwards = z + upwards
    for k in range(1, order):
        upwards = z + k / upwards
    downwards = np.zeros_like(z)
    for k in range(order + 80, order - 1, -1):
        downwards = k / (downwards - z)
    return np.where(z < -2.5, downwards, upwards).astype(float_type(x))


def _tail_ratio_rule(g: Any, out: Any, x: Any, order: int) -> Any:
    following = tail_ratio(x, order=order + 1)
    return g * (out * (following - out if order else -following))


tail_ratio = elementwise("tail_ratio", _tail_ratio, _tail_ratio_rule)
_special("log_ndtr", lambda g, out, x: g * tail_ratio(x, order=0))
_special("erfcx", lambda g, out, x: g * (-_ROOT_2 * out * tail_ratio(-_ROOT_2 * x, order=1)))

polygamma: Primitive = elementwise(
    "polygamma",
    lambda x, order: _scipy().polygamma(order, np.asarray(x, float)).astype(float_type(x)),
    lambda g, out, x, order: g * polygamma(x, order=order + 1),
)
psi = _special("psi", lambda g, out, x: g * polygamma(x, order=1))  # also called digamma
_special("gammaln", lambda g, out, x: g * psi(x))
_special("gamma", lambda g, out, x: g * (out * psi(x)))

# The slope of x log(y) by y. With x = 0 that function is 0 for every y, even for y = 0.
xlogy_slope: Primitive = elementwise(
    "xlogy_slope",
    lambda x, y: np.where(x == 0, 0.0, over_positive(x, y)),
    lambda g, out, x, y: over_positive(g, y),
    lambda g, out, x, y: g * -xlogy_slope(out, y),
)
_special(
    "xlogy",
    lambda g, out, x, y: g * np.log(widened(y, out)),
    lambda g, out, x, y: g * xlogy_slope(x, y),
)
_special(
    "xlog1py",
    lambda g, out, x, y: g * np.log1p(widened(y, out)),
    lambda g, out, x, y: g * xlogy_slope(x, 1.0 + widened(y, out)),
)
_special("entr", lambda g, out, x: g * -(np.log(x) + 1.0))
