"""Finding the matrix products among dots of one length, however the user spelled them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_SMALLEST = 32  # dots
_OWN_TERMS = (0, 0), (1, 0), (2, 0), (0, 1), (0, 2)  # before and after the shared ones


class Matrix(NamedTuple):
    """Dots that pair each of some row factors with each of some column factors."""

    members: np.ndarray  # positions among the dots, by row and column
    rows: np.ndarray  # registers, by row and term
    columns: np.ndarray  # registers, by term and column
    head: int  # terms of each dot's own, as a penalty on a weight gives
    tail: int


def find_matrices(dots: np.ndarray) -> Iterator[Matrix]:
    """Matrices among the rows of `dots`, which are a start and pairs of factors. None overlap."""
    rest, width = np.arange(len(dots)), dots.shape[1]
    for head, tail in _OWN_TERMS:
        if len(rest) < _SMALLEST or width // 2 <= max(1, 4 * (head + tail)):
            continue
        shared = dots[:, 1 + 2 * head : width - 2 * tail]
        left, right = shared[:, ::2], shared[:, 1::2]
        taken = np.zeros(len(dots), bool)
        for cells in _grids(_identities(left[rest]), _identities(right[rest])):
            members, rows, columns = rest[cells], left, right
            if len(members) > len(members.T):  # the longer side fills the SIMD lanes
                members, rows, columns = members.T, right, left
            taken[members] = True
            yield Matrix(members, rows[members[:, 0]], columns[members[0]].T, head, tail)
        rest = rest[~taken[rest]]


def _identities(factors: np.ndarray) -> list[int]:
    """A number for each row, which equal rows share."""
    rows = np.ascontiguousarray(factors).view(f"V{factors.shape[1] * factors.itemsize}")
    known: dict[bytes, int] = {}
    return [known.setdefault(row, len(known)) for row in rows.ravel().tolist()]


def _grids(lefts: list[int], rights: list[int]) -> Iterator[np.ndarray]:
    """Tables of the positions at which each of some lefts meets each of some rights."""
    if 2 * max(max(lefts), max(rights)) > len(lefts):
        return
    partners: dict[int, dict[int, int]] = defaultdict(dict)
    for position, (left, right) in enumerate(zip(lefts, rights, strict=True)):
        partners[left][right] = position
    grids = defaultdict(list)
    for cells in partners.values():
        key = tuple(sorted(cells))
        grids[key].append([cells[right] for right in key])
    for grid in map(np.array, grids.values()):
        if min(grid.shape) >= 2 and grid.size >= _SMALLEST:
            yield grid
