"""Compiled functions on the user's graph."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag


def test_captured_leaves_are_read_afresh_and_get_gradients():
    a, w = ag.Value(2.0), ag.Tensor([1.0, 2.0])
    loss = ag.compile(lambda x, y: (w @ x * a - ag.Value(y)) ** 2)
    for x in (np.array([1.0, 1.0]), np.array([3.0, -1.0])):
        a.zero_grad()
        w.zero_grad()
        product = w.data @ x
        residual, slope = product * a.data - 1, a.data * x
        out = loss(x, 1.0)
        a.data += 1
        w.data *= 2
        out.backward()
        (out * 2).backward()
        assert (out.data, a.grad) == (residual**2, 3 * 2 * residual * product)
        assert_array_equal(w.grad, 3 * 2 * residual * slope)


def test_several_results_some_of_them_plain():
    w = ag.Tensor(np.array([1.0, -2.0], np.float32))
    f = ag.compile(lambda x, n: (w * w * n, [w[0] * x, x + 1], np.mean(w > 0)))
    for n in (1, 2):
        w.zero_grad()
        squares, (product, plain), share = f(3.0, np.int64(n))
        (squares.sum() + product).backward()
        assert (plain, share, type(plain), type(share)) == (4, 0.5, float, float)
        assert_array_equal(w.grad, [2 * n + 3, -4 * n])


def test_an_argument_changed_before_backward_does_not_matter():
    w, x = ag.Tensor([1.0, 2.0]), np.array([3.0, 4.0])
    y = ag.compile(lambda x: w * w * x)(x)
    x[:] = 0
    w.data[:] = 0
    y.sum().backward()
    assert_array_equal(w.grad, [6, 16])


def test_a_captured_result_passes_its_gradient_on():
    a = ag.Value(3.0)
    square = a * a
    ag.compile(lambda x: x * square * a)(2.0).backward()
    assert (a.grad, square.grad) == (54, 6)


@pytest.mark.parametrize("reduce", [np.sum, np.positive])
def test_a_compiled_function_has_every_order(reduce):
    f = ag.compile(lambda x: reduce(x**3 * ag.stop_gradient(x)))
    x = np.array([1.0, 2.0])
    assert_allclose(ag.grad(lambda x: f(x).sum())(x), 3 * x**3)
    assert_allclose(ag.hessian(lambda x: f(x).sum())(x), np.diag(6 * x**2))
    assert_allclose(np.sum(ag.jvp(f, (x,), (x,))[1]), np.sum(3 * x**4))
    assert_allclose(ag.jacobian(f)(x).reshape(-1, 2).sum(0), 3 * x**3)


def test_a_gradient_inside_can_be_trained_through():
    a = ag.Value(2.0)
    ag.compile(lambda x: ag.grad(lambda x: np.sin(a * x))(x) ** 2)(0.0).backward()
    assert a.grad == 4


def test_no_grad_outside_and_inside():
    a = ag.Value(2.0)

    @ag.compile
    def f(x):
        with ag.no_grad():
            held = a * x
        return held * a

    f(3.0).backward()
    with ag.no_grad():
        out, slope = f(3.0), ag.compile(ag.grad(lambda x: x * a))(1.0)
    assert (a.grad, out.data, out.parents, slope, type(slope)) == (6, 12, (), 2, float)
