"""Seeing through the arrays that scalar code only reads from or collects into.

`W[i][j]` becomes one read from W's buffer, and the gradient that flows back through it becomes a
sum of scalars, so that the scalar machine can run both.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.registry import PRIMITIVES
from .tape import Step

if TYPE_CHECKING:
    from .simplify import Builder

_VIEWS = ("index", "reshape", "transpose")
_LARGEST = 1_000_000  # elements; a table of positions for a larger array costs more than it saves


class Elements:
    """Tables of where each element of an array comes from."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.steps = builder, builder.steps
        self.scalars: dict[int, np.ndarray] = {}  # for an array made of scalars: their slots
        self.views: dict[int, tuple[int, np.ndarray]] = {}  # a flat array, and positions in it

    def simplify(self, step: Step) -> int | None:
        """The slot of a simpler equivalent of a step that moves elements, if there is one."""
        assert step.primitive is not None
        name = step.primitive.name
        if step.dtype != float or not math.prod(step.shape):
            return None
        if name == "embed":
            return self._embed(step)
        if name in ("stack", "concatenate") or _is_view(step):
            tables = [self._table(slot) for slot in step.operands]
            if all(table is not None for table in tables):
                return self._collect(np.asarray(step.primitive.forward(*tables, **step.params)))
        if _is_view(step) and not step.shape and (view := self._view(step.operands[0])):
            flat, positions = view
            key = (int(step.primitive.forward(positions, **step.params)),)
            params = {"key": key, "leading": 0}
            return self.builder.add_once(Step(PRIMITIVES["index"], (flat,), params, (), step.dtype))
        return None

    def _table(self, slot: int) -> Any:
        """The slots of the scalars that make up a step's result, if it is made of scalars."""
        step = self.steps[slot]
        return slot if not step.shape and step.dtype == float else self.scalars.get(slot)

    def _collect(self, table: np.ndarray) -> int:
        """The slot of the array of the scalars in `table`."""
        if not table.ndim:
            return int(table)
        dtype, add = np.dtype(float), self.builder.add_once
        parts = tuple(table.ravel().tolist())
        slot = add(Step(PRIMITIVES["stack"], parts, {"axis": -1}, (table.size,), dtype))
        if table.ndim > 1:
            shape = table.shape
            slot = add(Step(PRIMITIVES["reshape"], (slot,), {"shape": shape}, shape, dtype))
        self.scalars[slot] = table
        return slot

    def _view(self, slot: int) -> tuple[int, np.ndarray] | None:
        chain = []
        while slot not in self.views and _is_view(self.steps[slot]):
            chain.append(slot)
            slot = self.steps[slot].operands[0]
        if slot not in self.views:
            shape, dtype = self.steps[slot][-2:]
            size = math.prod(shape)
            if size > _LARGEST or not shape:
                return None
            flat = self.builder.add(
                PRIMITIVES["reshape"], (slot,), {"shape": (size,)}, (size,), dtype
            )
            self.views[slot] = flat, np.arange(size).reshape(shape)
        flat, positions = self.views[slot]
        for link in reversed(chain):
            step: Any = self.steps[link]
            positions = step.primitive.forward(positions, **step.params)
            self.views[link] = flat, positions
        return flat, positions

    def _embed(self, step: Step) -> int | None:
        keys, size = step.params["keys"], math.prod(step.shape)
        tables = [self._table(slot) for slot in step.operands]
        if len(keys) != len(tables) or any(table is None for table in tables):
            return None
        if size > 64 + 8 * sum(map(np.size, tables)):
            return None  # mostly zeros
        positions = np.arange(size).reshape(step.shape)
        sums: dict[int, int] = {}
        for table, (key, leading) in zip(tables, keys, strict=True):
            where = positions[(slice(None),) * leading + key]
            for position, slot in zip(
                where.ravel().tolist(), np.ravel(table).tolist(), strict=True
            ):
                earlier = sums.get(position)
                sums[position] = (
                    slot if earlier is None else self.builder.scalar("add", (earlier, slot))
                )
        zero = self.builder.constant(0.0)
        return self._collect(np.reshape([sums.get(i, zero) for i in range(size)], step.shape))


def _is_view(step: Step) -> bool:
    primitive = step.primitive
    return (
        primitive is not None
        and primitive.name in _VIEWS
        and primitive is PRIMITIVES[primitive.name]
        and len(step.operands) == 1
    )
