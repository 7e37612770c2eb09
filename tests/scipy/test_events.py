"""`solve_ivp` against closed forms: events, dense output, windows and nested solves."""

import math

import numpy as np
import pytest
import scipy.integrate
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import optimize
from autograd_lite.scipy.integrate import odeint, quad, solve_ivp
from tests.scipy.slopes import TIGHT, assert_like, assert_slopes

pytestmark = pytest.mark.filterwarnings("error")


def event(function, terminal=True, direction=0):
    function.terminal, function.direction = terminal, direction
    return function


def fall(g, state=(5.0, 0.0), span=(0, 9), solve=solve_ivp, **options):
    ground = event(lambda t, y: y[0], direction=-1)
    return solve(lambda t, y: [y[1], -g], span, state, events=ground, **options)


@pytest.mark.parametrize("method", ["RK45", "LSODA", "Radau"])
def test_a_landing(method):
    def landing(g):
        found = fall(g, method=method, **TIGHT)
        return np.stack(
            [found.t_events[0][0], found.y_events[0][0, 1], found.t[-1], found.y[1, -1]]
        )

    assert_like(landing, lambda g: np.stack([(10 / g) ** 0.5, -((10 * g) ** 0.5)] * 2), 9.8, 3.0)


@pytest.mark.parametrize("t_eval", [None, np.linspace(0, 2, 9)])
@pytest.mark.parametrize("g", [9.8, 0.01])
def test_the_result_is_scipys(g, t_eval):
    def fields(found):
        return found.t, found.y, *found.t_events, *found.y_events, found.sol([0.5, 0.1])

    options = {"t_eval": t_eval, "dense_output": True}
    expected = fall(g, solve=scipy.integrate.solve_ivp, **options)
    found = fall(ag.Value(g), **options)
    for ours, theirs in zip(fields(found), fields(expected), strict=True):
        assert_allclose(ours.data if isinstance(ours, ag.Tensor) else ours, theirs, strict=True)
    assert (found.status, found.nfev) == (expected.status, expected.nfev)


def test_a_bouncing_ball():
    def third_landing(bounce):
        t, state = 0.0, [5.0, 0.0]
        for _ in range(3):
            found = fall(10.0, state, (t, 20), **TIGHT)
            t, state = found.t_events[0][0], [0.0, -bounce * found.y_events[0][0][1]]
        return t

    assert_like(third_landing, lambda e: 1 + 2 * e + 2 * e * e, 0.8, 0.5)


def test_many_events_of_two_kinds_whose_number_varies():
    def times(p):
        events = [lambda t, y, w: y[0] - p[1], event(lambda t, y, w: y[1], False, 1)]
        found = solve_ivp(
            lambda t, y, w: [w * y[1], -w * y[0]],
            (0, 10),
            [0, 1],
            events=events,
            args=p[:1],
            **TIGHT,
        )
        return np.sum(found.t_events[0][:2]) + np.sum(found.t_events[1]) + found.y_events[0][0, 0]

    def formula(p):
        rises = np.pi * (1.5 + 2 * np.arange(5))
        return (np.pi + np.sum(rises * (rises < 10 * p[0]))) / p[0] + p[1]

    assert_slopes(times, ag.grad(formula), np.array([1.0, 0.5]), np.array([2.0, 0.2]))


def test_a_program_sees_an_event_that_its_trace_did_not():
    def last(g):
        found = fall(g, t_eval=np.linspace(0, 9, 10))
        return found.y[0, -1] + len(found.t_events[0])

    compiled = ag.compile(last)
    assert [compiled(g) for g in (0.01, 2.0, 0.02)] == pytest.approx([4.595, 2.0, 4.19])


def test_the_remedy_for_a_jump_at_a_level():
    def end(k):
        hit = event(lambda t, y: y[0] - 0.5)
        first = solve_ivp(lambda t, y: [k], (0, 2), [0.0], events=hit)
        rest = solve_ivp(lambda t, y: [2 * k], (first.t_events[0][0], 2), first.y_events[0][0])
        return rest.y[0, -1]

    assert_like(end, lambda k: 4 * k - 0.5, 0.75)


def test_events_backward_in_time_and_of_a_complex_state():
    def quarter_turn(w):
        hit = event(lambda t, y: y[0].real)
        found = solve_ivp(lambda t, y: 1j * w * y, (0, -9), [1 + 0j], events=hit, **TIGHT)
        return found.t[-1] * found.y_events[0][0, 0].imag

    assert_like(quarter_turn, lambda w: np.pi / 2 / w, 1.3)


@pytest.mark.parametrize(
    "function", [lambda t, y: np.sign(y[0] - 1), lambda t, y: y[0] - 1 + (t > 1)]
)
def test_an_event_that_jumps_is_refused(function):
    def time(k):
        return solve_ivp(lambda t, y: [k], (0, 9), [0.0], events=function).t_events[0][0]

    with pytest.raises(RuntimeError, match="event's function jumps"):
        ag.grad(time)(0.5)


def test_an_event_that_scipy_found_far_from_its_time_has_no_derivative():
    def reached(k, **options):
        def rates(t, y):
            return (5 if t < 2 else 1) - k * y

        return solve_ivp(rates, (0, 50), [0], events=event(lambda t, y: y[0] - 12), **options).t[-1]

    def formula(k):
        return 2 + np.log((1 + 5 * np.expm1(-2 * k)) / (1 - 12 * k)) / k

    assert ag.grad(reached)(0.02, rtol=1e-8) == pytest.approx(ag.grad(formula)(0.02), rel=1e-4)
    with pytest.raises(RuntimeError, match="Tighten rtol"):
        ag.grad(reached)(0.02)


def dense(k, end=2.0):
    return solve_ivp(lambda t, y: -k * y, (0, end), [1.0], dense_output=True, **TIGHT).sol


def test_dense_output_takes_what_scipys_takes():
    times = np.array([0.2, 3 * 0.1, -1e-3, 0.2, 0.0, 0.301])
    assert_like(lambda k: dense(k, 0.3)(times)[0], lambda k: np.exp(-k * times), 1.0)
    assert_like(lambda end: dense(1.0, end)(dense(1.0, end).t_max)[0], lambda t: np.exp(-t), 0.5)
    ours, theirs = dense(ag.Value(1.0)), dense(1.0)
    assert (ours.t_min, ours.ascending, ours.n_segments) == (0, True, theirs.n_segments)
    assert_allclose(ours.ts, theirs.ts)


def test_other_solvers_read_a_dense_output():
    def exposure_and_half_life(k):
        found = solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], dense_output=True, **TIGHT)
        half_life = optimize.brentq(lambda t: found.sol(t)[0] - 0.5, 0, 2)
        return half_life + quad(lambda t: found.sol(t)[0], 0, 2)[0]

    slope = ag.grad(lambda k: (np.log(2) + 1 - np.exp(-2 * k)) / k)
    assert_slopes(exposure_and_half_life, slope, 1.0, 0.7)


@pytest.mark.parametrize("outflow", [0.37, 0.53, 0.81, 1.13])
def test_a_tank_that_runs_dry(outflow):
    times = np.linspace(0, 10, 11)

    def levels(k):
        return odeint(lambda h, t: -k * np.sqrt(np.maximum(h, 0)), [2.1], times)[:, 0]

    expected = -times * np.maximum(2.1**0.5 - outflow * times / 2, 0)
    assert_allclose(ag.jacobian(levels)(outflow), expected, atol=1e-5)


WINDOWS = {
    "comparisons": lambda t: (t > 60) & (t < 70),
    "if": lambda t: 1.0 if 60 < t < 70 else 0.0,
    "plain math": lambda t: float(math.fabs(t - 65) < 5),
    "plain time": lambda t: float(abs(complex(t) - 65) < 5),
    "pulse": lambda t: np.exp(-((t - 65) ** 2) / 2) * 10 / (2 * np.pi) ** 0.5,
    "table": lambda t: np.interp(t, [0, 64, 65, 66, 200], [0, 0, 10, 0, 0]),
}


@pytest.mark.parametrize("effect", [0.0, 1e-5])
@pytest.mark.parametrize("name", WINDOWS)
def test_a_treatment_window_with_no_effect(name, effect):
    def exposure(effect):
        def rates(t, y):
            return [1 - y[0] * (1 + effect * WINDOWS[name](t)), y[0]]

        return solve_ivp(rates, (0, 200), [0.0, 0.0], rtol=1e-8, atol=1e-10).y[1, -1]

    assert ag.grad(exposure)(effect) == pytest.approx(-10, rel=1e-3)


@pytest.mark.parametrize(
    ("dose", "duration"),
    [
        (lambda t, effect: effect * ((t > 60) & (t < 60.5)), 0.5),
        (lambda t, effect: effect if 60 < t < 60.5 else 0.0, 0.5),
        (lambda t, effect: effect if np.isclose(t, 30, 0, 0.2) else 0.0, 0.4),
        (lambda t, effect: effect * np.maximum((t - 30) * (30.5 - t), 0), 0.5**3 / 6),
        (lambda t, effect: effect * ((t - 30) ** 2 < 0.01), 0.2),
        (lambda t, effect: effect * (np.sin(t) > 0.99), 64 * np.arccos(0.99)),
    ],
)
def test_a_window_with_no_effect_that_the_solver_never_met(dose, duration):
    def end(effect):
        return odeint(lambda y, t: 1 + dose(t, effect), 0.0, [0, 200])[-1, 0]

    assert_slopes(end, lambda effect: duration, 0.0, rtol=1e-5)


@pytest.mark.parametrize(
    ("rates", "times", "delay"),
    [
        (lambda y, t, delay: [0, t > 86400 + delay], [86390, 86410], 0.0),
        (lambda y, t, delay: [0, t > 1.7e9 + delay], [1.7e9 - 10, 1.7e9 + 10], 0.01),
        (lambda y, t, delay: [1e8, 1e-6 * (t > delay)], [0, 10], 3.0),
        (lambda y, t, delay: [0, 1e10 * np.exp(-1e10 * t) + (t > delay)], [0, 10], 3.0),
        (lambda y, t, delay: [0, (y[1] + 1) * (1 if t > delay else 0.5)], [0, 30], 3.0),
        (lambda y, t, delay: [0, 1e6 * (1 - y[1]) + 0.01 * (t > delay)], [0, 5], 3.0),
    ],
)
def test_a_small_jump_or_delay_is_seen_beside_large_numbers(rates, times, delay):
    def end(delay):
        return odeint(rates, [0, 0], times, (delay,), atol=1e-5)[-1, 1]

    with pytest.raises(ValueError, match="moves with"):
        ag.grad(end)(delay)


def test_a_window_on_the_state_that_the_solver_never_met():
    def end(effect):
        def rates(y, t):
            return [1, effect * (y[0] - 30) * (30.5 - y[0]) if 30 < y[0] < 30.5 else 0]

        return odeint(rates, [0, 1], [0, 100])[-1, 1]

    assert ag.grad(end)(0.0) == pytest.approx(0.5**3 / 6, rel=1e-4)


@pytest.mark.parametrize("steepness", np.geomspace(1e5, 1e9, 9))
def test_a_thin_layer_is_resolved_or_refused(steepness):
    def end(x0):
        def rates(y, t):
            return [y[1], -y[0] - 0.07 * np.tanh(steepness * y[1])]

        return odeint(rates, [x0, 0.5], [0, 2], mxstep=5000)[-1, 0]

    def with_dry_friction(x0):
        turn, farthest = np.arctan2(0.5, x0 + 0.07), np.hypot(0.5, x0 + 0.07) - 0.07
        return 0.07 + (farthest - 0.07) * np.cos(2 - turn)

    try:
        slope = ag.grad(end)(1.1)
    except ValueError as error:
        assert steepness > 1e6 and "moves with" in str(error)
    else:
        assert slope == pytest.approx(ag.grad(with_dry_friction)(1.1), rel=1e-4)


@pytest.mark.parametrize(("start", "rate"), [(0.0, 1e9), (2.46e6, 13.0)])
def test_the_units_and_origin_of_an_events_time_do_not_matter(start, rate):
    def half_life(k):
        half, span = event(lambda t, y: y[0] ** 2 - 0.25), (start, start + 9 / rate)
        return solve_ivp(lambda t, y: -k * y, span, [1.0], events=half, rtol=1e-7).t[-1]

    assert ag.grad(half_life)(rate) * rate**2 == pytest.approx(-np.log(2), rel=1e-4)


def infused(rate, **options):
    def rates(t, y):
        return -0.1 * y + (rate if t >= 6 and (t - 6) % 12 < 0.05 else 0.0)

    return solve_ivp(rates, (0, 60), [1.0], **options).y[0, -1]


@pytest.mark.parametrize("options", [{}, {"rtol": 1e-12, "atol": 1e-12}])
def test_a_solve_that_missed_a_dose_has_no_derivative(options):
    with pytest.raises(RuntimeError, match=r"stepped over the window.*max_step"):
        ag.grad(infused)(100.0, **options)


def test_with_a_short_step_every_dose_counts():
    each = np.exp(-0.1 * (54 - 12 * np.arange(5))) * np.expm1(0.005) / 0.1
    assert ag.grad(infused)(100.0, max_step=0.04, rtol=1e-6) == pytest.approx(each.sum())


def test_a_chaotic_solve_that_has_lost_its_way_has_no_derivative():
    def lorenz(rho):
        def rates(t, y):
            return [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 * y[2] / 3]

        return solve_ivp(rates, (0, 22), [1, 1, 1], t_eval=np.arange(23.0)).y.sum()

    with pytest.raises(RuntimeError, match="Tighten rtol"):
        ag.grad(lorenz)(28.0)


@pytest.mark.parametrize("sign", [lambda v: v / abs(v), np.sign, lambda v: np.tanh(1e12 * v)])
def test_dry_friction_is_refused_however_it_is_spelt(sign):
    def end(x0):
        return odeint(lambda y, t: [y[1], -y[0] - 0.07 * sign(y[1])], [x0, 0.5], [0, 2])[-1, 0]

    with pytest.raises(ValueError, match="events=hit"):
        ag.grad(end)(1.1)


@pytest.mark.parametrize("width", 10.0 ** -np.arange(3, 11))
def test_a_smoothed_jump_is_right_or_refused(width):
    def end(level):
        return odeint(lambda y, t: 2 + np.tanh((y - level) / width), 0.0, [0, 2])[-1, 0]

    try:
        assert ag.grad(end)(0.7) == pytest.approx(-2, rel=1e-3)
    except ValueError:
        assert width < 1e-6


@pytest.mark.parametrize("method", ["RK45", "LSODA"])
def test_a_solve_inside_a_solve(method):
    def f(a):
        def decayed(y):
            return solve_ivp(lambda s, z: -a * z, (0, 1), y, method, **TIGHT).y[:, -1]

        return solve_ivp(lambda t, y: -decayed(y), (0, 1), [1.0]).y[0, -1]

    assert ag.grad(f)(1.0) == pytest.approx(np.exp(-1 - np.exp(-1)))
