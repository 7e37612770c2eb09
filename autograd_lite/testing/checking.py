"""Checking a function's derivatives, order by order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..core.support.modes import changed, detect_nan
from ..core.support.operands import as_floats, as_operand
from ..core.support.reading import data_of
from ..tracing.trees import flatten, unflatten
from ..transforms.checking import GradientError
from ..transforms.rerunning import arbitrary_weights
from .blame import Fault, Inspection, calls, has_our_rules
from .results import CheckResult, Names, diagnosis, paths
from .search import JVP, REVERSE, Search
from .subject import Subject


def check_grads(f: Callable[..., object], *args: object, order: int = 2) -> CheckResult:
    """Compare the derivatives of `f` at `args` with finite differences, up to `order`.

    Raises GradientError, naming the element and the operation at fault, if one is wrong or NaN.
    Where a kink hides a derivative, both sides are checked and the result's `inconclusive` says so.

    Arguments and results may be nested, as for `ag.vjp`. Numbers become float64; strings, booleans
    and None pass as they are. Use `order=1` for rules that work only on plain numbers. The check is
    deterministic, and changes no `.data` or `.grad`.

    >>> ag.testing.check_grads(lambda x, y: np.sin(x) * y, np.array([1.0, 2.0]), 3)
    <passed: reverse mode and jvp to order 2>
    >>> bool(ag.testing.check_grads(ag.relu, 0.0).inconclusive)
    True
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if not callable(f):
        raise TypeError(
            f"check_grads needs a function, but got {type(f).__name__}. Write check_grads(f, x)."
        )
    if not isinstance(order, (int, np.integer)) or order < 1:
        raise ValueError(f"order must be a whole number, 1 or more, but got {order!r}.")
    with changed(recording=False, checking=False), np.errstate(all="ignore"):
        try:
            return _Check(f, args).up_to(int(order))
        except GradientError as error:
            raise error.with_traceback(None) from None


class _Check:
    """One call of `check_grads`."""

    def __init__(self, f: Callable[..., object], args: Sequence[object]) -> None:
        leaves, structure = flatten(args)
        labels = [
            f"argument {i}{path}" for i, arg in enumerate(args) for path in paths(flatten(arg)[1])
        ]
        numbers = {i: _as_float64(x) for i, x in enumerate(leaves) if not _is_constant(x)}
        if not numbers:
            raise TypeError(
                "check_grads needs numbers to differentiate by, but got none. Write "
                "check_grads(f, x), with the point after the function."
            )
        self.names = Names([labels[i] for i in numbers], [])

        def of_numbers(*nodes: object) -> object:
            given = dict(zip(numbers, nodes, strict=True))
            result = f(*unflatten(structure, [given.get(i, x) for i, x in enumerate(leaves)]))
            if not self.names.results:
                self.names.results = [f"the result{path}" for path in paths(flatten(result)[1])]
            return result

        self.subject = subject = Subject(of_numbers, list(numbers.values()))
        if np.isnan(subject.y).any():
            where = self.names.result(subject, int(np.isnan(subject.y).argmax()))
            raise _nan_error(f"NaN in {where}.", lambda: subject(subject.x))
        if not np.array_equal(subject(subject.x), subject.y):
            raise ValueError(
                "The function gave two different results at one point, so finite differences mean "
                "nothing. Draw its random numbers outside it, or seed them inside."
            )
        self.custom = any(not has_our_rules(node) for node, _ in calls(subject.run.graph))
        self.modes: tuple[str, ...] = (REVERSE, JVP)
        self.refusal: Exception | None = None
        if self.custom:
            try:
                subject.forward(np.ones_like(subject.x))
            except Exception as error:  # a rule that is broken outright raises in reverse mode too
                self.modes, self.refusal = (REVERSE,), error
        self.notes: list[str] = []

    def up_to(self, order: int) -> CheckResult:
        """Check each order in turn: the next is the derivative of a random sum of this one."""
        subjects = [self.subject]
        weights: list[np.ndarray] = []
        while True:
            unclear, u = self._check(subjects, nan_excused=bool(self.notes))
            if unclear:
                self._check_either_side(weights)
                self.notes.append(self.names.unclear(subjects[-1], unclear))
            if len(subjects) == order:
                return CheckResult(order, self.modes, tuple(self.notes))
            weights.append(u)
            subjects.append(self._next_order(subjects[-1], u))

    def _next_order(self, subject: Subject, u: np.ndarray) -> Subject:
        try:
            if self.refusal:
                raise self.refusal
            return subject.gradient(u)
        except Exception as error:
            if not self.custom:
                raise
            raise TypeError(
                f"The derivatives are right to order {subject.order}, but a rule cannot be "
                f"differentiated again. Pass order={subject.order}, or write the rule with NumPy's "
                f"functions. {error}"
            ) from error

    def _check(
        self, subjects: list[Subject], nan_excused: bool = False, preface: str = ""
    ) -> tuple[list[int], np.ndarray]:
        """Check the last of `subjects`. Gives the unclear elements, and weights for its results."""
        subject = subjects[-1]
        u = arbitrary_weights(subject.y.size)
        gradient = subject.reverse(u)
        if np.isnan(gradient).any() and not nan_excused:
            where = self.names.element(subject, int(np.isnan(gradient).argmax()))
            message = f"{preface}The derivative by {where} is NaN at order {subject.order}."
            raise _nan_error(message, lambda: subject.reverse(u))
        # In jvp an infinite derivative spoils the other elements, through 0 * inf.
        search = Search(subject, self.modes if np.isfinite(gradient).all() else (REVERSE,))
        inspection = Inspection()
        if wrong := search.mismatch:
            faults = inspection.faults(subjects, wrong)
            # The chain rule on the conventions at kinks can be wrong, as in relu(x) - relu(-x).
            if faults or not inspection.met_kink or (preface and np.isfinite(wrong.found)):
                raise _error(preface + self.names.mismatch(wrong), faults)
            return [*search.unclear, wrong.element], search.weights
        if self.custom and (search.unclear or not search.sharp):
            # What is lost in the whole, such as a small term of a sum, may show in its part.
            fault = inspection.first_fault(subjects[0], subject.order, (REVERSE,), built_in=False)
            if fault:
                raise _error(f"{preface}Wrong derivative inside the function.", [fault])
        return search.unclear, search.weights

    def _check_either_side(self, weights: list[np.ndarray]) -> None:
        """A rule that is wrong beside a kink must not pass because it was tried on the kink."""
        x = self.subject.x
        # Not in proportion to a tiny x: there rounding makes ties, as between x and sin(x).
        nudge = (
            1e-3 * np.maximum(np.abs(x), 1.0) * np.random.default_rng(0).uniform(0.5, 1.0, x.size)
        )
        inward = np.where(x > 0, -nudge, nudge)  # for a domain with two edges
        sides = (self.subject.beside(x + shift) for shift in (nudge, -nudge, inward))
        for subject in [side for side in sides if side is not None][:2]:
            subjects = [subject]
            for u in weights:
                subjects.append(subjects[-1].gradient(u))
            finite = np.isfinite(subjects[-1].y).all()
            self._check(subjects, not finite, "The point is inconclusive, but just beside it:\n")


def _is_constant(leaf: object) -> bool:
    return leaf is None or isinstance(leaf, (str, bool)) or getattr(leaf, "dtype", None) == "?"


def _as_float64(leaf: object) -> np.ndarray:
    return as_floats(data_of(as_operand(leaf)), "An argument to check").astype(float)[()]


def _error(message: str, faults: list[Fault]) -> GradientError:
    return GradientError(f"{message}\n{diagnosis(faults)}", faults[0].operation if faults else None)


def _nan_error(message: str, repeat: Callable[[], object]) -> GradientError:
    """The error for a NaN, with the operation that `detect_nan` finds when `repeat` runs."""
    try:
        with detect_nan():
            repeat()
    except FloatingPointError as error:
        operation, _, rest = str(error).partition(" gave NaN ")
        return GradientError(f"{message}\n{operation!r} gave NaN {rest.split('. ')[0]}.", operation)
    return GradientError(message)
