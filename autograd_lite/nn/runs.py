"""One start of a fit, from its first weights to a verdict. It may run in another process."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.modes import no_grad
from ..core.value import Value
from .descent import in_epochs, with_line_searches
from .history import History, Stop, Tracker
from .levenberg import levenberg_marquardt
from .objective import Objective
from .optimisers import Adam, GradientDescent, Optimiser
from .threads import single_threaded_scipy

_PROGRESS_DELAY = 2.0  # seconds before a progress bar appears


@dataclass(frozen=True)
class Plan:
    """The checked options of a fit. None stands for a default that depends on the problem."""

    objective: Objective
    held_out: Objective | None
    method: str
    max_steps: int
    patience: int
    tolerance: float | None
    learning_rate: float | None
    momentum: float
    batch_size: int
    progress: bool


@dataclass(frozen=True)
class Outcome:
    """How a start ended. The one with the lowest `score` is kept."""

    score: float = math.inf
    weights: Any = None
    history: Any = None
    converged: bool = False
    message: str = ""
    failure: BaseException | None = field(default=None, compare=False)


def progress_bar(total: int, name: str, wanted: bool) -> Any:
    """A bar that shows itself only if the run turns out to be long."""
    from tqdm import tqdm

    return tqdm(
        total=total,
        desc=name,
        delay=_PROGRESS_DELAY,
        mininterval=0.5,
        leave=False,
        disable=not wanted,
    )


@np.errstate(all="ignore")  # a trial step may overflow, and is then refused
@single_threaded_scipy()
def run_start(plan: Plan, w: np.ndarray, rng: np.random.Generator) -> Outcome:
    """Fit from `w`. An exception comes back with the best weights so far, to be raised later."""
    tracker = Tracker(plan.objective, plan.held_out, plan.max_steps, plan.patience)
    converged, message, failure = False, "", None
    try:
        with progress_bar(plan.max_steps, plan.method, plan.progress) as tracker.bar:
            reason = _optimise(plan, tracker, w, rng)
        if tracker.rows:
            converged, message = _verdict(plan, tracker, reason, w)
    except BaseException as raised:
        failure = raised
    score, _, best = tracker.best
    history: History | None = None if best is None else tracker.history()
    return Outcome(score, best, history, converged, message, failure)


def _tolerances(plan: Plan) -> tuple[float, float]:
    """The distance that a run aims at, and the one that is accepted if it gets no nearer."""
    if plan.tolerance is not None:
        return plan.tolerance, plan.tolerance
    if plan.objective.is_law and plan.objective.is_small:
        return 1e-10, 1e-6
    return 1e-8 if plan.method == "lm" else 1e-6 if plan.objective.is_small else 1e-5, 1e-4


def _optimise(plan: Plan, tracker: Tracker, w: np.ndarray, rng: np.random.Generator) -> str:
    """Run the method, and say why it ended."""
    aim = _tolerances(plan)[0]
    try:
        tracker.record(w, plan.objective.value(w))
        if not np.isfinite(plan.objective.value_and_gradient(w)[1]).all():
            return "no gradient"
        if plan.method == "lm":
            levenberg_marquardt(tracker, w, aim)
            if plan.objective.has_kinks:  # it stops at the first kink, and L-BFGS slides along them
                with_line_searches(tracker, tracker.latest, plan.tolerance or 1e-6, "lbfgs")
        elif plan.method in ("lbfgs", "cg"):
            with_line_searches(tracker, w, aim, plan.method)
        else:
            in_epochs(tracker, w, aim, _optimiser(plan, w), plan.batch_size, rng)
    except Stop as stop:
        return str(stop)
    return "stalled"


def _optimiser(plan: Plan, w: np.ndarray) -> Optimiser:
    nothing = [Value(0.0)]  # a fit applies the changes to its own flat weights
    if plan.method == "adam":
        return Adam(nothing, learning_rate=plan.learning_rate or 0.01)
    rate = plan.learning_rate
    if rate is None:  # the trace bounds the largest curvature, so this is stable at the start
        trace = float(plan.objective.stiffness(w).sum())
        batches = max(1.0, len(plan.objective.data.t) / plan.batch_size)
        rate = math.sqrt(batches) / 2 / trace if 0 < trace < math.inf else 0.01
    return GradientDescent(nothing, learning_rate=rate, momentum=plan.momentum)


def _verdict(plan: Plan, tracker: Tracker, reason: str, start: np.ndarray) -> tuple[bool, str]:
    """Whether the run converged, judged afresh and not by the optimiser, and a message."""
    objective, steps = plan.objective, f"{tracker.steps} steps of {plan.method}"
    _, best_step, w = tracker.best
    first, last = tracker.rows[0][1], tracker.rows[-1][1]
    if reason == "diverged" or last > 2 * first + objective.rounding(first):
        return False, f"It diverged after {steps}. Lower learning_rate, or standardise the data."
    if not objective.is_law and (doubt := _paralysis(objective, w, start)):
        return False, f"After {steps}, {doubt}."
    if plan.held_out is not None and best_step < tracker.steps:
        if best_step == 0:
            return False, (
                f"The validation error did not fall in {steps}, so the starting weights were "
                "kept. Check that both sets are of the same kind, or raise patience."
            )
        return True, f"Stopped early after {steps}: validation was best at step {best_step}."

    accepted = _tolerances(plan)[1]
    distance, exact = objective.distance(w), objective.is_law and objective.is_small
    doubt = _degeneracy(objective, w, start) if exact else ""
    if (distance <= accepted and not doubt) or (exact and objective.is_pinned(w, start, accepted)):
        return True, f"Converged after {steps}."
    if objective.has_kinks and reason == "stalled" and plan.method != "cg":
        return True, f"Converged after {steps}, at a kink: the objective has stopped falling."
    if reason == "no gradient":
        return False, (
            f"The gradient is not finite after {steps}. Start elsewhere, or find the operation by "
            "running ag.grad(nn.error(model, X, t))(model.weights) inside ag.detect_nan()."
        )
    if doubt:
        return False, f"After {steps}, {doubt}. Start nearer the answer, or raise starts."
    short = f"at a relative distance of {distance:.1g} from a minimum (tolerance {accepted:g})"
    if reason == "max_steps":
        remedy = "start nearer the answer" if objective.is_law else "add weight_decay"
        return False, f"It ran out after {steps}, {short}. Raise max_steps, or {remedy}."
    remedy = (
        "Start nearer the answer" if objective.is_law else "Add weight_decay, use nn.standardise"
    )
    return False, (
        f"It stalled after {steps}, {short}: on a plateau, or at a kink. {remedy}, or raise starts."
    )


def _paralysis(objective: Objective, w: np.ndarray, start: np.ndarray) -> str:
    """Why a network's vanishing gradient may not mean a minimum, if there is a reason."""
    net: Any = objective.model
    X, t = objective.data.X, objective.data.t
    for layer in net._weighted[:-1]:
        kernels = [layer._split(weights)[0] for weights in (start, w)]
        if len(kernels[0]) > 1 and not np.ptp(kernels, axis=1).any():
            return "a layer's units are still copies of each other. Start from random weights"
    if len(net._weighted) > 1 and np.ptp(X, axis=0).any() and np.ptp(t, axis=0).any():
        # Weight decay may rightly flatten the output, so then it must have been flat all along.
        with no_grad():
            y = [net._outputs(X, weights) for weights in ((w, start) if objective.decay else (w,))]
        if np.ptp(y, axis=1).max() <= 1e-9 * np.ptp(t, axis=0).max():
            return (
                "the output does not depend on the inputs: the hidden units are saturated or dead. "
                "Use nn.standardise, start from random weights, or raise starts"
            )
    return ""


def _degeneracy(objective: Objective, w: np.ndarray, start: np.ndarray) -> str:
    """Why a law's vanishing gradient may not mean a minimum, if there is a reason."""
    value = objective.value(w)
    if value <= objective.rounding(value):
        return ""
    if idle := np.flatnonzero(~objective.root(w).any(axis=0)).tolist():
        return f"the weights at positions {idle} have no effect on the outputs, and were not fitted"
    rank, nudge = objective.rank(w), np.random.default_rng(0).uniform(0.1, 0.5, w.size)
    if rank < w.size and rank < objective.rank(start + nudge * np.where(start, start, 1.0)):
        return "some weights only cancel or copy each other, as on a saddle or a way to infinity"
    return ""
