"""A classifier's predictive distribution: probabilities averaged over Gaussian logits (5.7.3)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import Array, flat_if_single
from ..nn.labels import numbered
from ..nn.likelihoods import CrossEntropy
from ..ops.activations import sigmoid
from ..stored import stored
from .prediction import tail_of

_POINTS = 2048  # over which an average is taken
_CHUNK_ELEMENTS = 2_000_000


@stored
@dataclass(frozen=True, eq=False)
class ClassPrediction:
    """A classifier's predictions. `probability` is shaped like the model's output.

    `logits` (N, K) are taken at the mode. `spread` has their standard deviations (N, K), or for a
    softmax a square root (N, K, K) of their covariance. `classes` are the text labels, if any. If
    `moderated` is given, probabilities are averaged over that smaller spread.

    >>> logistic = ag.nn.Model(lambda x, w: w[0] * x, [0.6748], output="sigmoid")
    >>> p = ag.bayes.laplace(logistic, [-1, 1], ["no", "yes"], alpha=1).predict([3.0])
    >>> p.label, p.probability.round(2), logistic.predict([3.0]).round(2)
    (array(['yes'], dtype='<U3'), array([0.75]), array([0.88]))
    """

    logits: np.ndarray
    spread: np.ndarray
    classes: np.ndarray | None = None
    moderated: np.ndarray | None = None

    @property
    def _averaged(self) -> np.ndarray:
        return self.spread if self.moderated is None else self.moderated

    @cached_property
    def probability(self) -> np.ndarray:
        """Each class's probability, averaged over the posterior (by 5.190 for a sigmoid)."""
        if self.spread.ndim == 3:
            return _summarised(self.logits, self._averaged, np.mean)
        return flat_if_single(sigmoid(_moderated(self.logits, self._averaged)))

    @property
    def mean(self) -> np.ndarray:
        """The same as `probability`, which is the mean of a target that is 0 or 1."""
        return self.probability

    @property
    def label(self) -> np.ndarray:
        """Each row's most probable class: its text if it had one, or else its number."""
        p = self.probability
        numbers = p.argmax(axis=1) if self.spread.ndim == 3 else (p > 0.5).astype(int)
        return numbers if self.classes is None else np.asarray(self.classes)[numbers]

    @property
    def model_std(self) -> np.ndarray:
        """The standard deviation of each probability, over the posterior."""
        return flat_if_single(_summarised(self.logits, self.spread, np.std))

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of a central credible interval for each probability."""
        tails = [tail_of(level), 1 - tail_of(level)]
        low, high = _summarised(self.logits, self.spread, partial(np.quantile, q=tails))
        return flat_if_single(low), flat_if_single(high)

    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log probability of each label in `t`."""
        count, width = self.logits.shape
        given = t if self.classes is None else numbered(t, self.classes, max(width, 2))[0]
        likelihood = CrossEntropy("softmax" if self.spread.ndim == 3 else "sigmoid")
        targets = likelihood.checked_targets(given, count, width)
        return flat_if_single(log_probabilities(self.logits, self._averaged, targets))


def log_probabilities(
    logits: np.ndarray, spread: np.ndarray, t: np.ndarray, points: int = _POINTS
) -> np.ndarray:
    """The logarithm of each target's averaged probability: (N, 1) for a softmax, or else (N, K)."""
    if spread.ndim == 3:
        p = _summarised(logits, spread, np.mean, points)
        return np.sum(t * np.log(np.maximum(p, 1e-300)), axis=1, keepdims=True)
    a = _moderated(logits, spread)
    return -(t * np.logaddexp(0, -a) + (1 - t) * np.logaddexp(0, a))


def centred(logits: Array) -> Array:
    """The logits minus their mean, which does not change a softmax."""
    return logits - np.mean(logits, axis=1, keepdims=True)


def square_roots(covariances: np.ndarray) -> np.ndarray:
    """The symmetric square root of each matrix. Unlike other roots, it varies smoothly."""
    variances, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(np.abs(variances))[:, None] @ axes.mT


def _moderated(logits: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The logit of the average of a logistic function (4.154, 5.190)."""
    return logits / np.sqrt(1 + np.pi * deviations**2 / 8)


def _summarised(
    logits: np.ndarray,
    spread: np.ndarray,
    statistic: Callable[..., np.ndarray],
    points: int = _POINTS,
) -> np.ndarray:
    """A `statistic` (..., N, K) of the probabilities, over quasi-random values of the logits."""
    from scipy.special import softmax

    joint, rows, parts = spread.ndim == 3, 1 + _CHUNK_ELEMENTS // (points * logits.shape[1]), []
    z = _normal_points(logits.shape[1] if joint else 1, points)
    for first in range(0, len(logits), rows):
        a, s = logits[first : first + rows, :, None], spread[first : first + rows]
        p = softmax(a + s @ z, axis=1) if joint else sigmoid(a + s[:, :, None] * z)
        parts.append(statistic(p, axis=2))
    return np.concatenate(parts, axis=-2)


@cache
def _normal_points(dimensions: int, count: int) -> np.ndarray:
    """Quasi-random points (dimensions, count) from a standard normal, more even than draws."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    return ndtri(qmc.Sobol(dimensions, scramble=False).random(count).T + 0.5 / count)
