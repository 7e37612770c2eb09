"""The signs that a posterior should not be trusted, each with its remedy."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from ..nn.networks import Network
from .factors import Factors
from .objective import Objective
from .posterior import Posterior

_FAR = 0.25  # standard errors from the mode

COLLAPSE = (
    "The fit has collapsed to a constant, or is no better than one. Either X says nothing about t, "
    "or the prior is too strong for the noise. Check X, then try a smaller alpha / beta, other "
    "starting weights or more data."
)


def announce(post: Posterior) -> Posterior:
    """Issue a posterior's warnings, at the line that called our caller."""
    for message in post.warnings:
        warnings.warn(message, stacklevel=3)
    return post


def troubles(
    objective: Objective, r: np.ndarray, J: np.ndarray, factors: Factors, gamma: float
) -> Iterator[str]:
    """A message for each thing that is wrong. `r` and `J` are the objective's, at the weights."""
    if distance := _distance_from_mode(objective, r, J, factors):
        ratios = np.outer(objective.alpha, 1 / objective.beta)
        remedy = "bayes.fit, which allows a different alpha and beta for each weight and output"
        if np.ptp(ratios) == 0:
            remedy = f"nn.fit(model, X, t, weight_decay={ratios[0, 0]:.6g}), which is alpha / beta"
        yield (
            f"The weights are not at a mode of the posterior: they are about {distance:.2g} "
            f"standard errors from one, so the error bars may be wrong. Find it with {remedy}. If "
            "that was done, try other starting weights."
        )
    if (loose := np.flatnonzero(factors.weak | _saturated(objective, r, factors))).size:
        names = ", ".join(f"w[{i}]" for i in loose[:8]) + ", ..." * (loose.size > 8)
        yield (
            f"The data cannot identify {names}: other values fit as well, so their standard errors "
            "are huge or infinite. Remove or fix a redundant parameter, give a prior with a larger "
            "alpha, or measure where they matter."
        )
    if gamma > 0.9 * r.size:
        yield (
            f"gamma, the effective number of parameters, is {gamma:.1f}, near the number of "
            f"targets N = {r.size}. The model can fit the noise, so nothing is left to check the "
            "error bars with. Use a smaller model, a larger alpha or more data."
        )
    if objective.alpha.any() and not distance and _is_constant(objective):
        yield COLLAPSE


def _distance_from_mode(
    objective: Objective, r: np.ndarray, J: np.ndarray, factors: Factors
) -> float:
    """The length of Newton's step in standard errors, or 0 if that is too little to matter."""
    w = objective.model.weights
    whitened = (r @ J + objective.alpha * w) @ factors.root
    distance = float(np.linalg.norm(whitened))
    if distance <= _FAR + _rounding(objective):
        return 0.0
    if _may_have_kinks(objective):
        # At a kink the slope does not vanish, so ask whether the step really leads down.
        step = factors.root @ whitened
        lowest = np.nanmin([objective.value(w - step / 2**i) for i in range(20)])
        if objective.value(w, r) - lowest < _FAR**2 / 2:
            return 0.0
    return distance


def _rounding(objective: Objective) -> float:
    """A generous length for the rounding errors that are all a perfect fit has left."""
    t, sigma = objective.data.t, objective.data.sigma
    return 1e-13 * float(np.linalg.norm(t * objective.beta**0.5 / (1 if sigma is None else sigma)))


def _may_have_kinks(objective: Objective) -> bool:
    layers = objective.model.layers if isinstance(objective.model, Network) else ()
    pooled = any(getattr(layer, "kind", None) == "max" for layer in layers)
    return pooled or any(h == "relu" or callable(h) for x in layers for h in x._activations)


def _saturated(objective: Objective, r: np.ndarray, factors: Factors) -> np.ndarray:
    """The weights, with no prior, that have run off to where the model barely feels them.

    Moving one weight by 1 / scale should change the residuals by a length of 1.
    """
    w = objective.model.weights
    suspects = (objective.alpha == 0) & (abs(w) * factors.scale < 0.1)
    suspects &= _rounding(objective) < 1
    for i in np.flatnonzero(suspects).tolist():
        moved = objective.residuals(w + np.eye(1, w.size, i)[0] / factors.scale[i])
        with np.errstate(all="ignore"):
            suspects[i] = not 0.1 < np.linalg.norm(moved - r) < 10
    return suspects


def _is_constant(objective: Objective) -> bool:
    """Whether every output varies by less than a tenth as much as its targets do."""
    X, t = objective.data.X, objective.data.t
    y = objective.model.predict(X).reshape(t.shape)
    return bool(np.any(X[0] != X) and np.all(y.std(axis=0) < 0.1 * t.std(axis=0)))
