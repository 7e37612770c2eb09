"""The problems of large_programs.py, compiled, against `jax.jit`. Each has a process of its own."""

import time

import jax
import jax.numpy as jnp
import numpy as np

import autograd_lite as ag

from . import large_programs
from .harness import Row, duration, in_own_process, show, speedup, times_of
from .small_arrays import jitted, loop_by, seconds

PROBLEMS = [  # its name, its sizes, and the speed to reach
    ("lse", (2500,), None),
    ("lse", (80_000,), 2),
    ("lse", (1_280_000,), 2),
    ("gmm", (2, 5, 1000), None),
    ("gmm", (20, 25, 1000), 1.2),
    ("gmm", (64, 100, 1000), None),
    ("ode", (10_000, 10), 2),
    ("ode", (100_000, 100), None),
    ("lstm", (2, 1024), 2.5),
    ("lstm", (4, 4096), None),
    ("lstm", (6, 8192), None),
    ("ba", (49, 7776, 31_843), 3),
    ("ba", (372, 47_423, 204_472), None),
    ("ba", (1723, 156_502, 678_718), None),
    ("kmeans", (10, 1000, 8), None),
    ("kmeans", (100, 5000, 32), None),
    ("llsq", (16_392, 128), None),
    ("hand", (22, 500), None),
    ("peaks", (100_000,), None),
    ("peaks", (100_000, 32), None),
    ("heat", (100, 50), None),
    ("atoms", (300,), None),
    ("springs", (10_000, 100_000), None),
    ("classifier", (2000, 64), None),
    ("classifier", (2000, 64, 32), None),
]


def derivative(problem, library, xp, scan):
    def f(p):
        return problem.f(p, xp, loop_by(scan))

    if problem.wanted == "gradient":
        return library.value_and_grad(f)
    if problem.wanted == "newton":
        return lambda p: xp.divide(*library.jvp(library.grad(f), (p,), (xp.ones(p.shape),)))
    if library is ag:
        return ag.jacobian(f, sparse=problem.wanted == "sparse")
    return jax.jacfwd(f) if problem.blocks is None else lambda p: problem.blocks(p, jax)


def check(ours, theirs):
    theirs = jax.tree.leaves(theirs)
    if hasattr(ours, "nnz"):  # JAX is spared assembling a matrix, so only the sizes compare
        ours, theirs = [abs(ours).sum()], [sum(np.abs(x).sum() for x in theirs)]
    for found, expected in zip(jax.tree.leaves(ours), theirs, strict=True):
        tolerance = 1e-3 if expected.dtype == np.float32 else 1e-8
        np.testing.assert_allclose(found, expected, tolerance, tolerance * np.abs(expected).max())


def row(name, sizes, target):
    problem = getattr(large_programs, name)(*sizes)
    jitted(jnp.negative, 1.0)()  # starts its back end
    compiled = ag.compile(derivative(problem, ag, np, ag.scan))
    theirs = jitted(derivative(problem, jax, jnp, jax.lax.scan), problem.p)

    def ours():
        return compiled(problem.p)

    first, their_first = seconds(ours) + seconds(ours), seconds(theirs)
    check(ours(), theirs())
    work = f"`{name}({', '.join(map(str, sizes))})`"
    mine, peer = times_of(ours, theirs, seconds=1.5)
    found = speedup(work, mine, "`jax.jit`", peer, target)
    start = f"; starts in {duration(first)} against {duration(their_first)}"
    return found._replace(result=found.result + start)


def million_steps():
    def last(p):
        return ag.scan(lambda x, _: (x + 1e-6 * np.sin(p * x), None), 1.0, length=10**6)[0]

    start, gradient = time.perf_counter(), ag.compile(ag.grad(last))
    slope, elapsed = gradient(0.5), time.perf_counter() - start
    np.testing.assert_allclose(slope, (last(0.5001) - last(0.4999)) / 2e-4, rtol=1e-6)
    work = "The gradient of a scalar `scan` of 10⁶ steps"
    return Row(work, f"{duration(elapsed)} for the first call", "under 1 s", elapsed < 1)


def run() -> list[Row]:
    return [*(in_own_process(row, *problem) for problem in PROBLEMS), in_own_process(million_steps)]


if __name__ == "__main__":
    show(run())
