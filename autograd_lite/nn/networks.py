"""Feed-forward networks: any sequence of layers, and the multilayer perceptron."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..core.support.modes import scope
from ..core.tensor import Tensor
from .data import Array, Seed, as_count
from .layers.dense import Activation, Dense, Layer
from .likelihoods import Loss
from .models import Model
from .parameters import Layout


class Stage(NamedTuple):
    """One layer's part in a forward pass."""

    inputs: Array  # what its weights multiply
    a: Array
    z: Array


class Network(Model):
    """A sequence of `nn.Dense`, `nn.Conv2D` and `nn.Pool2D` layers, followed by `output`.

    `input_shape` is a number of inputs, or an image's (height, width) or (height, width, channels).
    Images may be given in that shape or as flat rows.

    >>> nn = ag.nn
    >>> layers = [nn.Conv2D(4, 3, activation="tanh"), nn.Pool2D(2), nn.Dense(10)]
    >>> net = nn.Network((8, 8), layers, output="softmax", seed=0)
    >>> net.predict(np.ones((5, 8, 8))).shape, net.size
    ((5, 10), 410)
    """

    input_shape: tuple[int, ...]

    @advising
    def __init__(
        self,
        input_shape: int | Sequence[int],
        layers: Sequence[Layer],
        *,
        output: str = "identity",
        loss: Loss | None = None,
        seed: Seed = None,
    ) -> None:
        self._choose_output(output, loss)
        self.input_shape = tuple(
            as_count("An input size", n) for n in np.ravel(input_shape).tolist()
        )
        self.layers = tuple(map(copy.copy, layers))
        if not self.layers or not all(isinstance(layer, Layer) for layer in self.layers):
            raise TypeError(
                f"layers must be a list of nn.Dense, nn.Conv2D and nn.Pool2D, but got {layers!r}."
            )
        shapes, self.size = [self.input_shape], 0
        for layer in self.layers:
            layer._connect(shapes, self.size)
            shapes.append(layer.shape)
            self.size = layer.span.stop
        if self.size == 0:
            raise ValueError("This network has no weights. Give it at least one link or bias.")
        if self.layers[-1].activation != "identity":
            raise ValueError("The last layer takes no activation. Choose one with output=.")
        self._likelihood.check_width(self.layers[-1].units)
        self.weights = self._random_weights(np.random.default_rng(seed))

    @property
    def sizes(self) -> list[int]:
        """The number of inputs, then each layer's number of units."""
        return [int(np.prod(self.input_shape)), *(layer.units for layer in self.layers)]

    def parameters(self) -> list[Tensor]:
        """Each layer's W, then its b."""
        return [p for layer in self.layers for p in (layer.W, layer.b) if p is not None]

    def _forward(self, X: Array, w: Array | None, offsets: Sequence[Array] = ()) -> list[Stage]:
        """Every layer's values. Zero `offsets` give derivatives by the activations."""
        values, stages = [self._standardised(X)], []
        for i, layer in enumerate(self.layers):
            with scope(f"layer {i + 1}"):
                inputs = layer._gather(values)
                a = layer._combine(inputs, w)
                if offsets:
                    a = a + offsets[i]
                values.append(layer._activate(a))
            stages.append(Stage(inputs, a, values[-1]))
        return stages

    def _activations(self, X: Array, w: Array | None) -> Array:
        return self._forward(X, w)[-1].a

    def _output_width(self, X: Array) -> int:
        return self.layers[-1].units

    @cached_property
    def _layout(self) -> Layout:
        """Each layer's W and b by label. A W with removed links is flat."""
        parts = {}
        for layer in self._weighted:
            links = layer.W.shape if layer.mask is None else layer.mask.sum()
            parts[layer.W.label] = np.zeros(links)
            if layer.b is not None:
                parts[layer.b.label] = np.zeros(layer.b.shape)
        return Layout.of({label: part for label, part in parts.items() if part.size})

    @property
    def _labels(self) -> list[str]:
        return [f"w[{i}]" for i in range(self.size)]

    @property
    def _is_smooth(self) -> bool:  # type: ignore[override]
        return all(layer._is_smooth for layer in self.layers)

    @property
    def _weighted(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.W is not None]

    def _joined_parameters(self) -> Array:
        return np.concatenate([layer._join(layer.W, layer.b) for layer in self._weighted])

    def _read_weights(self) -> np.ndarray:
        parts = [x._join(x.W.data, None if x.b is None else x.b.data) for x in self._weighted]
        return np.concatenate(parts)

    def _write_weights(self, w: np.ndarray) -> None:
        for layer in self._weighted:
            layer.W.data, b = layer._split(w)
            if b is not None:
                layer.b.data = b

    def _random_weights(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([layer._random_weights(rng) for layer in self._weighted])

    def __repr__(self) -> str:
        return f"Network({self.input_shape}, {list(self.layers)}, output={self.output!r})"


class MLP(Network):
    """A multilayer perceptron. `sizes` has the number of inputs, then of each layer's units.

    `activation` is a name or a callable, or a list with one for each hidden layer; an entry of that
    list may itself list one for each unit. With `skip` a layer receives the inputs and every
    earlier layer, in that order. `masks` has, for each layer, None or an array shaped like its W
    that is 0 at removed links.

    >>> net = ag.nn.MLP([2, 3, 1], seed=0)
    >>> net.weights.shape, net.predict([[0.0, 1.0], [1.0, 0.0]]).shape
    ((13,), (2,))
    """

    @advising
    def __init__(
        self,
        sizes: Sequence[int],
        *micrograd_style: object,
        activation: Activation | Sequence[Activation | Sequence[Activation]] = "tanh",
        output: str = "identity",
        loss: Loss | None = None,
        bias: bool = True,
        skip: bool = False,
        masks: Sequence[ArrayLike | None] | None = None,
        seed: Seed = None,
    ) -> None:
        if micrograd_style or not np.iterable(sizes):
            raise TypeError(
                "nn.MLP takes one list of sizes, as in nn.MLP([2, 16, 1]), and options by keyword. "
                "For micrograd's MLP(2, [16, 1]), import MLP from autograd_lite.nn.scalar."
            )
        sizes = [as_count("Each of sizes", n) for n in sizes]
        depth = len(sizes) - 1
        if depth < 1:
            raise ValueError(f"sizes must give at least the inputs and outputs, but got {sizes}.")
        if masks is None:
            masks = [None] * depth
        if not isinstance(masks, (list, tuple)) or len(masks) != depth:
            raise ValueError(
                f"masks must be a list with an entry for each of the {depth} layers: None, or an "
                "array shaped like that layer's W."
            )
        activations = [*_per_hidden_layer(activation, depth - 1, output), "identity"]
        layers = [
            Dense(units, activation=h, bias=bias, skip=skip, mask=mask)
            for units, h, mask in zip(sizes[1:], activations, masks, strict=True)
        ]
        super().__init__(sizes[0], layers, output=output, loss=loss, seed=seed)

    @property
    def skip(self) -> bool:
        """Whether each layer receives the inputs and every earlier layer."""
        return any(len(layer.sources) > 1 for layer in self.layers)

    def __repr__(self) -> str:
        hidden = [layer.activation for layer in self.layers[:-1]]
        skip = ", skip=True" if self.skip else ""
        loss = "" if isinstance(self.loss, str) else f", loss={self.loss!r}"
        return f"MLP({self.sizes}, activation={hidden}, output={self.output!r}{loss}{skip})"


def _per_hidden_layer(activation: Activation | Sequence, count: int, output: str) -> list:
    if not isinstance(activation, (list, tuple)):
        Dense(1, activation=activation)  # an unknown name is refused even with no hidden layer
        return [activation] * count
    if list(activation[count:]) not in ([], [output]) or len(activation) < count:
        raise ValueError(
            f"activation must have an entry for each of the {count} hidden layers, but has "
            f"{len(activation)}. The last layer's is set by output=; for one activation per unit, "
            "make a layer's entry a list."
        )
    return list(activation[:count])
