"""One operation of one row, done for many rows at once.

A *mapped* operand has the rows along a new first axis, and the others are shared. Most operations
need only their `structure` or `acts_on`; those that take positions or shapes have a rule here.
Any other runs on each row in turn.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.detours.nodes import identity
from ...core.primitive import Primitive
from ...core.support.hints import Array, Shape
from ...core.support.reading import shape_of
from ...core.support.registry import PRIMITIVES
from ...ops.declaring import ndim_of
from ...ops.indexing import ARRAY, Key, embed, index, place_of_indices
from ...ops.products import column, matmul, row
from ...ops.shapes import broadcast, reshaped, transposed, with_shape
from ...tracing.tape import Step


class Batch(NamedTuple):
    """One row's `step`, and its `operands` for `count` rows."""

    step: Any  # one row's Step
    sources: list[Step]  # the steps of its operands
    operands: list[Array]
    mapped: list[bool]
    count: int  # type: ignore[assignment]

    @property
    def shape(self) -> Shape:
        """The shape of the result for all the rows."""
        return (self.count, *self.step.shape)

    def padded(self, i: int, ndim: int) -> Array:
        """An operand, ready to broadcast against mapped ones whose rows have `ndim` axes."""
        x = self.operands[i]
        if not self.mapped[i]:
            return x
        return with_shape(x, (self.count, *[1] * (ndim + 1 - x.ndim), *x.shape[1:]))

    def whole(self, i: int) -> Array:
        """An operand with a first axis for the rows, even if it is shared."""
        x = self.operands[i]
        return x if self.mapped[i] else broadcast(x, shape=(self.count, *shape_of(x)))


def batched(batch: Batch) -> Array:
    """The results of all the rows, stacked."""
    if rule := _rule_for(batch.step.primitive):
        # A user's function may take only one number. A real fault comes again, from its own row.
        with contextlib.suppress(TypeError, ValueError):
            if (found := rule(batch)) is not None and shape_of(found) == batch.shape:
                return found
    return _in_turn(batch)


def _in_turn(batch: Batch) -> Array:
    primitive = batch.step.primitive
    columns = [
        list(x) if mapped else [x] * batch.count
        for x, mapped in zip(batch.operands, batch.mapped, strict=True)
    ]
    return np.stack([primitive(*own, **batch.step.params) for own in zip(*columns, strict=True)])


def _rule_for(primitive: Primitive) -> Callable[[Batch], Array | None] | None:
    if primitive.acts_on == "axis":
        return _along_axis
    if primitive.acts_on is not None or primitive.structure == "elementwise":
        return _broadcasting
    return RULES.get(primitive)


def _broadcasting(batch: Batch) -> Array | None:
    step = batch.step
    own = [ndim_of(x) for x in batch.sources]
    core = step.primitive.acts_on or 0
    if any(ndim < core for ndim, mapped in zip(own, batch.mapped, strict=True) if mapped):
        return None
    ndim = max(own) if core else step.ndim
    return step.primitive(*(batch.padded(i, ndim) for i in range(len(own))), **step.params)


def _along_axis(batch: Batch) -> Array:
    primitive, params = batch.step.primitive, batch.step.params
    if "axis" in params:
        axis = params["axis"]
    else:
        axis = inspect.signature(primitive.forward).parameters["axis"].default
    ndim = max(map(ndim_of, batch.sources))
    operands = [
        batch.padded(i, ndim) if mapped else batch.whole(i) for i, mapped in enumerate(batch.mapped)
    ]
    if axis is None:
        flat = [with_shape(x, (batch.count, x.size // batch.count)) for x in operands]
        return with_shape(primitive(*flat, **params | {"axis": -1}), batch.shape)
    if not ndim and axis in (0, -1) and len(batch.shape) == 1:
        raise ValueError("NumPy lets a number have this axis, but here it would be the rows'.")
    if isinstance(axis, tuple):
        return primitive(*operands, **params | {"axis": tuple(i + (i >= 0) for i in axis)})
    return primitive(*operands, **params | {"axis": axis + (axis >= 0)})


def _product(batch: Batch) -> Array:
    (a, b), (left, right) = batch.operands, map(ndim_of, batch.sources)
    if not batch.mapped[1] and right <= 2:  # one large product is quicker than many small ones
        return with_shape(with_shape(a, (-1, a.shape[-1])) @ b if left > 1 else a @ b, batch.shape)
    if not batch.mapped[0] and right == 1 and left <= 2:
        return b @ (a.T if left == 2 else a)
    matrices = batch._replace(operands=[row(a) if left == 1 else a, column(b) if right == 1 else b])
    a, b = (matrices.padded(i, max(left, right, 2)) for i in (0, 1))
    return with_shape(a * b if a.shape[-1] == 1 else a @ b, batch.shape)


class _Gather(NamedTuple):
    """A key whose index arrays differ by row. `place` is where one row's result has their axes."""

    key: Key
    arrays: list[Array]
    axes: int
    place: int

    def with_rows(self, count: int) -> tuple[Key, list[Array]]:
        """The key for an array that has the rows too. Its result starts with all the index axes."""
        return (ARRAY, *self.key), [np.arange(count).reshape(-1, *[1] * self.axes), *self.arrays]

    def moves(self) -> tuple[range, range]:
        """Where that result has the axes of one row's indices, and where they belong."""
        return range(1, 1 + self.axes), range(1 + self.place, 1 + self.place + self.axes)


def _gather(batch: Batch, positions: Sequence[int], key: Key, leading: int, ndim: int) -> _Gather:
    """For the index arrays at these `positions` among the operands, into `ndim` axes."""
    arrays = [batch.sources[i] for i in positions]
    if any(x.dtype.kind == "b" for x in arrays):
        raise ValueError("Each row's mask selects its own elements.")
    axes = max(map(ndim_of, arrays))
    place = leading + place_of_indices(key, ndim - leading)
    padded = [batch.padded(i, axes) for i in positions]
    return _Gather((*[slice(None)] * leading, *key), padded, axes, place)


def _index(batch: Batch) -> Array:
    key, leading = batch.step.params["key"], batch.step.params["leading"]
    x, *arrays = batch.operands
    if not any(batch.mapped[1:]):
        return index(x, *arrays, key=key, leading=leading + 1)
    gather = _gather(batch, range(1, len(batch.operands)), key, leading, x.ndim - batch.mapped[0])
    if not batch.mapped[0]:
        return np.moveaxis(index(x, *gather.arrays, key=key, leading=leading), gather.place, 0)
    key, arrays = gather.with_rows(batch.count)
    return np.moveaxis(index(x, *arrays, key=key, leading=0), *gather.moves())


def _embed(batch: Batch) -> Array:
    old = batch.step.params["keys"]
    parts, keys, arrays, start = [], [], [], len(old)
    for i, (key, leading) in enumerate(old):
        positions = range(start, start := start + key.count(ARRAY))
        part, own = batch.whole(i), [batch.operands[j] for j in positions]
        if any(batch.mapped[j] for j in positions):
            gather = _gather(batch, positions, key, leading, len(batch.shape) - 1)
            (key, own), leading = gather.with_rows(batch.count), -1
            part = np.moveaxis(part, *reversed(gather.moves()))
        parts.append(part)
        keys.append((key, leading + 1))
        arrays += own
    return embed(*parts, *arrays, **batch.step.params | {"keys": tuple(keys), "shape": batch.shape})


def _search(batch: Batch) -> Array | None:
    """Places in a sorted table, if the rows share it."""
    return None if batch.mapped[0] else batch.step.primitive(*batch.operands, **batch.step.params)


def _sign_and_log(batch: Batch) -> Array:
    return np.swapaxes(batch.step.primitive(batch.operands[0]), 0, 1)


def _log_determinant(batch: Batch) -> Array:
    return batch.step.primitive(batch.operands[0], np.swapaxes(batch.operands[1], 0, 1))


RULES: dict[Primitive, Callable[[Batch], Array | None]] = {
    reshaped: lambda batch: reshaped(batch.operands[0], shape=batch.shape),
    broadcast: lambda batch: broadcast(batch.padded(0, len(batch.shape) - 1), shape=batch.shape),
    transposed: lambda batch: transposed(
        batch.operands[0], axes=(0, *(i + 1 for i in batch.step.params["axes"]))
    ),
    identity: _broadcasting,
    matmul: _product,
    index: _index,
    embed: _embed,
    PRIMITIVES["searchsorted"]: _search,
    PRIMITIVES["knot_before"]: _search,
    PRIMITIVES["sign_and_log"]: _sign_and_log,
    PRIMITIVES["slogdet"]: _log_determinant,
}
