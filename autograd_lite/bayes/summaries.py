"""The parts of a posterior's printed summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..nn.models import Model
from ..nn.networks import Network
from .priors import Groups, weight_groups

_MOST_LISTED = 30  # weights, or correlations
_STRONG = 0.9  # a correlation worth listing


class Text(str):
    """Text that a notebook or the prompt shows as lines, even without `print`."""

    def __repr__(self) -> str:
        return str(self)


def prior_lines(
    model: Model,
    alpha: float | np.ndarray,
    groups: Groups | None,
    relevance: dict[str, float] | None,
) -> Iterator[str]:
    """The inputs by relevance, and each group's alpha."""
    if groups is None and np.ndim(alpha):
        return
    groups = groups or weight_groups(model, "single")
    alphas, width = np.broadcast_to(alpha, model.size), max(map(len, groups.names))
    if relevance:
        yield "\ninputs by relevance"
        for name, share in relevance.items():
            yield f"  {name:<{width}}  {share:.3f}  {'#' * round(20 * share)}".rstrip()
    yield "\nalpha"
    for group in np.unique(groups.of_weight):
        yield f"  {groups.names[group]:<{width}}  {alphas[groups.of_weight == group][0]:.4g}"


def weight_lines(
    model: Model, stderr: np.ndarray, covariance: Callable[[], np.ndarray]
) -> Iterator[str]:
    """Each parameter with its standard error, and strong correlations. Not a large network's."""
    if isinstance(model, Network) and model.size > _MOST_LISTED:
        return
    labels, w, (lower, upper) = model._labels, model.weights, model._limits
    width = max(10, *(len(label) + 1 for label in (*labels, *model.fixed)))
    yield f"\n{'parameter':<{width}}{'value':>18}{'standard error':>18}"
    near = 1e-6 * np.where(np.isfinite(stderr), stderr, 0.0)
    notes = np.select(
        [w - lower <= near, upper - w <= near], ["  at its lower bound", "  at its upper bound"], ""
    )
    free = zip(labels, stderr, notes, strict=True)
    fixed = iter(model.fixed)
    for value, is_free in zip(model._layout.whole(w), model._layout.free, strict=True):
        if is_free:
            label, error, note = next(free)
            yield f"{label:<{width}}{value:>18.10g}{error:>18.5g}{note}"
        else:
            yield f"{next(fixed):<{width}}{value:>18.10g}{'fixed':>18}"
    with np.errstate(invalid="ignore"):
        correlation = np.triu(covariance() / stderr / stderr[:, None], 1)
    pairs = np.argwhere(abs(correlation) >= _STRONG)
    if len(pairs):
        yield "\nstrong correlations"
    for i, j in sorted(pairs, key=lambda pair: -abs(correlation[*pair]))[:_MOST_LISTED]:
        yield f"  {labels[i]}, {labels[j]}  {correlation[i, j]:+.4f}"
    if len(pairs) > _MOST_LISTED:
        yield f"  and {len(pairs) - _MOST_LISTED} more"
