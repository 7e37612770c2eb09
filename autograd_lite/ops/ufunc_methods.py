"""The methods `outer`, `reduce` and `accumulate` of NumPy's ufuncs."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.support.hints import Array, Axis, Operation
from ..core.support.operands import as_operand
from ..core.support.reading import shape_of
from ..core.support.registry import FUNCTIONS
from . import arithmetic, piecewise, rounding  # noqa: F401 (their ufuncs get an `outer`)
from .activations import logsumexp
from .cumulative import along_last, prod, running_max, running_min, running_product, running_sum
from .declaring import ndim_of
from .elementwise import LOG_2
from .queries import all_, any_
from .reductions import max_, min_, nanmax, nanmin, sum_
from .shapes import reshaped, with_dtype

# In older versions of NumPy, `outer` turns a Python number into an array, which widens float32.
_KEEPS_SCALARS = np.add.outer(1.0, np.ones(1, np.float32)).dtype == np.float32


def _outer(pairwise: Operation, a: Array, b: Array) -> Array:
    a, b = as_operand(a), as_operand(b)
    if ndim_of(a) or not _KEEPS_SCALARS:
        a = reshaped(a, shape=shape_of(a) + (1,) * ndim_of(b))
    return pairwise(a, b)


for _key, _function in list(FUNCTIONS.items()):
    if isinstance(_key, np.ufunc) and _key.nin == 2 and _key.signature is None:
        FUNCTIONS[f"numpy.{_key.__name__}.outer"] = partial(_outer, _function)


def _reduce(
    reduction: Operation,
    array: Array,
    axis: Axis = 0,
    dtype: DTypeLike | None = None,
    **options: Any,
) -> Array:
    return reduction(with_dtype(array, dtype), axis, **options)


def _logsumexp2(a: Array, axis: Axis, *, keepdims: bool = False) -> Array:
    return logsumexp(LOG_2 * a, axis, keepdims=keepdims) / LOG_2


_REDUCTIONS: dict[str, Operation] = {
    "add": sum_,
    "multiply": prod,
    "maximum": max_,
    "minimum": min_,
    "fmax": nanmax,
    "fmin": nanmin,
    "logical_and": all_,
    "logical_or": any_,
    "logaddexp": logsumexp,
    "logaddexp2": _logsumexp2,
}
for _name, _reduction in _REDUCTIONS.items():
    FUNCTIONS[f"numpy.{_name}.reduce"] = partial(_reduce, _reduction)


def accumulated(pairwise: np.ufunc, x: Array) -> Array:
    """Accumulate an associative function along the last axis, doubling the span at each step."""
    span = 1
    while span < x.shape[-1]:
        x = np.concatenate([x[..., :span], pairwise(x[..., :-span], x[..., span:])], -1)
        span *= 2
    return x


def _accumulate(
    running: Operation, array: Array, axis: int = 0, dtype: DTypeLike | None = None
) -> Array:
    return along_last(running, with_dtype(array, dtype), axis)


_RUNNING: dict[str, Operation] = {
    "add": running_sum,
    "multiply": running_product,
    "maximum": running_max,
    "minimum": running_min,
    "logaddexp": partial(accumulated, np.logaddexp),
    "logaddexp2": partial(accumulated, np.logaddexp2),
}
for _name, _running in _RUNNING.items():
    FUNCTIONS[f"numpy.{_name}.accumulate"] = partial(_accumulate, _running)
