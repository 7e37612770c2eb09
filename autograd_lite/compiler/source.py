"""Writing a tape as straight-line NumPy source, which calls the scalar machine where it pays."""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.registry import PRIMITIVES
from .spelling import owns_its_result, spell
from .tape import Step, Tape
from .trace import GUARD

MACHINE_MINIMUM = 200  # scalar steps on a tape; fewer do not repay the loading of Numba
STAGE_MINIMUM = 12  # scalar steps between array operations; fewer are quicker in Python
_STACK = PRIMITIVES["stack"]


def generate(tape: Tape, results: Sequence[int]) -> tuple[Callable[..., Any], Callable[[], str]]:
    """The program, from a list of inputs to a list of results (None if a guard fails); its text."""
    writer = _Writer(tape, results)
    text = writer.write()
    namespace = writer.namespace
    exec(compile(text, "<autograd_lite.compile>", "exec"), namespace)
    described = writer.described

    def explain() -> str:
        return text + "".join(f"\n# {name}: {_describe(namespace[name])}" for name in described)

    # As in a backward pass, a branch that is not selected may do anything.
    return np.errstate(all="ignore")(namespace.pop("program")), explain


def _describe(x: Any) -> str:
    return f"{x.dtype} array of shape {x.shape}" if isinstance(x, np.ndarray) else repr(x)


@functools.cache  # so that a failure is tried once, and said once
def machine_loads() -> bool:
    """Whether the scalar machine can run. If not, a warning says why."""
    try:
        importlib.import_module(".interpreter", __package__)
    except Exception as error:  # a Numba built for another NumPy fails in many ways
        if isinstance(error, ModuleNotFoundError) and error.name == "numba":
            advice = """In autograd_lite's folder, run: pip install ".[fast]\""""
        else:
            advice = f"It failed to load ({error!r}). Run: pip install --upgrade numba"
        warnings.warn(f"This code would run many times faster with Numba. {advice}", stacklevel=2)
        return False
    return True


class _Writer:
    def __init__(self, tape: Tape, results: Sequence[int]) -> None:
        self.tape, self.steps, self.results = tape, tape.steps, results
        self.uses = tape.use_counts([*results, *tape.guards])
        self.live = [slot for slot, n in enumerate(self.uses) if n and self.steps[slot].primitive]
        self.namespace: dict[str, Any] = {}
        self.described: list[str] = []
        self.names: dict[int, str] = {}  # of the objects in the namespace, by id
        self.lines: list[str] = []
        self.last_line: dict[int, int] = {}  # at which each array is used
        self.machine: Any = None

    def write(self) -> str:
        count = self.tape.input_count
        self.lines.append(f"[{', '.join(f'v{i}' for i in range(count))}] = inputs")
        phases, on_machine = self._phases()
        if on_machine:
            from .machine import Machine

            self.machine = Machine(self.tape, self.uses)
            self._find_crossings(phases, on_machine)
            self.lines.append("r = registers()")
        for phase, slots in sorted(phases.items()):
            if phase in on_machine:
                self._write_stage(slots)
            else:
                for slot in slots:
                    self._write_step(slot)
        if on_machine:
            self.namespace["registers"] = _register_maker(self.machine.size, self.machine.constants)
        self.lines.append(f"return [{', '.join(self._result_texts())}]")
        for slot, line in self.last_line.items():
            if line < len(self.lines) - 1 and slot >= count:
                self.lines[line] += f"\n    del v{slot}"  # so that NumPy can reuse warm memory
        return "def program(inputs):\n    " + "\n    ".join(self.lines) + "\n"

    def _phases(self) -> tuple[dict[int, list[int]], set[int]]:
        """Steps by phase, scalar work in the odd ones; and the phases that go to the machine."""
        steps = self.steps
        if sum(not steps[slot].shape for slot in self.live) < MACHINE_MINIMUM:
            return {0: self.live}, set()
        if not machine_loads():
            return {0: self.live}, set()
        from .machine import can_run

        phases: dict[int, list[int]] = defaultdict(list)
        phase_of, last_guard = [0] * len(steps), 0
        for slot in self.live:
            step = steps[slot]
            phase = max([phase_of[i] for i in step.operands])
            if not step.shape and can_run(step, steps):
                phase |= 1
            else:  # it might raise on a path that a guard rules out, so it waits for the guards
                phase = (max(phase, last_guard) + 1) & ~1
            if step.primitive is GUARD:
                last_guard = max(last_guard, phase)
            phase_of[slot] = phase
            phases[phase].append(slot)
        return phases, {p for p, slots in phases.items() if p & 1 and len(slots) >= STAGE_MINIMUM}

    def _find_crossings(self, phases: dict[int, list[int]], on_machine: set[int]) -> None:
        """Note which steps run on the machine, and which results other phases or Python read."""
        self.in_registers = {slot for phase in on_machine for slot in phases[phase]}
        self.read_by_python = set(self.results)
        self.exported = set(self.results)
        for phase, slots in phases.items():
            if phase in on_machine:
                self.exported |= {i for s in slots for i in self.steps[s].operands} - set(slots)
                continue
            for step in map(self.steps.__getitem__, slots):
                self.exported.update(step.operands)
                if not self._gathers(step):
                    self.read_by_python.update(step.operands)

    def _gathers(self, step: Step) -> bool:
        """Whether a step stacks scalars that can be taken straight from the registers."""
        return (
            self.machine is not None
            and step.primitive is _STACK
            and len(step.shape) == 1
            and step.dtype == float
            and all(i in self.in_registers or i in self.tape.constants for i in step.operands)
        )

    def _write_stage(self, slots: list[int]) -> None:
        steps, machine = self.steps, self.machine
        reads: dict[int, list[int]] = defaultdict(list)
        work: list[int] = []
        for slot in slots:
            (reads[steps[slot].operands[0]] if steps[slot].params else work).append(slot)
        for vector, group in reads.items():
            span = machine.allocate(group)
            positions = self.bind(np.array([steps[s].params["key"][0] for s in group]), "positions")
            self.lines.append(
                f"r[{span.start}:{span.stop}] = {self.text(vector)}.take({positions})"
            )
        operands = {i for slot in work for i in steps[slot].operands} - self.in_registers
        if imported := sorted(i for i in operands if machine.register[i] < 0):
            span = machine.allocate(imported)
            self.lines.append(
                f"r[{span.start}:{span.stop}] = [{', '.join(map(self.text, imported))}]"
            )
        stage = self.bind(machine.stage(work, self.exported), "stage")
        self.lines.append(f"if not {stage}(r): return None")
        if wanted := [slot for slot in slots if slot in self.read_by_python]:
            registers = self.bind(machine.register[wanted], "positions")
            self.lines.append(
                f"[{', '.join(map(self.text, wanted))}] = r.take({registers}).tolist()"
            )
            self.lines += [f"v{s} = bool(v{s})" for s in wanted if steps[s].dtype == bool]

    def _write_step(self, slot: int) -> None:
        step = self.steps[slot]
        if self._gathers(step):
            registers = self.bind(self.machine.register[list(step.operands)], "positions")
            self.lines.append(f"v{slot} = r.take({registers})")
            return
        operands = [self.text(i, weak=not step.shape) for i in step.operands]
        expression = spell(step, operands, [self.steps[i] for i in step.operands], self)
        guards = step.primitive is GUARD
        self.lines.append(
            f"if not {expression}: return None" if guards else f"v{slot} = {expression}"
        )

    def _result_texts(self) -> list[str]:
        """Each result, copied unless it is a new array that nothing else returned shares."""
        texts, seen = [], set()
        for slot in self.results:
            step = self.steps[slot]
            shared = step.shape and (slot in seen or not owns_its_result(step))
            texts.append(self.text(slot) + (".copy()" if shared else ""))
            seen.add(slot)
        return texts

    def text(self, slot: int, weak: bool = False) -> str:
        """How the next line refers to a step. `weak` makes a NumPy scalar a Python one."""
        if slot in self.tape.constants:
            data = self.tape.constants[slot]
            return self.literal(data.item() if weak and isinstance(data, np.generic) else data)
        if self.steps[slot].shape:
            self.last_line[slot] = len(self.lines)
        return f"v{slot}"

    def literal(self, x: Any) -> str:
        """Source for an object. Only numbers are written out: text never enters the source."""
        if x is None or type(x) in (int, bool) or (type(x) is float and np.isfinite(x)):
            return f"({x!r})" if repr(x).startswith("-") else repr(x)
        if type(x) is tuple and len(x) < 33 and all(type(item) is int for item in x):
            return repr(x)
        return self.bind(x, "constant")

    def bind(self, x: Any, hint: str) -> str:
        """The name under which the program finds an object."""
        if id(x) not in self.names:
            name = re.sub(r"[^a-zA-Z0-9]+|^(?=[0-9])", "_", hint)
            self.names[id(x)] = name = f"{name}_{len(self.namespace)}"
            self.namespace[name] = x
            if hint == "stage" or (hint == "constant" and isinstance(x, (np.ndarray, np.generic))):
                self.described.append(name)
        return self.names[id(x)]


def _register_maker(size: int, constants: np.ndarray) -> Callable[[], np.ndarray]:
    def registers() -> np.ndarray:
        r = np.empty(size)  # new at each call, so that threads share nothing
        r[: len(constants)] = constants
        return r

    return registers
