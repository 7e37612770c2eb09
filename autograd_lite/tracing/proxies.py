"""Nodes that stand for plain numbers and arrays inside a transform, eager or traced.

To the user's code they hash, print, compare, promote and pass `isinstance` as the plain thing
would. A scalar's class says which type it stands for, and follows Python's and NumPy's rules.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from itertools import takewhile
from traceback import walk_stack
from typing import Any, ClassVar

import numpy as np

from ..arrays.cells import index_scalar
from ..core.detours.nodes import identity
from ..core.interface.attributes import SCALAR_OPERATIONS
from ..core.interface.methods import Methods
from ..core.node import Call, Node
from ..core.primitive import Primitive
from ..core.support.callers import asked_by_user, passing_for, set_class
from ..core.support.messages import in_library, user_frame
from ..core.support.modes import current
from ..core.support.reading import PROXY, REAL, STRONG, data_of, latest, shape_of
from ..core.support.registry import FUNCTIONS
from ..core.tensor import Tensor
from ..core.value import Value
from ..ops.shapes import astype
from .cache_hits import note_equality, note_stored, noting_stored
from .purity.names import can_catch

_PYTHON_TYPES = {float, int, bool}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
# On Python's numbers these give Python's numbers. Every other operation is NumPy's.
_OPERATORS = {
    *("add", "subtract", "multiply", "divide", "power", "floor_divide", "remainder", "negative"),
    *("positive", "absolute", "identity", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("python_round", "stop_gradient", *(ufunc.__name__ for ufunc in _COMPARISONS)),
}
_in_float32 = Primitive("to_float32", lambda x: float(np.float32(x)), query=True)


class Proxy:
    """`plain` is the type that a proxy stands for, and `node_class` is its real base class."""

    __slots__ = ()
    plain: ClassVar[type]
    node_class: ClassVar[Any]
    _role = PROXY
    __class__ = passing_for(operator.attrgetter("plain"))

    def _shown(self: Any) -> object:
        if (trace := current().trace) is not None:
            trace.show(self)
        if (transform := current().transform) is not None:
            transform.notes.add(format)
        return data_of(self) if self.shape else self.plain(self._numbers)

    def __format__(self, spec: str) -> str:
        return format(self._shown(), spec) if spec else str(self)

    def __str__(self) -> str:
        return str(self._shown()) if current().transform else repr(self)

    def __repr__(self) -> str:
        return repr(self._shown()) if current().transform else self.node_class.__repr__(self)


class ArrayProxy(Proxy, Tensor):  # type: ignore[misc]
    """Stands for an ndarray."""

    __slots__ = ()
    plain, node_class = np.ndarray, Tensor
    __eq__, __ne__ = noting_stored(Tensor.__eq__, True), noting_stored(Tensor.__ne__, False)
    __hash__ = Tensor.__hash__


ArrayProxy.__name__ = "Tensor"  # in messages


def _comparison(name: str) -> Callable[[Any, Any], object]:
    compare = getattr(operator, name)

    def method(self: Any, other: Any) -> object:
        mode, kind = current(), plain_type(other)
        if mode.trace is None and kind in _SCALAR_TYPES and not shape_of(other):
            number = kind(data_of(other)) if isinstance(other, Node) else other
            outcome = compare(self.plain(self._numbers), number)
        else:
            outcome = getattr(Methods, name)(*_as_compared(self, other))
            if mode.trace is not None and isinstance(outcome, Discrete) and asked_by_user():
                mode.trace.compared(outcome)
        if compare is operator.eq:
            note_equality(self, other)
            if outcome is True or outcome is np.True_:
                note_stored(self, other)
        return outcome

    return method


def _raising_like_python(name: str) -> Callable[[Any, Any], object]:
    """A float's operator. Where the user's `except` could catch Python's error, it raises that."""
    on_nodes = getattr(Value, name)

    def method(self: Any, other: Any) -> object:
        result = on_nodes(self, other)
        if getattr(result, "plain", None) is float and not math.isfinite(result._numbers):
            frames = takewhile(lambda x: not in_library(x[0]), walk_stack(user_frame()))
            if current().trace is None and any(can_catch(x.f_code) for x, _ in frames):
                getattr(self._numbers, name)(data_of(other))
        return result

    return method


def _as_compared(*pair: Any) -> Sequence[Any]:
    """NumPy compares a float32 with a Python number in float32. A Value would use float64."""
    kinds = set(map(plain_type, pair))
    if np.float32 not in kinds or not kinds <= {np.float32, *_PYTHON_TYPES}:
        return pair
    if any(map(shape_of, pair)):
        return pair
    return [as_type(x, np.float64) for x in map(_in_float32, pair)]


class ScalarProxy(Proxy):
    """Stands for a Python number or a NumPy scalar."""

    __slots__ = ()
    __lt__, __le__, __gt__ = map(_comparison, ("__lt__", "__le__", "__gt__"))
    __ge__, __eq__ = map(_comparison, ("__ge__", "__eq__"))  # type: ignore[assignment]

    def __ne__(self: Any, other: object) -> Any:
        equal = self.__eq__(other)
        if equal is NotImplemented or type(equal) is bool:
            return equal is NotImplemented or not equal
        return equal ^ True

    def __hash__(self: Any) -> int:
        mode: Any = current()
        if mode.transform is None or not asked_by_user():
            return object.__hash__(self)
        mode.transform.keys[id(self)] = self
        if mode.trace is not None:
            mode.trace.guard(self, self._numbers)
        return hash(self.plain(self._numbers))

    def __int__(self: Any) -> int:
        if (trace := current().trace) is not None:
            trace.guard(whole := np.trunc(self), whole._numbers)
        return int(self._numbers)

    def __round__(self: Any, digits: int | None = None) -> Any:
        rounded = Methods.__round__(self, digits)
        return self._whole(rounded) if digits is None else rounded

    __floor__ = lambda self: self._whole(np.floor(self))  # noqa: E731
    __ceil__ = lambda self: self._whole(np.ceil(self))  # noqa: E731
    __trunc__ = lambda self: self._whole(np.trunc(self))  # noqa: E731

    @staticmethod
    def _whole(rounded: Any) -> Any:
        """A whole number as an int, which has no gradient to lose."""
        if not abs(rounded) < 2.0**63:  # in a trace, a guard
            if (trace := current().trace) is not None:
                trace.guard(rounded, rounded._numbers)
            return int(rounded._numbers)  # it raises for NaN, as Python does
        return as_type(astype(rounded, int), int)

    def __array_ufunc__(self: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return self.node_class.__array_ufunc__(self, ufunc, method, *inputs, **options)
        if len(inputs) == 1 and ufunc in SCALAR_OPERATIONS and self.node_class is Value:
            return SCALAR_OPERATIONS[ufunc](self)
        if ufunc is np.equal:
            note_equality(*inputs)
        operands = _as_compared(*inputs) if ufunc in _COMPARISONS else inputs
        found = self.node_class.__array_ufunc__(self, ufunc, method, *operands)
        if getattr(found, "plain", None) in _PYTHON_TYPES and found._serial > self._serial:
            as_type(found, np.dtype(found.plain).type)
        return found


class _NotIterable(type):
    """Shows `isinstance(x, Iterable)`, which reads `__mro__`, a base that forbids iteration."""

    _base = type("NotIterable", (), {"__iter__": None})
    __mro__ = property(lambda kind: (kind._base, *kind.mro()))  # type: ignore[misc]


class _NumPyScalar(metaclass=_NotIterable):
    """A NumPy scalar takes `v[None]`. Python would take that to mean that it is iterable."""

    __slots__ = ()
    __getitem__ = index_scalar

    @property
    def __iter__(self) -> None:
        if "__iter__" in sys._getframe(1).f_code.co_consts:  # the caller is `hasattr`, not `iter`
            raise AttributeError("__iter__")


def _like_python(ufunc: np.ufunc) -> tuple[Callable[..., Node], Callable[..., Node]]:
    """Operators under which Python's True + True is 2, and NumPy's is True."""

    def call(*operands: object) -> Node:
        kinds = set(map(plain_type, operands))
        if ufunc is np.add and np.bool_ in kinds and kinds <= {np.bool_, bool}:
            return FUNCTIONS[np.logical_or](*operands)
        if all(type(data_of(x)) is bool for x in operands):
            operands = (FUNCTIONS[np.add](operands[0], 0), *operands[1:])
        return FUNCTIONS[ufunc](*operands)

    return call, lambda self, other: call(other, self)


class Discrete(Value):
    """A traced integer or boolean. Where Python needs the number itself, a guard checks it."""

    __slots__ = ()
    _role = PROXY

    @property
    def dtype(self) -> np.dtype:  # type: ignore[override]
        return np.dtype(type(self._numbers))

    def __index__(self) -> int:
        if (trace := current().trace) is not None:
            trace.guard(self, self._numbers)
        return int(self._numbers)

    def __invert__(self) -> Any:
        return -1 - self if plain_type(self) is bool else FUNCTIONS[np.invert](self)

    __add__, __radd__ = _like_python(np.add)  # type: ignore[assignment]
    __sub__, __rsub__ = _like_python(np.subtract)  # type: ignore[assignment]
    __mul__, __rmul__ = _like_python(np.multiply)  # type: ignore[assignment]
    __neg__ = _like_python(np.negative)[0]  # type: ignore[assignment]
    __pow__, relu = Methods.__pow__, Methods.relu
    __array_ufunc__ = Methods.__array_ufunc__


def _scalar_class(plain: type, as_array: bool = False) -> Any:
    """The class of the proxies for one type of scalar; or for an array of it with no axes."""
    node_class = Value if np.dtype(plain).kind == "f" else Discrete
    members: dict[str, object] = {"__slots__": (), "plain": plain, "node_class": node_class}
    if node_class is Discrete:
        members["__int__"] = Discrete.__index__
    if np.dtype(plain) == bool:  # NumPy would sum a list of them as objects, and `a + b` is `a | b`
        members["__array__"] = lambda x, dtype=None, copy=None: np.array(bool(x), dtype)
        members["__float__"] = lambda x: float(bool(x))
    if as_array:
        members["__class__"] = passing_for(lambda x: np.ndarray)
    if plain is float:
        names = ("__truediv__", "__rtruediv__", "__pow__", "__rpow__")
        members |= {name: _raising_like_python(name) for name in names}
    if plain in _PYTHON_TYPES:
        return type("Value", (ScalarProxy, node_class), members)
    if plain is not np.float64:  # to the engine, every scalar has 64 bits
        members["dtype"] = property(
            lambda x: np.dtype(plain) if asked_by_user() else super(ScalarProxy, x).dtype
        )
    members["_role"] = PROXY if plain is np.bool_ else PROXY | STRONG
    return _NotIterable("Value", (ScalarProxy, _NumPyScalar, node_class), members)


scalar_class: Callable[..., Any] = functools.cache(_scalar_class)
_SCALAR_TYPES = {*_PYTHON_TYPES, *(np.dtype(code).type for code in "?bhilqBHILQefd")}


def plain_type(x: Any) -> type | None:
    """The type of an operand's elements in a plain run; None if it would be a node there too."""
    kind = type(x)
    if issubclass(kind, Node) and x._role & REAL:
        return None
    if kind is np.ndarray or issubclass(kind, Tensor):
        return x._numbers.dtype.type if kind is not np.ndarray else x.dtype.type
    return type(x._numbers) if kind is Discrete else getattr(kind, "plain", kind)


def as_type(x: Any, plain: type) -> Any:
    """A new scalar, made to stand for this type if it is a proxy. A plain number is converted."""
    if not isinstance(x, Node):
        return plain(x)
    if not x._role & REAL:
        set_class(x, scalar_class(plain))
    return x


def class_like(original: Any) -> type:
    """The class of the node that takes the place of an argument."""
    original = latest(original)
    kind: type = type(original)
    if shape_of(original):
        return Tensor if getattr(original, "_role", 0) & REAL else ArrayProxy
    if issubclass(kind, Node):
        return Value if original._role & REAL else kind
    if isinstance(original, (np.ndarray, np.generic)):
        return scalar_class(original.dtype.type, kind is np.ndarray)
    return scalar_class(kind if kind in _PYTHON_TYPES else float)


def class_of_result(numbers: Any, call: Call | None) -> type:
    """The class of the proxy for a scalar that a call gave."""
    found: type = numbers.dtype.type if type(numbers) is np.ndarray else type(numbers)
    if call is None:
        return scalar_class(found)
    for x in call.inputs:
        if type(x) is np.ndarray:  # NumPy saw the true types, and has chosen
            return scalar_class(found if found is not float else np.float64)
    return _class_of_scalars(call.primitive.name, found, *map(plain_type, call.operands))


@functools.cache
def _class_of_scalars(op: str, found: Any, *operands: Any) -> type:
    """`found` is the type that the operation gave for Python's numbers."""
    dtype, kinds = np.dtype(found), [kind or float for kind in operands]
    if op in _OPERATORS and _PYTHON_TYPES.issuperset(kinds):
        return scalar_class(type(dtype.type().item()))
    promoted = np.result_type(*[kind(0) for kind in kinds], dtype.type().item())
    follows = op not in ("astype", "to_discrete") and dtype.kind != "b"
    return scalar_class(
        promoted.type if follows and promoted.kind in _COMPATIBLE_KINDS[dtype.kind] else dtype.type
    )


_COMPATIBLE_KINDS = {"f": "f", "i": "iu", "u": "iu"}


class ShortClasses(dict[tuple[str, type, type], type]):
    """The proxy class for a result of scalar arithmetic, by operation and operand classes."""

    def __missing__(self, key: tuple[str, type, type]) -> type:
        op, *classes = key
        if any(getattr(kind, "_role", 0) & REAL for kind in classes):
            self[key] = Value
        elif op == "index":
            self[key] = scalar_class(classes[1])
        else:
            kinds = [int if kind is Discrete else getattr(kind, "plain", kind) for kind in classes]
            self[key] = _class_of_scalars(op, float, *kinds)
        return self[key]


def promoted(operands: Sequence[Any], inputs: list[Any]) -> list[Any] | None:
    """The operands with an array widened, if a proxy for a NumPy scalar requires it; else None."""
    for i, x in enumerate(inputs):
        if type(x) is np.ndarray and x.itemsize < 8 and x.dtype.kind != "b":
            strong = [y.plain for y in operands if getattr(y, "_role", 0) & STRONG]
            if (dtype := np.result_type(x.dtype, *strong)) != x.dtype:
                return [*operands[:i], astype(operands[i], dtype), *operands[i + 1 :]]
    return None


def python_number(node: Any) -> Any:
    """What `.item()` gives: a proxy for a Python number, with the node's gradient."""
    node = latest(node)
    number = identity(node.reshape(()) if node.shape else node)
    set_class(number, scalar_class(type(number._numbers)))
    return number
