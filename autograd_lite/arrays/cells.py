"""A writable array with no axes, such as `np.array(x)` or `np.zeros_like(x)` makes of a scalar."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.interface.methods import Methods
from ..core.node import Node
from ..core.support.callers import passing_for
from ..core.support.modes import current
from ..core.support.operands import as_operand
from ..core.support.reading import PROXY, Leaf, latest, shape_of
from ..core.value import Value, add_any, multiply_any
from ..ops.shapes import astype, broadcast, fixed, with_shape
from .memory import Link, as_node


@dataclass(eq=False)
class _Contents(Link):
    """A Cell's `_link`, which leads to the node that it holds now."""

    node: Node

    def latest(self, cell: Cell) -> Node:
        return self.node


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
    """Make a comparison that returns NumPy's bool, for which `~` means "not"."""
    return lambda cell, other: NotImplemented if other is None else ufunc(latest(cell), other)


class Cell(Value):
    """A writable scalar. Like a written Tensor, it passes every use on to its newest node."""

    __slots__ = ("_link",)
    _link: Any
    __class__ = passing_for(lambda cell: np.ndarray)
    _role, plain, __iter__ = PROXY, np.float64, None
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(
        _comparison, (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
    )
    __add__, __mul__ = add_any, multiply_any
    __hash__ = object.__hash__
    data = property(lambda cell: latest(cell).data)

    def __getitem__(self, key: object) -> Any:
        return index_scalar(latest(self), key)

    def __setitem__(self, key: object, value: object) -> None:
        if np.size(self[key]):
            number = with_shape(latest(as_operand(value)), ())
            self._link.node = as_node(astype(number, float))

    def __repr__(self) -> str:
        return repr(latest(self))


# Value's own versions of these would read the cell, and not what it holds.
for _name in ("__neg__", "__array_ufunc__", "relu", "exp", "log", "sqrt", "tanh", "sin", "cos"):
    setattr(Cell, _name, getattr(Methods, _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Cell, f"__i{_name}__", _in_place(getattr(operator, _name)))


def as_cell(x: Any) -> Any:
    """Wrap a new float64 scalar in a Cell if a transform is running. Leave anything else alone."""
    if current().transform is None or shape_of(x) or x.dtype != float:
        return x
    cell = Cell.__new__(Cell)
    cell._become_leaf(np.zeros(()), Leaf.BUFFER)  # with an array here, Value's fast path is skipped
    cell._link = _Contents(as_node(x))
    return cell
