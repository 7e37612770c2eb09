"""The matrix product."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.node import shape_of
from ..core.primitive import declare
from .declaring import ndim_of
from .shapes import reshaped


def _column(x: Any) -> Any:
    return reshaped(x, shape=(*shape_of(x), 1)) if ndim_of(x) else x


def _row(x: Any) -> Any:
    return reshaped(x, shape=(*x.shape[:-1], 1, x.shape[-1]))


def _vector_times(g: Any, matrix: Any) -> Any:
    if matrix.ndim == 2:
        return g @ matrix
    product = _row(g) @ matrix
    return reshaped(product, shape=(*product.shape[:-2], product.shape[-1]))


def _matmul_by_left(g: Any, out: Any, a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return _column(g) * b
    return _vector_times(g, b.mT) if a.ndim == 1 else g @ b.mT


def _matmul_by_right(g: Any, out: Any, a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return _column(g) * a if b.ndim == 1 else _column(a) * _row(g)
    return _vector_times(g, a) if b.ndim == 1 else a.mT @ g


matmul = declare(
    "matmul", np.matmul, _matmul_by_left, _matmul_by_right, serves=[np.matmul], structure="bilinear"
)
