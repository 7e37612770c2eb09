"""Less common functions that pick or order elements, or call a function on parts of an array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.interface.protocols import apply
from ..core.node import Node
from ..core.primitive import declare
from ..core.support.hints import Array, Integers, Operand, Operation
from ..core.support.messages import refusal
from ..core.support.operands import as_operand, holds_nodes
from ..core.support.reading import data_of, shape_of
from ..core.support.registry import FUNCTIONS, implements
from .gathering import by_gathering, compress, gather, positions_in, take_along_axis
from .indexing import ARRAY, embed
from .joining import concatenate
from .shapes import astype, broadcast_arrays, fixed, ravel
from .sorting import tied
from .special import bessel  # noqa: F401 (it declares i0)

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
by_gathering(np.fft.fftshift)
by_gathering(np.fft.ifftshift)
implements(np.fft.fftfreq)(lambda n, d=1.0: np.fft.fftfreq(fixed(n)) / d)
implements(np.fft.rfftfreq)(lambda n, d=1.0: np.fft.rfftfreq(fixed(n)) / d)
FUNCTIONS[np.i0] = FUNCTIONS["scipy.special.i0"]


@implements(np.trim_zeros)
def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    ends = [filt[i] for i, end in ((0, "f"), (-1, "b")) if end in trim.lower() and filt.size]
    if filt.ndim != 1 or any(x == 0 for x in ends):
        message = (
            "np.trim_zeros, which np.poly1d calls, would drop an element that is 0 now, and its "
            "gradient would be lost. Use a slice, or np.polyval with the coefficients."
        )
        raise refusal(TypeError(message))
    return filt


@implements(np.unique)
def unique(
    ar: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Array | tuple[Array, ...]:
    """The gradient of a repeated value is split equally among its copies, as in `max`."""
    flat = ravel(ar)
    if not flat.size or np.any(np.isnan(flat)):
        raise ValueError(
            "On nodes, np.unique needs at least one element, and no NaN. Drop NaNs "
            "with x[~np.isnan(x)]."
        )
    order = np.argsort(flat, kind="stable")
    ordered = flat[order]
    is_first = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    starts = np.flatnonzero(is_first)
    found = [tied(ordered, ordered)[starts]]
    if return_index:
        found.append(order[starts])
    if return_inverse:
        found.append(np.reshape((np.cumsum(is_first) - 1)[np.argsort(order)], ar.shape))
    if return_counts:
        found.append(np.diff(starts, append=flat.size))
    return tuple(found) if len(found) > 1 else found[0]


def _named_unique(function: Callable[..., object], *wanted: bool) -> None:
    result = type(function(np.zeros(1)))
    FUNCTIONS[function] = lambda x: result(*unique(x, *wanted))


implements(np.unique_values)(unique)
_named_unique(np.unique_all, True, True, True)
_named_unique(np.unique_counts, False, False, True)
_named_unique(np.unique_inverse, False, True)
implements(np.union1d)(lambda ar1, ar2: unique(concatenate([ar1, ar2], None)))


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
    """The results of a user's function as one array, whose leading axes have this `shape`."""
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
        raise ValueError("np.geomspace needs a start and a stop of the same sign, and neither 0.")
    sizes = np.exp(np.linspace(np.log(abs(start)), np.log(abs(stop)), num, endpoint))
    # The ends must be exact, or bins from x.min() to x.max() could leave those two out.
    fraction = np.linspace(0, 1, len(sizes), endpoint).reshape(-1, *[1] * start.ndim)
    points = np.where(fraction == 0, start, np.where(fraction == 1, stop, np.sign(start) * sizes))
    return np.moveaxis(points, 0, axis)


def _on_numbers(function: Callable[..., object], *args: object, **options: object) -> object:
    """Call a function that only asks about types. It sees a Value as a NumPy scalar."""
    numbers = [np.asarray(data_of(x))[()] if isinstance(x, Node) else x for x in args]
    return function(*numbers, **options)


for _question in (np.can_cast, np.common_type, np.einsum_path, np.isscalar):
    FUNCTIONS[_question] = partial(_on_numbers, _question)
for _indexer in (np.ix_, np.ravel_multi_index):  # only traced integers bring them here
    FUNCTIONS[_indexer] = partial(lambda f, *args, **how: f(*fixed(args), **how), _indexer)
implements(np.iterable)(lambda y: isinstance(y, (list, tuple)) or bool(shape_of(y)))
