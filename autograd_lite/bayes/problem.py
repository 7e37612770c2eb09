"""A model and its data under a prior: an objective for `nn.fitting`, and its evidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..nn.fitting.objective import Objective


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
def finite_jacobian(objective: Objective, w: np.ndarray) -> np.ndarray:
    """The objective's `jacobian`, or an error if that or the objective is not finite."""
    is_kept = objective.is_least_squares
    J = objective.linearised(w).J if is_kept else objective.jacobian(w, firm=False)
    if not np.isfinite(objective.value(w) + (flat := J.ravel("K")) @ flat):
        y = objective.likelihood.outputs(objective.activations(w))
        finite = np.isfinite(y).T.ravel() & np.isfinite(J).all(axis=1)
        if objective.model.loss == "poisson":
            finite &= ((y > 0) | (objective.data.t == 0)).T.ravel()
        raise ValueError(
            "The model's output, its derivative or its error is NaN or infinite in row "
            f"{finite.argmin() % len(y)}. Start from weights inside the model's domain, or drop "
            "the row."
        )
    return J


def normaliser(objective: Objective) -> float:
    """What the log-likelihood has besides minus the error."""
    data = objective.data
    is_gaussian = objective.is_least_squares and objective.penalty is None
    total = -is_gaussian * data.targets * np.log(2 * np.pi) / 2
    if data.sigma is not None:
        total -= data.total(np.log(data.sigma))
    if data.decorrelation is not None:
        total += np.log(np.diag(data.decorrelation)).sum()
    return float(total)


def log_evidence(objective: Objective, value: float, log_determinant: float) -> float:
    """ln p(t | alpha, beta) (5.175, 5.183), from the objective's value and ln |A|."""
    return normaliser(objective) - value - (log_determinant - np.log(objective.decay).sum()) / 2
