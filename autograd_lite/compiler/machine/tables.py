"""A small array as a table of symbols. Moving its elements only rearranges the table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.support.hints import Shape
from ..symbolic import BOOL, FLOAT, Symbolic, Unsupported, outer_products, per_matrix, terms_of
from .instructions import Op
from .templates import Sketch

_BLAS_PRODUCT = 200  # multiplications in one matrix product, from which BLAS repays its call
_BLAS_SUM = 64  # terms
_COMPARISONS: dict[np.ufunc, int] = {
    np.less: Op.LESS,
    np.less_equal: Op.LESS_EQUAL,
    np.equal: Op.EQUAL,
    np.not_equal: Op.NOT_EQUAL,
}


class Table(Symbolic):
    """Registers hold floats, so `dtype` only says how NumPy would treat these numbers."""

    longest_chain, written_out = 1000, 8

    def __init__(self, sketch: Sketch, symbols: np.ndarray, dtype: np.dtype = FLOAT) -> None:
        self.sketch, self.symbols = sketch, np.asarray(symbols)
        super().__init__(self.symbols.shape, dtype)

    def _emit(self, op: int, operands: Sequence[Table], dtype: np.dtype) -> Table:
        # An integer may not fit in a float.
        if dtype not in (FLOAT, BOOL) or all(x.dtype.kind in "iu" for x in operands):
            raise Unsupported
        return Table(self.sketch, self.sketch.emit(op, *[x.symbols for x in operands]), dtype)

    def constant(self, numbers: Any, dtype: np.dtype) -> Table:
        return Table(self.sketch, self.sketch.library.literal(numbers), dtype)

    def mapped(self, ufunc: np.ufunc, operands: list[Any], types: Sequence[np.dtype]) -> Table:
        narrow = any(dtype.kind == "f" and dtype != FLOAT for dtype in types)
        if narrow or (types[-1] == BOOL and ufunc not in _COMPARISONS):
            raise Unsupported
        return self._emit(
            _COMPARISONS.get(ufunc) or self.sketch.library.opcode(ufunc), operands, types[-1]
        )

    def select(self, x: Any, y: Any, dtype: np.dtype) -> Table:
        return self._emit(Op.WHERE, [self, x, y], dtype)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Table:
        return Table(self.sketch, move(self.symbols), self.dtype)

    def joined(self, parts: list[Any], axis: int, dtype: np.dtype) -> Table:
        return Table(self.sketch, np.concatenate([x.symbols for x in parts], axis), dtype)

    def reduced(self, ufunc: np.ufunc, axes: Shape) -> Symbolic:
        terms = terms_of(self, axes)
        if ufunc is np.add:
            if self.dtype != FLOAT:
                raise Unsupported
            if len(terms) >= _BLAS_SUM:
                return np.ones(len(terms)) @ terms.reshape(len(terms), -1)
            return sum([terms[k] for k in range(len(terms))], self.constant(0.0, FLOAT))
        while (half := len(terms) // 2) > 0:
            terms = np.concatenate([ufunc(terms[:half], terms[half : 2 * half]), terms[2 * half :]])
        return terms[0]

    def times(self, other: Any) -> Symbolic:
        (rows, inner), columns = self.shape[-2:], other.shape[-1]
        if np.result_type(self.dtype, other.dtype) != FLOAT:
            raise Unsupported
        if inner > 1 and rows * inner * columns >= _BLAS_PRODUCT:
            return per_matrix(np.matmul, [self, other], [(rows, columns)])[0]
        return sum(outer_products(self, other), self.constant(0.0, FLOAT))

    def by_routine(self, ufunc: np.ufunc, operands: list[Any], shapes: list[Shape]) -> list[Any]:
        results = self.sketch.block(ufunc, [x.symbols for x in operands], shapes)
        return [Table(self.sketch, x) for x in results]

    def require(self) -> None:
        self.sketch.emit(Op.REQUIRE, self.symbols)
