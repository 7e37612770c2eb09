"""The densities of several variables, with their arguments read as SciPy reads them."""

from __future__ import annotations

import functools
import math
import warnings

import numpy as np
import scipy.stats
from scipy.special import xlogy

from ...core.detours.nodes import stop_gradient
from ...core.support.hints import Array
from ...ops.linalg.matrices import mirrored
from ...ops.linalg.smoothness import stand_in
from ...ops.special.gamma import log_beta
from ...ops.special.regimes import Formula
from .._arguments import doubles, floats
from .._linalg_operations import triangular_solution
from .discrete import log_multisets

_EPS = float(np.finfo(float).eps)


def _mean_and_covariance(mean: Array | None, cov: Array | float | None) -> tuple[Array, Array]:
    matrix = doubles(
        cov.covariance if isinstance(cov, scipy.stats.Covariance) else 1 if cov is None else cov
    )
    size = len(matrix) if matrix.ndim == 2 else 1
    mean = np.zeros(size) if mean is None else doubles(mean)
    if mean.size == 1:
        mean, matrix = mean.reshape(1), matrix.reshape(1, 1)
    elif matrix.ndim < 2:
        matrix = np.diag(matrix) if matrix.ndim else matrix * np.eye(mean.size)
    if mean.ndim != 1 or matrix.shape != (mean.size, mean.size):
        raise ValueError(
            "multivariate_normal needs a vector for its mean and a square cov to match, but got "
            f"shapes {mean.shape} and {matrix.shape}. For several means, subtract them from x."
        )
    return mean, mirrored(matrix, upper=False)


def _negligible(cov: Array, allow_singular: bool) -> tuple[int, Array]:
    """How many of the eigenvalues SciPy takes for 0, and the size below which it does."""
    spectrum = np.linalg.eigvalsh(stop_gradient(cov))
    level = 1e6 * _EPS * np.max(abs(spectrum))
    if spectrum[0] > level:
        return 0, level
    if not spectrum[0] >= -level:
        raise ValueError("The covariance must be symmetric positive semidefinite.")
    if not allow_singular:
        raise np.linalg.LinAlgError("The covariance is singular. Pass allow_singular=True.")
    return int(np.sum(spectrum <= level)), level


def _normal_logpdf(
    x: Array, mean: Array | None = None, cov: Array | float = 1, allow_singular: bool = False
) -> Array:
    x, (mean, matrix) = doubles(x), _mean_and_covariance(mean, cov)
    offsets = (x.reshape(-1, 1) if mean.size == 1 and x.ndim < 2 else x) - mean
    rows = offsets.reshape(-1, mean.size)
    lost, level = _negligible(matrix, allow_singular)
    if lost:
        solved = rows @ np.linalg.pinv(matrix, 1e6 * _EPS)
        log_det = np.sum(np.log(np.linalg.eigvalsh(matrix)[lost:]))
        on_support = np.linalg.norm(rows - solved @ matrix, axis=-1) < 1e3 * level
        distances = np.where(on_support, np.sum(solved * rows, -1), np.inf)
    else:
        factor = np.linalg.cholesky(matrix)
        log_det = 2.0 * np.sum(np.log(np.diagonal(factor)))
        distances = np.sum(np.square(triangular_solution(factor, rows.T, lower=True)), 0)
    out = -0.5 * ((mean.size - lost) * math.log(math.tau) + log_det + distances)
    return out.reshape([n for n in offsets.shape[:-1] if n != 1])


def _normal_entropy(
    mean: Array | None = None, cov: Array | float = 1, allow_singular: bool = True
) -> Array:
    matrix = _mean_and_covariance(mean, cov)[1]
    spectrum = np.linalg.eigvalsh(matrix)[_negligible(matrix, allow_singular)[0] :]
    return 0.5 * np.sum(np.log(math.tau * math.e * spectrum))


def _product_of_powers(x: Array, powers: Array, rest: Array, axis: int, log: bool) -> Array:
    """exp(rest) times the product of x**powers. Powers of 0 avoid the log, for derivatives."""
    zero = x == 0
    if log or not np.any(zero):
        out = rest + np.sum(xlogy(powers, x), axis)
        return out if log else np.exp(out)
    others = np.exp(rest + np.sum(xlogy(powers, np.where(zero, 1.0, x)), axis))
    return others * np.prod(np.power(np.where(zero, x, 1.0), powers), axis)


def _dirichlet(x: Array, alpha: Array, log: bool) -> Array:
    x, alpha = doubles(x), doubles(alpha)
    if alpha.ndim != 1 or not np.all(alpha > 0):
        raise ValueError("dirichlet needs a vector alpha, all greater than 0.")
    if x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(
            f"dirichlet needs x with {len(alpha)} entries, or one fewer, along its first axis, "
            f"but got shape {x.shape}."
        )
    if len(x) < len(alpha):
        x = np.concatenate([x, 1.0 - np.sum(x, 0, keepdims=True)])
    powers = (alpha - 1.0).reshape(-1, *[1] * (x.ndim - 1))
    allowed = np.where(powers < 0, x > 0, x >= 0)
    if not (np.all(allowed) and np.all(abs(np.sum(x, 0) - 1.0) <= 1e-9)):
        raise ValueError(
            "dirichlet needs x to sum to 1, with no entry below 0, nor at 0 where alpha < 1."
        )
    rest = -np.sum(log_beta(np.cumsum(alpha)[:-1], alpha[1:]))  # where gammalns would cancel
    return np.squeeze(_product_of_powers(x, powers, rest, 0, log))


@functools.cache
def _adjusts_last_probability() -> bool:
    """Whether this SciPy adjusts probabilities that do not sum to 1. Later versions give NaN."""
    with warnings.catch_warnings(action="ignore"):
        return not np.isnan(scipy.stats.multinomial.pmf([1, 1], 2, [0.5, 0.25]))


@np.errstate(all="ignore")
def _multinomial(x: Array, n: Array, p: Array, log: bool) -> Array:
    tolerance = 10 * np.finfo(np.promote_types(floats(p).dtype, np.float32)).eps
    x, n, p = doubles(x), np.floor(doubles(n)), doubles(p)
    if not x.ndim or x.shape[-1:] != p.shape[-1:]:
        raise ValueError(
            f"multinomial needs a count for each probability, but got {x.shape} and {p.shape}."
        )
    # The last probability is 1 minus the others, so it has no gradient of its own.
    left, last = 1.0 - np.sum(p[..., :-1], -1, keepdims=True), stop_gradient(p[..., -1:])
    agrees = abs(left - last) <= tolerance
    if _adjusts_last_probability() and not np.all(agrees):
        warnings.warn("p does not sum to 1, so its last entry is adjusted.", FutureWarning, 2)
    p = np.concatenate(
        [p[..., :-1], stand_in(left, stop_gradient(np.where(agrees, last, left)))], -1
    )
    counts = np.floor(np.maximum(x, 0.0))
    possible = np.all(counts == x, -1) & (np.sum(counts, -1) == n)
    ways = np.sum(log_multisets(np.cumsum(counts, -1)[..., :-1] + 1.0, counts[..., 1:]), -1)
    out = _product_of_powers(p, counts, ways + np.zeros(n.shape), -1, log)
    out = out if np.all(possible) else np.where(possible, out, -np.inf if log else 0.0)
    valid = (n >= 0) & np.all(p >= 0, -1)
    if not _adjusts_last_probability():
        valid = valid & agrees[..., 0]
    return out if np.all(valid) else out * np.where(valid, 1.0, np.nan)


MULTIVARIATE: dict[str, dict[str, Formula]] = {
    "multivariate_normal": {
        "logpdf": _normal_logpdf,
        "pdf": lambda *args, **options: np.exp(_normal_logpdf(*args, **options)),
        "entropy": _normal_entropy,
    },
    "dirichlet": {
        "logpdf": lambda x, alpha: _dirichlet(x, alpha, log=True),
        "pdf": lambda x, alpha: _dirichlet(x, alpha, log=False),
    },
    "multinomial": {
        "logpmf": lambda x, n, p: _multinomial(x, n, p, log=True),
        "pmf": lambda x, n, p: _multinomial(x, n, p, log=False),
    },
}
