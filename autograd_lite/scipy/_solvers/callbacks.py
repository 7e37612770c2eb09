"""A solver's callback as a pure function of its own variables and of the nodes that it captures.

It is traced once for each way through its branches. A solver can then call it quickly, later, and
at other values of the captured nodes, and it can be differentiated by them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...core.graph import Graph
from ...core.node import Node, tick
from ...core.primitive import Primitive
from ...core.support.hints import Array
from ...core.support.modes import changed
from ...core.support.operands import as_operand
from ...core.support.reading import data_of, latest
from ...core.support.saved_values import held
from ...ops.shapes import astype
from ...tracing.context import transforming
from ...tracing.freezing import frozen
from ...tracing.tape import Stale
from ...tracing.trace import input_node
from ...tracing.tracer import Tracer
from .branches import Branch, Numbers

Function = Callable[..., object]
NEEDS_PLAIN_NUMBERS = (TypeError, ValueError, AttributeError, LookupError)  # or may, if it raises


class Captures:
    """The nodes that a solve's callbacks have used so far. More may join while it is `open`."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.numbers: Numbers = []
        self.callbacks: list[Callback] = []
        self.open = True

    def close(self) -> None:
        """End the first solve. The user's code now moves on, and may rebind its variables."""
        self.open = False
        for callback in self.callbacks:
            callback.function = frozen(callback.function)


class Callback:
    """Takes the variables of `function`, then the numbers of `captures`.

    With `timed`, it may need its first variable as a plain number: a time, or an integral's point.
    With a `source`, the function is ours, made from that callback, and captures nothing.
    """

    def __init__(
        self,
        function: Function,
        captures: Captures | None = None,
        *,
        timed: bool = False,
        source: Callback | None = None,
    ) -> None:
        self.function, self.captures, self.timed, self.source = function, captures, timed, source
        self.paths: list[Branch] = []
        self.fleeting = False  # whether some path held at one point only, and so was not kept
        self._path: Branch | None = None
        self._position = 0
        self._plain_time = False
        self._witness: tuple[Numbers, Array] | None = None  # a call to repeat, as a check
        if captures is not None:
            captures.callbacks.append(self)

    def __call__(self, *inputs: Array) -> Array:
        return self.at(list(inputs))

    def at(self, inputs: Numbers) -> Array:
        """The result for a list of plain inputs."""
        try:
            found = self._path and self._path.run(inputs)
        except Stale:  # from a solver inside it
            found = None
        return found[0] if found else self._search(inputs)

    def on_nodes(self, *inputs: Array) -> Array:
        """The same, recorded."""
        return self.steps_at(inputs, lambda path: [path.result])[1][0]

    def steps_at(
        self, inputs: Sequence[Array], chosen: Callable[[Branch], list[int]]
    ) -> tuple[Branch, list[Array]]:
        """The path that these numbers or nodes take, and the results of its `chosen` steps."""
        self(*map(data_of, inputs))
        for _ in range(2):
            if (path := self._path) and (values := path.values(list(inputs), chosen(path))):
                return path, values
            self._trace(list(map(data_of, inputs)))  # beside a branch, a program rounded otherwise
        raise _stale()

    def _search(self, inputs: Numbers) -> Array:
        for i in _outwards(self._position, len(self.paths)):
            with contextlib.suppress(Stale):
                if self.paths[i] is not self._path and (found := self.paths[i].run(inputs)):
                    self._path, self._position = self.paths[i], i
                    return found[0]
        if self.source and self.source.fleeting:  # so a tape would serve only once
            self.fleeting = True
            return _as_result(self.function(*inputs))
        return self._trace(inputs)

    def _trace(self, inputs: Numbers) -> Array:
        count = len(inputs) - (len(self.captures.nodes) if self.captures else 0)
        variables = inputs[:count]
        if self.captures and not self.captures.open:
            self._check_unchanged(self.captures, inputs[count:])
        try:
            result = self._record(variables)
        except NEEDS_PLAIN_NUMBERS:
            if self._plain_time or not self.timed:
                raise
            self._plain_time = True  # as `math.sin(t)` or a plain interp1d needs it
            result = self._record(variables)
        if self.captures and self.captures.open:
            self._witness = [np.array(x)[()] for x in variables], np.array(result)
        return result

    def _check_unchanged(self, captures: Captures, numbers: Numbers) -> None:
        """A path that the first solve missed can be traced only while all is as it was then."""
        same = all(map(equal, numbers, map(data_of, captures.nodes)))
        witness, self._witness = self._witness, None
        if not same or (witness and not equal(self._record(witness[0]), witness[1])):
            self._witness = witness
            raise _stale()

    def _record(self, variables: Numbers) -> Array:
        tracer, start = Tracer(), tick()
        with (
            changed(trace=tracer, recording=True, checking=False, differentiating=False),
            transforming() as transform,
        ):
            inputs = [input_node(x, np.asarray(x)[()]) for x in variables]
            # The function gets arrays that it may write into, and these stay as they were.
            given = [np.copy(x) if x.shape else x for x in inputs]
            if self._plain_time:
                given[0] = float(variables[0])
            result = _as_result(self.function(*given))
            if self._plain_time:
                result = result + _slope_unknown(inputs[0])
            transform.unmask()
            roots = [x for x in (result, *tracer.guards) if isinstance(x, Node)]
            inputs += self._capture([x for x in Graph(roots, start).boundary if x._serial < start])
            for node in inputs if tracer.unfit else inputs[: self._plain_time]:
                tracer.guard(node, held(node))
        self._path = Branch(Graph([*roots, *tracer.guards], start), inputs, result)
        if tracer.unfit or self._plain_time or (self.source and self.source.fleeting):
            self.fleeting = True
        else:
            self._position = len(self.paths)
            self.paths.append(self._path)
        return np.array(data_of(result))[()]

    def _capture(self, used: Sequence[Node]) -> list[Node]:
        if self.captures is None:
            return []
        known = set(self.captures.nodes)
        new = sorted((x for x in used if x not in known), key=lambda x: x._serial)
        if new and not self.captures.open:
            raise _stale()
        self.captures.nodes += new
        self.captures.numbers += map(held, new)
        return self.captures.nodes


def equal(x: object, y: object) -> bool:
    """Whether two numbers or arrays are the same, NaNs too."""
    return x is y or np.array_equal(np.asarray(x), np.asarray(y), equal_nan=True)


def _stale() -> Stale:
    return Stale(
        "A solver needs its callback again for a derivative, but what that reads has changed "
        "since the solve. Differentiate before changing it, or pass it in `args`."
    )


def _outwards(middle: int, count: int) -> Iterator[int]:
    """Positions by their distance from `middle`: pieces in time are met in order."""
    for distance in range(count):
        yield from (i for i in {middle + distance, middle - distance} if 0 <= i < count)


def _as_result(result: object) -> Array:
    if result is None:
        raise TypeError("A solver's callback must return numbers, but it returned None.")
    array = latest(as_operand(result.toarray() if hasattr(result, "toarray") else result))
    return array if getattr(array, "dtype", None) == float else astype(array, float)  # noqa: E721


def _refuse_slope(g: Array, out: Array, t: Array) -> None:
    raise TypeError(
        "This derivative needs the callback's slope by its time or point, which it turns into a "
        "plain number. Import math and SciPy from autograd_lite, and leave out float(t)."
    )


_slope_unknown = Primitive("plain_time", lambda t: 0.0, (_refuse_slope,))
