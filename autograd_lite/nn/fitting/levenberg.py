"""Levenberg-Marquardt: Gauss-Newton steps, damped as much as is needed to lower the objective."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .convergence import Iterate
from .history import Stop, Tracker
from .preconditioners import Cholesky, Spectrum

_SLOW = 1e-3  # a step is slow if it removes less than this fraction of the objective
_MAX_ACCELERATION = 0.375  # relative to the step's length
_MAX_SCALING = 1e4  # without a limit, a weight that starts near 0 could never move


class Trial(NamedTuple):
    """Where a step leads, the objective there, and the decrease that was predicted."""

    w: np.ndarray
    value: float
    predicted: float


def levenberg_marquardt(tracker: Tracker, w: np.ndarray, tolerance: float) -> None:
    """Step from `w` until the distance to a minimum is below `tolerance`, or nothing is gained."""
    here = Iterate(tracker.objective, w, whole=True)
    damping = 0.1
    if isinstance(here.preconditioner, Cholesky):
        damping = float(np.mean(here.by_weight.curvatures / here.preconditioner.scale**2)) or 1.0
    steps = damped_steps(here, damping, exact_when_slow=True)
    while here.is_finite and here.step_distance > tolerance and not tracker.is_creeping(tolerance):
        if (found := next(steps, None)) is None:
            return
        here = found[0]
        tracker.record(here.w, here.value)
    if not here.is_finite:
        raise Stop("no gradient")


def damped_steps(
    here: Iterate, damping: float, *, exact_when_slow: bool = False
) -> Iterator[tuple[Iterate, float]]:
    """Yield each new point with its damping, until the objective stops falling."""
    objective = here.objective
    while here.is_finite:
        curvature, growth = _damped_curvature(here), 2.0
        trial = _attempt(here, curvature, damping)
        # In a narrow valley, too much damping makes the predicted decrease look like rounding.
        while (
            trial.predicted <= 10 * here.rounding < 0.05 * here.step_distance**2 * abs(here.value)
            and damping > 1e-32
        ):
            trial = _attempt(here, curvature, damping := damping / 30)
        while True:
            gain = here.value - trial.value
            # A decrease below rounding cannot be measured, so the distance judges that step.
            below_rounding = trial.predicted <= here.rounding and gain >= -here.rounding
            if below_rounding or gain > 1e-4 * trial.predicted > 0:
                break
            damping, growth = damping * growth, growth * 2
            if damping > 1e200:
                return
            trial = _attempt(here, curvature, damping)
        # Nielsen's rule: the better the prediction was, the less damping is needed.
        ratio = 1.0 if below_rounding else min(gain / trial.predicted, 2.0)
        factor = 0.02 if abs(ratio - 1) < 0.03 else max(0.2, 1 - (2 * ratio - 1) ** 3)
        if abs(ratio - 1) < 1e-6:  # the model is linear, so the next step can be exact
            factor = 1e-12
        damping = max(damping * factor, 1e-32)
        slow = gain < _SLOW * abs(trial.value) or objective.penalty is not None
        before, here = here, Iterate(objective, trial.w, whole=True, exact=exact_when_slow and slow)
        yield here, damping
        if below_rounding and not here.step_distance < 0.99 * before.step_distance:
            return


def _damped_curvature(here: Iterate) -> Spectrum | Cholesky:
    """A network's weights are damped equally, and others by their effect on the outputs."""
    if isinstance(here.preconditioner, Cholesky):
        return here.preconditioner
    # A weight with little effect would take a huge step, so its magnitude limits the step instead.
    assert isinstance(here.preconditioner, Spectrum)
    effect = here.preconditioner.scale
    by_size = np.where(here.w == 0, 0.0, math.sqrt(2 * abs(here.value)) / np.abs(here.w))
    if np.all(by_size <= effect):
        return here.preconditioner
    return Spectrum.of(here.root, np.clip(by_size, effect, _MAX_SCALING * effect))


def _attempt(here: Iterate, curvature: Spectrum | Cholesky, damping: float) -> Trial:
    """Try the step that this damping gives. Where there is none, the value is infinite."""
    objective, w, scale = here.objective, here.w, curvature.scale
    try:
        step = -curvature.solve(here.gradient, damping)
    except np.linalg.LinAlgError:
        return Trial(w, math.inf, math.inf)
    length = np.linalg.norm(step * scale)
    predicted = 0.5 * (damping * length**2 - here.gradient @ step)
    if objective.is_bounded and not np.array_equal(objective.clip(w + step), w + step):
        return _bounded(here, step, scale, damping)
    trial = Trial(w + step, objective.value(w + step), predicted)
    is_measurable = predicted >= 1e4 * here.rounding and trial.value < np.inf
    if not (objective.is_least_squares and is_measurable):
        return trial
    # Geodesic acceleration: correct for the step's second-order effect, to follow a curved valley.
    J = here.J if here.free.all() else np.where(here.free, here.J, 0.0)
    nonlinear = objective.residuals(trial.w) - here.residuals - J @ step
    acceleration = -curvature.solve(nonlinear @ J, damping)
    is_modest = np.linalg.norm(acceleration * scale) <= _MAX_ACCELERATION * length
    if objective.is_parametric and not is_modest:
        return Trial(w, math.inf, predicted)  # it might jump onto a plateau
    if here.value - trial.value > 0.9 * predicted:
        return trial
    corrected = objective.clip(trial.w + acceleration)
    return min(
        trial, Trial(corrected, objective.value(corrected), predicted), key=lambda x: x.value
    )


def _bounded(here: Iterate, step: np.ndarray, scale: np.ndarray, damping: float) -> Trial:
    """Stop at their bounds the weights that would cross them, and solve again for the others."""
    objective, w, root = here.objective, here.w, here.root
    stopped, moved = np.zeros(w.size, bool), w + step
    while (crossing := objective.clip(moved) != moved).any() and np.isfinite(moved).all():
        stopped |= crossing
        moved = np.where(stopped, objective.clip(moved), w)
        gradient = here.gradient + (root @ (moved - w)) @ root
        moved = moved - Spectrum.of(root * ~stopped, scale).solve(gradient * ~stopped, damping)
    # A model is often singular or flat on a bound, which would end the fit. Also try just inside.
    on, short = _trial(here, moved), _trial(here, w + 0.9 * (moved - w))
    if on.value <= short.value < math.inf:
        gradient = objective.value_and_gradient(moved)[1]
        held = ~objective.free(moved, on.value, gradient)
        if np.all(held | (np.isfinite(gradient) & ((gradient != 0) | ~stopped))):
            return on
    return short


def _trial(here: Iterate, moved: np.ndarray) -> Trial:
    step = moved - here.w
    predicted = -here.gradient @ step - 0.5 * np.sum((here.root @ step) ** 2)
    if not predicted > 0:
        return Trial(here.w, math.inf, math.inf)
    return Trial(moved, here.objective.value(moved), predicted)
