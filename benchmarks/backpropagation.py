"""The claim of PRML section 5.3.3: a gradient costs O(W), and finite differences O(W²)."""

import time
from functools import partial

import numpy as np

import autograd_lite as ag
from autograd_lite import nn

from .harness import Row, duration, show, times_of

EXAMPLES = 100
MOST_DIFFERENCED = 20_000  # weights


def row(width):
    rng = np.random.default_rng(0)
    net = nn.MLP([width, width, 1], seed=0)
    E, w = nn.error(net, rng.normal(size=(EXAMPLES, width)), rng.normal(size=EXAMPLES)), net.weights
    calls = [partial(f, w) for f in (E, ag.grad(E), ag.compile(ag.grad(E)))]
    np.testing.assert_allclose(calls[1](), calls[2](), atol=1e-9)
    forward, gradient, compiled = times_of(*calls)
    result = (
        f"{gradient / forward:.1f} forward passes ({duration(gradient)}), or "
        f"{compiled / forward:.1f} compiled; central differences "
    )
    if net.size <= MOST_DIFFERENCED:
        start = time.perf_counter()
        differences = ag.testing.finite_difference(E, step=1e-6)(w)
        result += duration(time.perf_counter() - start)
        np.testing.assert_allclose(differences, calls[1](), atol=1e-5)
    else:
        result += f"would take {duration(2 * net.size * forward)}"
    work = f"Gradient of `nn.error`, W = {net.size:,}, N = {EXAMPLES}"
    return Row(work, result, "at most 4, eager", gradient <= 4 * forward)


def run() -> list[Row]:
    return [row(width) for width in (9, 31, 99, 315, 999)]


if __name__ == "__main__":
    show(run())
