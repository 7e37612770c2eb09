"""The value and gradient of a result that comes from a solver."""

import itertools
import math
from types import SimpleNamespace

import casadi
import numpy as np
import scipy.integrate
import scipy.optimize

import autograd_lite as ag
import autograd_lite.math
from autograd_lite.scipy import integrate, optimize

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


def epidemic(p, tools):
    states = tools.odeint(rates, START, DAYS, args=tuple(p), **TOLERANCES)
    return np.sum((0.3 * states[:, 2] - CASES) ** 2)


def integral(p, tools):
    """The discounted mean of a Weibull lifetime, with a seasonal weight."""
    scale, shape, discount, season = p

    def f(t):
        return tools.exp(-((t / scale) ** shape) - discount * t) * (1 + season * tools.sin(t))

    return tools.quad(f, 0, 20)[0]


def root(p, tools):
    """Kepler's equation."""
    eccentricity, mean_anomaly = p
    return tools.brentq(lambda x: x - eccentricity * tools.sin(x) - mean_anomaly, 0, 4)


def event(p, tools):
    """The range of a ball with drag."""
    drag, across, up = p

    def rates(t, y):
        slowing = drag * tools.sqrt(y[2] ** 2 + y[3] ** 2)
        return [y[2], y[3], -slowing * y[2], -9.81 - slowing * y[3]]

    def height(t, y):
        return y[1]

    height.terminal = True
    found = tools.solve_ivp(rates, (0, 50), [0, 1, across, up], events=height, **TOLERANCES)
    return found.y_events[0][0, 0]


def stiff(p, tools):
    """A chain of 20 reactions whose rates span five decades."""
    constants = np.geomspace(0.1, 1e4, 20)

    def rates(y, t):
        flow = p[0] * constants * y / (1 + p[1] * y)
        return np.concatenate([[p[2]], flow[:-1]]) - flow - p[3] * y**2

    return np.sum(tools.odeint(rates, np.ones(20), np.arange(11.0), mxstep=10**4, **TOLERANCES))


WORK = {
    "Epidemic model through `odeint`": (epidemic, POINT),
    "An integral by `quad`": (integral, np.array([5.0, 1.5, 0.03, 0.2])),
    "A root by `brentq`": (root, np.array([0.6, 1.1])),
    "An event of `solve_ivp`": (event, np.array([0.02, 20.0, 15.0])),
    "A stiff system of 20 states": (stiff, np.array([1.0, 0.5, 0.3, 0.1])),
}


def tools_of(*modules):
    names = "exp", "sin", "sqrt", "odeint", "quad", "solve_ivp", "brentq"
    return SimpleNamespace(**{x: getattr(m, x) for m in modules for x in names if hasattr(m, x)})


def central_differences(f):
    """Two solves for each parameter and one for the value, by plain SciPy on Python's floats."""
    tools = tools_of(scipy.integrate, scipy.optimize, math)

    def plain(p):
        return f(p.tolist(), tools)

    return lambda p: (
        plain(p),
        np.array([(plain(p + h) - plain(p - h)) / (2 * h.sum()) for h in np.diag(1e-4 * p)]),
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


def times_at(point, ways):
    """Each call is at another point than the last, since a solver keeps its latest solution."""
    expected = ways[-1](point)
    for way in ways:
        for i in range(10, -1, -1):  # so that each program has reached its last form
            value, gradient = way(point * (1 + i / 1000))
        np.testing.assert_allclose(value, expected[0], rtol=1e-5)
        np.testing.assert_allclose(gradient, expected[1], rtol=1e-3)
    points = [itertools.cycle([point * 1.001, point]) for _ in ways]
    return times_of(*(lambda f=f, x=x: f(next(x)) for f, x in zip(ways, points, strict=True)))


def run() -> list[Row]:
    rows, tools = [], tools_of(integrate, optimize, ag.math)
    for work, (f, point) in WORK.items():
        eager = ag.value_and_grad(lambda p, f=f: f(p, tools))
        peers = [by_casadi(False), by_casadi(True)] if f is epidemic else []
        ways = [ag.compile(eager), eager, *peers, central_differences(f)]
        compiled, uncompiled, *others, differences = times_at(point, ways)
        targets = (3, 1) if f is epidemic else (None, None)
        rows += [
            speedup(f"{work}, compiled", compiled, "central differences", differences, targets[0]),
            speedup(f"{work}, eager", uncompiled, "central differences", differences, targets[1]),
        ]
        if others:
            rows.append(speedup(f"{work}, compiled", compiled, "CasADi's CVODES", min(others)))
    return rows


if __name__ == "__main__":
    show(run())
