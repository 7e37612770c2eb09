"""What a function can reach: all that it reads is guarded, and little else."""

import dataclasses
import decimal
import functools
import json
import operator
import statistics
import types

import numpy as np
import pandas as pd
import pytest
import scipy.fft
import scipy.sparse
import scipy.stats
from scipy.sparse.linalg import splu

import autograd_lite as ag
from autograd_lite.scipy import sparse, stats
from autograd_lite.scipy.integrate import solve_ivp
from tests.compiler.spying import module, runs_compiled

X = np.array([1.0, 2.0])


@pytest.mark.parametrize("decorate", [lambda f: f, ag.compile, ag.vmap])
def test_an_attribute_that_a_function_gains_is_seen(decorate):
    @decorate
    def f(x):
        return getattr(f, "k", 1.0) * x

    fast = ag.compile(f)
    assert fast(X).tolist() == [1, 2]
    for f.k in (3.0, 4.0):
        assert fast(X).tolist() == [f.k, 2 * f.k]


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_a_counter_on_the_function_counts_each_call():
    @ag.compile
    def f(x):
        f.calls += 1
        return x

    def g(x):
        g.last = x
        return x

    f.calls = 0
    for _ in range(9):
        f(X)
    ag.vmap(g)(np.arange(6.0))
    assert (f.calls, g.last) == (9, 5)


def test_an_attribute_that_only_a_format_or_a_pattern_names_is_seen():
    @dataclasses.dataclass
    class Settings:
        rate: float

    def by_pattern(x):
        match settings:
            case Settings(found):
                return found * x

    settings, template = Settings(1.0), "{0.rate}"
    for fast in map(ag.compile, [by_pattern, lambda x: float(template.format(settings)) * x]):
        for settings.rate in (2.0, 3.0):
            assert fast(1.0) == settings.rate


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.filterwarnings("error")
def test_attributes_that_the_function_does_not_read_may_change(slots):
    @dataclasses.dataclass(slots=slots)
    class Trainer:
        weight: float
        frame: pd.DataFrame
        history: list

        def loss(self, w):
            if self.frame.empty:
                raise ValueError("No data in {}".format("frame"))
            return np.sum((w - self.frame["a"].to_numpy()) ** 2)

    trainer = Trainer(0.0, pd.DataFrame({"a": X}), [])
    slope = ag.compile(ag.grad(trainer.loss))
    for _ in range(30):
        trainer.weight -= 0.2 * slope(trainer.weight)
        trainer.history.append(trainer.weight)
    assert trainer.weight == pytest.approx(1.5) and runs_compiled(slope, 1.0)


@pytest.fixture
def constants(tmp_path):
    np.save(tmp_path / "x.npy", X)
    with open(tmp_path / "log", "w") as log:
        yield types.SimpleNamespace(
            mapped=np.load(tmp_path / "x.npy", mmap_mode="r"),
            factors=splu(scipy.sparse.eye(2, format="csc")),
            settings={"log": log, "fee": decimal.Decimal(3)},
        )


CONSTANTS = {
    "fft": lambda c: scipy.fft.fft(X)[0].real,
    "memory map": lambda c: c.mapped.sum(),
    "factors": lambda c: c.factors.solve(X).sum(),
    "settings": lambda c: float(c.settings["fee"]),
    "statistics": lambda c: statistics.mean([2.0, 4.0]),
    "seeded": lambda c: 3 + 0 * scipy.stats.norm.rvs(random_state=0),
    "json": lambda c: json.loads('{"k": 3}')["k"],
}


@pytest.mark.parametrize("name", CONSTANTS)
@pytest.mark.filterwarnings("error")
def test_ordinary_constants_compile(name, constants):
    three = CONSTANTS[name]
    fast = ag.compile(lambda x: three(constants) * x)
    assert [fast(1.0), fast(2.0)] == [3, 6] and runs_compiled(fast, 3.0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [None, 128])
def test_a_cache_may_fill_once_for_each_size(size):
    ramp = functools.lru_cache(size)(lambda n: np.arange(n, dtype=float))
    fast = ag.compile(lambda x: x @ ramp(len(x)))
    for n in range(1, 20):
        assert fast(np.ones(n)) == fast(np.ones(n)) == n * (n - 1) / 2


@pytest.mark.filterwarnings("error")
def test_captured_distributions_and_sparse_matrices_compile():
    prior, S = stats.norm(1, 2), sparse.csr_array(np.diag([2.0, 3.0]))
    fast = ag.compile(lambda x: prior.logpdf(S @ x))
    assert fast(X) == pytest.approx(scipy.stats.norm.logpdf([2, 6], 1, 2))
    assert runs_compiled(fast, X)


@pytest.mark.filterwarnings("error")
def test_the_globals_of_a_solvers_callback_are_guarded():
    model = module("_decay", "RATE = 1.0\ndef rates(t, y): return -RATE * y")
    slope = ag.compile(ag.grad(lambda y: solve_ivp(model.rates, (0, 1), y).y[0, -1]))
    for model.RATE in (1.0, 2.0):
        assert slope(np.ones(1)) == pytest.approx(np.exp(-model.RATE), 1e-2)


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_what_pandas_or_a_getter_reads_is_seen():
    model = module("_frames", "K = 1\ndef f(x): return x * len(frame.query('a > @K'))")
    frame = model.frame = pd.DataFrame({"a": [1.5, 2.5]})
    rate = operator.attrgetter("K")
    settings = type("Settings", (), {})()
    for f in (model.f, lambda x: x * (3 - frame.K), lambda x: x * (3 - rate(settings))):
        fast = ag.compile(f)
        for model.K in (1, 2):
            frame.K = settings.K = model.K
            assert fast(1.0) == 3 - model.K


@pytest.mark.filterwarnings("ignore:.*uncompiled")
def test_a_nan_that_came_in_does_not_excuse_a_later_error():
    def f(x):
        try:
            with np.errstate(all="raise"):
                return np.log(x)
        except FloatingPointError:
            return 0 * x

    fast = ag.compile(f)
    assert np.isnan(fast(np.array([np.nan, 1.0]))[0])
    assert fast(np.array([-1.0, 1.0])).tolist() == [0, 0]


def test_a_dict_that_iterates_in_its_own_way_is_read_as_it_is_stored():
    table = scipy.sparse.dok_matrix((2, 2))
    fast = ag.compile(ag.grad(lambda x: x * table[0, 1]))
    for table[0, 1] in (2.0, 3.0):
        assert fast(1.0) == table[0, 1]
