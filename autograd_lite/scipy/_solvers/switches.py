"""Finding a callback's jumps, kinks and narrow features, which a solver could step over.

Such a feature lies where a *switch* flips. A switch is a comparison, a rounding, or the sign of a
number that goes into a nonlinear step. Bisection finds where one flips between two points.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.support.hints import Array, Operation
from ...core.support.messages import NoSolution
from ...tracing.tape import Stale, Step, Tape
from .branches import Branch, Numbers
from .callbacks import Callback, Derived

# Steps whose float results are piecewise constant.
_LEVELS = {
    *("floor", "ceil", "rint", "trunc", "round", "python_round", "floor_divide"),
    *("sign", "heaviside", "tie_share"),
}
# Piecewise smooth steps, each with a function that tells which piece applies.
_PIECES: dict[str, Operation] = {
    "remainder": np.floor_divide,
    "fmod": lambda x, y: np.trunc(x / y),
    "fraction": np.trunc,
    "maximum": np.greater,
    "minimum": np.greater,
    "isclose": lambda x, y, rtol, atol: np.sign(x - y) * (2 - np.isclose(x, y, rtol, atol)),
}
# A sine can cross a threshold twice between two points, but not within a quarter of its period.
_WAVES = dict.fromkeys(["sin", "cos"], lambda x: np.floor(x / (np.pi / 2)))
_WITHOUT_FEATURES = {
    *("add", "subtract", "multiply", "negative", "positive", "square", "sin", "cos"),
    *("astype", "where", "stop_gradient", "plain_time"),
}
# Steps whose features have such wide flanks that a solver cannot step over them unawares.
_BROAD = {"divide", "sqrt", "log", "hypot", "norm"}
_TESTS_FOR_NAN = {"isfinite", "isnan", "isinf"}
_LINEAR = {"add", "subtract", "negative", "positive", "astype", "index", "sum"}
# Steps that flip where their two operands are equal, and those that flip where the first is 0.
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "isclose"}
_AT_ZERO = {"absolute", "fabs", "relu", "sign", "signbit", "heaviside"}
_MOST_FLIPS, _MOST_SUBDIVISIONS = 1000, 200  # between two points
LIMIT_THE_STEP = (
    "Pass a max_step (odeint's hmax) that is shorter than any window, give quad `points` inside "
    "the windows, or split the solve there."
)
_NUDGE = 1e-8  # relative
_WIDTHS = np.geomspace(64, 1.5, 20)  # as multiples of the nudge
_DEGREES = np.arange(9)
_CHEBYSHEV_POINTS = np.polynomial.chebyshev.chebpts2(len(_DEGREES))
_TO_COEFFICIENTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(_CHEBYSHEV_POINTS, 8))


class Flip(NamedTuple):
    """Two neighbouring points, between which a switch flips."""

    before: Numbers
    after: Numbers


class Switches:
    """The switches of a callback that depend on its inputs at the positions `varying`."""

    def __init__(self, callback: Callback, varying: Collection[int]) -> None:
        self.callback, self.varying = callback, varying
        self._states = Derived(self._traced_state, callback, tuple(varying))
        self._margins = Derived(self._traced_margins, callback, tuple(varying))
        self._slots: dict[Branch, _Slots] = {}

    def exist(self) -> bool:
        """Whether any switch could flip."""
        callback, timed = self.callback, self.callback.by_time.values()
        if callback.retraces and not timed:
            return True
        # A branch may hide other switches. The first guard of a plain time is not a branch.
        guarded = [*(x.tape.guards for x in callback.paths), *(x.tape.guards[1:] for x in timed)]
        return any(guarded) or any(map(self._read, [*callback.paths, *timed]))

    def may_miss(self) -> bool:
        """Whether a narrow feature could lie between two points at which all switches agree."""
        return self.callback.retraces or any(self._of(x).is_sharp for x in self.callback.paths)

    def state(self, inputs: Numbers) -> bytes:
        """The positions of all the switches at these inputs."""
        return self._states.at(inputs).tobytes()

    @np.errstate(all="ignore")
    def flips(self, points: Iterable[Numbers], captured: Numbers, every: bool = True) -> list[Flip]:
        """The flips between each point and the next. With `every`, too many are an error."""
        if not self.exist():
            return []
        seen = [(point, self.state([*point, *captured])) for point in points]
        if self.varying == [0]:  # the points lie on a line, so one search can cover several
            runs = (list(run) for _, run in itertools.groupby(seen, lambda x: x[1]))
            seen = [x for run in runs for x in (*run[:-1:8], run[-1])]
        found = []
        for (a, state), (b, last) in itertools.pairwise(seen):
            for _ in range(_MOST_FLIPS):
                flip = None if state == last else self._bisect(a, b, state, captured)
                while inside := self._inside_window(a, flip.before if flip else b, state, captured):
                    flip = self._bisect(a, inside, state, captured)
                if flip is None:
                    break
                found.append(flip)
                a, state = flip.after, self.state([*flip.after, *captured])
            else:
                if every:
                    raise NoSolution(
                        f"A solver's callback switches over {_MOST_FLIPS} times within one step, "
                        f"near {a[0]:.6g}, so its derivative cannot be trusted. {LIMIT_THE_STEP}"
                    )
        return found

    def explore(self, points: list[Numbers], captured: Numbers) -> None:
        """Take every branch between these points, so that `captured` gains the nodes they use."""
        count = None
        while count != len(captured):
            count = len(captured)
            with contextlib.suppress(Stale):
                self.flips(points, captured, every=False)

    def _bisect(self, a: Numbers, b: Numbers, state: bytes, captured: Numbers) -> Flip:
        for _ in range(52):
            middle = _between(a, b, 0.5)
            a, b = (middle, b) if self.state([*middle, *captured]) == state else (a, middle)
        return Flip(a, b)

    def _inside_window(
        self, a: Numbers, b: Numbers, state: bytes, captured: Numbers
    ) -> Numbers | None:
        """A point between `a` and `b` whose state differs from the one that they share.

        `t * t - 60 * t + 899 < 0` flips twice while none of its terms changes sign. So the margin
        of a comparison is interpolated by a Chebyshev series, and the interval is subdivided until
        that series shows the margin to keep its sign or to be monotonic.
        """
        paths = () if self.callback.retraces or a[0] == b[0] else self.callback.paths
        pending = [(a, b)] if any(self._of(path).curved for path in paths) else []
        for ends in itertools.islice(pending, _MOST_SUBDIVISIONS):
            points = [_between(*ends, (1 + x) / 2) for x in _CHEBYSHEV_POINTS[1:-1]]
            points = [ends[0], *points, ends[1]]
            rows = [self._margins.at([*point, *captured]) for point in points]
            if len(set(map(len, rows))) > 1 or _may_cross_twice(np.array(rows)):
                for point in points:
                    if self.state([*point, *captured]) != state:
                        return point
                pending += itertools.pairwise(points)
        return None

    @np.errstate(all="ignore")
    def move(self, inputs: Numbers, sizes: dict[int, Array]) -> bool:
        """Whether a switch flips here when the inputs that have `sizes` are nudged."""
        try:
            return self.exist() and len({*map(self.state, nudged(inputs, sizes))}) > 1
        except Stale:  # the nudge led into a branch that was never traced
            return True

    @np.errstate(all="ignore")
    def jump_moves(
        self,
        callback: Callback,
        flip: Flip,
        captured: Numbers,
        sizes: dict[int, Array],
        least: Array,
    ) -> bool:
        """Whether `callback` jumps here, at a place that depends on the inputs that have `sizes`.

        `least` is the smallest jump that matters, for each element of the result.
        """
        before, after = ([*side, *captured] for side in flip)
        # Beside a large time, the nudge of a small delay is lost in rounding. So it is widened,
        # but only if that moves this flip: a wide nudge could saturate any small parameter.
        wider = {i: np.maximum(abs(x), 1e-5 * abs(before[0])) for i, x in sizes.items()}
        try:
            pairs = [
                (before, after),
                *zip(nudged(before, wider), nudged(after, wider), strict=True),
            ]
            is_moved = len({self._differences(*pair) for pair in pairs}) > 1
            tried = [sizes, wider] if is_moved else [sizes]
            return any(_is_jump(callback, x, y, least) for y in tried for x in (before, after))
        except Stale:  # no tape covers the nudged parameters, so any jump here counts
            ends = enumerate(zip(*flip, strict=True))
            free = {i: sizes.get(i, abs(x) + 1e9 * abs(y - x)) for i, (x, y) in ends}
            return flip.before is flip.after or _is_jump(callback, before, free, least)

    def _differences(self, a: Numbers, b: Numbers) -> int:
        """How many switches differ between these inputs."""
        return sum(x != y for x, y in itertools.zip_longest(*map(self._states.at, (a, b))))

    def _of(self, path: Branch) -> _Slots:
        if path not in self._slots:
            inputs = range(path.tape.input_count)  # where the time is plain, any step may vary
            varying = {i for i in inputs if i in self.varying or self.callback.retraces}
            self._slots[path] = _find_switches(path, varying)
        return self._slots[path]

    def _read(self, path: Branch) -> list[int]:
        levels, signs, curved, _ = self._of(path)
        operands = (i for x in levels + curved for i in path.tape.steps[x].operands)
        return [*levels, *signs, *operands]

    def _values(self, inputs: Sequence[Array]) -> tuple[list[Step], _Slots, dict[int, Array]]:
        path, found = self.callback.steps_at(inputs, self._read)
        return path.tape.steps, self._of(path), dict(zip(self._read(path), found, strict=True))

    def _traced_state(self, *inputs: Array) -> Array:
        steps, slots, values = self._values(inputs)
        states = [np.less(values[slot], 0.0) for slot in slots.signs]
        for slot in slots.levels:
            piece = (_PIECES | _WAVES).get(_name(steps[slot]))
            states.append(piece(*map(values.get, steps[slot].operands)) if piece else values[slot])
        return _flattened(states)

    def _traced_margins(self, *inputs: Array) -> Array:
        """The size of the largest term, and then each curved switch's distance from flipping."""
        steps, slots, values = self._values(inputs)
        margins = [np.max(abs(_flattened([values[slot] for slot in slots.signs])))]
        for slot in slots.curved:
            x, *others = (values[i] + 0.0 for i in steps[slot].operands)
            margins.append(x - others[0] if _name(steps[slot]) in _COMPARISONS else x)
        return _flattened(margins)


class _Slots(NamedTuple):
    """The positions of the switches on a tape."""

    levels: list[int]  # steps that are piecewise constant, or that are made of pieces
    signs: list[int]  # steps whose signs are switches
    curved: list[int]  # comparisons and kinks whose operands are nonlinear
    is_sharp: bool  # whether a step can make a narrow feature from an operand that is not monotonic


def _find_switches(path: Branch, varying: set[int]) -> _Slots:
    levels, curved, nonlinear = [], [], set[int]()
    is_sharp, of_state = False, 0 not in varying  # the state itself need not be monotonic in time
    for slot, step in path.steps:
        name, count = _name(step), sum(i in varying for i in step.operands)
        is_curved = not nonlinear.isdisjoint(step.operands)
        if count and name != "guard":
            is_level = step.dtype.kind != "f" or name in _LEVELS
            levels += [slot] * (is_level or name in _PIECES)
            curved += [slot] * (is_curved and name in _COMPARISONS | _AT_ZERO)
            if is_curved or (of_state and slot in levels[-1:]):
                is_sharp |= _can_be_sharp(step, path.tape)
            if not is_level:
                varying.add(slot)
                if is_curved or not (name in _LINEAR or (name == "multiply" and count == 1)):
                    nonlinear.add(slot)
    # `(t - 30)**2 < 1` can flip twice between two points, but then `t - 30` flips once.
    compared = {i for i in levels if _name(path.tape.steps[i]) not in _TESTS_FOR_NAN}
    for slot, step in reversed(path.steps):
        if slot in compared:
            compared.update(step.operands if _name(step) != "index" else ())
            levels += [slot] * (slot in varying and _name(step) in _WAVES)
    signs = compared - set(levels)
    for slot, step in reversed(path.steps):
        if slot in signs and _name(step) != "index":
            signs.update(step.operands)
        elif slot in varying:
            signs.update(_nonlinear_operands(step, path.tape))
    return _Slots(levels, sorted(signs & varying), curved, is_sharp)


def _between(a: Numbers, b: Numbers, fraction: float) -> Numbers:
    return [x + (y - x) * fraction for x, y in zip(a, b, strict=True)]


def _flattened(arrays: list[Array]) -> Array:
    return np.concatenate([np.ravel(x + 0.0) for x in arrays or [np.zeros(1)]])


def _may_cross_twice(rows: np.ndarray) -> bool:
    """Whether a margin that has these values at the Chebyshev points could have two zeros."""
    series = abs(_TO_COEFFICIENTS @ rows[:, 1:])
    rounding = 1e-14 * np.max(rows[:, 0])
    may_vanish = 2 * np.sum(series[1:], 0) > series[0]
    may_turn = 2 * _DEGREES[2:] ** 2 @ np.maximum(series[2:] - rounding, 0) > series[1]
    return bool(np.any(may_vanish & may_turn))


def _name(step: Step) -> str:
    return step.primitive.name if step.primitive else ""


def _nonlinear_operands(step: Step, tape: Tape) -> Sequence[int]:
    if _name(step) == "divide":
        return step.operands[1:]
    exponent = tape.constants.get(step.operands[-1]) if _name(step) == "power" else None
    is_product = exponent is not None and np.all(np.isin(exponent, range(10)))
    is_linear = step.primitive and step.primitive.algebra
    return () if is_product or is_linear or _name(step) in _WITHOUT_FEATURES else step.operands


def _can_be_sharp(step: Step, tape: Tape) -> bool:
    if _name(step) == "power":
        return not np.all(abs(tape.constants.get(step.operands[1], np.inf)) < 10)
    return _name(step) not in _BROAD | _TESTS_FOR_NAN and bool(_nonlinear_operands(step, tape))


def nudged(inputs: Numbers, sizes: dict[int, Array], by: float = _NUDGE) -> Iterator[Numbers]:
    """The inputs moved slightly up, and then down. Each element moves by a different fraction."""
    steps = {
        i: by * _weights(i, np.shape(x)) * (abs(x) + 1e-4 * (x == 0)) for i, x in sizes.items()
    }
    for sign in (1.0, -1.0):
        yield [x + sign * steps[i] if i in steps else x for i, x in enumerate(inputs)]


@functools.lru_cache(64)
def _weights(position: int, shape: tuple[int, ...]) -> Array:
    return 2 + np.sin(7.0 * position + np.arange(math.prod(shape))).reshape(shape)


def _is_jump(callback: Callback, inputs: Numbers, sizes: dict[int, Array], least: Array) -> bool:
    """Whether nudges of many widths all change the result by the same amount, as a jump does."""

    def change(width: float) -> Array:
        return np.subtract(*map(callback.at, nudged(inputs, sizes, width * _NUDGE)))

    near, far = change(1.0), change(_WIDTHS[0])
    slope = (far - near) / (_WIDTHS[0] - 1)
    step = near - slope
    is_level = abs(near) > least  # a pole passes too
    is_step = abs(step) > np.maximum(least, 1e-4 * abs(near))  # even beside a steep slope
    for width in _WIDTHS:
        found = far if width == _WIDTHS[0] else change(width)
        is_level &= (found / near > 0) & (found / near < 2)
        is_step &= abs(found - step - slope * width) < abs(step) / 10
        if not np.any(is_level | is_step):
            return False
    return True


def largest(rows: Sequence[Array] | Array) -> Array:
    """The largest finite absolute value in each column."""
    return np.max(np.abs(rows), axis=0, where=np.isfinite(rows), initial=0.0)


def moving_jump(variable: str, place: float, remedy: str) -> ValueError:
    """The error for a jump whose place varies, since the callback's derivative cannot show that."""
    return ValueError(
        f"The callback, or at a higher order its derivative, jumps at {variable} = {place:.6g}. "
        "That place moves with the state or a parameter, or may do so unseen if the callback needs "
        f"plain numbers. A derivative across it would then be wrong. {remedy}"
    )
