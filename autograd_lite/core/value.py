"""The scalar node, and the short path that makes scalar arithmetic fast.

A short node keeps its operands in `_a` and `_b`, and its partial derivatives by them in `_da`
and `_db` (None for a constant). Whatever the short path cannot do (arrays, domain errors, special
modes) falls to Node's general operations, and tests hold the two paths to each other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .modes import current, refusal_while_tracing
from .node import READ_REMEDY, Node, tick
from .operands import as_number
from .registry import FUNCTIONS

_new = object.__new__
_NUMBERS = (float, int, np.floating, np.integer)


def _short(op: str, data: float, a: Any, da: Any, b: Any = None, db: Any = None) -> Value:
    out, mode = _new(Value), current()
    if not mode.recording:
        out._become_leaf(data)
        return out
    out._data = data
    out.op = op
    out._a = a
    out._da = da
    out._b = b
    out._db = db
    out._call = out._grad = None
    out._serial = tick()
    out.scope = mode.scope
    return out


def _general(key: Any, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        return FUNCTIONS[key](*operands)


def _unary(key: Any, value_and_slope: Callable[[float], tuple[float, float]]) -> Any:
    name = getattr(key, "__name__", key)

    def call(self: Value) -> Value:
        if current().short:
            try:
                data, slope = value_and_slope(self._data)
            except (ArithmeticError, ValueError):
                return _general(key, self)  # where math raises, NumPy gives IEEE's answer
            return _short(name, data, self, slope)
        return _general(key, self)

    call.__doc__ = f"The same as the function `{name}`."
    return call


def _binary(ufunc: np.ufunc, value_and_slopes: Callable[[float, float], Any]) -> tuple[Any, Any]:
    name = ufunc.__name__

    def call(a: Any, b: Any) -> Any:
        a_varies, b_varies = isinstance(a, Value), isinstance(b, Value)
        scalars = (a_varies or isinstance(a, _NUMBERS)) and (b_varies or isinstance(b, _NUMBERS))
        if not (scalars and current().short):
            return _general(ufunc, a, b)
        x, y = a._data if a_varies else float(a), b._data if b_varies else float(b)
        try:
            data, da, db = value_and_slopes(x, y)
        except ArithmeticError:
            return _general(ufunc, a, b)
        if not a_varies:
            return _short(name, data, x, None, b, db)
        return _short(name, data, a, da, b, db) if b_varies else _short(name, data, a, da, y)

    return call, lambda self, other: call(other, self)


def _tanh(x: float) -> tuple[float, float]:
    tail = math.exp(-2.0 * abs(x))  # 1 - tanh(x)**2 would cancel to 0 in the tails
    return math.tanh(x), 4.0 * tail / (1.0 + tail) ** 2


def _relu(x: float) -> tuple[float, float]:
    return (x, 1.0) if x > 0 else (0.0, 0.0) if x <= 0 else (x, x)


class _Float64:
    """A Value's dtype: float64, but `np.mean([v1, v2])` casts its result by calling `.type`."""

    dtype = np.dtype(float)  # how NumPy recognises a stand-in
    kind = "f"

    def type(self, x: Any) -> Any:
        return x if isinstance(x, Node) else np.float64(x)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    __eq__, __hash__, __repr__ = dtype.__eq__, dtype.__hash__, dtype.__str__


class Value(Node):
    """A real number to differentiate with respect to, or one computed from such numbers.

    `_children` and `_op` are micrograd's way to add an operation, with an assigned `_backward`.

    >>> a = ag.Value(2.0, label="a")
    >>> y = a * a + 1
    >>> y.backward()
    >>> y.data, a.grad
    (5.0, 4.0)
    """

    __slots__ = ("_a", "_assigned", "_b", "_da", "_db")
    shape, ndim, size = (), 0, 1
    dtype: Any = _Float64()

    def __init__(
        self, data: Any, _children: Iterable[Value] = (), _op: str = "", label: str = ""
    ) -> None:
        if isinstance(data, Value) and current().trace is not None:
            self._become_leaf(float(data._data), label)  # a traced input stands for a number
            self.op, self._a, self._da = "identity", data, 1.0
            return
        self._become_leaf(as_number(data, "A Value"), label)
        if _children:
            FUNCTIONS["adopt children"](self, _children, _op)

    def _become_leaf(self, data: Any, label: str = "") -> None:
        Node._become_leaf(self, data, label)
        self._a = self._b = self._da = self._db = None
        self._assigned = 0

    @property
    def data(self) -> float:
        """The number, as a plain float. Can be assigned."""
        if (trace := current().trace) is not None and trace.refusal is None:
            # Raised when the trace ends: if this is for a `_backward`, that error says more.
            trace.refusal = refusal_while_tracing("Reading .data", READ_REMEDY)
        return self._data

    @data.setter
    def data(self, number: Any) -> None:
        if current().trace is not None:
            raise refusal_while_tracing("Assigning .data", "Update parameters outside.")
        self._data = as_number(number, ".data")
        self._assigned = LAST_ASSIGNMENT[0] = tick()

    @property
    def grad(self) -> float:
        """The derivative that `backward` left here. Can be assigned; None clears it."""
        if current().trace is not None:
            raise refusal_while_tracing("Reading .grad", "Use ag.grad inside, or read it outside.")
        return 0.0 if self._grad is None else self._grad

    @grad.setter
    def grad(self, number: Any) -> None:
        if current().trace is not None:
            raise refusal_while_tracing("Assigning .grad", "Do it outside the compiled function.")
        self._grad = None if number is None else as_number(number, ".grad")

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data}, grad={self._grad or 0.0}{label})"

    # Sums and products of two Values are most of any scalar program, so they make no further call.
    def __add__(self, other: Any) -> Any:
        mode = current()
        if type(other) is not Value or not mode.ordinary:
            return _add(self, other)
        out = _new(Value)
        out._data = self._data + other._data
        out.op = "add"
        out._a = self
        out._b = other
        out._da = out._db = 1.0
        out._call = out._grad = None
        out._serial = tick()
        out.scope = mode.scope
        return out

    def __mul__(self, other: Any) -> Any:
        mode = current()
        if type(other) is not Value or not mode.ordinary:
            return _multiply(self, other)
        out = _new(Value)
        out._da = y = other._data
        out._db = x = self._data
        out._data = x * y
        out.op = "multiply"
        out._a = self
        out._b = other
        out._call = out._grad = None
        out._serial = tick()
        out.scope = mode.scope
        return out

    def __radd__(self, other: Any) -> Any:
        return _add(other, self)

    def __rmul__(self, other: Any) -> Any:
        return _multiply(other, self)

    __sub__, __rsub__ = _binary(np.subtract, lambda x, y: (x - y, 1.0, -1.0))
    __truediv__, __rtruediv__ = _binary(np.divide, lambda x, y: (x / y, 1.0 / y, -(x / y) / y))

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, _NUMBERS) and current().short:
            x, y = self._data, float(exponent)
            try:
                data, slope = math.pow(x, y), y * math.pow(x, y - 1.0) if y else 0.0
            except (ArithmeticError, ValueError):
                return _general(np.power, self, y)
            return _short("power", data, self, slope, y)
        return _general(np.power, self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return _general(np.power, base, self)

    __neg__ = _unary(np.negative, lambda x: (-x, -1.0))
    exp = _unary(np.exp, lambda x: (y := math.exp(x), y))
    log = _unary(np.log, lambda x: (math.log(x), 1.0 / x))
    sqrt = _unary(np.sqrt, lambda x: (y := math.sqrt(x), 0.5 / y))
    sin = _unary(np.sin, lambda x: (math.sin(x), math.cos(x)))
    cos = _unary(np.cos, lambda x: (math.cos(x), -math.sin(x)))
    tanh = _unary(np.tanh, _tanh)
    relu = _unary("relu", _relu)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *operands: Any, **options: Any) -> Any:
        short = _SHORT_UFUNCS.get(ufunc)
        if short is None or options or how != "__call__":
            return Node.__array_ufunc__(self, ufunc, how, *operands, **options)
        return short(*operands)

    # micrograd's view of a node; closures.py has the code.
    _prev = property(
        lambda self: set(self.parents),
        lambda self, children: FUNCTIONS["adopt children"](self, children, self._op),
    )
    _op = property(
        lambda self: FUNCTIONS["symbol"](self),
        lambda self, name: FUNCTIONS["rename"](self, name),
    )
    _backward = property(
        lambda self: FUNCTIONS["get closure"](self),
        lambda self, closure: FUNCTIONS["set closure"](self, closure),
    )


# When any Value's .data was last assigned: while this is old, no node's operands need checking.
LAST_ASSIGNMENT = [0]

_add = _binary(np.add, lambda x, y: (x + y, 1.0, 1.0))[0]
_multiply = _binary(np.multiply, lambda x, y: (x * y, y, x))[0]
_SHORT_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: _add,
    np.multiply: _multiply,
    np.subtract: Value.__sub__,
    np.divide: Value.__truediv__,
    **{f: getattr(Value, f.__name__) for f in (np.exp, np.log, np.sqrt, np.sin, np.cos, np.tanh)},
}
