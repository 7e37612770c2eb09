"""More ways to pick and order elements, and to call a function on parts of an array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.interface.protocols import apply
from ..core.node import Node
from ..core.primitive import declare
from ..core.support.hints import Array, Axis, Integers, Operand, Operation
from ..core.support.messages import refusal
from ..core.support.operands import as_operand, holds_nodes
from ..core.support.reading import data_of, shape_of
from ..core.support.registry import FUNCTIONS, implements
from .gathering import compress, gather, positions_in, take_along_axis
from .indexing import ARRAY, embed
from .shapes import astype, broadcast_arrays, fixed, ravel

# Where each element of np.partition's result came from. np.argpartition may order them otherwise.
_partition_order = declare(
    "partition_order",
    lambda a, kth, axis: np.take_along_axis(
        np.argsort(a, axis, stable=True),
        np.argsort(np.argsort(np.partition(a, kth, axis), axis, stable=True), axis),
        axis,
    ),
    query=True,
)


@implements(np.partition)
def partition(a: Array, kth: Integers, axis: int | None = -1, kind: str = "introselect") -> Array:
    a, axis = (ravel(a), 0) if axis is None else (a, axis)
    return take_along_axis(a, _partition_order(a, kth=fixed(kth), axis=axis), axis)


@implements(np.choose)
def choose(a: Operand, choices: Sequence[Operand], *, mode: str = "raise") -> Array:
    which, *options = broadcast_arrays(a, *choices)
    if mode == "raise" and np.any(which < 0):
        raise ValueError("np.choose needs indices of 0 or more. Use mode='wrap' or 'clip'.")
    rows = np.take(np.arange(len(options)), fixed(which), mode=mode)  # type: ignore[call-overload]
    return gather(np.stack(options), rows * which.size + positions_in(which))


implements(np.extract)(lambda condition, arr: compress(ravel(condition), ravel(arr)))


def _shifted(direction: int, x: Array, axes: Axis = None) -> Array:
    axes = tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim)
    return np.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes) if axes else x


FUNCTIONS[np.fft.fftshift], FUNCTIONS[np.fft.ifftshift] = (
    partial(_shifted, 1),
    partial(_shifted, -1),
)


implements(np.fft.fftfreq)(lambda n, d=1.0: np.fft.fftfreq(fixed(n)) / d)
implements(np.fft.rfftfreq)(lambda n, d=1.0: np.fft.rfftfreq(fixed(n)) / d)


@implements(np.trim_zeros)
def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    ends = [filt[i] for i, end in ((0, "f"), (-1, "b")) if end in trim.lower() and filt.size]
    if filt.ndim != 1 or any(x == 0 for x in ends):
        message = (
            "np.trim_zeros, which np.poly1d calls, would drop an element that is 0 but may vary, "
            "and lose its gradient. Use a slice, or np.polyval with the coefficients."
        )
        raise refusal(TypeError(message))
    return filt


@implements(np.unique)
def unique(
    ar: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Array | tuple[Array, ...]:
    """Equal elements share their value's gradient, as ties do in `max`."""
    flat = ravel(ar)
    if not flat.size or np.any(np.isnan(flat)):
        raise ValueError("On nodes, np.unique needs some numbers, and no NaN. Select them first.")
    order = np.argsort(flat, kind="stable")
    ordered = flat[order]
    opens = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    counts, first = np.diff(starts, append=flat.size), ordered[starts]
    if flat.dtype.kind == "f":
        offsets = np.where(np.isinf(ordered), 0.0, ordered - first[group])  # zeros, with slopes
        first = first + astype(np.bincount(group, offsets) / counts, flat.dtype)
    inverse = np.reshape(group[np.argsort(order)], ar.shape)
    extras = zip(
        (return_index, return_inverse, return_counts), (order[starts], inverse, counts), strict=True
    )
    found = (first, *[x for wanted, x in extras if wanted])
    return found if len(found) > 1 else first


def _named_unique(function: Callable[..., object], *wanted: bool) -> None:
    result = type(function(np.zeros(1)))
    FUNCTIONS[function] = lambda x: result(*unique(x, *wanted))


implements(np.unique_values)(lambda x: unique(x))
_named_unique(np.unique_all, True, True, True)
_named_unique(np.unique_counts, False, False, True)
_named_unique(np.unique_inverse, False, True)
implements(np.union1d)(lambda ar1, ar2: unique(np.concatenate([ravel(ar1), ravel(ar2)])))


@implements("numpy.add.reduceat")
def add_reduceat(array: Array, indices: Integers, axis: int = 0) -> Array:
    axis = normalize_axis_index(axis, array.ndim)
    n, starts = array.shape[axis], np.asarray(fixed(indices))
    np.add.reduceat(np.empty(n, bool), starts)  # NumPy checks the indices
    lengths = np.maximum(np.diff(starts, append=n), 1)
    runs = np.repeat(np.arange(len(starts)), lengths)
    sources = np.arange(len(runs)) + (starts - np.cumsum(lengths) + lengths)[runs]
    shape = (*array.shape[:axis], len(starts), *array.shape[axis + 1 :])
    picked = np.take(array, sources, axis)
    return embed(picked, runs, keys=(((ARRAY,), axis),), shape=shape, dtype=array.dtype)


def joined(results: Sequence[object], shape: tuple[int, ...], dtype: str | None = None) -> Array:
    """What the calls of a user's function gave, as one array with `shape` in front."""
    whole = apply(np.array, (results,), {}) if holds_nodes(results) else np.array(results)
    first = results[0]
    if dtype or isinstance(first, (int, np.integer)):  # NumPy goes by the first result's dtype
        whole = whole.astype(dtype or np.asarray(first).dtype)
    return np.reshape(whole, shape + whole.shape[1:])


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Operation, axis: int, arr: Array, *args: object, **kwargs: object
) -> Array:
    axis = normalize_axis_index(axis, arr.ndim)
    rows = np.moveaxis(arr, axis, -1)
    outer = rows.shape[:-1]
    if 0 in outer:
        raise ValueError(f"np.apply_along_axis has no slice to work on in shape {arr.shape}.")
    results = [func1d(rows[i] if i else rows, *args, **kwargs) for i in np.ndindex(outer)]
    whole = joined(results, outer)
    inner = range(len(outer), whole.ndim)
    return np.moveaxis(whole, inner, range(axis, axis + len(inner))) if inner else whole


@implements(np.apply_over_axes)
def apply_over_axes(func: Operation, a: Array, axes: Integers) -> Array:
    for axis in normalize_axis_tuple(axes, a.ndim, allow_duplicate=True):
        found = func(a, axis)
        a = found if np.ndim(found) == a.ndim else np.expand_dims(found, axis)
    return a


@implements(np.piecewise)
def piecewise(
    x: Operand, condlist: Any, funclist: Sequence[Operation | Operand], *args: object, **kw: object
) -> Array:
    x = as_operand(x)
    shape = shape_of(x)
    lone = not hasattr(condlist, "__len__") or (shape and not np.ndim(condlist[0]))
    masks = [
        np.ravel(np.broadcast_to(as_operand(c) != 0, shape))
        for c in ([condlist] if lone else condlist)
    ]
    if len(funclist) == len(masks) + 1:
        masks.append(np.logical_not(np.any(np.stack(masks), 0)))
    if len(funclist) != len(masks):
        raise ValueError(
            f"np.piecewise needs {len(masks)} or {len(masks) + 1} functions for {len(masks)} "
            f"conditions, but got {len(funclist)}."
        )
    flat = np.ravel(x)
    out = np.zeros(flat.shape, flat.dtype)
    for mask, piece in zip(masks, funclist, strict=True):
        if callable(piece):  # it sees only its own elements, which are then put back in place
            if not np.any(mask):
                continue
            chosen = compress(mask, flat)
            values = np.broadcast_to(as_operand(piece(chosen, *args, **kw)), chosen.shape)
            piece = gather(values, np.maximum(np.cumsum(mask) - 1, 0))
        out = np.where(mask, as_operand(piece), out)
    return astype(out, flat.dtype).reshape(shape)


@implements(np.geomspace)
def geomspace(
    start: Operand, stop: Operand, num: int = 50, endpoint: bool = True, *, axis: int = 0
) -> Array:
    start, stop = broadcast_arrays(start, stop)
    if np.any(np.sign(start) * np.sign(stop) <= 0):
        raise ValueError("np.geomspace needs ends of one sign, and neither 0.")
    sizes = np.exp(np.linspace(np.log(abs(start)), np.log(abs(stop)), num, endpoint))
    return np.moveaxis(np.sign(start) * sizes, 0, axis)


@implements(np.i0)
def i0(x: Array) -> Array:
    from scipy.special import i0 as bessel

    return bessel(x)


def _on_numbers(function: Callable[..., object]) -> None:
    def call(*args: object, **options: object) -> object:
        return function(
            *[np.asarray(data_of(x))[()] if isinstance(x, Node) else x for x in args], **options
        )

    FUNCTIONS[function] = call


for _question in (np.can_cast, np.common_type, np.einsum_path, np.isscalar):
    _on_numbers(_question)
for _indexer in (np.ix_, np.ravel_multi_index):  # only traced integers bring them here
    FUNCTIONS[_indexer] = partial(lambda f, *args, **how: f(*fixed(args), **how), _indexer)
implements(np.iterable)(lambda y: isinstance(y, (list, tuple)) or bool(shape_of(y)))
