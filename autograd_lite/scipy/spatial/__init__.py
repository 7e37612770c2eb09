"""`scipy.spatial`. A tree finds neighbours by the numbers, and their distances keep the gradient.

>>> from autograd_lite.scipy.spatial import KDTree
>>> tree = KDTree([[0.0, 0.0], [9.0, 9.0]])
>>> ag.grad(lambda x: tree.query([x, 4.0])[0])(3.0)
0.6
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.spatial

from ...core.support.hints import Array, Operand
from ...core.support.operands import as_operand, holds_nodes
from ...core.support.registry import unsupported
from ...mirroring import mirror, stand_in_for
from .distance import minkowski_distances


def _numbers(x: Any) -> object:
    return np.asarray(as_operand(x).data) if holds_nodes(x) else x


def _on_numbers(name: str) -> Callable[..., object]:
    """A method that gives only indices or counts, which have no gradient to lose."""

    def method(self: Any, *args: object, **options: object) -> object:
        plain = {key: _numbers(x) for key, x in options.items()}
        return getattr(super(_TakesNodes, self), name)(*map(_numbers, args), **plain)

    return method


class _TakesNodes(scipy.spatial.cKDTree):
    _points: Array | None = None  # if they are nodes

    def __init__(self, data: Operand, *args: object, **options: object) -> None:
        super().__init__(_numbers(data), *args, **options)
        self._points = as_operand(data) + 0.0 if holds_nodes(data) else None

    query_pairs, query_ball_point = map(_on_numbers, ("query_pairs", "query_ball_point"))
    mins = property(lambda self: np.min(self.data, 0) if self.n else np.zeros(self.m))
    maxes = property(lambda self: np.max(self.data, 0) if self.n else np.zeros(self.m))

    def __getstate__(self) -> tuple[object, ...]:  # SciPy's state has only the numbers
        return super().__getstate__(), self._points

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        super().__setstate__(state[0])
        self._points = state[1]

    @property
    def data(self) -> Array:
        return super().data if self._points is None else self._points

    def query(
        self, x: Operand, k: int = 1, eps: float = 0, p: float = 2, *args: object, **options: object
    ) -> tuple[Array, Array]:
        distances, nearest = super().query(_numbers(x), k, eps, p, *args, **options)
        if self._points is None and not holds_nodes(x):
            return distances, nearest
        found, origins = nearest < self.n, as_operand(x)
        if np.ndim(nearest) == origins.ndim:  # there are several neighbours of each
            origins = origins[..., None, :]
        neighbours = self.data[nearest * found]
        if self.boxsize is not None:
            period = np.where(self.boxsize > 0, self.boxsize, np.inf)
            neighbours = neighbours + self.boxsize * np.rint((origins - neighbours) / period)
        return np.where(found, minkowski_distances(origins, neighbours, p), np.inf)[()], nearest

    def sparse_distance_matrix(self, other: Any, *args: object, **options: object) -> object:
        if holds_nodes([self.data, other.data]):
            raise unsupported("scipy.spatial.KDTree.sparse_distance_matrix")
        return super().sparse_distance_matrix(other, *args, **options)


class cKDTree(_TakesNodes):
    __doc__ = scipy.spatial.cKDTree.__doc__


class KDTree(_TakesNodes, scipy.spatial.KDTree):
    __doc__ = scipy.spatial.KDTree.__doc__


stand_in_for("scipy.spatial.cKDTree", cKDTree)
stand_in_for("scipy.spatial.KDTree", KDTree)
mirror(__name__)
