"""Bessel's functions J, Y, I and K, and their scaled forms."""

from __future__ import annotations

import math

import numpy as np

from ...core.primitive import Primitive, Rule
from ...core.support.hints import Array
from ..declaring import elementwise
from .naming import in_float64, scipy_special, special

# A derivative by x is a sum over neighbouring orders: the weights of v - 1, v and v + 1.
_NEIGHBOURS = {
    "jv": (0.5, 0.0, -0.5),
    "yv": (0.5, 0.0, -0.5),
    "iv": (0.5, 0.0, 0.5),
    "kv": (-0.5, 0.0, -0.5),
    "ive": (0.5, -1.0, 0.5),
    "kve": (-0.5, 1.0, -0.5),
}


def _by_recurrence(kind: str, v: Array, x: Array, count: int) -> Array:
    """The derivative of order `count` by x."""
    below, same, above = _NEIGHBOURS[kind]
    weights: dict[int, float | Array] = {0: 1.0}
    steps = {-1: below, 1: above} | ({0: same * np.sign(x)} if same else {})
    for _ in range(count):
        earlier, weights = weights, {}
        for shift, weight in earlier.items():
            for step, factor in steps.items():
                weights[shift + step] = weights.get(shift + step, 0.0) + weight * factor
    function = getattr(scipy_special(), kind)
    return np.sum([weight * function(v + shift, x) for shift, weight in weights.items()], axis=0)


def _by_series(kind: str, v: Array, x: Array, count: int, first: int) -> Array:
    """The same for a scaled form, from Hankel's expansion for large x, from term `first` on."""
    sign, scale = (-1, 1 / math.tau) if kind == "ive" else (1, math.pi / 2)
    out, term = np.zeros_like(x), np.sqrt(scale / abs(x)) / x**count
    for k in range(25):
        if k >= first:
            out = out + term * math.prod(-k - 0.5 - j for j in range(count))
        term = term * sign * (4 * np.square(v) - (2 * k + 1) ** 2) / (8 * (k + 1) * abs(x))
    # Only I of a whole order is real on the left.
    return np.where(x > 0, out, np.sign(x) ** v * out if kind == "ive" else np.nan)


def _derivative(v: Array, x: Array, kind: str, by_v: int, by_x: int) -> Array:
    """There is no closed form by the order. But each function is entire in it, so a polynomial
    through 13 close orders gives about 12 digits of the first derivative, and 2 fewer of each next.
    """
    far = abs(x) > 40 + np.square(v)

    def at(v: Array, x: Array, far: Array) -> Array:
        out = _by_recurrence(kind, v, x, by_x)
        if not (kind.endswith("e") and far.any()):
            return out
        # The scaled forms level off there, and sums cancel. The first term has no v in it.
        return np.where(far, _by_series(kind, v, x, by_x, first=min(by_v, 1)), out)

    if not by_v:
        return at(v, x, far)
    if by_v > 3:
        return np.full_like(x, np.nan)
    offsets = np.arange(-6.0, 7.0)
    weights = np.zeros(len(offsets))
    for i, offset in enumerate(offsets):
        others = np.delete(offsets, i)
        weights[i] = np.poly(others)[-1 - by_v] * math.factorial(by_v) / np.prod(offset - others)
    growth = np.log1p(2 * (1 + abs(v)) / np.maximum(abs(x), 1e-300))
    step = 2.0 ** -np.ceil(np.log2(12 * (1 + growth)))
    orders = v[..., None] + step[..., None] * offsets
    samples = at(orders, np.broadcast_to(x[..., None], orders.shape), far[..., None])
    return (samples - samples[..., 6:7]) @ weights / step**by_v


_slope: Primitive = elementwise(
    "bessel_slope",
    in_float64(_derivative),
    lambda g, out, v, x, kind, by_v, by_x: g * _slope(v, x, kind=kind, by_v=by_v + 1, by_x=by_x),
    lambda g, out, v, x, kind, by_v, by_x: g * _slope(v, x, kind=kind, by_v=by_v, by_x=by_x + 1),
)


def _rule(kind: str, by_v: int, by_x: int) -> Rule:
    return lambda g, out, v, x: g * _slope(v, x, kind=kind, by_v=by_v, by_x=by_x)


def _rule_at_order(kind: str, v: float) -> Rule:
    return lambda g, out, x: g * _slope(v, x, kind=kind, by_v=0, by_x=1)


for _name in (*_NEIGHBOURS, "jve", "yve"):  # scaling J and Y changes nothing for real x
    _kind = _name if _name in _NEIGHBOURS else _name[:2]
    special(_name, _rule(_kind, 1, 0), _rule(_kind, 0, 1))
for _name in ("yn", "kn"):  # SciPy truncates their order
    special(
        _name,
        None,
        lambda g, out, n, x, kind=f"{_name[0]}v": _rule(kind, 0, 1)(g, out, np.trunc(n), x),
    )
for _name in ("j0", "j1", "y0", "y1", "i0", "i1", "k0", "k1", "i0e", "i1e", "k0e", "k1e"):
    special(_name, _rule_at_order(f"{_name[0]}v{_name[2:]}", float(_name[1])))
