"""Comparing a function's derivatives with finite differences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..transforms.derivatives import jvp, vjp
from ..transforms.trees import flatten, unflatten, unpack
from .differences import slope


class GradientError(AssertionError):
    """A derivative disagrees with finite differences."""


def check_grads(f: Callable[..., Any], *args: Any, order: int = 2) -> None:
    """Raise GradientError unless the derivatives of `f` at `args` are right up to `order`."""
    leaves, structure = flatten(args)
    shapes = [np.shape(leaf) for leaf in leaves]
    x = np.concatenate([np.ravel(leaf) for leaf in leaves]).astype(float)

    def flat(x: Any) -> Any:
        parts = unpack(x, shapes) if len(shapes) > 1 else [x.reshape(shapes[0])[()]]
        return np.concatenate([np.ravel(y) for y in flatten(f(*unflatten(structure, parts)))[0]])

    _check(flat, x, 1, order, np.random.default_rng(0))


def _check(f: Callable[..., Any], x: Any, level: int, order: int, rng: Any) -> None:
    out, pullback = vjp(f, x)
    u, v = rng.normal(size=out.shape), rng.normal(size=x.shape)
    numeric, error = slope(lambda t: f(x + t * v), 1e-4)
    comparisons = {
        "reverse mode": (pullback(u)[0] @ v, u @ numeric, np.abs(u) @ error),
        "jvp": (jvp(f, (x,), (v,))[1], numeric, error),
    }
    for mode, (found, expected, bound) in comparisons.items():
        if not np.all(np.abs(found - expected) <= 1e-6 * np.abs(expected) + 100 * bound + 1e-8):
            raise GradientError(f"Order {level}, {mode}: got {found}, but expected {expected}.")
    if level < order:
        _check(lambda x: vjp(f, x)[1](u)[0], x, level + 1, order, rng)
