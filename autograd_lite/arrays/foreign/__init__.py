"""Nodes that stand for a Series, a data frame or a masked array, and act as one."""

from . import dispatch  # noqa: F401 (it gives ForeignTensor its behaviour)
from .wrappers import (
    Labelled,
    Labels,
    around,
    dressed_as,
    is_labelled,
    numbers_in,
    template_of,
)

__all__ = [
    "Labelled",
    "Labels",
    "around",
    "dressed_as",
    "is_labelled",
    "numbers_in",
    "template_of",
]
