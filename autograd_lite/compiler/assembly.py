"""From scheduled instructions to the interpreter's streams.

Narrow runs are written as they are. A wide one goes to NumPy's SIMD loops where its operands are
evenly spaced in the registers, or costly enough to be worth gathering.
"""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from .instructions import WIDE, ZERO, Block, Code, Op
from .interpreter import LONG_DOT
from .matrices import Matrix, find_matrices
from .native import Word, native
from .registers import Registers
from .routines import routine
from .scheduling import Schedule
from .templates import Library

_SEVERAL = 6  # calls of a function such as exp, from which NumPy's loop is the quicker
_LANES, _BLAS_PAYS = 12, 4096


class Assembler:
    """Writes each stage's `streams`, the `calls` that they share, and where Python's numbers go."""

    def __init__(self, code: Code, schedule: Schedule, library: Library) -> None:
        self.code, self.schedule, self.library = code, schedule, library
        self.ufuncs = {op: ufunc for ufunc, op in library.opcodes.items()}
        self.registers = Registers(code.constants)
        self.register = np.arange(len(code.op), dtype=np.uint32)  # of each instruction
        self.streams: list[list[np.ndarray]] = []
        self.calls: list[int] = []
        self.called: dict[int, tuple[str, int]] = {}  # what each of the calls does, how often
        self.entries: list[int] = []
        self.exits: list[int] = []
        self.matrices: dict[bytes, int | None] = {}
        self.now = 0  # the run being written

        order, starts, _ = schedule
        heads, counts = order[starts[:-1]], np.diff(starts)
        ops = code.op[heads]
        self.operand_ends = np.concatenate([[0], np.cumsum(code.width[order])])[starts]
        # A run that only happens to be wide stays narrow, so that a loop around it can be rolled.
        together = (code.leader[heads] >= 0) | (code.width[heads] >= LONG_DOT // 2)
        least = np.where(ops > Op.SQRT, _SEVERAL, np.where(together, WIDE, 4 * WIDE))
        special = (ops < 0) | (ops > max(Op)) | (counts >= least)
        done = 0
        for self.now in np.flatnonzero(special).tolist():
            self._narrow(done, self.now)
            self._special(int(ops[self.now]), order[starts[self.now] : starts[self.now + 1]])
            done = self.now + 1
        self._narrow(done, len(ops))

    def _narrow(self, first: int, stop: int) -> None:
        if first == stop:
            return
        starts, ends = self.schedule.starts[first : stop + 1], self.operand_ends
        count = int(starts[-1] - starts[0])
        stream = np.empty(4 * (stop - first) + ends[stop] - ends[first], np.uint32)
        to = self.registers.fresh(count)
        length = _encode(self.code, self.schedule.order, starts, self.register, to, stream)
        self.streams[-1].append(stream[:length])

    def _special(self, op: int, members: np.ndarray) -> None:
        code, head = self.code, int(members[0])
        columns = np.arange(code.width[head])
        operands = self.register[code.pool[code.first[members][:, None] + columns]].astype(int)
        if op == Op.ENTER:
            self.streams.append([])
            self.entries.append(self._place_parts(head, borrowed=False))
        elif op in (Op.LEAVE, Op.RETURN):
            self.exits.append(self.registers.fresh(operands.size))
            self._plain(Op.COPY, operands.T, self.exits[-1])
        elif op < 0:
            block, to = self.library.blocks[op], self._place_parts(head, borrowed=True)
            sources = code.pool[code.first[head] :][: code.width[head]]
            if not (block.ufunc is np.matmul and self._matrix_times_vector(block, sources, to)):
                self._block(block, operands[0], to)
        elif op == Op.DOT:
            self._dots(members, operands)
        else:
            to = self._borrow(len(members))
            self.register[members] = np.arange(to, to + len(members))
            self._elementwise(op, operands, to)

    def _borrow(self, count: int) -> int:
        return self.registers.borrow(count, self.now, int(self.schedule.last_reader[self.now]))

    def _place_parts(self, head: int, borrowed: bool) -> int:
        """Give consecutive registers to the parts that follow an instruction."""
        code, stop = self.code, head + 1
        # Each part has one operand, and an instruction's parts come together.
        for step in (1 << k for k in reversed(range(len(code.op).bit_length()))):
            last = stop + step - 1
            if (
                last < len(code.op)
                and code.op[last] == Op.PART
                and code.pool[code.first[last]] == head
            ):
                stop += step
        count = stop - head - 1
        to = self._borrow(count) if borrowed else self.registers.fresh(count)
        self.register[head + 1 : stop] = np.arange(to, to + count)
        return to

    def _plain(self, op: int, operands: np.ndarray, to: int) -> None:
        if len(operands):
            self.streams[-1] += [
                np.array([op, *operands.shape, to]),
                operands.ravel().astype(np.uint32),
            ]

    def _gathered(self, registers: np.ndarray) -> int:
        """The first of consecutive registers that hold these numbers during this run."""
        if is_consecutive(registers):
            return int(registers.flat[0])
        if registers.max() < len(self.code.constants):
            return self.registers.preset(self.code.constants[registers.ravel()])
        to = self.registers.borrow(registers.size, self.now, self.now)
        self._plain(Op.COPY, registers.reshape(-1, 1), to)
        return to

    def _call(
        self, ufunc: np.ufunc, arrays: list[int], lengths: list[int], strides: list[int]
    ) -> None:
        addresses = routine(ufunc)
        assert addresses is not None
        self.streams[-1].append(np.array([Op.CALL, len(arrays), len(lengths), len(self.calls)]))
        self.called[len(self.calls)] = f"{ufunc.__name__} by NumPy's loop", lengths[0]
        self.calls += [*addresses, *arrays, *lengths, *(8 * stride for stride in strides)]

    def _elementwise(self, op: int, operands: np.ndarray, to: int) -> None:
        ufunc, count = self.ufuncs.get(op), len(operands)
        if ufunc is None or routine(ufunc) is None:
            self._plain(op, operands, to)
        elif op > Op.SQRT:
            firsts, steps = zip(*map(self._strided, operands.T), strict=True)
            self._call(ufunc, [*firsts, to], [count], [*steps, 1])
        else:
            self._arithmetic(op, ufunc, operands, to)

    def _arithmetic(self, op: int, ufunc: np.ufunc, operands: np.ndarray, to: int) -> None:
        """NumPy's loop for each long stretch of consecutive or repeated operands."""
        steps = operands[1:] - operands[:-1]
        bends = np.flatnonzero((steps[1:] != steps[:-1]).any(axis=1)) + 1
        edges, done = np.concatenate([[0], bends, [len(steps)]]), 0
        for k in np.flatnonzero(np.diff(edges) >= WIDE - 1).tolist():
            start, stop = max(done, int(edges[k])), int(edges[k + 1]) + 1
            strides = steps[start].tolist()
            if all(stride in (0, 1) for stride in strides):
                self._plain(op, operands[done:start], to + done)
                arrays = [*operands[start].tolist(), to + start]
                self._call(ufunc, arrays, [stop - start], [*strides, 1])
                done = stop
        self._plain(op, operands[done:], to + done)

    def _strided(self, registers: np.ndarray) -> tuple[int, int]:
        if (registers == registers[0]).all():
            return int(registers[0]), 0
        return self._gathered(registers), 1

    def _dots(self, members: np.ndarray, operands: np.ndarray) -> None:
        rest = np.ones(len(members), bool)
        for matrix in find_matrices(operands):
            cells = matrix.members.ravel()
            to = self._borrow(len(cells))
            self.register[members[cells]] = np.arange(to, to + len(cells))
            self._matrix(matrix, operands[cells], to)
            rest[cells] = False
        if count := int(rest.sum()):
            to = self._borrow(count)
            self.register[members[rest]] = np.arange(to, to + count)
            self._plain(Op.DOT, operands[rest], to)

    def _matrix(self, matrix: Matrix, dots: np.ndarray, to: int) -> None:
        self._plain(Op.DOT if matrix.head else Op.COPY, dots[:, : 1 + 2 * matrix.head], to)
        factors = [len(matrix.columns), self._gathered(matrix.rows), self._gathered(matrix.columns)]
        self.streams[-1].append(np.array([Op.MATRIX, *matrix.members.shape, to, *factors]))
        if matrix.tail:
            so_far = np.arange(to, to + len(dots))
            self._plain(Op.DOT, np.column_stack([so_far, dots[:, -2 * matrix.tail :]]), to)

    def _matrix_times_vector(self, block: Block, sources: np.ndarray, to: int) -> bool:
        """Do it without BLAS, if the matrix need not be gathered each time. Says whether it did."""
        (stack, rows, terms), (_, _, columns) = block.operands
        if stack > 1 or min(rows, columns) > 1 or not _LANES <= rows * columns <= _BLAS_PAYS / terms:
            return False
        left, right = np.split(sources, [rows * terms])
        vector, matrix = (left, right) if rows == 1 else (right, left.reshape(rows, terms).T.ravel())
        key, registers = matrix.tobytes(), self.register[matrix].astype(int)
        if is_consecutive(registers) or registers.max() < len(self.code.constants):
            first = self._gathered(registers)
        elif key not in self.matrices:
            self.matrices[key] = None
            return False
        elif (first := self.matrices[key] or 0) == 0:
            first = self.matrices[key] = self.registers.fresh(len(matrix))
            self._plain(Op.COPY, registers[:, None], first)
        factors = [terms, self._gathered(self.register[vector].astype(int)), first]
        self._plain(Op.COPY, np.full((rows * columns, 1), ZERO), to)
        self.streams[-1].append(np.array([Op.MATRIX, 1, rows * columns, to, *factors]))
        return True

    def _block(self, block: Block, registers: np.ndarray, to: int) -> None:
        arrays, strides = [], []
        edges = np.cumsum([0, *map(np.prod, block.operands)])
        for shape, (start, stop) in zip(block.operands, pairwise(edges), strict=True):
            table = registers[start:stop].reshape(shape)
            found = _blas_strides(table)
            arrays.append(int(table.flat[0]) if found else self._gathered(table))
            strides.append(found or _dense_strides(shape))
        for shape in block.results:
            arrays.append(to)
            strides.append(_dense_strides(shape))
            to += shape[0] * strides[-1][0]
        names = re.findall(r"\w+", block.ufunc.signature or "")
        lengths = [n for shape in block.operands + block.results for n in shape[1:]]
        core = dict(zip(names, lengths, strict=True))
        ordered = [x[0] for x in strides] + [stride for x in strides for stride in x[1:]]
        self._call(block.ufunc, arrays, [block.operands[0][0], *core.values()], ordered)


def is_consecutive(registers: np.ndarray) -> bool:
    flat = registers.ravel()
    return bool((flat[1:] - flat[:-1] == 1).all())


def _dense_strides(shape: tuple[int, ...]) -> list[int]:
    return np.cumprod([1, *shape[:0:-1]])[::-1].tolist()


def _blas_strides(table: np.ndarray) -> list[int] | None:
    """The strides of a stack of matrices, if BLAS can read it where it is."""
    stack, rows, columns = table.shape
    first = int(table[0, 0, 0])
    apart = int(table[1, 0, 0]) - first if stack > 1 else 0
    across = int(table[0, 0, 1]) - first if columns > 1 else 1
    down = int(table[0, 1, 0]) - first if rows > 1 else columns * across
    if not (
        (across == 1 and down >= columns)
        or (across > 0 and rows == 1)
        or (down == 1 and across >= rows)
    ):
        return None
    i, j, k = np.ogrid[:stack, :rows, :columns]
    regular = np.array_equal(table, first + apart * i + down * j + across * k)
    return [apart, down, across] if regular else None


@native
def _encode(
    code: Code,
    order: np.ndarray,
    starts: np.ndarray,
    register: np.ndarray,
    to: int,
    stream: np.ndarray,
) -> Word:
    """Write narrow runs, with results from `to` on. Returns the length of the stream."""
    at, header = np.int64(0), np.int64(-1)
    for run in range(len(starts) - 1):
        count, head = starts[run + 1] - starts[run], order[starts[run]]
        op, width = code.op[head], code.width[head]
        # A run's instructions go in order, so it may take in the next; long dots alone do not.
        if header < 0 or stream[header] != op or stream[header + 2] != width or width >= LONG_DOT:
            header, at = at, at + 4
            stream[header], stream[header + 1] = op, 0
            stream[header + 2], stream[header + 3] = width, to
        stream[header + 1] += count
        for n in range(starts[run], starts[run + 1]):
            for k in range(width):
                stream[at], at = register[code.pool[code.first[order[n]] + k]], at + 1
            register[order[n]], to = to, to + 1
    return at
