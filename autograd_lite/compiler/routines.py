"""Calling NumPy's inner loops (its "routines") directly from native code.

NumPy gives their addresses in a capsule whose name states its layout. If that layout changes, no
routine is found, and the steps that need one remain ordinary NumPy calls.
"""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.support.hints import Shape
from .kernels.positions import strides_of

_LAYOUT = b"numpy_1.24_ufunc_call_info"
_CAPSULES: list[object] = []  # they own what the addresses point to
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _CallInfo(ctypes.Structure):
    _fields_ = (("addresses", ctypes.c_int64 * 3), ("needs_python", ctypes.c_bool))


@functools.cache
def routine(ufunc: np.ufunc, *types: np.dtype) -> tuple[int, ...] | None:
    """The addresses of a ufunc's loop, context and data, or None if the loop needs Python.

    `types` are the dtypes of the operands and results. They default to float64.
    """
    types = types or (np.dtype(float),) * ufunc.nargs
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        return None
    try:
        resolve, fill = ufunc._resolve_dtypes_and_context, ufunc._get_strided_loop  # type: ignore[attr-defined]
        dtypes, capsule = resolve(types[: ufunc.nin] + (None,) * ufunc.nout)
        fill(capsule)
        info = _CallInfo.from_address(_open_capsule(capsule, _LAYOUT))
    except (AttributeError, TypeError, ValueError):
        return None
    if dtypes != types or info.needs_python:
        return None
    _CAPSULES.append(capsule)
    return tuple(info.addresses)


def suits_blas(shape: Shape, strides: Sequence[int]) -> bool:
    """Whether BLAS can read a stack of matrices in place. Strides count elements."""
    (_, rows, columns), (_, down, across) = shape, strides
    by_rows = (across == 1 or columns == 1) and (down >= columns or rows == 1)
    return by_rows or (down == 1 and across >= rows)


def gufunc_layout(
    ufunc: Any, operands: Sequence[tuple[Shape, Sequence[int]]], results: Sequence[Shape]
) -> tuple[list[int], list[int]]:
    """The lengths and strides, in elements, that the loop of a ufunc of stacks of matrices takes.

    Each operand is given as its shape and its strides. The results are contiguous.
    """
    shapes, strides = [], list[Sequence[int]]()
    for shape, (apart, down, across) in operands:
        # NumPy checks the stride of an axis of length 1 too, before it passes a matrix to BLAS.
        _, rows, columns = shape
        across = across if columns > 1 else 1
        shapes.append(shape)
        strides.append((apart, down if rows > 1 else columns * across, across))
    shapes += results
    strides += map(strides_of, results)
    names = re.findall(r"\w+", ufunc.signature)
    core = dict(zip(names, [n for x in shapes for n in x[1:]], strict=True))
    core_strides = [stride for x in strides for stride in x[1:]]
    return [shapes[0][0], *core.values()], [x[0] for x in strides] + core_strides
