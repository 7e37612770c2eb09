"""Questions about a node that have no derivative. Outside a trace their answers are plain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.node import shape_of
from ..core.operands import as_operand
from ..core.primitive import Primitive, declare
from ..core.registry import FUNCTIONS, implements
from .declaring import ndim_of, ufunc

for _function in (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
    *(np.isfinite, np.isinf, np.isnan, np.signbit),
):
    ufunc(_function, query=True)


def _along_axis(function: Callable[..., Any]) -> Primitive:
    query = declare(function.__name__, function, query=True)
    FUNCTIONS[function] = lambda a, axis=None, **options: query(a, axis=axis, **options)
    return query


for _reduction in (np.any, np.all, np.argmax, np.argmin, np.count_nonzero):
    _along_axis(_reduction)

# In a trace: the same numbers, as uncompiled code would have got them off the graph.
plain = declare("plain", lambda x: x, query=True)


@implements(np.shape)
def _shape(a: Any) -> tuple[int, ...]:
    return shape_of(as_operand(a))


@implements(np.ndim)
def _ndim(a: Any) -> int:
    return ndim_of(as_operand(a))
