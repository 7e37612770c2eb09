"""A complex node is a pair of real nodes. Functions of it are looked up in the table COMPLEX."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ...core.interface.protocols import WRITABLE_ARRAYS, key_of, with_precision
from ...core.node import Node
from ...core.support.callers import passing_for
from ...core.support.hints import Array, Operand, Shape
from ...core.support.messages import lost_gradient, refusal, unknown_options
from ...core.support.operands import FOREIGN, Foreignness, Pair, as_operand, holds_nodes, map_nested
from ...core.support.reading import data_of, latest, shape_of
from ...core.support.registry import (
    FUNCTIONS,
    OPERATORS,
    display_name,
    function_of,
    implements,
    unsupported,
)
from ...ops.declaring import float_type
from ...ops.shapes import astype, broadcast, copy
from ..attributes import FLAT
from ..buffers import as_buffer, on_plain_arrays, writable
from ..memory import View
from ..writes import writes_in_place

Function = TypeVar("Function", bound=Callable[..., object])

# Like FUNCTIONS, for calls that have a complex argument. The others may be real or plain.
COMPLEX: dict[object, Callable[..., Any]] = {}
# The functions that return views or write. They act on the two parts even while those are plain.
SHARING: set[object] = set()


def on_complex(*keys: Hashable) -> Callable[[Function], Function]:
    """Register the decorated function as the version of each key that takes complex numbers."""
    return implements(*keys, table=COMPLEX)


def is_complex(x: object) -> bool:
    """Whether a node, an array, a number or a list of them has an imaginary part."""
    if isinstance(x, Node):
        return False
    if isinstance(x, (list, tuple)):
        return any(map(is_complex, x))
    if type(x) is np.ndarray and x.dtype == object:
        return any(map(is_complex, x.flat))
    return isinstance(x, complex) or getattr(getattr(x, "dtype", None), "kind", "") == "c"


def parts(z: Any) -> tuple[Array, Array]:
    """Return the real and imaginary parts, for reading only. For a real `z` the second is 0.0."""
    if issubclass(type(z), Pair):  # `isinstance` is slow to rule out a proxy
        return latest(z.real), latest(z.imag)
    if not is_complex(z):
        return latest(as_operand(z)), 0.0  # type: ignore[return-value]
    if holds_nodes(z):
        z = np.stack(list(z.flat)).reshape(z.shape) if isinstance(z, np.ndarray) else list(z)
        return parts(COMPLEX[np.asarray](z))
    boxed = getattr(z, "dtype", None) == object  # noqa: E721
    plain: Any = z if type(z) is complex else np.asarray(z, complex if boxed else None)[()]
    return plain.real, plain.imag


def full_parts(z: object) -> tuple[Array, Array]:
    """Like `parts`, but both parts have the shape of `z`."""
    x, y = parts(z)
    return x, y if shape_of(y) == shape_of(x) else np.zeros_like(data_of(x), float_type(x))


def operand(z: object) -> Array:
    """Like `as_operand`, but it also accepts complex numbers."""
    return z if isinstance(z, Pair) else paired(*parts(z)) if is_complex(z) else as_operand(z)  # type: ignore[return-value]


def _joined(x: Array, y: Array) -> Array:
    dtype = np.result_type(x, y, 1j)
    z = np.empty_like(x, dtype, shape=np.broadcast_shapes(shape_of(x), shape_of(y)))
    z.real, z.imag = x, y
    return z if z.ndim else z[()]


def paired(x: Array | Node | float, y: Array | Node | float) -> Any:
    """Return `x + iy`, which is plain if both parts are. It takes over the parts without copying.

    So callers pass `+x`, which is a new node, for a part that someone else holds.
    """
    if not (isinstance(x, Node) or isinstance(y, Node)):
        return _joined(x, y)  # type: ignore[arg-type]
    shape = shape_of(x)
    if shape != shape_of(y):
        shape = np.broadcast_shapes(shape, shape_of(y))
    if not shape:
        return Complex(_as_scalar(x), _as_scalar(y))
    dtype = np.result_type(*[part.dtype for part in (x, y) if shape_of(part)], 1.0)  # type: ignore[union-attr]
    real, imag = _as_array(x, shape, dtype), _as_array(y, shape, dtype)
    # Whether a reshape is a view depends on the layout, and the two parts must agree on that.
    if len(shape) > 1 and type(real._link) is not View and _layout(real) != _layout(imag):
        whole = [data_of(part) for part in (x, y) if shape_of(part) == shape]
        order: Literal["C", "F"] = "F" if whole and all(part.flags.fnc for part in whole) else "C"
        real, imag = (_as_array(copy(latest(part), order), shape, dtype) for part in (real, imag))
    return ComplexArray(real, imag)


def _as_scalar(x: Array | Node | float) -> Array:
    if isinstance(x, Node):
        return x if x.dtype.kind == "f" else astype(x, float)  # type: ignore[return-value]
    return np.float64(x)  # type: ignore[return-value, arg-type]


def _as_array(x: Any, shape: Shape, dtype: np.dtype) -> Any:
    if shape_of(x) != shape:
        x = broadcast(x, shape=shape)
    if not isinstance(x, Node):
        return as_buffer(np.array(x, dtype))
    return x if x.dtype == dtype else _as_array(astype(x, dtype), shape, dtype)


def _layout(x: Node) -> Shape:
    return np.empty_like(x._numbers, bool).strides


@implements(Pair)
def from_parts(real: Operand, imag: Operand, *, shared: bool = False) -> Any:
    """Return `real + 1j * imag`, exactly. Plain arrays give an array that accepts nodes.

    With `shared`, nodes become its parts without being copied, so writes into it change them.
    """
    if shared and (isinstance(real, Node) or isinstance(imag, Node)):
        return paired(real, imag)  # type: ignore[arg-type]
    x, y = latest(as_operand(real)), latest(as_operand(imag))
    if shape_of(x) and not holds_nodes([x, y]):
        return paired(as_buffer(np.array(x, np.result_type(x, 1.0))), y)
    return paired(*[copy(part) if holds_nodes(part) and part.shape else part for part in (x, y)])


def _plain(x: object) -> object:
    return map_nested(lambda z: np.asarray(z) if isinstance(z, Pair) else z, x)


@implements(complex)
def call(key: Hashable, args: tuple[object, ...], options: dict[str, object]) -> Any:
    """Run a function of which an argument, or the `dtype`, is complex."""
    for x in args:
        if FOREIGN[type(x)] is True:
            return FUNCTIONS[Foreignness](key, args, options)
    plain = not holds_nodes([*args, *options.values()])
    out = options.pop("out", None)
    shares = key in SHARING or (isinstance(key, str) and key.endswith(".at"))
    if plain and not (shares and out is None and args and isinstance(args[0], Pair)):
        function = function_of(key)
        found = on_plain_arrays(function, _plain(args), {k: _plain(x) for k, x in options.items()})  # type: ignore[arg-type]
    elif key not in COMPLEX:
        raise unsupported(f"With complex numbers, {display_name(key)}")
    else:
        if isinstance(key, np.ufunc) and key.signature is None and options:
            args = with_precision(args, options)
            if options:
                raise unknown_options(f"With complex numbers, {display_name(key)}", options, "out")
        found = COMPLEX[key](*args, **options)
    if out is None:
        return found
    (target,) = out if type(out) is tuple else (out,)
    if not (plain or isinstance(target, (Pair, Node))):
        raise refusal(TypeError(f"A plain array cannot hold a node. Instead, {WRITABLE_ARRAYS}."))
    target[...] = found  # type: ignore[index]
    return target


COMPLEX[np.isscalar] = lambda z: not z.shape


def _method(key: Hashable) -> Callable[..., object]:
    return lambda *args, **options: call(key, args, options)


def _operator(ufunc: np.ufunc, reflected: bool) -> Callable[[Complex, object], object]:
    def apply(self: Complex, other: object) -> object:
        known = isinstance(other, (Node, int, float, complex, list, tuple, Pair))
        if not known and (
            getattr(other, "__array_ufunc__", 0) is None or not hasattr(other, "__array__")
        ):
            return NotImplemented
        return call(ufunc, (other, self) if reflected else (self, other), {})

    return apply


def _augmented(ufunc: np.ufunc) -> Callable[[ComplexArray, object], object]:
    def apply(self: ComplexArray, other: object) -> object:
        result = call(ufunc, (self, other), {})
        in_place = writes_in_place(self.real) and writes_in_place(self.imag)  # type: ignore[arg-type]
        if not in_place or result.shape != self.shape:
            return result
        self[...] = result
        return result if FOREIGN[type(result)] else self

    return apply


class Complex(Pair):
    """A complex number computed from nodes. `.real` and `.imag` lead back to real ones."""

    __slots__ = ()
    __pandas_priority__ = __array_priority__ = 5001
    __hash__ = None  # type: ignore[assignment]
    __class__ = passing_for(lambda z: np.ndarray if z.shape else np.complex128)

    shape: Shape = property(lambda self: self.real.shape)  # type: ignore[assignment]
    ndim: int = property(lambda self: self.real.ndim)  # type: ignore[assignment]
    size: int = property(lambda self: self.real.size)  # type: ignore[assignment]
    T, mT = property(_method(np.transpose)), property(_method(np.matrix_transpose))

    @property
    def dtype(self) -> np.dtype:
        """complex64 if the parts are float32, and otherwise complex128."""
        return np.dtype(np.complex64 if self.real.dtype == np.float32 else complex)

    @property
    def data(self) -> Array:
        """A copy of the numbers, with no derivative."""
        return _joined(*[x.data if isinstance(x, Node) else x for x in parts(self)])

    def __array_ufunc__(
        self, ufunc: np.ufunc, how: str, *args: object, **options: object
    ) -> object:
        plain = how != "at" and not holds_nodes([*args, *options.values()])
        return call(getattr(ufunc, how) if plain else key_of(ufunc, how), args, options)

    def __array_function__(
        self,
        function: Hashable,
        types: object,
        args: tuple[object, ...],
        options: dict[str, object],
    ) -> object:
        return call(function, args, options)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __complex__(self) -> complex:
        if not holds_nodes(self):
            return complex(self._numbers())
        raise lost_gradient(
            "Turning a complex node into a plain number",
            "Use np.exp(z) for cmath.exp(z), and z.real or abs(z) for a real result. For "
            f"`array[i] = z`, {WRITABLE_ARRAYS}.",
        )

    def __float__(self) -> float:
        return float(self.__complex__())  # type: ignore[arg-type]  # raises, as for any complex

    def __deepcopy__(self, memo: object = None) -> Complex:
        return call(np.copy, (self,), {})

    __copy__ = __deepcopy__

    def _numbers(self) -> Array:
        return _joined(data_of(self.real), data_of(self.imag))

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else str(self)

    def __repr__(self) -> str:
        numbers = self._numbers()
        return f"Complex({numbers})" if holds_nodes(self) else repr(numbers)


class ComplexArray(Complex):
    """A complex array of nodes. Its two parts are Tensors, and views and writes act on both."""

    __slots__ = ()
    flat = FLAT

    def __init__(self, real: Array, imag: Array) -> None:
        object.__setattr__(self, "real", real)  # from here on, assigning a part writes into it
        object.__setattr__(self, "imag", imag)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Complex]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Complex:
        found = paired(self.real[key], self.imag[key])
        return writable(found) if type(found) is np.ndarray else found

    def __setitem__(self, key: Any, value: object) -> None:
        self.real[key], self.imag[key] = parts(value)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in Pair.__slots__:
            object.__setattr__(self, name, value)
        elif value is not (part := getattr(self, name)):  # `z.real += x` assigns what it read
            part[...] = value

    def fill(self, value: object) -> None:
        """Write one number into every element."""
        self[...] = value

    def sort(self, *args: object, **options: object) -> None:
        """Sort in place."""
        self[...] = call(np.sort, (self, *args), options)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return np.array(self).__reduce__()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        numbers = np.asarray(_joined(np.asarray(self.real), np.asarray(self.imag)), dtype)
        numbers.flags.writeable = bool(copy)  # it is no view, so a write would be lost
        return numbers

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or name in Pair.__slots__ or holds_nodes(self):
            raise AttributeError(f"A complex array of nodes has no .{name}.")
        return getattr(np.asarray(self), name)


for _ufunc, _name in OPERATORS.items():
    setattr(Complex, f"__{_name}__", _operator(_ufunc, reflected=False))
    if hasattr(operator, f"__i{_name}__"):  # a comparison has no other forms
        setattr(Complex, f"__r{_name}__", _operator(_ufunc, reflected=True))
        setattr(ComplexArray, f"__i{_name}__", _augmented(_ufunc))
for _name, _ufunc in {"neg": np.negative, "pos": np.positive, "abs": np.absolute}.items():
    setattr(Complex, f"__{_name}__", _method(_ufunc))
for _name in ("reshape", "transpose", "copy", "flatten", "astype"):
    setattr(Complex, _name, _method(getattr(np.ndarray, _name)))
# NumPy applies a ufunc to an array of objects by calling the method of the same name.
_METHODS = """conj conjugate sum mean prod var std max min argmax argmin argsort trace any all
    nonzero cumsum cumprod round dot take repeat diagonal ravel squeeze swapaxes exp log log10 sqrt
    sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"""
for _name in _METHODS.split():
    setattr(Complex, _name, _method(getattr(np, _name)))
