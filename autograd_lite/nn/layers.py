"""Layers: fully connected, convolutional and pooling.

Between layers the values are always (N, units). A layer's `shape` says how to view its units as
an image, channels last.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..ops.activations import relu, sigmoid, softplus
from .data import as_count, require_choice

Shape = tuple[int, ...]


def _identity(a: Any) -> Any:
    return a


ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "relu": relu,
    "softplus": softplus,
    "identity": _identity,
}


def _as_activation(given: Any) -> Any:
    """A name or a callable. A function that has a name here becomes it, so that it can be saved."""
    if callable(given):
        return next((name for name, known in ACTIVATIONS.items() if known is given), given)
    require_choice("activation, unless it is a function,", given, ACTIVATIONS)
    return given


def _activate(activation: Any, a: Any) -> Any:
    if isinstance(activation, str):
        return ACTIVATIONS[activation](a)
    z = activation(a)
    if getattr(z, "shape", None) != a.shape:
        raise ValueError(
            f"An activation must return an array of the shape that it gets, {a.shape}, but "
            f"{activation!r} returned {getattr(z, 'shape', type(z).__name__)}."
        )
    return z


class Layer:
    """What all layers share. A network works with its own copies of the layers that it is given."""

    W: Any = None  # a Tensor (out, in), in a layer that has weights
    b: Any = None  # a Tensor (out,), in a layer that has biases
    mask: Any = None  # booleans like W: the links that exist
    activation: Any = "identity"
    kind: str | None = None  # of pooling
    shape: Shape  # of one example's outputs
    sources: tuple[int, ...]  # what feeds it, in the order of W's columns: 0 is X, 1 is layer 1
    span = slice(0, 0)  # its part of the flat weights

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
    def _first_bias(self) -> int:
        return self.span.stop - (0 if self.b is None else self.b.size)

    @property
    def _activations(self) -> tuple[Any, ...]:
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
        """Join a network whose earlier values have these shapes, and `start` weights so far."""
        raise NotImplementedError

    def _gather(self, values: Sequence[Any]) -> Any:
        """What the weights multiply: (N, in), or (N, positions, in) where they are shared."""
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """The arguments that would make this layer again."""
        raise NotImplementedError

    def _allocate(self, shape: tuple[int, int], bias: bool, start: int, number: int) -> None:
        self.W = Tensor(np.zeros(shape), label=f"W{number}")
        self.b = Tensor(np.zeros(shape[0]), label=f"b{number}") if bias else None
        links = self.W.size if self.mask is None else int(self.mask.sum())
        self.span = slice(start, start + links + bias * shape[0])

    def _split(self, w: Any) -> tuple[Any, Any]:
        """W and b: from the flat weights, or the parameters if `w` is None."""
        if w is None:
            W, b = self.W, self.b
        else:
            links = slice(self.span.start, self._first_bias)
            W = w[links].reshape(self.W.shape) if self.mask is None else w[self.W_index]
            b = None if self.b is None else w[links.stop : self.span.stop]
        return W if self.mask is None else np.where(self.mask, W, 0.0), b

    def _join(self, W: np.ndarray, b: Any) -> np.ndarray:
        """The inverse of `_split`: this layer's part of the flat weights."""
        links = W.ravel() if self.mask is None else W[self.mask]
        return links if self.b is None else np.concatenate([links, b])

    def _random_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Weights that keep each unit's variance near 1, if its inputs' variances are."""
        rows, columns = self.W.shape
        fan_in = np.full(rows, columns) if self.mask is None else self.mask.sum(axis=1)
        std = np.sqrt((2 if self.activation == "relu" else 1) / np.maximum(fan_in, 1))
        return self._join(rng.normal(0, std[:, None], (rows, columns)), rng.normal(0, std / 2))

    def _combine(self, inputs: Any, w: Any) -> Any:
        """The activations a (5.48), as (N, units)."""
        W, b = self._split(w)
        if inputs.ndim == 2:
            return inputs @ W.T if b is None else inputs @ W.T + b
        rows = inputs.reshape(-1, inputs.shape[-1])  # one large product beats N small ones
        return self._combine(rows, w).reshape(len(inputs), self.units)

    def _activate(self, a: Any) -> Any:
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

    def __init__(
        self,
        units: int,
        *,
        activation: Any = "identity",
        bias: bool = True,
        skip: bool = False,
        mask: Any = None,
    ) -> None:
        self.shape = (as_count("A layer's number of units", units),)
        self.bias, self.skip = bool(bias), bool(skip)
        if not isinstance(activation, (list, tuple)):
            self.activation = _as_activation(activation)
        elif len(activation) == units:
            self.activation = tuple(map(_as_activation, activation))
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

    def _gather(self, values: Sequence[Any]) -> Any:
        return np.concatenate(values, axis=1) if len(self.sources) > 1 else values[-1]

    def _options(self) -> dict[str, Any]:
        names = ("units", "activation", "bias", "skip", "mask")
        return {name: getattr(self, name) for name in names}


class _Windowed(Layer):
    """A layer that slides a square window over an image."""

    size: int
    stride: int
    padding = 0

    def _place(self, shapes: Sequence[Shape]) -> None:
        """Find the image's shape, with channels, and the grid of window positions."""
        number, image = len(shapes), shapes[-1]
        if len(image) not in (2, 3) or min(image[:2]) + 2 * self.padding < self.size:
            raise ValueError(
                f"Layer {number} needs an image (height, width) or (height, width, channels) no "
                f"smaller than its {self.size} x {self.size} window, but gets shape {image}."
            )
        self.sources = (number - 1,)
        self._image = (*image, 1)[:3]
        self._grid = [(n + 2 * self.padding - self.size) // self.stride + 1 for n in image[:2]]

    def _windows(self, z: Any) -> list[Any]:
        """For each place in the window, the pixels that it visits: (N, *grid, channels)."""
        images = z.reshape(len(z), *self._image)
        for axis in (1, 2) if self.padding else ():
            border = np.zeros((*images.shape[:axis], self.padding, *images.shape[axis + 1 :]))
            images = np.concatenate([border, images, border], axis=axis)
        rows, columns = (
            [slice(i, i + (n - 1) * self.stride + 1, self.stride) for i in range(self.size)]
            for n in self._grid
        )
        return [images[:, row, column] for row in rows for column in columns]


class Conv2D(_Windowed):
    """`channels` feature maps, each from one `size` x `size` kernel, for `nn.Network`.

    `padding` adds that many zeros on each side. W is (channels, size * size * input channels), so
    `W.data.reshape(channels, size, size, -1)` shows the kernels.

    >>> ag.nn.Network((8, 8), [ag.nn.Conv2D(4, 3), ag.nn.Dense(1)]).layers[0].shape
    (6, 6, 4)
    """

    def __init__(
        self,
        channels: int,
        size: int,
        *,
        activation: Any = "identity",
        stride: int = 1,
        padding: int = 0,
        bias: bool = True,
    ) -> None:
        self.channels, self.size = as_count("channels", channels), as_count("size", size)
        self.stride, self.padding = as_count("stride", stride), as_count("padding", padding, 0)
        self.activation, self.bias = _as_activation(activation), bool(bias)

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        self._place(shapes)
        self.shape = (*self._grid, self.channels)
        kernel = self.size**2 * self._image[2]
        self._allocate((self.channels, kernel), self.bias, start, len(shapes))

    def _gather(self, values: Sequence[Any]) -> Any:
        patches = np.concatenate(self._windows(values[-1]), axis=3)
        return patches.reshape(len(patches), -1, self.W.shape[1])

    def _options(self) -> dict[str, Any]:
        names = ("channels", "size", "activation", "stride", "padding", "bias")
        return {name: getattr(self, name) for name in names}


class Pool2D(_Windowed):
    """The "max" or "mean" of each `size` x `size` window, for `nn.Network`. It has no weights.

    `stride` is `size` unless given. Pixels past the last whole window are left out.

    >>> ag.nn.Network((8, 8), [ag.nn.Pool2D(2), ag.nn.Dense(1)]).layers[0].shape
    (4, 4, 1)
    """

    def __init__(self, size: int, *, kind: str = "max", stride: int | None = None) -> None:
        require_choice("kind", kind, ("max", "mean"))
        self.size, self.kind = as_count("size", size), kind
        self.stride = self.size if stride is None else as_count("stride", stride)

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        self._place(shapes)
        self.shape = (*self._grid, self._image[2])
        self.span = slice(start, start)

    def _gather(self, values: Sequence[Any]) -> Any:
        return np.stack(self._windows(values[-1]))

    def _combine(self, inputs: Any, w: Any) -> Any:
        return getattr(inputs, str(self.kind))(axis=0).reshape(-1, self.units)

    def _options(self) -> dict[str, Any]:
        return {"size": self.size, "kind": self.kind, "stride": self.stride}
