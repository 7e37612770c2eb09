"""A classifier's prior and temperature, chosen by leaving one example out.

The evidence alone serves classifiers badly. Where classes are nearly separable the posterior is
far from Gaussian: it is cut off sharply on the side of wrong answers, and Laplace's approximation
spills over that edge, which makes every prediction too unsure. So the covariance is multiplied by
a temperature of at most 1, and priors are compared by how well they then predict.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..nn.derivatives.jacobians import jacobian_at
from ..nn.networks import Network
from .classes import centred, log_probabilities, square_roots
from .priors import Groups
from .problem import Problem
from .rounds import Round

_TEMPERATURES = (1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)
_STIFFNESSES = (1.0, 0.2, 0.04)  # of the first layer's prior, at each start
_MOST_SWEEPS = 4
_LEAST_GAIN = 0.1  # in the summed log loss: less would only buy confidence that N cannot back
_POINTS = 128  # for a softmax's average, which here is only compared


class Candidate(NamedTuple):
    """A mode, and the log loss that leaving one out gives at the best temperature."""

    mode: Round
    loss: float

    def beats(self, other: Candidate) -> bool:
        """Leaving one out is noisy, so the evidence has a say too: less where little is lost."""
        say = min(self.loss + 1, other.loss + 1, 40.0) / 40
        gain = other.loss - self.loss + say * (self.mode.log_evidence - other.mode.log_evidence)
        return bool(other.loss == np.inf or gain > _LEAST_GAIN)


def calibrated(first: Problem, w: np.ndarray, groups: Groups) -> Iterator[Round]:
    """Ever better modes: from a few starts, and then by moving the best one's alphas about."""
    best, early = None, _feeds_hidden_units(first, groups)
    for alpha in _starts(first, groups, early):
        found = _judged(Round(first._replace(alpha=alpha), w), 80)
        if best is None or found.beats(best):
            yield (best := found).mode
    assert best is not None
    scalings = [np.where(early, 1.0, 10.0), np.where(early, 4.0, 1.0)][: 1 + early.any()]
    for _ in range(_MOST_SWEEPS):
        before = best
        if best.loss < np.inf and (found := _judged(_reestimated(best.mode, groups), 40)).beats(
            best
        ):
            yield (best := found).mode
        for factors in scalings:
            for alpha in (best.mode.problem.alpha / factors, best.mode.problem.alpha * factors):
                if (found := _judged(best.mode.under(alpha, None), 40)).beats(best):
                    yield (best := found).mode
                    break
        if best is before:
            break
    yield best.mode.at_mode()


def tempered(mode: Round) -> Round:
    """The mode, with its temperature set."""
    mode.temperature = _left_out(mode)[0]
    return mode


def _feeds_hidden_units(first: Problem, groups: Groups) -> np.ndarray:
    """The weights whose groups all lie in a network's first hidden layer."""
    net, early = first.base.model, np.zeros(len(first.alpha), bool)
    if isinstance(net, Network) and len(net._weighted) > 1:
        early[net._weighted[0].span] = True
    return (groups.total(1.0 * ~early) == 0)[groups.of_weight]


def _starts(first: Problem, groups: Groups, early: np.ndarray) -> list[np.ndarray]:
    """Priors from stiff to supple. A stiff one keeps a network linear, and it then stays so."""
    net = first.base.model
    if not isinstance(net, Network):
        return [first.alpha * 1e-4**i for i in range(5 if first.base.is_skewed else 1)]
    if not early.any():
        return [first.alpha * stiffness for stiffness in _STIFFNESSES]
    layer = net._weighted[0]
    alpha = np.where(early, 1.0, 0.05)
    alpha[layer.span.start : layer._first_bias] = layer.W.shape[1]
    return [alpha * np.where(early, stiffness, 1.0) for stiffness in _STIFFNESSES]


def _reestimated(here: Round, groups: Groups) -> Round:
    """MacKay's alpha = gamma / |w|^2 (5.178), within a factor of 10."""
    old, gamma = here.problem.alpha, groups.total(here.gamma)
    alpha = (np.maximum(gamma, 1e-10) / groups.total(here.w**2))[groups.of_weight]
    return here.under(np.clip(alpha, old / 10, old * 10), None)


def _judged(start: Round, steps: int) -> Candidate:
    mode = start.at_mode() if start.objective.is_law else start.descended(steps)
    return Candidate(mode, _left_out(mode)[1] + _saturation(mode))


def _saturation(mode: Round) -> float:
    """A charge on a prior that lets the first hidden units saturate.

    Their slopes then vanish, and the linearised model takes every example to have had no say.
    """
    net = mode.objective.model
    if not isinstance(net, Network) or len(net._weighted) == 1:
        return 0.0
    layer = net._weighted[0]
    variance = np.sum(1 / mode.problem.alpha[layer.span]) / len(layer.W)
    return 0.5 * max(float(np.log(variance / 5)), 0.0)


def _left_out(mode: Round) -> tuple[float, float]:
    """The highest temperature that predicts each example about as well as any, and the least loss.

    Each example's own term is taken out of the linearised posterior, which needs no new fit.
    """
    if mode.log_evidence == -np.inf:
        return 1.0, np.inf
    model, X, t = mode.objective.model, mode.objective.data.X, mode.objective.data.t
    joint, identity = model.output == "softmax", np.eye(t.shape[1])
    a = model._plain_activations(X, mode.w)
    y = mode.objective.likelihood.outputs(a)
    covariance = mode.covariances(jacobian_at(model, X, mode.w, centred if joint else np.positive))
    curvature = y[:, :, None] * (identity - y[:, None]) * (1.0 if joint else identity)
    try:
        covariance = np.linalg.solve(identity - covariance @ curvature, covariance)
    except np.linalg.LinAlgError:  # an example that alone determines a weight
        return 1.0, np.inf
    a = a + np.einsum("njk,nk->nj", covariance, y - t)
    spread = square_roots(covariance) if joint else np.abs(np.einsum("nkk->nk", covariance)) ** 0.5
    losses = np.array(
        [-log_probabilities(a, spread * x**0.5, t, _POINTS).sum() for x in _TEMPERATURES]
    )
    good = losses <= losses.min() + np.clip(0.03 * losses.min(), _LEAST_GAIN, 1.0)
    return _TEMPERATURES[good.argmax()], float(losses.min()) if good.any() else np.inf
