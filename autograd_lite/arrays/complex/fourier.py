"""`np.fft`. A transform is linear, and its rule is the transform in the other direction.

The three operations work along one axis. They hold complex numbers in a last axis of length 2.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.hints import Operand, Operation
from ...core.node import Array
from ...core.primitive import Primitive, declare
from ...core.registry import FUNCTIONS
from ...ops.indexing import index
from ...ops.joining import concatenated, stacked
from .pairs import COMPLEX, full_parts, is_complex, operand, paired

Norm = Literal["backward", "ortho", "forward"]
_OPPOSITE: dict[Norm | None, Norm] = {
    None: "forward",
    "backward": "forward",
    "ortho": "ortho",
    "forward": "backward",
}


def _as_complex(x: Array) -> Array:
    return np.ascontiguousarray(x).view(np.result_type(x, 1j))[..., 0]


def _as_real(z: Array) -> Array:
    return np.ascontiguousarray(z)[..., None].view(z.real.dtype)


def _repeats(n: int, dtype: np.dtype) -> Array:
    """How often each term of a real signal's half spectrum occurs in the whole."""
    counts = np.full((n // 2 + 1, 1), 2.0, dtype)
    counts[0] = counts[n // 2 if n % 2 == 0 else 0] = 1.0
    return counts


_complex: Primitive = declare(
    "fft",
    lambda x, inverse, norm: _as_real(
        (np.fft.ifft if inverse else np.fft.fft)(_as_complex(x), norm=norm)
    ),
    lambda g, out, x, inverse, norm: _complex(g, inverse=not inverse, norm=_OPPOSITE[norm]),
    linear=True,
    acts_on=2,
)
_of_real: Primitive = declare(
    "rfft",
    lambda x, norm: _as_real(np.fft.rfft(x, norm=norm)),
    lambda g, out, x, norm: _to_real(
        g / _repeats(x.shape[-1], g.dtype), n=x.shape[-1], norm=_OPPOSITE[norm]
    ),
    linear=True,
    acts_on=1,
)
_to_real: Primitive = declare(
    "irfft",
    lambda x, n, norm: np.fft.irfft(_as_complex(x), n, norm=norm),
    lambda g, out, x, n, norm: _of_real(g, norm=_OPPOSITE[norm]) * _repeats(n, g.dtype),
    linear=True,
    acts_on=2,
)


def _resized(x: Array, n: int) -> Array:
    """Cut short, or filled up with zeros, along the last axis."""
    x = x if x.dtype.kind == "f" else x.astype(float)
    if n > x.shape[-1]:
        return concatenated(x, np.zeros((*x.shape[:-1], n - x.shape[-1]), x.dtype), axis=-1)
    return x if n == x.shape[-1] else index(x, key=(slice(n),), leading=x.ndim - 1)


def _along(
    name: str, a: Operand, n: int | None = None, axis: int = -1, norm: Norm | None = None
) -> Array:
    """One of fft, ifft, rfft and irfft."""
    if norm not in _OPPOSITE:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', but got {norm!r}.")
    if name == "rfft" and is_complex(a):
        raise TypeError("A real transform needs real numbers. Use np.fft.fft for complex ones.")
    x, y = full_parts(a)
    axis = normalize_axis_index(axis, np.ndim(x))
    last = axis == x.ndim - 1
    x, y = (x, y) if last else (np.swapaxes(x, axis, -1), np.swapaxes(y, axis, -1))
    usual = 2 * (x.shape[-1] - 1) if name == "irfft" else x.shape[-1]
    n = usual if n is None else operator.index(n)
    if n < 1:
        raise ValueError(f"A Fourier transform needs one point or more, but n is {n}.")
    if name == "rfft":
        out = _of_real(_resized(x, n), norm=norm)
    else:
        count = n // 2 + 1 if name == "irfft" else n
        z = stacked(_resized(x, count), _resized(y, count), axis=-1)
        if name == "irfft":
            out = _to_real(z, n=n, norm=norm)
            return out if last else np.swapaxes(out, axis, -1)
        out = _complex(z, inverse=name == "ifft", norm=norm)
    found = [index(out, key=(i,), leading=x.ndim) for i in (0, 1)]
    return paired(*(found if last else [+np.swapaxes(part, axis, -1) for part in found]))


def _over_axes(
    name: str,
    a: Operand,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm | None = None,
) -> Array:
    """The same over several axes, of which only the last is the real one."""
    z = operand(a)
    axes = range(-(z.ndim if s is None else len(s)), 0) if axes is None else axes
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s and axes must have one length, but got {s} and {axes}.")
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
