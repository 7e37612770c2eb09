"""`odeint` and `solve_ivp`: from SciPy's arguments to a `System`, and back to SciPy's results."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from ...tracing.freezing import frozen
from ...tracing.trees import tree_map
from .._arguments import doubles, settings_of
from .branches import Numbers
from .callbacks import Callback, Captures
from .flows import DEFAULT_TOLERANCE, Field, Settings, System, succeeded
from .operation import Outcome, failure, solver


def _vector(x: object, what: str) -> Array:
    x = np.atleast_1d(doubles(x))
    if x.ndim != 1:
        raise ValueError(f"{what} must be a number or a vector, but its shape is {x.shape}.")
    return x


def _right_side(function: Function, captures: Captures) -> Callback:
    def rates(t: Array, y: Array) -> Array:
        size, found = y.size, function(t, y)
        if isinstance(found, (list, tuple)):  # its entries may be numbers or arrays of one
            found = [np.squeeze(x) if np.ndim(x) else x for x in found]
        found = np.ravel(doubles(found))
        if found.size != size:
            raise ValueError(
                f"The right side must return {size} numbers, but returned {found.size}."
            )
        return found

    return Callback(rates, captures, timed=True)


def _band(below: int | None, above: int | None) -> tuple[int, int] | None:
    return None if below is None and above is None else (below or 0, above or 0)


@solver("scipy.integrate.odeint")
def odeint(
    func: Function,
    y0: Array,
    t: Array,
    args: tuple[object, ...] = (),
    Dfun: Function | None = None,
    full_output: bool = False,
    tfirst: bool = False,
    **options: Any,
) -> object:
    if not isinstance(args, tuple):
        raise TypeError(
            f"odeint's args must be a tuple, but got {type(args).__name__}. Write (x,)."
        )

    def time_first(f: Function) -> Function:
        return lambda t, y: f(t, y, *args) if tfirst else f(y, t, *args)

    captures, options = Captures(), settings_of("odeint", options)
    given = Dfun and Callback(time_first(Dfun), captures, timed=True)

    def integrate(rates: Field, y0: Array, t0: Array, times: Array, captured: Numbers) -> Outcome:
        slopes = given and (lambda t, y: given(t, y, *captured))
        with warnings.catch_warnings(action="ignore", category=scipy.integrate.ODEintWarning):
            found, report = scipy.integrate.odeint(
                rates, y0, times, Dfun=slopes, full_output=True, tfirst=True, **options
            )
        if not succeeded(report):
            raise failure("odeint", report["message"])
        return Outcome(found, report if full_output else None)

    rtol, atol = (
        DEFAULT_TOLERANCE if options.get(x) is None else options[x] for x in ("rtol", "atol")
    )
    critical = () if options.get("tcrit") is None else tuple(np.ravel(options["tcrit"]))
    band = _band(options.get("ml"), options.get("mu"))
    settings = Settings(rtol, atol, options.get("hmax", 0.0), critical, band)
    system = System("odeint", _right_side(time_first(func), captures), integrate, settings)
    times = _vector(t, "t")
    outcome = system.first(captures, _vector(y0, "y0"), times[0], times)
    return tuple(outcome) if full_output else outcome.solution


@solver("scipy.integrate.solve_ivp")
def solve_ivp(
    fun: Function,
    t_span: Sequence[float],
    y0: Array,
    method: str = "RK45",
    t_eval: Array | None = None,
    dense_output: bool = False,
    events: object = None,
    vectorized: bool = False,
    args: Sequence[object] | None = None,
    jac: Any = None,
    **options: Any,
) -> object:
    if events is not None:
        raise TypeError(
            "On nodes, scipy.integrate.solve_ivp does not support events. Find the time with "
            "brentq on the last point of a solve, and pass it as the end of t_span."
        )
    if is_complex(y0):
        given = {"method": method, "t_eval": t_eval, "vectorized": vectorized, "args": args}
        if dense_output or jac is not None:
            raise unsupported("scipy.integrate.solve_ivp with a complex y0 and dense_output or jac")
        return _in_two_parts(fun, t_span, y0, given | options)
    extra, (t0, end) = tuple(() if args is None else args), map(doubles, t_span)
    problem = _InitialValueProblem(
        lambda t, y: fun(t, y[:, None] if vectorized else y, *extra),
        (lambda t, y: jac(t, y, *extra)) if callable(jac) else jac,
        _vector(y0, "y0"),
        t0,
        end,
        {"method": method, **settings_of("solve_ivp", options)},
    )
    t: object
    y: object
    if t_eval is not None:
        t = times = _vector(t_eval, "t_eval")
        y, report = problem.at(times)
    elif current().trace is None:
        t, y, report = problem.at_its_steps()
    else:
        last, report = problem.at(None)
        t, y = _SolverPoints(problem, 0, end), _SolverPoints(problem, 1, last[:, 0])
    problem.fun = frozen(problem.fun)  # it may solve again, when the user's variables have moved on
    return _RESULT(report, t=t, y=y, sol=problem.dense if dense_output else None)


def _in_two_parts(
    fun: Function, t_span: Sequence[float], y0: Array, options: dict[str, Any]
) -> object:
    """A complex system as a real one, of the real parts and then the imaginary ones."""
    size = len(y0)

    def rates(t: Array, y: Array, *args: object) -> Array:
        return np.concatenate(full_parts(fun(t, y[:size] + 1j * y[size:], *args)))

    if np.ndim(options.get("atol", 0)):
        options["atol"] = np.tile(options["atol"], 2)
    found = solve_ivp(rates, t_span, np.concatenate(full_parts(y0)), **options)
    found.y = found.y[:size] + 1j * found.y[size:]
    return found


_RESULT = type(scipy.integrate.solve_ivp(lambda t, y: y, (0.0, 0.0), [0.0]))


@dataclass
class _InitialValueProblem:
    """The arguments of a call of solve_ivp."""

    fun: Function
    jac: Any
    y0: Array
    t0: Array
    end: Array
    options: dict[str, Any]

    def __post_init__(self) -> None:
        self.y0 = np.copy(self.y0)
        self._steps = np.zeros(0)

    def at(self, t: Array | None) -> tuple[Array, dict[str, object]]:
        """A column for each of these times, or for the end; and the rest of SciPy's result."""
        captures, jac, options = Captures(), self.jac, self.options
        given = None
        if callable(jac) or holds_nodes(jac):
            given = Callback(jac if callable(jac) else lambda t, y: jac, captures, timed=True)

        def integrate(
            rates: Field, y0: Array, t0: Array, times: Array, captured: Numbers
        ) -> Outcome:
            slopes = (lambda t, y: given(t, y, *captured)) if given else jac
            # The end of the span comes last, and t_eval may have it too.
            points = None if t is None else times[: -1 if times[-2] == times[-1] else None]
            found = scipy.integrate.solve_ivp(
                rates,
                (t0, times[-1]),
                y0,
                t_eval=points,
                **options,
                **({} if jac is None else {"jac": slopes}),
            )
            if not found.success:
                raise failure("solve_ivp", found.message)
            self._steps, rows = found.pop("t"), np.transpose(found.pop("y"))
            if t0 == times[-1]:  # SciPy then gives no point of t_eval
                rows = np.tile(y0, (len(times), 1))
            return Outcome(np.concatenate([rows[: len(times) - 1], rows[-1:]]), dict(found))

        step, band = (
            options.get("max_step", np.inf),
            _band(options.get("lband"), options.get("uband")),
        )
        tolerances = options.get("rtol", 1e-3), options.get("atol", 1e-6)
        settings = Settings(*tolerances, step if step < np.inf else 0.0, (), band)
        system = System("solve_ivp", _right_side(self.fun, captures), integrate, settings)
        times = np.hstack([self.end] if t is None else [t, self.end])
        rows, report = system.first(captures, self.y0, self.t0, times)
        return (rows if t is None else rows[:-1]).T, report

    def at_its_steps(self) -> tuple[Array, Array, dict[str, object]]:
        """The times that the solver chooses, which count as constants, and the states there."""
        self.at(None)
        t = np.hstack([self.t0, self._steps[1:-1], self.end])
        return t, *self.at(t)

    def dense(self, t: Array) -> Array:
        """The states at any times inside the span, by another solve."""
        t = doubles(t)
        times = np.atleast_1d(t)
        order = np.argsort(times if self.end > self.t0 else -times)
        y = np.take(self.at(np.take(times, order))[0], np.argsort(order), 1)
        return y if t.ndim else y[:, 0]


class _SolverPoints(NDArrayOperatorsMixin):
    """`t` or `y` in a trace, with no t_eval. A program knows the last point, but not how many."""

    def __init__(
        self, problem: _InitialValueProblem, part: int, last: Array, rows: int | EllipsisType = ...
    ) -> None:
        self._problem, self._part, self._last, self._rows = problem, part, last, rows

    @functools.cached_property
    def _whole(self) -> Any:
        if (trace := current().trace) is not None:
            trace.give_up("it reads the steps that solve_ivp chose, which vary. Pass t_eval")
        return self._problem.at_its_steps()[:2][self._part][self._rows]

    def __getitem__(self, key: Any) -> object:
        parts = key if isinstance(key, tuple) else (key,)
        reaches_time = len(parts) == self._last.ndim + 1 or parts[0] is ...
        if reaches_time and type(parts[-1]) is int and parts[-1] == -1:
            return self._last[parts[:-1]] if self._last.ndim else self._last
        if type(key) is int and self._last.ndim:
            return _SolverPoints(self._problem, self._part, self._last[key], key)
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
