"""Extra uncertainty far from the data, where a linearised network's own grows too slowly."""

from __future__ import annotations

import numpy as np

_PROBES = 300  # examples from which the usual spacing is measured


def extrapolation_std(
    seen: np.ndarray, fitted: np.ndarray, X: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """A standard deviation for each output `y` at `X`, given the outputs `fitted` at inputs `seen`.

    It is 0 among the data. Beyond them the true function may change direction, by the outputs'
    standard deviation for each standard deviation of the inputs. It may also fail to follow the
    network's trend.
    """
    from scipy.spatial import KDTree

    spread = seen.std(axis=0)
    scale = np.where(spread > 1e-14 * abs(seen[0]), spread, np.inf)
    (seen, rows), X = np.unique(seen / scale, axis=0, return_index=True), X / scale
    # A new point is not far away if some example is as far from its own nearest neighbour.
    tree, (low, high) = KDTree(seen), np.sort(seen, axis=0).take([[0, 1], [-1, -2]], 0, mode="wrap")
    spacing = tree.query(seen[:: len(seen) // _PROBES + 1], [2])[0]
    spacing = np.quantile(spacing, 0.98)  # one outlier must not hide the gaps
    outside = abs(X - np.clip(X, 2 * low[0] - low[1], 2 * high[0] - high[1])).max(axis=1)
    apart, nearest = tree.query(X, eps=0.2)
    distance = np.maximum(apart - 1.5 * spacing, outside)[:, None]
    onset = distance / (distance + 0.5)  # a smooth function deviates quadratically at first
    return onset * np.hypot(distance * fitted.std(axis=0), y - fitted[rows[nearest]])
