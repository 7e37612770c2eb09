"""Finding matrix products among dot products of equal length, however the user wrote them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_SMALLEST = 32  # dots
# Extra terms to try, before and after the product.
_OWN_TERMS = (0, 0), (1, 0), (2, 0), (0, 1), (0, 2)


class Matrix(NamedTuple):
    """Dot products that pair every one of some rows with every one of some columns."""

    members: np.ndarray  # positions among the dots, by row and column
    rows: np.ndarray  # registers, by row and term
    columns: np.ndarray  # registers, by term and column
    head: int  # extra terms before the product, such as a weight penalty's; `tail` follows it
    tail: int


def find_matrices(dots: np.ndarray) -> Iterator[Matrix]:
    """Yield disjoint matrix products. Each row of `dots` is a start and pairs of factors."""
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
    """Yield grids of positions in which each row shares its left, and each column its right."""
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
