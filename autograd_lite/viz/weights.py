"""Recognising the weights of a scalar network, which are Values with no labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ..core.detours.replay import op_of
from ..core.node import Node
from .blocks import is_builtin

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPTS = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")
_NEURON = re.compile(r"(?:^|/)(?:layer (\d+)/)?neuron (\d+)$")


def indexed(letter: str, *indices: int, layer: int | str | None = None) -> str:
    """A name as PRML writes it: the unit, then its input, and the layer above."""
    below = ("," if max(indices, default=0) > 9 else "").join(map(str, indices))
    above = "" if layer is None else f"({layer})"
    return letter + below.translate(_SUBSCRIPTS) + above.translate(_SUPERSCRIPTS)


def weight_names(nodes: Iterable[Node]) -> dict[Node, str]:
    """Given a graph's nodes, oldest first. A neuron starts from its bias, and adds each `w * x`."""
    names: dict[Node, str] = {}
    inputs: Counter[tuple[str, ...]] = Counter()
    for node in nodes:
        first = node._operands[0] if node.scope and not node.shape and op_of(node) else None
        if not isinstance(first, Node) or op_of(first) or first.label or first in names:
            continue
        if not (place := _NEURON.search("/".join(node.scope[-2:]))):
            continue
        if is_builtin(node, "multiply"):
            inputs[node.scope] += 1
            names[first] = indexed("w", int(place[2]), inputs[node.scope], layer=place[1])
        elif is_builtin(node, "add"):
            names[first] = indexed("b", int(place[2]), layer=place[1])
    return names
