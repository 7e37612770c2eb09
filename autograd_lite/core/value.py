"""The scalar node, and the short path that makes scalar arithmetic fast.

A short Value needs no Call. It keeps its operands in `_a` and `_b`, and its slopes by them in `_da`
and `_db` (None for a constant). Whatever the short path cannot do (arrays, domain errors, special
modes) falls to the general operations, and tests hold the two paths to each other.
The mode is `ordinary` outside no_grad, detect_nan and compile; `short` if this path will do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, Never

import numpy as np

from . import collector
from .beginnings import in_special_mode, read_number
from .collector import BUILT
from .kinds import SHORT_UFUNCS, ScalarMethods
from .methods import Methods, Operator, as_operator, general, swapped
from .modes import current
from .node import Leaf, Node, tick

_new = Node.__new__
_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})  # a bool is a mask
CLOSED: set[type] = set()  # the classes of proxies whose sums and products have the same class


def new_short(
    kind: type, op: str, number: float, a: Any, da: object, b: object, db: object
) -> Value:
    """The Value that holds `number`, and was computed by `op` from `a` and perhaps `b`.

    `kind` is the type of the second operand, which in a transform helps to choose a proxy.
    """
    mode = current()
    transform = mode.transform
    out: Any = _new(Value if transform is None else transform.short_classes[op, type(a), kind])
    if transform is not None and type(out) is not Value and mode.paused_in is None:
        transform.scalars.append(out)
    out._numbers, out.op, out.scope = number, op, mode.scope
    out._a, out._da, out._serial = float(a) if type(a) in _NUMBERS else a, da, tick()
    out._b, out._db = b, db
    out._call = out._grad = out._mark = None
    if not mode.ordinary:
        return in_special_mode(out)
    return collector.hide(out, a, b) if BUILT else out  # only for speed, in a compiled core


def _unary(key: Any, rule: Callable[[float], tuple[float, float]]) -> Callable[[Value], Value]:
    """A method, from a function that gives its value and its slope."""

    def call(a: Value) -> Value:
        try:
            number, slope = rule(a._numbers)
        except (ArithmeticError, ValueError):  # where Python raises, NumPy gives inf or NaN
            return general(key, a)
        if not current().short:
            return general(key, a)
        return new_short(float, op, number, a, slope, None, None)

    op, SHORT_UFUNCS[key] = key.__name__, call
    return call


def _binary(key: Any, rule: Callable[..., Any]) -> Operator:
    """An operator, from a function that gives its value and both of its slopes."""

    def call(a: Any, b: Any) -> Value:
        a_varies, b_varies = isinstance(a, Node), isinstance(b, Node)
        x, y = a._numbers if a_varies else a, b._numbers if b_varies else b
        if not (type(x) in _NUMBERS and type(y) in _NUMBERS and current().short):
            return general(key, a, b)
        try:
            number, da, db = rule(float(x), y := float(y))
        except (ArithmeticError, ValueError):
            return general(key, a, b)
        if not b_varies:
            return new_short(type(b), op, number, a, da, y, None)
        if db is None:  # the rule has no slope by this operand
            return general(key, a, b)
        return new_short(type(b), op, number, a, da if a_varies else None, b, db)

    op, SHORT_UFUNCS[key] = key.__name__, call
    return as_operator(call)


_add = _binary(np.add, lambda x, y: (x + y, 1.0, 1.0))
_subtract = _binary(np.subtract, lambda x, y: (x - y, 1.0, -1.0))
_multiply = _binary(np.multiply, lambda x, y: (x * y, y, x))
_divide = _binary(np.divide, lambda x, y: (x / y, 1.0 / y, -(x / y) / y))
_power = _binary(
    np.power, lambda x, y: (math.pow(x, y), y * math.pow(x, y - 1.0) if y else 0.0, None)
)


# Sums and products of two Values are most of any scalar program, so they make no further call.
def _plus(a: Value, b: Any) -> Value:
    kind, mode = type(b), current()
    if not mode.ordinary or not (kind is Value or (kind is type(a) and kind in CLOSED)):
        return _add(a, b)
    out = kind.__new__(kind)  # type: ignore[call-overload]
    out._numbers, out.op, out.scope = a._numbers + b._numbers, "add", mode.scope
    out._a, out._b, out._serial = a, b, tick()
    out._da = out._db = 1.0
    out._call = out._grad = out._mark = None
    if kind is not Value and mode.transform is not None:
        mode.transform.scalars.append(out)
    return collector.hide(out, a, b) if BUILT else out


def _times(a: Value, b: Any) -> Value:
    kind, mode = type(b), current()
    if not mode.ordinary or not (kind is Value or (kind is type(a) and kind in CLOSED)):
        return _multiply(a, b)
    out, x, y = kind.__new__(kind), a._numbers, b._numbers  # type: ignore[call-overload]
    out._numbers, out.op, out.scope = x * y, "multiply", mode.scope
    out._a, out._b, out._serial = a, b, tick()
    out._da, out._db = y, x
    out._call = out._grad = out._mark = None
    if kind is not Value and mode.transform is not None:
        mode.transform.scalars.append(out)
    return collector.hide(out, a, b) if BUILT else out


class Value(ScalarMethods["Value"]):
    """A real number to differentiate with respect to, or one computed from such numbers.

    `_children` and `_op` are micrograd's way to add an operation, with an assigned `_backward`.

    >>> a = ag.Value(2.0, label="a")
    >>> y = a * a + 1
    >>> y.backward()
    >>> y.data, a.grad
    (5.0, 4.0)
    """

    __slots__ = ()

    def __init__(
        self,
        data: object,
        _children: Iterable[Value] = (),
        _op: str = "",
        label: str = "",
        **no: Never,
    ) -> None:
        self._become_leaf(data, Leaf.GIVEN, label)
        if no or type(data) is not float:
            read_number(self, data, no)
        if _children:
            self.op = _op
            self._prev = _children

    def _become_leaf(self, numbers: object, kind: Leaf, label: str = "") -> None:
        Node._become_leaf(self, numbers, kind, label)
        self.op = self._a = self._b = self._da = self._db = self._mark = None
        if BUILT and type(self) is Value:
            collector.hide(self, label, None)

    __add__, __mul__ = as_operator(_plus), as_operator(_times)
    __sub__, __truediv__, __pow__ = _subtract, _divide, _power
    __radd__, __rsub__, __rmul__ = swapped(_add), swapped(_subtract), swapped(_multiply)
    __rtruediv__, __rpow__ = swapped(_divide), swapped(_power)
    __neg__ = _unary(np.negative, lambda x: (-x, -1.0))
    exp = _unary(np.exp, lambda x: (y := math.exp(x), y))
    log = _unary(np.log, lambda x: (math.log(x), 1.0 / x))
    sqrt = _unary(np.sqrt, lambda x: (y := math.sqrt(x), 0.5 / y))
    sin = _unary(np.sin, lambda x: (math.sin(x), math.cos(x)))
    cos = _unary(np.cos, lambda x: (math.cos(x), -math.sin(x)))
    tanh = _unary(np.tanh, lambda x: (math.tanh(x), math.cosh(x) ** -2))  # 1 - tanh**2 would cancel
    # A NaN is neither above 0 nor below, and stays NaN.
    relu = _unary(Methods.relu, lambda x: (0.0, 0.0) if x <= 0 else (x, 1.0 if x > 0 else x))
