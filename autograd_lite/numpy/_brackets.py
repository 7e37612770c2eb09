"""Versions of `r_`, `c_`, `mgrid` and `ogrid` that accept nodes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..arrays.buffers import on_plain_arrays
from ..core.interface.protocols import apply
from ..core.support.operands import holds_nodes
from ..mirroring import stand_in_for
from ._adapting import StandIn


def _has_nodes(item: object) -> bool:
    return holds_nodes([item.start, item.stop, item.step] if type(item) is slice else item)


def _as_array(item: object) -> Any:
    """Convert one item to an array. An imaginary step in a slice gives the number of points."""
    if type(item) is not slice:
        return apply(np.asarray, (item,), {})
    start, step = (0 if item.start is None else item.start), (1 if item.step is None else item.step)
    if isinstance(step, complex):
        return apply(np.linspace, (start, item.stop, int(abs(step))), {})
    return apply(np.arange, (start, item.stop, step), {})


class _Brackets(StandIn):
    def __getitem__(self, key: object) -> object:
        items = key if type(key) is tuple else (key,)
        if not any(map(_has_nodes, items)):
            return on_plain_arrays(self.__wrapped__.__getitem__, (key,), {})  # type: ignore[index]
        return self._of_nodes(items, several=items is key)

    def _of_nodes(self, items: tuple[object, ...], several: bool) -> object:
        """Let NumPy join arrays of indices, then gather the items' elements at those indices."""
        placeholders, parts, count = [], [], 0
        for item in items:
            if not isinstance(item, str):
                parts.append(np.ravel(array := _as_array(item)))
                shape = np.shape(array)
                item = np.arange(count, count := count + math.prod(shape)).reshape(shape)
            placeholders.append(item)
        positions = np.asarray(self.__wrapped__[tuple(placeholders)])  # type: ignore[index]
        return np.concatenate(parts)[positions]


class _Grid(_Brackets):
    def _of_nodes(self, items: tuple[object, ...], several: bool) -> object:
        sparse = self.__wrapped__ is np.ogrid
        grids = np.meshgrid(*map(_as_array, items), indexing="ij", sparse=sparse)
        return grids[0] if not several else grids if sparse else np.stack(grids)


for _name, _kind in {"r_": _Brackets, "c_": _Brackets, "mgrid": _Grid, "ogrid": _Grid}.items():
    stand_in_for(f"numpy.{_name}", _kind(f"numpy.{_name}", getattr(np, _name)))
