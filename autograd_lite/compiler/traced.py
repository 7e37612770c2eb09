"""One run of a function on nodes that stand for its inputs, and the graph that it left."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graph import Graph
from ..core.modes import changed, current
from ..core.node import Leaf, Node, data_of
from ..core.operands import holds_nodes
from ..core.primitive import new_node
from ..transforms.checkpointing import leaves_and_nodes
from ..transforms.recording import pull, zeros_if_none
from ..transforms.running import Wrapper, transforming
from ..transforms.trees import flatten, states_in
from .arguments import Arguments
from .gathers import Gatherable
from .stand_ins import class_for_input, set_class
from .trace import Trace

RESULT = object()  # in place of a leaf of `f`'s result that the program computes


class Traced:
    """The `graph` from `inputs` (the call's, then the `captured` nodes) to `results` and guards.

    `varying` lists the inputs that are nodes for the caller, and `on_graph` the results that they
    go into. The first `count` results are `f`'s, and any others are a lone scalar's gradient,
    if `linked` asks for that. `wrappers` has the results that `f` gives inside another object.
    """

    def __init__(
        self, f: Callable[..., object], arguments: Arguments, trace: Trace, linked: bool
    ) -> None:
        self.trace, self.recording, self.start = trace, current().recording, trace.began
        with changed(trace=trace, differentiating=False), transforming() as transform:
            self.inputs = list(map(self._input, arguments.inputs, arguments.originals))
            args, options = arguments.rebuilt(self.inputs)
            given = _identities(args, options)
            leaves, self.structure, _ = leaves_and_nodes(f(*args, **options))
            trace.unmask()
            if trace.refusal:
                raise trace.refusal
            if transform.oldest_memory < self.start:
                trace.give_up("it captures a Tensor that was written into. Capture a copy of it")
            if _identities(args, options) != given:
                trace.give_up("it changes a list or dict among its arguments. Return a new one")
            if any(map(holds_nodes, flatten(states_in(self.structure))[0])):
                trace.give_up("it returns a traced number in an attribute. Return it as an item")
            leaves = [np.asarray(x) if isinstance(x, Gatherable) else x for x in leaves]
            given_back = [x for x in leaves if isinstance(x, Wrapper) or _is_result(x)]
            self.wrappers = {i: x for i, x in enumerate(given_back) if isinstance(x, Wrapper)}
            leaves = [x.node if isinstance(x, Wrapper) else x for x in leaves]
            self.leaves: list[Any] = [RESULT if _is_result(x) else x for x in leaves]
            self.results = [x for x in leaves if _is_result(x)]
            self.count = len(self.results)
            self.graph = self._graph()
            if unused := [x for x in trace.must_run if x not in self.graph.wanted]:
                for node in unused:
                    trace.guard_finite(node)
                self.graph = self._graph()
            self.captured = [x for x in self.graph.boundary if x._serial < self.start]
            self.inputs += self.captured
            operands = [*arguments.inputs, *self.captured]
            self.varying = [i for i, x in enumerate(operands) if isinstance(x, Node)]
            self.on_graph: list[int] = []
            if self.varying and linked:
                self.results += self._link([self.inputs[i] for i in self.varying])
                self.graph = self._graph()

    def _input(self, data: object, original: object) -> Node:
        node = new_node(np.array(data_of(data)), None, Leaf.ARGUMENT)
        if isinstance(data, Node):  # new_node took it for a constant
            set_class(node, getattr(node, "honest", type(node)))
        else:
            self.trace.disguise(node, class_for_input(original, node))
            self.trace.columns[id(node)] = tuple(getattr(original, "columns", ()))
        return node

    def _graph(self) -> Graph:
        roots = [x for x in (*self.results, *self.trace.guards) if isinstance(x, Node)]
        return Graph(roots, self.start)

    def _link(self, nodes: list[Node]) -> list[Any]:
        """Find the results that plain `f` would give as nodes. Return a lone scalar's gradient."""
        results, graph = self.results, self.graph
        linked = graph.restrict(nodes, through=lambda primitive: not primitive.query).wanted
        self.on_graph = [
            i
            for i, x in enumerate(results)
            if isinstance(x, Node) and x in linked and x.dtype.kind == "f"
        ]
        if len(self.on_graph) != 1 or results[self.on_graph[0]].shape or not self.recording:
            return []
        self.trace.will_be_differentiated = False  # higher orders replay the tape instead
        skipped = self.trace.skipped_masks
        found = pull(graph.restrict(nodes), {results[self.on_graph[0]]: 1.0}, nodes, True)
        self.trace.skipped_masks = skipped
        return [
            zeros_if_none(g, x)[()] if g is None else g for g, x in zip(found, nodes, strict=True)
        ]

    def numbers(self) -> list[Any]:
        """The results as they were in this run, in memory of their own."""
        return [np.copy(x) if np.ndim(x) else x for x in map(data_of, self.results)]


def _identities(args: list[object], options: dict[str, object]) -> tuple[list[int], object]:
    leaves, structure = flatten([*args, *options.values()])
    return [*map(id, leaves)], structure


def _is_result(leaf: object) -> bool:
    """Whether the program produces a leaf of `f`'s result. If not, it is a safe constant."""
    if isinstance(leaf, Node) or (
        type(leaf) is np.ndarray and leaf.ndim and leaf.dtype.kind in "fiub"
    ):
        return True
    if leaf is None or (
        isinstance(leaf, (int, float, str, np.generic, np.ndarray)) and not holds_nodes(leaf)
    ):
        return False
    raise TypeError(
        "A compiled function returns numbers, arrays, strings, and tuples, lists and dicts of "
        f"them, but this one returned {type(leaf).__name__}. Return its fields instead."
    )
