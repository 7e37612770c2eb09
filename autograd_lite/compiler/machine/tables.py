"""A small array as a table of symbols, on which NumPy code writes instructions.

An operation is lowered by running its own forward function on tables. Moving elements only
rearranges a table. Whatever needs the numbers themselves, such as an `if`, is `Unsupported`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from .instructions import ONE, ZERO, Op
from .templates import Sketch, Unsupported

FLOAT, BOOL = np.dtype(float), np.dtype(bool)
Axis: TypeAlias = int | tuple[int, ...] | None
Operand: TypeAlias = "Table | np.ndarray | float"

_BLAS_PRODUCT = 200  # multiplications in one matrix product, from which BLAS repays its call
_BLAS_SUM = 64  # terms
_IN_ANY_ORDER = {np.maximum, np.minimum, np.logical_and, np.logical_or}
_LONGEST_CHAIN = 1000  # of a running sum or product; NumPy is quicker at a longer one

# NumPy's functions on tables. Each is called with the arguments that NumPy's own was given.
FUNCTIONS: dict[object, Callable[..., object]] = {}


class Table(NDArrayOperatorsMixin):
    """Registers hold floats, so `dtype` only says how NumPy would treat these numbers."""

    def __init__(self, sketch: Sketch, symbols: np.ndarray, dtype: np.dtype = FLOAT) -> None:
        self.sketch, self.symbols, self.dtype = sketch, np.asarray(symbols), dtype
        self.shape, self.ndim, self.size = self.symbols.shape, self.symbols.ndim, self.symbols.size

    def moved(self, symbols: np.ndarray) -> Table:
        """A table of the same type with other symbols."""
        return Table(self.sketch, symbols, self.dtype)

    def symbols_for(self, x: Operand) -> np.ndarray:
        """The symbols of another table, or of plain numbers."""
        return x.symbols if isinstance(x, Table) else self.sketch.library.literal(x)

    def require(self) -> None:
        """Leave the call to NumPy unless every element is true."""
        self.sketch.emit(Op.REQUIRE, self.symbols)

    def __getitem__(self, key: Any) -> Table:
        return self.moved(self.symbols[key])

    def __len__(self) -> int:
        return len(self.symbols)

    def reshape(self, *shape: Any) -> Table:
        return self.moved(self.symbols.reshape(*shape))

    def copy(self) -> Table:
        return self

    @property
    def T(self) -> Table:
        return self.moved(self.symbols.T)

    @property
    def mT(self) -> Table:
        return self.moved(self.symbols.mT)

    def __bool__(self) -> NoReturn:
        raise Unsupported

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise Unsupported

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Table:
        if method == "reduce":
            return reduce(ufunc, *args, **options)
        if method != "__call__" or options or ufunc.nout != 1:
            raise Unsupported
        types = [x.dtype if isinstance(x, Table) else np.asarray(x).dtype for x in args]
        if any(t.kind == "f" and t != FLOAT for t in types):
            raise Unsupported
        dtype = ufunc.resolve_dtypes((*types, None))[-1]
        if dtype not in (FLOAT, BOOL) or all(t.kind in "iu" for t in types):
            raise Unsupported  # an integer may not fit in a float
        tables = [
            Table(self.sketch, self.symbols_for(x), t) for x, t in zip(args, types, strict=True)
        ]
        if ufunc is np.matmul and dtype == FLOAT:
            return _matmul(*tables)
        if ufunc in _REWRITTEN:
            return _REWRITTEN[ufunc](*tables)
        if ufunc.signature or (dtype == BOOL and ufunc not in _COMPARISONS):
            raise Unsupported
        op = _COMPARISONS.get(ufunc) or self.sketch.library.opcode(ufunc)
        return Table(self.sketch, self.sketch.emit(op, *[x.symbols for x in tables]), dtype)

    def __array_function__(
        self, function: object, types: object, args: Sequence[object], options: Mapping[str, object]
    ) -> object:
        if function not in FUNCTIONS:
            raise Unsupported
        return FUNCTIONS[function](*args, **options)


def _common_type(operands: Sequence[Operand]) -> np.dtype:
    dtype = np.result_type(*[x.dtype if isinstance(x, Table) else x for x in operands])
    if dtype not in (FLOAT, BOOL):
        raise Unsupported
    return dtype


def _any_table(operands: Sequence[Operand]) -> Table:
    return next(x for x in operands if isinstance(x, Table))


def where(condition: Operand, x: Operand, y: Operand) -> Table:
    """`np.where` on tables."""
    one = _any_table([condition, x, y])
    chosen = one.sketch.emit(Op.WHERE, *map(one.symbols_for, (condition, x, y)))
    return Table(one.sketch, chosen, _common_type([x, y]))


def _truth(x: Table) -> Table:
    return x if x.dtype == BOOL else x != 0


_COMPARISONS: dict[np.ufunc, int] = {
    np.less: Op.LESS,
    np.less_equal: Op.LESS_EQUAL,
    np.equal: Op.EQUAL,
    np.not_equal: Op.NOT_EQUAL,
}
_REWRITTEN: dict[np.ufunc, Callable[..., Table]] = {
    np.positive: lambda x: x,
    np.negative: lambda x: x * -1.0,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1.0 / x,
    np.fabs: lambda x: abs(x * 1.0),
    np.greater: lambda x, y: y < x,
    np.greater_equal: lambda x, y: y <= x,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isnan: lambda x: x != x,
    **dict.fromkeys([np.logical_not, np.invert], lambda x: x == 0),
    **dict.fromkeys([np.logical_and, np.bitwise_and], lambda x, y: where(x, _truth(y), False)),
    **dict.fromkeys([np.logical_or, np.bitwise_or], lambda x, y: where(x, True, _truth(y))),
    **dict.fromkeys([np.logical_xor, np.bitwise_xor], lambda x, y: _truth(x) != _truth(y)),
}


def _matmul(a: Table, b: Table) -> Table:
    if b.ndim == 1:
        return _matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return _matmul(a[None], b)[..., 0, :]
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if b.ndim == 2 < a.ndim:
        return _matmul(a.reshape(-1, inner), b).reshape(*a.shape[:-1], columns)
    if inner > 1 and rows * inner * columns >= _BLAS_PRODUCT:
        return per_matrix(np.matmul, [a, b], [(rows, columns)])[0]
    total = Table(a.sketch, np.array(ZERO))
    for k in range(inner):
        total = total + a[..., k, None] * b[..., None, k, :]
    return total


def per_matrix(
    ufunc: np.ufunc, operands: Sequence[Table], shapes: Sequence[tuple[int, ...]]
) -> list[Table]:
    """A ufunc of matrices, by NumPy's own loop. `shapes` are those of one matrix's results."""
    stack, sketch = np.broadcast_shapes(*[x.shape[:-2] for x in operands]), operands[0].sketch
    flat = [
        np.broadcast_to(x.symbols, stack + x.shape[-2:]).reshape(-1, *x.shape[-2:])
        for x in operands
    ]
    results = sketch.block(ufunc, flat, [(math.prod(stack), *shape) for shape in shapes])
    return [Table(sketch, x.reshape(stack + x.shape[1:])) for x in results]


def reduce(
    ufunc: np.ufunc, x: Table, axis: Axis = 0, *, keepdims: bool = False, initial: object = None
) -> Table:
    """`ufunc.reduce` on a table."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ufunc in (np.logical_and, np.logical_or):
        x = _truth(x)
    elif x.dtype != FLOAT:
        raise Unsupported
    apply: Callable[..., Table] = ufunc
    kept = [i for i in range(x.ndim) if i not in axes]
    terms = x.moved(x.symbols.transpose(*axes, *kept)).reshape(-1, *[x.shape[i] for i in kept])
    if ufunc is np.add and len(terms) >= _BLAS_SUM:
        total = _matmul(x.moved(np.full(len(terms), ONE)), terms.reshape(len(terms), -1))
    elif ufunc is np.add:
        total = sum([terms[k] for k in range(len(terms))], x.moved(np.array(ZERO)))
    elif ufunc is np.multiply:  # in order, since a partial product may overflow
        total = _accumulate(ufunc, terms, 0)[-1]
    elif ufunc in _IN_ANY_ORDER:
        while (half := len(terms) // 2) > 0:
            paired = apply(terms[:half], terms[half : 2 * half])
            terms = x.moved(np.concatenate([paired.symbols, terms.symbols[2 * half :]]))
        total = terms[0]
    else:
        raise Unsupported
    total = total if initial is None else apply(initial, total)
    return total.reshape(
        [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i in kept]
    )


def _accumulate(ufunc: np.ufunc, x: Table, axis: int) -> Table:
    if x.dtype != FLOAT or x.shape[axis] > _LONGEST_CHAIN:
        raise Unsupported
    terms = np.moveaxis(x.symbols, axis, 0).copy()
    for k in range(1, len(terms)):
        terms[k] = ufunc(x.moved(terms[k - 1]), x.moved(terms[k])).symbols
    return x.moved(np.moveaxis(terms, 0, axis))


def _reduction(ufunc: np.ufunc) -> Callable[..., Table]:
    return lambda x, axis=None, **options: reduce(ufunc, x, axis, **options)


def _movement(function: Callable[..., np.ndarray]) -> Callable[..., Table]:
    return lambda x, *args, **options: x.moved(function(x.symbols, *args, **options))


def _joining(function: Callable[..., np.ndarray]) -> Callable[..., Table]:
    def join(parts: Sequence[Operand], axis: int = 0) -> Table:
        one = _any_table(parts)
        joined = function([one.symbols_for(x) for x in parts], axis)
        return Table(one.sketch, joined, _common_type(parts))

    return join


FUNCTIONS |= {
    np.where: where,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.all: _reduction(np.logical_and),
    np.any: _reduction(np.logical_or),
    np.cumsum: functools.partial(_accumulate, np.add),
    np.cumprod: functools.partial(_accumulate, np.multiply),
    **{f: _joining(f) for f in (np.stack, np.concatenate)},
    **{f: _movement(f) for f in (np.squeeze, np.moveaxis, np.swapaxes, np.broadcast_to)},
}
