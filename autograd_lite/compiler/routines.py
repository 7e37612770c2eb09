"""The addresses of NumPy's own inner loops, which native code can call with no Python between.

NumPy hands them out in a capsule whose name states its layout. If that ever changes, there are no
routines, and the steps that need one stay ordinary NumPy calls.
"""

from __future__ import annotations

import ctypes
import functools

import numpy as np

_LAYOUT = b"numpy_1.24_ufunc_call_info"
_CAPSULES: list[object] = []  # they own what the addresses point to
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _CallInfo(ctypes.Structure):
    _fields_ = (("addresses", ctypes.c_int64 * 3), ("needs_python", ctypes.c_bool))


@functools.cache
def routine(ufunc: np.ufunc, *types: np.dtype) -> tuple[int, ...] | None:
    """A ufunc's loop, its context and its data, if it has one that needs no Python.

    `types` are those of its operands and results: by default, float64.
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
