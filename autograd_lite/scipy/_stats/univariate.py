"""From a `Family` to SciPy's methods: location, scale, the support and its edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import NamedTuple

import numpy as np
import scipy.stats

from ...core.detours.nodes import stop_gradient
from ...core.support.hints import Array
from ...core.support.operands import holds_nodes
from ...ops.declaring import elementwise
from ...ops.special.densities import Powers
from ...ops.special.naming import in_float64
from ...ops.special.regimes import Formula
from ...transforms.derivatives import grad
from .._arguments import doubles
from .continuous import CONTINUOUS
from .discrete import DISCRETE
from .family import Family


def methods_of(name: str) -> dict[str, Formula]:
    """The methods of `scipy.stats.<name>` that take nodes."""
    discrete = name in DISCRETE
    family, mass = (DISCRETE[name], "pmf") if discrete else (CONTINUOUS[name], "pdf")
    formulas = {}
    for prefix, log in (("", False), ("log", True)):
        formulas[prefix + mass] = partial(_density, family, discrete, log)
        for method, side in (("cdf", -1), ("sf", 1)) if family.tail else ():
            formulas[prefix + method] = partial(_tail, family, discrete, log, side)
    if family.tail and not discrete:
        formulas |= {"ppf": partial(_inverse, name, -1), "isf": partial(_inverse, name, 1)}
    shapes = (getattr(scipy.stats, name).shapes or "").replace(",", " ").split()
    return {
        method: _method(
            formula, family, ["q" if method in ("ppf", "isf") else "xk"[discrete], *shapes]
        )
        for method, formula in formulas.items()
    }


def _method(formula: Formula, family: Family, required: list[str]) -> Formula:
    defaults = {"loc": 0.0} if required[0] == "k" else {"loc": 0.0, "scale": 1.0}
    kind = Parameter.POSITIONAL_OR_KEYWORD
    signature = Signature(
        [Parameter(name, kind) for name in required]
        + [Parameter(name, kind, default=value) for name, value in defaults.items()]
    )

    @np.errstate(all="ignore")
    def method(*args: object, **options: object) -> Array:
        given = signature.bind(*args, **options).arguments
        x, *shapes = (doubles(given[name]) for name in required)
        loc, scale = doubles(given.get("loc", 0.0)), doubles(given.get("scale", 1.0))
        out = formula(x, shapes, loc, scale)
        valid = family.valid(*shapes) & (scale > 0)
        return out if np.all(valid) else out * np.where(valid, 1.0, np.nan)  # derivatives too

    return method


class _Points(NamedTuple):
    """Standardised points. Where one is `outside` the support, `z` has a harmless one instead."""

    z: Array
    outside: Array | None = None
    below: Array | None = None


def _located(
    family: Family, offset: Array, shapes: list[Array], scale: Array, level: Sequence[int]
) -> _Points:
    """`level` names the sides, -1 for the left, on which the result levels off far out."""
    low, high = family.support(*shapes)
    z = offset / scale
    inside = (z > low) & (z < high)
    underflows = False
    if family.steep and level:  # a point where the density underflows counts as outside
        underflows = inside & (_logarithm(family.log_density(z, *shapes)) < -1e6)
        inside = np.logical_xor(inside, underflows)
    if np.all(inside):
        return _Points(z)
    start = np.clip(0.0, low, np.maximum(high - 1.0, low))
    spare = stop_gradient(start + 0.5 * np.minimum(high - start, 1.0))
    below = (z < low if family.closed else z <= low) | (z == -np.inf)
    above = (z > high if family.closed else z >= high) | (z == np.inf)
    if np.any(underflows):
        assert family.tail
        left = family.tail(-1, z, *shapes) < 0.5
        if -1 in level:
            below = below | (underflows & left)
        if 1 in level:
            above = above | (underflows & np.logical_not(left))
    fixed = outside = below | above
    if not holds_nodes(offset):  # a point at the location then stays there, whatever the scale
        fixed, spare = outside | (offset == 0), np.where(outside, spare, 0.0)
    return _Points(np.where(fixed, spare, np.where(fixed, 0.0, offset) / scale), outside, below)


def _counted(family: Family, offset: Array, shapes: list[Array], of_tail: bool) -> _Points:
    low, high = family.support(*shapes)
    k = np.floor(offset)
    beyond = k >= high if of_tail else (k > high) | (k < offset) | np.isinf(k)
    outside = (k < low) | beyond
    return _Points(np.where(outside, low, k), outside, k < low) if np.any(outside) else _Points(k)


def _density(
    family: Family,
    discrete: bool,
    log: bool,
    x: Array,
    shapes: list[Array],
    loc: Array,
    scale: Array,
) -> Array:
    z, outside, _ = (
        _counted(family, x - loc, shapes, False)
        if discrete
        else _located(family, x - loc, shapes, scale, () if log else (-1, 1))
    )
    form = family.log_density(z, *shapes)
    out = _logarithm(form) - np.log(scale) if log else _exponential(form) / scale
    return out if outside is None else np.where(outside, -np.inf if log else 0.0, out)


def _logarithm(form: Array | Powers) -> Array:
    return form.log() if isinstance(form, Powers) else form


def _exponential(form: Array | Powers) -> Array:
    return form.exp() if isinstance(form, Powers) else np.exp(form)


def _tail(
    family: Family,
    discrete: bool,
    log: bool,
    side: int,
    x: Array,
    shapes: list[Array],
    loc: Array,
    scale: Array,
) -> Array:
    assert family.tail and family.log_tail
    z, outside, below = (
        _counted(family, x - loc, shapes, True)
        if discrete
        else _located(family, x - loc, shapes, scale, (-side,) if log else (-1, 1))
    )
    if log:
        other = family.tail(-side, z, *shapes)
        large = other < 0.5
        out = np.log1p(-np.where(large, other, 0.0))
        out = np.where(large, out, family.log_tail(side, z, *shapes))
    else:
        out = family.tail(side, z, *shapes)
    if outside is None or below is None:
        return out
    nothing, everything = (-np.inf, 0.0) if log else (0.0, 1.0)
    return np.where(outside, np.where(below == (side > 0), everything, nothing), out)


def _inverse(
    name: str, side: int, q: Array, shapes: list[Array], loc: Array, scale: Array
) -> Array:
    return loc + scale * _QUANTILES[len(shapes)](q, *shapes, name=name, side=side)


def _quantile(q: Array, *shapes: Array, name: str, side: int) -> Array:
    return getattr(getattr(scipy.stats, name), "isf" if side > 0 else "ppf")(q, *shapes)


def _quantile_rule(
    i: int, g: Array, z: Array, q: Array, *shapes: Array, name: str, side: int
) -> Array:
    """Implicit differentiation: the tail beyond the quantile stays equal to q."""
    family = CONTINUOUS[name]
    by_q = g * (-side / _exponential(family.log_density(z, *shapes)))
    if i == 0:
        return by_q
    tail = family.tail
    assert tail
    point = np.broadcast_arrays(z, *shapes)
    return -by_q * grad(lambda *point: np.sum(tail(side, *point)), i, check=False)(*point)


_QUANTILES: Sequence[Callable[..., Array]] = [
    elementwise(
        f"quantile_{count}",
        in_float64(_quantile),
        *(partial(_quantile_rule, i) for i in range(count + 1)),
    )
    for count in range(3)
]
