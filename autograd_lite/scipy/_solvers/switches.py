"""Where a callback has a jump, a kink or a narrow feature, which a solver could step over.

However it is spelt, such a feature lies where a *switch* flips: a comparison or a rounding, or the
sign of something that goes into a nonlinear step. Bisection finds the place between two points.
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
from ...tracing.tape import Stale, Step, Tape
from .branches import Branch, Numbers
from .callbacks import Callback, Derived

# Steps with float results that are level in places.
_LEVELS = {
    *("floor", "ceil", "rint", "trunc", "round", "python_round", "floor_divide"),
    *("sign", "heaviside", "tie_share"),
}
# Steps that are made of pieces, and how to tell those apart.
_PIECES: dict[str, Operation] = {
    "remainder": np.floor_divide,
    "fmod": lambda x, y: np.trunc(x / y),
    "fraction": np.trunc,
    "maximum": np.greater,
    "minimum": np.greater,
    "isclose": lambda x, y, rtol, atol: np.sign(x - y) * (2 - np.isclose(x, y, rtol, atol)),
}
# A wave that is compared can cross its level twice between two points, but not in one quarter.
_WAVES = dict.fromkeys(["sin", "cos"], lambda x: np.floor(x / (np.pi / 2)))
_WITHOUT_FEATURES = {
    *("add", "subtract", "multiply", "negative", "positive", "square", "sin", "cos"),
    *("astype", "where", "stop_gradient", "plain_time"),
}
_TESTS_FOR_NAN = {"isfinite", "isnan", "isinf"}
_MOST_FLIPS = 1000  # between two points
_NUDGE = 1e-8
_WIDTHS = np.geomspace(64, 1.5, 20)  # as multiples of that


class Flip(NamedTuple):
    """Neighbouring points, between which a switch flips."""

    before: Numbers
    after: Numbers


class Switches:
    """Those of a callback that depend on its inputs at the positions `varying`."""

    def __init__(self, callback: Callback, varying: Collection[int]) -> None:
        self.callback, self.varying = callback, varying
        self._states = Derived(self._on_nodes, callback, tuple(varying))
        self._slots: dict[Branch, tuple[list[int], list[int]]] = {}

    def exist(self) -> bool:
        """Whether any could flip."""
        callback, timed = self.callback, self.callback.by_time.values()
        if callback.fleeting and not timed:
            return True
        # Behind a guard there may be others. That on a plain time is no branch.
        guarded = [*(x.tape.guards for x in callback.paths), *(x.tape.guards[1:] for x in timed)]
        return any(guarded) or any(map(self._read, [*callback.paths, *timed]))

    def state(self, inputs: Numbers) -> bytes:
        """How they stand."""
        return self._states.at(inputs).tobytes()

    @np.errstate(all="ignore")
    def flips(self, points: Iterable[Numbers], captured: Numbers) -> list[Flip]:
        """Those between each of these points and the next."""
        if not self.exist():
            return []
        seen = ((point, self.state([*point, *captured])) for point in points)
        found = []
        for (a, state), (b, last) in itertools.pairwise(seen):
            for _ in range(_MOST_FLIPS):
                if state == last:
                    break
                found.append(self._first_flip(a, b, state, captured))
                a = found[-1].after
                state = self.state([*a, *captured])
        return found

    def explore(self, points: list[Numbers], captured: Numbers) -> None:
        """Take the branches between these points, so that `captured` gains the nodes they use."""
        count = None
        while count != len(captured):
            count = len(captured)
            with contextlib.suppress(Stale):
                self.flips(points, captured)

    def _first_flip(self, a: Numbers, b: Numbers, state: bytes, captured: Numbers) -> Flip:
        for _ in range(52):
            middle = [x + (y - x) / 2 for x, y in zip(a, b, strict=True)]
            a, b = (middle, b) if self.state([*middle, *captured]) == state else (a, middle)
        return Flip(a, b)

    @np.errstate(all="ignore")
    def move(self, inputs: Numbers, sizes: dict[int, Array]) -> bool:
        """Whether one flips here if some inputs are nudged. `sizes` has theirs, by position."""
        try:
            return self.exist() and len({*map(self.state, nudged(inputs, sizes))}) > 1
        except Stale:  # it took a branch that is not known
            return True

    def _of(self, path: Branch) -> tuple[list[int], list[int]]:
        """The steps that are switches by their values or pieces, and those whose signs are."""
        if path not in self._slots:
            inputs = range(path.tape.input_count)  # where the time is plain, any step may vary
            varying = {i for i in inputs if i in self.varying or self.callback.fleeting}
            levels = []
            for slot, step in path.steps:
                if not varying.isdisjoint(step.operands) and _name(step) != "guard":
                    is_level = step.dtype.kind != "f" or _name(step) in _LEVELS
                    levels += [slot] * (is_level or _name(step) in _PIECES)
                    varying.update([] if is_level else [slot])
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
            self._slots[path] = levels, sorted(signs & varying)
        return self._slots[path]

    def _read(self, path: Branch) -> list[int]:
        levels, signs = self._of(path)
        return [*levels, *signs, *(i for x in levels for i in path.tape.steps[x].operands)]

    def _on_nodes(self, *inputs: Array) -> Array:
        path, found = self.callback.steps_at(inputs, self._read)
        values, (levels, signs) = dict(zip(self._read(path), found, strict=True)), self._of(path)
        states = [np.less(values[slot], 0.0) for slot in signs]
        for slot in levels:
            step = path.tape.steps[slot]
            piece = _PIECES.get(_name(step)) or _WAVES.get(_name(step))
            states.append(piece(*(values[i] for i in step.operands)) if piece else values[slot])
        return np.concatenate([np.ravel(x + 0.0) for x in states or [0.0]])


def _name(step: Step) -> str:
    return step.primitive.name if step.primitive else ""


def _nonlinear_operands(step: Step, tape: Tape) -> Sequence[int]:
    if _name(step) == "divide":
        return step.operands[1:]
    exponent = tape.constants.get(step.operands[-1]) if _name(step) == "power" else None
    is_product = exponent is not None and np.all(np.isin(exponent, range(10)))
    is_linear = step.primitive and step.primitive.algebra
    return () if is_product or is_linear or _name(step) in _WITHOUT_FEATURES else step.operands


def nudged(inputs: Numbers, sizes: dict[int, Array], by: float = _NUDGE) -> Iterator[Numbers]:
    """The inputs a little to one side and to the other, with no two elements moved alike."""
    steps = {
        i: by * _weights(i, np.shape(x)) * (abs(x) + 1e-4 * (x == 0)) for i, x in sizes.items()
    }
    for sign in (1.0, -1.0):
        yield [x + sign * steps[i] if i in steps else x for i, x in enumerate(inputs)]


@functools.lru_cache(64)
def _weights(position: int, shape: tuple[int, ...]) -> Array:
    return 2 + np.sin(7.0 * position + np.arange(math.prod(shape))).reshape(shape)


@np.errstate(all="ignore")
def jump_moves(
    callback: Callback, flip: Flip, captured: Numbers, sizes: dict[int, Array], least: Array
) -> bool:
    """Whether the result jumps here, at a place that depends on the inputs that have `sizes`.

    `least` is the smallest jump that matters, for each element of the result.
    """
    before, after = ([*side, *captured] for side in flip)
    try:
        is_sudden = any(_is_sudden(callback, x, sizes, least) for x in (before, after))
        return is_sudden or _goes_away(callback, before, after, sizes, least)
    except Stale:  # it took a branch that is not known
        return True


def _is_sudden(callback: Callback, inputs: Numbers, sizes: dict[int, Array], least: Array) -> bool:
    """Whether nudges of many widths share one change, as neither a slope nor rounding gives."""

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


def _goes_away(
    callback: Callback, before: Numbers, after: Numbers, sizes: dict[int, Array], least: Array
) -> bool:
    """A small delay is lost beside a large time. Nudged further, it takes the jump along."""
    smallest = 1e-5 * abs(before[0])
    if not any(np.any(abs(x) < smallest) for x in sizes.values()):
        return False
    value = callback.at(before)
    gap = abs(callback.at(after) - value)
    is_real = gap > least + 1e-13 * np.max(abs(value))
    wider = {i: np.maximum(abs(x), smallest) for i, x in sizes.items()}
    for a, b in zip(nudged(before, wider), nudged(after, wider), strict=True):
        if np.any(is_real):
            is_real &= abs(callback.at(b) - callback.at(a)) < 1e-4 * gap
    return bool(np.any(is_real))


def largest(rows: Sequence[Array] | Array) -> Array:
    """The greatest finite size of each element."""
    return np.max(np.abs(rows), axis=0, where=np.isfinite(rows), initial=0.0)


def moving_jump(variable: str, place: float, remedy: str) -> ValueError:
    """The refusal of a jump whose place varies, which the callback's slope cannot see."""
    return ValueError(
        f"The callback, or at a higher order its slope, jumps at {variable} = {place:.6g}, which "
        f"moves with the state or a parameter. A derivative across that would be wrong. {remedy}"
    )
