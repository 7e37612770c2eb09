"""`solve_ivp`. SciPy solves once; the states, the events and the dense output all read that solve.

An event's time is a root of its function along the solution, and has a root's derivative.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import Any

import numpy as np
import scipy.integrate
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...arrays.complex.pairs import full_parts, is_complex
from ...core.support.hints import Array
from ...core.support.modes import current
from ...core.support.operands import holds_nodes
from ...core.support.registry import unsupported
from ...mirroring import Function
from ...tracing.tape import Stale
from ...tracing.trees import tree_map
from .._arguments import doubles, settings_of, single_number
from .branches import Numbers
from .captures import Captures, UsersCallback
from .flows import Settings, System, noting_times, probes_of
from .integrators import leave_lsoda
from .odes import finite, right_side, vector
from .operation import Outcome, failure, solver
from .roots import Implicit

_RESULT = type(scipy.integrate.solve_ivp(lambda t, y: y, (0.0, 0.0), [0.0]))
_ARRAYS = ("t", "y", "sol", "t_events", "y_events")


class _Solve(Implicit):
    """SciPy's solve. Its solution is the times of all events, and its details are SciPy's result.

    Its own operands are y0, t0, and a vector of the span's end and then `t_eval`.
    """

    are_independent = is_ode = True

    def __init__(
        self, fun: Function, jac: Any, events: list[Function], options: dict[str, Any]
    ) -> None:
        super().__init__("solve_ivp", 3, Captures())
        self.rates, self.options = right_side(fun, self.captures), options
        self.jac = jac
        if callable(jac) or holds_nodes(jac):
            self.jac = UsersCallback(
                jac if callable(jac) else lambda t, y: jac, self.captures, timed=True
            )
        self.events = [UsersCallback(x, self.captures, timed=True) for x in events]
        self.flags = [vars(x) for x in events]
        self.states = _States(self)
        self.counts: list[int] = []  # of each event, in the first solve
        self._form: object = None

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        leave_lsoda()
        y0, t0, (end, *t_eval) = own
        options = dict(self.options)
        field, visited = noting_times(self.rates, captured)

        def bound(callback: UsersCallback, flags: dict[str, object]) -> Function:
            function = functools.partial(lambda t, y: callback(t, y, *captured))
            vars(function).update(flags)
            return function

        if self.jac is not None:
            options["jac"] = bound(self.jac, {}) if callable(self.jac) else self.jac
        if self.events:
            options["events"] = list(map(bound, self.events, self.flags))
        options["t_eval"] = t_eval if options["t_eval"] else None
        found = scipy.integrate.solve_ivp(field, (t0, end), y0, **options)
        if not found.success:
            raise failure(self.name, found.message)
        counts = list(map(len, found.t_events or ()))
        form = counts, found.status, found.status and t_eval and len(found.t)
        if self._form is None:
            self.counts, self._form = counts, form
        if form != self._form:  # a program's arrays have the lengths that they were traced with
            raise Stale("Other events occur in solve_ivp than did when it was traced.")
        report = {key: x for key, x in found.items() if key not in _ARRAYS}
        return Outcome(np.concatenate([[], *(found.t_events or ())]), report, (found, visited))

    def probes(self, own: Numbers, outcome: Outcome) -> list[Numbers]:
        y0, t0, _ = own
        found, visited = outcome.details
        return probes_of(y0, t0, found.t, np.transpose(found.y), visited)

    def _functions(self) -> list[UsersCallback]:
        """The event function of each event that occurred."""
        pairs = zip(self.events, self.counts, strict=True)
        return [event for event, count in pairs for _ in range(count)]

    def residual(self, root: Array, *operands: Array) -> Array:
        y0, t0, plan, *captured = operands
        rows = zip(self._functions(), root, self.states(y0, t0, root, plan, *captured), strict=True)
        return np.stack([event.on_nodes(t, y, *captured) for event, t, y in rows])

    def refined(self, root: Array, operands: Numbers) -> Array:
        y0, t0, plan, *captured = operands
        states = self.states.outcome([y0, t0, root, plan, *captured]).solution
        for event, t, y in zip(self._functions(), root, states, strict=True):
            # The smallest reach is well beyond the error of SciPy's root.
            elapsed = abs(t - t0) or 1.0
            reach = min(max(1e-7 * elapsed, 1e-13 * max(abs(t), 1.0)), 1e-2 * elapsed)
            speed = self.rates(t, y, *captured)
            before, at, after = (event(t + h, y + h * speed, *captured) for h in (-reach, 0, reach))
            if not (before * after < 0 and abs(at) < abs(after - before) / 10):
                raise failure(
                    self.name,
                    f"at t = {t:.6g} an event's function jumps, or only touches 0. It must pass "
                    "through 0 smoothly, as `y[0] - level` does. To leave out a start at rest on "
                    "that level, give the event a `direction`",
                )
        return root


class _States(System):
    def __init__(self, solve: _Solve) -> None:
        get = solve.options.get
        band = get("lband"), get("uband")
        settings = Settings(get("rtol", 1e-3), get("atol", 1e-6), get("max_step", np.inf), band)
        super().__init__(solve.name, solve.rates, settings)
        self.solve = solve
        if solve.events:  # their derivatives are taken at the times that SciPy found
            self.allowance = 30

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        y0, t0, times, plan = own
        found, visited = self.solve.outcome([y0, t0, plan, *captured]).details
        known = {float(t0): y0}
        for t, y in zip(found.t_events or (), found.y_events or (), strict=True):
            known |= zip(t.tolist(), y, strict=True)
        known |= zip(np.ravel(found.t).tolist(), np.transpose(found.y), strict=True)
        if all(t in known for t in times.tolist()):
            rows = np.reshape([known[t] for t in times.tolist()], (len(times), len(y0)))
        else:
            rows = found.sol(times).T
        return Outcome(finite(self.name, rows), None, visited)


@solver("scipy.integrate.solve_ivp")
def solve_ivp(
    fun: Function,
    t_span: Sequence[float],
    y0: Array,
    method: str = "RK45",
    t_eval: Array | None = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Sequence[object] | None = None,
    jac: Any = None,
    **options: Any,
) -> object:
    extra, (t0, end) = tuple(() if args is None else args), map(doubles, t_span)
    size, is_real = np.size(y0), not is_complex(y0)

    def joined(y: Array) -> Array:  # a complex system is solved as its real and imaginary parts
        return y if is_real else y[:size] + 1j * y[size:]

    def parted(y: Array) -> Array:
        return y if is_real else np.concatenate(full_parts(y))

    def rates(t: Array, y: Array) -> Array:
        return parted(fun(t, joined(y)[:, None] if vectorized else joined(y), *extra))

    def of_event(event: Function) -> Function:
        def function(t: Array, y: Array) -> Array:
            return single_number(event(t, joined(y), *extra), "An event's value")

        vars(function).update({x: getattr(event, x, 0) for x in ("terminal", "direction")})
        return function

    if not is_real and jac is not None:
        raise unsupported("scipy.integrate.solve_ivp with a complex y0 and `jac`")
    if not is_real and np.ndim(options.get("atol", 0)):
        options["atol"] = np.tile(options["atol"], 2)
    asked = {"method": method, "dense_output": dense_output, "t_eval": t_eval is not None}
    solve = _Solve(
        rates,
        (lambda t, y: jac(t, y, *extra)) if callable(jac) else jac,
        [] if events is None else [*map(of_event, [events] if callable(events) else events)],
        settings_of("solve_ivp", options) | asked,
    )
    y0, times = vector(parted(y0), "y0"), None if t_eval is None else vector(t_eval, "t_eval")
    plan = np.hstack([end] if times is None else [end, times])
    event_times, report, (found, _) = solve.first(y0, t0, plan)

    def states(t: Array) -> Array:
        return joined(solve.states(y0, t0, t, plan, *solve.captures.nodes).T)

    result = _RESULT(report, t=None, y=None, sol=None, t_events=None, y_events=None)
    if events is not None:
        _add_events(result, event_times, states, solve.counts)
    if found.status:  # a terminal event, which is the latest
        end = event_times[int(np.argmax(abs(event_times - t0)))]

    @functools.cache
    def steps() -> Array:
        if (trace := current().trace) is not None:
            trace.give_up("it reads the steps that solve_ivp chose, which vary. Pass t_eval")
        return np.hstack([t0, (found.sol.ts if dense_output else found.t)[1:-1], end])

    if times is not None:
        result.t = times[: len(found.t)] if found.status else times
        result.y = states(result.t)
    elif current().trace is None:
        result.t, result.y = steps(), states(steps())
    else:
        result.t = _SolverPoints(steps, end)
        result.y = _SolverPoints(lambda: states(steps()), states(np.hstack([end]))[:, 0])
    result.sol = _DenseOutput(states, t0, end, steps) if dense_output else None
    return result


def _add_events(result: Any, times: Array, states: Function, counts: list[int]) -> None:
    bool(result.status >= 0)  # in a trace this guard makes the program check the events
    ends, rows = np.cumsum(counts), states(times).T
    spans = list(map(slice, ends - counts, ends))
    result.t_events = [times[span] for span in spans]
    result.y_events = [rows[span] if span.stop > span.start else np.zeros(0) for span in spans]


class _DenseOutput:
    """SciPy's OdeSolution, for nodes."""

    def __init__(self, states: Function, t0: Array, end: Array, steps: Function) -> None:
        self._states, self._ends, self._steps = states, (t0, end), steps

    t_min = property(lambda self: min(self._ends))
    t_max = property(lambda self: max(self._ends))
    ascending = property(lambda self: bool(self._ends[1] >= self._ends[0]))
    ts = property(lambda self: self._steps())
    n_segments = property(lambda self: len(self.ts) - 1)
    interpolants = property(lambda self: [self] * self.n_segments)

    def __call__(self, t: Array) -> Array:
        y = self._states(vector(t, "The time of a dense output"))
        return y if np.ndim(t) else y[:, 0]


class _SolverPoints(NDArrayOperatorsMixin):
    """`t` or `y` in a trace, with no t_eval. A program knows the last point, but not how many."""

    __wrapped__ = None  # keeps a Snapshot from reading the whole array

    def __init__(
        self, whole: Callable[[], Array], last: Array, rows: int | EllipsisType = ...
    ) -> None:
        self._make, self._last, self._rows = whole, last, rows

    @functools.cached_property
    def _whole(self) -> Any:
        return self._make()[self._rows]

    def __getitem__(self, key: Any) -> object:
        parts = key if isinstance(key, tuple) else (key,)
        reaches_time = len(parts) == self._last.ndim + 1 or parts[0] is ...
        if reaches_time and type(parts[-1]) is int and parts[-1] == -1:
            return self._last[parts[:-1]] if self._last.ndim else self._last
        if type(key) is int and self._last.ndim:
            return _SolverPoints(self._make, self._last[key], key)
        return self._whole[key]

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        return len(self._last if self._last.ndim else self._whole)

    def __getattr__(self, name: str) -> object:
        return getattr(self._whole, name)

    def __array_ufunc__(
        self, ufunc: np.ufunc, how: str, *args: object, **options: object
    ) -> object:
        return getattr(ufunc, how)(*tree_map(_in_full, args), **options)

    def __array_function__(
        self, function: Function, types: object, args: object, options: Any
    ) -> object:
        return function(*tree_map(_in_full, args), **tree_map(_in_full, options))


def _in_full(x: object) -> object:
    return x._whole if isinstance(x, _SolverPoints) else x
