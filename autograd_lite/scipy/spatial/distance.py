"""`scipy.spatial.distance`.

>>> from autograd_lite.scipy.spatial.distance import pdist
>>> ag.grad(lambda x: pdist([[0.0, 0.0], [x, 4.0]])[0])(3.0)
0.6
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.spatial.distance

from ...core.primitive import Primitive, declare
from ...core.support.hints import Array
from ...core.support.operands import as_operand
from ...core.support.registry import unsupported
from ...mirroring import mirror, replaces
from ...ops.declaring import elementwise
from ...ops.gathering import rearranged
from .._arguments import doubles

Metric = Callable[..., Array]

# A point's distance from itself is 0 whatever the parameters, so it must have every derivative.
# Two points that only pass through each other have a gradient of 0, and NaN from second order on.
# The cases differ in whether the offset varies, so the gradient must be a single operation.


def _norm(d: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sum(d * d, -1, keepdims=True))


def _unit(d: np.ndarray) -> np.ndarray:
    length = _norm(d)
    return d / np.where(length == 0, 1.0, length)


def _turning(motion: Array, weight: Array, d: Array) -> Array:
    """The gradient by `d` of weight * (motion . unit(d))."""
    length = _length(d)
    across = motion - _along(_towards(motion, d), d)
    return _unless_still(across, weight / np.where(length == 0, np.nan, length))


def _live_offsets(live: Array, out: Array, *operands: Array) -> Array:
    return np.any(live, -1, keepdims=True) if out.ndim == operands[-1].ndim else live


_unless_still: Primitive = elementwise(
    "unless_still",
    lambda motion, factor: np.where(motion == 0, 0.0, motion * factor),
    lambda g, out, motion, factor: _unless_still(g, factor),
    lambda g, out, motion, factor: g * motion,
)
_length: Primitive = declare(
    "distance",
    _norm,
    lambda g, out, d: _along(g, d),
    reach=(_live_offsets,),
    acts_on=1,
)
_along: Primitive = declare(
    "along_offset",
    lambda weight, d: weight * _unit(d),
    lambda g, out, weight, d: _towards(g, d),
    lambda g, out, weight, d: _turning(g, weight, d),
    reach=(_live_offsets,) * 2,
    acts_on=1,
)
_towards: Primitive = declare(
    "towards_offset",
    lambda motion, d: np.sum(motion * _unit(d), -1, keepdims=True),
    lambda g, out, motion, d: _along(g, d),
    lambda g, out, motion, d: _turning(motion, g, d),
    reach=(_live_offsets,) * 2,
    acts_on=1,
)


def _sum(terms: Array, w: Array | None) -> Array:
    return np.sum(terms if w is None else terms * w, -1)


def minkowski_distances(u: Array, v: Array, p: float = 2.0, w: Array | None = None) -> Array:
    """The distances between points whose coordinates lie along the last axis."""
    if not p > 0:
        raise ValueError(f"p must be greater than 0, but got {p}.")
    d = u - v if w is None else (u - v) * (w > 0 if p == np.inf else w ** (1 / p))
    return _length(d)[..., 0] if p == 2 else np.linalg.vector_norm(d, axis=-1, ord=p)


def _cosine(u: Array, v: Array, w: Array | None = None) -> Array:
    return 1.0 - _sum(u * v, w) / np.sqrt(_sum(u * u, w) * _sum(v * v, w))


def _correlation(u: Array, v: Array, w: Array | None = None) -> Array:
    total = u.shape[-1] if w is None else np.sum(w)
    u, v = (x - np.expand_dims(_sum(x, w) / total, -1) for x in (u, v))
    return _cosine(u, v, w)


def _canberra(u: Array, v: Array, w: Array | None = None) -> Array:
    size = abs(u) + abs(v)
    return _sum(abs(u - v) / np.where(size == 0, 1.0, size), w)


_METRICS: dict[str, Metric] = {
    "euclidean": lambda u, v, w=None: minkowski_distances(u, v, 2, w),
    "sqeuclidean": lambda u, v, w=None: _sum(np.square(u - v), w),
    "cityblock": lambda u, v, w=None: _sum(abs(u - v), w),
    "chebyshev": lambda u, v, w=None: np.max(abs(u - v) * (1.0 if w is None else w > 0), -1),
    "minkowski": minkowski_distances,
    "cosine": _cosine,
    "correlation": _correlation,
    "canberra": _canberra,
    "braycurtis": lambda u, v, w=None: _sum(abs(u - v), w) / _sum(abs(u + v), w),
    "seuclidean": lambda u, v, V: _length((u - v) / np.sqrt(V))[..., 0],
    "mahalanobis": lambda u, v, VI: _length((u - v) @ np.linalg.cholesky((VI + VI.T) / 2))[..., 0],
}


def _distances(
    name: str,
    metric: str | Metric,
    u: Array,
    v: Array,
    points: list[Array],
    options: dict[str, Array],
) -> Array:
    """The distances between `u` and `v`, which broadcast. Some metrics use all the `points`."""
    if options.pop("out", None) is not None:
        raise unsupported(f"scipy.spatial.distance.{name} with `out`")
    if callable(metric):
        u, v = np.broadcast_arrays(u, v)
        found = [metric(u[i], v[i], **options) for i in np.ndindex(u.shape[:-1])]
        return np.reshape(as_operand(found), u.shape[:-1])
    if (metric := metric.lower()) not in _METRICS:
        raise unsupported(f"scipy.spatial.distance.{name} with the metric {metric!r}")
    options = {key: x if key == "p" else doubles(x) for key, x in options.items() if x is not None}
    if "w" in options and (options["w"].shape != u.shape[-1:] or np.any(options["w"] < 0)):
        raise ValueError(f"w must hold {u.shape[-1]} weights, none of them negative.")
    if metric == "seuclidean" and "V" not in options:
        options["V"] = np.var(np.concatenate(points), 0, ddof=1)
    if metric == "mahalanobis" and "VI" not in options:
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(np.concatenate(points).T)))
    return _METRICS[metric](u, v, **options)


def _points(name: str, *given: Array) -> list[Array]:
    points = [doubles(x) for x in given]
    if any(x.ndim != 2 or x.shape[1] != points[0].shape[-1] for x in points):
        raise ValueError(
            f"{name} needs a row for each point, all of one length, but got shapes "
            f"{[x.shape for x in points]}. For points on a line, pass x[:, None]."
        )
    return points


@replaces("scipy.spatial.distance.cdist")
def cdist(XA: Array, XB: Array, metric: str | Metric = "euclidean", **options: Array) -> Array:
    points = _points("cdist", XA, XB)
    return _distances("cdist", metric, points[0][:, None], points[1][None], points, options)


@replaces("scipy.spatial.distance.pdist")
def pdist(X: Array, metric: str | Metric = "euclidean", **options: Array) -> Array:
    (points,) = _points("pdist", X)
    first, second = np.triu_indices(len(points), 1)
    return _distances("pdist", metric, points[first], points[second], [points], options)


@replaces("scipy.spatial.distance.squareform")
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    X = as_operand(X)
    square = X.ndim == 2 and X.shape[0] == X.shape[1]
    if checks and square and not (np.all(X == X.T) and np.all(np.diagonal(X) == 0)):
        raise ValueError("A distance matrix must be symmetric, with zeros on its diagonal.")
    return rearranged(lambda x: scipy.spatial.distance.squareform(x, force, checks=False), X)


def _between_vectors(name: str) -> None:
    """SciPy also has each metric as a function of two vectors."""

    def distance(u: Array, v: Array, **options: Array) -> Array:
        return cdist([u], [v], name, **options)[0, 0]

    replaces(f"scipy.spatial.distance.{name}")(distance)


for _name in _METRICS.keys() - {"correlation"}:
    _between_vectors(_name)

mirror(__name__)
