"""The scalar node, with its arithmetic and its backward pass.

This is micrograd, made faster. A micrograd node stores a function that sends its gradient back. A
Value stores two numbers instead: the partial derivative of its result with respect to each operand.
The code calls these local derivatives *slopes*.

In the backward pass, a node's *total* is the derivative of the final result with respect to that
node. The chain rule multiplies the total by each slope, and adds the product to the total of that
operand.

This gives first derivatives. Higher derivatives use the rules in ops/, as arrays do. See
backward.py.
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
    """Add two Values. Both partial derivatives are 1."""
    if type(left) is not type(right):
        return add_any(left, right)
    return build_scalar(left._numbers + right._numbers, "add", left, 1.0, right, 1.0)


def multiply(left: Any, right: Any) -> Any:
    """Multiply two Values. The partial derivative for each factor is the other factor."""
    if type(left) is not type(right):
        return multiply_any(left, right)
    x, y = left._numbers, right._numbers
    return build_scalar(x * y, "multiply", left, y, right, x)


class Scalar(Node):
    """The fields of a Value.

    The slope of a constant operand is None. A function of one operand, such as `exp`, uses only the
    left fields. An element `x[i]` has its Tensor on the left, its index on the right, and no
    slopes.
    """

    __slots__ = (  # noqa: RUF023
        "op",  # the name of the operation, or None on a leaf
        "_left",
        "_left_slope",
        "_right",
        "_right_slope",
        "_total",  # during a backward pass, the gradient that has been added up so far
        "_visit",  # a mark left by the last topological sort that visited it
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
    """Make a leaf, a result with slopes, or the result of a `call`. `node` is filled if given."""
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
    if BUILT:  # this only saves time, and only where this file is compiled
        collector.hide(node, left, right, Value)
    return node if is_usual or mode.eager else door.new_value(node, mode)


def unary(function: Any, rule: Callable[[float], tuple[float, float]]) -> Callable[[Value], Value]:
    """Make a method from a rule that returns the result and its derivative."""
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
    """Make an operator from a rule that returns the result and its two partial derivatives."""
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
        if not isinstance(left, Node):  # a constant gets no gradient
            left_slope = None
        if not isinstance(right, Node):
            right_slope = None
        return build_scalar(number, name, left, left_slope, right, right_slope)

    SCALAR_OPERATIONS[function] = operation
    return operation  # type: ignore[return-value]


def swapped(operation: Operator) -> Operator:
    """Make the reflected operator, which Python calls for `2 * value`."""
    return lambda right, left: operation(left, right)  # type: ignore[return-value]


# Most operations in a program add or multiply two Values, so `add` and `multiply` are written out
# above. These slower versions also accept a constant.
add_any = binary(np.add, lambda x, y: (x + y, 1.0, 1.0))
multiply_any = binary(np.multiply, lambda x, y: (x * y, y, x))


def power(x: float, y: float) -> tuple[float, float, float]:
    result = math.pow(x, y)
    by_base = y * math.pow(x, y - 1.0) if y else 0.0  # x**0 is constant, even at x = 0
    if x < 0:  # a negative number has real powers only at integer exponents
        return result, by_base, math.nan
    by_exponent = result * math.log(x) if result else 0.0  # 0 is the limit as x goes to 0
    return result, by_base, by_exponent


def relu(x: float) -> tuple[float, float]:
    if math.isnan(x):
        return x, x
    return (x, 1.0) if x > 0 else (0.0, 0.0)


class Value(Scalar, ScalarMethods["Value"]):
    """A real number that records how it was computed, so that it can be differentiated.

    `label` names it in pictures. As in micrograd, you can add an operation by passing `_children`
    and `_op`, and then assigning `_backward`.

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
        build_scalar(data, None, None, None, None, None, None, self)  # Cython needs them all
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
    tanh = unary(np.tanh, lambda x: (math.tanh(x), math.cosh(x) ** -2))  # 1 - tanh**2 loses digits
    relu = unary(ScalarMethods.relu, relu)


def scalars_behind(root: Any, since: int) -> tuple[list[Any], list[Any]]:
    """Sort the scalars that lead to `root` topologically, and set their totals to 0.

    It returns two lists. `order` has the scalars that store slopes, each after its operands. `ends`
    has the nodes where the search stopped: those without slopes, and those older than the tick
    `since`. This is micrograd's depth-first search, which on a large graph is faster than sorting
    by tick.
    """
    order, ends = [], []
    opened, closed = object(), object()  # marking a node is much quicker than keeping a set
    stack = [root]  # in place of recursion, which a deep graph would overflow
    while stack:
        node = stack.pop()
        if node._visit is opened:  # this is the second visit, so its operands are in `order`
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
    """Apply the chain rule, from `root` back through every scalar that stores slopes.

    `seed` is the total of `root`. It returns a dict with the total of each node where it stopped, a
    list of the nodes that it passed through, and a list of their totals.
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
