"""What a fit minimises, and how far a point is from its minimum.

Optimisers' own stopping rules depend on the units of the data and of the weights, and often call a
wrong fit a success. The *distance* here has no units: it is the square root of the share of the
objective that a Gauss-Newton step could still remove.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..compiler import compile
from ..core.modes import no_grad
from ..core.node import data_of
from ..transforms.derivatives import value_and_grad, vjp
from .curvature import exact_hessian
from .data import Examples
from .jacobians import jacobian_at
from .losses import error_at, residuals_from, whitened
from .models import Model
from .networks import Network

EPSILON = float(np.finfo(float).eps)
_PROBES = 8  # random sweeps that estimate the curvature along each weight


class Spectrum(NamedTuple):
    """A Gauss-Newton matrix of scaled weights: its eigenvalues, and its eigenvectors as rows."""

    curvatures: np.ndarray
    axes: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, root: np.ndarray, scale: np.ndarray) -> Spectrum:
        """From a matrix whose square it is. Squaring that first would lose half the digits."""
        _, singular, axes = np.linalg.svd(np.linalg.qr(root / scale, "r"), full_matrices=False)
        kept = singular > 50 * EPSILON * singular[0]
        return cls(singular[kept] ** 2, axes[kept], scale)

    def step(self, gradient: np.ndarray, damping: float = 0.0) -> np.ndarray:
        """The way to the bottom of the quadratic model."""
        slopes = self.axes @ (gradient / self.scale)
        return -(slopes / (self.curvatures + damping)) @ self.axes / self.scale


def column_sizes(root: np.ndarray) -> np.ndarray:
    """The length of each column, or 1 for a column of zeros."""
    peak = np.abs(root).max(axis=0)
    peak[peak == 0] = 1.0
    return peak * np.maximum(np.linalg.norm(root / peak, axis=0), 1.0)


def _error_of_parts(model: Model, w: Any, *data: Any) -> Any:
    return error_at(model, Examples(*data), w)


class Objective:
    """`E(w) + decay / 2 * w @ w` on checked data. It never changes the model."""

    def __init__(self, model: Model, data: Examples, decay: float) -> None:
        self.model, self.data, self.decay = model, data, decay
        # Whether a Gauss-Newton matrix is cheap to form and to factorise.
        self.is_small = model.size <= 500 and data.t.size * model.size**2 <= 5e8
        # A law's weights each have their own units. A network's are alike, and redundant.
        self.is_law = not isinstance(model, Network)
        layers = model.layers if isinstance(model, Network) else ()
        self.has_kinks = not all(layer._is_smooth for layer in layers)
        # A user's own function may not be pure, and so is never compiled.
        self._is_ours = bool(layers) and not any(layer._is_custom for layer in layers)

    def error(self, w: np.ndarray) -> float:
        """E(w)."""
        with no_grad():
            return float(data_of(error_at(self.model, self.data, w)))

    def residuals(self, w: np.ndarray) -> np.ndarray:
        """(y - t) / sigma, in the order of the rows of `root`."""
        with no_grad():
            a = self.model._activations(self.data.X, w)
            return data_of(residuals_from(self.model, self.data, a)).T.ravel()

    def penalty(self, w: np.ndarray) -> float:
        """The weight decay term."""
        return 0.5 * self.decay * float(w @ w) if self.decay else 0.0

    def value(self, w: np.ndarray) -> float:
        """The objective, or infinity where it or the weights are not finite."""
        value = self.error(w) + self.penalty(w) if np.isfinite(w).all() else math.inf
        return value if math.isfinite(value) else math.inf

    def value_and_gradient(self, w: np.ndarray, rows: Any = None) -> tuple[float, np.ndarray]:
        """Over every example, or over `rows` with their share of the penalty."""
        data = self.data if rows is None else self.data.rows(rows)
        share = len(data.t) / len(self.data.t)
        with no_grad():
            error, gradient = self._error_and_gradient(w, data.X, data.t, data.sigma)
        return error + share * self.penalty(w), gradient + share * self.decay * w

    def root(self, w: np.ndarray) -> np.ndarray:
        """A matrix R for which R'R is the objective's Gauss-Newton matrix."""
        J = jacobian_at(self.model, self.data.X, w, partial(whitened, self.model, self.data))
        J = J.reshape(w.size, -1).T
        return np.vstack([J, math.sqrt(self.decay) * np.eye(w.size)]) if self.decay else J

    def stiffness(self, w: np.ndarray) -> np.ndarray:
        """The Gauss-Newton matrix's diagonal, within a small factor, without forming a matrix."""
        model, data, rng = self.model, self.data, np.random.default_rng(0)
        with no_grad():
            out, pullback = vjp(lambda w: whitened(model, data, model._activations(data.X, w)), w)
            probes = [pullback(rng.standard_normal(out.shape))[0] for _ in range(_PROBES)]
        return np.mean(np.square(probes), axis=0) + self.decay

    def rounding(self, value: float) -> float:
        """The change in the objective that rounding errors in the outputs could make."""
        wobble = 4 * EPSILON * self._target_norm
        return wobble * (math.sqrt(2 * value) + wobble) + 4 * EPSILON * value

    def distance(self, w: np.ndarray) -> float:
        """How far `w` is from a minimum; see the module's docstring."""
        value, gradient = self.value_and_gradient(w)
        if not (self.is_law and self.is_small):
            return self.distance_by_weight(value, gradient, self.stiffness(w))
        root = self.root(w)
        if not (np.isfinite(root).all() and np.isfinite(gradient).all()):
            return math.inf
        removable = -0.5 * gradient @ Spectrum.of(root, column_sizes(root)).step(gradient)
        return self._share(removable - self.rounding(value), value)

    def distance_by_weight(self, value: float, gradient: np.ndarray, stiffness: Any) -> float:
        """The distance, with each weight stepping alone.

        A network's full Gauss-Newton matrix promises gains along directions in which the error
        itself curves up at once. And an error near 0 is near its minimum, whatever the slope.
        """
        if not np.isfinite(gradient).all():
            return math.inf
        moving = gradient != 0
        removable = 0.5 * np.sum(gradient[moving] ** 2 / stiffness[moving])
        distance = self._share(removable - self.rounding(value), value)
        return min(distance, self._share(value, self._baseline))

    def is_pinned(self, w: np.ndarray, start: np.ndarray, tolerance: float) -> bool:
        """Whether the exact Hessian shows a minimum, as it may where the Jacobian is singular."""
        H = exact_hessian(self.model, self.data, w) + self.decay * np.eye(w.size)
        scale = np.sqrt(np.diag(H))
        H = H / scale / scale[:, None]
        if not np.isfinite(H).all() or np.linalg.eigvalsh(H)[0] < 1e-10:
            return False
        step = np.linalg.solve(H, self.value_and_gradient(w)[1] / scale) / scale
        return bool(np.all(np.abs(step) <= tolerance * np.maximum(np.abs(w), np.abs(start))))

    def rank(self, w: np.ndarray) -> int:
        """In how many independent directions the weights change the outputs."""
        root = self.root(w)
        return len(Spectrum.of(root, column_sizes(root)).axes) if np.isfinite(root).all() else 0

    @cached_property
    def _error_and_gradient(self) -> Callable[..., Any]:
        function = value_and_grad(partial(_error_of_parts, self.model))
        return compile(function) if self._is_ours else function

    @staticmethod
    def _share(part: float, whole: float) -> float:
        if part <= 0:
            return 0.0
        return math.sqrt(part / whole) if 0 < whole < math.inf and part < math.inf else math.inf

    @cached_property
    def _target_norm(self) -> float:
        t, sigma = self.data.t, self.data.sigma
        return float(np.linalg.norm(t if sigma is None else t / sigma))

    @cached_property
    def _baseline(self) -> float:
        """About the error of the best constant output, or of a poor one if t is constant."""
        t, sigma = self.data.t, self.data.sigma
        spread = t - t.mean(axis=0) if np.ptp(t, axis=0).any() else t if t.any() else t + 1.0
        return 0.5 * float(np.sum(np.square(spread if sigma is None else spread / sigma)))
