"""One element of a Tensor as a Value with no Call, so that a loop over `x[i]` is scalar code.

Its left operand is the Tensor, and its right one is the constant index. It has no slopes, so the
scalar sweep ends there.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from .. import door
from ..interface.attributes import ArrayMethods
from ..node import Node
from ..support.modes import current
from ..tensor import Tensor
from ..value import build_scalar


def get_item(tensor: Any, key: object) -> Any:
    """`tensor[key]`."""
    index = key if type(key) is tuple else (key,)
    for part in index:
        if type(part) is not int:
            return ArrayMethods.__getitem__(tensor, key)
    unwritten = tensor._link is None or tensor._link.is_unwritten()
    if not (len(index) == len(tensor.shape) and unwritten and current().eager):
        return ArrayMethods.__getitem__(tensor, key)
    number = float(tensor._numbers[index])
    return build_scalar(number, "index", tensor, None, index)


def with_elements(
    ends: list[Any], since: int, passed: list[Node], own: list[float]
) -> dict[Node, Any]:
    """The total of each end of a scalar sweep. Those of elements go to their Tensors."""
    totals: dict[Node, Any] = {}
    elements = defaultdict(list)
    for node in ends:
        if node._left is None or node._serial < since:
            totals[node] = node._total
            continue
        elements[node._left].append(node)
        passed.append(node)
        own.append(node._total)
    for tensor, nodes in elements.items():
        index = tuple(zip(*[node._right for node in nodes], strict=True))
        totals[tensor] = np.zeros(tensor.shape, tensor.dtype)
        np.add.at(totals[tensor], index, [node._total for node in nodes])
    return totals


Tensor.__getitem__ = get_item  # type: ignore[assignment, method-assign]
door.elements = with_elements
