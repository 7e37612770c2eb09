from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, rosen_der, rosen_hess

import autograd_lite as ag

Pair = namedtuple("Pair", "x y")


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_rosenbrock_against_scipys_closed_forms():
    x, v = np.array([0.3, -1.2, 0.8, 2.0]), np.array([1.0, 2.0, -1.0, 0.5])
    assert_allclose(ag.grad(rosenbrock)(x), rosen_der(x))
    assert_allclose(ag.hessian(rosenbrock)(x), rosen_hess(x))
    assert_allclose(ag.hvp(rosenbrock)(x, v), rosen_hess(x) @ v)
    assert_allclose(ag.jvp(rosenbrock, (x,), (v,))[1], rosen_der(x) @ v)
    both, product = ag.value_and_grad(rosenbrock), ag.hvp(rosenbrock)
    assert_allclose(minimize(both, x, jac=True, hessp=product, method="trust-ncg").x, 1, atol=1e-4)


def test_a_gradient_has_its_arguments_structure():
    def f(p, scale):
        return scale * p["w"][0] * np.sum(p["w"][1].x) * p["w"][1].y

    p = {"w": [2, Pair(np.array([1, 2]), 5.0)], "unused": np.ones((1, 2), np.float32)}
    by_p, by_scale = ag.grad(f, argnums=(0, -1))(p, 1.0)
    assert (by_p["w"][0], by_p["w"][1].y, by_scale) == (15, 6, 30)
    assert_array_equal(by_p["w"][1].x, [10, 10])
    assert_array_equal(by_p["unused"], np.zeros((1, 2), np.float32), strict=True)


def test_results_are_plain_unless_a_node_went_in():
    a = ag.Value(3.0)
    assert type(ag.grad(lambda x: x * ag.Value(2.0))(1.0)) is float
    assert type(ag.grad(np.sum)(np.ones(2))) is np.ndarray
    for slope in (ag.grad(lambda x: x + a)(1.0), ag.grad(lambda x: 1.0)(a)):
        assert type(slope) is ag.Value
    slope = ag.grad(lambda x: x * x * a)(2.0)
    assert a.grad == 0
    slope.backward()
    assert (slope.data, a.grad) == (12, 4)


def test_nested_derivatives_keep_their_variables_apart():
    a = ag.Value(3.0)
    assert ag.grad(lambda x: x * a)(a) == a
    assert ag.grad(lambda x: x * ag.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert ag.grad(lambda x: x * ag.grad(lambda y: x * y)(x))(2.0) == 4
    assert ag.grad(lambda x, y: x * y * y, (0, 1))(a, a) == (9, 18)


def test_any_order():
    f = np.sin
    for expected in (np.cos(1), -np.sin(1), -np.cos(1), np.sin(1), np.cos(1)):
        f = ag.grad(f)
        assert f(1.0) == pytest.approx(expected)

    def slope(f):
        return lambda x: ag.jvp(f, (x,), (1.0,))[1]

    assert slope(ag.grad(slope(lambda x: x**4)))(2.0) == 48


def test_no_grad_still_differentiates_and_gives_plain_results():
    t = ag.Tensor([2.0])
    with ag.no_grad():
        results = [
            ag.grad(lambda x: np.sum(x**2 * t))(t),
            ag.hessian(lambda x: np.sum(x**2 * t * t))(t)[0],
            ag.jvp(lambda x: x**2 * t, (t,), (np.ones(1),))[1],
            ag.vjp(lambda x: x**2 * t, t)[1](np.ones(1))[0],
        ]
    assert all(type(result) is np.ndarray and result[0] == 8 for result in results)


def test_aux_passes_through():
    def f(x):
        return x * x, {"cube": x**3, "name": "n", "count": 3}

    assert ag.value_and_grad(f, has_aux=True)(2.0) == ((4, {"cube": 8, "name": "n", "count": 3}), 4)
    assert type(ag.grad(f, has_aux=True)(2.0)[1]["cube"]) is float


def test_a_pullback_takes_nested_cotangents_many_times():
    out, pullback = ag.vjp(lambda x, y: {"a": x * y, "b": (x, x)}, 2.0, 5.0)
    assert out == {"a": 10, "b": (2, 2)}
    assert pullback({"b": (1, 10), "a": 0}) == (11, 0)
    assert pullback({"a": 1, "b": [0, 0]}) == (5, 2)


def test_a_vector_that_is_a_node_can_be_differentiated_by():
    x = np.array([1.0, 2.0, 3.0])
    assert_allclose(ag.jacobian(lambda v: ag.hvp(rosenbrock)(x, v))(x), rosen_hess(x))
    assert_allclose(ag.grad(lambda v: ag.jvp(rosenbrock, (x,), (v,))[1])(x), rosen_der(x))


def test_an_old_graph_behind_an_argument_is_reached_later():
    a = y = ag.Value(1.0)
    for _ in range(3):
        y = y - 0.1 * ag.grad(lambda x: x * x)(y)
    y.backward()
    assert a.grad == pytest.approx(0.8**3)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ag.grad(lambda x: x)(np.ones(2)), r"shape \(2,\).*ag\.jacobian"),
        (lambda: ag.grad(lambda x: (x, x))(1.0), "has_aux=True"),
        (lambda: ag.grad(lambda x: x, has_aux=True)(1.0), "must return a pair"),
        (lambda: ag.grad(lambda x: None)(1.0), "returned None"),
        (lambda: ag.grad(lambda x: x, argnums=1)(1.0), "argnums"),
        (lambda: ag.grad(lambda x: x)(x=1.0), "by position"),
        (lambda: ag.grad(lambda x: x)("one"), "real numbers"),
        (lambda: ag.grad(ag.Value(1.0)), "needs a function"),
        (lambda: ag.grad(lambda x: x.backward())(1.0), "Use ag.grad there"),
        (lambda: ag.vjp(np.sin, np.ones(2))[1](np.ones(3)), r"shape \(2,\), but got \(3,\)"),
        (lambda: ag.jvp(np.sin, np.ones(2), np.ones(2)), "tuples"),
        (lambda: ag.jvp(np.add, (1.0, 2.0), (1.0,)), "expected 2 items"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        attempt()
