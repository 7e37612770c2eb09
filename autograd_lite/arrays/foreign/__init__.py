"""Nodes that act like *foreign* arrays: pandas' Series and data frames, and masked arrays."""

from . import dispatch  # noqa: F401 (it gives ForeignTensor its behaviour)
from .wrappers import (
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
