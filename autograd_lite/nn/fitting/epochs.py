"""Fitting by gradient descent and Adam: fixed steps, on all the examples or on batches."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.value import Value
from ..optimisers import Adam, GradientDescent, Optimiser
from .convergence import Iterate
from .history import Tracker
from .objective import Objective
from .preconditioners import Spectrum

_ROUND = 30  # epochs between one look at the distance and the next, at first
_HOPELESS = 1e3  # a ratio of curvatures with which plain steps would take too long


class Schedule(NamedTuple):
    """The options of "gd" and "adam". With no `learning_rate`, one is chosen."""

    method: str
    learning_rate: float | None
    momentum: float
    batch_size: int

    def optimiser(self, rate: float) -> Optimiser:
        nothing = [Value(0.0)]  # a fit applies the changes to its own flat weights
        if self.method == "adam":
            return Adam(nothing, learning_rate=rate)
        return GradientDescent(nothing, learning_rate=rate, momentum=self.momentum)


def in_epochs(
    tracker: Tracker, w: np.ndarray, tolerance: float, schedule: Schedule, rng: np.random.Generator
) -> None:
    """Step after each batch of shuffled examples (5.43), or after all of them (5.41)."""
    objective, count = tracker.objective, len(tracker.objective.data.t)
    batches = math.ceil(count / schedule.batch_size)
    if whiten := schedule.learning_rate is None and _needs_whitening(objective, w):
        change = _whitened_steps(Iterate(objective, w), schedule, batches)
    else:
        change = schedule.optimiser(_plain_rate(objective, w, schedule, batches))._change
    gradient = objective.value_and_gradient(w)[1]
    while True:
        for _ in range(_ROUND if whiten else _ROUND + tracker.steps // 10):
            if batches == 1:
                w = objective.inside(w + change(gradient))
                value, gradient = objective.value_and_gradient(w)
            else:
                cuts = range(schedule.batch_size, count, schedule.batch_size)
                for rows in np.split(rng.permutation(count), cuts):
                    w = objective.inside(w + change(objective.value_and_gradient(w, rows)[1]))
                value = objective.value(w)
            tracker.record(w, value)
        iterate = Iterate(objective, w)
        if iterate.distance <= tolerance:
            return
        if whiten and iterate.is_finite:
            change = _whitened_steps(iterate, schedule, batches)


def _plain_rate(objective: Objective, w: np.ndarray, schedule: Schedule, batches: int) -> float:
    if schedule.learning_rate is not None or schedule.method == "adam":
        return schedule.learning_rate or 0.01
    # The trace bounds the largest curvature, so this is stable at the start.
    trace = float(np.sum(objective.stiffness(w) + objective.decay))
    return math.sqrt(batches) / 2 / trace if 0 < trace < math.inf else 0.01


def _needs_whitening(objective: Objective, w: np.ndarray) -> bool:
    """Whether this is a small linear model whose weights no single rate could suit."""
    if not (objective.is_exact and np.isfinite(root := objective.root(w)).all()):
        return False
    singular = np.linalg.svd(root, compute_uv=False)[: len(Spectrum.of(root).axes)]
    uneven = singular.size > 0 and singular[0] ** 2 > _HOPELESS * singular[-1] ** 2
    return (uneven or objective.is_skewed) and objective.is_linear


def _whitened_steps(
    iterate: Iterate, schedule: Schedule, batches: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The method's steps along axes of equal curvature, at a rate that suits the way to go."""
    assert isinstance(iterate.preconditioner, Spectrum)
    objective, axes = iterate.objective, iterate.preconditioner.unit_steps()
    slopes, reach = iterate.gradient @ axes, 1.0
    while (
        reach > 1e-9
        and objective.value(objective.inside(iterate.w - reach * axes @ slopes))
        > iterate.value + iterate.rounding
    ):
        reach /= 4
    if schedule.method == "adam":
        unit = float(np.abs(slopes).max(initial=0.0)) or 1.0
        optimiser = schedule.optimiser(0.05 * reach / batches)
    else:
        unit, optimiser = (
            1.0,
            schedule.optimiser(0.2 * reach * (1 - schedule.momentum) / (1 if batches == 1 else 2)),
        )
    return lambda gradient: axes @ (unit * optimiser._change(gradient @ axes / unit))
