"""A runnable trace, and how its results are connected to the user's graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.backward import add_to_grads
from ..core.detours.nodes import new_node
from ..core.graph import Graph
from ..core.node import Call, Node
from ..core.support.hints import Array
from ..core.support.modes import changed, current
from ..core.support.reading import Leaf, latest
from ..core.support.saved_values import held
from ..core.value import GRADIENT_LOCK, Value
from ..tracing.arguments import Arguments
from ..tracing.context import transforming
from ..tracing.purity.observer import Observer
from ..tracing.trace import RESULT, Trace, Untraceable
from ..tracing.trees import pack, unflatten
from ..transforms.checkpointing import composite, split
from ..transforms.derivatives import vjp
from ..transforms.recording import all_built_in, pull, zeros_if_none
from .executable import Executable
from .rebuilding import rebuilt


class CompiledTrace:
    """The program for one signature of `f` and one outcome of each `if`.

    Its inputs are those of the call, followed by the captured nodes. Its results are those of `f`.
    If exactly one result depends on the user's nodes, and it is a scalar, its gradient follows.
    """

    def __init__(
        self,
        trace: Trace,
        arguments: Arguments,
        observer: Observer,
        compile: Callable[..., Callable[..., Any]],
    ) -> None:
        self.recording, self.captured = arguments.recording, tuple(trace.captured)
        self.structure, self.leaves, self.count = trace.structure, trace.leaves, len(trace.results)
        operands = [*arguments.inputs, *self.captured]
        self.varying = [i for i, x in enumerate(operands) if isinstance(x, Node)]
        nodes = [trace.inputs[i] for i in self.varying]
        self.on_graph = _linked_results(trace, nodes) if nodes else []
        one_scalar = len(self.on_graph) == 1 and not trace.results[self.on_graph[0]].shape
        self.has_gradient = one_scalar and self.recording
        if self.has_gradient:
            add = functools.partial(_add_gradient, trace, trace.results[self.on_graph[0]], nodes)
            add() if all_built_in(trace.graph) else observer.run(add)
        self.wraps = [(i, wrapper.wrap) for i, wrapper in trace.wrappers.items()]
        self.decisions = [(g._call.line, g._call.inputs[1]) for g in trace.tracer.guards]
        self._scalars_only = all(isinstance(x, Value) for x in self.captured)
        self._leaves_only = not any(x.op for x in self.captured)
        replayed = bool(self.on_graph) and self.recording
        tape, self.slots = trace.tape(keep_stops=replayed)
        # A user's rule may have had a side effect. Check before loading Numba, which imports
        # np.random, and so would look like a random draw.
        if cause := observer.impurity() or trace.tracer.unfit:
            raise Untraceable(cause)
        self.code = Executable(tape, self.slots)
        self.explain = self.code.explain
        if replayed:
            self.tape = self.__wrapped__ = tape  # which is all that a Snapshot need look into
            self.primitive = composite("compiled", self._rebuild, self._first_order)
            self.pullback = compile(self._pullback)

    def numbers(self, inputs: list[object]) -> list[object]:
        """The plain numbers that the code runs on, given the inputs of a call."""
        if not self.varying:
            return inputs
        if not self._scalars_only:
            return [*map(held, inputs), *map(held, self.captured)]
        numbers = [x._numbers for x in self.captured]
        numbers[:0] = map(held, inputs)
        return numbers

    def deliver(self, results: list[Any], inputs: list[object], numbers: list[object]) -> object:
        """What `f` would return, given the code's results."""
        if self.on_graph:
            self.attach(results, inputs, numbers)
        for i, wrap in self.wraps:
            results[i] = wrap(results[i])
        supply = iter(results)
        return unflatten(self.structure, [next(supply) if x is RESULT else x for x in self.leaves])

    def attach(self, results: list[Any], inputs: list[object], numbers: list[object]) -> None:
        """Replace each result that depends on the user's nodes by a node."""
        if not self.recording:
            for i in self.on_graph:
                results[i] = new_node(results[i], None, Leaf.UNRECORDED)
            return
        operands = self.captured if self._scalars_only else tuple(map(latest, self.captured))
        operands = (*map(latest, inputs), *operands) if inputs else operands
        if self.has_gradient:
            [i], params = self.on_graph, {"gradient": results[self.count :]}
            out = results[i]
            results[i] = new_node(out, Call(self.primitive, operands, numbers, params, out))
            if (
                type(results[i]) is Value
                and self._leaves_only
                and not any(isinstance(x, Node) and x.op for x in inputs)
            ):
                results[i].__class__ = _Loss
            return
        nodes = [new_node(results[i]) for i in self.on_graph]
        out = pack([node._numbers for node in nodes])
        packed = new_node(out, Call(self.primitive, operands, numbers, {}, out))
        for i, node in zip(self.on_graph, split(packed, nodes), strict=True):
            results[i] = node

    def _replay(self, inputs: Sequence[Array]) -> Array:
        slots = [self.slots[i] for i in self.on_graph]
        return pack(self.tape.evaluate(inputs, slots, guarded=False))

    def _rebuild(self, *operands: Array, gradient: object = None) -> tuple[Any, list[Any], Graph]:
        return rebuilt(self._replay, operands, self.varying)

    def _pullback(self, g: Array, operands: Sequence[Array]) -> object:
        def replay(*nodes: Array) -> Array:
            inputs = list(operands)
            for i, x in zip(self.varying, nodes, strict=True):
                inputs[i] = x
            return self._replay(inputs)

        return vjp(replay, *[operands[i] for i in self.varying])[1](g)

    def _first_order(
        self, g: Array, *operands: Array, gradient: list[Array] | None = None
    ) -> list[Array | None]:
        if gradient is None:
            # A Python integer would join the signature, where a NumPy one is an input.
            inputs = [np.asarray(x) if isinstance(x, int) else x for x in operands]
            with changed(recording=True):
                found = self.pullback(g, inputs)
        else:
            found = [g * partial for partial in gradient]
        cotangents = dict(zip(self.varying, found, strict=True))
        return [cotangents.get(i) for i in range(len(operands))]


def _linked_results(trace: Trace, nodes: list[Node]) -> list[int]:
    """The positions of the results that depend on `nodes`, which `f` would return as nodes."""
    linked = trace.graph.restrict(nodes, through=lambda primitive: not primitive.query).wanted
    trace.connect()
    return [
        i
        for i, x in enumerate(trace.results)
        if isinstance(x, Node) and x in linked and x.dtype.kind == "f"
    ]


def _add_gradient(trace: Trace, scalar: Node, nodes: list[Node]) -> None:
    trace.tracer.will_be_differentiated = False  # higher orders replay the tape instead
    with changed(trace=trace.tracer, differentiating=False), transforming():
        found = pull(trace.graph.restrict(nodes), {scalar: 1.0}, nodes, True)
    pairs = zip(found, nodes, strict=True)
    trace.results += [zeros_if_none(g, x)[()] if g is None else g for g, x in pairs]
    trace.connect()


class _Loss(Value):
    """A compiled scalar whose operands are all leaves. Its gradient is already computed."""

    __slots__ = ()

    def backward(self, gradient: object = None, **unknown: object) -> None:
        """Like `Value.backward`, but it adds the stored gradient without walking a graph."""
        mode, call = current(), self._call
        partials = call and call.params.get("gradient")
        if (
            not partials
            or gradient is not None
            or unknown
            or mode.checking
            or mode.differentiating
            or mode.trace
        ):
            return super().backward(gradient, **unknown)
        assert call is not None
        parents = call.operands if len(call.operands) == len(partials) else self.parents
        with GRADIENT_LOCK:
            self._grad = 1.0
            add_to_grads(dict(zip(parents, partials, strict=True)))
        return None
