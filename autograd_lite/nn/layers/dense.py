"""What all layers share, and the fully connected one.

Between layers the values are always (N, units). A layer's `shape` says how to view its units as
an image, channels last.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...advice import Advising, advising
from ...core.tensor import Tensor
from ...ops.activations import relu, sigmoid, softplus
from ..data import Array, as_count, require_choice

Shape = tuple[int, ...]
Activation = str | Callable[[Array], Array]


def _identity(a: Array) -> Array:
    return a


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "relu": relu,
    "softplus": softplus,
    "identity": _identity,
}


def as_activation(given: object) -> Activation:
    """Check an activation. A known function is replaced by its name, so that it can be saved."""
    if callable(given):
        return next((name for name, known in ACTIVATIONS.items() if known is given), given)
    require_choice("activation, unless it is a function,", given, ACTIVATIONS)
    return str(given)


def _activate(activation: Activation, a: Array) -> Array:
    if isinstance(activation, str):
        return ACTIVATIONS[activation](a)
    z = activation(a)
    if getattr(z, "shape", None) != a.shape:
        raise ValueError(
            f"An activation must return an array of the shape that it gets, {a.shape}, but "
            f"{activation!r} returned {getattr(z, 'shape', type(z).__name__)}."
        )
    return z


class Layer(Advising):
    """What all layers share. A network works with its own copies of the layers that it is given."""

    W: Any = None  # a Tensor (out, in), in a layer that has weights
    b: Any = None  # a Tensor (out,), in a layer that has biases
    mask: np.ndarray | None = None  # booleans like W: the links that exist
    activation: Activation | tuple[Activation, ...] = "identity"
    kind: str | None = None  # of pooling
    shape: Shape  # of one example's outputs
    sources: tuple[int, ...]  # what feeds it, in the order of W's columns: 0 is X, 1 is layer 1
    span = slice(0, 0)  # its part of the flat weights
    _arguments: tuple[str, ...]  # the names of its constructor's arguments
    _settings = ("W", "b", "mask", "activation", "bias", "size", "stride")

    @property
    def units(self) -> int:
        """How many outputs it has for each example."""
        return math.prod(self.shape)

    @property
    def W_index(self) -> np.ndarray:
        """Each link's position in the flat weights, shaped like W; -1 for a removed link."""
        present = np.ones(self.W.shape, bool) if self.mask is None else self.mask
        return np.where(present, self.span.start + present.cumsum().reshape(present.shape) - 1, -1)

    @property
    def b_index(self) -> np.ndarray:
        """The biases' positions in the flat weights."""
        return np.arange(self._first_bias, self.span.stop)

    @property
    def _positions(self) -> np.ndarray:
        """`W_index`, with the biases' as a last column; -1 where there is no weight."""
        biases = np.full(len(self.W), -1) if self.b is None else self.b_index
        return np.column_stack([self.W_index, biases])

    @property
    def _first_bias(self) -> int:
        return self.span.stop - (0 if self.b is None else self.b.size)

    @property
    def _activations(self) -> tuple[Activation, ...]:
        """One activation for the whole layer, or one for each unit."""
        return self.activation if isinstance(self.activation, tuple) else (self.activation,)

    @property
    def _is_custom(self) -> bool:
        return any(map(callable, self._activations))

    @property
    def _is_smooth(self) -> bool:
        """Whether it is known to have no kink."""
        return not (self._is_custom or "relu" in self._activations or self.kind == "max")

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        """Attach to a network whose earlier layers have these shapes and `start` weights."""
        raise NotImplementedError

    def _gather(self, values: Sequence[Array]) -> Array:
        """The layer's inputs: (N, in), or (N, positions, in) where weights are shared."""
        raise NotImplementedError

    def _options(self) -> dict[str, object]:
        """The arguments that would make this layer again."""
        return {name: getattr(self, name) for name in self._arguments}

    def _allocate(self, shape: tuple[int, int], bias: bool, start: int, number: int) -> None:
        self.W = Tensor(np.zeros(shape), label=f"W{number}")
        self.b = Tensor(np.zeros(shape[0]), label=f"b{number}") if bias else None
        links = self.W.size if self.mask is None else int(self.mask.sum())
        self.span = slice(start, start + links + bias * shape[0])

    def _split(self, w: Array | None) -> tuple[Array, Array | None]:
        """W and b: from the flat weights, or the parameters if `w` is None."""
        if w is None:
            W, b = self.W, self.b
        else:
            links = slice(self.span.start, self._first_bias)
            W = w[links].reshape(self.W.shape) if self.mask is None else w[self.W_index]
            b = None if self.b is None else w[links.stop : self.span.stop]
        return W if self.mask is None else np.where(self.mask, W, 0.0), b

    def _join(self, W: np.ndarray, b: np.ndarray | None) -> np.ndarray:
        """The inverse of `_split`: this layer's part of the flat weights."""
        links = W.ravel() if self.mask is None else W[self.mask]
        return links if b is None else np.concatenate([links, b])

    def _random_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Weights that keep each unit's variance near 1, if its inputs' variances are."""
        rows, columns = self.W.shape
        fan_in = np.full(rows, columns) if self.mask is None else self.mask.sum(axis=1)
        std = np.sqrt((2 if self.activation == "relu" else 1) / np.maximum(fan_in, 1))
        W, b = rng.normal(0, std[:, None], (rows, columns)), rng.normal(0, std / 2)
        return self._join(W, None if self.b is None else b)

    def _combine(self, inputs: Array, w: Array | None) -> Array:
        """The activations a (5.48), as (N, units)."""
        W, b = self._split(w)
        if inputs.ndim == 2:
            return inputs @ W.T if b is None else inputs @ W.T + b
        rows = inputs.reshape(-1, inputs.shape[-1])  # one large product beats N small ones
        return self._combine(rows, w).reshape(len(inputs), self.units)

    def _activate(self, a: Array) -> Array:
        """The outputs z (5.49)."""
        if not isinstance(self.activation, tuple):
            return _activate(self.activation, a)
        groups: dict[int, list[int]] = {}
        for unit, activation in enumerate(self.activation):
            groups.setdefault(self.activation.index(activation), []).append(unit)
        parts = [_activate(self.activation[first], a[:, units]) for first, units in groups.items()]
        return np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(list(groups.values())))]

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._options().items() if name != "mask")
        return f"{type(self).__name__}({', '.join(shown)})"


class Dense(Layer):
    """A fully connected layer, for `nn.Network`.

    `activation` is a name or a callable, or a list with one for each unit. With `skip` it receives
    the inputs and every earlier layer, in that order. `mask`, shaped like W, is 0 at removed links.

    >>> ag.nn.Network(3, [ag.nn.Dense(4, activation="relu"), ag.nn.Dense(1)]).layers[0].W.shape
    (4, 3)
    """

    _arguments = ("units", "activation", "bias", "skip", "mask")

    @advising
    def __init__(
        self,
        units: int,
        *,
        activation: Activation | Sequence[Activation] = "identity",
        bias: bool = True,
        skip: bool = False,
        mask: ArrayLike | None = None,
    ) -> None:
        self.shape = (as_count("A layer's number of units", units),)
        self.bias, self.skip = bool(bias), bool(skip)
        if not isinstance(activation, (list, tuple)):
            self.activation = as_activation(activation)
        elif len(activation) == units:
            self.activation = tuple(map(as_activation, activation))
        else:
            raise ValueError(
                f"A layer of {units} units needs one activation or {units}, "
                f"but got {len(activation)}."
            )
        if mask is not None:
            if not np.isin(mask, (0, 1)).all():
                raise ValueError("A mask must hold only 1 for a link and 0 for a removed one.")
            self.mask = np.array(mask, bool)
            self.mask.flags.writeable = False

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        number = len(shapes)
        self.sources = tuple(range(number)) if self.skip else (number - 1,)
        shape = (self.units, sum(math.prod(shapes[i]) for i in self.sources))
        if self.mask is not None and self.mask.shape != shape:
            raise ValueError(
                f"The mask of layer {number} must have its W's shape (out, in) = {shape}, "
                f"but has shape {self.mask.shape}."
            )
        self._allocate(shape, self.bias, start, number)

    def _gather(self, values: Sequence[Array]) -> Array:
        return np.concatenate(values, axis=1) if len(self.sources) > 1 else values[-1]
