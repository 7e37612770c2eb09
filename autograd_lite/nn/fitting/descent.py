"""L-BFGS and conjugate gradients.

SciPy's versions cannot update a preconditioner during a run while keeping their memory of earlier
steps. Doing that saves most of the steps on a network.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .convergence import Iterate
from .history import Stop, Tracker
from .objective import UNSOLVED, Objective
from .preconditioners import Diagonal, Preconditioner, Spectrum


class Point(NamedTuple):
    """Weights, the objective there, and its gradient, which is 0 for weights held by a bound."""

    w: np.ndarray
    value: float
    gradient: np.ndarray


class QuasiNewton:
    """L-BFGS: the preconditioner, corrected by how the gradient changed over the last few steps."""

    slope_limits = (-0.9, math.inf)  # a line search may end at these multiples of its first slope

    def __init__(self, memory: int, *, rescale: bool = True) -> None:
        self.rescale = rescale  # whether to scale the preconditioner by the latest step
        self.pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=memory)

    def learn(self, before: Point, after: Point) -> None:
        step, change = after.w - before.w, after.gradient - before.gradient
        if (curvature := float(step @ change)) > 0:
            self.pairs.append((step, change, curvature))

    def propose(self, here: Point, preconditioner: Preconditioner) -> np.ndarray:
        """The step to try first."""
        q, amounts = -here.gradient, []
        for step, change, curvature in reversed(self.pairs):
            amounts.append(step @ q / curvature)
            q -= amounts[-1] * change
        _, change, curvature = self.pairs[-1]
        q = preconditioner.solve(q) * (
            curvature / (change @ preconditioner.solve(change)) if self.rescale else 1.0
        )
        for step, change, curvature in self.pairs:
            q += (amounts.pop() - change @ q / curvature) * step
        return q


class Conjugate(QuasiNewton):
    """Conjugate gradients, in the form of Hestenes and Stiefel. They need a careful line search."""

    slope_limits = (-0.1, 0.1)

    def __init__(self) -> None:
        super().__init__(1)

    def propose(self, here: Point, preconditioner: Preconditioner) -> np.ndarray:
        (step, change, curvature), downhill = self.pairs[0], -preconditioner.solve(here.gradient)
        direction = downhill + max(-(change @ downhill) / curvature, 0.0) * step
        # Expect the last step's decrease.
        return direction * (curvature / -(here.gradient @ direction))


def line_searches(
    objective: Objective, here: Point, preconditioner: Preconditioner, method: QuasiNewton
) -> Iterator[Point]:
    """Yield each new point, until a line search no longer lowers the objective."""
    while True:
        if method.pairs:
            step = method.propose(here, preconditioner)
        else:  # limit the step so that its linear prediction cannot go below 0
            step = -preconditioner.solve(here.gradient)
            step *= min(1.0, abs(here.value) / -(here.gradient @ step)) or 1.0
        if objective.is_bounded:
            held = (here.gradient == 0) & (
                (here.w == objective.lower) | (here.w == objective.upper)
            )
            step[held] = 0.0
        found = _line_search(objective, here, step, method.slope_limits)
        if not found.value < here.value:
            return
        method.learn(here, found)
        if objective.is_bounded and np.any((found.gradient == 0) != (here.gradient == 0)):
            yield found  # other weights are at their bounds now, so the preconditioner is stale
            return
        before, here = here, found
        yield here
        if before.value - here.value <= objective.rounding(here.value):
            return


def _line_search(
    objective: Objective, here: Point, step: np.ndarray, slope_limits: tuple[float, float]
) -> Point:
    """A point along `step` that meets Wolfe's conditions, or else the lowest one found."""
    first = float(here.gradient @ step)
    best, length = here, 1.0
    low, high = (0.0, here.value, first), (math.inf, math.inf, math.nan)  # length, value, slope
    for _ in range(60 if -math.inf < first < 0 else 0):
        w = objective.clip(here.w + length * step)
        try:
            value, gradient = objective.value_and_gradient(w)
        except UNSOLVED:
            value, gradient = math.inf, np.full(w.size, np.nan)
        if objective.is_bounded:
            # Reject a point whose gradient is 0 on a bound, since no later step could leave it.
            stuck = (gradient == 0) & (w != here.w) & (w != here.w + length * step)
            gradient = np.where(objective.free(w, value, gradient), gradient, 0.0)
            gradient[stuck] = np.nan
        slope = float(gradient @ step)
        if not math.isfinite(value + slope):
            high = (length, math.inf, math.nan)
        elif value > min(here.value + 1e-4 * float(here.gradient @ (w - here.w)), low[1]):
            high = (length, value, slope)
        else:
            best = Point(w, value, gradient) if value < best.value else best
            if slope_limits[0] <= slope / -first <= slope_limits[1]:
                break
            if slope < 0:
                low = (length, value, slope)
            else:
                high = (length, value, slope)
        if (high[0] - low[0]) * -first <= objective.rounding(here.value) / 4:
            break
        length = _between(low, high) if high[0] < math.inf else 4 * length
    return best


def _between(low: tuple[float, float, float], high: tuple[float, float, float]) -> float:
    """The minimum of the parabola that fits both ends, kept a little away from them."""
    width = high[0] - low[0]
    rise = high[1] - low[1] - low[2] * width
    fraction = -low[2] * width / (2 * rise) if rise > 0 else 0.5
    return low[0] + width * min(max(fraction, 0.1), 0.9)


def _beside_kink(iterate: Iterate, seed: int) -> Point:
    """A random point near a kink, where the gradient may miss a direction of descent."""
    assert isinstance(iterate.preconditioner, Spectrum)
    axes, objective = iterate.preconditioner.unit_steps(), iterate.objective
    step = axes @ np.random.default_rng(seed).normal(size=axes.shape[1])
    w = objective.clip(iterate.w + 1e-4 * math.sqrt(abs(iterate.value)) * step)
    return Point(w, *objective.value_and_gradient(w))


def with_line_searches(
    tracker: Tracker, w: np.ndarray, tolerance: float, name: str, *, may_settle: bool = False
) -> None:
    """Run "lbfgs" or "cg" until it converges, or makes no progress even after a restart."""
    objective = tracker.objective
    method = Conjugate() if name == "cg" else QuasiNewton(20 if objective.is_small else 10)
    last_kink = math.inf  # the objective where kinks last stopped it
    if follows_kinks := name != "cg" and objective.uses_spectrum and objective.has_kinks:
        # A kink looks infinitely curved, which would shrink the steps along it as well as across.
        method = QuasiNewton(300, rescale=False)
    # Unpreconditioned steps keep a network's weights small, which early stopping relies on. A
    # parametric model's first steps are cautious too, since it may be far from linear.
    unregularised = not np.any(objective.decay) or tracker.held_out is not None
    cautious = objective.is_parametric or (unregularised and not objective.is_badly_scaled)
    iterate, began = Iterate(objective, w), tracker.steps
    while iterate.distance > tolerance:
        if not iterate.is_finite:
            raise Stop("no gradient" if last_kink == math.inf else "stalled")
        start = here = Point(iterate.w, iterate.value, iterate.gradient)
        preconditioner = iterate.preconditioner
        if cautious:
            preconditioner = (
                iterate.by_weight if objective.is_parametric else Diagonal(np.ones(w.size))
            )
        fresh, last, stalled = not method.pairs, tracker.steps, True
        renewal = last + min(last - began + 10, 100 + last // 10)
        for here in line_searches(objective, start, preconditioner, method):
            tracker.record(here.w, here.value)
            if may_settle and tracker.has_settled():
                raise Stop("settled")
            if tracker.is_creeping(tolerance):
                raise Stop("stalled")
            seems_converged = (
                tracker.steps % 5 == 0 and iterate.distance_for(*here[1:]) <= tolerance / 2
            )
            if seems_converged or tracker.steps >= renewal:
                stalled = False
                break
        if stalled:
            gained = start.value - here.value > iterate.rounding
            if fresh and not (cautious or gained):
                if not (follows_kinks and here.value < last_kink - tolerance * abs(here.value)):
                    return
                last_kink, here = here.value, _beside_kink(iterate, tracker.steps)
            method.pairs.clear()
        cautious = (
            cautious and not stalled and not (objective.is_parametric and tracker.steps >= 30)
        )
        iterate = iterate if here is start else Iterate(objective, here.w)
