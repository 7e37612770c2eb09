"""Under a transform, arguments act as the plain numbers would, and no gradient is lost by it."""

import functools
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite import nn


def memoised(key):
    cache = {}

    def f(x):
        if (found := key(x)) not in cache:
            cache[found] = np.sum(x**2)
        return cache[found]

    return f


KEYS = [tuple, lambda x: tuple(x.tolist()), lambda x: (round(x[0], 6), round(x[1], 6))]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("wrap", [lambda f: f, ag.checkpoint])
def test_a_result_that_a_plain_call_cached_does_not_hide_the_slope(key, wrap):
    f, x = memoised(key), np.array([1.0, 2.0])
    assert f(x) == 5
    for _ in range(3):
        assert ag.grad(wrap(f), check=False)(x).tolist() == [2, 4]


@pytest.mark.parametrize("kind", [float, np.float64])
def test_lru_cache(kind):
    f = functools.cache(lambda x: x**3)
    assert f(kind(2)) == 8
    assert ag.jvp(f, (2.0,), (1.0,)) == ag.jvp(f, (np.float64(2),), (1.0,)) == (8, 12)


def test_a_cache_that_cannot_be_passed_by_is_refused():
    square, rng = functools.cache(lambda x: x * x), np.random.default_rng(0)
    square(3.0)
    with pytest.raises(TypeError, match="Remove the cache"):
        ag.grad(lambda x: square(x) + rng.normal())(3.0)

    def f(x):
        if (x[0],) not in cache:
            cache[x[0],] = x[0] ** 2
        return cache[x[0],]

    cache = {(3.0,): 9.0}
    with pytest.raises(TypeError, match="Remove the cache"):
        ag.grad(f, check=False)(np.array([3.0]))


def test_a_table_is_looked_up_by_value():
    table = {0.5: 3.0}
    assert ag.value_and_grad(lambda x: table.get(round(x, 1), 1.0) * x)(0.52) == (1.56, 3)


def test_item_keeps_the_gradient():
    assert ag.grad(lambda x: x[0].item() * x[1])(np.array([2.0, 3.0])).tolist() == [3, 2]
    with pytest.raises(TypeError, match=r"v\.data"):
        ag.grad(lambda x: math.exp(x.item()))(np.ones(1))


def test_item_is_plain_where_there_is_no_slope_to_keep():
    assert ag.grad(lambda x: x * math.exp(ag.stop_gradient(x).item()))(0.0) == 1
    ag.checkpoint(lambda x: x.sum() / x.max().item())(t := ag.Tensor([1.0, 2.0])).backward()
    assert t.grad.tolist() == [0.5, 0.5]


def test_an_element_is_not_iterable_by_any_test():
    def f(x):
        v = x[0]
        assert not (hasattr(v, "__iter__") or np.iterable(v) or isinstance(v, Iterable))
        return v[None].sum()

    assert ag.grad(f)(np.ones(1)) == 1


def test_a_huge_integer_does_not_overflow():
    assert ag.jvp(lambda x: x * int(x * 1e19), (2.0,), (1.0,)) == (4e19, 2e19)


def test_an_array_with_no_axes_compares_by_what_it_holds():
    assert ag.jvp(lambda x: max(anp.array(x * x), x), (1.5,), (1.0,)) == (2.25, 3)
    assert ag.jvp(lambda x: x * ~(anp.array(x) > 1), (1.5,), (1.0,)) == (0, 0)


def test_writing_into_an_array_that_is_passed_twice_is_refused():
    def f(a, b):
        a *= 2
        return np.sum(a * b)

    w = np.arange(3.0)
    for args in [(w, w), (w, w[::-1])]:
        with pytest.raises(ValueError, match="Pass a copy"):
            ag.grad(f)(*args)
    assert ag.grad(f)(w, w.copy()).tolist() == [0, 2, 4]


SQUARES = [
    lambda r, p: abs(r) ** 2,
    lambda r, p: abs(r) ** p,
    lambda r, p: np.square(np.abs(r)),
    lambda r, p: abs(r) * abs(r),
    lambda r, p: abs(r * (0.6 + 0.8j)) ** 2,
]


@pytest.mark.parametrize("square", SQUARES)
@pytest.mark.parametrize("wrap", [lambda f: f, ag.compile])
@pytest.mark.filterwarnings("error")
def test_a_squared_magnitude_has_its_curvature_at_zero(square, wrap):
    curvature = wrap(ag.hessian(lambda r, p: np.sum(square(r, p))))
    for r in ([1.0, -2.0], [0.0, 3.0]):
        assert_allclose(curvature(np.array(r), 2.0), 2 * np.eye(2), atol=1e-14)


def test_a_squared_magnitude_has_its_slopes_by_the_exponent():
    (_, mixed), (_, second) = ag.hessian(lambda x: abs(x[0]) ** x[1])(np.array([-3.0, 2.0]))
    assert (mixed, second) == pytest.approx((-3 * (1 + 2 * np.log(3)), 9 * np.log(3) ** 2))


def test_a_plain_input_jacobian_in_a_residual_is_refused():
    net, t = nn.MLP([1, 3, 1], seed=0), np.linspace(0, 1, 5)[:, None]

    def residual(w=None):
        return np.sum((nn.input_jacobian(net, t)[:, 0] + net(t, w)) ** 2)

    with pytest.raises(TypeError, match="input_jacobian"):
        residual(net.parameters()).backward()
    with pytest.raises(TypeError, match="input_jacobian"):
        ag.grad(residual)(net.weights)
    with pytest.raises(TypeError, match="input_jacobian"):
        nn.fit(net, t, t, penalty=lambda w: np.sum(nn.input_jacobian(net, t) ** 2))


def capped_ratio(x):
    try:
        ratio = 1 / (x - 1)
    except ZeroDivisionError:
        ratio = 5.0
    return min(ratio, 10.0) * x


def test_the_second_trace_still_guards_what_an_except_would_catch():
    fast = ag.compile(capped_ratio)  # its `min` causes a second trace
    assert [fast(2.0), fast(1.0)] == [2.0, 5.0]


@pytest.mark.parametrize("transform", [lambda f: f, ag.compile])
def test_pythons_arithmetic_errors_reach_an_except(transform):
    both = transform(ag.value_and_grad(capped_ratio, check=False))
    assert [both(2.0), both(1.0)] == [(2.0, -1.0), (5.0, 5.0)]
    assert ag.grad(lambda x: 1 / x)(0.0) == -math.inf  # with no `except`, as in NumPy
    assert ag.grad(lambda x: sum([1 / x for _ in range(2)]))(0.0) == -math.inf
    assert ag.grad(lambda x: sum(1 / x for _ in range(2)))(0.0) == -math.inf


@pytest.mark.parametrize("numbers", [lambda x: x.tolist(), lambda x: list(x + pd.Series([0, 0]))])
def test_the_elements_of_a_list_or_a_series_are_pythons_numbers(numbers):
    def f(x):
        a, b = numbers(x)
        return ((a > 0) + (b > 0)) * a  # for NumPy's booleans, + is "or"

    assert ag.jvp(f, (np.ones(2),), (np.ones(2),)) == (2.0, 2.0)
