"""The solvers, by what callbacks capture, by `args`, and by initial values, times and limits."""

import numpy as np

from tests.scipy.records import mirrored

TIGHT = {"rtol": 1e-12, "atol": 1e-13}


def solver(name, call, *shapes, **options):
    return mirrored(name, *shapes, call=call, domain=(0.6, 1.4), float32=False, **options)


def pendulum(odeint, y0, times, friction, length):
    def rates(y, t, length):
        return [y[1], t - friction * y[1] - np.sin(y[0]) / length]

    return odeint(rates, y0, np.cumsum(times) / 2, (length,), **TIGHT)


def decay(solve_ivp, end, k, **options):
    def rates(t, y):
        return -k * t * y**2

    found = solve_ivp(rates, (0.2, end), [1.0], **TIGHT, **options)
    return found.y if "t_eval" in options else found.y[:, -1]


def cubic(x, p):
    return x**3 + p[0] * x - p[1]


def circle_and_line(x, p):
    return [x[0] ** 2 + x[1] ** 2 - 2 * p[0], x[0] - p[1] * x[1]]


RECORDS = [
    solver("integrate.odeint", pendulum, (2,), (2,), (), ()),
    solver(
        "integrate.solve_ivp",
        decay,
        (),
        (),
        variants=[{"method": "DOP853"}, {"method": "LSODA", "t_eval": [0.3, 0.5]}],
    ),
    solver(
        "integrate.quad", lambda quad, a, b, k: quad(lambda x: np.sin(k * x), -a, b)[0], (), (), ()
    ),
    solver(
        "integrate.quad",
        lambda quad, p: quad(lambda x, p: p[0] / (p[1] + x * x), 0, np.inf, (p,), epsabs=1e-12)[0],
        (2,),
    ),
    solver(
        "integrate.dblquad", lambda f, k: f(lambda y, x: x * y * k, 0, 1, 0, lambda x: k * x)[0], ()
    ),
    *(
        solver(
            f"optimize.{name}", lambda find, p: find(cubic, 0.0, 2 * p[1], (p,), xtol=1e-15), (2,)
        )
        for name in ("brentq", "brenth", "bisect", "ridder", "toms748")
    ),
    solver(
        "optimize.newton",
        lambda newton, p: newton(cubic, np.ones(2), lambda x, p: 3 * x**2 + p[0], (p,), 1e-14),
        (2, 2),
    ),
    solver(
        "optimize.root_scalar", lambda f, p: f(cubic, (p,), bracket=[0, 3], xtol=1e-15).root, (2,)
    ),
    solver("optimize.fsolve", lambda fsolve, p: fsolve(circle_and_line, p, (p,), xtol=1e-13), (2,)),
    solver("optimize.root", lambda root, p: root(circle_and_line, [1, 1], (p,), tol=1e-13).x, (2,)),
    solver("optimize.fixed_point", lambda f, k: f(lambda x: k * np.cos(x), 0.5, xtol=1e-14), ()),
]
