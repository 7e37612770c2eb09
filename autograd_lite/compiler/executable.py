"""Choosing the fastest form in which a tape can run.

Kernels run short programs, and steps on large arrays. The machine runs long programs on scalars and
small arrays, which would take LLVM too long. NumPy source runs all other steps, and every step if
the `fast` extra is not installed.

The choice depends only on the tape. Once the machine has run a program often, it compiles the
program's repeating stretches into native loops. This "rolling" takes up to a second, and does not
change any result.
"""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..tracing.tape import Tape
from . import matrices  # noqa: F401 (it gives symbolic arrays their linear algebra)
from .codegen import Numbers, Run, Source, source_of
from .kernels import jit
from .machine.lowering import Lowering
from .phases import Phase, on_the_machine, with_kernels

if TYPE_CHECKING:
    from .machine.passes import Machine

HOT = 20_000_000  # loops are rolled once a program has run this many words of instructions
LONG = 5000  # words; a shorter stream has no loop that is worth rolling
_WORTH_A_WARNING = 200  # steps


class Executable:
    """A runnable tape. `run(inputs)` returns the results, or None if a guard fails.

    `run` is replaced when the loops are rolled, so look it up at each call.
    """

    run: Run

    def __init__(self, tape: Tape, results: Sequence[int]) -> None:
        self._tape, self._results = tape, results
        uses = tape.use_counts([*results, *tape.guards])
        live = [i for i, n in enumerate(uses) if n and tape.steps[i].primitive]
        self._whole, count, machine = [Phase(live)], len(live), None
        phases = with_kernels(tape, self._whole, results) if can_compile(count) else self._whole
        if phases is None:
            lowering = Lowering(tape)
            phases = on_the_machine(lowering, live, uses, results)
            if any(phase.templates for phase in phases) and _loads(_load_machine, count):
                from .machine.passes import Machine

                machine = Machine(lowering, phases)
                phases = with_kernels(tape, phases, results) or phases
            else:
                phases = self._whole
        self._source = self._write(phases, machine)
        self.run = self._source.run
        if machine and machine.words >= LONG:
            self._roll_when_hot(phases, machine)

    def explain(self) -> str:
        """The program that now runs, as text."""
        return self._source.explain()

    @functools.cached_property
    def in_numpy(self) -> Source:
        """The same program with no native code, which rounds as eager code does."""
        return self._write(self._whole, None)

    def _write(self, phases: list[Phase], machine: Machine | None) -> Source:
        def fall_back(inputs: Numbers) -> Numbers | None:
            return self.in_numpy.run(inputs)

        return source_of(self._tape, phases, self._results, machine, fall_back)

    def _roll_when_hot(self, phases: list[Phase], machine: Machine) -> None:
        source, calls = self._source, 0

        def run_until_hot(inputs: Numbers) -> Numbers | None:
            nonlocal calls
            results, calls = source.run(inputs), calls + 1
            if results is not None and calls * machine.words >= HOT and self.run is run_until_hot:
                self.run = source.run
                if (rolled := machine.rolled()).loops:
                    quicker = self._write(phases, rolled)
                    if _identical(quicker.run(inputs), results):
                        self._source, self.run = quicker, quicker.run
            return results

        self.run = run_until_hot


def _identical(found: Numbers | None, expected: Numbers) -> bool:
    pairs = zip(found or (), expected, strict=False)
    return found is not None and all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def can_compile(steps: float) -> bool:
    """Whether llvmlite works. If not, warn once, unless it is absent and `steps` is small."""
    return _loads(jit.entrance, steps)


def _load_machine() -> None:
    importlib.import_module(".machine.passes", __package__).load()


def _loads(load: Callable[[], object], steps: float) -> bool:
    failure = _failure_of(load)
    missing = isinstance(failure, ModuleNotFoundError) and failure.name in ("numba", "llvmlite")
    if failure and not missing:
        _warn(f"It failed to load ({failure!r}). Run: pip install --upgrade numba llvmlite")
    elif missing and steps >= _WORTH_A_WARNING:
        _warn("""In autograd_lite's folder, run: pip install ".[fast]\"""")
    return failure is None


@functools.cache
def _failure_of(load: Callable[[], object]) -> Exception | None:
    try:
        load()
    except Exception as error:  # a Numba built for another NumPy fails in many ways
        return error.with_traceback(None)
    return None


@functools.cache  # so that each warning is given once
def _warn(advice: str) -> None:
    message = f"This code would run many times faster with the `fast` extra. {advice}"
    warnings.warn(message, stacklevel=2)
