"""Names for the kinds of argument that recur throughout the package.

`Array` and `Shape` are in node.py. Code that is annotated with `Array` is checked as NumPy code,
and also runs on nodes, which answer to the same functions and methods.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from .node import Array, Node

# Numbers in any form that a user may pass. `as_operand` makes an Array of them.
Operand: TypeAlias = Node | np.ndarray | np.generic | float | Sequence[object]
Operation: TypeAlias = Callable[..., Array]  # a function that takes nodes and plain numbers alike

Axis: TypeAlias = int | tuple[int, ...] | None  # as a user gives it to a reduction
Axes: TypeAlias = tuple[int, ...]  # as a primitive gets it: sorted, and counted from the end
Integers: TypeAlias = int | Sequence[int]  # a shape, an order of axes, or counts
