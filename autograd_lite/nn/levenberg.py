"""Levenberg-Marquardt: Gauss-Newton steps, shortened by as much damping as makes them succeed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .curvature import exact_hessian, gauss_newton
from .history import Stop, Tracker
from .objective import Objective, Spectrum, column_sizes

Step = Callable[[float], Any]  # from a damping to a step, or None if there is none
_SLOW = 1e-3


def levenberg_marquardt(tracker: Tracker, w: np.ndarray, tolerance: float) -> None:
    """Step from `w` until the distance to a minimum is below `tolerance`, or nothing is gained."""
    objective = tracker.objective
    local = _LawSteps(objective) if objective.is_law else _NetworkSteps(objective)
    damping, gain = local.first_damping, math.inf
    value, gradient = objective.value_and_gradient(w)
    while local.move_to(w, value, gradient, gain) > tolerance:
        growth = 2.0
        while True:
            step, promise = local.step(damping)
            if step is not None:
                gain = value - objective.value(w + step)
                if gain > 1e-4 * promise > 0:
                    break
                if not promise > objective.rounding(value):
                    return
            damping, growth = damping * growth, growth * 2
            if damping > 1e200:
                return
        # Nielsen's rule: the better the model's promise was kept, the less damping is needed.
        damping = max(damping * max(1 / 3, 1 - (2 * min(gain / promise, 1) - 1) ** 3), 1e-30)
        w = w + step
        value, gradient = objective.value_and_gradient(w)
        tracker.record(w, value)


class _LawSteps:
    """Steps for weights with units of their own: each is damped by its largest effect so far."""

    first_damping = 1.0

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.scale: Any = 0.0

    def move_to(self, w: np.ndarray, value: float, gradient: np.ndarray, gain: float) -> float:
        root = self.objective.root(w)
        if not (np.isfinite(root).all() and np.isfinite(gradient).all()):
            raise Stop("no gradient")
        self.scale = np.maximum(self.scale, column_sizes(root) * root.any(axis=0))
        self.spectrum = Spectrum.of(root, np.where(self.scale > 0, self.scale, 1.0))
        self.gradient = gradient
        return (
            math.sqrt(max(-0.5 * gradient @ self.spectrum.step(gradient), 0) / value)
            if value
            else 0.0
        )

    def step(self, damping: float) -> tuple[Any, float]:
        step = self.spectrum.step(self.gradient, damping)
        return step, 0.5 * (
            damping * np.sum((step * self.spectrum.scale) ** 2) - self.gradient @ step
        )


class _NetworkSteps:
    """Steps for weights that are all alike, and so are damped alike."""

    first_damping = 1.0

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.unit = 0.0

    def move_to(self, w: np.ndarray, value: float, gradient: np.ndarray, gain: float) -> float:
        objective = self.objective
        self.matrix = gauss_newton(objective.model, objective.data, w)
        if not (np.isfinite(self.matrix).all() and np.isfinite(gradient).all()):
            raise Stop("no gradient")
        stiffness = np.diag(self.matrix) + objective.decay
        if gain < _SLOW * value:
            self.matrix = exact_hessian(objective.model, objective.data, w)
        self.unit = self.unit or stiffness.mean()
        self.gradient = gradient
        return objective.distance_by_weight(value, gradient, stiffness)

    def step(self, damping: float) -> tuple[Any, float]:
        from scipy.linalg import cho_factor, cho_solve

        damping *= self.unit
        damped = self.matrix + (damping + self.objective.decay) * np.eye(len(self.matrix))
        try:
            factor = cho_factor(damped.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None, 0.0
        step = -cho_solve(factor, self.gradient, check_finite=False)
        return step, 0.5 * (damping * step @ step - self.gradient @ step)
