"""`scan`: a loop whose step is traced once. It is here because even an eager one is compiled.

scanning (the user's loop, and when one trace can stand for every turn) -> plan (the body) ->
operation (the loop as one node) with pullback -> loop (how it runs on numbers) -> native.
"""

from .scanning import scan

__all__ = ["scan"]
