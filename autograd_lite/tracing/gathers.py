"""Letting traced integers index a captured plain array, so that new indices need no new trace.

NumPy gives no hook for `array[node]`. So a copy of the function is traced, whose variables hold
views that differ only in taking such a key. The user's own variables stay as they are.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..ops.indexing import getitem, has_nodes
from . import trusted
from .arguments import Arguments
from .freezing import frozen
from .observer import Observer, Route
from .trace import Trace, Untraceable, trace_again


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


def with_gathers(
    f: Callable[..., object], arguments: Arguments, trace: Trace, route: Route, observer: Observer
) -> Trace:
    """A trace of `f` that relies on fewer of its integers' values than this one; or else this."""
    copies: dict[int, Any] = {}

    def viewed(x: Any) -> object:
        """A view of an array; a copy, around such views, of a holder that the run could read."""
        kind = type(x)
        if id(x) in copies or id(x) not in observer.snapshot.seen:
            return copies.get(id(x), x)
        if kind is np.ndarray and x.ndim and x.dtype.kind in "fiub":
            copies[id(x)] = x.view(Gatherable)
        elif kind is list or kind is tuple:
            copies[id(x)] = kind(map(viewed, x))
        elif kind is dict or kind is SimpleNamespace or _is_only_attributes(kind):
            twin = copies[id(x)] = object.__new__(kind) if _is_only_attributes(kind) else kind()
            ours, theirs = (twin, x) if kind is dict else (vars(twin), vars(x))
            ours.update({key: viewed(item) for key, item in theirs.items()})
        return copies.get(id(x), x)

    if _fixed_integers(trace):
        twin = frozen(f, viewed)
        watcher = Observer([twin, *arguments.settings])
        watcher.reports = observer.reports
        with contextlib.suppress(Untraceable):
            differentiated = trace.tracer.will_be_differentiated
            other = (
                trace_again(twin, arguments, watcher, route, differentiated) if copies else trace
            )
            if _fixed_integers(other) < _fixed_integers(trace):
                return other
    return trace


def _is_only_attributes(kind: type) -> bool:
    """Whether a class is the user's, and its objects can be copied with no code running."""
    simple = not any(trusted.is_native(x) or "__slots__" in vars(x) for x in kind.__mro__[:-1])
    return simple and not (trusted.is_trusted(kind.__module__) or hasattr(kind, "__del__"))


def _fixed_integers(trace: Trace) -> int:
    return sum(x._call.operands[0].dtype.kind in "iu" for x in trace.tracer.guards)
