"""micrograd's network classes, built from one Value per weight."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.support.modes import scope
from ..core.value import Value
from ..ops.activations import relu, sigmoid, softplus

__all__ = ["MLP", "Layer", "Module", "Neuron"]

Activation = str | Callable[[Any], Any] | None

_ACTIVATIONS: dict[str, Callable[[Any], Any] | None] = {
    "relu": relu,
    "tanh": Value.tanh,
    "sigmoid": sigmoid,
    "softplus": softplus,
    "identity": None,
    "linear": None,
}
_ONE_EXAMPLE = (
    "Expected one example of {} numbers, but got shape {}. "
    "Loop over the rows, or use nn.MLP, which takes them all at once."
)


class Module:
    """Anything with parameters.

    >>> Module().parameters()
    []
    """

    def parameters(self) -> list[Value]:
        """The Values that training changes."""
        return []

    def zero_grad(self) -> None:
        """Set every parameter's `.grad` to zero."""
        for parameter in self.parameters():
            parameter.zero_grad()


class Neuron(Module):
    """A weighted sum and a bias, then `activation` if `nonlin`. Weights start uniform in (-1, 1).

    >>> Neuron(3)
    ReLUNeuron(3)
    """

    def __init__(self, nin: int, nonlin: bool = True, *, activation: Activation = "relu") -> None:
        _require_width(nin, "nin")
        if isinstance(activation, str) and activation not in _ACTIVATIONS:
            raise ValueError(
                f"activation must be a function or one of {', '.join(_ACTIVATIONS)}, "
                f"but got {activation!r}."
            )
        self.w = [Value(random.uniform(-1, 1)) for _ in range(nin)]
        self.b = Value(0)
        self.nonlin = nonlin and activation not in (None, "identity", "linear")
        self.activation = activation

    def __call__(self, x: Any) -> Value:
        x = _as_inputs(x, len(self.w))
        total = sum(map(operator.mul, self.w, x), self.b)
        if total.shape:
            raise ValueError(_ONE_EXAMPLE.format(len(x), (len(x), *total.shape)))
        function = self.activation
        if isinstance(function, str):
            function = _ACTIVATIONS[function]
        return function(total) if self.nonlin and function else total

    def parameters(self) -> list[Value]:
        """The weights, then the bias."""
        return [*self.w, self.b]

    def __repr__(self) -> str:
        name = getattr(self.activation, "__name__", str(self.activation))
        kind = "Linear" if not self.nonlin else "ReLU" if name == "relu" else name.title()
        return f"{kind}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons on the same inputs. Gives a list of Values, or a bare one if `nout` is 1.

    >>> len(Layer(2, 3)([1.0, -1.0]))
    3
    """

    def __init__(self, nin: int, nout: int, **options: Any) -> None:
        _require_width(nout, "nout")
        self.neurons = [Neuron(nin, **options) for _ in range(nout)]

    def __call__(self, x: Any) -> Any:
        x = _as_inputs(x, len(self.neurons[0].w))
        out = []
        for number, neuron in enumerate(self.neurons, 1):
            with scope(f"neuron {number}"):
                out.append(neuron(x))
        return out[0] if len(out) == 1 else out

    def parameters(self) -> list[Value]:
        """Each neuron's, in order."""
        return [parameter for neuron in self.neurons for parameter in neuron.parameters()]

    def __repr__(self) -> str:
        return f"Layer of [{', '.join(map(str, self.neurons))}]"


class MLP(Module):
    """Layers of the widths `nouts`: `activation` in the hidden ones, and `output` in the last.

    >>> model = MLP(2, [16, 16, 1])
    >>> len(model.parameters())
    337
    >>> model([0.5, -1.0]).backward()
    """

    def __init__(
        self,
        nin: int,
        nouts: Sequence[int],
        activation: Activation = "relu",
        output: Activation = "identity",
    ) -> None:
        if not np.iterable(nouts) or not len(nouts):
            raise ValueError(
                f"nouts must list the layers' widths, as in [16, 1], but got {nouts!r}."
            )
        widths = [nin, *nouts]
        activations = [activation] * (len(nouts) - 1) + [output]
        self.layers = [
            Layer(widths[i], widths[i + 1], activation=h) for i, h in enumerate(activations)
        ]

    def __call__(self, x: Any) -> Any:
        for number, layer in enumerate(self.layers, 1):
            with scope(f"layer {number}"):
                x = layer(x)
        return x

    def parameters(self) -> list[Value]:
        """Each layer's, in order."""
        return [parameter for layer in self.layers for parameter in layer.parameters()]

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(str, self.layers))}]"


def _require_width(width: Any, name: str) -> None:
    if not isinstance(width, (int, np.integer)) or width < 1:
        raise ValueError(
            f"{name} must be a positive integer, but got {width!r}. Write MLP(2, [16, 1])."
        )


def _as_inputs(x: Any, count: int) -> list[Any]:
    if type(x) is not list:
        if getattr(x, "ndim", 1) > 1:
            raise ValueError(_ONE_EXAMPLE.format(count, x.shape))
        x = list(x) if np.iterable(x) else [x]
    if len(x) != count:
        raise ValueError(f"Expected {count} inputs, but got {len(x)}. Pass one number per weight.")
    return x
