"""micrograd's private interface, which its users rely on."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import Value


def sine(x):
    out = Value(math.sin(x.data), (x,), "sine")

    def _backward():
        x.grad += math.cos(x.data) * out.grad

    out._backward = _backward
    return out


def test_the_example_in_micrograds_readme_gives_its_published_numbers():
    a, b = Value(-4.0), Value(2.0)
    c, d = a + b, a * b + b**3
    c += c + 1
    c += 1 + c + (-a)
    d += d * 2 + (b + a).relu()
    d += 3 * d + (b - a).relu()
    f = (c - d) ** 2
    g = f / 2.0 + 10.0 / f
    g.backward()
    assert_allclose([g.data, a.grad, b.grad], [24.7041, 138.8338, 645.5773], atol=5e-5)


def test_prev_and_op():
    a, b = Value(1.0), Value(2.0)
    assert ((a * b)._prev, a._prev) == ({a, b}, set())
    assert [x._op for x in (a, a + b, a * b, a**2, a.relu())] == ["", "+", "*", "**2", "ReLU"]


def test_backward_by_hand_takes_one_step():
    a, b = Value(3.0), Value(4.0)
    product = a * b
    y = np.hypot(product, 5.0)
    y.grad = 1.0
    y._backward()
    assert (product.grad, a.grad) == (pytest.approx(12 / 13), 0)
    product._backward()
    a._backward()
    assert a.grad == pytest.approx(48 / 13)


def test_an_assigned_closure_is_an_operation():
    a = Value(0.5)
    y = sine(a * a) * a
    y.backward()
    y.backward()
    slope = 0.5 * math.cos(0.25) + math.sin(0.25)
    assert a.grad == pytest.approx(2 * slope)
    assert ag.grad(lambda x: sine(x * x) * x)(0.5) == pytest.approx(slope)
    matrix = ag.jacobian(lambda x: np.stack([sine(x[0]), sine(x[1])]))(np.array([0.0, 1.0]))
    assert_allclose(matrix, np.diag([1, math.cos(1)]))


def test_a_built_in_step_can_be_wrapped():
    a, seen = Value(3.0), []
    y = a * a
    built_in = y._backward
    y._backward = lambda: (seen.append(y.grad), built_in())
    (y * 2).backward()
    assert (a.grad, seen) == (12, [2])


def test_closures_are_first_order_only():
    def double(x):
        out = Value(2.0, (x,), "double")
        out._backward = lambda: None
        return out

    with pytest.raises(TypeError, match=r"'double'.*ag\.primitive"):
        ag.grad(ag.grad(double))(1.0)
    with pytest.warns(RuntimeWarning, match=r"uncompiled.*'double'.*ag\.primitive"):
        assert ag.compile(double)(1.0) == 2
    with pytest.warns(RuntimeWarning, match=r"uncompiled, because reading \.data"):
        ag.compile(sine)(1.0)


def test_a_missing_closure_or_changed_data_is_an_error():
    a = Value(1.0)
    with pytest.raises(RuntimeError, match="no _backward"):
        Value(2.0, (a,), "double").backward()
    y = sine(a)
    a.data = 2.0
    with pytest.raises(RuntimeError, match="assigned after 'sine'"):
        y.backward()
    assert a.grad == 0


def test_a_step_can_be_wrapped_after_its_node_was_used():
    a = Value(3.0)
    y = a * a
    z, built_in = np.hypot(y, 0.0), y._backward
    y._backward = lambda: built_in()
    z.backward()
    assert a.grad == 6
