"""The operations, one file per family. Importing a file registers its operations."""

from . import (  # noqa: F401
    activations,
    arithmetic,
    einsum,
    elementwise,
    gathering,
    indexing,
    joining,
    padding,
    piecewise,
    products,
    queries,
    reductions,
    sequences,
    shapes,
)
