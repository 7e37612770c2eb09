"""Register allocation. Wide runs reuse registers, so that their data stays in the cache."""

from __future__ import annotations

import heapq
from collections import defaultdict

import numpy as np


class Registers:
    """A register file that grows. It begins with the constants, which no stage writes."""

    def __init__(self, constants: np.ndarray) -> None:
        self.now = 0  # the run that is being written
        self._constants, self._size = constants, len(constants)
        self._presets = {constants.tobytes(): 0}  # where each array of constants begins
        self._lent: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by size: (until, first)

    def fresh(self, count: int) -> int:
        """The first of `count` registers that nothing else will write to."""
        self._size += count
        return self._size - count

    def borrow(self, count: int, until: int = 0) -> int:
        """The first of `count` registers that are free during this run, and up to `until`."""
        # Leave a gap at each end, since NumPy treats adjacent arrays as overlapping.
        size = (count + 9) // 8 * 8
        lent = self._lent[size]
        first = heapq.heappop(lent)[1] if lent and lent[0][0] < self.now else self.fresh(size) + 1
        heapq.heappush(lent, (max(self.now, until), first))
        return first

    def are_constants(self, table: np.ndarray) -> bool:
        """Whether these registers hold the same numbers at every call."""
        return bool(table.max() < len(self._constants))

    def preset(self, constants: np.ndarray) -> int:
        """Copy these constants to consecutive registers, and return the first."""
        key = self._constants[constants].tobytes()
        if key not in self._presets:
            self._presets[key] = self.fresh(len(constants))
        return self._presets[key]

    def new_file(self, spare: int) -> np.ndarray:
        """A new array of registers, for one call at a time, with `spare` more at the end."""
        registers = np.zeros(self._size + spare)
        for numbers, first in self._presets.items():
            registers[first : first + len(numbers) // 8] = np.frombuffer(numbers)
        return registers
