"""`maximum_likelihood`: estimates and standard errors from any negative log-likelihood."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import require_constant
from ..nn.fitting.runs import minimised
from ..nn.fitting.training import UNCONVERGED, ConvergenceWarning
from ..nn.parameters import Bounds
from .approximation import approximate
from .named import NegativeLogLikelihood, Parameters
from .posterior import Posterior
from .residuals.diagnostics import announce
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

    `nll` gets the parameters of `start` as keywords. It returns one number, or an array of terms to
    be summed. `bounds` and `fixed` are as in `nn.Model`. There is no prior, and the result has
    every method of a `Posterior` but `predict`.

    >>> waits = np.array([0.2, 0.4, 0.5, 0.9])
    >>> nll = lambda rate: np.sum(rate * waits - np.log(rate))
    >>> post = ag.bayes.maximum_likelihood(nll, {"rate": 1.0}, bounds={"rate": (0, None)})
    >>> post.weights.round(3), post.stderr.round(3), np.round(post.profile("rate"), 2)
    (array([2.]), array([1.]), array([0.62, 4.65]))
    """
    model = Parameters(nll, start, bounds, fixed)
    base = NegativeLogLikelihood(model)
    with np.errstate(all="ignore"):
        require_constant("The negative log-likelihood", lambda: model._total(model.weights))
        if base.value(model.weights) == np.inf:
            raise ValueError(
                f"The negative log-likelihood is not finite at {model.named_weights}. Start inside "
                "its domain, and drop any NaN from the data."
            )
        outcome = minimised(base, model.weights).raise_failure()
        model.weights = w = outcome.weights
        mode = Round(base, w, np.zeros(w.size))
        try:
            post, off_the_mode = approximate(mode, base.data, "exact")
        except np.linalg.LinAlgError:
            if outcome.converged and mode.iterate.free.all():
                raise np.linalg.LinAlgError(
                    "The Hessian of the negative log-likelihood is not positive definite at "
                    f"{model.named_weights}. That point is a saddle, a kink or an edge of its "
                    "domain, or a parameter is redundant. Start from other values, give that edge "
                    "as a bound, or fix a parameter."
                ) from None
            post, off_the_mode = approximate(mode, base.data)  # on a bound it may be indefinite
    message = (
        f"{UNCONVERGED} It ended at {model.named_weights}. Check that the likelihood has a "
        "maximum, and start nearer to it or give bounds."
    )
    announce(post, [ConvergenceWarning(message)] if off_the_mode or not outcome.converged else [])
    return post
