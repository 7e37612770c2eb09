"""`compile(f)` gives what a pure `f` gives, or raises."""

import dataclasses
import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag

SCALE = 2.0


def counted(f):
    """A compiled `f`, and a list that grows each time that `f` itself runs."""
    runs = []

    def spy(*args, **options):
        runs.append(None)
        return f(*args, **options)

    return ag.compile(spy), runs


def test_it_traces_once_per_signature():
    f, runs = counted(lambda x, n=1, how="": x * n if how else x + n)
    calls = [(1.0,), (2.0,), (np.float64(3),), (np.ones(2),), (np.zeros(2),), (np.ones(3),)]
    calls += [(np.ones(3, int),), (1.0, 2), (1.0, 3), (1.0, np.int64(4)), (1.0, np.int64(5))]
    for args in calls:
        assert_array_equal(f(*args), args[0] + (args[1:] or [1])[0])
    assert len(runs) == 7
    assert f(2.0, n=3, how="times") == 6


def test_results_keep_their_structure_and_types():
    f = ag.compile(lambda x: {"a": (x.sum(), x * x.sum()), "b": [x[0] > 0, x.argmax(), None, "s"]})
    for _ in range(2):
        out = f(np.array([1, 2], np.float32))
        assert out["b"] == [True, 1, None, "s"] and type(out["b"][0]) is bool
        assert type(out["a"][0]) is float and out["a"][1].dtype == np.float32


def test_results_share_no_memory():
    constant = np.ones(2)
    f = ag.compile(lambda x: (x, x[:1], y := x * 2, y, y.T, y[:1], constant, x * 1))
    x = np.ones(2)
    arrays = [x, constant, *f(x), *f(x)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_a_branch_is_checked_at_each_call():
    f, runs = counted(ag.grad(lambda x: x**2 if x > 0 else -3 * x))
    assert [f(x) for x in (1.0, -1.0, 2.0, -2.0)] == [2, -3, 4, -3] and len(runs) == 2


def test_a_branch_guards_the_code_behind_it():
    f = ag.compile(lambda x, i: x[i] if i < len(x) else -1.0)
    assert [f(np.array([5.0, 6.0]), np.int64(i)) for i in (1, 7, 0)] == [6, -1, 5]


def test_masks_and_indices_are_inputs():
    table = np.arange(10.0)
    f = ag.compile(lambda x, i: x[x > 0].mean() + x[i].sum() + table[i].sum() + table[i[0]])
    assert f(np.array([1.0, -2.0, 3.0]), np.array([0, 1])) == 2 - 1 + 1 + 0
    assert f(np.array([-1.0, 2.0, 4.0]), np.array([0, 1])) == 3 + 1 + 1 + 0
    assert f(np.array([1.0, 2.0, 3.0]), np.array([2, 2])) == 2 + 6 + 4 + 2


def test_traced_booleans_count_as_pythons_do():
    f = ag.compile(lambda x, y: ((x > 0) + (y > 0), (x > 0) - (y > 0), sum(v > 0 for v in (x, y))))
    assert [f(1.0, 1.0), f(-1.0, 1.0)] == [(2, 0, 2), (1, -1, 1)]


def test_a_branch_that_keeps_changing_warns_and_runs_uncompiled():
    def halvings(x):
        count = 0
        while x > 1:
            x, count = x / 2, count + 1
        return count

    f, line = ag.compile(halvings), halvings.__code__.co_firstlineno + 2
    with pytest.warns(RuntimeWarning, match=f"test_contract.py:{line} keeps changing") as caught:
        assert [f(2.0**n) for n in range(30)] == list(range(30))
    assert len(caught) == 1


def test_the_cache_is_bounded_and_says_so():
    f = ag.compile(lambda x, n: x + n)
    with pytest.warns(RuntimeWarning, match="integers or strings keep changing"):
        for n in range(100):
            assert f(1.0, n) == n + 1 and len(f._programs) <= 64


def test_rebinding_traces_again(monkeypatch):
    offset = np.zeros(2)

    def helper(x):
        return x * SCALE

    f = ag.compile(ag.value_and_grad(lambda x: np.sum(helper(x) + offset)))
    assert f(1.0) == (4, 4)
    offset = np.ones(2)
    assert f(1.0) == (6, 4)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(1.0) == (8, 6)


def test_a_scratch_buffer_counts_as_it_was_at_each_use():
    def f(x):
        buffer = np.ones(5000)
        x = x + buffer
        buffer *= 10
        return x + buffer

    assert_array_equal(ag.compile(f)(np.zeros(5000)), 11)


def test_lines_that_cannot_be_repeated_are_named():
    a, rng = ag.Value(1.0), np.random.default_rng(0)
    for f in (
        lambda x: x * x.data,
        lambda x: x * a.item(),
        lambda x: x * a.grad,
        lambda x: (x * a).backward(),
        lambda x: setattr(a, "data", 5.0),
        lambda x: x * random.random(),
        lambda x: x * random.gauss(0, 1),
        lambda x: x * np.random.normal(),
        lambda x: x * rng.normal(),
    ):
        with pytest.raises(RuntimeError, match=f"test_contract.py:{f.__code__.co_firstlineno} can"):
            ag.compile(f)(1.0)
    assert (a.data, a.grad) == (1, 0)


def test_objects_that_could_hide_numbers_are_refused():
    box = dataclasses.make_dataclass("Box", ["x"])
    with pytest.raises(TypeError, match="Pass its fields"):
        ag.compile(lambda b: b.x)(box(1.0))
    with pytest.raises(TypeError, match="Return its fields"):
        ag.compile(box)(1.0)


def test_threads_share_one_compiled_function():
    f = ag.compile(ag.grad(lambda x: sum((x * k).sin() for k in range(200)) * (1 if x > 0 else 2)))
    k = np.arange(200)

    def check(x):
        np.random.normal()  # another thread's draw is not the compiled function's
        assert_allclose(f(x), np.sum(k * np.cos(k * x)) * (1 if x > 0 else 2))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, np.linspace(-1, 1, 200)))


def test_explain_shows_the_simplified_program():
    text = ag.compile(lambda x: (np.cos(x), np.tanh(x) + np.tanh(x))[1] * 1).explain(np.ones(2))
    assert text.count("tanh") == 1 and "cos" not in text and "*" not in text


def test_a_users_text_never_becomes_code():
    name = "x'); raise SystemExit #\n"
    double = ag.primitive(lambda x, tag: 2 * x, lambda g, out, x, tag: 2 * g, None, name=name)
    assert ag.compile(ag.value_and_grad(lambda x: double(x, name)))(1.0) == (2, 2)


def test_a_primitive_whose_shape_changes_is_refused():
    positives = ag.primitive(lambda x: x[x > 0], None, name="positives")
    f = ag.compile(lambda x: positives(x).mean())
    assert f(np.array([1.0, 3.0])) == 2
    with pytest.raises(ValueError, match="positives gave the shape"):
        f(np.array([1.0, -3.0]))


def test_it_behaves_as_a_function():
    class Model:
        @ag.compile
        def loss(self, x):
            """Docs."""
            return x * 2

    assert Model().loss(1.0) == 2 and Model.loss.__doc__ == "Docs."
    assert list(inspect.signature(Model.loss).parameters) == ["self", "x"]
    assert pickle.loads(pickle.dumps(ag.compile(np.exp)))(0.0) == 1
    assert ag.compile(lambda x: Model().loss(x) + 1)(1.0) == 3


def test_detect_nan_sees_inside():
    f = ag.compile(ag.grad(lambda x: x.log()))
    f(1.0)
    with pytest.raises(FloatingPointError, match="log gave NaN"), ag.detect_nan():
        f(-1.0)


def test_arithmetic_that_would_stay_too_narrow_is_refused():
    image = np.uint8([100, 2])
    with pytest.raises(TypeError, match="astype"):
        ag.compile(lambda x: x * x.sum())(image)
    assert ag.compile(lambda x: x.astype(int) * x.sum())(image).tolist() == [10200, 204]
