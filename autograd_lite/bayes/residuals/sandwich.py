"""Sandwich covariances `A^-1 B A^-1`, where B is the covariance of the gradient.

`Q = J @ root` is the Jacobian in coordinates in which A is the identity.
"""

from __future__ import annotations

import numpy as np

from ..estimate import Estimate
from ..problem import finite_jacobian
from ..rounds import Round
from .noise import serial_correlation


def robust_sandwich(post: Estimate, mode: Round) -> None:
    """Take B from each row's own gradient (White 1980; HC3 of MacKinnon and White 1985)."""
    residuals, weight = mode.residuals, mode.objective.data.weight
    Q = finite_jacobian(mode.objective, mode.w) @ post._root
    if mode.objective.is_least_squares:
        leverage = np.sum(Q**2, axis=1).reshape(residuals.T.shape).T
        each = leverage if weight is None else leverage / np.where(weight > 0, weight, 1.0)
        residuals = residuals / np.maximum(1 - each, 1e-12)
    gradients = np.einsum("nk,knw->nw", residuals, Q.reshape(*residuals.T.shape, -1))
    _widen(post, gradients.T @ gradients - Q.T @ Q)
    post._sandwich = "robust"


def serial_sandwich(post: Estimate, mode: Round, level: float) -> bool:
    """Take B from AR(1) noise, if the residuals' serial correlation is significant at `level`."""
    if not serial_correlation(mode.residuals, level, post.gamma):  # the most that a fit can take
        return False
    Q = finite_jacobian(mode.objective, mode.w) @ post._root
    if not (correlation := serial_correlation(mode.residuals, level, np.vdot(Q[1:], Q[:-1]))):
        return False
    from scipy.signal import lfilter

    by_output = Q.reshape(*mode.residuals.T.shape, -1)
    earlier = lfilter([0, correlation], [1, -correlation], by_output, axis=1).reshape(Q.shape)
    excess = Q.T @ earlier + earlier.T @ Q
    # The fit took up more of such noise than of independent noise, so beta was too high.
    freedom = post._targets - post.gamma
    factor = freedom / max(freedom - np.trace(excess), freedom / 4)
    _widen(post, factor * excess + (factor - 1) * Q.T @ Q)
    post.beta = None if post.beta is None else post.beta / factor
    post._sandwich, post._correlation = "AR(1)", correlation
    return True


def _widen(post: Estimate, excess: np.ndarray) -> None:
    """Make B the identity plus `excess`."""
    variances, axes = np.linalg.eigh(np.eye(len(excess)) + excess)
    stretch = np.sqrt(np.maximum(variances, 1e-16))
    half = post.precision @ post._root @ axes / stretch
    post.precision, post._root = half @ half.T, post._root @ axes * stretch
