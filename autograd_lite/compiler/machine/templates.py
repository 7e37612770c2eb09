"""Templates: the instructions that one kind of step becomes, whatever its operands are.

A template refers to a number by a *symbol*: which source it is from, and its position there.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..routines import routine
from ..symbolic import Unsupported
from .instructions import FIRST_CONSTANTS, Block, Op

POSITION_BITS = 27
LITERALS, OWN, FIRST_OPERAND = range(3)  # the sources
_MOST_SYMBOLS = 4_000_000  # that one step's instructions may read


class Template(NamedTuple):
    """Groups of instructions as (opcode, count, width), their operands, and the step's result."""

    groups: list[tuple[int, int, int]]
    operands: list[np.ndarray]
    result: np.ndarray

    @property
    def size(self) -> int:
        """How many symbols it holds."""
        return sum(map(len, self.operands)) + len(self.result)


def symbols_of(source: int, shape: tuple[int, ...], first: int = 0) -> np.ndarray:
    """The symbols of consecutive numbers of a source."""
    start = (source << POSITION_BITS) + first
    return np.arange(start, start + math.prod(shape)).reshape(shape)


class Library:
    """What the templates of one program share: literals, ufuncs and blocks."""

    def __init__(self) -> None:
        self.literals = {x.hex(): i for i, x in enumerate(FIRST_CONSTANTS)}
        self.opcodes: dict[np.ufunc, int] = {
            getattr(np, op.name.lower()): op.value for op in Op if op >= Op.ADD
        }
        self.blocks: dict[int, Block] = {}

    def literal(self, data: object) -> np.ndarray:
        """The symbols of plain numbers."""
        numbers, known = np.asarray(data, float), self.literals
        found = [known.setdefault(x.hex(), len(known)) for x in numbers.ravel().tolist()]
        return np.array(found, np.int64).reshape(numbers.shape)

    def opcode(self, ufunc: np.ufunc) -> int:
        """The opcode of any ufunc from floats to one float."""
        if ufunc not in self.opcodes and routine(ufunc) is None:
            raise Unsupported
        return self.opcodes.setdefault(ufunc, Op.ADD + len(self.opcodes))


class TemplateBuilder:
    """Builds a template, one group of instructions at a time."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.groups: list[tuple[int, int, int]] = []
        self.operands: list[np.ndarray] = []
        self.count = self.read = 0

    def emit(self, op: int, *operands: np.ndarray) -> np.ndarray:
        """One instruction for each element of the broadcast operands. Returns their symbols."""
        shape = np.broadcast(*operands).shape
        self._reserve(math.prod(shape) * len(operands))
        columns = np.empty((*shape, len(operands)), np.int64)
        for i, operand in enumerate(operands):
            columns[..., i] = operand
        return self._append(op, shape, len(operands), columns.ravel())

    def whole(self, op: int, operands: list[np.ndarray], size: int) -> np.ndarray:
        """One instruction that reads all of `operands`. Returns the symbols of its parts."""
        read = np.concatenate([np.empty(0, np.int64), *operands], axis=None)
        head = self._append(op, (), len(read), read)
        return self._append(Op.PART, (size,), 1, np.full(size, head))

    def block(
        self, ufunc: np.ufunc, operands: list[np.ndarray], shapes: list[tuple[int, ...]]
    ) -> list[np.ndarray]:
        """A call of a ufunc on stacks of matrices, whose results have `shapes`."""
        if routine(ufunc) is None:
            raise Unsupported
        self._reserve(sum(x.size for x in operands))
        op = Op.ENTER - 1 - len(self.library.blocks)
        self.library.blocks[op] = Block(ufunc, tuple(x.shape for x in operands), tuple(shapes))
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        parts = np.split(self.whole(op, operands, int(ends[-1])), ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def finish(self, result: np.ndarray) -> Template:
        """The template whose result is the table `result`."""
        return Template(self.groups, self.operands, result.ravel())

    def _reserve(self, symbols: int) -> None:
        self.read += symbols
        if self.read > _MOST_SYMBOLS:
            raise Unsupported

    def _append(self, op: int, shape: tuple[int, ...], width: int, read: np.ndarray) -> np.ndarray:
        made = symbols_of(OWN, shape, self.count)
        self.groups.append((int(op), made.size, width))
        self.operands.append(read)
        self.count += made.size
        return made
