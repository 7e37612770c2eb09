import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

softplus = ag.primitive(
    lambda x: np.logaddexp(0, x), lambda g, out, x: -g * np.expm1(-out), name="softplus"
)


def test_a_primitive_works_everywhere():
    x = np.array([-1.0, 2.0])
    s = 1 / (1 + np.exp(-x))
    assert softplus(ag.Value(0.0)).op == "softplus" and type(softplus(x)) is np.ndarray
    assert_allclose(ag.jacobian(softplus)(x), np.diag(s))
    assert_allclose(ag.jvp(softplus, (x,), (x,))[1], s * x)
    hessian = ag.hessian(lambda x: softplus(x).sum())
    for f in (hessian, ag.compile(hessian)):
        assert_allclose(f(x), np.diag(s * (1 - s)))


def test_a_rule_sees_one_row_at_a_time():
    running = ag.primitive(np.cumsum, lambda g, out, x: np.cumsum(g[::-1])[::-1])
    assert_array_equal(ag.jacobian(running)(np.ones(3)), np.tril(np.ones((3, 3))))


def test_constants_options_and_broadcasting():
    scaled = ag.primitive(
        lambda x, y, mode, by=1: by * x * y if mode == "times" else None,
        lambda g, out, x, y, mode, by=1: g * by * y,
        lambda g, out, x, y, mode, by=1: g * by * x,
        None,
    )
    by_x, by_y = ag.grad(lambda x, y: scaled(x, y, "times", by=2).sum(), (0, 1))(3.0, np.ones(2))
    assert (by_x, list(by_y)) == (4, [6, 6])


def test_functions_that_write_to_their_arguments_do_no_harm():
    def forward(x):
        x *= 2
        return x

    def rule(g, out, x):
        g *= 2
        return g

    double, x = ag.primitive(forward, rule), np.ones(2)
    assert_array_equal(ag.grad(lambda x: np.sum(x * x + double(x)))(x), 4)
    assert_array_equal(x, 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_elementwise_primitive_can_be_deselected():
    root = ag.primitive(np.sqrt, lambda g, out, x: g / (2 * out), elementwise=True)
    assert_array_equal(ag.grad(lambda x: root(x)[1])(np.array([-1.0, 4.0])), [0, 0.25])


def test_a_rule_on_plain_numbers_gives_first_order_only():
    sine = ag.primitive(math.sin, lambda g, out, x: g * math.cos(x), name="sine")
    assert ag.grad(sine)(0.0) == ag.jvp(sine, (0.0,), (1.0,))[1] == 1
    with pytest.raises(TypeError, match="argument 0 of sine failed on nodes"):
        ag.grad(ag.grad(sine))(0.0)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (None, "marked constant"),
        (lambda g, out, x: None, "must return numbers"),
        (lambda g, out, x: g * ag.Value(1.0), "pass any node"),
        (lambda g, out, x: np.ones(2), r"shape \(3,\), but returned \(2,\)"),
    ],
)
def test_bad_rules(rule, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.grad(lambda x: ag.primitive(np.sin, rule)(x).sum())(np.ones(3))


def test_one_rule_per_argument():
    with pytest.raises(TypeError, match="takes 1 arguments"):
        softplus(1.0, 2.0)
    with pytest.raises(TypeError, match="one rule"):
        ag.primitive(np.sin)


def test_a_jvp_alone_gives_every_mode_and_order():
    def change(tangents, out, a, b, power, *, scale):
        da, db, _ = tangents
        return scale * (da @ b**power + a @ (power * b ** (power - 1) * db))

    f = ag.primitive(lambda a, b, power, *, scale: scale * a @ b**power, jvp=change)
    a, b = np.array([[1.0, 2.0], [0.5, -1.0]]), np.array([0.3, 0.7])
    ag.testing.check_grads(lambda a, b: f(a, b, 3, scale=2.0), a, b, order=2)
    slopes = ag.compile(ag.jacobian(lambda b: f(a, b, 3, scale=2.0)))
    for point in (b, b + 1):
        np.testing.assert_allclose(slopes(point), 6 * a * point**2)


@pytest.mark.parametrize("elementwise", [False, True])
def test_a_jvp_that_needs_plain_numbers_gives_first_derivatives(elementwise):
    f = ag.primitive(
        np.sin, jvp=lambda d, out, x: np.asarray(d[0]) * np.cos(x), elementwise=elementwise
    )
    x = np.array([0.2, 0.9])
    np.testing.assert_allclose(ag.compile(ag.jacobian(f))(x), np.diag(np.cos(x)))
    np.testing.assert_allclose(ag.jvp(f, (x,), (x,))[1], x * np.cos(x))
    with pytest.raises(TypeError, match="jvp of sin failed on nodes"):
        ag.hessian(lambda x: np.sum(f(x)))(x)


def test_a_jvp_stands_in_for_a_rule_that_needs_plain_numbers():
    f = ag.primitive(
        np.sin, lambda g, out, x: float(g) * np.cos(x), jvp=lambda d, out, x: d[0] * np.cos(x)
    )
    assert ag.jvp(f, (0.5,), (2.0,))[1] == pytest.approx(2 * np.cos(0.5))


def test_a_jvp_of_the_wrong_shape_is_refused():
    f = ag.primitive(np.sum, jvp=lambda d, out, x: d[0])
    with pytest.raises(ValueError, match=r"jvp of sum must return the result's shape \(\)"):
        ag.grad(f)(np.ones(3))
