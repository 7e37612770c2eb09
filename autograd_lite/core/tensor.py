"""The array node."""

from __future__ import annotations

from typing import Any, Never

import numpy as np

from .methods import ArrayMethods
from .modes import current, unrepeatable
from .node import Leaf, Node, latest
from .operands import as_floats, conformed
from .protocols import check_leaf_arguments, traced_input
from .value import Value, short


class Tensor(ArrayMethods[Value]):
    """An array to differentiate with respect to, or one computed from such arrays.

    The data is copied. float32 stays float32, and other real types become float64. Data with no
    axes gives a Value.

    >>> W = ag.Tensor([[1, 2], [3, 4]], label="W")
    >>> np.sum(W**2).backward()
    >>> W.grad
    array([[2., 4.],
           [6., 8.]])
    """

    # Graphs share `_numbers` and `_grad` freely, so each is copied before the user first sees it.
    __slots__ = ("_exposed", "_grad_exposed", "_link", "shape")
    _a = _b = _da = _db = None

    def __new__(cls, data: object, label: str = "", **no: Never) -> Tensor:
        check_leaf_arguments("Tensor", data, label, no)
        if isinstance(data, Node) and current().trace is not None:
            return traced_input(data, label)
        array = as_floats(data, "A Tensor")
        leaf: Any = Node.__new__(cls if array.ndim else Value)
        leaf._become_leaf(array if array.ndim else float(array), Leaf.GIVEN, label)
        return leaf

    def __init__(self, data: object, label: str = "") -> None:
        """`__new__` has done the work; this lets a subclass call `super().__init__`."""

    def _become_leaf(self, numbers: Any, kind: Leaf, label: str = "") -> None:
        Node._become_leaf(self, numbers, kind, label)
        self.shape, self._link = numbers.shape, None
        self._exposed = self._grad_exposed = False

    @property
    def data(self) -> np.ndarray:
        """The numbers, as an ndarray. Can be assigned or changed in place."""
        unrepeatable("Reading .data")
        node = latest(self)
        if not node._exposed:
            node._numbers, node._exposed = node._numbers.copy("K"), True
        return node._numbers

    @data.setter
    def data(self, array: object) -> None:
        unrepeatable("Assigning .data")
        node = latest(self)
        if array is not node._numbers:  # `W.data -= step` assigns the array that it just read
            node._numbers, node._exposed = conformed(array, node, ".data"), False

    @property
    def grad(self) -> np.ndarray:
        """The gradient that `backward` left here. Can be assigned, or changed; None clears it."""
        unrepeatable("Reading .grad")
        node = latest(self)
        if node._grad is None or not node._grad_exposed:
            fresh = np.zeros(node.shape, node.dtype) if node._grad is None else node._grad.copy("K")
            node._grad, node._grad_exposed = fresh, True
        return node._grad

    @grad.setter
    def grad(self, array: object) -> None:
        unrepeatable("Assigning .grad")
        node = latest(self)
        if array is not node._grad:
            node._grad = None if array is None else conformed(array, node, ".grad")

    def __getitem__(self, key: object) -> Any:
        whole, link = key if type(key) is tuple else (key,), self._link
        if (
            len(whole) == len(self.shape)
            and (not link or link.is_unwritten())
            and current().ordinary
        ):
            for part in whole:
                if type(part) is not int:
                    break
            else:  # one element is a short Value, so that a loop over elements is scalar code
                return short("index", self._numbers.item(whole), self, 1.0, whole, None)
        return super().__getitem__(key)
