"""Evaluating the tape that one row left, on all the rows.

The operations are ordinary ones, so whatever surrounds `vmap` (a gradient, a trace, another
`vmap`) sees only larger arrays.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.support.hints import Array
from ...core.support.reading import shape_of
from ...ops.shapes import astype, broadcast
from ...tracing.tape import Step, Tape
from .steps import Batch, batched

_BLOCK_ELEMENTS = 4_000_000  # in the largest array for a block of rows, where a loop would hold one


def for_all_rows(
    tape: Tape, results: Sequence[int], inputs: Sequence[Any], places: Sequence[int]
) -> list[Array]:
    """The results, with the rows first as in the inputs at `places`. May raise Stale."""
    arrays, mapped = [inputs[i] for i in places], set(places)
    for slot, step in enumerate(tape.steps):
        if not mapped.isdisjoint(step.operands):
            mapped.add(slot)

    def for_block(block: Sequence[Array]) -> list[Array]:
        count = len(block[0])

        def apply(step: Step, operands: list[Any]) -> object:
            varies = [i in mapped for i in step.operands]
            if not any(varies):
                return (
                    _as_traced(step.apply(operands), step) if step.shape else step.apply(operands)
                )
            sources = [tape.steps[i] for i in step.operands]
            return _as_traced(batched(Batch(step, sources, operands, varies, count)), step)

        given = {i: _as_traced(x, tape.steps[i]) for i, x in zip(places, block, strict=True)}
        found = tape.evaluate([given.get(i, x) for i, x in enumerate(inputs)], results, apply)
        return [
            x if slot in mapped else broadcast(x, shape=(count, *shape_of(x)))
            for slot, x in zip(results, found, strict=True)
        ]

    largest = max(math.prod(tape.steps[slot].shape) for slot in mapped)
    count, size = len(arrays[0]), max(1, _BLOCK_ELEMENTS // max(1, largest))
    if count <= size:
        return for_block(arrays)
    blocks = [for_block([x[i : i + size] for x in arrays]) for i in range(0, count, size)]
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _as_traced(rows: Array, step: Step) -> Array:
    """`rows` in the precision of one row's step: a number alone never widens an array."""
    matters = step.shape or step.dtype.kind == "f"
    return astype(rows, step.dtype) if rows.dtype != step.dtype and matters else rows
