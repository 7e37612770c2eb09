"""A narrow window that SciPy's steps skip has the right derivative, or is refused."""

import cmath
import math
from math import exp

import numpy as np
import pytest
import scipy.interpolate

import autograd_lite as ag
from autograd_lite.scipy.integrate import odeint, quad, solve_ivp
from tests.scipy.slopes import assert_slopes

pytestmark = pytest.mark.filterwarnings("error")

# Each integrates 1 + dose(t, effect) from 0 to 100. A `step` tells SciPy where to look.
SOLVERS = {
    "odeint": lambda f, step=0.0: odeint(lambda y, t: f(t), 0.0, [0, 100], hmax=step)[-1, 0],
    "solve_ivp": lambda f, step=np.inf: solve_ivp(
        lambda t, y: [f(t)], (0, 100), [0.0], max_step=step
    ).y[0, -1],
    "quad": lambda f, step=None: quad(f, 0, 100, points=step and [29.5, 30, 30.25, 30.5, 31])[0],
}
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def total(solver, dose, *step):
    return lambda effect: SOLVERS[solver](lambda t: 1 + dose(t, effect), *step)


def width_above(f, level):
    t = np.linspace(0, 100, 10_000_001)
    return np.mean(f(t) > level) * 100


def beats(t):
    return np.sin(t / 7) + np.sin(t / 5)


QUARTIC = np.poly([30, 30.5, 31, 31.25])
FOLLOWED = {
    "float": (lambda t, effect: effect if 30 < float(t) < 30.5 else 0.0, 0.5),
    "math": (lambda t, effect: effect * (math.fabs(t - 30) < 0.1), 0.2),
    "from math": (lambda t, effect: effect * exp(-((t - 30) ** 2) * 100), np.pi**0.5 / 10),
    "periodic": (lambda t, effect: effect if math.sin(t) > 0.999 else 0.0, 32 * np.arccos(0.999)),
    "quadratic": (lambda t, effect: effect if t * t - 60 * t + 899.99 < 0 else 0.0, 0.2),
    "quartic": (lambda t, effect: effect * (np.polyval(QUARTIC, t) < 0), 0.75),
    "kink": (lambda t, effect: effect * np.maximum(60.5 * t - t * t - 915, 0), 0.5**3 / 6),
    "hump": (lambda t, effect: effect * (t * np.exp(1 - t / 30) > 30 - 1 / 6000), 0.2),
}


@every_solver
@pytest.mark.parametrize("name", FOLLOWED)
def test_a_window_is_found(name, solver):
    dose, area = FOLLOWED[name]
    assert_slopes(total(solver, dose), lambda effect: area, 0.0, rtol=1e-4)


@every_solver
def test_a_window_between_the_turning_points_of_two_waves(solver):
    slope = ag.grad(total(solver, lambda t, effect: effect * (beats(t) > 1.9337)))(0.0)
    assert 0 < slope == pytest.approx(width_above(beats, 1.9337), abs=1e-4)


def test_a_polynomial_window_on_the_state():
    def end(effect):
        def rates(y, t):
            return [1, effect * (y[0] * y[0] - 60 * y[0] + 899.99 < 0)]

        return odeint(rates, [0, 1], [0, 100])[-1, 1]

    assert ag.grad(end)(0.0) == pytest.approx(0.2, rel=1e-4)


@every_solver
@pytest.mark.parametrize("name", ["float", "quadratic"])
def test_a_window_that_changes_the_solution_is_counted_or_refused(name, solver):
    dose, area = FOLLOWED[name]
    try:
        assert ag.grad(total(solver, dose))(1e3) == pytest.approx(area, rel=1e-4)
    except RuntimeError as error:
        assert "max_step" in str(error)


@every_solver
def test_a_callback_that_logs_has_its_window_found_in_each_solve(solver):
    def twice(effect):
        log = []

        def dose(t, effect):
            log.append(2 * t)
            return effect if 30 < t < 30.5 else 0.0

        return total(solver, dose)(effect) + total(solver, dose)(effect)

    assert ag.grad(twice)(0.0) == pytest.approx(1.0, rel=1e-4)


def test_plain_math_keeps_a_counter_and_a_type_test():
    def f(k):
        calls = 0

        def counting(x):
            nonlocal calls
            if x > 0.9:
                calls += 1
            return k * math.cos(x)

        def testing(x):
            return k * math.cos(x) * (2.0 if x > 0.9 and type(x) is float else 1.0)

        area = quad(counting, 0, 1)[0] + quad(testing, 0, 1, points=[0.9])[0]
        assert calls > 0
        return area

    assert ag.grad(f)(1.0) == pytest.approx(3 * math.sin(1) - math.sin(0.9))


TABLE = scipy.interpolate.interp1d([0, 30, 30.25, 30.5, 1e4], [0, 0, 1, 0, 0])
HIDDEN = {
    "factor": (lambda t, effect: effect * TABLE(t), 0.25),
    "pulse": (
        lambda t, effect: effect * cmath.exp(-((t - 30.25) ** 2) * 100).real,
        np.pi**0.5 / 10,
    ),
    "branch": (lambda t, effect: effect if TABLE(t) > 0 else 0.0, 0.5),
}


@every_solver
@pytest.mark.parametrize("name", HIDDEN)
def test_a_window_that_plain_scipy_hides_is_refused_until_the_step_is_limited(name, solver):
    dose, area = HIDDEN[name]
    if (name, solver) == ("pulse", "quad"):  # one of its points meets the far tail, which is enough
        assert ag.grad(total(solver, dose))(0.0) == pytest.approx(area)
        return
    with pytest.raises(RuntimeError, match=r"narrow window.*max_step"):
        ag.grad(total(solver, dose))(0.0)
    assert ag.grad(total(solver, dose, 0.3))(0.0) == pytest.approx(area, rel=1e-3)


@every_solver
def test_a_parameter_that_a_callback_never_reads_has_a_derivative_of_zero(solver):
    ramp = scipy.interpolate.interp1d([0, 1e4], [0, 1e4])
    slopes = ag.grad(total(solver, lambda t, p: p[0] * ramp(t)))(np.ones(2))
    assert slopes == pytest.approx([5000, 0])


def by_solve_ivp(method):
    return lambda f: solve_ivp(lambda t, y: [f(t)], (0, 100), [0.0], method).y[0, -1]


def with_a_clock(f):
    return solve_ivp(lambda t, y: [1.0, f(y[0])], (0, 100), [0.0, 0.0]).y[1, -1]


def plain_triangle(centre):
    knots = [0, centre - 0.1, centre, centre + 0.1, 1e300]
    return scipy.interpolate.interp1d(knots, [0, 0, 1, 0, 0]), 0.1


def flat_pulse(centre):
    """Its argument is not monotonic, and no term of it changes sign."""
    area = 0.1 * np.trapezoid(np.exp(-((np.linspace(-4, 4, 801) ** 2 + 0.5) ** 2)), dx=0.01)
    return lambda t: np.exp(-((100 * (t * t - 2 * centre * t + centre**2) + 0.5) ** 2)), area


@pytest.mark.parametrize(
    ("solve", "window"),
    [
        *((by_solve_ivp(x), y) for x in ("RK45", "DOP853") for y in (plain_triangle, flat_pulse)),
        (SOLVERS["odeint"], plain_triangle),
        (SOLVERS["quad"], plain_triangle),
        (with_a_clock, flat_pulse),
        (lambda f: quad(lambda t: (f(t) - 1) + np.exp(-t), 0, np.inf)[0], flat_pulse),
    ],
)
def test_a_window_that_a_single_call_of_scipys_met_is_counted(solve, window):
    calls = []
    baseline = solve(lambda t: calls.append(float(t)) or 1.0)

    def end(effect, shape):
        return solve(lambda t: 1 + effect * shape(t))

    windows = map(window, sorted({t for t in calls if 3 < t < 97}))
    met = [(shape, area) for shape, area in windows if end(1e-10, shape) != baseline]
    assert met
    for shape, area in met[-3:]:
        assert ag.grad(end)(1e-10, shape) == pytest.approx(area, rel=1e-3)


def test_too_many_windows_in_one_step_are_refused():
    def end(effect):
        return odeint(lambda y, t: 1 + effect * (t % 1 > 0.99999), 0.0, [0, 1e4])[-1, 0]

    with pytest.raises(RuntimeError, match="max_step"):
        ag.grad(end)(0.0)


def test_a_fixed_jump_beside_a_tiny_rate_is_accepted():
    def end(rate):
        return quad(lambda t: 1e-9 * np.tanh(rate * t) * (t > 1e9), 0, 2e9)[0]

    expected = quad(lambda s: s / np.cosh(s) ** 2, 1, 2)[0] * 1e9
    assert ag.grad(end)(1e-9) == pytest.approx(expected, rel=1e-5)
