"""The loop of `bayes.fit`, which alternates between fitting the weights and the noise."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...nn.data import Examples
from ...nn.fitting.objective import Objective
from ...nn.fitting.runs import minimised, usable_start
from ...nn.fitting.training import UNCONVERGED, ConvergenceWarning
from ...nn.frames import as_table
from ...nn.models import Model
from ...nn.networks import Network
from ..approximation import TOO_FEW, approximate
from ..posterior import Posterior
from ..priors import relevance, weight_groups
from ..residuals.diagnostics import is_perfect, misfit_warning, near_enough
from ..residuals.noise import Noise, dispersion_test, serial_correlation, uneven_noise
from ..residuals.sandwich import correlated_sandwich
from ..rounds import Round
from ..units import standardise_for_prior, to_users_units
from .calibration import moderation, sharpened, variance_factor
from .search import Search

_LEVEL = 0.01  # the significance level of the tests for varying noise and for overdispersion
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
        self.notes: list[str | Warning] = []

    def rounds(self) -> Iterator[Round]:
        """Yield successively better fits. The last one is final."""
        base, search = self.base, self.search
        beta = self.first_beta if base.is_least_squares else None
        # Without a prior only the ratios of the betas matter, and a beta of 1 saves work.
        w, ratios = usable_start(base, base.model.weights), None if beta is None else beta / beta[0]
        self.latest = Round(base, w, np.zeros(w.size), ratios)
        self.latest.finite_jacobian()  # refuses a start outside the model's domain
        if base.is_parametric:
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
        warning = ConvergenceWarning(f"{UNCONVERGED} {outcome.message}")
        self.notes = [] if outcome.converged or self.search else [warning]

    def _with_noise(self) -> Iterator[Round]:
        """Estimate the noise and fit again, until the weighting of the targets settles."""
        for passes_left in reversed(range(6 if self.base.is_parametric else 3)):
            start, ones = self._with_estimated_noise(self.latest), np.ones(self.base.data.t.shape)
            before, after = (x.objective.data.scaled(ones) for x in (self.latest, start))
            change = np.log(after / before)
            is_settled = abs(change).mean() < 0.1 if self.search else change.std() < 1e-3
            if is_settled or (self.search and not passes_left):  # `rounds` then finds its mode
                yield start
                return
            yield from (self.search.resumed if self.search else self._without_prior)(start)

    def _with_estimated_noise(self, here: Round) -> Round:
        """The same weights, with the noise that is estimated from their residuals."""
        if self.search is None:
            here.finite_jacobian()
        elif here.log_evidence == -np.inf:
            return here
        base, beta, freedom = self.base, here.beta, here.freedom()
        plain = Round(base, here.w, here.alpha)
        level = _LEVEL / freedom.shape[1]
        if beta is None and not dispersion_test(plain, freedom)[1].min() < level:
            return here
        X, y, innovations = as_table(base.data.X), here.outputs, plain.residuals / np.sqrt(freedom)
        innovations[1:] -= serial_correlation(here.residuals, _LEVEL) * innovations[:-1]
        level = 0 if is_perfect(here) else 0.1 if self.noise else _LEVEL
        noise = uneven_noise(X, y, innovations, level)
        variance = np.sum((plain.residuals / noise.sigma(X, y)) ** 2, axis=0) / freedom.sum(axis=0)
        if beta is None:
            noise = noise.times(np.sqrt(variance))
        elif noise.terms or self.noise or not self.search:
            beta = 1 / np.maximum(variance, (1e-16 if self.search else 1e-32) / self.first_beta)
        else:
            return here  # the search has found its beta
        self.noise = noise if noise.terms else None
        if noise.terms:
            sigma = np.maximum(noise.sigma(X, y), 1.0 if beta is None else 0.0)
            base = base.with_prior(0.0, base.data._replace(sigma=sigma))
        return replace(here, base=base, beta=beta)

    def posterior(self, mode: Round) -> tuple[Posterior, list[str | Warning]]:
        """The posterior at the final round, and the warnings that come before its own."""
        base, search, notes, data = self.base, self.search, self.notes, self.base.data
        is_flexible = search is not None and not search.is_exact and mode.log_evidence > -np.inf
        extra = self.noise.parameters if self.noise else 0
        if is_flexible and self.finds_beta:
            mode = mode.widened(variance_factor(mode))
        if self.noise and self.finds_beta:
            mode = mode.widened(self.noise.optimism(data.t.size))
        post, off_the_mode = approximate(mode, data, estimated=self.finds_beta)
        post._student &= not (is_flexible or self.textbook)
        post._weighted, post._noise = self.known_noise, self.noise
        post._has_hidden_units = is_flexible and not (base.is_parametric or base.is_linear)
        post.aic += 2 * (extra + (data.t.shape[1] - 1) * self.finds_beta)  # type: ignore[operator]
        if search is not None:
            post._groups = search.groups
            if self.prior == "single":
                post.alpha = float(mode.alpha[0])
            if self.prior == "ard":
                post._relevance = relevance(base.model, data.X, mode.w, search.groups)
            if self.textbook and not search.is_settled(mode, 1e-2):
                notes.append(_UNSETTLED)
        if is_flexible and self.classifies:
            post._moderation = moderation(mode, post._has_hidden_units)
        if self.known_noise:
            notes += misfit_warning(mode, mode.freedom(post._root))
        if not (self.classifies or self.textbook or is_perfect(mode)):
            correlated_sandwich(post, mode, _LEVEL / 2)
        if post._correlation:
            notes.append(_CORRELATED.format(post._correlation))
        to_users_units(post)
        return post, [*notes, *off_the_mode]
