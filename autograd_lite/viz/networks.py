"""Converts an `nn.Network` or an `nn.scalar` network into the columns of units of its diagram."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import nn
from ..core.backward import gradients
from ..core.graph import Graph
from ..core.support.float_errors import quietly
from ..core.support.modes import changed
from ..core.support.reading import data_of
from ..nn import scalar
from ..nn.data import as_count, as_finite
from ..nn.errors import examples
from . import style
from .diagram import Column, unit_diagram
from .picture import Picture
from .style import MUTED, counted, markup


def draw_network(
    net: Any, *, example: Any = None, weights: bool | None = None, max_units: int = 8
) -> Picture:
    """What `draw` returns for a network."""
    columns = columns_of(net, example, max_units)
    if columns is not None:
        return unit_diagram(columns, weights, max_units)
    if example is not None or weights:
        raise ValueError(
            "A convolutional network is drawn as layers, with no single units or weights. Leave "
            "out example= and weights=; nn.backprop(net, X, t) gives its errors."
        )
    return _layer_diagram(net)


def columns_of(net: object, example: object, max_units: int) -> list[Column] | None:
    """A network's columns, with the values for `example` if given. None if it is convolutional."""
    as_count("max_units", max_units, 2)
    if example is not None and not (isinstance(example, (tuple, list)) and len(example) == 2):
        raise TypeError("example must be a pair (x, t): one input, and its target.")
    if isinstance(net, (scalar.MLP, scalar.Layer, scalar.Neuron)):
        return _scalar_columns(net, example)
    if not isinstance(net, nn.Network):
        raise TypeError(
            f"draw and steps need a network with layers, but got {type(net).__name__}. Any model's "
            "computation can be drawn from its result: ag.draw(model(X))."
        )
    dense = all(isinstance(layer, nn.Dense) for layer in net.layers)
    return _dense_columns(net, example) if dense else None


def _activation_name(h: Any) -> str:
    name = getattr(h, "__name__", str(h or "identity"))
    return name.replace("identity", "linear").replace("<lambda>", "custom")


def _activation_names(net: Any, layer: Any) -> list[str]:
    """The name of each unit's activation."""
    given = [net.output] if layer is net.layers[-1] else layer._activations
    return [_activation_name(h) for h in given] * (layer.units // len(given))


def _one_row(numbers: Any, name: str, width: int) -> np.ndarray:
    row = as_finite(numbers, name)
    if not isinstance(row, np.ndarray) or row.size != width:
        raise ValueError(
            f"example must be one input and its target, as in (X[0], t[0]). Its {name} needs "
            f"{counted(width, 'plain number')}, but is {type(row).__name__} {row.shape}."
        )
    return row.ravel()


def _dense_columns(net: Any, example: Any) -> list[Column]:
    columns = [Column(net.sizes[0], names=net.columns)]
    for layer in net.layers:
        b = None if layer.b is None else layer.b._numbers
        names = _activation_names(net, layer)
        columns.append(Column(layer.units, names, layer.sources, layer.W._numbers, b, layer.mask))
    if example is not None:
        x, t = example
        if net.columns and hasattr(x, "iloc") and set(net.columns) <= set(x.keys()):
            x = x[list(net.columns)]  # a row of a data frame goes by name
        columns[0].z = x = _one_row(x, "x", net.sizes[0])
        columns[-1].t = t = examples(net, [x], [np.ravel(t)]).t[0]
        for column, signals in zip(columns[1:], nn.backprop(net, [x], [t]), strict=True):
            column.a, column.z, column.delta = (numbers[0] for numbers in signals)
    return columns


def _scalar_columns(net: Any, example: Any) -> list[Column]:
    layers = [getattr(layer, "neurons", [layer]) for layer in getattr(net, "layers", [net])]
    columns = [Column(len(layers[0][0].w))]
    for source, neurons in enumerate(layers):
        names = [_activation_name(n.activation if n.nonlin else None) for n in neurons]
        W = np.array([[w._numbers for w in neuron.w] for neuron in neurons])
        b = np.array([neuron.b._numbers for neuron in neurons])
        columns.append(Column(len(neurons), names, (source,), W, b))
    if example is None:
        return columns
    columns[0].z = _one_row(example[0], "x", columns[0].units)
    columns[-1].t = t = _one_row(example[1], "t", columns[-1].units)
    with changed(recording=True):
        z = columns[0].z.tolist()
        for column, neurons in zip(columns[1:], layers, strict=True):
            column.a = column.W @ [data_of(unit) for unit in z] + column.b
            z = [neuron(z) for neuron in neurons]
            column.z = np.array([unit._numbers for unit in z])
        error = nn.sum_of_squares(np.stack(z), t)
    # A unit's error is the gradient of its bias.
    biases = [neuron.b for neurons in layers for neuron in neurons]
    deltas = iter(quietly(gradients, {error: 1.0}, Graph([error]), biases).values())
    for column in columns[1:]:
        column.delta = np.array([next(deltas) or 0.0 for _ in range(column.units)])
    return columns


def _layer_diagram(net: Any) -> Picture:
    """A card for each layer. A convolutional network has too many links to draw."""
    picture = style.canvas(rankdir="LR" if len(net.layers) < 8 else "TB", ranksep="0.35")
    picture.node_attr.update(shape="box", style="filled,rounded", margin="0.14,0.1")

    def add(number: int, title: str, shape: Any, details: list[str], fill: str) -> None:
        lines = [markup(title, 13, bold=True), markup(_by(shape))]
        lines += [markup(detail, 10, MUTED) for detail in details]
        picture.node(f"layer{number}", style.stacked(lines, padding=1), fillcolor=fill)

    add(0, "input", net.input_shape, [], style.PAPER)
    for number, layer in enumerate(net.layers, 1):
        details = []
        if not isinstance(layer, nn.Dense):
            details.append(f"{_by([layer.size] * 2)} window, stride {layer.stride}")
        if layer.W is None:
            details.append(layer.kind)
        else:
            activation = ", ".join(dict.fromkeys(_activation_names(net, layer)))
            details.append(f"{counted(layer.span.stop - layer.span.start, 'weight')}, {activation}")
        fill = style.FAINT if layer.W is None else style.blend(style.NEGATIVE, 0.2)
        add(number, type(layer).__name__, layer.shape, details, fill)
        for source in layer.sources:
            picture.edge(f"layer{source}", f"layer{number}")
    return picture


def _by(sizes: Any) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))
