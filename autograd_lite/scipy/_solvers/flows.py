"""The solution of an ODE as an operation. Its derivatives solve the forward sensitivity equations.

Those are an ODE too, which gives every higher order. Unlike an integration backward in time, they
are stable wherever the system is. They stop at the solution's steps and switching times, and they
must reproduce that solution.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.support.hints import Array
from ...ops.declaring import batch_of
from ...transforms.jacobians import jacobian
from .branches import Numbers
from .callbacks import Callback, Derived
from .captures import UsersCallback
from .integrators import Field, Problem, integrate
from .operation import (
    Outcome,
    Solve,
    Wanted,
    by_operand,
    derivatives,
    elements,
    failure,
    magnitudes,
    refuse_hidden_window,
    shifted,
)
from .switches import Flip, Switches, largest, moving_jump

MAX_ELEMENTS = 50_000_000  # of the sensitivity equations' banded Jacobian, or of their solution
DEFAULT_TOLERANCE = 1.49012e-8  # odeint's
_TIGHTEST = 1e-13  # relative tolerance that LSODA can meet
_CALLS_PER_STOP = 3  # of the right side by SciPy's solve, whose calls crowd near any feature
_OWN = 4  # the number of a flow's own operands
_SPLIT = (
    "Split the solve there, with a right side for each part. For a time, let it end the first part "
    "and start the second. For a level, write `hit = lambda t, y: y[0] - level` and `hit.terminal "
    "= True`, pass `events=hit` to solve_ivp, and go on from `t_events[0][0]` and `y_events[0][0]`."
)


class Settings(NamedTuple):
    """The user's solver options that also apply to the sensitivities."""

    rtol: Array | float
    atol: Array | float
    max_step: float = np.inf
    band: tuple[int | None, int | None] = None, None  # of the Jacobian: below, above the diagonal


class Flow(Solve):
    """The states at some times. `rates(t, y, *captured)` is the right side.

    Its own operands are y0, t0, the times, and other solver inputs, which have no derivative.
    """

    system: System

    def __init__(self, name: str, rates: Callback) -> None:
        super().__init__(name, _OWN)
        self.rates = rates

    def start(self, y0: Array, t0: Array, *captured: Array) -> Array:
        """The state at t0, for numbers or nodes."""
        return y0

    def scales(self, operands: Numbers) -> np.ndarray:
        """For each copy of the system's state, the factor that divides its tolerance."""
        return np.ones(1)

    def gradients(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        operands, times = [*own, *captured], own[2]
        inner = (*wanted[:2], False, False, *wanted[_OWN:])
        found: list[Array | None] = [None] * len(operands)
        if not out.size:
            return found
        if elements(operands, inner):
            count, size = out.shape
            slopes = self.derived(inner, Sensitivities)(*operands)[:, size:]
            slopes = slopes.reshape(count, -1, size).mT.reshape(count * size, -1)
            found = by_operand(g.reshape(*batch_of(g, out), -1) @ slopes, operands, inner)
        if wanted[2]:
            speeds = [self.rates.on_nodes(t, y, *captured) for t, y in zip(times, out, strict=True)]
            found[2] = np.sum(g * np.stack(speeds), -1)
        return found


class System(Flow):
    """The user's ODE, solved as they asked. An outcome's `details` are the times of its calls."""

    rates: UsersCallback
    is_ode = True
    allowance = 300  # its solution may differ from an accurate one by this many times rtol

    def __init__(self, name: str, rates: UsersCallback, settings: Settings) -> None:
        super().__init__(name, rates)
        self.system, self.settings, self.captures = self, settings, rates.captures
        self.slopes = Derived(self._jacobian, rates)
        self.time_switches, self.state_switches = Switches(rates, [0]), Switches(rates, [1])

    def probes(self, own: Numbers, outcome: Outcome) -> list[Numbers]:
        y0, t0, times, _ = own
        return probes_of(y0, t0, times, outcome.solution, outcome.details)

    def _jacobian(self, *inputs: Array) -> Array:
        return jacobian(self.rates.on_nodes, 1, check=False)(*inputs)


def _timeline(y0: Array, times: Sequence[float]) -> list[Numbers]:
    """The initial state at each of these times, in order."""
    return [[t, y0] for t in np.unique(times)]


def probes_of(y0: Array, t0: float, times: Array, states: Array, visited: Numbers) -> list[Numbers]:
    """The points (t, y) between which to look for branches: by time alone, then along the solve."""
    rows = zip([t0, *times], [y0, *states], strict=True)
    return _timeline(y0, [t0, *times, *_accepted(visited)]) + list(map(list, rows))


def noting_times(rates: Callback, captured: Numbers) -> tuple[Field, list[float]]:
    """The right side as SciPy calls it, and a list that gets the time of each call."""
    times: list[float] = []
    note, at = times.append, rates.at

    def field(t: Any, y: Array) -> Array:
        note(t)
        return at([t, y, *captured])

    return field, times


class Sensitivities(Flow):
    """Its state is that of `parent`, then its derivative by each `wanted` element."""

    def __init__(self, parent: Flow, wanted: Wanted) -> None:
        super().__init__(parent.name, Derived(self._rates, parent.rates, wanted))
        self.parent, self.wanted, self.system = parent, wanted, parent.system
        self._start = Derived(self._initial_state, parent.rates, wanted)
        self._parameters = [i for i, chosen in enumerate(wanted[_OWN:], 2) if chosen]
        self._switches = Switches(parent.rates, [1, *self._parameters])
        self._columns = 0

    def start(self, y0: Array, t0: Array, *captured: Array) -> Array:
        return self._start.on_nodes(y0, t0, *captured)

    def scales(self, operands: Numbers) -> np.ndarray:
        own = [1.0, *magnitudes(operands, self.wanted)]
        return np.outer(own, self.parent.scales(operands)).ravel()

    def _initial_state(self, *operands: Array) -> Array:
        wanted = self.wanted[:2] + self.wanted[_OWN:]
        state = self.parent.start(*operands)
        slopes = derivatives(self.parent.start, operands, wanted).T
        if wanted[1]:  # a later start delays the solution
            column = np.arange(self._columns) == wanted[0] * operands[0].size
            speed = self.parent.rates.on_nodes(operands[1], state, *operands[2:])
            slopes = slopes - np.outer(column, speed)
        return np.concatenate([state, slopes.ravel()])

    def _rates(self, t: Array, state: Array, *captured: Array) -> Array:
        rows, wanted = state.reshape(1 + self._columns, -1), self.wanted[_OWN:]
        own = self._columns - elements(captured, wanted)

        def moved(steps: Array) -> Array:
            y = rows[0] + steps @ rows[1:]
            return self.parent.rates.on_nodes(t, y, *shifted(captured, wanted, steps[own:]))

        slopes = jacobian(moved, check=False)(np.zeros(self._columns)).T
        return np.concatenate([self.parent.rates.on_nodes(t, rows[0], *captured), slopes.ravel()])

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        (y0, t0, times, _), outcome = own, self.system.outcome(own + captured)
        self._columns = elements(own + captured, self.wanted)
        problem = self._problem(own, captured, outcome.solution)
        critical, switching = [], []
        if self.system.rates.depends_on(0):
            critical = _accepted(outcome.details)
            points = _timeline(y0, [t0, *times, *critical])
            switching = [
                flip.after[0] for flip in self.system.time_switches.flips(points, captured)
            ]
        # More times than were asked for, to learn how large the states become.
        wider = np.concatenate([times, np.linspace(t0, times[np.argmax(abs(times - t0))], 17)])
        stops = critical[::_CALLS_PER_STOP]
        if self.system.time_switches.may_miss() or self.system.state_switches.may_miss():
            stops = outcome.details  # whatever one call of SciPy's met must be met again
        stops = [*stops, *_within_windows(switching, t0)]
        found = self._across_switches(problem, wider, stops, captured)
        self._check_agreement(found[:, : y0.size], outcome.solution, times, switching, critical)
        users, is_first_order = self.system.rates, self.parent is self.system
        is_unchecked = users.by_time and problem.max_step == np.inf and np.any(times != t0)
        if is_unchecked and is_first_order and (count := elements(captured, self.wanted[_OWN:])):
            sizes = np.max(largest(found).reshape(-1, y0.size), 1)
            sizes = np.append(sizes[0], sizes[-count:])
            refuse_hidden_window(self.name, users, captured, self.wanted[_OWN:], sizes)
        return Outcome(found[: len(times)])

    def _problem(self, own: Numbers, captured: Numbers, solution: np.ndarray) -> Problem:
        (y0, t0, times, _), settings = own, self.system.settings
        scales, (below, above) = self.scales(own + captured), settings.band
        band = (y0.size - 1,) * 2 if below is None and above is None else (below or 0, above or 0)
        _check_size(self.name, y0.size, len(scales), max(2 * sum(band) + 1, len(times)))

        asked = max(float(np.min(settings.rtol)), _TIGHTEST)
        rtol = min(asked, DEFAULT_TOLERANCE)
        atol = np.broadcast_to(settings.atol, y0.shape) * (rtol / asked)
        # A derivative may be 0 through cancellation, and then its rounding must not count.
        floor = np.maximum(atol, 1e-3 * rtol * np.max(abs(solution), 0, initial=1e-100))
        rates = self.rates.at
        return Problem(
            f"The derivative of {self.name}",
            lambda t, state: rates([t, state, *captured]),
            lambda t, state: self.system.slopes(t, state[: y0.size], *captured),
            band,
            self._start(y0, t0, *captured),
            float(t0),
            settings.max_step,
            rtol,
            np.concatenate([atol, np.ravel(floor / scales[1:, None])]),
        )

    def _across_switches(
        self, problem: Problem, times: Array, critical: list[float], captured: Numbers
    ) -> np.ndarray:
        """Solve, refuse a jump that moves, and solve again if a step passed a whole window."""
        if not self._switches.exist():
            return integrate(problem, times, critical)
        size, points = problem.start.size // (1 + self._columns), list[Numbers]()

        def noted(t: Array, state: Array) -> Array:
            points.append([t, state[:size].copy()])
            return problem.rates(t, state)

        try:
            found = integrate(problem._replace(rates=noted), times, critical)
        finally:  # if the solve failed, a jump is the more useful error
            points.sort(key=lambda point: point[0])
            flips = self._switches.flips(points, captured)
            self._refuse_jumps(flips, points, problem.atol[:size], captured)
        switching = [flip.after[0] for flip in flips]
        if _skipped(switching, [point[0] for point in points]):
            return integrate(problem, times, [*critical, *_within_windows(switching, problem.t0)])
        return found

    def _refuse_jumps(
        self, flips: list[Flip], points: list[Numbers], atol: Array, captured: Numbers
    ) -> None:
        if not flips:
            return
        span = points[-1][0] - points[0][0] or 1.0
        unresolved = np.minimum(atol, 1e-9 * largest([y for _, y in points]))
        parameters = {i: captured[i - 2] for i in self._parameters}
        for flip in flips:
            (t, y), (_, beside) = flip
            # A nudge must cross the flip, and any layer that is too thin for the solver.
            sizes = {1: np.max([10 * abs(y), 1e13 * abs(beside - y), 2e9 * unresolved], 0)}
            least = np.maximum(1e-9 * abs(y), unresolved) / span
            if self._switches.jump_moves(
                self.parent.rates, flip, captured, sizes | parameters, least
            ):
                raise moving_jump("t", t, _SPLIT)

    def _check_agreement(
        self, found: Array, solution: Array, times: Array, switching: list[float], steps: Numbers
    ) -> None:
        """Raise if SciPy's solution is so inaccurate that these are not its derivatives."""
        rtol, atol = np.max(self.system.settings.rtol), np.asarray(self.system.settings.atol)
        skipped = _skipped(switching, steps)
        relative = max(1e-5, 10 * rtol) if skipped else max(1e-3, self.system.allowance * rtol)
        wrong = abs(found[: len(times)] - solution) > relative * largest(found) + 1000 * atol
        if not wrong.any():
            return
        row, column = np.argwhere(wrong)[0]
        remedy = "Tighten rtol and atol, or limit the step with max_step (odeint's hmax)"
        if skipped:
            low, high = skipped[0]
            remedy = (
                f"It stepped over the window from t = {low:.6g} to {high:.6g}. Pass a max_step "
                "(odeint's hmax) that is shorter than any window, or split the solve there"
            )
        raise failure(
            self.name,
            f"at t = {times[row]:.6g} it gave y[{column}] = {solution[row, column]:.6g}, where a "
            f"more accurate solve gives {found[row, column]:.6g}. {remedy}",
        )


def _accepted(times: Sequence[float]) -> list[float]:
    """The times of a solver's calls, without those of the steps that it rejected."""
    sign = 1.0 if len(times) == 0 or times[-1] >= times[0] else -1.0
    onward = sign * np.array(times)
    return list(sign * np.unique(np.minimum.accumulate(onward[::-1])))


def _within_windows(switching: Sequence[float], t0: float) -> list[float]:
    """Times inside each window. A step that should end at an edge may fall short by rounding."""
    past = [t + np.copysign(1e-11 * max(abs(t), abs(t0)), t - t0) for t in switching]
    return past + [(a + b) / 2 for a, b in itertools.pairwise(switching)]  # a bump is 0 at its ends


def _skipped(switching: Sequence[float], steps: Sequence[float]) -> list[tuple[float, float]]:
    """The windows between switching times in which there is no step."""
    before = np.searchsorted(np.sort(steps), switching)
    is_empty = (np.diff(before) == 0) & (np.diff(switching) > 1e-12 * np.abs(switching[1:]))
    return list(itertools.compress(itertools.pairwise(switching), is_empty))


def _check_size(name: str, states: int, copies: int, width: int) -> None:
    if states * copies * width > MAX_ELEMENTS:
        raise ValueError(
            f"This derivative of {name} solves {copies:,} copies of {states:,} equations, one for "
            f"each number that varies. That needs {states * copies * width:,} elements, past the "
            f"limit of {MAX_ELEMENTS:,}. Pass the few parameters themselves, and build any large "
            "array from them inside the callback; or write the time steps as a loop."
        )
