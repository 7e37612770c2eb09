import gc
import tracemalloc
import weakref

import numpy as np
from numpy.testing import assert_array_equal

import autograd_lite as ag


def test_a_chain_of_two_million_nodes_builds_differentiates_and_frees():
    y = a = ag.Value(1.0)
    first = y = y + a
    for _ in range(2_000_000):
        y = y + a
    y.backward()
    assert a.grad == 2_000_002
    watcher = weakref.ref(first)
    del y, first
    assert watcher() is None


def test_a_deep_tensor_chain_has_second_derivatives():
    def f(x):
        for _ in range(5000):
            x = -x
        return np.sum(x**2)

    assert_array_equal(ag.hessian(f)(np.ones(2)), 2 * np.eye(2))


def test_graphs_have_no_reference_cycles():
    gc.disable()
    try:
        t = ag.Tensor([1.0, 2.0])
        middle = np.tanh(t)
        y = ag.grad(lambda x: np.sum(x * middle) ** 2)(t)[0] * middle[1]
        y.backward()
        watcher = weakref.ref(middle)
        middle = y = None
        assert watcher() is None
    finally:
        gc.enable()


def test_a_scalar_node_takes_at_most_330_bytes():
    y = a = ag.Value(0.5)
    tracemalloc.start()
    for _ in range(5000):
        y = (y * a / a + a).tanh()
    y.backward()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held / 20_000 <= 330


def test_a_loop_over_elements_allocates_one_gradient():
    x = ag.Tensor(np.arange(5000.0))
    y = sum(x[i] * x[i] for i in range(len(x)))
    y.backward()
    assert_array_equal(x.grad, 2 * np.arange(5000))
