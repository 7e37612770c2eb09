"""Compiling is replaying the graph.

cache (when to trace) -> attempt -> program -> executable, which runs NumPy source around kernels
and the machine. docs/architecture.md lists the files in order.
"""

from .cache import compile
from .scan import scan

__all__ = ["compile", "scan"]
