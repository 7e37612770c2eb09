"""A model: a function y(x, w), a likelihood, and a current flat weight vector."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..advice import Advising, advising
from ..core.node import Node
from ..core.support.modes import current, no_grad
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..core.tensor import Tensor
from ..ops.activations import softmax
from .data import (
    FILL_GAPS,
    Array,
    Examples,
    Scaling,
    WrongShape,
    as_finite,
    column_names,
    flat_if_single,
    is_differentiating,
    refuse_rows,
    require_choice,
    require_constant,
)
from .frames import frame_for, is_frame
from .likelihoods import OUTPUTS, CrossEntropy, Gaussian, Likelihood, Loss, Poisson, Robust
from .loss_functions import Custom, Huber, cross_entropy, sum_of_squares
from .mixtures import Mixture, MixtureDistribution, MixtureLikelihood
from .parameters import Bounds, Key, Layout

_LOSSES = {"sum_of_squares": Gaussian, "cross_entropy": CrossEntropy, "poisson": Poisson}
_USUAL_LOSS = {"identity": "sum_of_squares", "exp": "poisson"}


class Model(Advising):
    """A parametric model: a function of the inputs and of parameters, with their starting values.

    The function gets all the rows of `x` at once. If `weights` is a vector, it is called as
    `function(x, w)`. If `weights` is a dict, it gets the parameters as keywords. `bounds` maps
    names, or positions in the vector, to (low, high). `fixed` lists the parameters that keep their
    starting values. `output` is applied to what the function returns, and chooses the `loss` unless
    you give one.

    >>> decay = ag.nn.Model(lambda x, a, k: a * np.exp(-k * x), {"a": 2, "k": 0}, fixed=["a"])
    >>> decay.predict([0, 1, 2]), decay.weights, decay.named_weights
    (array([2., 2., 2.]), array([0.]), {'a': 2.0, 'k': 0.0})
    """

    input_shape: tuple[int, ...] | None = None  # of one example; None allows any shape
    columns: tuple[str, ...] | None = None  # of the frame that it was fitted with
    classes: np.ndarray | None = None  # the text labels that it was fitted with, in order
    input_scaling: Scaling | None = None  # constants, which `standardise` sets on a network
    output_scaling: Scaling | None = None
    _settings = ("weights", "named_weights", "columns", "classes", "output", "loss", "function")
    _is_smooth = True  # whether the outputs are assumed to have no kinks

    @advising
    def __init__(
        self,
        function: Callable[..., ArrayLike],
        weights: ArrayLike | Mapping[str, ArrayLike],
        *,
        output: str = "identity",
        loss: Loss | None = None,
        bounds: Bounds | None = None,
        fixed: Iterable[Key] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"A Model needs a function y(x, w), but got {type(function).__name__}. "
                "Write nn.Model(lambda x, w: ..., starting_weights)."
            )
        self._layout = layout = Layout.of(weights, bounds, fixed)
        if layout.by_keyword:
            layout.require_keywords(function, "x")
        self._choose_output(output, loss)
        self.function = function
        self.size = int(layout.free.sum())
        self._w = Tensor(layout.values[layout.free], label="w")

    def _choose_output(self, output: str, loss: Loss | None) -> None:
        require_choice("output", output, OUTPUTS)
        classifies = output in ("sigmoid", "softmax")
        if loss is None or (loss is cross_entropy and classifies):  # that function wants logits
            loss = _USUAL_LOSS.get(output, "cross_entropy")
        if loss is sum_of_squares:
            loss = "sum_of_squares"
        if isinstance(loss, type):
            raise TypeError(f"loss must be an object, not a class. Write {loss.__name__}(...).")
        if not callable(loss):
            require_choice("loss, unless it is a function,", loss, _LOSSES)
        if loss == "cross_entropy" and not classifies:
            raise ValueError("loss='cross_entropy' needs output='sigmoid' or output='softmax'.")
        if isinstance(loss, Mixture) and output != "identity":
            raise ValueError("A mixture transforms its own outputs. Leave output out.")
        self.output, self.loss = output, loss

    @property
    def _likelihood(self) -> Likelihood:
        loss = self.loss
        if isinstance(loss, str):
            kind = _LOSSES[loss]
        elif isinstance(loss, Mixture):
            kind = MixtureLikelihood
        else:
            kind = Robust if type(loss) is Huber else Custom
        return kind(self.output, self.output_scaling, loss)

    @cached_property
    def _layout(self) -> Layout:
        """The default for a model from an old pickle: numbered, free and unbounded weights."""
        return Layout.of(np.zeros(self.size))

    def __call__(self, X: ArrayLike, w: ArrayLike | None = None) -> Array:
        """The outputs, differentiable by `parameters()`, or by the flat weights `w` if given."""
        inputs = self._inputs(X, graph=True)
        return flat_if_single(self._outputs(inputs, None if w is None else self._as_weights(w)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted mean of the targets, as a plain array: (N, K), or (N,) when K is 1.

        The current weights count as constants. Inside a transform, gradients still flow through X
        and through anything else that the function uses.
        """
        if is_differentiating():
            a = self._activations(self._inputs(X, graph=True), self.weights)
            return flat_if_single(self._likelihood.predict(a)).copy()
        a = self._plain_activations(self._inputs(X), self.weights)
        return np.array(flat_if_single(self._likelihood.predict(a)))

    def distribution(self, X: ArrayLike) -> MixtureDistribution:
        """For `loss=nn.Mixture(M)`: the components, density and samples of p(t | x) in each row."""
        likelihood = self._likelihood
        if not isinstance(likelihood, MixtureLikelihood):
            raise TypeError(
                f"Only a model with loss=nn.Mixture(M) has a distribution, but the loss is "
                f"{self.loss!r}. For error bars, use bayes.fit or bayes.laplace."
            )
        logits, means, logs = likelihood.parts(
            self._plain_activations(self._inputs(X), self.weights)
        )
        means = means[:, :, 0] if means.shape[2] == 1 else means
        return MixtureDistribution(softmax(logits), means.copy(), np.exp(logs))

    def parameters(self) -> list[Tensor]:
        """The Tensors that hold the weights."""
        return [self._w]

    def zero_grad(self) -> None:
        """Set every parameter's `.grad` to zero."""
        for parameter in self.parameters():
            parameter.zero_grad()

    @property
    def weights(self) -> np.ndarray:
        """A flat copy of the weights that are not fixed. Assign a whole vector to change them."""
        return self._read_weights()

    @weights.setter
    def weights(self, w: ArrayLike) -> None:
        self._write_weights(self._as_weights(as_finite(w, "weights")))

    @property
    def named_weights(self) -> dict[str, float | np.ndarray]:
        """A copy of every parameter, fixed ones too. Assign a dict to change some or all."""
        named = self._layout.by_name(self.weights)
        return {name: value if value.ndim else float(value) for name, value in named.items()}

    @named_weights.setter
    def named_weights(self, changes: Mapping[str, ArrayLike]) -> None:
        layout = self._layout.assigned(self.weights, changes)
        layout.require_inside(layout.values[layout.free])
        self._layout = layout
        self.weights = layout.values[layout.free]

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The (low, high) of each bounded parameter, by name."""
        rows = zip(self._layout.labels, self._layout.lower, self._layout.upper, strict=True)
        return {x: (float(a), float(b)) for x, a, b in rows if a > -math.inf or b < math.inf}

    @property
    def fixed(self) -> tuple[str, ...]:
        """The names of the parameters that a fit does not change."""
        return tuple(self._layout.labels[~self._layout.free])

    @property
    def _labels(self) -> list[str]:
        """A name for each of `weights`."""
        return self._layout.labels[self._layout.free].tolist()

    @property
    def _takes_keywords(self) -> bool:
        """Whether users' functions get the parameters by name."""
        return self.input_shape is None and self._layout.by_keyword

    @property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds of `weights`."""
        return self._layout.lower[self._layout.free], self._layout.upper[self._layout.free]

    def _as_weights(self, given: object) -> Array:
        if isinstance(given, list) and list(map(id, given)) == list(map(id, self.parameters())):
            return self._joined_parameters()
        w = as_operand(given)
        if isinstance(w, Node) and is_differentiating():
            self._note_weights(vary=True)
        if np.shape(w) != (self.size,):
            raise ValueError(
                f"This model's weights have shape ({self.size},), but got shape {np.shape(w)}. "
                "Give a flat vector, in the order of .weights."
            )
        return w.astype(float, copy=False) if isinstance(w, np.ndarray) else w

    def _note_weights(self, vary: bool) -> None:
        """Refuse a function that both differentiates by the weights and uses the stored ones."""
        notes = current().transform.notes  # type: ignore[union-attr]
        notes.add((id(self), vary))
        if (id(self), not vary) in notes:
            raise TypeError(
                "This function varies the model's weights, but nn.input_jacobian(model, X) is "
                "taken at its stored ones, so that term's gradient would be lost. Write "
                "nn.input_jacobian(model, X, w), or pass model.weights if you mean a constant."
            )

    def _inputs(self, given: Any, *, graph: bool = False) -> Array:
        """Check X. A network gets it as (N, D), and other models in its own shape or as a frame.

        Without `graph` the caller returns plain numbers, so nothing may be under differentiation.
        """
        X = self._frame(given)
        if X is None:
            X = self._array(given, graph)
        else:
            for name, column in X.items():
                refuse_rows(column.isna().to_numpy(), f"X's column {name!r} has a NaN", FILL_GAPS)
        if not graph:
            require_constant("The model", lambda: self._activations(X, self.weights))
        return X

    @np.errstate(all="ignore")
    def _frame(self, given: Any) -> Any:
        """The columns of a data frame that the function reads, or None if it takes an array."""
        if self.input_shape is not None or not is_frame(given):
            return None
        # At the present weights a term may vanish, and its column would seem to be unread.
        weights = self.weights, self._random_weights(np.random.default_rng(0))

        def outputs(X: Any) -> np.ndarray:
            found = [self._plain_activations(X, weights[0])]
            with suppress(Exception):  # a solver may fail at random weights
                found.append(self._plain_activations(X, weights[1]))
            return np.concatenate(found)

        return frame_for(outputs, given, self.columns)

    def _array(self, given: object, graph: bool) -> Array:
        names = column_names(given)
        if names is not None and self.columns is not None and names != self.columns:
            raise ValueError(
                f"X must have the columns that the model was fitted with, {list(self.columns)}, "
                f"but has {list(names)}. Select them in that order with X[list(model.columns)]."
            )
        X = as_finite(given, "X", graph=graph)
        return X if self.input_shape is None else _as_rows(X, self.input_shape)

    def _standardised(self, X: Array) -> Array:
        scaling = self.input_scaling
        return X if scaling is None else (X - scaling.mean) / scaling.scale

    def _outputs(self, X: Array, w: Array | None) -> Array:
        """The outputs (N, K), for checked inputs."""
        return self._likelihood.outputs(self._activations(X, w))

    def _plain_activations(self, X: Array, w: np.ndarray) -> np.ndarray:
        with no_grad():
            return data_of(self._activations(X, w))

    def _remember(self, data: Examples) -> None:
        """Keep the names that came with the data of a fit."""
        self.columns, self.classes = data.columns or self.columns, data.classes

    # `Network` overrides the methods below.

    def _activations(self, X: Array, w: Array | None) -> Array:
        """The output units' activations (N, K). `w` is flat, or None to use `parameters()`."""
        w = self._joined_parameters() if w is None else w
        found = self._layout.call(self.function, w, X)
        if found is None:
            raise TypeError("The model's function returned None. Check its return statement.")
        a = as_operand(found)
        shape = np.shape(a)
        if len(shape) not in (1, 2) or shape[0] != len(X):
            raise WrongShape(
                f"The model's function gets all {len(X)} rows at once (x has shape {X.shape}) and "
                f"must return shape ({len(X)},) or ({len(X)}, K), but it returned {shape}."
            )
        a = a if len(shape) == 2 else a.reshape(len(X), 1)
        self._likelihood.check_width(a.shape[1])
        return a

    def _output_width(self, X: Array) -> int:
        with np.errstate(all="ignore"):
            return self._plain_activations(X if is_frame(X) else data_of(X), self.weights).shape[1]

    def _joined_parameters(self) -> Array:
        """The flat weights, on the graph of `parameters()`."""
        return as_operand(self._w)

    def _read_weights(self) -> np.ndarray:
        return self._w.data.copy()

    def _write_weights(self, w: np.ndarray) -> None:
        self._layout.require_inside(w)
        self._w.data = w

    def _random_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Random starting weights, with the signs and rough sizes of the current ones."""
        w, noise, (lower, upper) = self.weights, rng.standard_normal(self.size), self._limits
        drawn = np.where(w == 0, noise, w * np.exp(noise))
        for i in np.flatnonzero((drawn < lower) | (drawn > upper)):
            if math.isfinite(upper[i] - lower[i]):
                drawn[i] = rng.uniform(lower[i], upper[i])
            else:
                drawn[i] = 2 * np.clip(drawn[i], lower[i], upper[i]) - drawn[i]
        return drawn

    def __repr__(self) -> str:
        name, w = getattr(self.function, "__name__", type(self.function).__name__), data_of(self._w)
        if not self._layout.by_keyword:
            return f"Model({name}, {np.array2string(w, separator=', ', threshold=12)})"
        named = self._layout.by_name(w).items()
        return (
            f"Model({name}, {', '.join(f'{x}={np.array2string(np.array(v))}' for x, v in named)})"
        )


def _as_rows(X: Array, shape: tuple[int, ...]) -> Array:
    width, given = math.prod(shape), X.shape[1:]
    if given not in (shape, (*shape, 1), (width,)) and (*given, 1) != shape:
        remedy = "Write X[None] for one example." if X.size == width else "Put examples in rows."
        raise ValueError(
            f"X must have shape (N, {', '.join(map(str, shape))}) for this network, but has shape "
            f"{X.shape}. {remedy}"
        )
    return X if given == (width,) else X.reshape(len(X), width)


def require_model(model: object) -> None:
    """Refuse what is not a model, such as a bare function or one of micrograd's networks."""
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected an nn.MLP, nn.Network or nn.Model, but got {type(model).__name__}. "
            "Wrap a function as nn.Model(lambda x, w: ..., starting_weights)."
        )
