"""Functions that move, add or write elements. They are linear, so they act on each part alone."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.interface.protocols import VIEWS, apply
from ...core.support.hints import Array, Operand
from ...core.support.operands import Pair, holds_nodes, map_nested
from ...core.support.reading import shape_of
from ...core.support.registry import FUNCTIONS, display_name, unsupported
from ...ops.shapes import copy
from ..buffers import on_plain_arrays, writable
from .pairs import COMPLEX, SHARING, full_parts, is_complex, on_complex, paired, parts

Function = Callable[..., Any]


def positional_names(key: Function) -> Iterator[str]:
    """The name of each positional argument in turn."""
    try:
        signature = inspect.signature(key)
    except ValueError:  # before NumPy 2.4, functions written in C have none
        signature = inspect.signature(FUNCTIONS[key])
    for name, parameter in signature.parameters.items():
        yield from [name] * (32 if parameter.kind is parameter.VAR_POSITIONAL else 1)


def _part(z: object, imaginary: bool) -> object:
    """Return one part of an argument. A complex array's part is not copied, so views stay views."""
    if isinstance(z, Pair):
        return z.imag if imaginary else z.real
    if z is None:
        return None
    part = full_parts(z)[imaginary]
    return copy(part) if shape_of(part) else part


def real_dtype(dtype: DTypeLike | None, key: object) -> DTypeLike | None:
    if dtype is not None and np.dtype(dtype).kind != "c":
        raise TypeError(
            f"{display_name(key)} cannot convert complex numbers to {np.dtype(dtype)}. Take "
            "z.real or abs(z) first."
        )
    return None if dtype is None else np.empty(0, dtype).real.dtype


def _real_call(key: Function, args: list[object], options: dict[str, object]) -> Any:
    if holds_nodes([*args, *options.values()]):
        return apply(key, tuple(args), options)
    if args and isinstance(args[0], float) and (key is np.astype or "." in key.__qualname__):
        args[0] = np.asarray(args[0])  # these take only arrays
    return on_plain_arrays(key, args, options)


def _pairs_of(real: Any, imag: Any) -> object:
    if isinstance(real, (list, tuple)):
        return type(real)(map(_pairs_of, real, imag))
    return None if real is None else writable(paired(real, imag))


def linear(key: Function, data: str = "") -> Function:
    """Register a function that is linear in the arguments named in `data`, or else in its first."""
    names = list(positional_names(key))
    linear_in = set(data.split() or names[:1])

    def by_parts(*args: object, **options: object) -> object:
        def argument(name: str, x: Any, imaginary: bool) -> object:
            if name in linear_in:
                return map_nested(partial(_part, imaginary=imaginary), x)
            if name == "dtype":
                return real_dtype(x, key)
            if is_complex(x):
                raise unsupported(f"With a complex `{name}`, {display_name(key)}")
            return x

        found = [
            _real_call(
                key,
                [argument(name, x, i) for name, x in zip(names, args, strict=False)],
                {name: argument(name, x, i) for name, x in options.items()},
            )
            for i in (False, True)
        ]
        return _pairs_of(*found)

    COMPLEX[key] = by_parts
    if key in VIEWS:
        SHARING.add(key)
    return by_parts


_IN_THE_FIRST = """reshape ravel squeeze expand_dims transpose matrix_transpose swapaxes moveaxis
    rollaxis flip flipud fliplr rot90 roll diagonal diag diagflat trace tril triu broadcast_to
    broadcast_arrays meshgrid split array_split hsplit vsplit dsplit atleast_1d atleast_2d
    atleast_3d stack concatenate hstack vstack dstack column_stack block tile repeat resize delete
    take take_along_axis copy array asarray asanyarray ascontiguousarray asfortranarray cumsum mean
    gradient round around unstack cumulative_sum nan_to_num fft.fftshift fft.ifftshift
    linalg.diagonal linalg.trace linalg.matrix_transpose lib.stride_tricks.sliding_window_view
    ndarray.reshape ndarray.transpose ndarray.copy ndarray.flatten"""
_OTHERS: dict[Function, str] = {
    np.sum: "a initial",
    np.append: "arr values",
    np.insert: "arr values",
    np.compress: "a",
    np.extract: "arr",
    np.choose: "choices",
    np.where: "x y branches",
    np.select: "choicelist default",
    np.full: "fill_value",
    np.diff: "a prepend append",
    np.ediff1d: "ary to_end to_begin",
    np.linspace: "start stop",
    np.interp: "fp left right",
}
_WRITERS: dict[Function, str] = {
    np.fill_diagonal: "a val",
    np.put: "a v",
    np.place: "arr vals",
    np.putmask: "a values",
    np.put_along_axis: "arr values",
    np.copyto: "dst src",
}
for _name in _IN_THE_FIRST.split():
    with suppress(AttributeError):  # it came with a later NumPy
        linear(attrgetter(_name)(np))
for _key, _data in _OTHERS.items():
    linear(_key, _data)
SHARING.discard(np.array)


def _writer(write: Function, *args: object, **options: object) -> None:
    if args and not isinstance(args[0], Pair):
        raise TypeError(
            "Complex nodes can be written only into a complex array that takes nodes. Make it with "
            "np.zeros(shape, complex), after `import autograd_lite.numpy as np`."
        )
    write(*args, **options)


def _at(ufunc: np.ufunc, a: Pair, indices: object, b: Operand) -> None:
    for target, values in zip((a.real, a.imag), parts(b), strict=True):
        ufunc.at(target, indices, values)  # type: ignore[arg-type]


for _key, _data in _WRITERS.items():
    COMPLEX[_key] = partial(_writer, linear(_key, _data))
    SHARING.add(_key)
for _ufunc in (np.add, np.subtract):
    COMPLEX[f"numpy.{_ufunc.__name__}.at"] = partial(_writer, partial(_at, _ufunc))

COMPLEX[np.real], COMPLEX[np.imag] = lambda val: val.real, lambda val: val.imag
SHARING.update((np.real, np.imag))
_padded, _converted = linear(np.pad, "array constant_values end_values"), linear(np.astype)


@on_complex(np.pad)
def pad(array: Array, pad_width: object, mode: str = "constant", **options: object) -> Array:
    if mode in ("maximum", "minimum", "median"):
        raise unsupported(f"With complex numbers, np.pad's mode {mode!r}")
    return _padded(array, pad_width, mode, **options)


@on_complex(np.astype, np.ndarray.astype)
def astype(x: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    if np.dtype(dtype).kind == "c":
        return _converted(x, dtype, copy=copy)
    if np.dtype(dtype).kind == "b":
        return x != 0
    message = "Casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=4)
    return x.real.astype(dtype)


def _of_the_layout(function: Function, *args: object, **options: object) -> object:
    outlines = [x._numbers() if isinstance(x, Pair) else x for x in args]  # type: ignore[attr-defined]
    return writable(function(*outlines, **options))


for _function in (
    *(np.result_type, np.can_cast, np.common_type, np.zeros_like, np.ones_like, np.empty_like),
    *(np.diag_indices_from, np.tril_indices_from, np.triu_indices_from),
):
    COMPLEX[_function] = partial(_of_the_layout, _function)
COMPLEX[np.shape], COMPLEX[np.ndim] = lambda a: a.shape, lambda a: a.ndim
COMPLEX[np.size] = lambda a, axis=None: np.size(a.real, axis)
COMPLEX[np.iscomplexobj], COMPLEX[np.isrealobj] = lambda x: True, lambda x: False


@on_complex(np.full_like)
def full_like(
    a: Array, fill_value: Operand, dtype: DTypeLike | None = None, *, shape: object = None
) -> Array:
    shape = np.shape(a) if shape is None else shape
    return COMPLEX[np.full](shape, fill_value, np.result_type(a) if dtype is None else dtype)
