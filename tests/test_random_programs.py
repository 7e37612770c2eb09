"""Eager, compiled and finite-difference derivatives agree on random programs.

For a long run with fresh seeds, pass `--hypothesis-profile=stress`.
"""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.testing import check_grads
from autograd_lite.testing.strategies import arrays, programs, scalars

SCALAR = programs(scalars(), scalars(), max_operations=12)
MIXED = programs(scalars(), arrays((3,)), arrays((2, 3)))
ANY = SCALAR | MIXED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def agree(actual, expected):
    """Equal to rounding where `expected` is finite, and never a finite number for a NaN."""
    for a, b in zip(actual, expected, strict=True):
        assert np.shape(a) == np.shape(b)
        finite = np.isfinite(b)
        assert np.array_equal(np.isfinite(a), finite)
        assert_allclose(np.where(finite, a, 0), np.where(finite, b, 0), rtol=1e-6, atol=1e-7)


def with_gradients(f, count):
    both = ag.value_and_grad(lambda *args: np.sum(f(*args)), argnums=tuple(range(count)))

    def flat(*args):
        value, gradients = both(*args)
        return value, *gradients

    return flat


@given(ANY)
def test_finite_differences_agree_to_third_order(program):
    assert check_grads(program, *program.args, order=3).order == 3


@given(ANY, st.floats(-1, 1))
def test_compiled_gradients_here_and_elsewhere(program, shift):
    eager = with_gradients(program, len(program.args))
    compiled = ag.compile(eager)
    for args in (program.args, [x + shift for x in program.args]):
        agree(compiled(*args), eager(*args))


@given(ANY, st.floats(-1, 1))
def test_compiled_branches(program, shift):
    def branching(x, *others):
        y = np.sum(program(x, *others))
        while y > 2 and y < 100:
            y = y / 3
        return y * x if y > x else np.sin(y)

    eager = with_gradients(branching, len(program.args))
    compiled = ag.compile(eager)
    for step in (0, shift, -shift, 0):
        args = [x + step for x in program.args]
        agree(compiled(*args), eager(*args))


@given(SCALAR)
def test_a_compiled_loop_over_scalars(program):
    """The repeats are what the scalar machine runs side by side."""
    shifts = np.linspace(-0.005, 0.005, 40).tolist()
    eager = with_gradients(lambda x, y: sum(program(x + d, y) * x for d in shifts), 2)
    agree(ag.compile(eager)(*program.args), eager(*program.args))


@given(ANY)
def test_third_derivatives_compile_and_nest_either_way(program):
    x, *others = program.args
    second = ag.grad(ag.grad(lambda x: np.sum(program(x, *others))))
    third = ag.grad(second)(x)
    agree([ag.compile(ag.grad(second))(x)], [third])
    assume(np.isfinite(third))
    agree([ag.jvp(second, (x,), (1.0,))[1]], [third])


@given(MIXED)
def test_a_hessian_is_its_products_with_the_unit_vectors(program):
    x, vector, matrix = program.args

    def f(v):
        return np.sum(program(x, v, matrix))

    hessian = ag.hessian(f)(vector)
    assume(np.isfinite(hessian).all())
    agree(hessian, [ag.hvp(f)(vector, unit) for unit in np.eye(3)])
    agree(hessian, hessian.T)


@given(ANY)
def test_backward_on_leaves_is_grad(program):
    leaves = [ag.Tensor(x) if np.ndim(x) else ag.Value(x) for x in program.args]
    np.sum(program(*leaves)).backward()
    agree([leaf.grad for leaf in leaves], with_gradients(program, len(leaves))(*program.args)[1:])
