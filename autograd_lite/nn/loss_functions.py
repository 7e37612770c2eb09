"""Losses as functions of outputs and targets, and the likelihood of a loss that a user wrote."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from .data import Array, Examples, Scaling, as_amount, flat_if_single
from .labels import numbered
from .likelihoods import CrossEntropy, Likelihood


def sum_of_squares(y: ArrayLike, t: ArrayLike) -> Any:
    """Half the sum of the squared differences (5.11). A column matches a flat vector.

    >>> float(ag.nn.sum_of_squares([[1.0], [2.0]], [0.0, 0.0]))
    2.5
    """
    return 0.5 * np.sum(np.square(_differences(y, t)))


def _differences(outputs: ArrayLike, targets: ArrayLike) -> Array:
    y, t = as_operand(outputs), as_operand(targets)
    y_shape, t_shape = np.shape(y), np.shape(t)
    if y_shape != t_shape:
        if (*y_shape, 1) != t_shape and y_shape != (*t_shape, 1):
            raise ValueError(
                f"y and t must have the same shape, but y has {y_shape} and t has {t_shape}. "
                "Give one target for each output."
            )
        t = np.reshape(t, y_shape)
    return 1.0 * y - t  # as floats, since unsigned integers wrap around


def cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Any:
    """The summed cross-entropy of a softmax of `logits` (N, K), which cannot overflow (5.24).

    `labels` are class numbers, text (the classes are then in sorted order), or rows that sum to 1.
    With one logit for each example it is the logistic one (5.21). One example may be given as a
    flat vector and a single label.

    >>> round(float(ag.nn.cross_entropy([[0.0, 0.0], [0.0, np.log(3)]], [0, 1])), 4)
    0.9808
    """
    a = 1.0 * as_operand(logits)
    if np.ndim(a) not in (1, 2):
        raise ValueError(f"logits must have shape (N, K) or (N,), but have shape {np.shape(a)}.")
    if a.ndim == 1:
        alone = np.isscalar(labels) or getattr(labels, "shape", None) == ()
        a = a.reshape((1, -1) if alone else (-1, 1))
    count, width = a.shape
    likelihood = CrossEntropy("softmax" if width > 1 else "sigmoid")
    t = numbered(labels, None, max(width, 2))[0]
    t = likelihood.checked_targets(t, count, width, graph=True).astype(a.dtype)
    if width > 1:  # a logit of -inf for a wrong class adds nothing to the loss
        a = np.where((t == 0) & (a == -np.inf), np.finfo(a.dtype).min / 2, a)
    return likelihood.error(Examples(a, t), a)


@dataclass(frozen=True)
class Huber:
    """A loss that is robust to outliers: r^2 / 2 up to a residual of `delta`, and linear beyond.

    `delta` is in the targets' units, or in units of `sigma` where that is given.

    >>> float(ag.nn.Huber(1.0)([0.5, 3.0], [0.0, 0.0]))
    2.625
    """

    delta: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", as_amount("Huber's delta", self.delta))

    def __call__(self, y: ArrayLike, t: ArrayLike) -> Array:
        return np.sum(self._terms(_differences(y, t)))

    def _terms(self, residuals: Array) -> Array:
        clipped = np.clip(residuals, -self.delta, self.delta)
        return clipped * (residuals - 0.5 * clipped)


class Custom(Likelihood):
    """A user's `loss(y, t)`, which gives the sum over the examples, or the terms of that sum."""

    is_custom = True

    def _error(self, data: Examples, a: Array) -> Array:
        y = self.outputs(a)
        terms = self._terms(y, data.t)
        if np.ndim(terms):
            return data.total(terms.reshape(len(y), -1))
        if data.weight is None:
            return terms
        # The loss returns only a sum, so evaluate it on each set of rows with equal weights.
        weight = data.weight[:, 0]
        sets = [np.flatnonzero(weight == level) for level in np.unique(data_of(weight))]
        if weight is not data_of(weight):  # the derivative by each row's weight may be wanted
            sets = [np.array([row]) for row in range(len(y))]
        parts = np.stack([np.sum(self._terms(y[rows], data.t[rows])) for rows in sets])
        if abs(data_of(parts).sum() - data_of(terms)) > 1e-6 * np.abs(data_of(parts)).sum():
            raise ValueError(
                "sample_weight needs a loss that is a sum over the examples, but this one is not. "
                "Return each example's term, or their np.sum."
            )
        return parts @ weight[[rows[0] for rows in sets]]

    def _terms(self, y: Array, t: Array) -> Array:
        y, t = flat_if_single(y).copy(), flat_if_single(t).copy()  # it may write into them
        terms = self.loss(y, t)
        if terms is None:
            raise TypeError("The loss returned None. Check its return statement.")
        terms = as_operand(terms)
        if np.shape(terms) not in ((), (len(y),), (len(y), 1), y.shape, t.shape):
            raise ValueError(
                f"The loss gets y of shape {y.shape} and t of shape {t.shape}, and must return one "
                f"number, or one for each example or output, but it returned shape {terms.shape}."
            )
        return terms

    def scaling_for(self, targets: Scaling, width: int) -> Scaling | None:
        return targets if self.output == "identity" and len(targets.mean) == width else None
