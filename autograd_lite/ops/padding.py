"""`np.pad`, in every named mode."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.support.hints import Array, Integers, Operand, Operation
from ..core.support.operands import as_operand
from ..core.support.registry import implements
from .gathering import flip, gather, positions_in
from .indexing import index
from .joining import concatenate
from .shapes import astype, broadcast, fixed

_STATISTICS: dict[str, Operation] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}
# Each mode's one option, with its default.
_OPTIONS: dict[str, tuple[str, object]] = {
    **dict.fromkeys(["edge", "wrap", "empty"], ("", 0)),
    **dict.fromkeys(["reflect", "symmetric"], ("reflect_type", "even")),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
}


@implements(np.pad)
def pad(
    array: Array,
    pad_width: Operand | dict[int, Integers],
    mode: str = "constant",
    **options: object,
) -> Array:
    if mode not in _OPTIONS:
        raise ValueError(f"On nodes, np.pad's mode is one of {sorted(_OPTIONS)}, not {mode!r}.")
    name, default = _OPTIONS[mode]
    setting = options.pop(name, default)
    if options:
        raise ValueError(f"np.pad's mode {mode!r} does not take {', '.join(options)}.")
    widths = _widths(pad_width, array.ndim)
    if mode in ("edge", "wrap") or (name == "reflect_type" and setting != "odd"):
        return gather(array, np.pad(positions_in(array), widths, mode))  # type: ignore[call-overload]

    for axis, pair in enumerate(widths.tolist()):
        if any(pair):
            before, after = (_margin(array, axis, end, pair[end], mode, setting) for end in (0, 1))
            array = concatenate([before, array, after], axis)
    return array


def _widths(pad_width: Operand | dict[int, Integers], ndim: int) -> np.ndarray:
    """How much to add before and after each axis."""
    if isinstance(pad_width, dict):
        given = {range(ndim)[axis]: width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(fixed(given.get(axis, 0)), 2) for axis in range(ndim)]
    widths = np.asarray(fixed(pad_width))
    if widths.dtype.kind not in "iu" or np.any(widths < 0):
        raise ValueError(f"np.pad's widths must be integers of 0 or more, but got {pad_width}.")
    return np.broadcast_to(widths, (ndim, 2))


def _margin(x: Array, axis: int, end: int, width: int, mode: str, setting: Any) -> Array:
    """What goes before (`end` 0) or after (`end` 1) `x` along one axis."""
    shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
    if 0 in shape:
        return np.zeros(shape, x.dtype)
    if mode not in ("constant", "empty") and not x.size:
        raise ValueError(f"np.pad cannot extend an empty axis in mode {mode!r}. Use 'constant'.")
    if mode in ("reflect", "symmetric"):
        return _odd_reflection(x, axis, end, width, skip=int(mode == "reflect"))
    if setting is not None:
        setting = broadcast(as_operand(setting), shape=(x.ndim, 2))[axis, end]
    if mode in _STATISTICS:
        nearest = x if setting is None else _outermost(x, axis, end, round(fixed(setting)))
        setting = _STATISTICS[mode](nearest, axis=axis, keepdims=True)
    elif mode == "linear_ramp":
        edge = np.squeeze(_outermost(x, axis, end, 1), axis)
        ramp = np.linspace(setting, edge, width, endpoint=False, axis=axis)
        setting = flip(ramp, axis) if end else ramp
    return astype(broadcast(setting, shape=shape), x.dtype)


def _outermost(x: Array, axis: int, end: int, count: int, skip: int = 0) -> Array:
    """Up to `count` elements from one end of an axis, without the outermost `skip`."""
    n = x.shape[axis]
    span = slice(max(n - count, 0), n - skip) if end else slice(skip, count)
    return index(x, key=(span,), leading=axis)


def _odd_reflection(x: Array, axis: int, end: int, width: int, skip: int) -> Array:
    n = x.shape[axis]
    skip = min(skip, n - 1)
    pieces = []
    for _ in range(0, width, n - skip):
        x = 2 * _outermost(x, axis, end, 1) - flip(x, axis)
        pieces.append(_outermost(x, axis, 1 - end, n, skip))
    return _outermost(concatenate(pieces if end else pieces[::-1], axis), axis, 1 - end, width)
