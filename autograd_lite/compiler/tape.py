"""A traced computation as a flat list of steps, free of the numbers it was traced with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.primitive import Primitive
from .trace import GUARD


class Step(NamedTuple):
    """One operation. Operands are the positions of earlier steps."""

    primitive: Primitive | None
    operands: tuple[int, ...]
    params: dict[str, Any]
    shape: tuple[int, ...]
    dtype: np.dtype


class Tape:
    """The first `input_count` steps are the inputs. Every step comes after its operands."""

    def __init__(self, input_count: int) -> None:
        self.input_count = input_count
        self.steps: list[Step] = []
        self.constants: dict[int, Any] = {}
        self.guards: list[int] = []

    def use_counts(self, results: Iterable[int]) -> list[int]:
        """How often each step is used on the way to `results`. A dead step has 0."""
        uses = [0] * len(self.steps)
        for slot in results:
            uses[slot] += 1
        for slot in range(len(uses) - 1, -1, -1):
            if uses[slot]:
                for operand in self.steps[slot].operands:
                    uses[operand] += 1
        return uses

    def replay(self, inputs: Sequence[object], results: Sequence[int]) -> list[Any]:
        """Run the steps on nodes, which records them as a graph again. Guards are not checked."""
        values = dict(enumerate(inputs)) | self.constants
        for slot, used in enumerate(self.use_counts(results)):
            primitive, operands, params, _, _ = self.steps[slot]
            if used and primitive is not None and primitive is not GUARD:
                values[slot] = primitive(*[values[i] for i in operands], **params)
        return [values[slot] for slot in results]
