"""Derivatives of a distribution's tails by its shapes, to any order and however far out.

Let u be the logarithm of a gamma variable, or the logit of a beta one. A *score* is the slope of
u's log density by a shape. The slope of a tail's logarithm is the mean score over that tail, and
the slope of that mean is made of the scores' higher moments, which quadrature gives. Only the tail
away from the bulk is treated so: the other is its complement.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.primitive import Primitive, Rule
from ...core.support.hints import Array
from ..declaring import elementwise
from .naming import in_float64

Orders = tuple[int, ...]
_UNDERFLOW = 1e-280
_BLOCK = 2000  # elements whose quadrature points are held at once


class Tails(ABC):
    """The operations on one family's tails. Each takes (side, u, *shapes): side 1 is above u."""

    def __init__(self, name: str, shape_count: int) -> None:
        self.units = [tuple(int(i == j) for i in range(shape_count)) for j in range(shape_count)]

        def declared(forward: Rule, by_u: Rule, by_shape: Rule) -> Primitive:
            by_shapes = [partial(by_shape, j) for j in range(shape_count)]
            return elementwise(name + forward.__name__, in_float64(forward), None, by_u, *by_shapes)

        self.log_tail = declared(self._log_tail, self._log_tail_by_u, self._log_tail_by_shape)
        # The density at u over the tail's probability.
        self.hazard = declared(self._hazard, self._hazard_by_u, self._hazard_by_shape)
        # The mean, over the tail, of the product of the scores to the powers `orders`.
        self.moment = declared(self._moment, self._moment_by_u, self._moment_by_shape)

    @abstractmethod
    def below_and_above(self, u: Array, *shapes: Array) -> tuple[Array, Array]:
        """SciPy's probabilities of the two tails."""

    @abstractmethod
    def bulk(self, *shapes: Array) -> Array:
        """A u near the mode, beyond which the density falls with no plateau."""

    @abstractmethod
    def log_density(self, u: Array, *shapes: Array) -> Array:
        """Of u. It is concave."""

    @abstractmethod
    def rise(self, step: Array, u: Array, *shapes: Array) -> Array:
        """The log density at u + step less that at u, without cancellation."""

    @abstractmethod
    def slope(self, u: Array, *shapes: Array) -> Array:
        """Of the log density, by u."""

    @abstractmethod
    def scores(self, u: Array, *shapes: Array) -> list[Array]:
        """The slopes of the log density by the shapes."""

    @abstractmethod
    def information(self, i: int, j: int, *shapes: Array) -> Array:
        """Minus the slope of score i by shape j."""

    def by_shape(self, j: int, u: Array, *shapes: Array) -> Array:
        """The slope by shape j of the probability below u."""
        point = self._outer(u, *shapes)
        return -point[0] * np.exp(self.log_tail(*point)) * self.moment(*point, orders=self.units[j])

    def log_probability(self, side: int, u: Array, *shapes: Array) -> Array:
        """The logarithm of the probability of either tail."""
        point = self._outer(u, *shapes)
        log_outer, is_outer = self.log_tail(*point), point[0] == side
        return np.where(is_outer, log_outer, log_complement(np.where(is_outer, -1.0, log_outer)))

    def _outer(self, u: Array, *shapes: Array) -> tuple[Array, ...]:
        return np.where(u > self.bulk(*shapes), np.int8(1), np.int8(-1)), u, *shapes

    def _integral(self, point: Sequence[Array], orders: Orders) -> tuple[Array, Array]:
        """A tail's probability over the density at u, and a moment: by double-exponential sums."""
        t = np.arange(-3.75, 4.25, 1 / 16)
        distances = np.exp(t - np.exp(-t))
        widths = distances * (1 + np.exp(-t)) / 16
        columns = np.reshape(point, (len(point), -1, 1))
        out = np.empty((2, columns.shape[1]))
        for first in range(0, out.shape[1], _BLOCK):
            side, u, *shapes = columns[:, first : first + _BLOCK]
            scale = np.ones_like(u)  # bisected to where the density has fallen by a factor of e
            for exponent in 2.0 ** np.arange(8, -3, -1):
                fallen = self.rise(side * scale, u, *shapes) < -1
                scale = scale * np.exp(np.where(fallen, -exponent, exponent))
            steps = side * scale * distances
            weights = np.exp(self.rise(steps, u, *shapes)) * widths
            product = math.prod(map(np.power, self.scores(u + steps, *shapes), orders))
            total = weights.sum(-1)
            mean = np.sum(weights * product, -1) / total
            out[:, first : first + _BLOCK] = total * scale[:, 0], mean
        return out[0].reshape(point[0].shape), out[1].reshape(point[0].shape)

    def _log_tail_and_hazard(self, side: Array, u: Array, *shapes: Array) -> tuple[Array, Array]:
        below, above = self.below_and_above(u, *shapes)
        tail, rest = np.where(side > 0, (above, below), (below, above))
        log_density = self.log_density(u, *shapes)
        log_tail = np.where(tail > 0.5, np.log1p(-rest), np.log(tail))
        hazard = np.asarray(np.exp(log_density - log_tail))
        far = (tail < _UNDERFLOW) & np.isfinite(u)
        if far.any():
            hazard[far] = 1 / self._integral([x[far] for x in (side, u, *shapes)], ())[0]
        return np.where(far, log_density - np.log(hazard), log_tail), hazard

    def _log_tail(self, *point: Array) -> Array:
        return self._log_tail_and_hazard(*point)[0]

    def _log_tail_by_u(self, g: Array, out: Array, *point: Array) -> Array:
        return g * (-point[0] * self.hazard(*point))

    def _log_tail_by_shape(self, j: int, g: Array, out: Array, *point: Array) -> Array:
        return g * self.moment(*point, orders=self.units[j])

    def _hazard(self, *point: Array) -> Array:
        return self._log_tail_and_hazard(*point)[1]

    def _hazard_by_u(self, g: Array, out: Array, *point: Array) -> Array:
        return g * (out * (self.slope(*point[1:]) + point[0] * out))

    def _hazard_by_shape(self, j: int, g: Array, out: Array, *point: Array) -> Array:
        return g * (out * (self.scores(*point[1:])[j] - self.moment(*point, orders=self.units[j])))

    def _moment(self, *point: Array, orders: Orders) -> Array:
        return np.where(np.isinf(point[1]), 0.0, self._integral(point, orders)[1])  # an empty tail

    def _moment_by_u(self, g: Array, out: Array, *point: Array, orders: Orders) -> Array:
        powers = [x**k for x, k in zip(self.scores(*point[1:]), orders, strict=True) if k]
        return g * (point[0] * self.hazard(*point) * (out - math.prod(powers)))

    def _moment_by_shape(
        self, j: int, g: Array, out: Array, *point: Array, orders: Orders
    ) -> Array:
        def beside(i: int, change: int) -> Array | float:
            moved = tuple(k + change * unit for k, unit in zip(orders, self.units[i], strict=True))
            return self.moment(*point, orders=moved) if any(moved) else 1.0

        slope = beside(j, 1) - out * self.moment(*point, orders=self.units[j])
        for i in (i for i, k in enumerate(orders) if k):
            slope = slope - orders[i] * self.information(i, j, *point[2:]) * beside(i, -1)
        return g * slope


def log_complement(log_p: Array) -> Array:
    """log(1 - p) from log(p), accurate for p near 0 and near 1."""
    large = log_p > -0.7
    near_one, near_zero = np.where(large, log_p, -1.0), np.where(large, -1.0, log_p)
    return np.where(large, np.log(-np.expm1(near_one)), np.log1p(-np.exp(near_zero)))
