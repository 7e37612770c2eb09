import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag


def test_nothing_inside_is_stored():
    watchers = []

    @ag.checkpoint
    def block(x):
        inner = np.sin(x)
        watchers.append(weakref.ref(inner))
        return inner * inner

    t = ag.Tensor([0.5, 1.0])
    y = block(t)
    assert watchers[0]() is None
    y.sum().backward()
    assert_allclose(t.grad, np.sin([1.0, 2.0]))


def test_captured_nodes_and_several_results():
    w, a = ag.Tensor([2.0, 3.0]), ag.Value(5.0)
    block = ag.checkpoint(lambda x, power: {"v": (w * x * a) ** power, "s": x, "n": power})
    out = block(a, power=2)
    (out["v"].sum() + out["s"]).backward()
    assert (out["n"], a.grad, list(w.grad)) == (2, 13 * 4 * 125 + 1, [2500, 3750])


def test_nested_to_any_order_and_compiled():
    def f(x):
        return ag.checkpoint(lambda y: ag.checkpoint(np.exp)(y * x))(x).sum()

    x = np.array([0.5, 1.0])
    for hessian in (ag.hessian(f), ag.compile(ag.hessian(f))):
        assert_allclose(hessian(x), np.diag((2 + 4 * x**2) * np.exp(x**2)))


def test_arguments_may_change_but_captured_data_may_not():
    t, given, captured = ag.Tensor([2.0]), np.array([3.0]), np.array([1.0])
    y = ag.checkpoint(lambda x, c: np.sum(x * x * c * captured))(t, given)
    t.data += 1
    given += 1
    y.backward()
    assert t.grad[0] == 12
    captured += 1
    with pytest.raises(RuntimeError, match="ran differently"):
        y.backward()
