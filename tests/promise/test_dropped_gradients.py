"""Copies, caught errors, closures and threads never lose a gradient in silence."""

import asyncio
import collections
import copy
import functools
import math
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

X = np.array([1.0, 2.0])


def in_a_thread(f, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(f, *args).result()


@pytest.mark.parametrize(
    "copied",
    [
        copy.copy,
        copy.deepcopy,
        lambda x: copy.deepcopy({"x": [x]})["x"][0],
        lambda x: copy.deepcopy(types.SimpleNamespace(x=x[:])).x,
        lambda x: np.stack(copy.deepcopy(list(x))),
    ],
)
def test_a_copy_of_an_argument_varies_with_it(copied):
    def f(x):
        return np.sum(copied(x) ** 2)

    fast = ag.compile(f)
    assert ag.grad(f)(X).tolist() == ag.grad(ag.checkpoint(f))(X).tolist() == [2, 4]
    assert ag.hessian(f)(X).tolist() == [[2, 0], [0, 2]]
    assert [fast(X), fast(X + 2)] == [5, 25]


def test_a_copy_made_in_another_thread_does_too():
    assert ag.grad(lambda x: np.sum(in_a_thread(copy.deepcopy, x) ** 2))(X).tolist() == [2, 4]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: math.exp(x[0]),
        lambda x: np.array([x, x]).sum(),
        lambda x: np.array([x[0], x[1]], dtype=float).sum(),
        lambda x: x.view(float)[0],
        lambda x: x[0].is_integer(),
        lambda x: np.ma.log(x).sum(),
        lambda x: ag.grad(lambda w: w * math.exp(x[0]))(1.0),
    ],
)
def test_a_refusal_that_is_caught_is_an_error(attempt):
    def f(x):
        try:
            return attempt(x)
        except Exception:
            return 1e300

    with pytest.raises(TypeError, match="was caught"):
        ag.grad(f, check=False)(X)


def exp_or(fallback):
    def f(x):
        try:
            return math.exp(x)
        except TypeError:
            return fallback(x)

    return f


DERIVATIVES = [
    lambda f, x: ag.grad(f)(x),
    lambda f, x: ag.jacobian(f)(x),
    lambda f, x: ag.hessian(f)(x),
    lambda f, x: ag.jvp(f, (x,), (1.0,))[1],
    lambda f, x: ag.vjp(f, x)[1](1.0)[0],
    lambda f, x: ag.hvp(f)(x, 1.0),
    lambda f, x: ag.grad(ag.checkpoint(f))(x),
    lambda f, x: ag.grad(lambda x: ag.vmap(f)(x * np.ones(5)).mean())(x),
    lambda f, x: ag.vmap(ag.grad(f))(np.full(5, x))[-1],
    lambda f, x: ag.grad(lambda x: ag.grad(lambda w: w * f(x))(1.0))(x),
    lambda f, x: ag.compile(ag.grad(f))(x),
]


@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize(
    "fallback", [lambda x: 1 + 0 * x, lambda x: 1 + x, lambda x: np.exp(x.data)]
)
def test_a_fallback_with_the_right_value_alone_is_an_error(derivative, fallback):
    for _ in range(2):
        with pytest.raises(TypeError, match="was caught"):
            derivative(exp_or(fallback), 0.0)


@pytest.mark.filterwarnings("error", "ignore:.*runs uncompiled")
@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("x", [0.0, -2.5, np.float32(0.5)])
def test_a_fallback_that_agrees_with_a_plain_run_is_accepted(derivative, x):
    assert derivative(exp_or(np.exp), x) == pytest.approx(math.exp(x))


def test_a_fallback_with_side_effects_cannot_be_confirmed():
    log = []
    with pytest.raises(TypeError, match="was caught"):
        ag.grad(lambda x: log.append(0) or exp_or(np.exp)(x))(1.0)
    assert log == [0]


@pytest.mark.filterwarnings("error")
def test_asking_for_an_attribute_is_no_refusal():
    assert ag.grad(lambda x: x.sum() * (1 + hasattr(x, "view")), check=False)(X).tolist() == [1, 1]


def test_np_ma_gives_a_remedy_that_works():
    x = np.array([1.0, 2.0, 4.0])
    with pytest.raises(TypeError, match=r"np\.where"):
        ag.grad(lambda w: np.ma.log(w).sum())(x)
    assert_allclose(ag.grad(lambda w: np.where(w > 0, np.log(w), 0).sum())(x), 1 / x)


def test_a_mapping_is_not_read_as_its_keys():
    params = collections.UserDict({0: 2.0, 1: 3.0})
    with pytest.raises(TypeError, match="UserDict"):
        ag.grad(lambda p: p[1] ** 2)(params)


def test_a_checkpoint_keeps_what_a_loop_variable_held():
    def f(w):
        total = 0.0
        for c in (1.0, 2.0, 3.0):
            total = total + ag.checkpoint(lambda w: c * w)(w)  # noqa: B023
        return total

    assert ag.grad(f)(0.0) == 6


STEPS = np.arange(1.0, 4.0)
SCALE = ag.primitive(lambda w, by: by * w, lambda g, out, w, by: g * by)


@pytest.mark.parametrize(
    "block",
    [
        lambda w, i: (i + 1) * w,
        lambda w, i: (STEPS * w)[i],
        lambda w, i: (STEPS * w)[[i]].sum(),
        lambda w, i: np.where(np.arange(3) <= i, w, 0).sum(),
        lambda w, i: np.roll(STEPS * w, -i)[0],
        lambda w, i: SCALE(w, by=i + 1),
    ],
)
def test_a_checkpoint_notices_any_other_change_even_at_zero(block):
    def f(w, passed):
        total, loop = 0.0, types.SimpleNamespace()
        for loop.i in range(3):
            late = ag.checkpoint(lambda w, i=None: block(w, loop.i if i is None else i))
            total = total + (late(w, loop.i) if passed else late(w))
        return total

    with pytest.raises(RuntimeError, match="Pass such data as arguments"):
        ag.grad(f)(0.0, False)
    assert ag.grad(f)(0.0, True) == 6


def test_no_grad_stays_in_its_thread():
    double = functools.partial(np.multiply, a := ag.Value(1.0), 2)
    with ag.no_grad():
        assert double().parents == ()
        assert in_a_thread(double).parents[0] is a
        assert asyncio.run(asyncio.to_thread(double)).parents[0] is a
