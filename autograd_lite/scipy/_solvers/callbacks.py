"""A solver's callback as a pure function of numbers, traced once for each way through its branches.

A solver can then call it quickly, later, and at other numbers, and it can be differentiated.
"""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from ...core.graph import Graph
from ...core.node import Node, tick
from ...core.support.hints import Array
from ...core.support.modes import changed
from ...core.support.operands import as_operand
from ...core.support.reading import data_of, latest
from ...core.support.saved_values import held
from ...ops.shapes import astype
from ...tracing.context import transforming
from ...tracing.purity.observer import unobserved
from ...tracing.tape import Stale
from ...tracing.trace import input_node
from ...tracing.tracer import Tracer
from .branches import Branch, Numbers, cache_for

Function = Callable[..., object]
_MOST_KEPT = 16  # cached paths of a derived function, for each path of the user's callback


class Run:
    """One call of a function on proxies for its `variables`."""

    def __init__(self, function: Function, variables: Numbers, tracer: Tracer) -> None:
        self.tracer, self.start = tracer, tick()
        with (
            changed(trace=tracer, recording=True, checking=False, differentiating=False),
            transforming() as transform,
        ):
            self.inputs = [input_node(x, x) for x in variables]
            # The function gets arrays that it may write into, and these stay as they were.
            self.result = as_result(function(*[np.copy(x) if x.shape else x for x in self.inputs]))
            transform.unmask()
            if tracer.watches_errors:
                tracer.finish(self._graph(self.start).wanted)
        self.numbers = np.array(data_of(self.result))[()]
        self.plain_inputs = 0  # how many leading inputs the function got as plain numbers
        self.reusable = not (tracer.unfit or tracer.failed_at)

    def _graph(self, since: int) -> Graph:
        return Graph([x for x in (self.result, *self.tracer.guards) if isinstance(x, Node)], since)

    def captured(self, since: int) -> list[Node]:
        """The outside nodes that it used. For those made after the tick `since`, their operands."""
        return [x for x in self._graph(since).boundary if x._serial < self.start]

    def branch(self, captured: Sequence[Node], since: int) -> Branch:
        """Its tape. If the run is not reusable, the tape is valid only for these numbers."""
        inputs = [*self.inputs, *captured]
        for node in self.inputs[: self.plain_inputs] if self.reusable else inputs:
            self.tracer.guard(node, held(node))
        return Branch(self._graph(since), inputs, self.result)


class Callback(ABC):
    """A function of numbers, with a tape for each path through it that has been met."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.paths: list[Branch] = []
        self.retraces = False  # whether some path was valid at one point only, and was not kept
        self.by_time: dict[float, Branch] = {}  # the latest such paths, if it needs a plain time
        self._path: Branch | None = None
        self._position = 0

    def __call__(self, *inputs: Array | float) -> Array:
        return self.at(list(inputs))

    def at(self, inputs: Numbers) -> Array:
        """The result for a list of plain inputs."""
        try:
            found = self._path and self._path.run(inputs)
        except Stale:  # from a solver inside it
            found = None
        return found[0] if found else self._search(inputs)

    def on_nodes(self, *inputs: Array) -> Array:
        """The result for inputs that may be nodes, with its steps recorded in the graph."""
        return self.steps_at(inputs, lambda path: [path.result])[1][0]

    def steps_at(
        self, inputs: Sequence[Array], chosen: Callable[[Branch], list[int]]
    ) -> tuple[Branch, list[Array]]:
        """The path that these numbers or nodes take, and the results of its `chosen` steps."""
        for find in (None, self.at, self._trace):  # near a branch, programs may round differently
            if find:
                find(list(map(data_of, inputs)))
            if self._path and self._path.tape.input_count > len(inputs):  # it has captured more
                break
            if (path := self._path) and (found := path.values(inputs, chosen(path))) is not None:
                return path, found
        raise Stale("A solver's callback takes different branches for the same numbers.")

    def has_branches(self) -> bool:
        """Whether it runs as tapes, which may not yet cover every branch."""
        return not self.retraces and any(path.tape.guards for path in self.paths)

    def depends_on(self, position: int) -> bool:
        """Whether it could read this input."""
        read = (step.operands for path in self.paths for _, step in path.steps)
        return self.retraces or any(position in operands for operands in read)

    def _search(self, inputs: Numbers) -> Array:
        for i in _outwards(self._position, len(self.paths)):
            with contextlib.suppress(Stale):
                if self.paths[i] is not self._path and (found := self.paths[i].run(inputs)):
                    self._path, self._position = self.paths[i], i
                    return found[0]
        return self._find(inputs)

    def _find(self, inputs: Numbers) -> Array:
        """The result at inputs for which no known path is valid."""
        return self._trace(inputs)

    @abstractmethod
    def _trace(self, inputs: Numbers) -> Array:
        """Trace the function, make that the current path, and return the result."""

    def _take(self, path: Branch, reusable: bool) -> None:
        self._path = path
        if reusable:
            self._position = len(self.paths)
            self.paths.append(path)
        else:
            self.retraces = True


class Derived(Callback):
    """An internal function, such as a Jacobian, that calls `source` once and captures nothing.

    Its tape depends only on its code, its `settings` and the path through the user's callback. So
    the tape is cached, and a later solve need not trace it again.
    """

    def __init__(self, function: Function, source: Callback, settings: Hashable = None) -> None:
        super().__init__(function)
        self.source = source
        self.recipe: Hashable = function.__qualname__, settings, getattr(source, "recipe", None)
        self.origin: Callback = getattr(source, "origin", source)
        self._recalled = 0  # how many of the origin's paths were looked up in the cache

    def _find(self, inputs: Numbers) -> Array:
        if self.source.retraces:  # so a tape would serve only once
            self.retraces = True
            return as_result(self.function(*inputs))
        if new := self.origin.paths[self._recalled :]:
            self._recalled += len(new)
            self.paths += [x.fresh_copy() for path in new for x, _ in self._cache_for(path, inputs)]
            return self._search(inputs)
        return self._trace(inputs)

    def _cache_for(self, path: Branch, inputs: Numbers) -> list[tuple[Branch, Branch]]:
        return cache_for((self.recipe, path.key, *map(np.shape, inputs)))

    def _trace(self, inputs: Numbers) -> Array:
        run = unobserved(Run, self.function, [np.asarray(x)[()] for x in inputs], Tracer())
        run.reusable &= not self.source.retraces
        self._take(path := run.branch([], run.start), run.reusable)
        # The origin is kept alive too, since its key has the ids of its large constants.
        if run.reusable and (origin := self.origin._path):
            kept = self._cache_for(origin, inputs)
            kept[:] = [*kept[-_MOST_KEPT:], (path, origin)]
        return found[0] if run.reusable and (found := path.run(inputs)) else run.numbers


def _outwards(middle: int, count: int) -> Iterator[int]:
    """Positions in order of their distance from `middle`, since the next path is usually near."""
    for distance in range(count):
        yield from (i for i in {middle + distance, middle - distance} if 0 <= i < count)


def as_result(result: object) -> Array:
    """What a callback returned, as a float64 node or array."""
    if result is None:
        raise TypeError("A solver's callback must return numbers, but it returned None.")
    array = latest(as_operand(result.toarray() if hasattr(result, "toarray") else result))
    return array if getattr(array, "dtype", None) == float else astype(array, float)  # noqa: E721
