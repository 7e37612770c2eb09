"""`maximum_likelihood`: the posterior of any likelihood, with no prior."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import require_constant
from ..nn.fitting.runs import minimised
from ..nn.fitting.training import UNCONVERGED
from ..nn.parameters import Bounds
from .approximation import approximate
from .named import Parameters
from .posterior import Posterior
from .problem import Problem
from .residuals.diagnostics import OFF_THE_MODE, announce
from .rounds import Round


@advising
def maximum_likelihood(
    nll: Callable[..., ArrayLike],
    start: Mapping[str, ArrayLike],
    *,
    bounds: Bounds | None = None,
    fixed: Iterable[str] | None = None,
) -> Posterior:
    """Minimise a negative log-likelihood, and take the covariance from its exact Hessian.

    `nll` gets the parameters of `start` as keywords, and returns one number or the terms of its
    sum. `bounds` and `fixed` are as in `nn.Model`. The posterior has no `predict`.

    >>> waits = np.array([0.2, 0.4, 0.5, 0.9])
    >>> nll = lambda rate: np.sum(rate * waits - np.log(rate))
    >>> post = ag.bayes.maximum_likelihood(nll, {"rate": 1.0}, bounds={"rate": (0, None)})
    >>> post.weights.round(3), post.stderr.round(3), np.round(post.profile("rate"), 2)
    (array([2.]), array([1.]), array([0.62, 4.65]))
    """
    model = Parameters(nll, start, bounds, fixed)
    base = model.objective()
    with np.errstate(all="ignore"):
        require_constant("The negative log-likelihood", lambda: base._penalty(model.weights))
        if base.value(model.weights) == np.inf:
            raise ValueError(
                f"The negative log-likelihood is not finite at {model.named_weights}. Start inside "
                "its domain, and drop any NaN from the data."
            )
        outcome = minimised(base, model.weights).raise_failure()
        model.weights = w = outcome.weights
        mode = Round(Problem(base, np.zeros(w.size), None), w)
        try:
            post = approximate(mode, base.data, "exact")
        except np.linalg.LinAlgError:
            if outcome.converged and mode.iterate.free.all():
                raise np.linalg.LinAlgError(
                    f"The negative log-likelihood does not curve up at {model.named_weights}. That "
                    "is a saddle, a kink or an edge of its domain, or a parameter is redundant. "
                    "Start from other values, give that edge as a bound, or fix a parameter."
                ) from None
            post = approximate(mode, base.data)  # on a bound it need not curve up
    others = tuple(x for x in post.warnings if not x.startswith(OFF_THE_MODE))
    if others != post.warnings or not outcome.converged:
        remedy = "Check that the likelihood has a maximum, and start nearer to it or give bounds."
        post.warnings = (f"{UNCONVERGED} It ended at {model.named_weights}. {remedy}", *others)
    announce(post.warnings)
    return post
