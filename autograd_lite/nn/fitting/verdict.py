"""Deciding whether a run converged, by tests at its best weights and not by the optimiser."""

from __future__ import annotations

import numpy as np

from ...core.support.modes import no_grad
from ..networks import Network
from .convergence import Iterate
from .history import Tracker
from .objective import Objective
from .preconditioners import Spectrum


def verdict(tracker: Tracker, reason: str, accepted: float) -> tuple[bool, str]:
    """Whether the distance is within `accepted`, and a message. `reason` is why the run ended."""
    objective, method = tracker.objective, tracker.plan.method
    steps = f"{tracker.steps} steps (method={method!r})"
    (_, best_step, w), start = tracker.best, tracker.path[0]
    first, last = tracker.rows[0][1], tracker.rows[-1][1]
    if reason == "diverged" or last > first + abs(first) + objective.rounding(first):
        return False, f"It diverged after {steps}. Lower learning_rate, or standardise the data."
    net, is_parametric = objective.model, objective.is_parametric
    if isinstance(net, Network) and (problem := _network_problem(objective, net, w, start)):
        return False, f"After {steps}, {problem}."
    if tracker.held_out is not None and best_step < tracker.steps:
        if best_step == 0:
            return False, (
                f"The validation error did not fall in {steps}, so the starting weights were "
                "kept. Check that both sets are of the same kind, or raise patience."
            )
        return True, f"Stopped early after {steps}: validation was best at step {best_step}."
    if reason == "settled":
        return False, (
            f"Stopped after {steps}, near a minimum but not at it: the objective has nearly "
            "stopped falling. To go on, give a tolerance such as 1e-4."
        )

    iterate, is_inspected = Iterate(objective, w), is_parametric and objective.uses_spectrum
    distance = iterate.distance if iterate.distance <= accepted else iterate.proven_distance()
    problem = _parameter_problem(iterate, start) if is_inspected and iterate.is_finite else ""
    if (distance <= accepted and not problem) or (
        is_inspected and _hessian_shows_minimum(iterate, start, accepted)
    ):
        return True, f"Converged after {steps}."
    if objective.has_kinks and reason == "stalled" and method != "cg" and not problem:
        return True, f"Converged after {steps}, at a kink: the objective has stopped falling."
    if is_inspected and reason == "stalled" and not problem and _is_within_accuracy(iterate, start):
        return True, f"Converged after {steps}, as closely as the function's own accuracy allows."
    if reason == "no gradient":
        return False, (
            f"The gradient is not finite after {steps}. Start elsewhere, or find the operation by "
            "running ag.grad(nn.error(model, X, t))(model.weights) inside ag.detect_nan()."
        )
    if problem:
        return False, f"After {steps}, {problem}. Start nearer the answer, or raise starts."
    short = f"at a relative distance of {distance:.1g} from a minimum (tolerance {accepted:g})"
    if reason == "max_steps":
        remedy = "start nearer the answer" if is_parametric else "add weight_decay"
        if objective.is_badly_scaled:
            remedy = "centre and scale X" if is_parametric else "use nn.standardise"
        return False, f"It reached its limit of {steps}, {short}. Raise max_steps, or {remedy}."
    remedy = "Start nearer the answer" if is_parametric else "Add weight_decay, use nn.standardise"
    return False, (
        f"It stalled after {steps}, {short}: on a plateau, or at a kink. {remedy}, or raise starts."
    )


def _network_problem(objective: Objective, net: Network, w: np.ndarray, start: np.ndarray) -> str:
    """Why a network's zero gradient may not mean a minimum, or "" if it does."""
    X, t = objective.data.X, objective.data.t
    for layer in net._weighted[:-1]:
        kernels = [layer._split(weights)[0] for weights in (start, w)]
        if len(kernels[0]) > 1 and not np.ptp(kernels, axis=1).any():
            return "a layer's units are still copies of each other. Start from random weights"
    if len(net._weighted) > 1 and np.ptp(X, axis=0).any() and np.ptp(t, axis=0).any():
        # A regulariser may rightly flatten the output, so then check the start too.
        regularised = np.any(objective.decay) or objective.penalty is not None
        with no_grad():
            y = [net._outputs(X, weights) for weights in ((w, start) if regularised else (w,))]
        if np.ptp(y, axis=1).max() <= 1e-9 * np.ptp(t, axis=0).max():
            return (
                "the output does not depend on the inputs: the hidden units are saturated or dead. "
                "Use nn.standardise, start from random weights, or raise starts"
            )
    return ""


def _parameter_problem(iterate: Iterate, start: np.ndarray) -> str:
    """Why a parametric model's zero gradient may not mean a minimum, or "" if it does."""
    objective, free = iterate.objective, iterate.free
    if abs(iterate.value) <= iterate.rounding:
        return ""
    if (idle := np.flatnonzero(free & (iterate.by_weight.curvatures == 0))).size:
        names = ", ".join(objective.model._labels[i] for i in idle)
        return f"the parameters {names} have no effect on the outputs, and were not fitted"
    assert isinstance(iterate.preconditioner, Spectrum)
    if (rank := len(iterate.preconditioner.axes)) < free.sum():
        root = np.where(free, objective.root(objective.perturbed(start)), 0.0)
        if np.isfinite(root).all() and rank < len(Spectrum.of(root).axes):
            return (
                "some parameters cancel or duplicate each other, so this may be a saddle point, or "
                "they may be diverging"
            )
    return ""


def _is_within_accuracy(iterate: Iterate, start: np.ndarray) -> bool:
    """Whether the remaining step is smaller than the function's own errors, such as a solver's.

    The objective's values then disagree with its gradient along that step.
    """
    objective, w = iterate.objective, iterate.w
    step = iterate.preconditioner.solve(iterate.gradient)
    if iterate.distance > 1e-2 or np.any(abs(step) > 1e-3 * np.maximum(abs(w), abs(start))):
        return False
    ahead, behind = (objective.value(objective.clip(w + sign * step)) for sign in (1, -1))
    return bool(0.5 < abs((ahead - behind) / (2 * iterate.gradient @ step) - 1) < np.inf)


def _hessian_shows_minimum(iterate: Iterate, start: np.ndarray, tolerance: float) -> bool:
    """Whether the exact Hessian shows a minimum, as it may where the Jacobian is singular."""
    objective, w, free = iterate.objective, iterate.w, iterate.free
    try:
        H = (objective.hessian(w) + objective.decay * np.eye(w.size))[np.ix_(free, free)]
    except (TypeError, NotImplementedError):  # the function may have only first derivatives
        return False
    scale = np.sqrt(np.diag(H))
    H = H / scale / scale[:, None]
    if not np.isfinite(H).all() or np.linalg.eigvalsh(H).min(initial=1.0) < 1e-10:
        return False
    step = np.linalg.solve(H, iterate.gradient[free] / scale) / scale
    return bool(np.all(abs(step) <= tolerance * np.maximum(abs(w), abs(start))[free]))
