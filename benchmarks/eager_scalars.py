"""Eager scalar code, built and plain, against micrograd; and the time to import."""

import contextlib
import functools
import importlib
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np

from . import scalar_programs as programs
from .harness import ROOT, Row, in_own_process, own_process, speedup

ENGINES = {  # where Value and MLP are, and the steps in a round
    "installed": ("autograd_lite", "autograd_lite.nn.scalar", 20),
    "plain": ("autograd_lite", "autograd_lite.nn.scalar", 10),
    "micrograd": ("micrograd.engine", "micrograd.nn", 2),
}


@functools.cache
def modules_of(engine):
    if engine == "plain":
        sys.path.insert(0, str(ROOT))  # a checkout is never compiled
    return [importlib.import_module(name) for name in ENGINES[engine][:2]]


@functools.cache
def moons_problem(engine):
    values, networks = modules_of(engine)
    X, y = programs.moons_data()
    model = networks.MLP(2, [16, 16, 1])
    return model.parameters(), lambda: programs.moons_with_model(model, values.Value, X, y)


@functools.cache
def attention_problem(engine):
    """micrograd has no exp, so this one is only ours."""
    rng, Value = np.random.default_rng(0), modules_of(engine)[0].Value
    w, tokens = [Value(x) for x in rng.normal(0, 0.2, 468)], rng.normal(size=(24, 12)).tolist()
    return w, lambda: programs.attention(w, SimpleNamespace(exp=Value.exp), tokens)


def one_round(problem, engine):
    """The mean time of several steps, so that collecting their garbage counts; and the numbers."""
    (parameters, loss_of), steps = problem(engine), ENGINES[engine][2]
    start = time.perf_counter()
    for _ in range(steps):
        for p in parameters:
            p.grad = 0.0
        loss = loss_of()
        loss.backward()
    return (time.perf_counter() - start) / steps, [loss.data, *(p.grad for p in parameters)]


def times_of(problem, engines):
    """Each engine keeps a process of its own, and they take turns."""
    with contextlib.ExitStack() as stack:
        pools = {engine: stack.enter_context(own_process()) for engine in engines}
        rounds = [pools[x].submit(one_round, problem, x).result() for x in engines * 5]
    for _, numbers in rounds:
        np.testing.assert_allclose(numbers, rounds[0][1], rtol=1e-10, atol=1e-12)
    if problem is moons_problem:
        np.testing.assert_allclose(numbers[0], programs.MOONS_FIRST_LOSS, rtol=1e-14)
    return np.median(np.reshape([seconds for seconds, _ in rounds], (-1, len(engines))), axis=0)


def node_bytes():
    """Of a product, after the backward pass; and whether the core is compiled."""
    y = a = modules_of("installed")[0].Value(1.0)
    tracemalloc.start()
    for _ in range(100_000):
        y = y * a
    y.backward()
    built = importlib.import_module("autograd_lite.core.support.collector").BUILT
    return tracemalloc.get_traced_memory()[0] / 100_000, built


def import_times():
    """NumPy's, and ours on top of it."""
    code = (
        "from time import perf_counter as now; a = now(); import numpy; b = now(); "
        "import autograd_lite; print(b - a, now() - b)"
    )
    with tempfile.TemporaryDirectory() as cache:  # of bytecode, as an installed package has
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        runs = [subprocess.check_output([sys.executable, "-c", code], env=env) for _ in range(10)]
    return np.median(np.array([run.split() for run in runs], float), axis=0)


def run() -> list[Row]:
    size, built = in_own_process(node_bytes)
    if not built:
        raise SystemExit("This needs a compiled core. Run: python -m benchmarks --only eager")
    ours, plain, theirs = times_of(moons_problem, list(ENGINES))
    attention = times_of(attention_problem, ["installed", "plain"])
    numpy, added = import_times()
    return [
        speedup("Moons", ours, "micrograd", theirs, 30),
        speedup("Moons", ours, "the plain Python core", plain, 3),
        speedup("Moons, with the plain Python core", plain, "micrograd", theirs),
        speedup("Scalar attention", attention[0], "the plain Python core", attention[1]),
        Row("A scalar node, with its number and gradient", f"{size:.0f} bytes"),
        speedup("`import autograd_lite`, once NumPy is loaded", added, "`import numpy`", numpy, 1),
    ]
