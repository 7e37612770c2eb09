"""Whether two runs of one computation differ by more than rounding can explain."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .tape import Step, Tape

_RELATIVE = {8: 1e-10, 4: 1e-5, 2: 1e-2}  # by the bytes in a float
_SOLVER_ERROR = 1e-5  # its steps depend on which sensitivities it carries, and a trace has more
_REPLAYS = 3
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
    same = (a == b) | ((a != a) & (b != b))
    if same.all() or slack == np.inf:
        return True
    relative = _RELATIVE.get(b.itemsize, 1e-10) if b.dtype.kind == "f" else 0.0
    a, b = a.astype(float), b.astype(float)
    size = np.where(np.isfinite(b), abs(b), 0.0)
    return bool(np.all(same | (abs(a - b) <= relative * (size + size.max() / 100) + slack)))


def rounding_slack(
    tape: Tape, inputs: Sequence[object], results: Sequence[int], single: bool
) -> list[float]:
    """How far rounding could move each result, through cancellation and chaos too.

    The tape is evaluated with every step off by a few units in its last place. That is slow, so it
    is only for results that did not `agree` without it. `single` asks for float32's units.
    """
    single = single or any(step.dtype == np.float32 for step in tape.steps)
    unit, rng = 4 * float(np.finfo(np.float32 if single else float).eps), np.random.default_rng(0)

    def shaken(x: Any, unit: float = unit) -> object:
        if isinstance(x, (float, np.floating)):
            return float(x) * (1 + unit * (2 * rng.random() - 1))
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            return (x * (1 + unit * rng.uniform(-1, 1, x.shape))).astype(x.dtype)
        return x

    def roughly(step: Step, operands: list[Any]) -> object:
        solves = step.primitive is not None and step.primitive.selective
        return shaken(step.apply(operands), _SOLVER_ERROR if solves else unit)

    slack = [0.0] * len(results)
    with np.errstate(all="ignore"), contextlib.suppress(Exception):  # shaken out of its domain
        exact = tape.evaluate(inputs, results, guarded=False)
        for _ in range(_REPLAYS):
            found = tape.evaluate([*map(shaken, inputs)], results, roughly, guarded=False)
            gaps = map(_distance, found, exact)
            slack = [max(old, _MARGIN * gap) for old, gap in zip(slack, gaps, strict=True)]
    return slack


def _distance(a: ArrayLike, b: ArrayLike) -> float:
    a, b = np.asarray(a, float), np.asarray(b, float)
    gaps = np.where((a == b) | ((a != a) & (b != b)), 0.0, abs(a - b))
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0.0))
