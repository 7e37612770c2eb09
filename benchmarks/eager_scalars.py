"""Plain scalar code against micrograd, and the time to import."""

import importlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from . import scalar_programs as programs
from .harness import Row, in_own_process, show, speedup

STEPS = 20


def moons(engine, networks):
    """The mean time of a step, so that collecting its garbage counts, and the gradient."""
    Value = importlib.import_module(engine).Value
    X, y = programs.moons_data()
    model = importlib.import_module(networks).MLP(2, [16, 16, 1])
    start = time.perf_counter()
    for _ in range(STEPS):
        model.zero_grad()
        loss = programs.moons_with_model(model, Value, X, y)
        loss.backward()
    seconds = (time.perf_counter() - start) / STEPS
    np.testing.assert_allclose(loss.data, programs.MOONS_FIRST_LOSS, rtol=1e-14)
    return seconds, [p.grad for p in model.parameters()]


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
    ours, theirs = [], []
    for _ in range(3):
        ours.append(in_own_process(moons, "autograd_lite", "autograd_lite.nn.scalar"))
        theirs.append(in_own_process(moons, "micrograd.engine", "micrograd.nn"))
    np.testing.assert_allclose(ours[0][1], theirs[0][1], atol=1e-12)
    numpy, added = import_times()
    return [
        speedup("Moons, eager", min(ours)[0], "micrograd", min(theirs)[0], 12),
        speedup("`import autograd_lite`, once NumPy is loaded", added, "`import numpy`", numpy, 1),
    ]


if __name__ == "__main__":
    show(run())
