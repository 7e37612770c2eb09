"""Treating a whole function as one node, whose inside is rebuilt for the backward pass."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import dressed_as, numbers_in
from ..core.detours.nodes import new_node
from ..core.detours.replay import call_of, is_built_in
from ..core.graph import Graph
from ..core.nans.constant_propagation import Composite
from ..core.node import Call, Node, tick
from ..core.support.callers import set_class
from ..core.support.hints import Array
from ..core.support.modes import changed, current
from ..core.support.operands import Pair, holds_nodes
from ..core.support.reading import data_of
from ..core.support.registry import FUNCTIONS
from ..core.support.saved_values import held
from ..ops.declaring import batch_of
from ..stored import stored
from ..tracing.context import transforming
from ..tracing.freezing import frozen
from ..tracing.proxies import class_like
from ..tracing.trees import Structure, flatten, leaves_and_nodes, pack, unflatten, unpack
from .recording import fresh_input, pull
from .running import Function, Transformed, require_function

Rebuild = Callable[..., tuple[Node, list[Node], Graph]]


def composite(name: str, rebuild: Rebuild, shortcut: Function | None = None) -> Composite:
    """An operation whose graph `rebuild` records again. `shortcut` is a rule for plain numbers."""

    def joint(g: Array, out: Array, *operands: Array, **params: object) -> list[Array | None]:
        batch, record = batch_of(g, out), isinstance(out, Node)
        if shortcut and not (record or batch or isinstance(g, Node)):
            return shortcut(g, *operands, **params)
        result, inputs, graph = rebuild(*operands)
        return pull(graph, {result: g}, inputs, record, batch=batch)

    def forward(*operands: Array) -> Array:
        return rebuild(*operands)[0]._numbers

    # Something inside may select, so a NaN in the gradient is worth a second, masked sweep.
    return Composite(name, forward, joint=joint, selects="by value", rebuild=rebuild)


def split(packed: Array, like: Sequence[Node | Array]) -> list[Array]:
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
    return Transformed(_checkpointed, f)


def _fingerprint(graph: Graph) -> int:
    """A checksum of a graph's operations and constants. Equal results alone can be chance."""
    total = 0
    constants = [x._numbers for x in graph.boundary if x._serial > graph.since]
    for node in graph.order:
        call = call_of(node)
        total = zlib.crc32(call.primitive.name.encode(), total)
        pairs = zip(call.operands, call.inputs, strict=True)
        given = [numbers for x, numbers in pairs if not isinstance(x, Node)]
        if call.primitive.linear:  # only indices affect the derivative, and the rest may change
            rules = call.primitive.rules
            given = [
                numbers
                for i, numbers in enumerate(call.inputs)
                if (rules[i] is None if rules else np.result_type(numbers).kind != "f")
            ]
        constants += given
        if is_built_in(call.primitive):
            total = zlib.crc32(repr(call.params).encode(), total)
        else:  # a user's settings may be objects whose text differs between runs
            settings = flatten(call.params)[0]
            constants += [x for x in settings if isinstance(x, (float, int, np.ndarray))]
    for numbers in constants:
        total = zlib.crc32(np.ascontiguousarray(numbers), total)  # type: ignore[arg-type]
    return total


def _with_nodes(structure: Structure, leaves: Sequence[object], nodes: Sequence[object]) -> Any:
    supply = iter(nodes)
    return unflatten(
        structure, [dressed_as(next(supply), x) if isinstance(x, Node) else x for x in leaves]
    )


@stored
def _checkpointed(f: Function, /, *args: object, **options: object) -> object:
    if not current().recording or current().trace is not None:
        return f(*args, **options)
    leaves, structure, given = leaves_and_nodes((args, options), dressed=True)
    if any(isinstance(x, Pair) for x in leaves):  # a complex Series is not taken apart
        return f(*args, **options)
    handles = [numbers_in(x) if isinstance(x, Node) else x for x in flatten((args, options))[0]]
    handles = list(filter(holds_nodes, handles))
    copies = {id(x): held(x) for x in leaves if not isinstance(x, Node)}  # `a is b` must stay so
    leaves = [copies.get(id(x), x) for x in leaves]
    classes, firsts = list(map(class_like, given)), {id(x): i for i, x in enumerate(given)}
    frozen_f, differentiating = frozen(f), current().differentiating

    def run(f: Function, inputs: list[Node]) -> tuple[list[object], Structure, list[Node]]:
        """What `f` returns, and what it wrote into each argument."""
        for node, kind in zip(inputs, classes, strict=True):
            set_class(node, kind)
        args, options = _with_nodes(structure, leaves, [inputs[firsts[id(x)]] for x in given])
        result = f(*args, **options)
        return leaves_and_nodes((result, [x if x._link else None for x in inputs]), dressed=True)

    def delivered(result: object, written: list[Node | None]) -> object:
        for handle, contents in zip(handles, written, strict=True):
            if isinstance(handle, Node) and contents is not None:  # shown where `+=` would show it
                FUNCTIONS[operator.iadd](handle, lambda old, new: new, contents)
        return result

    with transforming() as transform:
        inputs, start = [fresh_input(x) for x in given], tick()
        outputs, layout, nodes = run(f, inputs)
    if not nodes or transform.oldest_memory < transform.began:  # no second run could repeat this
        return delivered(*unflatten(layout, outputs))
    result = pack(nodes)
    inside = Graph([result], start)
    captured = [x for x in inside.boundary if x._serial < transform.began]
    out, first_run = held(result), _fingerprint(inside)
    for release in transform.releases if current().transform is None else ():
        release()

    def rebuild(*operands: object) -> tuple[Node, list[Node], Graph]:
        with changed(recording=True, differentiating=differentiating), transforming() as transform:
            inputs, start = [fresh_input(x) for x in operands[: len(given)]], tick()
            again = pack(run(frozen_f, inputs)[2])
        graph = Graph([again], start)
        used = {x for x in graph.boundary if x._serial < transform.began}
        pairs = [*zip(captured, operands[len(given) :], strict=True), (again, out)]
        if not (
            used == set(captured)
            and _fingerprint(graph) == first_run
            and all(np.array_equal(data_of(x), data_of(y), equal_nan=True) for x, y in pairs)
        ):
            raise RuntimeError(
                "A checkpointed function ran differently in the backward pass: it draws random "
                "numbers, or data that it captures has changed. Pass such data as arguments."
            )
        return again, inputs + captured, graph.restrict(inputs + captured)

    operands = (*given, *captured)
    call = Call(composite("checkpoint", rebuild), operands, [*map(held, operands)], {}, out)
    return delivered(*_with_nodes(layout, outputs, split(new_node(out, call), nodes)))
