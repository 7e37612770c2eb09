"""Minima and roots against closed forms: bounds, tolerances, and what has no derivative."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.scipy import optimize
from tests.scipy.slopes import assert_like, assert_slopes

pytestmark = pytest.mark.filterwarnings("error")

SEARCHES = {
    "minimize_scalar": lambda f: optimize.minimize_scalar(f).x,
    "bounded": lambda f: optimize.minimize_scalar(f, bounds=(-1, 5), method="bounded").x,
    "golden": lambda f: optimize.golden(f, brack=(0, 2)),
    "brent": optimize.brent,
    "fminbound": lambda f: optimize.fminbound(f, -1, 5, full_output=True)[0],
    **{
        method: lambda f, method=method: optimize.minimize(lambda x: f(x[0]), 0.3, method=method).x[
            0
        ]
        for method in ("BFGS", "Nelder-Mead", "Powell", "L-BFGS-B", "SLSQP", "TNC", "CG")
    },
}


@pytest.mark.parametrize("name", SEARCHES)
def test_the_place_of_a_minimum(name):
    assert_like(lambda p: SEARCHES[name](lambda x: np.cosh(x - p * p)), np.square, 1.2, 1.0)


def test_the_least_value_with_given_derivatives():
    def both(x, p):
        return np.sum(np.exp(x) - p * x), np.exp(x) - p

    def least(p):
        how = {"jac": True, "hessp": lambda x, v, p: np.exp(x) * v, "method": "Newton-CG"}
        return optimize.minimize(both, np.zeros(2), (p,), tol=1e-9, **how).fun

    assert_like(least, lambda p: np.sum(p - p * np.log(p)), np.array([2.0, 0.5]))


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "Powell"])
def test_a_bound_that_holds_and_then_lets_go(method):
    def place(p):
        def f(x):
            return (x[0] - p[0]) ** 2 + (x[1] - x[0] ** 2) ** 2

        bounds = [(None, p[1]), (-9, 9)]
        return optimize.minimize(f, [0.0, 0.0], bounds=bounds, method=method, tol=1e-10).x

    def formula(p):
        return np.minimum(*p) ** np.array([1, 2])

    assert_slopes(place, ag.jacobian(formula), np.array([1.5, 1.0]), np.array([0.5, 1.0]))


def test_a_line_is_least_at_an_end_of_its_interval():
    def least(p):
        return optimize.minimize_scalar(lambda x: p[0] * x, bounds=(p[1], 2 * p[1])).fun

    points = np.array([1.0, 3.0]), np.array([-1.0, 3.0])
    assert_slopes(least, lambda p: p[::-1] * (1 + (p[0] < 0)), *points, rtol=1e-4)


def test_a_portfolio_of_least_variance():
    def weights(c):
        covariance = np.array([[1, 0], [0, 2.0]]) + c * (1 - np.eye(2))
        found = optimize.minimize(
            lambda w: w @ covariance @ w / 2 - w.sum(),
            [0.5, 0.5],
            bounds=scipy.optimize.Bounds(0, 9),
        )
        return found.x

    assert_like(weights, lambda c: np.stack([2 - c, 1 - c]) / (2 - c * c), 0.3)


X = np.linspace(0, 1, 7)
DESIGN = np.stack([X, np.ones(7)], 1)
Y = 2 * X + np.sin(9 * X) / 5


@pytest.mark.parametrize("method", ["lm", "trf"])
@pytest.mark.parametrize("sigma", [None, 1 + X, np.eye(7) + 0.3])
def test_a_fitted_line_and_its_covariance_by_the_data(sigma, method):
    def fitted(y):
        p, covariance = optimize.curve_fit(
            lambda x, a, b: a * x + b, X, y, sigma=sigma, method=method
        )
        return p @ [1, 2] + covariance[0, 0]

    def formula(y):
        noise = np.eye(7) if sigma is None else np.diag(sigma**2) if sigma.ndim == 1 else sigma
        precision = np.linalg.inv(noise)
        inverse = np.linalg.inv(DESIGN.T @ precision @ DESIGN)
        p = inverse @ DESIGN.T @ precision @ y
        return p @ [1, 2] + inverse[0, 0] * (y - DESIGN @ p) @ precision @ (y - DESIGN @ p) / 5

    assert ag.value_and_grad(fitted)(Y)[0] == pytest.approx(formula(Y))
    assert_like(fitted, formula, Y, rtol=1e-5)


@pytest.mark.parametrize("loss", ["linear", "soft_l1", "huber", "cauchy", "arctan"])
def test_least_squares_against_differences(loss):
    def fitted(shift, solve=optimize.least_squares):
        def residuals(p, x, y):
            return p[0] * np.exp(p[1] * x) - y - shift * x**2

        tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "3-point"}
        found = solve(
            residuals, [1, 1], args=(X,), kwargs={"y": Y}, loss=loss, f_scale=0.3, **tight
        )
        return np.hstack([found.x, found.cost, found.fun[2]])

    plain = [fitted(0.5 + h, scipy.optimize.least_squares) for h in (-1e-3, 0, 1e-3)]
    assert_allclose(fitted(ag.Value(0.5)).data, plain[1], 1e-6, atol=1e-8)
    assert_slopes(fitted, lambda shift: (plain[2] - plain[0]) / 2e-3, 0.5, rtol=1e-3)


def test_what_belongs_to_the_search_is_refused_but_only_on_nodes():
    def f(p, shift=0.0):
        return p * optimize.minimize(lambda x: (x[0] - shift) ** 2, [1.0]).hess_inv[0, 0]

    assert ag.grad(f)(1.0) == pytest.approx(0.5)
    with pytest.raises(TypeError, match="no `hess_inv`"):
        ag.grad(lambda p: f(1.0, p))(0.2)


NO_MINIMUM = {
    "kink": lambda p: optimize.brent(lambda x: abs(x - p) + x * x / 4),
    "weak kink": lambda p: optimize.brent(lambda x: 1e-3 * abs(x - p) + (x - 1.0001) ** 2),
    "start at a kink": lambda p: optimize.minimize(lambda x: abs(x - p) + (x - 1) ** 2, 1.0).x[0],
    "quartic": lambda p: optimize.brent(lambda x: x**4 - (p - 1) * x),
    "valley": lambda p: optimize.minimize(lambda x: (x[0] * x[1] - p) ** 2, [2.0, 3.0]).x[0],
    "maximum": lambda p: optimize.minimize(lambda x: np.cos(x[0] - p), 1.0).x[0],
    "redundant": lambda p: optimize.least_squares(lambda x: x.sum() * X - p, [0.0, 1.0]).x[0],
}


@pytest.mark.parametrize("name", NO_MINIMUM)
def test_a_kink_or_a_singular_hessian_is_refused(name):
    with pytest.raises(RuntimeError, match=r"no smooth and isolated minimum|precision loss"):
        ag.grad(NO_MINIMUM[name])(1.0)


def test_constraints_are_refused_and_an_unconverged_search_raises():
    def place(p, **options):
        return optimize.minimize(lambda x: p * scipy.optimize.rosen([*x]), [-1, 1], **options).x[0]

    with pytest.raises(TypeError, match="minimize with `constraints`"):
        ag.grad(place)(1.0, constraints={"type": "eq", "fun": np.sum})
    with pytest.raises(RuntimeError, match="Maximum number of iterations"):
        ag.grad(place)(1.0, options={"maxiter": 3})
    with pytest.raises(RuntimeError, match=r"curve_fit failed.*maxfev"):
        ag.grad(lambda p: optimize.curve_fit(lambda x, k: np.exp(k * x), X, p * Y, maxfev=2)[0][0])(
            1.0
        )


NO_ROOT = {
    "double": lambda p: optimize.newton(lambda x: x * x - 2 * x + p, 1.5, lambda x: 2 * x - 2),
    "triple": lambda p: optimize.brentq(lambda x: x**3 + 1 - p, -1, 2, maxiter=500),
    "level": lambda p: optimize.brentq(lambda x: np.maximum(x - p, 0), 0, 2),
    "line": lambda p: optimize.fsolve(lambda x: (0.1 * x[0] + 0.7 * x[1] - p) * X[1:3], [0, 0])[0],
    "circle": lambda p: optimize.root(lambda x: (x @ x - p) * x, [1, 2], method="lm").x[0],
}


@pytest.mark.parametrize("name", NO_ROOT)
def test_a_root_that_is_not_isolated_is_refused(name):
    with pytest.raises(RuntimeError, match="failed"):
        ag.grad(NO_ROOT[name])(1.0)


@pytest.mark.parametrize("loose", [{"rtol": 1e-2}, {"xtol": 0.1}])
@pytest.mark.parametrize("name", ["brentq", "bisect"])
def test_a_root_at_the_users_tolerance_has_the_exact_roots_slope(name, loose):
    assert_like(lambda a: getattr(optimize, name)(lambda x: x * x - a, 0, 3, **loose), np.sqrt, 2.0)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_a_root_do_not_matter(unit):
    def root(p):
        return optimize.fsolve(lambda x: [x[0] ** 2 - p, x[1] / unit - x[0]], [1, unit])[1] / unit

    assert_like(root, np.sqrt, 2.0)
    assert_like(
        lambda p: optimize.brentq(lambda x: (x / unit) ** 2 - p, 0, 3 * unit, xtol=1e-30) / unit,
        np.sqrt,
        2.0,
    )


@pytest.mark.parametrize(
    "place",
    [
        lambda c: optimize.fminbound(lambda x: x - c * np.log(x), 1e-9, 1e6),
        lambda c: optimize.minimize(lambda x: x @ (x - c) ** 2, [0.5], bounds=[(0, 1e6)]).x[0],
        lambda c: optimize.minimize(
            lambda x: (x[0] - 1e5) ** 2 + np.log(x[1]) + c / x[1],
            [1e5, 1.0],
            bounds=[(None, None), (1e-8, None)],
            method="Nelder-Mead",
        ).x[1],
    ],
)
def test_wide_bounds_and_large_neighbours_leave_a_minimum_inside(place):
    assert_slopes(place, lambda c: 1.0, 0.6, 0.7)


@pytest.mark.parametrize(
    "place",
    [
        lambda c: optimize.fminbound(lambda x: abs(x - c) + 0.1 * x * x, -1e10, 1e10),
        lambda c: optimize.minimize(lambda x: 1e-9 * (x - c) ** 2, 1, bounds=[(-1e5, 1e5)]).x[0],
    ],
)
def test_wide_bounds_hide_no_kink_and_no_search_that_never_moved(place):
    with pytest.raises(RuntimeError, match="no smooth and isolated minimum"):
        ag.grad(place)(3.0)


@pytest.mark.parametrize(("unit", "options"), [(1e12, {}), (500.0, {"bounds": (0, np.inf)})])
def test_the_units_of_a_fit_do_not_matter(unit, options):
    def decay(x, height, rate):
        return height * np.exp(-rate * x)

    def variance(c):
        return optimize.curve_fit(decay, 1e4 * x, c * y, [unit, 1e-4], **options)[1][0, 0]

    x = np.linspace(0, 4, 12)
    y = decay(x, 2, 0.7) + 0.05 * np.sin(7 * x + 1)
    expected = 2 * unit * scipy.optimize.curve_fit(decay, x, y)[1][0, 0]
    assert ag.grad(variance)(unit) == pytest.approx(expected, rel=1e-4)
