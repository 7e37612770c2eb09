"""Error bars for regression: the Laplace approximation and the evidence (Bishop's section 5.7)."""

from .approximation import laplace
from .evidence import fit
from .posterior import Posterior, load
from .prediction import Prediction

__all__ = ["Posterior", "Prediction", "fit", "laplace", "load"]
