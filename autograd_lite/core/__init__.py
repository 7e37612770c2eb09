"""The graph and its backward pass.

The reader's path is node, value, tensor, primitive, graph, sweep, scalar_sweep and backward.
"""

from ..released import keep_old_paths
from . import backward, closures  # noqa: F401 (they complete Node and Value)

keep_old_paths(__name__)
