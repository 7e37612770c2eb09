"""Eager array code as people write it: loops over elements, writes, a small language model."""

import numpy as np
import torch

import autograd_lite as ag

from .harness import Row, show, speedup, times_of

LOOPS = {
    "Rosenbrock": lambda x, n: sum(
        100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(n - 1)
    ),
    "products of neighbours": lambda x, n: sum(x[i] * x[i + 1] for i in range(n - 1)),
}


def loop_row(name, loop, n=1000):
    start = np.random.default_rng(0).normal(size=n)
    tensor, values = ag.Tensor(start), [ag.Value(x) for x in start]

    def on_tensor():
        tensor.zero_grad()
        loop(tensor, n).backward()
        return tensor.grad

    def on_values():
        for value in values:
            value.zero_grad()
        loop(values, n).backward()
        return [value.grad for value in values]

    np.testing.assert_allclose(on_tensor(), on_values(), rtol=1e-10)
    ours, theirs = times_of(on_tensor, on_values)
    return speedup(f"A loop over `x[i]` of a `Tensor`: {name}", ours, "`Value`s", theirs, 0.5)


def character_row():
    rng = np.random.default_rng(0)
    shapes = [(27, 10), (30, 200), (200,), (200, 27), (27,)]
    weights = [rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
    context, following = rng.integers(27, size=(32, 3)), rng.integers(27, size=32)
    mine = [ag.Tensor(w) for w in weights]
    peers = [torch.tensor(w, requires_grad=True) for w in weights]
    ids, labels, rows = torch.tensor(context), torch.tensor(following), np.arange(32)

    def ours():
        C, W1, b1, W2, b2 = mine
        for w in mine:
            w.zero_grad()
        logits = np.tanh(C[context].reshape(32, 30) @ W1 + b1) @ W2 + b2
        loss = -ag.log_softmax(logits)[rows, following].mean()
        loss.backward()
        return loss.data, *(w.grad for w in mine)

    def theirs():
        C, W1, b1, W2, b2 = peers
        for w in peers:
            w.grad = None
        logits = torch.tanh(C[ids].view(32, 30) @ W1 + b1) @ W2 + b2
        loss = torch.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        return loss.item(), *(w.grad for w in peers)

    for found, expected in zip(ours(), theirs(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)
    mine_time, their_time = times_of(ours, theirs)
    return speedup("Character model, float32, batch of 32", mine_time, "PyTorch", their_time, 1)


def run() -> list[Row]:
    return [*(loop_row(*pair) for pair in LOOPS.items()), character_row()]


if __name__ == "__main__":
    show(run())
