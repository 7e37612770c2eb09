"""Mixture density networks (section 5.6): outputs that describe a mixture of Gaussians."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.operands import as_operand
from ..ops.activations import log_softmax, logsumexp, softmax
from ..stored import stored
from .data import Array, Examples, Scaling, Seed, as_count, as_finite, flat_if_single
from .likelihoods import Likelihood


@dataclass(frozen=True)
class Mixture:
    """The negative log-likelihood of a mixture of `components` Gaussians (5.153).

    The model's outputs are the logits, then the means, then the log standard deviations: three for
    each component. With T targets, each component has T consecutive means and one standard
    deviation, so it needs T + 2 outputs. The model's `predict` gives the conditional mean, and its
    `distribution` gives the whole mixture.

    >>> net = ag.nn.MLP([1, 4, 6], loss=ag.nn.Mixture(2), seed=0)
    >>> net([0.0, 1.0]).shape, net.predict([0.0, 1.0]).shape
    ((2, 6), (2,))
    """

    components: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "components", as_count("components", self.components))

    def __call__(self, y: ArrayLike, t: ArrayLike) -> Array:
        outputs, likelihood = as_operand(y), MixtureLikelihood("identity", None, self)
        if np.ndim(outputs) != 2:
            raise ValueError(
                f"y must have a row of outputs for each target, but has shape {np.shape(outputs)}."
            )
        targets = likelihood.checked_targets(t, len(outputs), outputs.shape[1], graph=True)
        return likelihood.error(Examples(outputs, targets), outputs)


class MixtureLikelihood(Likelihood):
    """p(t | x) as in (5.148)."""

    def parts(self, a: Array) -> tuple[Array, Array, Array]:
        """The logits (N, M), the means (N, M, T) and the log deviations (N, M)."""
        y, M = self.outputs(a), self.loss.components
        return y[:, :M], y[:, M:-M].reshape(len(y), M, -1), y[:, -M:]

    def predict(self, a: Array) -> Array:
        logits, means, _ = self.parts(a)
        return np.sum(softmax(logits)[:, :, None] * means, axis=1)  # 5.158

    def _error(self, data: Examples, a: Array) -> Array:
        logits, means, log_deviations = self.parts(a)
        return -data.total(
            _log_density(log_softmax(logits), means, log_deviations, data.t)[:, None]
        )

    def check_width(self, width: int) -> None:
        M = self.loss.components
        if width % M or width < 3 * M:
            raise ValueError(
                f"A mixture of {M} components needs {3 * M} outputs (the logits, the means and the "
                f"log deviations), and {M} more for each further target, but there are {width}."
            )

    def targets(self, t: Array, width: int) -> Array:
        needed = self.loss.components * (t[0].size + 2)
        if t.ndim != 2 or width != needed:
            raise ValueError(
                f"For t of shape {t.shape} a mixture of {self.loss.components} components needs "
                f"{needed} outputs, but there are {width}."
            )
        return t

    def scaling_for(self, targets: Scaling, width: int) -> Scaling:
        ones, log_scale = np.ones(self.loss.components), np.log(targets.scale).mean()
        means, scales = (np.tile(part, len(ones)) for part in targets)
        return Scaling(np.r_[0 * ones, means, log_scale * ones], np.r_[ones, scales, ones])


def _log_density(log_proportions: Array, means: Array, log_deviations: Array, t: Array) -> Array:
    squares = np.sum(np.square((t[:, None] - means) * np.exp(-log_deviations)[:, :, None]), axis=2)
    log_volumes = means.shape[2] * (log_deviations + 0.5 * math.log(2 * math.pi))
    return logsumexp(log_proportions - 0.5 * squares - log_volumes, axis=1)


@stored
@dataclass(frozen=True, eq=False)
class MixtureDistribution:
    """What a mixture model's `distribution(X)` gives: p(t | x) for each row of X.

    `proportions` and `deviations` are (N, M). `means` is (N, M), or (N, M, T) for T targets.

    >>> net = ag.nn.MLP([1, 3], loss=ag.nn.Mixture(1), bias=False)
    >>> normal = net.distribution([0.0])
    >>> normal.density([0.0, 1.0]).round(3), normal.sample(5, seed=0).shape
    (array([0.399, 0.242]), (5, 1))
    """

    proportions: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """The conditional mean (5.158), shaped like the targets."""
        return self._average(np.atleast_3d(self.means))

    @property
    def std(self) -> np.ndarray:
        """Each target's standard deviation about that mean (5.160)."""
        offsets = np.atleast_3d(self.means) - self.mean.reshape(len(self.means), 1, -1)
        return np.sqrt(self._average(offsets**2 + self.deviations[:, :, None] ** 2))

    def _average(self, by_component: np.ndarray) -> np.ndarray:
        return flat_if_single(np.einsum("nm,nmt->nt", self.proportions, by_component))

    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log density of each row's target. A single row or target is broadcast."""
        targets, means = as_finite(t, "t"), np.atleast_3d(self.means)
        table, count = targets.reshape(len(targets), -1), len(means)
        if table.shape[1] != means.shape[2] or (count > 1 and len(table) not in (1, count)):
            raise ValueError(
                f"t must have the shape {self.mean.shape}, or one such row, but has shape "
                f"{targets.shape}. For a grid of targets, call this once for each."
            )
        with np.errstate(divide="ignore"):
            return _log_density(np.log(self.proportions), means, np.log(self.deviations), table)

    def density(self, t: ArrayLike) -> np.ndarray:
        """The exponential of `log_prob(t)`."""
        return np.exp(self.log_prob(t))

    def sample(self, n: int, *, seed: Seed = None) -> np.ndarray:
        """`n` targets for each row: (n, N), or (n, N, T)."""
        rng, rows = np.random.default_rng(seed), np.arange(len(self.means))
        draws = rng.random((as_count("n", n, 0), len(rows), 1))
        chosen = np.sum(draws > self.proportions.cumsum(axis=1)[:, :-1], axis=2)
        deviations = self.deviations[rows, chosen]
        means = self.means[rows, chosen]
        return rng.normal(means, deviations if means.ndim == 2 else deviations[:, :, None])
