"""The methods `outer`, `reduce` and `accumulate` of NumPy's ufuncs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.node import shape_of
from ..core.operands import as_operand
from ..core.registry import FUNCTIONS
from . import arithmetic, piecewise, queries, rounding  # noqa: F401 (their ufuncs get an `outer`)
from .activations import logsumexp
from .cumulative import along_last, running_max, running_min, running_product, running_sum
from .declaring import ndim_of
from .elementwise import LOG_2
from .shapes import astype, reshaped

Function = Callable[..., Any]


def _outer(pairwise: Function, a: Any, b: Any) -> Any:
    a, b = as_operand(a), as_operand(b)
    return pairwise(reshaped(a, shape=shape_of(a) + (1,) * ndim_of(b)), b)


for _key, _function in list(FUNCTIONS.items()):
    if isinstance(_key, np.ufunc) and _key.nin == 2 and _key.signature is None:
        FUNCTIONS[f"numpy.{_key.__name__}.outer"] = partial(_outer, _function)


def _reduce(reduction: Function, array: Any, axis: Any = 0, **options: Any) -> Any:
    dtype = options.pop("dtype", None)
    return reduction(as_operand(array) if dtype is None else astype(array, dtype), axis, **options)


def _logsumexp2(a: Any, axis: Any, *, keepdims: bool = False) -> Any:
    return logsumexp(LOG_2 * a, axis, keepdims=keepdims) / LOG_2


for _name, _reduction in {
    "add": FUNCTIONS[np.sum],
    "multiply": FUNCTIONS[np.prod],
    "maximum": FUNCTIONS[np.max],
    "minimum": FUNCTIONS[np.min],
    "fmax": FUNCTIONS[np.nanmax],
    "fmin": FUNCTIONS[np.nanmin],
    "logical_and": FUNCTIONS[np.all],
    "logical_or": FUNCTIONS[np.any],
    "logaddexp": logsumexp,
    "logaddexp2": _logsumexp2,
}.items():
    FUNCTIONS[f"numpy.{_name}.reduce"] = partial(_reduce, _reduction)


def _scan(pairwise: np.ufunc, x: Any) -> Any:
    """Accumulate an associative function along the last axis, doubling the span at each step."""
    span = 1
    while span < x.shape[-1]:
        x = np.concatenate([x[..., :span], pairwise(x[..., :-span], x[..., span:])], -1)
        span *= 2
    return x


def _accumulate(running: Function, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    return along_last(running, as_operand(array) if dtype is None else astype(array, dtype), axis)


_RUNNING: dict[str, Function] = {
    "add": running_sum,
    "multiply": running_product,
    "maximum": running_max,
    "minimum": running_min,
    "logaddexp": partial(_scan, np.logaddexp),
    "logaddexp2": partial(_scan, np.logaddexp2),
}
for _name, _running in _RUNNING.items():
    FUNCTIONS[f"numpy.{_name}.accumulate"] = partial(_accumulate, _running)
