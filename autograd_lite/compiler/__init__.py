"""`compile` and `scan`: running a traced function as a program.

cache.py decides when to trace, attempt.py traces and checks, program.py connects the result to the
user's graph, and executable.py chooses between NumPy source, kernels and the machine.
docs/architecture.md describes each file.
"""

from .cache import CompiledIfRepeated, compile, identity_of
from .scan import scan

__all__ = ["CompiledIfRepeated", "compile", "identity_of", "scan"]
