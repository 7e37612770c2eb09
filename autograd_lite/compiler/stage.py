"""A stretch of scalar work, shared out among the interpreter, compiled loops and NumPy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.registry import PRIMITIVES
from .interpreter import op, run
from .loops import as_loop, find_loops

Part = Callable[[np.ndarray], bool]  # works on the registers; False if a guard fails

# Any elementwise primitive can be a run that its own forward function does, all at once.
BY_NUMPY = len(op) + 1
_ELEMENTWISE = [p for p in PRIMITIVES.values() if p.structure == "elementwise"]
NUMPY_CODES: dict[Any, int] = {p: BY_NUMPY + i for i, p in enumerate(_ELEMENTWISE)}


class Stage:
    """`starts` says where each of the `runs` begins in `operands`, and where the last one ends."""

    def __init__(
        self, runs: np.ndarray, operands: np.ndarray, starts: np.ndarray, first_result: int
    ) -> None:
        self.runs, self.loops = runs, find_loops(runs, np.diff(starts))
        results = (first_result + np.cumsum([0, *runs[:, 1].tolist()])).tolist()
        calls = [(n, n + 1, 0) for n in np.flatnonzero(runs[:, 0] >= BY_NUMPY).tolist()]
        self.parts: list[Part] = []
        done = 0
        for start, stop, period in [*sorted(self.loops + calls), (len(runs), len(runs), 0)]:
            if done < start:
                self.parts.append(
                    _interpreted(runs[done:start], operands[starts[done] :], results[done])
                )
            own = operands[starts[start] : starts[stop]]
            if period:
                turns = own.reshape((stop - start) // period, -1)
                self.parts.append(as_loop(runs[start : start + period], turns, results[start]))
            elif start < stop:
                self.parts.append(_by_numpy(runs[start], own, results[start]))
            done = stop

    def __call__(self, registers: np.ndarray) -> bool:
        for part in self.parts:  # noqa: SIM110 (a generator would cost a microsecond)
            if not part(registers):
                return False
        return True

    def __repr__(self) -> str:
        counts: Counter[str] = Counter()
        for code, count, terms in self.runs.tolist():
            if code >= BY_NUMPY:
                counts[f"{_ELEMENTWISE[code - BY_NUMPY].name} by NumPy"] += count
            elif terms:
                counts[f"dot{' in SIMD lanes' * (code == op.MATRIX)} ({terms} terms)"] += count
            else:
                counts[op(code).name.lower()] += count
        loops = [f"; a loop of {(stop - start) // n} turns" for start, stop, n in self.loops]
        listed = ", ".join(f"{n} {name}" for name, n in counts.most_common())
        return f"scalar machine: {listed}{''.join(loops)}"


def _interpreted(runs: np.ndarray, operands: np.ndarray, to: int) -> Part:
    return lambda registers: run(registers, runs, operands, to)


def _by_numpy(header: np.ndarray, operands: np.ndarray, to: int) -> Part:
    code, count, arity = header.tolist()
    forward = _ELEMENTWISE[code - BY_NUMPY].forward
    columns = list(operands.reshape(count, arity).T.astype(np.intp, order="C"))

    def part(registers: np.ndarray) -> bool:
        registers[to : to + count] = forward(*map(registers.take, columns))
        return True

    return part
