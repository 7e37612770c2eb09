"""The operations that are loaded on demand."""

from . import choosing, histograms, polynomials, special  # noqa: F401
from .linalg import tensors  # noqa: F401
