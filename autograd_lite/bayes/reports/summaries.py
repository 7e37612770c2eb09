"""A posterior's printed summary."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Context, Decimal

import numpy as np

from ...nn.networks import Network
from ..estimate import Estimate
from ..priors import weight_groups

_MOST_LISTED = 30  # weights, or correlations
_STRONG = 0.9  # a correlation worth listing


class Text(str):
    """A string that a notebook or the prompt displays as lines, even without `print`."""

    def __repr__(self) -> str:
        return str(self)


def summary_lines(post: Estimate) -> Iterator[str]:
    """The whole report."""
    model = post.model
    yield from (f"{name:<34}{text}" for name, text in _statistics(post))
    if post.log_evidence is not None and (post._groups is not None or not np.ndim(post.alpha)):
        yield from _prior_lines(post)
    if not (isinstance(model, Network) and len(model.layers) > 1 and model.size > _MOST_LISTED):
        yield from _parameter_lines(post)
        yield from _correlation_lines(post)
    for message in post.warnings:
        yield f"\nWarning: {message}"


def _statistics(post: Estimate) -> Iterator[tuple[str, str]]:
    """The report's opening table: the size of the problem, the noise and the quality of the fit."""
    model, gamma = post.model, round(post.gamma, 2)
    if post._targets:
        yield "data points", f"{post._targets:.10g}"
    yield "fitted parameters", str(model.size)
    if gamma != model.size:
        yield "effective parameters (gamma)", f"{gamma:g}"
    if post.reduced_chi_square is not None:
        yield "degrees of freedom", f"{post._targets - gamma:.10g}"
    if model.classes is not None:
        yield "classes", ", ".join(map(str, model.classes))
    if noise := _noise(post):
        yield "dispersion" if post.beta is None else "noise standard deviation", noise
    if post._sandwich:
        yield "covariance", f"sandwich, {post._sandwich}"
    figures = {
        "chi-square per degree of freedom": post.reduced_chi_square,
        "AIC": post.aic,
        "log evidence": post.log_evidence,
        "temperature": None if post.temperature == 1 else post.temperature,
    }
    yield from ((name, f"{x:.6g}") for name, x in figures.items() if x is not None)


def _noise(post: Estimate) -> str:
    """The size of the noise in words, or "" for classes and for plain Poisson counts."""
    if post._noise is not None and post._data is not None:
        sigma = np.asarray(post._data.sigma)
        if post.beta is None:
            return f"{sigma.min() ** 2:.3g} to {sigma.max() ** 2:.3g} times the Poisson variance"
        sigma = sigma / np.sqrt(post.beta)
        return f"{sigma.min():.3g} to {sigma.max():.3g} (it varies, and weights the fit)"
    if post.beta is None:
        return ""
    levels = ", ".join(f"{x:.4g}" for x in np.ravel(post.beta) ** -0.5)
    if not post._weighted:
        return levels
    return "as given" if np.all(post.beta == 1) else f"{levels} times the given sigma"


def _prior_lines(post: Estimate) -> Iterator[str]:
    """The inputs by relevance, and each group's alpha."""
    groups = post._groups or weight_groups(post.model, "single")
    alphas, width = np.broadcast_to(post.alpha, post.model.size), max(map(len, groups.names))
    if post._relevance:
        yield "\ninputs by relevance"
        for name, relevance in post._relevance.items():
            yield f"  {name:<{width}}  {relevance:.3f}  {'#' * round(20 * relevance)}".rstrip()
    yield "\nprior precision (alpha)"
    for group in np.unique(groups.of_weight):
        yield f"  {groups.names[group]:<{width}}  {alphas[groups.of_weight == group][0]:.4g}"


def _parameter_lines(post: Estimate) -> Iterator[str]:
    """Each parameter's estimate, standard error and 95% interval."""
    model, labels, w, stderr = post.model, post._names, post.weights, post.stderr
    lower, upper = model._limits
    width = max(map(len, ("parameter", *labels, *model.fixed)))
    yield f"\n{'parameter':<{width}} {'estimate':>14} {'standard error':>15} {'95% interval':>27}"
    near = 1e-6 * np.where(np.isfinite(stderr), stderr, 0.0)
    notes = np.select(
        [w - lower <= near, upper - w <= near], ["  at its lower bound", "  at its upper bound"], ""
    )
    ends = np.clip(w + np.outer([-1, 1], post._quantile(0.95) * stderr), lower, upper)
    free, fixed = zip(labels, notes, stderr, *ends, strict=True), iter(model.fixed)
    for value, is_free in zip(model._layout.whole(w), model._layout.free, strict=True):
        if is_free:
            label, note, error, low, high = next(free)
            value, error, low, high = (_rounded(x, error) for x in (value, error, low, high))
            yield f"{label:<{width}} {value:>14} {error:>15} {low:>14} {high:>12}{note}"
        else:
            yield f"{next(fixed):<{width}} {value:>14.10g} {'fixed':>15}"


def _rounded(x: float, error: float) -> str:
    """`x` to the decimal place of the third significant digit of `error`."""
    if not 1e-14 * abs(x) < error < np.inf:
        return f"{x:.10g}"
    place = Decimal(1 if 100 <= error < 1e6 else f"{error:.2e}")
    text = f"{Decimal(x).quantize(place, context=Context()):zg}"
    return "0" if text.startswith("0e") else text


def _correlation_lines(post: Estimate) -> Iterator[str]:
    """The strongly correlated pairs of parameters, strongest first."""
    labels, stderr = post._names, post.stderr
    with np.errstate(invalid="ignore"):
        correlation = np.triu(post.covariance / stderr / stderr[:, None], 1)
    pairs = np.argwhere(abs(correlation) >= _STRONG)
    if len(pairs):
        yield "\nstrong correlations"
    for i, j in sorted(pairs, key=lambda pair: -abs(correlation[*pair]))[:_MOST_LISTED]:
        yield f"  {labels[i]}, {labels[j]}  {correlation[i, j]:+.4f}"
    if len(pairs) > _MOST_LISTED:
        yield f"  and {len(pairs) - _MOST_LISTED} more"
