"""Lowering a step to a template, by the traits that its operation declares.

| Trait | Lowering |
|---|---|
| `algebra="moves"` | The forward function runs on the positions, and leaves no instruction |
| `formula` | It runs on tables, in place of a forward function that branches on the numbers |
| None needed | The forward function runs on tables |
| `algebra="sums"` | Failing that, the rule tells which result each element is added to |
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.primitive import Primitive
from ...tracing.tape import GUARD, Step, Tape
from ..symbolic import BOOL, FLOAT, LOWERING_ERRORS, Unsupported, is_library_step, lowered
from .instructions import ZERO, Op
from .tables import Table
from .templates import FIRST_OPERAND, Library, Template, TemplateBuilder, symbols_of

_MARK = 0.5  # tells a symbol from an integer constant that was moved along with it


class Lowering:
    """The templates of one tape. Steps that differ only in their operands' numbers share one."""

    def __init__(self, tape: Tape) -> None:
        self.tape, self.library = tape, Library()
        self.templates: list[Template] = []
        self._marked: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}

    def add(self, template: Template) -> int:
        """Store a template, and return its number."""
        self.templates.append(template)
        return len(self.templates) - 1

    def lower(self, step: Step) -> int | None:
        """Make a template for a step and return its number, or None if NumPy must run the step."""
        primitive: Any = step.primitive
        if not is_library_step(step) or step.dtype not in (FLOAT, BOOL):
            return None
        ways = {"moves": [self._move, self._compute], "sums": [self._compute, self._scatter]}
        for way in ways.get(primitive.algebra, [self._compute]):
            builder = TemplateBuilder(self.library)
            try:
                result = way(primitive, step, builder)
            except LOWERING_ERRORS:
                continue
            if result.shape == step.shape:
                return self.add(builder.finish(result))
        return None

    def is_setting(self, slot: int) -> bool:
        """Whether a step could be a constant index or mask, which is built into a template."""
        step = self.tape.steps[slot]
        return slot in self.tape.constants and bool(step.shape) and step.dtype.kind != "f"

    def _move(self, primitive: Primitive, step: Step, builder: TemplateBuilder) -> np.ndarray:
        operands = []
        for i, slot in enumerate(step.operands):
            if self.is_setting(slot):
                operands.append(self.tape.constants[slot])
                continue
            if primitive.rules and primitive.rules[i] is None:
                raise Unsupported  # an index that varies between calls
            key = i, self.tape.steps[slot].shape
            if key not in self._marked:  # kept, so that a loop over x[i] takes linear time
                self._marked[key] = symbols_of(FIRST_OPERAND + i, key[1]) + _MARK
            operands.append(self._marked[key])
        moved = np.asarray(primitive.forward(*operands, **step.params))
        if moved.dtype != FLOAT:
            raise Unsupported
        constant = moved == np.floor(moved)
        symbols = np.where(constant, 0, moved).astype(np.int64)
        if constant.any():
            symbols[constant] = self.library.literal(moved[constant])
        return symbols

    def _compute(self, primitive: Primitive, step: Step, builder: TemplateBuilder) -> np.ndarray:
        tables = []
        for i, source in enumerate(self._sources(step)):
            dtype = FLOAT if source.dtype.kind == "f" and not source.shape else source.dtype
            tables.append(Table(builder, symbols_of(FIRST_OPERAND + i, source.shape), dtype))
        if primitive is GUARD:
            if any(x.dtype not in (FLOAT, BOOL) for x in tables):
                raise Unsupported
            builder.emit(Op.GUARD, *[x.symbols for x in tables])
            return self.library.literal(True)
        result: Any = lowered(step, tables)
        if result.dtype != step.dtype:
            raise Unsupported
        return result.symbols

    def _scatter(self, primitive: Primitive, step: Step, builder: TemplateBuilder) -> np.ndarray:
        size, sources = math.prod(step.shape), self._sources(step)
        summed = [i for i, slot in enumerate(step.operands) if not self.is_setting(slot)]
        if primitive.joint is None or any(sources[i].dtype != FLOAT for i in summed):
            raise Unsupported
        probes = [self.tape.constants.get(slot) for slot in step.operands]
        for i in summed:
            probes[i] = np.ones(sources[i].shape)
        counts = primitive.forward(*probes, **step.params)
        positions = np.arange(float(size)).reshape(step.shape)
        cotangents = primitive.joint(positions, counts, *probes, **step.params)
        targets = np.concatenate([cotangents[i] for i in summed], axis=None).astype(int)
        symbols = np.concatenate(
            [symbols_of(FIRST_OPERAND + i, sources[i].shape) for i in summed], axis=None
        )
        if len(targets) != len(symbols) or len(symbols) != np.sum(counts):
            raise Unsupported  # an element is added to several results
        return _add_at(builder, size, targets, symbols).reshape(step.shape)

    def _sources(self, step: Step) -> Sequence[Step]:
        return [self.tape.steps[slot] for slot in step.operands]


def _add_at(
    builder: TemplateBuilder, size: int, targets: np.ndarray, symbols: np.ndarray
) -> np.ndarray:
    """Sums of `symbols` by target, in rounds: each target's first term, then its second."""
    order = np.argsort(targets, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    totals = np.full(size, ZERO)
    for terms in np.split(
        order[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1]
    ):
        totals[targets[terms]] = builder.emit(Op.ADD, totals[targets[terms]], symbols[terms])
    return totals
