"""Finds and names the weights of an `nn.scalar` network, which are Values with no labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ..core.detours.replay import op_of
from ..core.node import Node
from .blocks import Weight, is_builtin

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPTS = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")
_NEURON = re.compile(r"(?:^|/)(?:layer (\d+)/)?neuron (\d+)$")
_NARROW = 5  # the most neurons in a layer whose weights get a card for each neuron


def indexed(letter: str, *indices: int, layer: int | str | None = None) -> str:
    """A name in Bishop's notation: the indices as subscripts, and the layer as a superscript."""
    below = ("," if max(indices, default=0) > 9 else "").join(map(str, indices))
    above = "" if layer is None else f"({layer})"
    return letter + below.translate(_SUBSCRIPTS) + above.translate(_SUPERSCRIPTS)


def find_weights(nodes: Iterable[Node]) -> dict[Node, Weight]:
    """The weights and biases among a graph's nodes, which must come oldest first.

    A neuron starts from its bias and adds each `w * x`, so both are first operands.
    """
    found: dict[Node, Weight] = {}
    inputs: Counter[tuple[str, ...]] = Counter()
    for node in nodes:
        first = node._operands[0] if node.scope and not node.shape and op_of(node) else None
        if not isinstance(first, Node) or op_of(first) or first.label or first in found:
            continue
        if not (place := _NEURON.search("/".join(node.scope[-2:]))):
            continue
        layer, neuron = place[1], int(place[2])
        if is_builtin(node, "multiply"):
            inputs[node.scope] += 1
            name = indexed("w", neuron, inputs[node.scope], layer=layer)
            found[first] = Weight(name, "weight", neuron)
        elif is_builtin(node, "add"):
            found[first] = Weight(indexed("b", neuron, layer=layer), "bias", 0)
    return found


def weight_groups(weights: dict[Node, Weight], max_nodes: int) -> dict[Node, object]:
    """A key for each weight. Those of one layer that have the same key may share a card."""
    small = len(weights) <= max_nodes and all(w.neuron <= _NARROW for w in weights.values())
    return {node: w.neuron if small else w.kind for node, w in weights.items()}
