"""Ordinary programs that combine features."""

import concurrent.futures
import contextvars
import datetime
import json
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import types

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite.scipy import special
from autograd_lite.tracing.purity.observer import Observer
from tests.tracing.judging import close, refused, right_or_refused

_RATE = 1.0


def _slope(f, x, h=1e-5):
    return (f(x + h) - f(x - h)) / (2 * h)


def _matches(f, x, rtol=1e-4):
    """Whether value_and_grad gives the plain value and its difference quotient."""
    return close(ag.value_and_grad(f)(x), [f(x), _slope(f, x)], rtol)


def _matches_or_refused(f, x, rtol=1e-4):
    f(x)
    return refused(lambda: ag.grad(f)(x)) or _matches(f, x, rtol)


def _follows(f, change, *args):
    """Whether a compiled f gives what f gives after a change."""
    fast = ag.compile(f)
    fast(*args), fast(*args)
    change()
    return close(fast(*args), f(*args))


def _second_call(f, first, second):
    fast = ag.compile(f)
    fast(*first)
    return close(fast(*second), f(*second))


def _in_a_process(code):
    done = subprocess.run(
        [sys.executable, "-c", "import numpy as np, autograd_lite as ag\n" + code],
        capture_output=True,
        text=True,
        timeout=60,
    )
    return done.returncode, done.stdout.split()


def test_item_inside_grad():
    x = np.array([3.0, 4.0])
    assert right_or_refused(
        lambda: ag.grad(lambda x: (x[None] @ x[:, None]).item() + x.sum())(x), 2 * x + 1
    )


def test_node_as_a_key_under_grad():
    assert right_or_refused(
        lambda: ag.grad(lambda x: x * {1: 3.0, 2: 5.0}.get(round(x), 0.0))(2.2), 5.0
    )


def test_type_test_under_grad():
    def penalty(x):
        return np.sum(x**2) if isinstance(x, np.ndarray) else np.sum(x)

    assert close(ag.grad(penalty)(np.array([3.0])), [6.0])


def test_a_scalar_comparison_can_be_negated():
    assert close(ag.grad(lambda x: sum(v**2 * ~(v > 0) for v in x))(np.array([1.0, -2.0])), [0, -4])


def test_an_element_widens_float32():
    y = np.array([1, 2, 3], np.float32)
    assert close(ag.grad(lambda p: np.var(p[0] + p[1] * y))(np.array([1e8, 1.0]))[1], 4 / 3, 1e-5)


def test_scipy_special_keeps_a_series():
    s = pd.Series([1.0, 3.0, 7.0])
    assert _matches(lambda k: special.erf(s * k / 5).std(), 1.0)


def test_a_complex_series():
    s = pd.Series([1.0, 3.0, 7.0])
    assert _matches_or_refused(lambda k: abs(k * s + 1j).std(), 1.0)


def test_in_place_product_with_a_matrix():
    def f(k):
        a = k * np.ones((2, 2))
        a *= np.matrix([[1.0, 2.0], [3.0, 4.0]])
        return a.sum()

    assert _matches_or_refused(f, 1.0)


def test_a_matrix_that_is_rolled():
    M = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    assert _matches_or_refused(lambda k: np.sum(np.roll(k * M, 1) ** 2), 1.0)


def test_other_array_types_keep_their_meaning():
    class Labelled:
        def __init__(self, values, labels):
            self.values, self.labels = np.array(values), labels

        def __array__(self, dtype=None, copy=None):
            return self.values

        def __mul__(self, other):
            return self.values * other.values[[other.labels.index(x) for x in self.labels]]

    a, b = Labelled([1.0, 2.0], "xy"), Labelled([20.0, 10.0], "yx")
    assert right_or_refused(lambda: ag.compile(lambda a, b: (a * b).sum())(a, b), 50.0)


def test_memoised_objective():
    last = {}

    def f(p):
        if not last or not np.array_equal(last["p"], p):
            last.update(p=p.copy(), value=np.sum(p**2))
        return last["value"]

    p = np.array([1.0, 2.0])
    f(p)
    assert right_or_refused(lambda: ag.grad(f)(p), 2 * p)


def test_numbers_leave_as_text():
    assert right_or_refused(lambda: ag.grad(lambda x: float(f"{x:.17g}") ** 2 + x)(1.0), 3.0)


def test_zero_dimensional_array_in_place():
    def f(k):
        total = alias = anp.array(k)
        total += k
        return alias * 1.0

    assert _matches_or_refused(f, 1.0)


def test_curvature_of_a_squared_modulus():
    assert close(
        ag.hessian(lambda x: np.sum(np.abs(x - 1) ** 2))(np.array([1.0, 2.0])), 2 * np.eye(2)
    )


def test_large_captured_array_edit():
    y = np.ones(10_000)
    y[1234] = 1e6
    assert _follows(ag.grad(lambda m: np.mean((y - m) ** 2)), lambda: y.put(1234, 1.0), 0.0)


def test_state_in_a_large_array():
    visits = np.zeros(20_000)

    def bonus(x):
        visits[7] += 1
        return x / visits[7]

    fast = ag.compile(bonus)
    assert close([fast(12.0) for _ in range(4)], [12, 6, 4, 3])


def test_large_captured_container_edit():
    prices = [1.0] * 5000
    assert _follows(lambda x: x * sum(prices), lambda: prices.__setitem__(7, 101.0), 1.0)


def test_captured_pandas_relabelled():
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    assert _follows(
        lambda x: x * frame["a"].sum(), lambda: setattr(frame, "columns", ["b", "a"]), 1.0
    )


def test_captured_mask_changes():
    y = np.ma.array([1.0, 2.0, 300.0])
    assert _follows(lambda x: x * y.sum(), lambda: y.__setitem__(2, np.ma.masked), 1.0)


def test_state_in_an_installed_object():
    from scipy.interpolate import UnivariateSpline

    x = np.linspace(0, 3, 20)
    spline = UnivariateSpline(x, np.sin(3 * x), s=100)
    assert _follows(lambda k: k * spline(1.0), lambda: spline.set_smoothing_factor(0.001), 1.0)


def test_state_behind_a_proxy():
    settings = {"k": 1.0}
    view = types.MappingProxyType(settings)
    assert _follows(lambda x: x * view["k"], lambda: settings.update(k=2.0), 1.0)


def test_global_named_at_run_time():
    assert _follows(
        lambda x: x * globals()["_RATE"], lambda: globals().update(_RATE=_RATE + 1), 1.0
    )


def test_state_outside_the_process():
    with tempfile.NamedTemporaryFile("w") as file:

        def write(k):
            file.seek(0), json.dump({"k": k}, file), file.flush()

        def f(x):
            with open(file.name) as source:
                return json.load(source)["k"] * x

        write(1.0)
        assert _follows(f, lambda: write(3.0), 1.0)


def test_captured_layout_changes():
    rates = {name: float(i) for i, name in enumerate("abcdefghij")}
    assert _follows(
        lambda x: x @ np.array([*rates.values()]),
        lambda: rates.update(a=rates.pop("a")),
        np.arange(10.0),
    )


def test_argument_differs_beyond_equality():
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    local = noon.astimezone(datetime.timezone(datetime.timedelta(hours=3)))
    assert _second_call(lambda when, x: x * when.hour, (noon, 1.0), (local, 1.0))


def test_a_compiled_function_writes_into_its_arguments():
    def step(w):
        w -= 0.1 * ag.grad(lambda w: np.sum((w - 1) ** 2))(w)
        return np.sum((w - 1) ** 2)

    w, v, fast = np.zeros(2), np.zeros(2), ag.compile(step)
    assert right_or_refused(lambda: [fast(w) for _ in range(3)], [step(v) for _ in range(3)])


def test_aliased_arguments():
    x = np.ones(2)
    assert _second_call(lambda a, b: a @ b + (1.0 if a is b else 0.0), (x, x), (x, x))


def test_a_flag_is_raised_at_every_call():
    status = {"clipped": False}

    def f(x):
        if x > 1:
            status["clipped"] = True
        return 2 * x

    fast = ag.compile(f)
    fast(2.0), fast(2.0), status.update(clipped=False), fast(3.0)
    assert status["clipped"]


def test_effect_inside_an_installed_package():
    db = sqlite3.connect(":memory:")
    db.execute("create table calls (n)")
    ag.vmap(lambda x: (db.execute("insert into calls values (1)"), 2 * x)[1])(np.arange(6.0))
    assert db.execute("select count(*) from calls").fetchone()[0] == 6


def test_threads_started_by_f():
    def f(x):
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda v: v * v if v > 0 else -v, list(x)))

    assert _second_call(f, [np.array([1.0, 2.0])], [np.array([-3.0, 2.0])])


def test_a_type_test_that_agrees_by_chance():
    assert _second_call(lambda x: max(x, 0.0) if type(x) is float else x, [1.0], [-1.0])


def test_narrow_integers_wrap_around():
    pixels = np.array([200, 100], np.uint8)
    assert _second_call(lambda u: u[0] + u[1], [pixels], [pixels])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("f", [lambda k: k * 2**40 % 1000, lambda k: k**3, lambda k: k * k + k])
def test_64_bit_integers_wrap_around(f):
    assert _second_call(f, [np.int64(3)], [np.int64(2**40 + 1)])


def test_a_frame_with_large_integers():
    frame = pd.DataFrame({"t": [1700000000000000001, 1700000000000000004], "v": [1.0, 2.0]})
    assert right_or_refused(
        lambda: ag.compile(lambda d: ((d.t - d.t.iloc[0]) * d.v).sum())(frame), 6.0
    )


def test_a_compiled_result_keeps_its_labels():
    s = pd.Series([1.0, 2.0], index=[1, 0])
    assert close(ag.compile(lambda s: s * 2)(s)[0], 4.0)


def test_memory_order_of_an_argument():
    def f(A):
        B = A * 2
        B.ravel()[0] = 9.0
        return B.sum()

    A = np.arange(4.0).reshape(2, 2)
    assert _second_call(f, [A], [A.T])


def test_errstate_around_a_compiled_call():
    fast = ag.compile(lambda x: np.sum(np.log(x)))
    fast(np.ones(2))
    with np.errstate(all="raise"):
        assert refused(lambda: fast(-np.ones(2)))


def test_a_captured_array_keeps_its_identity():
    own = np.arange(4.0)
    tables = own, np.ones(4)
    assert _second_call(
        lambda i: sum(t[i] for t in tables if t is not own), [np.int64(2)], [np.int64(2)]
    )


def test_a_trace_leaves_another_threads_changes():
    log = []

    def f(x):
        log.append("f")
        time.sleep(0.4)
        return 2 * x if hasattr(x, "real") else x + x

    worker = threading.Thread(target=ag.compile(f), args=(1.0,))
    worker.start()
    while not log:
        time.sleep(0.01)
    log.append("main")
    worker.join()
    assert "main" in log


def test_captured_array_is_resized():
    code = """a = np.ones(5_000_000); f = ag.compile(lambda x: x * a.sum()); f(1.0)
a.resize(10, refcheck=False); print(f(1.0))"""
    assert _in_a_process(code) == (0, ["10.0"])


def test_a_fork_during_a_trace():
    code = """import os, signal, threading, time
f = ag.compile(lambda x: (time.sleep(1), 2 * x)[1])
threading.Thread(target=f, args=(1.0,)).start(); time.sleep(0.4)
if not (child := os.fork()):
    signal.alarm(30); f(2.0); os._exit(0)
print(os.waitpid(child, 0)[1])"""
    assert _in_a_process(code) == (0, ["0"])


def _survives_interrupts(work, intact, longest):
    """Press Ctrl-C at random moments for some seconds, in a context that is then thrown away."""
    armed = []

    def interrupt(*_):
        if armed:
            raise armed.pop()

    def trials():
        end = time.time() + 2
        while time.time() < end:
            try:
                armed[:] = [KeyboardInterrupt]
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, longest))
                work()
                armed.clear()
            except KeyboardInterrupt:
                pass
            if not intact():
                return False
        return True

    old = signal.signal(signal.SIGALRM, interrupt)
    try:
        return contextvars.copy_context().run(trials)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)


def test_an_interrupt_leaves_no_mode_on():
    slope = ag.grad(lambda x: x * x)
    assert _survives_interrupts(
        lambda: [slope(1.0) for _ in range(5)], lambda: type(anp.zeros(2)) is np.ndarray, 2e-4
    )


def test_vmap_keeps_the_size_limit():
    code = """try: ag.vmap(ag.jacobian(np.sin))(np.ones((120, 1000)))
except ValueError: print('refused')"""
    assert _in_a_process(code) == (0, ["refused"])


def test_an_interrupt_inside_a_hook_leaves_no_hook_on():
    observer, before = Observer([]), (sys.gettrace(), sys.getprofile())
    assert _survives_interrupts(
        lambda: [observer.run(int) for _ in range(20)],
        lambda: (sys.gettrace(), sys.getprofile()) == before,
        1e-4,
    )
