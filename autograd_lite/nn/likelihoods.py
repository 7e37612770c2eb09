"""Likelihoods. Each checks its targets, and gives the error, its curvature and the prediction.

All of them work from the output units' activations `a` (N, K), so that cross-entropy cannot
overflow. An error is a sum over the examples, as in Bishop's chapter.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.support.modes import no_grad, scope
from ..core.support.reading import data_of
from ..ops.activations import log_softmax, sigmoid, softmax, softplus
from ..transforms.derivatives import grad, vjp
from .data import Array, Examples, Scaling, as_finite, refuse_rows

Loss = str | Callable[[Array, Array], Array]

OUTPUTS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda a: a,
    "sigmoid": sigmoid,
    "softmax": softmax,
    "exp": np.exp,
}
RECODE = "Number the classes from 0 with: classes, t = np.unique(t, return_inverse=True)."
_CURVATURE_FLOOR = 1e-3


class Likelihood:
    """How a model's outputs explain its targets. A subclass defines at least `_error`.

    `output` names the output function, and `loss` is the model's loss.
    """

    is_canonical = False  # whether the Gauss-Newton curvature by `a` is exact
    is_custom = False  # whether it runs a user's function, which may have kinks or state
    takes_sigma = False

    def __init__(self, output: str, scaling: Scaling | None = None, loss: Any = None) -> None:
        self.output, self.scaling, self.loss = output, scaling, loss

    def outputs(self, a: Array) -> Array:
        """The outputs, in the caller's units."""
        y = OUTPUTS[self.output](a)
        return y if self.scaling is None else y * self.scaling.scale + self.scaling.mean

    def predict(self, a: Array) -> Array:
        """The targets' mean."""
        return self.outputs(a)

    def error(self, data: Examples, a: Array) -> Array:
        """The negative log-likelihood, apart from a Gaussian's constant."""
        with scope("error"):
            return self._error(data, a)

    def _error(self, data: Examples, a: Array) -> Array:
        raise NotImplementedError

    def residuals(self, data: Examples, a: Array) -> Array:
        """Pearson's residuals: y - t, divided by the standard deviation of t."""
        variance = self._variance(y := self.outputs(a))
        return data.scaled((y - data.t) / np.sqrt(np.where(variance > 0, variance, np.inf)))

    def _variance(self, y: Array) -> Array:
        return y

    def whitened(self, data: Examples, a: Array, floored: bool = False) -> Array:
        """A function of `a` whose Jacobian J at this point makes J'J the Gauss-Newton matrix.

        With `floored`, the curvature stays positive wherever the gradient is not zero, so that a
        solver can take a step. This general version takes a square root of each example's Hessian
        by `a`. Subclasses replace it with a closed form.
        """
        fixed = data_of(a)
        with no_grad():
            gradient, product = vjp(grad(partial(self.error, data)), fixed)
            blocks = np.stack([product(unit + 0 * fixed)[0] for unit in np.eye(a.shape[1])], axis=1)
            error = float(data_of(self.error(data, fixed)))
        if not np.isfinite(blocks).all():
            if not floored:
                return np.nan * a
            blocks = np.zeros(blocks.shape)
        curvatures, axes = np.linalg.eigh(blocks)
        if floored:
            typical = np.abs(np.einsum("nkk->nk", blocks)).mean(axis=0) * _CURVATURE_FLOOR
            fallback = np.sum(gradient**2, axis=0) / (2 * (abs(error) or 1.0))
            curvatures = np.abs(curvatures) + np.where(typical > 0, typical, fallback) @ axes**2
        return np.sum(a[:, :, None] * axes, axis=1) * np.sqrt(np.maximum(curvatures, 0))

    def check_width(self, width: int) -> None:
        """Refuse a number of outputs that this likelihood cannot use."""
        if self.output == "softmax" and width == 1:
            raise ValueError("A softmax needs two or more outputs. Use output='sigmoid' for one.")

    def checked_targets(self, given: object, count: int, width: int, graph: bool = False) -> Array:
        """The user's targets as a table, for outputs of shape (count, width)."""
        t = as_finite(given, "t", graph=graph)
        if len(t) != count:
            raise ValueError(f"There are {count} rows, but {len(t)} targets. Give one for each.")
        return self.targets(t.reshape(count, 1) if t.ndim == 1 else t, width)

    def targets(self, t: Array, width: int) -> Array:
        """Check the targets against `width` outputs. Class numbers become one-hot rows."""
        if self.output == "softmax" and t.shape[1:] == (1,):
            t = (t == np.arange(width)) * 1.0
            fault = f"Labels must be whole numbers from 0 to {width - 1}, but t has another value"
            refuse_rows(t.sum(axis=1) == 0, fault, RECODE)
        if t.shape[1:] != (width,) and not (self.is_custom and t.ndim == 2):
            raise ValueError(
                f"The model's outputs have shape {(len(t), width)}, but t has shape {t.shape}. "
                "Give one column of targets for each output."
            )
        return t

    def scaling_for(self, targets: Scaling, width: int) -> Scaling | None:
        """The output scaling that suits targets with this mean and spread, or None."""
        return None

    def baseline(self, data: Examples) -> float:
        """Roughly the error of the best constant, if a perfect fit has error 0. Otherwise 0."""
        return 0.0


class Gaussian(Likelihood):
    """Half the sum of the squared residuals (5.11)."""

    takes_sigma = True

    @property
    def is_canonical(self) -> bool:  # type: ignore[override]
        return self.output == "identity"

    def residuals(self, data: Examples, a: Array) -> Array:
        r = data.scaled(self.outputs(a) - data.t)
        if data.decorrelation is None:
            return r
        return (data.decorrelation @ r.T.ravel()).reshape(r.shape[::-1]).T

    def _error(self, data: Examples, a: Array) -> Array:
        return self._total(data, self.residuals(data, a))

    def _total(self, data: Examples, residuals: Array) -> Array:
        return 0.5 * data.total(np.square(residuals))

    def whitened(self, data: Examples, a: Array, floored: bool = False) -> Array:
        return data.weighted(self.residuals(data, a))

    def scaling_for(self, targets: Scaling, width: int) -> Scaling | None:
        return targets if self.output == "identity" else None

    def baseline(self, data: Examples) -> float:
        t = data.t  # for constant targets, use the error of a poor prediction instead
        spread = t - t.mean(axis=0) if np.ptp(t, axis=0).any() else t if t.any() else t + 1.0
        return float(self._total(data, data.scaled(spread)))


class Robust(Gaussian):
    """Huber's loss: quadratic up to a residual of `loss.delta`, and linear beyond."""

    def _total(self, data: Examples, residuals: Array) -> Array:
        return data.total(self.loss._terms(residuals))

    def whitened(self, data: Examples, a: Array, floored: bool = False) -> Array:
        residuals = self.residuals(data, a)
        excess = np.maximum(np.abs(data_of(residuals)) / self.loss.delta, 1.0)
        return data.weighted(residuals * np.sqrt(np.where(excess > 1, 0.1 * floored / excess, 1.0)))


class CrossEntropy(Likelihood):
    """The cross-entropy of independent logistic outputs (5.21, 5.23), or of a softmax (5.24)."""

    is_canonical = True

    def _error(self, data: Examples, a: Array) -> Array:
        if self.output == "softmax":
            return -data.total(data.t * log_softmax(a))
        return data.total(data.t * softplus(-a) + (1.0 - data.t) * softplus(a))

    def whitened(self, data: Examples, a: Array, floored: bool = False) -> Array:
        fixed = data_of(a)
        y = _towards(data.t, self.outputs(fixed), floored)
        if self.output == "softmax":
            return data.weighted(np.sqrt(y) * (a - np.sum(y * a, axis=1, keepdims=True)))
        # The variance y (1 - y) of (5.85), with 1 - y found without cancellation.
        return data.weighted(np.sqrt(y * _towards(1 - data.t, sigmoid(-fixed), floored)) * a)

    def _variance(self, y: Array) -> Array:
        return y if self.output == "softmax" else y * (1 - y)

    def targets(self, t: Array, width: int) -> Array:
        t = super().targets(t, width)
        fault = "Cross-entropy needs targets from 0 to 1, but t has another value"
        refuse_rows((t < 0) | (t > 1), fault, RECODE)
        if self.output == "softmax":
            fault = "A softmax's targets must sum to 1, but do not"
            refuse_rows(abs(t.sum(axis=1) - 1) > 1e-5, fault, "For several labels use sigmoid.")
        return t

    def baseline(self, data: Examples) -> float:
        frequencies = np.average(data.t, 0, None if data.weight is None else data.weight[:, 0])
        frequencies = np.clip(frequencies, 0.5 / len(data.t), 1 - 0.5 / len(data.t))
        a = np.log(frequencies if self.output == "softmax" else frequencies / (1 - frequencies))
        return float(self._error(data, a + 0 * data.t))


class Poisson(Likelihood):
    """Counts whose mean is the output. `sigma` multiplies their standard deviation."""

    @property
    def is_canonical(self) -> bool:  # type: ignore[override]
        return self.output == "exp"

    def _error(self, data: Examples, a: Array) -> Array:
        from scipy.special import gammaln

        # Measured from y = t, because the terms of y - t ln y + ln t! nearly cancel.
        y, positive = self.outputs(a), data.t > 0
        t = np.where(positive, data.t, 1.0)
        log_ratio = (a if self.is_canonical else np.log(np.where(positive, y, 1.0))) - np.log(t)
        least = gammaln(t + 1.0) + t * (1.0 - np.log(t))
        excess = np.where(
            positive, t * (np.expm1(log_ratio) - log_ratio), np.where(y < 0, np.inf, y)
        )
        return data.total(data.scaled(data.scaled(excess)) + least * positive)

    def whitened(self, data: Examples, a: Array, floored: bool = False) -> Array:
        y = self.outputs(data_of(a))
        root = data.scaled(np.sqrt(_towards(data.t, y, floored)))
        if self.is_canonical:
            return data.weighted(root * a)
        return data.weighted(root / np.where(y > 0, y, np.inf) * self.outputs(a))

    def targets(self, t: Array, width: int) -> Array:
        t = super().targets(t, width)
        refuse_rows(t < 0, "t has a negative count", "Correct it, or use another loss.")
        return t

    def baseline(self, data: Examples) -> float:
        return 0.0 if data.t.any() else data.targets


def _towards(t: Array, y: Array, floored: bool) -> Array:
    """With `floored`, move y a little towards t: a saturated output has no curvature."""
    return y + _CURVATURE_FLOOR * (t - y) if floored else y
