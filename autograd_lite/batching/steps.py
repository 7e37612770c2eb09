"""One operation of one row, done for many rows at once.

A *mapped* operand has the rows along a new first axis, and the others are shared. Most operations
need only their `structure` or `acts_on`; those that take positions or shapes have a rule here.
Any other runs on each row in turn.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.aliases import identity
from ..core.node import Array, Call, Shape, shape_of
from ..core.primitive import Primitive
from ..core.registry import PRIMITIVES
from ..ops.declaring import ndim_of
from ..ops.indexing import ARRAY, Key, embed, index
from ..ops.products import column, matmul, row
from ..ops.shapes import broadcast, reshaped, transposed, with_shape


class Step(NamedTuple):
    """The `call` that one row made, and its `operands` for `count` rows."""

    call: Call
    operands: list[Array]
    mapped: list[bool]
    count: int  # type: ignore[assignment]

    @property
    def shape(self) -> Shape:
        """Of the result for all the rows."""
        return (self.count, *shape_of(self.call.out))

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


def batched(step: Step) -> Array:
    """The results of all the rows, stacked."""
    if rule := _rule_for(step.call.primitive):
        # A user's function may take only one number. A real fault comes again, from its own row.
        with contextlib.suppress(TypeError, ValueError):
            if (found := rule(step)) is not None and shape_of(found) == step.shape:
                return found
    return _in_turn(step)


def _in_turn(step: Step) -> Array:
    primitive = step.call.primitive
    columns = [
        list(x) if mapped else [x] * step.count
        for x, mapped in zip(step.operands, step.mapped, strict=True)
    ]
    return np.stack([primitive(*own, **step.call.params) for own in zip(*columns, strict=True)])


def _rule_for(primitive: Primitive) -> Callable[[Step], Array | None] | None:
    if primitive.acts_on == "axis":
        return _along_axis
    if primitive.acts_on is not None or primitive.structure == "elementwise":
        return _broadcasting
    return _RULES.get(primitive)


def _broadcasting(step: Step) -> Array | None:
    call = step.call
    own = [ndim_of(x) for x in call.inputs]
    core = call.primitive.acts_on or 0
    if any(ndim < core for ndim, mapped in zip(own, step.mapped, strict=True) if mapped):
        return None
    ndim = max(own) if core else ndim_of(call.out)
    return call.primitive(*(step.padded(i, ndim) for i in range(len(own))), **call.params)


def _along_axis(step: Step) -> Array:
    primitive, params = step.call.primitive, step.call.params
    if "axis" in params:
        axis = params["axis"]
    else:
        axis = inspect.signature(primitive.forward).parameters["axis"].default
    ndim = max(map(ndim_of, step.call.inputs))
    operands = [
        step.padded(i, ndim) if mapped else step.whole(i) for i, mapped in enumerate(step.mapped)
    ]
    if axis is None:
        flat = [with_shape(x, (step.count, x.size // step.count)) for x in operands]
        return with_shape(primitive(*flat, **params | {"axis": -1}), step.shape)
    if not ndim and axis in (0, -1) and len(step.shape) == 1:
        raise ValueError("NumPy lets a number have this axis, but here it would be the rows'.")
    if isinstance(axis, tuple):
        return primitive(*operands, **params | {"axis": tuple(i + (i >= 0) for i in axis)})
    return primitive(*operands, **params | {"axis": axis + (axis >= 0)})


def _product(step: Step) -> Array:
    (a, b), (left, right) = step.operands, map(ndim_of, step.call.inputs)
    if not step.mapped[1] and right <= 2:  # one large product is quicker than many small ones
        return with_shape(with_shape(a, (-1, a.shape[-1])) @ b if left > 1 else a @ b, step.shape)
    if not step.mapped[0] and right == 1 and left <= 2:
        return b @ (a.T if left == 2 else a)
    matrices = step._replace(operands=[row(a) if left == 1 else a, column(b) if right == 1 else b])
    a, b = (matrices.padded(i, max(left, right, 2)) for i in (0, 1))
    return with_shape(a * b if a.shape[-1] == 1 else a @ b, step.shape)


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


def _gather(step: Step, positions: Sequence[int], key: Key, leading: int, ndim: int) -> _Gather:
    """For the index arrays at these `positions` among the operands, into `ndim` axes."""
    arrays = [step.call.inputs[i] for i in positions]
    if any(np.result_type(x).kind == "b" for x in arrays):
        raise ValueError("Each row's mask selects its own elements.")
    axes = max(map(ndim_of, arrays))
    place = leading + _place_of_indices(key, ndim - leading)
    padded = [step.padded(i, axes) for i in positions]
    return _Gather((*[slice(None)] * leading, *key), padded, axes, place)


def _place_of_indices(key: Key, ndim: int) -> int:
    """NumPy leaves the axes of adjacent index arrays in place, and puts those of others first."""
    at = [i for i, part in enumerate(key) if part is ARRAY or type(part) is int]
    if at[-1] - at[0] >= len(at):
        return 0
    hidden = ndim - sum(part is not None and part is not Ellipsis for part in key)
    return sum(hidden if part is Ellipsis else 1 for part in key[: at[0]])


def _index(step: Step) -> Array:
    key, leading = step.call.params["key"], step.call.params["leading"]
    x, *arrays = step.operands
    if not any(step.mapped[1:]):
        return index(x, *arrays, key=key, leading=leading + 1)
    gather = _gather(step, range(1, len(step.operands)), key, leading, x.ndim - step.mapped[0])
    if not step.mapped[0]:
        return np.moveaxis(index(x, *gather.arrays, key=key, leading=leading), gather.place, 0)
    key, arrays = gather.with_rows(step.count)
    return np.moveaxis(index(x, *arrays, key=key, leading=0), *gather.moves())


def _embed(step: Step) -> Array:
    old = step.call.params["keys"]
    parts, keys, arrays, start = [], [], [], len(old)
    for i, (key, leading) in enumerate(old):
        positions = range(start, start := start + key.count(ARRAY))
        part, own = step.whole(i), [step.operands[j] for j in positions]
        if any(step.mapped[j] for j in positions):
            gather = _gather(step, positions, key, leading, len(step.shape) - 1)
            (key, own), leading = gather.with_rows(step.count), -1
            part = np.moveaxis(part, *reversed(gather.moves()))
        parts.append(part)
        keys.append((key, leading + 1))
        arrays += own
    return embed(*parts, *arrays, **step.call.params | {"keys": tuple(keys), "shape": step.shape})


def _search(step: Step) -> Array | None:
    """Places in a sorted table, if the rows share it."""
    return None if step.mapped[0] else step.call.primitive(*step.operands, **step.call.params)


def _sign_and_log(step: Step) -> Array:
    return np.swapaxes(step.call.primitive(step.operands[0]), 0, 1)


def _log_determinant(step: Step) -> Array:
    return step.call.primitive(step.operands[0], np.swapaxes(step.operands[1], 0, 1))


_RULES: dict[Primitive, Callable[[Step], Array | None]] = {
    reshaped: lambda step: reshaped(step.operands[0], shape=step.shape),
    broadcast: lambda step: broadcast(step.padded(0, len(step.shape) - 1), shape=step.shape),
    transposed: lambda step: transposed(
        step.operands[0], axes=(0, *(i + 1 for i in step.call.params["axes"]))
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
