"""Whether two runs of one computation differ by more than rounding can explain."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.support.float_errors import quietly
from .tape import Step, Tape

_RELATIVE = {8: 1e-10, 4: 1e-5, 2: 1e-2}  # by the bytes in a float
_SOLVER_ERROR = 1e-5  # a solver's steps depend on its sensitivities, and a trace carries more
_REPLAYS = 3
_PERIOD = 10_007  # the random errors repeat after this many elements, since drawing them is slow
_MARGIN = 100  # times the spread of the replays


def agree(found: Sequence[Any], expected: Sequence[ArrayLike], slack: Sequence[float] = ()) -> bool:
    """Whether each pair of numbers or arrays is equal to rounding, or to within its `slack`."""
    if len(found) != len(expected):
        return False
    with np.errstate(all="ignore"):
        for i, (a, b) in enumerate(zip(found, expected, strict=True)):
            if type(a) is float and type(b) is float and abs(a - b) <= 1e-10 * abs(b) < np.inf:
                continue
            if np.shape(a) != np.shape(b) or not _close(a, b, slack[i] if slack else 0.0):
                return False
    return True


def _close(a: ArrayLike, b: ArrayLike, slack: float) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    if slack == np.inf or np.array_equal(a, b):
        return True
    relative = _RELATIVE.get(b.itemsize, 1e-10) if b.dtype.kind == "f" else 0.0
    largest = np.max(abs(b * 1.0), initial=0, where=np.isfinite(b))
    return np.allclose(a, b, relative, relative * largest / 100 + slack, equal_nan=True)


def rounding_slack(
    tape: Tape, inputs: Sequence[object], results: Sequence[int], exact: Sequence[Any], single: bool
) -> Iterator[list[float]]:
    """Successive estimates of how far rounding could move each result, by cancellation or chaos.

    The tape is evaluated with a random error of a few units in the last place at every step. That
    is slow, so it is only for results that did not `agree` without it. `single` is for float32.
    """
    single = single or any(step.dtype == np.float32 for step in tape.steps)
    unit, rng = 4 * float(np.finfo(np.float32 if single else float).eps), np.random.default_rng(0)

    def perturbed(x: Any, unit: float = unit) -> object:
        if isinstance(x, (float, np.floating)):
            return float(x) * (1 + unit * (2 * rng.random() - 1))
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            noise = 1 + unit * rng.uniform(-1, 1, min(x.size, _PERIOD))
            return (x * np.resize(noise, x.shape)).astype(x.dtype, copy=False)
        return x

    def with_error(step: Step, operands: list[Any]) -> object:
        solves = step.primitive is not None and step.primitive.selective
        terms = np.size(operands[0]) / max(1, math.prod(step.shape))  # the error of a sum grows
        return perturbed(
            step.apply(operands), _SOLVER_ERROR if solves else unit * max(1, terms / _MARGIN / 4)
        )

    slack = [0.0] * len(results)
    with contextlib.suppress(Exception):  # the errors took an operand out of its domain
        for _ in range(_REPLAYS):
            found = quietly(tape.evaluate, [*map(perturbed, inputs)], results, with_error, False)
            gaps = [quietly(_distance, *pair) for pair in zip(found, exact, strict=True)]
            yield (slack := [max(old, _MARGIN * gap) for old, gap in zip(slack, gaps, strict=True)])


def _distance(a: ArrayLike, b: ArrayLike) -> float:
    a, b = np.asarray(a, float), np.asarray(b, float)
    gaps = np.where((a == b) | ((a != a) & (b != b)), 0.0, abs(a - b))
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0.0))
