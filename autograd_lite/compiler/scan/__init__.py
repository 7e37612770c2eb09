"""`scan`: a loop whose step is traced once. Even an eager `scan` is compiled.

scanning.py runs the user's loop and decides whether one trace covers every iteration. plan.py turns
the trace into a loop body. operation.py makes the loop one node, and pullback.py gives its
derivative. loop.py runs it on numbers, with native.py where possible.
"""

from .scanning import scan

__all__ = ["scan"]
