"""The kernels' own elementary functions, against NumPy's in extended precision."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.compiler.kernels.elementary import inner_loop
from tests.compiler.forms import is_one_native_call, needs_fast, running_as

EDGES = [0.0, 1.0, 2.0, 1e-20, 1e-40, 1e-310, 88.7, 88.8, 103.0, 709.7, 709.8, 745.0, 746.0, 1e30]
EDGES += [1e308, np.inf, np.nan]
FUNCTIONS = {
    **{f.__name__: f for f in (np.exp, np.expm1, np.log, np.log1p, np.sin, np.cos, np.tanh)},
    "cosh": np.cosh,
    **{f"power {y}": lambda x, y=y: x**y for y in (3, -1, -2, 0.5, -1.5)},
    "logaddexp": lambda x: np.logaddexp(x, 0.0),
}


def points(dtype):
    rng = np.random.default_rng(0)
    sizes = [EDGES, rng.uniform(0, 3, 20_000), rng.uniform(0, 750, 20_000)]
    sizes += [10.0 ** rng.uniform(-30, 30, 20_001), np.arange(1, 20_000) * np.pi / 2]
    return np.concatenate([*sizes, *map(np.negative, sizes)]).astype(dtype)


@pytest.fixture(autouse=True)
def _in_kernels():
    with running_as("kernels"), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", FUNCTIONS)
@needs_fast
def test_a_function_is_right_to_the_last_places(name, dtype):
    f, x, info = FUNCTIONS[name], points(dtype), np.finfo(dtype)
    x = x[x != -np.inf] if name == "power 0.5" else x  # NumPy 2.0's ** and np.power differ there
    compiled = ag.compile(f)
    assert is_one_native_call(compiled.explain(x))
    found, expected = compiled(x), f(x.astype(np.longdouble)).astype(dtype)
    assert found.dtype == dtype
    assert_allclose(found, expected, rtol=2.5 * info.eps, atol=4 * info.smallest_subnormal)
    zeros = (x == 0) & (name != "power 0.5")  # where NumPy's versions differ
    assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_slope_of_tanh_keeps_its_digits_in_the_tails(dtype):
    x = points(dtype)[len(EDGES) : 40_000]
    found = ag.compile(ag.grad(lambda x: np.sum(np.tanh(x))))(x)
    expected = np.cosh(x.astype(np.longdouble)) ** -2
    assert_allclose(found, expected, 4 * np.finfo(dtype).eps, 4 * np.finfo(dtype).tiny)


@needs_fast
def test_a_program_outlives_the_cache_of_its_loops():
    x = np.linspace(0, 1, 64)
    with running_as("machine"):
        compiled = ag.compile(lambda x: np.sin(x) * x)
        assert "sin in SIMD lanes" in compiled.explain(x)
    inner_loop.cache_clear()  # which drops a loop, as a race between threads does
    gc.collect()
    assert_allclose(compiled(x), np.sin(x) * x)
