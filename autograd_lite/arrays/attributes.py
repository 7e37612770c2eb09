"""The rest of an ndarray's attributes and methods, for a Tensor."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..core.hints import Integers, Operand
from ..core.modes import current
from ..core.node import Array
from ..core.protocols import Protocols
from ..core.tensor import Tensor


class Flat:
    """`array.flat`: its elements in a row, to read and to write."""

    def __init__(self, array: Array) -> None:
        self.base = array

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return (self.base[key] for key in np.ndindex(self.base.shape))

    def __getitem__(self, key: Integers | slice) -> Array:
        return self.base.flatten()[key]

    def __setitem__(self, key: Integers | slice, values: Array) -> None:
        np.put(self.base, np.arange(self.base.size)[key], values)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return np.asarray(self.base.flatten(), dtype)  # type: ignore[call-overload]


FLAT = property(Flat, lambda array, values: Flat(array).__setitem__(slice(None), values))


def _tolist(x: Array) -> object:
    """Nested lists of nodes, as a function that was written for an ndarray expects."""
    return [_tolist(row) for row in x] if x.shape else x


def _in_transforms(name: str) -> property:
    """Elsewhere `tolist` is PyTorch's word for leaving the graph, and keeps its advice."""
    missing = vars(Protocols)[name]

    def get(x: Array) -> object:
        return missing.__get__(x, type(x)) if current().transform is None else lambda: _tolist(x)

    return property(get)


def _partition(x: Array, *args: Integers, **options: Operand) -> None:
    x[...] = np.partition(x, *args, **options)  # type: ignore[call-overload]


_MEMBERS: dict[str, object] = {
    "flat": FLAT,
    "tolist": _in_transforms("tolist"),
    "itemsize": property(lambda x: x.dtype.itemsize),
    "nbytes": property(lambda x: x.size * x.dtype.itemsize),
    "partition": _partition,
    "compress": lambda x, condition, axis=None: np.compress(condition, x, axis),
    "put": lambda x, *args, **options: np.put(x, *args, **options),
    "argpartition": lambda x, *args, **options: np.argpartition(x, *args, **options),
    "searchsorted": lambda x, *args, **options: np.searchsorted(x, *args, **options),
    "choose": lambda x, *args, **options: np.choose(x, *args, **options),
}
for _name, _member in _MEMBERS.items():
    setattr(Tensor, _name, _member)
