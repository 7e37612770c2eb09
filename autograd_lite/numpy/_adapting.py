"""Wrappers that let NumPy's functions, ufuncs and types accept nodes."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from ..arrays.buffers import node_inside, on_plain_arrays, writable
from ..core.interface.protocols import VIEWS, apply
from ..core.node import Node
from ..core.support.modes import current
from ..core.support.operands import Pair, holds_nodes
from ..core.support.reading import shape_of
from ..core.support.registry import dispatch, display_name, load_all, unsupported
from ..mirroring import KnownToNumba, dressed, sees_node

Function = Callable[..., object]

_DISPATCHER = type(np.sum)
# These take a list of several arrays. Any other function reads a list of nodes as one array.
_TAKE_SEQUENCES = {
    *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block),
    *(np.select, np.choose, np.piecewise, np.linalg.multi_dot, np.histogramdd, np.array),
    *(np.asarray, np.asanyarray),
}
_OLD_NAMES = ("numpy.row_stack", "numpy.trapz")  # they only call vstack and trapezoid
_WRAPPERS: dict[int, object] = {}  # by the original's id, so that aliases stay one object


class StandIn(KnownToNumba):
    """A proxy for a NumPy object. Subclasses change what calling or indexing it does."""

    def __init__(self, name: str, original: Function) -> None:
        self._name, self.__wrapped__, self.__doc__ = name, original, original.__doc__

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return other is self or self.__wrapped__ == other

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> tuple[object, ...]:
        return pkgutil.resolve_name, (f"autograd_lite.{self._name}",)


class _Ufunc(StandIn):
    __class__ = np.ufunc  # type: ignore[assignment]  # for isinstance: it cannot be subclassed

    def __init__(self, name: str, original: np.ufunc) -> None:
        super().__init__(name, original)
        for how in ("outer", "reduce", "accumulate", "reduceat", "at"):
            setattr(self, how, partial(call, name, getattr(original, how)))

    def __call__(self, *args: object, **options: object) -> object:
        if len(args) == 1 and not options and _needs_no_adapting(args[0]):
            return self.__wrapped__(args[0])
        return call(self._name, self.__wrapped__, *args, **options)


def _needs_no_adapting(x: object) -> bool:
    return type(x) is float or (isinstance(x, Node) and x._link is None)


class _Type(StandIn):
    """A proxy for `ndarray` or a scalar type in a transform, where nodes count as its instances."""

    __wrapped__: type

    def __init__(self, name: str, original: type) -> None:
        super().__init__(name, original)
        self.is_array = original is np.ndarray
        if not self.is_array:
            self.dtype = np.dtype(original)  # how NumPy recognises it as a dtype

    def __call__(self, *args: object, **options: object) -> object:
        if self.is_array or not holds_nodes(args):
            return on_plain_arrays(self.__wrapped__, args, options)
        x = as_one(*args)
        return np.astype(x, self.dtype, copy=not shape_of(x))  # a scalar is never a view

    def __instancecheck__(self, x: object) -> bool:
        if not isinstance(x, (Node, Pair)):
            return isinstance(x, self.__wrapped__)
        return bool(shape_of(x)) if self.is_array else not shape_of(x) and x.dtype == self.dtype  # type: ignore[union-attr]

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self.__wrapped__)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self.__wrapped__,)

    def __getitem__(self, parameters: object) -> object:
        return self.__wrapped__[parameters]  # type: ignore[index]

    def __or__(self, other: type) -> object:
        return self.__wrapped__ | other

    __ror__ = __or__


_TYPES: dict[type, StandIn] = {
    x: _Type(f"numpy.{x.__name__}", x)
    for x in (np.ndarray, np.float32, np.float64, np.complex64, np.complex128)
}


class _SubclassFactory(_Type):
    """A proxy for a class. Calling it creates an instance of the given subclass."""

    def __init__(self, name: str, subclass: type) -> None:
        StandIn.__init__(self, name, pkgutil.resolve_name(name))
        self.subclass = subclass

    def __call__(self, *args: object, **options: object) -> object:
        return self.subclass(*args, **options)

    def __instancecheck__(self, x: object) -> bool:
        return isinstance(x, self.__wrapped__)


def inside_transforms(name: str, subclass: type) -> None:
    """Inside a transform, have the class of this name make instances of `subclass`."""
    _TYPES[pkgutil.resolve_name(name)] = _SubclassFactory(name, subclass)


def _varies(x: object) -> bool:
    """Whether `x` holds a node of floats, and not only traced counts and conditions."""
    if isinstance(x, (list, tuple)):
        return any(type(item) is not float and _varies(item) for item in x)
    return holds_nodes(x) and getattr(x, "dtype").kind not in "iub"  # noqa: B009


def as_one(x: object) -> Any:
    """Stack a list or an object array of nodes into one node. Return anything else unchanged."""
    several = isinstance(x, (list, tuple, np.ndarray)) and _varies(x)
    return apply(np.asarray, (x,), {}) if several else x


class _MaskedArray(np.ma.MaskedArray):
    """A masked array whose operators defer to a node on their right, as an ndarray's do."""

    def _delegate_binop(self, other: object) -> bool:
        return holds_nodes(other) or super()._delegate_binop(other)  # type: ignore[misc]

    def __reduce__(self) -> tuple[object, ...]:
        return self.view(np.ma.MaskedArray).__reduce__()  # type: ignore[return-value]


def call(name: str, original: Function, /, *args: object, **options: object) -> object:
    """Call one of NumPy's functions, with nodes wherever it takes numbers."""
    if current().transform is not None:
        args = tuple([x.__wrapped__ if type(x) is _Type else node_inside(x) for x in args])
        options = {key: x.__wrapped__ if type(x) is _Type else x for key, x in options.items()}
    if args and isinstance(args[0], Pair) and original in VIEWS:  # these do not all dispatch
        return dispatch(complex, (original, args, options), {})
    if not sees_node(args, options):
        is_plain = current().transform is None
        made = original(*args, **options) if is_plain else on_plain_arrays(original, args, options)
        return made.view(_MaskedArray) if type(made) is np.ma.MaskedArray else made
    if original not in _TAKE_SEQUENCES:
        if not (_varies(args) or _varies([*options.values()])):
            return on_plain_arrays(original, args, options)  # NumPy dispatches these, or reads them
        args, options = tuple(map(as_one, args)), {key: as_one(x) for key, x in options.items()}
    if isinstance(getattr(original, "__self__", original), np.ufunc) or name in _OLD_NAMES:
        return original(*args, **options)
    if not isinstance(original, _DISPATCHER) and original not in load_all():
        raise unsupported(display_name(name))
    found = _on_nodes(original, args, options)
    return tuple(map(_writable_copy, found)) if type(found) is tuple else _writable_copy(found)


def _on_nodes(original: Function, args: tuple[object, ...], options: dict[str, object]) -> object:
    """Dispatch a call with nodes, even if they are in arguments that NumPy does not inspect."""
    for unneeded in ("like", "subok", "device"):
        options.pop(unneeded, None)
    if options.get("dtype") is object:
        return original(*args, **options)
    if (
        args
        and type(args[0]) is list
        and not holds_nodes(args[0])
        and original not in _TAKE_SEQUENCES
    ):
        args = (np.asarray(args[0]), *args[1:])
    if any(isinstance(x, Pair) for x in (*args, *options.values())):
        return dispatch(complex, (original, args, options), {})
    return apply(original, args, options)


def _writable_copy(x: object) -> object:
    return writable(x.copy("K")) if type(x) is np.ndarray else x


def counterpart(name: str, original: object) -> object:
    """Return the drop-in version of the NumPy object with this dotted name."""
    if isinstance(original, type):
        # Outside a transform, keep the real class, which `type(x) is np.ndarray` and `view` need.
        return original if current().transform is None else _TYPES.get(original, original)
    if not (callable(original) and isinstance(original, Hashable)):
        return original
    if id(original) not in _WRAPPERS:
        if isinstance(original, np.ufunc):
            _WRAPPERS[id(original)] = _Ufunc(name, original)
        elif inspect.isroutine(original) or isinstance(original, _DISPATCHER):
            _WRAPPERS[id(original)] = dressed(partial(call, name, original), name, original)
    return _WRAPPERS.get(id(original), original)
