"""What every fit minimises."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...core.support.messages import NoSolution
from ...core.support.modes import no_grad
from ...core.support.operands import as_operand
from ...core.support.reading import data_of
from ...transforms.derivatives import value_and_grad, vjp
from ...transforms.jacobians import hessian
from ..data import Array, Examples, WrongShape
from ..derivatives.curvature import exact_hessian
from ..derivatives.jacobians import jacobian_at
from ..derivatives.programs import program_for
from ..errors import error_at
from ..frames import as_table
from ..likelihoods import Gaussian
from ..models import Model
from ..networks import Network

EPSILON = float(np.finfo(float).eps)
UNSOLVED = (NoSolution, WrongShape)  # at trial weights, these only mean that the step is too long
Penalty = Callable[[Array], Array]
Result = TypeVar("Result")


class Linearised(NamedTuple):
    """The objective, its gradient, and `Objective.jacobian`."""

    value: float
    gradient: np.ndarray
    J: np.ndarray


def square_root(J: np.ndarray, decay: float | np.ndarray, least: float = 1e-4) -> np.ndarray:
    """An upper triangle whose square is `J'J + diag(decay)`.

    Cholesky's is much the quicker, but squares the condition number. So it serves only if each
    column has at least the share `least` of its square apart from the earlier columns.
    """
    from scipy.linalg.lapack import dpotrf

    ridge = decay * np.eye(J.shape[1])
    upper, failed = dpotrf(matrix := J.T @ J + ridge)
    if not failed and np.all(upper.diagonal() ** 2 > least * matrix.diagonal()):
        return upper
    finite = np.isfinite(J).all(axis=0)  # one column must not spoil the others
    upper = np.linalg.qr(np.vstack([np.where(finite, J, 0.0), np.sqrt(ridge)]), "r")
    return np.where(finite, upper, np.nan)


def _kept(
    method: Callable[[Objective, np.ndarray], Result],
) -> Callable[[Objective, np.ndarray], Result]:
    """Keep the result for the latest weights: a step, its verdict and its posterior all ask."""

    @wraps(method)
    def keeping(self: Objective, w: np.ndarray) -> Result:
        weights, result = self._latest.get(method.__name__, (None, None))
        if weights != w.tobytes():
            self._latest[method.__name__] = w.tobytes(), (result := method(self, w))
        return result

    return keeping


class Objective:
    """`E(w) + decay / 2 * w @ w + penalty(w)` on checked data. It never changes the model.

    `decay` is one number, or one for each weight.
    """

    def __init__(
        self,
        model: Model,
        data: Examples,
        decay: float | np.ndarray = 0.0,
        penalty: Penalty | None = None,
    ) -> None:
        self.model, self.data, self.decay, self.penalty = model, data, decay, penalty
        self.likelihood = likelihood = model._likelihood
        self.lower, self.upper = model._limits
        self.is_bounded = bool(np.isfinite([self.lower, self.upper]).any())
        self.is_least_squares = type(likelihood) is Gaussian
        self.has_kinks = not model._is_smooth or likelihood.is_custom or penalty is not None
        # Whether a Gauss-Newton matrix is cheap to form and to factorise.
        self.is_small = model.size <= 500 and data.t.size * model.size**2 <= 5e8
        # A law's weights each have their own units. A network's are alike, and redundant.
        self.is_law = not isinstance(model, Network)
        # Whether the whole of that matrix can tell how far away the minimum is.
        self.is_exact = self.is_small and (self.is_law or (model.size <= 64 and self.is_linear))
        self._programs: dict[object, Callable[..., Any]] = {}  # copies share them
        self._shared: dict[str, tuple[Any, ...]] = {}
        self._latest: dict[object, tuple[bytes | None, Any]] = {}

    def under(self, decay: float | np.ndarray, data: Examples) -> Objective:
        """The same objective with another decay and noise, which need no new compilation."""
        other = copy.copy(self)
        other.decay, other.data, other._latest = decay, data, {}
        for stale in ("baseline", "target_norm"):
            vars(other).pop(stale, None)
        return other

    def holding(self, index: int, value: float) -> Objective:
        """The same objective, with one weight held at a value by its bounds."""
        other, is_held = self.under(self.decay, self.data), np.arange(self.model.size) == index
        other.lower, other.upper = np.where(is_held, value, [self.lower, self.upper])
        other.is_bounded = True
        return other

    def activations(self, w: np.ndarray) -> np.ndarray:
        """What enters the output units."""
        return self._of_model("activations", self.model._plain_activations, w)

    def error(self, w: np.ndarray) -> float:
        """E(w)."""
        if self.is_least_squares:
            return 0.5 * float((r := self.residuals(w)) @ r)
        with no_grad():
            return float(data_of(error_at(self.model, self.data, w)))

    def regulariser(self, w: np.ndarray) -> float:
        """What is added to E(w)."""
        value = 0.5 * float(w @ (self.decay * w))
        if self.penalty is None:
            return value
        with no_grad():
            return value + float(data_of(self._penalty(w)))

    def value(self, w: np.ndarray) -> float:
        """The objective, or infinity where it or the weights are not finite."""
        try:
            value = self.error(w) + self.regulariser(w) if np.isfinite(w).all() else math.inf
        except UNSOLVED:
            return math.inf
        return value if math.isfinite(value) else math.inf

    def value_and_gradient(
        self, w: np.ndarray, rows: np.ndarray | None = None, *, once: bool = False
    ) -> tuple[float, np.ndarray]:
        """Over every example, or over `rows` with their share of the regulariser.

        With `once` it is not worth compiling.
        """
        data = self.data if rows is None else self.data.rows(rows)
        share, slope = len(data.t) / len(self.data.t), self.decay * w
        value = 0.5 * float(w @ slope)
        f: Callable[..., Any] = partial(_error_and_gradient, self.model)
        f = f if once else self._program(_error_and_gradient)
        with no_grad():
            error, gradient = f(w, *data[:4], data.decorrelation)
            if self.penalty is not None:
                penalty, its_slope = value_and_grad(self._penalty, check=False)(w)
                value, slope = value + penalty, slope + its_slope
        return error + share * value, gradient + share * slope

    @_kept
    def residuals(self, w: np.ndarray) -> np.ndarray:
        """For least squares, (y - t) / sigma, in the order of the rows of `jacobian`."""
        try:
            return self.likelihood.whitened(self.data, self.activations(w)).T.ravel()
        except UNSOLVED:
            return np.full(self.data.t.size, np.nan)

    def jacobian(self, w: np.ndarray, firm: bool = True) -> np.ndarray:
        """The matrix J (K N, W) for which J'J is the error's Gauss-Newton matrix."""
        data = self.data._replace(decorrelation=None)  # so that each row stands alone
        if self.is_law and self.is_least_squares and self.likelihood.is_canonical:
            J = self._of_model("jacobian", self._program(_jacobian), w)
            J = data.weighted(data.scaled(J.mT)).mT
        else:
            head = partial(self.likelihood.whitened, data, firm=firm)
            J = jacobian_at(self.model, data.X, w, head)
        J = J.reshape(w.size, -1).T
        return J if self.data.decorrelation is None else self.data.decorrelation @ J

    @_kept
    def linearised(self, w: np.ndarray) -> Linearised:
        """All that a Gauss-Newton step needs."""
        J = self.jacobian(w)
        if self.is_least_squares and self.penalty is None:
            gradient = self.residuals(w) @ J + self.decay * w
            if np.isfinite(gradient).all():  # or else a sweep may find the sign of an infinity
                return Linearised(self.value(w), gradient, J)
        return Linearised(*self.value_and_gradient(w, once=True), J)

    @_kept
    def root(self, w: np.ndarray) -> np.ndarray:
        """A triangle whose square is the Gauss-Newton matrix, with the regulariser's curvature."""
        _, gradient, J = self.linearised(w)
        if self.penalty is not None and np.isfinite(H := self._penalty_hessian(w)).all():
            # A weight that has a slope and no curvature gets enough for a step that gains 1.
            H = H + np.diag(np.where((np.diag(H) == 0) & ~J.any(axis=0), gradient**2, 0.0))
            scale = np.sqrt(np.abs(np.diag(H))) + (np.diag(H) == 0)
            curvatures, axes = np.linalg.eigh(H / scale / scale[:, None])
            J = np.vstack([J, np.sqrt(np.abs(curvatures))[:, None] * axes.T * scale])
        return square_root(J, self.decay)

    def hessian(self, w: np.ndarray) -> np.ndarray:
        """The exact second derivatives of all but the decay."""
        H = exact_hessian(self.model, self.data, w)
        return H if self.penalty is None else H + self._penalty_hessian(w)

    def stiffness(self, w: np.ndarray) -> np.ndarray:
        """The diagonal of J'J, within a small factor, from a few sweeps of random cotangents."""
        data, rng = self.data, np.random.default_rng(0)

        def whitened(w: Array) -> Array:
            return self.likelihood.whitened(data, self.model._activations(data.X, w), firm=True)

        with no_grad():
            out, pullback = vjp(whitened, w)
            draws = rng.standard_normal((8 if self.is_small else 2, *out.shape))
            return np.mean([np.square(pullback(draw)[0]) for draw in draws], axis=0)

    def rounding(self, value: float, cancellation: float = 0.0) -> float:
        """The change in the objective that rounding errors in the outputs could make.

        `cancellation` is the length of the terms that were summed to make those outputs.
        """
        wobble = EPSILON * (4 * self.target_norm + cancellation)
        size = abs(value)
        if self.likelihood.is_custom:  # the units of a user's loss are unknown
            wobble = EPSILON * (cancellation + 16 * math.sqrt(size))
        return wobble * (math.sqrt(2 * size) + wobble) + 4 * EPSILON * size

    def inside(self, w: np.ndarray) -> np.ndarray:
        """The nearest weights within the bounds."""
        return np.clip(w, self.lower, self.upper) if self.is_bounded else w

    def free(self, w: np.ndarray, value: float, gradient: np.ndarray) -> np.ndarray:
        """The weights that the slope does not press against a bound."""
        if not self.is_bounded:
            return np.ones(w.size, bool)
        room = np.where(gradient > 0, w - self.lower, self.upper - w)
        pressed = (room == 0) | (room * np.abs(gradient) <= self.rounding(value))
        return ~(pressed & (np.abs(gradient) > 0))

    def elsewhere(self, w: np.ndarray) -> np.ndarray:
        """Weights of the same signs and sizes that have nothing special about them."""
        step = np.random.default_rng(0).uniform(0.1, 0.5, w.size) * np.where(w, w, 1.0)
        return np.where(self.inside(w + step) != w, self.inside(w + step), self.inside(w - step))

    @property
    def is_costly(self) -> bool:
        """Whether a Gauss-Newton matrix at every step would take most of a fit's time."""
        return self.data.t.size * self.model.size**2 > 1e8

    @cached_property
    def is_linear(self) -> bool:
        """Whether the output units' activations are linear in the weights."""
        model, w = self.model, self.model.weights
        if isinstance(model, Network):
            return len(model.layers) == 1
        here = jacobian_at(model, self.data.X, w, np.positive)
        others = (self.elsewhere(w), self.inside(0 * w))
        return all(
            np.array_equal(here, jacobian_at(model, self.data.X, x, np.positive)) for x in others
        )

    @cached_property
    def is_skewed(self) -> bool:
        """Whether some input is large or far from 0, as years are, which ties weights together."""
        X = self.model._standardised(as_table(self.data.X))
        mean, spread = np.abs(X.mean(axis=0)), X.std(axis=0)
        return bool(np.any((spread > 1e-14 * mean) & ((mean > 5 * spread) | (spread > 100))))

    @cached_property
    def baseline(self) -> float:
        """As `Likelihood.baseline`."""
        return self.likelihood.baseline(self.data)

    @cached_property
    def target_norm(self) -> float:
        """The length of the targets, in units of their noise or a little more."""
        t = self.data.t
        sizes = t if self.likelihood.takes_sigma or self.model.loss == "poisson" else t != 0
        return float(np.linalg.norm(self.data.weighted(self.data.scaled(sizes))))

    def _of_model(self, name: str, function: Callable[..., np.ndarray], w: np.ndarray) -> Any:
        """`function(X, w)`. Copies share the latest, on which noise and prior have no bearing."""
        X, weights, found = self._shared.get(name, (None, None, None))
        if X is not self.data.X or weights != w.tobytes():
            self._shared[name] = self.data.X, w.tobytes(), (found := function(self.data.X, w))
        return found

    def _program(self, derivative: Callable[..., Any]) -> Callable[..., Any]:
        if derivative not in self._programs:
            self._programs[derivative] = program_for(derivative, self.model)
        return self._programs[derivative]

    def _penalty(self, w: Array) -> Array:
        assert self.penalty is not None
        found = self.penalty(self.model._as_weights(w).copy())
        if found is None or np.size(found := as_operand(found)) != 1:
            got = "None" if found is None else f"shape {np.shape(found)}"
            raise ValueError(f"penalty(w) must return one number, but returned {got}. Sum it.")
        return np.sum(found)

    def _penalty_hessian(self, w: np.ndarray) -> np.ndarray:
        with no_grad():
            return hessian(self._penalty, max_elements=w.size**2, check=False)(w)


def _error_and_gradient(
    model: Model, w: Array, X: Array, t: Array, sigma: Array, weight: Array, decorrelation: Array
) -> tuple[float, np.ndarray]:
    data = Examples(X, t, sigma, weight, decorrelation=decorrelation)
    return value_and_grad(partial(error_at, model, data), check=False)(w)


def _jacobian(model: Model, X: np.ndarray, w: np.ndarray) -> np.ndarray:
    return jacobian_at(model, X, w, lambda a: a)
