"""The work of `bayes.fit`, which alternates between fitting the weights and finding the noise."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...nn.data import Examples
from ...nn.fitting.objective import Objective
from ...nn.fitting.runs import minimised, usable_start
from ...nn.fitting.training import UNCONVERGED
from ...nn.frames import as_table
from ...nn.models import Model
from ...nn.networks import Network
from ..approximation import TOO_FEW, approximate
from ..posterior import Posterior
from ..priors import relevance, weight_groups
from ..problem import Problem, finite_jacobian
from ..residuals.diagnostics import is_perfect, misfit, near_enough
from ..residuals.noise import Noise, scatter, serial_correlation, uneven_noise
from ..residuals.sandwich import correlated_sandwich
from ..rounds import Round
from ..units import standardise_for_prior, to_users_units
from .calibration import left_out, left_out_factor, sharpened, smoothing_doubt
from .search import Search

_LEVEL = 0.01  # the chance of taking even noise for uneven, or Poisson's counts for overdispersed
_UNSETTLED = (
    "The textbook's updates of alpha and beta did not settle, as is common where a network can "
    "fit the noise. Use a smaller model, or leave updates out."
)
_CORRELATED = (
    "Neighbouring residuals are correlated ({:.2f}), so the model misses something or the noise "
    "is correlated. The error bars were widened as for AR(1) noise. If you know the errors' "
    "covariance, pass it as covariance=."
)


class Alternation:
    """One fit of `model`, which is the caller's own copy."""

    def __init__(self, model: Model, data: Examples, prior: str | None, textbook: bool) -> None:
        if prior is None and (textbook or isinstance(model, Network)):
            prior = "single" if textbook else "layer"
        if isinstance(model, Network):
            standardise_for_prior(model, data)
        self.base, self.prior, self.textbook = Objective(model, data), prior, textbook
        self.known_noise, self.classifies = data.sigma is not None, model.loss == "cross_entropy"
        self.finds_beta = self.base.is_least_squares and not self.known_noise
        self.finds_noise = not (self.known_noise or textbook or self.classifies)
        if self.finds_beta and prior is None and data.t.size <= model.size:
            raise ValueError(TOO_FEW.format(data.t.size))
        variance = data.t.var(axis=0)
        is_flat = variance <= (1e-14 * data.t.mean(axis=0)) ** 2
        self.first_beta = 1 / np.where(is_flat | self.known_noise, 1.0, variance)
        self.search = None
        if prior is not None:
            self.search = Search(self.base, weight_groups(model, prior), self.finds_beta, textbook)
        self.noise: Noise | None = None
        self.notes: list[str] = []

    def rounds(self) -> Iterator[Round]:
        """Ever better fits, of which the last is final."""
        base, search = self.base, self.search
        beta = self.first_beta if base.is_least_squares else None
        # Without a prior only the outputs' proportions matter, and a beta of 1 costs nothing.
        plain = Problem(base, np.zeros(base.model.size), None if beta is None else beta / beta[0])
        self.latest = Round(plain, usable_start(base, base.model.weights))
        finite_jacobian(self.latest.objective, self.latest.w)  # refuses a start outside the domain
        if base.is_law:
            yield from self._follow(self._without_prior(self.latest))
        if search is not None:
            yield from self._follow(search.from_weights(self.latest.w, beta))
        if self.finds_noise:
            yield from self._follow(self._with_noise())
        if search is not None and self.latest.log_evidence > -np.inf:
            found = sharpened(self.latest) if self.classifies and not self.textbook else self.latest
            yield found.at_mode(
                (0.8 if search.is_large else 0.4) * near_enough(base, found.gamma.sum())
            )

    def _follow(self, rounds: Iterator[Round]) -> Iterator[Round]:
        for self.latest in rounds:
            yield self.latest

    def _without_prior(self, start: Round) -> Iterator[Round]:
        outcome = minimised(start.objective, start.w)
        yield start.moved_to(outcome.weights)
        outcome.raise_failure()
        self.notes = [f"{UNCONVERGED} {outcome.message}"] * (not (outcome.converged or self.search))

    def _with_noise(self) -> Iterator[Round]:
        """Find the noise and fit again, until that changes the weighting of the targets no more."""
        for passes_left in reversed(range(6 if self.base.is_law else 3)):
            start, ones = self._under_its_noise(self.latest), np.ones(self.base.data.t.shape)
            before, after = (x.objective.data.scaled(ones) for x in (self.latest, start))
            change = np.log(after / before)
            is_settled = abs(change).mean() < 0.1 if self.search else change.std() < 1e-3
            if is_settled or not passes_left:
                yield start
                return
            yield from (self.search.resumed if self.search else self._without_prior)(start)

    def _under_its_noise(self, here: Round) -> Round:
        """The same weights, under the noise that their residuals show."""
        if self.search is None:
            finite_jacobian(here.objective, here.w)
        elif here.log_evidence == -np.inf:
            return here
        base, (_, alpha, beta), spare = self.base, here.problem, here.spare()
        plain = Round(Problem(base, alpha, None), here.w)
        if beta is None and not scatter(plain, spare)[1].min() < _LEVEL / spare.shape[1]:
            return here
        X, y, fresh = as_table(base.data.X), here.outputs, plain.residuals / np.sqrt(spare)
        fresh[1:] -= serial_correlation(here.residuals, _LEVEL) * fresh[:-1]
        noise = uneven_noise(X, y, fresh, 0 if is_perfect(here) else 0.1 if self.noise else _LEVEL)
        variance = np.sum((plain.residuals / noise.sigma(X, y)) ** 2, axis=0) / spare.sum(axis=0)
        if beta is None:
            noise = noise.times(np.sqrt(variance))
        elif noise.terms or self.noise or not self.search:
            beta = 1 / np.maximum(variance, (1e-16 if self.search else 1e-32) / self.first_beta)
        else:
            return here  # the search has found its beta
        self.noise = noise if noise.terms else None
        if noise.terms:
            sigma = np.maximum(noise.sigma(X, y), 1.0 if beta is None else 0.0)
            base = base.under(0.0, base.data._replace(sigma=sigma))
        return Round(Problem(base, alpha, beta), here.w, here.damping)

    def posterior(self, mode: Round) -> Posterior:
        """The posterior at the final round, with the warnings that are due."""
        base, search, notes, data = self.base, self.search, self.notes, self.base.data
        is_flexible = search is not None and not search.is_exact and mode.log_evidence > -np.inf
        extra = self.noise.parameters if self.noise else 0
        if is_flexible and self.finds_beta:
            mode = mode.widened(left_out_factor(mode))
        if self.noise and self.finds_beta:
            mode = mode.widened(self.noise.optimism(data.t.size))
        post = approximate(mode, data, estimated=self.finds_beta)
        post._student &= not (is_flexible or self.textbook)
        post._weighted, post._noise = self.known_noise, self.noise
        has_hidden_units = is_flexible and not (base.is_law or base.is_linear)
        post.aic += 2 * (extra + (data.t.shape[1] - 1) * self.finds_beta)  # type: ignore[operator]
        if search is not None:
            post._groups = search.groups
            if self.prior == "single":
                post.alpha = float(mode.problem.alpha[0])
            if self.prior == "ard":
                post._relevance = relevance(base.model, data.X, mode.w, search.groups)
            notes += [_UNSETTLED] * (self.textbook and not search.is_settled(mode, 1e-2))
        if is_flexible and self.classifies:
            post._moderation = left_out(mode)[0] / (2 if has_hidden_units else 1)
        if has_hidden_units:
            factor = 4 if self.classifies else 2
            post._smoothing = smoothing_doubt(post._root, mode.problem.alpha, factor)
        if self.known_noise:
            notes += misfit(mode, mode.spare(post._root))
        if not (self.classifies or self.textbook or is_perfect(mode)):
            correlated_sandwich(post, mode, _LEVEL / 2)
            notes += [_CORRELATED.format(post._correlation)] * bool(post._correlation)
        post.warnings = (*notes, *post.warnings)
        to_users_units(post)
        return post
