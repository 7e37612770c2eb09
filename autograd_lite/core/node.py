"""A node is some numbers, and a record of the call that computed them."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from .modes import current
from .registry import FUNCTIONS

# Operands exist before their results, so the order of creation is a topological order.
tick = itertools.count(1).__next__

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = np.ndarray  # in operations and their rules, a node may stand in for it

# Where a node with no operands came from: the user, a transform, no_grad, or np.zeros(like=...).
Leaf = enum.Enum("Leaf", ["GIVEN", "ARGUMENT", "UNRECORDED", "CONSTANT", "BUFFER"])

# A node's `_role`. Inside a transform, a result is a proxy unless a REAL node went into it.
# A STRONG proxy stands for a NumPy scalar, which can widen an array as a Python number cannot.
REAL, PROXY, STRONG = 1, 2, 4


@dataclass(slots=True, eq=False)
class Call:
    """One application of a primitive, with the numbers as they were when it ran."""

    primitive: Any
    operands: tuple[Any, ...]  # nodes and constants
    inputs: Sequence[Any]  # their numbers
    params: dict[str, Any]  # what is never differentiated, such as an axis
    out: Any
    line: str | None = None  # the user's line, where something may have to name it


class Node:
    """What Value and Tensor share."""

    __slots__ = (
        *("_numbers", "_grad", "_call", "_serial", "_leaf", "_label", "scope", "__weakref__"),
        *("op", "_a", "_b", "_da", "_db", "_sum", "_mark", "_assigned"),  # a Value's
    )

    def _become_leaf(self, numbers: object, kind: Leaf, label: str = "") -> None:
        self._numbers: Any = numbers  # a float or an ndarray
        self._grad: Any = None  # the same, or None for zero
        self._call: Call | None = None  # None on a leaf, and on a short Value
        self._leaf, self._label = kind, label
        self._serial, self.scope = tick(), current().scope  # a scope groups nodes in pictures
        if TYPE_CHECKING:  # Value and Tensor supply these
            self._link: Any  # on a view or a written Tensor, the way to its current version
            self._exposed: bool  # whether the user holds `_numbers`, and may write to it
            self._role: int
            self.op: str | None
            self.label: str
            self.shape: Shape
            self.dtype: np.dtype
            self.ndim = self.size = self._assigned = cast(int, ...)
            self.data = self.grad = self._sum = self._mark = cast(Any, ...)
            self._a = self._b = self._da = self._db = cast(Any, ...)

    @property
    def _operands(self) -> tuple[Any, ...]:
        """What the operation was applied to, in order: nodes and constants."""
        if self._call is not None:
            return self._call.operands
        if self._a is None:
            return ()
        return (self._a,) if self._b is None or self.op == "index" else (self._a, self._b)

    def backward(self, gradient: object = None, **unknown: object) -> None:
        """Add this node's gradient into each leaf's `.grad`, and overwrite every other node's.

        A Tensor with several elements needs `gradient`, the weight of each element.

        >>> a = ag.Value(3.0)
        >>> (a * a).backward()
        >>> a.grad
        6.0
        """
        FUNCTIONS[Node.backward](self, gradient, **unknown)


def latest(x: Any) -> Any:
    """`x`; but for an array that was written into, the node of what it holds now."""
    return x._link.latest(x) if isinstance(x, Node) and x._link is not None else x


def data_of(x: object) -> Any:
    """The numbers in a node, an array or a number, uncopied. For reading only."""
    x = latest(x)
    return x._numbers if isinstance(x, Node) else x


def shape_of(x: object) -> Shape:
    """The shape of a node, an array or a number. Several times faster than np.shape."""
    return getattr(x, "shape", ())
