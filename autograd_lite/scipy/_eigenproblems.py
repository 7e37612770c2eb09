"""The eigenproblems of `scipy.linalg`, on those of `np.linalg`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import scipy.linalg

from ..arrays.complex.pairs import full_parts, is_complex, paired
from ..core.primitive import declare
from ..core.support.hints import Array
from ..core.support.registry import unsupported
from ..ops.linalg.matrices import mirrored
from ..ops.linalg.smoothness import stand_in
from ..ops.polynomials import real_if_possible
from ._arguments import in_linalg, numbers, square


def _vector_parts(x: Array, y: Array, *b: Array, name: str, is_real: bool, **how: object) -> Array:
    vectors = getattr(scipy.linalg, name)(x if is_real else x + 1j * y, *b, **how)[1]
    return np.stack([vectors.real, vectors.imag])


_eigenvectors = declare("scipy_eigenvectors", _vector_parts, query=True)


def _signs(vectors: Array, theirs: Array) -> Array:
    """The signs that turn NumPy's eigenvectors into SciPy's. They depend on the LAPACK driver."""
    real, imag = full_parts(vectors)
    overlaps = np.sum(real * theirs[0] + imag * theirs[1], -2, keepdims=True)
    return np.where(overlaps < 0, -1, 1).astype(real.dtype)


@in_linalg
def eigh(
    a: Array,
    b: Array | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Array | tuple[Array, Array]:
    given = (
        [square(a, check_finite, numbers)]
        if b is None
        else [square(x, check_finite) for x in (a, b)]
    )
    a = given[0]
    triangle: Literal["L", "U"] = "L" if lower else "U"
    if type not in (1, 2, 3) or not (subset_by_index is None or subset_by_value is None):
        raise ValueError("eigh takes a type of 1, 2 or 3, and at most one kind of subset.")
    if b is not None:  # Cholesky's factor of b reduces it to an ordinary problem
        factor = np.linalg.cholesky(mirrored(given[1], upper=not lower))
        a, back = mirrored(a, upper=not lower), np.linalg.inv(factor).mT
        a = back.mT @ a @ back if type == 1 else factor.mT @ a @ factor
    w, v = (np.linalg.eigvalsh(a, triangle), a) if eigvals_only else np.linalg.eigh(a, triangle)
    chosen: slice | Array = slice(None)
    if subset_by_index is not None:
        if not 0 <= subset_by_index[0] <= subset_by_index[1] < w.shape[-1]:
            raise ValueError(f"subset_by_index must be two indices in order, below {w.shape[-1]}.")
        chosen = slice(subset_by_index[0], subset_by_index[1] + 1)
    elif subset_by_value is not None:
        if w.ndim > 1:
            raise unsupported("scipy.linalg.eigh of a stack of matrices with subset_by_value")
        chosen = (w > subset_by_value[0]) & (w <= subset_by_value[1])
    if eigvals_only:
        return w[..., chosen]
    v = v[..., chosen] if b is None else (factor if type == 3 else back) @ v[..., chosen]
    subsets = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    how = {"lower": lower, "type": type, "driver": driver, "is_real": not is_complex(a)}
    theirs = _eigenvectors(*full_parts(given[0]), *given[1:], name="eigh", **how, **subsets)
    real, imag = (stand_in(x, theirs[i]) for i, x in enumerate(full_parts(v * _signs(v, theirs))))
    return w[..., chosen], paired(real, imag) if is_complex(a) else real


@in_linalg
def eigvalsh(a: Array, b: Array | None = None, **options: object) -> Array:
    return eigh(a, b, eigvals_only=True, **options)


@in_linalg
def eigvals(a: Array, check_finite: bool = True) -> Array:
    return np.linalg.eigvals(square(a, check_finite, numbers)) + 0j


@in_linalg
def eig(a: Array, right: bool = True, check_finite: bool = True) -> Array | tuple[Array, Array]:
    if not right:
        return eigvals(a, check_finite=check_finite)
    w, v = np.linalg.eig(a := square(a, check_finite, numbers))
    theirs = _eigenvectors(*full_parts(a), name="eig", is_real=not is_complex(a))
    return w + 0j, real_if_possible(v * _signs(v, theirs), a)
