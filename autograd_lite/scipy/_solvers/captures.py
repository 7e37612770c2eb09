"""The user's own callback: the nodes that it captures, and whether a tape can replace it.

Each trace is observed. A trace with no side effect is compared with a plain run, and kept. A
callback with side effects runs at every call, as it would for SciPy. It then has a derivative only
if all its calls give the same results again, and the numbers that it stored have none.
"""

from __future__ import annotations

import contextlib
import copy
import dis
import functools
import itertools
import math
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ... import math as drop_in_math
from ...arrays.writes import WRITING_OUTSIDE
from ...core.graph import Graph
from ...core.node import Call, Node, tick
from ...core.primitive import Primitive
from ...core.support.hints import Array
from ...core.support.messages import swallowed
from ...core.support.modes import changed, current
from ...core.support.reading import data_of
from ...core.support.saved_values import held
from ...mirroring import replacement_for
from ...tracing.agreement import agree
from ...tracing.context import transforming
from ...tracing.freezing import frozen
from ...tracing.proxies import as_type
from ...tracing.purity.observer import Observer, Route
from ...tracing.tape import Stale
from ...tracing.tracer import Tracer
from .branches import Numbers
from .callbacks import Callback, Function, Run, as_result

# What code may raise when it is given a node in place of a plain number.
NEEDS_PLAIN_NUMBERS = (TypeError, ValueError, AttributeError, LookupError)
_MOST_TIMES = 10_000  # how many plain times have their tapes kept
_NEEDS_PLAIN = (
    "needs plain numbers. Import math and SciPy from autograd_lite, and leave out float(t)"
)


def without_derivative(name: str, forward: Function, advice: str) -> Primitive:
    """An operation that refuses to be differentiated."""

    def refuse(*args: object, **options: object) -> None:
        raise TypeError(advice)

    return Primitive(name, forward, joint=refuse)


_plain_time = without_derivative(
    "plain_time",
    lambda t: 0.0,
    "This needs the callback's derivative by its time or point, which the callback turns into a "
    "plain number. Import math and SciPy from autograd_lite, and leave out float(t).",
)
_stored = without_derivative(
    "stored_by_callback",
    lambda *operands: np.nan,
    "The result uses a number that a solver's callback stored. That number comes from one of "
    "the solver's trial points, and has no derivative. Compute it from the solution instead.",
)


class CallbackTracer(Tracer):
    """A callback may fill an array from outside, as long as it does not read what it left there."""

    def __init__(self, observer: Observer, is_first_solve: bool) -> None:
        super().__init__()
        self.began, self.wrote, self.is_first_solve = tick(), False, is_first_solve
        self.watch_errors(observer)

    def refuse(self, what: str) -> None:
        if what == WRITING_OUTSIDE:
            self.wrote = True
        else:
            super().refuse(what)


class Captures:
    """The nodes that a solve's callbacks have used so far. More may join while it is `open`.

    A node made after the tick `since` is not captured: the steps that made it join the tape.
    """

    def __init__(self, since: int | None = None) -> None:
        self.nodes: list[Any] = []
        self.numbers: Numbers = []
        self.callbacks: list[UsersCallback] = []
        self.open, self.since = True, since

    def add(self, used: Sequence[Node]) -> None:
        """Record the nodes that a call used."""
        known = set(self.nodes)
        new = sorted((x for x in used if x not in known), key=lambda x: x._serial)
        if new and not self.open:
            raise _stale()
        self.nodes += new
        self.numbers += map(held, new)

    def close(self, operands: Sequence[Array]) -> None:
        """End the first solve, which depends on these operands."""
        self.open = False
        for callback in self.callbacks:
            callback.close(operands)

    def repeat_calls(self) -> None:
        """Raise unless each callback with side effects gives the same results again."""
        for callback in self.callbacks:
            if callback.changes:
                callback.repeat_calls()


class UsersCallback(Callback):
    """Its inputs are the variables of `function`, and then the numbers of `captures`.

    With `timed`, its first variable is a time or an integration point, which it may need as a
    plain number.
    """

    def __init__(self, function: Function, captures: Captures, timed: bool = False) -> None:
        super().__init__(function)
        self.captures, self.timed = captures, timed
        self.changes: str | None = None  # its side effect, if it has one
        self.unfit = _NEEDS_PLAIN  # why it must be traced at every call, if it must
        self._plain_time = self._wrote = self._confirmed = False
        self._copy: Function | None = None  # traced in its place, if it uses `math` or `float`
        self._began = tick()
        self._executed: dict[CodeType, set[int]] = {}  # the offsets of the instructions that ran
        self._observer: Observer | None = None
        self._calls: list[tuple[Numbers, Array]] = []  # the variables and results of its traces
        self._given: list[Node] = []  # the variables that it may have stored
        self._plain_routes: list[Route] = []
        self._kinds: list[Function] = []  # the types in which SciPy passes its variables
        captures.callbacks.append(self)

    def close(self, operands: Sequence[Array]) -> None:
        """End the first solve. Later code may rebind its variables, or use what it stored."""
        self.function, self._observer = frozen(self.function), None
        if self._wrote and not self.changes:  # a snapshot cannot see a write into a node
            self.repeat_calls()
        for node in self._given:
            older = tuple(x for x in operands if isinstance(x, Node) and x._serial < node._serial)
            node._call = Call(_stored, older, list(map(held, older)), {}, node._numbers)

    def repeat_calls(self) -> None:
        """Trace it afresh, as a pure function, and raise unless each call gives what it gave."""
        calls, self.paths, self.by_time, self._path = self._calls, [], {}, None
        self._confirmed, self.retraces = True, False
        if not all(_is_close(self.at([*x, *self.captures.numbers]), y) for x, y in calls):
            self.paths, self.by_time, self._path = [], {}, None
            raise TypeError(
                "A solver's callback gives other results when it is called again, so the solution "
                f"has no derivative: {self.changes or 'it reads what it wrote into an array'}. "
                "To switch between two behaviours, end the solve with an event and start another."
            )
        self.changes = None

    def traced_points(self) -> list[Numbers]:
        """The variables at which the first solve traced it, which cover each of its paths."""
        return [variables for variables, _ in self._calls]

    def has_untaken_branch(self) -> bool:
        """Whether the user's code has a condition that always came out the same way."""
        return any(
            "_IF_" in jump.opname and (jump.argval in executed) != (following.offset in executed)
            for code, executed in self._executed.items()
            for jump, following in itertools.pairwise(dis.get_instructions(code))
        )

    def reachable_nodes(self) -> list[Node]:
        """The nodes that its code could read, except those that a callback stored."""
        seen: Any = Observer([self.function], cautious=True).snapshot.seen.values()
        nodes = [x for x in seen if isinstance(x, Node) and x._serial < self._began and not x._link]
        graph = Graph(nodes)
        graph.restrict([x for x in graph.wanted if x._call and x._call.primitive is _stored])
        return [x for x in nodes if x not in graph.wanted]

    @np.errstate(all="ignore")
    def may_hide_use(self, captured: Numbers) -> bool:
        """Whether a plain time could hide a window in which the NaNs among `captured` matter.

        They would be used in a branch that was not taken, or multiplied by a 0 that depends on
        the time. In the second case they make the result NaN.
        """
        results = (
            path.tape.evaluate([*variables, *captured], [path.result], guarded=False)
            for variables, _ in self._calls
            if (path := self.by_time.get(variables[0]))
        )
        return self.has_untaken_branch() or any(np.isnan(x).any() for x in results)

    def _find(self, inputs: Numbers) -> Array:
        path = self.by_time.get(inputs[0]) if self.by_time else None
        if path and (found := path.values(inputs, [path.result])):
            self._path = path
            return np.array(found[0])[()]
        return self._trace(inputs)

    def _trace(self, inputs: Numbers) -> Array:
        captures, count = self.captures, len(inputs) - len(self.captures.nodes)
        self._kinds = self._kinds or [_kind_of(x) for x in inputs[:count]]
        variables = [kind(x) for kind, x in zip(self._kinds, inputs, strict=False)]
        if not captures.open:
            self._check_unchanged(inputs[count:])
        try:
            run = self._checked_run(variables)
        except NEEDS_PLAIN_NUMBERS:
            if self._plain_time or not self.timed:
                raise
            run = self._run_needing_plain_time(variables)
        if run.tracer.unfit:
            self.unfit = f"cannot be traced: {run.tracer.unfit}"
        since = captures.since or run.start
        captures.add(run.captured(since))
        self._take(run.branch(captures.nodes, since), run.reusable and not self._plain_time)
        if self._plain_time and run.reusable:
            self.by_time[inputs[0]] = self._path  # type: ignore[assignment]
            if len(self.by_time) > _MOST_TIMES:
                del self.by_time[next(iter(self.by_time))]
        if captures.open:
            self._calls.append((variables, np.array(run.numbers)))
            self._path = self._path if run.reusable else None  # so that the next call runs too
        return run.numbers

    def _run_needing_plain_time(self, variables: Numbers) -> Run:
        """A trace of a function that failed on a traced time, as `math.sin(t)` does.

        A plain time hides from `Switches` what depends on it. So a copy of the function is tried
        in which `math` and `float` take nodes. It is checked against the original on plain numbers.
        """
        is_untried = self._copy is None
        self._trace_with(None)
        run = self._checked_run(variables)
        if is_untried and run.reusable:
            self._trace_with(_taking_nodes(self.function))
            with contextlib.suppress(*NEEDS_PLAIN_NUMBERS):
                return self._checked_run(variables)
            self._trace_with(None)
        return run

    def _trace_with(self, copy: Function | None) -> None:
        """Use this copy, or else a plain time. What a failed run showed the observer is dropped."""
        self._copy, self._plain_time = copy, copy is None
        self._observer, self._plain_routes = None, []

    def _check_unchanged(self, numbers: Numbers) -> None:
        """A path that the first solve missed can be traced only if nothing has changed since."""
        if not all(map(equal, numbers, map(data_of, self.captures.nodes))):
            raise _stale()
        if self._calls and not self._confirmed:
            variables, result = self._calls[-1]
            if not _is_close(self._run(variables, None).numbers, result):
                raise _stale()
            self._confirmed = True

    @np.errstate(all="ignore")  # as in a program
    def _checked_run(self, variables: Numbers) -> Run:
        """A trace that has been checked against a plain run."""
        if self._plain_time and not self.captures.open:  # the first solve has checked it
            return self._run(variables, None)
        observer, route = self._observing(), Route()
        watched = observer.catches, observer.sets_errors
        run = self._run(variables, route)
        for key, offsets in route.items():
            self._executed.setdefault(observer.codes[key], set()).update(offsets)
        if changes := observer.impurity() or (observer.reports and "it prints or logs"):
            self._observer = None
            if self._copy:
                raise TypeError("The copy has its own variables, so it may not change them.")
            if self.captures.open:  # the paths so far may belong to an earlier state
                self.changes, run.reusable = changes.partition(". ")[0], False
                self.paths, self.by_time = [], {}
                self._given += run.inputs
            return run
        same_way = route in self._plain_routes or self._goes_as_plain(variables, run, route)
        if self._wrote or watched != (observer.catches, observer.sets_errors):
            self._given += run.inputs
            # Trace again, to guard its error handlers, and so that a trace makes the last write.
            run = self._run(variables, route)
            self._given += run.inputs
        run.reusable &= same_way
        if self._copy and not run.reusable:
            raise TypeError("The copy does not behave as the original does.")
        return run

    def _observing(self) -> Observer:
        self._observer = self._observer or Observer([self.function, self._copy])
        return self._observer

    def _run(self, variables: Numbers, route: Route | None) -> Run:
        """A trace, which is observed if it has a `route` to fill."""
        function, observer = self._copy or self.function, self._observing()
        tracer = CallbackTracer(observer, self.captures.open)

        def observed(*given: Array) -> Array:
            passed = [variables[0], *given[1:]] if self._plain_time else given
            call = functools.partial(function, *passed)
            result = as_result(call() if route is None else observer.run(call, route))
            if message := swallowed(current().transform.refusals):  # type: ignore[union-attr]
                current().transform.refusals.clear()  # type: ignore[union-attr]
                raise TypeError(message)
            return result + _plain_time(given[0]) if self._plain_time else result

        run = Run(observed, variables, tracer)
        run.plain_inputs, self._wrote = int(self._plain_time), self._wrote or tracer.wrote
        return run

    def _goes_as_plain(self, variables: Numbers, run: Run, route: Route) -> bool:
        """Whether a plain run takes the same route. Raises if it gives another result."""
        observer, plain_route = self._observing(), Route()
        given = map(copy.copy, variables)
        with changed(trace=None, checking=False), transforming() as transform:
            try:
                result = as_result(observer.run(lambda: self.function(*given), plain_route))
            except (*NEEDS_PLAIN_NUMBERS, ArithmeticError):  # it fails on these plain numbers
                return True
            finally:
                transform.refusals.clear()
        line = observer.line_of_difference(plain_route, route)
        if not _is_close(run.numbers, data_of(result)):
            raise TypeError(
                "A solver's callback gives other results on plain numbers than when it is traced. "
                f"Look {f'at {line} ' if line else ''}for a test of an argument's type, and use "
                "isinstance(x, np.ndarray) or np.ndim(x)."
            )
        self._plain_routes += [route] * (line is None and self._plain_time)
        return line is None


def _taking_nodes(function: Function) -> Function:
    """A copy of a function, and of those that it names, in which `math` and `float` take nodes."""
    replacements: dict[int, object] = {id(float): _float, id(math): drop_in_math}
    replacements |= {id(x): replacement_for(x) for x in vars(math).values()}
    copies: dict[int, Any] = {}

    def replace(x: object) -> object:
        if type(x) is FunctionType:
            return frozen(x, replace, copies)
        return replacements.get(id(x), x)

    return frozen(function, replace, copies)


def _float(x: Array | float) -> object:
    return as_type(np.reshape(x, ()) * 1.0 if isinstance(x, Node) else x, float)


def equal(x: Array, y: Array) -> bool:
    """Whether two numbers or arrays are the same, NaNs too."""
    return x is y or np.asarray(x, float).tobytes() == np.asarray(y, float).tobytes()


def _is_close(found: Array, expected: Array) -> bool:
    return agree([found], [expected], [1e-9 * np.max(abs(np.nan_to_num(expected)), initial=1e-4)])


def _kind_of(x: Array) -> Function:
    return type(x) if isinstance(x, float) else np.array


def _stale() -> Stale:
    return Stale(
        "A solver must call its callback again for a derivative, but the callback has kept a "
        "result of an earlier call, or a variable that it reads has changed since the solve. Keep "
        "no state in the callback. Differentiate before changing the variable, or pass it in "
        "`args`."
    )
