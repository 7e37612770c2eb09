"""A classifier's predictive distribution: probabilities averaged over Gaussian logits (5.7.3)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import Array, as_finite, flat_if_single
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
    """What a classifier's posterior predicts. `probability` is shaped like the model's output.

    `logits` (N, K) are those at the mode. `spread` has their standard deviations (N, K), or for a
    softmax a square root (N, K, K) of their covariance. `classes` are the text labels, if any.
    `moderated` is the smaller spread, if any, over which probabilities are averaged.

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
        """Averaged over the posterior: by (5.190) for a logistic output, and else numerically."""
        if self.spread.ndim == 3:
            return _summarised(self.logits, self._averaged, _average)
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
        return flat_if_single(_summarised(self.logits, self.spread, lambda p: p.std(axis=2)))

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the central interval in which each probability lies with this probability."""
        tails = [tail_of(level), 1 - tail_of(level)]
        ends = _summarised(
            self.logits, self.spread, lambda p: np.moveaxis(np.quantile(p, tails, axis=2), 0, 2)
        )
        return flat_if_single(ends[:, :, 0]), flat_if_single(ends[:, :, 1])

    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log probability of each label in `t`."""
        (count, width), joint = self.logits.shape, self.spread.ndim == 3
        if self.classes is not None:
            t = numbered(t, self.classes, max(width, 2))[0]  # type: ignore[assignment]
        targets = as_finite(t, "t")
        if len(targets) != count:
            raise ValueError(f"There are {count} predictions, but t has {len(targets)} rows.")
        likelihood = CrossEntropy("softmax" if joint else "sigmoid")
        targets = likelihood.targets(targets.reshape(count, -1), width)
        return flat_if_single(log_probabilities(self.logits, self._averaged, targets))


def log_probabilities(
    logits: np.ndarray, spread: np.ndarray, t: np.ndarray, points: int = _POINTS
) -> np.ndarray:
    """The logarithm of each target's averaged probability: (N, 1) for a softmax, or else (N, K)."""
    if spread.ndim == 3:
        p = _summarised(logits, spread, _average, points)
        return np.sum(t * np.log(np.maximum(p, 1e-300)), axis=1, keepdims=True)
    a = _moderated(logits, spread)
    return -(t * np.logaddexp(0, -a) + (1 - t) * np.logaddexp(0, a))


def centred(logits: Array) -> Array:
    """Logits about their mean, which is all that a softmax feels."""
    return logits - np.mean(logits, axis=1, keepdims=True)


def square_roots(covariances: np.ndarray) -> np.ndarray:
    """The symmetric square root of each matrix, which alone varies smoothly with it."""
    variances, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(np.abs(variances))[:, None] @ axes.mT


def _moderated(logits: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The logit of the average of a logistic function (4.154, 5.190)."""
    return logits / np.sqrt(1 + np.pi * deviations**2 / 8)


def _average(probabilities: np.ndarray) -> np.ndarray:
    return probabilities.mean(axis=2)


def _summarised(
    logits: np.ndarray,
    spread: np.ndarray,
    summary: Callable[[np.ndarray], np.ndarray],
    points: int = _POINTS,
) -> np.ndarray:
    """`summary` of the probabilities (rows, K, points) at evenly spread values of the logits."""
    joint, rows, parts = spread.ndim == 3, 1 + _CHUNK_ELEMENTS // (points * logits.shape[1]), []
    z = _normal_points(logits.shape[1] if joint else 1, points)
    for first in range(0, len(logits), rows):
        a, s = logits[first : first + rows, :, None], spread[first : first + rows]
        if joint:
            a = a + s @ z
            p = np.exp(a - a.max(axis=1, keepdims=True))
            parts.append(summary(p / p.sum(axis=1, keepdims=True)))
        else:
            parts.append(summary(sigmoid(a + s[:, :, None] * z)))
    return np.concatenate(parts)


@cache
def _normal_points(dimensions: int, count: int) -> np.ndarray:
    """Fixed points (dimensions, count) that cover a standard normal far more evenly than draws."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    return ndtri(qmc.Sobol(dimensions, scramble=False).random(count).T + 0.5 / count)
