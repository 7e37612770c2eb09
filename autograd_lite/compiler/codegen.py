"""Writing a tape as straight-line NumPy source, with one native call for each stage."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ..core.support.float_errors import ignoring_errors
from ..tracing.tape import GUARD, Tape
from .expressions import expression_for, owns_its_result
from .kernels import jit
from .phases import Phase, group_key, grouped
from .symbolic import FLOAT, GUARD_FAILED

if TYPE_CHECKING:
    from .machine.passes import Machine

Numbers = list[Any]  # arrays and Python numbers, as the tape says
Run = Callable[[Numbers], Numbers | None]  # from inputs to results, or to None if a guard fails


class Source(NamedTuple):
    """A generated function, and a function that returns its text."""

    run: Run
    explain: Callable[[], str]


def source_of(
    tape: Tape,
    phases: Sequence[Phase],
    results: Sequence[int],
    machine: Machine | None,
    fall_back: Run,
) -> Source:
    """Write the program for these phases. It calls `fall_back` if native code cannot go on."""
    writer: Any = _Writer(tape) if machine is None else _MachineWriter(tape, machine)
    writer.namespace["fall_back"] = fall_back
    for phase in phases:
        if phase.kernel:
            writer.write_kernel(phase)
        elif phase.templates:
            writer.write_stage(phase)
        else:
            for slot in phase.slots:
                writer.write_step(slot)
    return writer.finish(results)


class _Writer:
    def __init__(self, tape: Tape) -> None:
        self.tape, self.steps = tape, tape.steps
        self.namespace: dict[str, object] = {}
        self.notes: dict[str, Callable[[], str]] = {}  # what `explain` says about some of the names
        self.names: dict[int, str] = {}  # of the objects in the namespace, by id
        self.lines: list[str] = []
        self.last_line: dict[int, int] = {}  # the last line that uses each array
        self.new_arrays: set[int] = set()
        self.calls_numpy = False

    def write_step(self, slot: int) -> None:
        step = self.steps[slot]
        operands = [self.text(i, weak=not step.shape) for i in step.operands]
        expression = expression_for(step, operands, [self.steps[i] for i in step.operands], self)
        guards = step.primitive is GUARD
        self.lines.append(
            f"if not {expression}: return None" if guards else f"v{slot} = {expression}"
        )
        self.calls_numpy = True
        if step.shape and owns_its_result(step):
            self.new_arrays.add(slot)

    def write_kernel(self, phase: Phase) -> None:
        kernel: Any = phase.kernel
        self.namespace.update(enter=jit.entrance(), empty=np.empty, dense=np.ascontiguousarray)
        name, groups = self.bind(kernel, "kernel"), grouped(self.tape, phase.exports)
        self.notes[name] = lambda: kernel.summary
        for group in groups:
            step = self.steps[group[0]]
            dtype = self.bind(step.dtype, step.dtype.name)
            self.lines.append(f"v{group[0]} = empty({step.shape or len(group)}, {dtype})")
            self.new_arrays.update(group)
        arguments = [*map(self._as_argument, phase.imports), *(f"v{group[0]}" for group in groups)]
        arguments += f"{name}.table", f"{name}.workspace.scratch"
        self._call(
            f"enter({self.bind(kernel.function.address, 'address')}, {', '.join(arguments)})"
        )
        for group in groups:
            if not self.steps[group[0]].shape:
                self.lines.append(f"{self._listed(group)} = v{group[0]}.tolist()")

    def _as_argument(self, slot: int) -> str:
        """A kernel's argument. Native code does not check types or sizes, so this enforces them."""
        step = self.steps[slot]
        if not step.shape and step.dtype == FLOAT:
            return f"float(v{slot})"
        dtype = self.bind(step.dtype, step.dtype.name)
        sized = f".reshape({math.prod(step.shape)})" * (slot >= self.tape.input_count)
        return f"dense({self.text(slot)}{'.T' * step.lies_by_columns}, {dtype}){sized}"

    def _call(self, stage: str) -> None:
        ending = f"return None if end == {GUARD_FAILED} else fall_back(inputs)"
        self.lines.append(f"if end := {stage}: {ending}")

    def _listed(self, slots: Sequence[int]) -> str:
        return f"[{', '.join(map(self.text, slots))}]"

    def finish(self, results: Sequence[int]) -> Source:
        count, notes = self.tape.input_count, self.notes
        self.lines.append(f"return [{', '.join(map(self._result_text, results))}]")
        freed = defaultdict(list)  # arrays are deleted early, so NumPy reuses cached memory
        for slot, line in self.last_line.items():
            if line < len(self.lines) - 1 and slot >= count:
                freed[line].append(f"v{slot}")
        lines, self.lines = self.lines, []
        for i, text in enumerate(lines):
            self.lines += [text, f"del {', '.join(freed[i])}"] if i in freed else [text]
        unpack = f"[{', '.join(f'v{i}' for i in range(count))}] = inputs"
        text = "\n    ".join(["def program(inputs):", unpack, *self.body()]) + "\n"
        exec(compile(text, "<autograd_lite.compile>", "exec"), self.namespace)
        run = cast(Run, self.namespace.pop("program"))
        return Source(
            # As in a backward pass, errors in a branch that is not selected must not warn.
            ignoring_errors(run) if self.calls_numpy else run,
            lambda: text + "".join(f"\n# {name}: {note()}" for name, note in notes.items()),
        )

    def body(self) -> list[str]:
        return self.lines

    def _result_text(self, slot: int) -> str:
        """The expression for a result. It makes a copy unless the array is new and unshared."""
        shared = self.steps[slot].shape and slot not in self.new_arrays
        self.new_arrays.discard(slot)
        return self.text(slot) + (".copy()" if shared else "")

    def text(self, slot: int, weak: bool = False) -> str:
        """The expression for a step's value. With `weak`, a NumPy scalar becomes a Python one."""
        if slot in self.tape.constants:
            data = self.tape.constants[slot]
            return self.literal(data.item() if weak and isinstance(data, np.generic) else data)
        if self.steps[slot].shape:
            self.last_line[slot] = len(self.lines)
        return f"v{slot}"

    def literal(self, x: object) -> str:
        """The expression for an object. Only numbers are written out, never a user's text."""
        if x is None or type(x) in (int, bool) or (type(x) is float and math.isfinite(x)):
            return f"({x!r})" if repr(x).startswith("-") else repr(x)
        if type(x) is tuple and len(x) < 33 and all(type(item) is int for item in x):
            return repr(x)
        name = self.bind(x, "constant")
        if isinstance(x, np.ndarray):
            self.notes[name] = lambda: f"{x.dtype} array of shape {x.shape}"
        elif isinstance(x, (np.generic, tuple)):
            self.notes[name] = x.__repr__
        return name

    def bind(self, x: object, hint: str) -> str:
        """Put an object into the program's namespace, and return its name there."""
        if id(x) not in self.names:
            name = re.sub(r"[^a-zA-Z0-9]+|^(?=[0-9])", "_", hint)
            self.names[id(x)] = name = f"{name}_{len(self.namespace)}"
            self.namespace[name] = x
        return self.names[id(x)]


class _MachineWriter(_Writer):
    """Also writes the machine's stages.

    Each call borrows a *frame* from a pool. A frame holds the registers, and a view of them for
    each value that Python copies in or out.
    """

    def __init__(self, tape: Tape, machine: Machine) -> None:
        super().__init__(tape)
        self.machine, self.stages = machine, iter(machine.stages)
        views: dict[str, tuple[slice, tuple[int, ...]]] = {}

        def new_frame() -> list[np.ndarray]:
            r = machine.new_registers()
            return [r, *(r[span].reshape(shape) for span, shape in views.values())]

        self.views = views
        self.namespace |= {"run": machine.run, "calls": machine.calls}
        self.namespace |= {"frames": [], "new_frame": new_frame}

    def write_stage(self, phase: Phase) -> None:
        stage = next(self.stages)
        for slots, view in self._views(phase.imports, stage.entry):
            source = self.text(slots[0]) if self.steps[slots[0]].shape else self._listed(slots)
            self.lines.append(f"{view}[...] = {source}")
        name, machine = self.bind(stage.stream, "stage"), self.machine
        self.notes[name] = lambda: machine.describe(stage)
        self._call(f"run(r, {name}, calls)")
        for slots, view in self._views(phase.exports, stage.exit):
            step = self.steps[slots[0]]
            view += ".astype(bool)" * (step.dtype == bool)
            if step.shape:
                self.lines.append(f"v{slots[0]} = {view}.copy()")
                self.new_arrays.update(slots)
            else:
                self.lines.append(f"{self._listed(slots)} = {view}.tolist()")

    def _views(self, slots: Sequence[int], first: int) -> Iterator[tuple[list[int], str]]:
        """Each array, or run of scalars of one type, with the name of a view of its registers."""
        for _, group in groupby(slots, lambda slot: group_key(self.tape, slot)):
            members = list(group)
            shape = self.steps[members[0]].shape or (len(members),)
            name, stop = f"r{members[0]}", first + math.prod(shape)
            self.views[name], first = (slice(first, stop), shape), stop
            yield members, name

    def body(self) -> list[str]:
        return [
            "try: frame = frames.pop()",
            "except IndexError: frame = new_frame()",  # so threads share nothing
            f"[{', '.join(['r', *self.views])}] = frame",
            "try:",
            *(f"    {line}" for line in self.lines),
            "finally: frames.append(frame)",
        ]
