"""Likelihoods. Each checks its targets, and gives the error, its curvature and the prediction.

All work from the output units' activations `a` (N, K), where cross-entropy cannot overflow. An
error is a sum over the examples, as in Bishop's chapter.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core.support.modes import no_grad, scope
from ..core.support.reading import data_of
from ..ops.activations import log_softmax, sigmoid, softmax, softplus
from ..transforms.derivatives import grad, vjp
from .data import Array, Examples, Scaling, refuse_rows

Loss = str | Callable[[Array, Array], Array]

OUTPUTS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda a: a,
    "sigmoid": sigmoid,
    "softmax": softmax,
    "exp": np.exp,
}
RECODE = "Number the classes from 0 with: classes, t = np.unique(t, return_inverse=True)."
_FIRMNESS = 1e-3


class Likelihood:
    """How a model's outputs explain its targets. A subclass gives at least `_error`."""

    is_canonical = False  # whether `whitened` has the error's whole curvature by `a`
    is_custom = False  # whether it runs a user's function, which may have kinks or state
    takes_sigma = False

    def __init__(self, output: str, scaling: Scaling | None = None) -> None:
        self.output, self.scaling = output, scaling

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
        """y - t, over the standard deviation that the likelihood gives t (Pearson's residuals)."""
        variance = self._variance(y := self.outputs(a))
        return data.scaled((y - data.t) / np.sqrt(np.where(variance > 0, variance, np.inf)))

    def _variance(self, y: Array) -> Array:
        return y

    def whitened(self, data: Examples, a: Array, firm: bool = False) -> Array:
        """A function of `a` whose Jacobian J, at these numbers, makes J'J the Gauss-Newton matrix.

        With `firm` some curvature is left wherever there is a slope, as a solver needs. Where no
        closed form replaces it, this takes a root of each example's own Hessian by `a`.
        """
        fixed = data_of(a)
        with no_grad():
            slopes, product = vjp(grad(partial(self.error, data)), fixed)
            blocks = np.stack([product(unit + 0 * fixed)[0] for unit in np.eye(a.shape[1])], axis=1)
            if firm:
                typical = np.abs(np.einsum("nkk->nk", blocks)).mean(axis=0) * _FIRMNESS
                size = abs(float(data_of(self.error(data, fixed)))) or 1.0
                floor = np.where(typical > 0, typical, np.sum(slopes**2, axis=0) / (2 * size))
        if not np.isfinite(blocks).all():
            if not firm:
                return np.nan * a
            blocks, floor = np.zeros(blocks.shape), np.sum(slopes**2, axis=0) / (2 * size)
        curvatures, axes = np.linalg.eigh(blocks)
        curvatures = np.abs(curvatures) + floor @ axes**2 if firm else np.maximum(curvatures, 0)
        return np.sum(a[:, :, None] * axes, axis=1) * np.sqrt(curvatures)

    def check_width(self, width: int) -> None:
        """Refuse a number of outputs that cannot serve."""
        if self.output == "softmax" and width == 1:
            raise ValueError("A softmax needs two or more outputs. Use output='sigmoid' for one.")

    def targets(self, t: Array, width: int) -> Array:
        """Check finite targets with a row for each example. Class numbers become one-hot rows."""
        if self.output == "softmax" and t.shape[1:] == (1,):
            t = (t == np.arange(width)) * 1.0
            fault = f"Labels must be whole numbers from 0 to {width - 1}, but t has another"
            refuse_rows(t.sum(axis=1) == 0, fault, RECODE)
        if t.shape[1:] != (width,) and not (self.is_custom and t.ndim == 2):
            raise ValueError(
                f"The model's outputs have shape {(len(t), width)}, but t has shape {t.shape}. "
                "Give one column of targets for each output."
            )
        return t

    def scaling_for(self, targets: Scaling, width: int) -> Scaling | None:
        """The scaling of the outputs that suits targets with this mean and spread, if any does."""
        return None

    def baseline(self, data: Examples) -> float:
        """About the error of the best constant, on a scale where a perfect fit has 0; or else 0."""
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

    def whitened(self, data: Examples, a: Array, firm: bool = False) -> Array:
        return data.weighted(self.residuals(data, a))

    def scaling_for(self, targets: Scaling, width: int) -> Scaling | None:
        return targets if self.output == "identity" else None

    def baseline(self, data: Examples) -> float:
        t = data.t  # if it is constant, the error of a poor output stands in
        spread = t - t.mean(axis=0) if np.ptp(t, axis=0).any() else t if t.any() else t + 1.0
        return float(self._total(data, data.scaled(spread)))


class Robust(Gaussian):
    """Huber's: squares up to a residual of `delta`, and straight lines beyond."""

    def __init__(self, output: str, scaling: Scaling | None, delta: float) -> None:
        super().__init__(output, scaling)
        self.delta = delta

    def _total(self, data: Examples, residuals: Array) -> Array:
        clipped = np.clip(residuals, -self.delta, self.delta)
        return data.total(clipped * (residuals - 0.5 * clipped))

    def whitened(self, data: Examples, a: Array, firm: bool = False) -> Array:
        residuals = self.residuals(data, a)
        reach = np.maximum(np.abs(data_of(residuals)) / self.delta, 1.0)
        return data.weighted(residuals * np.sqrt(np.where(reach > 1, 0.1 * firm / reach, 1.0)))


class CrossEntropy(Likelihood):
    """Of independent logistic outputs (5.21, 5.23), or of a softmax (5.24)."""

    is_canonical = True

    def _error(self, data: Examples, a: Array) -> Array:
        if self.output == "softmax":
            return -data.total(data.t * log_softmax(a))
        return data.total(data.t * softplus(-a) + (1.0 - data.t) * softplus(a))

    def whitened(self, data: Examples, a: Array, firm: bool = False) -> Array:
        fixed = data_of(a)
        y = _towards(data.t, self.outputs(fixed), firm)
        if self.output == "softmax":
            return data.weighted(np.sqrt(y) * (a - np.sum(y * a, axis=1, keepdims=True)))
        return data.weighted(np.sqrt(y * _towards(1 - data.t, sigmoid(-fixed), firm)) * a)  # 5.85

    def _variance(self, y: Array) -> Array:
        return y if self.output == "softmax" else y * (1 - y)

    def targets(self, t: Array, width: int) -> Array:
        t = super().targets(t, width)
        fault = "Cross-entropy needs targets from 0 to 1, but t has another"
        refuse_rows((t < 0) | (t > 1), fault, RECODE)
        if self.output == "softmax":
            fault = "A softmax's targets must sum to 1, but do not"
            refuse_rows(abs(t.sum(axis=1) - 1) > 1e-5, fault, "For several labels use sigmoid.")
        return t

    def baseline(self, data: Examples) -> float:
        shares = np.average(data.t, 0, None if data.weight is None else data.weight[:, 0])
        shares = np.clip(shares, 0.5 / len(data.t), 1 - 0.5 / len(data.t))
        a = np.log(shares if self.output == "softmax" else shares / (1 - shares))
        return float(self._error(data, a + 0 * data.t))


class Poisson(Likelihood):
    """Of counts whose mean is the output. With `sigma` they scatter that many times as far."""

    @property
    def is_canonical(self) -> bool:  # type: ignore[override]
        return self.output == "exp"

    def _error(self, data: Examples, a: Array) -> Array:
        from scipy.special import gammaln

        # Measured from y = t, because the terms of y - t ln y + ln t! nearly cancel.
        y, seen = self.outputs(a), data.t > 0
        t = np.where(seen, data.t, 1.0)
        log_ratio = (a if self.is_canonical else np.log(np.where(seen, y, 1.0))) - np.log(t)
        least = gammaln(t + 1.0) + t * (1.0 - np.log(t))
        excess = np.where(seen, t * (np.expm1(log_ratio) - log_ratio), np.where(y < 0, np.inf, y))
        return data.total(data.scaled(data.scaled(excess)) + least * seen)

    def whitened(self, data: Examples, a: Array, firm: bool = False) -> Array:
        y = self.outputs(data_of(a))
        root = data.scaled(np.sqrt(_towards(data.t, y, firm)))
        if self.is_canonical:
            return data.weighted(root * a)
        return data.weighted(root / np.where(y > 0, y, np.inf) * self.outputs(a))

    def targets(self, t: Array, width: int) -> Array:
        t = super().targets(t, width)
        refuse_rows(t < 0, "Counts cannot be negative, but t is", "Check it, or use another loss.")
        return t

    def baseline(self, data: Examples) -> float:
        return 0.0 if data.t.any() else data.targets


def _towards(t: Array, y: Array, firm: bool) -> Array:
    """An output that is sure and wrong has no curvature, but one a little nearer `t` has."""
    return y + _FIRMNESS * (t - y) if firm else y
