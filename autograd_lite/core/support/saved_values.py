"""Keeping the numbers that a rule will read safe from the user's later writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy import ndarray

from ..node import Node
from .modes import Mode
from .reading import latest

SMALL = 2048  # elements, below which a copy is cheaper than looking for one
_snapshots: WeakValueDictionary[object, np.ndarray] = WeakValueDictionary()


def snapshot(array: np.ndarray) -> np.ndarray:
    """Return a copy of a caller's array, which later writes to the array cannot change.

    A large array that is used many times without changing is copied only once.
    """
    if array.size < SMALL:
        return array.copy("K")
    # Only our own copies are safe. Any other read-only array may be written through an older view.
    if _snapshots.get(id(array)) is array:
        return array
    place = (array.__array_interface__["data"][0], array.shape, array.strides, array.dtype)
    copy = _snapshots.get(place)
    bits = f"u{min(array.itemsize, 8)}"  # as floats, NaN differs from itself and -0.0 equals 0.0
    if copy is None or array.itemsize > 8 or not (copy.view(bits) == array.view(bits)).all():
        copy = _snapshots[place] = array.copy("K")
        copy.flags.writeable = False
        _snapshots[id(copy)] = copy
    return copy


def held(x: object) -> Any:
    """Return the numbers in a node, an array or a number, copied if the user could change them."""
    x = latest(x)
    if isinstance(x, Node):
        return snapshot(x._numbers) if x._exposed else x._numbers
    return snapshot(x) if isinstance(x, np.ndarray) else x


def protect(primitive: Any, operands: Sequence[object], inputs: list[Any], mode: Mode) -> None:
    """Copy the inputs that the backward pass will read and that the user could change."""
    everything = mode.trace is not None or not primitive.linear
    if mode.trace is None and not mode.recording:
        return
    for i, operand in enumerate(operands):
        if not (operand._exposed if isinstance(operand, Node) else type(operand) is ndarray):
            continue
        rules = primitive.rules
        if everything or (rules[i] is None if rules else inputs[i].dtype.kind != "f"):
            inputs[i] = snapshot(inputs[i])


# glibc returns large freed blocks to the system, so every backward pass would fault its pages in
# again. Once it has seen this 16 MB array freed, it keeps blocks up to that size for reuse.
np.empty(2**21)
