"""A sparse matrix whose stored values are a node.

Nothing here knows what class, format or order a result has, nor which operands are allowed. SciPy
does each operation on stand-ins for the operands, and its result says where the values go.
"""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import scipy.sparse

from ...core.support.hints import Array
from ...core.support.messages import lost_gradient, refusal
from ...core.support.modes import current
from ...core.support.operands import NotReal, holds_nodes
from ...core.support.registry import unsupported
from ...mirroring import Function, adopted
from ...ops.gathering import gather, positions_in
from ...ops.indexing import ARRAY, embed
from .._arguments import floats, numbers_in

_MOVES = "asformat copy diagonal reshape tobsr tocoo tocsc tocsr todia todok tolil transpose"
_STORAGE = "col coords data indices indptr nnz offsets row size"


def summed_into(count: int, places: np.ndarray, values: Array) -> Array:
    """`count` rows of zeros, with each row of `values` added in at its place."""
    shape = (count, *values.shape[1:])
    return embed(values, places, keys=(((ARRAY,), 0),), shape=shape, dtype=values.dtype)


def is_sparse(x: object) -> bool:
    """Whether `x` is a sparse matrix of SciPy's or of ours."""
    return isinstance(x, Entries) or scipy.sparse.issparse(x)


def varies(x: object) -> bool:
    """Whether there is a node in `x`, perhaps inside a sparse matrix."""
    if isinstance(x, (list, tuple)):
        return any(type(item) not in (float, int) and varies(item) for item in x)
    return isinstance(x, Entries) or holds_nodes(x)


@dataclass(frozen=True, eq=False)
class Entries:
    """A sparse matrix of nodes, which behaves as SciPy's matrix of the same numbers does.

    SciPy drops some zeros, but an entry that may vary must be kept for its gradient. Once that has
    happened, the storage is no longer `as_in_scipy`, and reading it is refused.
    """

    values: Array  # those that `layout` stores, as a vector
    layout: Any  # SciPy's matrix, with False for a constant 0. For lil and dok it is a coo.
    format: str
    as_in_scipy: Array | bool

    __array_ufunc__ = None
    __array_priority__ = 10_000

    @classmethod
    def of(cls, x: Any) -> Entries:
        """The entries of any matrix."""
        if isinstance(x, Entries):
            return x
        if not scipy.sparse.issparse(x):
            return placed(scipy.sparse.coo_array, np.atleast_2d(floats(x)))
        found = _taken_apart(x)
        return replace(found, values=floats(found.values))

    def holding(self, values: np.ndarray) -> Any:
        """SciPy's matrix with these plain values in place of ours."""
        matrix = copy.deepcopy(self.layout)  # SciPy sorts indices in place
        matrix.data = values.reshape(matrix.data.shape)
        return matrix.asformat(self.format)

    def _places(self) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Which of the values lie in the matrix, and their coordinates."""
        coo = self.holding(positions_in(self.values, 1)).tocoo(copy=False)
        return coo.data - 1, coo.coords

    def triplets(self) -> tuple[Array, Array, Array]:
        """The values, rows and columns. Values at the same place add up."""
        if self.ndim != 2:
            raise ValueError(f"With nodes, a sparse array needs two axes, not shape {self.shape}.")
        positions, (row, col) = self._places()
        return _taken(self.values, positions), row, col

    def toarray(self) -> Array:
        positions, coords = self._places()
        flat, values = np.ravel_multi_index(coords, self.shape), _taken(self.values, positions)
        return summed_into(math.prod(self.shape), flat, values).reshape(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def T(self) -> Entries:
        return self.transpose()

    def __getitem__(self, key: object) -> Any:
        try:
            return placed(lambda matrix: matrix[key], self)
        except (TypeError, NotImplementedError):  # SciPy cannot index this format
            return placed(lambda matrix: matrix.tocsr()[key], self)

    def __iter__(self) -> Iterator[Any]:
        for i in range(self.shape[0]):
            yield placed(lambda rows: next(iter(rows)), self[i : i + 1])

    def __neg__(self) -> Entries:
        return _scaled(lambda matrix, _: operator.neg(-matrix), self, -1.0)

    def __truediv__(self, other: object) -> Entries:
        if is_sparse(other):
            raise unsupported("Dividing by a sparse matrix")
        divisor = floats(other)
        if np.ndim(divisor):
            return self.multiply(1.0 / divisor)
        return _scaled(operator.truediv, self, 1.0 / divisor)

    def multiply(self, other: object) -> Entries:
        factor = operand(other)
        if not factor.ndim:
            return _scaled(_multiply, self, factor)
        return _elementwise(operator.mul, self, factor, _multiply)

    def dot(self, other: object) -> Any:
        return (_product if operand(other).ndim else _times)(self, other)

    def __bool__(self) -> bool:
        return _on_numbers(bool, self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.layout, name):
            raise AttributeError(f"A sparse matrix of nodes has no attribute {name!r}.")
        if name in ("shape", "ndim"):
            return getattr(self.layout, name)
        if name in _MOVES.split():
            return lambda *args, **options: placed(
                operator.methodcaller(name, *args, **options), self
            )
        if name not in _STORAGE.split():
            raise lost_gradient(f"For a sparse matrix of nodes, .{name}", "Use .toarray() first.")
        if self.format != self.layout.format or not self.as_in_scipy:
            message = (
                f"This sparse matrix of nodes is not stored as SciPy's would be, so its .{name} "
                "would differ. It keeps zeros that may vary, and has no lil or dok storage. Use "
                ".toarray(), or index it."
            )
            raise refusal(TypeError(message))
        found = getattr(self.layout, name)
        if name == "data":  # read-only, since a write would not reach the matrix
            return np.broadcast_to(self.values.reshape(found.shape), found.shape)
        return copy.deepcopy(found)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        what = "Turning a sparse matrix of nodes into a plain one"
        # With this kind of error, `node * matrix` goes on to ask the matrix.
        raise refusal(NotReal(*lost_gradient(what, "Use .toarray().").args))


def operand(x: object) -> Any:
    """Entries for a sparse matrix, and floats for anything else."""
    return Entries.of(x) if is_sparse(x) else floats(x)


def _taken_apart(matrix: Any) -> Entries:
    """The entries of one of SciPy's matrices. The order of a dok's entries is not kept."""
    layout = copy.deepcopy(matrix)  # SciPy notes flags on the matrix that it converts
    layout = layout.tocoo() if matrix.format in ("lil", "dok") else layout
    stored, layout.data = layout.data.ravel(), layout.data != 0
    return Entries(stored, layout, matrix.format, matrix.format != "dok")


def _taken(values: Array, positions: np.ndarray) -> Array:
    return values if np.array_equal(positions, positions_in(values)) else gather(values, positions)


def _stand_in(x: Any, numbers: Any) -> Any:
    """An operand with `numbers` in place of its elements, except for constant zeros."""
    if isinstance(x, Entries):
        return x.holding(x.layout.data.ravel() * numbers)
    return (np.ones(x.shape, bool) if holds_nodes(x) else x != 0) * numbers


def _asked(function: Function, *stand_ins: object) -> Any:
    found = function(*stand_ins)
    if isinstance(found, np.matrix):
        message = (
            "SciPy's result here is a np.matrix, whose rules a node cannot follow. Use a sparse "
            "array, such as sparse.csr_array(A), or A.toarray()."
        )
        raise refusal(TypeError(message))
    return found


def _checked(result: Entries, operands: list[Any], on_zeros: Callable[[], Any]) -> Entries:
    """`result`, with a note of whether SciPy would store the same entries."""
    conditions: list[Any] = [x.as_in_scipy for x in operands if isinstance(x, Entries)]
    nonzero = np.all(np.logical_or(result.values != 0, ~result.layout.data.ravel()))
    if nonzero is not np.True_ and on_zeros().nnz < result.layout.nnz:
        conditions.append(nonzero)  # in a trace it is a guard only if the storage is read
    for condition in conditions:
        result = replace(result, as_in_scipy=np.logical_and(result.as_in_scipy, condition))
    return result


def _each(function: Function, parts: object) -> Any:
    if parts is None or isinstance(parts, (list, tuple)):
        return parts and [_each(function, x) for x in parts]
    return function(operand(parts))


def placed(function: Function, parts: object) -> Any:
    """The result of a function that only places the elements of `parts`, which may be nested.

    SciPy is given the positions of those elements, and its result says which to take. Each
    position has an imaginary part of 1, which shows whether SciPy added any of them up.
    """
    operands: list[Any] = []
    elements: list[Array] = [np.zeros(1, bool)]

    def numbered(x: Any) -> object:
        values = x.values if isinstance(x, Entries) else x
        positions = positions_in(values, sum(map(len, elements)))
        operands.append(x)
        elements.append(np.ravel(values))
        return _stand_in(x, positions + 1j)

    found = _asked(function, _each(numbered, parts))
    result = _taken_apart(found) if is_sparse(found) else None
    positions = np.asarray(found) if result is None else result.values
    if np.any(positions.imag > 1):
        again = placed(function, _each(_without_duplicates, parts))
        alike = result is None or again.layout.data.shape == result.layout.data.shape
        return again if alike else replace(again, as_in_scipy=False)
    values = gather(np.concatenate(elements), positions.real.astype(np.intp))
    if result is None:
        return values
    result = replace(result, values=values)
    return _checked(
        result, operands, lambda: function(_each(partial(_stand_in, numbers=0.0), parts))
    )


def _without_duplicates(x: Any) -> Any:
    def summed(matrix: Any) -> Any:
        matrix.sum_duplicates()
        return matrix

    if isinstance(x, Entries) and x.format in ("coo", "csr", "csc", "bsr"):
        return computed(summed, partial(elements_at, x), x)
    return x


def computed(function: Function, formula: Function, *operands: Any) -> Any:
    """The result of SciPy's `function`, whose values `formula` finds from their rows and columns.

    One stand-in is real and the other imaginary, so that nothing cancels.
    """
    if any(x.ndim > 2 for x in operands):
        shapes = [x.shape for x in operands]
        raise ValueError(f"With nodes, sparse operands have at most two axes, not shapes {shapes}.")
    found = _asked(function, *map(_stand_in, operands, (1 + 0j, 1j)))
    if not is_sparse(found):
        return function(*(x.toarray() if is_sparse(x) else x for x in operands))
    result = _taken_apart(found)
    stored = result.values
    positions, row, col = replace(result, values=positions_in(stored)).triplets()
    # Where SciPy stores a place twice, the first takes the whole value. Padding takes none.
    first = np.unique(np.ravel_multi_index((row, col), found.shape), return_index=True)[1]
    values = summed_into(len(stored), positions[first], formula(row[first], col[first]))
    complete = np.count_nonzero(stored[positions[first]]) == np.count_nonzero(stored)
    result = replace(result, values=values, as_in_scipy=result.as_in_scipy and complete)
    return _checked(result, [*operands], lambda: function(*(_stand_in(x, 0.0) for x in operands)))


def elements_at(x: Any, row: np.ndarray, col: np.ndarray) -> Array:
    """The elements of an operand at these places. It repeats along both axes, and so broadcasts."""
    if is_sparse(x):
        return _looked_up(x.triplets(), (row, col), x.shape)
    x = np.atleast_2d(x)
    return x[row % x.shape[0], col % x.shape[1]]


def _looked_up(triplets: Sequence[Array], wanted: Sequence[Array], shape: Sequence[int]) -> Array:
    values, row, col = triplets
    both = [np.ravel_multi_index(places, shape, "wrap") for places in ((row, col), wanted)]
    keys, slots = np.unique(np.concatenate(both), return_inverse=True)
    return _taken(summed_into(len(keys), slots[: len(row)], values), slots[len(row) :])


def _multiply(matrix: Any, other: object) -> Any:
    return matrix.multiply(other) if is_sparse(matrix) else matrix * other


def _scaled(function: Function, matrix: Entries, factor: Array | float) -> Entries:
    moved = placed(lambda x: function(x, 1.0), matrix)
    result = replace(moved, values=moved.values * factor)
    return _checked(result, [], lambda: _stand_in(moved, 1.0) * 0.0)


def _elementwise(op: Function, a: object, b: object, function: Function | None = None) -> Any:
    a, b = operand(a), operand(b)
    return computed(function or op, lambda *at: op(elements_at(a, *at), elements_at(b, *at)), a, b)


def _times(a: Any, b: Any) -> Any:
    """For a sparse matrix, unlike a sparse array, `*` is the matrix product."""
    a, b = operand(a), operand(b)
    matrix, other = (a, b) if is_sparse(a) else (b, a)
    if not other.ndim:
        return _scaled(operator.mul, matrix, other)
    return _product(a, b) if scipy.sparse.isspmatrix(matrix.layout) else matrix.multiply(other)


def _product(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    if not (0 < a.ndim <= 2 and 0 < b.ndim <= 2 and a.shape[-1] == b.shape[0]):
        raise ValueError(f"A sparse product cannot multiply shape {a.shape} by shape {b.shape}.")
    if is_sparse(a) and is_sparse(b):
        return _sparse_product(a, b)
    if is_sparse(a):
        values, row, col = a.triplets()
        out = _dense_product(a.shape[0], values, row, col, b)
    else:
        values, row, col = b.triplets()
        out = _dense_product(b.shape[1], values, col, row, a.T).T
    if out.shape == (1,):  # some formats give a number for this
        return out.reshape(np.shape(_stand_in(a, 1.0) @ _stand_in(b, 1.0)))
    return out


def _dense_product(count: int, values: Array, row: Array, col: Array, x: Array) -> Array:
    return summed_into(count, row, (values[:, None] if x.ndim == 2 else values) * x[col])


def _sparse_product(a: Entries, b: Entries) -> Entries:
    (values, row, col), (others, inner, outer) = a.triplets(), b.triplets()
    # Pair each entry of `a` with those of `b` whose row is its column.
    i, j = (_indicator(col, b.shape[0]) @ _indicator(inner, b.shape[0]).T).nonzero()
    terms, shape = (values[i] * others[j], row[i], outer[j]), (a.shape[0], b.shape[1])
    return computed(operator.matmul, lambda *at: _looked_up(terms, at, shape), a, b)


def _indicator(places: np.ndarray, count: int) -> Any:
    return scipy.sparse.csr_array(
        (np.ones(len(places)), (np.arange(len(places)), places)), (len(places), count)
    )


def _on_numbers(function: Function, *operands: object) -> Any:
    """SciPy's result for the current numbers, for a comparison, which has no gradient."""
    if (trace := current().trace) is not None:
        trace.give_up("it compares a sparse matrix of nodes. Compare its .toarray()")

    def plain(x: Any) -> object:
        return x.holding(numbers_in(x.values)) if isinstance(x, Entries) else numbers_in(x)

    return adopted(function(*map(plain, operands)))


# By the name of its method, each operator as a function of the left and the right operand.
OPERATORS: dict[str, Function] = {}
for _name, _function in (
    ("add", partial(_elementwise, operator.add)),
    ("sub", partial(_elementwise, operator.sub)),
    ("mul", _times),
    ("matmul", _product),
):
    OPERATORS[f"__{_name}__"] = lambda self, other, f=_function: f(self, other)
    OPERATORS[f"__r{_name}__"] = lambda self, other, f=_function: f(other, self)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _function = partial(_on_numbers, getattr(operator, _name))
    OPERATORS[f"__{_name}__"] = lambda self, other, f=_function: f(self, other)
for _name, _method in OPERATORS.items():
    setattr(Entries, _name, _method)
