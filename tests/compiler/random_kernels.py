"""Seeded random chains of array steps and scans, for comparing kernels with eager code.

Shapes are arbitrary, so that few lengths fill whole vectors. For a long run:
python -m tests.compiler.random_kernels FIRST_SEED COUNT
"""

import math
import sys
import warnings
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.compiler.scan import scanning
from tests.compiler.forms import is_one_native_call, running_as

LENGTHS = [1, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 23, 35, 67, 301, 1031]
MOST_ELEMENTS = 6000
UNARY = [np.tanh, np.sin, np.cos, np.arctan, ag.sigmoid, ag.softplus, np.negative, np.square]
UNARY += [lambda x: np.exp(-x * x), lambda x: np.log1p(x * x), lambda x: (1 + x * x) ** -1.5]
UNARY += [lambda x: np.log(2 + np.sin(x)), lambda x: 0.5 * x + 1, lambda x: np.expm1(np.cos(x))]
BINARY = [np.add, np.subtract, np.multiply, np.logaddexp, lambda x, y: x / (2 + y * y)]
KINKED = [lambda x, y: np.maximum(x, y + 0.0123), lambda x, y: np.where(x > 0.0123, np.sqrt(x), y)]


class Chain:
    """Each method takes an array and gives another. It draws the same steps at every run."""

    def __init__(self, seed, indices, smooth):
        self.rng, self.indices, self.smooth = np.random.default_rng(seed), indices, smooth
        self.earlier = []

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def constant(self, shape, like):
        return self.rng.normal(size=shape).astype(like.dtype)

    def unary(self, x):
        return self.choose(UNARY)(x)

    def binary(self, x):
        def fits(y):
            pairs = list(zip(x.shape[::-1], y.shape[::-1], strict=False))
            size = x.size * y.size // math.prod(min(pair) for pair in pairs)
            return all(1 in pair or pair[0] == pair[1] for pair in pairs) and size <= MOST_ELEMENTS

        others = [*filter(fits, self.earlier), self.constant(x.shape[self.axis(x) :], x)]
        return self.choose(BINARY + KINKED * (not self.smooth))(x, self.choose(others))

    def sliced(self, x):
        spans = [slice(None), slice(1, None), slice(-1), slice(None, None, -1), slice(0, None, 2)]
        key = [
            self.choose([*spans, slice(None, None, -5), -1]) if n > 1 else spans[0] for n in x.shape
        ]
        return x[*key, ...] if any(type(part) is slice for part in key) else x[None]

    def transposed(self, x):
        return np.transpose(x, self.rng.permutation(x.ndim).tolist())

    def reshaped(self, x):
        divisors = [n for n in range(1, 70) if x.size % n == 0]
        return x.reshape(
            self.choose([(-1,), (self.choose(divisors), -1), (-1, self.choose(divisors))])
        )

    def joined(self, x):
        join = self.choose([np.concatenate, np.stack][: 1 + (x.ndim < 4)])
        parts = [x, self.unary(x), self.constant(x.shape, x)][: 2 + self.rng.integers(2)]
        return join(parts, self.axis(x)) if x.size < MOST_ELEMENTS / 3 else x

    def shifted(self, x):
        axis = self.axis(x)
        x = np.moveaxis(x, axis, 0)
        padded = np.pad(x, [(1, 1)] + [(0, 0)] * (x.ndim - 1))
        moved = self.choose([padded[2:] - padded[:-2], np.concatenate([x[-1:], x[:-1]])])
        return np.moveaxis(x * self.unary(moved), 0, axis)

    def gathered(self, x):
        axis = self.axis(x)
        n, count = (
            x.shape[axis],
            min(self.choose(LENGTHS[:-2]), MOST_ELEMENTS * x.shape[axis] // x.size),
        )
        fixed = self.rng.integers(-n, n, count)
        return x[*[slice(None)] * axis, self.choose([fixed, self.indices[:count] % n - 1])]

    def picked(self, x):
        shape = self.choose([(3,), (11,), (5, 9)])
        if self.rng.random() < 0.3:
            mask = self.rng.random(x.shape) < 0.5
            return x[mask] if mask.any() else x
        return x[*[self.rng.integers(n, size=shape) for n in x.shape[-2:][: x.ndim] if x.ndim < 3]]

    def reduced(self, x):
        axes = tuple({self.axis(x), self.axis(x)})
        reduce = self.choose(
            [np.mean, np.mean, ag.logsumexp, np.var] + [np.max, np.min] * (not self.smooth)
        )
        apart = x + self.constant(x.shape, x)  # so that there are no ties
        if len(axes) == x.ndim or self.rng.random() < 0.5:
            return self.choose([np.subtract, np.multiply])(x, reduce(apart, axes, keepdims=True))
        return reduce(apart, axes)

    def softmax(self, x):
        return self.choose([ag.softmax, ag.log_softmax])(x, self.axis(x))

    def product(self, x):
        n = x.shape[-1]
        if x.ndim > 1 and x.size // n * x.shape[-2] < MOST_ELEMENTS and self.rng.random() < 0.5:
            return x @ self.unary(x).mT / n
        columns = min(self.choose(LENGTHS[:-2]), max(1, MOST_ELEMENTS * n // x.size))
        return x @ self.constant((n, columns), x) / n**0.5

    def scanned(self, x):
        if not 3 <= len(x) <= 70:
            return x
        seed, mixes = self.rng.integers(2**30), self.rng.random() < 0.5

        def step(state, row):
            inner = Chain(seed, self.indices, self.smooth)
            inner.earlier = [row, x[:1] * 0.5]
            new = inner.choose([inner.shifted, inner.softmax, inner.unary])(
                inner.unary(state) + row
            )
            return 0.3 * np.tanh(new), new * state if mixes else None

        last, outputs = ag.scan(step, x[-1:], x[:, None])
        return last + x if outputs is None else outputs[:, 0]

    def run(self, x):
        names = "unary unary binary binary sliced transposed reshaped joined shifted gathered"
        names += " picked reduced reduced softmax product scanned"
        for _ in range(self.rng.integers(1, 6)):
            self.earlier.append(x)
            x = getattr(self, self.choose(names.split()))(x)
        return x


def check(seed):
    """Compare at the traced point and at another. Returns whether it was one native call."""
    rng = np.random.default_rng([seed, 1])
    shape = [MOST_ELEMENTS + 1]
    while math.prod(shape) > MOST_ELEMENTS:
        shape = rng.choice(LENGTHS, rng.integers(1, 4)).tolist()
    dtype, order = (
        rng.choice(["d", "d", "d", "f"]),
        rng.choice(["value", "gradient", "gradient", "hvp"]),
    )

    def f(x, indices):
        return Chain(seed, indices, smooth=dtype == "f").run(x)

    def loss(x, indices):
        return np.sum(np.sin(f(x, indices)))

    g = {"value": f, "gradient": ag.grad(loss, check=False)}.get(order)
    g = g or (lambda x, indices: ag.hvp(loss)(x, np.cos(x), indices))
    width, tolerance = int(rng.choice([16, 32, 64])), 2e-3 if dtype == "f" else 1e-9
    with running_as("kernels", width=width), np.errstate(all="ignore"):
        compiled = ag.compile(g)
        for _ in range(2):
            x = rng.uniform(-1, 1, shape).astype(dtype, rng.choice(list("CCF")))
            args = x, rng.integers(1000, size=70)
            with warnings.catch_warnings():
                warnings.filterwarnings("error", ".*uncompiled")
                warnings.filterwarnings("ignore", "^$")
                found = compiled(*args)
            with mock.patch.object(scanning, "FEWEST_ITERATIONS", math.inf):
                expected = g(*args)
            floor = tolerance * (1 + np.abs(expected).max())
            assert_allclose(found, expected, tolerance, floor, err_msg=f"seed {seed}", strict=True)
        return is_one_native_call(compiled.explain(*args))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for start in range(first, first + count, 250):
        whole = sum(map(check, range(start, start + 250)))
        print(f"Seeds below {start + 250} agree. Of the last 250, one call: {whole}", flush=True)
