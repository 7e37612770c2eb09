"""Operations that few programs use. They are loaded on demand, to keep the import quick."""

from . import choosing, histograms, polynomials, special  # noqa: F401
from .linalg import tensors  # noqa: F401
