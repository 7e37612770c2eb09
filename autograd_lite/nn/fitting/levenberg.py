"""Levenberg-Marquardt: Gauss-Newton steps, shortened by as much damping as makes them succeed."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from .history import Stop, Tracker
from .linearisation import Bowl, LawSteps, Linearisation, Local, Trial
from .objective import Objective

_SLOW = 1e-3  # a step that gains less than this share of the objective
_MOST_HELD = 10_000_000  # elements of a Jacobian that is kept whole


def damped_steps(
    here: Local, damping: float, move: Callable[[Local, Trial], Local]
) -> Iterator[tuple[Local, float]]:
    """Each new point and damping, until nothing is gained. `move` makes the next local model."""
    while here.is_finite:
        trial, growth = here.attempt(damping), here.stiffening
        # In a narrow valley the damping may hide a gain that the objective could well show.
        while (
            trial.promise <= 10 * here.rounding < 0.05 * here.distance**2 * abs(here.value)
            and damping > 1e-32
        ):
            trial = here.attempt(damping := damping / 30)
        while True:
            gain = here.value - trial.value
            # The last digits are too fine for the objective to show, so the distance judges them.
            blind = trial.promise <= here.rounding and gain >= -here.rounding
            if blind or gain > 1e-4 * trial.promise > 0:
                break
            damping, growth = (
                max(damping * growth, here.least_damping),
                growth * (1 if here.least_damping else 2),
            )
            if damping > 1e200:
                return
            trial = here.attempt(damping)
        # Nielsen's rule: the better the promise was kept, the less damping is needed.
        kept = 1.0 if blind else min(gain / trial.promise, 1.0)
        damping = max(damping * max(here.easing, 1 - (2 * kept - 1) ** 3), 1e-32)
        before, here = here, move(here, trial)
        yield here, damping
        if blind and not here.distance < 0.99 * before.distance:
            return


def _local_model(objective: Objective, w: np.ndarray, *, slow: bool = False) -> Local:
    """The quadratic model that suits an objective. Progress is `slow` where residuals matter."""
    if objective.is_law or objective.is_exact:
        return LawSteps(objective, w)
    exact = slow or objective.penalty is not None
    if exact or objective.data.t.size * w.size > _MOST_HELD:
        return Bowl(objective, w, exact=exact)
    return Linearisation(objective, w)


def levenberg_marquardt(tracker: Tracker, w: np.ndarray, tolerance: float) -> None:
    """Step from `w` until the distance to a minimum is below `tolerance`, or nothing is gained."""
    objective = tracker.objective

    def move(before: Local, trial: Trial) -> Local:
        tracker.record(trial.w, trial.value)
        slow = before.value - trial.value < _SLOW * abs(trial.value)
        return _local_model(objective, trial.w, slow=slow)

    here = _local_model(objective, w)
    typical = (
        1.0 if isinstance(here, LawSteps) else np.mean(objective.stiffness(w) + objective.decay)
    )
    steps = damped_steps(here, float(typical) or 1.0, move)
    while here.is_finite and here.distance > tolerance and not tracker.is_creeping(tolerance):
        if (found := next(steps, None)) is None:
            return
        here = found[0]
    if not here.is_finite:
        raise Stop("no gradient")
