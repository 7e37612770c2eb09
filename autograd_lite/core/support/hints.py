"""Type aliases for the kinds of argument that recur throughout the package.

Code that is annotated with `Array` is checked as NumPy code. It also runs on nodes, which support
the same functions and methods.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..node import Node

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = np.ndarray  # in operations and their rules, a node may stand in for it

# Numbers in any form that a user may pass. `as_operand` makes an Array of them.
Operand: TypeAlias = Node | np.ndarray | np.generic | float | Sequence[object]
Operation: TypeAlias = Callable[..., Array]  # a function that takes nodes and plain numbers alike

Axis: TypeAlias = int | tuple[int, ...] | None  # as a user gives it to a reduction
Axes: TypeAlias = tuple[int, ...]  # as a primitive gets it: sorted, and counted from the end
Integers: TypeAlias = int | Sequence[int]  # a shape, an order of axes, or counts


class Patch(NamedTuple):
    """A gradient that is zero outside one index. `assemble` sums many of them in a single pass."""

    values: Array
    key: tuple[object, ...]
    arrays: tuple[Array, ...]
    leading: int
    assemble: Callable[..., Array]
