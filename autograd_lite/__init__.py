"""Automatic differentiation that you can read in an evening and trust with real work.

>>> a = ag.Value(2.0)
>>> (a * a + 1).backward()
>>> a.grad
4.0
"""

import typing as _typing
from importlib import import_module as _import_module

from . import arrays as _arrays  # noqa: F401 (these two register the operations)
from . import ops as _ops  # noqa: F401
from . import stored as _stored
from .core.detours.nodes import stop_gradient
from .core.support.modes import detect_nan, no_grad, scope
from .core.tensor import Tensor
from .core.value import Value
from .ops.activations import log_softmax, logsumexp, relu, sigmoid, softmax, softplus
from .transforms.checking import GradientError
from .transforms.checkpointing import checkpoint
from .transforms.custom import primitive
from .transforms.derivatives import grad, hvp, jvp, value_and_grad, vjp
from .transforms.jacobians import hessian, jacobian

if _typing.TYPE_CHECKING:
    from . import bayes, nn, testing, viz
    from .adoption import adopt
    from .compiler import compile, scan
    from .transforms.vmap import vmap
    from .viz import draw

__version__ = "0.2.0"
__all__ = [
    "GradientError",
    "Tensor",
    "Value",
    "adopt",
    "bayes",
    "checkpoint",
    "compile",
    "detect_nan",
    "draw",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "log_softmax",
    "logsumexp",
    "nn",
    "no_grad",
    "primitive",
    "relu",
    "scan",
    "scope",
    "sigmoid",
    "softmax",
    "softplus",
    "stop_gradient",
    "testing",
    "value_and_grad",
    "viz",
    "vjp",
    "vmap",
]

_HOMES = {
    "adopt": "adoption",
    "compile": "compiler",
    "draw": "viz",
    "scan": "compiler",
    "vmap": "transforms.vmap",
}


_stored.publish(__name__)
_stored.open_released_names()

if not _typing.TYPE_CHECKING:  # or a misspelt name would pass the type checker

    def __getattr__(name: str) -> object:
        """Load the larger parts on first use, which keeps the import quick."""
        if name not in __all__:
            numpy_has = name[0] != "_" and name in vars(_import_module("numpy"))
            ours = f"ag.{name.title()}" if name.title() in __all__ else numpy_has and f"np.{name}"
            advice = f". Write {ours}." if ours else ""
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice}")
        module = _import_module(f".{_HOMES.get(name, name)}", __name__)
        globals()[name] = getattr(module, name) if name in _HOMES else module
        _stored.publish(__name__)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
