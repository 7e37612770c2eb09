"""Encoding wide runs in the fastest form that the layout of their operands allows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..kernels.elementary import IN_LANES, inner_loop
from ..kernels.positions import strides_of
from ..routines import gufunc_layout, routine, suits_blas
from .instructions import WIDE, ZERO, Block, Op
from .registers import Registers

_FEWEST_LANES = 4
_LANES = 12  # a matrix-vector product needs this many results to fill the SIMD lanes
_BLAS_PAYS = 4096  # BLAS is faster for a matrix with more elements than this


class Streams:
    """The parts of each stage's stream, and the `calls` that they share. Operands are registers."""

    def __init__(self, registers: Registers) -> None:
        self.registers = registers
        self.stages: list[list[np.ndarray]] = []
        self.calls: list[int] = []
        self.called: dict[int, tuple[str, int]] = {}  # a description and a count for each call
        self._copies: dict[object, int | None] = {}  # of the matrices that vectors multiply

    def plain(self, op: int, operands: np.ndarray, to: int) -> None:
        """An instruction for each row of operands."""
        if len(operands):
            header = np.array([op, *operands.shape, to])
            self.stages[-1] += [header, operands.ravel().astype(np.uint32)]

    def function(self, ufunc: np.ufunc, operands: np.ndarray, to: int) -> None:
        """Gather the operands and make one call of a loop, for a costly function such as exp."""
        varies = (operands != operands[0]).any(axis=0).tolist()
        columns = zip(operands.T, varies, strict=True)
        firsts = [self._gathered(x) if varying else int(x[0]) for x, varying in columns]
        ours = None
        if ufunc in IN_LANES and all(varies) and len(operands) >= _FEWEST_LANES:
            lanes = _FEWEST_LANES * (1 if len(operands) < 2 * _FEWEST_LANES else 2)
            ours = inner_loop(ufunc, lanes).address, 0, 0
        self._call(ufunc, [*firsts, to], [len(operands)], [*varies, 1], ours)

    def arithmetic(self, op: int, ufunc: np.ufunc, operands: np.ndarray, to: int) -> None:
        """Call NumPy's loop on each long stretch of consecutive or repeated operands."""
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
        """Call a ufunc of stacks of matrices. Operands with equal `names` hold the same numbers."""
        if block.ufunc is np.matmul and self._vector_product(*operands, names=names, to=to):
            return
        arrays, layouts = [], []
        for table in operands:
            strides = _strides_for_blas(table)
            arrays.append(int(table.flat[0]) if strides else self._gathered(table))
            layouts.append((table.shape, strides or strides_of(table.shape)))
        for shape in block.results:
            arrays.append(to)
            to += math.prod(shape)
        self._call(block.ufunc, arrays, *gufunc_layout(block.ufunc, layouts, block.results))

    def _vector_product(self, *factors: np.ndarray, names: list[bytes], to: int) -> bool:
        """Write a small matrix-vector product without BLAS if that is faster, and say if it was."""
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
        """Copy these numbers to consecutive registers if necessary, and return the first."""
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


def _strides_for_blas(table: np.ndarray) -> list[int] | None:
    """The strides of a stack of matrices, if BLAS can read it in place."""
    offsets = table.ravel() - table.flat[0]
    strides = offsets.take(strides_of(table.shape), mode="wrap").tolist()
    if not suits_blas(table.shape, strides):
        return None
    regular = np.array_equal(offsets, strides @ np.indices(table.shape).reshape(3, -1))
    return strides if regular else None
