"""Finding the user's loop again in the instructions that it unrolled into.

A long narrow computation, such as stepping a differential equation, has only an instruction or two
in each run, so the interpreter spends its time choosing what to do next. Where the runs repeat,
one period is written out as the body of a loop, and Numba compiles that.

Rolling is sound because of one invariant: when an instruction of the loop runs, every register
before its own holds what the interpreter would have put there. So each result is stored at once,
and any operand may be read from the registers. A local variable or a stride stands in for an
operand's position only where the two are equal in every turn.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from .interpreter import function, op, sign

MIN_RUNS = 8000  # shorter stretches do not repay the fraction of a second that Numba takes
MAX_BODY = 200  # operands of one period, which is what Numba's time grows with
_EDGE = 2  # periods at each end that are left out, since they read what is outside the loop
_SOURCE = {
    op.MULTIPLY_ADD: "{} + {} * {}",
    op.MULTIPLY: "{} * {}",
    op.MULTIPLY_SUBTRACT: "{} - {} * {}",
    op.ADD: "{} + {}",
    op.SUBTRACT: "{} - {}",
    op.DIVIDE: "{} / {}",
    op.RELU: "0.0 if {0} < 0 else {0}",
    op.SIGN: "sign({})",
    op.GUARD: "{} == {}",
}


def find_loops(runs: np.ndarray, widths: np.ndarray) -> list[tuple[int, int, int]]:
    """(first run, end, period) for each long stretch that repeats. `widths` counts operands."""
    if len(runs) < MIN_RUNS:
        return []
    kinds = runs.astype(np.int64) @ [1, 1 << 10, 1 << 36]
    free = np.isin(runs[:, 0], list(set(op) - {op.MATRIX, op.FOUR_DOTS}))
    found = []
    for period in range(1, MAX_BODY // 2):
        repeats = (kinds[period:] == kinds[:-period]) & free[period:] & free[:-period]
        edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= MIN_RUNS].tolist():
            turns = (stop - start) // period - 2 * _EDGE
            if turns >= 2 and widths[start : start + period].sum() <= MAX_BODY:
                start += _EDGE * period
                stop = start + turns * period
                free[start:stop] = False
                found.append((start, stop, period))
    return sorted(found)


def as_loop(body: np.ndarray, operands: np.ndarray, first: int) -> Callable[[np.ndarray], bool]:
    """A function that runs `body` for each row of `operands`, with results from `first` on."""
    size = int(body[:, 1].sum())
    strides = np.diff(operands.astype(np.int64), axis=0)
    regular = (strides == strides[0]).all(axis=0)
    starts = [first]
    before: list[str] = []
    lines: list[str] = []

    def read(column: int) -> str:
        start, stride = int(operands[0, column]), int(strides[0, column])
        if not regular[column]:
            return f"r[operands[i, {column}]]"
        if stride == size and start >= first:
            return f"x{start - first}"
        if stride == size and start >= first - size:
            carried.add(start - first + size)
            return f"last{start - first + size}"
        starts.append(start)
        before.append(f"at{column} = starts[{len(starts) - 1}]")
        return f"r[uint64(at{column} + {stride} * i)]"

    carried: set[int] = set()
    column = 0
    for code, count, terms in body.tolist():
        text = _SOURCE.get(code) or f"function({code}, {{}}, {{}}, {{}})"
        if code == op.DOT:
            text = "{}" + " + {} * {}" * terms
        width = max(1, text.count("{}"))
        for _ in range(count):
            expression = text.format(*map(read, range(column, column + width)))
            lines.append(f"x{len(lines)} = r[uint64(to + {len(lines)})] = {expression}")
            if code == op.GUARD:
                lines[-1] += f"\n        if not x{len(lines) - 1}: return False"
            column += width
    before += [f"last{k} = r[to - {size - k}]" for k in sorted(carried)]
    lines += [f"last{k} = x{k}" for k in sorted(carried)] + [f"to += {size}"]
    source = "\n    ".join(
        [
            "def loop(r, operands, starts):",
            "to = starts[0]",
            *before,
            "\n        ".join(["for i in range(len(operands)):", *lines]),
            "return True",
        ]
    )
    loop, positions = _compiled(source), np.array(starts)
    return lambda registers: loop(registers, operands, positions)


def _defined(source: str) -> Any:
    namespace = {"function": function, "sign": sign, "uint64": np.uint64}
    exec(compile(source, "<autograd_lite.compile>", "exec"), namespace)
    return namespace["loop"]


@functools.lru_cache(maxsize=64)  # another trace of the same loop is then free
def _compiled(source: str) -> Any:
    return numba.njit(nogil=True, error_model="numpy")(_defined(source))
