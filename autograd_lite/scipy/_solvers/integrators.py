"""Integrating the sensitivity equations, so that no step passes a critical time."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate

from ...core.support.hints import Array
from .operation import failure

Field = Callable[[Array, Array], Array]  # of (t, y)

_MOST_STEPS, _MOST_RESTARTS = 4000, 25  # between two output times
_IN_LSODA = ContextVar("autograd_lite_in_lsoda", default=False)


class Problem(NamedTuple):
    """Several copies of a system. `block` is the Jacobian of one, which is enough for Newton."""

    name: str
    rates: Field
    block: Field
    band: tuple[int, int]  # of the block: below and above the diagonal
    start: np.ndarray
    t0: float
    max_step: float
    rtol: float
    atol: np.ndarray

    def reversed(self) -> Problem:
        """The same with time running the other way, since odeint's `tcrit` works only forward."""
        return self._replace(
            rates=lambda s, y: -self.rates(-s, y),
            block=lambda s, y: -self.block(-s, y),
            t0=-self.t0,
        )


class _Nested(BaseException):
    """A right side solves an ODE of its own."""


def leave_lsoda() -> None:
    """Call before any solve. LSODA cannot run inside itself, so an outer one switches to Radau."""
    if _IN_LSODA.get():
        raise _Nested


def integrate(problem: Problem, times: np.ndarray, critical: Sequence[float]) -> np.ndarray:
    """A row for each time. They may come in any order, and lie on either side of the start."""
    leave_lsoda()
    found, stops = np.tile(problem.start, (len(times), 1)), np.array(critical)
    for sign, onward in ((1, problem), (-1, problem.reversed())):
        if (ahead := sign * times > onward.t0).any():
            found[ahead] = _forward(onward, sign * times[ahead], sign * stops)
    if not np.isfinite(found).all():
        raise failure(problem.name, "the right side's derivative is not finite")
    return found


def _forward(problem: Problem, times: np.ndarray, critical: np.ndarray) -> np.ndarray:
    stops = np.append(critical[(critical > problem.t0) & (critical < times.max())], times.max())
    grid = np.unique(np.concatenate([[problem.t0], times, stops]))
    # LSODA cannot step between times that differ only by rounding, so the last of them is kept.
    grid = grid[np.diff(grid, append=np.inf) > 1e-14 * abs(grid)]
    stops = np.unique(grid[np.searchsorted(grid, stops)])
    if len(grid) == 1:
        return problem.start
    token = _IN_LSODA.set(True)
    try:
        return _by_lsoda(problem, grid, stops)[np.searchsorted(grid, times)]
    except _Nested:
        _IN_LSODA.set(False)
        return _by_radau(problem, grid, stops)[np.searchsorted(grid, times)]
    finally:
        _IN_LSODA.reset(token)


def _by_lsoda(problem: Problem, grid: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Solve, and restart when LSODA gives up at a jump or keeps tiny steps after one."""
    rows, t, state, failures = [problem.start], grid[0], problem.start, 0
    while True:
        ahead = np.append(t, grid[len(rows) :])
        first_step = 1e-14 * np.max(abs(grid)) if failures else 0.0
        found, report = _odeint(problem, state, ahead, stops[stops > t], first_step)
        if succeeded(report):
            return np.vstack([*rows, found[1:]])
        reached = int(np.argmin(report["tcur"] >= ahead[1:] - 1e-13 * abs(ahead[1:])))
        failures = 1 if reached else failures + 1
        if failures > _MOST_RESTARTS or not report["message"].startswith(("Repeated", "Excess w")):
            raise failure(problem.name, report["message"])
        rows += list(found[1 : reached + 1])
        t, state = report["tcur"][reached], found[reached + 1]


def _odeint(
    problem: Problem, start: np.ndarray, grid: np.ndarray, stops: np.ndarray, first_step: float
) -> tuple[np.ndarray, dict[str, Any]]:
    def diagonals(t: Array, y: Array) -> np.ndarray:
        block = problem.block(t, y)
        return np.tile(_banded(block, problem.band), len(y) // len(block))

    with warnings.catch_warnings(action="ignore", category=scipy.integrate.ODEintWarning):
        return scipy.integrate.odeint(
            problem.rates,
            start,
            grid,
            Dfun=diagonals,
            full_output=True,
            ml=problem.band[0],
            mu=problem.band[1],
            rtol=problem.rtol,
            atol=problem.atol,
            tcrit=stops,
            h0=first_step,
            hmax=problem.max_step if problem.max_step < np.inf else 0.0,
            mxstep=_MOST_STEPS,
            tfirst=True,
        )


def _by_radau(problem: Problem, grid: np.ndarray, stops: np.ndarray) -> np.ndarray:
    def jacobian(t: Array, y: Array) -> np.ndarray:
        block = problem.block(t, y)
        return np.kron(np.eye(len(y) // len(block)), block)

    rows, begin = [problem.start], grid[0]
    for end in stops[stops > begin]:
        found = scipy.integrate.solve_ivp(
            problem.rates,
            (begin, end),
            rows[-1],
            "Radau",
            grid[(grid > begin) & (grid <= end)],
            jac=jacobian,
            rtol=problem.rtol,
            atol=problem.atol,
            max_step=problem.max_step,
        )
        if not found.success:
            raise failure(problem.name, found.message)
        rows, begin = [*rows, *found.y.T], end
    return np.array(rows)


def _banded(matrix: np.ndarray, band: tuple[int, int]) -> np.ndarray:
    """The diagonals as rows, as LSODA takes them."""
    size = len(matrix)
    rows = np.arange(size) + np.arange(-band[1], band[0] + 1)[:, None]
    entries = matrix[np.clip(rows, 0, size - 1), np.arange(size)]
    return np.where((rows >= 0) & (rows < size) & np.isfinite(entries), entries, 0.0)


def succeeded(report: dict[str, object]) -> bool:
    """Whether odeint succeeded, which its `full_output` says only in words."""
    return str(report["message"]).startswith(("Integration successful", "Nothing was done"))
