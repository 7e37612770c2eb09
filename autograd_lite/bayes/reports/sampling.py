"""Samples from a Gaussian that is truncated at the parameters' bounds."""

from __future__ import annotations

import numpy as np

_SURPLUS = 20  # candidates for each sample


def truncated_samples(
    mean: np.ndarray,
    root: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw each weight inside its bounds, given the earlier ones, and resample by the mass kept.

    This is the sampler of Geweke, Hajivassiliou and Keane. Unlike rejection it copes with many
    weights that lie on their bounds.
    """
    from scipy.special import softmax
    from scipy.stats import norm, truncnorm

    bounded = np.isfinite(limits).any(axis=0)
    order = np.argsort(~bounded, kind="stable")
    lower = np.transpose(np.linalg.qr(root[order].T, "r"))
    z = np.empty((_SURPLUS * count + 100, bounded.sum()))
    log_mass = np.zeros(len(z))
    for j, i in enumerate(order[: z.shape[1]]):
        centre = mean[i] + z[:, :j] @ lower[j, :j]
        ends = np.sort([(limit[i] - centre) / lower[j, j] for limit in limits], axis=0)
        z[:, j] = truncnorm.rvs(*ends, random_state=rng)
        log_mass += norm.logpdf(z[:, j]) - truncnorm.logpdf(z[:, j], *ends)
    others = rng.normal(size=(count, len(mean) - z.shape[1]))
    z = np.hstack([rng.choice(z, count, p=softmax(log_mass)), others])
    return np.clip(mean + (z @ lower.T)[:, np.argsort(order)], *limits)
