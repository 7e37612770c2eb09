"""The ufuncs of `scipy.special`. They are registered by name, so SciPy loads only when one runs."""

from . import bessel, elementary, errors, gamma, incomplete  # noqa: F401
