"""Estimating the noise from a fit's residuals: its size, how it varies, and its correlation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...nn.data import Examples
from ...nn.fitting.objective import square_root
from ...nn.frames import as_table
from ...stored import stored
from ..rounds import Round

_KNOTS = 65
_TESTED, _FITTED = 6, 24  # the numbers of basis functions used to detect a pattern, and to fit it
_MOST_ROWS = 4000  # a pattern that this many rows do not show is too slight to matter
_INFLATION = 1.4  # ln(sigma) is raised by this times its leverage, as Student's quantile would be
_LEAST = 1e-3  # a floor on the residuals' sizes, relative to their mean


@stored
class Noise(NamedTuple):
    """ln(sigma) as a sum of piecewise linear `terms`: (output, feature, knots, values).

    The features are the inputs and, last, that output's fitted value. Beyond the data a term
    keeps its last value. `parameters` counts the numbers that were fitted.
    """

    terms: list[tuple[int, int, list[float], list[float]]]
    parameters: int

    def sigma(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The noise (N, K), for a table of inputs and the outputs there."""
        logarithm = np.zeros(y.shape)
        for output, feature, knots, values in self.terms:
            logarithm[:, output] += np.interp([*X.T, y[:, output]][feature], knots, values)
        return np.exp(logarithm)

    def optimism(self, targets: int) -> float:
        """The factor by which the variance of new errors exceeds that of the fitted residuals."""
        return float(np.exp(2 * _INFLATION * self.parameters / targets))

    def times(self, factors: np.ndarray) -> Noise:
        """The same noise, with each output's multiplied by its factor."""
        constants = [(k, 0, [0.0], [float(np.log(x))]) for k, x in enumerate(factors)]
        return Noise(self.terms + constants, self.parameters + len(factors))


def uneven_noise(X: np.ndarray, y: np.ndarray, residuals: np.ndarray, level: float) -> Noise:
    """How the noise varies (heteroscedasticity). It has no terms unless significant at `level`.

    The result has a mean square of 1. Functions of one feature at a time are added, for as long as
    the regression of the absolute residuals on them (Glejser's test) is significant.
    """
    terms, count = [], 0
    if len(y) > _MOST_ROWS:  # golden-ratio spacing avoids any period in the rows
        rows = (np.arange(_MOST_ROWS) * (5**0.5 - 1) / 2 % 1 * len(y)).astype(int)
        X, y, residuals = X[rows], y[rows], residuals[rows]
    for output, signed in enumerate(residuals.T):
        features = [*X.T, y[:, output]]
        bases = [_Basis.of(x, signed, _TESTED) for x in features]
        sizes = abs(signed) / abs(signed).mean() + _LEAST
        degrees: dict[int, int] = {}
        sigma = np.ones(len(sizes))
        for _ in range(len(sizes) // 20 + 1):
            p_value, feature, degree = min(
                (p, i, d) for i, basis in enumerate(bases) for p, d in [basis.test(sizes / sigma)]
            )
            # Once the noise is known to vary, further terms need less evidence.
            if not p_value * len(bases) < (0.05 if degrees else level):
                break
            if feature not in degrees:
                bases[feature] = _Basis.of(features[feature], signed, _FITTED)
                degree = bases[feature].test(sizes / sigma)[1]
            degrees[feature] = max(degree, degrees.get(feature, 0))
            B = np.hstack([bases[i].at_rows[:, : d + 1] for i, d in degrees.items()])
            sigma = np.exp(B @ (coefficients := _log_linear_fit(B, sizes)))
        shift = np.log(np.mean(sigma**2)) / 2 / max(len(degrees), 1)
        for i, d in degrees.items():
            own, coefficients = np.split(coefficients, [d + 1])
            at_knots = bases[i].at_knots[:, : d + 1]
            leverage = np.sum(at_knots**2, axis=1) - (d + 1) / len(sizes)  # beyond the average
            values = at_knots @ own - shift + _INFLATION * leverage
            terms.append((output, i, bases[i].knots.tolist(), values.tolist()))
            count += d
    return Noise(terms, count)


class _Basis(NamedTuple):
    """An orthonormal basis of functions of a feature's rank, from the constant to fine detail."""

    knots: np.ndarray
    at_knots: np.ndarray
    at_rows: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, residuals: np.ndarray, most: int) -> _Basis:
        """The basis for `x`; only the constant if `x` predicts the signed residuals, as t would."""
        ordered = np.sort(x)
        knots = np.unique(ordered[np.arange(_KNOTS) * (len(x) - 1) // (_KNOTS - 1)])
        ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / len(x) - 1
        count = min(most, len(knots) - 1, len(x) // 10) + 1
        products = (positions := np.interp(x, knots, ranks)) * (residuals - residuals.mean())
        count = 1 if products.sum() ** 2 > 11 * products @ products else count  # p < 0.001
        at_knots, at_rows = (_terms(u, count) for u in (ranks, positions))
        unmix = np.linalg.inv(square_root(at_rows, 0.0, 1e-8))
        return cls(knots, at_knots @ unmix, at_rows @ unmix)

    def test(self, sizes: np.ndarray) -> tuple[float, int]:
        """The p-value of the strongest pattern in `sizes`, and the degree that shows it."""
        from scipy.special import chdtrc

        explained = np.cumsum((sizes @ self.at_rows[:, 1:]) ** 2) / sizes.var()
        degrees = np.arange(1, len(explained) + 1)
        p_values = [1.0, *(chdtrc(degrees, explained) * 2.0**degrees**0.7)]
        return min(p_values), int(np.argmin(p_values))


def _terms(u: np.ndarray, count: int) -> np.ndarray:
    """Functions on [-1, 1]: low polynomials, and then cosines, which behave better at the ends."""
    waves = np.cos(np.pi / 2 * np.outer(u + 1, range(_TESTED + 1, count)))
    return np.hstack([np.vander(u, min(count, _TESTED + 1), True), waves])


def _log_linear_fit(B: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The coefficients for which `sizes / exp(B @ coefficients)` has no pattern left."""
    inverse = np.linalg.pinv(B)
    coefficients = inverse @ np.log(sizes)
    for _ in range(30):
        coefficients += inverse @ (sizes / np.exp(B @ coefficients) - 1).clip(max=10) / 2
    return coefficients


def dispersion_test(mode: Round, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each output's reduced chi-square, and the p-value of one so large.

    `freedom` is each target's residual degrees of freedom.
    """
    from scipy.special import chdtrc

    data, reliability = mode.objective.data, 1.0
    if mode.objective.model.loss == "poisson":  # small counts have erratic residuals
        reliability = mode.outputs / (mode.outputs + 0.5)
    squares = np.sum(reliability * data.weighted(mode.residuals) ** 2, axis=0)
    freedom = np.sum(reliability * freedom, axis=0)
    return squares / freedom, chdtrc(freedom, squares)


def output_correlation(residuals: np.ndarray, level: float) -> np.ndarray | None:
    """The correlation (K, K) of the outputs' noise, or None if it is small or not significant."""
    from scipy.special import chdtrc

    count, width = residuals.shape
    if width == 1:
        return None
    found = np.nan_to_num(np.corrcoef(residuals.T)) * (1 - np.eye(width))
    p_value = chdtrc(width * (width - 1) / 2, count * np.sum(found**2) / 2)
    return found + np.eye(width) if p_value < level and abs(found).max() > 0.05 else None


def serial_correlation(
    residuals: np.ndarray, level: float, absorbed: float | np.ndarray = 0.0
) -> np.ndarray:
    """Each output's correlation between neighbouring rows, or 0 if small or not significant.

    A fit absorbs slowly varying noise, which lowers the residuals' correlation by `absorbed` / N.
    That is the sum of the first off-diagonal of the hat matrix.
    """
    from scipy.special import ndtri

    limit, (count, width) = 2 * abs(residuals).mean(axis=0), residuals.shape
    clipped = residuals.clip(-limit, limit)  # or noise of varying size would look correlated
    clipped -= clipped.mean(axis=0)
    products = clipped[1:] * clipped[:-1]
    tested = products.sum(axis=0) / np.sum(clipped**2, axis=0) + absorbed / count
    is_significant = tested > max(-ndtri(level / width) / count**0.5, 0.05)
    # The correlation must not rest on a few pairs, as when rare counts happen to be neighbours.
    is_significant &= products.sum(axis=0) > 1.75 * np.linalg.norm(products, axis=0)
    found = np.sum(residuals[1:] * residuals[:-1], axis=0) / np.sum(residuals**2, axis=0)
    unbiased = found + (absorbed * (1 + found) + 2 * found) / count
    return np.where(is_significant, np.clip(unbiased, 0, (1 + found) / 2), 0.0)


def is_in_sequence(data: Examples) -> bool:
    """Whether the rows may be in the order of measurement, and are not just sorted by target."""

    def is_sorted(table: np.ndarray) -> bool:
        return bool(np.any(np.ptp(np.sign(np.diff(table, axis=0)), axis=0) < 2))

    return not is_sorted(data.t) or is_sorted(as_table(data.X))
