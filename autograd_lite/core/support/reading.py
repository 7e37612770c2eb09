"""Reading any node or plain number, and the marks that say where a node came from."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..node import Node

# The flags in a node's `_role`. A REAL node is a Value or Tensor of the user's, and a PROXY stands
# for plain numbers. Inside a transform, a result is a proxy unless one of its operands is REAL.
# A STRONG proxy stands for a NumPy scalar, which can widen an array as a Python number cannot.
REAL, PROXY, STRONG = 1, 2, 4


class Leaf:
    """The values of a node's `_leaf`, which says where a node with no operands came from."""

    GIVEN = None  # from the user
    ARGUMENT = "a transform's argument"
    UNRECORDED = "computed under no_grad"
    CONSTANT = "a constant"
    BUFFER = "an array made to be written into"


class ElementOf(NamedTuple):
    """The `_leaf` of the scalar `array[key]`, if `+=` on it writes into the array."""

    array: Any
    key: object


def latest(x: Any) -> Any:
    """Return `x`, or for an array that was written into, the node of its current contents."""
    return x._link.latest(x) if isinstance(x, Node) and x._link is not None else x


def data_of(x: object) -> Any:
    """Return the numbers in a node, an array or a number. They are not copied: only read them."""
    x = latest(x)
    return x._numbers if isinstance(x, Node) else x


def shape_of(x: object) -> tuple[int, ...]:
    """The shape of a node, an array or a number. Several times faster than np.shape."""
    return getattr(x, "shape", ())
