"""Shorthands for declaring operations and writing their rules."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.primitive import Primitive, Rule, declare
from ..core.support.hints import Array, Axes, Integers, Operand, Shape
from ..core.support.reading import data_of, shape_of


def ufunc(function: np.ufunc, *rules: Rule | None, **traits: Any) -> Primitive:
    """Declare one of NumPy's elementwise functions, under its own name."""
    return elementwise(function.__name__, function, *rules, serves=[function], **traits)


def elementwise(name: str, forward: Rule, *rules: Rule | None, **traits: Any) -> Primitive:
    """Declare an operation in which each result depends on the operands at its own position."""
    return declare(name, forward, *rules, structure="elementwise", **traits)


def movement(name: str, forward: Rule, *rules: Rule | None, **traits: Any) -> Primitive:
    """Declare an operation that only moves, repeats or adds elements."""
    return declare(name, forward, *rules, structure="moves", linear=True, **traits)


def by_order(name: str, forward: Rule) -> Primitive:
    """Declare `forward(x, order=n)`, the n-th derivative of some function. Its rule adds 1 to n."""

    def rule(g: Array, out: Array, x: Array, order: int, **params: object) -> Array:
        return g * primitive(x, order=order + 1, **params)

    primitive = elementwise(name, forward, rule)
    return primitive


def ndim_of(x: Operand) -> int:
    """The number of axes of a node, an array or a number."""
    return getattr(x, "ndim", 0)


def float_type(x: Operand) -> np.dtype:
    """The precision in which NumPy would average `x`."""
    return np.result_type(data_of(x), 1.0)


def batch_of(g: Array, out: Array) -> Shape:
    """The extra leading axes that a cotangent carries."""
    return shape_of(g)[: ndim_of(g) - ndim_of(out)]


def from_the_end(axis: Integers | None, x: Operand) -> Axes:
    """Axes of `x` as sorted negative numbers, which stay valid if leading axes are added."""
    ndim = ndim_of(x)
    if axis is None:
        return tuple(range(-ndim, 0))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim - ndim,)
    if ndim == 0 and axis in (0, -1):  # as NumPy's reductions allow
        return ()
    return tuple(sorted(i - ndim for i in normalize_axis_tuple(axis, ndim)))
