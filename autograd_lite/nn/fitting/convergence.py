"""How far a point is from a minimum.

Optimisers' own stopping rules depend on the units of the data and of the weights, and often call a
wrong fit a success. The *distance* here has no units: it is the square root of the share of the
objective that a Gauss-Newton step could still remove.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..networks import Network
from .objective import EPSILON, Objective
from .preconditioners import Cholesky, Diagonal, Layered, Preconditioner, Spectrum, column_sizes


class Iterate:
    """What the slope and the curvature say at `w`. Weights pressed against a bound are held.

    The preconditioner is the `whole` Gauss-Newton matrix if that is asked for or cheap, and with
    `exact` a network's Hessian. Otherwise it is an estimate that forms no such matrix.
    """

    def __init__(
        self, objective: Objective, w: np.ndarray, *, whole: bool = False, exact: bool = False
    ) -> None:
        self.objective, self.w, model = objective, w, objective.model
        spectral = objective.is_exact or (whole and (objective.is_law or objective.is_bounded))
        derivatives = objective.linearised if whole or spectral else objective.value_and_gradient
        self.value, slope = derivatives(w)[:2]
        self.free = objective.free(w, self.value, slope)
        self.gradient = np.where(self.free, slope, 0.0)
        self.rounding = objective.rounding(self.value)
        if whole or spectral:
            self.J = objective.linearised(w).J
            self.residuals = objective.residuals(w) if objective.is_least_squares else None
            self.root = np.where(self.free, objective.root(w), 0.0) if spectral else self.J
            stiffness = np.einsum("nw,nw->w", self.root, self.root)
        else:
            stiffness = np.where(self.free, objective.stiffness(w), 0.0)
        self.is_finite = math.isfinite(stiffness.sum() + self.gradient.sum())
        decay = self.free * objective.decay * (not spectral)
        self.by_weight = Diagonal(stiffness + decay)
        self.preconditioner: Preconditioner = self.by_weight
        if not self.is_finite:
            return
        if spectral:
            self.preconditioner = Spectrum.of(self.root)
            self.rounding = _rounding_at(objective, w, self.value, column_sizes(self.root))
        elif whole:
            self.preconditioner = Cholesky(self.J, decay, objective.hessian(w) if exact else None)
        elif isinstance(model, Network):
            self.preconditioner = Layered(model, objective.data.X, w, stiffness, decay)

    @cached_property
    def distance(self) -> float:
        """How far away the minimum is."""
        return self.distance_for(self.value, self.gradient)

    @cached_property
    def step_distance(self) -> float:
        """The distance that damped steps aim at. With a spectrum they can go on below rounding.

        A network's whole matrix promises gains along directions in which the error curves up.
        """
        if not isinstance(self.preconditioner, Spectrum):
            return self._distance(self.by_weight, self.value, self.gradient)
        removable = 0.5 * self.gradient @ self.preconditioner.solve(self.gradient)
        return distance(self.objective, self.value, removable)

    def distance_for(self, value: float, gradient: np.ndarray) -> float:
        """The distance of a point near enough to share this curvature."""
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
        """The distance, with a network's promised gain replaced by the one that a step achieves.

        Its preconditioner may promise gains along directions in which the error itself curves up at
        once.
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
    found = _share(removable, abs(value))
    if objective.is_exact and objective.likelihood.takes_sigma:
        return found
    # Where the weights may grow for ever, an error near 0 is near its minimum whatever the slope.
    return min(found, _share(abs(value), objective.baseline)) if objective.baseline else found


def _share(part: float, whole: float) -> float:
    if part <= 0:
        return 0.0
    return math.sqrt(part / whole) if 0 < whole < math.inf and part < math.inf else math.inf


def _rounding_at(objective: Objective, w: np.ndarray, value: float, effects: np.ndarray) -> float:
    """`objective.rounding`, allowing for large terms that cancel, as w0 + w1 x does for years."""
    terms = float(effects @ np.abs(w))
    most = 1e-4 * math.sqrt(abs(value)) / EPSILON
    # Otherwise weights that run off to infinity would hide the slope behind their own rounding.
    trusted = (
        terms <= most or EPSILON * terms < objective.rounding(0.0) ** 0.5 or objective.is_linear
    )
    return objective.rounding(value, terms if trusted else most)
