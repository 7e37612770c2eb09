"""The value and gradient of an epidemic model's misfit, through `odeint`."""

import casadi
import numpy as np
import scipy.integrate

import autograd_lite as ag
from autograd_lite.scipy.integrate import odeint

from .harness import Row, show, speedup, times_of

DAYS = np.arange(60.0)
START = [990.0, 5.0, 5.0, 0.0]
CASES = 2 + 45 * np.exp(-0.5 * ((DAYS - 22) / 7) ** 2)
POINT = np.array([0.9, 0.4, 0.3, 0.02])
TOLERANCES = {"rtol": 1e-8, "atol": 1e-8}


def rates(y, t, contact, onset, recovery, waning):
    susceptible, exposed, infectious, recovered = y
    infections, losses = contact * susceptible * infectious / 1000, waning * recovered
    return [
        losses - infections,
        infections - onset * exposed,
        onset * exposed - recovery * infectious,
        recovery * infectious - losses,
    ]


def misfit(p, solve=odeint):
    states = solve(rates, START, DAYS, args=tuple(p), **TOLERANCES)
    return np.sum((0.3 * states[:, 2] - CASES) ** 2)


def central_differences(p):
    """Nine solves by plain SciPy, on Python's floats."""

    def plain(p):
        return misfit(p.tolist(), scipy.integrate.odeint)

    return plain(p), np.array(
        [(plain(p + h) - plain(p - h)) / (2 * h.sum()) for h in np.diag(1e-4 * p)]
    )


def by_casadi(reverse):
    """CVODES, with forward or adjoint sensitivities."""
    y, p = casadi.SX.sym("y", 4), casadi.SX.sym("p", 4)
    system = {
        "x": y,
        "p": p,
        "ode": casadi.vertcat(*rates(casadi.vertsplit(y), 0, *casadi.vertsplit(p))),
    }
    options = {"reltol": TOLERANCES["rtol"], "abstol": TOLERANCES["atol"]}
    flow = casadi.integrator(
        "flow", "cvodes", system, 0.0, DAYS, options | {"enable_reverse": reverse}
    )
    q = casadi.MX.sym("q", 4)
    error = casadi.sumsqr(0.3 * flow(x0=START, p=q)["xf"][2, :].T - CASES)
    slope = casadi.gradient(error, q) if reverse else casadi.jtimes(error, q, casadi.DM.eye(4)).T
    function = casadi.Function("misfit", [q], [error, slope])

    def call(p):
        value, gradient = function(p)
        return float(value), gradient.full().ravel()

    return call


def run() -> list[Row]:
    eager = ag.value_and_grad(misfit)
    ways = [ag.compile(eager), eager, central_differences, by_casadi(False), by_casadi(True)]
    expected = central_differences(POINT)
    for way in ways:
        for _ in range(10):  # so that each program has reached its last form
            value, gradient = way(POINT)
        np.testing.assert_allclose(value, expected[0], rtol=1e-5)
        np.testing.assert_allclose(gradient, expected[1], rtol=1e-3)
    compiled, uncompiled, differences, *peers = times_of(*(lambda f=f: f(POINT) for f in ways))
    work = "Epidemic model through `odeint`: value and gradient"
    return [
        speedup(f"{work}, compiled", compiled, "central differences", differences, 1.5),
        speedup(f"{work}, eager", uncompiled, "central differences", differences, 0.5),
        speedup(f"{work}, compiled", compiled, "CasADi's CVODES", min(peers)),
    ]


if __name__ == "__main__":
    show(run())
