"""How far a point is from a minimum.

Optimisers' own stopping rules depend on the units of the data and of the weights, and often call a
wrong fit a success. The *distance* here has no units: it is the square root of the share of the
objective that a Gauss-Newton step could still remove.
"""

from __future__ import annotations

import math

import numpy as np

from ..networks import Network
from .objective import EPSILON, Objective
from .preconditioners import Diagonal, Layered, Preconditioner, Spectrum


class Iterate:
    """What the slope and the curvature say at `w`. Weights pressed against a bound are held."""

    def __init__(
        self, objective: Objective, w: np.ndarray, known: tuple[float, np.ndarray] | None = None
    ) -> None:
        self.objective, self.w = objective, w
        self.value, slope = known or objective.value_and_gradient(w)
        self.free = objective.free(w, self.value, slope)
        self.gradient = np.where(self.free, slope, 0.0)
        self.rounding = objective.rounding(self.value)
        if objective.is_exact:
            root = np.where(self.free, objective.root(w), 0.0)
            stiffness = np.sum(root**2, axis=0)
        else:
            stiffness = np.where(self.free, objective.stiffness(w), 0.0)
        self.is_finite = bool(np.isfinite([stiffness, self.gradient]).all())
        decay = np.where(self.free, objective.decay, 0.0) * (not objective.is_exact)
        self.by_weight = Diagonal(stiffness + decay)
        self.preconditioner: Preconditioner = self.by_weight
        if self.is_finite and objective.is_exact:
            self.preconditioner, self.rounding = (
                Spectrum.of(root),
                rounding_at(objective, w, self.value, root),
            )
        elif self.is_finite and isinstance(objective.model, Network):
            self.preconditioner = Layered(objective.model, objective.data.X, w, stiffness, decay)
        self.distance = self.distance_for(self.value, self.gradient)

    def distance_for(self, value: float, gradient: np.ndarray) -> float:
        """The distance of a point near enough to share this curvature."""
        return max(
            self._distance(preconditioner, value, gradient)
            for preconditioner in (self.preconditioner, self.by_weight)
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


def rounding_at(objective: Objective, w: np.ndarray, value: float, root: np.ndarray) -> float:
    """`objective.rounding`, allowing for large terms that cancel, as w0 + w1 x does for years."""
    terms = float(np.linalg.norm(np.abs(root) @ np.abs(w)))
    most = 1e-4 * math.sqrt(abs(value)) / EPSILON
    # Otherwise weights that run off to infinity would hide the slope behind their own rounding.
    trusted = (
        terms <= most or EPSILON * terms < objective.rounding(0.0) ** 0.5 or objective.is_linear
    )
    return objective.rounding(value, terms if trusted else most)
