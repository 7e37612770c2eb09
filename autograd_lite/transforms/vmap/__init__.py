"""`vmap`: a loop over an axis, done for all rows at once where that gives the same.

`rows` splits the arguments and joins the results. `mapping` decides whether one trace is valid for
every row. `evaluation` then runs it on all rows, with the batching rules in `steps`.
"""

from .mapping import vmap

__all__ = ["vmap"]
