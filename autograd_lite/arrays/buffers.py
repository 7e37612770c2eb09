"""An array that serves as a plain one until a node is written into it, and as a Tensor after that.

It is not a subclass of ndarray, because `np.asarray(b)`, `plain[:] = b` and SciPy's routines would
then read its memory directly, and silently lose the gradient.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.node import Node
from ..core.support.callers import passing_for
from ..core.support.hints import Operand
from ..core.support.messages import refusal
from ..core.support.modes import current
from ..core.support.operands import Pair, holds_nodes
from ..core.support.reading import PROXY, Leaf
from ..core.support.registry import dispatch
from ..core.tensor import Tensor
from .memory import Link, Memory, View, view_of

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
COMPLEXES = (np.dtype(np.complex64), np.dtype(np.complex128))
_HOLD_ARRAYS = (np.ndarray, list, tuple)
# What these compute from a Buffer goes on to compiled code that takes only real ndarrays.
_COMPILED_LIBRARIES = ("numpy._core.", "numpy.lib.", "scipy.", "pandas.", "sklearn.", "matplotlib.")
_OWN_CONVERSIONS = ("autograd_lite.", "numpy.", *_COMPILED_LIBRARIES)
_NO_MEMORY = (int, float, complex, str, slice, range, type, np.generic, np.dtype, type(None))


class Buffer(Tensor):
    """An array that can hold nodes. Until it does, NumPy works directly on `_numbers`."""

    __slots__ = ()
    __class__ = passing_for(lambda buffer: np.ndarray)
    _role = PROXY

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        if holds_nodes([*inputs, *options.values()]):
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        return on_plain_arrays(getattr(ufunc, method), inputs, options)

    def __array_function__(
        self,
        function: Hashable,
        types: object,
        args: tuple[object, ...],
        options: dict[str, object],
    ) -> object:
        if holds_nodes([self, *args, *options.values()]) or not callable(function):
            return super().__array_function__(function, types, args, options)
        return on_plain_arrays(function, args, options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if holds_nodes(self):
            return super().__array__(dtype, copy)
        return np.array(self._numbers, dtype, copy=copy)

    def __getitem__(self, key: object) -> object:
        if type(key) is int and len(self.shape) == 1 and self._link.is_plain():
            return self._numbers[key]
        if holds_nodes([self, key]):
            return super().__getitem__(key)
        return on_plain_arrays(operator.getitem, (self, key), {})

    def __setattr__(self, name: str, value: object) -> None:
        if name == "shape" and hasattr(self, name):
            raise refusal(TypeError("This array's shape cannot be set. Write x = x.reshape(...)."))
        object.__setattr__(self, name, value)


def _delegated(name: str) -> object:
    """Make an attribute that uses Tensor's version if a node is involved, and ndarray's if not."""

    def method(self: Buffer, *args: object, **options: object) -> object:
        if holds_nodes([self, *args, *options.values()]):
            return getattr(super(Buffer, self), name)(*args, **options)
        return on_plain_arrays(getattr(np.ndarray, name), (self, *args), options)

    def attribute(self: Buffer) -> object:
        if holds_nodes(self):
            return getattr(super(Buffer, self), name)
        return on_plain_arrays(getattr, (self, name), {})

    def assign(self: Buffer, values: Operand) -> None:
        getattr(self, name)[...] = values

    if callable(getattr(np.ndarray, name)):
        return method
    return property(attribute, assign if name == "real" else None)


_SPECIAL = """lt le gt ge eq ne neg pos abs invert bool int float complex contains setitem
    copy deepcopy reduce format repr str divmod rdivmod"""
_OPERATORS = "add sub mul truediv floordiv mod pow matmul"
for _name in (
    *(name for name in dir(np.ndarray) if name[0] != "_"),
    *(f"__{name}__" for name in _SPECIAL.split()),
    *(f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")),
):
    if hasattr(np.ndarray, _name) and _name not in ("shape", "dtype", "ndim", "size", "flat"):
        setattr(Buffer, _name, _delegated(_name))


class IntegerArray(np.ndarray):
    """An array of integers, such that the float arrays computed from it are Buffers.

    It never holds a node, so it can be a subclass.
    """

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        found = on_plain_arrays(getattr(ufunc, method), inputs, options)
        out = options.get("out")
        return out[0] if type(out) is tuple and len(out) == 1 else found

    def astype(self, *args: object, **options: object) -> np.ndarray:  # type: ignore[override]
        return on_plain_arrays(np.ndarray.astype, (self, *args), options)

    def dot(self, *args: object, **options: object) -> np.ndarray:  # type: ignore[override]
        return on_plain_arrays(np.dot, (self, *args), options)

    def __reduce__(self) -> str | tuple[object, ...]:
        return np.asarray(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _Borrowed(Memory):
    """Memory shared with a plain array. It rejects nodes, which that array would not see."""

    def admit_nodes(self) -> None:
        message = (
            "This array shares its memory with a plain array, which cannot hold a node. Write into "
            "a copy: np.array(x) or np.copy(x), with `import autograd_lite.numpy as np`."
        )
        raise refusal(TypeError(message))


def _new_buffer(numbers: np.ndarray, link: Callable[[Tensor], Link]) -> Buffer:
    buffer = Node.__new__(Buffer)
    buffer._become_leaf(numbers, Leaf.BUFFER)
    buffer._link = link(buffer)
    return buffer


def _borrowed(array: np.ndarray) -> object:
    if array.dtype in COMPLEXES:
        return dispatch(Pair, (_borrowed(array.real), _borrowed(array.imag)), {"shared": True})
    return _new_buffer(array, _Borrowed)


def as_buffer(array: np.ndarray) -> Buffer:
    """Wrap a float array in a Buffer. No other code may keep a reference to the array."""
    return _new_buffer(
        array if array.flags.forc and array.flags.writeable else array.copy("K"), Memory
    )


def writable(array: object) -> Any:
    """Inside a transform, let a new, unshared array hold nodes. Outside, return it unchanged."""
    if type(array) is not np.ndarray or not array.ndim or current().transform is None:
        return array
    if array.dtype in COMPLEXES:
        return dispatch(Pair, (array.real, array.imag), {})
    return as_buffer(array) if array.dtype in FLOATS else array


def node_inside(x: object) -> object:
    """Return the node that a user-defined `__array__` gives, or else the object itself."""
    method = getattr(type(x), "__array__", None)
    if type(method) is not FunctionType or method.__module__.startswith(_OWN_CONVERSIONS):
        return x
    return array if isinstance(array := method(x), Node) else x


class _PlainCall:
    """Records the inputs of one NumPy call, to find which outputs share memory with them."""

    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.others: list[np.ndarray] = []
        self.foreign = False  # a DataFrame or a callback may return memory that it still uses

    def plain(self, x: object) -> object:
        if type(x) is Buffer and x._link.is_plain():
            self.buffers.append(x)
            return x._numbers
        if type(x) is list or type(x) is tuple:
            return type(x)(map(self.plain, x))
        if isinstance(x, np.ndarray):
            self.others.append(x := np.asarray(x) if type(x) is IntegerArray else x)
        elif not isinstance(x, _NO_MEMORY):
            if (held := node_inside(x)) is not x:
                return self.plain(held)
            self.foreign = True
        return x

    def wrapped(self, x: object) -> object:
        rebuilds = isinstance(x, (list, tuple)) and not hasattr(x, "__dict__")
        if rebuilds and any(type(item) is np.ndarray for item in x):  # type: ignore[attr-defined]
            return getattr(type(x), "_make", type(x))(map(self.wrapped, x))  # type: ignore[call-arg, call-overload]
        if type(x) is not np.ndarray or not x.ndim:
            return x
        if x.dtype.kind in "iu":
            return x if current().transform is None else x.view(IntegerArray)
        if x.dtype not in FLOATS and x.dtype not in COMPLEXES:
            return x
        for buffer in self.buffers:
            if x is buffer._numbers:
                return buffer
            if x.base is not None and np.may_share_memory(x, buffer._numbers):
                if x.dtype != buffer.dtype:
                    return x
                parent = view_of(buffer)
                return _new_buffer(x, lambda _: View(parent.root, parent.origin, x))  # noqa: B023
        if current().transform is None:
            return x
        for other in self.others:
            if x is other or (x.base is not None and np.may_share_memory(x, other)):
                return _borrowed(x)
        return writable(x.copy("K") if self.foreign else x)


def on_plain_arrays(
    function: Callable[..., object], args: Sequence[object], options: Mapping[str, object]
) -> Any:
    """Call NumPy on arguments without nodes. New float arrays can hold nodes; views stay views."""
    call = _PlainCall()
    plain = {name: call.plain(x) for name, x in options.items()}
    found = function(*map(call.plain, args), **plain)
    out = options.get("out")  # `plain += buffer` must leave the plain array under its name
    if found is (out[0] if type(out) is tuple else out) or not isinstance(found, _HOLD_ARRAYS):
        return found
    caller = str(sys._getframe(2).f_globals.get("__name__"))
    return found if caller.startswith(_COMPILED_LIBRARIES) else call.wrapped(found)
