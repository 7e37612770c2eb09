"""Fitting a model: checking the request, making each start, and keeping the best."""

from __future__ import annotations

import math
import warnings
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from pickle import PicklingError
from typing import Any

import numpy as np

from ..core.modes import no_grad
from ..core.node import data_of
from ..transforms.jacobians import MAX_ELEMENTS, check_dense_size
from .data import Examples, as_amount, as_count, examples, refuse_rows, require_choice
from .history import History
from .models import Model, require_model
from .objective import Objective
from .optimisers import as_fraction
from .runs import Outcome, Plan, progress_bar, run_start
from .sweeps import is_separable

_MAX_STEPS = {"gd": 1000, "adam": 1000, "cg": 10_000, "lbfgs": 10_000, "lm": 2000}


class ConvergenceWarning(UserWarning):
    """A fit ended somewhere other than at a minimum. The model has the best weights it found."""


@dataclass(frozen=True, eq=False)
class FitResult:
    """What `nn.fit` found.

    `error` is E(w), without the weight decay. `beta` is the maximum-likelihood noise precision
    N K / 2E (5.15), or None for cross-entropy. `scores` has what each start reached: its
    validation error if there is one, or else its objective. `history` is the best start's.
    """

    weights: np.ndarray = field(repr=False)
    error: float
    beta: float | None
    converged: bool
    message: str
    method: str
    history: History = field(repr=False)
    scores: np.ndarray = field(repr=False)


def fit(
    model: Model,
    X: Any,
    t: Any,
    *,
    method: str = "auto",
    weight_decay: float = 0.0,
    validation: tuple[Any, ...] | None = None,
    starts: int = 1,
    seed: Any = None,
    executor: Executor | None = None,
    sigma: Any = None,
    max_steps: int | None = None,
    tolerance: float | None = None,
    patience: int = 50,
    learning_rate: float | None = None,
    momentum: float = 0.0,
    batch_size: int | None = None,
    progress: bool = True,
    max_elements: int = MAX_ELEMENTS,
) -> FitResult:
    """Minimise `E(w) + weight_decay / 2 * w @ w`, and leave the best weights in the model.

    `method` is "lm", "lbfgs", "cg", "gd" or "adam"; "auto" takes "lm" for small least-squares
    problems and otherwise "lbfgs". "gd" and "adam" take `learning_rate` and `batch_size`, and "gd"
    takes `momentum`. `sigma` gives each target's known error. `validation=(X, t)` stops after
    `patience` steps without a gain. The first of `starts` is the current weights, the others are
    drawn with `seed`, and `executor` runs them. A fit that did not converge warns, and one that is
    interrupted keeps its best weights. docs/networks.md has the details.

    >>> law = ag.nn.Model(lambda x, w: w[0] * np.exp(-w[1] * x), [1.0, 1.0])
    >>> result = ag.nn.fit(law, [0, 1, 2], [8, 4, 2])
    >>> result.converged, law.weights.round(4)
    (True, array([8.    , 0.6931]))
    """
    require_model(model)
    require_choice("method", method, ["auto", *_MAX_STEPS])
    _refuse_unused(method, learning_rate, batch_size, momentum)
    data = examples(model, X, t, sigma)
    objective = Objective(model, data, as_amount("weight_decay", weight_decay, zero=True))
    if method == "auto":
        method = "lm" if model.loss == "sum_of_squares" and objective.is_small else "lbfgs"
    if method == "lm":
        rows = max(model.size, data.t.size if objective.is_law else 0)
        check_dense_size("For 'lm' (unlike 'lbfgs') a matrix", rows, model.size, max_elements)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(
            f"executor must be an object such as ProcessPoolExecutor(4), but got {executor!r}."
        )
    plan = Plan(
        objective,
        None if validation is None else _held_out(model, data, validation),
        method,
        _MAX_STEPS[method] if max_steps is None else as_count("max_steps", max_steps),
        as_count("patience", patience),
        None if tolerance is None else as_amount("tolerance", tolerance),
        None if learning_rate is None else as_amount("learning_rate", learning_rate),
        as_fraction("momentum", momentum),
        len(data.t) if batch_size is None else as_count("batch_size", batch_size),
        progress,
    )
    _check_start(plan)

    generators = np.random.default_rng(seed).spawn(as_count("starts", starts))
    weights = [model.weights, *map(model._random_weights, generators[1:])]
    best, scores = _best_start(plan, list(zip(weights, generators, strict=True)), executor)
    if not best.converged:
        warnings.warn(f"The fit did not converge. {best.message}", ConvergenceWarning, stacklevel=2)
    error = objective.error(best.weights)
    beta = data.t.size / (2 * error) if error else math.inf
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


def _refuse_unused(method: str, learning_rate: Any, batch_size: Any, momentum: Any) -> None:
    if method not in ("gd", "adam") and (learning_rate is not None or batch_size is not None):
        raise ValueError(
            f"learning_rate and batch_size are for method='gd' or 'adam', not {method!r}. "
            "Choose one of those, or leave them out."
        )
    if method != "gd" and momentum:
        raise ValueError(f"momentum is for method='gd', but method is {method!r}. Leave it out.")


def _held_out(model: Model, data: Examples, validation: Any) -> Objective:
    if not isinstance(validation, (tuple, list)) or len(validation) not in (2, 3):
        raise ValueError("validation must be a pair (X, t) or a triple (X, t, sigma).")
    try:
        held = examples(model, *validation)
    except (TypeError, ValueError) as problem:
        raise type(problem)(f"In validation: {problem}") from problem
    if None not in (data.columns, held.columns) and data.columns != held.columns:
        raise ValueError(
            f"validation must have X's columns {data.columns}, but has {held.columns}."
        )
    return Objective(model, held, 0.0)


@np.errstate(all="ignore")
def _check_start(plan: Plan) -> None:
    """Refuse a model that cannot be fitted from its current weights."""
    model, X, w = plan.objective.model, plan.objective.data.X, plan.objective.model.weights
    remedy = "Start from other weights, or standardise the data."
    with no_grad():
        y = data_of(model._outputs(X, w))
    refuse_rows(~np.isfinite(y), "At its starting weights the model's output is not finite", remedy)
    if plan.objective.value(w) == math.inf:
        raise ValueError(f"At the starting weights the error is not finite. {remedy}")
    if plan.batch_size < len(X) and not is_separable(model, X, w):
        rows = np.arange(len(X))[::-2]
        with no_grad():
            apart = data_of(model._outputs(X[rows], w))
        if not np.allclose(apart, y[rows], 1e-8, 1e-12 * np.abs(y).max()):
            raise ValueError(
                "This model's rows are coupled: an example's output depends on which others are "
                "with it. Leave batch_size out."
            )


def _best_start(
    plan: Plan, starts: list[Any], executor: Executor | None
) -> tuple[Outcome, list[float]]:
    """Make every start. Whatever happens, the model gets the best weights that any has reported."""
    model, outcomes, futures = plan.objective.model, [], []
    several = len(starts) > 1 or executor is not None  # then the bar counts starts, not steps
    each = replace(plan, progress=plan.progress and not several)
    try:
        with progress_bar(len(starts), "starts", plan.progress and several) as bar:
            if executor is not None:
                futures = [executor.submit(run_start, each, *start) for start in starts]
            for i, start in enumerate(starts):
                outcomes.append(_awaited(futures[i]) if futures else run_start(each, *start))
                if outcomes[-1].failure is not None:
                    raise outcomes[-1].failure
                bar.update()
    finally:
        for future in futures[len(outcomes) :]:
            if not future.done():
                future.cancel()
            elif not future.cancelled() and future.exception() is None:
                outcomes.append(future.result())
        best = min(outcomes, key=lambda outcome: outcome.score, default=Outcome())
        if best.weights is not None:
            model.weights = best.weights
            model.columns = plan.objective.data.columns or model.columns
    return best, [outcome.score for outcome in outcomes]


def _awaited(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except (PicklingError, AttributeError, TypeError) as problem:  # a start returns its own errors
        raise TypeError(
            f"The model could not be sent to the executor's workers ({problem}). Define its "
            "functions with def at the top level of a module, or use threads or Dask."
        ) from problem
