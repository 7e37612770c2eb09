"""Priors for a law, whose weights have units of their own and no natural origin."""

from __future__ import annotations

import numpy as np

from ..nn.fitting.runs import minimised
from .priors import Groups
from .problem import Problem
from .rounds import Round


def broad_alpha(problem: Problem, w: np.ndarray, groups: Groups) -> np.ndarray:
    """A prior with room for each weight alone to explain all of the targets."""
    slopes = np.sqrt(np.mean(problem.linearised(w)[1] ** 2, axis=0))
    reach = np.maximum(abs(w), np.divide(1, slopes, out=np.zeros(w.size), where=slopes > 0))
    squares = groups.total(reach**2)
    return 1 / np.where(squares > 0, squares, 1.0)[groups.of_weight]


def unshrunk(first: Problem, w: np.ndarray, groups: Groups) -> Round | None:
    """The maximum-likelihood fit under a prior that barely touches it, if the data allow one."""
    count, base = len(first.base.data.t), first.base
    if not base.is_small or base.data.t.size < w.size + 3:
        return None
    w, converged = minimised(first._replace(alpha=0 * first.alpha).objective(), w, 300)
    error = base.error(w)
    if not converged or (base.model.loss == "cross_entropy" and error < np.log(2)):
        return None  # separable classes have no such fit
    try:
        here = Round(first._replace(alpha=1e-6 * broad_alpha(first, w, groups)), w, 1e-32)
    except ValueError:  # it ended on a bound, where the law has no derivative
        return None
    for _ in range(3 if first.beta is not None else 0):
        assert here.problem.beta is not None and first.beta is not None
        squares = np.sum(here.curvature.r.reshape(-1, count) ** 2, axis=1)
        beta = here.problem.beta * np.maximum(count - here.leverage.sum(axis=1), 1) / squares
        here = here.under(here.problem.alpha, np.minimum(beta, 1e16 * first.beta)).at_mode()
    return here.at_mode()


def checked_against(plain: Round | None, found: Round) -> Round:
    """The `plain` fit, if the prior that was `found` is likely to predict worse; or else that.

    A prior centred on 0 takes the intercept of a line against years for an extravagance, and would
    sooner flatten the line. So where inputs are far from 0, that prior has to prove its worth.
    """
    margin = 2.0 if found.objective.is_skewed else -1.0
    if plain is not None and expected_score(plain) + margin > expected_score(found):
        return plain
    return found


def expected_score(here: Round) -> float:
    """The log-likelihood to be expected of new data: Akaike's, with the term for small samples."""
    if here.log_evidence == -np.inf:
        return -np.inf
    count, gamma = here.objective.data.t.size, here.gamma.sum()
    optimism = gamma * count / max(count - gamma - 1, 1)
    return here.problem.normaliser() - here.objective.error(here.w) - optimism
