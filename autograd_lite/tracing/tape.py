"""A traced computation as a flat list of steps, free of the numbers it was traced with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.detours.nodes import new_node
from ..core.node import Call, Node
from ..core.primitive import Primitive
from ..core.support.messages import user_line
from ..core.support.modes import current
from ..core.support.reading import data_of

GUARD = Primitive("guard", lambda x, expected: bool(np.all(x == expected)), query=True)


class Stale(RuntimeError):
    """A tape is not valid for these numbers, because they take another branch than it did."""


def guard_node(node: Node, expected: object) -> Node:
    """The step that keeps a tape valid only while `node` equals `expected`."""
    call = Call(GUARD, (node, expected), (node._numbers, expected), {}, True, user_line())
    return new_node(True, call)


BY_COLUMNS: dict[str, Any] = {"order": "F"}


class Step(NamedTuple):
    """One operation. Operands are the positions of earlier steps."""

    primitive: Primitive | None
    operands: tuple[int, ...]
    params: dict[str, Any]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        """The number of its result's axes."""
        return len(self.shape)

    @property
    def lies_by_columns(self) -> bool:
        """Whether it is an input that came in Fortran's order, as a data frame's numbers do."""
        return self.params is BY_COLUMNS

    def apply(self, operands: list[Any]) -> Any:
        """Its result for these numbers or nodes."""
        assert self.primitive is not None
        return self.primitive(*operands, **self.params)


class Tape:
    """The first `input_count` steps are the inputs. Every step comes after its operands."""

    def __init__(self, input_count: int) -> None:
        self.input_count = input_count
        self.steps: list[Step] = []
        self.constants: dict[int, Any] = {}
        self.guards: list[int] = []
        self._plans: dict[object, list[tuple[int, Step, set[int]]]] = {}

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

    @property
    def __wrapped__(self) -> set[Primitive | None]:
        """All that can lead from a tape to the user's code, for a Snapshot."""
        return {step.primitive for step in self.steps}

    def evaluate(
        self,
        inputs: Sequence[object],
        results: Sequence[int],
        apply: Callable[[Step, list[Any]], object] = Step.apply,
        guarded: bool = True,
    ) -> list[Any]:
        """The results at these positions. Nodes among the inputs record the steps as a graph again.

        `apply` does one step. Raises Stale if a guard fails. A running trace inherits the guards.
        """
        values = self.constants | dict(enumerate(inputs[: self.input_count]))
        for slot, step, last_uses in self._plan(tuple(results), guarded):
            operands = [values[i] for i in step.operands]
            if step.primitive is not GUARD:
                values[slot] = apply(step, operands)
            elif not GUARD.forward(*map(data_of, operands)):
                raise Stale
            elif isinstance(operands[0], Node) and (trace := current().trace) is not None:
                trace.guard(*operands)
            for i in last_uses:
                del values[i]
        return [values[slot] for slot in results]

    def _plan(self, results: tuple[int, ...], guarded: bool) -> list[tuple[int, Step, set[int]]]:
        """The steps that are needed, each with the operands that no later one uses."""
        if (results, guarded) not in self._plans:
            plan, needed = [], {*results, *(self.guards if guarded else ())}
            for slot, step in reversed(list(enumerate(self.steps))):
                if slot in needed and step.primitive is not None:
                    plan.append((slot, step, set(step.operands) - needed))
                    needed.update(step.operands)
            self._plans[results, guarded] = plan[::-1]
        return self._plans[results, guarded]
