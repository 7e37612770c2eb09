"""The discrete distributions, as a table."""

from __future__ import annotations

import numpy as np

from ...core.support.hints import Array
from ...ops.special.densities import Powers, gamma_density
from ...ops.special.gamma import log_beta
from .family import Family, of_incomplete, of_survival, positive, unit, with_log


def _is_probability(p: Array) -> Array:
    return (p >= 0) & (p <= 1)


def _is_count(n: Array) -> Array:
    return (n >= 0) & (n == np.floor(n))


def log_multisets(n: Array, k: Array) -> Array:
    """The logarithm of n (n + 1) ... (n + k - 1) / k!."""
    some = np.maximum(k, 1.0)
    return np.where(k == 0, 0.0, -np.log(some) - log_beta(n, some))


def _binomial(k: Array, n: Array, p: Array) -> Powers:
    n = np.floor(n)
    return Powers(log_multisets(n - k + 1.0, k), p, k, n - k, lambda: -np.log1p(n))


def _negative_binomial(k: Array, n: Array, p: Array) -> Powers:
    return Powers(log_multisets(n, k), p, n, k, lambda: -np.log1p(k / n) - np.log1p(n + k))


def _beta_binomial(k: Array, n: Array, a: Array, b: Array) -> Array:
    n = np.floor(n)
    return log_multisets(a, k) + log_multisets(b, n - k) - log_multisets(a + b, n)


DISCRETE = {
    "bernoulli": Family(
        lambda k, p: Powers(0.0 * k, p, k, 1.0 - k),
        *with_log(lambda side, k, p: (p if side > 0 else 1.0 - p) + 0.0 * k),
        support=unit,
        valid=_is_probability,
    ),
    "binom": Family(
        _binomial,
        *of_incomplete(lambda k, n, p: (k + 1.0, np.floor(n) - k, p), -1),
        support=lambda n, p: (0.0, n),
        valid=lambda n, p: _is_count(n) & _is_probability(p),
    ),
    "betabinom": Family(
        _beta_binomial,
        support=lambda n, a, b: (0.0, n),
        valid=lambda n, a, b: _is_count(n) & (np.minimum(a, b) > 0),
    ),
    "poisson": Family(
        lambda k, mu: gamma_density(k + 1.0, mu),
        # At a rate of 0, older versions of SciPy's gammainc overlook a count that is NaN.
        *of_incomplete(lambda k, mu: (k + 1.0, mu + 0.0 * k), -1),
        support=positive,
        valid=lambda mu: mu >= 0,
    ),
    "nbinom": Family(
        _negative_binomial,
        *of_incomplete(lambda k, n, p: (n, k + 1.0, p)),
        support=positive,
        valid=lambda n, p: (np.minimum(n, p) > 0) & (p <= 1),
    ),
    "geom": Family(
        lambda k, p: Powers(0.0 * k, p, 1.0, k - 1.0),
        *of_survival(lambda k, p: Powers(0.0 * k, p, 0.0, k)),
        support=lambda p: (1.0, np.inf),
        valid=lambda p: (p > 0) & (p <= 1),
    ),
}
