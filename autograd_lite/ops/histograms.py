"""Histograms. Counts are piecewise constant, so only the weights and the edges get a gradient."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.support.hints import Array, Operand
from ..core.support.operands import as_operand
from ..core.support.registry import implements
from .shapes import astype, ravel

Range = tuple[float, float] | None


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: Operand, bins: Any = 10, range: Range = None, weights: Operand | None = None
) -> Array:
    if isinstance(bins, str):
        raise TypeError(f"On nodes, bins must be a number or the edges, but got {bins!r}.")
    if np.ndim(bins := as_operand(bins)):
        if bins.ndim != 1 or np.any(bins[1:] < bins[:-1]):
            raise ValueError("The edges of the bins must be a vector that never decreases.")
        return bins
    a = as_operand(a)
    low, high = (np.min(a), np.max(a)) if range is None else range
    if not (low <= high and np.isfinite(high - low) and operator.index(bins) > 0):
        raise ValueError("A histogram needs at least one bin, and a finite range with low <= high.")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, operator.index(bins) + 1)


def _counted(
    columns: Sequence[Array], edges: Sequence[Array], density: bool | None, weights: Operand | None
) -> Array:
    shape, cell = [len(x) + 1 for x in edges], 0  # with a bin at each end for what lies outside
    for x, ends, length in zip(columns, edges, shape, strict=True):
        cell = cell * length + np.searchsorted(ends, x, "right") - 1 * (x == ends[-1])
    counts: Array = np.bincount(cell, None if weights is None else ravel(weights), math.prod(shape))
    counts = counts.reshape(shape)[(slice(1, -1),) * len(shape)]
    if density:
        counts = counts / np.sum(counts)
        for axis, ends in enumerate(edges):
            counts = counts / np.diff(ends).reshape(-1, *[1] * (len(shape) - 1 - axis))
    return counts


@implements(np.histogram)
def histogram(
    a: Operand,
    bins: Operand = 10,
    range: Range = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, Array]:
    edges = histogram_bin_edges(a, bins, range)
    return _counted([ravel(a)], [edges], density, weights), edges


@implements(np.histogramdd)
def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, list[Array]]:
    rows = sample.T if np.ndim(getattr(sample, "T", 0)) else as_operand(sample)
    columns = list(np.atleast_2d(rows))
    each = bins if np.iterable(bins) else [bins] * len(columns)
    settings = zip(columns, each, range or [None] * len(columns), strict=True)
    edges = [histogram_bin_edges(*setting) for setting in settings]
    return astype(_counted(columns, edges, density, weights), float), edges


@implements(np.histogram2d)
def histogram2d(
    x: Operand,
    y: Operand,
    bins: Any = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, ...]:
    bins = [bins, bins] if hasattr(bins, "__len__") and len(bins) != 2 else bins
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges
