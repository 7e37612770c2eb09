"""`fit`: estimating the weights, the strength of their prior and the noise together."""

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
    """Fit a model and return its posterior. `net` gets the fitted weights, even if interrupted.

    If the errors of `t` are known, give their standard deviations as `sigma`, or the covariance
    matrix of `t.ravel()` as `covariance`. Otherwise the noise is estimated from the residuals, for
    each output and as a function of the inputs. `missing="drop"` leaves out the rows that have
    missing values.

    A parametric model (`nn.Model`) has no prior unless you name one. A network's data are
    standardised, and the precision alpha of its Gaussian prior is estimated. With `prior="layer"`,
    the default, each layer has one alpha for its weights and one for its biases. With "single"
    there is one for all. With "ard" each input also has its own, and `.relevance` ranks the inputs.

    `updates="textbook"` follows Bishop's (5.178) to (5.180) exactly. It assumes constant noise, and
    by default uses a single alpha.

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
        post, notes = fitting.posterior(found)
    announce(post, notes)
    return post
