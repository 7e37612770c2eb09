"""`x[i]` gives a Value with no Call, so that a loop over elements runs as fast scalar code.

The Value's left operand is the Tensor, and its right operand is the index. It stores no slopes, so
the scalar sweep stops at it.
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
    """Return `tensor[key]`, with a fast path for a single element."""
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
    ends: list[Any], since: int, passed: list[Node], passed_totals: list[float]
) -> dict[Node, Any]:
    """Return the gradient at each end of a scalar sweep, gathering elements into their Tensors.

    The elements are appended to `passed`, and their gradients to `passed_totals`.
    """
    totals: dict[Node, Any] = {}
    elements = defaultdict(list)
    for node in ends:
        if node._left is None or node._serial < since:
            totals[node] = node._total
            continue
        elements[node._left].append(node)
        passed.append(node)
        passed_totals.append(node._total)
    for tensor, nodes in elements.items():
        index = tuple(zip(*[node._right for node in nodes], strict=True))
        totals[tensor] = np.zeros(tensor.shape, tensor.dtype)
        np.add.at(totals[tensor], index, [node._total for node in nodes])
    return totals


Tensor.__getitem__ = get_item  # type: ignore[assignment, method-assign]
door.elements = with_elements
