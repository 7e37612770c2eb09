"""The uncertainty that a linearised network leaves out, at the edges of the data and beyond."""

from __future__ import annotations

import numpy as np

_PROBES = 300  # examples from which the usual spacing is measured
_EDGE = 2.0  # in standard deviations of an input; beyond it, only extrapolation adds more


def allowances(
    seen: np.ndarray, fitted: np.ndarray, X: np.ndarray, y: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """A factor (N, 1) on the variance of the outputs `y` at `X`, and a deviation (N, K) to add.

    The outputs at the inputs `seen` are `fitted`, with `gamma` effective parameters for each.

    The factor is for smoothing. The best prior smooths away any detail that is too faint to detect,
    and the posterior has no variance for it. Such detail is about as large as the error of one more
    offset and one more slope. So it matters most at the edges of the data, and if gamma is small.

    The deviation is for extrapolation, and is 0 among the data. Beyond them the true function may
    change direction, by the outputs' standard deviation for each standard deviation of the inputs.
    It may also fail to follow the network's trend.
    """
    from scipy.spatial import KDTree

    spread = seen.std(axis=0)
    scale = np.where(spread > 1e-14 * abs(seen[0]), spread, np.inf)
    seen, X = seen / scale, X / scale
    squares = (X - seen.mean(axis=0)).clip(-_EDGE, _EDGE) ** 2
    factor = 1 + (1 + squares.mean(axis=1, keepdims=True)) / max(gamma, 1)

    seen, rows = np.unique(seen, axis=0, return_index=True)
    # A new point is not far away if some example is as far from its own nearest neighbour.
    tree, (low, high) = KDTree(seen), np.sort(seen, axis=0).take([[0, 1], [-1, -2]], 0, mode="wrap")
    spacing = tree.query(seen[:: len(seen) // _PROBES + 1], [2])[0]
    spacing = np.quantile(spacing, 0.98)  # one outlier must not hide the gaps
    outside = abs(X - np.clip(X, 2 * low[0] - low[1], 2 * high[0] - high[1])).max(axis=1)
    apart, nearest = tree.query(X, eps=0.2)
    distance = np.maximum(apart - 1.5 * spacing, outside)[:, None]
    onset = distance / (distance + 0.5)  # a smooth function deviates quadratically at first
    return factor, onset * np.hypot(distance * fitted.std(axis=0), y - fitted[rows[nearest]])
