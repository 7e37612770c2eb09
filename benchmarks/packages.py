"""Whole L-BFGS-B fits through an adopted package, beside SciPy's own finite differences."""

import importlib
import time

import numpy as np
from scipy.optimize import minimize

import autograd_lite as ag

from .harness import Row, duration, in_own_process, show, times_of

FLOWS = (0.01, 0.02, 0.04)  # cubic metres a second


def objective(pipes):
    """The misfit of the pressure drops in some pipes, by the logarithms of their diameters."""
    fluids = importlib.import_module("fluids")

    def drop(diameter, flow):
        speed = flow / (np.pi / 4 * diameter**2)
        friction = fluids.friction_factor(fluids.Reynolds(speed, diameter, 998.0, 1e-3), 1e-4)
        return fluids.dP_from_K(fluids.K_from_f(friction, 50.0, diameter), 998.0, speed)

    truths = np.linspace(0.1, 0.2, pipes)
    seen = [[drop(diameter, flow) for flow in FLOWS] for diameter in truths]

    def misfit(logs):
        return sum(
            (drop(diameter, flow) / measured - 1) ** 2
            for diameter, row in zip(np.exp(logs), seen, strict=True)
            for flow, measured in zip(FLOWS, row, strict=True)
        )

    return misfit, np.log(truths)


def fit(f, truth, jac):
    start = truth + 0.1 * np.cos(np.arange(len(truth)))
    bounds = np.stack([truth - 0.3, truth + 0.3], axis=1)
    found = minimize(f, start, jac=jac, method="L-BFGS-B", bounds=bounds)
    np.testing.assert_allclose(found.x, truth, atol=1e-4)


def by_differences(pipes):
    """On the untouched package."""
    f, truth = objective(pipes)
    return times_of(lambda: fit(f, truth, None))[0]


def by_gradients(pipes):
    """Uncompiled; compiled, with everything that a first call loads; and compiled already."""
    ag.adopt("fluids")
    f, truth = objective(pipes)
    start = time.perf_counter()
    compiled = ag.compile(ag.value_and_grad(f))
    fit(compiled, truth, True)
    first = time.perf_counter() - start
    fits = (lambda g=g: fit(g, truth, True) for g in (ag.value_and_grad(f), compiled))
    eager, again = times_of(*fits)
    return eager, first, again


def run() -> list[Row]:
    rows = []
    for pipes in (3, 30, 300):
        theirs = in_own_process(by_differences, pipes)
        eager, first, again = (theirs / x for x in in_own_process(by_gradients, pipes))
        result = (
            f"Differences take {duration(theirs)}. Uncompiled {eager:.2g}x; "
            f"first compiled fit {first:.2g}x; later fits {again:,.0f}x"
        )
        rows.append(Row(f"The diameters of {pipes} pipes", result))
    return rows


if __name__ == "__main__":
    show(run())
