"""Factorising the precision matrix A as accurately as its form allows, with no jitter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..nn.fitting.objective import scaled_eigh
from ..nn.fitting.preconditioners import column_sizes

_ROUNDING = 1e-13  # a relative singular value or eigenvalue below this counts as 0


class Factors(NamedTuple):
    """`A^-1 = root @ root.T`, apart from the directions in `flat`, where A is 0.

    `scale` holds the square roots of A's diagonal. The columns of `flat * scale[:, None]` are
    orthonormal. `weak` marks the weights in any direction where A is nearly 0.
    """

    root: np.ndarray
    flat: np.ndarray
    scale: np.ndarray
    weak: np.ndarray
    log_determinant: float


def from_root(upper: np.ndarray, *, proper: bool, inspect: bool) -> Factors:
    """Factorise `upper.T @ upper` without forming it, which would square its condition number.

    It may be singular only if the prior is not `proper`. `inspect` looks for weak and flat
    directions, at several times the cost.
    """
    from scipy.linalg import solve_triangular, svd

    size, scale = len(upper), column_sizes(upper)
    if inspect:
        _, lengths, directions = svd(upper / scale, lapack_driver="gesvd")
        is_flat = (lengths <= _ROUNDING * lengths[0]) & (not proper)
        return _from_axes(lengths, directions.T, is_flat, scale)
    root, log_determinant = solve_triangular(upper, np.eye(size)), np.log(np.diag(upper) ** 2).sum()
    return Factors(root, np.empty((size, 0)), scale, np.zeros(size, bool), log_determinant)


def from_matrix(A: np.ndarray, gradient: np.ndarray, *, proper: bool) -> Factors:
    """Factorise an exact precision. It may be singular only if the prior is not `proper`."""
    if not np.isfinite(A).all():
        raise ValueError("The exact Hessian is not finite here. Use curvature='gauss_newton'.")
    values, directions, scale = scaled_eigh(A)
    rounding = 0.0 if proper else _ROUNDING * abs(values).max()
    if values[0] < -rounding or (proper and values[0] == 0):
        raise np.linalg.LinAlgError(
            "The precision A = alpha I + beta H is not positive definite: its least eigenvalue is "
            f"{np.linalg.eigvalsh(A)[0]:.3g}, and the gradient norm is "
            f"{np.linalg.norm(gradient):.3g}. So these weights are not a mode. Fit further, with "
            "nn.fit(model, X, t, weight_decay=alpha / beta), or use curvature='gauss_newton'."
        )
    return _from_axes(np.sqrt(abs(values)), directions, values <= rounding, scale)


def _from_axes(
    lengths: np.ndarray, directions: np.ndarray, is_flat: np.ndarray, scale: np.ndarray
) -> Factors:
    """From the scaled A's eigenvectors and the square roots of its eigenvalues."""
    weak = np.linalg.norm(directions[:, lengths <= 1e-6 * lengths.max()], axis=1) > 1e-3
    axes, lengths = directions / scale[:, None], lengths[~is_flat]
    log_determinant = 2 * (np.log(lengths).sum() + np.log(scale).sum())
    return Factors(axes[:, ~is_flat] / lengths, axes[:, is_flat], scale, weak, log_determinant)


def leaves_determined_space(
    gradients: np.ndarray, flat: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """Whether each function of the weights, given its gradient, has infinite variance."""
    return np.linalg.norm(gradients @ flat, axis=-1) > 1e-7 * np.linalg.norm(
        gradients / scale, axis=-1
    )
