"""`fit`: the weights, their prior and the noise together."""

from __future__ import annotations

import copy

import numpy as np
from numpy.typing import ArrayLike

from ..advice import advising
from ..nn.data import require_choice
from ..nn.fitting.threads import single_threaded_scipy
from ..nn.frames import require_aligned
from ..nn.models import Model
from ..transforms.jacobians import MAX_ELEMENTS
from .datasets import checked_examples, with_covariance, without_gaps
from .fitting.alternation import Alternation
from .posterior import Posterior
from .residuals.diagnostics import announce


@advising
def fit(
    net: Model,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    missing: str = "raise",
    prior: str | None = None,
    updates: str = "calibrated",
    max_elements: int = MAX_ELEMENTS,
) -> Posterior:
    """Fit a model and return its posterior. `net` keeps the weights, even after an interruption.

    Known errors are given as `sigma`, or as the `covariance` of `t.ravel()`. Otherwise the noise is
    found from the residuals: for each output, and as a function of the inputs. `missing="drop"`
    leaves out rows with gaps.

    A parametric model has no prior unless one is named. A network's data are standardised, and its
    `prior` is "layer" (an alpha for each layer's W and one for its b), "single", or "ard" (one for
    each input as well, ranked in `.relevance`). `updates="textbook"` follows (5.178) to (5.180)
    exactly, with even noise and by default a single alpha.

    >>> x = np.linspace(0, 6, 40)
    >>> t = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 40)
    >>> p = ag.bayes.fit(ag.nn.MLP([1, 8, 1], seed=0), x, t).predict([4.7])
    >>> p.mean.round(1), p.std.round(1)
    (array([-1.]), array([0.1]))
    >>> line = ag.nn.Model(lambda x, a, b: a + b * x, {"a": 0, "b": 0})
    >>> post = ag.bayes.fit(line, [-1, 0, 1], [1, 2, 3], sigma=0.3)
    >>> post.weights.round(2), post.stderr.round(2)
    (array([2., 1.]), array([0.17, 0.21]))
    """
    require_choice("updates", updates, ("calibrated", "textbook"))
    require_choice("missing", missing, ("raise", "drop"))
    require_aligned(t=t, covariance=covariance if np.ndim(t) == 1 else None)
    if missing == "drop":
        X, t, sigma, covariance = without_gaps(net, X, t, sigma, covariance)
    data = checked_examples(net, X, t, sigma, None, max_elements)
    if covariance is not None:
        data = with_covariance(net, data, covariance)
    if net.loss == "cross_entropy" and not np.ptp(data.t, axis=0).any():
        raise ValueError("The labels have only one class. Give examples of two or more.")
    model = copy.deepcopy(net)
    model._remember(data)
    with np.errstate(all="ignore"), single_threaded_scipy():
        fitting, found = Alternation(model, data, prior, updates == "textbook"), None
        try:
            for found in fitting.rounds():
                model.weights = found.w
        finally:
            if found is not None:
                net.weights = found.w
                for name in ("input_scaling", "output_scaling", "columns", "classes"):
                    setattr(net, name, copy.deepcopy(getattr(model, name)))
        assert found is not None
        post = fitting.posterior(found)
    announce(post.warnings)
    return post
