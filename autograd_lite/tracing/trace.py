"""One run of a function on proxies for its inputs, and whether it matches a plain run."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import Labelled, is_labelled, template_of
from ..core.detours.nodes import new_node
from ..core.graph import Graph
from ..core.node import Node, tick
from ..core.support.callers import set_class
from ..core.support.modes import changed
from ..core.support.operands import holds_nodes
from ..core.support.reading import Leaf, data_of
from .agreement import agree, rounding_slack
from .arguments import Arguments
from .context import Wrapper, transforming
from .proxies import class_like, plain_type
from .purity.observer import Observer, Route, Stopped, unobserved
from .simplify import record
from .spent import make_numbers
from .tape import Tape
from .tracer import Tracer
from .trees import flatten, flatten_parts, leaves_and_nodes, states_in, unflatten

RESULT = object()  # in place of a leaf of the function's result that the tape computes


class Untraceable(Exception):
    """No tape can replace the function. The message says why, and what to do."""


class Failed(Untraceable):
    """An operation failed on this call's numbers, and the function may handle that."""


class Differs(Untraceable):
    """The function does something else when it is traced than on plain numbers."""


def input_node(data: object, original: object) -> Any:
    """The node that takes an argument's place in a trace. `data` has its numbers."""
    node = new_node(np.array(data_of(data)), None, Leaf.ARGUMENT)
    set_class(node, class_like(data if isinstance(data, Node) else original))
    return node


def on_proxies(
    f: Callable[..., object], args: tuple[object, ...], options: dict[str, object]
) -> object:
    """Run a function that takes only nodes, and give plain numbers where no node went in."""
    arguments, start = Arguments(args, options, True), tick()
    inputs = [
        input_node(data, x)
        if not isinstance(data, Node) and np.result_type(data).kind == "f"
        else data
        for data, x in zip(arguments.inputs, arguments.originals, strict=True)
    ]
    positional, named = arguments.rebuilt(inputs)
    leaves, structure, nodes = leaves_and_nodes(f(*positional, **named))
    graph = Graph(nodes, start)
    older = [x for x in graph.boundary if x._serial < start]
    linked = graph.restrict(older, through=lambda primitive: True).wanted
    plain = (not isinstance(x, Node) or x in linked for x in leaves)
    return unflatten(
        structure,
        [x if keep else copy.copy(data_of(x)) for x, keep in zip(leaves, plain, strict=True)],
    )


class Trace:
    """The `graph` from `inputs` (the call's, then the `captured` nodes) to `results` and guards.

    `leaves` and `structure` are those of what the function returned, with RESULT for each result.
    `wrappers` has, by their position, the results that it gave inside another object.
    """

    def __init__(
        self, f: Callable[..., object], arguments: Arguments, observer: Observer, tracer: Tracer
    ) -> None:
        self.tracer, self.start = tracer, tick()
        self.route: Route = {}
        with changed(trace=tracer, differentiating=False), transforming() as transform:
            self.inputs = list(map(input_node, arguments.inputs, arguments.originals))
            tracer.single |= np.float32 in map(plain_type, self.inputs)
            args, options = arguments.rebuilt(self.inputs)
            given = _identities(args, options)
            try:
                self._take(observer.run(lambda: f(*args, **options), self.route, again=True))
            finally:
                if observer.snapshot.changed():  # it stored a node in place of an equal number
                    scalars, transform.scalars = transform.scalars, []
                    make_numbers(scalars)
            transform.unmask()
            if transform.oldest_memory < self.start:
                tracer.give_up("it captures a Tensor that was written into. Capture a copy of it")
            if _identities(args, options) != given or any(x._link for x in self.inputs):
                tracer.give_up("it changes one of its arguments. Return a new one")
            unobserved(self.connect)
            if tracer.finish(self.graph.wanted):
                unobserved(self.connect)
        self.captured = [x for x in self.graph.boundary if x._serial < self.start]
        self.inputs += self.captured

    def _take(self, result: object) -> None:
        handles = flatten_parts(result)[0]
        leaves, self.structure, _ = leaves_and_nodes(result, parts=True)
        if any(map(holds_nodes, flatten(states_in(self.structure))[0])):
            self.tracer.give_up("it returns a traced number in an attribute. Return it as an item")
        self.leaves: list[Any] = []
        self.results: list[Any] = []
        self.wrappers: dict[int, Any] = {}
        for handle, x in zip(handles, leaves, strict=True):
            wrapper = Labelled(handle) if is_labelled(template_of(handle)) else x
            if isinstance(wrapper, (Wrapper, Labelled)):
                self.wrappers[len(self.results)], x = wrapper, wrapper.node
            if isinstance(x, np.ndarray) and x.dtype.kind in "fiub" and template_of(x) is None:
                x = np.asarray(x)
            if isinstance(x, Node) or (type(x) is np.ndarray and x.dtype.kind in "fiub"):
                self.results.append(x)
                x = RESULT
            elif not (x is None or isinstance(x, (int, float, str, np.number, np.bool_))):
                self.tracer.give_up(
                    f"it returns a {type(x).__name__}. Return numbers, arrays and strings, or "
                    "tuples, lists and dicts of them"
                )
            self.leaves.append(x)

    def connect(self) -> None:
        """Find the graph of the results and guards as they are now."""
        roots = [x for x in (*self.results, *self.tracer.guards) if isinstance(x, Node)]
        self.graph = Graph(roots, self.start)

    def tape(self, keep_stops: bool = True) -> tuple[Tape, list[int]]:
        """The graph as a tape, and the positions of the results on it."""
        return record(self.graph, self.inputs, self.results, keep_stops)

    def explains(self, found: Sequence[Any]) -> bool:
        """Whether rounding explains how `found` differs from the first of the results."""
        expected = [data_of(x) for x in self.results[: len(found)]]
        if agree(expected, found):
            return True
        tape, slots = self.tape()
        inputs = [x._numbers for x in self.inputs]
        slacks = rounding_slack(tape, inputs, slots[: len(found)], expected, self.tracer.single)
        return any(agree(expected, found, slack) for slack in slacks)

    def matches(self, result: object) -> bool:
        """Whether another run of the function gave the same."""
        handles = flatten_parts(result)[0]
        leaves, structure, _ = leaves_and_nodes(result, parts=True)
        if structure != self.structure:
            return False
        found: list[Any] = []
        for handle, x, ours in zip(handles, map(data_of, leaves), self.leaves, strict=True):
            if ours is RESULT:
                wrapper = self.wrappers.get(len(found))
                if (wrapper is None) != (template_of(handle) is None and not hasattr(x, "nnz")):
                    return False
                found.append(x if wrapper is None else wrapper.unwrap(handle))
            elif not (type(x) is type(ours) and (x == ours or (x != x and ours != ours))):
                return False
        return all(np.asarray(x).dtype.kind in "fiub" for x in found) and self.explains(found)


def _identities(args: list[object], options: dict[str, object]) -> tuple[list[int], object]:
    leaves, structure = flatten([*args, *options.values()])
    return [*map(id, leaves)], structure


def trace_again(
    f: Callable[..., object],
    arguments: Arguments,
    observer: Observer,
    route: Route,
    will_be_differentiated: bool,
) -> Trace:
    """Trace a function whose observed run was pure, and took this `route` through its code.

    Raises Untraceable unless the trace is pure too, and goes the same way.
    """
    tracer = Tracer(observer, will_be_differentiated)
    try:
        trace = Trace(f, arguments, observer, tracer)
    except Stopped:
        if not tracer.unfit:  # another observer, further out, has stopped its own run
            raise
    except Exception as error:
        if not tracer.failed_at:
            message = str(error).rstrip(".")
            tracer.give_up(f"its trace raised {type(error).__name__}: {message}")
    if cause := observer.impurity() or tracer.unfit:
        raise Untraceable(cause)
    if tracer.failed_at:
        raise Failed(f"the operation at {tracer.failed_at} keeps failing. Test its operands first")
    if line := observer.line_of_difference(route, trace.route):
        raise Differs(
            f"at {line} it goes another way on plain numbers than when it is traced. Look there "
            "for a test of an argument's type, and use isinstance(x, np.ndarray) or np.ndim(x)"
        )
    return trace
