"""Random views, copies and writes: values against NumPy, derivatives against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from tests.arrays.random_writes import SHAPE, program


def slope(f, x, direction, step=1e-5):
    return (f(x + step * direction) - f(x - step * direction)) / (2 * step)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_a_program_means_what_it_means_to_numpy(seed):
    f = program(seed)
    x, other, direction = np.random.default_rng(seed).normal(size=(3, *SHAPE))
    given = x.copy()
    value, gradient = ag.value_and_grad(f)(x)
    assert np.array_equal(x, given)
    assert_allclose(value, f(x.copy()), rtol=1e-12, atol=1e-12)
    assert_allclose(np.vdot(gradient, direction), slope(f, x, direction), rtol=1e-5, atol=1e-6)
    assert_allclose(ag.jvp(f, (x,), (direction,))[1], np.vdot(gradient, direction), atol=1e-10)
    curvature = slope(ag.grad(f), x, direction)
    assert_allclose(ag.hvp(f)(x, direction), curvature, rtol=1e-4, atol=1e-5)
    if seed % 3 == 0:
        fast = ag.compile(ag.value_and_grad(f))
        fast(other)
        for found, expected in zip(fast(x), (value, gradient), strict=True):
            assert_allclose(found, expected, rtol=1e-10, atol=1e-11)
        assert_allclose(ag.compile(lambda x: f(x.copy()))(x), value, rtol=1e-10, atol=1e-11)
        assert_allclose(ag.grad(ag.checkpoint(f))(x), gradient, rtol=1e-10, atol=1e-11)
