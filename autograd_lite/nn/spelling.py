"""Our spelling of what PyTorch's users reach for, so that a slip is neither silent nor puzzling."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Callable, Collection
from functools import wraps
from typing import TYPE_CHECKING, ClassVar, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Another library's name, and ours for it wherever ours is on offer.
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
_ADVICE = {
    "forward": "Call the model itself: model(X).",
    "predict_proba": "A classifier's predict gives the probabilities.",
    "fit": "Write nn.fit(model, X, t).",
    "param_groups": "Write .parameters, or set .learning_rate.",
    "weight_decay": "Add it to the loss, or use nn.fit(..., weight_decay=...).",
    "Parameter": "Every ag.Tensor can be a parameter.",
    **dict.fromkeys(["train", "eval", "training"], "A model has no modes: leave this out."),
    **dict.fromkeys(["to", "cpu", "cuda", "device"], "Everything runs on the CPU: leave this out."),
    **dict.fromkeys(["ReLU", "Tanh", "Sigmoid"], "Give a layer activation='relu', and so on."),
    **dict.fromkeys(
        ["requires_grad", "requires_grad_"],
        "To freeze a parameter, leave it out of the optimiser's list.",
    ),
}


def advice(name: str, known: Collection[str]) -> str:
    """What to write for `name`, given the names on offer; empty if we cannot tell."""
    meant = [ours for ours in known if name in _SYNONYMS.get(ours, ())]
    if not meant and name in _ADVICE:
        return _ADVICE[name]
    meant = meant or difflib.get_close_matches(name, known, 1, 0.8)
    return f"Write {meant[0]}." if meant else ""


def spelled(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function answer a keyword that it does not take with the one that it does."""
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


class Spelled:
    """Answers a missing attribute with ours, and warns when one is set that nothing will read."""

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
