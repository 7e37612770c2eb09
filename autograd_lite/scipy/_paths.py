"""One run of a solver's callback as a tape, which holds wherever its branches go the same way."""

from __future__ import annotations

import functools
import operator
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..compiler.executable import Executable
from ..compiler.origins import Origin, of_file
from ..compiler.simplify import frozen, record
from ..compiler.stand_ins import Discrete, set_class
from ..compiler.trace import GUARD
from ..core.graph import Graph
from ..core.modes import current
from ..core.node import Array, Call, Node, data_of
from ..core.primitive import Primitive, new_node
from ..core.value import Value

Numbers = list[Array]
ROUNDINGS = ("floor", "ceil", "rint", "trunc", "round", "python_round", "floor_divide")
_RUNS_BEFORE_COMPILING = 20  # a short solve is over sooner than that would be repaid
_PROGRAMS_KEPT = 64
# A callback is a new closure at each call of the user's function, but its tape is the same.
_programs: dict[Hashable, Executable] = {}
_programs_lock = threading.Lock()


class _Number(Value):
    """A traced float. `int(t)` picks a piece of the callback, as an `if` would."""

    __slots__ = ()

    def __int__(self: Any) -> int:
        if not isinstance(current().trace, PathTracer):
            return Value.__int__(self)
        return operator.index(np.trunc(self).astype(int))


class _Rounded(_Number):
    """`round(t)` and the like. As a key it would match nothing, so the user must get a number."""

    __slots__ = ()

    def __hash__(self) -> int:
        by_user = of_file(sys._getframe(1).f_code.co_filename) is Origin.USER
        if by_user and isinstance(current().trace, PathTracer):
            raise TypeError("In a solver's callback, a key that is computed must be an int(...).")
        return object.__hash__(self)


class PathTracer:
    """The core's Tracer for a callback. If it gives up, the path holds at one point only."""

    will_be_differentiated = skipped_masks = False
    began = 0  # so a callback may fill an array that was made outside it

    def __init__(self) -> None:
        self.guards: list[Node] = []
        self.gave_up = False

    def run(
        self, primitive: Primitive, inputs: Sequence[object], params: dict[str, object]
    ) -> object:
        return primitive.forward(*inputs, **params)

    def made(self, node: Node) -> None:
        if not node.shape:
            real = _Rounded if node.op in ROUNDINGS else _Number
            set_class(node, real if type(node._numbers) is float else Discrete)

    def guard(self, node: Node, expected: object) -> None:
        call = Call(GUARD, (node, expected), (node._numbers, expected), {}, True)
        self.guards.append(new_node(True, call))

    def show(self, node: Node) -> None:
        """A callback may print its arguments."""

    def hand_back(self, node: Node, sources: Iterable[Node]) -> Node:
        return node

    def give_up(self, reason: str) -> None:
        self.gave_up = True

    def refuse(self, what: str) -> None:
        self.gave_up = True


class Path:
    """`run(inputs)` gives a list of the one result, or None where the callback goes another way."""

    def __init__(self, graph: Graph, inputs: Sequence[Node], result: object) -> None:
        self.tape, (self.result,) = record(graph, inputs, [result], keep_stops=True)
        uses = self.tape.use_counts([self.result, *self.tape.guards])
        self.steps = [(i, x) for i, x in enumerate(self.tape.steps) if uses[i] and x.primitive]
        self.run: Callable[[Numbers], Numbers | None] = self._interpret
        self._runs = 0

    def values(self, inputs: Numbers) -> dict[int, Array] | None:
        """Every step's result, for numbers or nodes. A running trace is given the guards."""
        values = self.tape.constants | dict(enumerate(inputs[: self.tape.input_count]))
        trace = current().trace
        with np.errstate(all="ignore"):
            for slot, (primitive, operands, params, _, _) in self.steps:
                assert primitive is not None
                given = [values[i] for i in operands]
                if primitive is not GUARD:
                    values[slot] = primitive(*given, **params)
                elif not GUARD.forward(*map(data_of, given)):
                    return None
                elif trace is not None and isinstance(given[0], Node):
                    trace.guard(*given)
        return values

    def _interpret(self, inputs: Numbers) -> Numbers | None:
        self._runs += 1
        if self._runs == _RUNS_BEFORE_COMPILING or (self._runs == 2 and self._key in _programs):
            program, count = self._program(), self.tape.input_count
            self.run = lambda inputs: program.run(inputs[:count])
            return self.run(inputs)
        values = self.values(inputs)
        return None if values is None else [np.array(values[self.result])[()]]

    @functools.cached_property
    def _key(self) -> tuple[object, ...]:
        steps = [x._replace(params=frozen(x.params)) for x in self.tape.steps]
        return self.result, frozen(self.tape.constants), *steps

    def _program(self) -> Executable:
        with _programs_lock:
            program = _programs.pop(self._key, None) or Executable(self.tape, [self.result])
            _programs[self._key] = program
            if len(_programs) > _PROGRAMS_KEPT:
                del _programs[next(iter(_programs))]
        return program
