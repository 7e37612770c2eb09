"""Seeded random long loops over scalars, for comparing compiled with eager.

For a long run: python -m tests.compiler.random_loops FIRST_SEED COUNT
"""

import random
import sys

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag
from tests.compiler.forms import running_as

UNARY = [
    np.sin,
    np.tanh,
    lambda x: np.exp(-x * x),
    lambda x: x / (1 + x * x),
    lambda x: np.sqrt(1 + x * x) - 1,
    lambda x: ag.relu(x - 0.123),
    lambda x: -x,
]
BINARY = [
    lambda x, y: x * y,
    lambda x, y: x - y,
    lambda x, y: x + 0.5 * y,
    lambda x, y: np.where(x > y + 0.0123, x, 0.5 * y),
    lambda x, y: np.arctan2(x, 2 + y * y),
]


def _expression(rng, names, depth):
    if depth == 0 or rng.random() < 0.2:
        name = rng.choice(names)
        return lambda scope: scope[name]
    function = rng.choice(UNARY + BINARY)
    parts = [_expression(rng, names, depth - 1) for _ in range(1 + (function in BINARY))]
    return lambda scope: function(*[part(scope) for part in parts])


def random_loop(seed, iterations):
    """A function of three numbers, with coupled states, held values, a history and branches."""
    rng = random.Random(seed)
    states = ["a", "b", "c"][: rng.randint(1, 3)]
    extras = rng.sample(["held", "both", "both", "past", "signal"], rng.randint(0, 4))
    names = [*states, "p", *extras]
    updates = [(s, rng.choice([1, 1, 1, 2, 3]), _expression(rng, names, 2)) for s in states]
    hold, fresh = rng.randint(1, 3), _expression(rng, states, 1)
    lag, together, limit = rng.randint(1, 5), rng.random() < 0.5, rng.choice([None, None, 50.0])
    signal = [round(rng.gauss(0, 1), rng.choice([1, 6])) for _ in range(iterations)]
    outputs = rng.sample(["last", "first", "total", "history"], rng.randint(1, 3))

    def f(p):
        scope = {"a": p[0], "b": p[1], "c": p[0] * p[1], "p": p[2]}
        history, total = [p[1]] * lag, 0.0
        for i in range(iterations):
            scope |= {"signal": signal[i] * p[2], "past": history[-lag]}
            scope["fresh"] = np.sin(fresh(scope))
            if i % hold == 0:  # so one operand is now of this iteration, and now of an earlier one
                scope["held"] = scope["fresh"]
            scope["both"] = scope["fresh"] * scope["held"]
            seen = dict(scope) if together else scope
            for state, period, change in updates:
                if i % period == 0:
                    scope[state] = scope[state] + 0.02 * change(seen)
            if limit and scope["a"] > limit:
                break
            history.append(scope["a"])
            total = total + (scope["a"] - signal[i]) ** 2
        found = {"last": [scope[states[-1]]], "first": [scope["a"]], "total": [total / iterations]}
        found["history"] = history[lag::7]
        return np.stack([x for name in outputs for x in found[name]])

    def loss(p):
        return np.sum(np.sin(f(p)))

    def curvature(p):
        return ag.grad(lambda q: ag.grad(loss)(q)[0])(p)

    return rng.choice([f, f, f, f, ag.grad(loss), ag.grad(loss), ag.grad(loss), curvature])


def check(seed, iterations=36):
    """Compare at the traced point and at two others. Returns whether a loop was rolled."""
    f = random_loop(seed, iterations)
    points = np.random.default_rng(seed).uniform(-1, 1, (3, 3))
    with running_as("rolled"):
        compiled = ag.compile(f)
        for p in points:
            assert_allclose(compiled(p), f(p), rtol=1e-9, atol=1e-11, err_msg=f"seed {seed}")
        return "a loop of" in compiled.explain(points[0])


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for start in range(first, first + count, 250):
        rolled = sum(map(check, range(start, start + 250)))
        print(f"Seeds below {start + 250} agree. Of the last 250, rolled: {rolled}", flush=True)
