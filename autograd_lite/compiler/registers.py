"""Handing out registers. Those of wide runs are used again, so that they stay in the cache."""

from __future__ import annotations

import heapq
from collections import defaultdict


class Registers:
    """A register file that grows."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._lent: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by size: (until, first)

    def fresh(self, count: int) -> int:
        """The first of `count` registers that nothing else will write to."""
        self.size += count
        return self.size - count

    def borrow(self, count: int, now: int, until: int) -> int:
        """The first of `count` registers that are free from the run `now` to the run `until`."""
        # A spare one at each end, since NumPy takes arrays that touch for arrays that overlap.
        size = (count + 9) // 8 * 8
        lent = self._lent[size]
        first = heapq.heappop(lent)[1] if lent and lent[0][0] < now else self.fresh(size) + 1
        heapq.heappush(lent, (max(now, until), first))
        return first
