"""The machine's inner loop, which Numba compiles once and caches on disk.

A stage is a stream of runs. A run begins with (opcode, count, width, first result); then come the
`width` operands of each of its `count` instructions, whose results fill consecutive registers.
Nothing is reordered or contracted, so a sum of scalars rounds as it does in Python.
"""

from __future__ import annotations

import math

import numpy as np

from ..symbolic import DONE, FALL_BACK, GUARD_FAILED
from .instructions import Op
from .native import Word, call_address, helper, native

LONG_DOT = 33  # operands; the processor overlaps shorter ones by itself
POINTERS = 8  # the last registers, where a call puts the addresses of its arrays
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)  # unsigned: never a negative index


@helper
def function(op: int, x: float, y: float) -> float:
    """Compute an instruction that is too rare or too slow to gain from a loop of its own."""
    if op == Op.LESS:
        return np.float64(x < y)
    if op == Op.LESS_EQUAL:
        return np.float64(x <= y)
    if op == Op.EQUAL:
        return np.float64(x == y)
    if op == Op.NOT_EQUAL:
        return np.float64(x != y)
    if op == Op.MAXIMUM:
        return x if (x > y) | (x != x) else y
    if op == Op.MINIMUM:
        return x if (x < y) | (x != x) else y
    if op == Op.SIGN:
        return np.float64(x > 0) - np.float64(x < 0) if x == x else x
    if op == Op.ABSOLUTE:
        return abs(x)
    if op == Op.FLOOR:
        return np.floor(x)
    if op == Op.SQRT:
        return math.sqrt(x)
    if op == Op.SIN:
        return math.sin(x)
    if op == Op.TANH:
        return math.tanh(x)
    if op == Op.LOG1P:
        return math.log1p(x)
    if op == Op.EXPM1:
        return math.expm1(x)
    if op == Op.EXP:
        return math.exp(x)
    if op == Op.LOG:
        return math.log(x)
    if op == Op.COS:
        return math.cos(x)
    if op == Op.COSH:
        return math.cosh(x)
    return x**y


@helper
def _dot(r: np.ndarray, code: np.ndarray, at: Word, stop: Word, total: float) -> float:
    while at < stop:
        total += r[code[at]] * r[code[at + _ONE]]
        at += _TWO
    return total


@helper
def _four_dots(r: np.ndarray, code: np.ndarray, p: Word, width: Word, to: Word) -> None:
    """Four long dots at once, because a single one must wait for each of its additions."""
    q, s, t = p + width, p + _TWO * width, p + _THREE * width
    a, b, c, d = r[code[p]], r[code[q]], r[code[s]], r[code[t]]
    for k in range(_ONE, width, _TWO):
        a += r[code[p + k]] * r[code[p + k + _ONE]]
        b += r[code[q + k]] * r[code[q + k + _ONE]]
        c += r[code[s + k]] * r[code[s + k + _ONE]]
        d += r[code[t + k]] * r[code[t + k + _ONE]]
    r[to], r[to + _ONE], r[to + _TWO], r[to + _THREE] = a, b, c, d


@native
def _matrix(r: np.ndarray, code: np.ndarray, at: Word, rows: Word, columns: Word, to: Word) -> None:
    """Add a product of two dense matrices to the results, term by term, in SIMD lanes."""
    terms, left, right = np.uint64(code[at]), np.uint64(code[at + _ONE]), np.uint64(code[at + _TWO])
    for _ in range(rows):
        k, p = np.uint64(0), right
        while k + _FOUR <= terms:
            a, b, c, d = r[left], r[left + _ONE], r[left + _TWO], r[left + _THREE]
            q, s, t = p + columns, p + _TWO * columns, p + _THREE * columns
            for j in range(columns):
                r[to + j] = r[to + j] + a * r[p + j] + b * r[q + j] + c * r[s + j] + d * r[t + j]
            k, left, p = k + _FOUR, left + _FOUR, t + columns
        while k < terms:
            a = r[left]
            for j in range(columns):
                r[to + j] += a * r[p + j]
            k, left, p = k + _ONE, left + _ONE, p + columns
        to += columns


@helper
def _call(r: np.ndarray, calls: np.ndarray, at: Word, arrays: Word, lengths: Word) -> int:
    """Make the call at `calls[at]`: three addresses, then registers, lengths and strides."""
    pointers, spare = r.view(np.int64), len(r) - POINTERS
    base, record = np.int64(r.ctypes.data), np.int64(calls.ctypes.data) + 8 * (at + 3 + arrays)
    for k in range(arrays):
        pointers[spare + k] = base + 8 * calls[at + 3 + k]
    return call_address(
        calls[at], calls[at + 1], base + 8 * spare, record, record + 8 * lengths, calls[at + 2]
    )


@native
def run(r: np.ndarray, code: np.ndarray, calls: np.ndarray) -> int:
    """Run a stage on the registers `r`."""
    at = np.uint64(0)
    while at < np.uint64(len(code)):
        op, count, width = code[at], np.uint64(code[at + _ONE]), np.uint64(code[at + _TWO])
        to = np.uint64(code[at + _THREE])
        at, end = at + _FOUR, to + count
        if op == Op.MULTIPLY_ADD:
            while to < end:
                r[to] = r[code[at]] + r[code[at + _ONE]] * r[code[at + _TWO]]
                at, to = at + _THREE, to + _ONE
        elif op == Op.MULTIPLY_SUBTRACT:
            while to < end:
                r[to] = r[code[at]] - r[code[at + _ONE]] * r[code[at + _TWO]]
                at, to = at + _THREE, to + _ONE
        elif op == Op.DOT:
            while width >= LONG_DOT and to + _FOUR <= end:
                _four_dots(r, code, at, width, to)
                at, to = at + _FOUR * width, to + _FOUR
            while to < end:
                r[to] = _dot(r, code, at + _ONE, at + width, r[code[at]])
                at, to = at + width, to + _ONE
        elif op == Op.MULTIPLY:
            while to < end:
                r[to] = r[code[at]] * r[code[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif op == Op.ADD:
            while to < end:
                r[to] = r[code[at]] + r[code[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif op == Op.SUBTRACT:
            while to < end:
                r[to] = r[code[at]] - r[code[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif op == Op.DIVIDE:
            while to < end:
                r[to] = r[code[at]] / r[code[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif op == Op.COPY:
            while to < end:
                r[to] = r[code[at]]
                at, to = at + _ONE, to + _ONE
        elif op == Op.WHERE:
            while to < end:
                r[to] = r[code[at + _ONE + np.uint64(r[code[at]] == 0)]]
                at, to = at + _THREE, to + _ONE
        elif op == Op.CALL:
            ending = _call(r, calls, np.int64(to), np.int64(count), np.int64(width))
            if ending != DONE:
                return ending
        elif op == Op.MATRIX:
            _matrix(r, code, at, count, width, to)
            at += _THREE
        elif op == Op.GUARD:
            while to < end:
                if r[code[at]] != r[code[at + _ONE]]:
                    return GUARD_FAILED
                at, to = at + _TWO, to + _ONE
        elif op == Op.REQUIRE or op == Op.FINITE:
            while to < end:
                size = abs(r[code[at]])
                if not (size > 0 if op == Op.REQUIRE else size < np.inf):
                    return FALL_BACK
                at, to = at + _ONE, to + _ONE
        else:
            while to < end:
                r[to] = function(op, r[code[at]], r[code[at + width - _ONE]])
                at, to = at + width, to + _ONE
    return DONE
