"""Running sums, products and extremes, and `prod`, whose derivative is made of running products.

The operations work along the last axis. No rule divides by an element, so zeros do no harm.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ..core.primitive import Primitive, declare
from ..core.support.hints import Array, Axis, Operand, Operation
from ..core.support.registry import implements
from .declaring import from_the_end, movement
from .padding import pad
from .products import column
from .reductions import gathered, masked, not_nan, skipping_nans, with_kept_axes
from .shapes import astype, ravel, with_dtype


def along_last(operation: Operation, a: Array, axis: int | None) -> Array:
    """Apply a function of the last axis along `axis`, or to the flattened array for None."""
    if axis is None or not np.ndim(a):
        return operation(ravel(a))
    if from_the_end(axis, a) == (-1,):
        return operation(a)
    return np.swapaxes(operation(np.swapaxes(a, axis, -1)), axis, -1)


def _running_sum(x: Array, backwards: bool = False) -> Array:
    return np.cumsum(x[..., ::-1], -1)[..., ::-1] if backwards else np.cumsum(x, -1)


running_sum: Primitive = movement(
    "cumsum",
    _running_sum,
    lambda g, out, x, backwards=False: running_sum(g, backwards=not backwards),
    algebra="sums",
    acts_on=1,
)


def _carried_back(values: Array, links: Array, carry: Operation = np.multiply) -> Array:
    """Solve s[i] = values[i] + carry(links[i], s[i + 1]), doubling the span at each step."""
    span = 1
    while span < values.shape[-1]:
        head = values[..., :-span] + carry(links, values[..., span:])
        values = np.concatenate([head, values[..., -span:]], -1)
        links = links[..., :-span] * links[..., span:]
        span *= 2
    return values


def _product_before(x: Array) -> Array:
    """At each position, the product of the earlier elements."""
    return running_product(np.concatenate([np.ones_like(x[..., :1]), x[..., :-1]], -1))


# It is linear in each element, so unused NaNs are masked as in a matrix product. That works only
# if the rule does not read `out`.
running_product = declare(
    "cumprod",
    lambda x: np.cumprod(x, -1),
    lambda g, out, x: _product_before(x) * _carried_back(g, x[..., 1:]),
    structure="bilinear",
    acts_on=1,
)


def _product_of_others(x: Array) -> Array:
    return _product_before(x) * _product_before(x[..., ::-1])[..., ::-1]


def _repair(others: Array, x: Array) -> Array:
    """Compute `others` again, with scaling, if a partial product may have over- or underflowed."""
    if np.all(np.isfinite(others) & (abs(others) >= np.finfo(others.dtype).tiny)):
        return others
    sizes = np.nan_to_num(np.log2(abs(x), dtype=float), posinf=0.0, neginf=0.0)
    shifts = np.diff(np.rint(np.cumsum(sizes, -1)), prepend=0).astype(int)
    near_one = _product_of_others(np.ldexp(x, -shifts))  # every running product is about 1
    return np.ldexp(near_one, shifts.sum(-1, keepdims=True) - shifts)


_repaired = movement("repaired_products", _repair, lambda g, out, others, x: g, None, acts_on=0)


_product = declare(
    "prod",
    lambda x: np.multiply.reduce(x, -1),
    lambda g, out, x: column(g) * _repaired(_product_of_others(x), x),
    reach=(lambda live, out, x: column(live),),
    acts_on=1,
)


@implements(np.prod)
def prod(
    a: Operand,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    initial: float | None = None,
    where: Array | None = None,
) -> Array:
    a = masked(with_dtype(a, dtype), where, 1)
    out = with_kept_axes(_product(gathered(a, axis)), a, axis, keepdims)
    return out if initial is None else out * astype(initial, np.result_type(out))


implements(np.nanprod)(skipping_nans(prod))


def _register(running: Primitive, neutral: int, name: str) -> None:
    """Register `np.cumsum`, `np.nancumsum` and `np.cumulative_sum`, or the same for products."""

    @implements(getattr(np, f"cum{name}"))
    def classic(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        return along_last(running, with_dtype(a, dtype), axis)

    @implements(getattr(np, f"nancum{name}"))
    def without_nans(a: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        return classic(masked(a, not_nan(a), neutral), axis, dtype)

    def standard(
        x: Array,
        *,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        include_initial: bool = False,
    ) -> Array:
        if axis is None and x.ndim > 1:
            raise ValueError(f"np.cumulative_{name} needs `axis` for the shape {x.shape}.")
        out = classic(x, axis, dtype)
        return pad(out, {axis or 0: (1, 0)}, constant_values=neutral) if include_initial else out

    if hasattr(np, f"cumulative_{name}"):  # from NumPy 2.1
        implements(getattr(np, f"cumulative_{name}"))(standard)


_register(running_sum, 0, "sum")
_register(running_product, 1, "prod")


def _running_extreme_rule(g: Array, out: Array, x: Array) -> Array:
    """The gradient of each result is split equally among the elements so far that equal it."""

    def carry(same: Array, later: Array) -> Array:
        return np.where(same, later, 0.0)

    hits, same = x == out, out[..., 1:] == out[..., :-1]
    counts = _carried_back(1.0 * hits[..., ::-1], same[..., ::-1], carry)[..., ::-1]
    gradient = np.where(hits, _carried_back(g / counts, same, carry), 0.0)
    return np.where(np.isnan(out), np.nan, gradient)


def _running_extreme_reach(live: Array, out: Array, x: Array) -> Array:
    needed = running_sum(1.0 * live, backwards=True) != 0
    return np.logical_and(needed, _running_extreme_rule(1.0 * live, out, x) != 0)


def _running_extreme(name: str, pairwise: np.ufunc) -> Primitive:
    return declare(
        name,
        lambda x: pairwise.accumulate(x, -1),
        _running_extreme_rule,
        selects="by value",
        reach=(_running_extreme_reach,),
        acts_on=1,
    )


running_max = _running_extreme("cummax", np.maximum)
running_min = _running_extreme("cummin", np.minimum)
