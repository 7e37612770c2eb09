"""Per-example gradients of a 6-20-1 network by `vmap`, against JAX and against a loop."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import autograd_lite as ag

from .harness import Row, show, speedup, times_of

jax.config.update("jax_enable_x64", True)

AXES = (None, 0, 0)
WORK = "Per-example gradients of a 6-20-1 network on 500 examples"


def loss(weights, x, t, tanh=np.tanh):
    W1, b1, W2, b2 = weights
    return 0.5 * ((tanh(x @ W1 + b1) @ W2 + b2 - t) ** 2).sum()


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) / 3 for shape in [(6, 20), (20,), (20, 1), (1,)]]
    X, t = rng.normal(size=(500, 6)), rng.normal(size=(500, 1))
    gradient = ag.grad(loss)
    eager = partial(ag.vmap(gradient, AXES), weights, X, t)
    compiled = partial(ag.compile(ag.vmap(gradient, AXES)), weights, X, t)
    jitted = jax.jit(jax.vmap(jax.grad(partial(loss, tanh=jnp.tanh)), AXES))
    on_device = jax.tree.map(jnp.asarray, (weights, X, t))

    def with_jax():
        return jax.block_until_ready(jitted(*on_device))

    def looped():
        rows = [gradient(weights, *example) for example in zip(X, t, strict=True)]
        return [np.stack(parts) for parts in zip(*rows, strict=True)]

    for engine in (eager, compiled, looped):
        for found, expected in zip(engine(), with_jax(), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    ours, theirs = times_of(compiled, with_jax)
    batched, in_turn = times_of(eager, looped)
    return [
        speedup(f"{WORK}, compiled", ours, "`jax.jit(jax.vmap(jax.grad(f)))`", theirs, 1),
        speedup(f"{WORK}, uncompiled", batched, "a loop", in_turn),
    ]


if __name__ == "__main__":
    show(run())
