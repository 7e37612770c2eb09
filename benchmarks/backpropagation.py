"""The claim of PRML section 5.3.3: a gradient costs O(W), and finite differences O(W²)."""

from functools import partial

import numpy as np

import autograd_lite as ag
from autograd_lite import nn

from .harness import Row, times_of, duration, show

EXAMPLES = 100
MOST_DIFFERENCED = 20_000  # weights


def row(width):
    rng = np.random.default_rng(0)
    net = nn.MLP([width, width, 1], seed=0)
    E, w = nn.error(net, rng.normal(size=(EXAMPLES, width)), rng.normal(size=EXAMPLES)), net.weights
    forward, gradient = times_of(partial(E, w), partial(ag.grad(E), w))
    result = f"{gradient / forward:.1f} forward passes ({duration(gradient)}); central differences "
    if net.size <= MOST_DIFFERENCED:
        differences = partial(ag.testing.finite_difference(E, step=1e-6), w)
        np.testing.assert_allclose(differences(), ag.grad(E)(w), atol=1e-5)
        result += duration(*times_of(differences, seconds=0))
    else:
        result += f"would take {duration(2 * net.size * forward)}"
    work = f"Gradient of `nn.error`, W = {net.size:,}, N = {EXAMPLES}"
    return Row(work, result, "at most 4", gradient <= 4 * forward)


def run() -> list[Row]:
    return [row(width) for width in (9, 31, 99, 315, 999)]


if __name__ == "__main__":
    show(run())
