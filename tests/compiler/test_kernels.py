"""Fused kernels: their passes, the accuracy of their sums, and what they leave to NumPy."""

import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from benchmarks import large_programs
from tests.compiler import random_kernels
from tests.compiler.forms import is_one_native_call, needs_fast, running_as

RNG = np.random.default_rng(0)
SMALL_SIZES = {
    "lse": (1003,),
    "gmm": (9, 3, 50),
    "ode": (601, 4),
    "lstm": (2, 6),
    "kmeans": (5, 33, 9),
    "llsq": (37, 5),
    "peaks": (1001,),
    "heat": (27, 3),
    "atoms": (19,),
    "springs": (11, 101),
    "classifier": (203, 21),
}


def plain_loop(step, state, items):
    for item in items:
        state = step(state, item)
    return state


def scanned(step, state, items):
    return ag.scan(lambda x, item: (step(x, item), None), state, items)[0]


@needs_fast
def test_random_programs():
    assert sum(map(random_kernels.check, range(120))) > 100


@pytest.mark.parametrize("name", SMALL_SIZES)
@needs_fast
def test_a_benchmark_is_one_native_call(name):
    f, p, _, _ = getattr(large_programs, name)(*SMALL_SIZES[name])
    compiled = ag.compile(ag.grad(lambda p: f(p, np, scanned)))
    assert is_one_native_call(compiled.explain(p))
    for found, expected in zip(compiled(p), ag.grad(f)(p, np, plain_loop), strict=True):
        assert_allclose(found, expected, 1e-9, 1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@needs_fast
def test_a_chain_with_a_gather_and_its_sum_makes_one_pass(dtype):
    def f(x, table, rows):
        return np.sum(np.exp(-x * x) * table[rows] + np.sqrt(abs(x))), np.tanh(x)

    args = RNG.normal(size=1001).astype(dtype), np.ones(7, dtype), RNG.integers(7, size=1001)
    assert ag.compile(f).explain(*args).count("a pass over") == 1


@pytest.mark.parametrize("width", [16, 32, 64])
@pytest.mark.parametrize("n", [8, 15, 17, 31, 33, 63, 65, 127, 257, 1025])
def test_every_element_counts_once(n, width):
    def f(x, places):
        return np.sum(x), np.max(x), np.sum(x > 0), ag.grad(lambda t: t[places] @ x)(np.zeros(3))

    with running_as("kernels", width=width):
        compiled, places = ag.compile(f), np.arange(n) % 3
        for x in (np.arange(n) * 1.0, np.arange(n, 0, -1.0)):
            for found, expected in zip(compiled(x, places), f(x, places), strict=True):
                assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3_000_001,), (2000, 1001), (500_000, 3)])
def test_a_long_sum_is_as_accurate_as_numpys(shape, dtype):
    compiled = ag.compile(lambda x: np.sum(abs(x)))
    for x in (np.full(shape, 0.1, dtype), RNG.random(shape, dtype)):
        exact = math.fsum(x.ravel().tolist())
        assert abs(compiled(x) - exact) <= max(
            abs(x.sum() - exact), 2 * np.finfo(dtype).eps * exact
        )


@pytest.mark.parametrize("order", ["C", "F"])
@needs_fast
def test_a_sum_down_a_tall_float32_table_is_as_accurate_as_numpys(order):
    x = np.full((100_000, 40), 0.1, np.float32, order)
    assert_allclose(ag.compile(lambda x: np.sum(abs(x), 0))(x), 1e5 * float(x[0, 0]), 2e-7)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray])
@pytest.mark.parametrize("turned", [np.asarray, np.transpose])
def test_a_sum_follows_the_order_in_memory_as_numpys_does(layout, turned):
    x = layout(np.full((500_000, 8) if layout is np.asfortranarray else (8, 500_000), 0.1))
    found = ag.compile(lambda x: np.sum(turned(abs(x)), np.argmax(turned(x).shape)))(x)
    assert_allclose(found, 50_000, 1e-15)


@pytest.mark.parametrize("n", [1, 3, 100])
@pytest.mark.parametrize(
    "total",
    [np.sum, lambda x: np.sum(-2 * (x * x)), lambda x: x @ np.ones((len(x), 2))],
    ids=["plain", "with a factor", "product"],
)
def test_a_sum_of_negative_zeros_is_positive_as_numpys_is(total, n):
    def angle(x):
        return np.arctan2(total(x), -1.0)

    with running_as("kernels"):
        compiled = ag.compile(angle)
        compiled(np.ones(n))
    assert_array_equal(compiled(np.full(n, -0.0)), np.pi)


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan, 1e308])
@pytest.mark.parametrize("place", [0, 500, -1])
def test_reductions_keep_what_is_not_finite(bad, place):
    def f(x):
        return np.sum(x + x), np.max(x), np.min(x), np.all(np.isfinite(x)), np.any(x > 5)

    compiled, x = ag.compile(f), RNG.random(1003)
    compiled(x)
    x[place] = bad
    with np.errstate(all="ignore"):
        assert_allclose(compiled(x), f(x))


@pytest.mark.parametrize(("size", "factor"), [(1e-200, 1e300), (1e200, 1e-300), (0.0, np.inf)])
def test_a_factor_is_taken_out_of_a_sum_only_where_that_is_safe(size, factor):
    def f(x, c):
        return np.sum(c * x * x)

    compiled, x = ag.compile(f), np.full(100, size)
    compiled(np.ones(100), 2.0)
    with np.errstate(all="ignore"):
        assert_allclose(compiled(x, factor), f(x, factor))


@pytest.mark.parametrize(
    "f", [lambda x, a: np.sum(x * a * a), lambda x, a: np.sum(x * a / (1 / a))]
)
def test_factors_whose_product_would_underflow_stay_in_the_sum(f):
    compiled = ag.compile(f)
    compiled(np.ones(100), 2.0)
    assert_allclose(compiled(np.full(100, 1e300), 1e-200), 1e-98)


def test_a_negative_half_power_of_a_subnormal_number():
    assert_allclose(ag.compile(lambda x: x**-0.5 * 2 + 1)(np.full(100, 1e-310)), 2e155)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, k: np.where(k > 5, k, np.sum(x > 0)) * 2.0 + 1,
        lambda x, k: x * (k < 256) + np.where(k == -1, 0, x) * -k,
    ],
)
def test_narrow_integers_meet_numbers_that_they_cannot_hold(f):
    compiled, x, k = ag.compile(f), np.arange(300.0), np.arange(300).astype(np.uint8)
    for shift in (290, 0):
        assert_array_equal(compiled(x - shift, k), f(x - shift, k))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64, bool, np.float16, ">f8"])
def test_arrays_of_other_types(dtype):
    def f(x, data):
        return x * data + np.sum(data) + (data > 0), (x * 9).astype(int)

    compiled, x = ag.compile(f), RNG.normal(size=50)
    for _ in range(2):
        data = RNG.integers(200, size=50).astype(dtype)
        for found, expected in zip(compiled(x, data), f(x, data), strict=True):
            assert_allclose(found, expected, strict=True)


@pytest.mark.parametrize("view", [np.transpose, np.flip, lambda x: x[::2, 1:], np.asfortranarray])
def test_arguments_in_any_layout(view):
    def f(x):
        return np.tanh(x) @ x.T + np.sum(x * x, 1)

    x = view(RNG.normal(size=(60, 50)))
    compiled = ag.compile(f)
    for each in (x, x.copy("C"), x.copy("F")):
        assert_allclose(compiled(each), f(x))


def test_a_trace_frees_the_arrays_that_it_no_longer_needs():
    def f(x):
        for _ in range(100):
            x = np.sort(0.5 * x + 1)
        return x

    x = np.zeros(100_000)
    tracemalloc.start()
    assert_allclose(ag.compile(f)(x), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * x.nbytes  # of the 400 such arrays that it makes


FRESH = """
import sys
import numpy as np
import autograd_lite as ag
f, x = ag.compile(ag.grad(lambda x: sum(np.sum(np.sin(k * x)) for k in range(9)))), np.arange(20.0)
first, text = f(x).tobytes(), f.explain(x)
print("numba" in sys.modules, "kernel" in text, {f(x).tobytes() for _ in range(5000)} == {first})
"""


@needs_fast
def test_a_short_program_is_native_at_once_with_no_numba_and_never_changes():
    done = subprocess.run([sys.executable, "-c", FRESH], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True", "True"]
