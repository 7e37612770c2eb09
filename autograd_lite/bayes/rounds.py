"""Rounds of re-estimation: a few of `nn.fitting`'s steps, and what the curvature then says."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np

from ..nn.fitting.convergence import Iterate
from ..nn.fitting.descent import Point, QuasiNewton, line_searches
from ..nn.fitting.levenberg import damped_steps
from ..nn.fitting.objective import Objective
from ..nn.fitting.preconditioners import Cholesky, Spectrum
from .problem import Problem, log_evidence

_MOST_CYCLES = 150


class Round:
    """A problem, and the weights and damping that the search for its mode has reached."""

    def __init__(self, problem: Problem, w: np.ndarray, damping: float = 10.0) -> None:
        self.problem, self.w, self.damping = problem, w, damping

    def under(self, alpha: np.ndarray, beta: np.ndarray | None) -> Round:
        """The same weights, with other precisions."""
        return Round(Problem(self.problem.base, alpha, beta), self.w, self.damping)

    def widened(self, factor: float) -> Round:
        """With the variances of the prior and of Gaussian noise scaled, which keeps the mode."""
        return self.under(self.problem.alpha / factor, self.problem.beta / factor)  # type: ignore[operator, arg-type]

    def moved_to(self, w: np.ndarray, damping: float | None = None) -> Round:
        """The same problem, whose objective may remember its derivatives at these weights."""
        other = Round(self.problem, w, damping or self.damping)
        other.objective = self.objective
        return other

    def stepped(self, steps: int) -> Round:
        """After up to so many steps of Levenberg-Marquardt."""
        here, damping = self.iterate, 1.0
        for found in islice(damped_steps(here, self.damping), steps):
            here, damping = found
        after = self.moved_to(here.w, damping)
        after.iterate = here
        return after

    def searched(self, steps: int) -> Round:
        """After up to so many steps of L-BFGS, with the Gauss-Newton matrix as its preconditioner.

        Gauss-Newton's own steps are costly, and slow where residuals are large. This learns the
        curvature that they leave out.
        """
        end = Point(self.w, self.iterate.value, self.iterate.gradient)
        with suppress(np.linalg.LinAlgError):
            path = line_searches(self.objective, end, self.curvature, QuasiNewton(30))
            end = [end, *islice(path, steps)][-1]
        return self.moved_to(end.w)

    def advanced(self, steps: int) -> Round:
        """Nearer the mode, by about so many steps of Gauss-Newton or their worth of L-BFGS."""
        objective = self.objective
        if objective.is_law or not (objective.is_costly or objective.model.loss == "cross_entropy"):
            return self.stepped(steps)
        return self.stepped(1).searched(6 * steps)

    def at_mode(self, within: float) -> Round:
        """Within so many standard errors of the mode."""
        here = self
        for cycle in range(_MOST_CYCLES):
            before, gradient = here.iterate.value, here.iterate.gradient
            with suppress(np.linalg.LinAlgError):
                if gradient @ here.curvature.solve(gradient) < within**2:
                    break
            here = (
                here.advanced(10).searched(30)
                if cycle and not here.objective.is_costly
                else here.advanced(10)
            )
            if cycle and before - here.iterate.value < within**2 / 25:  # a kink keeps its slope
                break
        return here

    @cached_property
    def objective(self) -> Objective:
        return self.problem.objective()

    @cached_property
    def iterate(self) -> Iterate:
        return Iterate(self.objective, self.w, whole=True)

    @property
    def curvature(self) -> Spectrum | Cholesky:
        """The Gauss-Newton matrix A. Using it raises if rounding swamps the prior."""
        if not isinstance(found := self.iterate.preconditioner, Spectrum | Cholesky):
            raise np.linalg.LinAlgError("The derivatives are not finite.")
        return found

    @cached_property
    def log_evidence(self) -> float:
        """The evidence, were these weights the mode; -inf if the noise is down to rounding."""
        try:
            found = self.curvature.log_determinant()
        except np.linalg.LinAlgError:
            return -math.inf
        return log_evidence(self.objective, self.iterate.value, found)

    @cached_property
    def gain(self) -> np.ndarray:
        """`J A^-1`: how far each target draws each weight."""
        return self.curvature.solve(self.iterate.J)

    @property
    def gamma(self) -> np.ndarray:
        """How far the data determine each weight, from 0 to 1. The sum is (5.179)."""
        return np.einsum("nw,nw->w", self.gain, self.iterate.J)

    @cached_property
    def leverage(self) -> np.ndarray:
        """How far each target draws its own output after it, from 0 to 1: (N, K)."""
        each = np.einsum("nw,nw->n", self.gain, self.iterate.J)
        return np.clip(each, 0, 1 - 1e-9).reshape(-1, len(self.objective.data.t)).T

    def spare(self, root: np.ndarray | None = None) -> np.ndarray:
        """Each target's share of the degrees of freedom, (N, K). `root` is as in `Factors`."""
        data = self.objective.data
        whole = np.ones(data.t.shape) * (1 if data.weight is None else data.weight)
        if data.t.size > 40 * self.w.size:  # each leverage is then too small to matter
            return whole * (1 - self.w.size / data.targets)
        if root is None:
            return whole - self.leverage
        leverage = np.sum((self.objective.linearised(self.w).J @ root) ** 2, axis=1)
        return np.maximum(whole - leverage.reshape(data.t.shape[::-1]).T, 1e-12)

    @cached_property
    def activations(self) -> np.ndarray:
        return self.objective.activations(self.w)

    @property
    def outputs(self) -> np.ndarray:
        return self.objective.likelihood.outputs(self.activations)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each target's, in units of its noise: (N, K)."""
        return self.objective.likelihood.residuals(self.objective.data, self.activations)
