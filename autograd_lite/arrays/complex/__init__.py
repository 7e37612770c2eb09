"""Complex numbers as pairs of real nodes, so that the rest of the engine need not know of them.

This package is loaded when a node first meets a complex number.
"""

from ...ops import seldom  # noqa: F401
from ...ops.polynomials import ALSO_COMPLEX
from . import (  # noqa: F401
    elementary,
    faddeeva,
    fourier,
    labelled,
    linear,
    matrices,
    products,
    spectra,
)
from .pairs import COMPLEX

COMPLEX.update(ALSO_COMPLEX)
