"""The predictive distribution of new measurements, under Gaussian noise."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import as_finite

if TYPE_CHECKING:
    from scipy.stats import rv_continuous


@dataclass(frozen=True, eq=False)
class Prediction:
    """The predicted distribution of new measurements (5.172), shaped like the model's output.

    `model_std` is the uncertainty of the fitted curve, and `noise_std` is the scatter of
    measurements about it. The distribution is Gaussian, or Student's t with the scale `std` if
    `degrees_of_freedom` is finite.

    >>> p = ag.bayes.Prediction(np.zeros(1), noise_std=np.array([3.0]), model_std=np.array([4.0]))
    >>> p.std, np.round(p.interval(0.95), 1).ravel()
    (array([5.]), array([-9.8,  9.8]))
    """

    mean: np.ndarray
    noise_std: np.ndarray
    model_std: np.ndarray
    degrees_of_freedom: float = np.inf

    @property
    def std(self) -> np.ndarray:
        """The standard deviation of a new target, `sqrt(1 / beta + g' A^-1 g)` (5.173)."""
        return np.hypot(self.noise_std, self.model_std)

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the central interval that holds a new target with probability `level`."""
        half = self._standard().isf(tail_of(level)) * self.std
        return self.mean - half, self.mean + half

    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log density of each target in `t`."""
        errors = (targets_like(self.mean, t) - self.mean) / self.std
        return self._standard().logpdf(errors) - np.log(self.std)

    def _standard(self) -> rv_continuous:
        from scipy import stats

        return stats.norm if np.isinf(self.degrees_of_freedom) else stats.t(self.degrees_of_freedom)


def tail_of(level: float) -> float:
    """The probability beyond each end of a central interval."""
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but got {level!r}.")
    return (1 - level) / 2


def targets_like(predicted: np.ndarray, given: ArrayLike) -> np.ndarray:
    """One target for each prediction, in their shape."""
    t, shape = as_finite(given, "t"), predicted.shape
    if t.shape not in (shape, (*shape, 1)):
        raise ValueError(
            f"t must have the predictions' shape {shape}, but has shape {t.shape}. "
            "Give one target for each prediction."
        )
    return t.reshape(shape)
