"""Error bars for regression, classes and counts: Laplace's approximation and the evidence (5.7)."""

from ..stored import publish as _publish
from .approximation import laplace
from .evidence import fit
from .likelihood import maximum_likelihood
from .posterior import Posterior, load
from .prediction import Prediction

__all__ = ["Posterior", "Prediction", "fit", "laplace", "load", "maximum_likelihood"]

_publish(__name__)
