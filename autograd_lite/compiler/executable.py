"""A tape that can be run, in the quickest form that has repaid the time to make it.

| Form | When |
|---|---|
| NumPy source | At first, for a tiny program, since loading Numba takes most of a second |
| Stages on the machine | At once if it is loaded, or the program is large; else after a while |
| The same, with loops rolled | Once the program has run often, since rolling takes up to a second |

A program changes form only if the new one gives the old one's results.
"""

from __future__ import annotations

import copy
import functools
import importlib
import math
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..tracing.agreement import agree
from ..tracing.tape import Tape
from .codegen import Numbers, Run, Source, machine_source, numpy_source
from .machine.lowering import Lowering
from .phases import SMALL, Phase, plan

if TYPE_CHECKING:
    from .machine.passes import Machine

LARGE = 1200  # steps; tracing so many already costs a good share of loading the machine
PATIENCE = 100_000  # steps that tiny programs run, all together, before it is loaded for them
HOT = 20_000_000  # words of its streams that a program runs before its loops are rolled
LONG = 5000  # words; a shorter stream has no loop that is worth rolling
_WORTH_A_WARNING = 200  # steps
_WORTH_KEEPING = 100_000  # elements of the first inputs
_SLOW_TO_COMPILE, _CALLS_TO_REPAY = 300_000, 50  # elements of small arrays; calls

_PINNED: ContextVar[bool | None] = ContextVar("autograd_lite_on_machine", default=None)
Result = TypeVar("Result")


def call_pinned(on_machine: bool, compiled: Callable[..., Result], *args: object) -> Result:
    """Call a compiled function whose tiny programs keep to one form, whatever has run before.

    The forms round differently, and a seeded fit must give the same weights every time.
    """
    token = _PINNED.set(on_machine)
    try:
        return compiled(*args)
    finally:
        _PINNED.reset(token)


class Executable:
    """`run` takes the inputs and gives the results, or None if a guard fails. It may be rebound."""

    run: Run
    _steps_run = 0  # by every program that is waiting for the machine

    def __init__(self, tape: Tape, results: Sequence[int]) -> None:
        self._tape, self._results = tape, results
        self._first_inputs: Numbers | None = None
        self._uses = tape.use_counts([*results, *tape.guards])
        self._slots = [i for i, n in enumerate(self._uses) if n and tape.steps[i].primitive]
        self._source: Source | None = None
        self._calls_to_wait = 0
        now = len(self._slots) >= LARGE or _PINNED.get()
        if now is None:
            sizes = [math.prod(tape.steps[slot].shape) for slot in self._slots]
            elements = sum(size for size in sizes if size <= SMALL)
            self._calls_to_wait = _CALLS_TO_REPAY * (elements > _SLOW_TO_COMPILE)
        if now is None and (self._calls_to_wait or Executable._steps_run < PATIENCE):
            self.run = self._run_while_waiting
        elif now is not False and (built := self._build()):
            self._use_machine(self._write(*built), *built)
        else:
            self.run = self._in_numpy.run

    def explain(self) -> str:
        """The program that now runs, as text."""
        return (self._source or self._in_numpy).explain()

    @functools.cached_property
    def _in_numpy(self) -> Source:
        return numpy_source(self._tape, self._slots, self._results)

    def _run_while_waiting(self, inputs: Numbers) -> Numbers | None:
        results = self._in_numpy.run(inputs)
        Executable._steps_run += len(self._slots)
        self._calls_to_wait -= 1
        if results is None:
            return None
        # Later inputs may be near a minimum, where a gradient is all rounding error.
        if self._first_inputs is None:
            small = sum(map(np.size, inputs)) <= _WORTH_KEEPING
            self._first_inputs = [copy.copy(x) for x in inputs if small]
        if Executable._steps_run >= PATIENCE and self._calls_to_wait <= 0:
            self.run, probe = self._in_numpy.run, self._first_inputs or inputs
            if built := self._build():
                source = self._write(*built)
                found, expected = source.run(probe), self._in_numpy.run(probe)
                if found is not None and expected is not None and agree(found, expected):
                    self._use_machine(source, *built)
        return results

    def _use_machine(self, source: Source, phases: list[Phase], machine: Machine) -> None:
        words, calls = sum(len(stage.stream) for stage in machine.stages), 0

        def run_until_hot(inputs: Numbers) -> Numbers | None:
            nonlocal calls
            results, calls = source.run(inputs), calls + 1
            if results is not None and calls * words >= HOT and self.run is run_until_hot:
                self.run = source.run
                if (rolled := machine.rolled()).loops:
                    quicker = self._write(phases, rolled)
                    if _identical(quicker.run(inputs), results):
                        self._source, self.run = quicker, quicker.run
            return results

        self._source, self.run = source, run_until_hot if words >= LONG else source.run

    def _build(self) -> tuple[list[Phase], Machine] | None:
        lowering = Lowering(self._tape)
        phases = plan(lowering, self._uses, self._results)
        steps = sum(len(phase.slots) for phase in phases if phase.templates is not None)
        if not steps:
            return None
        if failure := _failure_to_load():
            if steps >= _WORTH_A_WARNING or not _is_missing(failure):
                _warn(failure)
            return None
        from .machine.passes import Machine

        Executable._steps_run = PATIENCE  # nothing has to wait now
        return phases, Machine(lowering, phases)

    def _write(self, phases: list[Phase], machine: Machine) -> Source:
        def unsure(inputs: Numbers) -> Numbers | None:
            return self._in_numpy.run(inputs)

        return machine_source(self._tape, phases, self._results, machine, unsure)


def _identical(found: Numbers | None, expected: Numbers) -> bool:
    pairs = zip(found or (), expected, strict=False)
    return found is not None and all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


@functools.cache
def _failure_to_load() -> Exception | None:
    try:
        importlib.import_module(".machine.passes", __package__).load()
    except Exception as error:  # a Numba built for another NumPy fails in many ways
        return error.with_traceback(None)
    return None


def _is_missing(failure: Exception) -> bool:
    return isinstance(failure, ModuleNotFoundError) and failure.name == "numba"


@functools.cache  # so that it is said once
def _warn(failure: Exception) -> None:
    if _is_missing(failure):
        advice = """In autograd_lite's folder, run: pip install ".[fast]\""""
    else:
        advice = f"It failed to load ({failure!r}). Run: pip install --upgrade numba"
    warnings.warn(f"This code would run many times faster with Numba. {advice}", stacklevel=2)
