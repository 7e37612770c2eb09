"""Models, their derivatives and their training, after chapter 5 of Bishop's PRML.

>>> x = np.linspace(-1, 1, 20)
>>> net = ag.nn.MLP([1, 4, 1], seed=0)
>>> result = ag.nn.fit(net, x, np.sin(3 * x), weight_decay=1e-4)
>>> result.converged, result.error < 1e-3
(True, True)
"""

from . import scalar
from .curvature import error_hessian
from .invariances import augment, standardise, translate, warp
from .jacobians import backprop, input_jacobian, propagate_errors, weight_jacobian
from .layers import Conv2D, Dense, Pool2D
from .losses import error, sum_of_squares
from .models import Model
from .networks import MLP, Network
from .optimisers import Adam, GradientDescent
from .quadratic import quadratic_model
from .storage import load, save
from .training import ConvergenceWarning, fit

__all__ = [
    "MLP",
    "Adam",
    "Conv2D",
    "ConvergenceWarning",
    "Dense",
    "GradientDescent",
    "Model",
    "Network",
    "Pool2D",
    "augment",
    "backprop",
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
