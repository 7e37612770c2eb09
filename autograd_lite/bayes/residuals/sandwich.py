"""Sandwich covariances `A^-1 B A^-1`, where B is the covariance of the gradient.

`Q = J @ root` is the Jacobian in coordinates in which A is the identity.
"""

from __future__ import annotations

import numpy as np

from ..estimate import Estimate
from ..problem import finite_jacobian
from ..rounds import Round
from .noise import is_in_sequence, output_correlation, serial_correlation


def robust_sandwich(post: Estimate, mode: Round) -> None:
    """Take B from each row's own gradient (White 1980; HC3 of MacKinnon and White 1985)."""
    residuals, weight = mode.residuals, mode.objective.data.weight
    Q = finite_jacobian(mode.objective, mode.w) @ post._root
    leverage = np.sum(Q**2, axis=1).reshape(residuals.T.shape).T
    spare = 1 - (leverage if weight is None else leverage / np.where(weight > 0, weight, 1.0))
    # A row that alone determines a parameter has no residual, so its stated noise must serve.
    residuals = np.where(spare < 1e-6, 1.0, residuals / spare**mode.objective.is_least_squares)
    gradients = np.einsum("nk,knw->nw", residuals, Q.reshape(*residuals.T.shape, -1))
    _widen(post, gradients.T @ gradients - Q.T @ Q)
    post._sandwich = "robust"


def correlated_sandwich(post: Estimate, mode: Round, level: float) -> None:
    """Take B from noise that is AR(1) along the rows, or shared between outputs, if it is so."""
    residuals = mode.residuals
    mixing = output_correlation(residuals, level)
    # No fit can take more than gamma from the serial correlation.
    rho = serial_correlation(residuals, level, post.gamma)
    is_serial = rho.any() and is_in_sequence(mode.objective.data)
    if mixing is None and not is_serial:
        return
    Q = finite_jacobian(mode.objective, mode.w) @ post._root
    parts = Q.reshape(*residuals.T.shape, -1)
    taken = np.einsum("knw,knw->k", parts[:, 1:], parts[:, :-1])
    rho = serial_correlation(residuals, level, taken) * is_serial
    if mixing is None and not rho.any():
        return
    from scipy.signal import lfilter

    # The noise is white noise through each output's filter, whose transpose runs backwards.
    filtered = np.array(
        [lfilter([1], [1, -r], x[::-1], axis=0)[::-1] for r, x in zip(rho, parts, strict=True)]
    )
    filtered[:, 1:] *= np.sqrt(1 - rho**2)[:, None, None]
    mixed = filtered if mixing is None else np.tensordot(mixing, filtered, 1)
    excess = filtered.reshape(Q.shape).T @ mixed.reshape(Q.shape) - Q.T @ Q
    post._correlation = float(rho.max())
    # The fit took up more of such noise than of independent noise, so it seemed too small.
    freedom = post._targets - post.gamma
    factor = 1.0 if post._weighted else freedom / max(freedom - np.trace(excess), freedom / 4)
    _widen(post, factor * excess + (factor - 1) * Q.T @ Q)
    if post.beta is not None:
        post.beta, post._error = post.beta / factor, post._error / factor
    kinds = ["AR(1) noise"] * bool(rho.any()) + ["correlated outputs"] * (mixing is not None)
    post._sandwich = f"for {' and '.join(kinds)}"


def _widen(post: Estimate, excess: np.ndarray) -> None:
    """Make B the identity plus `excess`."""
    variances, axes = np.linalg.eigh(np.eye(len(excess)) + excess)
    stretch = np.sqrt(np.maximum(variances, 1e-16))
    half = post.precision @ post._root @ axes / stretch
    post.precision, post._root = half @ half.T, post._root @ axes * stretch
