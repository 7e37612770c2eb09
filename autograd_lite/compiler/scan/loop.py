"""A traced step, and how a loop of it runs on numbers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.support.hints import Array, Shape
from ...core.support.reading import shape_of
from ...ops.indexing import getitem, index
from ...ops.shapes import with_shape
from ...tracing.purity.observer import unobserved
from ...tracing.tape import Stale, Tape
from ..executable import Executable, can_compile
from ..kernels import jit
from ..kernels.kernel import compile_kernels
from ..kernels.lowering import Lowering
from ..symbolic import DONE, GUARD_FAILED, Unsupported, is_library_step
from .native import LoopKernel

_MOST_LINES = 30_000  # a body with a longer kernel runs one iteration at a time


class Body:
    """One iteration, as a tape.

    Its inputs are `states` state arrays, then `items` items, and then the values that all
    iterations share. Its `results` are the new states and then the outputs, all in float64.
    """

    def __init__(self, tape: Tape, results: list[int], states: int, items: int) -> None:
        self.tape, self.results, self.states, self.items = tape, results, states, items
        self.steps: list[tuple[int, Any]] = [
            (slot, x) for slot, x in enumerate(tape.steps) if x.primitive is not None
        ]
        self.is_library_code = all(is_library_step(x) for _, x in self.steps)
        self.selects = any(x.primitive.selects for _, x in self.steps)
        self.item_slots = range(states, states + items)
        self.pullbacks: dict[object, Any] = {}
        self._kernels: dict[object, LoopKernel | None] = {}

    @functools.cached_property
    def needed_states(self) -> list[int]:
        """The states that a derivative needs. A running total that is only added to is not one."""
        read = set[int]()
        for slot, step in reversed(self.steps):
            if slot in read or not step.primitive.linear:
                read.update(step.operands)
        return [i for i in range(self.states) if i in read]

    def varying(self, inputs: Iterable[int]) -> set[int]:
        """The steps that depend differentiably on these inputs, in any iteration."""
        found, count = set(inputs), -1
        while count < len(found):
            count = len(found)
            for slot, step in self.steps:
                if not (step.primitive.query or found.isdisjoint(step.operands)):
                    found.add(slot)
            found.update(i for i in range(self.states) if self.results[i] in found)
        return found

    @functools.cached_property
    def executable(self) -> Executable:
        """Runs one iteration, for a body that cannot be compiled into a native loop."""
        return unobserved(Executable, self.tape, self.results)

    def kernel(self, saved: Sequence[int], reverse: bool) -> LoopKernel | None:
        """The native loop, if every step allows one."""
        if (key := (*saved, "reverse" * reverse)) not in self._kernels:
            self._kernels[key] = unobserved(self._compile, saved, reverse)
        return self._kernels[key]

    def _compile(self, saved: Sequence[int], reverse: bool) -> LoopKernel | None:
        lowering = Lowering(self.tape)
        if not (can_compile(math.inf) and all(lowering.lower(slot) for slot, _ in self.steps)):
            return None
        try:
            kernel = LoopKernel(lowering, self.results, (self.states, self.items), saved, reverse)
        except Unsupported:  # an input of a type that kernels lack
            return None
        if kernel.schedule.length > _MOST_LINES:
            return None
        compile_kernels([kernel])
        return kernel


class Loop(NamedTuple):
    """`length` iterations of a body, forward or in `reverse`.

    An operation has only one result, so the loop's *parts* are packed into one vector. They are the
    final states, the stacked outputs and, with `saves`, the history of each state that a derivative
    needs.
    """

    body: Body
    length: int
    reverse: bool
    saves: bool

    @property
    def saved(self) -> Sequence[int]:
        """The states whose value at the start of each iteration is saved."""
        return self.body.needed_states if self.saves else ()

    @property
    def first(self) -> int:
        """The index of the item that its first iteration takes."""
        return -1 if self.reverse else 0

    def shapes(self) -> list[Shape]:
        """The shapes of the parts."""
        body, steps = self.body, self.body.tape.steps
        each = [steps[slot].shape for slot in (*body.results, *self.saved)]
        return [shape if i < body.states else (self.length, *shape) for i, shape in enumerate(each)]

    def parts(self, packed: Array, chosen: Iterable[int]) -> list[Any]:
        """Some of the parts of the result, or of its cotangent, which may have leading axes."""
        shapes, batch = self.shapes(), packed.shape[:-1]
        edges = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        flat = {
            i: index(packed, key=(slice(*edges[i : i + 2]),), leading=len(batch)) for i in chosen
        }
        return [with_shape(x, batch + shapes[i]) for i, x in flat.items()]

    def run(self, operands: Sequence[Any]) -> np.ndarray:
        """Run on plain numbers. Raises Stale if an iteration takes another branch, or fails."""
        body, arrays = self.body, []
        for i, (x, step) in enumerate(zip(operands, body.tape.steps, strict=False)):
            shape = (self.length, *step.shape) if i in body.item_slots else step.shape
            arrays.append(np.asarray(x, step.dtype, "C").reshape(shape))  # kernels check nothing
        if (kernel := body.kernel(self.saved, self.reverse)) is not None:
            edges = np.cumsum([*map(math.prod, self.shapes())])
            packed = np.empty(edges[-1])
            given = *arrays, np.array(self.length), *np.split(packed, edges[:-1])
            ours = kernel.table, kernel.workspace.scratch
            status = jit.entrance()(kernel.function.address, *given, *ours)
            if status == DONE:
                return packed
            if status == GUARD_FAILED:
                raise Stale

        def iteration(inputs: list[Any]) -> object:
            return body.executable.run([x if shape_of(x) else np.asarray(x).item() for x in inputs])

        try:
            return self.stepped(arrays, iteration)
        except Exception as error:  # the plain loop will raise it again, where it may be handled
            raise Stale from error

    def stepped(self, operands: Sequence[Any], iteration: Callable[[list[Any]], Any]) -> Any:
        """Run one iteration at a time, on numbers or nodes."""
        count, end = self.body.states, self.body.item_slots.stop
        states, rows = operands[:count], []
        for t in range(self.length)[:: -1 if self.reverse else 1]:
            results = iteration(
                [*states, *[getitem(x, t) for x in operands[count:end]], *operands[end:]]
            )
            if results is None:
                raise Stale
            rows.append([*results[count:], *[states[i] for i in self.saved]])
            states = results[:count]
        columns = zip(*rows[:: -1 if self.reverse else 1], strict=True)
        return np.concatenate([np.ravel(x) for x in (*states, *map(np.stack, columns))])
