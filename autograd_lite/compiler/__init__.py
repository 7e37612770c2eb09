"""Compiling is replaying the graph.

cache (when to trace) -> attempt -> program -> executable, which runs NumPy source around kernels
and the machine. docs/architecture.md lists the files in order.
"""

from .cache import CompiledIfRepeated, compile, identity_of
from .scan import scan

__all__ = ["CompiledIfRepeated", "compile", "identity_of", "scan"]
