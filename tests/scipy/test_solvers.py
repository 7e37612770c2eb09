"""The solvers against closed forms: captures, branches, jumps, failures and options."""

import cmath
import math
import warnings

import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import bayes, nn
from autograd_lite.scipy import integrate, optimize
from autograd_lite.scipy.integrate import odeint, quad, solve_ivp
from tests.scipy.slopes import TIGHT, assert_slopes

pytestmark = pytest.mark.filterwarnings("error")


def at_two(rates, y0=0.0, **options):
    return odeint(rates, [y0], [0.0, 2.0], **TIGHT, **options)[-1, 0]


def test_by_the_first_and_last_time():
    def f(times):
        return odeint(lambda y, t: -t * y, [1.0], times, **TIGHT)[-1, 0]

    def slope(t):
        return np.exp((t[0] ** 2 - t[1] ** 2) / 2) * t * [1, -1]

    assert_slopes(f, slope, np.array([0.5, 1.5]), np.array([1.0, -0.5]))


@pytest.mark.parametrize("method", ["odeint", "LSODA", "BDF", "Radau"])
def test_a_stiff_chain(method):
    def rates(t, y, k):
        return [-1e5 * y[0], 1e5 * y[0] - k * y[1]]

    def f(k):
        if method == "odeint":
            return odeint(rates, [1, 0], [0, 2], (k,), mxstep=5000, tfirst=True, **TIGHT)[-1, 1]
        slopes = lambda t, y, k: [[-1e5, 0], [1e5, -k]]  # noqa: E731
        return solve_ivp(rates, (0, 2), [1, 0], method, args=(k,), jac=slopes).y[1, -1]

    expected = 1e5 / (1e5 - 0.5) * np.exp(-1) * (1 / (1e5 - 0.5) - 2)
    assert ag.grad(f)(0.5) == pytest.approx(expected, rel=1e-6)


def test_each_branch_captures_its_own_node():
    def f(p):
        early, late = p
        return at_two(lambda y, t: -(early if t < 0.5 else late) * y, 1.0)

    assert_slopes(
        f, lambda p: -np.exp(-p @ [0.5, 1.5]) * np.array([0.5, 1.5]), np.ones(2), np.arange(2.0)
    )


def test_a_program_traces_again_for_a_branch_that_it_has_not_seen():
    def f(k):
        return at_two(lambda y, t: k if y[0] < 1 else k * y)

    assert_slopes(f, lambda k: 2.0 if k < 0.5 else 2 * np.exp(2 * k - 1), 0.2, 0.9, 0.3)


def test_callbacks_made_in_a_loop_keep_their_own_variables():
    def f(k):
        total = 0.0
        for dose in (1.0, 2.0):
            total += at_two(lambda y, t: k * dose * math.cos(t))  # noqa: B023
        return total

    assert ag.grad(f)(0.5) == pytest.approx(3 * math.sin(2))


def test_time_as_an_index_compiles():
    doses = np.array([1.0, 3.0, 0.0, 0.0])
    assert_slopes(
        lambda k: at_two(lambda y, t: k**2 * doses[int(t)], tcrit=[2]), lambda k: 8 * k, 0.5, 2.0
    )


def test_a_rounded_time_finds_its_entry_in_a_dict():
    def f(k):
        return solve_ivp(lambda t, y: [k * {1: 3.0}.get(round(t), 0.0)], (0.6, 1.4), [0]).y[0, -1]

    assert ag.value_and_grad(f)(2.0) == pytest.approx((4.8, 2.4))


def test_a_span_of_no_length_and_a_purely_absolute_tolerance():
    assert ag.grad(lambda end: solve_ivp(lambda t, y: -2 * y, (0, end), [1]).y[0, -1])(0.0) == -2
    assert ag.grad(lambda b: quad(np.cos, 0, b)[0])(0.0) == 1
    slope = ag.grad(lambda k: odeint(lambda y, t: -k * y, 1, [0, 1], rtol=0, atol=1e-10)[-1, 0])
    assert slope(1.0) == pytest.approx(-np.exp(-1))


def test_time_as_a_plain_number_runs_uncompiled_and_says_so():
    forcing = scipy.interpolate.interp1d([0, 9], [0, 9])

    def f(k):
        return at_two(lambda y, t: k**2 * forcing(t))

    assert ag.grad(ag.grad(f))(0.5) == pytest.approx(4.0)
    with pytest.warns(RuntimeWarning, match="callback of odeint needs plain numbers"):
        compiled = ag.compile(ag.grad(f))
        assert [compiled(0.5), compiled(2.0)] == pytest.approx([2.0, 8.0])
    area = ag.grad(lambda b: quad(math.sin, 0, b)[0])
    assert [area(1.0), ag.grad(area)(1.0)] == pytest.approx([math.sin(1.0), math.cos(1.0)])
    area = ag.grad(lambda b: quad(forcing, 0, b)[0])
    assert area(1.0) == pytest.approx(1.0)
    with pytest.raises(TypeError, match="derivative by its time or point"):
        ag.grad(area)(1.0)


def test_a_callback_may_fill_an_array_from_inside_or_outside():
    def f(k):
        outside = np.zeros(1, like=k)

        def rates(y, t):
            inside = np.zeros_like(y)
            inside[0] = -k * y[0]
            outside[:] = inside if t < 1 else 2 * inside
            return outside

        return at_two(rates, 1.0)

    assert_slopes(f, lambda k: -3 * np.exp(-3 * k), 0.5, 0.8)


def test_values_outside_a_transform():
    k = ag.Value(0.5)
    at_two(lambda y, t: -k * y, 1.0).backward()
    assert k.grad == pytest.approx(-2 * np.exp(-1))


JUMPS = {
    "where": lambda on: at_two(lambda y, t: np.where(t > on, 1.0, 0.0) - y),
    "if": lambda on: at_two(lambda y, t: 1.0 if t > on else 0.0),
    "state": lambda k: at_two(lambda y, t: k if y[0] < 0.5 else 2 * k),
    "heaviside": lambda on: at_two(lambda y, t: np.heaviside(t - on, 0.5)),
    "period": lambda period: at_two(lambda y, t: t % period),
    "plain math": lambda on: at_two(lambda y, t: math.cos(t) * (t > on)),
    "plain time": lambda on: at_two(lambda y, t: cmath.cos(t).real * (t > on)),
    "quad": lambda on: quad(lambda x: x * (x > on), 0, 2)[0],
    "floor": lambda k: quad(lambda x: np.floor(k * x), 0, 2)[0],
}


@pytest.mark.parametrize("name", JUMPS)
def test_a_jump_that_moves_is_refused(name):
    with pytest.raises(ValueError, match="Split the solve there"):
        ag.grad(JUMPS[name])(0.75)


def test_splitting_the_solve_at_the_jump_gives_its_slope():
    def f(on):
        before = odeint(lambda y, t: -y, [0.0], [0.0, on], **TIGHT)[-1]
        return odeint(lambda y, t: 1 - y, before, [on, 2.0], **TIGHT)[-1, 0]

    assert_slopes(f, lambda on: -np.exp(on - 2), 0.75, 1.5)


def test_a_jump_at_a_time_that_is_only_data_is_harmless():
    def f(k, on):
        return at_two(lambda y, t: np.where(t > on, k, 0.0) - np.maximum(-y, 0))

    slope = ag.compile(ag.grad(f))
    assert [slope(1.0, 0.5), slope(1.0, 1.25)] == pytest.approx([1.5, 0.75])


@pytest.mark.parametrize("ramp", [np.maximum, max, lambda x, y: np.where(x > y, x, y)])
def test_a_kink_has_a_slope_and_refuses_a_second(ramp):
    for f in (lambda c: at_two(lambda y, t: ramp(t, c)), lambda c: quad(ramp, 0, 2, (c,))[0]):
        assert ag.grad(f)(0.75) == pytest.approx(0.75)
        with pytest.raises(ValueError, match="at a higher order its derivative"):
            ag.grad(ag.grad(f))(0.75)


def test_the_derivative_meets_a_pulse_that_the_solution_met():
    def f(k):
        pulse = lambda t, y: k * np.exp(-((t - 11.1) ** 2) * 20) * np.ones(1)  # noqa: E731
        return solve_ivp(pulse, (0, 1000), [0.0], rtol=1e-9, atol=1e-9).y[0, -1]

    assert f(1.0) == pytest.approx(np.sqrt(np.pi / 20))
    assert ag.grad(f)(1.0) == pytest.approx(np.sqrt(np.pi / 20), rel=1e-5)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda p: at_two(lambda y, t: p * y**2, 1.0), "odeint failed.*Excess work"),
        (lambda p: solve_ivp(lambda t, y: p * y**2, (0, 2), [1.0]).y[0, -1], "step size"),
        (lambda p: quad(lambda x: p / x, 0, 1)[0], "quad failed.*subdivisions"),
        (lambda p: optimize.fsolve(lambda x: x**2 + p, 1.0)[0], "not making good progress"),
        (lambda p: optimize.root(lambda x: x**2 + p, 1.0, method="lm").x[0], "no root"),
        (lambda p: optimize.newton(lambda x: x**2 + p, 0.3, disp=False), "convergence error"),
        (lambda p: optimize.brentq(lambda x: 1 / (x - p), 0.1, 2.3), "no root"),
        (lambda p: optimize.bisect(lambda x: x + np.sign(x - p) - 1.1, 0, 2.3), "no root"),
    ],
)
def test_a_failed_solve_raises_with_its_reason(f, reason):
    with pytest.raises(RuntimeError, match=reason), np.errstate(all="ignore"):
        ag.grad(f)(1.0)


def test_with_no_node_in_sight_a_failure_is_scipys_warning():
    with pytest.warns(scipy.integrate.ODEintWarning):
        at_two(lambda y, t: y**2, 1.0)


def test_too_many_sensitivities_are_refused():
    def f(matrix):
        return odeint(lambda y, t: -matrix @ y, np.ones(70), [0, 1])[-1, 0]

    with pytest.raises(ValueError, match="4,901 copies of 70 equations"):
        ag.grad(f)(np.eye(70))


@pytest.mark.parametrize("start", [2.0, 1.0])
def test_a_root_has_its_slope_even_if_the_search_takes_no_step(start):
    def root(p):
        return optimize.newton(lambda x: x**3 + x - p, start, fprime=lambda x: 3 * x**2 + 1)

    assert ag.grad(root)(2.0) == pytest.approx(0.25)
    assert ag.grad(ag.grad(ag.grad(root)))(2.0) == pytest.approx(84 / 4**5)


def test_many_independent_roots_form_no_matrix():
    anomalies = np.linspace(0.1, 3, 20_000)

    def kepler(e):
        return optimize.newton(lambda x: x - e * np.sin(x) - anomalies, anomalies)

    roots = kepler(0.3)
    assert_allclose(ag.jvp(kepler, (0.3,), (1.0,))[1], np.sin(roots) / (1 - 0.3 * np.cos(roots)))


def test_solvers_nest():
    def shot(k):
        return optimize.brentq(lambda y0: at_two(lambda y, t: -k * y, y0) - 1, 0, 20)

    def median(k):
        return optimize.brentq(lambda m: quad(lambda x: k * np.exp(-k * x), 0, m)[0] - 0.5, 0, 9)

    assert_slopes(shot, lambda k: 2 * np.exp(2 * k), 0.5, 0.7)
    assert_slopes(median, lambda k: -np.log(2) / k**2, 0.5, 0.7)


def test_reports_follow_each_compiled_call():
    def f(p):
        found = optimize.root_scalar(lambda x: (x**3 - p, 3 * x**2), x0=1.0, fprime=True)
        assert found.converged
        return found.root, found.iterations, quad(np.exp, 0, p)[1]

    compiled = ag.compile(f)
    for p in (1.0, 30.0):
        assert compiled(p) == pytest.approx(f(p))


def test_full_output_has_scipys_parts():
    def f(p):
        y, report = odeint(lambda y, t: -p * y, 1.0, [0, 1], full_output=True)
        x, info, code, _ = optimize.fsolve(lambda x: x - y[-1], 0.0, full_output=True)
        area, _, details = quad(lambda t: x[0] * t, 0, 2, full_output=1)
        assert report["nfe"][-1] > 0 and info["nfev"] > 0 and code == 1 and details["neval"] == 21
        return area

    assert ag.grad(f)(0.5) == pytest.approx(-2 * np.exp(-0.5))


def test_solve_ivp_at_its_own_steps_and_between_them():
    def solved(k):
        return solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], dense_output=True, vectorized=True)

    times = solved(0.5).t
    assert_allclose(ag.jacobian(lambda k: solved(k).y[0])(0.5), -times * np.exp(-times / 2), 1e-6)
    assert_slopes(lambda k: solved(k).sol([1.5, 0.5])[0, 0], lambda k: -1.5 * np.exp(-1.5 * k), 0.5)
    assert_slopes(lambda k: solved(k).y[0][-1], lambda k: -2 * np.exp(-2 * k), 0.5, 3.0)
    with pytest.warns(RuntimeWarning, match="Pass t_eval"):
        assert ag.compile(lambda k: np.sum(solved(k).y))(0.5) == pytest.approx(solved(0.5).y.sum())


def test_a_complex_state():
    def excited(k):
        found = solve_ivp(lambda t, y: -1j * k * y[::-1], (0, 1), [1j, 0], t_eval=[1], **TIGHT)
        return abs(found.y[1, 0]) ** 2

    assert_slopes(excited, lambda k: np.sin(2 * k), 0.4)


def test_quad_with_a_weight_and_with_points():
    def transform(k):
        return quad(lambda x: np.exp(-k * x), 0, np.inf, weight="cos", wvar=2.0)[0]

    assert_slopes(transform, lambda k: (4 - k**2) / (4 + k**2) ** 2, 1.0)
    assert_slopes(
        lambda c: quad(lambda x: abs(x - c), 0, 2, points=[c])[0], lambda c: 2 * c - 2, 0.7, 0.2
    )


def test_a_slope_of_zero_is_no_failure():
    def total(s):
        return quad(lambda x: np.exp(-x / s) / s, 0, np.inf, epsabs=0, epsrel=1e-12)[0]

    assert ag.grad(total)(2.0) == pytest.approx(0, abs=1e-11)


def test_a_law_that_calls_odeint_is_fitted_as_its_closed_form_is():
    t = np.linspace(0, 4, 25)
    data = 3 * np.exp(-0.7 * t) + np.random.default_rng(0).normal(0, 0.05, t.size)
    posteriors = []
    for law in (
        lambda t, y0, k: y0 * np.exp(-k * t),
        lambda t, y0, k: integrate.odeint(lambda y, t: -k * y, y0, np.ravel(t), **TIGHT)[:, 0],
    ):
        model = nn.Model(law, {"y0": 1.0, "k": 1.0})
        with warnings.catch_warnings(action="error"):
            nn.fit(model, t, data)
            posteriors.append((model.weights, bayes.laplace(model, t, data, 0).stderr))
    assert_allclose(*posteriors, rtol=1e-5)
