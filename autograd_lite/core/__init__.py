"""The graph and its backward pass.

Read in this order: node, value, tensor, primitive, graph, sweep, backward.
"""

from . import backward, closures, guards  # noqa: F401 (they register what Node's methods call)
