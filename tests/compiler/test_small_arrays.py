"""Kernels and the machine keep the results, errors and promises that eager code has."""

import functools
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.compiler import phases, routines
from benchmarks import array_programs
from tests.compiler import random_arrays
from tests.compiler.forms import count_stages, is_one_native_call, needs_fast, running_as
from tests.ops.test_records import RECORDS, assert_same, gradient_of

RNG = np.random.default_rng(0)


on_the_machine = pytest.mark.parametrize("form", ["rolled"], indirect=True)


@pytest.fixture(autouse=True, params=["kernels", "rolled"])
def form(request):
    with running_as(request.param), np.errstate(all="ignore"):
        yield request.param


@pytest.mark.parametrize("model", array_programs.STARTS, ids=lambda f: f.__name__)
@needs_fast
def test_a_model_is_one_native_call(model):
    f, p = ag.value_and_grad(model), array_programs.STARTS[model]
    compiled = ag.compile(f)
    assert is_one_native_call(compiled.explain(p))
    for found, expected in zip(compiled(1.01 * p), f(1.01 * p), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-11)


@needs_fast
def test_random_programs(form):
    stages = [count_stages(random_arrays.check(seed, form)) for seed in range(100)]
    assert stages.count(1) > 20 and sum(n > 1 for n in stages) > 10


@pytest.mark.parametrize("n", [2, 3, 12, 20])
@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.cholesky])
@needs_fast
def test_a_singular_matrix_raises_as_in_numpy(function, n):
    f = ag.compile(lambda A: np.sum(function(A) ** 2))
    assert is_one_native_call(f.explain(np.eye(n)))
    with pytest.raises(np.linalg.LinAlgError):
        f(np.ones((n, n)))
    assert_allclose(f(4 * np.eye(n)), np.sum(function(4 * np.eye(n)) ** 2))


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("bad", [0.0, 1e-17, np.nan, np.inf])
def test_determinants_of_awkward_matrices(n, bad):
    def f(A):
        return *np.linalg.slogdet(A), np.linalg.det(A)

    compiled, A = ag.compile(f), RNG.normal(size=(n, n))
    assert_allclose(compiled(A), f(A))
    A[1] = A[0] + bad * A[2]
    assert_allclose(compiled(A), f(A), atol=1e-12)


def test_an_index_that_varies_is_checked():
    f = ag.compile(ag.grad(lambda x, i: np.sum(np.exp(x)[i] ** 2)))
    x = np.array([0.0, 0.5, 1.0])
    assert_allclose(f(x, np.array([0, 0])), [4, 0, 0])
    assert_allclose(f(x, np.array([-1, 1])), [0, 2 * np.e, 2 * np.e**2])
    for index in (3, -4, 2**62):
        with pytest.raises(IndexError):
            f(x, np.array([0, index]))


@pytest.mark.parametrize("bad", [np.inf, np.nan, 0.0])
@pytest.mark.parametrize("n", [2, 40])
def test_a_constant_zero_does_not_hide_a_nan(n, bad):
    def f(x):
        return np.eye(n) @ x + 1, np.zeros(n) * x + 1, np.zeros(n) / x + 1

    for output in range(3):
        compiled, x = ag.compile(lambda x, output=output: f(x)[output]), np.ones(n)
        compiled(x)
        x[-1] = bad
        assert_array_equal(compiled(x), f(x)[output])


def test_the_sign_of_a_zero_reaches_what_can_see_it():
    def f(x):
        turned = np.array([0.0, -1.0]) * x
        return np.arctan2(turned[0] + turned[1], -1.0), 1 / (x + 0.0), 1 / np.sin(0.0 * x)

    compiled = ag.compile(f)
    for x in np.array([[1.0, 1.0], [1.0, 0.0], [-1.0, 0.0], [-0.0, -0.0]]):
        for found, expected in zip(compiled(x), f(x), strict=True):
            assert_allclose(found, expected)


@on_the_machine
def test_float32_stays_float32():
    def f(x, y):
        return np.tanh(x @ x) * 3, np.sum(x) * y[0], x[0, 0] * y, (x[0] * y).astype(np.float32)

    x, y = RNG.normal(size=(3, 3)).astype(np.float32), RNG.normal(size=3)
    compiled = ag.compile(f)
    compiled(2 * x, y)
    for found, expected in zip(compiled(x, y), f(x, y), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_an_unselected_branch_does_not_reach_the_gradient():
    f = ag.compile(ag.grad(lambda x: np.sum(np.where(x > 0, np.sqrt(x), x * x))))
    for x, slope in [([1.0, 4.0], [0.5, 0.25]), ([-1.0, 4.0], [-2, 0.25]), ([0.0, -3.0], [0, -6])]:
        assert_allclose(f(np.array(x)), slope)


def test_results_share_no_memory():
    f = ag.compile(lambda x: ((y := 2 * x), y, y[:2], x, x.T, x > 0))
    x = np.asfortranarray(RNG.normal(size=(3, 2)))
    arrays = [x, *f(x), *f(x[::-1])]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    assert_array_equal(arrays[1], 2 * x)
    assert_array_equal(arrays[-1], x[::-1] > 0, strict=True)


def test_threads_share_no_registers():
    f = ag.value_and_grad(array_programs.recurrent)
    compiled, points = ag.compile(f), 0.3 * RNG.normal(size=(8, 288))
    expected = [f(p)[1] for p in points]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda p: compiled(p)[1], np.tile(points, (40, 1))))
    assert_allclose(found, np.tile(expected, (40, 1)), rtol=1e-9, atol=1e-11)


@on_the_machine
@needs_fast
def test_large_steps_stay_numpys():
    X = RNG.normal(size=(phases.SMALL, 3))
    f = ag.value_and_grad(lambda w: np.sum(np.tanh(X @ (w / np.linalg.norm(w)))))
    compiled, w = ag.compile(f), np.array([1.0, 2.0, 3.0])
    text = compiled.explain(w)
    assert ".dot(" in text and "scalar machine" in text
    assert_allclose(compiled(-w)[1], f(-w)[1])


def test_steps_that_need_numpys_loops_stay_numpys_without_them(monkeypatch):
    monkeypatch.setattr(routines, "_LAYOUT", b"a later layout")
    routines.routine.cache_clear()
    f = ag.grad(lambda A: np.sum(np.arctan(np.exp(A @ A))) + np.linalg.slogdet(A)[1])
    try:
        compiled, A = ag.compile(f), RNG.normal(size=(12, 12))
        assert "inv_" in (text := compiled.explain(A)) and "NumPy's loop" not in text
        assert_allclose(compiled(A.T), f(A.T))
    finally:
        routines.routine.cache_clear()


@on_the_machine
@needs_fast
def test_a_machine_that_disagrees_is_not_used(monkeypatch):
    monkeypatch.setattr(
        "autograd_lite.compiler.machine.passes.fold", lambda code: code.constants.fill(7)
    )
    with pytest.warns(RuntimeWarning, match="different numbers from its trace"):
        assert_array_equal(ag.compile(lambda x: np.exp(x) * 2 + 1)(np.zeros(3)), [3, 3, 3])


@pytest.mark.parametrize("name", RECORDS)
def test_every_operation(name):
    record = RECORDS[name]
    for (call, _, args, title), other in zip(record.cases(), record.cases(seed=1), strict=True):
        for f in [call] if record.query else [call, gradient_of(call, len(args))]:
            compiled = ag.compile(f)
            compiled(*args)
            assert_same(compiled(*other.args), f(*other.args), title, 1e-9)


@on_the_machine
@needs_fast
def test_steps_past_the_room_stay_numpys(monkeypatch):
    monkeypatch.setattr(phases, "MAX_SYMBOLS", 20_000)
    f = ag.grad(lambda A: np.sum(functools.reduce(lambda B, _: np.tanh(A @ B), range(20), A)))
    compiled, A = ag.compile(f), RNG.normal(size=(30, 4, 4))
    text = compiled.explain(A)
    assert "scalar machine" in text and not is_one_native_call(text)
    assert_allclose(compiled(A / 2), f(A / 2), atol=1e-12)


def test_integer_constants_among_moved_floats():
    def f(x):
        return np.concatenate([x, np.array([3, 2**63 - 1, -(2**40)])])[::-1] * x[0]

    assert_array_equal(ag.compile(f)(np.array([2.0, 0.5])), f(np.array([2.0, 0.5])))


def test_a_scalar_can_be_rounded_to_float32():
    assert ag.compile(lambda x: np.astype(x, np.float32) * 1)(np.float64(0.1)) == np.float32(0.1)


@on_the_machine
@pytest.mark.parametrize("between", [np.positive, np.sort], ids=["one stage", "many stages"])
def test_compiling_is_linear_where_scalar_and_array_steps_alternate(between):
    def work_per_iteration(iterations):
        def f(v):
            for i in range(iterations):
                s = np.sum(v)
                for j in range(20):
                    s = s * (1 - 1e-9 * (20 * i + j))
                v = between(np.tanh(v * s))
            return v

        # Time is too noisy for a test. Work that grows faster shows in calls, or in allocation.
        calls = allocated = 0

        def count(*event):
            nonlocal calls, allocated
            now, peak = tracemalloc.get_traced_memory()
            calls, allocated, last[0] = calls + 1, allocated + max(0, peak - last[0]), now
            tracemalloc.reset_peak()

        last, compiled = [0], ag.compile(f)
        tracemalloc.start()
        sys.setprofile(count)
        try:
            with running_as("machine"):
                compiled(np.array([0.1, 0.2, 0.3]))
        finally:
            sys.setprofile(None)
            tracemalloc.stop()
        return np.array([calls, allocated]) / iterations

    ag.compile(lambda v: between(np.tanh(v * np.sum(v))))(np.ones(3))  # loads the machine
    assert all(work_per_iteration(50) < 1.2 * work_per_iteration(5))
