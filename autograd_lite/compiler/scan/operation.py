"""A loop as one node. Its derivative is the loop of the body's pullback, run the other way."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.backward import Cotangents, added, sweep
from ...core.graph import Graph
from ...core.nans.constant_propagation import Composite
from ...core.node import Node, tick
from ...core.support.float_errors import quietly
from ...core.support.hints import Array, Shape
from ...core.support.modes import changed, current
from ...core.support.reading import data_of
from ...core.support.registry import PRIMITIVES
from ...ops.declaring import batch_of
from ...ops.indexing import embed
from ...ops.queries import plain
from ...ops.shapes import astype, moveaxis, with_shape
from ...tracing.context import transforming
from ...tracing.observer import unobserved
from ...tracing.simplify import Builder, key_of, record
from ...tracing.tape import GUARD, Stale, Step, Tape
from ...tracing.trace import input_node
from ...tracing.tracer import Tracer
from ...transforms.recording import fresh_input, pull, zeros_if_none
from ...transforms.vmap import steps as batching
from ...transforms.vmap.evaluation import for_all_rows
from ..kernels.arrays import Call, Lazy
from ..kernels.lowering import RULES
from ..symbolic import DONE, FLOAT, INTEGER, Unsupported
from .loop import Body, Loop

_LARGEST_EXACT = 2.0**53  # of the integers that a float holds
_BODIES_KEPT = 64
_bodies: dict[object, Body] = {}  # a step is a new closure at each call, but its tape is the same


class Plan:
    """How to loop over a traced step, whose inputs and results are ordered as a Body's are.

    What no turn changes is computed once, before the loop. That includes the constants, so that
    one body serves whatever numbers the step captures.
    """

    def __init__(self, tape: Tape, results: list[int], states: int, items: int) -> None:
        self.tape, self.results = tape, results
        uses, inside, inner = (
            tape.use_counts([*results, *tape.guards]),
            set(range(states + items)),
            [],
        )
        for slot, step in enumerate(tape.steps):
            if uses[slot] and (step.primitive is GUARD or not inside.isdisjoint(step.operands)):
                inside.add(slot)
                inner.append((slot, step))
        self.single = any(step.dtype == np.float32 for step in tape.steps)
        read = [
            i for _, step in inner for k, i in enumerate(step.operands) if not self._stays(step, k)
        ]
        self.states, self.items = states, [i for i in range(states, states + items) if uses[i]]
        self.shared = [i for i in dict.fromkeys([*read, *results]) if i not in inside]
        body = self._body(inner)
        key = states, len(self.items), *body.results, key_of(body.tape)
        self.body = _bodies[key] = _bodies.pop(key, body)
        for old in list(_bodies)[:-_BODIES_KEPT]:
            _bodies.pop(old, None)

    def _stays(self, step: Step, k: int) -> bool:
        """Whether an operand is a constant that the kernel should know: an index or an exponent."""
        slot = step.operands[k]
        if slot not in self.tape.constants:
            return False
        widens = self.single and isinstance(self.tape.constants[slot], np.generic)
        return (
            widens
            or self.tape.steps[slot].dtype.kind != "f"
            or (k == 1 and step.primitive is PRIMITIVES["power"])
        )

    def _body(self, inner: list[tuple[int, Step]]) -> Body:
        tape, inputs = self.tape, [*range(self.states), *self.items, *self.shared]
        builder = Builder(len(inputs))
        slots = {
            i: builder.append(
                tape.steps[i].shape, FLOAT if i < self.states else tape.steps[i].dtype
            )
            for i in inputs
        }
        for i in range(self.states):
            slots[i] = _converted(builder, i, tape.steps[i].dtype)
        for slot, step in inner:
            operands = [
                builder.constant(tape.constants[i]) if self._stays(step, k) else slots[i]
                for k, i in enumerate(step.operands)
            ]
            slots[slot] = builder.add_once(step._replace(operands=tuple(operands)))
        results = [_converted(builder, slots[i], FLOAT) for i in self.results]
        return Body(builder.tape, results, self.states, len(self.items))

    def run(self, inputs: Sequence[Any], length: int, reverse: bool = False) -> list[Any]:
        """The final states and the stacked outputs, for numbers or nodes. Items come stacked."""
        mode, body = current(), self.body
        operands = [astype(x, FLOAT, copy=False) for x in inputs[: self.states]]
        operands += [inputs[i] for i in self.items] + self.tape.evaluate(
            inputs, self.shared, guarded=False
        )
        nodes = [i for i, x in enumerate(operands) if isinstance(x, Node) and x.dtype.kind == "f"]
        later = mode.trace is None or mode.differentiating or mode.trace.will_be_differentiated
        loop = Loop(body, length, reverse, bool(nodes and mode.recording and later))
        parts, varying = (
            loop.parts(_scanned(operands, loop), range(len(body.results))),
            body.varying(nodes),
        )
        found = [
            x if slot in varying else plain(x) for x, slot in zip(parts, body.results, strict=True)
        ]
        return [
            astype(x, self.tape.steps[i].dtype, copy=False)
            for x, i in zip(found, self.results, strict=True)
        ]


def _converted(builder: Builder, slot: int, dtype: np.dtype) -> int:
    """A step that converts to or from float64, with a guard that no integer loses a digit."""
    shape, old = builder.steps[slot].shape, builder.steps[slot].dtype
    if old == dtype:
        return slot
    name = "astype" if dtype.kind == "f" else "to_discrete"
    result = builder.add(PRIMITIVES[name], (slot,), {"dtype": dtype}, shape, dtype)
    if {old.kind, dtype.kind} & set("iu"):
        size = builder.add(
            PRIMITIVES["absolute"], (result if dtype == FLOAT else slot,), {}, shape, FLOAT
        )
        exact = builder.add(
            PRIMITIVES["less"], (size, builder.constant(_LARGEST_EXACT)), {}, shape, np.dtype(bool)
        )
        builder.add(GUARD, (exact, builder.constant(True)), {}, (), np.dtype(bool))
    return result


def _retraced(
    body: Body, function: Callable[..., Sequence[Any]], samples: Sequence[Any]
) -> tuple[Tape, list[int]]:
    """The tape of a function that evaluates a body, from a run on such numbers."""

    def trace() -> tuple[Tape, list[int]]:
        tracer = Tracer()
        with (
            changed(trace=tracer, recording=True, differentiating=False),
            transforming() as transform,
        ):
            numbers = [x if x.ndim else x.item() for x in map(np.asarray, map(data_of, samples))]
            inputs, start = [input_node(x, x) for x in numbers], tick()
            results = quietly(function, *inputs)
            transform.unmask()
        roots = [x for x in (*results, *tracer.guards) if isinstance(x, Node)]
        return record(Graph(roots, start), inputs, results, keep_stops=True)

    return unobserved(trace) if body.is_ours else trace()


def _pullback(
    loop: Loop, operands: Sequence[Array], wanted: list[int], batch: Shape, of_history: bool
) -> Plan:
    """The loop that `_rule` runs.

    Its states are the cotangents of the states, and the sums of the shares of what is shared. Its
    items are those of the loop, its histories, and their cotangents. It outputs the items' shares.
    """
    body, steps = loop.body, loop.body.tape.steps
    end, varying = body.states + body.items, body.varying(wanted)
    states = [i for i in range(body.states) if i in varying]
    items, shared = [i for i in wanted if body.states <= i < end], [i for i in wanted if i >= end]
    outputs = [*body.results[body.states :], *loop.saved * of_history]
    carried, first = len(states) + len(shared), len(states) + len(shared) + len(outputs)

    def turn(*given: Any) -> list[Any]:
        inputs, start = given[first:], tick()
        with changed(differentiating=True):
            ends = body.tape.evaluate(
                inputs, [*[body.results[i] for i in states], *outputs], guarded=False
            )
        sources = [inputs[i] for i in (*states, *shared, *items)]
        graph = Graph([x for x in ends if isinstance(x, Node)], start).restrict(sources)
        cotangents = Cotangents({}, batch)
        for x, g in zip(ends, [*given[: len(states)], *given[carried:first]], strict=True):
            if isinstance(x, Node):
                cotangents.add(x, g)
        sweep(graph, cotangents, record=True)
        shares = [cotangents.take(x) for x in sources]
        for k in range(len(states), carried):
            shares[k] = added(given[k], shares[k])
        return [
            astype(zeros_if_none(g, x, batch), FLOAT, copy=False)
            for g, x in zip(shares, sources, strict=True)
        ]

    sample = -1 if loop.reverse else 0
    samples = [np.ones(batch + steps[slot].shape) for slot in (*states, *shared, *outputs)]
    samples += [
        np.asarray(data_of(x), steps[i].dtype)[sample if body.states <= i < end else ...]
        for i, x in enumerate(operands)
    ]
    return Plan(*_retraced(body, turn, samples), carried, len(outputs) + end)


def _rule(g: Array, out: Array, *operands: Array, wanted: list[bool], **settings: Any) -> list[Any]:
    loop, batch = Loop(**settings), batch_of(g, out)
    try:
        return _shares(
            g, out, operands, loop, [i for i, is_wanted in enumerate(wanted) if is_wanted]
        )
    except Stale:  # a rule in the body goes another way in some turn
        result, inputs, graph = _rebuild(*operands, **settings)
        return pull(graph, {result: g}, inputs, isinstance(out, Node), batch=batch)


def _shares(
    g: Array, out: Array, operands: Sequence[Array], loop: Loop, wanted: list[int]
) -> list[Any]:
    body, batch = loop.body, batch_of(g, out)
    count, end, varying = len(body.results), body.states + body.items, body.varying(wanted)
    of_history = _reaches(g, sum(map(math.prod, loop.shapes()[:count])))
    if (key := (*wanted, batch, of_history)) not in body.pullbacks:
        body.pullbacks[key] = _pullback(loop, operands, wanted, batch, of_history)
    states = [i for i in range(body.states) if i in varying]
    items, shared = [i for i in wanted if body.states <= i < end], [i for i in wanted if i >= end]
    stacked = loop.parts(g, range(body.states, count + len(loop.saved) * of_history))
    inputs = loop.parts(g, states) + [np.zeros(batch + np.shape(operands[i])) for i in shared]
    inputs += [moveaxis(x, len(batch), 0) if batch else x for x in stacked]
    if not loop.saves:
        loop = loop._replace(saves=True)
        out = _scanned(operands, loop)
    histories = dict(
        zip(loop.saved, loop.parts(out, range(count, count + len(loop.saved))), strict=True)
    )
    inputs += [histories.get(i) for i in range(body.states)] + [*operands[body.states :]]
    plan: Plan = body.pullbacks[key]
    if any(inputs[i] is None for i in plan.items):
        raise Stale
    found = dict(
        zip(
            (*states, *shared, *items), plan.run(inputs, loop.length, not loop.reverse), strict=True
        )
    )
    found |= {i: moveaxis(found[i], 0, len(batch)) for i in items if batch}
    return [found.get(i) for i in range(len(operands))]


def _reaches(g: Any, start: int) -> bool:
    """Whether a cotangent may be other than 0 from this position on. Only a second order's is."""
    if not isinstance(g, Node):
        return bool(g[..., start:].any())
    if g._call is None or g._call.primitive is not embed:
        return g.shape[-1] > start
    return any(key[0].stop > start for key, _ in g._call.params["keys"])


def _rebuild(*operands: Array, **settings: Any) -> tuple[Any, list[Any], Graph]:
    loop = Loop(**settings)
    tape, results = loop.body.tape, loop.body.results
    with changed(recording=True, differentiating=True):
        nodes = {
            i: fresh_input(x) for i, x in enumerate(operands) if tape.steps[i].dtype.kind == "f"
        }
        inputs, start = [nodes.get(i, x) for i, x in enumerate(operands)], tick()
        result = loop.stepped(inputs, lambda xs: tape.evaluate(xs, results, guarded=False))
    return (
        result,
        [*map(nodes.get, range(len(operands)))],
        Graph([result], start).restrict(nodes.values()),
    )


_ours = PRIMITIVES["scan"] = Composite(
    "scan",
    lambda *operands, **settings: Loop(**settings).run(operands),
    joint=_rule,
    selective=True,
    selects="by value",
    rebuild=_rebuild,
    is_loop=True,
)
_with_users_code = dataclasses.replace(_ours)  # which is not built in, and so is watched


def _scanned(operands: Sequence[Any], loop: Loop) -> Any:
    return (_ours if loop.body.is_ours else _with_users_code)(*operands, **loop._asdict())


def _in_a_kernel(step: Step, *operands: Any) -> Lazy:
    loop = Loop(**step.params)
    if (kernel := loop.body.kernel(loop.saved, loop.reverse)) is None:
        raise Unsupported
    one, types = (
        next(x for x in operands if isinstance(x, Lazy)),
        (x.dtype for x in loop.body.tape.steps),
    )
    arrays = [one.like(x, dtype).astype(dtype) for x, dtype in zip(operands, types, strict=False)]
    call = Call(
        kernel,
        [x.in_memory() for x in (*arrays, one.constant(loop.length, INTEGER))],
        loop.shapes(),
        FLOAT,
    )
    (call == DONE).require()
    return np.concatenate([part.reshape(-1) for part in call.results])  # type: ignore[return-value]


def _for_all_rows(batch: batching.Batch) -> Array:
    """The loop of a body that does every row."""
    loop = Loop(**batch.step.params)
    body, end = loop.body, loop.body.states + loop.body.items
    mapped = [i for i, is_mapped in enumerate(batch.mapped) if is_mapped or i < body.states]
    inputs = [batch.whole(i) if i in mapped else x for i, x in enumerate(batch.operands)]
    samples = list(map(data_of, inputs))
    for i in range(body.states, end):
        inputs[i] = moveaxis(inputs[i], 1, 0) if i in mapped else inputs[i]
        samples[i] = data_of(inputs[i])[-1 if loop.reverse else 0]
    turn = lambda *xs: for_all_rows(body.tape, [*body.results, *loop.saved], xs, mapped)  # noqa: E731
    parts = Plan(*_retraced(body, turn, samples), body.states, body.items).run(
        inputs, loop.length, loop.reverse
    )
    parts[body.states :] = [moveaxis(x, 0, 1) for x in parts[body.states :]]
    return np.concatenate([with_shape(x, (batch.count, x.size // batch.count)) for x in parts], -1)


RULES["scan"] = _in_a_kernel
batching.RULES[_ours] = batching.RULES[_with_users_code] = _for_all_rows
