"""Encoding scheduled instructions as streams for the interpreter, and assigning registers.

A *wide* run has enough instructions for SIMD code or a call of NumPy's loop. Others are *narrow*.
"""

from __future__ import annotations

import bisect
import math

import numpy as np

from ..routines import routine
from .instructions import WIDE, Code, Op
from .interpreter import LONG_DOT
from .matrices import find_matrices
from .native import Word, native
from .registers import Registers
from .scheduling import Schedule
from .streams import Streams
from .templates import Library

_SEVERAL = 6  # NumPy's loop is faster for this many calls of a function such as exp


class Assembler:
    """Fills `streams`, and notes where each stage's imports and exports begin."""

    def __init__(self, code: Code, schedule: Schedule, library: Library) -> None:
        self.code, self.schedule, self.blocks = code, schedule, library.blocks
        self.ufuncs = {op: ufunc for ufunc, op in library.opcodes.items() if routine(ufunc)}
        self.registers = Registers(code.constants)
        self.streams = Streams(self.registers)
        self.register = np.arange(len(code.op), dtype=np.uint32)  # of each instruction
        self.entries: list[int] = []
        self.exits: list[int] = []

        order, starts, _ = schedule
        heads, counts = order[starts[:-1]], np.diff(starts)
        ops = code.op[heads]
        self.operand_ends = np.concatenate([[0], np.cumsum(code.width[order])])[starts]
        # Unrelated scalar instructions stay narrow for longer, so that their loop can be rolled.
        together = (code.leader[heads] >= 0) | (code.width[heads] >= LONG_DOT // 2)
        least = np.where(ops > Op.SQRT, _SEVERAL, np.where(together, WIDE, 4 * WIDE))
        done = 0
        for run in np.flatnonzero((ops < 0) | (ops > max(Op)) | (counts >= least)).tolist():
            self._narrow(done, run)
            self.registers.now, done = run, run + 1
            self._wide(int(ops[run]), order[starts[run] : starts[done]])
        self._narrow(done, len(ops))

    def _narrow(self, first: int, stop: int) -> None:
        if first == stop:
            return
        starts, ends = self.schedule.starts[first : stop + 1], self.operand_ends
        stream = np.empty(4 * (stop - first) + ends[stop] - ends[first], np.uint32)
        to = self.registers.fresh(int(starts[-1] - starts[0]))
        length = _encode(self.code, self.schedule.order, starts, self.register, to, stream)
        self.streams.stages[-1].append(stream[:length])

    def _wide(self, op: int, members: np.ndarray) -> None:
        code, streams, head = self.code, self.streams, int(members[0])
        sources = code.pool[code.first[members][:, None] + np.arange(code.width[head])]
        operands = self.register[sources].astype(int)
        if op == Op.ENTER:
            streams.stages.append([])
            parts = self._parts(head)
            self.entries.append(self.registers.fresh(len(parts)))
            self.register[parts] = self.entries[-1] + np.arange(len(parts))
        elif op in (Op.LEAVE, Op.RETURN):
            self.exits.append(self.registers.fresh(operands.size))
            streams.plain(Op.COPY, operands.T, self.exits[-1])
        elif op < 0:
            block = self.blocks[op]
            ends = np.cumsum([*map(math.prod, block.operands)])[:-1]
            tables = list(map(np.reshape, np.split(operands[0], ends), block.operands))
            names = [x.tobytes() for x in np.split(sources[0], ends)]
            streams.block(block, tables, names, self._place(self._parts(head)))
        elif op == Op.DOT:
            self._dots(members, operands)
        elif op not in self.ufuncs:
            streams.plain(op, operands, self._place(members))
        elif op > Op.SQRT:
            streams.function(self.ufuncs[op], operands, self._place(members))
        else:
            streams.arithmetic(op, self.ufuncs[op], operands, self._place(members))

    def _place(self, results: np.ndarray) -> int:
        """Give consecutive registers to results of the current run, and return the first."""
        until = int(self.schedule.last_reader[self.registers.now])
        to = self.registers.borrow(len(results), until)
        self.register[results] = np.arange(to, to + len(results))
        return to

    def _parts(self, head: int) -> np.ndarray:
        """The PART instructions that hold the results of `head`. They come right after it."""
        op, first, _, _, pool, _ = self.code
        later = range(head + 1, len(op))
        count = bisect.bisect(
            later, False, key=lambda i: op[i] != Op.PART or pool[first[i]] != head
        )
        return head + 1 + np.arange(count)

    def _dots(self, members: np.ndarray, dots: np.ndarray) -> None:
        streams, rest = self.streams, np.ones(len(members), bool)
        for grid, rows, columns, head, tail in find_matrices(dots):
            cells = grid.ravel()
            to, rest[cells] = self._place(members[cells]), False
            streams.plain(Op.DOT if head else Op.COPY, dots[cells, : 1 + 2 * head], to)
            streams.add_product(rows, columns, to)
            if tail:
                so_far = np.arange(to, to + len(cells))
                streams.plain(Op.DOT, np.column_stack([so_far, dots[cells, -2 * tail :]]), to)
        if rest.any():
            streams.plain(Op.DOT, dots[rest], self._place(members[rest]))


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
