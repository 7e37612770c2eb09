"""`vmap`, and deciding when one trace can stand for every row.

The first row runs as it would in a loop. If that changed nothing outside, the same row is traced,
which cannot change anything either; and rows that pass the trace's guards take the same path. So
the loop can always go on from the second row, with nothing to undo.
"""

from __future__ import annotations

import functools
import io
from types import FunctionType
from typing import cast

import numpy as np

from ..compiler.agreement import agree, rounding_slack
from ..compiler.arguments import Arguments
from ..compiler.cache import Compiled
from ..compiler.entropy import entropy_requests
from ..compiler.origins import Origin, of_file
from ..compiler.randomness import global_state
from ..compiler.reads import reads_of
from ..compiler.stand_ins import StandIn
from ..compiler.traced import RESULT, Traced
from ..compiler.vetting import CLOCKS, Vetting
from ..compiler.watch import Watch
from ..core.modes import current
from ..core.node import Array, Node, data_of, shape_of
from ..core.primitive import new_node
from ..ops.queries import plain
from ..ops.shapes import astype
from ..transforms.checkpointing import leaves_and_nodes
from ..transforms.running import Function, Transformed, require_function, transforming
from ..transforms.trees import Structure, flatten_parts, unflatten
from .replay import OtherPath, Replay
from .rows import Axes, Rows, is_real_array, placed, stacked

_FEWEST_ROWS = 4  # batching runs the function twice, so fewer are quicker in a loop
# Code that names one of these may act where no Watch can see.
_OUTSIDE = {"open", "input", "write", "put", "put_nowait", "send", "save", "dump", "now"}


def vmap(f: Function, in_axes: Axes = 0, out_axes: Axes = 0) -> Function:
    """The function that gives what calling `f` on each row, and stacking the results, would give.

    `in_axes` is the axis to map, or a tuple with one for each positional argument; None shares an
    argument among the rows, as keyword arguments are. `out_axes` is where the rows go in the
    result. Both may be nested as the arguments and the result are. All rows run at once, unless
    they take different branches or `f` has side effects; then it loops.

    >>> ag.vmap(np.dot, in_axes=(0, None))([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0])
    array([21., 43.])
    >>> ag.vmap(ag.grad(lambda x: x**2))(np.arange(5.0))
    array([0., 2., 4., 6., 8.])
    """
    require_function(f, "vmap")
    return Transformed(_mapped, f, in_axes, out_axes)


def _mapped(
    f: Function, in_axes: Axes, out_axes: Axes, /, *args: object, **options: object
) -> object:
    with transforming() as transform:
        rows = Rows(args, options, in_axes)
        watch = _watch(f, rows)
        if watch is None:
            first = rows.call(f, *rows.row(0))
        else:
            before = global_state()
            with entropy_requests() as requests:
                first = rows.call(f, *rows.row(0))
            moved = requests or watch.changed() or global_state() != before
            if not (moved or rows.shared_were_written()):
                refused = len(transform.refusals)
                try:
                    together = _all_at_once(f, rows, watch, first)
                except Exception:  # if it is the user's, the loop raises it again in its own row
                    watch.undo()
                    del transform.refusals[refused:]
                else:
                    return placed(together, out_axes)
        others = [rows.call(f, *rows.row(i)) for i in range(1, rows.count)]
        return placed(stacked([first, *others]), out_axes)


def _watch(f: Function, rows: Rows) -> Watch | None:
    """All that `f` could change; or None if it is known already that the rows must take turns."""
    traceable = all(isinstance(x, Node) or is_real_array(x) for x in flatten_parts(rows.arrays)[0])
    if rows.count < _FEWEST_ROWS or current().checking or not traceable:
        return None
    watch = Watch(f, rows.settings())
    for x in watch.reached.values():
        if isinstance(x, io.IOBase) or any(x is clock for clock in (*CLOCKS, print)):
            return None
        if isinstance(x, FunctionType) and of_file(x.__code__.co_filename) is Origin.USER:
            reads = reads_of(x.__code__)
            names = {name for path in reads.paths for name in path.steps[path.scope == "local" :]}
            if reads.reports or names & _OUTSIDE:
                return None
    return watch


def _all_at_once(f: Function, rows: Rows, watch: Watch, first: object) -> object:
    parts, structure = flatten_parts(first)
    expected, _, nodes = leaves_and_nodes(parts)
    arrays, layout = flatten_parts(rows.arrays)  # a complex array is traced as two real ones
    one_row = functools.partial(_one_row, rows, f, layout)
    traced = _trace(one_row, arrays, rows.shared, watch, bool(nodes))
    if traced.structure != structure or watch.changed():
        raise OtherPath
    count = len(arrays)
    outside = cast("list[Array]", [*rows.shared, *traced.captured])
    shared = dict(zip(traced.inputs[count:], outside, strict=True))
    if any(x._link is not None for x in traced.inputs[count : count + len(rows.shared)]):
        raise OtherPath  # it wrote into a shared array, though only the numbers that were there
    supply = iter(traced.results)
    leaves = [next(supply) if x is RESULT else x for x in traced.leaves]
    if [x is None for x in leaves] != [x is None for x in expected]:
        raise OtherPath
    results, expected = ([x for x in both if x is not None] for both in (leaves, expected))

    replay = Replay(traced.graph, traced.inputs[:count], shared, results)
    # A failure that NumPy is set to raise sends us to the loop, where `f` may handle it.
    errors = {
        kind: "raise" if how in ("raise", "call") else "ignore" for kind, how in np.geterr().items()
    }
    with np.errstate(**errors):  # type: ignore[arg-type]
        found = list(map(_like, replay(arrays), expected))
    ours, theirs = [data_of(x)[0] for x in found], list(map(data_of, expected))
    if not (agree(ours, theirs) or agree(ours, theirs, rounding_slack(traced.graph, results))):
        raise OtherPath
    delivered = iter(found)
    return unflatten(structure, [x if x is None else next(delivered) for x in leaves])


def _trace(
    f: Function, arrays: list[Array], shared: list[Array], watch: Watch, gives_nodes: bool
) -> Traced:
    mode = current()
    pairs = zip([x[0] for x in arrays] + shared, arrays + shared, strict=True)
    inputs = [
        np.asarray(data_of(x), y.dtype)[()] if isinstance(x, StandIn) else x for x, y in pairs
    ]
    if mode.trace is not None:  # there everything is a node
        gives_nodes = mode.differentiating or mode.trace.will_be_differentiated
    vetting = Vetting(f, Arguments(tuple(inputs), {}, mode.recording), False, Compiled, watch)
    traced = vetting.run(True, gives_nodes, linked=False)
    if mode.trace is not None:
        mode.trace.skipped_masks |= traced.trace.skipped_masks
    return traced


def _one_row(rows: Rows, f: Function, layout: Structure, *inputs: Node) -> object:
    return rows.call(f, *unflatten(layout, inputs), *inputs[len(inputs) - len(rows.shared) :])


def _like(found: Array, first: object) -> Array:
    """A new array of the kind that stacking results such as `first` would give."""
    number = isinstance(first, StandIn) and not shape_of(first)  # which may stand for a float32
    dtype = np.dtype(first.plain) if number else np.asarray(data_of(first)).dtype  # type: ignore[attr-defined]
    if dtype.kind != found.dtype.kind:
        raise OtherPath
    if isinstance(found, Node) and not isinstance(first, Node):
        found = plain(found)
    if isinstance(found, Node):
        return np.copy(astype(found, dtype, copy=False))
    own = np.array(found, dtype, order="C")
    return new_node(own) if isinstance(first, Node) else own
