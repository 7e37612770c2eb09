"""Right gradients that differences find hard, and that must raise no alarm."""

import numpy as np

import autograd_lite as ag
from autograd_lite.scipy.integrate import odeint, quad, solve_ivp
from autograd_lite.scipy.optimize import brentq
from autograd_lite.transforms import checking


def _gives(f, x, want, rtol=1e-6, atol=0.0):
    checking._attempts.clear()  # so that each closure is checked
    got = np.asarray(ag.grad(f)(x))
    return bool(np.isfinite(got).all() and np.allclose(got, want, rtol, atol))


def _relu_network(width, dtype=float, blank_rows=0, weight_scale=1.0):
    """Zero biases, against backpropagation by hand."""
    rng = np.random.default_rng(width)
    X, y = rng.normal(size=(64, 10)).astype(dtype), rng.normal(size=64).astype(dtype)
    X[:blank_rows] = 0
    W = (weight_scale * rng.normal(size=(10, width)) / 3).astype(dtype)
    v = (rng.normal(size=width) / width**0.5).astype(dtype)
    got = ag.grad(lambda p: np.mean((ag.relu(X @ p[0] + p[1]) @ p[2] - y) ** 2))(
        [W, np.zeros(width, dtype), v]
    )
    hidden = np.maximum(X @ W, 0)
    by_output = 2 * (hidden @ v - y) / len(y)
    by_hidden = np.outer(by_output, v) * (hidden > 0)
    want = X.T @ by_hidden, by_hidden.sum(0), hidden.T @ by_output
    return all(np.allclose(a, b, 1e-3, 1e-6) for a, b in zip(got, want, strict=True))


def test_relu_network_of_4000_units():
    assert _relu_network(4000)


def test_relu_network_with_blank_rows():
    """Half of the rows put every unit exactly on its kink."""
    assert _relu_network(3000, blank_rows=32)


def test_relu_network_in_float32():
    assert _relu_network(2000, np.float32)


def test_float32_loss():
    x = np.linspace(-2, 2, 100_000, dtype=np.float32)
    assert _gives(
        lambda x: np.mean(np.tanh(x) ** 2), x, 2 * np.tanh(x) / np.cosh(x) ** 2 / x.size, 1e-3
    )


def test_float32_inside_float64():
    assert _gives(
        lambda x: np.sum(np.sin(x.astype(np.float32))).astype(float), np.ones(3), np.cos(1), 1e-5
    )


def test_huge_offset():
    assert all(_gives(lambda x, c=c: x * x + c, 1.5, 3) for c in (1e6, 1e10, 1e13, 1e18))


def test_timestamp_as_a_parameter():
    """A step relative to the parameter jumps over the whole pulse."""

    def f(p):
        return np.exp(-((p[0] - 1.7e9) ** 2)) + p[1] ** 2

    assert _gives(f, np.array([1.7e9 + 0.5, 1.0]), [-np.exp(-0.25), 2])


def test_tiny_argument_beside_one():
    assert all(
        _gives(lambda p: np.log(1 + p[0]) + p[1], np.full(2, x), [1, 1])
        for x in (1e-11, 1e-14, 1e-20, 1e-300)
    )


def test_constant_by_algebra():
    assert _gives(
        lambda x: np.sum(np.exp(x) / np.sum(np.exp(x))) - 1,
        np.array([0.3, -1.2, 2.0]),
        0,
        atol=1e-14,
    )


def _lorenz(steps):
    """Against the same loop with a complex step."""

    def end(rho):
        x, y, z = 1.0, 1.0, 1.0
        for _ in range(steps):
            x, y, z = (
                x + 0.1 * (y - x),
                y + 0.01 * (x * (rho - z) - y),
                z + 0.01 * (x * y - 8 / 3 * z),
            )
        return z

    return _gives(end, 28.0, end(28 + 1e-100j).imag * 1e100, 1e-4)


def test_lorenz_loop():
    assert all(_lorenz(steps) for steps in (300, 1000, 2000, 3000, 6000))


def test_small_fast_ripple_on_a_line():
    assert all(
        _gives(lambda x, k=k: x + np.sin(k * x) / k, 0.7, 1 + np.cos(k * 0.7))
        for k in 10.0 ** np.arange(2, 13)
    )


def test_period_that_divides_round_steps():
    assert _gives(lambda x: x + np.sin(2e6 * np.pi * x), 1.0, 1 + 2e6 * np.pi)


def test_odeint_decay_below_its_tolerance():
    assert _gives(lambda k: odeint(lambda y, t: -k * y, 1.0, [0, 30])[-1, 0], 1.3, 0, atol=1e-7)


def _end(rates, span, start):
    return solve_ivp(rates, (0, span), start).y[0, -1]


def test_solve_ivp_decay():
    assert all(
        _gives(lambda k: _end(lambda t, y: -k * y, 2, [1.0]), k, -2 * np.exp(-2 * k), 2e-2)
        for k in (0.3, 1.3, 3.0)
    )


def test_solve_ivp_oscillator():
    def end(w):
        return _end(lambda t, y: [y[1], -w * w * y[0]], 20, [1.0, 0.0])

    assert all(_gives(end, w, -20 * np.sin(20 * w), 0, 0.5) for w in (0.7, 1.1, np.pi / 2))


def test_solve_ivp_at_its_steady_state():
    """The rate no longer matters, but the solver's error still depends on it."""

    def end(r):
        return _end(lambda t, y: r * y * (1 - y), 20, [0.1])

    assert all(_gives(end, r, 0, atol=2e-3) for r in (0.9, 1.0, 1.2, 1.5, 2.0))


def test_solve_ivp_fit_at_the_true_rate():
    times = np.linspace(0, 4, 9)

    def loss(k):
        return np.sum(
            (solve_ivp(lambda t, y: -k * y, (0, 4), [1.0], t_eval=times).y[0] - np.exp(-times)) ** 2
        )

    assert _gives(loss, 1.0, 0, atol=2e-3)


def test_solve_ivp_of_predator_and_prey():
    """The solver's own slopes are far from the exact solution's, which a tight solve gives."""

    def end(p, **tolerances):
        def rates(t, y):
            return [p[0] * y[0] - p[1] * y[0] * y[1], y[0] * y[1] - p[2] * y[1]]

        return solve_ivp(rates, (0, 10), [1.0, 1.0], **tolerances).y[1, -1]

    p = np.array([1.5, 1.0, 3.0])
    assert _gives(end, p, ag.grad(lambda p: end(p, rtol=1e-10, atol=1e-12))(p), 0.1, 0.1)


def test_quad_of_a_density():
    assert _gives(lambda s: quad(lambda x: np.exp(-x / s) / s, 0, np.inf)[0], 1.7, 0, atol=1e-7)


def test_quad_with_a_kink():
    assert _gives(lambda a: quad(lambda x: abs(x - a), 0, 1)[0], 0.3, -0.4, 1e-4)


def test_brentq_root_near_its_tolerance():
    assert _gives(lambda a: brentq(lambda x: x + x**3 - a, -1, 3), 1e-11, 1, 1e-4)


def test_exactly_at_a_minimum():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    assert _gives(rosenbrock, np.ones(5), 0)


def test_level_points():
    assert all(_gives(lambda x, n=n: x**n, 0.0, 0) for n in (2, 3, 4, 5))


def test_at_the_edge_of_the_domain():
    assert _gives(lambda p: np.sum(p**1.5 + p), np.array([0.0, 1.0]), [1, 2.5])


def test_at_the_bounds_of_a_clip():
    assert _gives(lambda x: np.sum(np.clip(x, 0, 1)), np.array([0.0, 1.0, 0.5]), [0.5, 0.5, 1])


def test_interp_at_its_end_knots():
    rng = np.random.default_rng(0)
    for _ in range(60):
        knots, values = np.sort(rng.uniform(0, 3, 4)), rng.normal(size=4)
        slopes = (np.diff(values) / np.diff(knots))[[0, 1, 2, 2]]
        assert _gives(lambda x, k=knots, v=values: np.sum(np.interp(x, k, v)), knots, slopes)


def test_lasso_at_zero():
    assert _gives(
        lambda w: np.sum((w - 1) ** 2) + np.sum(abs(w)) + np.linalg.norm(w), np.zeros(50), -2
    )


def test_ties_in_sort():
    assert all(
        _gives(lambda x, n=n: np.sort(x) @ np.arange(n), np.ones(n), np.arange(n))
        for n in (2, 3, 1000)
    )


def test_ties_in_a_median():
    """The median is odd, so its differences agree on both sides although it has a kink."""
    assert all(_gives(np.median, np.ones(n), 1 / n) for n in (3, 4, 5, 101))


def test_near_ties_in_a_median():
    assert _gives(np.median, 1 + 1e-8 * np.array([1.0, 0, 2, 3, 4]), [0, 0, 1, 0, 0])


def test_two_kinks_that_cancel():
    assert _gives(lambda x: ag.relu(x) - ag.relu(-x), 0.0, 0)


def test_rounding():
    assert all(_gives(lambda x: np.round(x) * x, x, np.round(x)) for x in (0.3, 2.5, 3.0, 1234.4))


def test_rounding_to_cents():
    assert all(_gives(lambda x: np.round(x, 2) + x, x, 1) for x in (1.234, 1234.567, 1234567.891))


def test_rounding_of_many_elements():
    data = np.random.default_rng(0).uniform(0, 255, 200_000)
    assert _gives(lambda gain: np.mean(np.floor(gain * data)), 1.1, 0)


def test_rounding_beside_a_parameter_at_zero():
    assert _gives(lambda p: np.round(p[0], 2) + p[1], np.array([1234567.891, 0.0]), [0, 1])


def test_remainder_of_a_large_number():
    assert _gives(lambda p: p[0] % 1 + p[1], np.array([1e9 + 0.25, 1e9]), [1, 1])


def _straight_through(rounded):
    x = np.array([0.3, 1.6, -2.2])
    return _gives(lambda x: np.sum(rounded(x) * x), x, np.round(x) + x)


def test_straight_through_by_stop_gradient():
    assert _straight_through(lambda x: x + ag.stop_gradient(np.round(x) - x))


def test_straight_through_by_no_grad():
    def rounded(x):
        with ag.no_grad():
            shift = np.round(x) - x
        return x + shift

    assert _straight_through(rounded)


def test_straight_through_by_a_primitive():
    assert _straight_through(ag.primitive(np.round, lambda g, out, x: g))
