"""Dividing a tape's steps between native code and NumPy.

Steps run in alternating phases. Even phases run in NumPy. Odd phases, called stages, run as a
kernel or on the machine. A program that needs no NumPy is a single stage, and one native call.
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

# Limits on what LLVM compiles: the steps, and the lines in their loops. Large arrays gain more from
# a kernel, so every _ELEMENTS_PER_STEP elements allow one more step.
SHORT, _MOST_LINES, _ELEMENTS_PER_STEP = 1000, 8000, 20_000
SMALL = 30_000  # elements; past this, a NumPy call's overhead no longer matters
# The limit on symbols in a program's array steps, each of which takes about 50 bytes to compile.
# Further steps run in NumPy. Tiny steps gain the most, so their limit is three times as high.
MAX_SYMBOLS, _TINY = 8_000_000, 2000
# Rough costs, in NumPy calls.
STAGE_COST, _SCALAR_COST, _ELEMENT_COST = 2.0, 0.15, 0.0004
_JOINS = ("stack", "concatenate")
_IN_PYTHON = ("add", "subtract", "multiply", "divide", "negative", "guard")


class Phase(NamedTuple):
    """Steps that run together. A stage also lists what it takes from Python and gives back."""

    slots: list[int]
    templates: list[int] | None = None  # for the machine
    imports: Sequence[int] = ()
    exports: Sequence[int] = ()
    kernel: Kernel | None = None


def with_kernels(tape: Tape, phases: list[Phase], results: Sequence[int]) -> list[Phase] | None:
    """Turn NumPy's phases into kernels where possible. Returns None if LLVM would take too long."""
    left = [slot for phase in phases if phase.templates is None for slot in phase.slots]
    elements = sum(math.prod(tape.steps[slot].shape) for slot in left)
    scale = min(1 + elements / (SHORT * _ELEMENTS_PER_STEP), 8)
    if len(left) > SHORT * scale:
        return None
    readers = Counter(results) + _readers(tape, [slot for phase in phases for slot in phase.slots])
    found: list[Phase] = []
    for phase in phases:
        found += _split(tape, phase.slots, readers) if phase.templates is None else [phase]
    stages = [phase.kernel for phase in found if phase.kernel]
    if sum(kernel.schedule.length for kernel in stages) > _MOST_LINES * scale:
        return None
    compile_kernels(stages)
    return found


def _readers(tape: Tape, slots: list[int]) -> Counter[int]:
    return Counter(i for slot in slots for i in tape.steps[slot].operands)


def _split(tape: Tape, slots: list[int], readers: Counter[int]) -> list[Phase]:
    """Divide steps into kernels and the NumPy phases between them."""
    lowerings: dict[int, kernels.Lowering] = defaultdict(lambda: kernels.Lowering(tape))
    members = _by_phase(tape, slots, lambda slot, phase: lowerings[phase].lower(slot))
    phases = []
    for phase, own in sorted(members.items()):
        inside, lowering = _readers(tape, own), lowerings[phase]
        exports = [slot for slot in own if readers[slot] > inside[slot]]
        imports = [slot for slot in lowering.arguments if slot in inside]
        if not (phase & 1 and _kernel_pays_off(tape, own, [*imports, *exports])):
            phases.append(Phase(own))
            continue
        groups = grouped(tape, exports)
        outputs = [stack([lowering.arrays[slot] for slot in group]) for group in groups]
        kernel = Kernel(lowering, [lowering.arguments[slot] for slot in imports], outputs)
        phases.append(Phase(own, None, imports, exports, kernel))
    return phases


def group_key(tape: Tape, slot: int) -> object:
    """A key that is unique to an array, and shared by all the scalars of one type."""
    step = tape.steps[slot]
    return slot if step.shape else step.dtype.char


def grouped(tape: Tape, exports: Sequence[int]) -> list[list[int]]:
    """Group a kernel's results into arrays: each array alone, and scalars together by type."""
    groups = defaultdict(list)
    for slot in exports:
        groups[group_key(tape, slot)].append(slot)
    return list(groups.values())


def _kernel_pays_off(tape: Tape, slots: list[int], crossing: list[int]) -> bool:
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


def on_the_machine(
    lowering: Lowering, live: list[int], uses: list[int], results: Sequence[int]
) -> list[Phase]:
    """Divide the `live` steps into phases, giving the machine those on small arrays."""
    tape = lowering.tape
    sizes = [math.prod(step.shape) if step.shape else 1 for step in tape.steps]
    templates = _lowered(lowering, live, uses, sizes)
    whole = 0 < len(templates) == len(live)
    members = {1: live} if whole else _by_phase(tape, live, lambda slot, _: slot in templates)
    phase_of = [0] * len(sizes)
    for phase, slots in members.items():
        for slot in slots:
            phase_of[slot] = phase

    # Go backward, so that we know which of a stage's results Python will read.
    read_by_python, stages = set(results), {}
    for phase in sorted(members, reverse=True):
        slots = members[phase]
        read = {i for slot in slots for i in tape.steps[slot].operands}
        if phase & 1:
            exports = sorted(read_by_python.intersection(slots))
            foreign = [i for i in read if phase_of[i] != phase and i not in tape.constants]
            crossing = [*exports, *(i for i in foreign if i not in templates)]
            if _stage_pays_off(tape, slots, crossing, sizes):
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
    """Put each step into the earliest phase that can run it.

    `is_native(slot, stage)` says whether that stage can run the step.
    """
    phase_of, last_guard = dict[int, int](), 0
    members: dict[int, list[int]] = defaultdict(list)
    for slot in live:
        primitive, operands, _, _, _ = tape.steps[slot]
        phase = max([phase_of.get(i, 0) for i in operands])
        if is_native(slot, phase | 1):
            phase |= 1
        else:  # a NumPy step could raise if a guard has failed, so it runs after the guards
            phase = (max(phase, last_guard) + 1) & ~1
        if primitive is GUARD:
            last_guard = max(last_guard, phase)
        phase_of[slot] = phase
        members[phase].append(slot)
    return members


def _stage_pays_off(tape: Tape, slots: list[int], crossing: list[int], sizes: list[int]) -> bool:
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
            if taken + size > (MAX_SYMBOLS if size > _TINY else 3 * MAX_SYMBOLS):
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
    # A loop that indexes a large array, or stacks one, does little work in each step.
    return size <= SMALL + 8 * len(parts) and all(
        sizes[i] <= SMALL + 8 * uses[i] for i in step.operands
    )
