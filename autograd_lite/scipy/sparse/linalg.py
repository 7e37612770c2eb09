"""`scipy.sparse.linalg`: direct solves, by the right side and by the matrix's entries."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse.linalg

from ...core.primitive import Primitive, declare
from ...core.support.hints import Array
from ...mirroring import ADOPTERS, Function, adopted, mirror, replaces
from ...ops.linalg.solving import solve_together
from .._arguments import floats
from .._proxy import Proxy
from ._entries import Entries, is_sparse, placed, varies


def _solve(data: Array, row: Array, col: Array, b: Array, **options: object) -> Array:
    matrix = scipy.sparse.csc_array((data, (row, col)), (b.shape[-2],) * 2)
    return solve_together(partial(scipy.sparse.linalg.spsolve, matrix, **options), b)


def _solve_rule(
    g: Array, out: Array, data: Array, row: Array, col: Array, b: Array, **options: object
) -> list[Array | None]:
    by_b = _solution(data, col, row, g, **options)
    summed = (*range(-out.ndim, -2), -1)
    return [-np.sum(np.take(by_b, row, -2) * np.take(out, col, -2), summed), None, None, by_b]


_solution: Primitive = declare("spsolve", _solve, joint=_solve_rule)


@replaces("scipy.sparse.linalg.spsolve", always=True)
def spsolve(A: object, b: object, **options: object) -> object:
    if not varies([A, b]):
        return adopted(scipy.sparse.linalg.spsolve(A, b, **options))
    a, side = Entries.of(A), Entries.of(b).toarray() if is_sparse(b) else floats(b)
    if side.ndim not in (1, 2) or a.shape != (len(side), len(side)):
        raise ValueError(
            f"spsolve needs a square matrix, and a right side with as many rows, but got shapes "
            f"{a.shape} and {side.shape}."
        )
    x = _solution(*a.triplets(), side.reshape(len(side), -1), **options)
    if x.shape[1] == 1 or not is_sparse(b):
        return x[:, 0] if x.shape[1] == 1 else x
    # The solution is sparse too, and a small system tells of which class.
    small = (type(Entries.of(m).layout)(np.eye(2)) if is_sparse(m) else np.eye(2) for m in (A, b))
    return placed(type(scipy.sparse.linalg.spsolve(*small)), x)


class _Triangles(Proxy):
    """SciPy's SuperLU, whose `L` and `U` multiply nodes."""

    def __init__(self, original: object) -> None:
        super().__init__("scipy.sparse.linalg.SuperLU", original)

    def __getattr__(self, attribute: str) -> Any:
        return adopted(super().__getattr__(attribute))


ADOPTERS[scipy.sparse.linalg.SuperLU] = _Triangles


class _Factors(_Triangles):
    """Factors whose `solve` also takes nodes. A matrix of nodes has no `original`."""

    def __init__(self, matrix: Entries, original: object) -> None:
        super().__init__(original)
        vars(self)["_matrix"] = matrix.copy()

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        """The solution for this right side, or that of the transposed system."""
        if self._original is not None and not varies(rhs):
            return self._original.solve(rhs, trans)
        matrix = {"N": self._matrix, "T": self._matrix.T, "H": self._matrix.T}[trans]
        return np.reshape(spsolve(matrix, rhs), np.shape(floats(rhs)))


@replaces("scipy.sparse.linalg.splu", always=True)
def splu(A: Entries, **options: object) -> _Factors:
    """The options choose only how SciPy pivots, which a solution does not depend on."""
    return _Factors(A, None if varies(A) else scipy.sparse.linalg.splu(A, **options))


@replaces("scipy.sparse.linalg.factorized", always=True)
def factorized(A: Entries) -> Function:
    return splu(A).solve


mirror(__name__)
