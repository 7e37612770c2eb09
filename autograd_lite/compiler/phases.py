"""Sharing a tape's steps between native code and NumPy.

Steps run in phases, which alternate: NumPy's are even, and the native ones, called stages, are odd.
A stage is a kernel, or the machine's. A program that needs no NumPy is one stage, and one call.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..tracing.tape import GUARD, Step, Tape
from .kernels import lowering as kernels
from .kernels.kernel import Kernel, compile_kernels
from .machine.lowering import Lowering
from .symbolic import FLOAT, stack

# What LLVM is given: steps, and lines in their loops. Large arrays repay more, one for so many of
# their elements.
SHORT, _MOST_LINES, _ELEMENTS_PER_STEP = 1000, 8000, 20_000
SMALL = 30_000  # elements; past this, a NumPy call's overhead no longer matters
# Symbols in a program's array steps, which take some 50 bytes each while it compiles. Past this,
# further steps stay NumPy's; but the tiniest, which gain most, have three times the room.
ROOM, _TINY = 8_000_000, 2000
# Rough costs, in NumPy calls.
STAGE_COST, _SCALAR_COST, _ELEMENT_COST = 2.0, 0.15, 0.0004
_JOINS = ("stack", "concatenate")
_IN_PYTHON = ("add", "subtract", "multiply", "divide", "negative", "guard")


class Phase(NamedTuple):
    """Steps in order. A stage also has what crosses to and from Python, and its code."""

    slots: list[int]
    templates: list[int] | None = None  # for the machine
    imports: Sequence[int] = ()
    exports: Sequence[int] = ()
    kernel: Kernel | None = None


def with_kernels(tape: Tape, phases: list[Phase], results: Sequence[int]) -> list[Phase] | None:
    """The same, with kernels for what was left to NumPy; or None if that is too much for LLVM."""
    left = [slot for phase in phases if phase.templates is None for slot in phase.slots]
    scale = 1 + sum(math.prod(tape.steps[slot].shape) for slot in left) / (
        SHORT * _ELEMENTS_PER_STEP
    )
    if len(left) > SHORT * min(scale, 8):
        return None
    readers = Counter(results) + _readers(tape, [slot for phase in phases for slot in phase.slots])
    found: list[Phase] = []
    for phase in phases:
        found += _split(tape, phase.slots, readers) if phase.templates is None else [phase]
    stages = [phase.kernel for phase in found if phase.kernel]
    if sum(kernel.schedule.length for kernel in stages) > _MOST_LINES * min(scale, 8):
        return None
    compile_kernels(stages)
    return found


def _readers(tape: Tape, slots: list[int]) -> Counter[int]:
    return Counter(i for slot in slots for i in tape.steps[slot].operands)


def _split(tape: Tape, slots: list[int], readers: Counter[int]) -> list[Phase]:
    """Some steps as kernels, and what must stay NumPy's between them."""
    lowerings: dict[int, kernels.Lowering] = defaultdict(lambda: kernels.Lowering(tape))
    members = _by_phase(tape, slots, lambda slot, phase: lowerings[phase].lower(slot))
    phases = []
    for phase, own in sorted(members.items()):
        inside, lowering = _readers(tape, own), lowerings[phase]
        exports = [slot for slot in own if readers[slot] > inside[slot]]
        imports = [slot for slot in lowering.arguments if slot in inside]
        if not (phase & 1 and _kernel_repays(tape, own, [*imports, *exports])):
            phases.append(Phase(own))
            continue
        groups = grouped(tape, exports)
        outputs = [stack([lowering.arrays[slot] for slot in group]) for group in groups]
        kernel = Kernel(lowering, [lowering.arguments[slot] for slot in imports], outputs)
        phases.append(Phase(own, None, imports, exports, kernel))
    return phases


def grouped(tape: Tape, exports: Sequence[int]) -> list[list[int]]:
    """The results that leave a kernel together: an array alone, or all the scalars of one type."""
    groups = defaultdict(list)
    for slot in exports:
        groups[str(slot if tape.steps[slot].shape else tape.steps[slot].dtype)].append(slot)
    return list(groups.values())


def _kernel_repays(tape: Tape, slots: list[int], crossing: list[int]) -> bool:
    steps = [tape.steps[slot] for slot in slots]
    sizes = [
        max(math.prod(tape.steps[i].shape) for i in (slot, *step.operands))
        for slot, step in zip(slots, steps, strict=True)
    ]
    saved = sum(map(_cost_in_numpy, steps, sizes))
    moved = sum(1 / 8 if tape.steps[slot].shape else 1 / 32 for slot in crossing)
    return saved >= STAGE_COST * (1 + moved)


def _cost_in_numpy(step: Step, size: int) -> float:
    assert step.primitive is not None
    if step.primitive.algebra == "moves":  # a view is free, but a join calls NumPy several times
        return STAGE_COST * (step.primitive.name in _JOINS and size <= SMALL)
    if size > 1:
        return 1 + _ELEMENT_COST * size
    return _SCALAR_COST if step.primitive.name in _IN_PYTHON else 1


def on_the_machine(lowering: Lowering, uses: list[int], results: Sequence[int]) -> list[Phase]:
    """The phases of the steps that are used, with the machine for those on small arrays."""
    tape = lowering.tape
    sizes = [math.prod(step.shape) if step.shape else 1 for step in tape.steps]
    live = [slot for slot, step in enumerate(tape.steps) if uses[slot] and step.primitive]
    templates = _lowered(lowering, live, uses, sizes)
    whole = 0 < len(templates) == len(live)
    members = {1: live} if whole else _by_phase(tape, live, lambda slot, _: slot in templates)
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


def _by_phase(
    tape: Tape, live: list[int], is_native: Callable[[int, int], bool]
) -> dict[int, list[int]]:
    """Each step in the earliest phase that can run it. `is_native` takes a step and its stage."""
    phase_of, last_guard = dict[int, int](), 0
    members: dict[int, list[int]] = defaultdict(list)
    for slot in live:
        primitive, operands, _, _, _ = tape.steps[slot]
        phase = max([phase_of.get(i, 0) for i in operands])
        if is_native(slot, phase | 1):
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
