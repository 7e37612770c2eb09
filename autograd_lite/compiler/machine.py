"""Laying out a tape's scalar steps as instructions and registers for the interpreter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.registry import PRIMITIVES
from .interpreter import op
from .runs import Group, dot_runs, plain_run
from .stage import BY_NUMPY, NUMPY_CODES, Stage
from .tape import Step, Tape
from .trace import GUARD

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
    if _SAME_AS.get(name, name).upper() in set(op.__members__) - {"DOT"}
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
    if step.primitive in _OPCODES and step.dtype.kind == "f":
        return True
    if step.params:
        return is_read(step) and not step.params["leading"]
    operands = [steps[slot] for slot in step.operands]
    if step.primitive not in _OPCODES:
        return step.primitive in NUMPY_CODES and all(x.dtype == float for x in (step, *operands))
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
        groups: dict[tuple[int, int, int], Group] = defaultdict(dict)
        for slot, code, operands in instructions:
            level = depth[slot] = 1 + max([depth[i] for i in operands])
            groups[level, code, len(operands)][slot] = operands

        register, first = self.register.tolist(), self.size
        results: list[int] = []
        runs: list[list[int]] = []
        stream: list[int] = []
        starts = []  # of each run, in the stream
        for (_, kind, width), group in sorted(groups.items()):
            terms = width // 2 if kind == _DOT else 0
            if kind >= _FIRST_FUNCTION:
                kind, terms = self._function_run(kind, group)
            for code, members, layout, operands in (dot_runs if kind == _DOT else plain_run)(
                kind, group
            ):
                if runs and runs[-1][::2] == [code, terms] and not (layout or code >= BY_NUMPY):
                    runs[-1][1] += len(members)
                else:
                    runs.append([code, len(members), terms])
                    starts.append(len(stream))
                stream += layout
                stream += [register[slot] for slot in operands]
                for slot in members:
                    register[slot] = first + len(results)
                    results.append(slot)
        self.allocate(results)
        table = np.array(runs, np.uint32).reshape(-1, 3)
        return Stage(table, np.array(stream, np.uint32), np.array([*starts, len(stream)]), first)

    def _function_run(self, code: int, group: Group) -> tuple[int, int]:
        """The opcode for a group of function calls and, if NumPy is to make them, their arity."""
        step = self.tape.steps[next(iter(group))]
        if code >= BY_NUMPY or (code <= _LAST_COSTLY and len(group) >= _WIDE):
            return NUMPY_CODES[step.primitive], len(step.operands)
        for slot, operands in group.items():
            group[slot] = (*operands, _ONE, _ONE)[:3]
        return code, 0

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
_DOT, _FIRST_FUNCTION = op.DOT.value, op.EXP.value
_LAST_COSTLY, _WIDE = op.SIGMOID.value, 200  # so many of these are quicker in NumPy's SIMD loops
_MULTIPLY_ADD, _MULTIPLY_SUBTRACT = op.MULTIPLY_ADD.value, op.MULTIPLY_SUBTRACT.value


def _instruction(primitive: Any, operands: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    code, name = _OPCODES.get(primitive) or NUMPY_CODES[primitive], primitive.name
    if name in _SAME_AS:
        x, y = operands[0], operands[-1]
        rewritten = {"square": (x, x), "negative": (x, _MINUS_ONE), "reciprocal": (_ONE, x)}
        operands = (y, x) if name.startswith("greater") else rewritten.get(name, operands)
    return code, operands
