"""A node is some numbers, and a record of how they were computed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from .support.registry import FUNCTIONS

# Each node takes the next number. Operands exist before their results, so these order the graph.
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
        self.inputs = inputs  # their numbers, as they were
        self.params = params  # what is never differentiated, such as an axis
        self.out = out
        self.slopes = None  # for the door: a quicker Call, once one has been worked out
        self.line = line  # for the door: where the user's code made it


class Node:
    """What Value and Tensor share. Users read `_numbers` as `.data`, and `_grad` as `.grad`."""

    __slots__ = (  # noqa: RUF023
        "_numbers",  # a float or an ndarray
        "_grad",  # the same, or None for zero
        "_call",  # the Call that computed it, or None
        "_serial",  # its tick
        "_leaf",  # for the door: a note on a leaf that the user did not make
        "_label",  # its name in pictures
        "scope",  # its group in pictures
        "__weakref__",
    )

    @property
    def _operands(self) -> tuple[Any, ...]:
        """The nodes and constants that it was computed from. A leaf has none."""
        return () if self._call is None else self._call.operands

    def backward(self, gradient: object = None, **unknown: object) -> None:
        """Add this node's gradient into each leaf's `.grad`, and overwrite every other node's.

        A Tensor with several elements needs `gradient`, the weight of each element.

        >>> a = ag.Value(3.0)
        >>> (a * a).backward()
        >>> a.grad
        6.0
        """
        FUNCTIONS[Node.backward](self, gradient, **unknown)  # in backward.py, which imports us
