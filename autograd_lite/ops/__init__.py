"""The operations, one file per family. Importing a file registers its operations."""

from importlib import import_module

from ..core.support.registry import ON_DEMAND
from . import (  # noqa: F401
    activations,
    arithmetic,
    cumulative,
    differences,
    einsum,
    elementwise,
    formulas,
    gathering,
    indexing,
    joining,
    linalg,
    padding,
    piecewise,
    products,
    queries,
    reductions,
    rounding,
    sequences,
    shapes,
    sorting,
    statistics,
    trigonometric,
    ufunc_methods,
)

ON_DEMAND.append(lambda: import_module(".seldom", __name__))
