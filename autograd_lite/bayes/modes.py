"""Finding a mode of the posterior, for given alpha and beta.

Re-estimation needs a few steps at a time, a prior for each weight and the curvature's factors, so
it has this search of its own. Steps are measured in the prior's standard deviations.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .objective import Objective

_CLOSE_ENOUGH = 0.05  # standard errors from the mode
_MOST_CYCLES = 40


class Linearisation:
    """The Gauss-Newton model at `w`. In the prior's units A is `I + B'B`.

    With more weights than targets it factorises the smaller `I + BB'` instead.
    """

    def __init__(self, objective: Objective, w: np.ndarray, *, allow_dual: bool = True) -> None:
        self.objective, self.w = objective, w
        self.unit = objective.alpha**-0.5
        self.r, J = objective.linearised(w)
        self.B = J * self.unit
        self.u = w / self.unit
        self.gradient = self.r @ self.B + self.u
        self.dual = allow_dual and len(self.r) < len(w)
        self.gram = self.B @ self.B.T if self.dual else self.B.T @ self.B

    def factorise(self, damping: float = 0.0) -> Linearisation:
        """Prepare to solve with `A + damping I`. It raises if rounding swamps the prior."""
        from scipy.linalg import cholesky

        self.ridge = 1 + damping
        matrix = self.gram.copy()
        matrix.flat[:: len(matrix) + 1] += self.ridge
        self.lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        return self

    def step(self, r: np.ndarray, u: np.ndarray) -> np.ndarray:
        """`-(A + damping I)^-1 (B'r + u)`: Newton's step, if r and u are this point's own."""
        from scipy.linalg import cho_solve

        u = u / self.ridge if self.dual else u
        right = r - self.B @ u if self.dual else r @ self.B + u
        solved = cho_solve((self.lower, True), right, check_finite=False)
        return -(solved @ self.B + u) if self.dual else -solved

    def gain(self) -> np.ndarray:
        """`B A^-1`. Times B it sums, by rows, to the leverages and, by columns, to gamma."""
        from scipy.linalg.lapack import dpotri

        inverse = dpotri(self.lower, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        return (self.B.T @ inverse if self.dual else inverse @ self.B.T).T

    def log_evidence(self) -> float:
        """The evidence, were this point the mode."""
        return self.objective.log_evidence(self.w, self.r, 2 * np.log(np.diag(self.lower)).sum())

    def distance(self) -> float:
        """The length of Newton's step, in the posterior's standard errors."""
        return abs(self.gradient @ self.step(self.r, self.u)) ** 0.5


def descend(here: Linearisation, damping: float, steps: int) -> tuple[Linearisation, float]:
    """Take up to `steps` steps of Levenberg-Marquardt. Returns the new point and damping."""
    objective = here.objective
    for _ in range(steps):
        start = objective.value(here.w, here.r)
        for _ in range(30):
            with suppress(np.linalg.LinAlgError):
                w, value, expected = _trial(here.factorise(damping), damping)
                if not expected > 1e-13 * start:
                    return here, min(damping, 1.0)
                if value < start:
                    break
            damping = max(4 * damping, 0.1)
        else:
            return here, 1.0
        damping *= max(1 / 3, 1 - (2 * (start - value) / expected - 1) ** 3)
        here = Linearisation(objective, w)
    return here, damping


def _trial(here: Linearisation, damping: float) -> tuple[np.ndarray, float, float]:
    """The next weights, the objective there, and the fall that the linearisation expects."""
    objective = here.objective
    step = here.step(here.r, here.u)
    expected = float(step @ (damping * step - here.gradient)) / 2
    w = here.w + here.unit * step
    r = objective.residuals(w)
    value = objective.value(w, r)
    if np.isfinite(value):
        # A network's valleys are curved. Undoing what the step did beyond first order follows them.
        bent = w + here.unit * here.step(r - here.r - here.B @ step, np.zeros_like(w))
        if (lower := objective.value(bent)) < value:
            return bent, lower, expected
    return w, value, expected


def converge(here: Linearisation, damping: float) -> Linearisation:
    """Go on to the mode.

    Gauss-Newton is quick where residuals are small and slow where they are large. There a
    quasi-Newton search learns the curvature that it leaves out, so the two take turns.
    """
    for _ in range(_MOST_CYCLES):
        start = here.objective.value(here.w, here.r)
        here, damping = descend(here, damping, 10)
        with suppress(np.linalg.LinAlgError):
            if here.factorise().distance() < _CLOSE_ENOUGH:
                break
            here = Linearisation(here.objective, _quasi_newton(here.objective, here.w))
        if start - here.objective.value(here.w, here.r) < 1e-4:  # at a kink, the slope stays large
            break
    return here


def _quasi_newton(objective: Objective, w: np.ndarray) -> np.ndarray:
    """A short run of L-BFGS, in coordinates that make the Gauss-Newton matrix the identity."""
    from scipy.linalg.blas import dtrsv
    from scipy.optimize import minimize

    here = Linearisation(objective, w, allow_dual=False).factorise(1.0)

    def weights(z: np.ndarray) -> np.ndarray:
        return w + here.unit * dtrsv(here.lower, z, lower=True, trans=True)

    def value_and_gradient(z: np.ndarray) -> tuple[float, Any]:
        value, gradient = objective.value_and_gradient(weights(z))
        return value, dtrsv(here.lower, here.unit * gradient, lower=True)

    options = {"maxfun": 30, "maxcor": 30}
    found = minimize(value_and_gradient, 0 * w, jac=True, method="L-BFGS-B", options=options)
    moved = weights(found.x)
    return moved if objective.value(moved) < objective.value(w, here.r) else w
