"""`quad` against closed forms: narrow features, kinks, singularities and tails."""

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.scipy import optimize, special, stats
from autograd_lite.scipy.integrate import dblquad, quad
from tests.scipy.slopes import assert_like, assert_slopes

pytestmark = pytest.mark.filterwarnings("error", "ignore:overflow", "ignore:divide by zero")

EDGES = {
    "ramp": lambda x, width: np.clip(x / width + 0.5, 0, 1),
    "if": lambda x, width: 0.0 if x < -width / 2 else min(x / width + 0.5, 1.0),
    "logistic": lambda x, width: special.expit(x / width),
    "normal": lambda x, width: stats.norm.cdf(x, 0, width),
    "algebraic": lambda x, width: 0.5 + x / (2 * np.sqrt(x * x + width**2)),
}


@pytest.mark.parametrize("width", [1e-4, 1e-6])
@pytest.mark.parametrize("name", EDGES)
def test_the_area_behind_an_edge_falls_as_it_moves(name, width):
    def area(place):
        return quad(lambda x: EDGES[name](x - place, width), 0, 1, limit=200)[0]

    assert_slopes(area, lambda place: -1.0, 0.32, 0.5, 0.4995, 0.2501, rtol=1e-5)


@pytest.mark.parametrize("points", [None, [0.5]])
def test_an_edge_at_a_limit_or_a_given_point(points):
    def area(place):
        return quad(lambda x: special.expit((x - place) * 1e5), 0, 1, points=points)[0]

    assert [ag.grad(area)(x) for x in (0.0, 0.5)] == pytest.approx([-0.5, -1])


def test_edges_on_infinite_ranges():
    assert_slopes(lambda m: quad(stats.norm(m, 1).sf, 0, np.inf)[0], lambda m: 1.0, 50.0, 20.0)
    assert_slopes(lambda m: quad(stats.norm(m, 1).cdf, -np.inf, 0)[0], lambda m: -1.0, -30.0)

    def electrons(mu):
        return quad(lambda e: np.sqrt(e) * special.expit((mu - e) / 0.0259), 0, np.inf)[0]

    assert_slopes(electrons, np.sqrt, 7.0, rtol=1e-4)

    def spread(m):
        return quad(lambda x: abs(x - m) * stats.norm.pdf(x), -np.inf, np.inf)[0]

    assert_slopes(spread, lambda m: 2 * special.ndtr(m) - 1, 0.3, -1.7)


def test_a_kink_beside_the_middle():
    def f(a):
        return quad(lambda x: np.exp(abs(x - a)), 1, 0)[0]

    assert_slopes(f, lambda a: np.exp(1 - a) - np.exp(a), 0.499, 0.5, 0.001)


def test_a_kink_under_a_weight():
    def f(a):
        return quad(lambda x: np.maximum(x - a, 0), 0, 1, weight="cos", wvar=3.0)[0]

    assert_slopes(f, lambda a: (np.sin(3 * a) - np.sin(3)) / 3, 0.499)


def test_black_body_radiation_overflows_to_nothing():
    def power(t):
        return quad(lambda e: e**3 / np.expm1(e / t), 0, np.inf)[0]

    assert_like(power, lambda t: np.pi**4 * t**4 / 15, 1.0, 0.3)


def test_a_slope_that_is_unknown_where_the_integrand_is_0_is_no_0():
    with pytest.raises(RuntimeError, match="derivative is not finite"):
        ag.grad(lambda a: quad(lambda x: x * np.cbrt(a) ** 3, 0, 1)[0])(0.0)


def test_a_pendulums_period():
    def quarter(a):
        return quad(lambda x: 1 / np.sqrt(np.cos(x) - np.cos(a)), 0, a)[0]

    assert_like(quarter, lambda a: 2**0.5 * special.ellipk(np.sin(a / 2) ** 2), 1.0, 0.7, 2.5)
    amplitude, expected = ag.Value(1.0), ag.grad(quarter)(1.0)
    quarter(amplitude).backward()
    assert amplitude.grad == pytest.approx(expected)


@pytest.mark.parametrize("searched", [False, True])
def test_turning_points_that_are_computed(searched):
    def half_period(p):
        def kinetic(x):
            return p[0] - p[1] * x**2 / 2

        end = optimize.brentq(kinetic, 0, 9, xtol=1e-15) if searched else np.sqrt(2 * p[0] / p[1])
        return quad(lambda x: (2 * kinetic(x)) ** -0.5, -end, end)[0]

    assert_slopes(
        half_period, lambda p: np.array([0, -np.pi / 2 * p[1] ** -1.5]), np.array([2, 3.0])
    )


SINGULAR = {
    "semicircle": (
        lambda a: quad(lambda x: np.sqrt(a * a - x * x), -a, a)[0],
        lambda a: np.pi * a * a / 2,
    ),
    "tail": (
        lambda a: quad(lambda x: np.exp(-x) / np.sqrt(x - a), a, np.inf)[0],
        lambda a: np.pi**0.5 * np.exp(-a),
    ),
    "logarithm": (
        lambda a: quad(lambda x: np.log(abs(x - a)), 0, 1, points=[a])[0],
        lambda a: a * np.log(a) + (1 - a) * np.log(1 - a) - 1,
    ),
    "root": (
        lambda a: quad(lambda x: abs(x - a) ** -0.5, 1, 0, points=[a])[0],
        lambda a: -2 * (a**0.5 + (1 - a) ** 0.5),
    ),
    "jump": (
        lambda a: quad(lambda x: x * x * (x > a), 0, 1, points=[a])[0],
        lambda a: (1 - a**3) / 3,
    ),
    "fixed end": (lambda a: quad(lambda x: x ** (a - 1), 0, 1)[0], lambda a: 1 / a),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_singular_ends_and_points(name):
    assert_like(*SINGULAR[name], 0.3, 0.6, rtol=1e-5)


def test_a_singularity_that_moves_unannounced_is_refused():
    with pytest.raises((ValueError, RuntimeError), match="`points`"):
        ag.grad(lambda a: quad(lambda x: np.log(abs(x - a)), 0, 1)[0])(0.3)


@pytest.mark.parametrize("positive", [max, np.maximum])
def test_a_call_option_and_its_curvature_by_the_strike(positive):
    def price(strike, split=False):
        def payoff(z):
            return positive(np.exp(0.3 * z) - strike, 0) * stats.norm.pdf(z)

        return quad(payoff, np.log(strike) / 0.3 if split else -8, 8)[0]

    def formula(strike):
        z = np.log(strike) / 0.3
        return np.exp(0.045) * special.ndtr(0.3 - z) - strike * special.ndtr(-z)

    assert_slopes(price, ag.grad(formula), 1.3, 0.8)
    assert_like(lambda strike: price(strike, split=True), formula, 1.3, 0.8)


STEPS = {
    "ratio": lambda x: x / abs(x),
    "root of a square": lambda x: x / np.sqrt(x * x),
    "arctangent": lambda x: np.arctan(1 / x),
    "tanh": lambda x: np.tanh(1e12 * x),
    "angle": lambda x: np.angle(x + 0j),
    "tangent": lambda x: np.arctan(np.tan(x + np.pi / 2)),
    "comparison": lambda x: 1e-4 * (x > 0) + x,
}


@pytest.mark.parametrize("place", [0.3, 0.4999])
@pytest.mark.parametrize("name", STEPS)
def test_a_moving_jump_is_refused_however_it_is_spelt(name, place):
    with pytest.raises(ValueError, match="`points`"):
        ag.grad(lambda a: quad(lambda x: STEPS[name](x - a), 0, 1)[0])(place)


def test_a_moving_jump_at_a_point_that_stands_still_is_refused():
    with pytest.raises(ValueError, match="as a node"):
        ag.grad(lambda a: quad(lambda x: 1.0 * (x > a), 0, 1, points=[0.3])[0])(0.3)


def test_jumps_that_stand_still_beside_a_limit_that_moves():
    def discount(p):
        return quad(lambda t: np.exp(-p[0] * t) * (1 + np.floor(t)), 0, p[1])[0]

    def formula(p):
        return sum(np.exp(-p[0] * t) - np.exp(-p[0] * p[1]) for t in range(3)) / p[0]

    assert_like(discount, formula, np.array([0.5, 2.5]))


def test_a_disc_by_its_radius():
    def area(r):
        return dblquad(lambda y, x: 1.0, -r, r, 0, lambda x: np.sqrt(r * r - x * x))[0]

    assert ag.grad(area)(2.0) == pytest.approx(2 * np.pi)


def test_a_node_in_a_branch_that_the_value_never_took():
    def area(height):
        return quad(lambda x: 1 + (height if 3.3 < x < 3.35 else 0.0), 0, 10)[0]

    assert_slopes(area, lambda height: 0.05, 0.0)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("f", "low", "high", "point"),
    [
        (lambda x, n: np.where(np.isnan(np.arcsin(n * x)), 0.0, x), 0, 1, 1.5),
        (lambda x, lag: 1.0 if x > 1e5 + lag else 0.0, 1e5 - 3, 1e5 + 7, 0.0),
        (lambda x, top: x**-2.35 * (x < top), 0.01, 150, 100.0),
        (lambda x, start: np.exp(x) * (x > start), 0, 30, 3.0),
    ],
)
def test_a_jump_that_is_easy_to_overlook_is_refused(f, low, high, point):
    with pytest.raises(ValueError, match="moves with"):
        ag.grad(lambda p: quad(f, low, high, (p,))[0])(point)


@pytest.mark.parametrize(
    ("f", "low", "high", "slope"),
    [
        (lambda x, p: 1.0 if p * x < 1e-8 else p * x / np.expm1(p * x), 0, 50, -(np.pi**2) / 6),
        (lambda x, p: 0.0 if x > 20 * p else np.exp(-x / p), 0, 50, 1.0),
        (lambda x, p: np.sqrt(np.maximum(p * p - x * x, 0)), -3, 3, np.pi),
    ],
)
def test_a_guard_or_a_cutoff_that_changes_nothing_is_accepted(f, low, high, slope):
    assert ag.grad(lambda p: quad(f, low, high, (p,))[0])(1.0) == pytest.approx(slope)
