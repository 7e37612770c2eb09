"""The predictive distribution of counts: Poisson, with a log-normal rate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..nn.data import refuse_rows
from ..stored import stored
from .prediction import tail_of, targets_like

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_MOST = 2.0**53  # the largest count that a float holds exactly


@stored
@dataclass(frozen=True, eq=False)
class CountPrediction:
    """The predicted distribution of new counts, shaped like the model's output.

    `log_rate` is the logarithm of the rate at the mode, and `log_rate_std` is its standard
    deviation over the posterior. Where `dispersion` is above 1, counts have that many times the
    Poisson variance, and the distribution is the negative binomial with the same `mean` and `std`.

    >>> level = ag.nn.Model(lambda x, w: w[0] + 0 * x, [np.log(9)], output="exp")
    >>> p = ag.bayes.laplace(level, np.zeros(100), np.full(100, 9), alpha=0).predict([0])
    >>> p.mean.round(1), p.std.round(1), p.interval(0.9)
    (array([9.]), array([3.]), (array([4.]), array([14.])))
    """

    log_rate: np.ndarray
    log_rate_std: np.ndarray
    dispersion: float | np.ndarray = 1.0

    @classmethod
    def from_rates(
        cls, rate: np.ndarray, std: np.ndarray, dispersion: np.ndarray
    ) -> CountPrediction:
        """The prediction whose rate has this mean and standard deviation."""
        refuse_rows(rate < 0, "The predicted Poisson mean is negative", "Use output='exp'.")
        with np.errstate(divide="ignore"):
            variance = np.log1p((std / np.where(rate > 0, rate, np.inf)) ** 2)
            log_rate = np.log(rate) - np.where(variance < np.inf, variance / 2, 0)
        return cls(log_rate, variance**0.5, dispersion)

    @property
    @np.errstate(over="ignore")
    def mean(self) -> np.ndarray:
        """The expected count, averaged over the posterior."""
        return np.exp(self.log_rate + self.log_rate_std**2 / 2)

    @property
    def noise_std(self) -> np.ndarray:
        """The scatter of counts about their rate."""
        return np.sqrt(self.dispersion * self.mean)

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
        """The inclusive, whole-number ends of an interval with at least this probability."""
        ends = self._quantile(tail_of(level)), self._quantile(1 - tail_of(level))
        if not np.any(over := self._is_overdispersed):
            return ends
        low, high = np.where(over, self._negative_binomial().interval(level), ends)
        return low, high

    @property
    def _is_overdispersed(self) -> np.ndarray:
        """Where the rate itself is known well enough for the dispersion to matter."""
        return (self.dispersion > 1) & (self.log_rate_std < 1) & (self.log_rate > -np.inf)

    @np.errstate(all="ignore")
    def _negative_binomial(self) -> Any:
        from scipy.stats import nbinom

        p = self.mean / self.std**2
        return nbinom(self.mean * p / (1 - p), p)

    @np.errstate(all="ignore")
    def _quantile(self, probability: float) -> np.ndarray:
        low = np.full(self.log_rate.shape, -1.0)
        high = np.minimum(np.ceil(2 * np.exp(self.log_rate + 8 * self.log_rate_std) + 50), _MOST)
        while (open_ := high - low > 1).any():
            middle = np.maximum(np.floor(low / 2 + high / 2), 0)
            enough = self._at_most(middle) >= probability
            low, high = (
                np.where(open_ & ~enough, middle, low),
                np.where(open_ & enough, middle, high),
            )
        return np.where(high < _MOST, high, np.inf)

    def _at_most(self, count: np.ndarray) -> np.ndarray:
        """The probability that a new count is at most `count`.

        A count is at most k if the time of event k + 1 in a unit Poisson process exceeds the rate.
        Both are random, and the quadrature runs over whichever has the narrower distribution.
        """
        from scipy.special import gammaincc, gammaincinv, ndtr

        k, mean, std = (x[..., None] for x in (count + 1, self.log_rate, self.log_rate_std))
        over_rates = gammaincc(k, np.exp(mean + std * _NODES))
        if np.all(narrow := std**2 * k < 1):
            return over_rates @ _WEIGHTS
        times = gammaincinv(k, ndtr(np.clip(_NODES, -7, 7)))
        return np.where(narrow, over_rates, ndtr((np.log(times) - mean) / std)) @ _WEIGHTS

    @np.errstate(all="ignore")
    def log_prob(self, t: ArrayLike) -> np.ndarray:
        """The log probability of each count in `t`."""
        from scipy.special import gammaln, logsumexp, wrightomega

        counts = targets_like(self.log_rate, t)
        refuse_rows(counts < 0, "t has a negative count", "Correct it.")
        k, mean = counts[..., None], np.maximum(self.log_rate, -745.0)[..., None]
        variance = np.clip(self.log_rate_std**2, 1e-16, 1e6)[..., None]
        # Quadrature about the peak of the integrand, which has a closed form.
        omega = wrightomega(np.log(variance) + mean + variance * k).real
        width = np.sqrt(variance / (1 + omega))
        shift = variance * k - omega + width * _NODES
        terms = (
            k * (mean + shift) - np.exp(mean + shift) - shift**2 / (2 * variance) + _NODES**2 / 2
        )
        found = logsumexp(terms - np.log1p(omega) / 2, axis=-1, b=_WEIGHTS) - gammaln(counts + 1)
        return np.where(self._is_overdispersed, self._negative_binomial().logpmf(counts), found)
