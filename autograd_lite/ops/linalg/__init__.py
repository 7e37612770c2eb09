"""`np.linalg`. Every function takes a stack of matrices wherever NumPy's does."""

from . import determinants, factors, least_squares, norms, solving, spectra  # noqa: F401
