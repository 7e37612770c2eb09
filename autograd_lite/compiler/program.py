"""One trace of a function: making it, running it, and joining its results to the user's graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.backward import GRAD_LOCK, add_to_grad
from ..core.graph import Graph
from ..core.modes import Trace, changed, current
from ..core.node import Node, data_of, tick
from ..core.operands import holds_nodes
from ..core.primitive import Call, new_node
from ..core.value import Value
from ..transforms.checkpointing import composite, held, leaves_and_nodes, split
from ..transforms.derivatives import vjp
from ..transforms.recording import fresh_input, pull, zeros_if_none
from ..transforms.trees import pack, unflatten
from .arguments import Arguments
from .simplify import record
from .source import generate

GUARD_FAILED = object()


class Program:
    """What `f` does for one signature and one outcome of each `if`.

    Its inputs are the call's, then the captured nodes. Its results are `f`'s; if one of them is a
    scalar on the user's graph and no other is, they are followed by that scalar's gradient.
    """

    def __init__(self, f: Callable[..., Any], arguments: Arguments, compile: Any) -> None:
        trace = Trace(will_be_differentiated=arguments.has_nodes)
        results = self._trace(f, arguments, trace)
        if trace.skipped_masks and self.captured:
            trace = Trace(will_be_differentiated=True)
            results = self._trace(f, arguments, trace)
        self.decisions = [(g._call.line, g._call.inputs[1]) for g in trace.guards]
        self.traced_results: Any = [held(x) for x in results]
        self.run, self.explain = generate(self.tape, self.slots)
        if self.on_graph and self.recording:
            self.primitive = composite("compiled", self._rebuild, self._first_order)
            self.pullback = compile(self._pullback)
        else:
            del self.tape  # nothing will replay it

    def _trace(self, f: Callable[..., Any], arguments: Arguments, trace: Trace) -> list[Any]:
        self.recording = current().recording
        start = tick()
        inputs = [new_node(np.array(data_of(x))) for x in arguments.inputs]
        args, options = arguments.rebuilt(inputs)
        with changed(trace=trace, differentiating=False):
            leaves, self.structure, results = leaves_and_nodes(f(*args, **options))
            if trace.refusal:
                raise trace.refusal
            # Where each leaf is among the results, or else the constant that it is.
            self.leaves = [_RESULT if _is_result(x) else x for x in leaves]
            self.only_results = all(x is _RESULT for x in self.leaves)
            results = [x for x in leaves if _is_result(x)]
            graph = Graph([x for x in (*results, *trace.guards) if isinstance(x, Node)], start)
            self.captured = [x for x in graph.boundary if x._serial < start]
            inputs += self.captured
            given = [*arguments.inputs, *self.captured]
            self.varying = [i for i, x in enumerate(given) if isinstance(x, Node)]
            self.count = len(results)
            self.on_graph: list[int] = []
            self.has_gradient = False
            if self.varying:
                results += self._link(results, [inputs[i] for i in self.varying], graph)
                graph = Graph([x for x in (*results, *trace.guards) if isinstance(x, Node)], start)
        keep_stops = bool(self.on_graph) and self.recording
        self.tape, self.slots = record(graph, inputs, results, keep_stops)
        return results

    def _link(self, results: list[Any], nodes: list[Node], graph: Graph) -> list[Any]:
        """Find the results that plain `f` would give as nodes. Return a lone scalar's gradient."""
        linked = graph.restrict(nodes, through=lambda primitive: not primitive.query).wanted
        self.on_graph = [
            i
            for i, x in enumerate(results)
            if isinstance(x, Node) and x in linked and x.dtype.kind == "f"
        ]
        if len(self.on_graph) != 1 or results[self.on_graph[0]].shape or not self.recording:
            return []
        self.has_gradient = True
        trace: Any = current().trace
        with changed(trace=Trace(guards=trace.guards)):  # higher orders replay the tape instead
            found = pull(graph.restrict(nodes), {results[self.on_graph[0]]: 1.0}, nodes, True)
        return [
            zeros_if_none(g, x)[()] if g is None else g for g, x in zip(found, nodes, strict=True)
        ]

    def __call__(self, arguments: Arguments, just_traced: bool = False) -> Any:
        operands = numbers = arguments.inputs
        if self.varying:
            numbers = [held(x) for x in operands]
            numbers += [held(x) if x._exposed else x._data for x in self.captured]
        results = self.run(numbers)
        if just_traced:
            # The program may round differently from the trace, and so fail the trace's own guard.
            results = results or [np.copy(x) if np.ndim(x) else x for x in self.traced_results]
            self.traced_results = None
        if results is None:
            return GUARD_FAILED
        if self.on_graph:
            self._attach(results, (*operands, *self.captured), numbers)
        if self.only_results:
            return unflatten(self.structure, results)
        supply = iter(results)
        return unflatten(self.structure, [next(supply) if x is _RESULT else x for x in self.leaves])

    def _attach(self, results: list[Any], operands: tuple[Any, ...], numbers: list[Any]) -> None:
        """Replace the results that nodes went into by nodes."""
        scope = current().scope
        nodes = [new_node(results[i], None, scope) for i in self.on_graph]
        if self.recording:
            out = pack([node._data for node in nodes])
            params = {"gradient": results[self.count :]} if self.has_gradient else {}
            packed = new_node(out, Call(self.primitive, operands, numbers, params, out), scope)
            if self.has_gradient:
                packed.__class__ = _Loss
            nodes = split(packed, nodes)
        for i, node in zip(self.on_graph, nodes, strict=True):
            results[i] = node

    def _replay(self, operands: Any, varying: Any) -> Any:
        inputs = list(operands)
        for i, x in zip(self.varying, varying, strict=True):
            inputs[i] = x
        return pack(self.tape.replay(inputs, [self.slots[i] for i in self.on_graph]))

    def _rebuild(self, *operands: Any) -> tuple[Any, list[Any], Graph]:
        with changed(recording=True):
            varying = {i: fresh_input(operands[i]) for i in self.varying}
            start = tick()
            result = self._replay(operands, varying.values())
        inputs = [varying.get(i) for i in range(len(operands))]
        return result, inputs, Graph([result], start).restrict(varying.values())

    def _pullback(self, g: Any, operands: Any) -> Any:
        varying = [operands[i] for i in self.varying]
        return vjp(lambda *nodes: self._replay(operands, nodes), *varying)[1](g)

    def _first_order(self, g: Any, *operands: Any, gradient: Any = None) -> list[Any]:
        if gradient is None:
            # A Python integer would join the signature, where a NumPy one is an input.
            inputs = [np.asarray(x) if isinstance(x, int) else x for x in operands]
            with changed(recording=True):
                found = self.pullback(g, inputs)
        else:
            found = [g * slope for slope in gradient]
        shares = dict(zip(self.varying, found, strict=True))
        return [shares.get(i) for i in range(len(operands))]


_RESULT = object()


def _is_result(leaf: Any) -> bool:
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


class _Loss(Value):
    """A compiled scalar, whose gradient was computed in the same run."""

    __slots__ = ()

    def backward(self, gradient: Any = None) -> None:
        """As for any Value; but when its parents are leaves there is no graph to walk."""
        mode, call = current(), self._call
        slopes = call and call.params.get("gradient")
        if (
            not slopes
            or gradient is not None
            or mode.checking
            or mode.differentiating
            or mode.trace
        ):
            return super().backward(gradient)
        assert call is not None
        parents = call.operands if len(call.operands) == len(slopes) else self.parents
        if any([parent.op for parent in parents]):  # noqa: C419 (a list is twice as quick)
            return super().backward()
        with GRAD_LOCK:
            self._grad = 1.0
            for leaf, slope in zip(parents, slopes, strict=True):
                if type(slope) is float:
                    leaf._grad = slope + (leaf._grad or 0.0)
                else:
                    add_to_grad(leaf, slope)
        return None
