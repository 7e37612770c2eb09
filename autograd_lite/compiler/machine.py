"""Laying out a tape's scalar steps as instructions and registers for the interpreter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.guards import GUARD
from ..core.registry import PRIMITIVES
from .interpreter import op, run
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
        for (_, code, width), group in ordered:
            registers = [register[i] for _, operands in group for i in operands]
            terms = width // 2 if code == op.DOT else 0
            dense = terms and len(group) >= 32 and _as_matrix(np.reshape(registers, (-1, width)))
            if dense:
                rows, columns, registers = dense
                runs.append([op.MATRIX, len(group), terms, rows, columns])
            elif runs and runs[-1][0] == code and runs[-1][2] == terms:
                runs[-1][1] += len(group)
            else:
                runs.append([code, len(group), terms, 0, 0])
            stream += registers
        return Stage(np.array(runs, np.uint32).reshape(-1, 5), np.array(stream, np.uint32), first)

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


_DOT, _MULTIPLY_ADD, _MULTIPLY_SUBTRACT = (
    op.DOT.value,
    op.MULTIPLY_ADD.value,
    op.MULTIPLY_SUBTRACT.value,
)
_FIRST_FUNCTION = op.EXP.value


def _instruction(primitive: Any, operands: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    code, name = _OPCODES[primitive], primitive.name
    if name in _SAME_AS:
        x, y = operands[0], operands[-1]
        rewritten = {"square": (x, x), "negative": (x, _MINUS_ONE), "reciprocal": (_ONE, x)}
        operands = (y, x) if name.startswith("greater") else rewritten.get(name, operands)
    return code, (*operands, _ONE, _ONE)[:3] if code >= _FIRST_FUNCTION else operands


def _as_matrix(dots: np.ndarray) -> tuple[int, int, list[int]] | None:
    """Rows, columns and operands for `op.MATRIX`, if these dots fill most of a matrix product."""
    sides = [np.unique(dots[:, i::2], axis=0, return_inverse=True) for i in (1, 2)]
    (left, row), (right, column) = sorted(sides, key=lambda side: len(side[0]))
    cells = row.ravel() * len(right) + column.ravel()
    if len(left) < 2 or len(left) * len(right) > 2 * len(dots) or len(set(cells)) < len(dots):
        return None
    starts = np.column_stack([cells, dots[:, 0]])
    return len(left), len(right), np.concatenate([left, right.T, starts], axis=None).tolist()


class Stage:
    """Instructions that run in one call of the interpreter."""

    def __init__(self, runs: np.ndarray, operands: np.ndarray, first_result: int) -> None:
        self.runs, self.operands, self.first_result = runs, operands, first_result

    def __call__(self, registers: np.ndarray) -> bool:
        return run(registers, self.runs, self.operands, self.first_result)

    def __repr__(self) -> str:
        counts: Counter[str] = Counter()
        for code, count, terms, _, _ in self.runs.tolist():
            name = "dot in SIMD lanes" if code == op.MATRIX else op(code).name.lower()
            counts[f"{name} ({terms} terms)" if terms else name] += count
        return "scalar machine: " + ", ".join(f"{n} {name}" for name, n in counts.most_common())
