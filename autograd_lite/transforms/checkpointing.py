"""Treating a whole function as one node, whose inside is rebuilt for the backward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.graph import Graph
from ..core.modes import changed, current
from ..core.node import Node, data_of, tick
from ..core.operands import as_operand, holds_nodes, snapshot
from ..core.primitive import Call, new_node
from ..core.selection import Composite
from ..ops.declaring import batch_of
from .derivatives import Function, require_function
from .recording import fresh_input, pull
from .trees import Structure, flatten, pack, unflatten, unpack

Rebuild = Callable[..., tuple[Any, list[Any], Graph]]


def composite(name: str, rebuild: Rebuild, shortcut: Function | None = None) -> Composite:
    """The operation whose inside `rebuild` records. `shortcut` is its rule for plain numbers."""

    def joint(g: Any, out: Any, *operands: Any, **params: Any) -> list[Any]:
        batch, record = batch_of(g, out), isinstance(out, Node)
        if shortcut and not (record or batch or isinstance(g, Node)):
            return shortcut(g, *operands, **params)
        result, inputs, graph = rebuild(*operands)
        return pull(graph, {result: g}, inputs, record, batch=batch)

    def forward(*operands: Any) -> Any:
        return rebuild(*operands)[0]._data

    # Something inside may select, so a NaN in the gradient is worth a second, masked sweep.
    return Composite(name, forward, joint=joint, selects="by value", rebuild=rebuild)


def held(x: Any) -> Any:
    """The numbers in a node or an array, safe from later writes."""
    borrowed = x._exposed if isinstance(x, Node) else isinstance(x, np.ndarray)
    return snapshot(data_of(x)) if borrowed else data_of(x)


def split(packed: Any, like: Sequence[Any]) -> list[Any]:
    """Unpack a composite's result into nodes with the shapes and dtypes of `like`."""
    parts = zip(unpack(packed, [x.shape for x in like]), like, strict=True)
    return [part if part.dtype == x.dtype else part.astype(x.dtype) for part, x in parts]


def checkpoint(f: Function) -> Function:
    """`f`, but its graph is dropped after the call and recomputed in the backward pass.

    This trades time for memory. `f` must give the same result when it runs again.

    >>> block = ag.checkpoint(lambda x: np.sin(x) ** 2)
    >>> ag.grad(ag.grad(block))(0.0)
    2.0
    """
    require_function(f, "checkpoint")

    def checkpointed(*args: Any, **options: Any) -> Any:
        mode = current()
        if not mode.recording or mode.trace is not None:
            return f(*args, **options)
        return _checkpointed_call(f, (args, options))

    return checkpointed


def leaves_and_nodes(tree: Any) -> tuple[list[Any], Structure, list[Any]]:
    """A tree's leaves, with arrays of Values stacked; its structure; and the nodes among them."""
    leaves, structure = flatten(tree)
    leaves = [as_operand(x) if type(x) is np.ndarray and holds_nodes(x) else x for x in leaves]
    return leaves, structure, [x for x in leaves if isinstance(x, Node)]


def _with_nodes(structure: Structure, leaves: list[Any], nodes: list[Any]) -> Any:
    supply = iter(nodes)
    return unflatten(structure, [next(supply) if isinstance(x, Node) else x for x in leaves])


def _checkpointed_call(f: Function, arguments: Any) -> Any:
    leaves, structure, given = leaves_and_nodes(arguments)
    leaves = [x if isinstance(x, Node) else held(x) for x in leaves]

    def run(inputs: list[Any]) -> tuple[list[Any], Structure, list[Any]]:
        args, options = _with_nodes(structure, leaves, inputs)
        return leaves_and_nodes(f(*args, **options))

    before = tick()
    outputs, layout, nodes = run([fresh_input(x) for x in given])
    if not nodes:
        return unflatten(layout, outputs)
    result = pack(nodes)
    inside = Graph([result], before)
    # A node that is only an argument is reached through its alias alone; to treat it as captured
    # too does no harm.
    captured = [x for x in inside.boundary if x._serial < before]
    out = held(result)

    def rebuild(*operands: Any) -> tuple[Any, list[Any], Graph]:
        with changed(recording=True, differentiating=True):
            inputs = [fresh_input(x) for x in operands[: len(given)]]
            start = tick()
            again = pack(run(inputs)[2])
        graph = Graph([again], start)
        used = set(graph.boundary)
        pairs = [
            pair for pair in zip(captured, operands[len(given) :], strict=True) if pair[0] in used
        ]
        pairs.append((again, out))
        if not all(np.array_equal(data_of(x), data_of(y), equal_nan=True) for x, y in pairs):
            raise RuntimeError(
                "A checkpointed function ran differently in the backward pass: it draws random "
                "numbers, or data that it captures has changed. Pass such data as arguments."
            )
        return again, inputs + captured, graph.restrict(inputs + captured)

    operands = (*given, *captured)
    call = Call(composite("checkpoint", rebuild), operands, [*map(held, operands)], {}, out)
    return _with_nodes(layout, outputs, split(new_node(out, call, current().scope), nodes))
