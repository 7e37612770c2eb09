"""Deciding whether finite differences of a function on plain numbers contradict its gradient.

One plain run beside the point confirms most gradients. An alarm needs much more: differences that
agree with each other at several steps and clearly not with us, and no kink that explains them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays.foreign import around, numbers_in, template_of
from ..core.support.hints import Array
from ..core.support.modes import changed
from ..core.support.operands import as_operand
from ..core.support.reading import data_of
from ..tracing.observer import Observer, Route, Stopped
from ..tracing.tracer import Tracer
from ..tracing.trees import flatten_parts
from .recording import Recording

_STEPS = 1e-5, -1e-5, 1e-3, -1e-3  # relative to each element, or absolute where it is about 0
_ABOUT_ZERO = 1e-12
_FINE = 1e-10  # a step that sees between the stairs of rounding, and the crests of a ripple
_MARGIN = 10  # ours must be this many times further from the differences than they are apart,
_SHARE, _FLOOR = 3e-3, 1e-4  # plus these shares of the gradient's size and of the value's
_PATTERN = (np.sin(np.arange(1.0, 1022.0) ** 2) * 1e4) % 1 - 0.5  # as good as drawn at random
_PATTERN += np.copysign(0.5, _PATTERN)  # no element may be left out of a direction


def _patterns(likes: Sequence[Any]) -> list[np.ndarray]:
    """Arbitrary weights in the shape of each, the same at every run."""
    flat, start, found = np.resize(_PATTERN, sum(x.size for x in likes)), 0, []
    for x in likes:
        found.append(flat[start : (start := start + x.size)].reshape(x.shape))
    return found


def _extent(x: np.ndarray) -> float:
    return float(max(x.max(initial=0), -x.min(initial=0))) * x.size


def _like(original: Any, numbers: np.ndarray) -> object:
    """Numbers in the form in which the user gave an argument."""
    if (template := template_of(original)) is not None:
        return around(numbers, template)
    if isinstance(original, np.ndarray) or np.ndim(numbers):
        return np.array(numbers, copy=None)
    return numbers[()] if isinstance(original, np.generic) else float(numbers)


class Differences:
    """Of `f`, which takes the `leaves` that a `run` was differentiated by, and is pure so far.

    Several outputs count as one weighted sum. `found` is the gradient, if there is one output.
    Only a derivative of `first_order` may follow a convention where the differences agree.
    """

    def __init__(
        self,
        f: Callable[..., object],
        leaves: list[object],
        run: Recording,
        found: Sequence[Array | None] | None,
        observer: Observer,
        first_order: bool,
    ) -> None:
        self.f, self.leaves, self.run, self.observer = f, leaves, run, observer
        self.first_order = first_order
        self.point = [np.asarray(x._numbers, float) for x in run.inputs]
        self.single = any(np.result_type(numbers_in(x)) == np.float32 for x in leaves)
        self.weights = _patterns(run.outputs) if found is None else [np.ones(run.outputs[0].shape)]
        self.gradient = self._gradient(run) if found is None else found
        terms = [w * data_of(y) for w, y in zip(self.weights, run.outputs, strict=True)]
        self.value, self.size = sum(map(np.sum, terms)), sum(np.sum(abs(x)) for x in terms)

    def objection(self, aliased: bool) -> str | None:
        """Why the run's value or gradient is not the function's, and near which line; or None.

        `aliased` says that the function can also reach a leaf in another way.
        """
        if aliased and not any(x._link for x in self.run.inputs):  # it writes into none of them
            routes: tuple[Route, Route] = {}, {}
            same, apart = self._plain(self.leaves, routes[0]), self._plain(self._at(), routes[1])
            if abs(same - apart) > _FLOOR * self.size:
                return (
                    f"the function gives {same:.6g}, but {apart:.6g} once its argument is not "
                    f"the same object as another array{self._near(*routes)}"
                )
        # Differences are taken in float64, where a float32's value is too coarse to start from.
        centre = self._plain(self._at()) if self.single else self.value
        direction = [
            u * np.where(size > _ABOUT_ZERO, size, 1.0)
            for u, size in zip(_patterns(self.point), map(abs, self.point), strict=True)
        ]
        if objection := self._along(direction, centre):
            return objection
        # A slope that is lost is exactly 0, and can hide among larger ones.
        pairs = list(zip(direction, self.gradient, strict=True))
        level = [np.count_nonzero(g) < d.size if g is not None else True for d, g in pairs]
        if any(level) and any(g is not None and np.any(g) for g in self.gradient):
            return self._along([d if g is None else d * (g == 0) for d, g in pairs], centre)
        return None

    def _along(self, direction: list[np.ndarray], centre: float) -> str | None:
        terms = [d * g for d, g in zip(direction, self.gradient, strict=True) if g is not None]
        ours, length = sum(map(np.sum, terms)), np.sqrt(sum(np.vdot(x, x) for x in terms))
        underflow = np.finfo(np.float32 if self.single else float).tiny * sum(
            map(_extent, direction)
        )
        allowed = _SHARE * length + _FLOOR * self.size + underflow

        def plain(step: float, lift: float = 0.0, route: Route | None = None) -> float:
            return self._plain(self._at(direction, step, lift), route)

        values = [plain(_STEPS[0])]
        same_value = not self.single or self._is_near(centre, [])
        if same_value and not abs((values[0] - centre) / _STEPS[0] - ours) > allowed:
            return None
        centre, values = plain(0.0), [*values, plain(_STEPS[1])]
        if not self._is_near(centre, values):  # in float64 it may even be another function
            return self._other_value(centre, plain)
        for count in (2, 4):
            values += map(plain, _STEPS[len(values) : count])
            slopes = (np.array(values) - centre) / _STEPS[:count]
            gap = abs(ours - (theirs := np.mean(slopes)))
            if not gap > allowed + _MARGIN * np.ptp(slopes):
                return None
        # The lift takes exact zeros out of a shortcut's tolerance.
        least = min(np.min(abs(x), where=x != 0, initial=1.0) for x in self.point)
        probes = (_FINE, _STEPS[0]), (_FINE if least > _ABOUT_ZERO else least * _STEPS[0], 0.0)
        fine = [(plain(step, lift) - plain(-step, lift)) / (2 * step) for step, lift in probes]
        steeper = max(map(abs, fine)) > 3 * max(abs(slopes)) + _FLOOR * self.size  # a sharp edge
        if steeper or not (slopes.any() and abs(fine[0] - theirs) < gap / 3):
            return None
        if self._is_kink(direction, ours, gap):
            return None
        routes: tuple[Route, Route] = {}, {}
        plain(0.0, route=routes[0]), plain(_STEPS[2], route=routes[1])
        return (
            f"along one direction the function has the slope {theirs:.6g} on plain numbers, but "
            f"its derivative gives {ours:.6g}{self._near(*routes)}"
        )

    def _is_near(self, centre: float, beside: Sequence[float]) -> bool:
        """Whether rounding, which moves a result less than a step does, explains our value."""
        share, least = (1e-3, 1e-5) if self.single else (1e-6, 1e-12)
        moved = max((abs(x - centre) for x in beside), default=0.0)
        return not abs(self.value - centre) > share * self.size + least + _MARGIN * moved

    def _other_value(self, centre: float, plain: Callable[[float], float]) -> str | None:
        routes: tuple[Route, Route] = {}, {}
        given = [
            np.array(data_of(numbers_in(x)), np.result_type(numbers_in(x), 1.0))
            for x in self.leaves
        ]
        centre = self._plain(list(map(_like, self.leaves, given)), routes[0])
        if self._is_near(centre, list(map(plain, _STEPS[2:] if self.single else _STEPS[:2]))):
            return None
        self._on_nodes(self.leaves, routes[1])
        return (
            f"the function gives {centre:.6g} on plain numbers, but {self.value:.6g} when it is "
            f"differentiated{self._near(*routes)}"
        )

    def _is_kink(self, direction: list[np.ndarray], ours: float, gap: float) -> bool:
        """Whether ours is the convention at a tie inside one of our operations.

        The slope is then another just beside the point, though the user's code goes the same way.
        """
        if self.observer.snapshot.changed():  # it keeps its results, and gave us an old one
            return False
        routes: tuple[Route, Route] = {}, {}
        here = self._on_nodes(self._at(), routes[0])
        beside = self._on_nodes(self._at(direction, _FINE), routes[1])
        pairs = zip(direction, self._gradient(beside), strict=True)
        if abs(sum(np.sum(d * g) for d, g in pairs if g is not None) - ours) < gap / _MARGIN:
            return False
        same_way = self.observer.line_of_difference(*routes) is None
        return self.first_order and same_way and _choices(here) == _choices(beside)

    def _near(self, first: Route, second: Route) -> str:
        """The line at which two runs parted; or else the first at which a number left the graph."""
        line = self.observer.line_of_difference(first, second)
        if line is None and not self.observer.snapshot.changed():
            tracer = Tracer(self.observer)
            with changed(trace=tracer):
                self._on_nodes(self.leaves)
            line = tracer.guards[0]._call.line if tracer.guards else None
        code = next((self.observer.codes[key] for key in first), None)
        line = line or (code and f"{code.co_filename}:{code.co_firstlineno}")
        return f". The likely line is {line}" if line else ""

    def _at(
        self, direction: Sequence[np.ndarray] = (), step: float = 0.0, lift: float = 0.0
    ) -> list[object]:
        moved = [x.copy("K") for x in self.point]
        for x, d in zip(moved, direction, strict=False):
            x += d * (step + lift * (x == 0) if lift else step)
        return list(map(_like, self.leaves, moved))

    def _plain(self, leaves: list[object], route: Route | None = None) -> float:
        with changed(transform=None):
            outputs = flatten_parts(self.observer.run(lambda: self.f(*leaves), route))[0]
        if self.observer.cause:
            raise Stopped
        numbers = (
            np.reshape(data_of(as_operand(y)), w.shape)
            for w, y in zip(self.weights, outputs, strict=True)
        )
        return float(sum(map(np.vdot, self.weights, numbers)))

    def _on_nodes(self, leaves: list[object], route: Route | None = None) -> Recording:
        return self.observer.run(lambda: Recording(self.f, leaves, {}, range(len(leaves))), route)

    def _gradient(self, run: Recording) -> list[Array | None]:
        return run.pull_back(
            [w.astype(y.dtype)[()] for w, y in zip(self.weights, run.outputs, strict=True)]
        )


def _choices(run: Recording) -> list[bytes]:
    """The conditions of each np.where."""
    calls = (node._call for node in run.graph.order if node.op == "where" and node._call)
    return [np.asarray(call.inputs[0]).tobytes() for call in calls]
