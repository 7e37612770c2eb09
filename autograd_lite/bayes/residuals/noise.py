"""What the residuals of a fit say of the noise: its size, its pattern and its correlation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...nn.data import Examples
from ...nn.fitting.objective import square_root
from ...nn.frames import as_table
from ...stored import stored
from ..rounds import Round

_KNOTS = 65
_TESTED, _FITTED = 6, 24  # terms that are enough to notice a pattern, and to follow it
_MOST_ROWS = 4000  # that are looked at; a pattern that so many do not show is too slight to matter
_DOUBT = 1.4  # ln(sigma) is raised by this times its leverage, as Student's quantile would be
_LEAST = 1e-3  # share of the typical noise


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
        """The factor by which new variances exceed those of the residuals that it was fitted to."""
        return float(np.exp(2 * _DOUBT * self.parameters / targets))

    def times(self, factors: np.ndarray) -> Noise:
        """The same, with each output's multiplied by its factor."""
        constants = [(k, 0, [0.0], [float(np.log(x))]) for k, x in enumerate(factors)]
        return Noise(self.terms + constants, self.parameters + len(factors))


def uneven_noise(X: np.ndarray, y: np.ndarray, residuals: np.ndarray, level: float) -> Noise:
    """The pattern in the size of the residuals, with no terms unless one is significant at `level`.

    It has the mean square 1. Functions of one feature at a time are added, while their
    regression on the residuals' sizes (Glejser's test) is significant.
    """
    terms, count = [], 0
    if len(y) > _MOST_ROWS:  # by the golden ratio, which no period in the rows can keep step with
        rows = (np.arange(_MOST_ROWS) * (5**0.5 - 1) / 2 % 1 * len(y)).astype(int)
        X, y, residuals = X[rows], y[rows], residuals[rows]
    for output, signed in enumerate(residuals.T):
        features = [*X.T, y[:, output]]
        bases = [_Basis.of(x, signed, _TESTED) for x in features]
        sizes = abs(signed) / abs(signed).mean() + _LEAST
        degrees: dict[int, int] = {}
        sigma = np.ones(len(sizes))
        for _ in range(len(sizes) // 20 + 1):
            chance, feature, degree = min(
                (p, i, d) for i, basis in enumerate(bases) for p, d in [basis.test(sizes / sigma)]
            )
            # Once the noise is known to vary, less proof is asked of the details.
            if not chance * len(bases) < (0.05 if degrees else level):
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
            values = at_knots @ own - shift + _DOUBT * leverage
            terms.append((output, i, bases[i].knots.tolist(), values.tolist()))
            count += d
    return Noise(terms, count)


class _Basis(NamedTuple):
    """Ever finer functions of a feature's rank, from the constant, orthonormal over the rows."""

    knots: np.ndarray
    at_knots: np.ndarray
    at_rows: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, residuals: np.ndarray, most: int) -> _Basis:
        """Only the constant, if `x` predicts the residuals' signs, as the target itself would."""
        ordered = np.sort(x)
        knots = np.unique(ordered[np.arange(_KNOTS) * (len(x) - 1) // (_KNOTS - 1)])
        ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / len(x) - 1
        count = min(most, len(knots) - 1, len(x) // 10) + 1
        shares = (positions := np.interp(x, knots, ranks)) * (residuals - residuals.mean())
        count = 1 if shares.sum() ** 2 > 11 * shares @ shares else count  # by chance, 1 in 1,000
        at_knots, at_rows = (_terms(u, count) for u in (ranks, positions))
        unmix = np.linalg.inv(square_root(at_rows, 0.0, 1e-8))
        return cls(knots, at_knots @ unmix, at_rows @ unmix)

    def test(self, sizes: np.ndarray) -> tuple[float, int]:
        """The chance of so strong a pattern in even noise, and the degree that shows it best."""
        from scipy.special import chdtrc

        explained = np.cumsum((sizes @ self.at_rows[:, 1:]) ** 2) / sizes.var()
        degrees = np.arange(1, len(explained) + 1)
        chances = [1.0, *(chdtrc(degrees, explained) * 2.0**degrees**0.7)]
        return min(chances), int(np.argmin(chances))


def _terms(u: np.ndarray, count: int) -> np.ndarray:
    """On -1 to 1: polynomials, and then cosines, which unlike those stay calm at the ends."""
    waves = np.cos(np.pi / 2 * np.outer(u + 1, range(_TESTED + 1, count)))
    return np.hstack([np.vander(u, min(count, _TESTED + 1), True), waves])


def _log_linear_fit(B: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The coefficients for which `sizes / exp(B @ coefficients)` has no pattern left."""
    inverse = np.linalg.pinv(B)
    coefficients = inverse @ np.log(sizes)
    for _ in range(30):
        coefficients += inverse @ (sizes / np.exp(B @ coefficients) - 1).clip(max=10) / 2
    return coefficients


def scatter(mode: Round, spare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the mean square of the residuals, and the chance of a greater if it is 1.

    `spare` is each target's share of the degrees of freedom.
    """
    from scipy.special import chdtrc

    data, trust = mode.objective.data, 1.0
    if mode.objective.model.loss == "poisson":  # the square of a small count's residual is erratic
        trust = mode.outputs / (mode.outputs + 0.5)
    squares = np.sum(trust * data.weighted(mode.residuals) ** 2, axis=0)
    freedom = np.sum(trust * spare, axis=0)
    return squares / freedom, chdtrc(freedom, squares)


def output_correlation(residuals: np.ndarray, level: float) -> np.ndarray | None:
    """The correlation (K, K) of the outputs' noise, or None if it is slight or may be chance."""
    from scipy.special import chdtrc

    count, width = residuals.shape
    if width == 1:
        return None
    found = np.nan_to_num(np.corrcoef(residuals.T)) * (1 - np.eye(width))
    chance = chdtrc(width * (width - 1) / 2, count * np.sum(found**2) / 2)
    return found + np.eye(width) if chance < level and abs(found).max() > 0.05 else None


def serial_correlation(
    residuals: np.ndarray, level: float, taken: float | np.ndarray = 0.0
) -> np.ndarray:
    """Each output's correlation of the noise in neighbouring rows; 0 if slight or perhaps chance.

    A fit takes up slow noise, which lowers the residuals' correlation by `taken` / N: the sum of
    the hat matrix's elements beside its diagonal.
    """
    from scipy.special import ndtri

    limit, (count, width) = 2 * abs(residuals).mean(axis=0), residuals.shape
    clipped = residuals.clip(-limit, limit)  # or uneven noise would pass for it
    clipped -= clipped.mean(axis=0)
    products = clipped[1:] * clipped[:-1]
    tested = products.sum(axis=0) / np.sum(clipped**2, axis=0) + taken / count
    is_real = tested > max(-ndtri(level / width) / count**0.5, 0.05)
    if not is_real.any():
        return np.zeros(width)
    # Nor must it rest on a few pairs, as where rare counts happen to be neighbours.
    is_real &= products.sum(axis=0) > 1.75 * np.linalg.norm(products, axis=0)
    found = np.sum(residuals[1:] * residuals[:-1], axis=0) / np.sum(residuals**2, axis=0)
    unbiased = found + (taken * (1 + found) + 2 * found) / count
    return np.where(is_real, np.clip(unbiased, 0, (1 + found) / 2), 0.0)


def is_in_sequence(data: Examples) -> bool:
    """Whether the rows may be in the order of measurement, and are not just sorted by target."""

    def is_sorted(table: np.ndarray) -> bool:
        return bool(np.any(np.ptp(np.sign(np.diff(table, axis=0)), axis=0) < 2))

    return not is_sorted(data.t) or is_sorted(as_table(data.X))
