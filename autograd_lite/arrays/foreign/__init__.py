"""Nodes that stand for a Series, a data frame, an np.matrix or a masked array, and act as one."""

from . import surface  # noqa: F401 (it gives Shadowed its behaviour)
from .shadows import Labels, Unfollowed, as_tensors, dressed_as, numbers_in, template_of

__all__ = ["Labels", "Unfollowed", "as_tensors", "dressed_as", "numbers_in", "template_of"]
