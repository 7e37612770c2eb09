"""Letting traced integers index a captured plain array, so that new indices need no new trace.

NumPy gives no hook for `array[node]`. So while a call with integer inputs is traced, each watched
variable that holds an array holds a view of it instead, which differs only in taking such a key.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..ops.indexing import getitem, has_nodes
from .places import Place, Slot


class Gatherable(np.ndarray):
    """An array from which traced indices gather a node."""

    def __getitem__(self, key: Any) -> Any:
        array = self.view(np.ndarray)
        return getitem(array, key) if has_nodes(key) else array[key]

    def take(self, indices: np.ndarray, *args: Any, **options: Any) -> np.ndarray:  # type: ignore[override]
        array = self.view(np.ndarray)
        axis = args[0] if args else options.get("axis")
        if not has_nodes(indices) or len(args) > 1 or options.get("mode", "raise") != "raise":
            return array.take(indices, *args, **options)
        if axis is None:
            return getitem(array.ravel(), indices)
        return getitem(array, (slice(None),) * (axis % array.ndim) + (indices,))

    def __array_wrap__(
        self, array: np.ndarray, context: object = None, scalar: bool = False
    ) -> Any:
        return array[()] if scalar else np.asarray(array)


@contextmanager
def gatherable(places: Iterable[Place]) -> Iterator[bool]:
    """Put a Gatherable in each of the places that holds an array. Gives whether there were any."""
    views: dict[int, Gatherable] = {}
    filled = []
    for place in places:
        if isinstance(place, Slot) and place.consulted and type(array := place.old) is np.ndarray:  # noqa: SIM102
            if array.ndim and array.dtype.kind in "fiub":
                place.put(view := views.setdefault(id(array), array.view(Gatherable)))
                filled.append((place, view))
    try:
        yield bool(filled)
    finally:
        for place, view in filled:
            if place.content() is view:
                place.put(place.old)
