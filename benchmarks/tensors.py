"""Gradients and Hessians of tanh networks, against PyTorch, JAX and hand-written NumPy."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import torch

import autograd_lite as ag

from .harness import Row, show, speedup, times_of

jax.config.update("jax_enable_x64", True)


def problem(sizes, count):
    """Each layer's weights and biases in one list, the inputs and the targets."""
    rng = np.random.default_rng(0)
    shapes = [shape for m, n in pairwise(sizes) for shape in ((m, n), (n,))]
    weights = [rng.normal(size=shape) / np.sqrt(shape[0]) for shape in shapes]
    return weights, rng.normal(size=(count, sizes[0])), rng.normal(size=(count, sizes[-1]))


def loss(weights, z, t, tanh=np.tanh):
    for W, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        z = tanh(z @ W + b)
    return 0.5 * ((z @ weights[-2] + weights[-1] - t) ** 2).sum()


def by_hand(weights, X, t):
    layers = [X]
    for W, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        layers.append(np.tanh(layers[-1] @ W + b))
    delta = layers[-1] @ weights[-2] + weights[-1] - t
    value, gradients = 0.5 * (delta**2).sum(), []
    for z, W in zip(layers[::-1], weights[-2::-2], strict=True):
        gradients[:0] = z.T @ delta, delta.sum(axis=0)
        if z is not X:
            delta = (delta @ W.T) * (1 - z * z)
    return value, gradients


def with_backward(leaves, X, t, tanh, cleared):
    for leaf in leaves:
        cleared(leaf)
    value = loss(leaves, X, t, tanh)
    value.backward()
    return value.data, [leaf.grad for leaf in leaves]


def gradient_engines(weights, X, t):
    ours = [ag.Tensor(w) for w in weights]
    theirs = [torch.tensor(w, requires_grad=True) for w in weights]
    data = torch.tensor(X), torch.tensor(t)
    jitted = jax.jit(jax.value_and_grad(partial(loss, tanh=jnp.tanh)))
    on_device = jax.tree.map(jnp.asarray, (weights, X, t))
    return {
        "eager `backward()`": partial(with_backward, ours, X, t, np.tanh, ag.Tensor.zero_grad),
        "eager `value_and_grad`": partial(ag.value_and_grad(loss), weights, X, t),
        "compiled": partial(ag.compile(ag.value_and_grad(loss)), weights, X, t),
        "hand-written NumPy": partial(by_hand, weights, X, t),
        "PyTorch": partial(
            with_backward, theirs, *data, torch.tanh, lambda leaf: setattr(leaf, "grad", None)
        ),
        "`jax.jit`": lambda: jax.block_until_ready(jitted(*on_device)),
    }


def gradient_rows(sizes, count, comparisons):
    engines = gradient_engines(*problem(sizes, count))
    value, gradients = engines["hand-written NumPy"]()
    for engine in engines.values():
        found = engine()
        for ours, expected in zip([found[0], *found[1]], [value, *gradients], strict=True):
            np.testing.assert_allclose(ours, expected, rtol=1e-8, atol=1e-9)
    rows = []
    for mode, peer, target in comparisons:
        ours, theirs = times_of(engines[mode], engines[peer], seconds=4)
        work = f"{'-'.join(map(str, sizes))} gradient, N = {count}, {mode}"
        rows.append(speedup(work, ours, peer, theirs, target))
    return rows


def hessian_rows(inputs, hidden, count):
    weights, X, t = problem([inputs, hidden, 1], count)
    w = np.concatenate([array.ravel() for array in weights])
    ends = np.cumsum([0, *(array.size for array in weights)]).tolist()

    def error(w, X, t, tanh):
        parts = zip(pairwise(ends), weights, strict=True)
        return loss([w[a:b].reshape(like.shape) for (a, b), like in parts], X, t, tanh)

    jitted = jax.jit(jax.hessian(partial(error, tanh=jnp.tanh)))
    on_device = [jnp.asarray(array) for array in (w, X, t)]
    eager = ag.hessian(partial(error, tanh=np.tanh))
    engines = {
        "`ag.hessian`": partial(eager, w, X, t),
        "Compiled `ag.hessian`": partial(ag.compile(eager), w, X, t),
        "`torch.func.hessian`": partial(
            torch.func.hessian(partial(error, tanh=torch.tanh)), *map(torch.tensor, (w, X, t))
        ),
        "`jax.jit`": lambda: jitted(*on_device).block_until_ready(),
    }
    rows = []
    for mode, peer, target in [
        ("`ag.hessian`", "`torch.func.hessian`", 4),
        ("Compiled `ag.hessian`", "`jax.jit`", None),
    ]:
        np.testing.assert_allclose(engines[mode](), engines[peer](), rtol=1e-9, atol=1e-9)
        ours, theirs = times_of(engines[mode], engines[peer])
        rows.append(speedup(f"{mode}, W = {len(w)}, N = {count}", ours, peer, theirs, target))
    return rows


def run() -> list[Row]:
    small = [
        ("eager `backward()`", "PyTorch", 2.2),
        ("eager `value_and_grad`", "eager `backward()`", 0.85),
        ("eager `value_and_grad`", "PyTorch", None),
        ("compiled", "hand-written NumPy", 0.8),
        ("compiled", "`jax.jit`", None),
    ]
    large = [
        ("eager `backward()`", "hand-written NumPy", 0.85),
        ("eager `value_and_grad`", "hand-written NumPy", 0.85),
        ("eager `backward()`", "PyTorch", None),
    ]
    return [
        *gradient_rows([1, 10, 1], 30, small),
        *gradient_rows([784, 512, 512, 10], 1024, large),
        *hessian_rows(1, 10, 30),
        *hessian_rows(6, 50, 277),
    ]


if __name__ == "__main__":
    show(run())
