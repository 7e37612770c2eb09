"""The scalar machine's inner loop, which Numba compiles once and caches on disk.

A program is a list of runs (opcode, count, terms). A run does `count` instructions
of one kind, whose operands are the next entries of `operands` and whose results fill the next
registers. Nothing is reordered or contracted, so sums round as they do in Python.
"""

from __future__ import annotations

import enum
import math
from typing import Any

import numba
import numpy as np

# Each is named after the primitive that it runs, except for the fused ones. Those before EXP have
# a loop of their own; the others take three operands, whether they need them or not.
op = enum.IntEnum(  # type: ignore[misc]
    "op",
    """MULTIPLY_ADD MULTIPLY MULTIPLY_SUBTRACT DOT ADD SUBTRACT DIVIDE RELU SIGN GUARD
    FOUR_DOTS MATRIX
    EXP LOG TANH SECH_SQUARED SIGMOID POWER SQRT SIN COS ABSOLUTE MAXIMUM MINIMUM TIE_SHARE WHERE
    LESS LESS_EQUAL EQUAL NOT_EQUAL LOGICAL_AND LOGICAL_OR LOGICAL_NOT ISFINITE SOFTPLUS POWER_LOG
    OVER_POSITIVE EXPM1 LOG1P TAN SINH COSH FLOOR COPY""",
)
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)  # unsigned: never a negative index


def _compiled(f: Any, **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy"}  # 1 / 0 is inf, and does not raise
    try:
        return numba.njit(cache=True, **options)(f)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(**options)(f)


def _inlined(f: Any) -> Any:
    return _compiled(f, inline="always")


@_inlined
def sign(x: float) -> float:
    return np.float64(x > 0) - np.float64(x < 0) if x == x else x


@_compiled
def function(code: int, x: float, y: float, z: float) -> float:
    """The instructions that cost more than choosing them does."""
    if code == op.EXP:
        return math.exp(x)
    if code == op.LOG:
        return np.log(x)
    if code == op.TANH:
        return math.tanh(x)
    if code == op.SECH_SQUARED:
        tail = math.exp(-2.0 * abs(x))
        return 4.0 * tail / (1.0 + tail) ** 2
    if code == op.SIGMOID:
        return 1.0 / (1.0 + math.exp(-x))
    if code == op.POWER:
        return x * x if y == 2 else 1.0 / x if y == -1 else x**y
    if code == op.SQRT:
        return np.sqrt(x)
    if code == op.SIN:
        return np.sin(x)
    if code == op.COS:
        return np.cos(x)
    if code == op.ABSOLUTE:
        return abs(x)
    if code == op.MAXIMUM:
        return x if x >= y or x != x else y
    if code == op.MINIMUM:
        return x if x <= y or x != x else y
    if code == op.TIE_SHARE:
        return 0.5 if x == y else 0.5 + 0.5 * sign(x - y)
    if code == op.WHERE:
        return y if x else z
    if code == op.LESS:
        return x < y
    if code == op.LESS_EQUAL:
        return x <= y
    if code == op.EQUAL:
        return x == y
    if code == op.NOT_EQUAL:
        return x != y
    if code == op.LOGICAL_AND:
        return x != 0 and y != 0
    if code == op.LOGICAL_OR:
        return x != 0 or y != 0
    if code == op.LOGICAL_NOT:
        return x == 0
    if code == op.ISFINITE:
        return math.isfinite(x)
    if code == op.SOFTPLUS:
        return max(x, 0.0) + math.log1p(math.exp(-abs(x)))
    if code == op.POWER_LOG:
        return 0.0 if x**y == 0 and x >= 0 else x**y * np.log(x) ** z
    if code == op.OVER_POSITIVE:
        return np.nan if y < 0 else x / y
    if code == op.EXPM1:
        return math.expm1(x)
    if code == op.LOG1P:
        return np.log1p(x)
    if code == op.TAN:
        return np.tan(x)
    if code == op.SINH:
        return math.sinh(x)
    if code == op.COSH:
        return math.cosh(x)
    if code == op.FLOOR:
        return np.floor(x)
    return x  # COPY


@_inlined
def _dot(r: Any, operands: Any, at: Any, terms: Any, total: float) -> float:
    for k in range(at, at + terms + terms, _TWO):
        total += r[operands[k]] * r[operands[k + _ONE]]
    return total


@_compiled
def _four_dots(r: Any, operands: Any, at: Any, to: Any, end: Any, terms: Any) -> Any:
    """Long dots side by side, since each alone would wait for its own last addition."""
    width = terms + terms + _ONE
    for i in range(to, end, _FOUR):
        p, q, s, t = at, at + width, at + _TWO * width, at + _THREE * width
        a, b, c, d = r[operands[p]], r[operands[q]], r[operands[s]], r[operands[t]]
        for k in range(_ONE, width, _TWO):
            a += r[operands[p + k]] * r[operands[p + k + _ONE]]
            b += r[operands[q + k]] * r[operands[q + k + _ONE]]
            c += r[operands[s + k]] * r[operands[s + k + _ONE]]
            d += r[operands[t + k]] * r[operands[t + k + _ONE]]
        r[i], r[i + _ONE], r[i + _TWO], r[i + _THREE] = a, b, c, d
        at += _FOUR * width
    return at


@_compiled
def _matrix(r: Any, operands: Any, at: Any, to: Any, terms: Any) -> Any:
    """Dots that pair few left factors with few right ones, as one dense product in SIMD lanes.

    Each dot may begin and end with a few terms of its own, as a penalty on a weight gives.
    """
    rows, columns, head, tail = operands[at : at + _FOUR].astype(np.uint64)
    terms, at, end = terms - head - tail, at + _FOUR, to + rows * columns
    factors = np.empty(terms * (rows + columns))
    for i in range(np.uint64(len(factors))):
        factors[i] = r[operands[at + i]]
    at += np.uint64(len(factors))
    left = factors[: rows * terms].reshape(rows, terms)
    right = factors[rows * terms :].reshape(terms, columns)
    for i in range(to, end):
        r[i] = r[operands[at]]
        if head:
            r[i] = _dot(r, operands, at + _ONE, head, r[i])
        at += _ONE + head + head
    fours = terms - terms % _FOUR
    for i in range(rows):
        sums = r[to + i * columns : to + (i + _ONE) * columns]
        for k in range(np.uint64(0), fours, _FOUR):
            a, b, c, d = left[i, k], left[i, k + _ONE], left[i, k + _TWO], left[i, k + _THREE]
            p, q, s, t = right[k], right[k + _ONE], right[k + _TWO], right[k + _THREE]
            for j in range(columns):
                sums[j] = sums[j] + a * p[j] + b * q[j] + c * s[j] + d * t[j]
        for k in range(fours, terms):
            a, p = left[i, k], right[k]
            for j in range(columns):
                sums[j] += a * p[j]
    if tail:
        for i in range(to, end):
            r[i] = _dot(r, operands, at, tail, r[i])
            at += tail + tail
    return at


@_compiled
def run(r: Any, runs: Any, operands: Any, first_result: int) -> bool:
    """Run a program on the registers `r`. False if a guard fails."""
    at, to = np.uint64(0), np.uint64(first_result)
    for n in range(len(runs)):
        code, count = runs[n, 0], np.uint64(runs[n, 1])
        end = to + count
        if code == op.MULTIPLY_ADD:
            while to < end:
                r[to] = r[operands[at]] + r[operands[at + _ONE]] * r[operands[at + _TWO]]
                at, to = at + _THREE, to + _ONE
        elif code == op.MULTIPLY:
            while to < end:
                r[to] = r[operands[at]] * r[operands[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif code == op.MULTIPLY_SUBTRACT:
            while to < end:
                r[to] = r[operands[at]] - r[operands[at + _ONE]] * r[operands[at + _TWO]]
                at, to = at + _THREE, to + _ONE
        elif code == op.DOT:
            terms = np.uint64(runs[n, 2])
            while to < end:
                r[to] = _dot(r, operands, at + _ONE, terms, r[operands[at]])
                at, to = at + terms + terms + _ONE, to + _ONE
        elif code == op.FOUR_DOTS:
            at, to = _four_dots(r, operands, at, to, end, np.uint64(runs[n, 2])), end
        elif code == op.ADD:
            while to < end:
                r[to] = r[operands[at]] + r[operands[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif code == op.SUBTRACT:
            while to < end:
                r[to] = r[operands[at]] - r[operands[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif code == op.DIVIDE:
            while to < end:
                r[to] = r[operands[at]] / r[operands[at + _ONE]]
                at, to = at + _TWO, to + _ONE
        elif code == op.RELU:
            while to < end:
                x = r[operands[at]]
                r[to] = 0.0 if x < 0 else x
                at, to = at + _ONE, to + _ONE
        elif code == op.SIGN:
            while to < end:
                r[to] = sign(r[operands[at]])
                at, to = at + _ONE, to + _ONE
        elif code == op.MATRIX:
            at, to = _matrix(r, operands, at, to, np.uint64(runs[n, 2])), end
        elif code == op.GUARD:
            while to < end:
                if r[operands[at]] != r[operands[at + _ONE]]:
                    return False
                at, to = at + _TWO, to + _ONE
        else:
            while to < end:
                x, y, z = r[operands[at]], r[operands[at + _ONE]], r[operands[at + _TWO]]
                r[to] = function(code, x, y, z)
                at, to = at + _THREE, to + _ONE
    return True
