"""Sparse Jacobians: their growth with size, a dense row and column, and the speed of CasADi."""

import time
import tracemalloc
from functools import partial

import casadi
import numpy as np
from scipy import sparse

import autograd_lite as ag

from .harness import Row, duration, show, speedup, times_of


def broyden(x, join=np.concatenate):
    padded = join([[0.0], x, [0.0]])
    return (3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


def check_broyden(matrix, x):
    exact = sparse.diags_array([-1.0, 3 - 4 * x, -2.0], offsets=[-1, 0, 1], shape=matrix.shape)
    assert matrix.nnz == 3 * len(x) - 2 and abs(matrix - exact).max() < 1e-12


def point(n):
    return np.random.default_rng(0).uniform(0.5, 1.5, n)


def fastest(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def growth():
    jacobian, costs = ag.jacobian(broyden, sparse=True), []
    for n in (10**5, 10**6):
        x = point(n)
        tracemalloc.start()
        matrix = jacobian(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        check_broyden(matrix, x)
        costs.append((fastest(partial(jacobian, x)), peak))
    seconds, peak = costs[1]
    slower, larger = np.divide(costs[1], costs[0])
    result = (
        f"{duration(seconds)} and {peak / 1e6:.0f} MB: {slower:.1f} and {larger:.1f} times those "
        "for a tenth as many"
    )
    met = bool(slower < 20 and larger < 12)  # the smaller one fits in the cache
    return Row("A tridiagonal Jacobian of 10⁶ unknowns", result, "linear", met)


def arrow():
    def f(x):
        return np.concatenate([[np.sum(x**2)], x[0] * np.sin(x[1:])])

    jacobian, x = ag.jacobian(f, sparse=True), point(50_000)
    matrix = jacobian(x)
    assert matrix.nnz == 3 * len(x) - 2
    assert np.allclose(matrix[[0]].toarray(), 2 * x)
    assert np.allclose(matrix[:, [0]].toarray()[1:, 0], np.sin(x[1:]))
    assert np.allclose(matrix.diagonal()[1:], x[0] * np.cos(x[1:]))
    seconds = fastest(partial(jacobian, x))
    work = "One dense row and one dense column, 50,000 unknowns"
    return Row(work, duration(seconds), "5 s", seconds < 5)


def casadi_engines(x):
    """Its usual call, and its quickest: evaluating into a buffer, with the pattern made once."""
    symbols = casadi.SX.sym("x", len(x))
    residuals = broyden(symbols, lambda parts: casadi.vertcat(*parts))
    function = casadi.Function("J", [symbols], [casadi.jacobian(residuals, symbols)], {"cse": True})
    pattern = function(x).sparse()
    entries = np.empty(pattern.nnz)
    buffer, evaluate = function.buffer()
    buffer.set_res(0, memoryview(entries))

    def buffered():
        buffer.set_arg(0, memoryview(x))
        evaluate()
        parts = entries, pattern.indices, pattern.indptr
        return sparse.csc_array(parts, pattern.shape, copy=True)

    return {"CasADi SX": lambda: function(x).sparse(), "CasADi SX with buffers": buffered}


def against_casadi():
    x = point(10_000)
    ours, peers = partial(ag.compile(ag.jacobian(broyden, sparse=True)), x), casadi_engines(x)
    for engine in (ours, *peers.values()):
        check_broyden(engine(), x)
    work = "Broyden's tridiagonal Jacobian, 10,000 unknowns, compiled, to a SciPy matrix"
    rows = []
    for name, peer in peers.items():
        seconds, theirs = times_of(ours, peer)
        rows.append(speedup(work, seconds, name, theirs, 1))
    return rows


def run():
    return [growth(), arrow(), *against_casadi()]


if __name__ == "__main__":
    show(run())
