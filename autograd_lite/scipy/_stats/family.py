"""What defines a distribution of one variable, and the usual shapes of its tails.

A family's functions get only points z inside the support, in the standard form. `side` is 1 for
the probability above z, and -1 for that at or below it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import reduce

import numpy as np

from ...core.support.hints import Array
from ...ops.special.densities import Powers
from ...ops.special.incomplete import incomplete, log_incomplete
from ...ops.special.regimes import Formula, either

Tails = tuple[Formula, Formula]  # a tail, and its logarithm


@dataclass(frozen=True)
class Family:
    """What differs between one distribution and the next."""

    log_density: Callable[..., Array | Powers]  # (z, *shapes)
    tail: Formula | None = None  # (side, z, *shapes)
    log_tail: Formula | None = None  # it need be accurate only where the tail is under a half
    _: KW_ONLY
    support: Callable[..., tuple[Array | float, Array | float]] = lambda *_: (-np.inf, np.inf)
    closed: bool = True  # whether the formulas hold at the ends of the support
    steep: bool = False  # whether they overflow where the density has fallen to 0
    valid: Formula = lambda *shapes: reduce(np.minimum, shapes, np.ones(())) > 0


def positive(*shapes: Array) -> tuple[float, float]:
    return 0.0, np.inf


def unit(*shapes: Array) -> tuple[float, float]:
    return 0.0, 1.0


def symmetric(cdf: Formula, log_cdf: Formula) -> Tails:
    return lambda side, z, *s: cdf(-side * z, *s), lambda side, z, *s: log_cdf(-side * z, *s)


def with_log(tail: Formula) -> Tails:
    """For tails that fall so slowly that their logarithm needs no care."""
    return tail, lambda *point: np.log(tail(*point))


def from_log(log_tail: Formula) -> Tails:
    """The larger tail is 1 minus the smaller, which keeps its derivatives accurate."""

    def tail(side: int, *point: Array) -> Array:
        own = np.exp(log_tail(side, *point))
        return np.where(own < 0.5, own, -np.expm1(log_tail(-side, *point)))

    return tail, log_tail


def exponential(hazard: Formula, log_hazard: Formula | None = None, rising: int = 1) -> Tails:
    """The tails when the one on the side `rising` is exp(-hazard)."""

    def tail(side: int, *point: Array) -> Array:
        return np.exp(-hazard(*point)) if side == rising else -np.expm1(-hazard(*point))

    def log_tail(side: int, *point: Array) -> Array:
        def by_series(total: Array) -> Array:
            log = log_hazard(*point) if log_hazard else np.log(total)
            return log - total * (0.5 - total / 24)

        total = hazard(*point)
        if side == rising:
            return -total
        return either(total < 1e-5, by_series, lambda total: np.log(-np.expm1(-total)), total)

    return tail, log_tail


def of_survival(survival: Callable[..., Powers]) -> Tails:
    """The tails when the upper one is a power, so that it has derivatives where it is 0."""

    def tail(side: int, *point: Array) -> Array:
        form = survival(*point)
        above = form.exp()
        return above if side > 0 else np.where(above < 0.5, 1.0 - above, -np.expm1(form.log()))

    return tail, exponential(lambda *point: -survival(*point).log())[1]


def of_incomplete(arguments: Callable[..., tuple[Array, ...]], sign: int = 1) -> Tails:
    """The tails of a gamma or beta variable, given its (*shapes, point). A `sign` may swap them."""
    return (
        lambda side, *point: incomplete(sign * side, *arguments(*point)),
        lambda side, *point: log_incomplete(sign * side, *arguments(*point)),
    )
