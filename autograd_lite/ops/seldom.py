"""The operations that are loaded on demand."""

from . import choosing, histograms, polynomials  # noqa: F401
from .linalg import tensors  # noqa: F401
