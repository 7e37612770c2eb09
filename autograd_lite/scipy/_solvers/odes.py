"""`odeint`, and what it shares with `solve_ivp`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import scipy.integrate

from ...core.support.hints import Array
from ...mirroring import Function
from .._arguments import doubles, settings_of
from .branches import Numbers
from .captures import Captures, UsersCallback
from .flows import DEFAULT_TOLERANCE, Settings, System, noting_times
from .integrators import leave_lsoda, succeeded
from .operation import Outcome, failure, solver


def vector(x: object, what: str) -> Array:
    """A float64 node or array with one axis."""
    x = np.atleast_1d(doubles(x))
    if x.ndim != 1:
        raise ValueError(f"{what} must be a number or a vector, but its shape is {x.shape}.")
    return x


def right_side(function: Function, captures: Captures) -> UsersCallback:
    """The user's function of (t, y), which gives a vector."""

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

    return UsersCallback(rates, captures, timed=True)


def finite(name: str, states: np.ndarray) -> np.ndarray:
    """The states, unless they have overflowed."""
    if not np.isfinite(states).all():
        raise failure(name, "the solution is not finite")
    return states


class _Odeint(System):
    def __init__(self, func: Function, Dfun: Function | None, options: dict[str, Any]) -> None:
        captures = Captures()
        rtol, atol = (
            DEFAULT_TOLERANCE if options.get(x) is None else options[x] for x in ("rtol", "atol")
        )
        band = options.get("ml"), options.get("mu")
        settings = Settings(rtol, atol, options.get("hmax") or np.inf, band)
        super().__init__("odeint", right_side(func, captures), settings)
        self.given = Dfun and UsersCallback(Dfun, captures, timed=True)
        self.options = options

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        leave_lsoda()
        (y0, t0, times, _), given = own, self.given
        field, visited = noting_times(self.rates, captured)
        with warnings.catch_warnings(action="ignore", category=scipy.integrate.ODEintWarning):
            found, report = scipy.integrate.odeint(
                field,
                y0,
                times,
                Dfun=given and (lambda t, y: given(t, y, *captured)),
                tfirst=True,
                **self.options | {"full_output": True},
            )
        if not succeeded(report):
            raise failure("odeint", report["message"])
        if not visited:  # over an empty span SciPy never calls it, so nothing was captured
            field(t0, y0)
        return Outcome(finite("odeint", found), self.options["full_output"] and report, visited)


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

    options = settings_of("odeint", options) | {"full_output": full_output or None}
    system, times = _Odeint(time_first(func), Dfun and time_first(Dfun), options), vector(t, "t")
    outcome = system.first(vector(y0, "y0"), times[0], times, 0.0)
    return (outcome.solution, outcome.report) if full_output else outcome.solution
