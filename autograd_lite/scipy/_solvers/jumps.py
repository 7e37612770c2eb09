"""Refusing a solve across a jump that moves, which the derivative of the callback cannot see.

A *switch* is a step with no slope, such as a comparison, of something that varies. Where one flips
between two of a solver's points, bisection finds the place. A kink there is harmless.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...core.support.hints import Array, Operation
from ...tracing.tape import Stale
from .branches import ROUNDINGS, Branch, Numbers
from .callbacks import Callback

# Steps with float results that are level in places, and how to tell the places apart.
_LEVELS = (*ROUNDINGS, "sign", "tie_share")
_PIECES: dict[str, Operation] = {
    "remainder": np.floor_divide,
    "fmod": lambda x, y: np.trunc(x / y),
    "fraction": np.trunc,
    "heaviside": lambda x, middle: np.sign(x),
    "copysign": lambda x, y: np.signbit(y),
    "arctan2": lambda y, x: np.signbit(y) & (x < 0),
}
_NO_SWITCH = ("isfinite", "isnan", "isinf", "guard")
_MOST_FLIPS = 64  # between two points


class Switches:
    """Those of a callback whose inputs at the positions `moving` vary."""

    def __init__(self, callback: Callback, moving: Sequence[int]) -> None:
        self.callback, self.moving = callback, moving
        self._slots: dict[Branch, list[int]] = {}

    def exist(self) -> bool:
        """Whether any could have flipped."""
        return self.callback.fleeting or any(map(self._of, self.callback.paths))

    def _of(self, path: Branch) -> list[int]:
        if path not in self._slots:
            varying, found = {i for i in self.moving if i < path.tape.input_count}, []
            for slot, step in path.steps:
                name = step.primitive.name if step.primitive else ""
                if varying.isdisjoint(step.operands) or name in (*_NO_SWITCH, "stop_gradient"):
                    continue
                level = step.dtype.kind != "f" or name in _LEVELS
                found += [slot] * (level or name in _PIECES)
                varying.update([] if level else [slot])
            self._slots[path] = found
        return self._slots[path]

    def _read(self, path: Branch) -> list[int]:
        switches = self._of(path)
        return [path.result, *switches, *(i for x in switches for i in path.tape.steps[x].operands)]

    def _look(self, point: Numbers, captured: Numbers) -> tuple[bytes, Array]:
        """How the switches stand at a point, and the callback's result."""
        path, found = self.callback.steps_at([*point, *captured], self._read)
        values = dict(zip(self._read(path), found, strict=True))
        states = []
        for slot in self._of(path):
            step = path.tape.steps[slot]
            piece = _PIECES.get(step.primitive.name if step.primitive else "")
            states.append(piece(*(values[i] for i in step.operands)) if piece else values[slot])
        return b"".join((np.asarray(x) + 0.0).tobytes() for x in states), values[path.result]

    @np.errstate(all="ignore")
    def refuse_jumps(self, points: list[Numbers], captured: Numbers, what: str) -> None:
        """`points` are the solver's, in order. `what` is their first variable: 't' or 'x'."""
        seen = [self._look(point, captured) for point in points]
        scale = np.max([np.where(np.isfinite(y), abs(y), 0.0) for _, y in seen], axis=0)
        for (a, (state, y)), (b, (last, z)) in itertools.pairwise(zip(points, seen, strict=True)):
            noise = 1e-9 * scale + 1e-5 * abs(z - y)
            for _ in range(_MOST_FLIPS):
                if state == last:
                    break
                before, a = self._flip(a, b, state, captured)
                state, after = self._look(a, captured)
                gap = abs(after - self._look(before, captured)[1])
                gap = np.where(gap > noise, gap, np.inf)
                if np.any(gap < np.inf) and any(self._moves(x, captured, gap) for x in (before, a)):
                    raise _refusal(what, float(a[0]))

    def _flip(
        self, a: Numbers, b: Numbers, state: bytes, captured: Numbers
    ) -> tuple[Numbers, Numbers]:
        """Neighbouring points between `a` and `b`, of which only the first has this state."""
        for _ in range(52):
            middle = [x + (y - x) / 2 for x, y in zip(a, b, strict=True)]
            a, b = (middle, b) if self._look(middle, captured)[0] == state else (a, middle)
        return a, b

    def _moves(self, point: Numbers, captured: Numbers, gap: Array) -> bool:
        """Whether a nudge of what varies takes this point across the jump beside it."""
        inputs = [*point, *captured]
        here = self.callback(*inputs)
        for sign in (1, -1):
            nudged = list(inputs)
            for i in self.moving:
                weights = 2 + np.sin(7.0 * i + np.arange(np.size(inputs[i]))).reshape(
                    np.shape(inputs[i])
                )
                size = np.where(inputs[i] == 0, 1e-12, 1e-8 * abs(inputs[i]))
                nudged[i] = inputs[i] + sign * weights * size
            try:
                if np.any(abs(self.callback(*nudged) - here) > gap / 2):
                    return True
            except Stale:  # it took a branch that is not known
                return True
        return False


def _refusal(variable: str, place: float) -> ValueError:
    return ValueError(
        f"The callback, or at a higher order its slope, jumps at {variable} = {place:.6g}, which "
        "moves with the state or a parameter. A derivative across that would be wrong. Split the "
        "solve there into two calls, whose shared limit may be a node; or make the jump smooth."
    )
