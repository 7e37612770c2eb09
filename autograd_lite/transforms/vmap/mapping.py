"""`vmap`, and deciding when one trace is valid for every row.

The first row runs as it would in a loop. If that changed nothing outside, the same row is traced,
which cannot change anything either; and rows that pass the trace's guards take the same path. So
the loop can always go on from the second row, with nothing to undo.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ...core.detours.nodes import new_node
from ...core.node import Node
from ...core.support.float_errors import noticed_errors
from ...core.support.hints import Array
from ...core.support.modes import current
from ...core.support.operands import holds_nodes
from ...core.support.reading import data_of, shape_of
from ...ops.queries import plain
from ...ops.shapes import astype
from ...stored import stored
from ...tracing.arguments import Arguments
from ...tracing.context import transforming
from ...tracing.proxies import plain_type
from ...tracing.purity.observer import Observer, Route
from ...tracing.retracing import with_fewer_guards
from ...tracing.tape import Stale
from ...tracing.trace import RESULT, Trace, trace_again
from ...tracing.trees import Structure, flatten, flatten_parts, leaves_and_nodes, unflatten
from ..jacobians import check_dense_size
from ..running import Function, Transformed, require_function
from .evaluation import for_all_rows
from .rows import Axes, Rows, is_real_array, placed, stacked

_FEWEST_ROWS = 4  # batching runs the function twice, so fewer are quicker in a loop


def vmap(f: Function, in_axes: Axes = 0, out_axes: Axes = 0) -> Function:
    """Return a function that applies `f` to each row of its arguments, and stacks the results.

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


@stored
def _mapped(
    f: Function, in_axes: Axes, out_axes: Axes, /, *args: object, **options: object
) -> object:
    with transforming() as transform:
        rows = Rows(args, options, in_axes)
        arrays, layout = flatten_parts(rows.arrays)  # a complex array is traced as two real ones
        traceable = all(isinstance(x, Node) or is_real_array(x) for x in arrays)
        if rows.count < _FEWEST_ROWS or current().checking or not traceable:
            observer, first = None, rows.call(f, *rows.row(0))
        else:
            observer, route = Observer([f, *rows.settings()]), Route()
            first = observer.run(lambda: rows.call(f, *rows.row(0)), route)
        if transform.size_limit < math.inf:
            width = sum(math.prod(shape_of(x)) for x in flatten(first)[0])
            check_dense_size("These stacked matrices", rows.count, width, int(transform.size_limit))
        if observer and not (observer.reports or observer.impurity() or rows.shared_were_written()):
            refused = len(transform.refusals)
            try:
                one_row = functools.partial(_one_row, rows, f, layout)
                trace = trace_like(
                    one_row, [*(x[0] for x in arrays), *rows.shared], observer, route, first
                )
                together = _all_at_once(trace, arrays, rows.shared, first)
            except Exception:  # if it is the user's, the loop raises it again in its own row
                del transform.refusals[refused:]
                if observer.snapshot.changed():  # the trace stored a node, which a run replaces
                    rows.call(f, *rows.row(0))
            else:
                return placed(together, out_axes)
        others = [rows.call(f, *rows.row(i)) for i in range(1, rows.count)]
        return placed(stacked([first, *others]), out_axes)


def _one_row(rows: Rows, f: Function, layout: Structure, *inputs: Node) -> object:
    return rows.call(f, *unflatten(layout, inputs), *inputs[len(inputs) - len(rows.shared) :])


def trace_like(
    f: Function,
    inputs: Sequence[object],
    observer: Observer,
    route: Route,
    first: object,
    gathers: bool = False,
) -> Trace:
    """The trace of a call that has just run plainly, and gave `first`. Raises if there is none."""
    mode = current()
    gives_nodes = any(map(holds_nodes, flatten(first)[0]))
    if mode.trace is not None:  # there everything is a node
        gives_nodes = mode.differentiating or mode.trace.will_be_differentiated
    arguments = Arguments(tuple(inputs), {}, mode.recording)
    trace = trace_again(f, arguments, observer, route, gives_nodes)
    if gathers:
        trace = with_fewer_guards(f, arguments, trace, route, observer)
    if mode.trace is not None:
        mode.trace.skipped_masks |= trace.tracer.skipped_masks
    if trace.wrappers or not trace.matches(first):
        raise Stale
    return trace


def _all_at_once(trace: Trace, arrays: list[Array], shared: list[Array], first: object) -> object:
    """What the loop would give. Raises Stale if some row goes another way than the first."""
    expected = leaves_and_nodes(first, parts=True)[0]
    supply = iter(trace.results)
    leaves = [next(supply) if x is RESULT else x for x in trace.leaves]
    trace.results = [x for x in leaves if x is not None]
    expected = [x for x in expected if x is not None]
    # A failure that NumPy is set to raise sends us to the loop, where `f` may handle it.
    errors = dict.fromkeys(noticed_errors(by_warnings=False), "raise")
    with np.errstate(all="ignore", **errors):  # type: ignore[arg-type]
        stacks = for_all_rows(
            *trace.tape(), [*arrays, *shared, *trace.captured], range(len(arrays))
        )
        found = list(map(_like, stacks, expected))
    if not trace.explains([data_of(x)[0] for x in found]):
        raise Stale
    delivered = iter(found)
    return unflatten(trace.structure, [x if x is None else next(delivered) for x in leaves])


def _like(found: Array, first: object) -> Array:
    """A new array of the kind that stacking results such as `first` would give."""
    dtype = np.dtype(plain_type(first) or np.asarray(data_of(first)).dtype)
    if dtype.kind != found.dtype.kind:
        raise Stale
    if isinstance(found, Node) and not isinstance(first, Node):
        found = plain(found)
    if isinstance(found, Node):
        return np.copy(astype(found, dtype, copy=False))
    own = np.array(found, dtype, order="C")
    return new_node(own, roles=first._role) if isinstance(first, Node) else own
