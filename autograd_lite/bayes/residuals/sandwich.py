"""Sandwich covariances `A^-1 B A^-1`, where B is the covariance of the gradient.

They are found in the coordinates in which A is the identity. There Q (K, N, rank) is the Jacobian.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ..estimate import Estimate
from ..rounds import Round
from .noise import is_in_sequence, output_correlation, serial_correlation


def robust_sandwich(post: Estimate, mode: Round) -> None:
    """Take B from each row's own gradient (White 1980; HC3 of MacKinnon and White 1985)."""
    residuals, weight = mode.residuals, mode.objective.data.weight
    Q = mode.whitened_jacobian(post._root)
    leverage = np.sum(Q**2, axis=2).T
    freedom = 1 - (leverage if weight is None else leverage / np.where(weight > 0, weight, 1.0))
    # A row that alone determines a parameter has no residual, so use its stated noise.
    residuals = np.where(freedom < 1e-6, 1.0, residuals / freedom**mode.objective.is_least_squares)
    gradients = np.einsum("nk,knw->nw", residuals, Q)
    _widen(post, gradients.T @ gradients - _gram(Q, Q))
    post._sandwich = "robust"


def correlated_sandwich(post: Estimate, mode: Round, level: float) -> None:
    """If the noise is correlated along the rows (AR(1)) or between outputs, take B from that."""
    residuals = mode.residuals
    mixing = output_correlation(residuals, level)
    # A fit absorbs at most gamma / N of the serial correlation, which gives a quick first test.
    rho = serial_correlation(residuals, level, post.gamma)
    is_serial = rho.any() and is_in_sequence(mode.objective.data)
    if mixing is None and not is_serial:
        return
    Q = mode.whitened_jacobian(post._root)
    absorbed = np.einsum("knw,knw->k", Q[:, 1:], Q[:, :-1])
    rho = serial_correlation(residuals, level, absorbed) * is_serial
    if mixing is None and not rho.any():
        return
    from scipy.signal import lfilter

    # The noise is white noise through each output's filter, whose transpose runs backwards.
    filtered = np.array(
        [lfilter([1], [1, -r], x[::-1], axis=0)[::-1] for r, x in zip(rho, Q, strict=True)]
    )
    filtered[:, 1:] *= np.sqrt(1 - rho**2)[:, None, None]
    mixed = filtered if mixing is None else np.tensordot(mixing, filtered, 1)
    excess = _gram(filtered, mixed) - _gram(Q, Q)
    post._correlation = float(rho.max())
    # A fit absorbs more of correlated noise than of independent noise, so beta was too large.
    freedom = post._targets - post.gamma
    factor = 1.0 if post._weighted else freedom / max(freedom - np.trace(excess), freedom / 4)
    _widen(post, factor * excess + (factor - 1) * _gram(Q, Q))
    if post.beta is not None:
        post.beta, post._error = post.beta / factor, post._error / factor
    kinds = ["AR(1) noise"] * bool(rho.any()) + ["correlated outputs"] * (mixing is not None)
    post._sandwich = f"for {' and '.join(kinds)}"


_gram = partial(np.tensordot, axes=[(0, 1), (0, 1)])  # a sum of outer products, over the targets


def _widen(post: Estimate, excess: np.ndarray) -> None:
    """Make B the identity plus `excess`."""
    variances, axes = np.linalg.eigh(np.eye(len(excess)) + excess)
    stretch = np.sqrt(np.maximum(variances, 1e-16))
    half = post.precision @ post._root @ axes / stretch
    post.precision, post._root = half @ half.T, post._root @ axes * stretch
