"""`scipy.interpolate`. With plain data each class is SciPy's own, and also takes nodes as points.

>>> from autograd_lite.scipy.interpolate import interp1d
>>> ag.grad(lambda y: interp1d([0.0, 4.0], y)(1.0))(np.array([2.0, 3.0]))
array([0.75, 0.25])
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.interpolate

from ..core.support.hints import Array
from ..core.support.operands import holds_nodes
from ..core.support.registry import FUNCTIONS, unsupported
from ..mirroring import mirror, sees_node, stand_in_for
from . import _splines
from ._arguments import doubles, numbers_in
from ._splines import End, Extrapolation, Piecewise, per_row, placed


class _AtNodes:
    """Lets one of SciPy's piecewise polynomials take nodes as its points and limits."""

    def _on_nodes(self: Any, method: str, *args: object, **options: object) -> object:
        if not sees_node(args, options):
            return getattr(super(), method)(*args, **options)
        pieces = Piecewise(self.c, self.x, self.extrapolate, self.axis)
        return getattr(pieces, method)(*args, **options)

    def __call__(self, x: Array, nu: int = 0, extrapolate: Extrapolation = None) -> object:
        """The values at the points `x`, or their derivative of order `nu`."""
        return self._on_nodes("__call__", x, nu, extrapolate)

    def integrate(self, a: float, b: float, extrapolate: Extrapolation = None) -> object:
        """The integral from `a` to `b`."""
        return self._on_nodes("integrate", a, b, extrapolate)


def _cubic_spline(
    x: Array,
    y: Array,
    axis: int = 0,
    bc_type: str | Sequence[End] = "not-a-knot",
    extrapolate: Extrapolation = None,
) -> Piecewise:
    x, y = doubles(x, check_finite=True), doubles(y, check_finite=True)
    checked = scipy.interpolate.CubicSpline(*numbers_in((x, y, axis, bc_type, extrapolate)))
    y, periodic = np.moveaxis(y, axis, 0), _is_periodic(bc_type)
    if np.any(np.diff(x) <= 0) or (periodic and not np.allclose(y[0], y[-1], 1e-15, 1e-15)):
        raise ValueError("x must increase, and a periodic y must end as it began.")
    pieces = _splines.cubic_spline(x, y, "periodic" if periodic else bc_type)
    return replace(pieces, extrapolate=checked.extrapolate, axis=checked.axis)


def _is_periodic(bc_type: str | Sequence[End]) -> bool:
    first = bc_type if isinstance(bc_type, str) else bc_type[0]
    return isinstance(first, str) and first == "periodic"


class CubicSpline(_AtNodes, scipy.interpolate.CubicSpline):
    __doc__ = scipy.interpolate.CubicSpline.__doc__
    __signature__ = inspect.signature(scipy.interpolate.CubicSpline)

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return _cubic_spline(*args, **options) if sees_node(args, options) else super().__new__(cls)


class PchipInterpolator(_AtNodes, scipy.interpolate.PchipInterpolator):
    __doc__ = scipy.interpolate.PchipInterpolator.__doc__
    __signature__ = inspect.signature(scipy.interpolate.PchipInterpolator)

    def __new__(cls, *args: object, **options: object) -> PchipInterpolator:
        if sees_node(args, options):
            raise unsupported("scipy.interpolate.PchipInterpolator, by its knots or values,")
        return super().__new__(cls)


_DEGREES = {"zero": 0, "linear": 1, "slinear": 1, "quadratic": 2, "cubic": 3}


class _Interpolant:
    """What `interp1d` does, on nodes. `checked` is SciPy's, made from the same numbers."""

    def __init__(
        self, checked: scipy.interpolate.interp1d, x: Array, y: Array, kind: str | int, fill: object
    ) -> None:
        self.x, self.y, self.fill_value = x, y, fill
        self.axis, self.bounds_error = checked.axis % y.ndim, checked.bounds_error
        self.kind = _DEGREES.get(kind, kind) if isinstance(kind, str) else kind
        self.rows = np.moveaxis(y, self.axis, 0)
        if self.kind == 1:
            self.pieces = _splines.linear_spline(x, self.rows)
        elif self.kind == 3:
            self.pieces = _splines.cubic_spline(x, self.rows, "not-a-knot")
        elif self.kind == 0:  # the last knot has a piece of its own
            self.pieces = Piecewise(self.rows[None], np.append(x, np.inf))
        elif not isinstance(self.kind, str):
            if holds_nodes(x):
                raise unsupported(f"scipy.interpolate.interp1d of kind {kind!r}, by its knots,")
            self.pieces = _splines.spline_of_degree(x, self.rows, self.kind)

    def __call__(self, x: Array) -> Array:
        x = doubles(x)
        below, above = x < self.x[0], x > self.x[-1]
        if self.bounds_error and np.any(below | above):
            raise ValueError("A value in x_new is outside the interpolation range.")
        out = self.pieces(x) if hasattr(self, "pieces") else np.take(self.rows, self._step(x), 0)
        fills: Any = self.fill_value
        if isinstance(fills, str):  # which extrapolates, if there is a neighbour on that side
            fills = (np.nan if self.kind == side else None for side in ("previous", "next"))
        elif not (isinstance(fills, tuple) and len(fills) == 2):
            fills = fills, fills
        for outside, fill in zip((below, above), fills, strict=True):
            if fill is not None and not self.bounds_error:
                out = np.where(per_row(outside, self.rows), doubles(fill), out)
        return placed(out, x.ndim, self.axis)

    def _step(self, x: Array) -> Array:
        """The knot whose value each point takes."""
        if self.kind in ("nearest", "nearest-up"):
            middles = self.x[:-1] / 2 + self.x[1:] / 2
            return np.searchsorted(middles, x, "left" if self.kind == "nearest" else "right")
        if self.kind == "next":
            return np.minimum(np.searchsorted(self.x, x), len(self.x) - 1)
        return np.maximum(np.searchsorted(self.x, x, "right") - 1, 0)


class interp1d(scipy.interpolate.interp1d):
    __doc__ = scipy.interpolate.interp1d.__doc__
    __signature__ = inspect.signature(scipy.interpolate.interp1d)

    def __new__(cls, *args: object, **options: object) -> Any:
        self = super().__new__(cls)
        if not (args or options):  # being copied
            return self
        given = cls.__signature__.bind(*args, **options).arguments
        self._kind_given = kind = given.get("kind", "linear")
        if not sees_node(args, options):
            return self
        x, y = doubles(given["x"]), doubles(given["y"])
        checked = scipy.interpolate.interp1d(**{key: numbers_in(x) for key, x in given.items()})
        if not given.get("assume_sorted"):
            order = np.argsort(x, kind="stable")
            x, y = np.take(x, order), np.take(y, order, checked.axis)
        return _Interpolant(checked, x, y, kind, given.get("fill_value", np.nan))

    def __call__(self, x: Array) -> Array:
        """The values at the points `x`."""
        if not holds_nodes(x):
            return super().__call__(x)
        knots, values = doubles(self.x), doubles(self.y)
        return _Interpolant(self, knots, values, self._kind_given, self.fill_value)(x)


for _class in (CubicSpline, PchipInterpolator, interp1d):
    _key = f"scipy.interpolate.{_class.__name__}"
    FUNCTIONS[_key] = stand_in_for(_key, _class)

mirror(__name__)
