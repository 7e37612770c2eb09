"""What the solvers share: telling whether a call involves nodes, and a solve as one operation."""

from __future__ import annotations

import contextlib
import pkgutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ...core.primitive import Primitive
from ...core.support.hints import Array
from ...core.support.messages import NoSolution, swallowed
from ...core.support.modes import current, excuse
from ...core.support.operands import holds_nodes
from ...core.support.saved_values import held
from ...mirroring import (
    Function,
    NodeReturned,
    offer,
    replaces,
    sees_node,
    watching,
)
from ...tracing.trees import flatten, unflatten
from ...transforms.jacobians import jacobian
from .branches import Numbers
from .captures import NEEDS_PLAIN_NUMBERS, CallbackTracer, Captures, UsersCallback, equal
from .switches import LIMIT_THE_STEP, Switches

Wanted = tuple[bool, ...]


# Has the value of its first operand, and the derivative of its second.
with_derivative_of = Primitive("with_derivative_of", lambda x, y: x, (None, lambda g, out, x, y: g))


def solver(name: str) -> Callable[[Function], Function]:
    """Replace a function whose callbacks may capture nodes that no argument shows."""

    def decorate(version: Function) -> Function:
        plain, on_nodes = watching(pkgutil.resolve_name(name)), replaces(name, always=True)(version)

        def call(*args: object, **options: object) -> object:
            excuse()  # the first call's check would differentiate the solver's own error
            if sees_node(args, options):
                return on_nodes(*args, **options)
            if current().transform is None and not _reaches_node([args, options]):
                with contextlib.suppress(NodeReturned):
                    return plain(*args, **options)
                return on_nodes(*args, **options)
            try:
                return on_nodes(*args, **options)
            except NEEDS_PLAIN_NUMBERS:  # the callback may work on plain numbers, and use no node
                refusals = getattr(current().transform, "refusals", [])
                earlier = len(refusals)
                with contextlib.suppress(NodeReturned):
                    found = plain(*args, **options)
                    if not swallowed(refusals[earlier:]):
                        return found
                raise

        return offer(name, call)

    return decorate


def _reaches_node(x: Any, depth: int = 5) -> bool:
    """Whether a callback can reach a node. One that it only compares does not show in a result."""
    if isinstance(x, (float, int, str, type)) or not depth:
        return False
    if isinstance(x, dict):
        parts = list(x.values())
    elif isinstance(x, (list, tuple)):
        parts = list(x)
    elif hasattr(x, "__code__") and hasattr(x, "__globals__"):
        parts = [x.__defaults__, *map(x.__globals__.get, x.__code__.co_names)]
        with contextlib.suppress(ValueError):  # an empty cell
            parts += [cell.cell_contents for cell in x.__closure__ or ()]
    else:
        return holds_nodes(x)
    return any(_reaches_node(part, depth - 1) for part in parts[:64])


class Outcome(NamedTuple):
    """A solution, SciPy's report for the user, and the details that its derivative needs."""

    solution: Array
    report: Any = None
    details: Any = None


class Solve(ABC):
    """A solve as an operation. Its operands are its `own`, then those that callbacks capture."""

    __wrapped__ = None  # tells a Snapshot that this holds nothing of the user's
    captures = Captures()  # a solve for derivatives captures nothing of its own
    is_ode = False  # if so, its callbacks take (t, y), and its first operands are y0 and t0

    def __init__(self, name: str, own: int) -> None:
        self.name, self.own = name, own
        self._primitive = Primitive(name, self._forward, joint=self._rule, selective=True)
        self._latest: tuple[Numbers, Outcome] | None = None
        self._derived: dict[Wanted, Solve] = {}

    @abstractmethod
    def run(self, own: Numbers, captured: Numbers) -> Outcome:
        """Solve, or raise. In the first solve, `captured` grows as the callbacks are traced."""

    @abstractmethod
    def gradients(
        self, g: Array, out: Array, own: Numbers, captured: Numbers, wanted: Wanted
    ) -> list[Array | None]:
        """The gradient for each operand that is `wanted`, given the cotangent `g`."""

    def probes(self, own: Numbers, outcome: Outcome) -> list[Numbers]:
        """Points between which to look for branches that the solver stepped over."""
        return []

    def first(self, *own: Any) -> Outcome:
        """Solve for the first time, and find out which nodes the callbacks capture."""
        numbers, captures = list(map(held, own)), self.captures
        outcome = self.run(numbers, captures.numbers)
        main = captures.callbacks[0]
        if main.has_branches():
            Switches(main, [0, 1]).explore(self.probes(numbers, outcome), captures.numbers)
        elif main.timed and main.retraces and main.has_untaken_branch():
            captures.add(main.reachable_nodes())  # that branch cannot be explored, and may use any
        self.operands, trace = (*own, *captures.nodes), current().trace
        captures.close(self.operands)
        self._latest = numbers + captures.numbers, outcome
        if trace is None or not holds_nodes(self.operands):
            return outcome._replace(solution=self(*self.operands))
        for callback in captures.callbacks:
            if callback.changes:
                trace.give_up(f"a callback of {self.name} is not pure: {callback.changes}")
            elif callback.retraces:
                trace.give_up(f"a callback of {self.name} {callback.unfit}")
            # An outer solve for the value must not call a callback with side effects more often.
            if isinstance(trace, CallbackTracer) and not (
                trace.is_first_solve and callback.changes
            ):
                self._show_switches(callback)
        return Outcome(self(*self.operands), self._traced_report(outcome.report), outcome.details)

    def __call__(self, *operands: Array) -> Array:
        return self._primitive(*operands)

    def outcome(self, numbers: Sequence[Array]) -> Outcome:
        """What a solve gives for these numbers. The latest is kept, since several steps read it."""
        latest = self._latest
        if not (latest and all(map(equal, numbers, latest[0]))):
            kept = [np.array(x) if isinstance(x, np.ndarray) else x for x in numbers]
            latest = self._latest = kept, self.run(kept[: self.own], kept[self.own :])
        return latest[1]

    def derived(self, wanted: Wanted, make: Callable[[Any, Wanted], Solve]) -> Solve:
        """The solve whose solution holds this one's derivatives by the `wanted` operands."""
        if wanted not in self._derived:
            self._derived[wanted] = make(self, wanted)
        return self._derived[wanted]

    def _forward(self, *numbers: Array) -> Array:
        return np.array(self.outcome(numbers).solution)[()]

    def _rule(
        self, g: Array, out: Array, *operands: Array, wanted: list[bool]
    ) -> list[Array | None]:
        self.captures.repeat_calls()
        own, captured = list(operands[: self.own]), list(operands[self.own :])
        return self.gradients(g, out, own, captured, tuple(wanted))

    def _show_switches(self, callback: UsersCallback) -> None:
        """In another solver's callback, let that solver see where this one's callback switches.

        A test such as `x > level` on the outer variable never flips during this solve, but it makes
        the solution jump. So a checksum of the switches becomes a step of the outer tape.
        """
        points = callback.traced_points()
        count = max(map(len, points), default=0) + len(self.captures.nodes)
        switches = Switches(callback, range(count))

        def checksum(*numbers: Array) -> int:
            own, captured = list(numbers[: self.own]), numbers[self.own :]
            start = [[own[1], own[0]]] if self.is_ode else []
            states = (switches.state([*x, *captured]) for x in points + start)
            return zlib.crc32(b"".join(sorted(set(states))))

        if switches.exist():
            bool(Primitive("switches", checksum, query=True)(*self.operands) >= 0)  # a guard

    def _traced_report(self, report: object) -> object:
        """Counts and error estimates differ from run to run, so in a program each is a step."""

        def field(*numbers: Array, position: int) -> Array:
            return np.array(flatten(self.outcome(numbers).report)[0][position])[()]

        read, (leaves, structure) = Primitive("report", field, query=True), flatten(report)
        numeric = (int, float, np.ndarray, np.number, np.bool_)
        fields = [
            read(*self.operands, position=i) if isinstance(x, numeric) and np.size(x) else x
            for i, x in enumerate(leaves)
        ]
        return unflatten(structure, fields)


def failure(name: str, reason: object) -> RuntimeError:
    """The error for a solve that did not succeed."""
    reason = " ".join(str(reason).split()).rstrip(".")
    return NoSolution(f"{name} failed, so its result has no derivative. The reason: {reason}.")


def refuse_hidden_window(
    name: str, callback: UsersCallback, captured: Numbers, wanted: Wanted, sizes: np.ndarray
) -> None:
    """Raise if a derivative may be 0 only because every step missed a window.

    `sizes` has the largest value that was met, and then the largest derivative by each wanted
    element of `captured`. The far tail of a pulse counts as 0.
    """
    is_zero = sizes[1:] * magnitudes(captured, wanted) <= 1e-20 * sizes[0]
    marked = shifted(captured, wanted, np.where(is_zero, np.nan, 0.0))
    if is_zero.any() and callback.may_hide_use(marked):
        raise NoSolution(
            f"The derivative of {name} by a parameter is 0 at every point that was evaluated, but "
            "a narrow window between those points cannot be ruled out, because the callback needs "
            "its time or point as a plain number. Import math and SciPy from autograd_lite, and "
            f"leave out float(t). Or else tell the solver where to look. {LIMIT_THE_STEP}"
        )


def as_arguments(args: object) -> tuple[object, ...]:
    """SciPy's `args` as a tuple. A single argument may be given without one."""
    return args if isinstance(args, tuple) else (args,)


def by_operand(columns: Array, operands: Sequence[Array], wanted: Wanted) -> list[Array | None]:
    """Split a last axis that runs over the elements of the `wanted` operands."""
    parts: list[Array | None] = []
    start = 0
    for x, chosen in zip(operands, wanted, strict=True):
        end = start + chosen * np.size(x)
        parts.append(
            columns[..., start:end].reshape(columns.shape[:-1] + np.shape(x)) if chosen else None
        )
        start = end
    return parts


def shifted(operands: Sequence[Array], wanted: Wanted, steps: Array) -> Numbers:
    """The operands, with `steps` added to the elements of those `wanted`."""
    pairs = zip(operands, by_operand(steps, operands, wanted), strict=True)
    return [x if step is None else x + step for x, step in pairs]


def elements(operands: Sequence[Array], wanted: Wanted) -> int:
    """The number of elements in the `wanted` operands."""
    return sum(map(np.size, compress(operands, wanted)))


def magnitudes(operands: Sequence[Array], wanted: Wanted) -> np.ndarray:
    """The size of each wanted element, but at least 1. It scales the tolerance of a derivative."""
    return np.maximum(abs(np.concatenate(list(compress(operands, wanted)), None)), 1.0)


def derivatives(function: Function, operands: Sequence[Array], wanted: Wanted) -> Array:
    """The Jacobian of `function`, whose last axis runs over the elements that are `wanted`."""

    def moved(steps: Array) -> Array:
        return function(*shifted(operands, wanted, steps))

    return jacobian(moved, check=False)(np.zeros(elements(operands, wanted)))
