"""Integers that index are inputs, so new ones need no new trace."""

import math
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.compiler.spying import assert_same, runs_compiled

rng = np.random.default_rng(0)
DATA, LABELS, TEXT = rng.normal(size=(20, 3)), rng.integers(0, 3, 20), rng.integers(0, 3, 50)
HELD = types.SimpleNamespace(X=DATA, parts={"t": LABELS})
NET, W = nn.MLP([3, 4, 3], output="softmax", seed=0), rng.normal(size=(3, 3))
LEAF = ag.Tensor(W)


def centred(w, rows):
    batch = DATA[rows]
    batch -= DATA.mean(axis=0)
    return batch @ w


def picked(w, rows):
    scores = ag.log_softmax(DATA[rows] @ w, axis=1)
    return -np.mean(scores[np.arange(len(rows)), LABELS[rows]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "f",
    [
        lambda w, rows: w[rows % 3],
        lambda w, rows: DATA[rows] @ w,
        lambda w, rows: DATA[rows, 1] + DATA.T[2, rows] + DATA[rows[0]].sum(),
        lambda w, rows: np.take(DATA, rows, axis=0) + DATA.take(rows)[:, None],
        lambda w, rows: HELD.X[rows] @ w[HELD.parts["t"][rows]].T,
        lambda w, rows: w[TEXT[rows[:, None] + np.arange(4)]],
        lambda w, rows: np.take_along_axis(DATA[rows], LABELS[rows, None], axis=1),
        lambda w, rows: (LEAF[LABELS[rows]].sum(), DATA, DATA.T, DATA[0], DATA.sum(), DATA * 2),
        lambda w, rows: nn.error(NET, DATA[rows], LABELS[rows])(NET_WEIGHTS * w[0, 0]),
        centred,
        ag.value_and_grad(picked),
        ag.hessian(picked),
    ],
)
def test_new_indices_run_the_same_program(f):
    fast = ag.compile(f)
    for turn, rows in enumerate(np.random.default_rng(1).integers(-20, 20, (4, 5))):
        assert turn == 0 or runs_compiled(fast, W, rows)
        found = fast(W, rows)
        assert_same(found, f(W, rows))
    assert type(DATA) is type(HELD.X) is type(HELD.parts["t"]) is np.ndarray


NET_WEIGHTS = NET.weights


def test_a_returned_table_is_a_plain_copy():
    found = ag.compile(lambda i: (DATA, DATA.T))(np.int64(0))
    assert all(type(x) is np.ndarray and not np.shares_memory(x, DATA) for x in found)


def test_an_index_out_of_range_raises():
    fast = ag.compile(lambda rows: DATA[rows])
    fast(np.array([0, 1]))
    with pytest.raises(IndexError):
        fast(np.array([0, 20]))


@pytest.mark.filterwarnings("error")
def test_a_gathered_number_may_still_be_used_as_a_plain_one():
    fast = ag.compile(lambda x, i: x * math.exp(DATA[i, 0]) + DATA[i, 1].item())
    for i in map(np.int64, (0, 1, 0)):
        assert fast(2.0, i) == 2 * math.exp(DATA[i, 0]) + DATA[i, 1]
    assert runs_compiled(fast, 3.0, np.int64(1))


def test_a_table_that_changes_is_seen():
    table = np.arange(4.0)
    fast = ag.compile(lambda i: table[i])
    first, table[2] = fast(np.int64(1)), 9.0
    assert (first, fast(np.int64(2))) == (1, 9)


@pytest.mark.filterwarnings("error")
def test_threads_that_trace_and_gather_at_once():
    fast = ag.compile(ag.grad(picked))
    batches = [np.random.default_rng(i).integers(0, 20, 2 + i % 4) for i in range(80)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda rows: fast(W, rows), batches))
    assert_same(found, [ag.grad(picked)(W, rows) for rows in batches])
    assert type(DATA) is np.ndarray


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "f",
    [
        lambda p: sum(max(x - p, 0) for x in DATA[:, 0].tolist()),
        lambda p: min(abs(x - p) for x in DATA[:, 0]) + max([p, p * p, 0.5]),
        lambda p: max(np.sin(p * DATA[:, 0])),
    ],
)
def test_max_and_min_of_numbers_need_no_new_trace(f):
    fast = ag.compile(ag.value_and_grad(f))
    for p in np.linspace(-1.9, 1.9, 30):
        np.testing.assert_allclose(fast(p), (f(p), (f(p + 1e-7) - f(p - 1e-7)) / 2e-7), atol=1e-6)


def test_max_stays_a_branch_where_its_result_is_known_by_identity():
    def f(a, b):
        return a if max(a, b) is a else -b

    fast = ag.compile(f)
    assert [fast(1.0, 2.0), fast(3.0, 2.0)] == [-2.0, 3.0]
