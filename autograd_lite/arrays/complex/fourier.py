"""`np.fft`. A transform is linear, and its rule is the transform in the other direction.

The three operations work along one axis, on packed complex numbers.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.primitive import Primitive, declare
from ...core.support.hints import Array, Operand, Operation
from ...core.support.registry import FUNCTIONS
from ...ops.indexing import index
from ...ops.joining import concatenated
from ...ops.linalg.matrices import as_floating
from ...ops.shapes import swapaxes
from .packing import packed, unpacked
from .pairs import COMPLEX, is_complex, operand

Norm = Literal["backward", "ortho", "forward"]
_OPPOSITE: dict[Norm | None, Norm] = {
    None: "forward",
    "backward": "forward",
    "ortho": "ortho",
    "forward": "backward",
}


def _repeats(n: int, dtype: np.dtype) -> Array:
    """How often each term of a real signal's half spectrum occurs in the whole."""
    counts = np.full((n // 2 + 1, 1), 2.0, dtype)
    counts[0] = counts[n // 2 if n % 2 == 0 else 0] = 1.0
    return counts


_complex: Primitive = declare(
    "fft",
    lambda x, inverse, norm: packed(
        (np.fft.ifft if inverse else np.fft.fft)(unpacked(x), norm=norm)
    ),
    lambda g, out, x, inverse, norm: _complex(g, inverse=not inverse, norm=_OPPOSITE[norm]),
    linear=True,
    acts_on=2,
)
_of_real: Primitive = declare(
    "rfft",
    lambda x, norm: packed(np.fft.rfft(x, norm=norm)),
    lambda g, out, x, norm: _to_real(
        g / _repeats(x.shape[-1], g.dtype), n=x.shape[-1], norm=_OPPOSITE[norm]
    ),
    linear=True,
    acts_on=1,
)
_to_real: Primitive = declare(
    "irfft",
    lambda x, n, norm: np.fft.irfft(unpacked(x), n, norm=norm),
    lambda g, out, x, n, norm: _of_real(g, norm=_OPPOSITE[norm]) * _repeats(n, g.dtype),
    linear=True,
    acts_on=2,
)


def _resized(x: Array, n: int, axis: int) -> Array:
    """Truncate `x` to length `n` along an axis, or pad it with zeros."""
    shape = list(x.shape)
    shape[axis] = missing = n - shape[axis]
    if missing > 0:
        return concatenated(x, np.zeros(shape, x.dtype), axis=axis - x.ndim)
    return index(x, key=(slice(n),), leading=axis) if missing else x


def _along(
    name: str, a: Operand, n: int | None = None, axis: int = -1, norm: Norm | None = None
) -> Array:
    """One of fft, ifft, rfft and irfft."""
    if norm not in _OPPOSITE:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', but got {norm!r}.")
    if name == "rfft" and is_complex(a):
        raise TypeError("A real transform needs real numbers. Use np.fft.fft for complex ones.")
    x = as_floating(a) if name == "rfft" else packed(a)
    last = x.ndim - (1 if name == "rfft" else 2)
    axis = normalize_axis_index(axis, last + 1)
    usual = 2 * (x.shape[axis] - 1) if name == "irfft" else x.shape[axis]
    n = usual if n is None else operator.index(n)
    if n < 1:
        raise ValueError(f"A Fourier transform needs one point or more, but n is {n}.")
    x = _resized(x, n // 2 + 1 if name == "irfft" else n, axis)
    x = x if axis == last else swapaxes(x, axis, last)
    if name == "rfft":
        out = _of_real(x, norm=norm)
    elif name == "irfft":
        out = _to_real(x, n=n, norm=norm)
    else:
        out = _complex(x, inverse=name == "ifft", norm=norm)
    out = out if axis == last else swapaxes(out, axis, last)
    return out if name == "irfft" else unpacked(out)


def _over_axes(
    name: str,
    a: Operand,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm | None = None,
) -> Array:
    """Transform over several axes. In a real transform, only the last axis is the real one."""
    z = operand(a)
    axes = range(-(z.ndim if s is None else len(s)), 0) if axes is None else axes
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s and axes must have the same length, but got {s} and {axes}.")
    lengths = [None] * len(axes) if s is None else s
    steps = [
        ("ifft" if name[0] == "i" else "fft", z.shape[axis] if n == -1 else n, axis)
        for n, axis in zip(lengths, axes, strict=True)
    ]
    steps[-1:] = [(name, *step[1:]) for step in steps[-1:]]
    for kind, n, axis in steps if name == "irfft" else reversed(steps):
        z = _along(kind, z, n, axis, norm)
    return z


def _over_two_axes(
    name: str,
    a: Operand,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = (-2, -1),
    norm: Norm | None = None,
) -> Array:
    return _over_axes(name, a, s, axes, norm)


def _hfft(a: Operand, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    return _along("irfft", np.conjugate(operand(a)), n, axis, _OPPOSITE.get(norm, norm))


def _ihfft(a: Operand, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    return np.conjugate(_along("rfft", a, n, axis, _OPPOSITE.get(norm, norm)))


_TRANSFORMS: dict[str, Operation] = {"hfft": _hfft, "ihfft": _ihfft} | {
    name + suffix: partial(function, name)  # type: ignore[misc]
    for name in ("fft", "ifft", "rfft", "irfft")
    for suffix, function in (("", _along), ("2", _over_two_axes), ("n", _over_axes))
}
for _name, _transform in _TRANSFORMS.items():
    FUNCTIONS[getattr(np.fft, _name)] = COMPLEX[getattr(np.fft, _name)] = _transform
