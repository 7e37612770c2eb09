"""Habits of real packages, inside a transform."""

import numpy

import autograd_lite as ag
import autograd_lite.numpy as np
from tests.tracing.judging import close, right_or_refused


def _right_or_loud(f, want):
    """Right, NaN or refused."""
    got = []
    return right_or_refused(lambda: got.append(f()) or got[0], want) or bool(numpy.isnan(got).any())


def test_item_unwraps_a_one_by_one_result():
    def f(p):
        y = np.array([[p[0]], [p[1]]])
        return np.dot(y.T, y).item() + p[0]

    assert _right_or_loud(lambda: ag.grad(f)(numpy.array([1.0, 2.0])), [3.0, 4.0])


def test_shortcut_near_zero():
    def turn(angle):
        if abs(angle) < 1e-6:
            return np.eye(2)
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    assert _right_or_loud(lambda: ag.grad(lambda a: turn(a)[1, 0] + a)(0.0), 2.0)


def test_bisection_written_by_hand():
    def root(a):
        low, high = 0.0, 3.0
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (middle, high) if middle**3 < a else (low, middle)
        return low

    assert _right_or_loud(lambda: ag.grad(root)(8.0), 1 / 12)


def test_int_cast_for_a_number_of_terms():
    assert close(ag.grad(lambda x: sum(x**k for k in range(int(x + 1.2))))(2.0), 5.0)


def test_new_axis_on_a_scalar():
    assert close(ag.grad(lambda x: np.sum(np.asarray(x, dtype=float)[None] ** 2))(3.0), 6.0)


def test_mask_on_an_array_with_no_axes():
    def f(x):
        a, b = np.broadcast_arrays(x, 2.0)
        out, positive = np.full_like(a, np.nan), a > 0
        out[positive] = a[positive] * b[positive]
        return out[()]

    assert close(ag.grad(f)(3.0), 2.0)


def test_isscalar_of_a_complex_node():
    assert close(ag.grad(lambda x: x * x if np.isscalar(x + 1j) else x)(3.0), 6.0)
