"""The ufuncs of `scipy.special`. They load on demand, and SciPy only when one of them runs."""

from . import bessel, elementary, errors, gamma, incomplete, student  # noqa: F401
