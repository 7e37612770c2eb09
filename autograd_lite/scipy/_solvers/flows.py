"""The solution of an ODE as an operation. Its derivatives solve the forward sensitivity equations.

Those are an ODE too, which is how every order is reached. They are stable where the system is,
stiff or not, which integrating backward in time is not.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.integrate

from ...core.support.hints import Array
from ...ops.declaring import batch_of
from ...transforms.jacobians import jacobian
from .branches import Numbers
from .callbacks import Callback
from .jumps import Switches
from .operation import Outcome, Solve, Wanted, by_operand, failure, magnitudes, shifted

MAX_BAND = (
    50_000_000  # elements of the sensitivity equations' banded Jacobian, or of their solution
)
DEFAULT_TOLERANCE = 1.49012e-8  # odeint's
_TIGHTEST = 1e-13  # relative tolerance that LSODA can meet
_MOST_STEPS = 100_000  # between two output times

Field = Callable[[Array, Array], Array]  # of (t, y)
# (right side, y0, t0, times, captured numbers) -> a row for each time
Integrator = Callable[[Field, Array, Array, Array, Numbers], Outcome]


class Settings(NamedTuple):
    """What the user asked of the solver, as far as it bears on the sensitivities."""

    rtol: Array | float
    atol: Array | float
    max_step: float = 0.0  # no limit
    critical: tuple[float, ...] = ()
    band: tuple[int, int] | None = None  # of the Jacobian: below and above the diagonal


class Flow(Solve):
    """Its own operands are (y0, t0, times). `rates(t, y, *captured)` is the right side."""

    def __init__(self, name: str, rates: Callback) -> None:
        super().__init__(name, own=3)
        self.rates = rates

    def start(self, y0: Array, t0: Array, *captured: Array) -> Array:
        """The state at t0, for numbers or nodes."""
        return y0

    def shares(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        operands, times = [*own, *captured], own[2]
        inner = (*wanted[:2], False, *wanted[3:])
        found: list[Array | None] = [None] * len(operands)
        if any(np.size(x) for x, chosen in zip(operands, inner, strict=True) if chosen):
            count, size = out.shape
            slopes = self.derived(inner, Sensitivities)(*operands)[:, size:].reshape(
                count, -1, size
            )
            flat = g.reshape(*batch_of(g, out), -1)
            found = by_operand(flat @ slopes.mT.reshape(count * size, -1), operands, inner)
        if wanted[2]:
            speeds = [self.rates.on_nodes(t, y, *captured) for t, y in zip(times, out, strict=True)]
            found[2] = np.sum(g * np.stack(speeds), -1)
        return found


class System(Flow):
    """The user's ODE, solved as they asked."""

    def __init__(
        self, name: str, rates: Callback, integrator: Integrator, settings: Settings
    ) -> None:
        super().__init__(name, rates)
        self.integrator, self.settings = integrator, settings
        self.slopes = Callback(jacobian(rates.on_nodes, 1, check=False), source=rates)

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        rates, (y0, t0, times) = self.rates.at, own
        rates([t0, y0, *captured])  # a span of no length would never show what it captures
        outcome = self.integrator(lambda t, y: rates([t, y, *captured]), y0, t0, times, captured)
        if not np.isfinite(outcome.solution).all():
            raise failure(self.name, "the solution is not finite")
        return outcome

    def visited(self, own: Numbers, captured: Numbers) -> list[float]:
        """The times at which the solver looks at the right side."""
        times: list[float] = []

        def rates(t: Array, y: Array) -> Array:
            times.append(float(t))
            return self.rates(t, y, *captured)

        self.integrator(rates, own[0], own[1], own[2], captured)
        return times


class Sensitivities(Flow):
    """Its state is that of `parent`, then that state's slope by each element that is `wanted`."""

    def __init__(self, parent: Flow, wanted: Wanted) -> None:
        super().__init__(parent.name, Callback(self._rates, source=parent.rates))
        self.parent, self.wanted = parent, wanted
        self.system: System = parent if isinstance(parent, System) else vars(parent)["system"]
        self._start = Callback(self._initial_state, source=parent.rates)
        self._columns = 0

    def start(self, y0: Array, t0: Array, *captured: Array) -> Array:
        return self._start.on_nodes(y0, t0, *captured)

    def _initial_state(self, *operands: Array) -> Array:
        wanted = (*self.wanted[:2], *self.wanted[3:])

        def moved(steps: Array) -> Array:
            y0, t0, *captured = shifted(operands, wanted, steps)
            return self.parent.start(y0, t0, *captured)

        slopes, state = (
            jacobian(moved, check=False)(np.zeros(self._columns)).T,
            self.parent.start(*operands),
        )
        if wanted[1]:  # to start later is to be behind by the speed
            column = np.arange(self._columns) == wanted[0] * operands[0].size
            slopes = slopes - np.outer(
                column, self.parent.rates.on_nodes(operands[1], state, *operands[2:])
            )
        return np.concatenate([state, slopes.ravel()])

    def _rates(self, t: Array, state: Array, *captured: Array) -> Array:
        rows, wanted = state.reshape(1 + self._columns, -1), self.wanted[3:]
        own = self._columns - sum(
            np.size(x) for x, chosen in zip(captured, wanted, strict=True) if chosen
        )

        def moved(steps: Array) -> Array:
            y = rows[0] + steps @ rows[1:]
            return self.parent.rates.on_nodes(t, y, *shifted(captured, wanted, steps[own:]))

        slopes = jacobian(moved, check=False)(np.zeros(self._columns)).T
        return np.concatenate([self.parent.rates.on_nodes(t, rows[0], *captured), slopes.ravel()])

    def _scales(self, operands: Numbers) -> np.ndarray:
        """For each copy of the system's state, by how much smaller it is expected to be."""
        inner = self.parent._scales(operands) if isinstance(self.parent, Sensitivities) else [1.0]
        return np.outer([1.0, *magnitudes(operands, self.wanted)], inner).ravel()

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        (y0, t0, times), settings = own, self.system.settings
        solution, scales = (
            self.system.outcome(own + captured).solution,
            self._scales(own + captured),
        )
        self._columns = len(magnitudes(own + captured, self.wanted))
        band = settings.band or (y0.size - 1, y0.size - 1)
        _check_size(self.name, y0.size, len(scales), max(2 * sum(band) + 1, len(times)))

        asked = max(float(np.min(settings.rtol)), _TIGHTEST)
        rtol = min(asked, DEFAULT_TOLERANCE)
        atol = np.broadcast_to(settings.atol, y0.shape) * (rtol / asked)
        # A slope may be 0 through cancellation, and then its rounding errors must not count.
        floor = np.maximum(atol, 1e-3 * rtol * np.max(abs(solution), 0, initial=1e-100))
        tolerances = rtol, np.concatenate([atol, np.ravel(floor / scales[1:, None])])
        rates, slopes, start = self.rates.at, self.system.slopes, self._start(y0, t0, *captured)

        def solve(field: Field, critical: list[float]) -> np.ndarray:
            def blocks(t: Array, state: Array) -> Array:
                return np.tile(_banded(slopes(t, state[: y0.size], *captured), band), len(scales))

            span = float(t0), times, [*settings.critical, *critical], settings.max_step
            return _lsoda(self.name, field, blocks, band, start, *span, tolerances)

        critical: list[float] = []
        found = solve(lambda t, state: rates([t, state, *captured]), critical)
        error = abs(found[:, : y0.size] - solution)
        if np.any(error > 1e-3 * np.max(abs(solution), 0) + 100 * np.asarray(settings.atol)):
            critical = self.system.visited(own, captured)  # one of the two stepped over a pulse
            found = solve(lambda t, state: rates([t, state, *captured]), critical)
        self._refuse_jumps(lambda field: solve(field, critical), captured)
        return Outcome(found)

    def _refuse_jumps(self, solve: Callable[[Field], object], captured: Numbers) -> None:
        moving = [1, *(i + 2 for i, chosen in enumerate(self.wanted[3:]) if chosen)]
        switches = Switches(self.parent.rates, moving)
        if not switches.exist():
            return
        points = []

        def noted(t: Array, state: Array) -> Array:
            points.append([t, state[: len(state) // (1 + self._columns)].copy()])
            return self.rates(t, state, *captured)

        solve(noted)
        switches.refuse_jumps(sorted(points, key=lambda point: float(point[0])), captured, "t")


def _check_size(name: str, states: int, copies: int, width: int) -> None:
    if states * copies * width > MAX_BAND:
        raise ValueError(
            f"This derivative of {name} solves {copies:,} copies of {states:,} equations, one for "
            f"each number that varies. That needs {states * copies * width:,} elements, past the "
            f"limit of {MAX_BAND:,}. Pass the few parameters themselves, and build any large array "
            "from them inside the callback; or write the time steps as a loop."
        )


def _banded(matrix: np.ndarray, band: tuple[int, int]) -> np.ndarray:
    """The diagonals as rows, as LSODA takes them."""
    size = len(matrix)
    rows = np.arange(size) + np.arange(-band[1], band[0] + 1)[:, None]
    entries = matrix[np.clip(rows, 0, size - 1), np.arange(size)]
    return np.where((rows >= 0) & (rows < size) & np.isfinite(entries), entries, 0.0)


def _lsoda(
    name: str,
    rates: Field,
    blocks: Field,
    band: tuple[int, int],
    start: Array,
    t0: float,
    times: Array,
    critical: list[float],
    max_step: float,
    tolerances: tuple[float, np.ndarray],
) -> np.ndarray:
    """The states at `times`. No step passes a `critical` time, nor the end."""
    sign = 1.0 if times[-1] >= t0 else -1.0  # odeint honours critical times only going forward
    first, last = sign * t0, sign * times[-1]
    stops = np.unique([last, *(sign * t for t in critical if first < sign * t < last)])
    grid = np.unique(np.concatenate([[first], sign * times, stops]))
    grid = grid[np.diff(grid, prepend=-np.inf) > 1e-14 * abs(grid)]  # LSODA cannot step so little
    if len(grid) == 1:
        return np.tile(start, (len(times), 1))

    def forward(field: Field) -> Field:
        return field if sign > 0 else lambda s, state: -field(-s, state)

    with warnings.catch_warnings(action="ignore", category=scipy.integrate.ODEintWarning):
        found, report = scipy.integrate.odeint(
            forward(rates),
            start,
            grid,
            Dfun=forward(blocks),
            full_output=True,
            ml=band[0],
            mu=band[1],
            rtol=tolerances[0],
            atol=tolerances[1],
            tcrit=np.unique(grid[np.searchsorted(grid, stops, "right") - 1]),
            hmax=max_step,
            mxstep=_MOST_STEPS,
            tfirst=True,
        )
    if not succeeded(report) or not np.isfinite(found).all():
        reason = "the right side's slope is not finite" if succeeded(report) else report["message"]
        raise failure(f"The derivative of {name}", reason)
    return found[np.searchsorted(grid, sign * times, "right") - 1]


def succeeded(report: dict[str, object]) -> bool:
    """From odeint's `full_output`, which says so only in words."""
    return str(report["message"]).startswith(("Integration successful", "Nothing was done"))
