"""Finding the user's loops again in the instruction stream that they were unrolled into.

A long sequential computation, such as a filter, has only a few instructions in each run, and its
stream outgrows the cache. Where the runs repeat, one period becomes the body of a native loop.

Rolling is correct because of one invariant: when an instruction of the loop runs, every register
holds what the interpreter would have put there. Each result is stored at once in its original
register, so any operand can be read from its original register. A stretch is rolled only if its
results fill consecutive registers. A variable or a stride replaces an operand's position only if
the two are equal in every iteration.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .instructions import Op, runs_of

MIN_RUNS = 400  # in a stretch; fewer take too little time to be worth a loop
_MIN_ITERATIONS = 8
_MAX_PERIOD = 300  # runs
_MAX_BODY = 5000  # operands in one iteration, which determine the time to compile
_EDGE = 2  # iterations at each end that are left out, since they read what is outside the loop


class Loop(NamedTuple):
    """The part `span` of a stream, as iterations of one body."""

    span: slice
    body: list[tuple[int, int]]  # (opcode, width) for each instruction
    operands: np.ndarray  # registers, with a row for each iteration
    first: int  # the register of the first result


def find_loops(stream: np.ndarray) -> Iterator[Loop]:
    """The long stretches of a stream that repeat. None overlap."""
    runs = np.array(list(runs_of(stream)), np.int64).reshape(-1, 5)
    at, op, count, width, to = runs.T
    kinds = op + (width << 8) + (count << 32)
    free = (op != Op.CALL) & (op != Op.MATRIX)
    free[:-1] &= to[1:] == (to + count)[:-1]
    for period in range(1, min(_MAX_PERIOD, len(runs) // _MIN_ITERATIONS) + 1):
        repeats = (kinds[period:] == kinds[:-period]) & free[period:] & free[:-period]
        edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= MIN_RUNS].tolist():
            iterations = (stop - start) // period - 2 * _EDGE
            start += _EDGE * period
            if iterations < _MIN_ITERATIONS or at[start + period] - at[start] > _MAX_BODY:
                continue
            free[start : start + iterations * period] = False
            span = slice(int(at[start]), int(at[start + iterations * period]))
            headers = at[start : start + period, None] - at[start] + np.arange(4)
            operands = np.delete(stream[span].reshape(iterations, -1), headers.ravel(), axis=1)
            body = [
                (x, w) for _, x, n, w, _ in runs[start : start + period].tolist() for _ in range(n)
            ]
            yield Loop(span, body, operands.astype(np.int64), int(to[start]))
