"""Writing wide runs, in the quickest form that their operands' places allow."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..kernels.elementary import IN_LANES, inner_loop
from ..routines import routine
from .instructions import WIDE, ZERO, Block, Op
from .registers import Registers

_FEWEST_LANES = 4
_LANES = 12  # results; a matrix times a vector with fewer would not fill them
_BLAS_PAYS = 4096  # elements of that matrix


class Streams:
    """The parts of each stage's stream, and the `calls` that they share. Operands are registers."""

    def __init__(self, registers: Registers) -> None:
        self.registers = registers
        self.stages: list[list[np.ndarray]] = []
        self.calls: list[int] = []
        self.called: dict[int, tuple[str, int]] = {}  # what each of the calls does, how often
        self._copies: dict[object, int | None] = {}  # of the matrices that vectors multiply

    def plain(self, op: int, operands: np.ndarray, to: int) -> None:
        """An instruction for each row of operands."""
        if len(operands):
            header = np.array([op, *operands.shape, to])
            self.stages[-1] += [header, operands.ravel().astype(np.uint32)]

    def function(self, ufunc: np.ufunc, operands: np.ndarray, to: int) -> None:
        """One call of a loop, for a function that costs more than gathering its operands."""
        varies = (operands != operands[0]).any(axis=0).tolist()
        columns = zip(operands.T, varies, strict=True)
        firsts = [self._gathered(x) if varying else int(x[0]) for x, varying in columns]
        ours = None
        if ufunc in IN_LANES and all(varies) and len(operands) >= _FEWEST_LANES:
            lanes = _FEWEST_LANES * (1 if len(operands) < 2 * _FEWEST_LANES else 2)
            ours = inner_loop(ufunc, lanes).address, 0, 0
        self._call(ufunc, [*firsts, to], [len(operands)], [*varies, 1], ours)

    def arithmetic(self, op: int, ufunc: np.ufunc, operands: np.ndarray, to: int) -> None:
        """NumPy's loop for each long stretch of consecutive or repeated operands."""
        steps = operands[1:] - operands[:-1]
        bends = np.flatnonzero((steps[1:] != steps[:-1]).any(axis=1)) + 1
        edges, done = np.concatenate([[0], bends, [len(steps)]]), 0
        for k in np.flatnonzero(np.diff(edges) >= WIDE - 1).tolist():
            start, stop = max(done, int(edges[k])), int(edges[k + 1]) + 1
            strides = steps[start].tolist()
            if all(stride in (0, 1) for stride in strides):
                self.plain(op, operands[done:start], to + done)
                arrays = [*operands[start].tolist(), to + start]
                self._call(ufunc, arrays, [stop - start], [*strides, 1])
                done = stop
        self.plain(op, operands[done:], to + done)

    def add_product(self, left: np.ndarray, right: np.ndarray, to: int) -> None:
        """Add a product of two matrices to the registers from `to` on."""
        factors = [len(right), self._gathered(left), self._gathered(right)]
        self.stages[-1].append(np.array([Op.MATRIX, len(left), right.shape[1], to, *factors]))

    def block(self, block: Block, operands: list[np.ndarray], names: list[bytes], to: int) -> None:
        """A ufunc of stacks of matrices. Operands with equal `names` hold the same numbers."""
        if block.ufunc is np.matmul and self._vector_product(*operands, names=names, to=to):
            return
        arrays, strides = [], []
        for table in operands:
            found = _blas_strides(table)
            arrays.append(int(table.flat[0]) if found else self._gathered(table))
            strides.append(found or _dense_strides(table.shape))
        for shape in block.results:
            arrays.append(to)
            strides.append(_dense_strides(shape))
            to += shape[0] * strides[-1][0]
        axes = re.findall(r"\w+", block.ufunc.signature or "")
        lengths = [n for shape in block.operands + block.results for n in shape[1:]]
        core = dict(zip(axes, lengths, strict=True))
        ordered = [x[0] for x in strides] + [stride for x in strides for stride in x[1:]]
        self._call(block.ufunc, arrays, [len(operands[0]), *core.values()], ordered)

    def _vector_product(self, *factors: np.ndarray, names: list[bytes], to: int) -> bool:
        """Spare BLAS a matrix times a vector, unless it must be gathered. Says whether it did."""
        (left, *others), (right, *_) = factors
        vector, matrix, name = (
            (left, right, names[1]) if len(left) == 1 else (right.T, left.T, names[0])
        )
        count = matrix.shape[1]
        if others or len(vector) > 1 or count < _LANES or matrix.size > _BLAS_PAYS:
            return False
        if not (_is_consecutive(matrix) or self.registers.are_constants(matrix)):
            key = name, len(left), count
            if key not in self._copies:  # only one that is used again, as in a loop, is copied
                self._copies[key] = None
                return False
            if (first := self._copies[key]) is None:
                first = self._copies[key] = self.registers.fresh(matrix.size)
                self.plain(Op.COPY, matrix.reshape(-1, 1), first)
            matrix = first + np.arange(matrix.size).reshape(matrix.shape)
        self.plain(Op.COPY, np.full((count, 1), ZERO), to)
        self.add_product(vector, matrix, to)
        return True

    def _gathered(self, table: np.ndarray) -> int:
        """The first of consecutive registers that hold these numbers during this run."""
        if _is_consecutive(table):
            return int(table.flat[0])
        if self.registers.are_constants(table):
            return self.registers.preset(table.ravel())
        to = self.registers.borrow(table.size)
        self.plain(Op.COPY, table.reshape(-1, 1), to)
        return to

    def _call(
        self,
        ufunc: np.ufunc,
        arrays: list[int],
        lengths: list[int],
        strides: list[int],
        ours: Sequence[int] | None = None,
    ) -> None:
        addresses = ours or routine(ufunc)
        assert addresses is not None
        self.stages[-1].append(np.array([Op.CALL, len(arrays), len(lengths), len(self.calls)]))
        self.called[len(self.calls)] = (
            ufunc.__name__ + (" in SIMD lanes" if ours else " by NumPy's loop"),
            lengths[0],
        )
        self.calls += [*addresses, *arrays, *lengths, *(8 * stride for stride in strides)]


def _is_consecutive(table: np.ndarray) -> bool:
    flat = table.ravel()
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
    by_rows = across > 0 if rows == 1 else across == 1 and down >= columns
    if not (by_rows or (down == 1 and across >= rows)):
        return None
    i, j, k = np.ogrid[:stack, :rows, :columns]
    regular = np.array_equal(table, first + apart * i + down * j + across * k)
    return [apart, down, across] if regular else None
