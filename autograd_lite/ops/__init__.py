"""The operations, one file per family. Importing a file registers its operations."""

from . import (  # noqa: F401
    activations,
    arithmetic,
    elementwise,
    indexing,
    joining,
    piecewise,
    products,
    queries,
    reductions,
    shapes,
)
