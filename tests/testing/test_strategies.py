import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

import autograd_lite as ag
from autograd_lite.testing import GradientError, check_grads
from autograd_lite.testing.strategies import (
    arrays,
    broadcastable_pairs,
    positive_definite,
    programs,
    scalars,
)


@given(scalars(domain=(2, 3)), arrays((2, 3), domain=(-5, -4)), arrays((30, 30), domain=(1, 2)))
def test_domains_and_shapes(x, small, large):
    assert 2 <= x <= 3
    assert small.shape == (2, 3) and np.all((small >= -5) & (small <= -4))
    assert large.shape == (30, 30) and np.all((large >= 1) & (large <= 2))


def check_at_default_points(f, strategy):
    @settings(max_examples=100, phases=[Phase.generate])
    @given(strategy)
    def check(x):
        check_grads(f, x)

    check()


@pytest.mark.parametrize("strategy", [scalars(), arrays(), arrays((100,))])
@pytest.mark.parametrize(
    ("forward", "slope"),
    [
        (lambda x: np.clip(x, 0, 6), lambda x: x > 0),
        (lambda x: np.minimum(x, 20), lambda x: 1),
        (lambda x: np.minimum(x, 100), lambda x: 1),
        (lambda x: np.maximum(x, -100), lambda x: 1),
        (lambda x: np.maximum(x, 1e-4), lambda x: x > 0),
        (lambda x: np.where(abs(x) < 1e-4, 0, x), lambda x: 1),
    ],
)
def test_a_forgotten_threshold_is_found_by_default(forward, slope, strategy):
    with pytest.raises(GradientError):
        check_at_default_points(ag.primitive(forward, lambda g, out, x: g * slope(x)), strategy)


@pytest.mark.parametrize(
    "f",
    [
        *(np.exp, np.tanh, ag.softplus, lambda x: x**3, lambda x: np.log(1 + np.exp(x))),
        lambda x: np.where(abs(x) < 1e-4, 0, x),
        lambda x: np.sign(x) * np.maximum(abs(x) - 1e-4, 0),
        lambda x: np.maximum(x, 1e-4),
        ag.primitive(np.tanh, lambda g, out, x: g * (1 - out**2)),
        ag.primitive(lambda x: np.logaddexp(0, x), lambda g, out, x: g * (1 - np.exp(-out))),
        ag.primitive(lambda x: np.clip(x, 0, 6), lambda g, out, x: g * (x > 0) * (x < 6)),
    ],
)
def test_right_functions_raise_no_alarm_by_default(f):
    check_at_default_points(f, scalars() | arrays((2,)))
    for x in (np.nextafter(1e-4, 0), 1e-4, np.nextafter(1e-4, 1)):
        check_grads(f, x)
        check_grads(f, -x)


@given(broadcastable_pairs())
def test_pairs_broadcast(pair):
    assert np.add(*pair).ndim == max(map(np.ndim, pair))


@given(positive_definite(3, eigenvalues=(0.5, 2)))
def test_positive_definite(matrix):
    assert np.array_equal(matrix, matrix.T)
    assert np.all(abs(np.linalg.eigvalsh(matrix) - 1.25) < 0.75 + 1e-12)


@given(programs(scalars(), arrays((2,))))
def test_a_program_is_finite_and_prints_as_python(program):
    value = program(*program.args)
    assert np.all(np.isfinite(value))
    assert np.allclose(eval(repr(program), {"np": np, "ag": ag}), value)


def test_a_failing_program_shrinks_to_a_short_expression():
    mine = ag.primitive(np.sin, lambda g, out, x: 1.01 * g * np.cos(x), name="mine")

    def fails(program):
        try:
            check_grads(program, *program.args, order=1)
        except GradientError:
            return True
        return False

    smallest = find(programs(scalars(), primitives=[mine]), fails, settings=settings())
    assert repr(smallest) == "(lambda x: mine(x))(0.0)"


@pytest.mark.parametrize(
    "call",
    [
        lambda: scalars(domain=(2, 1)),
        lambda: positive_definite(2, eigenvalues=(0, 1)),
        lambda: programs(1.0),
        lambda: programs(max_operations=0),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((TypeError, ValueError), match="got"):
        call()
