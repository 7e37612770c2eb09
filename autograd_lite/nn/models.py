"""A model: a function y(x, w) with a current flat weight vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.modes import no_grad
from ..core.node import Node, data_of
from ..core.operands import as_operand
from ..core.tensor import Tensor
from ..ops.activations import sigmoid, softmax
from .data import as_finite, as_inputs, require_choice

OUTPUTS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda a: a,
    "sigmoid": sigmoid,
    "softmax": softmax,
}
LOSSES = ("sum_of_squares", "cross_entropy")


class Scaling(NamedTuple):
    """A change of units: the standardised value is `(value - mean) / scale`, column by column."""

    mean: np.ndarray
    scale: np.ndarray


def _flat_if_single(y: Any) -> Any:
    return y.reshape(len(y)) if y.shape[1] == 1 else y


class Model:
    """Any function `y(x, w)` of all the rows at once, with starting weights.

    `output` is applied to what the function returns, and `loss` follows `output` unless given.

    >>> law = ag.nn.Model(lambda x, w: w[0] * np.exp(-w[1] * x), [2.0, 0.0])
    >>> law.predict([0, 1, 2])
    array([2., 2., 2.])
    """

    input_shape: tuple[int, ...] | None = None  # of one example; None where any shape is passed on
    columns: tuple[str, ...] | None = None  # of the frame that it was fitted with
    input_scaling: Scaling | None = None  # constants, which `standardise` sets on a network
    output_scaling: Scaling | None = None

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        weights: Any,
        *,
        output: str = "identity",
        loss: str | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"A Model needs a function y(x, w), but got {type(function).__name__}. "
                "Write nn.Model(lambda x, w: ..., starting_weights)."
            )
        start = as_finite(weights, "weights")
        if start.ndim != 1:
            raise ValueError(f"weights must be flat, but have shape {start.shape}. Use np.ravel.")
        self._choose_output(output, loss)
        self.function = function
        self.size = len(start)
        self._w = Tensor(start, label="w")

    def _choose_output(self, output: str, loss: str | None) -> None:
        require_choice("output", output, OUTPUTS)
        if loss is None:
            loss = "sum_of_squares" if output == "identity" else "cross_entropy"
        require_choice("loss", loss, LOSSES)
        if (output, loss) == ("identity", "cross_entropy"):
            raise ValueError("loss='cross_entropy' needs output='sigmoid' or output='softmax'.")
        self.output, self.loss = output, loss

    def __call__(self, X: Any, w: Any = None) -> Any:
        """The outputs: on the graph of `parameters()`, or at the flat weights `w`."""
        X = as_inputs(self, X, graph=True)
        y = self._outputs(X, None if w is None else self._as_weights(w))
        return _flat_if_single(y)

    def predict(self, X: Any) -> np.ndarray:
        """The outputs as a plain array: (N, K), or (N,) when K is 1."""
        with no_grad():
            y = self._outputs(as_inputs(self, X), self._as_weights(self.weights))
            return np.array(data_of(_flat_if_single(y)))

    def parameters(self) -> list[Tensor]:
        """The Tensors that hold the weights."""
        return [self._w]

    def zero_grad(self) -> None:
        """Set every parameter's `.grad` to zero."""
        for parameter in self.parameters():
            parameter.zero_grad()

    @property
    def weights(self) -> np.ndarray:
        """A flat copy of the weights. Assign a whole vector to change them."""
        return self._read_weights()

    @weights.setter
    def weights(self, w: Any) -> None:
        self._write_weights(self._as_weights(as_finite(w, "weights")))

    def _as_weights(self, w: Any) -> Any:
        w = as_operand(w)
        if np.shape(w) != (self.size,):
            raise ValueError(
                f"This model's weights have shape ({self.size},), but got shape {np.shape(w)}. "
                "Give a flat vector, in the order of .weights."
            )
        return w if isinstance(w, Node) else w.astype(float, copy=False)

    def _outputs(self, X: Any, w: Any) -> Any:
        """The outputs (N, K), for checked inputs."""
        return self._finish(self._activations(X, w))

    def _finish(self, a: Any) -> Any:
        """From the output units' activations to the outputs, in the caller's units."""
        y = OUTPUTS[self.output](a)
        scaling = self.output_scaling
        return y if scaling is None else y * scaling.scale + scaling.mean

    # A network replaces what follows.

    def _activations(self, X: Any, w: Any) -> Any:
        """What enters the output units, (N, K). `w` is flat, or None for the parameters."""
        # Copies, so that a function which writes to its arguments cannot spoil a fit.
        arguments = (X, self._w if w is None else w)
        a = self.function(*(x if isinstance(x, Node) else x.copy() for x in arguments))
        if a is None:
            raise TypeError("The model's function returned None. Check its return statement.")
        a = as_operand(a)
        shape = np.shape(a)
        if len(shape) not in (1, 2) or shape[0] != len(X):
            raise ValueError(
                f"The model's function gets all {len(X)} rows at once (x has shape {X.shape}) and "
                f"must return shape ({len(X)},) or ({len(X)}, K), but it returned {shape}."
            )
        if self.output == "softmax" and shape[1:] in ((), (1,)):
            raise ValueError("A softmax needs two or more outputs. Use output='sigmoid' for one.")
        return a if len(shape) == 2 else a.reshape(len(X), 1)

    def _output_width(self, X: Any) -> int:
        with no_grad(), np.errstate(all="ignore"):
            return self._activations(X, None).shape[1]

    def _read_weights(self) -> np.ndarray:
        return self._w.data.copy()

    def _write_weights(self, w: np.ndarray) -> None:
        self._w.data = w

    def _random_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Another start. The current weights are the only guide to each one's sign and size."""
        w, noise = self.weights, rng.standard_normal(self.size)
        return np.where(w == 0, noise, w * np.exp(noise))

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Model({name}, {np.array2string(self._w._numbers, separator=', ', threshold=12)})"


def require_model(model: Any) -> None:
    """Refuse what is not a model, such as a bare function or one of micrograd's networks."""
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected an nn.MLP, nn.Network or nn.Model, but got {type(model).__name__}. "
            "Wrap a function as nn.Model(lambda x, w: ..., starting_weights)."
        )
