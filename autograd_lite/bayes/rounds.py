"""One round of a Bayesian fit: weights and precisions, and what the curvature there implies."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from ..nn.fitting.convergence import Iterate
from ..nn.fitting.descent import Point, QuasiNewton, line_searches
from ..nn.fitting.levenberg import damped_steps
from ..nn.fitting.objective import Objective
from ..nn.fitting.preconditioners import Cholesky, Spectrum

_MOST_CYCLES = 150


@dataclass(eq=False)
class Round:
    """The error `base` at the weights `w`, with a Gaussian prior.

    `alpha` (W,) is the prior's precision. `beta` (K,) is the noise's, if the noise is Gaussian.
    `damping` is Levenberg-Marquardt's. A round never changes: `dataclasses.replace` makes another.
    """

    base: Objective
    w: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray | None = None
    damping: float = 10.0

    def widened(self, factor: float) -> Round:
        """Scale the variances of both the prior and the noise, which leaves the mode unchanged."""
        assert self.beta is not None
        return replace(self, alpha=self.alpha / factor, beta=self.beta / factor)

    def moved_to(self, w: np.ndarray) -> Round:
        """The same objective at other weights, where it may have cached its derivatives."""
        other = replace(self, w=w)
        other.objective = self.objective
        return other

    def stepped(self, steps: int) -> Round:
        """The round after at most `steps` steps of Levenberg-Marquardt."""
        here, damping = self.iterate, 1.0
        for found in islice(damped_steps(here, self.damping), steps):
            here, damping = found
        after = self.moved_to(here.w)
        after.iterate, after.damping = here, damping
        return after

    def searched(self, steps: int) -> Round:
        """The round after at most `steps` steps of L-BFGS, preconditioned by Gauss-Newton.

        Gauss-Newton steps are costly, and converge slowly if the residuals are large. L-BFGS learns
        the curvature that they leave out.
        """
        end = Point(self.w, self.iterate.value, self.iterate.gradient)
        with suppress(np.linalg.LinAlgError):
            path = line_searches(self.objective, end, self.curvature, QuasiNewton(30))
            end = [end, *islice(path, steps)][-1]
        return self.moved_to(end.w)

    def advanced(self, steps: int) -> Round:
        """The round after about `steps` steps of Gauss-Newton, or as much work in L-BFGS."""
        objective = self.objective
        if objective.is_parametric or not (
            objective.is_costly or objective.model.loss == "cross_entropy"
        ):
            return self.stepped(steps)
        return self.stepped(1).searched(6 * steps)

    def at_mode(self, within: float) -> Round:
        """Step until the mode is less than `within` standard errors away."""
        here = self
        for cycle in range(_MOST_CYCLES):
            before, gradient = here.iterate.value, here.iterate.gradient
            with suppress(np.linalg.LinAlgError):
                if gradient @ here.curvature.solve(gradient) < within**2:
                    break
            here = here.advanced(10)
            if cycle and not here.objective.is_costly:
                here = here.searched(30)
            if cycle and before - here.iterate.value < within**2 / 25:  # as at a kink
                break
        return here

    @cached_property
    def objective(self) -> Objective:
        """The negative log posterior (5.165, 5.182), apart from its constant."""
        data = self.base.data
        return self.base.with_prior(
            self.alpha, data if self.beta is None else data.with_precision(self.beta)
        )

    @np.errstate(all="ignore")
    def finite_jacobian(self) -> np.ndarray:
        """The objective's `jacobian`. It raises if that or the objective is not finite."""
        objective, w = self.objective, self.w
        is_cached = objective.is_least_squares
        J = objective.linearised(w).J if is_cached else objective.jacobian(w, floored=False)
        if not np.isfinite(objective.value(w) + (flat := J.ravel("K")) @ flat):
            y = self.outputs
            finite = np.isfinite(y).T.ravel() & np.isfinite(J).all(axis=1)
            if objective.model.loss == "poisson":
                finite &= ((y > 0) | (objective.data.t == 0)).T.ravel()
            raise ValueError(
                "The model's output, its derivative or its error is NaN or infinite in row "
                f"{finite.argmin() % len(y)}. Start from weights inside the model's domain, or "
                "drop the row."
            )
        return J

    @property
    def normaliser(self) -> float:
        """The constant part of the log-likelihood, which the error leaves out."""
        data = self.objective.data
        total = -self.base.is_least_squares * data.targets * np.log(2 * np.pi) / 2
        if data.sigma is not None:
            total -= data.total(np.log(data.sigma))
        if data.decorrelation is not None:
            total += np.log(np.diag(data.decorrelation)).sum()
        return float(total)

    def log_evidence_from(self, value: float, log_determinant: float) -> float:
        """ln p(t | alpha, beta) (5.175, 5.183), given the objective's value and ln |A|."""
        return self.normaliser - value - (log_determinant - np.log(self.alpha).sum()) / 2

    @cached_property
    def iterate(self) -> Iterate:
        return Iterate(self.objective, self.w, whole=True)

    @property
    def curvature(self) -> Spectrum | Cholesky:
        """The Gauss-Newton matrix A. Using it raises LinAlgError if it is numerically singular."""
        if not isinstance(found := self.iterate.preconditioner, Spectrum | Cholesky):
            raise np.linalg.LinAlgError("The derivatives are not finite.")
        return found

    @cached_property
    def log_evidence(self) -> float:
        """The log evidence, taking these weights as the mode; or -inf if A is singular."""
        try:
            found = self.curvature.log_determinant()
        except np.linalg.LinAlgError:
            return -math.inf
        return self.log_evidence_from(self.iterate.value, found)

    @cached_property
    def gain(self) -> np.ndarray:
        """`J A^-1`: how much each weight would move for a change in each target."""
        return self.curvature.solve(self.iterate.J)

    @property
    def gamma(self) -> np.ndarray:
        """How well the data determine each weight, from 0 to 1. The sum is (5.179)."""
        return np.einsum("nw,nw->w", self.gain, self.iterate.J)

    @cached_property
    def leverage(self) -> np.ndarray:
        """The diagonal of the hat matrix: each target's influence on its own fit, (N, K)."""
        each = np.einsum("nw,nw->n", self.gain, self.iterate.J)
        return np.clip(each, 0, 1 - 1e-9).reshape(-1, len(self.objective.data.t)).T

    def freedom(self, root: np.ndarray | None = None) -> np.ndarray:
        """Each target's residual degrees of freedom, (N, K). `root` is as in `Factors`."""
        data = self.objective.data
        whole = np.ones(data.t.shape) * (1 if data.weight is None else data.weight)
        if data.t.size > 40 * self.w.size:  # each leverage is then too small to matter
            return whole * (1 - self.w.size / data.targets)
        if root is None:
            return whole - self.leverage
        return np.maximum(whole - np.sum(self.whitened_jacobian(root) ** 2, axis=2).T, 1e-12)

    def whitened_jacobian(self, root: np.ndarray) -> np.ndarray:
        """The Jacobian (K, N, rank) in the coordinates in which A is the identity."""
        return (self.finite_jacobian() @ root).reshape(*self.residuals.T.shape, -1)

    @cached_property
    def activations(self) -> np.ndarray:
        return self.objective.activations(self.w)

    @property
    def outputs(self) -> np.ndarray:
        return self.objective.likelihood.outputs(self.activations)

    @cached_property
    def residuals(self) -> np.ndarray:
        """The residuals in units of their standard deviations, (N, K)."""
        return self.objective.likelihood.residuals(self.objective.data, self.activations)
