"""`draw`, which takes nodes or a network."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.node import Node
from ..core.support.reading import latest
from . import cards
from .folding import MAX_NODES, Folding
from .graphs import block_gradient, graph_picture
from .networks import draw_network
from .picture import Picture


def draw(*what: Any, **options: object) -> Picture:
    """Draw the computation graph behind some nodes, or draw a network.

    The result is a `graphviz.Digraph`: it displays in a notebook, and has `.source`, `.pipe()` and
    `.render()`. Drawing changes nothing, so call `backward()` first to see gradients.

    For nodes (one, several, or lists and dicts of them) the options are:

    - `partials=True` writes each local derivative on its arrow.
    - `collapse` closes scopes: a name, several names, or a depth (1 is the outermost).
    - `fold_sums` draws each sum of products as one card. The default is to do so above 30 nodes.
    - `max_nodes=150` is the most cards drawn. In a larger graph similar nodes share a card, and
      the caption says so. Raise it to see more.
    - `direction` is "LR" (left to right) or "TB" (top to bottom). By default, long graphs run
      down the page.

    For a network they are:

    - `example=(x, t)` shows each unit's output z and backpropagated error for that one example.
    - `weights` writes each weight on its link. The default is to do so for small networks.
    - `max_units=8` is the most units drawn in a layer.

    >>> a = ag.Value(2.0, label="a")
    >>> y = (a * a + 1).tanh()
    >>> y.backward()
    >>> "tanh" in ag.draw(y, partials=True).source
    True
    >>> "3 hidden units" in ag.draw(ag.nn.MLP([2, 3, 1]), example=([0.5, -1.0], 1.0)).source
    True
    """
    if len(what) == 1 and hasattr(what[0], "parameters"):
        return _call(draw_network, what[0], options, "a network")
    return _call(_draw_nodes, _roots(what), options, "nodes")


def _call(
    drawer: Callable[..., Picture], what: object, options: dict[str, object], kind: str
) -> Picture:
    known = drawer.__kwdefaults__ or {}
    if unknown := options.keys() - known:
        raise TypeError(
            f"For {kind}, draw takes the options {', '.join(known)}, but got {min(unknown)}."
        )
    return drawer(what, **options)


def _roots(what: tuple[object, ...]) -> list[Node]:
    roots, pending = [], list(what)
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            roots.append(latest(item))
        elif isinstance(item, Mapping):
            pending += item.values()
        elif isinstance(item, (list, tuple, set)):
            pending += item
        elif isinstance(item, np.ndarray) and item.dtype == object:
            pending += list(item.flat)
        else:
            raise TypeError(
                f"draw needs Values, Tensors or one network, but got {type(item).__name__} "
                f"{reprlib.repr(item)}. Plain numbers have no graph: call your function, or its "
                "derivative, on ag.Value(x) or ag.Tensor(x), and draw the result."
            )
    if not roots:
        raise ValueError("draw needs at least one node, but got none.")
    return roots


def _draw_nodes(
    roots: list[Node],
    *,
    partials: bool = False,
    collapse: int | str | Collection[str] = (),
    fold_sums: bool | None = None,
    max_nodes: int = MAX_NODES,
    direction: str | None = None,
) -> Picture:
    stored = attrgetter("_grad")
    folding = Folding(roots, max_nodes)
    folding.find_nan(stored)
    blocks = folding.fold(fold_sums, collapse, compact=not partials)
    gradients = {block: block_gradient(block, stored) for block in blocks}
    names = {block: cards.title(block) for block in blocks}
    return graph_picture(folding, blocks, gradients, names, partials=partials, direction=direction)
