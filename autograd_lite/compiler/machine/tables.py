"""A small array as a table of symbols. Moving its elements only rearranges the table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.support.hints import Shape
from ..symbolic import (
    BOOL,
    FLOAT,
    Symbolic,
    Unsupported,
    call_gufunc,
    matrix_product,
    outer_products,
    per_matrix,
    reduce_axes,
    terms_of,
)
from .instructions import Op
from .templates import TemplateBuilder

_BLAS_PRODUCT = 200  # BLAS is worth calling for a product with this many multiplications
_BLAS_SUM = 64  # and for a sum with this many terms
_COMPARISONS: dict[np.ufunc, int] = {
    np.less: Op.LESS,
    np.less_equal: Op.LESS_EQUAL,
    np.equal: Op.EQUAL,
    np.not_equal: Op.NOT_EQUAL,
}


class Table(Symbolic):
    """The machine's symbolic array. Registers hold floats; `dtype` is the type NumPy would use."""

    max_unrolled_terms, max_unrolled_rows = 1000, 8

    def __init__(
        self, builder: TemplateBuilder, symbols: np.ndarray, dtype: np.dtype = FLOAT
    ) -> None:
        self.builder, self.symbols = builder, np.asarray(symbols)
        super().__init__(self.symbols.shape, dtype)

    def _emit(self, op: int, operands: Sequence[Table], dtype: np.dtype) -> Table:
        # An integer may not fit in a float.
        if dtype not in (FLOAT, BOOL) or all(x.dtype.kind in "iu" for x in operands):
            raise Unsupported
        return Table(self.builder, self.builder.emit(op, *[x.symbols for x in operands]), dtype)

    def constant(self, numbers: Any, dtype: np.dtype) -> Table:
        return Table(self.builder, self.builder.library.literal(numbers), dtype)

    def mapped(self, ufunc: np.ufunc, operands: list[Any], types: Sequence[np.dtype]) -> Table:
        narrow = any(dtype.kind == "f" and dtype != FLOAT for dtype in types)
        if narrow or (types[-1] == BOOL and ufunc not in _COMPARISONS):
            raise Unsupported
        return self._emit(
            _COMPARISONS.get(ufunc) or self.builder.library.opcode(ufunc), operands, types[-1]
        )

    def select(self, x: Any, y: Any, dtype: np.dtype) -> Table:
        return self._emit(Op.WHERE, [self, x, y], dtype)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Table:
        return Table(self.builder, move(self.symbols), self.dtype)

    def joined(self, parts: list[Any], axis: int, dtype: np.dtype) -> Table:
        return Table(self.builder, np.concatenate([x.symbols for x in parts], axis), dtype)

    def require(self) -> None:
        self.builder.emit(Op.REQUIRE, self.symbols)


@reduce_axes.register(Table)
def _reduce(x: Table, ufunc: np.ufunc, axes: Shape) -> Any:
    terms = terms_of(x, axes)
    if ufunc is np.add:
        if x.dtype != FLOAT:
            raise Unsupported
        if len(terms) >= _BLAS_SUM:
            return np.ones(len(terms)) @ terms.reshape(len(terms), -1)
        return sum(terms, 0.0)
    while (half := len(terms) // 2) > 0:
        terms = np.concatenate([ufunc(terms[:half], terms[half : 2 * half]), terms[2 * half :]])
    return terms[0]


@matrix_product.register(Table)
def _product(a: Table, b: Table) -> Any:
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if np.result_type(a.dtype, b.dtype) != FLOAT:
        raise Unsupported
    if inner > 1 and rows * inner * columns >= _BLAS_PRODUCT:
        return per_matrix(np.matmul, [a, b], [(rows, columns)])[0]
    return sum(outer_products(a, b), 0.0)


@call_gufunc.register(Table)
def _call(x: Table, ufunc: np.ufunc, operands: list[Table], shapes: list[Shape]) -> list[Table]:
    results = x.builder.block(ufunc, [y.symbols for y in operands], shapes)
    return [Table(x.builder, symbols) for symbols in results]
