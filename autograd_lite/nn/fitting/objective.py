"""The objective function that every fit minimises."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial, wraps
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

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
Method = TypeVar("Method", bound=Callable[..., Any])


class Linearised(NamedTuple):
    """The objective, its gradient, and `Objective.jacobian`."""

    value: float
    gradient: np.ndarray
    J: np.ndarray


def square_root(J: np.ndarray, decay: float | np.ndarray, least: float = 1e-4) -> np.ndarray:
    """An upper triangular R with `R'R = J'J + diag(decay)`.

    A Cholesky factorisation is much faster than QR, but squares the condition number. So it is used
    only if each pivot is at least the fraction `least` of its diagonal element.
    """
    from scipy.linalg.lapack import dpotrf

    ridge = decay * np.eye(J.shape[1])
    upper, failed = dpotrf(matrix := J.T @ J + ridge)
    if not failed and np.all(upper.diagonal() ** 2 > least * matrix.diagonal()):
        return upper
    finite = np.isfinite(J).all(axis=0)  # one column must not spoil the others
    upper = np.linalg.qr(np.vstack([np.where(finite, J, 0.0), np.sqrt(ridge)]), "r")
    return np.where(finite, upper, np.nan)


def scaled_eigh(H: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of H scaled to a unit diagonal, and that scale."""
    scale = np.sqrt(abs(np.diag(H))) + (np.diag(H) == 0)
    return *np.linalg.eigh(H / scale / scale[:, None]), scale


def hessian_root(H: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """A matrix R for which R'R is H with its eigenvalues made positive; 0 if H is not finite."""
    # A weight that has a gradient but no curvature gets enough for a step that gains about 1.
    H = H + np.diag(np.where(np.diag(H) == 0, gradient**2, 0.0))
    if not np.isfinite(H).all():
        return np.zeros(H.shape)
    curvatures, axes, scale = scaled_eigh(H)
    return np.sqrt(np.abs(curvatures))[:, None] * axes.T * scale


def cached(method: Method, depends_on: str = "_token") -> Method:
    """Cache a method's latest result, since a step, its tests and the posterior all ask for it.

    An objective shares the cache with its copies. A result is reused if the weights are equal and
    the attribute `depends_on` is the same object.
    """
    name, dependency = method.__name__, attrgetter(depends_on)

    @wraps(method)
    def caching(self: Objective, w: np.ndarray) -> Any:
        source, weights, result = self._cache.get(name, (None, None, None))
        if source is not dependency(self) or weights != w.tobytes():
            self._cache[name] = dependency(self), w.tobytes(), (result := method(self, w))
        return result

    return cast(Method, caching)


cached_by_inputs = partial(cached, depends_on="data.X")  # for what noise and prior do not affect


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
        # A parametric model's weights each have their own units. A network's are alike.
        self.is_parametric = not isinstance(model, Network)
        # Whether convergence is judged with the full Gauss-Newton matrix.
        is_simple = self.is_parametric or (model.size <= 64 and self.is_linear)
        self.uses_spectrum = self.is_small and is_simple
        self._programs: dict[object, Callable[..., Any]] = {}  # copies share them
        self._cache: dict[str, tuple[Any, ...]] = {}
        self._token = object()  # identifies this objective in the cache

    def with_prior(self, decay: float | np.ndarray, data: Examples) -> Objective:
        """A copy with another weight decay and other data. It shares the compiled derivatives."""
        other = copy.copy(self)
        other.decay, other.data, other._token = decay, data, object()
        for stale in ("baseline", "target_norm"):
            vars(other).pop(stale, None)
        return other

    def with_fixed(self, index: int, value: float) -> Objective:
        """A copy in which one weight is fixed, by setting both its bounds to `value`."""
        other, is_held = self.with_prior(self.decay, self.data), np.arange(self.model.size) == index
        other.lower, other.upper = np.where(is_held, value, [self.lower, self.upper])
        other.is_bounded = True
        return other

    @cached_by_inputs
    def activations(self, w: np.ndarray) -> np.ndarray:
        """The output units' activations, (N, K)."""
        return self.model._plain_activations(self.data.X, w)

    def error(self, w: np.ndarray) -> float:
        """E(w)."""
        if self.is_least_squares:
            return 0.5 * float((r := self.residuals(w)) @ r)
        with no_grad():
            return float(data_of(error_at(self.model, self.data, w)))

    def regulariser(self, w: np.ndarray) -> float:
        """The weight decay plus the penalty."""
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
        """The objective and its gradient; or those of a batch of `rows`.

        A batch gets its fraction of the regulariser. `once` says that compiling would not pay.
        """
        data = self.data if rows is None else self.data.rows(rows)
        fraction, extra = len(data.t) / len(self.data.t), self.decay * w
        value = 0.5 * float(w @ extra)
        f: Callable[..., Any] = partial(_error_and_gradient, self.model)
        f = f if once else self._program(_error_and_gradient)
        with no_grad():
            error, gradient = f(w, *data[:4], data.decorrelation)
            if self.penalty is not None:
                penalty, penalty_gradient = value_and_grad(self._penalty, check=False)(w)
                value, extra = value + penalty, extra + penalty_gradient
        return error + fraction * value, gradient + fraction * extra

    @cached
    def residuals(self, w: np.ndarray) -> np.ndarray:
        """For least squares, (y - t) / sigma, in the order of the rows of `jacobian`."""
        try:
            return self.likelihood.whitened(self.data, self.activations(w)).T.ravel()
        except UNSOLVED:
            return np.full(self.data.t.size, np.nan)

    def jacobian(self, w: np.ndarray, floored: bool = True) -> np.ndarray:
        """The matrix J (K N, W) for which J'J is the error's Gauss-Newton matrix."""
        data = self.data._replace(decorrelation=None)  # so that each row stands alone
        if self.is_parametric and self.is_least_squares and self.likelihood.is_canonical:
            J = self._activation_jacobian(w)
            J = data.weighted(data.scaled(J.mT)).mT
        else:
            head = partial(self.likelihood.whitened, data, floored=floored)
            J = jacobian_at(self.model, data.X, w, head)
        J = J.reshape(w.size, -1).T
        return J if self.data.decorrelation is None else self.data.decorrelation @ J

    @cached
    def linearised(self, w: np.ndarray) -> Linearised:
        """Everything that a Gauss-Newton step needs."""
        J = self.jacobian(w)
        if self.is_least_squares and self.penalty is None:
            gradient = self.residuals(w) @ J + self.decay * w
            # If this is not finite, backpropagation may still find an infinity's sign.
            if np.isfinite(gradient).all():
                return Linearised(self.value(w), gradient, J)
        return Linearised(*self.value_and_gradient(w, once=True), J)

    @cached
    def root(self, w: np.ndarray) -> np.ndarray:
        """A triangular root of the Gauss-Newton matrix, including the regulariser's curvature."""
        _, gradient, J = self.linearised(w)
        if self.penalty is not None:
            unconstrained = np.where(J.any(axis=0), 0.0, gradient)
            J = np.vstack([J, hessian_root(self._penalty_hessian(w), unconstrained)])
        return square_root(J, self.decay)

    def hessian(self, w: np.ndarray) -> np.ndarray:
        """The exact Hessian of the error and the penalty, without the weight decay."""
        H = exact_hessian(self.model, self.data, w)
        return H if self.penalty is None else H + self._penalty_hessian(w)

    def curvature_diagonal(self, w: np.ndarray) -> np.ndarray:
        """An estimate of the diagonal of J'J, from a few random vector-Jacobian products."""
        data, rng = self.data, np.random.default_rng(0)

        def whitened(w: Array) -> Array:
            return self.likelihood.whitened(data, self.model._activations(data.X, w), floored=True)

        with no_grad():
            out, pullback = vjp(whitened, w)
            draws = rng.standard_normal((8 if self.is_small else 2, *out.shape))
            return np.mean([np.square(pullback(draw)[0]) for draw in draws], axis=0)

    def rounding(self, value: float, cancellation: float = 0.0) -> float:
        """How much rounding errors in the outputs could change the objective.

        `cancellation` is the magnitude of the terms that were summed to make those outputs.
        """
        output_error = EPSILON * (4 * self.target_norm + cancellation)
        size = abs(value)
        if self.likelihood.is_custom:  # the units of a user's loss are unknown
            output_error = EPSILON * (cancellation + 16 * math.sqrt(size))
        return output_error * (math.sqrt(2 * size) + output_error) + 4 * EPSILON * size

    def clip(self, w: np.ndarray) -> np.ndarray:
        """The nearest weights within the bounds."""
        return np.clip(w, self.lower, self.upper) if self.is_bounded else w

    def free(self, w: np.ndarray, value: float, gradient: np.ndarray) -> np.ndarray:
        """Which weights can move: all but those that the gradient pushes against a bound."""
        if not self.is_bounded:
            return np.ones(w.size, bool)
        room = np.where(gradient > 0, w - self.lower, self.upper - w)
        pressed = (room == 0) | (room * np.abs(gradient) <= self.rounding(value))
        return ~(pressed & (np.abs(gradient) > 0))

    def perturbed(self, w: np.ndarray) -> np.ndarray:
        """Nearby weights of the same signs, at which no special structure is likely."""
        step = np.random.default_rng(0).uniform(0.1, 0.5, w.size) * np.where(w, w, 1.0)
        return np.where(self.clip(w + step) != w, self.clip(w + step), self.clip(w - step))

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
        others = (self.perturbed(w), self.clip(0 * w))
        return all(
            np.array_equal(here, jacobian_at(model, self.data.X, x, np.positive)) for x in others
        )

    @cached_property
    def is_badly_scaled(self) -> bool:
        """Whether some input is large or far from 0, as years are, which correlates weights."""
        X = self.model._standardised(as_table(self.data.X))
        mean, spread = np.abs(X.mean(axis=0)), X.std(axis=0)
        return bool(np.any((spread > 1e-14 * mean) & ((mean > 5 * spread) | (spread > 100))))

    @cached_property
    def baseline(self) -> float:
        """As `Likelihood.baseline`."""
        return self.likelihood.baseline(self.data)

    @cached_property
    def target_norm(self) -> float:
        """The norm of the targets in units of their noise, or an upper estimate of it."""
        t = self.data.t
        sizes = t if self.likelihood.takes_sigma or self.model.loss == "poisson" else t != 0
        return float(np.linalg.norm(self.data.weighted(self.data.scaled(sizes))))

    @cached_by_inputs
    def _activation_jacobian(self, w: np.ndarray) -> np.ndarray:
        return self._program(_jacobian)(self.data.X, w)

    def _program(self, derivative: Callable[..., Any]) -> Callable[..., Any]:
        if derivative not in self._programs:
            # A network compiles at once: a change of rounding mid-fit could change its minimum.
            self._programs[derivative] = program_for(derivative, self.model, not self.is_parametric)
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
