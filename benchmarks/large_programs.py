"""Larger problems on seeded synthetic data, written once for NumPy and JAX.

The first eight are modelled on those of GradBench (https://github.com/gradbench/gradbench).
Each function takes sizes, and gives a `Problem`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Problem(NamedTuple):
    """`f(p, xp, loop)` is as in array_programs.py.

    `wanted` is its "gradient", its "jacobian", a "sparse" one, or a "newton" step from the diagonal
    of its Hessian. For a sparse one, `blocks(p, jax)` gives the same numbers in JAX's best way.
    """

    f: Callable
    p: Any
    wanted: str = "gradient"
    blocks: Callable | None = None


def log_sum_exp(x, xp):
    peak = xp.max(x, axis=-1, keepdims=True)
    return peak[..., 0] + xp.log(xp.sum(xp.exp(x - peak), axis=-1))


def lse(n):
    return Problem(lambda x, xp, loop: log_sum_exp(x, xp), np.random.default_rng(1).random(n))


def gmm(dimensions, components, count):
    """A Gaussian mixture whose precisions have triangular factors, with a prior on those."""
    rng, below = np.random.default_rng(1), np.tril_indices(dimensions, -1)
    points = rng.normal(size=(count, dimensions))
    source = np.zeros((dimensions, dimensions), int)  # of a factor's elements; the first is a zero
    source[np.diag_indices(dimensions)] = 1 + np.arange(dimensions)
    source[below] = 1 + dimensions + np.arange(len(below[0]))

    def f(p, xp, loop):
        weights, centres, log_diagonals, others = p
        entries = xp.concatenate([np.zeros((components, 1)), xp.exp(log_diagonals), others], 1)
        factors = entries[:, source]
        white = (points - centres[:, None]) @ xp.swapaxes(factors, 1, 2)
        scores = weights + xp.sum(log_diagonals, 1) - 0.5 * xp.sum(white**2, 2).T
        fit = xp.sum(log_sum_exp(scores, xp)) - count * log_sum_exp(weights, xp)
        return fit - 0.5 * xp.sum(factors**2)

    widths = (), (dimensions,), (dimensions,), below[0].shape
    return Problem(f, tuple(rng.normal(size=(components, *width)) for width in widths))


def ode(n, steps):
    """Runge-Kutta steps along a chain, in which each unknown drives the next."""

    def f(rates, xp, loop):
        def slope(y):
            return rates * xp.concatenate([np.ones(1), y[:-1]])

        def step(y, _, dt=2 / steps):
            first = slope(y)
            second = slope(y + dt / 2 * first)
            third = slope(y + dt / 2 * second)
            return y + dt / 6 * (first + 2 * second + 2 * third + slope(y + dt * third))

        return xp.sum(loop(step, np.ones(n), np.arange(steps)))

    return Problem(f, np.random.default_rng(1).random(n))


def lstm(layers, length, width=14):
    """An LSTM with diagonal weights, scored on the next row of a sequence of bits."""
    rng = np.random.default_rng(1)
    bits, first = rng.integers(2, size=(length, width)) * 1.0, rng.random((layers, 2, width))
    pairs = np.stack([bits[:-1], bits[1:]], 1)

    def f(p, xp, loop):
        gates, (before, after, offset) = [[*map(tuple, layer)] for layer in p[0]], p[1]

        def logistic(a):
            return 1 / (1 + xp.exp(-a))

        def step(state, pair):
            signal, memories = before * pair[0], []
            for (w, b), (hidden, cell) in zip(gates, state[0], strict=True):
                kept = cell * logistic(signal * w[0] + b[0])
                cell = kept + logistic(hidden * w[1] + b[1]) * xp.tanh(hidden * w[3] + b[3])
                signal = logistic(signal * w[2] + b[2]) * xp.tanh(cell)
                memories.append((signal, cell))
            scores = after * signal + offset
            fit = xp.sum(pair[1] * (scores - xp.log(2 + xp.sum(xp.exp(scores)))))
            return memories, state[1] - fit

        return loop(step, ([*map(tuple, first)], 0.0), pairs)[1] / pairs[:, 1].size

    return Problem(f, (rng.random((layers, 2, 4, width)), rng.random((3, width))))


def _projection_error(camera, point, weight, seen, xp):
    turn, v = camera[..., :3], point - camera[..., 3:6]
    angle = xp.sqrt(xp.sum(turn * turn, -1, keepdims=True))
    axis = turn / angle
    height = xp.sum(axis * v, -1, keepdims=True) * (1 - xp.cos(angle))
    v = v * xp.cos(angle) + xp.cross(axis, v) * xp.sin(angle) + axis * height
    image = v[..., :2] / v[..., 2:]
    radius = xp.sum(image * image, -1, keepdims=True)
    zoom = camera[..., 6:7] * (1 + radius * (camera[..., 9:10] + radius * camera[..., 10:]))
    return weight * (zoom * image + camera[..., 7:9] - seen)


def ba(cameras, points, observations):
    """Bundle adjustment: where cameras see points."""
    rng = np.random.default_rng(1)
    camera, point = (
        rng.integers(cameras, size=observations),
        rng.integers(points, size=observations),
    )
    seen = rng.normal(0, 100, (observations, 2))

    def f(p, xp, loop):
        errors = _projection_error(p[0][camera], p[1][point], p[2][:, None], seen, xp)
        return xp.concatenate([errors.ravel(), 1 - p[2] ** 2])

    def blocks(p, jax):
        block = jax.jacrev(lambda *rows: _projection_error(*rows, jax.numpy), (0, 1, 2))
        return *jax.vmap(block)(p[0][camera], p[1][point], p[2][:, None], seen), -2 * p[2]

    usual = np.array([0, 0, 0, 0, 0, -20, 400, 0, 0, 0, 0])
    p = (
        usual + rng.normal(0, 0.1, (cameras, 11)),
        rng.normal(size=(points, 3)),
        rng.random(observations),
    )
    return Problem(f, p, "sparse", blocks)


def kmeans(clusters, count, dimensions):
    rng = np.random.default_rng(1)
    points = rng.random((count, dimensions))

    def f(centres, xp, loop):
        return xp.sum(xp.min(xp.sum((points[:, None] - centres) ** 2, -1), 1))

    return Problem(f, points[:clusters] + 0.01, "newton")


def llsq(count, degree):
    """A polynomial, by Horner's rule, fitted to a step."""
    t = np.linspace(-1, 1, count)

    def f(coefficients, xp, loop):
        fitted = loop(lambda y, c: y * t + c, np.zeros(count), coefficients)
        return 0.5 * xp.sum((np.sign(t) - fitted) ** 2)

    return Problem(f, np.random.default_rng(1).random(degree))


def hand(bones, count):
    """Points on a skin, each moved by a blend of a chain of bones."""
    rng = np.random.default_rng(1)
    skin, blend = rng.normal(size=(count, 3)), rng.dirichlet(np.ones(bones), count)

    def f(angles, xp, loop):
        cos, sin, zero = xp.cos(angles), xp.sin(angles), 0 * angles
        rows = [cos, -sin, zero, zero, zero, zero - 1, sin, cos, zero]
        chain = [*xp.stack(rows, 1).reshape(bones, 3, 3)]
        for i in range(1, bones):
            chain[i] = chain[i - 1] @ chain[i]
        return xp.einsum("nb,bij,nj->ni", blend, xp.stack(chain), skin).ravel()

    return Problem(f, rng.normal(size=bones), "jacobian")


def peaks(count, bits=64):
    """Three Gaussian peaks on a background, by least squares."""
    x = np.linspace(0, 10, count, dtype=f"float{bits}")
    y = np.sin(x) ** 2

    def f(p, xp, loop):
        curve = p[9] + sum(p[i] * xp.exp(-(((x - p[i + 1]) / p[i + 2]) ** 2)) for i in (0, 3, 6))
        return xp.mean((curve - y) ** 2)

    return Problem(f, np.array([1, 2, 1, 2, 5, 0.5, 1, 8, 2, 0.1], x.dtype))


def heat(side, steps):
    """A diffusing field, and the conductivity of each of its cells."""
    start = np.random.default_rng(1).random((side, side))

    def f(conductivity, xp, loop):
        def step(u, _):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            return xp.pad(u[1:-1, 1:-1] + conductivity * (around - 4 * u[1:-1, 1:-1]), 1)

        return xp.sum(loop(step, start, np.arange(steps)) ** 2)

    return Problem(f, np.full((side - 2, side - 2), 0.1))


def atoms(count):
    """The Lennard-Jones energy of all pairs."""

    def f(x, xp, loop):
        inverse = 1 / (xp.sum((x[:, None] - x) ** 2, -1) + 1)
        return xp.sum(inverse**6 - inverse**3)

    return Problem(f, np.random.default_rng(1).normal(0, 3, (count, 3)))


def springs(nodes, edges):
    """The energy of a random network of springs."""
    rng = np.random.default_rng(1)
    start = rng.integers(nodes, size=edges)
    end = (start + rng.integers(1, nodes, edges)) % nodes

    def f(x, xp, loop):
        return xp.sum((xp.sqrt(xp.sum((x[start] - x[end]) ** 2, 1)) - 1) ** 2)

    return Problem(f, rng.normal(size=(nodes, 3)))


def classifier(count, width, bits=64):
    """A network with one hidden layer, and ten classes."""
    rng, kind = np.random.default_rng(1), f"float{bits}"
    X, labels = rng.normal(size=(count, 20)).astype(kind), rng.integers(10, size=count)

    def f(p, xp, loop):
        scores = xp.tanh(X @ p[0] + p[1]) @ p[2]
        return xp.mean(log_sum_exp(scores, xp) - scores[np.arange(count), labels])

    shapes = (20, width), (width,), (width, 10)
    return Problem(f, tuple(rng.normal(0, 0.2, shape).astype(kind) for shape in shapes))
