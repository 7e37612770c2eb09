"""The guide's character model: one compiled minibatch step, with new rows at every call."""

import itertools

import numpy as np

import autograd_lite as ag

from .harness import Row, show, speedup, times_of

LETTERS, CONTEXT, WIDTH, HIDDEN, BATCH = 27, 3, 10, 64, 32
rng = np.random.default_rng(0)
TEXT = rng.integers(0, LETTERS, 200_000)
SHAPES = {
    "C": (LETTERS, WIDTH),
    "W": (CONTEXT * WIDTH, HIDDEN),
    "b": HIDDEN,
    "V": (HIDDEN, LETTERS),
}
START = {name: rng.normal(0, 0.1, shape) for name, shape in SHAPES.items()}
BATCHES = list(rng.integers(0, len(TEXT) - CONTEXT, (256, BATCH)))


def stepper(value_and_grad, xp, log_softmax, text):
    def loss(p, starts):
        context, target = text[starts[:, None] + np.arange(CONTEXT)], text[starts + CONTEXT]
        hidden = xp.tanh(p["C"][context].reshape(BATCH, -1) @ p["W"] + p["b"])
        return -xp.mean(log_softmax(hidden @ p["V"], axis=1)[np.arange(BATCH), target])

    def step(p, starts):
        value, gradient = value_and_grad(loss)(p, starts)
        return {name: p[name] - 0.1 * gradient[name] for name in p}, value

    return step


def training(step, start, batches):
    """A function that takes the next step and gives its loss."""
    p, supply = start, itertools.cycle(batches)

    def take():
        nonlocal p
        p, value = step(p, next(supply))
        return float(value)

    return take


def with_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy
    step = jax.jit(stepper(jax.value_and_grad, jnp, jax.nn.log_softmax, jnp.asarray(TEXT)))
    return training(step, jax.device_put(START), jax.device_put(BATCHES))


def with_torch():
    import torch

    torch.set_num_threads(1)
    text, offsets = torch.tensor(TEXT), torch.arange(CONTEXT)

    def step(p, starts):
        context, target = text[starts[:, None] + offsets], text[starts + CONTEXT]
        hidden = torch.tanh(torch.addmm(p["b"], p["C"][context].view(BATCH, -1), p["W"]))
        value = torch.nn.functional.cross_entropy(hidden @ p["V"], target)
        weights = list(p.values())
        gradients = torch.autograd.grad(value, weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-0.1)
        return p, value.detach()

    start = {name: torch.tensor(x, requires_grad=True) for name, x in START.items()}
    return training(step, start, [torch.tensor(rows) for rows in BATCHES])


def run() -> list[Row]:
    step = stepper(ag.value_and_grad, np, ag.log_softmax, TEXT)
    compiled = training(ag.compile(step), START, BATCHES)
    peers = {
        "uncompiled": training(step, START, BATCHES),
        "`jax.jit`": with_jax(),
        "PyTorch": with_torch(),
    }
    losses = [compiled() for _ in range(20)]
    for peer in peers.values():
        np.testing.assert_allclose([peer() for _ in losses], losses, rtol=1e-10)
    ours, *theirs = times_of(compiled, *peers.values())
    work = f"Character model, {CONTEXT * WIDTH}-{HIDDEN}-{LETTERS}, a compiled step of {BATCH} rows"
    return [speedup(work, ours, name, time) for name, time in zip(peers, theirs, strict=True)]


if __name__ == "__main__":
    show(run())
