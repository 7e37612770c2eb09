"""`scan`, and deciding whether one trace covers every iteration.

An iteration first runs as it would in a plain loop. If it had no side effect and kept the state's
structure, shapes and types, it is then traced. If that fails, the plain loop continues with the
next iteration, and there is nothing to undo.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...arrays.foreign import is_labelled, numbers_in
from ...core.node import Node
from ...core.support.modes import current
from ...core.support.operands import FOREIGN, Pair, as_operand, holds_nodes
from ...core.support.reading import latest, shape_of
from ...ops.shapes import astype
from ...tracing.context import transforming
from ...tracing.proxies import as_type, plain_type
from ...tracing.purity.observer import Observer, Route
from ...tracing.tape import Stale
from ...tracing.trace import RESULT, input_node
from ...tracing.trees import flatten, flatten_parts, states_in, tree_map, unflatten
from ...transforms.running import require_function
from ...transforms.vmap.mapping import trace_like
from ...transforms.vmap.rows import is_array, is_real_array, stacked, with_items
from .operation import run
from .plan import Plan

Step = Callable[[Any, Any], Any]
# The fewest iterations that are worth tracing: eagerly, and inside another trace.
FEWEST_ITERATIONS, _FEWEST_IN_A_TRACE = 32, 3
_MOST_TO_SETTLE = 16  # iterations allowed for the state's types and shapes to stop changing


def scan(
    step: Step, state: Any, items: Any = None, *, length: int | None = None
) -> tuple[Any, Any]:
    """Run `state, output = step(state, item)` for each item. Return (state, outputs).

    `items` is an array or a list, whose rows are the items. If it is a tuple or dict of those, each
    item holds one row of each. To loop without items, pass `length`; each item is then None. The
    state and the output may also be nested in tuples, lists and dicts. The outputs of all the steps
    are stacked along a new first axis, and an output of None stays None.

    The step is traced once, so a long loop compiles as quickly as a short one, and is quick even
    without `compile`. A step that branches in Python, has side effects or changes the shape of its
    state runs as an ordinary loop.

    >>> ag.scan(lambda total, x: (total + x, total), 0.0, [1.0, 2.0, 3.0])
    (np.float64(6.0), array([0., 1., 3.]))
    >>> growth = lambda rate: ag.scan(lambda y, _: (y * rate, None), 1.0, length=1000)[0]
    >>> ag.grad(growth)(1.0)
    1000.0
    """
    require_function(step, "scan")
    items, length = _checked(items, length)
    mode, outputs = current(), list[Any]()
    is_long = length >= (FEWEST_ITERATIONS if mode.trace is None else _FEWEST_IN_A_TRACE)
    attempts = _MOST_TO_SETTLE * (is_long and not mode.checking)
    for iteration in range(length):
        item = tree_map(lambda x: None if x is None else x[iteration], items)  # noqa: B023
        if iteration >= attempts:
            state, output = _as_pair(step(state, item))
        else:
            first = _Iteration(step, state, item)
            if first.is_like_the_others:
                rest = tree_map(lambda x: x if x is None or not iteration else x[iteration:], items)  # noqa: B023
                if (found := first.repeated(rest, length - iteration)) is not None:
                    return found[0], _joined(outputs, found[1])
                attempts *= first.may_settle
            attempts *= first.is_pure or not iteration  # the first may only fill a cache
            state, output = first.result
        outputs.append(output)
    return state, stacked(outputs, "scan", "iteration") if outputs else None


def _checked(items: Any, length: int | None) -> tuple[Any, int]:
    """Convert each leaf of the items to an array. Returns the items and their number."""
    items = _as_arrays(items)
    shapes = [shape_of(x) for x in flatten(items)[0] if x is not None]
    lengths = {shape[0] if shape else -1 for shape in shapes}
    lengths |= set() if length is None else {operator.index(length)}
    if len(lengths) != 1 or min(lengths) < 0:
        got = f"items of the shapes {shapes}" if shapes else "no items"
        raise ValueError(
            f"scan needs arrays whose first axes have the same length, or length=n, but got {got} "
            f"and length={length}. Leave anything that is the same in every iteration out of the "
            "items, and use it directly in the step."
        )
    return items, lengths.pop()


def _as_arrays(x: Any) -> Any:
    if isinstance(x, Iterator):
        x = list(x)
    if isinstance(x, list) and x and not is_array(x):
        return stacked(x, "scan", "iteration", "the item")
    if isinstance(x, (tuple, dict)) and x and not is_array(x):
        return with_items(x, [*map(_as_arrays, x.values() if isinstance(x, dict) else x)])
    if x is None or isinstance(x, (Node, Pair)) or np.ma.isMA(x):
        return numbers_in(x) if is_labelled(x) else x
    return as_operand(x) if holds_nodes(x) else np.asarray(x)


def _as_pair(result: object) -> tuple[Any, Any]:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        got = type(result).__name__ + (f" of {len(result)}" if isinstance(result, tuple) else "")
        raise TypeError(
            f"scan's step must return a pair (state, output), but it returned {got}. With no "
            "output, write `return state, None`."
        )
    return tree_map(_as_one_node, result[0]), tree_map(_as_one_node, result[1])


def _as_one_node(x: Any) -> Any:
    """Convert an object array of nodes to a single node, which a tape can take as an input."""
    return as_operand(x) if type(x) is np.ndarray and holds_nodes(x) else x


def _joined(earlier: list[Any], later: Any) -> Any:
    """Join the outputs of the `earlier` iterations to the stacked outputs of the `later` ones."""
    if not earlier:
        return later
    leaves, structure = flatten(later)
    first = [tree_map(lambda x: x if x is None else x[0], later)]
    heads = flatten(stacked(earlier + first, "scan", "iteration"))[0]
    pairs = zip(heads, leaves, strict=True)
    return unflatten(
        structure, [x if x is None else np.concatenate([head[:-1], x]) for head, x in pairs]
    )


def _is_numeric(x: object) -> bool:
    """Whether a leaf is one that a tape can have as an input."""
    if isinstance(x, Node):
        return not FOREIGN[type(x)]
    return is_real_array(x) or isinstance(x, (float, np.number, np.bool_)) or type(x) in (int, bool)


def _form(x: Any) -> object:
    if not _is_numeric(x):
        return x if x is None or type(x) is str else object()
    x = latest(x)
    kind = plain_type(x)  # None for a node of the user's
    return shape_of(x), np.float64 if kind is float else kind, kind is None and x.dtype


class _Iteration:
    """One iteration, run on plain numbers under an observer."""

    def __init__(self, step: Step, state: Any, item: Any) -> None:
        self.step, self.given, self.route = step, (state, item), Route()
        self.leaves, self.structure = flatten_parts((state, item))
        self.may_settle = False  # whether the next iteration may be traceable, if this is not
        # Copies, since the step may write into its state; and no two are the same object.
        self.samples = [input_node(latest(x), x) if _is_numeric(x) else x for x in self.leaves]
        self.observer = Observer([step, *states_in(self.structure)])
        # Python floats raise where nodes give inf, so such an iteration must run in the plain loop.
        self.observer.catches = current().transform is None
        self.result = _as_pair(self.observer.run(lambda: step(state, item), self.route))
        self.new_leaves, self.layout = flatten_parts(self.result)
        self.is_pure = not (self.observer.reports or self.observer.impurity())
        (old, before), (new, after) = flatten_parts(state), flatten_parts(self.result[0])
        forms = [*map(_form, [*new, *self.leaves[len(old) :]])]
        is_settled = before == after and [*map(_form, self.leaves)] == forms
        self.is_like_the_others = self.is_pure and is_settled
        self.state_leaves = len(old)

    def repeated(self, items: Any, length: int) -> tuple[Any, Any] | None:
        """Run `length` iterations from a trace of this one. Returns None if that is not safe."""
        with transforming() as transform:
            try:
                return self._by_tape(items, length)
            except Exception:  # if the step raised it, the plain loop will raise it again
                transform.refusals.clear()
        if self.observer.snapshot.changed():  # the trace left a node behind; overwrite it
            self.step(*self.given)
        return None

    def _by_tape(self, items: Any, length: int) -> tuple[Any, Any]:
        arguments = unflatten(self.structure, self.samples)
        trace = trace_like(
            self.step, arguments, self.observer, self.route, self.result, gathers=True
        )
        supply = iter(trace.results)
        results = [next(supply) if x is RESULT else x for x in trace.leaves]
        trace.results = [
            x for x, first in zip(results, self.new_leaves, strict=True) if _is_numeric(first)
        ]
        states = [*filter(_is_numeric, self.leaves[: self.state_leaves])]
        arrays = [x for x in flatten_parts(items)[0] if x is not None]
        plan = Plan(*trace.tape(), len(states), len(arrays))
        firsts = [*filter(_is_numeric, self.new_leaves)]
        pairs = zip(states, firsts, strict=False)
        self.may_settle = (plan.has_float32 or trace.tracer.single) and any(
            plain_type(a) is not plain_type(b) for a, b in pairs
        )
        others = [
            x for x in self.new_leaves[self.state_leaves :] if not (x is None or _is_numeric(x))
        ]
        if self.may_settle or others:  # a Python number and NumPy's promote differently
            raise Stale
        found = run(plan, [*map(latest, [*states, *arrays]), *trace.captured], length)
        delivered = map(_like, found, firsts)
        return unflatten(
            self.layout, [next(delivered) if _is_numeric(x) else x for x in self.new_leaves]
        )


def _like(found: Any, first: Any) -> Any:
    """Copy a result, and give it the type that a plain loop would return."""
    kind = plain_type(latest(first)) or np.dtype(first.dtype).type
    if shape_of(found) or type(first) is np.ndarray:
        return np.copy(astype(found, kind, copy=False))
    return as_type(found, kind)
