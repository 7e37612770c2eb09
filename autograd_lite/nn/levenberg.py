"""Levenberg-Marquardt: Gauss-Newton steps, shortened by as much damping as makes them succeed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .curvature import exact_hessian, gauss_newton
from .history import Stop, Tracker
from .objective import Objective, Spectrum, column_sizes

_SLOW = 1e-3  # a step that gains less than this share of the objective
_PROBE = 0.1  # how far along a step the bend of the residuals is measured
_MAX_BEND = 0.75  # of a step's length
_MAX_CAUTION = 1e4  # or a weight that starts near 0 could never leave


def levenberg_marquardt(tracker: Tracker, w: np.ndarray, tolerance: float) -> None:
    """Step from `w` until the distance to a minimum is below `tolerance`, or nothing is gained."""
    objective = tracker.objective
    local = _LawSteps(objective) if objective.is_law else _NetworkSteps(objective)
    value, gradient = objective.value_and_gradient(w)
    damping, to_beat = 1.0, math.inf
    while tolerance < (distance := local.move_to(w, value, gradient)) < to_beat:
        growth, rounding = 2.0, objective.rounding(value)
        while True:
            step, promise = local.step(damping)
            gain = -math.inf if step is None else value - objective.value(w + step)
            # The last digits are too fine for the objective to show, so the distance judges them.
            blind = promise <= rounding and gain >= -rounding
            if blind or gain > 1e-4 * promise > 0:
                break
            damping, growth = damping * growth, growth * 2
            if damping > 1e200:
                return
        to_beat = 0.99 * distance if blind else math.inf
        # Nielsen's rule: the better the promise was kept, the less damping is needed.
        kept = 1.0 if blind else min(gain / promise, 1.0)
        damping = max(damping * max(0.2, 1 - (2 * kept - 1) ** 3), 1e-32)
        w = w + step
        value, gradient = objective.value_and_gradient(w)
        tracker.record(w, value)
        if tracker.is_creeping(tolerance):
            return


def _require_finite(*derivatives: np.ndarray) -> None:
    if not all(np.isfinite(x).all() for x in derivatives):
        raise Stop("no gradient")


class _LawSteps:
    """Steps for weights with units of their own: each is damped by its effect on the outputs."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def move_to(self, w: np.ndarray, value: float, gradient: np.ndarray) -> float:
        """Make the quadratic model at `w`, and give the distance to a minimum."""
        self.w, self.value, self.gradient = w, value, gradient
        self.root = root = self.objective.root(w)
        _require_finite(root, gradient)
        # A weight with little effect would leap far, so it is damped by its own size instead.
        effect = column_sizes(root)
        by_size = np.where(w == 0, 0.0, math.sqrt(2 * value) / np.abs(w))
        self.spectrum = Spectrum.of(root, np.clip(by_size, effect, _MAX_CAUTION * effect))
        removable = -0.5 * gradient @ self.spectrum.step(gradient)
        return math.sqrt(max(removable, 0.0) / value) if value else 0.0

    def step(self, damping: float) -> tuple[Any, float]:
        """A step, or None if this damping allows none; and the gain that the model promises."""
        objective, spectrum = self.objective, self.spectrum
        step = spectrum.step(self.gradient, damping)
        length = np.linalg.norm(step * spectrum.scale)
        promise = 0.5 * (damping * length**2 - self.gradient @ step)
        if objective.model.loss != "sum_of_squares" or promise < 1e4 * objective.rounding(
            self.value
        ):
            return step, promise
        # Geodesic acceleration: follow a curved valley, and refuse a leap onto a plateau.
        change = objective.residuals(self.w + _PROBE * step) - objective.residuals(self.w)
        J = self.root[: change.size]
        bend = spectrum.step(2 / _PROBE * (change / _PROBE - J @ step) @ J, damping)
        gentle = np.linalg.norm(bend * spectrum.scale) <= _MAX_BEND * length
        return step + bend / 2 if gentle else None, promise


class _NetworkSteps:
    """Steps for weights that are all alike, and so are damped alike."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.unit, self.value = 0.0, math.inf

    def move_to(self, w: np.ndarray, value: float, gradient: np.ndarray) -> float:
        """Make the quadratic model at `w`, and give the distance to a minimum."""
        objective = self.objective
        self.matrix = gauss_newton(objective.model, objective.data, w)
        stiffness = np.diag(self.matrix) + objective.decay
        if self.value - value < _SLOW * value:  # the residuals will not vanish, so they matter
            self.matrix = exact_hessian(objective.model, objective.data, w)
        _require_finite(self.matrix, gradient)
        self.unit = self.unit or stiffness.mean()
        self.value, self.gradient = value, gradient
        return objective.distance_by_weight(value, gradient, stiffness)

    def step(self, damping: float) -> tuple[Any, float]:
        """A step, or None if this damping allows none; and the gain that the model promises."""
        from scipy.linalg import cho_factor, cho_solve

        damping *= self.unit
        damped = self.matrix.copy()
        damped.flat[:: len(damped) + 1] += damping + self.objective.decay
        try:
            factor = cho_factor(damped.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None, math.inf
        step = -cho_solve(factor, self.gradient, check_finite=False)
        return step, 0.5 * (damping * step @ step - self.gradient @ step)
