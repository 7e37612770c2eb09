"""The numbers that a `Posterior` holds, and their standard errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..nn.data import Examples
from ..nn.layers.dense import Dense
from ..nn.models import Model
from ..nn.networks import Network
from .factors import leaves_determined_space
from .prediction import tail_of
from .priors import Groups, input_names
from .residuals.noise import Noise


@dataclass(eq=False, repr=False, kw_only=True)
class Estimate:
    """`Posterior` describes the public fields. Those with defaults may be absent from old files."""

    model: Model
    alpha: float | np.ndarray
    beta: float | np.ndarray | None
    gamma: float
    log_evidence: float | None
    precision: np.ndarray
    warnings: tuple[str, ...]
    aic: float | None = None
    reduced_chi_square: float | None = None
    temperature: float = 1.0  # the factor on the covariance of a classifier of format 2
    _root: np.ndarray  # these three are as in Factors
    _flat: np.ndarray
    _scale: np.ndarray
    _targets: float  # the number of data points, N K
    _student: bool  # whether intervals follow Student's t, because beta was estimated
    _weighted: bool = False  # whether the user gave the targets' errors
    _groups: Groups | None = None
    _relevance: dict[str, float] | None = None
    _data: Examples | None = None  # with the sigma that was given or found
    _error: float = 0.0  # the error at the mode, kept to detect a change in the user's function
    _noise: Noise | None = None
    _sandwich: str = ""  # its kind, if the covariance is one
    _correlation: float = 0.0  # of the noise in neighbouring rows
    _moderation: float = 1.0  # the fraction of the covariance that probabilities are averaged over
    _has_hidden_units: bool = False  # whether predictions allow for smoothing and extrapolation

    @property
    def weights(self) -> np.ndarray:
        """The estimated weights (the posterior's mode), (W,)."""
        return self.model.weights

    @property
    def covariance(self) -> np.ndarray:
        """The weights' covariance matrix (W, W). It is infinite for undetermined weights."""
        free = self._undetermined()
        return np.where(np.outer(free, free), np.inf, self._root @ self._root.T)

    @property
    def stderr(self) -> np.ndarray:
        """Each weight's standard error, (W,)."""
        return np.where(self._undetermined(), np.inf, np.linalg.norm(self._root, axis=1))

    @property
    def _freedom(self) -> float:
        """The degrees of freedom of intervals: finite where the noise was estimated."""
        effective = (1 - self._correlation) / (1 + self._correlation)
        freedom = self._targets - self.gamma
        return max(freedom * effective, min(freedom, 3.0)) if self._student else np.inf

    def _quantile(self, level: float) -> float:
        """The half-width of a central interval, in standard errors."""
        from scipy.special import stdtrit

        return float(-stdtrit(min(self._freedom, 1e12), tail_of(level)))

    @property
    def _names(self) -> list[str]:
        """A name for each weight. A linear network's weights take their columns' names."""
        model = self.model
        if not (isinstance(model, Network) and [*map(type, model.layers)] == [Dense]):
            return model._labels
        (layer,), names = model.layers, np.empty(model.size + 1, object)
        inputs = [*input_names(model), "intercept"]
        for k, positions in enumerate(layer._positions):
            names[positions] = [f"{name}[{k}]" if layer.units > 1 else name for name in inputs]
        return names[:-1].tolist()

    @property
    def _needs_sigma(self) -> bool:
        """Whether the targets' errors differed, so that new targets must come with their own."""
        sigma = None if self._data is None else self._data.sigma
        return self._weighted and (sigma is None or bool(np.ptp(sigma, axis=0).any()))

    def _undetermined(self) -> np.ndarray:
        return leaves_determined_space(np.eye(self.model.size), self._flat, self._scale)
