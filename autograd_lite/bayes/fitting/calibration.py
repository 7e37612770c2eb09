"""Calibrating a posterior's width by leave-one-out cross-validation of the linearised model.

That needs no new fits: each example's term is simply removed from the Gaussian.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...nn.derivatives.jacobians import jacobian_at
from ...nn.networks import Network
from ..classes import centred, log_probabilities, square_roots
from ..rounds import Round

_SEPARABLE = 0.2  # classes count as separable below this log loss per example
_MODERATIONS = (1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)
_POINTS = 128  # for a softmax's average; few are needed, since the losses are only compared


def variance_factor(mode: Round) -> float:
    """The factor on every variance that calibrates the 95% intervals.

    They must hold 95% of the leave-one-out errors. They must also be no narrower than Student's,
    since beta is an estimate.
    """
    from scipy.special import ndtri, stdtrit

    errors, count = abs(mode.residuals) / np.sqrt(1 - mode.leverage), mode.leverage.size
    observed = np.quantile(errors, min(0.95 * (count + 1) / count, 1))
    student = stdtrit(max(count - mode.leverage.sum(), 1), 0.975)
    return float(max(observed, student) / ndtri(0.975)) ** 2


def sharpened(mode: Round) -> Round:
    """Weaken the prior on a classifier's last layer, for as long as that predicts better.

    If the classes are nearly separable, the evidence keeps the logits too small.
    """
    model, loss = mode.objective.model, leave_one_out(mode).min()
    last = np.arange(model.size) >= (
        model._weighted[-1].span.start if isinstance(model, Network) else 0
    )
    for _ in range(3 if loss < _SEPARABLE * len(mode.activations) else 0):
        trial = replace(mode, alpha=mode.alpha / np.where(last, 10, 1)).advanced(10)
        if not (found := leave_one_out(trial).min()) < loss - max(2.0, 0.03 * loss):
            break
        mode, loss = trial, found
    return mode


def moderation(mode: Round, has_hidden_units: bool) -> float:
    """The fraction of a classifier's covariance to average over.

    If the classes are nearly separable, the true posterior ends sharply on the side of wrong
    answers. The Gaussian extends past that edge, so an average over it is underconfident. The
    fraction chosen is the largest whose leave-one-out log loss is close to the least.

    Without hidden units the Gaussian is usually good, so only a clear gain narrows it. With them it
    usually needs narrowing, but a small sample is often separable by chance. Smoothed targets keep
    that from being taken for certainty.
    """
    smoothing, least_gain = (0.5, 0.1) if has_hidden_units else (0.0, 1.0)
    losses = leave_one_out(mode, smoothing)
    return _MODERATIONS[np.argmax(losses <= losses.min() + least_gain)]


def leave_one_out(mode: Round, smoothing: float = 0.0) -> np.ndarray:
    """A classifier's summed leave-one-out log loss, at each of `_MODERATIONS`.

    The targets are smoothed, as in Platt scaling, as if `smoothing` examples had a random label.
    """
    model, X, t = mode.objective.model, mode.objective.data.X, mode.objective.data.t
    joint, identity = model.output == "softmax", np.eye(t.shape[1])
    a, y = mode.activations, mode.outputs
    J = jacobian_at(model, X, mode.w, centred if joint else np.positive).T
    curvature = y[:, :, None] * (identity - y[:, None]) * (1.0 if joint else identity)
    try:
        gain = mode.curvature.solve(J.reshape(t.size, -1)).reshape(J.shape)
        covariance = gain @ J.mT
        covariance = np.linalg.solve(identity - covariance @ curvature, covariance)
    except np.linalg.LinAlgError:  # an example that alone determines a weight
        return np.array([np.inf])
    a = a + np.einsum("njk,nk->nj", covariance, y - t)
    spread = square_roots(covariance) if joint else abs(np.einsum("nkk->nk", covariance)) ** 0.5
    chance = 1 / t.shape[1] if joint else 0.5
    t = t + smoothing / len(t) * (chance - t)
    return np.array(
        [-log_probabilities(a, spread * x**0.5, t, _POINTS).sum() for x in _MODERATIONS]
    )
