"""The methods of fitting that need only gradients."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .history import Stop, Tracker
from .optimisers import Optimiser

_SCIPY = {
    "lbfgs": ("L-BFGS-B", {"ftol": 0.0, "maxcor": 20, "maxfun": 2**31 - 1, "maxls": 50}),
    "cg": ("CG", {}),
}


def _advance(tracker: Tracker, w: np.ndarray, value: float, tolerance: float) -> None:
    tracker.record(w, value)
    if tracker.steps >= tracker.next_check:  # measuring the distance costs many gradients
        tracker.next_check = 1.1 * tracker.steps + 25
        if tracker.objective.distance(w) <= tolerance:
            raise Stop("arrived")


def with_line_searches(tracker: Tracker, w: np.ndarray, tolerance: float, method: str) -> None:
    """SciPy's L-BFGS or conjugate gradients, started afresh whenever it stalls after a gain."""
    objective = tracker.objective
    value, before = objective.value(w), math.inf
    while value < before - objective.rounding(value) and objective.distance(w) > tolerance:
        w = _until_stalled(tracker, w, value, tolerance, method)
        value, before = objective.value(w), value


def _until_stalled(
    tracker: Tracker, start: np.ndarray, unit: float, tolerance: float, method: str
) -> np.ndarray:
    """One run, in which the objective starts at 1 and a law's weights have equal effects."""
    from scipy.optimize import minimize

    objective, latest = tracker.objective, start
    scale = np.ones(start.size)
    if objective.is_law:
        sizes = np.sqrt(unit / objective.stiffness(start))
        scale = 0.1 * np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0)

    def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.value_and_gradient(start + scale * x)
        if value < 1e6 * unit and np.isfinite(gradient).all():
            return value / unit, gradient * scale / unit
        return 2.0, np.zeros(x.size)  # a line search backs away from this, but gives up at a NaN

    def callback(intermediate_result: Any) -> None:
        nonlocal latest
        if intermediate_result.fun <= 1.0:
            latest = start + scale * intermediate_result.x
            _advance(tracker, latest, intermediate_result.fun * unit, tolerance)
            if tracker.is_creeping(tolerance):
                raise Stop("stalled")

    name, options = _SCIPY[method]
    limits = {"gtol": 0.0, "maxiter": tracker.max_steps}
    origin = np.zeros(start.size)
    minimize(evaluate, origin, jac=True, method=name, callback=callback, options=options | limits)
    return latest


def in_epochs(
    tracker: Tracker,
    w: np.ndarray,
    tolerance: float,
    optimiser: Optimiser,
    batch_size: int,
    rng: np.random.Generator,
) -> None:
    """Step after each batch of shuffled examples (5.43), or after all of them (5.41)."""
    objective, count = tracker.objective, len(tracker.objective.data.t)
    if batch_size >= count:
        gradient = objective.value_and_gradient(w)[1]
        while True:
            w = w + optimiser._change(gradient)
            value, gradient = objective.value_and_gradient(w)
            _advance(tracker, w, value, tolerance)
    while True:
        for rows in np.split(rng.permutation(count), range(batch_size, count, batch_size)):
            w = w + optimiser._change(objective.value_and_gradient(w, rows)[1])
        _advance(tracker, w, objective.value(w), tolerance)
