"""Fitting by gradient descent and Adam: fixed steps, on all the examples or on batches."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...core.value import Value
from ..optimisers import Adam, GradientDescent, Optimiser
from .convergence import Iterate
from .history import Plan, Tracker
from .objective import Objective
from .preconditioners import Spectrum

_EPOCHS_PER_TEST = 30  # between tests of convergence, at first
_MAX_CONDITION = 1e3  # above this condition number, plain steps would take too long


def _optimiser(plan: Plan, rate: float) -> Optimiser:
    nothing = [Value(0.0)]  # a fit applies the changes to its own flat weights
    if plan.method == "adam":
        return Adam(nothing, learning_rate=rate)
    return GradientDescent(nothing, learning_rate=rate, momentum=plan.momentum)


def in_epochs(tracker: Tracker, w: np.ndarray, tolerance: float, rng: np.random.Generator) -> None:
    """Step after each batch of shuffled examples (5.43), or after all of them (5.41)."""
    plan, objective, count = tracker.plan, tracker.objective, len(tracker.objective.data.t)
    batches = math.ceil(count / plan.batch_size)
    if whiten := plan.learning_rate is None and _needs_whitening(objective, w):
        change = _whitened_steps(Iterate(objective, w), plan, batches)
    else:
        change = _optimiser(plan, _plain_rate(plan, w, batches))._change
    gradient = objective.value_and_gradient(w)[1]
    while True:
        for _ in range(_EPOCHS_PER_TEST if whiten else _EPOCHS_PER_TEST + tracker.steps // 10):
            if batches == 1:
                w = objective.clip(w + change(gradient))
                value, gradient = objective.value_and_gradient(w)
            else:
                cuts = range(plan.batch_size, count, plan.batch_size)
                for rows in np.split(rng.permutation(count), cuts):
                    w = objective.clip(w + change(objective.value_and_gradient(w, rows)[1]))
                value = objective.value(w)
            tracker.record(w, value)
        iterate = Iterate(objective, w)
        if iterate.distance <= tolerance:
            return
        if whiten and iterate.is_finite:
            change = _whitened_steps(iterate, plan, batches)


def _plain_rate(plan: Plan, w: np.ndarray, batches: int) -> float:
    if plan.learning_rate is not None or plan.method == "adam":
        return plan.learning_rate or 0.01
    # The trace bounds the largest curvature, so this is stable at the start.
    trace = float(np.sum(plan.objective.curvature_diagonal(w) + plan.objective.decay))
    return math.sqrt(batches) / 2 / trace if 0 < trace < math.inf else 0.01


def _needs_whitening(objective: Objective, w: np.ndarray) -> bool:
    """Whether this is a small linear model whose weights no single rate could suit."""
    if not (objective.uses_spectrum and np.isfinite(root := objective.root(w)).all()):
        return False
    singular = np.linalg.svd(root, compute_uv=False)[: len(Spectrum.of(root).axes)]
    is_ill_conditioned = singular.size > 0 and singular[0] ** 2 > _MAX_CONDITION * singular[-1] ** 2
    return (is_ill_conditioned or objective.is_badly_scaled) and objective.is_linear


def _whitened_steps(
    iterate: Iterate, plan: Plan, batches: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The method's steps in coordinates of equal curvature, at a rate found by backtracking."""
    assert isinstance(iterate.preconditioner, Spectrum)
    objective, axes = iterate.objective, iterate.preconditioner.unit_steps()
    gradient, length = iterate.gradient @ axes, 1.0
    while (
        length > 1e-9
        and objective.value(objective.clip(iterate.w - length * axes @ gradient))
        > iterate.value + iterate.rounding
    ):
        length /= 4
    if plan.method == "adam":
        unit = float(np.abs(gradient).max(initial=0.0)) or 1.0
        rate = 0.05 * length / batches
    else:
        unit, rate = 1.0, 0.2 * length * (1 - plan.momentum) / min(batches, 2)
    optimiser = _optimiser(plan, rate)
    return lambda gradient: axes @ (unit * optimiser._change(gradient @ axes / unit))
