"""The numbers of a sparse Jacobian: one sweep for each colour, a block of colours at a time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, islice

import numpy as np
from scipy.sparse import csr_array

from ...core.detours.nodes import new_node
from ...core.graph import Graph
from ...core.node import Node
from ...core.support.hints import Array
from ...core.support.modes import current
from ...ops.gathering import gather
from ...tracing.trees import flatten, has_parts, unflatten
from ..blocks import packed_outputs, pushforward, rows_per_block, sweep_block
from ..recording import Recording
from .colouring import colours_of, in_dense_columns
from .matrices import ComplexLayout, Layout, TracedMatrix, refuse_differentiation
from .patterns import TooMany, pattern_of
from .rowwise import RowWise, joined_parts

_MOST_PARTS = 8  # of the outputs, each of which gets sweeps of its own
_WIDENED = 1_000_000  # entries that a compiled pattern may grow to, so as to hold for any indices


def sparse_matrix(run: Recording, max_elements: int) -> csr_array:
    """The derivatives of all the outputs by all the inputs, each flattened and joined."""
    if run.node_went_in:
        refuse_differentiation()
    out = packed_outputs(run)
    shape = out.size, sum(x.size for x in run.inputs)
    try:
        rows, columns, entries = _by_parts(run, out, max_elements)
    except TooMany as error:
        raise ValueError(
            f"This {shape[0]:,} x {shape[1]:,} sparse matrix needs room for {error.args[0]:,} "
            f"nonzeros, past the limit of {max_elements:,}. A sum, mean or maximum that every "
            "result uses makes it dense, and so does an operation with no known pattern. Use "
            "ag.hvp, ag.vjp or ag.jvp, which form no matrix, or raise max_elements."
        ) from None
    dtype = np.result_type(*{x.dtype for x in run.inputs} or [float])
    entries = entries.astype(dtype, copy=False)
    layout = (
        _complex_layout(run, rows, columns, shape[1])
        if has_parts(run.output_structure)
        else Layout(rows, columns, shape)
    )
    if current().trace is None:
        return layout.filled(entries)
    return TracedMatrix.around(entries if isinstance(entries, Node) else new_node(entries), layout)


def _by_parts(run: Recording, out: Node, limit: int) -> tuple[np.ndarray, np.ndarray, Array]:
    """The rows, columns and values of the entries. Row-by-row residuals take a faster path."""
    parts = [*islice(joined_parts(out, run.graph), _MOST_PARTS + 1)]
    candidates = [RowWise(run, x) for x in parts] if len(parts) <= _MOST_PARTS else []
    if current().checking or not any(rowwise.applies and rowwise.indices for rowwise in candidates):
        return _by_colours(run, out, limit)
    found, start = [], 0
    for part, rowwise in zip(parts, candidates, strict=True):
        if isinstance(part, Node) and part in run.graph.wanted:
            rows, *rest = (rowwise.applies and rowwise.entries(limit)) or _by_colours(
                run, part, limit
            )
            found.append((rows + start if start else rows, *rest))
        start += np.size(part)
    if (count := sum(len(rows) for rows, *_ in found)) > limit:
        raise TooMany(count)
    return found[0] if len(found) == 1 else tuple(map(np.concatenate, zip(*found, strict=True)))  # type: ignore[return-value]


def _by_colours(run: Recording, out: Node, limit: int) -> tuple[np.ndarray, np.ndarray, Array]:
    rows, columns = _pattern(run, out, limit)
    return rows, columns, _entries(run, out, rows, columns) if len(rows) else np.zeros(0)


def _complex_layout(run: Recording, rows: np.ndarray, columns: np.ndarray, width: int) -> Layout:
    """The outputs hold real and imaginary parts apart. Joining their row numbers pairs them up."""
    starts = accumulate((x.size for x in run.outputs), initial=1)
    numbered = [
        start + np.arange(x.size) * 1.0 for x, start in zip(run.outputs, starts, strict=False)
    ]
    joined = np.concatenate(flatten(unflatten(run.output_structure, numbered))[0])
    target, imaginary = np.zeros((2, 1 + sum(map(len, numbered))), int)
    target[joined.real.astype(int)] = target[joined.imag.astype(int)] = np.arange(len(joined))
    imaginary[joined.imag.astype(int)] = 1
    return ComplexLayout(target[rows + 1], columns, imaginary[rows + 1], (len(joined), width))


def _pattern(run: Recording, out: Node, limit: int) -> tuple[np.ndarray, np.ndarray]:
    if current().trace is not None:
        # Indices that follow the inputs, such as a sort's, would fail a guard at most calls.
        varying = Graph([out], run.graph.since).restrict(run.inputs, lambda _: True).wanted
        try:
            return pattern_of(run.graph, out, run.inputs, min(limit, _WIDENED), varying)
        except TooMany:
            pass
    return pattern_of(run.graph, out, run.inputs, limit)


def _entries(run: Recording, out: Node, rows: np.ndarray, columns: np.ndarray) -> Array:
    forward = in_dense_columns(rows, columns)
    parts: list[tuple[np.ndarray, Array]] = []
    if forward.any():
        try:
            graph, gradient, cotangent = pushforward(run, out)
            parts = _swept(graph, gradient, [cotangent], columns, rows, np.flatnonzero(forward))
        except (TypeError, RuntimeError):  # a user's rule takes no nodes, which these sweeps need
            forward[:] = False
    parts += _swept(run.graph, out, run.inputs, rows, columns, np.flatnonzero(~forward))
    if len(parts) == 1:
        return parts[0][1]
    places, numbers = map(np.concatenate, zip(*parts, strict=True))
    return numbers[np.argsort(places, kind="stable")]


def _swept(
    graph: Graph,
    out: Node,
    inputs: Sequence[Node],
    lines: np.ndarray,
    crossing: np.ndarray,
    chosen: np.ndarray,
) -> list[tuple[np.ndarray, Array]]:
    """The `chosen` entries, as (places, numbers) for each block. `lines` are elements of `out`."""
    if not len(chosen):
        return []
    lines, crossing = lines[chosen], crossing[chosen]
    colours, step = colours_of(lines, crossing), rows_per_block(graph, out, inputs)
    blocks = (colours // step).astype(np.min_scalar_type(colours.max()))  # so that it sorts quickly
    order = np.argsort(blocks, kind="stable")
    parts = []
    for own in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        sweeps = colours[own] % step
        count = int(sweeps.max()) + 1
        seeds = np.zeros((count, out.size), out.dtype)
        seeds[sweeps, lines[own]] = 1
        record = current().trace is not None
        found = sweep_block(graph, out, inputs, record, seeds.reshape(count, *out.shape))
        flat = [g.reshape(count, x.size) for g, x in zip(found, inputs, strict=True)]
        joined = flat[0] if len(flat) == 1 else np.concatenate(flat, -1)
        parts.append((chosen[own], gather(joined, sweeps * joined.shape[1] + crossing[own])))
    return parts
