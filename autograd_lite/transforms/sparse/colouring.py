"""Grouping a pattern's rows, or its columns, so that one sweep finds all the entries of a group.

Rows that share no column can be swept together: they get one *colour*. A dense column would give
each row its own, so such columns are left to forward sweeps.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

_FORWARD_COST = 2  # of a forward sweep, in backward ones; and as many again to set them up


def in_dense_columns(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Which entries to find by forward sweeps, for about the fewest sweeps in all."""
    counts = np.bincount(columns)
    heights = counts[columns]
    best, threshold = counts.max(), counts.max()
    for limit in 2 ** np.unique(np.frexp(counts)[1].astype(int)) // 2 - 1:
        backward = counts[counts <= limit].max(initial=0)
        if backward + 2 * _FORWARD_COST < best:
            sweeps = backward + _FORWARD_COST * (1 + np.bincount(rows[heights > limit]).max())
            best, threshold = min((best, threshold), (sweeps, limit))
    return heights > threshold


def colours_of(lines: np.ndarray, crossing: np.ndarray) -> np.ndarray:
    """For each entry the colour of its line. Lines that meet one `crossing` line differ."""
    first = np.full(crossing.max() + 1, lines.max())
    np.minimum.at(first, crossing, lines)
    width = (lines - first[crossing]).max() + 1
    if width <= np.bincount(crossing).max() * 1.5:  # a band, or blocks
        return lines % width

    order = np.argsort(lines, kind="stable")
    edges = np.flatnonzero(np.diff(lines[order], prepend=-1, append=-1))
    met, taken, colours = crossing[order].tolist(), [0] * len(first), []
    for start, stop in pairwise(edges.tolist()):
        others, used = met[start:stop], 0  # a set of colours is the bits of an integer
        for j in others:
            used |= taken[j]
        lowest_free = ~used & (used + 1)
        for j in others:
            taken[j] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    found = np.empty_like(lines)
    found[order] = np.repeat(colours, np.diff(edges))
    return found
