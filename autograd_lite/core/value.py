"""The scalar node: its arithmetic, and its backward pass.

This is micrograd, made quick. Where a node of micrograd's keeps a function that sends its
gradient back, a Value keeps two numbers: the slope of its result by each of its operands.
The backward pass multiplies a node's *total*, the derivative of the result by that node, by each
slope, and adds that *share* to the operand's total.

That gives first derivatives. Higher ones use the rules in ops/, as arrays do: see backward.py.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable
from typing import Any, Never

import numpy as np

from . import door
from .interface.attributes import SCALAR_OPERATIONS, ScalarMethods
from .interface.signatures import Operator, as_operator
from .node import Call, Node, ticks
from .support import collector
from .support.collector import BUILT
from .support.modes import current

NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
GRADIENT_LOCK = threading.RLock()  # threads may share nodes


def add(left: Any, right: Any) -> Any:
    """The sum of two Values. Its slope by each of them is 1."""
    if type(left) is not type(right):
        return add_any(left, right)
    return build_scalar(left._numbers + right._numbers, "add", left, 1.0, right, 1.0)


def multiply(left: Any, right: Any) -> Any:
    """The product of two Values. Its slope by each of them is the other."""
    if type(left) is not type(right):
        return multiply_any(left, right)
    x, y = left._numbers, right._numbers
    return build_scalar(x * y, "multiply", left, y, right, x)


class Scalar(Node):
    """What a Value stores. A constant has no slope, and `exp` has only a left operand.

    An element `x[i]` has its Tensor on the left, its index on the right, and no slopes. A Value's
    `shape` is (), and it has neither of the two marks for the door that a Tensor can have.
    """

    __slots__ = (  # noqa: RUF023
        "op",  # the name of the operation, or None on a leaf
        "_left",
        "_left_slope",
        "_right",
        "_right_slope",
        "_total",  # during a backward pass, the sum of the shares that it has got
        "_visit",  # the last backward pass that found it
        "_assigned",  # for the door: the tick at which the user last set `.data`
    )

    @property
    def _operands(self: Any) -> tuple[Any, ...]:
        if self._left is None:
            return () if self._call is None else self._call.operands
        if self._right is None or self.op == "index":
            return (self._left,)
        return self._left, self._right


def build_scalar(
    number: object,
    op: str | None = None,
    left: object = None,
    left_slope: float | None = None,
    right: object = None,
    right_slope: float | None = None,
    call: Call | None = None,
    node: Any = None,
) -> Any:
    """A leaf, a result with its slopes, or the result of a `call`. `node` is an object to fill."""
    mode = current()
    is_usual = mode.ordinary or left is None
    if node is None:
        kind = Value  # Cython allocates more quickly through a local
        node = kind.__new__(kind) if is_usual else door.empty_value(mode, op, left, right)
    node._numbers = number
    node._grad = None
    node._call = call
    node._serial = next(ticks)
    node._leaf = None
    node.scope = mode.scope
    node.op = op
    node._left = left
    node._left_slope = left_slope
    node._right = right
    node._right_slope = right_slope
    node._visit = None
    if BUILT:  # only for speed, where this file is compiled
        collector.hide(node, left, right, Value)
    return node if is_usual or mode.eager else door.new_value(node, mode)


def unary(function: Any, rule: Callable[[float], tuple[float, float]]) -> Callable[[Value], Value]:
    """A method, from a rule that gives the result and its slope."""
    name = function.__name__

    def operation(operand: Value) -> Value:
        try:
            number, slope = rule(operand._numbers)
        except (ArithmeticError, ValueError):  # where Python raises, NumPy gives inf or NaN
            return door.operator(function, operand)
        return build_scalar(number, name, operand, slope)

    SCALAR_OPERATIONS[function] = operation  # so that np.exp(v) is v.exp()
    return operation


def binary(function: np.ufunc, rule: Callable[[float, float], tuple[Any, ...]]) -> Operator:
    """An operator, from a rule that gives the result and its slope by each operand."""
    name = function.__name__

    def operation(left: Any, right: Any) -> Any:
        x = left._numbers if isinstance(left, Node) else left
        y = right._numbers if isinstance(right, Node) else right
        if type(x) not in NUMBERS or type(y) not in NUMBERS:
            return door.operator(function, left, right)
        try:
            number, left_slope, right_slope = rule(float(x), float(y))
        except (ArithmeticError, ValueError):
            return door.operator(function, left, right)
        if not isinstance(left, Node):  # a constant gets no share
            left_slope = None
        if not isinstance(right, Node):
            right_slope = None
        return build_scalar(number, name, left, left_slope, right, right_slope)

    SCALAR_OPERATIONS[function] = operation
    return operation  # type: ignore[return-value]


def swapped(operation: Operator) -> Operator:
    """The operator that Python calls for `2 * value`."""
    return lambda right, left: operation(left, right)  # type: ignore[return-value]


# `add` and `multiply` are most of any program. These also take a constant, for a slower call.
add_any = binary(np.add, lambda x, y: (x + y, 1.0, 1.0))
multiply_any = binary(np.multiply, lambda x, y: (x * y, y, x))


def power(x: float, y: float) -> tuple[float, float, float]:
    result = math.pow(x, y)
    by_base = y * math.pow(x, y - 1.0) if y else 0.0  # x**0 is flat, even at 0
    if x < 0:  # its powers are real only at whole exponents
        return result, by_base, math.nan
    by_exponent = result * math.log(x) if result else 0.0  # the limit, as x falls to 0
    return result, by_base, by_exponent


def relu(x: float) -> tuple[float, float]:
    if math.isnan(x):
        return x, x
    return (x, 1.0) if x > 0 else (0.0, 0.0)


class Value(Scalar, ScalarMethods["Value"]):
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
        **unknown: Never,
    ) -> None:
        build_scalar(data, None, None, None, None, None, None, self)  # Cython cannot skip one
        self._label = label
        if type(data) is not float or type(label) is not str or _children or unknown:
            door.start_value(self, data, label, unknown, _children, _op)

    __add__ = as_operator(add)
    __sub__ = binary(np.subtract, lambda x, y: (x - y, 1.0, -1.0))
    __mul__ = as_operator(multiply)
    __truediv__ = binary(np.divide, lambda x, y: (x / y, 1.0 / y, -(x / y) / y))
    __pow__ = binary(np.power, power)

    __radd__ = swapped(add_any)
    __rsub__ = swapped(__sub__)
    __rmul__ = swapped(multiply_any)
    __rtruediv__ = swapped(__truediv__)
    __rpow__ = swapped(__pow__)

    __neg__ = unary(np.negative, lambda x: (-x, -1.0))
    exp = unary(np.exp, lambda x: (math.exp(x), math.exp(x)))
    log = unary(np.log, lambda x: (math.log(x), 1.0 / x))
    sqrt = unary(np.sqrt, lambda x: (math.sqrt(x), 0.5 / math.sqrt(x)))
    sin = unary(np.sin, lambda x: (math.sin(x), math.cos(x)))
    cos = unary(np.cos, lambda x: (math.cos(x), -math.sin(x)))
    tanh = unary(np.tanh, lambda x: (math.tanh(x), math.cosh(x) ** -2))  # 1 - tanh**2 would cancel
    relu = unary(ScalarMethods.relu, relu)


def scalars_behind(root: Any, since: int) -> tuple[list[Any], list[Any]]:
    """The scalars with slopes that lead to `root`, each after its operands; and where they end.

    This is micrograd's topological sort, which for very many nodes is quicker than sorting ticks.
    Any node that is older than the tick `since` counts as an end. Each one's total is set to 0.
    """
    order, ends = [], []
    opened, closed = object(), object()  # marking a node is much quicker than keeping a set
    stack = [root]  # in place of recursion, which a deep graph would overflow
    while stack:
        node = stack.pop()
        if node._visit is opened:  # its operands are now in order
            node._visit = closed
            order.append(node)
        elif node._visit is not closed:
            node._total = 0.0
            has_slopes = node._left_slope is not None or node._right_slope is not None
            if not has_slopes or node._serial < since:
                node._visit = closed
                ends.append(node)
                continue
            node._visit = opened
            stack.append(node)
            if node._left_slope is not None:
                stack.append(node._left)
            if node._right_slope is not None:
                stack.append(node._right)
    return order, ends


def sweep_scalars(root: Any, seed: float, since: int) -> tuple[dict[Node, Any], list, list]:
    """The chain rule, from `root` as far as slopes lead.

    It gives the total of each end; the nodes that it passed; and their totals.
    """
    totals = []
    with GRADIENT_LOCK:
        order, ends = scalars_behind(root, since)
        root._total = seed
        order.reverse()
        for node in order:  # every scalar that uses a node comes before it
            total = node._total
            if node._left_slope is not None:
                operand, slope = node._left, node._left_slope
                operand._total += slope * total
            if node._right_slope is not None:
                operand, slope = node._right, node._right_slope
                operand._total += slope * total
            totals.append(total)
        for node in ends:
            if node.op == "index":
                return door.elements(ends, since, order, totals), order, totals
        return {node: node._total for node in ends}, order, totals
