"""Measuring how far a point is from a minimum.

Optimisers' own stopping rules depend on the units of the data and of the weights, and often report
a wrong fit as a success. The *distance* used here has no units. It is the square root of the
fraction of the objective that a Gauss-Newton step could still remove.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..networks import Network
from .objective import EPSILON, Objective
from .preconditioners import Cholesky, Diagonal, Layered, Preconditioner, Spectrum, column_sizes


class Iterate:
    """The objective, gradient and curvature at `w`. Weights pushed against a bound are held fixed.

    The preconditioner is the full Gauss-Newton matrix if `whole` is true or that is cheap. With
    `exact`, a network uses its Hessian instead. Otherwise it is an estimate that forms no such
    matrix.
    """

    def __init__(
        self, objective: Objective, w: np.ndarray, *, whole: bool = False, exact: bool = False
    ) -> None:
        self.objective, self.w, model = objective, w, objective.model
        spectral = objective.uses_spectrum or (
            whole and (objective.is_parametric or objective.is_bounded)
        )
        derivatives = objective.linearised if whole or spectral else objective.value_and_gradient
        self.value, gradient = derivatives(w)[:2]
        self.free = objective.free(w, self.value, gradient)
        self.gradient = np.where(self.free, gradient, 0.0)
        self.rounding = objective.rounding(self.value)
        if whole or spectral:
            self.J = objective.linearised(w).J
            self.residuals = objective.residuals(w) if objective.is_least_squares else None
            self.root = np.where(self.free, objective.root(w), 0.0) if spectral else self.J
            diagonal = np.einsum("nw,nw->w", self.root, self.root)
        else:
            diagonal = np.where(self.free, objective.curvature_diagonal(w), 0.0)
        self.is_finite = math.isfinite(diagonal.sum() + self.gradient.sum())
        decay = self.free * objective.decay * (not spectral)
        self.by_weight = Diagonal(diagonal + decay)
        self.preconditioner: Preconditioner = self.by_weight
        if not self.is_finite:
            return
        if spectral:
            self.preconditioner = Spectrum.of(self.root)
            self.rounding = _rounding_at(objective, w, self.value, column_sizes(self.root))
        elif whole:
            self.preconditioner = Cholesky(self.J, decay, objective.hessian(w) if exact else None)
        elif isinstance(model, Network):
            self.preconditioner = Layered(model, objective.data.X, w, diagonal, decay)

    @cached_property
    def distance(self) -> float:
        """How far away the minimum is."""
        return self.distance_for(self.value, self.gradient)

    @cached_property
    def step_distance(self) -> float:
        """The distance at which Levenberg-Marquardt stops.

        With a `Spectrum` it ignores rounding errors, since steps can still improve the last digits.
        A network's full matrix predicts gains that steps do not achieve, so its diagonal is used.
        """
        if not isinstance(self.preconditioner, Spectrum):
            return self._distance(self.by_weight, self.value, self.gradient)
        removable = 0.5 * self.gradient @ self.preconditioner.solve(self.gradient)
        return distance(self.objective, self.value, removable)

    def distance_for(self, value: float, gradient: np.ndarray) -> float:
        """The distance of a nearby point, using the curvature at this one."""
        return max(
            self._distance(x, value, gradient) for x in (self.preconditioner, self.by_weight)
        )

    def _distance(
        self, preconditioner: Preconditioner, value: float, gradient: np.ndarray
    ) -> float:
        unopposed = gradient[self.by_weight.curvatures == 0].any()
        removable = 0.5 * gradient @ preconditioner.solve(gradient) if self.is_finite else math.inf
        return distance(self.objective, value, math.inf if unopposed else removable - self.rounding)

    def proven_distance(self) -> float:
        """The distance, using the decrease that a step achieves in place of the predicted one.

        This matters only for a network, whose preconditioner may underestimate the curvature.
        """
        if not isinstance(self.preconditioner, Layered):
            return self.distance
        step = self.preconditioner.solve(self.gradient)
        lowest = min(self.objective.value(self.w - step / 4**i) for i in range(10))
        achieved = distance(self.objective, self.value, self.value - lowest - self.rounding)
        return min(
            self.distance, max(achieved, self._distance(self.by_weight, self.value, self.gradient))
        )


def distance(objective: Objective, value: float, removable: float) -> float:
    """The distance, from the part of the objective that could be removed."""
    found = _root_ratio(removable, abs(value))
    if objective.uses_spectrum and objective.likelihood.takes_sigma:
        return found
    # If the weights can grow without limit, an error near 0 counts as converged.
    return min(found, _root_ratio(abs(value), objective.baseline)) if objective.baseline else found


def _root_ratio(part: float, whole: float) -> float:
    if part <= 0:
        return 0.0
    return math.sqrt(part / whole) if 0 < whole < math.inf and part < math.inf else math.inf


def _rounding_at(objective: Objective, w: np.ndarray, value: float, effects: np.ndarray) -> float:
    """`objective.rounding`, allowing for large terms that cancel, as w0 + w1 x does for years."""
    terms = float(effects @ np.abs(w))
    cap = 1e-4 * math.sqrt(abs(value)) / EPSILON
    # Without the cap, the rounding errors of diverging weights would hide the gradient.
    trusted = (
        terms <= cap or EPSILON * terms < objective.rounding(0.0) ** 0.5 or objective.is_linear
    )
    return objective.rounding(value, terms if trusted else cap)
