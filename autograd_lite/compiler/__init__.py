"""Compiling is replaying the graph.

cache (when to trace) -> attempt -> program -> executable, which runs NumPy source, with the
machine for scalars and small arrays. docs/architecture.md lists the files in order.
"""

from .cache import compile

__all__ = ["compile"]
