"""`scan` against the loop that it stands for, eagerly and under every transform."""

import math
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite.compiler import executable
from autograd_lite.compiler.scan import operation
from autograd_lite.tracing import tracer
from autograd_lite.tracing.trees import flatten, flatten_parts, tree_map, unflatten
from tests.compiler.forms import HAS_FAST, is_one_native_call, needs_fast

RNG = np.random.default_rng(0)
LENGTH = 37
SERIES, TABLE = RNG.normal(size=LENGTH), RNG.normal(size=(LENGTH, 3))
LABELS = RNG.integers(3, size=LENGTH)
POINT = np.array([0.3, -0.2, 0.5])
cube = ag.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2)


def loop(step, state, items=None, *, length=None):
    outputs = []
    for t in range(len(flatten(items)[0][0]) if length is None else length):
        state, output = step(state, tree_map(lambda x, t=t: x if x is None else x[t], items))
        outputs.append(flatten_parts(output))
    columns = zip(*[leaves for leaves, _ in outputs], strict=True)
    return state, unflatten(outputs[0][1], [None if x[0] is None else np.stack(x) for x in columns])


def scalar(p, scan):
    return scan(lambda x, u: (p[0] * np.sin(x) + p[1] * u, x * p[2]), 0.1, SERIES)


def nested_trees(p, scan):
    def step(state, item):
        h = np.tanh(state["h"] * p + item[0])
        return {"h": h, "sums": [state["sums"][0] + h @ h]}, (h * item[1]["w"], None, [h[0]])

    return scan(step, {"h": np.zeros(3), "sums": [0.0]}, (TABLE, {"w": SERIES}))


def varying_items(p, scan):
    return scan(lambda x, row: (np.cos(x + row), np.outer(x, row)), p, TABLE * p)


def a_counter_and_a_clock(p, scan):
    def step(state, _):
        i, t, x = state
        return (i + 1, t + 0.1, x + 0.1 * np.sin(t * p) / (i + 1)), i % 3 == 0

    return scan(step, (0, 0.0, np.ones(3)), length=LENGTH)


def indices(p, scan):
    def step(x, item):
        return np.sin(x) + p[item[0]] * TABLE[item[1]], None

    return scan(step, p, (LABELS, np.arange(LENGTH)))


def a_state_that_grows_once(p, scan):
    return scan(lambda x, u: (0.9 * x + u * p, np.sum(x * p)), 0, SERIES)


def two_names_for_one_state(p, scan):
    return scan(lambda s, u: ((s[1] * 0.5 + u, np.sin(s[0]) * p), s[0]), (p, p), SERIES)


def states_that_swap(p, scan):
    return scan(lambda s, _: ((s[1], s[0], p), 1.5), (p * 2, p**2, POINT), length=LENGTH)


def a_scan_in_a_scan(p, scan):
    def step(x, u):
        x, inner = scan(lambda y, v: (0.9 * y + 0.1 * np.sin(p * v + u), y[0]), x, SERIES[:4])
        return x, np.sum(inner)

    return scan(step, p, SERIES)


def a_gradient_in_the_step(p, scan):
    slope = ag.grad(lambda x, p: np.sum(np.cos(x * p) + x**2))
    return scan(lambda x, _: (x - 0.1 * slope(x, p), None), np.ones(3), length=LENGTH)


def a_matrix_solve(p, scan):
    return scan(lambda x, u: (np.linalg.solve(np.outer(x, p) + 3 * np.eye(3), u), x), p, TABLE)


def an_unselected_nan(p, scan):
    return scan(lambda x, u: (0.5 * x + np.where(u > 0, np.sqrt(u * p[0]), p[1]), x), 1.0, SERIES)


def unselected_outputs(p, scan):
    state, roots = scan(lambda x, u: (x * p[2], np.sqrt(u * p[0])), 1.0, SERIES)
    return state, np.where(SERIES > 0, roots, 0.0)


def a_sort(p, scan):
    return scan(lambda x, u: (np.sort(0.5 * x + u) * p, None), p, TABLE)


def a_users_primitive(p, scan):
    return scan(lambda x, u: (0.3 * cube(np.sin(x + u)) + p, None), p, TABLE)


def a_stopped_gradient(p, scan):
    return scan(lambda x, u: (np.sin(x) * ag.stop_gradient(p[0]) + p[1] * u, x), p[2], SERIES)


def complex_numbers(p, scan):
    z, zs = scan(lambda z, u: (z * np.exp(1j * p[0] * u) + p[1], z), 1j, SERIES)
    return np.abs(z), zs.imag


def writes(p, scan):
    def step(x, u):
        new = anp.zeros(3)
        new[1:], new[0] = x[:-1] * p[0], u * p[1]
        return new, None

    return scan(step, p, SERIES)


def a_branch(p, scan):
    return scan(lambda x, u: (x * p[0] + u if u > 0 else x * p[1], x), p[2], SERIES)


def a_state_that_keeps_growing(p, scan):
    return scan(lambda x, u: (np.concatenate([x, u * x[-1:] + p[0]]), x[-1]), p, SERIES)


def a_state_changed_in_place(p, scan):
    def step(x, u):
        x *= 0.5
        x += u * p
        return x, x[0]

    return scan(step, p * 1, SERIES)


def missing_data(p, scan):
    gaps = np.where(LABELS == 0, np.nan, SERIES)
    return scan(lambda x, u: (np.where(np.isnan(u), x, x + p[0] * (u - x)), x), p[1], gaps)


def a_flag_that_starts_as_pythons(p, scan):
    return scan(lambda done, u: (done | (u > 1), u * p * (done + done)), False, SERIES)


def lags_that_start_as_integers(p, scan):
    return scan(lambda s, u: ((*s[1:], s[2] * p[0] + s[0] * p[1] + u), None), (0, 0, 0), SERIES)


def an_array_of_scalars(p, scan):
    def step(x, _):
        return x + 0.1 * np.array([x[1], -p[0] * np.sin(x[0])]), None

    return scan(step, np.array([1.0, 0.0]), length=LENGTH)[0][0]


NATIVE = [scalar, nested_trees, varying_items, a_counter_and_a_clock, indices, states_that_swap]
NATIVE += [a_state_that_grows_once, two_names_for_one_state, a_scan_in_a_scan, a_matrix_solve]
NATIVE += [a_gradient_in_the_step, a_stopped_gradient, complex_numbers, writes]
NATIVE += [a_flag_that_starts_as_pythons, an_array_of_scalars, lags_that_start_as_integers]
NATIVE += [an_unselected_nan, missing_data]
OTHERS = [unselected_outputs, a_sort, a_users_primitive, a_branch]
OTHERS += [a_state_that_keeps_growing, a_state_changed_in_place]


def flat(program, scan, p):
    leaves = [x for x in flatten(program(p, scan))[0] if x is not None]
    return np.concatenate([np.ravel(x) * 1.0 for x in leaves])


def loss(program, scan, p):
    return np.sum(np.sin(flat(program, scan, p)))


def with_backward(f):
    def gradient(p):
        f(leaf := ag.Tensor(p)).backward()
        return leaf.grad

    return gradient


def mapped(f):
    return lambda p: ag.vmap(f)(p * np.linspace(1, 1.2, 5)[:, None])


TRANSFORMS = {
    "grad": (loss, ag.grad),
    "backward": (loss, with_backward),
    "jacobian": (flat, ag.jacobian),
    "jvp": (flat, lambda f: lambda p: ag.jvp(f, (p,), (POINT,))[1]),
    "hessian": (loss, ag.hessian),
    "vmap": (flat, mapped),
    "vmap of grad": (loss, lambda f: mapped(ag.grad(f))),
    "sparse": (flat, lambda f: lambda p: ag.jacobian(f, sparse=True)(p).toarray()),
    "checkpoint": (loss, lambda f: ag.grad(ag.checkpoint(f))),
}
every_program = pytest.mark.parametrize("program", NATIVE + OTHERS, ids=lambda f: f.__name__)


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


@every_program
def test_plain_numbers_give_the_loops_results_and_types(program):
    (found, structure), (expected, theirs) = (flatten(program(POINT, f)) for f in (ag.scan, loop))
    assert structure == theirs and [*map(type, found)] == [*map(type, expected)]
    for x, y in zip(found, expected, strict=True):
        if y is not None:
            assert_allclose(x, y, 1e-12, 1e-14, strict=True)


@every_program
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_gives_what_it_gives_for_the_loop(program, name):
    function, transform = TRANSFORMS[name]
    if program is writes and name == "backward":
        pytest.skip("Only in a transform does anp.zeros take nodes.")
    found, expected = (transform(partial(function, program, f))(POINT) for f in (ag.scan, loop))
    assert_allclose(found, expected, 1e-9, 1e-11)


@every_program
@pytest.mark.parametrize("name", ["grad", "jacobian", "hessian"])
def test_compiled(program, name):
    function, transform = TRANSFORMS[name]
    compiled = ag.compile(transform(partial(function, program, ag.scan)))
    text = compiled.explain(POINT)
    assert "uncompiled" not in text
    if program in NATIVE and HAS_FAST:
        assert is_one_native_call(text) and "(kernel" in text
    expected = transform(partial(function, program, loop))(1.1 * POINT)
    assert_allclose(compiled(1.1 * POINT), expected, 1e-9, 1e-11)


@pytest.mark.parametrize("program", [an_unselected_nan, missing_data])
def test_a_nan_that_an_iteration_hides_does_not_unroll_the_loop(program, monkeypatch):
    monkeypatch.delattr(operation, "_rebuild")
    monkeypatch.setattr(operation._library_scan, "rebuild", None)
    assert np.isfinite(ag.compile(ag.grad(partial(loss, program, ag.scan)))(POINT)).all()


def test_a_million_steps_against_the_closed_form():
    def decay(rate):
        return ag.scan(lambda y, _: (y - 1e-6 * rate * y, None), 1.0, length=10**6)[0]

    assert_allclose(ag.grad(decay)(2.0), -((1 - 2e-6) ** (10**6 - 1)), 1e-9)


@needs_fast
def test_memory_grows_only_with_the_states_that_are_saved():
    def peak(f, length):
        def last(p):
            step = lambda s, _: ((np.sin(np.cos(s[0]) * p) * p, s[1] + s[0]), None)  # noqa: E731
            return np.sum(ag.scan(step, (p, p), length=length)[0][1])

        tracemalloc.start()
        f(last)(np.ones(100))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size / (800 * length)

    peak(ag.grad, 50)
    assert peak(lambda f: f, 20_000) < 0.2 and peak(ag.grad, 20_000) < 2.5


def test_a_branch_that_a_later_call_takes():
    def f(scan, p):
        return scan(lambda x, _: (x * p if x < 10 else x - 5, None), 1.0, length=50)[0]

    compiled = ag.compile(ag.value_and_grad(partial(f, ag.scan)))
    for p in (1.01, 1.02, 1.2, 1.01):
        assert_allclose(compiled(p), ag.value_and_grad(partial(f, loop))(p))


def test_a_branch_is_checked_even_if_the_slope_needs_no_state():
    def f(x):
        return ag.scan(lambda x, _: (x + 1 if x < 100 else 0.5 * x, None), x, length=50)[0]

    compiled = ag.compile(ag.grad(f))
    assert [compiled(0.0), compiled(1.0), compiled(60.0)] == [1, 1, 0.5]


@needs_fast
def test_a_step_captures_a_large_array_of_the_trace_around_it():
    def f(scan, x):
        rates = np.tanh(x)
        return scan(lambda y, u: (y * rates + u, None), x, SERIES)[0]

    compiled, x = ag.compile(partial(f, ag.scan)), RNG.normal(size=20_000)
    assert is_one_native_call(compiled.explain(x))
    assert_allclose(compiled(-x), f(loop, -x))


def test_a_users_rule_is_read_again_at_each_call():
    slope = [2.0]
    scaled = ag.primitive(lambda x: slope[0] * x, lambda g, out, x: slope[0] * g)
    gradient = ag.grad(lambda x: ag.scan(lambda y, _: (scaled(y), None), x, length=40)[0])
    for slope[0] in (2.0, 0.5):
        assert gradient(1.0) == slope[0] ** 40


def test_a_users_rule_runs_in_every_iteration_on_plain_numbers():
    seen = []
    sine = ag.primitive(math.sin, lambda g, out, x: seen.append(x) or g * math.cos(x))
    slope = ag.grad(lambda p: np.sum(ag.scan(lambda s, u: (s, sine(p * u)), 0.0, SERIES)[1]))(0.5)
    assert_allclose(slope, np.sum(SERIES * np.cos(0.5 * SERIES)))
    assert_allclose(sorted(seen), sorted(0.5 * SERIES))


def test_a_state_that_becomes_a_node():
    w = ag.Value(0.5)
    step = lambda x, _: (x * w if isinstance(x, float) else x + 1, None)  # noqa: E731
    ag.scan(step, 3.0, length=LENGTH)[0].backward()
    assert w.grad == 3


def test_side_effects_happen_in_every_iteration(capsys):
    seen, rng = [], np.random.default_rng(0)
    ag.scan(lambda x, u: (x, seen.append(u)), 0.0, SERIES)
    ag.scan(lambda x, u: (x, print("turn")), 0.0, SERIES)
    draws = ag.scan(lambda x, u: (x, rng.random()), 0.0, SERIES)[1]
    assert seen == list(SERIES) and capsys.readouterr().out == "turn\n" * LENGTH
    assert_array_equal(draws, np.random.default_rng(0).random(LENGTH))


def test_a_late_turn_raises_what_the_loop_raises():
    with pytest.raises(IndexError):
        ag.scan(lambda x, i: (x + POINT[i], None), 0.0, np.arange(LENGTH) // 10)
    with pytest.raises(np.linalg.LinAlgError):
        ag.scan(lambda x, i: (x + np.linalg.inv(np.eye(2) * i), None), np.eye(2), range(-40, 1))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        ag.scan(lambda x, u: (x + np.log(u), None), 0.0, np.linspace(1, -0.1, 50))
    with pytest.raises(ZeroDivisionError):
        ag.scan(lambda s, _: ((s[0] - 1.0, 1 / s[0]), None), (40.0, 0.0), length=50)


def test_integers_stay_exact():
    assert ag.scan(lambda n, _: (3 * n + 1, None), 1, length=100)[0] == (3**101 - 1) // 2


@pytest.mark.parametrize(
    "output", [lambda n: (n * 10**3) ** 4, lambda n: n * 10**9 * n * 10**9, lambda n: 2 ** (9 - n)]
)
def test_integers_inside_an_iteration_are_pythons(output):
    outputs = ag.scan(lambda n, _: (n + 1, output(n) * 1.0), 1, length=100)[1]
    assert_allclose(outputs, [float(output(n)) for n in range(1, 101)], 1e-15)
    with pytest.raises(ZeroDivisionError):
        ag.scan(lambda n, _: (n - 1, 100 // n), 40, length=50)


def test_a_number_that_becomes_numpys_widens_float32():
    for first, one in ((0, np.int64(1)), (0.0, np.float64(1))):
        outputs = ag.scan(lambda s, u, one=one: (s + one, u * s), first, SERIES.astype("f"))[1]
        assert_allclose(outputs, SERIES.astype("f") * np.arange(LENGTH), 1e-15, strict=True)


@pytest.mark.parametrize("form", [list, iter, lambda table: zip(*table.T, strict=True)])
def test_a_list_has_one_item_for_each_iteration(form):
    total, _ = ag.scan(lambda x, row: (x + row[0] * row[1], None), 0.0, form(TABLE))
    assert_allclose(total, TABLE[:, 0] @ TABLE[:, 1])
    records = [{"row": row} for row in TABLE]
    assert_array_equal(ag.scan(lambda x, record: (x, record["row"]), 0.0, records)[1], TABLE)


def test_float32_stays_float32():
    def f(p, scan):
        return scan(lambda x, u: (np.tanh(x * p + u), x), np.zeros(20, "f"), SERIES.astype("f"))[1]

    p = np.linspace(0, 1, 20, dtype="f")
    for transform in (lambda g: g, ag.jacobian):
        found, expected = (transform(partial(f, scan=scan))(p) for scan in (ag.scan, loop))
        assert_allclose(found, expected, 1e-4, 1e-6, strict=True)


@pytest.mark.parametrize("form", [list, tuple, pd.Series, lambda x: [*map(ag.Value, x)]])
def test_items_as_people_hold_them(form):
    total, _ = ag.scan(lambda x, u: (x + u, None), 0.0, form(SERIES.tolist()))
    assert_allclose(
        getattr(total, "data", total) if type(total) is ag.Value else total, SERIES.sum()
    )


def test_no_iterations():
    assert ag.scan(lambda x, u: (x + u, x), 2.0, []) == (2.0, None)


@pytest.mark.parametrize("items", [None, 3.0, (SERIES, SERIES[1:]), {}])
def test_items_with_no_one_length_are_refused(items):
    with pytest.raises(ValueError, match="length=n"):
        ag.scan(lambda x, u: (x, None), 0.0, items)


def test_a_step_must_return_a_pair():
    with pytest.raises(TypeError, match="return state, None"):
        ag.scan(lambda x, u: x + u, np.zeros(2), SERIES)


def test_outputs_of_other_shapes_are_refused():
    with pytest.raises(ValueError, match="scan stacks the iterations' results"):
        ag.scan(lambda x, n: (x, np.zeros(n)), 0.0, [1, 2])


def test_results_share_no_memory():
    state, outputs = ag.scan(lambda s, u: ((s[0], s[0]), u), (POINT, POINT), TABLE)
    arrays = [*state, outputs, POINT, TABLE]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_threads_share_nothing():
    f, ready = ag.grad(partial(loss, varying_items, ag.scan)), threading.Barrier(4)
    points = RNG.normal(size=(4, 3))
    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(lambda p: (ready.wait(), [f(p) for _ in range(5)])[1], points)]
    assert_allclose(found, [[ag.grad(partial(loss, varying_items, loop))(p)] * 5 for p in points])


def test_it_runs_without_the_fast_extra(monkeypatch):
    monkeypatch.setattr(
        executable, "_failure_of", lambda load: ModuleNotFoundError(name="llvmlite")
    )

    def f(scan, p):
        return np.sum(scan(lambda x, u: (np.arctan(x * p) - u, x), p, TABLE)[1])

    with warnings.catch_warnings(action="ignore"):
        compiled = ag.compile(ag.grad(partial(f, ag.scan)))
        assert "kernel" not in compiled.explain(POINT)
    assert_allclose(compiled(-POINT), ag.grad(partial(f, loop))(-POINT))


def test_a_trace_that_is_too_long_names_scan(monkeypatch):
    monkeypatch.setattr(tracer, "MAX_OPERATIONS", 50)
    with pytest.warns(RuntimeWarning, match="ag.scan"):
        ag.compile(partial(flat, scalar, loop))(POINT)
