"""A parametric model's parameters: their names, their bounds, and which of them are fixed."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.node import Node
from ..stored import stored
from .data import Array, as_finite

Key = str | int
Bounds = Mapping[Key, tuple[float | None, float | None]]


@stored
@dataclass(frozen=True, eq=False)
class Layout:
    """How a model's flat weights become its function's arguments.

    The arrays have an element for every scalar parameter, free or fixed. Only the fixed elements of
    `values` are used, since the model holds the free ones.
    """

    shapes: dict[str, tuple[int, ...]]
    by_keyword: bool  # or else the function takes one vector, and the names are w[0], w[1], ...
    values: np.ndarray
    free: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(
        cls,
        start: ArrayLike | Mapping[str, ArrayLike],
        bounds: Bounds | None = None,
        fixed: Iterable[Key] | None = None,
    ) -> Layout:
        """Check what `nn.Model` was given."""
        shapes, values = _named(start) if isinstance(start, Mapping) else _unnamed(start)
        free, wide = np.ones(values.size, bool), np.full(values.size, np.inf)
        layout = cls(shapes, isinstance(start, Mapping), values, free, -wide, wide)
        if isinstance(fixed, Mapping) or not (bounds is None or isinstance(bounds, Mapping)):
            raise TypeError(
                "bounds must be a dict such as {'k': (0, None)}, and fixed a list of names, which "
                "keep their starting values."
            )
        for name in [fixed] if isinstance(fixed, Key) else () if fixed is None else fixed:
            free[layout._span(name, "fixed")] = False
        if not free.any():
            raise ValueError("Every parameter is fixed, which leaves nothing to fit. Free one.")
        for name, pair in (bounds or {}).items():
            span = layout._span(name, "bounds")
            layout.lower[span], layout.upper[span] = _as_bounds(name, pair)
        layout.require_inside(values[free])
        return layout

    def __deepcopy__(self, memo: object) -> Layout:
        return self  # it never changes

    def _span(self, key: Key, where: str) -> slice:
        """The elements that belong to the parameter with this name or position."""
        name = key if self.by_keyword or isinstance(key, str) else f"w[{key}]"
        start = 0
        for known, shape in self.shapes.items():
            if known == name:
                return slice(start, start + math.prod(shape))
            start += math.prod(shape)
        raise ValueError(
            f"{where} names {key!r}, which is an unknown parameter. The parameters are "
            f"{', '.join(self.shapes)}."
        )

    @property
    def labels(self) -> np.ndarray:
        """A name for every element."""
        pairs = ((name, i) for name, shape in self.shapes.items() for i in np.ndindex(shape))
        return np.array([f"{name}{list(i) or ''}" for name, i in pairs], object)

    def whole(self, w: Array) -> Array:
        """All the elements, given the free ones."""
        if self.free.all():
            return w
        order = np.argsort(np.argsort(~self.free, kind="stable"))
        return np.concatenate([w, self.values[~self.free]])[order]

    def by_name(self, w: Array) -> dict[str, Array]:
        """The parameters by name. Fixed ones are plain numbers, for use as powers or conditions."""
        found, start, used = {}, 0, 0
        for name, shape in self.shapes.items():
            size, free = math.prod(shape), bool(self.free[start])
            source, first = (w, used) if free else (self.values, start)
            found[name] = (
                source[first : first + size].reshape(shape).copy() if shape else source[first]
            )
            start, used = start + size, used + size * free
        return found

    def call(self, function: Callable[..., Any], w: Array, *inputs: Any) -> Any:
        """`function` of `inputs` and the parameters. It gets copies, since it may write to them."""
        inputs = tuple(x if isinstance(x, Node) else x.copy() for x in inputs)
        if self.by_keyword:
            return function(*inputs, **self.by_name(w))
        return function(*inputs, self.whole(w).copy())

    def assigned(self, w: np.ndarray, changes: Mapping[str, ArrayLike]) -> Layout:
        """A layout whose `values` are those at `w`, with these changes."""
        values = self.whole(w).copy()
        for name, given in changes.items():
            span, value = self._span(name, "named_weights"), as_finite(given, str(name))
            if value.size != values[span].size:
                raise ValueError(f"{name} needs {values[span].size} numbers, but got {value.size}.")
            values[span] = value.ravel()
        return replace(self, values=values)

    def require_inside(self, w: np.ndarray) -> None:
        """Refuse free weights, or fixed values, that break a bound."""
        values = self.whole(w)
        for i in np.flatnonzero((values < self.lower) | (values > self.upper)):
            raise ValueError(
                f"{self.labels[i]} is {values[i]:.10g}, which is outside its bounds "
                f"({self.lower[i]:g}, {self.upper[i]:g}). Start inside them, or widen them."
            )

    def require_keywords(self, function: Callable[..., object], *inputs: str) -> None:
        """Check that the function takes `inputs` and then the parameters' names."""
        try:
            signature = inspect.signature(function)
        except ValueError:  # not every callable has one
            return
        try:
            signature.bind_partial(*inputs, **self.shapes)
            signature.bind(*inputs, **self.shapes)
        except TypeError as mismatch:
            raise ValueError(
                f"The function takes {signature}, so it cannot be called with "
                f"{', '.join([*inputs, *self.shapes])}: {mismatch}. Use the same names in both."
            ) from None


def _named(start: Mapping[str, Any]) -> tuple[dict[str, tuple[int, ...]], np.ndarray]:
    if not start or not all(isinstance(name, str) for name in start):
        raise ValueError(
            f"weights must give each parameter a name, but has the keys {list(start)}."
        )
    values = [as_finite(value, f"The parameter {name}").ravel() for name, value in start.items()]
    return {str(name): np.shape(value) for name, value in start.items()}, np.concatenate(values)


def _unnamed(start: ArrayLike) -> tuple[dict[str, tuple[int, ...]], np.ndarray]:
    values = as_finite(start, "weights")
    if values.ndim != 1:
        raise ValueError(f"weights must be flat, but have shape {values.shape}. Use np.ravel.")
    return {f"w[{i}]": () for i in range(values.size)}, values


def _as_bounds(name: Key, pair: object) -> tuple[float, float]:
    ends = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, numbers.Real) for end in ends):
        low = -math.inf if ends[0] is None else float(ends[0])
        high = math.inf if ends[1] is None else float(ends[1])
        if low < high:
            return low, high
    raise ValueError(
        f"The bounds of {name} must be a pair (low, high) with low below high, and None for no "
        f"bound, but are {pair!r}. To hold a parameter at one value, list it in fixed."
    )
