"""The computation graph and its backward pass.

Read door.py, node.py, value.py, tensor.py, primitive.py, graph.py and backward.py, in that order.
They handle the ordinary case. The subfolders handle the special cases, and are reached through
door.py.
"""

from . import backward  # noqa: F401 (these imports complete Node and fill in door.py)
from .detours import calls, elements, leaves, replay, scalars  # noqa: F401
from .interface import micrograd  # noqa: F401
from .nans import masked_backward  # noqa: F401
