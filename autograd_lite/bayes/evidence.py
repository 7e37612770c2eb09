"""`fit`: the weights, alpha and beta together."""

from __future__ import annotations

import copy
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import Examples, require_choice
from ..nn.fitting.objective import Objective
from ..nn.fitting.runs import usable_start
from ..nn.fitting.threads import single_threaded_scipy
from ..nn.invariances import standardise
from ..nn.models import Model
from ..nn.networks import Network
from ..transforms.jacobians import MAX_ELEMENTS
from .approximation import approximate
from .calibration import calibrated, tempered
from .climbing import climb, is_settled, textbook, widened
from .diagnostics import COLLAPSE, announce
from .laws import broad_alpha, checked_against, expected_score, unshrunk
from .posterior import Posterior
from .priors import Groups, relevance, weight_groups
from .problem import Problem, checked_examples
from .rounds import Round

_UNSETTLED = (
    "The textbook's updates of alpha and beta did not settle, as is common where a network can "
    "fit the noise. Use a smaller model, or leave updates out."
)


@advising
def fit(
    net: Model,
    X: ArrayLike,
    t: ArrayLike,
    *,
    prior: str | None = None,
    updates: str = "calibrated",
    max_elements: int = MAX_ELEMENTS,
) -> Posterior:
    """Fit a model, finding alpha and beta too, and return its posterior. `net` keeps the weights.

    `prior` is "layer" (an alpha for each layer's W and one for its b), "single", or "ard" (one for
    each input as well, ranked in `.relevance`). Each output gets its own beta. A network's data are
    standardised, and the scaling is stored in it. `updates="textbook"` follows (5.178) to (5.180)
    exactly, and so its default prior is "single"; otherwise that is "layer". An interrupted fit
    leaves the best weights so far in `net`.

    >>> x = np.linspace(0, 6, 40)
    >>> t = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 40)
    >>> p = ag.bayes.fit(ag.nn.MLP([1, 8, 1], seed=0), x, t).predict([1.5])
    >>> p.mean.round(1), p.std.round(1)
    (array([1.]), array([0.1]))
    """
    require_choice("updates", updates, ("calibrated", "textbook"))
    prior = ("single" if updates == "textbook" else "layer") if prior is None else prior
    data = checked_examples(net, X, t, None, None, max_elements)
    if net.loss == "cross_entropy" and not np.ptp(data.t, axis=0).any():
        raise ValueError("The labels have only one class. Give examples of two or more.")
    model = copy.deepcopy(net)
    model._remember(data)
    groups = weight_groups(model, prior)
    if isinstance(model, Network):
        standardise(model, data.X, data.t)
    found = None
    try:
        with np.errstate(all="ignore"), single_threaded_scipy():
            first, w = _first_problem(model, data, groups)
            for found in _search(first, w, groups, updates):
                model.weights = found.w
            assert found is not None
            unsettled = updates == "textbook" and not is_settled(first, found, groups, 1e-2)
    finally:
        if found is not None:
            for name in ("weights", "input_scaling", "output_scaling", "columns", "classes"):
                setattr(net, name, copy.deepcopy(getattr(model, name)))
    _, alpha, beta = found.problem
    if beta is not None and model.output_scaling is not None:
        beta = beta / model.output_scaling.scale**2
    problem = Problem(Objective(model, data), alpha, beta)
    post = approximate(problem, groups=groups, temperature=found.temperature)
    if prior == "single":
        post.alpha = float(alpha[0])
    if prior == "ard":
        post._relevance = relevance(first.base.model, first.base.data.X, found.w, groups)
    if COLLAPSE not in post.warnings and not _beats_a_constant(found):
        post.warnings += (COLLAPSE,)
    post.warnings += (_UNSETTLED,) * unsettled
    return announce(post)


def _first_problem(model: Model, data: Examples, groups: Groups) -> tuple[Problem, np.ndarray]:
    """The problem with the model's scalings moved into the data, and the weights to start from."""
    bare = copy.deepcopy(model)
    bare.input_scaling = bare.output_scaling = None
    pairs = ((data.X, model.input_scaling), (data.t, model.output_scaling))
    X, t = (x if s is None else (x - s.mean) / s.scale for x, s in pairs)
    base, variance = Objective(bare, Examples(X, t)), t.var(axis=0)
    variance[variance <= (1e-14 * t.mean(axis=0)) ** 2] = 1.0
    w = usable_start(base, bare.weights)
    first = Problem(base, np.ones(w.size), 1 / variance if base.is_least_squares else None)
    first.linearised(w)  # which refuses a start outside the model's domain
    return first._replace(alpha=broad_alpha(first, w, groups)) if base.is_law else first, w


def _search(first: Problem, w: np.ndarray, groups: Groups, updates: str) -> Iterator[Round]:
    """Ever better answers, of which the last is final."""
    base = first.base
    plain = unshrunk(first, w, groups) if base.is_law else None
    if plain is not None:
        yield plain
    if updates == "textbook":
        start = Round(first, w).under(first.alpha, None if first.beta is None else 10 * first.beta)
        yield from textbook(first if plain is None else plain.problem, plain or start, groups)
        return
    classifies = base.model.loss == "cross_entropy"
    for found in (calibrated if classifies else climb)(first, w, groups):
        yield found if plain is None else plain
    yield (tempered if classifies else widened)(checked_against(plain, found))


def _beats_a_constant(found: Round) -> bool:
    """Whether the evidence, or for a law the fit, is clearly above the best constant's."""
    base, t = found.problem.base, found.problem.base.data.t
    if not base.is_least_squares:
        return True
    with np.errstate(divide="ignore"):
        constant = -len(t) / 2 * np.log(2 * np.pi * np.e * t.var(axis=0)).sum()
    score = max(found.log_evidence, expected_score(found)) if base.is_law else found.log_evidence
    return bool(score > constant + 1 or np.isinf([constant, score]).any())
