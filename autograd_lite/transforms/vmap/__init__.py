"""`vmap`: a loop over an axis, done for all rows at once where that gives the same.

rows (the arguments, and the loop) -> mapping (when one trace can stand for every row) ->
evaluation, with steps for one operation.
"""

from .mapping import vmap

__all__ = ["vmap"]
