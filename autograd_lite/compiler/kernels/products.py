"""Matrix products of a kernel's arrays, and its calls of BLAS and LAPACK."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.support.hints import Shape
from ..routines import routine, suits_blas
from ..symbolic import Unsupported, call_gufunc, matrix_product, outer_products, per_matrix
from .arrays import Call, Lazy
from .positions import LONG

# BLAS is worth calling above this many multiplications: for two matrices, and with a vector.
_BLAS_PRODUCT, _BLAS_VECTOR = 2048, 32_768


@matrix_product.register(Lazy)
def _product(a: Any, b: Any) -> Any:
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    dtype = np.result_type(a.dtype, b.dtype)
    a, b = a.astype(dtype), b.astype(dtype)
    most = _BLAS_VECTOR if 1 in (rows, columns) else _BLAS_PRODUCT
    if min(inner, rows * columns // 4) > LONG // 2 and rows * inner * columns > most:
        return per_matrix(np.matmul, [a, b], [(rows, columns)])[0]
    if inner < LONG:
        return sum(outer_products(a, b))
    return np.sum(a[..., None] * b[..., None, :, :], -2)


@call_gufunc.register(Lazy)
def _call(x: Lazy, ufunc: np.ufunc, operands: list[Lazy], shapes: list[Shape]) -> list[Any]:
    if routine(ufunc, *[x.dtype] * ufunc.nargs) is None:
        raise Unsupported
    layouts = [y.in_memory(lambda view: suits_blas(view.shape, view.strides)) for y in operands]
    return Call(ufunc, layouts, shapes, x.dtype).results
