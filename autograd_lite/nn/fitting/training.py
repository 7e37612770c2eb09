"""`fit`: checking the options, running from each start, and keeping the best result."""

from __future__ import annotations

import math
import warnings
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from pickle import PicklingError

import numpy as np
from numpy.typing import ArrayLike

from ...advice import advising
from ...stored import stored
from ...transforms.jacobians import MAX_ELEMENTS, check_dense_size
from ..data import (
    Examples,
    Seed,
    as_amount,
    as_count,
    as_fraction,
    refuse_rows,
    require_choice,
    require_constant,
)
from ..derivatives.per_example import is_separable
from ..errors import examples
from ..frames import rows_of
from ..models import Model, require_model
from .history import MAX_STEPS, History, Plan
from .objective import Objective, Penalty
from .runs import Outcome, progress_bar, run_start, usable_start

UNCONVERGED = "The fit did not converge."


class ConvergenceWarning(UserWarning):
    """A fit ended somewhere other than at a minimum. The model has the best weights it found."""


@stored
@dataclass(frozen=True, eq=False)
class FitResult:
    """The result of `nn.fit`.

    `error` is E(w), without the weight decay or the penalty. `beta` is the maximum-likelihood noise
    precision N K / 2E (5.15), or None if the loss is not the sum of squares. `scores` has each
    start's validation error, or its objective if there is no validation set. `history` is that of
    the best start.
    """

    weights: np.ndarray = field(repr=False)
    error: float
    beta: float | None
    converged: bool
    message: str
    method: str
    history: History = field(repr=False)
    scores: np.ndarray = field(repr=False)


@advising
def fit(
    model: Model,
    X: ArrayLike,
    t: ArrayLike,
    *,
    method: str = "auto",
    weight_decay: float = 0.0,
    validation: tuple[ArrayLike, ...] | None = None,
    starts: int = 1,
    seed: Seed = None,
    executor: Executor | None = None,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    penalty: Penalty | None = None,
    max_steps: int | None = None,
    tolerance: float | None = None,
    patience: int = 50,
    learning_rate: float | None = None,
    momentum: float = 0.0,
    batch_size: int | None = None,
    progress: bool = True,
    max_elements: int = MAX_ELEMENTS,
) -> FitResult:
    """Minimise `E(w) + weight_decay / 2 * w @ w + penalty(w)`, and leave the result in the model.

    `method` is "lm" (Levenberg-Marquardt), "lbfgs", "cg", "gd" or "adam". "auto" chooses "lm" for
    small least-squares problems and most parametric models, and otherwise "lbfgs". "gd" and "adam"
    take `learning_rate` and `batch_size`, and "gd" takes `momentum`.

    `sigma` gives each target's known standard deviation, and `sample_weight` how many times each
    example counts. With `validation=(X, t)`, the fit stops once the validation error has not fallen
    for `patience` steps.

    With `starts` above 1 the best of several runs is kept. The first begins at the current weights,
    and the others at random ones drawn with `seed`. An `executor` runs them in parallel.

    A fit that does not converge gives a `ConvergenceWarning`, and one that is interrupted keeps its
    best weights so far. docs/networks.md has the details.

    >>> decay = ag.nn.Model(lambda x, w: w[0] * np.exp(-w[1] * x), [1.0, 1.0])
    >>> result = ag.nn.fit(decay, [0, 1, 2], [8, 4, 2])
    >>> result.converged, decay.weights.round(4)
    (True, array([8.    , 0.6931]))
    """
    require_model(model)
    require_choice("method", method, ["auto", *MAX_STEPS])
    _refuse_unused(method, learning_rate, batch_size, momentum)
    if not (penalty is None or callable(penalty)):
        raise TypeError(f"penalty must be a function of the flat weights, but got {penalty!r}.")
    data = examples(model, X, t, sigma, sample_weight)
    decay = as_amount("weight_decay", weight_decay, zero=True)
    objective = Objective(model, data, decay, penalty)
    method = _usual_method(objective) if method == "auto" else method
    if method == "lm":
        rows = max(model.size, data.t.size)
        check_dense_size("The matrix that method='lm' needs", rows, model.size, max_elements)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(
            f"executor must be an object such as ProcessPoolExecutor(4), but got {executor!r}."
        )
    plan = Plan(
        objective,
        method,
        MAX_STEPS[method] if max_steps is None else as_count("max_steps", max_steps),
        None if tolerance is None else as_amount("tolerance", tolerance),
        None if validation is None else _held_out(model, data, validation),
        as_count("patience", patience),
        None if learning_rate is None else as_amount("learning_rate", learning_rate),
        as_fraction("momentum", momentum),
        len(data.t) if batch_size is None else as_count("batch_size", batch_size),
        progress,
    )
    _check_start(plan)

    generators = np.random.default_rng(seed).spawn(as_count("starts", starts))
    weights = [model.weights, *map(model._random_weights, generators[1:])]
    best, scores = _best_start(plan, list(zip(weights, generators, strict=True)), executor)
    assert best.history is not None
    if not best.converged:
        warnings.warn(f"{UNCONVERGED} {best.message}", ConvergenceWarning, stacklevel=3)
    error = objective.error(best.weights)
    beta = data.targets / (2 * error) if error else math.inf
    return FitResult(
        best.weights,
        error,
        beta if model.loss == "sum_of_squares" else None,
        best.converged,
        best.message,
        method,
        best.history,
        np.array(scores),
    )


def _usual_method(objective: Objective) -> str:
    squares = objective.likelihood.takes_sigma and objective.penalty is None
    # L-BFGS may stray on a parametric model, which can be far from linear.
    is_curve = objective.is_parametric and objective.model.loss != "cross_entropy"
    return "lm" if objective.is_small and (squares or is_curve) else "lbfgs"


def _refuse_unused(
    method: str, learning_rate: object, batch_size: object, momentum: object
) -> None:
    if method not in ("gd", "adam") and (learning_rate is not None or batch_size is not None):
        raise ValueError(
            f"learning_rate and batch_size are for method='gd' or 'adam', not {method!r}. "
            "Choose one of those, or leave them out."
        )
    if method != "gd" and momentum:
        raise ValueError(f"momentum is for method='gd', but method is {method!r}. Leave it out.")


def _held_out(model: Model, data: Examples, validation: object) -> Objective:
    if not isinstance(validation, (tuple, list)) or len(validation) not in (2, 3):
        raise ValueError("validation must be a pair (X, t) or a triple (X, t, sigma).")
    try:
        held = examples(model, *validation[:3], classes=data.classes)
    except (TypeError, ValueError) as problem:
        raise type(problem)(f"In validation: {problem}") from problem
    if None not in (data.columns, held.columns) and data.columns != held.columns:
        raise ValueError(
            f"validation must have X's columns {data.columns}, but has {held.columns}."
        )
    return Objective(model, held)


@np.errstate(all="ignore")
def _check_start(plan: Plan) -> None:
    """Refuse a model that cannot be fitted from its current weights."""
    objective, model, X = plan.objective, plan.objective.model, plan.objective.data.X
    if objective.penalty is not None:
        require_constant("The penalty", lambda: objective._penalty(model.weights))
    if objective.is_bounded:  # the user's own optimiser may have moved the weights
        model._layout.require_inside(model.weights)
    w = usable_start(objective, model.weights)
    a, remedy = objective.activations(w), "Start from other weights, or standardise the data."
    y = objective.likelihood.outputs(a)
    refuse_rows(~np.isfinite(y), "At its starting weights the model's output is not finite", remedy)
    if objective.value(w) == math.inf:
        if model.loss == "poisson":
            bad = (y < 0) | ((y == 0) & (objective.data.t > 0))
            refuse_rows(bad, "A Poisson mean must be positive, but at the start it is not", remedy)
        what = "error" if not math.isfinite(objective.error(w)) else "penalty"
        raise ValueError(f"At the starting weights the {what} is not finite. {remedy}")
    if plan.batch_size < len(X) and not is_separable(model, X, w):
        rows = np.arange(len(X))[::-2]
        apart = model._plain_activations(rows_of(X, rows), w)
        if not np.allclose(apart, a[rows], 1e-8, 1e-12 * np.abs(a).max()):
            raise ValueError(
                "This model's rows are coupled: an example's output depends on which other "
                "examples are in its batch. Leave batch_size out."
            )


def _best_start(
    plan: Plan, starts: list[tuple[np.ndarray, np.random.Generator]], executor: Executor | None
) -> tuple[Outcome, list[float]]:
    """Run from every start. Even after an exception, the model gets the best weights found."""
    model, outcomes, futures = plan.objective.model, [], []
    several = len(starts) > 1 or executor is not None  # then the bar counts starts, not steps
    each = replace(plan, progress=plan.progress and not several)
    try:
        with progress_bar(len(starts), "starts", plan.progress and several) as bar:
            if executor is not None:
                futures = [executor.submit(run_start, each, *start) for start in starts]
            for i, start in enumerate(starts):
                outcomes.append(_awaited(futures[i]) if futures else run_start(each, *start))
                outcomes[-1].raise_failure()
                bar.update()
    finally:
        for future in futures[len(outcomes) :]:
            if not future.done():
                future.cancel()
            elif not future.cancelled() and future.exception() is None:
                outcomes.append(future.result())
        best = min(outcomes, key=lambda outcome: outcome.score, default=Outcome(model.weights))
        if best.history is not None:
            model.weights = best.weights
            model._remember(plan.objective.data)
    return best, [outcome.score for outcome in outcomes]


def _awaited(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except (PicklingError, AttributeError, TypeError) as problem:
        # A run returns its own exceptions, so this one came from pickling.
        raise TypeError(
            f"The model could not be sent to the executor's workers ({problem}). Define its "
            "functions with def at the top level of a module, or use threads or Dask."
        ) from problem
