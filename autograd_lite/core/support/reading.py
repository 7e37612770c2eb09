"""Reading any node or plain number, and the marks that say where a node came from."""

from __future__ import annotations

from typing import Any

from ..node import Node

# A node's `_role`. Inside a transform, a result is a proxy unless a REAL node went into it.
# A STRONG proxy stands for a NumPy scalar, which can widen an array as a Python number cannot.
REAL, PROXY, STRONG = 1, 2, 4


class Leaf:
    """A node's `_leaf`: where one with no operands came from."""

    GIVEN = None  # from the user
    ARGUMENT = "a transform's argument"
    UNRECORDED = "computed under no_grad"
    CONSTANT = "a constant"
    BUFFER = "an array made to be written into"


def latest(x: Any) -> Any:
    """`x`; but for an array that was written into, the node of what it holds now."""
    return x._link.latest(x) if isinstance(x, Node) and x._link is not None else x


def data_of(x: object) -> Any:
    """The numbers in a node, an array or a number, uncopied. For reading only."""
    x = latest(x)
    return x._numbers if isinstance(x, Node) else x


def shape_of(x: object) -> tuple[int, ...]:
    """The shape of a node, an array or a number. Several times faster than np.shape."""
    return getattr(x, "shape", ())
