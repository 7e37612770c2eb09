"""`compile(f)` gives what `f` gives."""

import copy
import dataclasses
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from tests.compiler.spying import runs_compiled

SCALE = 2.0


def test_it_traces_once_per_signature():
    f = ag.compile(lambda x, n=1, how="": x * n if how else x + n)
    calls = [(1.0,), (2.0,), (np.float64(3),), (np.ones(2),), (np.zeros(2),), (np.ones(3),)]
    calls += [(np.ones(3, int),), (1.0, 2), (1.0, 3), (1.0, np.int64(4)), (1.0, np.int64(5))]
    assert [i for i, args in enumerate(calls) if runs_compiled(f, *args)] == [1, 4, 10]
    for args in calls:
        assert_array_equal(f(*args), args[0] + (args[1:] or [1])[0])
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
    f = ag.compile(ag.grad(lambda x: x**2 if x > 0 else -3 * x))
    assert [runs_compiled(f, x) for x in (1.0, -1.0, 2.0, -2.0)] == [False, False, True, True]
    assert [f(x) for x in (1.0, -1.0, 2.0, -2.0)] == [2, -3, 4, -3]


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
    with pytest.warns(RuntimeWarning, match="strings or functions keep changing"):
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


def test_lines_that_cannot_be_repeated_are_named_and_happen_once():
    a = ag.Value(1.0)
    for f in (
        lambda x: x * a.item(),
        lambda x: x * a.grad,
        lambda x: x * copy.deepcopy(a),
        lambda x: (x * a).backward(),
        lambda x: setattr(a, "data", a.data + 4),
    ):
        with pytest.warns(RuntimeWarning, match=f"contract.py:{f.__code__.co_firstlineno} cannot"):
            ag.compile(f)(1.0)
    assert (a.data, a.grad) == (5, 1)


def test_objects_that_could_hide_numbers_run_uncompiled():
    box = dataclasses.make_dataclass("Box", ["x"])
    with pytest.warns(RuntimeWarning, match="given a Box"):
        assert ag.compile(lambda b: b.x)(box(1.0)) == 1
    with pytest.warns(RuntimeWarning, match="returns a Box"):
        assert ag.compile(lambda x: box(x))(1.0) == box(1.0)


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


def test_a_primitive_whose_shape_changes_is_followed():
    positives = ag.primitive(lambda x: x[x > 0], None, name="positives")
    f = ag.compile(lambda x: positives(x).mean())
    assert f(np.array([1.0, 3.0])) == 2
    assert f(np.array([1.0, -3.0])) == 1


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


def test_narrow_integers_promote_and_wrap_as_numpys_do():
    widened, total = ag.compile(lambda x: x * x.sum()), ag.compile(lambda x: x[0] + x[1])
    assert widened(np.uint8([100, 2])).tolist() == [10200, 204]
    assert runs_compiled(widened, np.uint8([3, 2])) and total(np.uint8([100, 2])) == 102
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert total(np.uint8([200, 100])) == 44
