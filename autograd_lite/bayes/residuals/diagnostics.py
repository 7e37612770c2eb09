"""The signs that a posterior should not be trusted, each with its remedy."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np

from ...nn.fitting.objective import Objective, square_root
from ...nn.fitting.training import UNCONVERGED, ConvergenceWarning
from ...nn.frames import as_table, rows_of
from ..factors import Factors, from_root
from ..rounds import Round
from .noise import is_in_sequence, output_correlation, scatter, serial_correlation, uneven_noise

RARE = 1e-3  # the chance that one test of the residuals warns without cause
OFF_THE_MODE = "The weights are not at a mode"


def announce(messages: tuple[str, ...]) -> None:
    """Issue a posterior's warnings, at the user's call."""
    for message in messages:
        kind = ConvergenceWarning if message.startswith(UNCONVERGED) else UserWarning
        warnings.warn(message, kind, stacklevel=4)


def misfit(mode: Round, spare: np.ndarray) -> Iterator[str]:
    """A message if the residuals are larger than the errors that were stated."""
    ratio, chance = scatter(mode, spare)
    if not np.any((chance * len(chance) < RARE) & (ratio > 1.1)):
        return
    if mode.objective.is_least_squares:
        yield (
            f"The chi-square per degree of freedom is {ratio.max():.3g}, so the model misses "
            "something or the stated errors are too small, and the error bars are too narrow. "
            "Improve the model, or let the scatter set their scale: "
            "bayes.laplace(model, X, t, alpha=0, sigma=sigma), with no beta."
        )
    else:
        yield (
            f"The counts are overdispersed: their variance is {ratio.max():.3g} times Poisson's, "
            "so the error bars are too narrow. Use bayes.fit, which finds the dispersion, or pass "
            "robust=True."
        )


def broken_assumptions(
    mode: Round, spare: np.ndarray, known_noise: bool, robust: bool
) -> Iterator[str]:
    """A message for each way in which the residuals are unlike independent, even noise."""
    data = mode.objective.data
    rows = slice(None) if data.weight is None else data.weight[:, 0] > 0
    residuals = (
        mode.residuals[rows] / np.sqrt(spare / (1 if data.weight is None else data.weight))[rows]
    )
    if (correlation := serial_correlation(residuals, RARE).max()) and is_in_sequence(data):
        yield (
            f"Neighbouring residuals are correlated ({correlation:.2f}), so the model misses "
            "something or the noise is correlated, and the error bars are too narrow. Use "
            "bayes.fit, which allows for that, and takes a known covariance=."
        )
    if robust:
        return
    if output_correlation(residuals, RARE) is not None:
        yield (
            "The outputs' residuals are correlated with each other, so the error bars may be "
            "wrong. Use bayes.fit, which allows for that, or pass robust=True."
        )
    if known_noise:
        yield from misfit(mode, spare)
    elif len((found := scatter(mode, spare))[0]) > 1:
        ratio, chance = found
        if np.minimum(chance, 1 - chance).min() * len(ratio) < RARE and np.ptp(ratio) > 0.2:
            yield (
                f"The outputs' noise is unlike: one's is {(ratio.max() / ratio.min()) ** 0.5:.2g} "
                "times another's, but one level was estimated for all. Use bayes.fit, which finds "
                "a level for each output, or give each its sigma."
            )
    X = as_table(rows_of(data.X, rows))
    if (
        mode.objective.is_least_squares
        and uneven_noise(X, mode.outputs[rows], residuals, RARE).terms
    ):
        yield (
            "The noise is uneven: the size of the residuals varies with the inputs or the fitted "
            "value. Use bayes.fit, which finds how it varies, or give sigma, or pass robust=True "
            "for the parameters' errors."
        )


def troubles(
    mode: Round, gradient: np.ndarray, J: np.ndarray, factors: Factors, gamma: float
) -> Iterator[str]:
    """A message for each thing that is wrong, given the derivatives at the model's weights."""
    objective, (base, alpha, beta) = mode.objective, mode.problem
    if distance := _distance_from_mode(objective, gradient, J, factors, near_enough(base, gamma)):
        ratios = np.outer(alpha, 1.0 if beta is None else 1 / beta)
        remedy = "bayes.fit, which allows a different alpha and beta for each weight and output"
        if np.ptp(ratios) == 0:
            meaning = "alpha" if beta is None else "alpha / beta"
            options = f"weight_decay={ratios[0, 0]:.6g}"
            options += ", sigma=sigma" * (base.data.sigma is not None)
            options += ", sample_weight=sample_weight" * (base.data.weight is not None)
            options += ", tolerance=1e-5" * (beta is None and not objective.is_small)
            remedy = f"nn.fit(model, X, t, {options}), whose decay is {meaning}"
        yield (
            f"{OFF_THE_MODE} of the posterior: they are about {distance:.2g} standard errors from "
            f"one, so the error bars may be wrong. Find it with {remedy}. Give both calls the same "
            "sigma and sample_weight. If that was done, try other starting weights."
        )
    # Weights that are tied together, as a line's against timestamps are, may yet be well known.
    known = abs(objective.model.weights) > 2 * np.linalg.norm(factors.root, axis=1)
    weak = factors.weak if factors.flat.size or not known[factors.weak].all() else False
    if (loose := np.flatnonzero(weak | _saturated(objective, factors))).size:
        labels = objective.model._labels
        names = ", ".join(labels[i] for i in loose[:8]) + ", ..." * (loose.size > 8)
        yield (
            f"The data cannot identify {names}: other values fit as well, so their standard errors "
            "are huge or infinite. Remove or fix a redundant parameter, or measure where they "
            "matter. For a one-sided limit, use .profile."
        ) + " Or give a prior: alpha, or prior='single'." * (base.penalty is None)
    is_free = objective.model.loss == "cross_entropy" and not alpha.any()
    if (
        is_free
        and np.all(abs(mode.outputs - objective.data.t) < 1e-3)
        and np.isin(objective.data.t, (0, 1)).all()
    ):
        yield (
            "The classes are separable, so the likelihood has no maximum: the weights grow without "
            "limit, and their error bars mean nothing. Give a prior: alpha, or prior='single'."
        )
    if beta is not None and gamma > 0.9 * objective.data.targets:
        yield (
            f"gamma, the effective number of parameters, is {gamma:.1f}, near the number of "
            f"targets N = {objective.data.targets:g}. The model can fit the noise, so nothing is "
            "left to check the error bars with. Use a smaller model, a larger alpha or more data."
        )
    if alpha.any() and not distance and _is_constant(mode, gamma):
        yield (
            "The fit has collapsed to a constant, or is no better than one. Either X says nothing "
            "about t, or the prior is too strong for the noise. Check X, then try a smaller alpha "
            "/ beta, other starting weights or more data."
        )


def near_enough(objective: Objective, gamma: float) -> float:
    """The distance from the mode that does no harm, in standard errors.

    Nobody reads a hidden unit's weights, so there it is an average over the `gamma` directions.
    """
    return 0.25 * (1 if objective.is_law or objective.is_linear else max(gamma, 1) ** 0.5)


def _distance_from_mode(
    objective: Objective, gradient: np.ndarray, J: np.ndarray, factors: Factors, near: float
) -> float:
    """The length of Newton's step in standard errors, or 0 if that is too little to matter."""
    w, root = objective.model.weights, factors.root
    value = objective.value(w)
    if not (free := objective.free(w, value, gradient)).all():
        root = from_root(square_root(J * free, objective.decay), proper=False, inspect=True).root
    whitened = (gradient * free) @ root
    distance = float(np.linalg.norm(whitened))
    if distance <= near + _rounding(objective):
        return 0.0
    if objective.has_kinks or objective.is_bounded:
        # At a kink the slope does not vanish, so ask whether the step really leads down.
        step = root @ whitened
        lowest = min(objective.value(objective.inside(w - step / 2**i)) for i in range(20))
        if value - lowest < near**2 / 2:
            return 0.0
    return distance


def is_perfect(mode: Round) -> bool:
    """Whether the residuals are only rounding errors, in which patterns mean nothing."""
    return bool(np.linalg.norm(mode.residuals) <= 100 * _rounding(mode.objective))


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
    suspects &= (objective.lower < w) & (w < objective.upper)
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


def _is_constant(mode: Round, gamma: float) -> bool:
    """Whether the outputs explain little, and vary no more than noise would make them."""
    data, y = mode.objective.data, mode.outputs
    level = data._replace(t=y.mean(axis=0))
    variation = np.sum(mode.objective.likelihood.residuals(level, mode.activations) ** 2)
    explained = 1 - np.var(data.t - y, axis=0) / data.t.var(axis=0)
    little = 0.25 if mode.objective.is_least_squares else 0.03  # classes and counts are noisier
    is_slight = variation < gamma + 3 and np.all(explained < little)
    return bool(is_slight and np.ptp(as_table(data.X), axis=0).any())
