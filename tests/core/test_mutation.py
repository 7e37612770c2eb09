"""Changing data after the forward pass gives the gradient of what ran, or an error."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag


@pytest.mark.parametrize("size", [3, 5000])
def test_data_constants_and_indices_can_change(size):
    t, constant = ag.Tensor(np.full(size, 2.0)), np.full(size, 3.0)
    index, mask = np.array([0, 0]), np.arange(size) == 1
    held = t.data
    square = t * t
    grown = np.exp(t)
    y = np.sum(square * constant + grown) + t[index].sum() + np.where(mask, t, 0.0).sum()
    y = y + np.sum(t[1:] ** 2) + np.sum(t.reshape(-1, 1) ** 2)
    held[:] = 7
    t.data -= 1
    grown.data[:] = 0
    constant[:], index[:], mask[:] = 0, 2, False
    y.backward()
    assert_allclose(t.grad[:3], 12 + np.exp(2) + 4 + np.array([2, 1 + 4, 4]))


def test_a_buffer_reused_in_a_loop_counts_as_it_was_each_time():
    t, buffer, total = ag.Tensor(np.ones(5000)), np.empty(5000), 0
    for fill in (1.0, 10.0, 100.0):
        buffer[:] = fill
        total = total + t @ buffer
    total.backward()
    assert_array_equal(t.grad, 111)


def test_a_read_only_view_of_a_writable_array_is_not_trusted():
    base = np.ones(5000)
    view = base[:]
    view.flags.writeable = False
    t = ag.Tensor(np.ones(5000))
    y = t @ view
    base[:] = 5
    y.backward()
    assert_array_equal(t.grad, 1)


def test_values_keep_the_slopes_they_ran_with():
    a = ag.Value(3.0)
    y = a * a + np.hypot(a, 4.0) + a**a
    a.data = 100.0
    y.backward()
    assert a.grad == pytest.approx(6 + 0.6 + 27 * (1 + np.log(3)))


def test_a_late_pullback_uses_the_old_tensor_and_refuses_a_changed_value():
    t, a = ag.Tensor([2.0]), ag.Value(2.0)
    _, by_tensor = ag.vjp(lambda x: x * t, np.ones(1))
    _, by_value = ag.vjp(lambda x: x * a, 1.0)
    t.data += 1
    a.data += 1
    assert by_tensor(np.ones(1))[0].item() == 2
    with pytest.raises(RuntimeError, match="assigned after multiply"):
        by_value(1.0)


def test_the_callers_arrays_are_never_written():
    x, seed = np.ones(3), np.ones(3)
    t = ag.Tensor(x)
    t.data += 1
    (t + 0).backward(seed)
    t.grad *= 5
    ag.grad(np.sum)(x)[:] = 9
    assert_array_equal([x, seed], 1)


def test_a_loop_over_one_large_matrix_holds_one_copy():
    matrix, x = np.eye(300), ag.Tensor(np.ones(300))
    tracemalloc.start()
    for _ in range(100):
        x = matrix.T @ x
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * matrix.nbytes


def test_a_read_only_array_may_still_change():
    thawed, aliased = np.ones(5000), np.ones(5000)
    older_view = aliased[:]
    thawed.flags.writeable = aliased.flags.writeable = False
    t = ag.Tensor(np.ones(5000))
    y = t @ thawed + t @ aliased
    thawed.flags.writeable = True
    thawed[:] = older_view[:] = 5
    y.backward()
    assert_array_equal(t.grad, 2)
