"""The gamma function, and what is made of it."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ..declaring import elementwise, float_type
from .naming import scipy_special, special

polygamma: Primitive = elementwise(
    "polygamma",
    lambda x, order: scipy_special().polygamma(order, np.asarray(x, float)).astype(float_type(x)),
    lambda g, out, x, order: g * polygamma(x, order=order + 1),
)
psi = special("psi", lambda g, out, x: g * polygamma(x, order=1))  # also called digamma
gammaln = special("gammaln", lambda g, out, x: g * psi(x))
special("loggamma", lambda g, out, x: g * np.where(x < 0, np.nan, psi(x)))
gamma = special("gamma", lambda g, out, x: g * (out * psi(x)))
special("gammasgn", None)


def _rgamma_rule(g: Array, out: Array, x: Array) -> Array:
    """By reflection on the left, where -psi / gamma would be inf * 0 at each pole of gamma."""
    left = x < 0.5
    mirrored, angle = 1.0 - np.where(left, x, 0.0), math.pi * x
    reflected = gamma(mirrored) * (np.cos(angle) - np.sin(angle) * psi(mirrored) / math.pi)
    return g * np.where(left, reflected, -out * psi(np.where(left, 1.0, x)))


special("rgamma", _rgamma_rule)
betaln = special(
    "betaln",
    lambda g, out, a, b: g * (psi(a) - psi(a + b)),
    lambda g, out, a, b: g * (psi(b) - psi(a + b)),
)
special(
    "beta",
    lambda g, out, a, b: g * (out * (psi(a) - psi(a + b))),
    lambda g, out, a, b: g * (out * (psi(b) - psi(a + b))),
)
special(
    "binom",
    lambda g, out, n, k: g * (out * (psi(n + 1.0) - psi(n - k + 1.0))),
    lambda g, out, n, k: g * (out * (psi(n - k + 1.0) - psi(k + 1.0))),
)
special(
    "poch",
    lambda g, out, z, m: g * (out * (psi(z + m) - psi(z))),
    lambda g, out, z, m: g * (out * psi(z + m)),
)
