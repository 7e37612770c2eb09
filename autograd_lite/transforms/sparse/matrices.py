"""Building SciPy's sparse matrix from the entries, or from their node while `compile` traces."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from ...core.node import Node
from ...core.support.messages import refusal
from ...core.support.modes import current, unrepeatable
from ...core.support.reading import data_of
from ...tracing.context import Wrapper


def refuse_differentiation() -> None:
    """Raise where a transform would take a sparse matrix for a constant."""
    if (mode := current()).differentiating and mode.recording:
        message = (
            "A sparse Jacobian or Hessian holds plain numbers, so it cannot be differentiated "
            "again. Leave sparse=True out, use ag.jvp or ag.hvp, or compute it under ag.no_grad()."
        )
        raise refusal(TypeError(message))


class Layout:
    """Where a matrix has its entries."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        kind = np.int32 if max(len(rows), *shape) < 2**31 else np.int64  # as SciPy's solvers want
        starts = np.zeros(shape[0] + 1, kind)
        np.cumsum(np.bincount(rows, minlength=shape[0]), out=starts[1:])
        parts = np.broadcast_to(0.0, len(rows)), columns.astype(kind), starts
        self._checked = csr_array(parts, shape)

    def filled(self, entries: np.ndarray | Node) -> csr_array:
        """The matrix with these entries. Its indices are its own, since SciPy may change them."""
        matrix = object.__new__(csr_array)  # many times quicker than checking the layout again
        vars(matrix).update(vars(self._checked))
        matrix.indices, matrix.indptr = matrix.indices.copy(), matrix.indptr.copy()
        if isinstance(entries, Node):
            refuse_differentiation()
            entries = np.array(data_of(entries))
        matrix.data = self._stored(entries)
        return matrix

    def _stored(self, entries: np.ndarray) -> np.ndarray:
        return entries

    def entries_of(self, matrix: csr_array) -> np.ndarray:
        """What another matrix holds at these places."""
        ours = self._checked
        if all(map(np.array_equal, (matrix.indptr, matrix.indices), (ours.indptr, ours.indices))):
            return matrix.data
        return np.ravel(matrix[ours.tocoo().coords])


class ComplexLayout(Layout):
    """Each real entry is one part of a complex one: the `imaginary` where that is 1."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, imaginary: np.ndarray, shape: tuple[int, int]
    ) -> None:
        places, which = np.unique(rows * shape[1] + columns, return_inverse=True)
        super().__init__(places // max(shape[1], 1), places % max(shape[1], 1), shape)
        self._slots = 2 * which + imaginary

    def _stored(self, entries: np.ndarray) -> np.ndarray:
        stored = np.zeros(self._checked.nnz, np.result_type(entries, 1j))
        stored.view(entries.dtype)[self._slots] = entries
        return stored

    def entries_of(self, matrix: csr_array) -> np.ndarray:
        stored = np.ascontiguousarray(super().entries_of(matrix))
        return stored.view(stored.real.dtype)[self._slots]


class TracedMatrix(csr_array, Wrapper):
    """A sparse matrix in a trace. It may be returned, but SciPy's use of it cannot be traced."""

    @classmethod
    def around(cls, node: Node, layout: Layout) -> TracedMatrix:
        """The matrix whose entries are the numbers in `node`."""
        matrix = layout.filled(data_of(node))
        matrix.__class__ = cls
        matrix.node, matrix.wrap, matrix.unwrap = node, layout.filled, layout.entries_of
        return matrix

    @property
    def data(self) -> np.ndarray:
        unrepeatable("Computing with a sparse Jacobian")
        return self.__dict__["data"]

    @data.setter
    def data(self, entries: np.ndarray) -> None:
        unrepeatable("Computing with a sparse Jacobian")
        self.__dict__["data"] = entries
