"""Suggestions for error messages, when a user writes another library's name or a misspelt one."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import TYPE_CHECKING, ClassVar, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Our names, each with what other libraries call the same thing.
_SYNONYMS = {
    "learning_rate": ["lr", "rate", "eta", "step_size", "learning_rate_init"],
    "epsilon": ["eps"],
    "betas": ["beta1", "beta2", "momentum"],
    "parameters": ["params", "named_parameters"],
    "max_steps": ["epochs", "max_iter", "maxiter", "steps", "iterations"],
    "method": ["optimizer", "optimiser", "solver"],
    "tolerance": ["tol"],
    "progress": ["verbose"],
    "seed": ["random_state"],
    "weight_decay": ["alpha", "l2"],
    "validation": ["validation_data"],
    "weights": ["w", "state_dict", "load_state_dict", "p0"],
    "loss": ["criterion"],
    "sigma": ["yerr", "y_err", "errors"],
    "covariance": ["cov"],
    "missing": ["nan_policy"],
    "W": ["weight", "weights", "w"],
    "units": ["out_features"],
    "channels": ["out_channels"],
    "size": ["kernel_size"],
    "Dense": ["Linear"],
    "Network": ["Sequential"],
    "Model": ["Module"],
    "GradientDescent": ["SGD"],
    "Pool2D": ["MaxPool2d", "AvgPool2d"],
    "sum_of_squares": ["MSELoss", "mse_loss"],
    "cross_entropy": ["CrossEntropyLoss", "BCEWithLogitsLoss"],
    "Huber": ["HuberLoss", "SmoothL1Loss"],
}
# Keywords, and attributes of models and optimisers, that have no equivalent here.
_ADVICE = {
    **dict.fromkeys(
        ["x_sigma", "sigma_x", "xerr", "x_err", "xsigma", "sx"],
        "Errors in x are not modelled: sigma is for the targets. If they are small, fit once, and "
        "again with sigma=np.hypot(y_errors, nn.propagate_errors(model, x, x_errors)).",
    ),
    "dim": "Write axis.",
    "dims": "Write axes.",
    "keepdim": "Write keepdims.",
    "unbiased": "Write ddof=1 for True, and ddof=0 for False.",
    "requires_grad": "Every Value and Tensor gets a gradient; plain arrays are the constants. "
    "To freeze a parameter, leave it out of the optimiser's list.",
    "retain_graph": "The graph is always kept, so call backward() without it.",
    "create_graph": "For a gradient that can be differentiated again, use ag.grad.",
    "start_dim": "Write x.reshape(len(x), -1).",
    "dtype": "To choose the precision, convert first: np.asarray(data, dtype), or x.astype(dtype).",
    "forward": "Call the model itself: model(X).",
    "predict_proba": "A classifier's predict gives the probabilities.",
    "fit": "Write nn.fit(model, X, t).",
    "param_groups": "Write .parameters, or set .learning_rate.",
    "weight_decay": "Add it to the loss, or use nn.fit(..., weight_decay=...).",
    "Parameter": "Every ag.Tensor can be a parameter.",
    **dict.fromkeys(["train", "eval", "training"], "A model has no modes: leave this out."),
    **dict.fromkeys(["to", "cpu", "cuda", "device"], "Everything runs on the CPU: leave this out."),
    **dict.fromkeys(["ReLU", "Tanh", "Sigmoid"], "Give a layer activation='relu', and so on."),
}
_ADVICE["requires_grad_"] = _ADVICE["requires_grad"]
NODE_ATTRIBUTES = {
    "detach": "Write ag.stop_gradient(x).",
    "view": "Write x.reshape(...).",
    "clone": "Write x.copy().",
    "numpy": "Write x.data.",
    "tolist": "Write list(x) to keep the gradient, or x.data.tolist() for plain numbers.",
    "view_as": "Write x.reshape(y.shape).",
    "is_integer": "Write x == np.floor(x).",
    "square": "Write x ** 2.",
    **dict.fromkeys(["split", "chunk"], "Write np.array_split(x, count, axis)."),
    "unsqueeze": "Write np.expand_dims(x, axis).",
    "permute": "Write x.transpose(...).",
    "expand": "Write np.broadcast_to(x, shape).",
    "t": "Write x.T.",
    "dim": "Write x.ndim.",
    "numel": "Write x.size.",
    "abs": "Write abs(x).",
    "pow": "Write x ** y.",
    "clamp": "Write x.clip(low, high).",
    "norm": "Write np.linalg.norm(x).",
    "softmax": "Write ag.softmax(x, axis).",
    "log_softmax": "Write ag.log_softmax(x, axis).",
    "logsumexp": "Write ag.logsumexp(x, axis).",
    "masked_fill": "Write np.where(mask, value, x).",
    "gather": "Write np.take_along_axis(x, indices, axis).",
    "zero_": "Write x.zero_grad() for the gradient, or x.data[...] = 0.",
    "grad_fn": "Write x.op, and x.parents.",
    "is_leaf": "Write `x.op is None`.",
    "retain_grad": "Every node keeps its .grad, so leave this out.",
    **dict.fromkeys(["mm", "matmul", "bmm"], "Write x @ y."),
    **dict.fromkeys(["add_", "sub_", "mul_", "div_"], "Write x.data += step, and so on."),
    **dict.fromkeys(["float", "double", "to"], "Write x.astype(np.float32) or x.astype(float)."),
    **dict.fromkeys(["requires_grad", "requires_grad_"], _ADVICE["requires_grad"]),
    **dict.fromkeys(["cpu", "cuda", "contiguous"], "Leave this out: it has no meaning here."),
}


def advice(name: str, known: Collection[str]) -> str:
    """Suggest what to write in place of `name`, given the valid names. It is empty if unsure."""
    meant = [ours for ours in known if name in _SYNONYMS.get(ours, ())]
    if not meant and name in _ADVICE:
        return _ADVICE[name]
    meant = meant or difflib.get_close_matches(name, known, 1, 0.8)
    return f"Write {meant[0]}." if meant else ""


def advice_on(unknown: Iterable[str], known: Collection[str] = ()) -> str:
    """Join the suggestions for several unknown names."""
    return " ".join(filter(None, (advice(name, known) for name in unknown)))


def advising(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function so that the error for an unknown keyword suggests the right one."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: P.args, **options: P.kwargs) -> R:
        for name in options.keys() - known.keys():
            raise TypeError(
                f"{function.__qualname__.removesuffix('.__init__')}() got an unexpected keyword "
                f"argument {name!r}. {advice(name, known)}".rstrip()
            )
        return function(*args, **options)

    return checked


class Advising:
    """A mixin that suggests a name for a missing attribute, and warns if a useless one is set."""

    _settings: ClassVar[tuple[str, ...]] = ()  # the attributes that users may assign

    if not TYPE_CHECKING:  # or a type checker would take every name for an attribute

        def __getattr__(self, name: str) -> object:
            public = [x for x in (*vars(self), *dir(type(self))) if x[0] != "_"]
            hint = "" if name.startswith("_") else advice(name, public)
            raise AttributeError(
                f"{type(self).__name__} has no attribute {name!r}. {hint}".rstrip()
            )

        def __setattr__(self, name: str, value: object) -> None:
            kind = type(self)
            # A user's subclass may read attributes of its own.
            unread = name[0] != "_" and kind.__module__.startswith(__package__)
            unread = unread and name not in self._settings and not hasattr(kind, name)
            if unread and (hint := advice(name, self._settings)):
                message = f"Setting .{name} has no effect on {kind.__name__}. {hint}"
                warnings.warn(message, stacklevel=2)
            super().__setattr__(name, value)
