"""Packing a complex array into one real array, so that a primitive can take or return it.

The two parts lie along a last axis of length 2. That is how NumPy stores them, so a plain array
needs no copy.
"""

from __future__ import annotations

import numpy as np

from ...core.support.hints import Array, Operand
from ...ops.indexing import index
from ...ops.joining import stacked
from .pairs import full_parts, paired


def packed(z: Operand) -> Array:
    """`z` as one real array."""
    if type(z) is np.ndarray and z.dtype.kind == "c":
        return z[..., None].view(z.real.dtype)
    return stacked(*full_parts(z), axis=-1)


def unpacked(x: Array) -> Array:
    """Undo `packed`."""
    if type(x) is np.ndarray and x.strides[-1] == x.itemsize and x.dtype.char in "fd":
        return x.view(x.dtype.char.upper())[..., 0]
    return paired(*[index(x, key=(i,), leading=x.ndim - 1) for i in (0, 1)])
