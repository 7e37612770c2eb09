"""Choosing the sweep: the scalar one, the general one, or the one with masks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .graph import Graph
from .modes import current
from .node import Array, Node, Shape
from .scalar_sweep import scalar_sweep
from .selection import all_finite, hidden_by, masked_gradients
from .sweep import Cotangents, sweep


def gradients(
    graph: Graph,
    seeds: dict[Node, Any],
    inputs: Sequence[Node],
    *,
    record: bool = False,
    again: bool = False,
    batch: Shape = (),
    live: dict[Node, Array] | None = None,
    seen: dict[Node, Array] | None = None,
) -> list[Any]:
    """Pull the cotangents `seeds` back to each input; None where nothing arrives.

    With `record` the rules see nodes, so the results are on the graph. `again` says that they will
    be differentiated in turn. `live` says which elements of the seeds count. Call it `quietly`,
    since unselected elements may do anything.
    """
    found = None
    if not (current().checking or live or (again and "by index" in hidden_by(graph))):
        cotangents = Cotangents(seeds, batch)
        if len(seeds) == 1 and not record and seen is None:
            ((root, seed),) = seeds.items()
            if isinstance(seed, float):
                cotangents.sums = scalar_sweep(root, float(seed), graph.since)[0]
        if not cotangents.sums.keys() <= {*graph.boundary}:  # else the scalar sweep did it all
            sweep(graph, cotangents, record, seen)
        found = list(map(cotangents.take, inputs))
        if all_finite(found):
            return found
    # A NaN may come from an element that is unselected, as in np.where, or constant, as in w * 0.
    return masked_gradients(graph, seeds, inputs, record, batch, live, seen, found)
