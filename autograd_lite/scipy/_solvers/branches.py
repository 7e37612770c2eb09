"""One run of a solver's callback as a tape, valid wherever the same branches are taken."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ...compiler.executable import Executable
from ...core.graph import Graph
from ...core.node import Node
from ...core.support.hints import Array
from ...tracing.simplify import key_of, record
from ...tracing.tape import Stale, Tape

Numbers = list[Any]  # arrays and floats, or nodes for them
_RUNS_BEFORE_COMPILING = 6  # compiling does not pay for a callback that is called less often
_ARITHMETIC = ("add", "subtract", "multiply", "divide")


@functools.lru_cache(256)
def cache_for(key: Hashable) -> list[Any]:
    """A list shared by equal keys. Each solve has a new closure, but often the same tape."""
    return []


class Branch:
    """`run(inputs)` returns the result in a list, or None if these inputs take another branch."""

    run: Callable[[Numbers], Numbers | None]

    def __init__(self, graph: Graph, inputs: Sequence[Node], result: object) -> None:
        self.tape, (self.result,) = record(graph, inputs, [result], keep_stops=True)
        uses = self.tape.use_counts([self.result, *self.tape.guards])
        self.steps = [(i, x) for i, x in enumerate(self.tape.steps) if uses[i] and x.primitive]
        self.run, self._runs = self._interpret, 0

    def fresh_copy(self) -> Branch:
        """A copy that starts uncompiled, so that rounding does not depend on earlier solves."""
        twin = copy.copy(self)
        twin.run, twin._runs = twin._interpret, 0
        return twin

    @functools.cached_property
    def key(self) -> Hashable:
        """A value that is equal only for branches that compute the same function."""
        return self.result, key_of(self.tape)

    @np.errstate(all="ignore")
    def values(self, inputs: Sequence[Array], slots: Sequence[int]) -> list[Array] | None:
        """The results of these steps, for numbers or nodes; or None if they take another branch."""
        try:
            return self.tape.evaluate(inputs, slots)
        except Stale:
            return None

    @functools.cached_property
    def general(self) -> tuple[Tape, int, Numbers, list[Executable]]:
        """The tape with its constant factors and terms as inputs, so that data share one program.

        Also gives the position of its result, those constants, and a cache for its program.
        """
        tape, result, numbers = _with_constants_as_inputs(self.tape, self.result)
        return tape, result, numbers, cache_for((result, key_of(tape)))

    def _interpret(self, inputs: Numbers) -> Numbers | None:
        (tape, result, numbers, programs), count = self.general, self.tape.input_count
        if self._runs >= _RUNS_BEFORE_COMPILING:
            programs += [] if programs else [Executable(tape, [result])]
            program = programs[0]
            self.run = lambda inputs: program.run(inputs[:count] + numbers)
            return self.run(inputs)
        if programs:
            found = programs[0].in_numpy.run(inputs[:count] + numbers)
        else:
            found = self.values(inputs, [self.result])
        self._runs += found is not None
        return found and [np.array(found[0])[()]]


def _with_constants_as_inputs(tape: Tape, result: int) -> tuple[Tape, int, Numbers]:
    needed = {
        i
        for step in tape.steps
        if step.primitive and step.primitive.name not in _ARITHMETIC
        for i in step.operands
    }
    lifted = [i for i, x in tape.constants.items() if type(x) is float and i not in needed]
    order = list(dict.fromkeys([*range(tape.input_count), *lifted, *range(len(tape.steps))]))
    place = {old: new for new, old in enumerate(order)}
    general = Tape(tape.input_count + len(lifted))
    general.steps = [
        step._replace(operands=tuple(place[i] for i in step.operands))
        for step in map(tape.steps.__getitem__, order)
    ]
    general.constants = {
        place[i]: x for i, x in tape.constants.items() if place[i] >= general.input_count
    }
    general.guards = [place[i] for i in tape.guards]
    return general, place[result], [tape.constants[i] for i in lifted]
