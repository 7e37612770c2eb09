"""Intervals from the profile likelihood: one parameter is held, and the others are fitted again."""

from __future__ import annotations

import math

import numpy as np

from ...nn.fitting.objective import Objective
from ...nn.fitting.preconditioners import Spectrum
from ...nn.fitting.runs import minimised

_MOST_DOUBLINGS = 60


@np.errstate(all="ignore")
def profile_interval(
    objective: Objective, w: np.ndarray, index: int, error: float, quantile: float, sandwich: bool
) -> tuple[float, float]:
    """The values of one weight at which the profiled objective rises by `quantile ** 2 / 2`.

    With a `sandwich` covariance, that rise is scaled by the same factor as the weight's variance.
    """
    rise = quantile**2 / 2
    if sandwich and error < np.inf:
        rise *= error**2 / np.sum(Spectrum.of(objective.root(w)).unit_steps()[index] ** 2)
    step = min(quantile * error, abs(w[index]) or 1.0) or math.ulp(w[index])
    return _end(objective, w, index, -step, rise), _end(objective, w, index, step, rise)


def _end(objective: Objective, w: np.ndarray, index: int, step: float, rise: float) -> float:
    """Where the profiled objective has risen by `rise`, going from `w` in the direction of `step`.

    The result is the bound if that comes first, and is infinite if the objective never rises so
    far.
    """
    from scipy.optimize import brentq

    least, fits = objective.value(w), {w[index]: w}

    def excess(value: float) -> float:
        held = objective.with_fixed(index, value)
        start = held.clip(fits[min(fits, key=lambda known: abs(known - value))])
        found = minimised(held, start).raise_failure().weights if w.size > 1 else start
        risen = (held.value(found) - least) / rise
        if risen < -0.05:
            raise ValueError(
                f"The profile found a better fit than this one, at {found}. Fit again from there."
            )
        if risen < 1:
            fits[value] = found
        return round(math.sqrt(min(max(risen, 0.0), 1e6)) - 1, 8)  # which is nearly linear

    inner = w[index]
    for doubling in range(_MOST_DOUBLINGS):
        outer = np.clip(
            w[index] + step * 2**doubling, objective.lower[index], objective.upper[index]
        )
        if excess(outer) > 0:
            # The end may be tiny beside the estimate, so use no absolute tolerance.
            return float(brentq(excess, inner, outer, xtol=1e-300, rtol=1e-12, maxiter=3000))
        if outer in (objective.lower[index], objective.upper[index]):
            return float(outer)
        inner = outer
    return math.copysign(math.inf, step)
