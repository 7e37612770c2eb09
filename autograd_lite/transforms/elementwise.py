"""The Jacobian of a curve: a few scalar parameters, broadcast through elementwise operations.

Each element of the result then depends only on the same element of every array. So one backward
pass gives the whole matrix, if the parameters' cotangents are not summed over the elements.
"""

from __future__ import annotations

import numpy as np

from ..core import door
from ..core.backward import Cotangents, added, all_finite, on_nodes, shares
from ..core.graph import Graph
from ..core.nans.masked_backward import hidden_by
from ..core.node import Node
from ..core.support.float_errors import quietly
from ..core.support.hints import Array
from ..core.support.modes import changed, current
from .recording import Recording, pull, zeros_if_none


def by_elements(run: Recording) -> list[Array] | None:
    """For each input, an array of shape `output + input`; or None if the graph is not a curve."""
    out, graph, record = run.outputs[0], run.graph, run.gives_nodes()
    arrays = [node for node in graph.order if node.size == out.size]
    is_curve = len(run.outputs) == 1 and out in set(arrays) and _is_elementwise(graph, set(arrays))
    if not is_curve or current().checking or (record and hidden_by(graph)):
        return None
    with changed(recording=True):
        by_scalar = quietly(_unsummed_cotangents, out, arrays, graph, record)
    if not all_finite(by_scalar.values()):
        return None
    scalars = Graph(by_scalar, graph.since).restrict(run.inputs)
    found = pull(scalars, by_scalar, run.inputs, record, batch=(out.size,))
    if not all_finite(found):
        return None
    pairs = zip(found, run.inputs, strict=True)
    return [zeros_if_none(g, x, (out.size,)).reshape(out.shape + x.shape) for g, x in pairs]


def _is_elementwise(graph: Graph, arrays: set[Node]) -> bool:
    """Whether `arrays` come elementwise from each other and scalars, and feed no other node."""
    for node in graph.order:
        varying = [x for x in node._operands if isinstance(x, Node) and x in graph.wanted]
        if node not in arrays:
            if not arrays.isdisjoint(varying):
                return False
            continue
        primitive = node._call.primitive  # type: ignore[union-attr]
        in_place = primitive.structure == "elementwise" or primitive.name == "reshape"
        if not in_place or any(x.shape and x not in arrays for x in varying):
            return False
    return True


def _unsummed_cotangents(
    out: Node, arrays: list[Node], graph: Graph, record: bool
) -> dict[Node, Array]:
    """For each scalar that meets an array, the derivative of every element of `out` by it."""
    cotangents = Cotangents({out: np.broadcast_to(out.dtype.type(1), out.shape)})
    seeds: dict[Node, Array] = {}
    for node in arrays:
        if (cotangent := cotangents.take(node)) is None:
            continue
        call = door.call_of(node, record)
        call = on_nodes(call, node) if record else call
        for _, operand, g in shares(call, cotangent, graph.wanted):
            if operand.shape:
                cotangents.add(operand, g)
            else:
                seeds[operand] = added(seeds.get(operand), g.reshape(out.size))
    return seeds
