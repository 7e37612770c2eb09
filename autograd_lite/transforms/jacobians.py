"""Dense Jacobians and Hessians: sweeps over blocks of the identity matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.graph import Graph
from ..core.modes import changed, current
from ..core.node import Node
from ..core.registry import PRIMITIVES
from ..core.replay import as_it_ran
from ..core.selection import all_finite
from ..core.sweep import Cotangents, shares
from .derivatives import grad, transposed
from .recording import Argnums, Recording, pull, zeros_if_none
from .running import Function, Transformed, require_function
from .trees import pack, unflatten, unpack

MAX_ELEMENTS = 100_000_000  # 800 MB of float64
_BLOCK_ELEMENTS = 120_000  # of the largest cotangent in a sweep, so that it stays in the cache


def check_dense_size(what: str, rows: int, columns: int, max_elements: int) -> None:
    """Refuse a matrix that is too large to hold, before any of it is allocated."""
    if rows * columns > max_elements:
        raise ValueError(
            f"{what} would have {rows:,} x {columns:,} elements ({rows * columns * 8e-9:.3g} GB), "
            f"past the limit of {max_elements:,}. Use ag.hvp, ag.vjp or ag.jvp, which form no "
            "matrix, or raise max_elements."
        )


def jacobian(f: Function, argnums: Argnums = 0, *, max_elements: int = MAX_ELEMENTS) -> Function:
    """The function that gives every derivative of `f`, with shape `output.shape + input.shape`.

    For nested outputs and arguments the result is indexed by output first. One with more than
    `max_elements` elements is refused.

    >>> ag.jacobian(lambda x: x * x[0])(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    """
    require_function(f, "jacobian")
    return Transformed(_matrix, f, argnums, max_elements)


def _matrix(
    f: Function, argnums: Argnums, max_elements: int, /, *args: object, **options: object
) -> Any:
    run = Recording(f, args, options, argnums)
    rows, columns = (sum(x.size for x in nodes) for nodes in (run.outputs, run.inputs))
    check_dense_size("This matrix of derivatives", rows, columns, max_elements)
    tall = columns and rows > 2 * columns + 16 and _all_built_in(run.graph)
    shapes = [out.shape for out in run.outputs]
    per_input = _by_columns(run) if tall else _by_rows(run)
    pairs = zip(per_input, run.inputs, strict=True)
    parts = [unpack(block, shapes, x.shape) for block, x in pairs]
    per_output = [
        unflatten(run.input_structure, [run.deliver(part[i]) for part in parts])
        for i in range(len(shapes))
    ]
    return unflatten(run.output_structure, per_output)


def hessian(f: Function, argnums: Argnums = 0, *, max_elements: int = MAX_ELEMENTS) -> Function:
    """The function that gives the second derivatives of `f`, with shape `input.shape` twice.

    >>> ag.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    require_function(f, "hessian")
    return jacobian(grad(f, argnums), argnums, max_elements=max_elements)


def _all_built_in(graph: Graph) -> bool:
    """Whether every rule is known to accept a node as its cotangent."""
    calls = (node._call for node in graph.order)
    return all(c is None or PRIMITIVES.get(c.primitive.name) is c.primitive for c in calls)


def _packed(run: Recording) -> Node:
    """The outputs as one node, added to the recording's graph."""
    if len(run.outputs) == 1:
        return run.outputs[0]
    with changed(recording=True):
        out = pack(run.outputs) if run.outputs else run.inputs[0].ravel()[:0]
    newest = max(x._serial for x in (*run.outputs, *run.inputs)) + 1
    run.graph.order[:0] = Graph([out], newest).order
    run.graph.restrict(run.inputs)
    return out


def _by_rows(run: Recording) -> list[Any]:
    """For each input, an array of shape `packed outputs + input`."""
    return _sweep_identity(run.graph, _packed(run), run.inputs, run.gives_nodes())


def _by_columns(run: Recording) -> list[Any]:
    """The same, with a sweep per block of inputs: cheaper when outputs far outnumber them."""
    out, record = _packed(run), run.gives_nodes()
    (cotangent,), found, start = transposed(run, [out])
    with changed(recording=True):
        gradient = pack([zeros_if_none(g, x) for g, x in zip(found, run.inputs, strict=True)])
    if not isinstance(gradient, Node):
        return [np.zeros(out.shape + x.shape, x.dtype) for x in run.inputs]
    graph = Graph([gradient], start).restrict([cotangent])
    (columns,) = _sweep_identity(graph, gradient, [cotangent], record)
    parts = unpack(columns, [x.shape for x in run.inputs], out.shape)
    return [
        part.transpose(*range(x.ndim, part.ndim), *range(x.ndim)).astype(x.dtype, copy=False)
        for part, x in zip(parts, run.inputs, strict=True)
    ]


def _sweep_identity(graph: Graph, out: Node, inputs: list[Any], record: bool) -> list[Any]:
    """Pull back each row of the identity, giving `out.shape + input.shape` for each input."""
    largest = max(1, out.size, *(node.size for node in (*graph.order, *inputs)))
    block_rows = max(1, _BLOCK_ELEMENTS // largest)
    blocks = []
    for first in range(0, out.size, block_rows):
        count = min(block_rows, out.size - first)
        identity = np.eye(count, out.size, first, out.dtype).reshape(count, *out.shape)
        blocks.append(_sweep_block(graph, out, inputs, record, identity))
    matrices = []
    for i, x in enumerate(inputs):
        rows = [block[i] for block in blocks] or [zeros_if_none(None, x, (0,))]
        matrix = rows[0] if len(rows) == 1 else np.concatenate(rows)
        matrices.append(matrix.reshape(out.shape + x.shape))
    return matrices


def _seeds(graph: Graph, out: Node, identity: np.ndarray, record: bool) -> dict[Node, Any]:
    """Where `out` only joins parts, as a flat gradient does, seed those that the block picks."""
    if record or out.op not in ("embed", "concatenate") or out not in graph.wanted:
        return {out: identity}
    seeds = Cotangents({}, identity.shape[:1])
    for _, part, share in shares(as_it_ran(out, record), identity, graph.wanted):
        if share.any():
            seeds.add(part, share)
    return seeds.sums


def _sweep_block(
    graph: Graph, out: Node, inputs: list[Any], record: bool, identity: np.ndarray
) -> list[Any]:
    batch = identity.shape[:1]
    if not current().checking:
        found = pull(graph, _seeds(graph, out, identity, record), inputs, record, batch=batch)
        if all_finite(found):
            return [zeros_if_none(g, x, batch) for g, x in zip(found, inputs, strict=True)]
    # A row selects one output, so another output's infinite slope must not reach it.
    rows = [pull(graph, {out: row}, inputs, record, live={out: row != 0}) for row in identity]
    return [np.stack([zeros_if_none(row[i], x) for row in rows]) for i, x in enumerate(inputs)]
