"""Checking a posterior's width by leaving one example out of the linearised model.

That needs no new fit: each example's own term is taken out of the Gaussian.
"""

from __future__ import annotations

import numpy as np

from ...nn.derivatives.jacobians import jacobian_at
from ...nn.networks import Network
from ..classes import centred, log_probabilities, square_roots
from ..rounds import Round

_SEPARABLE = 0.2  # the log loss for each example
_MODERATIONS = (1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)
_LEAST_GAIN = 0.1  # in the summed log loss: less would only buy confidence that N cannot back
_POINTS = 128  # for a softmax's average, which here is only compared


def left_out_factor(mode: Round) -> float:
    """The factor on every variance that makes 95% intervals honest.

    They must hold 95% of the left-out errors, and be no narrower than Student's, since beta is an
    estimate.
    """
    from scipy.special import ndtri, stdtrit

    errors, count = abs(mode.residuals) / np.sqrt(1 - mode.leverage), mode.leverage.size
    left_out = np.quantile(errors, min(0.95 * (count + 1) / count, 1))
    student = stdtrit(max(count - mode.leverage.sum(), 1), 0.975)
    return float(max(left_out, student) / ndtri(0.975)) ** 2


def sharpened(mode: Round) -> Round:
    """A classifier with a weaker prior on its last layer, for as long as that predicts better.

    Where classes are nearly separable the evidence keeps the logits too small.
    """
    model, loss = mode.objective.model, left_out(mode)[1]
    last = np.arange(model.size) >= (
        model._weighted[-1].span.start if isinstance(model, Network) else 0
    )
    for _ in range(3 if loss < _SEPARABLE * len(mode.activations) else 0):
        trial = mode.under(mode.problem.alpha / np.where(last, 10, 1), None).advanced(10)
        if not (found := left_out(trial)[1]) < loss - max(2.0, 0.03 * loss):
            break
        mode, loss = trial, found
    return mode


def left_out(mode: Round) -> tuple[float, float]:
    """The share of a classifier's covariance over which to average, and the least log loss.

    Where classes are nearly separable the posterior is cut off sharply on the side of wrong
    answers. Laplace's Gaussian spills over that edge, and an average over it is too unsure. So the
    share is the highest that predicts left-out examples about as well as any.
    """
    model, X, t = mode.objective.model, mode.objective.data.X, mode.objective.data.t
    joint, identity = model.output == "softmax", np.eye(t.shape[1])
    a, y = mode.activations, mode.outputs
    slopes = jacobian_at(model, X, mode.w, centred if joint else np.positive).T
    curvature = y[:, :, None] * (identity - y[:, None]) * (1.0 if joint else identity)
    try:
        drawn = mode.curvature.solve(slopes.reshape(t.size, -1)).reshape(slopes.shape)
        covariance = drawn @ slopes.mT
        covariance = np.linalg.solve(identity - covariance @ curvature, covariance)
    except np.linalg.LinAlgError:  # an example that alone determines a weight
        return 1.0, np.inf
    a = a + np.einsum("njk,nk->nj", covariance, y - t)
    spread = square_roots(covariance) if joint else np.abs(np.einsum("nkk->nk", covariance)) ** 0.5
    losses = np.array(
        [-log_probabilities(a, spread * x**0.5, t, _POINTS).sum() for x in _MODERATIONS]
    )
    good = losses <= losses.min() + np.clip(0.03 * losses.min(), _LEAST_GAIN, 1.0)
    return _MODERATIONS[good.argmax()], float(losses.min())


def smoothing_doubt(root: np.ndarray, alpha: np.ndarray, factor: float) -> np.ndarray:
    """A root of the covariance that is gained if the prior has `factor` times the variance.

    The best prior smooths away some of the truth, most of all at the edges of the data. This widens
    the error bars there, and hardly at all where the data decide.
    """
    shares, axes = np.linalg.eigh(root.T * alpha @ root)
    lost = (1 - 1 / factor) * shares.clip(0, 1)
    return root @ axes * np.sqrt(lost / (1 - lost))
