"""Warnings that a posterior should not be trusted, each with its remedy."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from ...nn.fitting.objective import Objective, square_root
from ...nn.frames import as_table, rows_of
from ..estimate import Estimate
from ..factors import Factors, from_root
from ..rounds import Round
from .noise import (
    dispersion_test,
    is_in_sequence,
    output_correlation,
    serial_correlation,
    uneven_noise,
)

RARE = 1e-3  # the significance level of each test of the residuals


def announce(post: Estimate, first: Sequence[str | Warning]) -> None:
    """Put `first` before the posterior's own warnings, and issue them all at the user's call."""
    problems = (*first, *post.warnings)
    post.warnings = tuple(map(str, problems))
    for problem in problems:
        warnings.warn(problem, stacklevel=4)


def misfit_warning(mode: Round, freedom: np.ndarray) -> Iterator[str]:
    """A message if the residuals are larger than the errors that were stated."""
    ratio, p_value = dispersion_test(mode, freedom)
    if not np.any((p_value * len(p_value) < RARE) & (ratio > 1.1)):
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
    mode: Round, freedom: np.ndarray, known_noise: bool, robust: bool
) -> Iterator[str]:
    """A message for each sign that the noise is not independent or not constant."""
    data = mode.objective.data
    rows = slice(None) if data.weight is None else data.weight[:, 0] > 0
    residuals = (
        mode.residuals[rows] / np.sqrt(freedom / (1 if data.weight is None else data.weight))[rows]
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
        yield from misfit_warning(mode, freedom)
    elif len((found := dispersion_test(mode, freedom))[0]) > 1:
        ratio, p_value = found
        if np.minimum(p_value, 1 - p_value).min() * len(ratio) < RARE and np.ptp(ratio) > 0.2:
            yield (
                "The outputs' noise levels differ, by a factor of "
                f"{(ratio.max() / ratio.min()) ** 0.5:.2g}, but one level was estimated for all. "
                "Use bayes.fit, which estimates a level for each output, or give each its sigma."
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


def mode_warning(
    mode: Round, gradient: np.ndarray, J: np.ndarray, root: np.ndarray, gamma: float
) -> Iterator[str]:
    """A message if a Newton step would move the weights far enough to matter."""
    objective, w, beta, near = mode.objective, mode.w, mode.beta, near_enough(mode.base, gamma)
    value = objective.value(w)
    if not (free := objective.free(w, value, gradient)).all():
        root = from_root(square_root(J * free, mode.alpha), proper=False, inspect=True).root
    whitened = (gradient * free) @ root
    distance = np.linalg.norm(whitened)  # in standard errors
    if distance <= near + _rounding(objective):
        return
    if objective.has_kinks or objective.is_bounded:
        # The gradient does not vanish at a kink, so check that the step really leads down.
        step = root @ whitened
        lowest = min(objective.value(objective.clip(w - step / 2**i)) for i in range(20))
        if value - lowest < near**2 / 2:
            return
    ratios = np.outer(mode.alpha, 1.0 if beta is None else 1 / beta)
    remedy = "bayes.fit, which allows a different alpha and beta for each weight and output"
    if np.ptp(ratios) == 0:
        meaning = "alpha" if beta is None else "alpha / beta"
        options = f"weight_decay={ratios[0, 0]:.6g}"
        options += ", sigma=sigma" * (mode.base.data.sigma is not None)
        options += ", sample_weight=sample_weight" * (mode.base.data.weight is not None)
        options += ", tolerance=1e-5" * (beta is None and not objective.is_small)
        remedy = f"nn.fit(model, X, t, {options}), whose decay is {meaning}"
    yield (
        f"The weights are not at a mode of the posterior: they are about {distance:.2g} standard "
        f"errors from one, so the error bars may be wrong. Find it with {remedy}. Give both calls "
        "the same sigma and sample_weight. If that was done, try other starting weights."
    )


def fit_warnings(mode: Round, factors: Factors, gamma: float, at_mode: bool) -> Iterator[str]:
    """A message for each sign that the data do not determine the fit."""
    objective, alpha, data = mode.objective, mode.alpha, mode.base.data
    # Strongly correlated weights, such as a line's against timestamps, may still be well
    # determined.
    known = abs(mode.w) > 2 * np.linalg.norm(factors.root, axis=1)
    weak = factors.weak if factors.flat.size or not known[factors.weak].all() else False
    if (loose := np.flatnonzero(weak | _saturated(objective, factors))).size:
        labels = objective.model._labels
        names = ", ".join(labels[i] for i in loose[:8]) + ", ..." * (loose.size > 8)
        yield (
            f"The data cannot identify {names}: other values fit as well, so their standard errors "
            "are huge or infinite. Remove or fix a redundant parameter, or measure where they "
            "matter. For a one-sided limit, use .profile."
        ) + " Or give a prior: alpha, or prior='single'." * bool(data.targets)
    if (
        objective.model.loss == "cross_entropy"
        and not alpha.any()
        and np.all(abs(mode.outputs - data.t) < 1e-3)
        and np.isin(data.t, (0, 1)).all()
    ):
        yield (
            "The classes are separable, so the likelihood has no maximum: the weights grow without "
            "limit, and their error bars mean nothing. Give a prior: alpha, or prior='single'."
        )
    if mode.beta is not None and gamma > 0.9 * data.targets:
        yield (
            f"The effective number of parameters (gamma) is {gamma:.1f}, which is near the number "
            f"of data points, {data.targets:g}. The model can fit the noise, so the error bars "
            "cannot be checked. Use a smaller model, a larger alpha or more data."
        )
    if alpha.any() and at_mode and _is_constant(mode, gamma):
        yield (
            "The fit has collapsed to a constant, or is no better than one. Either X says nothing "
            "about t, or the prior is too strong for the noise. Check X, then try a smaller alpha "
            "/ beta, other starting weights or more data."
        )


def near_enough(objective: Objective, gamma: float) -> float:
    """How far from the mode the weights may be without harm, in standard errors.

    A hidden unit's weights mean nothing individually, so for such a network the limit applies to
    the average over the `gamma` well-determined directions.
    """
    return 0.25 * (1 if objective.is_parametric or objective.is_linear else max(gamma, 1) ** 0.5)


def is_perfect(mode: Round) -> bool:
    """Whether the residuals are only rounding errors, in which patterns mean nothing."""
    return bool(np.linalg.norm(mode.residuals) <= 100 * _rounding(mode.objective))


def _rounding(objective: Objective) -> float:
    """An upper estimate of the norm of the residuals that rounding alone would leave."""
    return 1e-13 * objective.target_norm


def _saturated(objective: Objective, factors: Factors) -> np.ndarray:
    """Which weights, with no prior, have moved to where they barely affect the model.

    Moving one weight by 1 / scale should change the residuals by a norm of 1, and so the objective
    by a half.
    """
    w = objective.model.weights
    suspects = (objective.decay == 0) & (abs(w) * factors.scale < 0.1) & (_rounding(objective) < 1)
    suspects &= (objective.lower < w) & (w < objective.upper)
    for i in np.flatnonzero(suspects).tolist():
        moved = w + np.eye(1, w.size, i)[0] / factors.scale[i]
        if objective.clip(moved)[i] != moved[i]:
            moved = 2 * w - moved
        if objective.is_least_squares:
            change = np.linalg.norm(objective.residuals(moved) - objective.residuals(w))
        else:
            change = np.sqrt(2 * abs(objective.value(moved) - objective.value(w)))
        suspects[i] = not 0.1 < change < 10 and objective.clip(moved)[i] == moved[i]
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
