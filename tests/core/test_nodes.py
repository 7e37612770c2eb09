import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite import Tensor, Value


def test_a_node_can_be_inspected():
    a, b = Value(2, label="a"), Value(5.0)
    y = b - a
    assert (y.op, y.label, y.shape, y.item(), f"{y:.3f}") == ("subtract", "", (), 3.0, "3.000")
    assert y.parents[0] is b and y.parents[1] is a
    assert (a.op, a.parents, a.label, type(a.data), type(a.grad)) == (None, (), "a", float, float)


def test_results_without_axes_are_values():
    t = Tensor([[1, 2], [3, 4]])
    for node in (t.sum(), t[0, 1], t[0] @ t[1], t[:1, :1].reshape(()), Tensor(3.0)):
        assert type(node) is Value and type(node.data) is float


def test_backward_adds_into_leaves_and_overwrites_the_rest():
    a, t = Value(0.1), Tensor([0.3, 0.7])
    for build in (lambda: a * a * 3, lambda: (t * a).sum() * a):
        a.zero_grad()
        middle = build()
        y = middle.tanh()
        y.backward()
        once = a.grad, middle.grad
        y.backward()
        assert (a.grad, middle.grad, y.grad) == (2 * once[0], once[1], 1.0)


def test_backward_on_a_leaf_adds_one():
    a = Value(3.0)
    a.backward()
    a.backward()
    assert a.grad == 2.0


def test_backward_of_a_tensor_takes_weights():
    t = Tensor([1.0, 2.0])
    y = t * t
    with pytest.raises(ValueError, match="pass `gradient`"):
        y.backward()
    with pytest.raises(ValueError, match=r"shape \(2,\), but got \(3,\)"):
        y.backward([1, 2, 3])
    y.backward([1, 10])
    assert_array_equal(t.grad, [2, 40])


def test_a_failed_backward_changes_no_grad():
    broken = ag.primitive(np.sin, lambda g, out, x: 1 / 0)
    a, b = Value(1.0), Value(2.0)
    a.grad = 7.0
    middle = a * 3
    with pytest.raises(ZeroDivisionError):
        (broken(b) + middle).backward()
    assert (a.grad, b.grad, middle.grad) == (7.0, 0.0, 0.0)


def test_a_failed_backward_keeps_the_grads_of_an_earlier_one():
    broken = ag.primitive(np.sin, lambda g, out, x: 1 / 0)
    a = Value(1.0)
    middle = a * 3
    (middle * 5).backward()
    for root in (broken(a) + middle, middle + broken(a)):
        with pytest.raises(ZeroDivisionError):
            root.backward()
        assert (a.grad, middle.grad, root.grad) == (15.0, 5.0, 0.0)


def test_gradients_share_no_memory():
    a, b = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
    (a + b).sum().backward()
    a.grad[0] = 99
    assert_array_equal(b.grad, [1, 1])


def test_float32_stays_float32():
    t, v = Tensor(np.ones(3, np.float32)), Value(2.0)
    y = np.tanh(t * v) / t.sum() + 1.0
    np.sum(y * np.ones(3)).backward()
    assert y.dtype == t.grad.dtype == np.float32
    t.data = [1, 2, 3]
    assert t.data.dtype == np.float32


def test_comparisons_are_plain_and_hashing_is_by_identity():
    a, b, t = Value(1.0), Value(1.0), Tensor([1.0, 2.0])
    assert (a == b) is True and (a < 0.5) is False and (a != b) is False and (a < 2) is True
    assert len({a, b}) == 2 and a != None and not Value(0.0)  # noqa: E711
    assert_array_equal(t > a, [False, True])
    assert_array_equal(np.array([1, 3]) != t, [False, True])


def _assign_item(v, t):
    np.zeros(2)[0] = v


def _add_in_place(v, t):
    array = np.zeros(2)
    array += t


def _write_into(v, t):
    t[0] = v


@pytest.mark.parametrize(
    ("leave", "remedy"),
    [
        (lambda v, t: float(v), r"v\.data"),
        (lambda v, t: int(v), r"v\.data"),
        (lambda v, t: math.exp(v), r"np\.exp"),
        (lambda v, t: np.asarray(t), r"t\.data"),
        (lambda v, t: np.array([t, t]), r"np\.stack"),
        (lambda v, t: np.array([v], dtype=float), r"np\.stack"),
        (lambda v, t: complex(1j * v), r"z\.real"),
        (lambda v, t: np.setdiff1d(t, t), r"ag\.primitive"),
        (lambda v, t: np.exp(t, where=True), r"np\.where"),
        (lambda v, t: Value(v), r"\.data"),
        (lambda v, t: Tensor([v, v]), r"np\.stack"),
        (_assign_item, r"np\.stack"),
        (_add_in_place, r"array = array \+ node"),
        (_write_into, r"np\.where"),
    ],
)
def test_nothing_drops_a_gradient_silently(leave, remedy):
    with pytest.raises(TypeError, match=remedy):
        leave(Value(1.0), Tensor([1.0, 2.0]))


@pytest.mark.parametrize("bad", ["1.5", 1j, None, np.array(["a"]), np.array([1j])])
def test_only_real_numbers_are_accepted(bad):
    a, t = Value(1.0), Tensor([1.0])
    attempts = [Value, Tensor]
    if not np.iscomplexobj(bad):  # what is computed from nodes may be complex
        attempts += [lambda x: a + x, lambda x: t * x, lambda x: a**x]
    names = ["data"] if bad is None else ["data", "grad"]  # None clears a gradient
    attempts += [lambda x, n=n, s=s: setattr(n, s, x) for n in (a, t) for s in names]
    for attempt in attempts:
        with pytest.raises(TypeError, match="real numbers"):
            attempt(bad)
    assert (a.data, a.grad, t.data[0], t.grad[0]) == (1, 0, 1, 0)


def test_wrong_shapes_and_masked_arrays_are_refused():
    with pytest.raises(TypeError, match=r"ag\.Tensor"):
        Value([1.0, 2.0])
    with pytest.raises(ValueError, match=r"\(2,\), but got \(2, 1\)"):
        Tensor([1.0, 2.0]).data = np.ones((2, 1))
    with pytest.raises(TypeError, match="masked"):
        Tensor(np.ma.array([1.0, 2.0], mask=[0, 1]))


def test_data_as_people_hold_it():
    w = Tensor([1, 2])
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5]})
    total = np.sum(w * frame).sum()  # pandas 2 sums only the columns at first
    (total + np.sum(frame["a"] * w) + np.sum(w * [Fraction(1, 2), True])).backward()
    assert_array_equal(w.grad, [3 + 1 + 0.5, 2 + 2 + 1])


def test_numpys_statistics_of_a_list_of_values():
    a = Value(1.0)
    np.std([a, Value(5.0)]).backward()
    assert a.grad == -0.5 and a.dtype == np.zeros(1, a.dtype).dtype == np.float64


def test_arrays_and_lists_of_values_keep_their_gradients():
    a, b, t = Value(0.5), Value(2.0), Tensor([3.0, 4.0])
    pair = np.array([a, b])
    (np.sum(np.exp(pair)) + np.sum(t * pair) + t @ [a, 1.0] + np.mean([a, b])).backward()
    assert_allclose([a.grad, b.grad], [math.exp(0.5) + 6.5, math.exp(2) + 4.5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (Value.log, 0.0, -np.inf),
        (Value.log, -1.0, np.nan),
        (Value.exp, 1e4, np.inf),
        (Value.sqrt, -1.0, np.nan),
        (Value.sin, np.inf, np.nan),
        (Value.relu, np.nan, np.nan),
        (lambda v: v**0.5, -8.0, np.nan),
        (lambda v: v**2, 1e200, np.inf),
        (lambda v: v**-1, 0.0, np.inf),
        (lambda v: 1 / v, -0.0, -np.inf),
        (lambda v: v / 0, 0.0, np.nan),
    ],
)
def test_domain_errors_follow_ieee(f, x, expected):
    y = f(Value(x))
    y.backward()
    assert_array_equal(y.data, expected)


class Parameter(Value):
    def __init__(self, data, group):
        super().__init__(data)
        self.group = group


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_leaves_copy_and_graphs_refuse_to(clone):
    a, t = Parameter(2.0, "bias"), Tensor([1.0, 2.0], label="t")
    (t * a).sum().backward()
    a2, t2 = clone(a), clone(t)
    t2.data[0] = 5
    (t2 * a2).sum().backward()
    assert (a.grad, a2.grad, a2.group, t2.label, t.data[0]) == (3, 10, "bias", "t", 1)
    with pytest.raises(TypeError, match="Only leaves"):
        clone(a * a)


def test_negating_a_scalar_condition():
    def total(x):
        return sum(np.where(~np.isnan(v), v, 0.0) for v in x)

    assert_array_equal(ag.grad(total)(np.array([1.0, np.nan])), [1, 0])
    with pytest.raises(TypeError, match="logical_not"):
        ag.grad(lambda x: np.where(~(x > 0), 0.0, x * x))(3.0)


@pytest.mark.parametrize("leaf", [Value(1.0), Tensor([1.0, 2.0])])
def test_habits_from_pytorch(leaf):
    np.sum(leaf * 2).backward()
    with ag.no_grad(), pytest.raises(TypeError, match=r"p\.data -= step"):
        leaf -= 0.1 * leaf.grad
    leaf.grad = None
    assert not np.any(leaf.grad)
    with pytest.raises(TypeError, match="label"):
        Tensor([1.0], np.float32)


def test_an_interrupted_scalar_backward_changes_no_grad(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("autograd_lite.core.door.elements", interrupt)
    a = Value(1.0)
    a.grad = 7.0
    with pytest.raises(KeyboardInterrupt):
        (a * a * Tensor([2.0])[0]).backward()
    assert a.grad == 7


@pytest.mark.parametrize("name", ["sum", "mean", "var", "max", "cumsum", "reshape"])
def test_a_method_has_the_name_by_which_pint_finds_its_units(name):
    assert getattr(Tensor([1.0, 2.0]), name).__name__ == name
