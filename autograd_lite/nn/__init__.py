"""Models, their derivatives and their training, after chapter 5 of Bishop's PRML.

>>> x = np.linspace(-1, 1, 20)
>>> net = ag.nn.MLP([1, 4, 1], seed=0)
>>> result = ag.nn.fit(net, x, np.sin(3 * x), weight_decay=1e-4)
>>> result.converged, result.error < 1e-3
(True, True)
"""

from ..advice import advice as _advice
from ..stored import publish as _publish
from . import scalar
from .derivatives.curvature import error_hessian
from .derivatives.jacobians import backprop, input_jacobian, propagate_errors, weight_jacobian
from .derivatives.quadratic import quadratic_model
from .errors import error
from .fitting.training import ConvergenceWarning, fit
from .invariances import augment, standardise, translate, warp
from .layers import Conv2D, Dense, Pool2D
from .loss_functions import Huber, cross_entropy, sum_of_squares
from .mixtures import Mixture
from .models import Model
from .networks import MLP, Network
from .optimisers import Adam, GradientDescent
from .storage import load, save

__all__ = [
    "MLP",
    "Adam",
    "Conv2D",
    "ConvergenceWarning",
    "Dense",
    "GradientDescent",
    "Huber",
    "Mixture",
    "Model",
    "Network",
    "Pool2D",
    "augment",
    "backprop",
    "cross_entropy",
    "error",
    "error_hessian",
    "fit",
    "input_jacobian",
    "load",
    "propagate_errors",
    "quadratic_model",
    "save",
    "scalar",
    "standardise",
    "sum_of_squares",
    "translate",
    "warp",
    "weight_jacobian",
]

_publish(__name__)


def __getattr__(name: str) -> object:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}. {_advice(name, __all__)}")
