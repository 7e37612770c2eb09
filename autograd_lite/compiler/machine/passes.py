"""Running the machine's compiler passes in order, and holding the stages that they produce."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..phases import Phase
from .assembly import Assembler
from .expansion import expand
from .folding import fold
from .fusing import fuse
from .instructions import Op, runs_of
from .interpreter import POINTERS, run
from .loops import find_loops
from .lowering import Lowering
from .rolling import RolledLoop
from .scheduling import schedule


class Stage(NamedTuple):
    """One native call. Its imports begin at the register `entry`, and its exports at `exit`."""

    stream: np.ndarray
    entry: int
    exit: int


@functools.cache
def load() -> Callable[[np.ndarray, np.ndarray, np.ndarray], int]:
    """Compile or load the interpreter for one signature, which avoids dispatch at each call."""
    return run.compile("float64[::1], uint32[::1], int64[::1]")  # type: ignore[attr-defined]


class Machine:
    """The stages of one program, which share their registers."""

    def __init__(self, lowering: Lowering, phases: Sequence[Phase]) -> None:
        code = expand(lowering, phases)
        fold(code)
        assembler = Assembler(code, schedule(code, fuse(code)), lowering.library)
        streams = [
            np.concatenate([[], *parts], dtype=np.uint32, casting="unsafe")
            for parts in assembler.streams.stages
        ]
        self.stages = list(map(Stage, streams, assembler.entries, assembler.exits))
        self.words = sum(map(len, streams))
        self.calls = np.array(assembler.streams.calls, np.int64)
        self.new_registers = functools.partial(assembler.registers.new_file, POINTERS)
        self.called = assembler.streams.called
        self.loops: list[RolledLoop] = []
        self.run = load()

    def rolled(self) -> Machine:
        """The same machine, with a native loop for each long stretch that repeats."""
        new = copy.copy(self)
        new.stages, new.called, new.loops, calls = [], dict(self.called), [], self.calls.tolist()
        for stage in self.stages:
            parts, done = [], 0
            for loop in sorted(find_loops(stage.stream), key=lambda loop: loop.span.start):
                new.loops.append(RolledLoop(loop))
                new.called[len(calls)] = (
                    f"iterations of a loop of {len(loop.body)}",
                    len(loop.operands),
                )
                call = np.array([Op.CALL, 1, 0, len(calls)], np.uint32)
                parts += [stage.stream[done : loop.span.start], call]
                calls += [*new.loops[-1].addresses, 0]
                done = loop.span.stop
            new.stages.append(stage._replace(stream=np.concatenate([*parts, stage.stream[done:]])))
        new.calls = np.array(calls, np.int64)
        return new

    def describe(self, stage: Stage) -> str:
        """What a stage does, by kind of instruction."""
        counts: Counter[str] = Counter()
        for at, op, count, width, to in runs_of(stage.stream):
            if op == Op.CALL:
                counts[self.called[to][0]] += self.called[to][1]
            elif op == Op.MATRIX:
                counts[f"dot in SIMD lanes ({stage.stream[at + 4]} terms)"] += count * width
            else:
                counts[Op(op).name.lower() + f" ({width // 2} terms)" * (op == Op.DOT)] += count
        return "scalar machine: " + ", ".join(f"{n} {name}" for name, n in counts.most_common())
