"""A callback with state, type tests or handlers gives the plain function's value, or is refused."""

import functools
import math

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.scipy import integrate, optimize
from autograd_lite.scipy.integrate import odeint, quad, solve_ivp
from tests.scipy.slopes import TIGHT, assert_slopes

pytestmark = pytest.mark.filterwarnings("error")


def forced(k, forcing):
    return odeint(lambda y, t: k * forcing(t), [0.0], [0, 2], **TIGHT)[-1, 0]


def latched(power):
    on = [True]

    def rates(t, y):
        if t > 1:
            on[0] = False
        return [power * on[0] - y[0]]

    return solve_ivp(rates, (0, 2), [0.0], max_step=0.01).y[0, -1]


def test_a_latch_gives_its_value_and_no_derivative():
    assert latched(ag.Value(1.0)).data == latched(1.0)
    with pytest.raises(TypeError, match=r"called again.*it changes on"):
        ag.grad(latched)(1.0)


def test_a_counter_and_a_log_are_harmless():
    def f(k):
        calls, log = 0, []

        def integrand(x):
            nonlocal calls
            calls += 1
            log.append(x)
            return np.sin(k * x)

        return quad(integrand, 0, 1)[0] * calls / len(log) * calls

    assert ag.value_and_grad(f)(np.pi) == pytest.approx((42 / np.pi, -42 / np.pi**2))
    with pytest.warns(RuntimeWarning, match="callback of quad is not pure"):
        assert ag.compile(ag.grad(f))(np.pi) == pytest.approx(-42 / np.pi**2)


def test_a_cache_that_the_first_call_fills():
    class Model:
        def __init__(self, k):
            self.k = k

        rate = functools.cached_property(lambda self: self.k**2)

        def rates(self, y, t):
            return -self.rate * y

    slope = ag.grad(lambda k: odeint(Model(k).rates, 1.0, [0, 1])[-1, 0])
    assert slope(1.0) == pytest.approx(-2 / np.e)


@pytest.mark.parametrize("store", [lambda k: {}, lambda k: np.zeros(1, like=k)])
@pytest.mark.parametrize("kept", [lambda k, x: k * x**3, lambda k, x: x])
def test_what_a_callback_stored_has_no_derivative(store, kept):
    def flow(k):
        last = store(k)

        def residual(x):
            last[0] = kept(k, x)
            return k * x**3 + x - 1.1

        optimize.brentq(residual, 0, 5)
        return k * last[0]

    with pytest.raises(TypeError, match="callback stored"):
        ag.grad(flow)(0.7)


def test_a_callback_that_reads_its_last_call_is_refused():
    def f(k):
        last = [1.0]

        def rates(y, t):
            lagged, last[0] = last[0], y[0]
            return -k * lagged

        return odeint(rates, 1.0, [0, 1], rtol=1e-3, atol=1e-3)[-1, 0]

    with pytest.raises((TypeError, RuntimeError), match=r"earlier call|called again"):
        ag.grad(f)(0.7)


def swallowing(t):
    try:
        return math.sin(t)
    except Exception:
        return 0.0


def guarded(t):
    try:
        return 1 / (t - t) if t > 1 else 1.0
    except ZeroDivisionError:
        return 3.0


@pytest.mark.parametrize(
    ("forcing", "area"),
    [
        (lambda t: 1.0 if isinstance(t, float) else 0.0, 2),
        (lambda t: t if type(t) is float else 0.0, 2),
        (swallowing, 1 - math.cos(2)),
        (guarded, 4),
    ],
)
def test_type_tests_and_handlers_go_as_on_plain_numbers(forcing, area):
    assert ag.value_and_grad(forced)(2.0, forcing) == pytest.approx((2 * area, area))


def test_a_handler_that_nothing_reaches_still_compiles():
    def forcing(t):
        with np.errstate(over="raise"):
            try:
                return np.exp(t)
            except FloatingPointError:
                return 0.0

    assert_slopes(lambda k: forced(k, forcing), lambda k: np.expm1(2), 1.0, 2.0)


@pytest.mark.parametrize(
    ("rates", "words"),
    [
        (lambda y, t: -y if type(y) is np.ndarray else y, "test of an argument's type"),
        (lambda y, t: swallowing(y[0]), "was caught"),
    ],
)
def test_a_trace_that_cannot_go_as_a_plain_run_is_refused(rates, words):
    with pytest.raises(TypeError, match=words):
        ag.grad(lambda y0: odeint(rates, y0, [0, 1])[-1, 0])(1.0)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("dual_annealing", lambda f: optimize.dual_annealing(f, [(0, 3)], maxiter=2).x[0]),
        ("brute", lambda f: optimize.brute(f, [(0, 3)], finish=None)),
        ("fmin", lambda f: optimize.fmin(func=f, x0=[1.0], disp=False)[0]),
        ("quad_vec", lambda f: integrate.quad_vec(f, 0, 1)[0]),
    ],
)
def test_any_other_routine_refuses_a_callback_that_returns_a_node(name, call):
    with pytest.raises(TypeError, match=f"{name}, whose callback returned a node"):
        ag.grad(lambda p: call(lambda x: np.sum(np.cosh(x - p))))(1.2)
    assert np.isfinite(call(lambda x: np.sum(np.cosh(x - 1.2))))


def test_a_derivative_does_not_depend_on_earlier_solves():
    def slopes(p):
        return ag.grad(lambda p: quad(lambda x: np.tanh(p[0] * x) ** p[1] / 1.2345, 0, 2)[0])(p)

    first = slopes(np.array([1.0, 2.0]))
    assert np.array_equal(slopes(np.array([1.0, 2.0])), first)


def test_a_handler_cannot_hide_the_only_use_of_a_node():
    def area(rate):
        def f(x):
            try:
                return math.exp(-rate * x)
            except TypeError:
                return 0.0

        return quad(f, 0, 1)[0]

    with pytest.raises(TypeError, match="was caught"):
        ag.grad(area)(1.3)
