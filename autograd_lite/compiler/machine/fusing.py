"""Fusing each chain of additions and products into one instruction, keeping their order."""

from __future__ import annotations

import numpy as np

from .folding import count_uses, has_effect
from .instructions import NEGATIVE_ZERO, ONE, Code, Op
from .native import Word, helper, native

_WIDE_CHAIN = 3  # on wide arrays, up to this many terms are faster as separate SIMD additions


def fuse(code: Code) -> np.ndarray:
    """Rewrite the sums. Returns which instructions are still needed."""
    needed = np.zeros(len(code.op), bool)
    _fuse(code, count_uses(code), needed, np.empty(len(code.op) + 1, np.int32))
    return needed


@helper
def _is_link(code: Code, i: int, uses: np.ndarray) -> bool:
    return code.op[i] == Op.ADD and uses[i] == 1


@helper
def _addends(code: Code, i: int, uses: np.ndarray, found: np.ndarray) -> int:
    """Put the terms of the sum that ends at `i` into `found`, last first. Returns their count."""
    count = 0
    while True:
        left, right = code.pool[code.first[i]], code.pool[code.first[i] + 1]
        if _is_link(code, left, uses):
            i, found[count] = left, right
        elif _is_link(code, right, uses):
            i, found[count] = right, left
        else:
            break
        count += 1
    if code.op[left] == Op.MULTIPLY and code.op[right] != Op.MULTIPLY:
        left, right = right, left
    found[count], found[count + 1] = right, left
    return count + 2


@helper
def _put_factors(code: Code, term: Word, at: Word) -> None:
    if code.op[term] == Op.MULTIPLY:
        first = code.first[term]
        code.pool[at], code.pool[at + 1] = code.pool[first], code.pool[first + 1]
    else:
        code.pool[at], code.pool[at + 1] = term, ONE


@native
def _fuse(code: Code, uses: np.ndarray, needed: np.ndarray, terms: np.ndarray) -> None:
    free = np.int64(len(code.pool))  # new operands fill the pool from its end
    for i in range(len(uses) - 1, -1, -1):
        op, first, narrow = code.op[i], code.first[i], code.leader[i] < 0
        if not (needed[i] or has_effect(op)):
            continue
        needed[i] = True
        if op == Op.SUBTRACT and narrow and code.op[code.pool[first + 1]] == Op.MULTIPLY:
            free -= 3
            code.pool[free] = code.pool[first]
            _put_factors(code, code.pool[first + 1], free + 1)
            code.op[i], code.first[i], code.width[i] = Op.MULTIPLY_SUBTRACT.value, free, 3
        elif op == Op.ADD:
            count = _addends(code, i, uses, terms)
            if count > _WIDE_CHAIN or (narrow and (count > 2 or code.op[terms[0]] == Op.MULTIPLY)):
                start = np.int64(terms[count - 1])
                if code.op[start] == Op.MULTIPLY:
                    start = np.int64(NEGATIVE_ZERO)
                else:
                    count -= 1
                free -= 1 + 2 * count
                code.pool[free] = start
                for k in range(count):
                    _put_factors(code, terms[count - 1 - k], free + 1 + 2 * k)
                code.op[i] = Op.DOT.value if count > 1 else Op.MULTIPLY_ADD.value
                code.first[i], code.width[i] = free, 1 + 2 * count
        for at in range(code.first[i], code.first[i] + code.width[i]):
            needed[code.pool[at]] = True
