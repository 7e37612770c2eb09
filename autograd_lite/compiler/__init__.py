"""Compiling is replaying the graph.

cache (when to trace) -> tracing -> tape and simplify -> source, with machine for scalar work.
"""

from .cache import compile

__all__ = ["compile"]
