"""One run of a fit, from its starting weights to its outcome. It may be in another process."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..data import Seed
from ..networks import Network
from .descent import with_line_searches
from .epochs import in_epochs
from .history import History, Plan, Stop, Tracker
from .levenberg import levenberg_marquardt
from .objective import Objective
from .threads import single_threaded_scipy
from .verdict import verdict

if TYPE_CHECKING:
    from tqdm import tqdm


_PROGRESS_DELAY = 2.0  # seconds before a progress bar appears
_SATURATED = 30.0  # beyond this activation, a logistic output's derivative is lost in rounding
_COSTLY = 1e6  # examples times weights


@dataclass(frozen=True)
class Outcome:
    """How a run ended. Of several, the one with the lowest `score` is kept."""

    weights: np.ndarray
    score: float = math.inf
    history: History | None = None
    converged: bool = False
    message: str = ""
    failure: BaseException | None = None

    def raise_failure(self) -> Outcome:
        """Raise the exception that ended the run, if one did."""
        if self.failure is not None:
            raise self.failure
        return self


def progress_bar(total: int, name: str, wanted: bool) -> tqdm:
    """A progress bar that appears only if the run is long, in a terminal or a notebook."""
    from tqdm import tqdm

    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    watched = in_notebook or (hasattr(stream, "isatty") and stream.isatty())
    options = {"delay": _PROGRESS_DELAY, "mininterval": 0.5, "leave": False}
    return tqdm(total=total, desc=name, disable=not (wanted and watched), **options)


def usable_start(objective: Objective, w: np.ndarray) -> np.ndarray:
    """`w`; or, if the outputs are saturated and it helps, `w` with a last layer of zeros.

    Random weights saturate the outputs when an input is large, as years are.
    """
    model = objective.model
    if model.output == "identity" or np.abs(objective.activations(w)).max() < _SATURATED:
        return w
    zeroed = w.copy()
    if isinstance(model, Network):
        zeroed[model._weighted[-1].span] = 0.0
    elif objective.is_linear:
        zeroed = objective.clip(0 * w)
    return zeroed if objective.value(zeroed) < objective.value(w) else w


@np.errstate(all="ignore")  # a trial step may overflow, and is then refused
@single_threaded_scipy()
def run_start(plan: Plan, w: np.ndarray, rng: Seed) -> Outcome:
    """Fit from `w`. An exception is returned with the best weights so far, to be raised later."""
    tracker = Tracker(plan)
    converged, message, failure = False, "", None
    try:
        with progress_bar(plan.max_steps, plan.method, plan.progress) as tracker.bar:
            reason = _optimise(plan, tracker, w, rng)
        if tracker.rows:
            converged, message = verdict(tracker, reason, _tolerances(plan)[1])
    except BaseException as raised:
        failure = raised
    score, _, best = tracker.best
    if not best.size:
        return Outcome(w, failure=failure)
    return Outcome(best, score, tracker.history(), converged, message, failure)


def minimised(objective: Objective, w: np.ndarray) -> Outcome:
    """A quiet run of Levenberg-Marquardt, to about a millionth of a standard error."""
    return run_start(Plan(objective, aim=1e-7), w, None)


def _tolerances(plan: Plan) -> tuple[float, float]:
    """The distance that a run aims for, and the larger one that still counts as converged."""
    objective = plan.objective
    if plan.tolerance is not None:
        return plan.tolerance, plan.tolerance
    if objective.is_parametric and objective.is_small:
        return plan.aim, 1e-6
    return 1e-8 if plan.method == "lm" else 1e-6 if objective.is_small else 1e-5, 1e-4


def _optimise(plan: Plan, tracker: Tracker, w: np.ndarray, rng: Seed) -> str:
    """Run the method, and say why it ended."""
    objective, method, (aim, accepted) = plan.objective, plan.method, _tolerances(plan)
    try:
        if plan.learning_rate is None or objective.value(w) == math.inf:
            w = usable_start(objective, w)
        tracker.record(w, objective.value(w))
        derivatives = objective.linearised if method == "lm" else objective.value_and_gradient
        value, gradient = derivatives(w)[:2]
        if not np.isfinite(gradient[objective.free(w, value, gradient)]).all():
            return "no gradient"
        if method == "lm":
            levenberg_marquardt(tracker, w, aim)
            # It stops at a kink, or in a network's narrow valley, so L-BFGS finishes the run.
            if objective.has_kinks or not (objective.is_parametric or objective.uses_spectrum):
                aim = (plan.tolerance or 1e-6) if objective.has_kinks else accepted
                with_line_searches(tracker, tracker.latest, aim, "lbfgs")
        elif method in ("lbfgs", "cg"):
            with_line_searches(tracker, w, aim, method, may_settle=_may_settle(plan))
        else:
            in_epochs(tracker, w, aim, np.random.default_rng(rng))
            return "arrived"
    except Stop as stop:
        return str(stop)
    return "stalled"


def _may_settle(plan: Plan) -> bool:
    """Whether this is a large classifier, whose last 2% of progress takes most of the steps."""
    objective, model = plan.objective, plan.objective.model
    large = not objective.is_small and len(objective.data.t) * model.size >= _COSTLY
    hidden = not (objective.is_parametric or objective.is_linear)
    return large and hidden and model.loss == "cross_entropy" and plan.tolerance is None
