"""Plain scalar code against micrograd, and the time to import."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from . import scalar_programs as programs
from .harness import Row, own_process, show, speedup

ENGINES = {
    "ours": ("autograd_lite", "autograd_lite.nn.scalar", 20),
    "micrograd": ("micrograd.engine", "micrograd.nn", 2),
}


@functools.cache
def moons_problem(engine):
    values, networks, steps = ENGINES[engine]
    X, y = programs.moons_data()
    model = importlib.import_module(networks).MLP(2, [16, 16, 1])
    return model, importlib.import_module(values).Value, X, y, steps


def moons(engine):
    """The mean time of several steps, so that collecting their garbage counts; and the gradient."""
    model, Value, X, y, steps = moons_problem(engine)
    start = time.perf_counter()
    for _ in range(steps):
        model.zero_grad()
        loss = programs.moons_with_model(model, Value, X, y)
        loss.backward()
    seconds = (time.perf_counter() - start) / steps
    np.testing.assert_allclose(loss.data, programs.MOONS_FIRST_LOSS, rtol=1e-14)
    return seconds, [p.grad for p in model.parameters()]


def moons_times():
    """Each engine keeps a process of its own, and they take turns."""
    with own_process() as ours, own_process() as theirs:
        turns = [(ours, "ours"), (theirs, "micrograd")] * 8
        times, gradients = zip(*(x.submit(moons, name).result() for x, name in turns), strict=True)
    np.testing.assert_allclose(gradients[0], gradients[1], atol=1e-12)
    return np.mean(times[::2]), np.mean(times[1::2])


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
    ours, theirs = moons_times()
    numpy, added = import_times()
    return [
        speedup("Moons, eager", ours, "micrograd", theirs, 12),
        speedup("`import autograd_lite`, once NumPy is loaded", added, "`import numpy`", numpy, 1),
    ]


if __name__ == "__main__":
    show(run())
