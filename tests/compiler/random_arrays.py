"""Seeded random programs over arrays, for comparing compiled with eager.

For a long run: python -m tests.compiler.random_arrays FIRST_SEED COUNT [kernels|rolled]
"""

import random
import sys

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag
from tests.compiler.forms import count_stages, running_as


def _positive_definite(M):
    return M @ M.T + np.eye(len(M))


def _dominant(M):
    """A matrix that is far from singular, and whose pivots are off its diagonal."""
    return np.tanh(M) + (len(M) + 1) * np.roll(np.eye(len(M)), 1, axis=0)


def _fixed(c):
    """Constant data with zeros and ones in it."""
    return c.choice([0.0, 0.0, 0.0, 1.0, -0.7], (c.n, c.n))


def _filled(u, v, s):
    h = np.zeros(len(u), like=u)
    for t in range(len(u)):
        h[t] = s * h[t - 1] + u[t] * v[-t]
    return h


def _written_through_views(A, u, c):
    M = A * 2
    row, column = M[-1], M.T[0]
    row += u
    column[::2] *= u[0]
    M[c.random(M.shape) < 0.3] = 0.5
    np.add.at(M[0], c.integers(c.n, size=c.n), u)
    np.fill_diagonal(M, row[::-1].copy())
    return M


def _clipped_in_place(u, v):
    h = u + v
    h[h < 0.0123] = 0.0
    return h


# Each takes two vectors, two matrices, a scalar and a source of constants.
VECTORS = [
    lambda u, v, A, B, s, c: A @ u,
    lambda u, v, A, B, s, c: u @ B + s,
    lambda u, v, A, B, s, c: _fixed(c) @ u - v,
    lambda u, v, A, B, s, c: u * v - s * u[::-1],
    lambda u, v, A, B, s, c: u / (1 + v**2),
    lambda u, v, A, B, s, c: np.where(u > 0.1234, np.sqrt(u), v),
    lambda u, v, A, B, s, c: np.maximum(u, 0.3 * v + 0.0123) + ag.sigmoid(v),
    lambda u, v, A, B, s, c: np.log1p(np.exp(u)) + np.arctan2(v, 2 + np.cos(u)),
    lambda u, v, A, B, s, c: np.cumsum(u) + np.cumprod(np.cos(v)),
    lambda u, v, A, B, s, c: A.sum(axis=0) - B.mean(axis=1),
    lambda u, v, A, B, s, c: np.max(A + c.normal(size=A.shape), axis=1),
    lambda u, v, A, B, s, c: ag.softmax(u) + ag.logsumexp(A, axis=0) + ag.log_softmax(v),
    lambda u, v, A, B, s, c: u[c.integers(c.n, size=c.n)] + np.diag(A),
    lambda u, v, A, B, s, c: u[np.argsort(v + c.normal(size=c.n))],
    lambda u, v, A, B, s, c: np.concatenate([u[1:], np.stack([s])]),
    lambda u, v, A, B, s, c: np.stack([u[i] * v[i - 1] + s for i in range(c.n)]),
    lambda u, v, A, B, s, c: np.linalg.solve(_dominant(A), u),
    lambda u, v, A, B, s, c: np.linalg.norm(A + 2, axis=1),
    lambda u, v, A, B, s, c: u if s > 0.0123 else v,
    lambda u, v, A, B, s, c: _filled(u, v, s),
    lambda u, v, A, B, s, c: _clipped_in_place(u, v),
]
MATRICES = [
    lambda u, v, A, B, s, c: A @ B.T,
    lambda u, v, A, B, s, c: _written_through_views(A, u, c),
    lambda u, v, A, B, s, c: A.T @ A + _fixed(c) * B,
    lambda u, v, A, B, s, c: np.outer(u, v) + np.diag(v),
    lambda u, v, A, B, s, c: A * u - v[:, None] + s,
    lambda u, v, A, B, s, c: np.tril(A) + np.triu(B, 1)[::-1],
    lambda u, v, A, B, s, c: sum(np.outer(A[i], B[i]) for i in range(c.n)),
    lambda u, v, A, B, s, c: (np.stack([A, B]) @ np.stack([B, A.T])).sum(axis=0),
    lambda u, v, A, B, s, c: np.einsum("ij,j,kj->ik", A, u, B),
    lambda u, v, A, B, s, c: np.linalg.inv(_dominant(A)),
    lambda u, v, A, B, s, c: np.linalg.solve(np.stack([_dominant(A), _dominant(B)]), B)[1],
    lambda u, v, A, B, s, c: np.linalg.cholesky(_positive_definite(A)),
    lambda u, v, A, B, s, c: ag.relu(A - 0.0123) * ~(B > 0.1234),
]
SCALARS = [
    lambda u, v, A, B, s, c: u @ A @ v,
    lambda u, v, A, B, s, c: np.sum(A * B) + np.trace(A),
    lambda u, v, A, B, s, c: u[0] * A[-1, 0] - s / (2 + np.sin(v[-1])),
    lambda u, v, A, B, s, c: np.prod(np.cos(u)) + np.var(v),
    lambda u, v, A, B, s, c: np.multiply(*np.linalg.slogdet(_dominant(A))),
    lambda u, v, A, B, s, c: np.linalg.det(_dominant(A) / (c.n + 1)),
    lambda u, v, A, B, s, c: np.linalg.eigvalsh(_positive_definite(A)).sum(),
]


class _Constants(np.random.Generator):
    def __init__(self, seed, n):
        super().__init__(np.random.PCG64(seed))
        self.n = n


def random_program(seed):
    """A function of a flat vector, that vector's length, and the size of the largest small step."""
    rng = random.Random(seed)
    n = rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9, 12, 18, 34])
    kinds = [rng.randrange(3) for _ in range(rng.randint(1, 5))]
    steps = [(k, rng.choice([VECTORS, MATRICES, SCALARS][k]), rng.randrange(2)) for k in kinds]
    iterations = rng.choice([1, 1, 1, 2, 14]) if n < 5 and len(steps) < 4 else 1
    order = rng.choice(
        ["value", "value", "gradient", "gradient", "gradient", "jacobian", "hessian"]
    )

    def f(p):
        vectors, scalars = [p[:n], p[n : 2 * n]], [p[-1], p[0]]
        matrices = [p[2 * n : -1].reshape(n, n), np.sin(p[2 * n : -1]).reshape(n, n).T]
        for _ in range(iterations):
            constants = _Constants(seed, n)
            for kind, step, place in steps:
                made = step(*vectors, *matrices, scalars[place], constants)
                pair = [vectors, matrices, scalars][kind]
                pair[place] = 0.5 * pair[place] + np.tanh(made / n)
        return vectors[0] * scalars[0] + matrices[0] @ vectors[1] + matrices[1][0] * scalars[1]

    def loss(p):
        return np.sum(np.sin(f(p)))

    def curvature(p):
        return ag.hessian(lambda q: loss(np.concatenate([q, p[3:]])))(p[:3])

    transformed = {"value": f, "gradient": ag.grad(loss), "jacobian": ag.jacobian(f)}
    small = rng.choice([10_000, 10_000, n * n, n * n - 1, n])
    return transformed.get(order, curvature), n * n + 2 * n + 1, small


def check(seed, form):
    """Compare at the traced point and at two others. Returns the program's text."""
    f, size, small = random_program(seed)
    points = np.random.default_rng(seed).uniform(-1, 1, (3, size))
    with running_as(form, small, width=[16, 32, 64][seed % 3]), np.errstate(all="ignore"):
        compiled = ag.compile(f)
        for p in points:
            assert_allclose(compiled(p), f(p), rtol=1e-8, atol=1e-10, err_msg=f"seed {seed}")
        return compiled.explain(points[0])


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    for form in sys.argv[3:] or ["kernels", "rolled"]:
        for start in range(first, first + count, 250):
            stages = np.bincount([count_stages(check(start + i, form)) for i in range(250)])
            print(f"As {form}, seeds below {start + 250} agree. By stages: {stages}", flush=True)
