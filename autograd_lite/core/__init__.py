"""The graph and its backward pass.

The reader's path is node, value, tensor, primitive, graph, sweep, scalar_sweep and backward.
"""

from . import backward, closures  # noqa: F401 (they complete Node and Value)
