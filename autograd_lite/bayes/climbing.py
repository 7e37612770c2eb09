"""Climbing the evidence by re-estimating alpha and beta. Each search yields its best so far."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .priors import Groups, weight_groups
from .problem import Problem
from .rounds import Round

# Where the search starts: beta times the targets' variance, the steps in the first round, and the
# factor by which one round may change alpha or beta. A stiff start suits noisy data, and a supple
# one finds fine detail that the other takes for noise.
_STARTS = ((10.0, 5, 100.0), (100.0, 15, 3.0))
_STEPS = 5  # in each later round
_MOST_ROUNDS = 40
_PATIENCE = 4  # rounds without a gain in the evidence
_ALPHA_RANGE = 1e10  # either way from its start, which keeps an unused group's finite
_LEAST_NOISE = 1e-8  # as a share of the targets' spread
_NUDGE = 0.02  # in ln(alpha): long for a finite difference, so that it averages over a ReLU's jumps
_BY_CHANCE = 1.5  # the gain in log evidence that each input's own alpha must exceed
_NO_DAMPING = 1e-32


def climb(first: Problem, w: np.ndarray, groups: Groups) -> Iterator[Round]:
    """Rounds of rising evidence, and then the best one's mode.

    An alpha for each input can always raise a network's evidence a little, by fitting the noise.
    So the inputs share one, unless their own raise it by more than chance would.
    """
    if not groups.inputs or first.base.is_law or first.base.is_linear:
        yield from _climb(first, w, groups)
        return
    for shared in _climb(first, w, weight_groups(first.base.model, "layer")):
        yield shared
    apart = False
    for found in _climb(first, w, groups):
        if apart := apart or found.log_evidence > shared.log_evidence + _BY_CHANCE * groups.inputs:
            yield found


def _climb(first: Problem, w: np.ndarray, groups: Groups) -> Iterator[Round]:
    exact, best = is_quadratic(first), None
    for sharpness, steps, limit in [(100.0, 1, _ALPHA_RANGE)] if exact else _STARTS:
        start = Round(first, w, _NO_DAMPING if exact else 10.0)
        if first.beta is None:
            start = start.under(first.alpha * 10 / sharpness, None)
        else:
            start = start.under(first.alpha, first.beta * sharpness)
        for found in _rounds(first, start.stepped(steps), groups, limit):
            if best is None or found.log_evidence > best.log_evidence:
                yield (best := found)
    assert best is not None
    yield best.at_mode()


def is_quadratic(problem: Problem) -> bool:
    """Whether the posterior is exactly Gaussian."""
    base = problem.base
    return base.is_least_squares and base.likelihood.is_canonical and base.is_linear


def _rounds(first: Problem, here: Round, groups: Groups, limit: float) -> Iterator[Round]:
    """Alternate re-estimation with steps towards the mode, until the evidence stops rising."""
    exact, highest, stale = is_quadratic(first), -np.inf, 0
    for _ in range(1000 if exact else _MOST_ROUNDS):
        yield here
        stale = 0 if here.log_evidence > highest + (1e-12 if exact else 0.05) else stale + 1
        highest = max(highest, here.log_evidence)
        if stale == _PATIENCE or here.log_evidence == -np.inf:
            return
        gamma = groups.total(here.gamma)
        if not exact:
            # In full, the correction over-smooths small problems, which do not need it.
            weight = 0.7 * gamma.sum() / (gamma.sum() + 10)
            gamma = np.maximum(gamma + weight * _curvature_response(here, groups), gamma / 4)
        here = reestimated(first, here, groups, gamma, limit).stepped(1 if exact else _STEPS)


def reestimated(
    first: Problem, here: Round, groups: Groups, gamma: np.ndarray, limit: float
) -> Round:
    """MacKay's alpha = gamma / |w|^2 (5.178) and 1 / beta = 2E / (N - gamma) (5.180).

    Each changes by at most the factor `limit`. `gamma` has what each group is charged.
    """
    old = here.problem
    alpha = np.where(gamma > 1e-10, gamma / groups.total(here.w**2), np.inf)[groups.of_weight]
    alpha = _within(_within(alpha, old.alpha, limit), first.alpha, _ALPHA_RANGE)
    if old.beta is None or first.beta is None:
        return here.under(alpha, None)
    count, used = here.leverage.shape[1], here.leverage.sum(axis=1)
    spare = count - used * (gamma.sum() / max(used.sum(), 1e-300))
    spare = np.maximum(spare, np.maximum(count - used, 1e-10) / 4)
    beta = old.beta * spare / np.sum(here.curvature.r.reshape(-1, count) ** 2, axis=1)
    return here.under(
        alpha, np.minimum(_within(beta, old.beta, limit), first.beta / _LEAST_NOISE**2)
    )


def _within(new: np.ndarray, old: np.ndarray, factor: float) -> np.ndarray:
    return np.clip(new, old / factor, old * factor)


def _curvature_response(here: Round, groups: Groups) -> np.ndarray:
    """The part of -d ln|A| / d ln(alpha) that comes from the mode's moving, for each group.

    MacKay's formulas hold the Hessian fixed. But a weaker prior lets a network's weights grow,
    which sharpens its posterior and costs evidence. Blind to that, the formulas go on weakening the
    prior while the evidence falls, and the network fits the noise. The term adds to gamma.
    """
    local, gain, response = here.curvature, here.gain(), np.zeros(len(groups.names))
    for group in range(len(response)):
        motion = local.solve(here.problem.alpha * here.w * (groups.of_weight == group))
        moved = here.objective.inside(here.w + _NUDGE * motion)
        change = here.objective.jacobian(moved) * local.unit - local.B
        response[group] = 2 * np.einsum("nw,nw->", change, gain) / _NUDGE
    return np.where(np.isfinite(response), response, 0.0)


def textbook(first: Problem, here: Round, groups: Groups) -> Iterator[Round]:
    """Alternate finding the mode with (5.178) to (5.180), until they hold there."""
    for _ in range(500):
        here = here.at_mode(1e-3)
        yield here
        if here.log_evidence == -np.inf or is_settled(first, here, groups, 1e-6):
            return
        here = reestimated(first, here, groups, groups.total(here.gamma), 100.0)


def is_settled(first: Problem, here: Round, groups: Groups, tolerance: float) -> bool:
    """Whether re-estimation would change nothing, but for groups that it is switching off."""
    gamma = groups.total(here.gamma)
    old, new = here.problem, reestimated(first, here, groups, gamma, 100.0).problem
    live = gamma[groups.of_weight] > tolerance
    same_noise = old.beta is None or np.allclose(new.beta, old.beta, tolerance, 0)  # type: ignore[arg-type]
    return same_noise and np.allclose(new.alpha[live], old.alpha[live], tolerance, 0)


def widened(mode: Round) -> Round:
    """With alpha and beta divided by one factor, so that 95% intervals are honest.

    They must hold 95% of the linearised model's leave-one-out errors, and be no narrower than
    Student's, since beta is an estimate. The mode stays where it is.
    """
    from scipy.special import ndtri, stdtrit

    if mode.problem.beta is None or is_quadratic(mode.problem) or mode.log_evidence == -np.inf:
        return mode
    leverage = mode.leverage.ravel()
    count = len(leverage)
    errors = abs(mode.curvature.r) / np.sqrt(np.maximum(1 - leverage, 1e-12))
    left_out = np.quantile(errors, min(0.95 * (count + 1) / count, 1))
    student = stdtrit(max(count - leverage.sum(), 1), 0.975)
    factor = float(max(left_out, student) / ndtri(0.975)) ** 2
    return mode.under(mode.problem.alpha / factor, mode.problem.beta / factor)
