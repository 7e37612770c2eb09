"""Lowering a tape's steps to a kernel's lazy arrays.

Usually the step's own forward function does this, as symbolic.py explains. `RULES` lists the
exceptions: basic rearrangements, and functions that have a faster SIMD form.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.support.float_errors import quietly
from ...ops.indexing import ARRAY
from ...tracing.tape import GUARD, Step, Tape
from ..symbolic import (
    DONE,
    FALL_BACK,
    GUARD_FAILED,
    INTEGER,
    LOWERING_ERRORS,
    Unsupported,
    alike,
    first_symbolic,
    is_library_step,
    lowered,
    reduce,
    stack,
    where,
)
from . import products, reductions  # noqa: F401 (they register themselves for Lazy arrays)
from .arrays import Given, Lazy, Program, constant
from .elementary import sech_squared, tanh
from .indexing import Selection, embedded, picked
from .positions import loop_axes

_HIGHEST_POWER = 6


class Lowering:
    """Collects steps into one kernel. Values computed outside it become its `arguments`."""

    def __init__(self, tape: Tape) -> None:
        self.tape, self.program = tape, Program()
        self.arrays: dict[int, Lazy] = {}
        self.arguments: dict[int, Lazy] = {}
        self._guards: list[Lazy] = []

    def lower(self, slot: int) -> bool:
        """Add a step if a kernel can run it, and return whether it can."""
        step, required = self.tape.steps[slot], len(self.program.required)
        if not is_library_step(step):
            return False
        try:
            self.arrays[slot] = self._result(step)
        except LOWERING_ERRORS:
            del self.program.required[required:]
            return False
        return True

    def _result(self, step: Any) -> Lazy:
        if 0 in step.shape or any(0 in self.tape.steps[i].shape for i in step.operands):
            raise Unsupported
        operands = [self._operand(i, weak=not step.shape) for i in step.operands]
        found: Any
        if step.primitive is GUARD:
            self._guards.append(reduce(np.logical_and, operands[0] == operands[1], None))
            return self._guards[-1]
        rule = RULES.get(step.primitive.name)
        found = rule(step, *operands) if rule else None
        found = lowered(step, operands) if found is None else found
        # Scalars are always computed in 64 bits.
        widened = not step.shape and found.dtype.kind == step.dtype.kind
        if found.shape != step.shape or not (widened or found.dtype == step.dtype):
            raise Unsupported
        return found.astype(step.dtype)

    def _operand(self, slot: int, weak: bool) -> Any:
        """Constant numbers stay plain, so that a forward function can branch on them."""
        numbers = self.tape.constants.get(slot)
        if numbers is None or self.tape.steps[slot].shape:
            return self.array(slot)
        return numbers.item() if weak and isinstance(numbers, np.generic) else numbers

    def array(self, slot: int) -> Lazy:
        """The result of any step."""
        if slot not in self.arrays:
            step = self.tape.steps[slot]
            if slot in self.tape.constants:
                self.arrays[slot] = constant(self.program, np.asarray(self.tape.constants[slot]))
            else:
                shape = step.shape[::-1] if step.lies_by_columns else step.shape
                given = self.arguments[slot] = Given(self.program, shape, step.dtype)
                self.arrays[slot] = given.moved(np.transpose) if step.lies_by_columns else given
        return self.arrays[slot]

    def status(self) -> Lazy:
        """The kernel's status. FALL_BACK comes first, since the guards may then be wrong too."""
        status = constant(self.program, np.array(DONE, INTEGER))
        for conditions, ending in (
            (self._guards, GUARD_FAILED),
            (self.program.required, FALL_BACK),
        ):
            if conditions:
                status = where(functools.reduce(operator.and_, conditions), status, ending)
        return status


def _astype(step: Step, x: Lazy) -> Lazy:
    dtype = np.dtype(step.params["dtype"])
    if dtype.kind in "iu" and not np.can_cast(x.dtype, dtype):
        limits = np.iinfo(dtype)
        ((x > max(limits.min - 1.0, -(2.0**62))) & (x < min(limits.max + 1.0, 2.0**62))).require()
    return x.astype(dtype)


def _index(step: Step, x: Any, *arrays: Any) -> Lazy:
    return picked(x, Selection(step.params["key"], step.params["leading"], arrays))


def _embed(step: Step, *operands: Any) -> Lazy:
    keys = step.params["keys"]
    one = first_symbolic(operands)
    arrays = iter(operands[len(keys) :])
    selections = [
        Selection(key, leading, list(itertools.islice(arrays, key.count(ARRAY))))
        for key, leading in keys
    ]
    values = [one.like(x, step.dtype).astype(step.dtype) for x in operands[: len(keys)]]
    return embedded(values, selections, step.shape)


def _power(step: Step, x: Any, y: Any) -> Lazy | None:
    """Whole and half exponents by multiplying, which is many times quicker than `pow`."""
    if not (step.shape and step.dtype.kind == "f" and isinstance(y, (int, float))):
        return None
    if not 0 < abs(y) <= _HIGHEST_POWER or y % 0.5:
        return None
    x = x.astype(step.dtype)
    base = x + 0.0 if y % 1 else x  # the root of -0 is 0
    factors = [base] * int(abs(y)) + [np.sqrt(base)] * bool(y % 1)
    found = functools.reduce(np.multiply, [1.0 / each if y < 0 else each for each in factors])
    if y % 1:  # the result for -inf depends on NumPy's version
        return where(x == -np.inf, quietly(np.power, [-np.inf] * 2, y).item(0), found)
    return found


def _logaddexp(x: Any, y: Any = 0.0) -> Lazy:
    return np.maximum(x, y) + np.log1p(np.exp(where(x == y, 0.0, -abs(x - y))))


def _in_lanes(rule: Callable[..., Lazy]) -> Callable[..., Lazy | None]:
    """Use a rule only for float arrays. Scalars use the C library, as they do in eager code."""

    def chosen(step: Step, *operands: Any) -> Lazy | None:
        in_lanes = loop_axes(step.shape) and step.dtype.kind == "f"
        return rule(*[x.astype(step.dtype) for x in alike(operands)[0]]) if in_lanes else None

    return chosen


# Each takes the step and its operands. None leaves the step to its forward function.
RULES: dict[str, Any] = {
    "reshape": lambda step, x: x.reshape(step.shape),
    "laid_out": lambda step, x: x,
    "astype": _astype,
    "to_discrete": _astype,
    "transpose": lambda step, x: np.transpose(x, step.params["axes"]),
    "broadcast_to": lambda step, x: np.broadcast_to(x, step.shape),
    "stack": lambda step, *parts: stack(parts, step.params["axis"]),
    "index": _index,
    "embed": _embed,
    "power": _power,
    "tanh": _in_lanes(tanh),
    "sech_squared": _in_lanes(sech_squared),
    "logaddexp": _in_lanes(_logaddexp),
    "softplus": _in_lanes(_logaddexp),
}
