"""Layers that slide a window over an image: convolution and pooling (section 5.5.6)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...advice import advising
from ..data import Array, as_count, require_choice
from .dense import Activation, Layer, Shape, as_activation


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

    def _windows(self, z: Array) -> list[Array]:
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

    _arguments = ("channels", "size", "activation", "stride", "padding", "bias")

    @advising
    def __init__(
        self,
        channels: int,
        size: int,
        *,
        activation: Activation = "identity",
        stride: int = 1,
        padding: int = 0,
        bias: bool = True,
    ) -> None:
        self.channels, self.size = as_count("channels", channels), as_count("size", size)
        self.stride, self.padding = as_count("stride", stride), as_count("padding", padding, 0)
        self.activation, self.bias = as_activation(activation), bool(bias)

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        self._place(shapes)
        self.shape = (*self._grid, self.channels)
        kernel = self.size**2 * self._image[2]
        self._allocate((self.channels, kernel), self.bias, start, len(shapes))

    def _gather(self, values: Sequence[Array]) -> Array:
        patches = np.concatenate(self._windows(values[-1]), axis=3)
        return patches.reshape(len(patches), -1, self.W.shape[1])


class Pool2D(_Windowed):
    """The "max" or "mean" of each `size` x `size` window, for `nn.Network`. It has no weights.

    `stride` is `size` unless given. Pixels past the last whole window are left out.

    >>> ag.nn.Network((8, 8), [ag.nn.Pool2D(2), ag.nn.Dense(1)]).layers[0].shape
    (4, 4, 1)
    """

    _arguments = ("size", "kind", "stride")

    @advising
    def __init__(self, size: int, *, kind: str = "max", stride: int | None = None) -> None:
        require_choice("kind", kind, ("max", "mean"))
        self.size, self.kind = as_count("size", size), kind
        self.stride = self.size if stride is None else as_count("stride", stride)

    def _connect(self, shapes: Sequence[Shape], start: int) -> None:
        self._place(shapes)
        self.shape = (*self._grid, self._image[2])
        self.span = slice(start, start)

    def _gather(self, values: Sequence[Array]) -> Array:
        return np.stack(self._windows(values[-1]))

    def _combine(self, inputs: Array, w: Array | None) -> Array:
        return getattr(inputs, str(self.kind))(axis=0).reshape(-1, self.units)
