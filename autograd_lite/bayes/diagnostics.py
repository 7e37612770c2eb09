"""The signs that a posterior should not be trusted, each with its remedy."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from ..nn.fitting.objective import Objective
from .factors import Factors, from_jacobian
from .posterior import Posterior
from .problem import Problem

_FAR = 0.25  # standard errors from the mode

COLLAPSE = (
    "The fit has collapsed to a constant, or is no better than one. Either X says nothing about t, "
    "or the prior is too strong for the noise. Check X, then try a smaller alpha / beta, other "
    "starting weights or more data."
)


def announce(post: Posterior) -> Posterior:
    """Issue a posterior's warnings, at the user's call."""
    for message in post.warnings:
        warnings.warn(message, stacklevel=4)
    return post


def troubles(
    problem: Problem, gradient: np.ndarray, J: np.ndarray, factors: Factors, gamma: float
) -> Iterator[str]:
    """A message for each thing that is wrong, given the derivatives at the model's weights."""
    objective, alpha, beta = problem.objective(), problem.alpha, problem.beta
    if distance := _distance_from_mode(objective, gradient, J, factors):
        ratios = np.outer(alpha, 1.0 if beta is None else 1 / beta)
        remedy = "bayes.fit, which allows a different alpha and beta for each weight and output"
        if np.ptp(ratios) == 0:
            meaning = "alpha" if beta is None else "alpha / beta"
            tolerance = ", tolerance=1e-5" if beta is None and not objective.is_small else ""
            options = f"weight_decay={ratios[0, 0]:.6g}{tolerance}"
            remedy = f"nn.fit(model, X, t, {options}), whose decay is {meaning}"
        yield (
            f"The weights are not at a mode of the posterior: they are about {distance:.2g} "
            f"standard errors from one, so the error bars may be wrong. Find it with {remedy}. If "
            "that was done, try other starting weights."
        )
    # Weights that are tied together, as a line's against timestamps are, may yet be well known.
    known = abs(objective.model.weights) > 2 * np.linalg.norm(factors.root, axis=1)
    weak = factors.weak if factors.flat.size or not known[factors.weak].all() else False
    if (loose := np.flatnonzero(weak | _saturated(objective, factors))).size:
        labels = objective.model._labels
        names = ", ".join(labels[i] for i in loose[:8]) + ", ..." * (loose.size > 8)
        yield (
            f"The data cannot identify {names}: other values fit as well, so their standard errors "
            "are huge or infinite. Remove or fix a redundant parameter, give a prior with a larger "
            "alpha, or measure where they matter."
        )
    if beta is not None and gamma > 0.9 * objective.data.targets:
        yield (
            f"gamma, the effective number of parameters, is {gamma:.1f}, near the number of "
            f"targets N = {objective.data.targets:g}. The model can fit the noise, so nothing is "
            "left to check the error bars with. Use a smaller model, a larger alpha or more data."
        )
    if alpha.any() and not distance and _is_constant(objective):
        yield COLLAPSE


def _distance_from_mode(
    objective: Objective, gradient: np.ndarray, J: np.ndarray, factors: Factors
) -> float:
    """The length of Newton's step in standard errors, or 0 if that is too little to matter."""
    w, root = objective.model.weights, factors.root
    value = objective.value(w)
    if not (free := objective.free(w, value, gradient)).all():
        root = from_jacobian(J * free, np.asarray(objective.decay), inspect=True).root
    whitened = (gradient * free) @ root
    distance = float(np.linalg.norm(whitened))
    if distance <= _FAR + _rounding(objective):
        return 0.0
    if objective.has_kinks or objective.is_bounded:
        # At a kink the slope does not vanish, so ask whether the step really leads down.
        step = root @ whitened
        lowest = min(objective.value(objective.inside(w - step / 2**i)) for i in range(20))
        if value - lowest < _FAR**2 / 2:
            return 0.0
    return distance


def _rounding(objective: Objective) -> float:
    """A generous length for the rounding errors that are all a perfect fit has left."""
    return 1e-13 * objective.target_norm


def _saturated(objective: Objective, factors: Factors) -> np.ndarray:
    """The weights, with no prior, that have run off to where the model barely feels them.

    Moving one weight by 1 / scale should change the residuals by a length of 1, and so the
    objective by a half.
    """
    w = objective.model.weights
    suspects = (objective.decay == 0) & (abs(w) * factors.scale < 0.1) & (_rounding(objective) < 1)
    for i in np.flatnonzero(suspects).tolist():
        moved = w + np.eye(1, w.size, i)[0] / factors.scale[i]
        if objective.inside(moved)[i] != moved[i]:
            moved = 2 * w - moved
        if objective.is_least_squares:
            change = np.linalg.norm(objective.residuals(moved) - objective.residuals(w))
        else:
            change = np.sqrt(2 * abs(objective.value(moved) - objective.value(w)))
        suspects[i] = not 0.1 < change < 10 and objective.inside(moved)[i] == moved[i]
    return suspects


def _is_constant(objective: Objective) -> bool:
    """Whether every output varies by less than a tenth as much as its targets do."""
    X, t = objective.data.X, objective.data.t
    y = objective.model.predict(X).reshape(t.shape)
    return bool(np.any(X[0] != X) and np.all(y.std(axis=0) < 0.1 * t.std(axis=0)))
