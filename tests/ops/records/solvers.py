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


def landing(solve_ivp, k, level):
    def low(t, y):
        return y[0] - level / 3

    low.terminal = True
    found = solve_ivp(lambda t, y: -k * y**2, (0, 20), [1.0], "DOP853", events=low, **TIGHT)
    return found.t_events[0] + found.y_events[0][0] * found.y[:, -1]


def bowl(x, p):
    return np.sum(p[0] * np.cosh(x - p[1]) + x * x)


def sharp(search):
    """Differences need more digits of a minimum than a search finds. A Newton step adds them."""

    def call(minimiser, p):
        x = search(minimiser, p)
        return x - (p[0] * np.sinh(x - p[1]) + 2 * x) / (p[0] * np.cosh(x - p[1]) + 2)

    return call


MINIMISERS = {
    "minimize": lambda f, p: f(bowl, [0.0], (p,), bounds=[(-3, 3)], tol=1e-12).x,
    "minimize_scalar": lambda f, p: f(bowl, args=(p,)).x,
    "fminbound": lambda f, p: f(bowl, -3, 3, (p,), 1e-9),
    "brent": lambda f, p: f(bowl, (p,)),
    "golden": lambda f, p: f(bowl, (p,)),
}
EXACTLY = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}

RECORDS = [
    solver("integrate.solve_ivp", landing, (), ()),
    *(solver(f"optimize.{name}", sharp(search), (2,)) for name, search in MINIMISERS.items()),
    solver(
        "optimize.least_squares",
        lambda f, p: f(circle_and_line, [1, 1], args=(p,), **EXACTLY).x,
        (2,),
    ),
    solver(
        "optimize.curve_fit",
        lambda f, y: f(
            lambda x, a, b: a * np.exp(b * x), [0, 1], y, absolute_sigma=True, **EXACTLY
        )[0],
        (2,),
    ),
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
