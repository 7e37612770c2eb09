"""A network's exact Hessian and weight Jacobian, against JAX's compiled ones."""

import numpy as np

from autograd_lite import nn

from .harness import Row, show, speedup, times_of

INPUTS, HIDDEN, EXAMPLES = 6, 50, 277


def run() -> list[Row]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)
    X, t = rng.normal(size=(EXAMPLES, INPUTS)), rng.normal(size=EXAMPLES)
    net = nn.MLP([INPUTS, HIDDEN, 1], seed=0)

    def output(w, x):
        W1, b1, W2, b2 = jnp.split(w, np.cumsum([HIDDEN * INPUTS, HIDDEN, HIDDEN]))
        return jnp.tanh(x @ W1.reshape(HIDDEN, INPUTS).T + b1) @ W2 + b2[0]

    hessian = jax.jit(jax.hessian(lambda w, X, t: 0.5 * jnp.sum((output(w, X) - t) ** 2)))
    jacobian = jax.jit(jax.vmap(jax.grad(output), in_axes=(None, 0)))
    arguments = [jnp.asarray(array) for array in (net.weights, X, t)]
    cases = [
        (
            "Exact Hessian",
            lambda: nn.error_hessian(net, X, t),
            "`jax.jit(jax.hessian)`",
            lambda: hessian(*arguments).block_until_ready(),
            8,
        ),
        (
            "Weight Jacobian",
            lambda: nn.weight_jacobian(net, X)[:, 0],
            "`jax.jit(jax.vmap(jax.grad))`",
            lambda: jacobian(*arguments[:2]).block_until_ready(),
            1,
        ),
    ]
    rows = []
    for name, ours, peer, theirs, target in cases:
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-9)
        our_time, their_time = times_of(ours, theirs)
        work = f"{name}, {INPUTS}-{HIDDEN}-1 network, {EXAMPLES} examples"
        rows.append(speedup(work, our_time, peer, their_time, target))
    return rows


if __name__ == "__main__":
    show(run())
