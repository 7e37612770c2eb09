import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def this_line():
    return f"test_modes.py:{inspect.currentframe().f_back.f_lineno}"


def test_no_grad_and_stop_gradient_cut_the_graph():
    a, t = ag.Value(2.0), ag.Tensor([3.0])
    with ag.no_grad():
        cut = [a * a, a + 1, a.tanh(), a**2, np.sum(t * a)]
    assert all(node.op is None and node.parents == () for node in cut)
    (a * cut[0] + np.sum(t * ag.stop_gradient(t))).backward()
    assert (a.grad, t.grad[0]) == (4, 3)


def test_a_mode_belongs_to_one_thread():
    a = ag.Value(2.0)
    with ag.no_grad(), ag.scope("mine"), ThreadPoolExecutor(1) as pool:
        y = pool.submit(lambda: a * a).result()
    assert (y.op, y.scope) == ("multiply", ())


def test_threads_that_share_a_leaf_lose_nothing():
    a, barrier = ag.Value(1.0), threading.Barrier(4)

    def work(_):
        barrier.wait()
        for _ in range(20):
            sum(a * a for _ in range(500)).backward()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert a.grad == 4 * 20 * 1000


def test_a_mode_ends_with_its_block_even_after_an_error():
    with pytest.raises(KeyError), ag.no_grad():
        raise KeyError
    assert (ag.Value(1.0) * 2).op == "multiply"


@pytest.mark.parametrize("x", [ag.Value(-1.0), ag.Tensor([1.0, -1.0])])
def test_detect_nan_names_the_forward_operation_and_line(x):
    with pytest.raises(FloatingPointError, match="sqrt gave NaN in the forward") as error:  # noqa: SIM117
        with ag.detect_nan():
            _ = (line := this_line()), np.sqrt(x + 0)
    assert line in str(error.value)


def test_detect_nan_names_the_backward_operation_and_line():
    a = ag.Value(0.0)
    a.grad = 5.0
    with ag.detect_nan():
        root, line = a.sqrt(), this_line()
        with pytest.raises(FloatingPointError, match="sqrt gave NaN in the backward") as error:
            (root * root).backward()
        with pytest.raises(FloatingPointError, match="opposite signs"):
            ag.grad(lambda x: np.sqrt(x) - np.sqrt(x))(0.0)
    assert line in str(error.value) and a.grad == 5.0


def test_detect_nan_passes_over_what_was_not_selected():
    with ag.detect_nan():
        slope = ag.grad(lambda x: np.where(x > 0, np.sqrt(x), 0).sum())(np.array([0.0, 4.0]))
        matrix = ag.jacobian(np.sqrt)(np.array([0.0, 4.0]))
    assert_array_equal(slope, [0, 0.25])
    assert_array_equal(matrix, [[np.inf, 0], [0, 0.25]])
