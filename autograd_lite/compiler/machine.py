"""Laying out a tape's scalar steps as instructions and registers for the interpreter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.guards import GUARD
from ..core.registry import PRIMITIVES
from .interpreter import op, run
from .loops import as_loop, find_loops
from .tape import Step, Tape

_SAME_AS = {
    "square": "multiply",
    "negative": "multiply",
    "reciprocal": "divide",
    "greater": "less",
    "greater_equal": "less_equal",
    "stop_gradient": "copy",
    "plain": "copy",
    "fabs": "absolute",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
}
_OPCODES = {GUARD: op.GUARD.value} | {
    primitive: op[_SAME_AS.get(name, name).upper()].value
    for name, primitive in PRIMITIVES.items()
    if _SAME_AS.get(name, name).upper() in set(op.__members__) - {"DOT", "MATRIX"}
}
_ADD, _SUBTRACT, _MULTIPLY = (PRIMITIVES[name] for name in ("add", "subtract", "multiply"))
_INDEX = PRIMITIVES["index"]
# Registers for the constants that fusing needs. As slots they count from the end of the tape.
_EXTRA = (1.0, -1.0, -0.0)
_ONE, _MINUS_ONE, _NOTHING = range(-len(_EXTRA), 0)


def is_read(step: Step) -> bool:
    """Whether a step reads one float from a vector, at a fixed position."""
    key: Any = step.params.get("key", ()) if step.primitive is _INDEX else ()
    return len(key) == 1 and type(key[0]) is int and not step.shape and step.dtype.kind == "f"


def can_run(step: Step, steps: list[Step]) -> bool:
    """Whether the machine, whose registers are floats, gives a scalar step's exact meaning."""
    if step.primitive not in _OPCODES:
        return is_read(step) and not step.params["leading"]
    if step.dtype.kind == "f":
        return True
    operands = [steps[slot] for slot in step.operands]
    if step.dtype.kind != "b" or any(x.shape for x in operands):
        return False
    kinds = {x.dtype.kind for x in operands}
    if step.primitive is not None and step.primitive.query:  # an integer may not fit in a float
        return "f" in kinds or kinds == {"b"}
    return False


class Machine:
    """One register file, shared by the stages that run between the tape's array operations."""

    def __init__(self, tape: Tape, uses: list[int]) -> None:
        self.tape, self.uses = tape, uses
        numbers = {
            slot: float(data)
            for slot, data in tape.constants.items()
            if uses[slot] and not tape.steps[slot].shape
        }
        self.constants = np.array([*numbers.values(), *_EXTRA])
        self.register = np.full(len(tape.steps) + len(_EXTRA), -1)  # of each slot
        self.size = 0
        self.allocate([*numbers, _ONE, _MINUS_ONE, _NOTHING])

    def allocate(self, slots: Sequence[int]) -> slice:
        """Give the next registers to these slots."""
        span = slice(self.size, self.size + len(slots))
        self.register[list(slots)] = np.arange(span.start, span.stop)
        self.size = span.stop
        return span

    def stage(self, slots: list[int], exported: set[int]) -> Stage:
        """Assemble steps whose operands are in registers. `exported` slots are read elsewhere."""
        instructions = self._fused(slots, exported)
        # Instructions at one depth do not depend on each other, so those of a kind can share a run.
        depth = [0] * len(self.register)
        groups: dict[tuple[int, int, int], list[tuple[int, Any]]] = defaultdict(list)
        for slot, code, operands in instructions:
            level = depth[slot] = 1 + max([depth[i] for i in operands])
            groups[level, code, len(operands)].append((slot, operands))
        ordered = sorted(groups.items())
        first = self.allocate([slot for _, group in ordered for slot, _ in group]).start

        register = self.register.tolist()
        runs: list[list[int]] = []
        stream: list[int] = []
        starts = []  # of each run, in the stream
        for (_, code, width), group in ordered:
            registers = [register[i] for _, operands in group for i in operands]
            if code == _DOT and len(group) >= 4:
                parts = _many_dots(np.reshape(registers, (-1, width)))
            else:
                parts = [(code, len(group), registers)]
            terms = width // 2 if code == _DOT else 0
            for code, count, registers in parts:
                if runs and code != _MATRIX and runs[-1][0] == code and runs[-1][2] == terms:
                    runs[-1][1] += count
                else:
                    runs.append([code, count, terms])
                    starts.append(len(stream))
                stream += registers
        table = np.array(runs, np.uint32).reshape(-1, 3)
        return Stage(table, np.array(stream, np.uint32), np.array([*starts, len(stream)]), first)

    def _fused(self, slots: list[int], exported: set[int]) -> list[tuple[int, int, Any]]:
        """(slot, opcode, operands) for each step that is still needed once sums are fused."""
        steps, here, needed = self.tape.steps, set(slots), set(exported)
        instructions = []
        for slot in reversed(slots):
            primitive, operands = steps[slot][:2]
            if slot not in needed and primitive is not GUARD:
                continue
            if primitive is _ADD:
                code, operands = self._sum(operands, here)
            elif primitive is _SUBTRACT and self._is_product(operands[1], here):
                code, operands = _MULTIPLY_SUBTRACT, (operands[0], *steps[operands[1]].operands)
            else:
                code, operands = _instruction(primitive, operands)
            needed.update(operands)
            instructions.append((slot, code, operands))
        return instructions[::-1]

    def _is_product(self, slot: int, here: set[int]) -> bool:
        return self.tape.steps[slot].primitive is _MULTIPLY and slot in here

    def _sum(self, operands: tuple[int, ...], here: set[int]) -> tuple[int, Any]:
        """A chain of additions as `start + a * b + c * d + ...`, in its written order."""
        steps, uses = self.tape.steps, self.uses
        addends = []
        while True:
            left, right = operands
            if steps[left].primitive is _ADD and uses[left] == 1 and left in here:
                addends.append(right)
                operands = steps[left].operands
            elif steps[right].primitive is _ADD and uses[right] == 1 and right in here:
                addends.append(left)
                operands = steps[right].operands
            else:
                break
        if self._is_product(left, here) and not self._is_product(right, here):
            left, right = right, left
        if not addends and not self._is_product(right, here):
            return op.ADD.value, (left, right)
        addends.append(right)
        fused = [left]
        if self._is_product(left, here):
            fused = [_NOTHING]
            addends.append(left)
        for slot in reversed(addends):
            product = steps[slot].primitive is _MULTIPLY and slot in here
            fused += steps[slot].operands if product else (slot, _ONE)
        return (_MULTIPLY_ADD if len(fused) == 3 else _DOT), fused


# Plain integers, which sort and compare several times faster than an enum's members.
_DOT, _MATRIX, _FIRST_FUNCTION = op.DOT.value, op.MATRIX.value, op.EXP.value
_MULTIPLY_ADD, _MULTIPLY_SUBTRACT = op.MULTIPLY_ADD.value, op.MULTIPLY_SUBTRACT.value


def _instruction(primitive: Any, operands: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    code, name = _OPCODES[primitive], primitive.name
    if name in _SAME_AS:
        x, y = operands[0], operands[-1]
        rewritten = {"square": (x, x), "negative": (x, _MINUS_ONE), "reciprocal": (_ONE, x)}
        operands = (y, x) if name.startswith("greater") else rewritten.get(name, operands)
    return code, (*operands, _ONE, _ONE)[:3] if code >= _FIRST_FUNCTION else operands


def _many_dots(dots: np.ndarray) -> list[tuple[int, int, list[int]]]:
    """(opcode, count, operands) of the quickest runs for independent dots, one to a row."""
    if len(dots) >= 32:
        for head, tail in (0, 0), (1, 0), (2, 0), (0, 1), (0, 2):
            if dots.shape[1] // 2 > 4 * (head + tail) and (dense := _as_matrix(dots, head, tail)):
                return [(_MATRIX, len(dots), dense)]
    fours = len(dots) // 4 * 4 if dots.shape[1] > 64 else 0
    parts = (op.FOUR_DOTS.value, dots[:fours]), (_DOT, dots[fours:])
    return [(code, len(rows), rows.ravel().tolist()) for code, rows in parts if len(rows)]


def _as_matrix(dots: np.ndarray, head: int, tail: int) -> list[int] | None:
    """The operands of `op.MATRIX`, if these dots' middle terms fill most of a matrix product."""
    start, stop = 1 + 2 * head, dots.shape[1] - 2 * tail
    sides = [_distinct_rows(dots[:, i:stop:2]) for i in (start, start + 1)]
    (left, row), (right, column) = sorted(sides, key=lambda side: len(side[0]))
    cells = row * len(right) + column
    if len(left) < 2 or len(left) * len(right) > 2 * len(dots) or len(set(cells)) < len(dots):
        return None
    own = np.column_stack([cells, dots[:, :start], dots[:, stop:]])
    layout = [len(left), len(right), head, tail]
    return np.concatenate([layout, left, right.T, own], axis=None).tolist()


def _distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(axis=0, return_inverse=True)`, but in order of appearance, and far quicker."""
    known: dict[tuple[int, ...], int] = {}
    inverse = [known.setdefault(row, len(known)) for row in map(tuple, table.tolist())]
    return np.array(list(known)), np.array(inverse)


class Stage:
    """Instructions that run with no array operation between them."""

    def __init__(
        self, runs: np.ndarray, operands: np.ndarray, starts: np.ndarray, first_result: int
    ) -> None:
        self.runs, self.loops = runs, find_loops(runs, np.diff(starts))
        results = (first_result + np.cumsum([0, *runs[:, 1].tolist()])).tolist()

        def interpreted(start: int, stop: int) -> Callable[[np.ndarray], bool]:
            some_runs, rest = runs[start:stop], operands[starts[start] :]
            return lambda registers, to=results[start]: run(registers, some_runs, rest, to)

        self.parts, done = [], 0
        for start, stop, period in self.loops:
            rows = operands[starts[start] : starts[stop]].reshape((stop - start) // period, -1)
            loop = as_loop(runs[start : start + period], rows, results[start])
            self.parts += [interpreted(done, start), loop]
            done = stop
        self.parts.append(interpreted(done, len(runs)))

    def __call__(self, registers: np.ndarray) -> bool:
        """False if a guard fails."""
        return all(part(registers) for part in self.parts)

    def __repr__(self) -> str:
        counts: Counter[str] = Counter()
        for code, count, terms in self.runs.tolist():
            name = {op.MATRIX: "dot in SIMD lanes", op.FOUR_DOTS: "dot"}.get(code, op(code).name.lower())
            counts[f"{name} ({terms} terms)" if terms else name] += count
        loops = [f"; a loop of {(stop - start) // n} turns" for start, stop, n in self.loops]
        listed = ", ".join(f"{n} {name}" for name, n in counts.most_common())
        return f"scalar machine: {listed}{''.join(loops)}"
