"""A model and its data under a prior: an objective for `nn.fitting`, and its evidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import Examples
from ..nn.errors import examples
from ..nn.fitting.objective import Objective
from ..nn.models import Model, require_model
from ..transforms.jacobians import check_dense_size


def checked_examples(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    sigma: ArrayLike | None,
    sample_weight: ArrayLike | None,
    max_elements: int,
) -> Examples:
    """Check a data set, and that the model is one whose posterior can be found."""
    require_model(model)
    if not isinstance(model.loss, str):
        raise ValueError(
            "Error bars need the loss 'sum_of_squares', 'cross_entropy' or 'poisson', but this "
            f"model's is {model.loss!r}. Train it with nn.fit; a mixture then gives its own "
            "spread, in model.distribution(X)."
        )
    check_dense_size("The posterior's covariance", model.size, model.size, max_elements)
    data = examples(model, X, t, sigma, sample_weight)
    check_dense_size("The weight Jacobian", data.t.size, model.size, max_elements)
    return data


class Problem(NamedTuple):
    """The error `base`, with the precisions `alpha` (W,) and, for Gaussian noise, `beta` (K,)."""

    base: Objective
    alpha: np.ndarray
    beta: np.ndarray | None

    def objective(self) -> Objective:
        """The negative log posterior (5.165, 5.182), apart from its constant."""
        data = self.base.data
        return self.base.under(
            self.alpha, data if self.beta is None else data.with_precision(self.beta)
        )

    @np.errstate(all="ignore")
    def linearised(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective's gradient and `jacobian`, or an error if either is not finite."""
        objective, data = self.objective(), self.base.data
        J, a = objective.jacobian(w, firm=False), self.base.model._plain_activations(data.X, w)
        y = objective.likelihood.outputs(a)
        finite = np.isfinite(y).T.ravel() & np.isfinite(J).all(axis=1)
        if self.base.model.loss == "poisson":
            finite &= ((y > 0) | (data.t == 0)).T.ravel()
        if not finite.all():
            raise ValueError(
                "The model's output, its derivative or its error is NaN or infinite in row "
                f"{finite.argmin() % len(data.t)}. Start from weights inside the model's "
                "domain, or drop the row."
            )
        if objective.is_least_squares:
            return objective.residuals(w) @ J + self.alpha * w, J
        return objective.value_and_gradient(w)[1], J

    def normaliser(self) -> float:
        """What the log-likelihood has besides minus the error."""
        data = self.base.data
        if self.beta is None:
            return 0.0
        log_sigma = np.zeros(data.t.shape) if data.sigma is None else np.log(data.sigma)
        return float(data.total(np.log(self.beta / (2 * np.pi)) / 2 - log_sigma))

    def log_evidence(self, value: float, log_ratio: float) -> float:
        """ln p(t | alpha, beta) (5.175, 5.183), from the objective and ln |A| - ln |alpha I|."""
        return float(self.normaliser() - value - log_ratio / 2)
