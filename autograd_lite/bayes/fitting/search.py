"""The search for the precisions alpha and beta, by MacKay's re-estimation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...nn.fitting.objective import Objective
from ..priors import Groups, first_alpha, strongest_alpha, weight_groups
from ..rounds import Round
from .calibration import leave_one_out

# Each start has a factor on beta (or on the prior's variance, if beta is not estimated), the number
# of steps in its first round, and the factor by which one round may change alpha or beta. A strong
# prior suits noisy data. A weak one finds fine detail that the strong one takes for noise.
_STARTS = ((10.0, 5, 100.0), (100.0, 15, 3.0))
_STEPS = 5  # in each later round
_MOST_ROUNDS = 40
_SAMPLE = 1000  # examples
_ALPHA_RANGE = 1e10  # the most that alpha may change by, which keeps an unused group's finite
_LEAST_NOISE = 1e-8  # relative to the targets' standard deviation
_DIFFERENCE = 0.02  # a step in ln(alpha), long enough to average over a ReLU's kinks
_BY_CHANCE = 1.5  # the gain in log evidence that each input's own alpha must exceed


class Search:
    """The search for the alpha of each of `groups` and, if it `finds_beta`, each output's beta.

    With `textbook` every round is at the mode, and the updates are (5.178) to (5.180) alone.
    """

    def __init__(self, base: Objective, groups: Groups, finds_beta: bool, textbook: bool) -> None:
        self.base, self.groups, self.finds_beta = base, groups, finds_beta
        self.strongest = np.inf if textbook else strongest_alpha(base, groups)
        is_gaussian = base.is_least_squares and base.likelihood.is_canonical and base.is_linear
        self.is_exact = textbook or is_gaussian  # whether MacKay's updates need no correction
        # With this many examples there is little overfitting, so the weak start is enough.
        is_many = len(base.data.t) > max(2 * _SAMPLE, 10 * base.model.size) and base.is_costly
        self.is_large = is_many and not (self.is_exact or base.is_parametric)

    def from_weights(self, w: np.ndarray, beta: np.ndarray | None) -> Iterator[Round]:
        """Yield successively better rounds, from each start.

        Giving each input its own alpha always raises a network's evidence a little, by fitting the
        noise. So the inputs share one alpha, unless separate ones raise it by more than chance
        would.
        """
        base, tries, self._best = self.base, [(self.groups, 0.0)], -np.inf
        self.first = Round(base, w, first_alpha(base, w, self.groups), beta)
        if self.groups.inputs and not (base.is_parametric or base.is_linear or self.is_exact):
            shared = weight_groups(base.model, "layer")
            tries = [(shared, 0.0), (self.groups, _BY_CHANCE * self.groups.inputs)]
        for groups, cost in tries:
            for start, limit in self._starts():
                yield from self._rounds(start, groups, limit, cost)

    def _starts(self) -> Iterator[tuple[Round, float]]:
        """Each first round, and the factor by which a later one may change alpha or beta."""
        first, base = self.first, self.base
        for factor, steps, limit in _STARTS[self.is_large : 2 - self.is_exact]:
            alpha = first.alpha if self.finds_beta else first.alpha * 10 / factor
            beta = np.asarray(first.beta) * factor if self.finds_beta else first.beta
            start = replace(first, alpha=np.minimum(alpha, self.strongest), beta=beta)
            if self.is_large:  # take the first steps from random weights on a subsample
                rows = np.random.default_rng(0).permutation(len(base.data.t))
                data = base.data.rows(rows[: max(_SAMPLE, 5 * first.w.size)])
                on_sample = replace(start, base=base.with_prior(0.0, data))
                start = replace(start, w=on_sample.advanced(steps).w)
                steps, limit = _STEPS, 100.0
            yield self._stepped(start, steps), limit

    def resumed(self, start: Round) -> Iterator[Round]:
        """Continue the search after the estimate of the noise has changed."""
        self._best = -np.inf
        return self._rounds(self._stepped(start, _STEPS), self._chosen, _STARTS[1][2], 0.0)

    def _rounds(self, here: Round, groups: Groups, limit: float, cost: float) -> Iterator[Round]:
        """Alternate re-estimation with steps towards the mode, until the evidence stops rising."""
        highest, stale = -np.inf, 0
        least_gain, patience = (5.0, 1) if self.is_large else (0.05, 4)
        for _ in range(500 if self.is_exact else _MOST_ROUNDS):
            score = self._score(here) - cost
            if self.is_exact or score > self._best or self._best == -np.inf:
                self._best, self._chosen = score, groups
                yield here
            stale, highest = 0 if score > highest + least_gain else stale + 1, max(highest, score)
            if score == -np.inf or (
                self.is_settled(here, 1e-6) if self.is_exact else stale == patience
            ):
                return
            here = self._stepped(self.reestimated(here, groups, limit), _STEPS)

    def _score(self, here: Round) -> float:
        """The evidence. A classifier's adds the leave-one-out loss, or it would underfit."""
        if self.base.model.loss != "cross_entropy" or self.is_exact:
            return here.log_evidence
        return here.log_evidence - 2 * leave_one_out(here).min()

    def is_settled(self, here: Round, tolerance: float) -> bool:
        """Whether re-estimation would change nothing, but for groups that it is switching off."""
        new = self.reestimated(here, self.groups, 100.0)
        live = self.groups.total(here.gamma)[self.groups.of_weight] > tolerance
        same_noise = here.beta is None or np.allclose(new.beta, here.beta, tolerance, 0)  # type: ignore[arg-type]
        return same_noise and np.allclose(new.alpha[live], here.alpha[live], tolerance, 0)

    def _stepped(self, here: Round, steps: int) -> Round:
        if self.is_exact or here.objective.is_parametric:
            return here.stepped(1).at_mode(1e-3)
        return here.advanced(steps)

    def reestimated(self, here: Round, groups: Groups, limit: float) -> Round:
        """MacKay's alpha = gamma / |w|^2 (5.178) and 1 / beta = 2E / (N - gamma) (5.180).

        Each changes by at most the factor `limit`.
        """
        first, gamma = self.first, groups.total(here.gamma)
        if not self.is_exact:
            # In full, the correction over-smooths small problems, which do not need it.
            weight = 0.7 * gamma.sum() / (gamma.sum() + 10)
            gamma = np.maximum(gamma + weight * _curvature_response(here, groups), gamma / 4)
        alpha = np.where(gamma > 1e-10, gamma / groups.total(here.w**2), np.inf)[groups.of_weight]
        alpha = _within(_within(alpha, here.alpha, limit), first.alpha, _ALPHA_RANGE)
        alpha = np.minimum(alpha, self.strongest)
        if here.beta is None or first.beta is None or not self.finds_beta:
            return replace(here, alpha=alpha)
        count, used = len(here.leverage), here.leverage.sum(axis=0)
        freedom = count - used * (gamma.sum() / max(used.sum(), 1e-300))
        freedom = np.maximum(freedom, np.maximum(count - used, 1e-10) / 4)
        beta = _within(here.beta * freedom / np.sum(here.residuals**2, axis=0), here.beta, limit)
        return replace(here, alpha=alpha, beta=np.minimum(beta, first.beta / _LEAST_NOISE**2))


def _within(new: np.ndarray, centre: np.ndarray, factor: float) -> np.ndarray:
    return np.clip(new, centre / factor, centre * factor)


def _curvature_response(here: Round, groups: Groups) -> np.ndarray:
    """The part of -d ln|A| / d ln(alpha) that comes from the movement of the mode, by group.

    MacKay's formulas hold the Hessian fixed. But a weaker prior lets a network's weights grow,
    which sharpens its posterior and lowers the evidence. Without this term, which adds to gamma,
    the formulas keep weakening the prior while the evidence falls, and the network overfits.
    """
    response, total = np.zeros(len(groups.names)), here.leverage.sum()
    for group in range(len(response)):
        motion = here.curvature.solve(here.alpha * here.w * (groups.of_weight == group))
        J = here.objective.jacobian(here.objective.clip(here.w + _DIFFERENCE * motion))
        response[group] = 2 * (np.einsum("nw,nw->", J, here.gain) - total) / _DIFFERENCE
    return np.where(np.isfinite(response), response, 0.0)
