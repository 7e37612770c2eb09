"""Preconditioners: approximations to the Hessian, which turn a gradient into a step.

When a line is fitted against years, the objective has a long, narrow valley that follows no single
weight's axis. Any point in it looks like a minimum along each axis, so a preconditioner must
account for the correlations between weights.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ...core.support.modes import no_grad
from ..networks import Network
from .objective import EPSILON, square_root

_WIDEST = 500  # the most inputs of a layer that are decorrelated; more would cost too much


class Preconditioner(Protocol):
    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """The inverse of the curvature, times `gradient`, or times each of its rows."""


class Diagonal(NamedTuple):
    """Scales each weight separately. A weight with no curvature does not move."""

    curvatures: np.ndarray

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        return gradient / np.where(self.curvatures > 0, self.curvatures, np.inf)


class Spectrum(NamedTuple):
    """The eigenvalues and eigenvectors (as rows) of a Gauss-Newton matrix of scaled weights.

    It comes from an SVD, so it stays accurate for strongly correlated weights. Directions with no
    curvature are left out.
    """

    curvatures: np.ndarray
    axes: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, root: np.ndarray, scale: np.ndarray | None = None) -> Spectrum:
        """Decompose `root.T @ root`, without forming it."""
        scale = column_sizes(root) if scale is None else scale
        _, singular, axes = np.linalg.svd(root / scale, full_matrices=False)
        kept = singular > 50 * EPSILON * singular[0]
        return cls(singular[kept] ** 2, axes[kept] * root.any(axis=0), scale)

    def solve(self, gradient: np.ndarray, damping: float = 0.0) -> np.ndarray:
        components = (gradient / self.scale) @ self.axes.T
        return (components / (self.curvatures + damping)) @ self.axes / self.scale

    def unit_steps(self, damping: float = 0.0) -> np.ndarray:
        """A basis of steps, as columns, in which the curvature is the identity."""
        return self.axes.T / np.sqrt(self.curvatures + damping) / self.scale[:, None]

    def log_determinant(self) -> float:
        return float(np.log(self.curvatures).sum() + 2 * np.log(self.scale).sum())


class Cholesky:
    """A network's full matrix `J'J + diag(decay)`, or the same with `exact` in place of J'J.

    With more weights than targets it factorises a smaller matrix instead, by Woodbury's identity.
    It raises LinAlgError if the damped matrix is not positive definite.
    """

    def __init__(self, J: np.ndarray, decay: np.ndarray, exact: np.ndarray | None) -> None:
        self.J, self.decay = J, decay
        self.scale = np.sqrt(decay) if decay.all() else np.ones(len(decay))
        self.matrix = J.T @ J if exact is None and len(J) >= len(decay) else exact
        self._factors: dict[float, tuple[np.ndarray, np.ndarray]] = {}

    def _factor(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the lower factor, and the diagonal that the decay and the damping add."""
        from scipy.linalg import cholesky
        from scipy.linalg.lapack import dtrtri

        if damping not in self._factors:
            ridge = self.decay + damping * self.scale**2
            if self.matrix is None:
                matrix = (B := self.J / np.sqrt(ridge)) @ B.T
            else:
                matrix = self.matrix.copy()
            matrix.flat[:: len(matrix) + 1] += 1.0 if self.matrix is None else ridge
            lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            self._factors = {damping: (dtrtri(lower, lower=True, overwrite_c=True)[0], ridge)}
        return self._factors[damping]

    def solve(self, gradient: np.ndarray, damping: float = 0.0) -> np.ndarray:
        inverse, ridge = self._factor(damping)
        if self.matrix is not None:
            return _times_square(gradient, inverse)
        return (gradient - _times_square((gradient / ridge) @ self.J.T, inverse) @ self.J) / ridge

    def log_determinant(self) -> float:
        inverse, ridge = self._factor(0.0)
        of_ridge = np.log(ridge).sum() if self.matrix is None else 0.0
        return float(of_ridge - 2 * np.log(np.diag(inverse)).sum())


def _times_square(rows: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """`rows @ lower.T @ lower`. For many rows, BLAS's triangular product takes half the time."""
    from scipy.linalg.blas import dtrmm

    if rows.ndim == 1:
        return rows @ lower.T @ lower
    half = dtrmm(1.0, lower, rows, side=1, lower=True, trans_a=True)
    return dtrmm(1.0, lower, half, side=1, lower=True, overwrite_b=True)


def column_sizes(root: np.ndarray) -> np.ndarray:
    """The length of each column, or 1 for a column of zeros."""
    sizes = np.hypot.reduce(root, axis=0, initial=0.0)  # whose squares might overflow
    return np.where(sizes > 0, sizes, 1.0)


class Layered:
    """A block-diagonal preconditioner for a network, with one block for each unit.

    A block is the second moments of the unit's inputs, times that unit's sensitivity.
    """

    def __init__(
        self, net: Network, X: np.ndarray, w: np.ndarray, diagonal: np.ndarray, decay: np.ndarray
    ) -> None:
        self.rest = Diagonal(diagonal + decay)
        self.blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        with no_grad():
            stages = net._forward(X, w)
        for layer, stage in zip(net.layers, stages, strict=True):
            if layer.W is None or layer.W.shape[1] > _WIDEST:
                continue
            z = stage.inputs.reshape(-1, layer.W.shape[1])
            z, positions = np.column_stack([z, np.ones(len(z))]) / len(z) ** 0.5, layer._positions
            units: dict[bytes, list[np.ndarray]] = {}  # those with the same links share a block
            for row in positions:
                units.setdefault((row >= 0).tobytes(), []).append(row)
            for rows in map(np.array, units.values()):
                if (present := rows[0] >= 0).any():
                    # Hidden units may be nearly identical, and only huge weights could separate
                    # them.
                    damping = 0.0 if 0 in layer.sources else 1e-8
                    self._add(rows[:, present], z[:, present], diagonal, decay, damping)

    def _add(
        self,
        index: np.ndarray,
        z: np.ndarray,
        diagonal: np.ndarray,
        decay: np.ndarray,
        damping: float,
    ) -> None:
        """Find axes that diagonalise both z'z and the decay, for all these units to share."""
        squares, prior = np.sum(z**2, axis=0), decay[index[0]]
        sensitivity = np.mean(diagonal[index] / np.where(squares > 0, squares, np.inf), axis=1)
        typical = sensitivity.mean()
        if not 0 < typical < np.inf:
            return
        axes = Spectrum.of(square_root(typical**0.5 * z, prior)).unit_steps(damping)
        from_prior, rotation = np.linalg.eigh(axes.T * prior @ axes)
        from_prior, ratios = np.clip(from_prior, 0, 1), np.maximum(sensitivity / typical, 1e-3)
        self.blocks.append((index, axes @ rotation, np.outer(ratios, 1 - from_prior) + from_prior))

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        step = self.rest.solve(gradient)
        for index, axes, curvatures in self.blocks:
            step[index] = (gradient[index] @ axes / curvatures) @ axes.T
        return step
