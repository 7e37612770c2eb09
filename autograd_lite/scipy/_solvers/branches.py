"""One run of a solver's callback as a tape, which holds wherever its branches go the same way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from ...compiler.executable import Executable
from ...core.graph import Graph
from ...core.node import Node
from ...core.support.hints import Array
from ...tracing.simplify import key_of, record
from ...tracing.tape import Stale

Numbers = list[Array]
ROUNDINGS = ("floor", "ceil", "rint", "trunc", "round", "python_round", "floor_divide")
_RUNS_BEFORE_COMPILING = 20  # a short solve is over sooner than that would be repaid
_PROGRAMS_KEPT = 64
# A callback is a new closure at each call of the user's function, but its tape is the same.
_programs: dict[Hashable, Executable] = {}


class Branch:
    """`run(inputs)` gives a list of the one result, or None where the callback goes another way."""

    def __init__(self, graph: Graph, inputs: Sequence[Node], result: object) -> None:
        self.tape, (self.result,) = record(graph, inputs, [result], keep_stops=True)
        uses = self.tape.use_counts([self.result, *self.tape.guards])
        self.steps = [(i, x) for i, x in enumerate(self.tape.steps) if uses[i] and x.primitive]
        self.run: Callable[[Numbers], Numbers | None] = self._interpret
        self._runs = 0

    @np.errstate(all="ignore")
    def values(self, inputs: Numbers, slots: Sequence[int]) -> list[Array] | None:
        """The results of these steps, for numbers or nodes; or None if they go another way."""
        try:
            return self.tape.evaluate(inputs, slots)
        except Stale:
            return None

    def _interpret(self, inputs: Numbers) -> Numbers | None:
        self._runs += 1
        count = self.tape.input_count
        if self._runs == _RUNS_BEFORE_COMPILING:
            program = self._program()
            self.run = lambda inputs: program.run(inputs[:count])
            return self.run(inputs)
        # Native code rounds otherwise, so when it starts must not depend on earlier solves.
        if self._runs > 1 and (known := self._known) is not None:
            return known.in_numpy.run(inputs[:count])
        values = self.values(inputs, [self.result])
        return values and [np.array(values[0])[()]]

    @functools.cached_property
    def _key(self) -> tuple[object, ...]:
        return self.result, key_of(self.tape)

    @functools.cached_property
    def _known(self) -> Executable | None:
        return _programs.get(self._key)

    def _program(self) -> Executable:
        program = _programs.pop(self._key, None) or Executable(self.tape, [self.result])
        _programs[self._key] = program
        for key in list(_programs)[:-_PROGRAMS_KEPT]:
            _programs.pop(key, None)
        return program
