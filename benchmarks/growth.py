"""Time and peak memory at a usual size and at ten times that. Each job checks its own result."""

import gc
import time
import tracemalloc
import warnings

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite import nn

from .harness import Row, duration, in_own_process, show

SLACK = 2  # for caches, which help the smaller size
MATRIX = np.roll(np.eye(1000), 1, axis=0)


def chain(n):
    x = y = ag.Value(1.0)
    for _ in range(n):
        y = y * -1.0
    y.backward()
    assert x.grad == 1


def wide_sum(n):
    terms = [ag.Value(i) for i in range(n)]
    sum(x * x for x in terms).backward()
    assert terms[-1].grad == 2 * (n - 1)


def element_loop(n):
    x = np.arange(float(n))
    assert_allclose(ag.grad(lambda x: sum(x[i] * x[i] for i in range(n)))(x), 2 * x)


def matrix_loop(n):
    def first_element(x):
        for _ in range(n):
            x = MATRIX @ x
        return x[0]

    assert ag.grad(first_element)(np.ones(1000))[-n % 1000] == 1


def compiling(n):
    step = ag.compile(ag.grad(lambda x: sum(np.sin(x * k) for k in range(n))))
    assert step(0.0) == n * (n - 1) / 2


def jacobian(n):
    x = np.arange(float(n))
    assert_allclose(np.diag(ag.jacobian(np.sin)(x)), np.cos(x))


def weight_jacobian(n):
    assert np.all(nn.weight_jacobian(nn.MLP([6, 20, 1], seed=0), np.ones((n, 6)))[..., -1] == 1)


def fitting(n):
    X = np.random.default_rng(0).normal(size=(n, 3))
    with warnings.catch_warnings(action="ignore", category=nn.ConvergenceWarning):
        result = nn.fit(nn.MLP([3, 10, 1], seed=0), X, np.sin(X[:, 0]), max_steps=30)
    assert result.error < 0.01 * n


# name: (job, usual size, how much more work ten times that size needs)
JOBS = {
    "A chain of {} scalars": (chain, 200_000, 10),
    "A sum of {} squared scalars": (wide_sum, 100_000, 10),
    "A loop over `x[i]`, {} elements": (element_loop, 100_000, 10),
    "{} products with a constant 1000 by 1000 matrix": (matrix_loop, 100, 10),
    "Compiling a sum of {} sines": (compiling, 20_000, 10),
    "A square `ag.jacobian`, {} rows": (jacobian, 400, 100),
    "`nn.weight_jacobian`, {} examples": (weight_jacobian, 10_000, 10),
    "30 steps of `nn.fit`, {} examples": (fitting, 2_000, 10),
}


def measure(job, size):
    """The least time, and the peak of traced memory from a separate run."""
    times = []
    while len(times) < 3 and sum(times) < 10:
        start = time.perf_counter()
        job(size)
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    job(size)
    return min(times), tracemalloc.get_traced_memory()[1]


def kept_by_training(compiled):
    """Bytes held after 10,000 steps, beyond those held after 1,000."""
    net, x = nn.MLP([1, 10, 1], seed=0), np.linspace(-1, 1, 30)
    E, optimiser = nn.error(net, x, x * x), nn.Adam(net.parameters())
    loss = ag.compile(E) if compiled else E
    tracemalloc.start()
    held = []
    for steps in (1_000, 9_000):
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()
        gc.collect()  # which also empties the lists in which Python keeps freed tuples
        held.append(tracemalloc.get_traced_memory()[0])
    assert E(net.weights) < 0.01
    return held[1] - held[0]


def run() -> list[Row]:
    rows = []
    for name, (job, size, needed) in JOBS.items():
        (t, m), (T, M) = (in_own_process(measure, job, n) for n in (size, 10 * size))
        result = f"{duration(t)} to {duration(T)}; {m / 1e6:,.1f} to {M / 1e6:,.1f} MB"
        met = max(T / t, M / m) <= SLACK * needed
        work = name.format(f"{size:,} to {10 * size:,}")
        rows.append(Row(work, result, f"about {needed}-fold", met))
        if job is chain:
            each = M / (10 * size)
            work = "A scalar node, at the peak of its backward pass"
            rows.append(Row(work, f"{each:.0f} bytes", "at most 330", each <= 330))
    for name, compiled in [("eager", False), ("compiled", True)]:
        kept = in_own_process(kept_by_training, compiled)
        result = f"{kept / 1e3:+.1f} kB from step 1,000 on"
        rows.append(Row(f"10,000 training steps, {name}", result, "flat", kept < 9_000))
    return rows


if __name__ == "__main__":
    show(run())
