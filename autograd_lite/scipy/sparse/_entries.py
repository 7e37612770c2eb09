"""A sparse matrix as a list of entries, whose values may be a node."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse

from ...core.support.hints import Array
from ...core.support.messages import lost_gradient
from ...core.support.operands import as_operand, holds_nodes
from ...ops.gathering import gather, positions_in
from ...ops.indexing import ARRAY, embed
from .._arguments import floats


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
    """It answers as SciPy's matrices do. For those of the `old` kind, `*` is a matrix product."""

    data: Array
    row: np.ndarray
    col: np.ndarray
    shape: tuple[int, int]
    old: bool

    ndim, __array_ufunc__ = 2, None
    __array_priority__ = 10_000

    @classmethod
    def of(cls, x: Any) -> Entries:
        """The entries of any matrix."""
        if isinstance(x, Entries):
            return x
        if scipy.sparse.issparse(x):
            if x.ndim != 2:
                raise ValueError(f"With nodes, a sparse array needs two axes, not shape {x.shape}.")
            coo = x.tocsr(copy=True).tocoo()  # SciPy notes flags on the matrix that it converts
            return cls(floats(coo.data), coo.row, coo.col, x.shape, scipy.sparse.isspmatrix(x))
        x = np.atleast_2d(floats(x))
        rows, columns = np.indices(x.shape).reshape(2, -1)
        return cls(x.ravel(), rows, columns, x.shape, False)

    def with_entries(self, data: Array, row: Array, col: Array, shape: tuple[int, int]) -> Self:
        """A matrix of this kind, in which entries at the same place are summed."""
        flat, places = np.unique(np.ravel_multi_index((row, col), shape), return_inverse=True)
        row, col = np.unravel_index(flat, shape)
        return replace(
            self, data=summed_into(len(flat), places, data), row=row, col=col, shape=shape
        )

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def T(self) -> Self:
        return replace(self, row=self.col, col=self.row, shape=self.shape[::-1])

    def transpose(self) -> Self:
        return self.T

    def asformat(self, format: object = None, copy: bool = False) -> Self:
        return self  # it is never changed, and has one format

    tocsr = tocsc = tocoo = copy = asformat

    def toarray(self) -> Array:
        places = np.ravel_multi_index((self.row, self.col), self.shape)
        return summed_into(self.shape[0] * self.shape[1], places, self.data).reshape(self.shape)

    def diagonal(self, k: int = 0) -> Array:
        return placed(lambda matrix: matrix.diagonal(k), self)

    def __getitem__(self, key: object) -> Any:
        return placed(lambda matrix: matrix[key], self)

    def __matmul__(self, other: object) -> Any:
        right = Entries.of(other) if is_sparse(other) else floats(other)
        if right.ndim not in (1, 2) or right.shape[0] != self.shape[1]:
            raise ValueError(f"A matrix of shape {self.shape} cannot multiply shape {right.shape}.")
        if not isinstance(right, Entries):
            weights = self.data[:, None] if right.ndim == 2 else self.data
            return summed_into(self.shape[0], self.row, weights * right[self.col])
        # Pair each entry with those of `right` whose row is its column.
        i, j = (
            _indicator(self.col, self.shape[1]) @ _indicator(right.row, self.shape[1]).T
        ).nonzero()
        shape = self.shape[0], right.shape[1]
        return self.with_entries(self.data[i] * right.data[j], self.row[i], right.col[j], shape)

    dot = __matmul__

    def __rmatmul__(self, other: object) -> Any:
        return Entries.of(other) @ self if is_sparse(other) else (self.T @ floats(other).T).T

    def multiply(self, other: object) -> Self:
        if is_sparse(other):
            factors = placed(lambda matrix: np.ravel(matrix[self.row, self.col]), Entries.of(other))
        elif (factors := floats(other)).ndim:
            factors = np.broadcast_to(factors, self.shape)[self.row, self.col]
        return replace(self, data=self.data * factors)

    def _is_product(self, other: object) -> bool:
        return self.old and (is_sparse(other) or np.ndim(as_operand(other)) > 0)

    def __mul__(self, other: object) -> Any:
        return self @ other if self._is_product(other) else self.multiply(other)

    def __rmul__(self, other: object) -> Any:
        return self.__rmatmul__(other) if self._is_product(other) else self.multiply(other)

    def __truediv__(self, other: object) -> Self:
        return self.multiply(1.0 / floats(other))

    def __neg__(self) -> Self:
        return replace(self, data=-self.data)

    def __add__(self, other: object) -> Any:
        if isinstance(other, int) and other == 0:  # as `sum` starts
            return self
        addend = Entries.of(other) if is_sparse(other) else floats(other)
        if addend.shape != self.shape:
            raise ValueError(
                f"A sparse matrix of shape {self.shape} cannot add shape {addend.shape}."
            )
        if not isinstance(addend, Entries):
            return self.toarray() + addend
        data, row, col = (
            np.concatenate([getattr(x, part) for x in (self, addend)])
            for part in ("data", "row", "col")
        )
        return self.with_entries(data, row, col, self.shape)

    __radd__ = __add__

    def __sub__(self, other: object) -> Any:
        return self + -(Entries.of(other) if is_sparse(other) else floats(other))

    def __rsub__(self, other: object) -> Any:
        return -self + other

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(scipy.sparse.csr_array, name):
            raise AttributeError(f"A sparse matrix has no attribute {name!r}.")
        raise lost_gradient(f"For a sparse matrix of nodes, .{name}", "Use .toarray() first.")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise lost_gradient("Turning a sparse matrix of nodes into a plain one", "Use .toarray().")


def _indicator(places: np.ndarray, count: int) -> Any:
    return scipy.sparse.csr_array(
        (np.ones(len(places)), (np.arange(len(places)), places)), (len(places), count)
    )


def placed(function: Callable[[Any], Any], parts: object) -> Any:
    """The result of a function that only places the elements of `parts`, which may be nested.

    SciPy is given the positions of those elements, and its result says which to take.
    """
    elements: list[Array] = [np.zeros(1, bool)]

    def numbered(x: object) -> object:
        if x is None or isinstance(x, (list, tuple)):
            return x and list(map(numbered, x))
        matrix = Entries.of(x) if is_sparse(x) else None
        values = floats(x) if matrix is None else matrix.data
        positions = positions_in(values, sum(map(len, elements))).astype(float)
        elements.append(np.ravel(values))
        if matrix is None:
            return positions[()]
        kind = scipy.sparse.csr_matrix if matrix.old else scipy.sparse.csr_array
        return kind((positions, (matrix.row, matrix.col)), matrix.shape)

    found = function(numbered(parts))
    pool = np.concatenate(elements)
    if not scipy.sparse.issparse(found):
        return gather(pool, np.asarray(found, np.intp))
    layout = Entries.of(found)
    return replace(layout, data=gather(pool, layout.data.astype(np.intp)))
