"""Rounds of re-estimation: a few of `nn.fitting`'s steps, and what the curvature then says."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np

from ..nn.fitting.descent import Point, QuasiNewton, line_searches, with_line_searches
from ..nn.fitting.history import Stop, Tracker
from ..nn.fitting.levenberg import damped_steps
from ..nn.fitting.linearisation import LawSteps, Linearisation, Local
from .problem import Problem

_MOST_CYCLES = 150


class Round:
    """A problem, and the weights and damping that the search for its mode has reached."""

    temperature = 1.0  # by which the posterior's covariance is to be multiplied

    def __init__(self, problem: Problem, w: np.ndarray, damping: float = 10.0) -> None:
        self.problem, self.w, self.damping = problem, w, damping
        self.objective = problem.objective()
        self._local: Local | None = None

    def under(self, alpha: np.ndarray, beta: np.ndarray | None) -> Round:
        """The same weights, with other precisions."""
        return Round(Problem(self.problem.base, alpha, beta), self.w, self.damping)

    def stepped(self, steps: int) -> Round:
        """After up to so many steps of Levenberg-Marquardt."""
        objective = self.objective
        model_at = LawSteps if objective.is_bounded else Linearisation
        here: Local = (
            self._local if isinstance(self._local, model_at) else model_at(objective, self.w)
        )
        damping, taken = self.damping, 0
        path = damped_steps(here, damping, lambda _, trial: model_at(objective, trial.w))
        for found in islice(path, steps):
            (here, damping), taken = found, taken + 1
        after = Round(self.problem, here.w, damping if taken == steps else min(damping, 1.0))
        after._local = here
        return after

    def at_mode(self, within: float = 0.05) -> Round:
        """Within so many standard errors of the mode.

        Gauss-Newton is quick where residuals are small and slow where they are large. There
        L-BFGS, with that matrix as its frame, learns what it leaves out. So the two take turns.
        """
        here, quick = self, self.objective.is_least_squares or self.objective.is_law
        for _ in range(_MOST_CYCLES):
            start, here = here.objective.value(here.w), here.stepped(10 if quick else 1)
            if not here.objective.is_bounded:
                with suppress(np.linalg.LinAlgError):
                    if here.standard_errors_away() < within:
                        break
                    here = here.searched(30 if quick else 100)
            if start - here.objective.value(here.w) < within**2 / 25:  # a kink keeps its slope
                break
        return here

    def searched(self, steps: int) -> Round:
        """After up to so many steps of L-BFGS, with the whole curvature as its frame."""
        start = Point(self.w, *self.objective.value_and_gradient(self.w))
        path = line_searches(self.objective, start, self.curvature, QuasiNewton(30))
        return Round(self.problem, [start, *islice(path, steps)][-1].w, self.damping)

    def descended(self, steps: int) -> Round:
        """After up to so many steps of L-BFGS in a network's own frame, which forms no matrix."""
        tracker = Tracker(self.objective, None, steps, 1)
        with suppress(Stop):
            tracker.record(self.w, self.objective.value(self.w))
            with_line_searches(tracker, self.w, 1e-3, "lbfgs")
        return Round(self.problem, tracker.latest, self.damping)

    @property
    def curvature(self) -> Linearisation:
        """The Gauss-Newton model, factorised. It raises if rounding swamps the prior."""
        if not isinstance(self._local, Linearisation):
            self._local = Linearisation(self.objective, self.w)
        if not self._local.is_finite:
            raise np.linalg.LinAlgError("The derivatives are not finite.")
        return self._local.factorise()

    def standard_errors_away(self) -> float:
        """The length of Newton's step."""
        local = self.curvature
        return math.sqrt(abs(local.gradient @ local.step(local.r, local.u)))

    @cached_property
    def log_evidence(self) -> float:
        """The evidence, were these weights the mode; -inf if the noise is down to rounding."""
        try:
            local = self.curvature
        except np.linalg.LinAlgError:
            return -math.inf
        return self.problem.log_evidence(local.value, 2 * np.log(np.diag(local.lower)).sum())

    @cached_property
    def _halves(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the Cholesky factor, and B times it on the side where it fits."""
        from scipy.linalg.blas import dtrmm
        from scipy.linalg.lapack import dtrtri

        local = self.curvature
        inverse = dtrtri(local.lower, lower=True)[0]
        return inverse, dtrmm(1.0, inverse, local.B if local.dual else local.B.T, lower=True)

    @property
    def gamma(self) -> np.ndarray:
        """How far the data determine each weight, from 0 to 1. The sum is (5.179)."""
        inverse, half = self._halves
        return np.sum(half**2, axis=0) if self.curvature.dual else 1 - np.sum(inverse**2, axis=0)

    @property
    def leverage(self) -> np.ndarray:
        """How far each target draws its own output after it, from 0 to 1: (K, N)."""
        inverse, half = self._halves
        each = 1 - np.sum(inverse**2, axis=0) if self.curvature.dual else np.sum(half**2, axis=0)
        return each.reshape(-1, len(self.objective.data.t))

    def covariances(self, slopes: np.ndarray) -> np.ndarray:
        """For each example, the covariance (K, K) of the values with these slopes (W, K, N)."""
        (inverse, half), local = self._halves, self.curvature
        g = np.ascontiguousarray(slopes.T) * local.unit
        part = (g.reshape(-1, len(slopes)) @ (half if local.dual else inverse).T).reshape(
            *g.shape[:2], -1
        )
        return g @ g.mT - part @ part.mT if local.dual else part @ part.mT

    def gain(self) -> np.ndarray:
        """`B A^-1`, in the prior's units."""
        from scipy.linalg.blas import dtrmm

        inverse, half = self._halves
        product = dtrmm(1.0, inverse, half, lower=True, trans_a=True)
        return product if self.curvature.dual else product.T
