"""Backward passes for many cotangents at once, which give both dense and sparse Jacobians."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.backward import Cotangents, all_finite, shares
from ..core.detours.nodes import new_node
from ..core.detours.replay import as_it_ran
from ..core.graph import Graph
from ..core.node import Node
from ..core.support.hints import Array
from ..core.support.modes import changed, current
from ..tracing.trees import pack
from .derivatives import transposed
from .recording import Recording, pull, zeros_if_none

_BLOCK_ELEMENTS = 120_000  # of the largest cotangent in a sweep, so that it stays in the cache


def packed_outputs(run: Recording) -> Node:
    """The outputs as one node, added to the recording's graph."""
    if len(run.outputs) == 1:
        return run.outputs[0]
    with changed(recording=True):
        out = pack(run.outputs) if run.outputs else run.inputs[0].ravel()[:0]
    newest = max(x._serial for x in (*run.outputs, *run.inputs)) + 1
    run.graph.order[:0] = Graph([out], newest).order
    run.graph.restrict(run.inputs)
    return out


def pushforward(run: Recording, out: Node) -> tuple[Graph, Node, Node]:
    """A graph whose Jacobian is the transpose of the recording's, with its output and input."""
    (cotangent,), found, start = transposed(run, [out])
    with changed(recording=True):
        gradient = pack([*map(zeros_if_none, found, run.inputs)])
    if not isinstance(gradient, Node):
        gradient = new_node(gradient)
    return Graph([gradient], start).restrict([cotangent]), gradient, cotangent


def rows_per_block(graph: Graph, out: Node, inputs: Sequence[Node]) -> int:
    """How many sweeps to make at once."""
    largest = max(1, out.size, *(node.size for node in (*graph.order, *inputs)))
    return max(1, _BLOCK_ELEMENTS // largest)


def sweep_block(
    graph: Graph, out: Node, inputs: Sequence[Node], record: bool, block: np.ndarray
) -> list[Array]:
    """Pull back each row of `block`, in which ones pick elements of `out` and the rest are 0."""
    batch = block.shape[:1]
    if not current().checking:
        found = pull(graph, _seeds(graph, out, block, record), inputs, record, batch=batch)
        if all_finite(found):
            return [zeros_if_none(g, x, batch) for g, x in zip(found, inputs, strict=True)]
    # A row selects outputs, so another output's infinite derivative must not reach it.
    rows = [pull(graph, {out: row}, inputs, record, live={out: row != 0}) for row in block]
    return [np.stack([zeros_if_none(row[i], x) for row in rows]) for i, x in enumerate(inputs)]


def _seeds(graph: Graph, out: Node, block: np.ndarray, record: bool) -> dict[Node, Array]:
    """The first cotangents. If `out` only joins parts, those that `block` omits are skipped."""
    if record or out not in graph.wanted or out._serial < graph.since:
        return {out: block}
    if out.op == "identity":
        return _seeds(graph, out._operands[0], block, record)
    if out.op not in ("embed", "concatenate"):
        return {out: block}
    seeds = Cotangents({}, block.shape[:1])
    for _, part, cotangent in shares(as_it_ran(out, record), block, graph.wanted):
        if cotangent.any():
            seeds.add(part, cotangent)
    return seeds.sums
