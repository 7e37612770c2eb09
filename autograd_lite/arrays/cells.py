"""An array with no axes that can be written into, as `np.array(x)` and `np.zeros_like(x)` make."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.callers import passing_for
from ..core.methods import Methods
from ..core.modes import current
from ..core.node import PROXY, Leaf, Node, latest, shape_of
from ..core.operands import as_operand
from ..core.primitive import new_node
from ..core.value import Value
from ..ops.shapes import astype, broadcast, fixed, with_shape


class _Contents:
    """A Cell's `_link`, which leads to the node that it holds now."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def latest(self, cell: Cell) -> Node:
        return self.node

    def is_plain(self) -> bool:
        return False

    is_unwritten = is_plain


def index_scalar(x: Any, key: object) -> Any:
    """`x[key]` for a scalar, as NumPy's scalars allow: `x[None]`, `x[()]`, or `x[mask]`."""
    return broadcast(x, shape=np.shape(np.zeros(())[fixed(key)]))


def _in_place(combine: Callable[..., object]) -> Any:
    def method(cell: Cell, other: object) -> object:
        if shape_of(result := combine(cell, other)):
            return result
        cell[...] = result
        return cell

    return method


def _comparison(ufunc: np.ufunc) -> Any:
    """It gives NumPy's bool, whose `~` is logical."""
    return lambda cell, other: NotImplemented if other is None else ufunc(latest(cell), other)


class Cell(Value):
    """It is never an operand itself: like a written Tensor, it forwards to its newest node."""

    __slots__ = ("_link",)
    _link: Any
    __class__ = passing_for(lambda cell: np.ndarray)
    _role, plain, __iter__ = PROXY, np.float64, None
    # Value's own versions of these would read the cell, and not what it holds.
    __neg__, __array_ufunc__, relu = Methods.__neg__, Methods.__array_ufunc__, Methods.relu
    exp, log, sqrt, tanh = Methods.exp, Methods.log, Methods.sqrt, Methods.tanh
    sin, cos = Methods.sin, Methods.cos
    __iadd__, __isub__ = _in_place(operator.add), _in_place(operator.sub)
    __imul__, __itruediv__ = _in_place(operator.mul), _in_place(operator.truediv)
    __ifloordiv__, __imod__ = _in_place(operator.floordiv), _in_place(operator.mod)
    __ipow__ = _in_place(operator.pow)
    __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (np.less, np.less_equal, np.greater, np.greater_equal)
    )
    __eq__, __ne__ = _comparison(np.equal), _comparison(np.not_equal)
    __hash__ = object.__hash__
    data = property(lambda cell: latest(cell).data)

    def __getitem__(self, key: object) -> Any:
        return index_scalar(latest(self), key)

    def __setitem__(self, key: object, value: object) -> None:
        if np.size(self[key]):
            number = astype(with_shape(latest(as_operand(value)), ()), float)
            self._link.node = number if isinstance(number, Node) else new_node(number)

    def __repr__(self) -> str:
        return repr(latest(self))


def as_cell(x: Any) -> Any:
    """A new float64 with no axes, able to be written into if a transform is running."""
    if current().transform is None or shape_of(x) or x.dtype != float:
        return x
    cell = Node.__new__(Cell)
    cell._become_leaf(np.zeros(()), Leaf.BUFFER)  # an array keeps it off Value's short path
    cell._link = _Contents(x if isinstance(x, Node) else new_node(x))
    return cell
