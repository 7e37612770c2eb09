"""The graph and its backward pass.

To read it, take door, node, value, tensor, primitive, graph and backward, in that order. Whatever
is unusual leaves them through the door, for the folders below.
"""

from . import backward  # noqa: F401 (these complete Node, and open the door)
from .detours import calls, elements, leaves, replay, scalars  # noqa: F401
from .interface import micrograd  # noqa: F401
from .nans import masked_backward  # noqa: F401
