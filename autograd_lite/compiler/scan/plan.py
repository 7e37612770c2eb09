"""Splitting a traced step into a loop body and the work that is done once before the loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.graph import Graph
from ...core.node import Node, tick
from ...core.support.float_errors import quietly
from ...core.support.modes import changed
from ...core.support.reading import data_of
from ...core.support.registry import PRIMITIVES
from ...tracing.context import transforming
from ...tracing.purity.observer import unobserved
from ...tracing.simplify import Builder, key_of, record
from ...tracing.tape import GUARD, Step, Tape
from ...tracing.trace import input_node
from ...tracing.tracer import Tracer
from ..symbolic import BOOL, FLOAT
from .loop import Body

_LARGEST_EXACT = 2.0**53  # of the integers that a float holds
_BODIES_KEPT = 64
_bodies: dict[object, Body] = {}  # a step is a new closure at each call, but its tape is the same


class Plan:
    """A step's `tape`, and the loop `body` made from it.

    The tape's inputs and `results` are ordered as in a Body. `items` lists the item inputs that are
    used. `shared` lists the steps that are the same in every iteration. These include the
    constants, so that one body can be reused when the step captures different numbers.
    """

    def __init__(self, tape: Tape, results: list[int], states: int, items: int) -> None:
        self.tape, self.results, self.states = tape, results, states
        self.has_float32 = any(step.dtype == np.float32 for step in tape.steps)
        uses = tape.use_counts([*results, *tape.guards])
        self.items = [i for i in range(states, states + items) if uses[i]]
        changing, inner, read = set(range(states + items)), [], []
        for slot, step in enumerate(tape.steps):
            if uses[slot] and (step.primitive is GUARD or not changing.isdisjoint(step.operands)):
                changing.add(slot)
                inner.append(slot)
                read += [i for k, i in enumerate(step.operands) if not self._is_fixed(step, k)]
        self.shared = [i for i in dict.fromkeys([*read, *results]) if i not in changing]
        body = self.body = self._body(inner)
        if body.is_library_code:  # a user's rule may read what has changed since its last trace
            key = states, len(self.items), *body.results, key_of(body.tape)
            self.body = _bodies[key] = _bodies.pop(key, body)
        for old in list(_bodies)[:-_BODIES_KEPT]:
            _bodies.pop(old, None)

    def _is_fixed(self, step: Step, k: int) -> bool:
        """Whether operand `k` is a constant to compile in, such as an index or an exponent."""
        numbers = self.tape.constants.get(step.operands[k])
        if numbers is None:
            return False
        is_exponent = k == 1 and step.primitive is PRIMITIVES["power"]
        # A NumPy scalar promotes float32; an input does not.
        widens = self.has_float32 and isinstance(numbers, np.generic)
        return is_exponent or widens or np.result_type(numbers).kind != "f"

    def _body(self, inner: list[int]) -> Body:
        steps, others = self.tape.steps, [*self.items, *self.shared]
        builder = Builder(self.states + len(others))
        slots = {i: builder.append(steps[i].shape, FLOAT) for i in range(self.states)}
        slots |= {i: builder.append(steps[i].shape, steps[i].dtype) for i in others}
        slots |= {i: _converted(builder, i, steps[i].dtype) for i in range(self.states)}
        for slot in inner:
            step = steps[slot]
            operands = [
                builder.constant(self.tape.constants[i]) if self._is_fixed(step, k) else slots[i]
                for k, i in enumerate(step.operands)
            ]
            slots[slot] = builder.add_once(step._replace(operands=tuple(operands)))
        results = [_converted(builder, slots[i], FLOAT) for i in self.results]
        return Body(builder.tape, results, self.states, len(self.items))


def _converted(builder: Builder, slot: int, dtype: np.dtype) -> int:
    """A step that converts to or from float64, with a guard that no integer loses a digit."""
    shape, old = builder.steps[slot].shape, builder.steps[slot].dtype
    if old == dtype:
        return slot
    name = "astype" if dtype.kind == "f" else "to_discrete"
    result = builder.add(PRIMITIVES[name], (slot,), {"dtype": dtype}, shape, dtype)
    if {old.kind, dtype.kind} & {"i", "u"}:
        as_float, limit = result if dtype == FLOAT else slot, builder.constant(_LARGEST_EXACT)
        size = builder.add(PRIMITIVES["absolute"], (as_float,), {}, shape, FLOAT)
        exact = builder.add(PRIMITIVES["less"], (size, limit), {}, shape, BOOL)
        builder.add(GUARD, (exact, builder.constant(True)), {}, (), BOOL)
    return result


def derived(
    body: Body,
    iteration: Callable[..., Sequence[Any]],
    samples: Sequence[Any],
    states: int,
    items: int,
) -> Plan:
    """Trace a function that evaluates `body` on the numbers `samples`, and return its plan."""

    def trace() -> tuple[Tape, list[int]]:
        tracer = Tracer()
        numbers = [x if x.ndim else x.item() for x in map(np.asarray, map(data_of, samples))]
        with changed(trace=tracer, recording=True, differentiating=False), transforming() as run:
            inputs, start = [input_node(x, x) for x in numbers], tick()
            results = quietly(iteration, *inputs)
            run.unmask()
        roots = [x for x in (*results, *tracer.guards) if isinstance(x, Node)]
        return record(Graph(roots, start), inputs, results, keep_stops=True)

    tape, results = unobserved(trace) if body.is_library_code else trace()
    return Plan(tape, results, states, items)
