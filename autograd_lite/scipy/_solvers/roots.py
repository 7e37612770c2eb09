"""Solutions of equations, which are differentiated by the implicit function theorem.

It is applied at the exact solution, which Newton's method finds from SciPy's. So the derivative
does not depend on the tolerance, and a solution that is not isolated is detected.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ...core.support.hints import Array
from ...core.support.messages import NoSolution
from ...ops.declaring import batch_of
from ...ops.linalg.solving import solved
from ...transforms.derivatives import vjp
from ...transforms.jacobians import jacobian
from ...transforms.recording import Recording
from .branches import Numbers
from .callbacks import Derived
from .captures import Captures, UsersCallback
from .operation import Outcome, Solve, Wanted, failure

_ALWAYS_DENSE = 100  # with more unknowns, the Jacobian is first tested for being diagonal
_MOST_STEPS = 8  # of Newton's method
_WORST_CONDITION = 1e13


class Implicit(Solve):
    """The point at which `residual` is 0."""

    are_independent = False  # whether each equation is known to have one unknown

    def __init__(self, name: str, own: int, captures: Captures) -> None:
        super().__init__(name, own)
        self.captures, self.exact = captures, _Exact(self)

    @abstractmethod
    def residual(self, root: Array, *operands: Array) -> Array:
        """A vector with an element for each unknown, for numbers or nodes."""

    @abstractmethod
    def refined(self, root: Array, operands: Numbers) -> Array:
        """The exact solution near SciPy's. Raises if it has no derivative."""

    def slopes(self, root: Array, *operands: Array) -> Array:
        """The residual's Jacobian, or only its diagonal if the rest is 0."""
        size = np.size(root)

        def residual(x: Array) -> Array:
            return self.residual(x, *operands)

        if self.are_independent or not 1 < size <= _ALWAYS_DENSE:
            pullback, weights = vjp(residual, root)[1], 2.0 + np.sin(np.arange(size))
            diagonal = np.ravel(pullback(np.ones(size))[0])
            if self.are_independent or size == 1:
                return diagonal
            weighted = np.ravel(pullback(weights)[0])
            if np.all(abs(weighted - weights * diagonal) <= 1e-13 * abs(weighted)):
                return diagonal
        return np.reshape(jacobian(residual, check=False)(root), (size, size))

    def gradients(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        if not np.size(out):
            return [None] * len(wanted)
        operands, batch = [*own, *captured], batch_of(g, out)
        root, chosen = self.exact(*operands), [i for i, x in enumerate(wanted) if x]
        weights = -_divided(np.reshape(g, (*batch, -1)), self.slopes(root, *operands).T)
        run = Recording(lambda *x: self.residual(root, *x), operands, {}, chosen)
        found = dict(zip(chosen, run.pull({run.outputs[0]: weights}, batch=batch), strict=True))
        return [found.get(i) for i in range(len(wanted))]


class _Exact(Solve):
    def __init__(self, parent: Implicit) -> None:
        super().__init__(parent.name, parent.own)
        self.parent = parent

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        operands = own + captured
        return Outcome(self.parent.refined(self.parent.outcome(operands).solution, operands))

    def gradients(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        return self.parent.gradients(g, out, own, captured, wanted)


def _divided(v: Array, slopes: Array) -> Array:
    """Solve `slopes @ x = v` along the last axis of `v`. A vector is a diagonal matrix."""
    return v / slopes if slopes.ndim == 1 else solved(slopes, v[..., None], strict=False)[..., 0]


class Attempt(NamedTuple):
    """The result of one of SciPy's searches."""

    root: Array
    report: Any
    message: object = None  # SciPy's message, if it did not converge
    details: Any = None


Search = Callable[[Numbers, Numbers], Attempt]  # from the own and captured numbers


class Root(Implicit):
    """A root of `function`. Its own operands only start the search, so their gradient is 0.

    `tolerance` is the loosest that the user gave, whether relative or absolute.
    """

    failure_reason = (
        "where it stopped there is no root, or no isolated one. The function has a pole, a jump or "
        "a minimum there, or its derivative is 0, or its Jacobian is singular"
    )

    cost: Hashable = None  # for a minimum, what reduces the function's result to one number

    def __init__(
        self, name: str, own: int, function: UsersCallback, search: Search, tolerance: float
    ) -> None:
        super().__init__(name, own, function.captures)
        self.function, self.search, self.tolerance = function, search, tolerance
        self._linearised = Derived(self._residual_and_slopes, function, (own, self.cost))

    def residual(self, root: Array, *operands: Array) -> Array:
        found = np.ravel(self.function.on_nodes(root, *operands[self.own :]))
        if found.size != np.size(root):
            raise ValueError(
                f"On nodes, {self.name} needs as many equations as unknowns, but got "
                f"{found.size} and {np.size(root)}."
            )
        return found

    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        root, report, message, details = self.search(own, captured)
        outcome = Outcome(np.asarray(root, float)[()], report, (message, details))
        if not self.captures.open:
            self.check(outcome, own + captured)
        return outcome

    def check(self, outcome: Outcome, operands: Numbers) -> None:
        """Raise if the search reported a failure, unless it stopped at a root anyway."""
        if (message := outcome.details[0]) is None:
            return
        try:
            distance = np.max(abs(self.refined(outcome.solution, operands) - outcome.solution))
        except NoSolution:
            distance = np.inf
        if not distance <= 1e-5 * np.max(abs(outcome.solution), initial=1e-2):
            raise failure(self.name, message)

    def allowed(self, x: Array, operands: Numbers) -> Array:
        """The feasible point from which Newton's method continues after reaching `x`."""
        return x

    def starts(self, operands: Numbers) -> Numbers:
        """Numbers that tell how large the unknowns were expected to be."""
        return operands[: self.own]

    def _sizes(self, root: Array, operands: Numbers) -> Array:
        """A scale for each unknown. One that is near 0 takes a moderate scale from the others."""
        starts = np.hstack([np.ravel(x) for x in self.starts(operands)])
        shared = np.max(abs(np.append(root, starts[np.isfinite(starts)] / 100))) or 1.0
        return np.maximum(abs(root), max(min(shared, 1.0), 1e-4 * shared))

    def is_regular(self, slopes: np.ndarray) -> bool:
        """Whether a solution with this Jacobian is isolated, in whatever units."""
        if slopes.ndim == 1 or not slopes.any(0).all() or not slopes.any(1).all():
            return bool(slopes.all())
        for axis in (1, 0):
            slopes = slopes / np.max(abs(slopes), axis, keepdims=True)
        return bool(np.linalg.cond(slopes) < _WORST_CONDITION)

    @np.errstate(all="ignore")
    def refined(self, root: Array, operands: Numbers) -> Array:
        size = self._sizes(root, operands)
        reach = (1e-2 + 10 * self.tolerance) * size + 10 * self.tolerance
        x, last_step, last_log_det = self.allowed(root, operands), 0.0, np.nan
        for turn in range(_MOST_STEPS):
            left, slopes = self._at(x, operands)
            if not (np.isfinite(slopes).all() and self.is_regular(slopes)):
                break
            step = np.reshape(_divided(left, slopes), np.shape(x))
            log_det = np.log(abs(slopes)) if slopes.ndim == 1 else np.linalg.slogdet(slopes)[1]
            is_closing_in = np.max(abs(step) / size) <= max(last_step / 4, 1e-7)
            x = self.allowed(x - step, operands)
            if not np.all(abs(x - root) <= reach):
                break
            if is_closing_in and np.all(abs(log_det - last_log_det) < 1e-3):
                return x
            last_step, last_log_det = np.max(abs(step) / size), log_det
            if not left.any():
                x = self._beside(x, operands, (-1) ** (turn // 2) * size)
        raise failure(self.name, self.failure_reason)

    def _beside(self, x: Array, operands: Numbers, size: Array) -> Array:
        """The nearest point at which rounding no longer makes the residual 0."""
        for step in np.geomspace(1e-15, 1e-7, 5):
            point = self.allowed(x + step * size, operands)
            if self._at(point, operands)[0].any():
                break
        return point

    def _at(self, x: Array, operands: Numbers) -> tuple[np.ndarray, np.ndarray]:
        rows = self._linearised(x, *operands)
        return rows[0], rows[1] if len(rows) == 2 else rows[1:]

    def _residual_and_slopes(self, root: Array, *operands: Array) -> Array:
        return np.vstack([self.residual(root, *operands), self.slopes(root, *operands)])
