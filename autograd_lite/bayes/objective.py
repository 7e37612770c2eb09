"""The negative log posterior of a regression model (5.165), and its derivatives."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core.modes import no_grad
from ..core.node import data_of
from ..nn.data import Examples, examples
from ..nn.jacobians import jacobian_at
from ..nn.losses import residuals_from
from ..nn.models import Model, require_model
from ..transforms.derivatives import vjp
from ..transforms.jacobians import check_dense_size


def regression_examples(model: Model, X: Any, t: Any, sigma: Any, max_elements: int) -> Examples:
    """Check a data set, and that the model is one whose posterior can be found."""
    require_model(model)
    if model.loss != "sum_of_squares":
        raise ValueError(
            f"Error bars are for regression, with loss='sum_of_squares', but this model's loss is "
            f"{model.loss!r}. Train a classifier with nn.fit."
        )
    check_dense_size("The posterior's covariance", model.size, model.size, max_elements)
    data = examples(model, X, t, sigma)
    check_dense_size("The weight Jacobian", data.t.size, model.size, max_elements)
    return data


class Objective(NamedTuple):
    """`(r @ r + alpha @ w**2) / 2`, where r holds the residuals in units of the noise.

    `alpha` is (W,) and `beta` is (K,). Residuals are flat, one output after another.
    """

    model: Model
    data: Examples
    alpha: np.ndarray
    beta: np.ndarray

    def _whitened(self, a: Any) -> Any:
        return residuals_from(self.model, self.data, a) * np.sqrt(self.beta)

    def _residuals(self, w: Any) -> Any:
        return self._whitened(self.model._activations(self.data.X, w)).T.ravel()

    def residuals(self, w: np.ndarray) -> np.ndarray:
        """r, as (K N,). Outside the model's domain it is NaN, which no search accepts."""
        with no_grad(), np.errstate(all="ignore"):
            return data_of(self._residuals(w))

    def jacobian(self, w: np.ndarray) -> np.ndarray:
        """The derivatives of r, as (K N, W)."""
        with np.errstate(all="ignore"):
            slopes = jacobian_at(self.model, self.data.X, w, self._whitened)
        return slopes.reshape(w.size, -1).T

    def value(self, w: np.ndarray, r: np.ndarray | None = None) -> float:
        """The objective at `w`, whose residuals may be known already."""
        r = self.residuals(w) if r is None else r
        with np.errstate(all="ignore"):
            return float(r @ r + self.alpha @ w**2) / 2

    def value_and_gradient(self, w: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient, without forming the Jacobian."""
        with no_grad(), np.errstate(all="ignore"):
            r, pullback = vjp(self._residuals, w)
            return self.value(w, r), pullback(r)[0] + self.alpha * w

    def linearised(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and their Jacobian, or an error if either is not finite."""
        r, J = self.residuals(w), self.jacobian(w)
        finite = np.isfinite(r) & np.isfinite(J).all(axis=1)
        if not finite.all():
            raise ValueError(
                "The model's output or its derivative is NaN or infinite in row "
                f"{finite.argmin() % len(self.data.t)}. Start from weights inside the model's "
                "domain, or drop the row."
            )
        return r, J

    def log_evidence(self, w: np.ndarray, r: np.ndarray, log_determinant: float) -> float:
        """ln p(t | alpha, beta) (5.175), given ln |A| - ln |alpha I|."""
        t, sigma = self.data.t, self.data.sigma
        noise = len(t) * np.log(self.beta / (2 * np.pi)).sum() / 2
        noise -= 0 if sigma is None else np.log(sigma).sum()
        return float(noise - self.value(w, r) - log_determinant / 2)
