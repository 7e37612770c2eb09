"""Nothing of a transform is left behind: no node in the user's state, and no mode, hook or lock."""

import functools
import gc
import math
import multiprocessing
import statistics
import sys
import threading
import types

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.core.support.modes import current

pytestmark = pytest.mark.filterwarnings("ignore:.*uncompiled")


def test_a_filter_that_starts_at_rest_keeps_plain_state():
    """Its first call changes nothing, so it looks pure until its trace stores a node."""
    state = types.SimpleNamespace(y=0.0, count=0)

    def smooth(x):
        state.y = 0.5 * state.y + 0.5 * x
        state.count = state.count + int(x > 0)
        return state.y

    fast = ag.compile(smooth)
    found = [fast(x) for x in (0.0, 4.0, 4.0)]
    assert found == [0, 2, 3] and {*map(type, found)} == {float}
    assert state.count == 2 and type(state.count) is int


def test_a_running_total_under_vmap_stays_plain():
    state = {"total": np.float64(0)}

    def add(x):
        state["total"] += x
        return state["total"]

    totals = ag.vmap(add)(np.arange(6.0))
    assert type(totals) is np.ndarray and totals.tolist() == [0, 1, 3, 6, 10, 15]
    assert type(state["total"]) is np.float64


def test_an_argument_that_is_stored_stays_an_array():
    state = types.SimpleNamespace(last=(x := np.ones(2)))

    def change(x):
        difference, state.last = x - state.last, x
        return difference

    assert type(ag.compile(change)(x)) is np.ndarray and state.last is x


@pytest.mark.parametrize("logged", [lambda loss: loss.item(), lambda loss: 0.0 + loss.item()])
def test_a_history_of_losses_computes_as_floats(logged):
    history = []

    def f(w):
        history.append(logged(loss := np.sum(w**2)))
        return loss

    for k in (1.0, 2.0, 3.0):
        ag.grad(f)(np.full(2, k))
    a, b, c = history
    assert [type(x) for x in (b - a, sum(history) / 3, -a, abs(a), 2**a)] == [float] * 5
    assert f"{c / b:.2f} {round(a)}" == "2.25 2"
    assert np.array(history).dtype == float and np.isfinite(history).all()
    assert type(np.log(a)) is np.float64 and (np.ones(2) * a).tolist() == [2, 2]
    assert np.polyfit([1, 2, 3], history, 2) == pytest.approx([2, 0, 0])
    assert isinstance(a, float) and a in {2.0} and statistics.mean([a, b]) == 5
    assert np.clip(b, 0, c) == 8 and type(np.stack(history)) is np.ndarray
    assert ag.Value(a).data == 2 and ag.Tensor(history).data.tolist() == [2, 8, 18]
    for g in (ag.grad(lambda x: x * a * math.log(b / 8 * math.e)), ag.compile(lambda x: x * a)):
        assert [type(g(x)) for x in (1.0, 1.0, b)] == [float] * 3 and g(1.0) == 2


def test_a_running_total_of_losses_converts_to_float():
    total = 0.0

    def f(w):
        nonlocal total
        total += (loss := np.sum(w**2)).item()
        return loss

    assert [ag.grad(f)(np.ones(2)).tolist() for _ in range(3)] == [[2, 2]] * 3
    assert float(total) == 6 and type(total / 3) is float


def loss(w):
    return np.sum(np.sin(w) * w) if w[0] > 0 else w[1]


TRANSFORMS = {
    "grad": lambda f: ag.grad(f),
    "hessian": lambda f: ag.hessian(f),
    "compile": lambda f: ag.compile(ag.value_and_grad(f)),
    "vmap": lambda f: lambda w: ag.vmap(f)(np.tile(w, (5, 1))),
}


def settings():
    return current(), sys.gettrace(), sys.getprofile(), gc.isenabled(), np.geterr()


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("run", [1, 2])
def test_ctrl_c_in_any_run_of_the_function_leaves_no_mode_on(name, run):
    runs = iter(range(1, 99))  # advancing it shows no change until the run has ended

    def f(w):
        if next(runs) == run:
            raise KeyboardInterrupt
        return loss(w)

    before, g = settings(), TRANSFORMS[name](f)
    with pytest.raises(KeyboardInterrupt):
        g(np.ones(2)), g(np.ones(2))
    assert settings() == before
    assert ag.grad(loss)(np.array([-1.0, 2.0])).tolist() == [0, 1]


def _succeeds(f):
    sys.exit(not (gc.isenabled() and f(np.array([-1.0, 2.0]))[0] == 2))


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_during_another_threads_trace_can_compile():
    entered, forked = threading.Event(), threading.Event()

    def f(w):
        if w[0] > 0:
            entered.set()
            forked.wait()
        return loss(w)

    fast = ag.compile(ag.value_and_grad(f))
    (thread := threading.Thread(target=fast, args=[np.ones(2)])).start()
    entered.wait()
    child = multiprocessing.get_context("fork").Process(target=functools.partial(_succeeds, fast))
    child.start()
    forked.set()
    thread.join()
    child.join(60)
    assert child.exitcode == 0
