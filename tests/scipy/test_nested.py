"""A solver inside another solver's callback: the outer one sees where the inner one switches."""

import cmath

import numpy as np
import pytest
import scipy.integrate

import autograd_lite as ag
from autograd_lite.scipy.integrate import dblquad, odeint, quad, solve_ivp
from autograd_lite.scipy.optimize import brentq, fixed_point

pytestmark = pytest.mark.filterwarnings("error")


def over_square(f):
    return lambda k: dblquad(f, 0, 1, 0, 1, (k,))[0]


def at_one(rates, start=0.0):
    return odeint(rates, start, [0, 1])[-1, 0]


def plain_exp(x):
    return cmath.exp(x).real


JUMPS = {
    "where": over_square(lambda y, x, k: np.where(x > k, y, 0.0)),
    "if": over_square(lambda y, x, k: y if x > k else 0.0),
    "in a branch": over_square(lambda y, x, k: 1.0 if y > 0.75 and x > k else 0.0),
    "ODE in quad": lambda k: quad(lambda x: at_one(lambda y, t: 1.0 * (x > k)), 0, 1)[0],
    "initial state": lambda k: quad(lambda x: at_one(lambda y, t: 1.0 * (y > k), x), 0, 1)[0],
    "root in quad": lambda k: quad(lambda x: brentq(lambda y: y - 1.0 * (x > k), -1, 2), 0, 1)[0],
    "solve_ivp's start": lambda k: quad(
        lambda x: solve_ivp(lambda t, y: 1.0 * (y > k), (0, 1), [x]).y[0, -1], 0, 1
    )[0],
    "fixed point": lambda k: quad(lambda x: fixed_point(lambda y: y / 2 + (x > k), 1.0), 0, 1)[0],
    "quad in ODE": lambda k: at_one(lambda y, t: quad(lambda s: 1.0 * (t > k), 0, 1)[0]),
}


@pytest.mark.parametrize("name", JUMPS)
def test_a_jump_that_moves_along_the_outer_variable_is_refused(name):
    with pytest.raises(ValueError, match=r"jumps at [xt] = 0\.(3|75)\."):
        ag.grad(JUMPS[name])(0.3)


SMOOTH = {
    "kink": (over_square(lambda y, x, k: y * np.maximum(x - k, 0)), -0.35),
    "kink by if": (over_square(lambda y, x, k: y * (x - k) if x > k else 0.0), -0.35),
    "slanted kink": (over_square(lambda y, x, k: y - k * x if y > k * x else 0.0), -0.4),
    "fixed jump": (over_square(lambda y, x, k: k * y if x > 0.6 else 0.0), 0.2),
    "window": (over_square(lambda y, x, k: 1 + k * (0.3 < x < 0.31)), 0.01),
    "window by if": (over_square(lambda y, x, k: k if 0.3 < x < 0.31 else 0.3), 0.01),
    "fixed point": (
        lambda k: quad(lambda x: fixed_point(lambda y: y / 2 + k * x, 1.0), 0, 1)[0],
        1.0,
    ),
    "kink in ODE": (
        lambda k: at_one(lambda y, t: quad(lambda s: s * (t - k) if t > k else 0.0, 0, 1)[0]),
        -0.35,
    ),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_kinks_and_windows_along_the_outer_variable_are_found(name):
    f, expected = SMOOTH[name]
    assert ag.grad(f)(0.3) == pytest.approx(expected, rel=1e-5)


def test_a_compiled_double_integral_follows_its_kink():
    slope = ag.compile(ag.grad(SMOOTH["kink"][0]))
    assert [slope(k) for k in (0.3, 0.4, 0.6)] == pytest.approx([-0.35, -0.3, -0.2])


def test_a_double_integral_that_needs_plain_numbers():
    slope = ag.grad(over_square(lambda y, x, k: k * plain_exp(x + y)))(2.0)
    assert slope == pytest.approx((np.e - 1) ** 2)


def untraceable(f):
    """The same integrand, which a read of `.data` makes valid at one point only."""
    return lambda x: f(x) + 0.0 * getattr(x, "data", x)


def test_an_untraceable_integrand_is_refused_only_if_it_jumps():
    def area(f, low=0.0):
        return quad(untraceable(f), low, 1)[0]

    assert ag.grad(lambda k: area(lambda x: np.maximum(x - k, 0)))(0.3) == pytest.approx(-0.7)
    assert ag.grad(lambda k: area(lambda x: k * (x > k), k))(0.3) == pytest.approx(0.4)
    with pytest.raises(ValueError, match=r"jumps at x = 0\.3\."):
        ag.grad(lambda k: area(lambda x: 1.0 * (x > k)))(0.3)
    with pytest.raises(ValueError, match="jumps at x"):
        ag.grad(lambda k: area(lambda x: 1.0 * (x > k), -0.7))(0.0)


def test_an_inner_callback_that_counts():
    calls = []

    def area(k, quad=quad):
        def inner(y, x):
            calls.append(None)
            return y - 1.0 * (x > k)

        return quad(lambda x: brentq(inner, -1, 2, (x,)), 0, 1)[0]

    area(0.5, scipy.integrate.quad)
    expected = len(calls)
    value = area(ag.Value(0.5))
    assert len(calls) == 2 * expected
    with pytest.raises(ValueError, match=r"jumps at x = 0\.5\."):
        value.backward()
