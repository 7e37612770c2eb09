"""The rest of an ndarray's attributes and methods, for a Tensor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any

import numpy as np

from ..core.interface.protocols import Protocols
from ..core.node import Node
from ..core.support.hints import Array, Integers, Operand
from ..core.support.modes import current
from ..core.support.reading import REAL
from ..core.tensor import Tensor


@dataclass(eq=False)
class Flat:
    """The `array.flat` of a Tensor: its elements as one sequence, which can be read and written."""

    base: Array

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


def as_list(x: Any) -> Any:
    """Nested lists of nodes, as a function that was written for an ndarray expects."""
    if x.shape:
        return [as_list(row) for row in x]
    transform = current().transform
    is_proxy = isinstance(x, Node) and not x._role & REAL
    return transform.python_number(x) if transform and is_proxy else x


def _tolist_method(x: Array) -> object:
    """Outside a transform, raise with advice: PyTorch users expect `tolist` to leave the graph."""
    if current().transform is None:
        return vars(Protocols)["tolist"].__get__(x, type(x))
    return partial(as_list, x)


def _partition(x: Array, *args: Integers, **options: Operand) -> None:
    x[...] = np.partition(x, *args, **options)  # type: ignore[call-overload]


_MEMBERS: dict[str, object] = {
    "flat": FLAT,
    "tolist": property(_tolist_method),
    "itemsize": property(lambda x: x.dtype.itemsize),
    "nbytes": property(lambda x: x.size * x.dtype.itemsize),
    "partition": _partition,
    "compress": lambda x, condition, axis=None: np.compress(condition, x, axis),
    **{
        name: partialmethod(partial(getattr(np, name)))
        for name in ("put", "argpartition", "searchsorted", "choose")
    },
}
for _name, _member in _MEMBERS.items():
    setattr(Tensor, _name, _member)
