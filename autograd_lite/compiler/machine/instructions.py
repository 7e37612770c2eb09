"""The machine's instructions, and the arrays that hold a program while it is being compiled."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

WIDE = 32  # this many instructions from one array operation stay together, for SIMD
# The first registers of every program. Adding -0.0 changes no number.
FIRST_CONSTANTS = (0.0, 1.0, -0.0)
ZERO, ONE, NEGATIVE_ZERO = range(3)


class Op(enum.IntEnum):
    """An opcode. One with the name of a ufunc computes that ufunc.

    Numbers above the last opcode stand for other ufuncs, and numbers below the first for `Block`s.
    """

    ENTER = -3  # a stage begins; its parts are what Python has put in
    LEAVE = -2  # its operands are what Python takes out
    RETURN = -1  # the same, where nothing that follows could tell -0.0 from 0.0
    MULTIPLY_ADD = 0  # a + b * c
    MULTIPLY_SUBTRACT = 1
    DOT = 2  # a + b * c + d * e + ..., in that order
    COPY = 3
    WHERE = 4
    MATRIX = 5
    CALL = 6  # of one of NumPy's inner loops, or of a rolled loop
    CONSTANT = 7
    PART = 8  # one result of the instruction that is its operand
    GUARD = 9  # fails unless a == b
    REQUIRE = 10  # falls back to NumPy if a is 0 or NaN
    FINITE = 11  # falls back to NumPy unless a is finite
    LESS = 12
    LESS_EQUAL = 13
    EQUAL = 14
    NOT_EQUAL = 15
    ADD = 16  # from here on, NumPy has an inner loop from floats to floats
    SUBTRACT = 17
    MULTIPLY = 18
    DIVIDE = 19
    MAXIMUM = 20
    MINIMUM = 21
    SIGN = 22
    ABSOLUTE = 23
    FLOOR = 24
    SQRT = 25
    SIN = 26
    TANH = 27
    LOG1P = 28
    EXPM1 = 29
    EXP = 30
    LOG = 31
    COS = 32
    COSH = 33
    POWER = 34


def runs_of(stream: np.ndarray) -> Iterator[tuple[int, int, int, int, int]]:
    """The position of each run in a stage's stream, and its header."""
    at, words = 0, memoryview(stream)  # type: ignore[arg-type]
    while at < len(words):
        op, count, width, to = words[at : at + 4]
        yield at, op, count, width, to
        at += 4 + (0 if op == Op.CALL else 3 if op == Op.MATRIX else count * width)


class Block(NamedTuple):
    """One call of a ufunc on stacks of matrices. Each shape begins with the stack's length."""

    ufunc: np.ufunc
    operands: tuple[tuple[int, ...], ...]
    results: tuple[tuple[int, ...], ...]


class Code(NamedTuple):
    """Scalar instructions in topological order. An operand is the index of an instruction."""

    op: np.ndarray
    first: np.ndarray  # where its operands begin in `pool`
    width: np.ndarray  # how many they are
    leader: np.ndarray  # the first instruction of the wide array operation that made it, or -1
    pool: np.ndarray
    constants: np.ndarray  # the values of the first instructions
