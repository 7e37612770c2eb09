"""`scipy.signal`: convolutions and linear filters.

>>> from autograd_lite.scipy import signal
>>> ag.grad(lambda r: signal.lfilter([1.0], [1.0, -r], [1.0, 0.0, 0.0])[-1])(3.0)
6.0
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy.signal
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.primitive import Primitive, declare
from ..core.support.hints import Array
from ..core.support.operands import as_operand
from ..mirroring import mirror, replaces
from ._arguments import floats

Spans = tuple[tuple[int, int], ...]  # for each of the last axes, a start and a length


def _convolve(a: np.ndarray, v: np.ndarray, spans: Spans, method: str) -> np.ndarray:
    """A window of the full convolution over the last axes. The axes before them broadcast."""
    count = len(spans)
    if np.prod(a.shape[-count:]) < np.prod(v.shape[-count:]):
        a, v = v, a
    for axis, (start, length) in enumerate(spans, -count):  # the part of `a` that the window reads
        read = np.arange(start - v.shape[axis] + 1, start + length)
        inside = ((read >= 0) & (read < a.shape[axis])).reshape(-1, *[1] * (-1 - axis))
        a = np.where(inside, a.take(read, axis, mode="clip"), 0)
    batch = np.broadcast_shapes(a.shape[:-count], v.shape[:-count])
    a, v = (np.broadcast_to(x, batch + x.shape[-count:]) for x in (a, v))
    out = np.empty(batch + tuple(length for _, length in spans), np.result_type(a, v))
    finite = np.isfinite(a).all() and np.isfinite(v).all()  # an FFT would spread a NaN everywhere
    for i in np.ndindex(batch):
        out[i] = scipy.signal.convolve(a[i], v[i], "valid", method if finite else "direct")
    return out


def _convolve_rule(g: Array, out: Array, a: Array, v: Array, spans: Spans, method: str) -> Array:
    axes = range(-len(spans), 0)
    back = tuple((v.shape[i] - 1 - spans[i][0], a.shape[i]) for i in axes)
    return _convolved(g, np.flip(v, tuple(axes)), spans=back, method=method)


_convolved: Primitive = declare(
    "convolve_nd",
    _convolve,
    _convolve_rule,
    lambda g, out, a, v, **how: _convolve_rule(g, out, v, a, **how),
    structure="bilinear",
)


def _convolution(
    in1: Array, in2: Array, mode: str, method: str, axes: Sequence[int] | int | None = None
) -> Array:
    a, v = floats(in1), floats(in2)
    if a.ndim != v.ndim or not (a.size and v.size):
        raise ValueError(
            f"A convolution needs two arrays with the same number of axes, not empty, but got "
            f"shapes {a.shape} and {v.shape}."
        )
    if mode not in ("full", "same", "valid") or method not in ("auto", "direct", "fft"):
        raise ValueError(
            "The mode must be 'full', 'same' or 'valid', and the method 'auto', 'direct' or "
            f"'fft', but got {mode!r} and {method!r}."
        )
    if not a.ndim:
        return a * v
    chosen = normalize_axis_tuple(range(a.ndim) if axes is None else axes, a.ndim)
    sizes = [(a.shape[i], v.shape[i]) for i in chosen]
    if mode == "valid" and {-1, 1} <= {np.sign(m - n) for m, n in sizes}:
        raise ValueError("In mode 'valid', one array must be at least as large along every axis.")
    lengths = [{"full": m + n - 1, "same": m, "valid": abs(m - n) + 1}[mode] for m, n in sizes]
    spans = tuple(((m + n - 1 - k) // 2, k) for (m, n), k in zip(sizes, lengths, strict=True))
    last = range(-len(chosen), 0)
    moved = (np.moveaxis(x, chosen, last) for x in (a, v))
    out = np.moveaxis(_convolved(*moved, spans=spans, method=method), last, chosen)
    if mode == "same" and out.shape != a.shape:  # SciPy crops the axes that broadcast, too
        starts = np.subtract(out.shape, a.shape) // 2
        out = out[tuple(map(slice, starts, starts + a.shape))]
    return out


@replaces("scipy.signal.convolve")
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return _convolution(in1, in2, mode, method)


@replaces("scipy.signal.correlate")
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return _convolution(in1, np.flip(as_operand(in2)), mode, method)


@replaces("scipy.signal.fftconvolve")
def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: int | None = None) -> Array:
    return _convolution(in1, in2, mode, "fft", axes)


@replaces("scipy.signal.convolve2d")
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: float = 0
) -> Array:
    a, v = floats(in1), floats(in2)
    if a.ndim != 2 or v.ndim != 2 or boundary not in ("fill", "wrap", "symm"):
        raise ValueError("convolve2d needs two matrices, and a boundary 'fill', 'wrap' or 'symm'.")
    if mode not in ("full", "same"):
        return _convolution(a, v, mode, "direct")
    margins = [(n - 1, n - 1) if mode == "full" else (n // 2, (n - 1) // 2) for n in v.shape]
    if boundary == "fill":
        a = np.where(np.pad(np.ones(a.shape, bool), margins), np.pad(a, margins), fillvalue)
    else:
        a = np.pad(a, margins, "wrap" if boundary == "wrap" else "symmetric")
    return _convolution(a, v, "valid", "direct")


def _window(a: Array, v: Array, start: int, length: int) -> Array:
    return _convolved(a, v, spans=((start, length),), method="direct")


def _lagged_products(later: Array, earlier: Array, count: int) -> Array:
    """For each lag k below `count`, the sum over t of later[t] * earlier[t - k]."""
    return _window(later, np.flip(earlier, -1), later.shape[-1] - 1, count)


def _filter_rule(g: Array, out: Array, b: Array, a: Array, x: Array) -> list[Array]:
    backwards = np.flip(g, -1)
    adjoint = np.flip(_filtered(np.ones(1, out.dtype), a, backwards), -1)
    return [
        _lagged_products(adjoint, x, len(b)),
        -_lagged_products(adjoint, out, len(a)),
        np.flip(_filtered(b, a, backwards), -1),
    ]


_filtered: Primitive = declare("lfilter", scipy.signal.lfilter, joint=_filter_rule)


@replaces("scipy.signal.lfilter")
def lfilter(
    b: Array, a: Array, x: Array, axis: int = -1, zi: Array | None = None
) -> Array | tuple[Array, Array]:
    b, a, x = np.atleast_1d(floats(b)), np.atleast_1d(floats(a)), np.moveaxis(floats(x), axis, -1)
    y = _filtered(b, a, x)
    if zi is None:
        return np.moveaxis(y, -1, axis)
    zi, size, order = floats(zi), x.shape[-1], max(len(a), len(b)) - 1
    if zi.ndim != x.ndim or zi.shape[axis] != order:
        raise ValueError(f"zi needs {x.ndim} axes, with {order} delays along axis {axis}.")
    delays = np.pad(np.moveaxis(zi, axis, -1), [(0, 0)] * (x.ndim - 1) + [(0, size)])
    y = y + _filtered(a[:1], a, delays[..., :size])
    final = y[..., :0]
    if order:  # the final delays are the terms of the difference equation past the end
        remaining = (_window(x, b, size, order) - _window(y, a, size, order)) / a[0]
        final = remaining + delays[..., size:]
    return np.moveaxis(y, -1, axis), np.moveaxis(final, -1, axis)


mirror(__name__)
