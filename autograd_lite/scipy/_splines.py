"""Piecewise polynomials whose knots, coefficients or points are nodes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.interpolate

from ..core.support.hints import Array
from ..core.support.registry import unsupported
from ._arguments import doubles
from ._linalg_operations import banded_solution

End = str | tuple[int, Array | float]  # a condition: by name, or (order, that derivative's value)
Extrapolation = bool | str | None


def per_row(x: Array, like: Array, axes: int = 1) -> Array:
    """`x`, ready to broadcast against the first `axes` axes of `like`."""
    return np.reshape(x, np.shape(x) + (1,) * (like.ndim - axes))


def placed(values: Array, point_axes: int, axis: int) -> Array:
    """`values`, with its leading axes, which are those of the points, moved to `axis`."""
    if not axis:
        return values
    return np.moveaxis(values, range(point_axes), range(axis, axis + point_axes))


@dataclass(frozen=True, eq=False)
class Piecewise:
    """SciPy's PPoly: from x[i] to x[i + 1], the polynomial c[:, i] in the distance from x[i]."""

    c: Array
    x: Array
    extrapolate: Extrapolation = True
    axis: int = 0

    def __call__(self, x: Array, nu: int = 0, extrapolate: Extrapolation = None) -> Array:
        """The values at the points `x`, or their derivative of order `nu`."""
        x, c, first, last = doubles(x), self.derivative(nu).c, self.x[0], self.x[-1]
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if extrapolate == "periodic":
            x = first + (x - first) % (last - first)
        piece = np.clip(np.searchsorted(self.x, x, "right") - 1, 0, len(self.x) - 2)
        offset = per_row(x - np.take(self.x, piece), c, 2)
        out, *rest = np.take(c, piece, 1)
        for coefficient in rest:
            out = out * offset + coefficient
        if not rest:  # a constant piece would not pass a NaN on
            out = np.where(per_row(np.isnan(x), c, 2), np.nan, out)
        if not extrapolate:
            out = np.where(per_row((x < first) | (x > last), c, 2), np.nan, out)
        return placed(out, x.ndim, self.axis)

    def derivative(self, nu: int = 1) -> Piecewise:
        """The piecewise polynomial that is this one's derivative of order `nu`."""
        if nu <= 0:
            return self.antiderivative(-nu)
        factors = [math.perm(power, nu) for power in range(len(self.c) - 1, nu - 1, -1)] or [0]
        return replace(self, c=self.c[: len(factors)] * per_row(np.array(factors), self.c))

    def antiderivative(self, nu: int = 1) -> Piecewise:
        """The piecewise polynomial that is this one's integral from the first knot, `nu` times."""
        if nu <= 0:
            return self.derivative(-nu) if nu else self
        powers = per_row(np.arange(len(self.c), 0, -1), self.c)
        c = self.c / powers
        areas = np.sum(c * per_row(np.diff(self.x), self.c, 2) ** powers, 0)
        starts = np.concatenate([np.zeros((1, *areas.shape[1:])), np.cumsum(areas, 0)[:-1]])
        c, beyond = np.concatenate([c, starts[None]]), self.extrapolate not in (False, "periodic")
        return replace(self, c=c, extrapolate=beyond).antiderivative(nu - 1)

    def integrate(self, a: Array, b: Array, extrapolate: Extrapolation = None) -> Array:
        """The integral from `a` to `b`."""
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        area = self.antiderivative()
        out = area(b, 0, extrapolate) - area(a, 0, extrapolate)
        if extrapolate != "periodic":
            return out
        first, period = self.x[0], self.x[-1] - self.x[0]
        return out + ((b - first) // period - (a - first) // period) * area(self.x[-1], 0, True)

    def __getattr__(self, name: str) -> object:
        if name in ("roots", "solve", "extend"):
            raise unsupported(f"scipy.interpolate.CubicSpline.{name}")
        raise AttributeError(f"A spline on nodes has no attribute {name!r}.")


def linear_spline(x: Array, y: Array) -> Piecewise:
    """The linear spline through the values `y`, which run along the first axis."""
    return Piecewise(np.stack([np.diff(y, axis=0) / per_row(np.diff(x), y), y[:-1]]), x)


def spline_of_degree(x: np.ndarray, y: Array, degree: int) -> Piecewise:
    """A spline of any degree on plain knots, as a sum of SciPy's splines of unit vectors."""
    basis = scipy.interpolate.make_interp_spline(x, np.eye(len(x)), degree)
    knots = np.unique(basis.t)
    c = np.stack([basis(knots[:-1], k) / math.factorial(k) for k in range(degree, -1, -1)])
    return Piecewise(np.tensordot(c, y, 1), knots)


def cubic_spline(x: Array, y: Array, ends: str | Sequence[End]) -> Piecewise:
    """A spline with a continuous second derivative, and SciPy's `bc_type` at the ends."""
    widths = np.diff(x)
    h = per_row(widths, y)
    chords = np.diff(y, axis=0) / h
    if ends == "periodic":
        slopes = _periodic_slopes(widths, chords)
    else:
        slopes = _slopes(widths, chords, (ends, ends) if isinstance(ends, str) else ends)
    bend = (slopes[:-1] + slopes[1:] - 2.0 * chords) / h
    c = np.stack([bend / h, (chords - slopes[:-1]) / h - bend, slopes[:-1], y[:-1]])
    return Piecewise(c, x)


def _slopes(h: Array, chords: Array, ends: Sequence[End]) -> Array:
    """The slopes at the knots, from a tridiagonal system with a row for each knot."""
    parabola = len(h) == 2 and all(isinstance(end, str) and end == "not-a-knot" for end in ends)
    first = _end_row(ends[0], h, chords, -1, parabola)
    last = _end_row(ends[1], h[::-1], chords[::-1], 1, parabola)
    bands = [
        np.hstack([0.0, first[1], h[:-1]]),
        np.hstack([first[0], 2.0 * (h[:-1] + h[1:]), last[0]]),
        np.hstack([h[1:], last[1], 0.0]),
    ]
    joins = 3.0 * (per_row(h[1:], chords) * chords[:-1] + per_row(h[:-1], chords) * chords[1:])
    sides = [np.broadcast_to(row[2], (1, *chords.shape[1:])) for row in (first, last)]
    right = np.concatenate([sides[0], joins, sides[1]])
    solved = banded_solution(np.stack(bands), right.reshape(len(right), -1), widths=(1, 1))
    return solved.reshape(right.shape)


def _end_row(
    end: End, h: Array, chords: Array, side: int, parabola: bool
) -> tuple[Array | float, Array | float, Array]:
    """The factors of the slopes at an end and next to it, and what they sum to."""
    if isinstance(end, str) and end == "not-a-knot":
        if len(h) == 1 or parabola:
            return 1.0, float(parabola), (1.0 + parabola) * chords[0]
        span = h[0] + h[1]
        return h[1], span, ((h[0] + 2.0 * span) * h[1] * chords[0] + h[0] ** 2 * chords[1]) / span
    order, value = {"clamped": (1, 0.0), "natural": (2, 0.0)}[end] if isinstance(end, str) else end
    if order == 1:
        return 1.0, 0.0, doubles(value)
    return 2.0, 1.0, 3.0 * chords[0] + 0.5 * side * h[0] * doubles(value)


def _periodic_slopes(h: Array, chords: Array) -> Array:
    before, eye = np.roll(h, 1), np.eye(len(h))
    matrix = h[:, None] * np.roll(eye, -1, 1) + before[:, None] * np.roll(eye, 1, 1)
    right = 3.0 * (per_row(h, chords) * np.roll(chords, 1, 0) + per_row(before, chords) * chords)
    slopes = np.linalg.solve(matrix + 2.0 * np.diag(h + before), right.reshape(len(h), -1))
    return np.concatenate([slopes, slopes[:1]]).reshape(-1, *chords.shape[1:])
