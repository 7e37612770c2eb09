"""State that `f` changes, random draws among it; and caches, which are no such state."""

import collections
import functools
import io
import itertools
import logging
import os
import random
import secrets
import time
import types
from unittest import mock

import numpy as np
import pytest
import scipy.stats

import autograd_lite as ag
from tests.compiler.spying import module, runs_compiled, stories, tell

X = np.array([1.0, 2.0])
STATEFUL, BOOKKEEPING, HARMLESS = [], [], []
stateful, bookkeeping, harmless = map(stories, (STATEFUL, BOOKKEEPING, HARMLESS))


@stateful
def running_mean():
    class Centre:
        mean = np.zeros(2)

        def __call__(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x
            return np.sum((x - self.mean) ** 2)

    return Centre()


@stateful
def momentum_in_a_cell():
    velocity = 0.0

    def f(x):
        nonlocal velocity
        velocity = 0.9 * velocity + ag.grad(lambda x: np.sum(x**2))(x)
        return x - velocity

    return f


@stateful
def previous_input_in_a_global():
    return module(
        "_state", "def f(x):\n global last\n out, last = x - last, x\n return out\nlast = 0"
    ).f


@stateful
def window_of_inputs():
    window = collections.deque(maxlen=2)
    return lambda x: window.append(x) or sum(window)


@stateful
def step_count_that_is_read():
    state = {"t": 0}

    def f(x):
        state["t"] += 1
        return x / state["t"]

    return f


@stateful
def warm_up_that_ends_later():
    s = types.SimpleNamespace(calls=0, late=False)

    def f(x):
        s.calls += 1
        s.late = s.calls > 3
        return -x if s.late else x

    return f


@stateful
def length_of_a_log():
    log = []
    return lambda x: log.append("call") or x * len(log)


@stateful
def decay_in_place():
    rate = np.ones(2)

    def f(x):
        rate[:] *= 0.5
        return rate * x

    return f


@stateful
def queue_of_batches():
    batches = list(range(10))
    return lambda x: x * batches.pop()


@stateful
def iterator():
    batches = itertools.cycle([1.0, 2.0, 3.0])
    return lambda x: x * next(batches)


@stateful
def generator_in_an_attribute():
    loader = types.SimpleNamespace(rows=(k * k for k in itertools.count()))
    return lambda x: x * next(loader.rows)


@stateful
def bound_next():
    draw = (k % 3 for k in itertools.count()).__next__
    return lambda x: x * draw()


@stateful
def lines_of_a_file():
    file = io.StringIO("\n".join("123456"))
    return lambda x: x * float(file.readline())


@stateful
def generator_made_on_first_use():
    rng = functools.cache(lambda: np.random.default_rng(0))
    return lambda x: x * rng().normal()


@stateful
def state_set_by_name():
    s = types.SimpleNamespace(total=0.0)
    return lambda x: setattr(s, "total", s.total + x) or s.total


@pytest.mark.parametrize("make", STATEFUL)
def test_a_function_with_state_warns_and_runs_uncompiled(make):
    def story(wrap):
        f = wrap(make())
        return [f(X * k) for k in range(1, 7)]

    assert len(tell(story)) == 1


def test_stored_numbers_stay_fresh():
    def story(wrap):
        s, history, calls = types.SimpleNamespace(), [], [0]

        def f(x):
            calls[0] += 1
            s.last = 2 * x
            history.append({"loss": x * x})
            return x

        fast = wrap(f)
        for x in (1.0, 2.0, 3.0):
            yield fast(x), s.last, history.copy(), calls[0]

    (warning,) = tell(story)
    assert "it changes" in warning


def test_changes_to_a_dict_argument_reach_the_caller():
    def story(wrap):
        def f(x, state):
            state["total"] = state["total"] + x
            return state["total"]

        fast, state = wrap(f), {"total": 0.0}
        return [fast(1.0, state) for _ in range(3)], state

    assert len(tell(story)) == 1


class Noisy:
    def __init__(self, rng):
        self._rng = rng

    def __call__(self, x):
        return x + self._rng.random()


DRAWS = {
    "attribute": Noisy,
    "default": lambda rng: lambda x, rng=rng: x + rng.random(),
    "list": lambda rng: (lambda rngs: lambda x: x + rngs[0].random())([rng]),
    "dict": lambda rng: (lambda rngs: lambda x: x + rngs["a"].random())({"a": rng}),
    "bound method": lambda rng: (lambda draw: lambda x: x + draw())(rng.random),
    "partial": lambda rng: functools.partial(lambda rng, x: x + rng.random(), rng),
    "helper": lambda rng: (lambda g: lambda x: g(x))(lambda x: x + rng.random()),
    "under grad": lambda rng: ag.grad(lambda x, noisy=Noisy(rng): np.sum(noisy(x) ** 2)),  # noqa: B008
}


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize("name", DRAWS)
def test_a_generator_however_it_is_reached(name, kind):
    def story(wrap):
        f = wrap(DRAWS[name](kind(0)))
        return [f(X) for _ in range(4)]

    (warning,) = tell(story)
    assert "draws random numbers" in warning


def test_a_generator_argument_a_distribution_and_spawning():
    def story(wrap):
        f, rng = wrap(lambda x, rng: x + rng.normal()), np.random.default_rng(0)
        law, seeds = scipy.stats.norm(), [np.random.SeedSequence(0)]
        law.random_state = np.random.default_rng(1)
        g = wrap(lambda x: x + law.rvs())
        h = wrap(lambda x: x + np.random.default_rng(seeds[0].spawn(1)[0]).normal())
        return [(f(1.0, rng), g(1.0), h(1.0)) for _ in range(4)]

    assert len(tell(story)) == 3


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.default_rng().normal(),
        lambda seed=None: np.random.RandomState(seed).normal(),
        lambda: np.random.Generator(np.random.PCG64()).normal(),
        lambda: random.Random().random(),
        lambda: random.SystemRandom().random(),
        lambda: secrets.randbits(40),
        lambda: int.from_bytes(os.urandom(5)),
        lambda: np.random.default_rng(time.time_ns()).normal(),
        lambda: scipy.stats.qmc.Halton(1).random(1).item(),
    ],
)
def test_a_generator_made_with_no_seed(draw):
    fast, urandom = ag.compile(lambda x: x + draw()), os.urandom
    with pytest.warns(RuntimeWarning, match="uncompiled"):
        assert len({fast(0.0) for _ in range(5)}) == 5
    assert os.urandom is urandom


@bookkeeping
def counter_in_a_cell():
    calls = 0

    def f(x):
        nonlocal calls
        calls += 1
        return 2 * x

    return f


@bookkeeping
def counter_in_a_global():
    return module("_counts", "n = 0\ndef f(x):\n global n\n n = n + 1\n return 2 * x").f


@bookkeeping
def counters_beside_settings():
    state, calls, seen, ticks = {"calls": 0, "k": 2}, [0], collections.Counter(), itertools.count()
    by_shape, shapes, total = {}, set(), np.zeros(1)

    def f(x):
        state["calls"] += 1
        calls[0] = calls[0] + 1
        seen[x.shape] += 1
        by_shape[x.shape] = by_shape.get(x.shape, 0) + 1
        shapes.add(x.shape)
        total[0] += 1
        next(ticks)
        return state["k"] * x + 0 * x[0]

    return f


@bookkeeping
def counting_object():
    class Counted:
        def __init__(self):
            self.calls, self.log, self.k = 0, [], 2

        def __call__(self, x):
            self.calls += 1
            self.log.append(f"call {self.calls}")
            return self.k * x

    return Counted()


@bookkeeping
def counting_decorator():
    def wrapper(x):
        wrapper.calls += 1
        return 2 * x

    wrapper.calls = 0
    return wrapper


@bookkeeping
def logs():
    log, calls, spy = [], [0], mock.Mock()

    def f(x):
        calls[0] += 1
        log.append(len(log))
        print("call", calls[0], "of", len(log))
        logging.getLogger("quiet").debug("call %d", calls[0])
        spy()
        return 2 * x

    return f


@bookkeeping
def timing():
    times = []

    def f(x):
        start = time.perf_counter()
        y = 2 * x
        times.append(time.perf_counter() - start)
        return y

    return f


@harmless
def caches():
    class Lazy:
        table = None

        @functools.cached_property
        def one(self):
            return 1.0

        def __call__(self, x):
            if self.table is None:
                self.table = {}
            if len(x) not in self.table:
                self.table[len(x)] = np.full(len(x), 2.0)
            return self.table[len(x)] * x * self.one * known(1)

    known = functools.cache(lambda n: n)
    return Lazy()


@harmless
def scratch_buffer():
    buffer = np.zeros(2)

    def f(x):
        buffer[:] = 2.0
        return buffer * x

    return f


@bookkeeping
def fields_of_a_helper():
    def note(run):
        run.calls += 1
        run.log += ["call"]
        run.factor = np.full(2, 2.0)
        return run.factor

    run = types.SimpleNamespace(calls=0, log=[])
    return lambda x: note(run) * x


@harmless
def seeded_generators_made_inside():
    def f(x):
        noise = np.random.default_rng(0).normal() + np.random.RandomState(0).normal()
        return 2 * x + 0 * (noise + random.Random(0).random())

    return f


@harmless
def generator_that_is_not_used():
    layer = types.SimpleNamespace(rng=np.random.default_rng(0), noisy=False)
    return lambda x: x + layer.rng.normal() if layer.noisy else 2 * x


@pytest.mark.parametrize("make", BOOKKEEPING)
def test_bookkeeping_happens_at_every_call(make):
    fast = ag.compile(make())
    with pytest.warns(RuntimeWarning, match="uncompiled"):
        assert [fast(X * k).tolist() for k in (1, 2)] == [[2, 4], [4, 8]]
    assert not runs_compiled(fast, X)


@pytest.mark.parametrize("make", HARMLESS)
@pytest.mark.filterwarnings("error")
def test_what_settles_after_one_run_compiles(make):
    f = make()
    fast = ag.compile(f)
    assert [fast(X * k).tolist() for k in (1, 2)] == [[2, 4], [4, 8]]
    f(X)
    assert runs_compiled(fast, X)
