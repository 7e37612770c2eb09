"""A function that remembers its last argument and result still has the right gradient."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import autograd_lite as ag


class Remembering:
    """The sum of cubes, which is not computed again while `same` holds."""

    def __init__(self, same, keep=lambda x: x):
        self.same, self.keep, self.x, self.y = same, keep, np.nan, None

    def __call__(self, x):
        if not self.same(self, x):
            self.x, self.y = self.keep(x), np.sum(x**3)
        return self.y


SCALAR_TESTS = [
    lambda self, x: x == self.x,
    lambda self, x: not (self.x != x),  # noqa: SIM202
    lambda self, x: (x, 1) == (self.x, 1),
    lambda self, x: np.isclose(x, self.x),
]
ARRAY_TESTS = [
    lambda self, x: np.array_equal(x, self.x),
    lambda self, x: np.allclose(self.x, x),
    lambda self, x: (x == self.x).all(),
    lambda self, x: not np.any(x != self.x),
]
CASES = [(same, x) for same in SCALAR_TESTS for x in (2.0, 0.0)]
CASES += [(same, np.array([2.0, -1.0])) for same in ARRAY_TESTS]


@pytest.mark.filterwarnings("ignore:.*uncompiled")
@pytest.mark.parametrize("transform", [lambda f: f, ag.compile])
@pytest.mark.parametrize(("same", "x"), CASES)
def test_after_a_plain_call_or_an_earlier_gradient(same, x, transform):
    cubes = Remembering(same, keep=lambda x: 1 * x)
    both = transform(ag.value_and_grad(lambda x: cubes(x + 1)))
    cubes(x + 1)
    for _ in range(4):
        value, gradient = both(x)
        assert value == np.sum((x + 1) ** 3) and type(value) is float
        assert_allclose(gradient, 3 * (x + 1) ** 2, rtol=1e-14)


def test_two_equal_arguments_in_one_call():
    cube = Remembering(SCALAR_TESTS[0])
    found = ag.grad(lambda p: cube(p[0]) + 2 * cube(p[1]))(np.array([2.0, 2.0]))
    assert_allclose(found, [12, 24], rtol=1e-10)


def test_an_optimiser_that_asks_for_the_value_first():
    cube = Remembering(SCALAR_TESTS[0])

    def misfit(p):
        return (cube(p[0]) - 8) ** 2

    assert_allclose(minimize(misfit, [1.5], jac=ag.grad(misfit)).x, [2], rtol=1e-5)


def test_a_stored_constant_keeps_its_special_case():
    settings = {"limit": 2.0}

    def f(x):
        gap = x - settings["limit"]
        return 1 + gap / 2 if x == settings["limit"] else np.expm1(gap) / gap

    assert ag.value_and_grad(f)(2.0) == (1.0, 0.5)


def test_a_cache_in_a_closure():
    last = result = None

    def cube(x):
        nonlocal last, result
        if x != last:
            last, result = x, x**3
        return result

    cube(2.0)
    assert ag.grad(cube)(2.0) == 12


def test_a_tie_with_a_constant_runs_the_function_once():
    limit, runs = 2.0, []

    def f(x):
        runs.append(x == limit)
        return x * x

    assert ag.grad(f)(2.0) == 4 and runs == [True]


def test_a_lookup_table_gives_the_value_of_the_first_run():
    rates, rng = {1.0: 0.5, 2.0: 0.7}, np.random.default_rng(0)
    draw = np.random.default_rng(0).normal()
    found = ag.value_and_grad(lambda x: rng.normal() * rates[x] * x)(2.0)
    assert_allclose(found, (1.4 * draw, 0.7 * draw))


def test_a_function_that_differs_when_it_runs_again_is_refused():
    cube, rng = Remembering(SCALAR_TESTS[0]), np.random.default_rng(0)
    cube(2.0)
    with pytest.raises(TypeError, match="gave another value"):
        ag.grad(lambda x: cube(x) * rng.normal())(2.0)


@pytest.mark.parametrize("step", [0.0, 1e-9])
def test_a_test_of_convergence_is_no_cache(step):
    state, rng = {"last": np.ones(2) + step}, np.random.default_rng(0)
    noise = np.random.default_rng(0).normal(size=2)

    def f(w):
        state["converged"], state["last"] = np.allclose(w, state["last"]), w.copy()
        return np.sum((w - rng.normal(size=2)) ** 2)

    assert_allclose(ag.grad(f)(np.ones(2)), 2 * (1 - noise))
    assert state["converged"] or not step


def test_a_cache_whose_key_is_a_python_number():
    cube = functools.cache(lambda x: x**3)
    cube(2.0)
    assert_allclose(ag.grad(lambda x: cube(x[0].item()))(np.array([2.0])), [12], rtol=1e-10)
