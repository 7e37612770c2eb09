"""Nodes that stand for a Series, a data frame or a masked array, and act as one."""

from . import surface  # noqa: F401 (it gives Shadowed its behaviour)
from .shadows import (
    Labelled,
    Labels,
    around,
    as_tensors,
    dressed_as,
    is_labelled,
    numbers_in,
    template_of,
)

__all__ = [
    "Labelled",
    "Labels",
    "around",
    "as_tensors",
    "dressed_as",
    "is_labelled",
    "numbers_in",
    "template_of",
]
