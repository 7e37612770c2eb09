"""The array node."""

from __future__ import annotations

from typing import Any, Never

from .beginnings import check_leaf_arguments, traced_input
from .element import Element
from .kinds import ArrayMethods
from .modes import current
from .node import Leaf, Node
from .operands import as_floats
from .value import Value, new_short


class Tensor(ArrayMethods[Value, Element]):
    """An array to differentiate with respect to, or one computed from such arrays.

    The data is copied. float32 stays float32, and other real types become float64. Data with no
    axes gives a Value.

    >>> W = ag.Tensor([[1, 2], [3, 4]], label="W")
    >>> np.sum(W**2).backward()
    >>> W.grad
    array([[2., 4.],
           [6., 8.]])
    """

    __slots__ = ("_exposed", "_link", "_shown", "shape")
    _a = _b = _da = _db = None

    def __new__(cls, data: object, label: str = "", **no: Never) -> Tensor:
        check_leaf_arguments("Tensor", data, label, no)
        if isinstance(data, Node) and current().trace is not None:
            return traced_input(Tensor, data, label) if data.shape else Value(data, label=label)  # type: ignore[return-value]
        array = as_floats(data, "A Tensor")
        leaf: Any = Node.__new__(cls if array.ndim else Value)
        leaf._become_leaf(array if array.ndim else float(array), Leaf.GIVEN, label)
        return leaf

    def __init__(self, data: object, label: str = "") -> None:
        """`__new__` has done the work; this lets a subclass call `super().__init__`."""

    def _become_leaf(self, numbers: Any, kind: Leaf, label: str = "") -> None:
        Node._become_leaf(self, numbers, kind, label)
        self.shape, self._link, self._exposed = numbers.shape, None, False

    def __getitem__(self, key: object) -> Any:
        whole, link = key if type(key) is tuple else (key,), self._link
        unwritten = link is None or link.is_unwritten()
        if len(whole) == len(self.shape) and unwritten and current().ordinary:
            for part in whole:
                if type(part) is not int:
                    break
            else:  # one element is a short Value, with its index in `_b`, so that loops are quick
                number = self._numbers[whole]
                return new_short(type(number), "index", float(number), self, None, whole, None)
        return super().__getitem__(key)
