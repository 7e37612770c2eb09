"""A posterior's printed summary."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...nn.networks import Network
from ..estimate import Estimate
from ..named import Parameters
from ..priors import weight_groups

_MOST_LISTED = 30  # weights, or correlations
_STRONG = 0.9  # a correlation worth listing


class Text(str):
    """Text that a notebook or the prompt shows as lines, even without `print`."""

    def __repr__(self) -> str:
        return str(self)


def summary_lines(post: Estimate) -> Iterator[str]:
    """The whole report."""
    model = post.model
    targets = "" if isinstance(model, Parameters) else f", {post._targets:.10g} targets"
    yield f"{model.size} weights{targets}, gamma {post.gamma:.4g}"
    if post.beta is not None:
        noise = ", ".join(f"{x:.4g}" for x in np.ravel(post.beta) ** -0.5)
        yield f"noise standard deviation {noise}" + " times sigma" * post._weighted
    if post._noise is not None and post._data is not None and post._data.sigma is not None:
        low, high = np.quantile(post._data.sigma, [0, 1])
        if post.beta is None:
            yield f"dispersion from {low**2:.3g} to {high**2:.3g} times Poisson's variance"
        else:
            yield f"the noise varies, from {low:.3g} to {high:.3g} times that, and weights the fit"
    if model.classes is not None:
        yield f"classes {', '.join(map(str, model.classes))}"
    if post._sandwich:
        yield f"sandwich covariance, {post._sandwich}"
    figures = {
        "temperature": None if post.temperature == 1 else post.temperature,
        "chi-square per degree of freedom": post.reduced_chi_square,
        "AIC": post.aic,
        "log evidence": post.log_evidence,
    }
    yield from (f"{name} {x:.6g}" for name, x in figures.items() if x is not None)
    if post.log_evidence is not None and (post._groups is not None or not np.ndim(post.alpha)):
        yield from _prior_lines(post)
    if not (isinstance(model, Network) and len(model.layers) > 1 and model.size > _MOST_LISTED):
        yield from _weight_lines(post)
    for message in post.warnings:
        yield f"\nWarning: {message}"


def _prior_lines(post: Estimate) -> Iterator[str]:
    """The inputs by relevance, and each group's alpha."""
    groups = post._groups or weight_groups(post.model, "single")
    alphas, width = np.broadcast_to(post.alpha, post.model.size), max(map(len, groups.names))
    if post._relevance:
        yield "\ninputs by relevance"
        for name, share in post._relevance.items():
            yield f"  {name:<{width}}  {share:.3f}  {'#' * round(20 * share)}".rstrip()
    yield "\nalpha"
    for group in np.unique(groups.of_weight):
        yield f"  {groups.names[group]:<{width}}  {alphas[groups.of_weight == group][0]:.4g}"


def _weight_lines(post: Estimate) -> Iterator[str]:
    """Each parameter with its standard error and interval, and strong correlations."""
    model, labels, w, stderr = post.model, post._names, post.weights, post.stderr
    lower, upper = model._limits
    width = max(10, *(len(label) + 1 for label in (*labels, *model.fixed)))
    yield f"\n{'parameter':<{width}}{'value':>18}{'standard error':>18}{'95% interval':>30}"
    near = 1e-6 * np.where(np.isfinite(stderr), stderr, 0.0)
    notes = np.select(
        [w - lower <= near, upper - w <= near], ["  at its lower bound", "  at its upper bound"], ""
    )
    ends = np.clip(w + np.outer([-1, 1], post._quantile(0.95) * stderr), lower, upper)
    free, fixed = zip(labels, stderr, *ends, notes, strict=True), iter(model.fixed)
    for value, is_free in zip(model._layout.whole(w), model._layout.free, strict=True):
        if is_free:
            label, error, low, high, note = next(free)
            yield f"{label:<{width}}{value:>18.10g}{error:>18.5g} {low:>14.7g} {high:>14.7g}{note}"
        else:
            yield f"{next(fixed):<{width}}{value:>18.10g}{'fixed':>18}"
    with np.errstate(invalid="ignore"):
        correlation = np.triu(post.covariance / stderr / stderr[:, None], 1)
    pairs = np.argwhere(abs(correlation) >= _STRONG)
    if len(pairs):
        yield "\nstrong correlations"
    for i, j in sorted(pairs, key=lambda pair: -abs(correlation[*pair]))[:_MOST_LISTED]:
        yield f"  {labels[i]}, {labels[j]}  {correlation[i, j]:+.4f}"
    if len(pairs) > _MOST_LISTED:
        yield f"  and {len(pairs) - _MOST_LISTED} more"
