"""A node of the graph holds some numbers, and a record of how they were computed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from .support.registry import FUNCTIONS

# Each node takes the next serial number, or *tick*. Operands exist before their results, so
# sorting by tick gives a topological order.
ticks = itertools.count(1)
tick = ticks.__next__


class Call:
    """One application of a primitive: `out = primitive.forward(*inputs, **params)`."""

    __slots__ = ("inputs", "line", "operands", "out", "params", "primitive", "slopes")

    def __init__(
        self,
        primitive: Any,
        operands: tuple[Any, ...],
        inputs: Sequence[Any],
        params: dict[str, Any],
        out: Any,
        line: str | None = None,
    ) -> None:
        self.primitive = primitive
        self.operands = operands  # nodes and constants
        self.inputs = inputs  # their numbers at the time of the call
        self.params = params  # options that are never differentiated, such as an axis
        self.out = out
        self.slopes = None  # for the door: a cached Call that holds the local derivatives
        self.line = line  # for the door: the user's line that made the call


class Node:
    """The base of Value and Tensor. Users read `_numbers` as `.data`, and `_grad` as `.grad`."""

    __slots__ = (  # noqa: RUF023
        "_numbers",  # a float or an ndarray
        "_grad",  # the gradient, or None for zero
        "_call",  # the Call that computed it, or None
        "_serial",  # its tick
        "_leaf",  # for the door: where a leaf came from, or None if the user made it
        "_label",  # its name in pictures
        "scope",  # its group in pictures
        "__weakref__",
    )

    @property
    def _operands(self) -> tuple[Any, ...]:
        """The nodes and constants that it was computed from. A leaf has none."""
        return () if self._call is None else self._call.operands

    def backward(self, gradient: object = None, **unknown: object) -> None:
        """Compute the gradient of this node with respect to every node that it depends on.

        Each leaf's gradient is added to its `.grad`. The `.grad` of every other node is
        overwritten. A Tensor with several elements needs `gradient`, which gives the weight of each
        element.

        >>> a = ag.Value(3.0)
        >>> (a * a).backward()
        >>> a.grad
        6.0
        """
        FUNCTIONS[Node.backward](self, gradient, **unknown)  # see backward.py
