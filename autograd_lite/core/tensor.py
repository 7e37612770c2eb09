"""The array node. Its operators, and NumPy's functions, look up a primitive and call it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Never, Self

import numpy as np
from numpy import ndarray

from . import door
from .interface.attributes import ArrayMethods
from .interface.signatures import Operator, Reduction
from .node import Call, Node, ticks
from .support.element import Element
from .support.modes import current
from .support.operands import as_floats
from .support.registry import FUNCTIONS
from .support.saved_values import SMALL
from .value import NUMBERS, Value


def build_tensor(node: Any, array: np.ndarray, call: Call | None = None) -> Any:
    """Fill in a new Tensor, as a leaf or as the result of a `call`."""
    node._numbers = array
    node._grad = None
    node._call = call
    node._serial = next(ticks)
    node._leaf = None
    node.scope = current().scope
    node.shape = array.shape
    node._exposed = False
    node._link = None
    return node


def is_usual(operand: Any) -> bool:
    """Whether an operand needs no special care: an ordinary node, a small array or a number.

    A small constant array is copied at each use. A large one goes through the door, where its uses
    share one copy.
    """
    if isinstance(operand, Node):
        return operand._link is None and not operand._exposed
    if type(operand) is ndarray:
        return operand.size < SMALL and operand.dtype.kind in "fiub"
    return type(operand) in NUMBERS


def operators(ufunc: np.ufunc) -> tuple[Operator, Operator]:
    """Make an operator such as `*`, and its reflected form.

    `FUNCTIONS[np.multiply]` is a Primitive, which `declare` put there when ops/ was imported.
    """

    def forward(left: object, right: object) -> Any:
        if is_usual(right):
            return FUNCTIONS[ufunc](left, right)
        return door.operator(ufunc, left, right)

    def reflected(right: object, left: object) -> Any:
        if is_usual(left):
            return FUNCTIONS[ufunc](left, right)
        return door.operator(ufunc, left, right)

    return forward, reflected  # type: ignore[return-value]


def array_method(function: Callable[..., object]) -> Any:
    """Make a method such as `x.sum()`, which calls `np.sum(x)`."""

    def call(tensor: object, *args: object, **options: object) -> Any:
        if is_usual(tensor) and not (args or options):
            return FUNCTIONS[function](tensor)
        return door.function(function, (tensor, *args), options)

    call.__name__ = function.__name__
    return call


class Tensor(ArrayMethods[Value, Element]):
    """An array that records how it was computed, so that it can be differentiated.

    The data is copied. float32 stays float32, and other real types become float64. A single number
    gives a Value. `label` names it in pictures.

    >>> W = ag.Tensor([[1, 2], [3, 4]], label="W")
    >>> np.sum(W**2).backward()
    >>> W.grad
    array([[2., 4.],
           [6., 8.]])
    """

    __slots__ = (  # noqa: RUF023
        "shape",
        "_exposed",  # for the door: whether the user has read `.data`, and so could change it
        "_link",  # for the door: set on a view, or on an array that was written into
    )

    def __new__(cls, data: object, label: str = "", **unknown: Never) -> Tensor:
        if unknown or type(label) is not str or isinstance(data, Node):
            return door.new_tensor(cls, data, label, unknown)
        array = as_floats(data, "A Tensor")
        if array.ndim == 0:
            return Value(float(array), label=label)  # type: ignore[return-value]
        leaf = build_tensor(Node.__new__(cls), array)
        leaf._label = label
        return leaf

    def __init__(self, data: object, label: str = "") -> None:
        """`__new__` has done the work; this lets a subclass call `super().__init__`."""

    __add__, __radd__ = operators(np.add)
    __sub__, __rsub__ = operators(np.subtract)
    __mul__, __rmul__ = operators(np.multiply)
    __truediv__, __rtruediv__ = operators(np.divide)
    __pow__, __rpow__ = operators(np.power)
    __matmul__, __rmatmul__ = operators(np.matmul)

    sum: Reduction[Value, Self] = array_method(np.sum)  # the other methods go through the door

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy calls this in place of `np.exp(tensor)`, or of `array * tensor`."""
        simple = method == "__call__" and not options and ufunc in FUNCTIONS
        if simple and is_usual(operands[0]) and is_usual(operands[-1]):
            return FUNCTIONS[ufunc](*operands)
        return door.ufunc(ufunc, method, operands, options)
