"""Removing duplicate instructions, and those that a constant 0 or 1 makes unnecessary.

The zeros of an identity matrix or of `np.diag` then cost nothing. Two things keep that exact:

- `0 * x` is NaN unless `x` is finite, so it is replaced by a check that `x` is finite.
- `0 * x` and `0 + x` decide the sign of a zero, so they stay wherever that sign could reach a
  division or a function such as `arctan2`.
"""

from __future__ import annotations

import numpy as np

from .instructions import ONE, ZERO, Code, Op
from .native import helper, native

_KEPT = -1


def fold(code: Code) -> None:
    """Point every operand at the simplest instruction with its value."""
    count = len(code.op)
    signed, checked = np.zeros((2, count), np.int8)
    uses = count_uses(code)
    _mark_signed(code, uses, signed)
    seen = np.zeros(2 << int(np.count_nonzero(code.leader < 0)).bit_length(), np.int32)
    _fold(code, uses, signed, checked, np.arange(count, dtype=np.int32), seen)


def count_uses(code: Code) -> np.ndarray:
    """How often each instruction's result is used. A dead one has 0."""
    uses = np.zeros(len(code.op), np.int32)
    _count_uses(code, uses)
    return uses


@helper
def has_effect(op: int) -> bool:
    """Whether an instruction runs although nothing reads its result."""
    return Op.ENTER <= op <= Op.RETURN or Op.GUARD <= op <= Op.FINITE


@native
def _count_uses(code: Code, uses: np.ndarray) -> None:
    for i in range(len(uses) - 1, -1, -1):
        uses[i] += has_effect(code.op[i])
        if uses[i]:
            for at in range(code.first[i], code.first[i] + code.width[i]):
                uses[code.pool[at]] += 1


@native
def _mark_signed(code: Code, uses: np.ndarray, signed: np.ndarray) -> None:
    for i in range(len(uses) - 1, -1, -1):
        op, first = code.op[i], code.first[i]
        ignores_sign = (
            Op.GUARD <= op <= Op.NOT_EQUAL or Op.EXP <= op <= Op.COSH or op == Op.ABSOLUTE
        )
        if not uses[i] or ignores_sign:
            continue
        if op == Op.DIVIDE:
            signed[code.pool[first + 1]] = True
        squares = op == Op.POWER and _is(code, code.pool[first + 1], 2.0)
        if not squares and (signed[i] or op >= Op.POWER or op == Op.LEAVE):
            for at in range(first, first + code.width[i]):
                signed[code.pool[at]] = True


@helper
def _is(code: Code, i: int, number: float) -> bool:
    return i < len(code.constants) and code.constants[i] == number


@helper
def _shortcut(code: Code, i: int, signed: bool) -> int:
    """An earlier instruction with the same value as instruction `i`, or _KEPT."""
    op, first = code.op[i], code.first[i]
    if code.width[i] < 2:
        return _KEPT
    a, b = code.pool[first], code.pool[first + 1]
    if op == Op.WHERE:
        c = code.pool[first + 2]
        return c if b == c or _is(code, a, 0.0) else b if a < len(code.constants) else _KEPT
    if (op == Op.MULTIPLY or op == Op.DIVIDE or op == Op.POWER) and _is(code, b, 1.0):
        return a
    if op == Op.MULTIPLY and _is(code, a, 1.0):
        return b
    if op == Op.POWER and _is(code, b, 0.0):
        return ONE
    if signed:
        return _KEPT
    if (op == Op.ADD or op == Op.SUBTRACT) and _is(code, b, 0.0):
        return a
    if op == Op.ADD and _is(code, a, 0.0):
        return b
    if op == Op.MULTIPLY and _is(code, b, 0.0):
        return ZERO
    return ZERO if (op == Op.MULTIPLY or op == Op.DIVIDE) and _is(code, a, 0.0) else _KEPT


@helper
def _leave_check(code: Code, i: int, checked: np.ndarray) -> None:
    """Replace a product or quotient that was folded to 0 by a check that it really is 0."""
    first, divides = code.first[i], code.op[i] == Op.DIVIDE
    a, b = code.pool[first], code.pool[first + 1]
    x, bit = (b if _is(code, a, 0.0) else a), 1 + divides
    if not checked[x] & bit:
        checked[x] |= bit
        code.op[i] = Op.REQUIRE.value if divides else Op.FINITE.value
        code.pool[first], code.width[i] = x, 1


@helper
def _first_duplicate(code: Code, i: int, seen: np.ndarray) -> int:
    """The first instruction that is the same as this one. `seen` is a hash table, 0 where empty."""
    op, first, width = code.op[i], code.first[i], code.width[i]
    key = np.int64(op)
    for k in range(width):
        key = (key + code.pool[first + k]) * 0x9E3779B97F4A7C1
    key = (key >> 24) & (len(seen) - 1)
    while seen[key]:
        other = seen[key]
        same = code.op[other] == op
        for k in range(width):
            same = same and code.pool[code.first[other] + k] == code.pool[first + k]
        if same:
            return other
        key = (key + 1) & (len(seen) - 1)
    seen[key] = i
    return i


@native
def _fold(
    code: Code,
    uses: np.ndarray,
    signed: np.ndarray,
    checked: np.ndarray,
    replacement: np.ndarray,
    seen: np.ndarray,
) -> None:
    start = np.int64(len(code.constants))
    while start < len(uses):
        leader, stop = code.leader[start], start + 1
        while leader >= 0 and stop < len(uses) and code.leader[stop] == leader:
            stop += 1
        needless = 0
        for i in range(start, stop):
            for at in range(code.first[i], code.first[i] + code.width[i]):
                code.pool[at] = replacement[code.pool[at]]
            needless += not uses[i] or _shortcut(code, i, signed[i] != 0) != _KEPT
        # Removing only a few elements of a wide array would break up its SIMD code.
        folds = 3 * needless >= 2 * (stop - start)
        for i in range(start, stop):
            op, first = code.op[i], code.first[i]
            if not uses[i] or op < 0 or op == Op.PART:
                continue
            simpler = _shortcut(code, i, signed[i] != 0) if folds else _KEPT
            if simpler != _KEPT:
                replacement[i] = simpler
                if simpler == ZERO and (op == Op.MULTIPLY or op == Op.DIVIDE):
                    _leave_check(code, i, checked)
                continue
            if op == Op.POWER and _is(code, code.pool[first + 1], 2.0):
                code.op[i], code.pool[first + 1] = Op.MULTIPLY.value, code.pool[first]
            elif op == Op.POWER and _is(code, code.pool[first + 1], -1.0):
                code.op[i], code.pool[first + 1] = Op.DIVIDE.value, code.pool[first]
                code.pool[first] = ONE
            if leader < 0:
                replacement[i] = _first_duplicate(code, i, seen)
        start = stop
