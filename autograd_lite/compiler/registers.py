"""Handing out registers. Those of wide runs are used again, so that they stay in the cache."""

from __future__ import annotations

import heapq
from collections import defaultdict

import numpy as np


class Registers:
    """A register file that grows."""

    def __init__(self, constants: np.ndarray) -> None:
        self.size = len(constants)
        self._presets = {constants.tobytes(): 0}  # where each array of constants begins
        self._lent: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by size: (until, first)

    def fresh(self, count: int) -> int:
        """The first of `count` registers that nothing else will write to."""
        self.size += count
        return self.size - count

    def preset(self, numbers: np.ndarray) -> int:
        """The first of registers that always hold these numbers."""
        key = numbers.tobytes()
        if key not in self._presets:
            self._presets[key] = self.fresh(len(numbers))
        return self._presets[key]

    def new_file(self, spare: int) -> np.ndarray:
        """The registers as a call must find them, with `spare` more. No stage writes a constant."""
        registers = np.zeros(self.size + spare)
        for numbers, first in self._presets.items():
            registers[first : first + len(numbers) // 8] = np.frombuffer(numbers)
        return registers

    def borrow(self, count: int, now: int, until: int) -> int:
        """The first of `count` registers that are free from the run `now` to the run `until`."""
        # A spare one at each end, since NumPy takes arrays that touch for arrays that overlap.
        size = (count + 9) // 8 * 8
        lent = self._lent[size]
        first = heapq.heappop(lent)[1] if lent and lent[0][0] < now else self.fresh(size) + 1
        heapq.heappush(lent, (max(now, until), first))
        return first
