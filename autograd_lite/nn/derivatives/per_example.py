"""Derivatives for every example at once.

If each row of a result depends only on the same row of an input, then one backward pass with the
same cotangent in every row gives all the examples' derivatives. In a network, the derivative by a
layer's activations, times that layer's inputs, is the derivative by its weights (5.53).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...core.detours.nodes import new_node
from ...core.graph import Graph
from ...core.node import Node
from ...core.support.modes import changed, current
from ...core.support.reading import data_of
from ...ops.queries import plain
from ...transforms.derivatives import vjp
from ...transforms.recording import pull, zeros_if_none
from ..data import Array
from ..layers.dense import Layer
from ..models import Model
from ..networks import Network

_BLOCK_ELEMENTS = 500_000  # of the largest cotangent in a sweep


def unit_seeds(units: range, shape: tuple[int, ...]) -> np.ndarray:
    """For each of `units`, the cotangent of `shape` (N, width) that picks it in every row."""
    picks = np.eye(len(units), shape[1], units.start)
    return np.broadcast_to(picks[:, None, :], (len(units), *shape))


def acts_separately(
    f: Callable[[Array], Array], x: np.ndarray, *, by_element: bool = False
) -> bool:
    """Whether each row (or element) of `f(x)` depends on the same one of `x` alone.

    If so, scaling a cotangent's rows scales the gradient's rows alike; with powers of two, exactly.
    """
    rng = np.random.default_rng(0)
    with changed(recording=False, trace=None):
        y, pullback = vjp(f, x)
        cotangent = rng.uniform(1, 2, y.shape)
        (gradient,) = pullback(cotangent)
        shape = y.shape if by_element else (len(y), 1)
        for _ in range(4):
            factors = 2.0 ** rng.integers(-30, 30, shape)
            (scaled,) = pullback(cotangent * factors)
            unscaled = scaled.reshape(len(y), -1) / factors
            if not np.allclose(unscaled.ravel(), gradient.ravel(), 1e-9, 1e-290, equal_nan=True):
                return False
    return True


def is_separable(model: Model, X: np.ndarray, w: np.ndarray, *, by_element: bool = False) -> bool:
    """Whether this is a network whose activations do not mix examples (or, `by_element`, units)."""
    if not isinstance(model, Network):
        return False
    if not any(layer._is_custom for layer in model.layers):
        return True
    with changed(recording=False, trace=None):
        stages = model._forward(X, w)
    return all(
        acts_separately(layer._activate, data_of(stage.a), by_element=by_element)
        for layer, stage in zip(model.layers, stages, strict=True)
        if layer._is_custom
    )


class Pass:
    """A recorded forward pass that can be differentiated by each layer's activations.

    `result` is `head` of the output units' activations.
    """

    def __init__(
        self, net: Network, X: Array, w: np.ndarray, head: Callable[[Array], Array]
    ) -> None:
        self.layers, self.is_traced = net.layers, current().trace is not None
        self.offsets = [new_node(np.zeros((len(X), layer.units))) for layer in net.layers]
        with changed(recording=True, differentiating=True):
            self.stages = net._forward(X, w, self.offsets)
            self.result = head(self.stages[-1].a)

    def pull(
        self, node: Array, seed: float | Array, layers: slice = slice(None), *, record: bool = False
    ) -> list[Array]:
        """The cotangent `seed` of `node`, pulled back to the activations of each of `layers`."""
        offsets = self.offsets[layers]
        batch = np.shape(seed)[: np.ndim(seed) - node.ndim]
        found: list[Array | None] = [None] * len(offsets)
        if isinstance(node, Node):
            graph = Graph([node]).restrict(offsets)
            found = pull(graph, {node: seed}, offsets, record, batch=batch)
        return [zeros_if_none(g, x, batch) for g, x in zip(found, offsets, strict=True)]

    def by_unit(
        self, node: Array, layers: slice = slice(None)
    ) -> Iterator[tuple[slice, list[Array]]]:
        """Blocks of `node`'s columns, and their derivatives (columns, N, units) for each layer."""
        width = node.shape[1]
        step = max(1, _BLOCK_ELEMENTS // max(node.size, *(x.size for x in self.offsets)))
        for first in range(0, width, step):
            units = range(first, min(first + step, width))
            seeds = unit_seeds(units, node.shape)
            yield slice(first, units.stop), self.pull(node, seeds, layers, record=self.is_traced)

    def by_weights(self, deltas: Sequence[np.ndarray], out: np.ndarray) -> np.ndarray:
        """Fill `out` (weights, columns, N) from the derivatives by the first layers' activations.

        The examples are the last axis, because NumPy is slow over a short one.
        """
        for layer, stage, delta in zip(self.layers, self.stages, deltas, strict=False):
            if layer.W is not None:
                inputs = stage.inputs if self.is_traced else data_of(stage.inputs)
                _fill_layer(layer, inputs, delta, out)
        return out

    def jacobian(self) -> np.ndarray:
        """The derivatives of `result` by the weights, as (W, K, N)."""
        shape = (self.layers[-1].span.stop, *self.result.shape[::-1])
        out = np.zeros(shape, like=self.result) if self.is_traced else np.empty(shape)
        for units, deltas in self.by_unit(self.result):
            self.by_weights(deltas, out[:, units])
        return plain(out)


def _fill_layer(layer: Layer, inputs: np.ndarray, delta: np.ndarray, out: np.ndarray) -> None:
    links = out[layer.span.start : layer._first_bias]
    if inputs.ndim == 3:  # a shared weight collects from every position
        delta = delta.reshape(len(delta), *inputs.shape[:2], -1)
        links[:] = (delta.mT @ inputs).reshape(*delta.shape[:2], -1).transpose(2, 0, 1)
        delta = delta.sum(axis=2).transpose(2, 0, 1)
    else:
        delta, z = delta.transpose(2, 0, 1).copy(), inputs.T.copy()[:, None]
        if layer.mask is None:
            np.multiply(delta[:, None], z, out=links.reshape(layer.W.shape + out.shape[1:]))
        else:
            units, sources = np.nonzero(layer.mask)
            np.multiply(delta[units], z[sources], out=links)
    if layer.b is not None:
        out[layer._first_bias : layer.span.stop] = delta
