"""Nodes that stand for what would be plain numbers and arrays in an uncompiled run.

To the user's code they hash, print, compare and pass `isinstance` as the plain thing would.
To any other code they are nodes.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar

import numpy as np

from ..core.methods import Methods
from ..core.modes import current
from ..core.node import Node, data_of
from ..core.primitive import Primitive
from ..core.registry import FUNCTIONS
from ..core.tensor import Tensor
from ..core.value import Value
from .origins import Origin, of_file
from .reads import tests_type

set_class: Callable[[Node, type], None] = vars(object)["__class__"].__set__
_PYTHON_TYPES = {float, int, bool}
_OPERATORS = {
    *("add", "subtract", "multiply", "divide", "power", "floor_divide", "remainder", "negative"),
    *("positive", "absolute", "identity", "less", "less_equal", "greater", "greater_equal"),
    *("equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "python_round"),
    "stop_gradient",
}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_ROUNDED = Primitive("to_float32", lambda x: float(np.float32(x)), query=True)


def _trace() -> Any:
    """The running trace, if it is one that makes stand-ins."""
    trace = current().trace
    return trace if hasattr(trace, "disguised") else None


def calling_frame(frame: FrameType) -> FrameType:
    """The innermost frame that is not of installed code."""
    while frame.f_back and of_file(frame.f_code.co_filename) is Origin.INSTALLED:
        frame = frame.f_back
    return frame


def _seeming_class(self: StandIn) -> type:
    frame = sys._getframe(1)
    if of_file(frame.f_code.co_filename) is not Origin.ENGINE and _is_users_test(frame):  # noqa: SIM102
        if (trace := _trace()) and trace.disguised:
            trace.misled = True
            return self.seeming or self.plain
    return type(self)


def _is_users_test(frame: FrameType) -> bool:
    """The instruction matters too: code compiled to C, ours among it, has no frame of its own."""
    on_request = False  # a function that the user called is asking
    while frame.f_back:
        if frame.f_globals.get("__name__") == "functools" or frame.f_code.co_name == "isscalar":
            on_request = True
        elif frame.f_globals.get("__name__") not in ("abc", "typing"):
            break
        frame = frame.f_back
    users = of_file(frame.f_code.co_filename) is Origin.USER
    return users and (on_request or tests_type(frame.f_code, frame.f_lasti))


class StandIn:
    """`plain` is the type that it stands for, and `honest` the class that it has afterwards."""

    __slots__ = ()
    plain: ClassVar[type]
    honest: ClassVar[type]
    seeming: ClassVar[type | None] = None  # ndarray, for an array with no axes
    __class__ = property(_seeming_class)

    def _shown(self: Any) -> object:
        if trace := _trace():
            trace.show(self)
        return data_of(self) if self.shape else self.plain(self._numbers)

    def __format__(self, spec: str) -> str:
        return format(self._shown(), spec)

    def __str__(self) -> str:
        return str(self._shown())

    def __repr__(self) -> str:
        return repr(self._shown())

    def __reduce_ex__(self, protocol: object) -> Any:
        return self._shown().__reduce_ex__(2)


class Array(StandIn, Tensor):  # type: ignore[misc]
    """Stands for an ndarray, or for a data frame."""

    __slots__ = ()
    plain, honest = np.ndarray, Tensor

    @property
    def columns(self) -> tuple[object, ...]:
        """A frame's column names, which a network compares with those that it was fitted with."""
        if names := (trace := _trace()) and trace.columns.get(id(self)):
            return names
        raise AttributeError("An array has no .columns.")


def _like_python(ufunc: np.ufunc) -> tuple[Callable[..., Node], Callable[..., Node]]:
    """Operators under which True + True is 2, as for the plain results of comparing Values."""

    def call(*operands: object) -> Node:
        if ufunc is np.add and _is_numpys_or(*operands):
            return FUNCTIONS[np.logical_or](*operands)
        if all(type(data_of(x)) is bool for x in operands):
            operands = (FUNCTIONS[np.add](operands[0], 0), *operands[1:])
        return FUNCTIONS[ufunc](*operands)

    return call, lambda self, other: call(other, self)


def _is_numpys_or(a: Any, b: Any) -> bool:
    """Whether `a + b` adds NumPy's booleans. That is inferred, so a plain run confirms it."""
    kinds = {plain_type(a), plain_type(b)}
    if np.bool_ not in kinds or not kinds <= {np.bool_, bool} or not (trace := _trace()):
        return False
    trace.doubtful |= not (np.ndim(a) or np.ndim(b)) and bool(a & b)
    return True


class Discrete(Value):
    """A traced integer or boolean. Where Python needs the number itself, a guard checks it."""

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype:  # type: ignore[override]
        return np.dtype(type(self._numbers))

    def __index__(self) -> int:
        if (trace := current().trace) is not None:
            trace.guard(self, self._numbers)
        return int(self._numbers)

    __int__ = __index__
    __add__, __radd__ = _like_python(np.add)  # type: ignore[assignment]
    __sub__, __rsub__ = _like_python(np.subtract)  # type: ignore[assignment]
    __mul__, __rmul__ = _like_python(np.multiply)  # type: ignore[assignment]
    __neg__ = _like_python(np.negative)[0]  # type: ignore[assignment]
    __pow__, relu = Methods.__pow__, Methods.relu
    __array_ufunc__ = Methods.__array_ufunc__


def _comparing(name: str) -> Callable[[Any, object], object]:
    def compare(self: Any, other: object) -> object:
        a, b = _as_compared(self, other)
        return getattr(a, name)(b) if a is not self else getattr(self.honest, name)(self, b)

    return compare


def _as_compared(*pair: Any) -> tuple[Any, ...]:
    """NumPy compares a float32 with a Python number in float32. A Value would use float64."""
    kinds = {plain_type(x) for x in pair}
    if np.float32 not in kinds or not kinds <= {np.float32, *_PYTHON_TYPES}:
        return pair
    if any(getattr(x, "shape", ()) for x in pair):
        return pair
    return tuple(map(_as_float32, pair))


def _as_float32(x: Any) -> object:
    if not isinstance(x, Value):
        return float(np.float32(x))
    rounded = _ROUNDED(x)
    set_class(rounded, number_class(np.float64))  # which is compared as it is
    return rounded


class Number(StandIn):
    """Stands for a Python number or a NumPy scalar."""

    __slots__ = ()

    def __hash__(self: Any) -> int:
        frame = sys._getframe(1)
        if of_file(frame.f_code.co_filename) is not Origin.ENGINE and (trace := _trace()):  # noqa: SIM102
            if of_file(calling_frame(frame).f_code.co_filename) is Origin.USER:
                trace.hashed = True
                trace.guard(self, self._numbers)
                return hash(self.plain(self._numbers))
        return id(self) >> 4  # as `object` does, since sets of nodes outlast the disguise

    __lt__, __le__, __gt__ = map(_comparing, ("__lt__", "__le__", "__gt__"))
    __ge__, __eq__ = map(_comparing, ("__ge__", "__eq__"))  # type: ignore[assignment]

    def __array_ufunc__(
        self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        if ufunc in _COMPARISONS and method == "__call__":
            inputs = _as_compared(*inputs)
        return self.honest.__array_ufunc__(self, ufunc, method, *inputs, **options)


def _number_class(plain: type, seeming: type | None = None) -> type:
    honest = Value if np.dtype(plain).kind == "f" else Discrete
    fields = {"__slots__": (), "plain": plain, "honest": honest, "seeming": seeming}
    return type("Value", (Number, honest), fields)


# The class of the nodes that stand for scalars of a type.
number_class: Callable[..., type] = functools.cache(_number_class)


def plain_type(x: Any) -> type | None:
    """The type of an operand's elements in an uncompiled run; None if it would be a node."""
    if isinstance(x, Node) and not isinstance(x, StandIn):
        return None
    array = type(x) is Array or type(x) is np.ndarray
    return x.dtype.type if array else getattr(type(x), "plain", type(x))


_short_classes: dict[tuple[object, ...], type | None] = {}


def class_of_short(node: Node) -> type | None:
    """`class_of` for a short Value, which its operation and its operands' classes decide."""
    key = node.op, type(node._a), type(node._b)
    if key not in _short_classes:
        _short_classes[key] = class_of(node)
    return _short_classes[key]


def class_of(node: Node) -> type | None:
    """The class for a new node that would be no node in an uncompiled run; or else None."""
    call, op = node._call, node.op
    if op is None:  # a constant that a transform has wrapped, or an array to be written into
        if node.shape:
            return None if current().differentiating else Array
        return None if type(node._numbers) is float else Discrete
    if op == "identity" and (call is None or current().differentiating) and node.dtype.kind == "f":
        return None  # `Value(x)`, or an argument of a transform
    kinds = set(map(plain_type, node._operands))
    discrete = node.dtype.kind != "f" if node.shape else type(node._numbers) is not float
    if None in kinds and not (discrete or (call and call.primitive.query)):
        return None
    if node.shape:
        return Array
    scalars = not any(getattr(x, "shape", ()) for x in node._operands)
    if scalars and op in _OPERATORS and kinds <= {None, *_PYTHON_TYPES}:
        return number_class(type(node._numbers))
    if discrete:
        return number_class(np.bool_ if type(node._numbers) is bool else np.int64)
    if op == "astype":
        return number_class(np.dtype(call.params["dtype"]).type)  # type: ignore[union-attr]
    single = np.float32 in kinds and np.float64 not in kinds
    return number_class(np.float32 if single else np.float64)


def class_for_input(original: object, node: Node) -> type:
    """The class of the node that takes an argument's place."""
    if node.shape:
        return Array
    if isinstance(original, np.ndarray):
        return number_class(original.dtype.type, np.ndarray)
    return number_class(type(original if isinstance(original, np.generic) else node._numbers))
