"""The value and gradient of each family of operations, eagerly, beside PyTorch and HIPS autograd.

Each loss is written once. It takes the vector `x`, a NumPy-like module, and its constants.
"""

from types import SimpleNamespace

import autograd
import autograd.numpy
import numpy as np
import pandas as pd
import torch

import autograd_lite as ag

from .harness import Row, duration, show, times_of

SIDES = {"100": 10, "90,000": 300}  # the elements of `x`, and the side of a square of them


def elementwise(x, xp, c):
    return xp.sum(xp.exp(-x * x) * xp.sin(x) + xp.log1p(x * x) * c.vector)


def indexing(x, xp, c):
    square = x.reshape(c.side, c.side)
    steps = square[1:, ::2] - square[:-1, ::2]
    return xp.sum(steps**2) + xp.sum(x[c.places] * c.vector)


def joining(x, xp, c):
    rows = xp.stack([x, x * c.vector])
    return xp.sum(xp.concatenate([rows, rows * rows]).T ** 2)


def reductions(x, xp, c):
    square = x.reshape(c.side, c.side)
    spread = xp.sum((square - xp.mean(square, 0)) ** 2, 1)
    return xp.sum(xp.amax(square, 1) * spread) + xp.mean(xp.cumsum(x, 0) * c.vector)


def selecting(x, xp, c):
    return xp.sum(xp.where(x > 0, x, 0.1 * x) * xp.maximum(x, c.vector) + xp.clip(x, -0.5, 0.5))


def products(x, xp, c):
    square = x.reshape(c.side, c.side)
    return xp.einsum("ij,ji->", square @ square, c.matrix)


def linear_algebra(x, xp, c):
    square = x.reshape(c.side, c.side)
    covariance = square @ square.T + c.identity
    logs = xp.log(xp.diag(xp.linalg.cholesky(covariance)))
    return xp.sum(logs) + xp.sum(xp.linalg.solve(covariance, c.matrix) ** 2)


def writes(x, xp, c):
    square = x.reshape(c.side, c.side)
    states = xp.zeros_like(square)
    for i in range(1, c.side):
        states[i] = 0.5 * states[i - 1] + square[i]
    return xp.sum(states**2)


def complex_numbers(x, xp, c):
    return xp.sum(xp.abs(xp.fft.fft(xp.exp(1j * x) * c.vector)) ** 2 * c.vector)


def pandas_constants(x, xp, c):
    """The peers refuse a Series, so they get its numbers."""
    return ((x * c.series - c.series) ** 2).sum()


FAMILIES = [
    *(elementwise, indexing, joining, reductions, selecting, products, linear_algebra),
    *(writes, complex_numbers, pandas_constants),
]


def constants(side, convert):
    rng = np.random.default_rng(1)
    vector, matrix = rng.normal(size=side**2), rng.normal(size=(side, side))
    arrays = {"vector": vector, "series": vector, "matrix": matrix, "identity": np.eye(side)}
    arrays["places"] = rng.integers(side**2, size=side**2)
    return SimpleNamespace(side=side, **{name: convert(x) for name, x in arrays.items()})


def engines(loss, side):
    x = np.random.default_rng(0).normal(size=side**2) / np.sqrt(side)
    plain, tensors = constants(side, np.asarray), constants(side, torch.tensor)
    labelled = SimpleNamespace(**vars(plain) | {"series": pd.Series(plain.series)})
    ours, leaf = ag.value_and_grad(loss), torch.tensor(x, requires_grad=True)
    hips = autograd.value_and_grad(loss)

    def with_torch():
        value = loss(leaf, torch, tensors)
        return value.item(), torch.autograd.grad(value, leaf)[0]

    found = {"ours": lambda: ours(x, np, labelled), "PyTorch": with_torch}
    if loss is not writes:  # which HIPS autograd cannot do
        found["HIPS autograd"] = lambda: hips(x, autograd.numpy, plain)
    return found


def row(loss, size):
    calls = engines(loss, SIDES[size])
    for call in calls.values():
        for found, expected in zip(call(), calls["ours"](), strict=True):
            np.testing.assert_allclose(found, expected, 1e-7, 1e-9 * np.max(np.abs(expected)))
    ours, *others = times_of(*calls.values(), seconds=1)
    ratios = [f"{t / ours:.2g}x {peer}" for peer, t in zip([*calls][1:], others, strict=True)]
    work = f"{loss.__name__.replace('_', ' ').capitalize()}, {size} elements"
    return Row(work, f"{', '.join(ratios)} ({duration(ours)})")


def run() -> list[Row]:
    torch.set_num_threads(1)
    return [row(loss, size) for loss in FAMILIES for size in SIDES]


if __name__ == "__main__":
    show(run())
