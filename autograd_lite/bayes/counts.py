"""The predictive distribution of counts: Poisson's, about a rate whose logarithm is Gaussian."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import refuse_rows
from ..stored import stored
from .prediction import tail_of, targets_like

_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(24)
_SHARES = _SHARES / _SHARES.sum()
_MOST = 2.0**53  # the last count that a float can tell from its neighbour


@stored
@dataclass(frozen=True, eq=False)
class CountPrediction:
    """What a Poisson model's posterior predicts. Every array is shaped like the model's output.

    `log_rate` is that at the mode, and `log_rate_std` its standard deviation over the posterior.

    >>> level = ag.nn.Model(lambda x, w: w[0] + 0 * x, [np.log(9)], output="exp")
    >>> p = ag.bayes.laplace(level, np.zeros(100), np.full(100, 9), alpha=0).predict([0])
    >>> p.mean.round(1), p.std.round(1), p.interval(0.9)
    (array([9.]), array([3.]), (array([4.]), array([14.])))
    """

    log_rate: np.ndarray
    log_rate_std: np.ndarray

    @classmethod
    def from_rates(cls, rate: np.ndarray, std: np.ndarray) -> CountPrediction:
        """The one whose rate has this mean and standard deviation."""
        refuse_rows(rate < 0, "A Poisson mean cannot be negative, but is", "Use output='exp'.")
        with np.errstate(divide="ignore"):
            variance = np.log1p((std / np.where(rate > 0, rate, np.inf)) ** 2)
            return cls(np.log(rate) - np.where(variance < np.inf, variance / 2, 0), variance**0.5)

    @property
    @np.errstate(over="ignore")
    def mean(self) -> np.ndarray:
        """The expected count, averaged over the posterior."""
        return np.exp(self.log_rate + self.log_rate_std**2 / 2)

    @property
    def noise_std(self) -> np.ndarray:
        """The scatter of counts about their rate."""
        return np.sqrt(self.mean)

    @property
    @np.errstate(over="ignore")
    def model_std(self) -> np.ndarray:
        """The uncertainty of the rate."""
        return self.mean * np.sqrt(np.expm1(self.log_rate_std**2))

    @property
    def std(self) -> np.ndarray:
        """The standard deviation of a new count."""
        return np.hypot(self.noise_std, self.model_std)

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The whole numbers between which, ends included, at least this share of new counts lie."""
        return self._quantile(tail_of(level)), self._quantile(1 - tail_of(level))

    @np.errstate(all="ignore")
    def _quantile(self, share: float) -> np.ndarray:
        low = np.full(self.log_rate.shape, -1.0)
        high = np.minimum(np.ceil(2 * np.exp(self.log_rate + 8 * self.log_rate_std) + 50), _MOST)
        while (open_ := high - low > 1).any():
            middle = np.maximum(np.floor(low / 2 + high / 2), 0)
            enough = self._at_most(middle) >= share
            low, high = (
                np.where(open_ & ~enough, middle, low),
                np.where(open_ & enough, middle, high),
            )
        return np.where(high < _MOST, high, np.inf)

    def _at_most(self, count: np.ndarray) -> np.ndarray:
        """A count is at most k when the time of event k + 1 exceeds the rate.

        Both vary, and quadrature is accurate over whichever varies the less.
        """
        from scipy.special import gammaincc, gammaincinv, ndtr

        k, mean, std = (x[..., None] for x in (count + 1, self.log_rate, self.log_rate_std))
        over_rates = gammaincc(k, np.exp(mean + std * _NODES))
        if np.all(narrow := std**2 * k < 1):
            return over_rates @ _SHARES
        times = gammaincinv(k, ndtr(np.clip(_NODES, -7, 7)))
        return np.where(narrow, over_rates, ndtr((np.log(times) - mean) / std)) @ _SHARES

    @np.errstate(all="ignore")
    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log probability of each count in `t`."""
        from scipy.special import gammaln, logsumexp, wrightomega

        counts = targets_like(self.log_rate, t)
        refuse_rows(counts < 0, "Counts cannot be negative, but t is", "Check it.")
        k, mean = counts[..., None], np.maximum(self.log_rate, -745.0)[..., None]
        variance = np.clip(self.log_rate_std**2, 1e-16, 1e6)[..., None]
        # Quadrature about the peak of the integrand, which has a closed form.
        pull = wrightomega(np.log(variance) + mean + variance * k).real
        width = np.sqrt(variance / (1 + pull))
        shift = variance * k - pull + width * _NODES
        terms = (
            k * (mean + shift) - np.exp(mean + shift) - shift**2 / (2 * variance) + _NODES**2 / 2
        )
        return logsumexp(terms - np.log1p(pull) / 2, axis=-1, b=_SHARES) - gammaln(counts + 1)
