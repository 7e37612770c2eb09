"""NumPy's functions that take a callback, which may return nodes even if no argument is one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..arrays.buffers import writable
from ..core.interface.protocols import apply
from ..core.support.hints import Array
from ..core.support.modes import current
from ..core.support.operands import holds_nodes
from ..mirroring import offer, sees_node, stand_in_for
from ..ops import choosing
from ..ops.gathering import positions_in
from ..ops.polynomials import as_array

Function = Callable[..., object]


def _may_involve_nodes(args: tuple[object, ...], options: dict[str, object]) -> bool:
    return current().transform is not None or sees_node(args, options)


def _register(original: Function, version: Function) -> None:
    def call(*args: object, **options: object) -> object:
        if not _may_involve_nodes(args, options):
            return original(*args, **options)
        return writable(version(*args, **options))

    offer(f"numpy.{original.__name__}", call)


def _as_argument(x: object) -> Array:
    """Convert an argument to an array that the callback can freely combine with nodes."""
    return as_array(x) if holds_nodes(x) else writable(np.array(x))  # type: ignore[arg-type]


def _apply_along_axis(
    func1d: Callable[..., Array], axis: int, arr: object, *args: object, **kwargs: object
) -> Array:
    return choosing.apply_along_axis(func1d, axis, _as_argument(arr), *args, **kwargs)


def _fromfunction(
    function: Function, shape: tuple[int, ...], *, dtype: DTypeLike = float, **kwargs: object
) -> object:
    found = function(*np.indices(shape, dtype), **kwargs)
    return found.copy() if type(found) is np.ndarray else found


def _fromiter(iter: Iterable[object], dtype: DTypeLike, count: int = -1) -> Array:
    items = list(itertools.islice(iter, None if count < 0 else count))
    if not holds_nodes(items) or len(items) < count:
        return np.fromiter(items, dtype, count)
    return apply(np.array, (items, np.dtype(dtype).base), {})


_register(np.apply_along_axis, _apply_along_axis)
_register(
    np.apply_over_axes, lambda func, a, axes: choosing.apply_over_axes(func, _as_argument(a), axes)
)
_register(np.piecewise, choosing.piecewise)
_register(np.fromfunction, _fromfunction)
_register(np.fromiter, _fromiter)


class vectorize(np.vectorize):
    """A version of `np.vectorize` whose function may take and return nodes."""

    def __call__(self, *args: object, **options: object) -> object:
        if not (callable(self.pyfunc) and _may_involve_nodes(args, options)):
            return super().__call__(*args, **options)
        # NumPy loops over indices in place of nodes, and the real results are collected here.
        given: dict[int | str, object] = {**dict(enumerate(args)), **options}  # type: ignore[dict-item]
        arrays = {
            key: np.ravel(as_array(x))  # type: ignore[arg-type]
            for key, x in given.items()
            if key not in self.excluded and holds_nodes(x)
        }
        given |= {key: positions_in(as_array(given[key])) for key in arrays}  # type: ignore[arg-type]
        results: list[tuple[object, ...]] = []

        def once(*args: object, **options: object) -> object:
            found = self.pyfunc(
                *[arrays[i][x] if i in arrays else x for i, x in enumerate(args)],  # type: ignore[call-overload]
                **{key: arrays[key][x] if key in arrays else x for key, x in options.items()},  # type: ignore[call-overload]
            )
            results.append(found if isinstance(found, tuple) else (found,))
            placeholders = tuple(np.zeros(as_array(x).shape) for x in results[-1])  # type: ignore[arg-type]
            return placeholders if isinstance(found, tuple) else placeholders[0]

        loop = np.vectorize(once, self.otypes, None, self.excluded, not self.otypes, self.signature)
        shaped = loop(*[given[i] for i in range(len(args))], **{key: given[key] for key in options})
        if not results:
            return shaped
        found = []
        for i, placeholder in enumerate(shaped if isinstance(shaped, tuple) else [shaped]):
            column = [result[i] for result in results]
            whole = choosing.joined(column, (len(column),), self.otypes and self.otypes[i])
            found.append(writable(np.reshape(whole, np.shape(placeholder))))
        return tuple(found) if isinstance(shaped, tuple) else found[0]


stand_in_for("numpy.vectorize", vectorize)
