"""Levenberg-Marquardt: Gauss-Newton steps, shortened by as much damping as makes them succeed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .convergence import Iterate
from .history import Stop, Tracker
from .preconditioners import Cholesky, Spectrum

_SLOW = 1e-3  # a step that gains less than this share of the objective
_MAX_BEND = 0.375  # of a step's length
_MAX_CAUTION = 1e4  # or a weight that starts near 0 could never leave


class Trial(NamedTuple):
    """Where a step leads, the objective there, and the gain that the model promised."""

    w: np.ndarray
    value: float
    promise: float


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
    """Each new point and damping, until nothing is gained."""
    objective = here.objective
    while here.is_finite:
        curvature, growth = _damped_curvature(here), 2.0
        trial = _attempt(here, curvature, damping)
        # In a narrow valley the damping may hide a gain that the objective could well show.
        while (
            trial.promise <= 10 * here.rounding < 0.05 * here.step_distance**2 * abs(here.value)
            and damping > 1e-32
        ):
            trial = _attempt(here, curvature, damping := damping / 30)
        while True:
            gain = here.value - trial.value
            # The last digits are too fine for the objective to show, so the distance judges them.
            blind = trial.promise <= here.rounding and gain >= -here.rounding
            if blind or gain > 1e-4 * trial.promise > 0:
                break
            damping, growth = damping * growth, growth * 2
            if damping > 1e200:
                return
            trial = _attempt(here, curvature, damping)
        # Nielsen's rule: the better the promise was kept, the less damping is needed.
        kept = 1.0 if blind else min(gain / trial.promise, 2.0)
        easing = 0.02 if abs(kept - 1) < 0.03 else max(0.2, 1 - (2 * kept - 1) ** 3)
        if abs(kept - 1) < 1e-6:  # the model is linear, so the next step can be exact
            easing = 1e-12
        damping = max(damping * easing, 1e-32)
        slow = gain < _SLOW * abs(trial.value) or objective.penalty is not None
        before, here = here, Iterate(objective, trial.w, whole=True, exact=exact_when_slow and slow)
        yield here, damping
        if blind and not here.step_distance < 0.99 * before.step_distance:
            return


def _damped_curvature(here: Iterate) -> Spectrum | Cholesky:
    """A network's weights are damped alike, and others each by its effect on the outputs."""
    if isinstance(here.preconditioner, Cholesky):
        return here.preconditioner
    # A weight with little effect would leap far, so it is damped by its own size instead.
    assert isinstance(here.preconditioner, Spectrum)
    effect = here.preconditioner.scale
    by_size = np.where(here.w == 0, 0.0, math.sqrt(2 * abs(here.value)) / np.abs(here.w))
    if np.all(by_size <= effect):
        return here.preconditioner
    return Spectrum.of(here.root, np.clip(by_size, effect, _MAX_CAUTION * effect))


def _attempt(here: Iterate, curvature: Spectrum | Cholesky, damping: float) -> Trial:
    """Try the step that this damping gives. Where there is none, the value is infinite."""
    objective, w, scale = here.objective, here.w, curvature.scale
    try:
        step = -curvature.solve(here.gradient, damping)
    except np.linalg.LinAlgError:
        return Trial(w, math.inf, math.inf)
    length = np.linalg.norm(step * scale)
    promise = 0.5 * (damping * length**2 - here.gradient @ step)
    if objective.is_bounded and not np.array_equal(objective.inside(w + step), w + step):
        return _bounded(here, step, scale, damping)
    trial = Trial(w + step, objective.value(w + step), promise)
    if not (objective.is_least_squares and promise >= 1e4 * here.rounding and trial.value < np.inf):
        return trial
    # Geodesic acceleration: undoing what the step did beyond first order follows a curved valley.
    J = here.J if here.free.all() else np.where(here.free, here.J, 0.0)
    beyond = objective.residuals(trial.w) - here.residuals - J @ step
    bend = -curvature.solve(beyond @ J, damping)
    if objective.is_law and not np.linalg.norm(bend * scale) <= _MAX_BEND * length:
        return Trial(w, math.inf, promise)  # it might leap onto a plateau
    if here.value - trial.value > 0.9 * promise:
        return trial
    bent = objective.inside(trial.w + bend)
    return min(trial, Trial(bent, objective.value(bent), promise), key=lambda x: x.value)


def _bounded(here: Iterate, step: np.ndarray, scale: np.ndarray, damping: float) -> Trial:
    """Stop the weights that would cross a bound, and let the others make up for it."""
    objective, w, root = here.objective, here.w, here.root
    stopped, moved = np.zeros(w.size, bool), w + step
    while (crossing := objective.inside(moved) != moved).any() and np.isfinite(moved).all():
        stopped |= crossing
        moved = np.where(stopped, objective.inside(moved), w)
        slope = here.gradient + (root @ (moved - w)) @ root
        moved = moved - Spectrum.of(root * ~stopped, scale).solve(slope * ~stopped, damping)
    # On its bound a law is often singular or flat, which would end the fit there.
    on, short = _trial(here, moved), _trial(here, w + 0.9 * (moved - w))
    if on.value <= short.value < math.inf:
        slope = objective.value_and_gradient(moved)[1]
        held = ~objective.free(moved, on.value, slope)
        if np.all(held | (np.isfinite(slope) & ((slope != 0) | ~stopped))):
            return on
    return short


def _trial(here: Iterate, moved: np.ndarray) -> Trial:
    step = moved - here.w
    promise = -here.gradient @ step - 0.5 * np.sum((here.root @ step) ** 2)
    if not promise > 0:
        return Trial(here.w, math.inf, math.inf)
    return Trial(moved, here.objective.value(moved), promise)
