"""Writing into arrays, row by row of the manual."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite import testing
from autograd_lite.core.graph import Graph

X = np.array([[1.0, 2.0], [3.0, 4.0]])


def rows_normalised(x):
    m = x * 1.0
    for row in m:
        row /= np.sum(row)
    return np.sum(m**2)


def kicked_by_a_helper(x):
    def kick(velocity, force):
        velocity -= 0.1 * force

    velocity = 2.0 * x
    kick(velocity, x**2)
    return np.sum(velocity**2)


def recurrence(x):
    h = np.zeros(12, like=x)
    for t in range(1, 12):
        h[t] = 0.3 * x[0, 0] * h[t - 1] + x[1, 1]
    tail = h[5:]
    tail /= tail.sum()
    return np.sum(h**2)


def growing_prefix(x):
    h = np.zeros_like(x, shape=9)
    h[0] = x[0, 1]
    for t in range(1, 9):
        h[t] = np.sin(np.mean(h[:t]) * x[1, 0])
    return h @ h


def every_form(x):
    m = np.empty((3, 3), like=x)
    m.fill(x[0, 0])
    np.fill_diagonal(m, x[1, 1] ** 2)
    m[[0, 0], [1, 1]] = x[0]
    np.add.at(m, ([2, 2], [0, 0]), x[1])
    np.matmul(x, x, out=m[1:, 1:])
    np.sum(x, 0, out=m[0, 1:])
    np.sin(m, out=m, where=np.eye(3, dtype=bool))
    m[m > 8] = -x[0, 1]
    m[1].sort()
    m @= m
    return np.sum(m * np.arange(9).reshape(3, 3))


def argument_written(x):
    before = x * x
    x[0] = x[1]
    x **= 2
    return np.sum(before * x)


def insertion_sort(x):
    v = x.ravel()[::-1] * np.array([1, -1, 2, 0.5])
    for i in range(1, 4):
        while i and v[i - 1] > v[i]:
            v[i - 1], v[i] = v[i], v[i - 1]
            i -= 1
    return np.sum(v**2 * np.arange(4))


def through_an_inner_gradient(x):
    def energy(y):
        y[0] *= x[1]
        return np.sum(y**3)

    x[1, 1] = x[0, 0] ** 2
    force = ag.grad(energy)(x)
    force += x
    return np.sum(force * x)


def through_a_checkpoint(x):
    def step(y):
        y += 0.1 * np.sin(y)

    y = x * 1.0
    for _ in range(3):
        (step if type(y) is np.ndarray else ag.checkpoint(step))(y)
    return np.sum(y**2)


def indices_that_vary(x):
    m = x * 1.0
    m[np.argmax(x[0]), 0] = x[1, 1] ** 2
    m[:, np.argsort(x[1])] *= x[0]
    row = m[np.argmin(x[:, 0])]
    row += x[1]
    positive = x > 1.5
    positive[0, 0] = True
    return np.sum(m**2 * positive)


def views_of_one_element(x):
    y = x[0] * x[1]
    first, second = y[..., 0], y[1, ...]
    first *= 3 * second
    number = anp.float64(first)
    number += 1
    y[..., 1] += np.sin(first) * number
    second -= x[..., 1, 1] ** 2
    return np.sum(y**2) * second


def functions_that_return_their_argument(x):
    y = x * x
    same = [y.conj(), np.real_if_close(y), np.diff(y, 0), np.linalg.matrix_power(y, 1)]
    for view in (*same, np.broadcast_arrays(y, x)[0], np.trim_zeros(y[0])):
        view += 0.1 * np.sin(view)
    return np.sum(y**2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "f",
    [
        *(rows_normalised, kicked_by_a_helper, recurrence, growing_prefix, every_form),
        *(argument_written, insertion_sort, through_an_inner_gradient, through_a_checkpoint),
        *(indices_that_vary, views_of_one_element, functions_that_return_their_argument),
    ],
)
def test_a_function_gives_what_it_gives_on_plain_arrays(f):
    fast = ag.compile(ag.value_and_grad(f))
    for x in (X**1.1, X[::-1, ::-1] - 0.3):
        given, value = x.copy(), f(x.copy())
        gradient = testing.finite_difference(lambda x: f(x.copy()))(x)
        for found in (ag.value_and_grad(f)(x), fast(x)):
            assert_allclose(found[0], value, rtol=1e-12)
            assert_allclose(found[1], gradient, rtol=1e-6, atol=1e-7)
        assert_array_equal(x, given)
    testing.check_grads(f, X**1.1, order=3)


def test_a_mask_that_varies_is_no_reason_to_trace_again():
    def f(x):
        h = x * 2
        h[h < 0] = 0
        h[np.argmax(x)] = x[0]
        return h

    fast = ag.compile(f)
    texts = set()
    for x in np.random.default_rng(0).normal(size=(30, 5)):
        assert_array_equal(fast(x), f(x))
        texts.add(fast.explain(x))
    assert len(texts) == 1


def test_a_computed_tensor_can_be_written_anywhere():
    x = ag.Tensor([1.0, 2.0, 3.0])
    h = x * x
    tail, earlier = h[1:], np.sum(h * h)
    assert earlier.parents[0].parents[0] is h
    h[1] = 10 * x[0]
    (earlier + np.sum(tail)).backward()
    assert_array_equal([h.data, x.grad], [[1, 10, 9], [4 + 10, 32, 108 + 6]])
    assert repr(tail) == "Tensor([10.,  9.])" and tail.grad.tolist() == [1, 1]
    assert earlier.parents[0].parents[0].data.tolist() == [1, 4, 9]
    assert "[1, 4, 9]" in repr(ag.viz.steps(earlier))


def test_outside_a_transform_plus_equals_makes_a_new_node_except_in_a_like_array():
    x = ag.Tensor([1.0, 2.0])
    h = kept = x * 1
    h += x
    total = same = np.zeros(2, like=x)
    total += x
    assert (h is kept, kept.data.tolist()) == (False, [1, 2])
    assert (total is same, same.data.tolist()) == (True, [1, 2])


def test_where_numpy_would_refuse_plus_equals_makes_a_new_node():
    def f(x):
        small, read_only = x[0] * 1, np.broadcast_to(x[0], (2, 2))
        small += x
        read_only += x
        return np.sum(small) + np.sum(read_only) + np.sum(x)

    assert ag.value_and_grad(f)(X)[0] == 16 + 16 + 10


def test_a_captured_tensor_is_not_changed_by_plus_equals():
    captured = ag.Tensor([1.0, 2.0]) * 1

    def f(x, total=captured):
        total += x
        return np.sum(total)

    ag.grad(f)(np.ones(2))
    assert_array_equal(captured.data, [1, 2])


def test_a_users_leaf_and_its_views_are_refused():
    W = ag.Tensor(X)
    for target in (W, W[0], W.T, W.reshape(-1)[1:]):
        with pytest.raises(TypeError, match=r"t\.data\[i\] = x"):
            target[0] = 5.0
    W.copy()[0] = W[[0]][0] = 5.0
    assert_array_equal(W.data, X)


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        (2, 1.0, IndexError),
        (([0, 5], 0), 1.0, IndexError),
        ((0, 0, 0), 1.0, IndexError),
        (0.5, 1.0, IndexError),
        (np.ones(3, bool), 1.0, IndexError),
        (0, np.ones(3), ValueError),
        ((0, 0), np.ones(2), ValueError),
        (..., np.ones((2, 2, 2)), ValueError),
        (0, "text", TypeError),
    ],
)
def test_a_write_that_numpy_refuses_changes_nothing(key, value, error, written):
    h = ag.Tensor(X) * 1
    if written:
        h[0, 0] = 1.0
    with pytest.raises(error):
        h[key] = value
    assert_array_equal(h.data, X)


def test_a_read_only_view_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        np.diagonal(ag.Tensor(X) * 1)[0] = 0


def test_a_plain_array_says_what_can_hold_a_node():
    v, plain = ag.Value(1.0), np.zeros(2)
    for write in (
        lambda: plain.__setitem__(0, v),
        lambda: plain.__setitem__(..., v * np.ones(2)),
        lambda: plain.__iadd__(v),
        lambda: np.add.at(plain, [0], v),
        lambda: np.copyto(plain, v),
    ):
        with pytest.raises(TypeError, match=r"like=.*autograd_lite\.numpy"):
            write()
    assert not plain.any()


def test_what_was_written_does_not_follow_its_source():
    v, t, plain = ag.Value(1.0), ag.Tensor([2.0]), np.array([3.0])
    h = np.zeros(3, like=v)
    h[0], h[1:2], h[2:] = v, t, plain
    v.data, t.data[0], plain[0] = 0, 0, 0
    assert_array_equal(h.data, [1, 2, 3])


def test_a_read_under_no_grad_does_not_cut_later_ones():
    v = ag.Value(3.0)
    h = np.zeros(2, like=v)
    h[0] = v * v
    with ag.no_grad():
        assert (h * 1).op is None and h[0].op is None
        h[1] = v
    h.sum().backward()
    assert v.grad == 6


def test_float32_rounds_what_is_written():
    h = np.zeros(2, np.float32, like=ag.Value(0.0))
    h[0], h[1] = ag.Value(0.1), 0.2
    assert h.dtype == h.data.dtype == np.float32
    assert [h[0].data, h[1].data] == np.float32([0.1, 0.2]).tolist()


def test_an_overwritten_nan_leaves_no_trace():
    def f(x):
        h = np.sqrt(x)
        h[x <= 0] = 0
        return np.sum(h)

    with np.errstate(all="ignore"):
        for gradient in (ag.grad(f), ag.compile(ag.grad(f))):
            assert_array_equal(gradient(np.array([-1.0, 0.0, 4.0])), [0, 0, 0.25])


def test_a_rule_cannot_change_the_graph():
    def rule(g, out, x):
        x *= 2
        g *= x
        return g

    square = ag.primitive(np.square, rule)
    assert_array_equal(ag.hessian(lambda x: np.sum(square(x) * x))(X[0]), np.diag(6 * X[0]))


@pytest.mark.parametrize("shape", [(2000,), (2000, 3)])
def test_filling_is_linear(shape):
    p = ag.Value(0.5)
    tracemalloc.start()
    h = np.ones(shape, like=p)
    for t in range(1, len(h)):
        h[t] = h[t] + p * h[t - 1]
    total = h.sum()
    total.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(node.size for node in Graph([total]).order) < 15 * h.size
    assert peak < 15_000 * len(h)
    assert_allclose(p.grad / h.size, 4, rtol=0.01)


def test_a_transform_frees_what_it_wrote_without_the_cycle_collector():
    seen = []

    def f(x):
        h = x * 2
        h += np.sin(h)
        h[0][1] = h[1, 1]
        seen.append(weakref.ref(h))
        return np.sum(h[0])

    gc.disable()
    try:
        ag.grad(f)(X)
        assert seen[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("n", [6, 20_000])
def test_overlapping_slices_add_up_whether_or_not_their_runs_are_sorted(n):
    def f(p):
        h = np.zeros(n + 4, like=p)
        for start in (2, 0, 4, 1, 3):
            h[start : start + n] += p * h[start] + start * p
        h[3:5] = p[0]
        return np.sum(np.sin(h) * np.arange(n + 4))

    p, direction = np.random.default_rng(0).normal(size=(2, n)) / 10
    value, gradient = ag.value_and_grad(f)(p)
    assert_allclose(value, f(p))
    slope = (f(p + 1e-6 * direction) - f(p - 1e-6 * direction)) / 2e-6
    assert_allclose(gradient @ direction, slope, rtol=1e-5)


def test_a_view_is_written_wherever_it_is_not_already():
    def f(x):
        h, other, key = x * 1.0, x * 2.0, slice(0, 1)
        h[key] = h[key]
        h[key] = other[key]
        h[1:] = h[key]
        return np.sum(h**2)

    assert_allclose(ag.grad(f)(X), [16 * X[0], [0, 0]])


def test_a_write_through_a_constant_argument_that_shares_the_memory_is_refused():
    def f(p, q):
        q *= 2
        return np.sum(p * p)

    x = np.array([1.0, np.nan])
    assert_array_equal(ag.grad(lambda p, q: p[0] * q[0])(x, x), [1, 0])
    with pytest.raises(ValueError, match="shares its memory"):
        ag.grad(f)(x, x)
