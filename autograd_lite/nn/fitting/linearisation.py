"""Local quadratic models of the objective, whose damped steps Levenberg-Marquardt tries."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ..derivatives.curvature import gauss_newton
from .convergence import distance, rounding_at
from .objective import Objective
from .preconditioners import Diagonal, Spectrum, column_sizes

_PROBE = 0.1  # how far along a step the bend of the residuals is measured
_MAX_BEND = 0.75  # of a step's length
_MAX_CAUTION = 1e4  # or a weight that starts near 0 could never leave


class Trial(NamedTuple):
    """Where a step leads, the objective there, and the gain that the model promised."""

    w: np.ndarray
    value: float
    promise: float


class Local(Protocol):
    """A quadratic model at `w`. The objective cannot show a change smaller than `rounding`."""

    objective: Objective
    w: np.ndarray
    value: float
    rounding: float
    is_finite: bool
    least_damping: float  # that makes a difference
    easing: float  # the factors on the damping after a good step, and after a failed one
    stiffening: float

    @property
    def distance(self) -> float:
        """How far away the minimum is, as in `convergence`."""

    def attempt(self, damping: float) -> Trial:
        """Try the step that this damping gives. Where there is none, the value is infinite."""


class LawSteps:
    """For weights with units of their own: each is damped by its effect on the outputs."""

    least_damping, easing, stiffening = 0.0, 0.2, 2.0

    def __init__(self, objective: Objective, w: np.ndarray) -> None:
        self.objective, self.w = objective, w
        self.value, slope = objective.value_and_gradient(w)
        free = objective.free(w, self.value, slope)
        self.gradient, self.root = (
            np.where(free, slope, 0.0),
            np.where(free, objective.root(w), 0.0),
        )
        self.is_finite = bool(np.isfinite(self.root).all() and np.isfinite(self.gradient).all())
        self.rounding, self.removable = 0.0, math.inf
        if self.is_finite:
            # A weight with little effect would leap far, so it is damped by its own size instead.
            effect = column_sizes(self.root)
            by_size = np.where(w == 0, 0.0, math.sqrt(2 * abs(self.value)) / np.abs(w))
            self.spectrum = Spectrum.of(self.root, np.clip(by_size, effect, _MAX_CAUTION * effect))
            self.removable = 0.5 * self.gradient @ self.spectrum.solve(self.gradient)
            self.rounding = rounding_at(objective, w, self.value, self.root)

    @property
    def distance(self) -> float:
        return distance(self.objective, self.value, self.removable)

    def attempt(self, damping: float) -> Trial:
        objective, spectrum, w = self.objective, self.spectrum, self.w
        step = -spectrum.solve(self.gradient, damping)
        length = np.linalg.norm(step * spectrum.scale)
        promise = 0.5 * (damping * length**2 - self.gradient @ step)
        if not np.array_equal(objective.inside(w + step), w + step):
            return self._bounded(step, damping)
        if objective.is_least_squares and promise >= 1e4 * self.rounding:
            # Geodesic acceleration: follow a curved valley, and refuse a leap onto a plateau.
            change = objective.residuals(w + _PROBE * step) - objective.residuals(w)
            J = self.root[: change.size]
            bend = -spectrum.solve(2 / _PROBE * (change / _PROBE - J @ step) @ J, damping)
            if not np.linalg.norm(bend * spectrum.scale) <= _MAX_BEND * length:
                return Trial(w, math.inf, promise)
            step = step + bend / 2
        moved = objective.inside(w + step)
        return Trial(moved, objective.value(moved), promise)

    def _bounded(self, step: np.ndarray, damping: float) -> Trial:
        """Stop the weights that would cross a bound, and let the others make up for it."""
        objective, w, root, scale = self.objective, self.w, self.root, self.spectrum.scale
        stopped, moved = np.zeros(w.size, bool), w + step
        while (crossing := objective.inside(moved) != moved).any() and np.isfinite(moved).all():
            stopped |= crossing
            moved = np.where(stopped, objective.inside(moved), w)
            slope = self.gradient + (root @ (moved - w)) @ root
            moved = moved - Spectrum.of(root * ~stopped, scale).solve(slope * ~stopped, damping)
        # On its bound a law is often singular or flat, which would end the fit there.
        on, short = self._trial(moved), self._trial(w + 0.9 * (moved - w))
        if on.value <= short.value < math.inf:
            slope = objective.value_and_gradient(moved)[1]
            held = ~objective.free(moved, on.value, slope)
            if np.all(held | (np.isfinite(slope) & ((slope != 0) | ~stopped))):
                return on
        return short

    def _trial(self, moved: np.ndarray) -> Trial:
        step = moved - self.w
        promise = -self.gradient @ step - 0.5 * np.sum((self.root @ step) ** 2)
        if not promise > 0:
            return Trial(self.w, math.inf, math.inf)
        return Trial(moved, self.objective.value(moved), promise)


class Bowl:
    """For weights that are all alike, and so are damped alike: from a whole matrix of curvature."""

    least_damping, easing, stiffening = 0.0, 0.2, 2.0

    def __init__(self, objective: Objective, w: np.ndarray, *, exact: bool) -> None:
        self.objective, self.w = objective, w
        self.value, self.gradient = objective.value_and_gradient(w)
        outer = gauss_newton(objective.model, objective.data, w, firm=True)
        self.stiffness = np.diag(outer) + objective.decay
        self.matrix = objective.hessian(w) if exact else outer
        self.is_finite = bool(np.isfinite(self.matrix).all() and np.isfinite(self.gradient).all())
        self.rounding = objective.rounding(self.value)

    @property
    def distance(self) -> float:
        return _distance_by_weight(self, self.gradient, self.stiffness)

    def attempt(self, damping: float) -> Trial:
        from scipy.linalg import cho_solve

        try:
            lower = _cholesky(self.matrix, damping + self.objective.decay)
        except np.linalg.LinAlgError:
            return Trial(self.w, math.inf, math.inf)
        step = -cho_solve((lower, True), self.gradient, check_finite=False)
        promise = 0.5 * step @ (damping * step - self.gradient)
        return Trial(self.w + step, self.objective.value(self.w + step), promise)


class Linearisation:
    """The Gauss-Newton model, which keeps its Jacobian B, and so can follow a curved valley.

    Under a decay for each weight, steps are measured in the prior's standard deviations, `unit`.
    The curvature is then `prior I + B'B`. With more weights than targets it factorises the
    smaller `prior I + BB'` instead.
    """

    easing, stiffening = 1 / 3, 4.0
    unit: float | np.ndarray

    def __init__(self, objective: Objective, w: np.ndarray) -> None:
        self.objective, self.w, decay = objective, w, objective.decay
        self.unit, self.prior = (
            (decay**-0.5, 1.0) if isinstance(decay, np.ndarray) else (1.0, decay)
        )
        self.B = objective.jacobian(w) * self.unit
        # The gradient is B'r + u. Keeping r apart saves the dual form from cancellation.
        if objective.is_least_squares:
            self.r, self.u = objective.residuals(w), self.prior * w / self.unit
            self.value = 0.5 * self.r @ self.r + objective.regulariser(w)
        else:
            self.value, slope = objective.value_and_gradient(w)
            self.r, self.u = np.zeros(len(self.B)), slope * self.unit
        self.gradient = self.r @ self.B + self.u
        self.is_finite = bool(np.isfinite(self.gradient).all())
        self.ridge = math.nan  # that `lower` was made with
        self.dual = len(self.B) < w.size and not objective.is_law
        self.rounding, self.least_damping = objective.rounding(self.value), 0.1 * self.prior

    @cached_property
    def gram(self) -> np.ndarray:
        return self.B @ self.B.T if self.dual else self.B.T @ self.B

    @property
    def distance(self) -> float:
        return _distance_by_weight(self, self.gradient, np.sum(self.B**2, axis=0) + self.prior)

    def factorise(self, damping: float = 0.0) -> Linearisation:
        """Prepare to solve with the damped curvature. It raises if rounding swamps the prior."""
        if (ridge := self.prior + damping) == self.ridge:
            return self
        if self.objective.is_law:  # whose columns may be too nearly parallel to be squared
            stacked = np.vstack([self.B, ridge**0.5 * np.eye(self.w.size)])
            upper = np.asarray(np.linalg.qr(stacked, "r"))
            self.lower = upper.T * np.sign(np.diag(upper))
        else:
            self.lower = _cholesky(self.gram, ridge)
        self.ridge = ridge
        return self

    def step(self, r: np.ndarray, u: np.ndarray) -> np.ndarray:
        """Minus the inverse of that curvature, times `B'r + u`."""
        from scipy.linalg import cho_solve

        u = u / self.ridge if self.dual else u
        right = r - self.B @ u if self.dual else r @ self.B + u
        solved = cho_solve((self.lower, True), right, check_finite=False)
        return -(solved @ self.B + u) if self.dual else -solved

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """As a preconditioner."""
        return -self.unit * self.step(0 * self.r, self.unit * gradient)

    def attempt(self, damping: float) -> Trial:
        objective = self.objective
        try:
            step = self.factorise(damping).step(self.r, self.u)
        except np.linalg.LinAlgError:
            return Trial(self.w, math.inf, math.inf)
        w, promise = self.w + self.unit * step, 0.5 * step @ (damping * step - self.gradient)
        if not objective.is_least_squares:
            return Trial(w, objective.value(w), promise)
        r = objective.residuals(w)
        value = 0.5 * r @ r + objective.regulariser(w)
        if not math.isfinite(value):
            return Trial(w, math.inf, promise)
        # A network's valleys are curved. Undoing what the step did beyond first order follows them.
        bent = w + self.unit * self.step(r - self.r - self.B @ step, np.zeros(w.size))
        lower = objective.value(bent)
        return Trial(bent, lower, promise) if lower < value else Trial(w, value, promise)


def _cholesky(matrix: np.ndarray, ridge: float | np.ndarray) -> np.ndarray:
    from scipy.linalg import cholesky

    matrix = matrix.copy()
    matrix.flat[:: len(matrix) + 1] += ridge
    return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)


def _distance_by_weight(here: Local, gradient: np.ndarray, stiffness: np.ndarray) -> float:
    """A network's whole matrix promises gains along directions in which the error curves up."""
    removable = 0.5 * gradient @ Diagonal(stiffness).solve(gradient)
    return distance(here.objective, here.value, removable - here.rounding)
