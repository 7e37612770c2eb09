"""One run of an optimiser: its options, its history, its best weights, and early stopping."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...stored import stored
from .objective import Objective

if TYPE_CHECKING:
    from tqdm import tqdm

MAX_STEPS = {"gd": 1000, "adam": 1000, "cg": 10_000, "lbfgs": 10_000, "lm": 2000}
_PATH_ELEMENTS = 250_000  # 2 MB of weights, past which the path is thinned
_WINDOW, _SHORT_WINDOW = 100, 10  # steps over which a rate of gain is measured


@stored
@dataclass(frozen=True, eq=False)
class History:
    """What happened at each step of a fit. Step 0 is the start; with batches a step is an epoch.

    `error` is E(w), `objective` adds decay and penalty, and `validation` is the error on the
    validation set, or None. `best_step` is the step whose weights were kept. `path[i]` has the
    weights at step `path_steps[i]`: every step of a small fit, and evenly spaced ones of a large.
    """

    error: np.ndarray
    objective: np.ndarray
    validation: np.ndarray | None
    best_step: int
    path: np.ndarray
    path_steps: np.ndarray

    def __len__(self) -> int:
        return len(self.error)

    def __repr__(self) -> str:
        return (
            f"History({len(self) - 1} steps, error from {self.error[0]:.6g} to "
            f"{self.error[self.best_step]:.6g} at step {self.best_step})"
        )


@dataclass(frozen=True)
class Plan:
    """The checked options of a fit. None stands for a default that depends on the problem."""

    objective: Objective
    method: str = "lm"
    max_steps: int = MAX_STEPS["lm"]
    tolerance: float | None = None
    held_out: Objective | None = None
    patience: int = 0
    learning_rate: float | None = None
    momentum: float = 0.0
    batch_size: int = 0
    progress: bool = False
    aim: float = 1e-9  # the distance sought for a small parametric model, if there is no tolerance


class Stop(Exception):
    """Ends a run from inside the optimiser. Its argument is the reason."""


class Tracker:
    """Records every step, keeps the best finite weights, and raises Stop when the run is over."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.objective, self.held_out = plan, plan.objective, plan.held_out
        self.rows: list[tuple[float, float, float]] = []  # error, objective, validation
        self.best = math.inf, 0, np.empty(0)  # score, step, weights
        self.latest = np.empty(0)  # weights
        self.path: dict[int, np.ndarray] = {}
        self.spacing = 1
        self.bar: tqdm | None = None

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return len(self.rows) - 1

    def record(self, w: np.ndarray, value: float) -> None:
        """Note that the optimiser is at `w`, where the objective is `value`."""
        if not (math.isfinite(value) and np.isfinite(w).all()):
            raise Stop("diverged")
        w, step = w.copy(), len(self.rows)
        score = value if self.held_out is None else self.held_out.value(w)
        self.rows.append((value - self.objective.regulariser(w), value, score))
        # Where rounding hides the difference, the later point has the smaller gradient.
        slack = self.objective.rounding(value) if self.held_out is None else 0.0
        if step == 0 or score < self.best[0] + slack:
            self.best = (score, step, w)
        self.latest = w
        self._extend_path(step, w)
        if self.bar is not None and step:
            self.bar.set_postfix_str(f"error {self.rows[-1][0]:.6g}", refresh=False)
            self.bar.update()
        if self.held_out is not None and step - self.best[1] >= self.plan.patience:
            raise Stop("patience")
        if step >= self.plan.max_steps:
            raise Stop("max_steps")

    def is_creeping(self, tolerance: float) -> bool:
        """Whether progress has nearly stopped among kinks, where the gradient is never 0."""
        if not self.objective.has_kinks or self.steps < _WINDOW:
            return False
        before, now = self.rows[-_WINDOW][1], self.rows[-1][1]
        return before - now <= _WINDOW * tolerance * abs(now)

    def has_settled(self) -> bool:
        """Whether a classifier's recent progress is small beside both its error and its total gain.

        The second condition keeps a plateau at the start, before anything is learnt, from counting.
        """
        if self.steps < _SHORT_WINDOW:
            return False
        before, now = self.rows[-_SHORT_WINDOW - 1][1], self.rows[-1][1]
        return before - now <= min(5e-3 * now, 5e-4 * (self.objective.baseline - now))

    def _extend_path(self, step: int, w: np.ndarray) -> None:
        if step % self.spacing == 0:
            self.path[step] = w
        if len(self.path) > max(2, _PATH_ELEMENTS // w.size):
            self.spacing *= 2
            self.path = {i: kept for i, kept in self.path.items() if i % self.spacing == 0}

    def history(self) -> History:
        """The run so far, which has at least its start."""
        error, objective, scores = np.array(self.rows).T
        _, best_step, w = self.best
        steps, path = zip(*sorted((self.path | {best_step: w}).items()), strict=True)
        validation = None if self.held_out is None else scores
        return History(error, objective, validation, best_step, np.array(path), np.array(steps))
