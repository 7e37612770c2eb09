"""The first call's check: whether finite differences on plain numbers contradict a gradient.

It must be cheap, so one plain run beside the point confirms most gradients. An alarm needs much
more: differences that agree with each other at several steps, a gradient that is clearly different,
and no kink that explains it. `testing.check_grads` is the precise check, and takes far more runs.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays.foreign import numbers_in
from ..core.support.hints import Array
from ..core.support.modes import changed
from ..tracing.arguments import has_identity
from ..tracing.purity.observer import Route
from ..tracing.tracer import Tracer
from ..tracing.trees import as_parts, as_vector
from .recording import Recording, zeros_if_none
from .rerunning import Rerun, arbitrary_weights

_STEPS = 1e-5, -1e-5, 1e-3, -1e-3  # relative to each element, or absolute where it is about 0
_ABOUT_ZERO = 1e-12
_FINE = 1e-10  # a step that is too short to cross a jump of `round`, or a fast oscillation
# For an alarm, the gradient's distance from the differences must exceed the sum of these:
_MARGIN = 10  # times their spread,
_OF_GRADIENT, _OF_VALUE = 3e-3, 1e-4  # and fractions of the gradient's size and of the value's.


class Differences:
    """Compares a recorded `run` with plain runs of the same function.

    Several outputs count as one weighted sum. `found` is the gradient, if there is one output.
    A convention at a kink excuses only a derivative of `first_order`.
    """

    def __init__(
        self, rerun: Rerun, run: Recording, found: Sequence[Array | None] | None, first_order: bool
    ) -> None:
        self.rerun, self.run, self.first_order = rerun, run, first_order
        self.leaves, self.observer = rerun.leaves, rerun.observer
        self.point, outputs = as_vector(x._numbers for x in run.inputs), as_vector(run.outputs)
        self.single = any(np.result_type(numbers_in(x)) == np.float32 for x in self.leaves)
        self.weights = arbitrary_weights(outputs.size) if found is None else np.ones(1)
        self.gradient = self._gradient(run, found)
        self.value, self.size = self.weights @ outputs, abs(self.weights) @ abs(outputs)

    def objection(self) -> str | None:
        """Why the run's value or gradient is not the function's, and near which line; or None."""
        arrays = [id(x) for x in self.leaves if has_identity(x)]
        aliased = len({*arrays} - self.observer.snapshot.seen.keys()) < len(arrays)
        if aliased and not any(x._link for x in self.run.inputs):  # it writes into none of them
            routes: tuple[Route, Route] = {}, {}
            same, apart = self._plain(self.leaves, routes[0]), self._moved(0.0, routes[1])
            if abs(same - apart) > _OF_VALUE * self.size:
                return (
                    f"the function gives {same:.6g}, but {apart:.6g} once its argument is not "
                    f"the same object as another array{self._likely_line(*routes)}"
                )
        # Differences are taken in float64, and a float32 value is too coarse to start from.
        centre = self._moved(0.0) if self.single else self.value
        sizes = abs(self.point)
        direction = arbitrary_weights(sizes.size) * np.where(sizes > _ABOUT_ZERO, sizes, 1.0)
        objection = self._along(direction, centre)
        # A derivative that was lost is exactly 0, and can hide among larger ones.
        if not objection and self.gradient.any() and not self.gradient.all():
            return self._along(direction * (self.gradient == 0), centre)
        return objection

    def _along(self, direction: np.ndarray, centre: float) -> str | None:
        ours = direction @ self.gradient
        underflow = np.finfo(np.float32 if self.single else float).tiny * abs(direction).sum()
        length = np.linalg.norm(direction * self.gradient)
        allowed = _OF_GRADIENT * length + _OF_VALUE * self.size + underflow
        values = [self._moved(_STEPS[0] * direction)]
        same_value = not self.single or self._is_near(centre, [])
        if same_value and not abs((values[0] - centre) / _STEPS[0] - ours) > allowed:
            return None
        centre, values = self._moved(0.0), [*values, self._moved(_STEPS[1] * direction)]
        if not self._is_near(centre, values):
            return self._other_value(direction)
        for count in (2, 4):
            values += [self._moved(step * direction) for step in _STEPS[len(values) : count]]
            slopes = (np.array(values) - centre) / _STEPS[:count]
            gap = abs(ours - (theirs := np.mean(slopes)))
            if not gap > allowed + _MARGIN * np.ptp(slopes):
                return None

        def central(step: float, offset: float | np.ndarray = 0.0) -> float:
            up, down = (self._moved(offset + t * direction) for t in (step, -step))
            return (up - down) / (2 * step)

        # The offset moves exact zeros past the threshold of a shortcut such as `abs(x) < 1e-8`.
        fine = central(_FINE, _STEPS[0] * direction * (self.point == 0))
        least = np.min(abs(self.point), where=self.point != 0, initial=1.0)
        finest = central(_FINE if least > _ABOUT_ZERO else least * _STEPS[0])
        is_sharp_edge = max(abs(fine), abs(finest)) > 3 * max(abs(slopes)) + _OF_VALUE * self.size
        confirmed = slopes.any() and abs(fine - theirs) < gap / 3
        if is_sharp_edge or not confirmed or self._is_kink(direction, gap):
            return None
        routes: tuple[Route, Route] = {}, {}
        self._moved(0.0, routes[0]), self._moved(_STEPS[2] * direction, routes[1])
        return (
            f"along one direction the function has the slope {theirs:.6g} on plain numbers, but "
            f"its derivative gives {ours:.6g}{self._likely_line(*routes)}"
        )

    def _is_near(self, centre: float, beside: Sequence[float]) -> bool:
        """Whether rounding, which moves a result less than a step does, explains our value."""
        relative, least = (1e-3, 1e-5) if self.single else (1e-6, 1e-12)
        moved = max((abs(x - centre) for x in beside), default=0.0)
        return not abs(self.value - centre) > relative * self.size + least + _MARGIN * moved

    def _other_value(self, direction: np.ndarray) -> str | None:
        """Compare again in the arguments' own precision, on which the function may depend."""
        routes: tuple[Route, Route] = {}, {}
        centre = self._plain(self.rerun.leaves_at(), routes[0])
        steps = _STEPS[2:] if self.single else _STEPS[:2]
        if self._is_near(centre, [self._moved(step * direction) for step in steps]):
            return None
        self._on_nodes(self.leaves, routes[1])
        return (
            f"the function gives {centre:.6g} on plain numbers, but {self.value:.6g} when it is "
            f"differentiated{self._likely_line(*routes)}"
        )

    def _is_kink(self, direction: np.ndarray, gap: float) -> bool:
        """Whether our gradient is the convention at a tie inside one of our operations.

        The gradient then differs just beside the point, though the user's code takes one route.
        """
        if self.observer.snapshot.changed():  # it caches its results, and gave us an old one
            return False
        routes: tuple[Route, Route] = {}, {}
        here, above, below = (
            self._on_nodes(self._at(step * direction), route)
            for step, route in ((0.0, routes[0]), (_FINE, routes[1]), (-_FINE, None))
        )
        beside = self._gradient(above)
        is_continuous = abs(direction @ (beside - self.gradient)) < gap / _MARGIN
        if is_continuous or not self.first_order or self.observer.line_of_difference(*routes):
            return False
        # A condition of np.where may change at a corner, as at the end of np.interp. It is a
        # shortcut if it holds at this point alone, or if both sides have the same gradient.
        at, up, down = map(_conditions, (here, above, below))
        is_corner = abs(direction) @ abs(beside - self._gradient(below)) > gap / 2
        return bool(np.all((at == up) | ((at == down) & is_corner)))

    def _likely_line(self, first: Route, second: Route) -> str:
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

    def _at(self, offset: float | np.ndarray) -> list[object]:
        # Adding 0 would turn -0.0 into 0.0, which is on the other side of a branch cut.
        return self.rerun.leaves_at(np.where(offset, self.point + offset, self.point))

    def _moved(self, offset: float | np.ndarray, route: Route | None = None) -> float:
        return self._plain(self._at(offset), route)

    def _plain(self, leaves: list[object], route: Route | None = None) -> float:
        return float(self.weights @ self.rerun.plain(leaves, route))

    def _on_nodes(self, leaves: list[object], route: Route | None = None) -> Recording:
        f = self.rerun.f
        return self.observer.run(lambda: Recording(f, leaves, {}, range(len(leaves))), route)

    def _gradient(self, run: Recording, found: Sequence[Array | None] | None = None) -> np.ndarray:
        if found is None:
            pairs = zip(
                as_parts(self.weights, [y.shape for y in run.outputs]), run.outputs, strict=True
            )
            found = run.pull_back([w.astype(y.dtype) for w, y in pairs])
        return as_vector(map(zeros_if_none, found, run.inputs))


def _conditions(run: Recording) -> np.ndarray:
    """The conditions of every np.where, as a flat vector."""
    return as_vector(x._call.inputs[0] for x in run.graph.order if x.op == "where" and x._call)
