"""The scalar node, and the short path that makes scalar arithmetic fast.

A short Value needs no Call. It keeps its operands in `_a` and `_b`, and its slopes by them in `_da`
and `_db` (None for a constant). Whatever the short path cannot do (arrays, domain errors, special
modes) falls to the general operations, and tests hold the two paths to each other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, Never

import numpy as np

from .methods import Float64, Methods, Operand, general, swapped
from .modes import current, unrepeatable
from .node import Leaf, Node, tick
from .operands import as_number
from .protocols import in_special_mode, read_number

_new = Node.__new__
_NUMBERS = (float, int, np.floating, np.integer)
LAST_ASSIGNMENT = [0]  # of any Value's .data: while this is old, no node's operands need checking


def short(op: str, number: float, a: object, da: object, b: object, db: object) -> Value:
    """The Value that holds `number`, and was computed by `op` from `a` and perhaps `b`."""
    out, mode = _new(Value), current()
    out._numbers, out.op, out.scope = number, op, mode.scope
    out._a, out._da, out._serial = a, da, tick()
    out._b, out._db = b, db
    out._call = out._grad = out._sum = None
    return out if mode.ordinary else in_special_mode(out)


def _unary(key: Any, rule: Callable[[float], tuple[float, float]]) -> Callable[[Value], Value]:
    """A method, from a function that gives its value and its slope."""
    op = key.__name__

    def call(a: Value) -> Value:
        try:
            number, slope = rule(a._numbers)
        except (ArithmeticError, ValueError):  # where Python raises, NumPy gives inf or NaN
            return general(key, a)
        return short(op, number, a, slope, None, None) if current().short else general(key, a)

    return call


def _binary(
    key: Any, rule: Callable[..., tuple[float, ...]]
) -> Callable[[Operand, Operand], Value]:
    """An operator, from a function that gives its value and both of its slopes."""
    op = key.__name__

    def call(a: Any, b: Any) -> Value:
        a_varies, b_varies = isinstance(a, Value), isinstance(b, Value)
        x, y = a._numbers if a_varies else a, b._numbers if b_varies else b
        if not (isinstance(x, _NUMBERS) and isinstance(y, _NUMBERS) and current().short):
            return general(key, a, b)
        try:
            number, da, db = rule(x := float(x), y := float(y))
        except (ArithmeticError, ValueError):
            return general(key, a, b)
        if not a_varies:
            return short(op, number, x, None, b, db)
        return short(op, number, a, da, b, db) if b_varies else short(op, number, a, da, y, None)

    return call


_add = _binary(np.add, lambda x, y: (x + y, 1.0, 1.0))
_subtract = _binary(np.subtract, lambda x, y: (x - y, 1.0, -1.0))
_multiply = _binary(np.multiply, lambda x, y: (x * y, y, x))
_divide = _binary(np.divide, lambda x, y: (x / y, 1.0 / y, -(x / y) / y))
_power = _binary(np.power, lambda x, y: (math.pow(x, y), y and y * math.pow(x, y - 1.0), 0.0))


class Value(Methods["Value"]):
    """A real number to differentiate with respect to, or one computed from such numbers.

    `_children` and `_op` are micrograd's way to add an operation, with an assigned `_backward`.

    >>> a = ag.Value(2.0, label="a")
    >>> y = a * a + 1
    >>> y.backward()
    >>> y.data, a.grad
    (5.0, 4.0)
    """

    __slots__ = ("_a", "_assigned", "_b", "_da", "_db", "_sum", "op")
    shape, ndim, size, _exposed, _link = (), 0, 1, False, None
    dtype: Any = Float64()
    _op: str  # these three are micrograd's view of a node, which closures.py supplies
    _prev: Iterable[Value]
    _backward: Callable[[], None]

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
            self._prev = _children  # type: ignore[misc]

    def _become_leaf(self, numbers: object, kind: Leaf, label: str = "") -> None:
        Node._become_leaf(self, numbers, kind, label)
        self.op = self._a = self._b = self._da = self._db = self._sum = None

    @property
    def data(self) -> float:
        """The number, as a plain float. Can be assigned."""
        unrepeatable("Reading .data")
        return self._numbers

    @data.setter
    def data(self, number: object) -> None:
        unrepeatable("Assigning .data")
        self._numbers = as_number(number, ".data")
        self._assigned = LAST_ASSIGNMENT[0] = tick()

    @property
    def grad(self) -> float:
        """The derivative that `backward` left here. Can be assigned; None clears it."""
        unrepeatable("Reading .grad")
        return 0.0 if self._grad is None else self._grad

    @grad.setter
    def grad(self, number: object) -> None:
        unrepeatable("Assigning .grad")
        self._grad = None if number is None else as_number(number, ".grad")

    def __add__(self, other: Operand) -> Value:
        if type(other) is not Value or not current().ordinary:
            return _add(self, other)
        return short("add", self._numbers + other._numbers, self, 1.0, other, 1.0)

    def __mul__(self, other: Operand) -> Value:
        if type(other) is not Value or not current().ordinary:
            return _multiply(self, other)
        x, y = self._numbers, other._numbers
        return short("multiply", x * y, self, y, other, x)

    def __pow__(self, exponent: Operand) -> Value:
        constant = isinstance(exponent, _NUMBERS)
        return _power(self, exponent) if constant else general(np.power, self, exponent)

    __sub__, __truediv__ = _subtract, _divide
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(swapped, (_add, _subtract, _multiply, _divide))
    __neg__ = _unary(np.negative, lambda x: (-x, -1.0))
    exp = _unary(np.exp, lambda x: (y := math.exp(x), y))
    log = _unary(np.log, lambda x: (math.log(x), 1.0 / x))
    sqrt = _unary(np.sqrt, lambda x: (y := math.sqrt(x), 0.5 / y))
    sin = _unary(np.sin, lambda x: (math.sin(x), math.cos(x)))
    cos = _unary(np.cos, lambda x: (math.cos(x), -math.sin(x)))
    tanh = _unary(np.tanh, lambda x: (math.tanh(x), math.cosh(x) ** -2))  # 1 - tanh**2 would cancel
    relu = _unary(Methods.relu, lambda x: (0.0, 0.0) if x <= 0 else (x, 1.0 if x > 0 else x))

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *operands: Any, **options: object) -> Any:
        if ufunc in _SHORT and how == "__call__" and not options:
            return _SHORT[ufunc](*operands)
        return super().__array_ufunc__(ufunc, how, *operands, **options)


_SHORT = {np.add: _add, np.subtract: _subtract, np.multiply: _multiply, np.divide: _divide} | {
    f: getattr(Value, f.__name__) for f in (np.exp, np.log, np.sqrt, np.sin, np.cos, np.tanh)
}
