"""A second trace, of a copy of the function, whose program needs fewer guards.

NumPy has no hook for `array[node]`, and Python has none for `max(node, 0)`, so each would need a
guard on the index or the branch. In the copy, arrays, `max` and `min` are replaced by versions that
take nodes. The user's own variables are not changed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import GeneratorType, SimpleNamespace
from typing import Any

import numpy as np

from ..core.node import Node
from ..core.support.operands import holds_nodes
from ..core.support.reading import shape_of
from ..core.tensor import Tensor
from ..ops.indexing import getitem, has_nodes
from .arguments import Arguments
from .freezing import frozen
from .purity import trusted
from .purity.names import has_instruction
from .purity.observer import Observer, Route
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


def _selection(original: Callable[..., object], beats: np.ufunc) -> Callable[..., object]:
    """`max` or `min`, which selects among numbers where the original branches."""

    def select(*args: Any, **options: object) -> object:
        if len(args) == 1 and isinstance(args[0], (GeneratorType, Tensor)):
            args = (list(args[0]),)
        items = args[0] if len(args) == 1 and type(args[0]) in (list, tuple) else args
        are_numbers = all(isinstance(x, int | float | Node) and not shape_of(x) for x in items)
        if options or len(items) < 2 or not (are_numbers and holds_nodes(items)):
            return original(*args, **options)
        best = items[0]
        for x in items[1:]:
            best = np.where(beats(x, best), x, best)[()]
        return best

    return select


SELECTIONS: dict[Callable[..., object], Callable[..., object]] = {
    max: _selection(max, np.greater),
    min: _selection(min, np.less),
}


def with_fewer_guards(
    f: Callable[..., object], arguments: Arguments, trace: Trace, route: Route, observer: Observer
) -> Trace:
    """A trace of `f` that has fewer guards than `trace`, if there is one; otherwise `trace`."""
    copies: dict[int, Any] = {}
    fixes_integers, _ = _guard_counts(trace)
    compares_identity = any(has_instruction(observer.codes[key], "IS_OP") for key in route)

    def viewed(x: Any) -> object:
        """A Gatherable view of an array, or a copy of a container with such views in it."""
        kind = type(x)
        if (x is max or x is min) and observer.has_called(x.__name__) and not compares_identity:
            copies[id(x)] = SELECTIONS[x]
        if id(x) in copies or id(x) not in observer.snapshot.seen or not fixes_integers:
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

    twin = frozen(f, viewed) if trace.tracer.guards else f
    if copies:
        watcher = Observer([twin, *arguments.settings])
        watcher.reports, watcher.catches = observer.reports, observer.catches
        watcher.sets_errors = observer.sets_errors
        with contextlib.suppress(Untraceable):
            other = trace_again(
                twin, arguments, watcher, route, trace.tracer.will_be_differentiated
            )
            return min(trace, other, key=_guard_counts)
    return trace


def _is_only_attributes(kind: type) -> bool:
    """Whether a class is the user's, and its objects can be copied with no code running."""
    simple = not any(trusted.is_native(x) or "__slots__" in vars(x) for x in kind.__mro__[:-1])
    return simple and not (trusted.is_trusted(kind.__module__) or hasattr(kind, "__del__"))


def _guard_counts(trace: Trace) -> tuple[int, int]:
    """The number of guards on integers, which fail most often, and the number of all guards."""
    guards = trace.tracer.guards
    return sum(x._call.operands[0].dtype.kind in "iu" for x in guards), len(guards)
