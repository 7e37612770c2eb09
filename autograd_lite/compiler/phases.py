"""Sharing a tape's steps between the machine and NumPy.

Steps run in phases, which alternate: NumPy's are even, and the machine's, called stages, are odd.
A program whose steps are all small is one stage, and so one native call.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..tracing.tape import GUARD, Step, Tape
from .machine.lowering import Lowering
from .machine.tables import FLOAT

SMALL = 30_000  # elements; past this, a NumPy call's overhead no longer matters
# Symbols in a program's array steps, which take some 50 bytes each while it compiles. Past this,
# further steps stay NumPy's; but the tiniest, which gain most, have three times the room.
ROOM, _TINY = 8_000_000, 2000
# Rough costs, in NumPy calls.
STAGE_COST, _SCALAR_COST, _ELEMENT_COST = 2.0, 0.15, 0.0004


class Phase(NamedTuple):
    """Steps in order. A stage also has their templates, and what crosses to and from Python."""

    slots: list[int]
    templates: list[int] | None = None
    imports: Sequence[int] = ()
    exports: Sequence[int] = ()


def plan(lowering: Lowering, uses: list[int], results: Sequence[int]) -> list[Phase]:
    """The phases of the steps that are used."""
    tape = lowering.tape
    sizes = [math.prod(step.shape) if step.shape else 1 for step in tape.steps]
    live = [slot for slot, step in enumerate(tape.steps) if uses[slot] and step.primitive]
    templates = _lowered(lowering, live, uses, sizes)
    members = {1: live} if 0 < len(templates) == len(live) else _by_phase(tape, live, templates)
    phase_of = [0] * len(sizes)
    for phase, slots in members.items():
        for slot in slots:
            phase_of[slot] = phase

    # From the last phase back, so that it is known what Python will read of each stage.
    read_by_python, stages = set(results), {}
    for phase in sorted(members, reverse=True):
        slots = members[phase]
        read = {i for slot in slots for i in tape.steps[slot].operands}
        if phase & 1:
            exports = sorted(read_by_python.intersection(slots))
            foreign = [i for i in read if phase_of[i] != phase and i not in tape.constants]
            crossing = [*exports, *(i for i in foreign if i not in templates)]
            if _repays(tape, slots, crossing, sizes):
                stages[phase] = foreign, exports
                continue
        read_by_python |= read

    phases, in_registers = [], set[int]()
    for phase, slots in sorted(members.items()):
        if phase not in stages:
            phases.append(Phase(slots))
            continue
        foreign, exports = stages[phase]
        imports = [i for i in foreign if i not in in_registers and phase_of[i] not in stages]
        in_registers.update(imports)
        phases.append(Phase(slots, [templates[i] for i in slots], sorted(imports), exports))
    return phases


def _by_phase(tape: Tape, live: list[int], templates: dict[int, int]) -> dict[int, list[int]]:
    """Each step in the earliest phase that can run it."""
    phase_of, last_guard = [0] * len(tape.steps), 0
    members: dict[int, list[int]] = defaultdict(list)
    for slot in live:
        primitive, operands, _, _, _ = tape.steps[slot]
        phase = max([phase_of[i] for i in operands])
        if slot in templates:
            phase |= 1
        else:  # it might raise on a path that a guard rules out, so it waits for the guards
            phase = (max(phase, last_guard) + 1) & ~1
        if primitive is GUARD:
            last_guard = max(last_guard, phase)
        phase_of[slot] = phase
        members[phase].append(slot)
    return members


def _repays(tape: Tape, slots: list[int], crossing: list[int], sizes: list[int]) -> bool:
    """Whether a stage saves more than it costs to move its numbers in and out."""
    steps = tape.steps
    saved = sum([1.0 if steps[i].shape else _SCALAR_COST for i in slots])
    moved = sum(0.5 + _ELEMENT_COST * sizes[i] if steps[i].shape else 0.05 for i in crossing)
    return saved >= STAGE_COST * (1 + moved / 2)


def _lowered(
    lowering: Lowering, live: list[int], uses: list[int], sizes: list[int]
) -> dict[int, int]:
    """The template of each step that the machine could run."""
    steps = lowering.tape.steps
    kinds: dict[object, int] = {((), FLOAT): 0}
    kind_of = [
        kinds.setdefault((shape, dtype), len(kinds)) if shape or dtype is not FLOAT else 0
        for _, _, _, shape, dtype in steps
    ]
    for slot in filter(lowering.is_setting, lowering.tape.constants):
        kind_of[slot] = -1 - slot
    known: dict[object, tuple[int | None, int]] = {}
    templates, taken, kind = {}, 0, kind_of.__getitem__
    for slot in live:
        primitive, operands, params, _, _ = step = steps[slot]
        key = (primitive, id(params), kind(slot), *map(kind, operands))
        if (found := known.get(key)) is None:
            number = lowering.lower(step) if _is_small(step, uses, sizes) else None
            found = known[key] = number, 0 if number is None else lowering.templates[number].size
        number, size = found
        if number is None:
            continue
        if size > 4:  # more than a scalar's
            if taken + size > (ROOM if size > _TINY else 3 * ROOM):
                continue
            taken += size
        templates[slot] = number
    return templates


def _is_small(step: Step, uses: list[int], sizes: list[int]) -> bool:
    assert step.primitive is not None
    size, parts = math.prod(step.shape), [sizes[i] for i in step.operands]
    if not (size and min(parts)):
        return False
    if step.primitive.algebra not in ("moves", "sums"):
        return max(size, *parts) <= SMALL
    # Code that takes a large array apart, or collects one, is small in each of its steps.
    return size <= SMALL + 8 * len(parts) and all(
        sizes[i] <= SMALL + 8 * uses[i] for i in step.operands
    )
