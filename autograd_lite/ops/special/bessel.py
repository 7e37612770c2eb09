"""Bessel's functions J, Y, I and K, and their scaled forms."""

from __future__ import annotations

import math
from functools import partial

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
    if not count:
        return getattr(scipy_special(), kind)(v, x)
    below, same, above = _NEIGHBOURS[kind]
    lower = partial(_by_recurrence, kind, x=x, count=count - 1)
    out = below * lower(v - 1) + above * lower(v + 1)
    return out + same * np.sign(x) * lower(v) if same else out


def _by_series(kind: str, v: Array, x: Array, count: int, first: int) -> Array:
    """The same for a scaled form, from Hankel's expansion for large x, from term `first` on."""
    sign, scale = (-1, 1 / math.tau) if kind == "ive" else (1, math.pi / 2)
    out, term = np.zeros_like(x), np.sqrt(scale / abs(x)) / x**count
    for k in range(25):
        if k >= first:
            out = out + term * math.prod(-k - 0.5 - j for j in range(count))
        term = term * sign * (4 * np.square(v) - (2 * k + 1) ** 2) / (8 * (k + 1) * abs(x))
    # For x < 0, only I of an integer order is real.
    return np.where(x > 0, out, np.sign(x) ** v * out if kind == "ive" else np.nan)


def _differentiate(v: Array, x: Array, kind: str, by_v: int, by_x: int) -> Array:
    """A Bessel function, differentiated `by_v` times by its order and `by_x` times by x.

    Derivatives by the order have no closed form, so they are finite differences over 13 orders.
    That gives about 12 digits of the first derivative, and 2 fewer for each further one.
    """
    far = abs(x) > 40 + np.square(v)

    def at(v: Array, x: Array, far: Array) -> Array:
        out = _by_recurrence(kind, v, x, by_x)
        if not (kind.endswith("e") and far.any()):
            return out
        # For large x the scaled forms level off, so the recurrence cancels. The series' first
        # term does not depend on v, and is left out of derivatives by v.
        return np.where(far, _by_series(kind, v, x, by_x, first=min(by_v, 1)), out)

    if not by_v:
        return at(v, x, far)
    if by_v > 3:
        return np.full_like(x, np.nan)
    offsets = np.arange(-6.0, 7.0)
    weights = []  # from the Lagrange polynomial of each offset
    for offset in offsets:
        others = offsets[offsets != offset]
        weights.append(np.poly(others)[-1 - by_v] * math.factorial(by_v) / np.prod(offset - others))
    growth = np.log1p(2 * (1 + abs(v)) / np.maximum(abs(x), 1e-300))
    step = 2.0 ** -np.ceil(np.log2(12 * (1 + growth)))
    orders = v[..., None] + step[..., None] * offsets
    samples = at(orders, np.broadcast_to(x[..., None], orders.shape), far[..., None])
    return (samples - samples[..., 6:7]) @ weights / step**by_v


def _by_v(
    g: Array, out: Array, v: Array, x: Array, kind: str, by_v: int = 0, by_x: int = 0
) -> Array:
    return g * _derivative(v, x, kind=kind, by_v=by_v + 1, by_x=by_x)


def _by_x(
    g: Array, out: Array, v: Array | float, x: Array, kind: str, by_v: int = 0, by_x: int = 0
) -> Array:
    return g * _derivative(v, x, kind=kind, by_v=by_v, by_x=by_x + 1)


_derivative: Primitive = elementwise("bessel_derivative", in_float64(_differentiate), _by_v, _by_x)

for _name in (*_NEIGHBOURS, "jve", "yve"):  # scaling J and Y changes nothing for real x
    _kind = _name if _name in _NEIGHBOURS else _name[:2]
    special(_name, partial(_by_v, kind=_kind), partial(_by_x, kind=_kind))
# SciPy truncates the order of these two.
special("yn", None, lambda g, out, n, x: _by_x(g, out, np.trunc(n), x, "yv"))
special("kn", None, lambda g, out, n, x: _by_x(g, out, np.trunc(n), x, "kv"))


def _of_fixed_order(kind: str, v: float) -> Rule:
    return lambda g, out, x: _by_x(g, out, v, x, kind)


for _name in ("j0", "j1", "y0", "y1", "i0", "i1", "k0", "k1", "i0e", "i1e", "k0e", "k1e"):
    special(_name, _of_fixed_order(f"{_name[0]}v{_name[2:]}", float(_name[1])))
