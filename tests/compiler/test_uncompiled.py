"""Where no program could stand for `f`, it runs uncompiled."""

import collections

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.tracing import tracer
from tests.compiler.spying import runs_compiled, tell


def long_loop(x, iterations):
    try:
        for _ in range(iterations):
            x = x * 0.999 + 1
    except Exception:
        return None
    return x


@pytest.mark.parametrize(
    ("limit", "size", "x"), [("MAX_OPERATIONS", 1000, 1.0), ("MAX_BYTES", 10**6, np.ones(1000))]
)
def test_past_the_size_limit_it_runs_uncompiled(monkeypatch, limit, size, x):
    monkeypatch.setattr(tracer, limit, size)
    (warning,) = tell(lambda wrap: map(wrap(long_loop), [x, x], [2000, 2000]))
    assert "passed the limit" in warning
    fast = ag.compile(long_loop)
    fast(x, 20)
    assert runs_compiled(fast, x, 20)


@pytest.mark.parametrize("write", [lambda a: a.__iadd__(1), lambda a: a.clip(0, 1, out=a)])
def test_writes_reach_the_callers_arrays_at_every_call(write):
    Pair = collections.namedtuple("Pair", "a b")

    def story(wrap):
        fast = wrap(lambda rest, *, more: write(rest["pair"].a).sum() + write(more).sum())
        for start in (0.5, 0.5, 3.0):
            x, y = np.full(2, start), np.zeros(2)
            yield fast({"pair": Pair(x, None)}, more=y), x, y

    (warning,) = tell(story)
    assert "changes one of its arguments" in warning


def test_changes_to_containers_of_arrays_reach_the_caller():
    def step(state, history):
        state["m"] = state["m"] + state["g"]
        history.append(state["m"])

    g = np.ones(2)
    fast, state, history = ag.compile(step), {"m": 0 * g, "g": g}, [g]
    fast(state, history), fast(state, history)
    assert state["g"] is history[0] is g and np.array_equal(history, [g, g, 2 * g])


def test_a_captured_tensor_that_was_written_into():
    def story(wrap):
        h = ag.Tensor([1.0, 2.0]) * 1
        h[0] = 5.0
        fast = wrap(lambda x: h * x)
        yield fast(1.0)
        h[1] = 7.0
        yield fast(1.0)

    (warning,) = tell(story)
    assert "written into" in warning


def test_a_captured_tensor_that_is_written_into_later():
    def story(wrap):
        h = ag.Tensor([1.0, 2.0]) * 1
        fast = wrap(lambda x: (h * x, h[1:].sum()))
        yield fast(1.0)
        h[1] = 7.0
        yield fast(1.0)

    assert not tell(story)


def test_a_frame_with_text_runs_uncompiled():
    table = pytest.importorskip("pandas").DataFrame({"x": [1.0, 2.0], "kind": ["p", "q"]})
    with pytest.warns(RuntimeWarning, match="no array of floats"):
        assert ag.compile(lambda a, table: np.sum(a * table.x))(2.0, table) == 6
