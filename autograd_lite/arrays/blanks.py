"""An array that serves as a plain one until a node is written into it, and as a Tensor after that.

It is no subclass of ndarray: `np.asarray(b)`, `plain[:] = b` and SciPy's routines would read such
memory past every hook, and lose the gradient in silence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.modes import current
from ..core.node import Leaf, Node
from ..core.operands import holds_nodes
from ..core.tensor import Tensor
from .memory import Memory, View, view_of


class Blank(Tensor):
    """While it is plain, `_numbers` is the array, and NumPy does all the work."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *operands: Any, **options: Any) -> Any:
        if holds_nodes([*operands, *options.values()]):
            return super().__array_ufunc__(ufunc, how, *operands, **options)
        return on_plain_arrays(getattr(ufunc, how), operands, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if holds_nodes([self, *args, *options.values()]):
            return super().__array_function__(function, types, args, options)
        return on_plain_arrays(function, args, options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if holds_nodes(self):
            return super().__array__(dtype, copy)
        return np.array(self._numbers, dtype, copy=copy)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> Any:
        return super().__reduce__() if holds_nodes(self) else self._numbers.__reduce__()


def _either(name: str) -> object:
    """ndarray's attribute while no node is in sight; otherwise Tensor's."""

    def method(self: Blank, *args: object, **options: object) -> object:
        if holds_nodes([self, *args, *options.values()]):
            return getattr(super(Blank, self), name)(*args, **options)
        return on_plain_arrays(getattr(np.ndarray, name), (self, *args), options)

    def attribute(self: Blank) -> object:
        if holds_nodes(self):
            return getattr(super(Blank, self), name)
        return on_plain_arrays(getattr, (self, name), {})

    return method if callable(getattr(np.ndarray, name)) else property(attribute)


_SPECIAL = """lt le gt ge eq ne neg pos abs invert bool int float complex contains getitem setitem
    copy deepcopy format repr str divmod rdivmod"""
_OPERATORS = "add sub mul truediv floordiv mod pow matmul"
for _name in (
    *(name for name in dir(np.ndarray) if name[0] != "_"),
    *(f"__{name}__" for name in _SPECIAL.split()),
    *(f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")),
):
    if hasattr(np.ndarray, _name) and _name not in ("shape", "dtype", "ndim", "size"):
        setattr(Blank, _name, _either(_name))


def _around(numbers: np.ndarray) -> Blank:
    blank = Node.__new__(Blank)
    blank._become_leaf(numbers, Leaf.BUFFER)
    return blank


def writable(array: Any) -> Any:
    """A new float array that nobody else holds, able to take nodes if a transform is running."""
    if type(array) is not np.ndarray or array.dtype not in _FLOATS or not array.ndim:
        return array
    if current().transform is None:
        return array
    dense = array.flags.forc and array.flags.writeable
    blank = _around(array if dense else array.copy("K"))
    blank._link = Memory(blank, plain=True)
    return blank


_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def on_plain_arrays(function: Callable[..., object], args: Any, options: dict[str, Any]) -> Any:
    """Call NumPy on what holds no node. Its new float arrays take nodes; views stay views."""
    blanks: list[Blank] = []
    others: list[np.ndarray] = []

    def plain(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(plain, x))
        if isinstance(x, Blank):
            blanks.append(x)
            return x._numbers
        if isinstance(x, np.ndarray):
            others.append(x)
        return x

    def wrapped(x: Any) -> Any:
        if isinstance(x, (list, tuple)) and any(type(item) is np.ndarray for item in x):
            return getattr(type(x), "_make", type(x))(map(wrapped, x))
        if type(x) is not np.ndarray or x.dtype not in _FLOATS or not x.ndim:
            return x
        for blank in blanks:
            if x is blank._numbers:
                return blank
            if x.base is not None and np.may_share_memory(x, blank._numbers):
                parent, view = view_of(blank), _around(x)
                view._link = View(parent.root, parent.origin, x)
                return view
        borrowed = any(np.may_share_memory(x, other) for other in others)
        return x if borrowed else writable(x)

    return wrapped(function(*plain(args), **{name: plain(x) for name, x in options.items()}))
