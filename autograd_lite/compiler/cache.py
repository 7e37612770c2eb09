"""`compile`: keeping programs, and deciding when to trace again and when to stop trying."""

from __future__ import annotations

import functools
import gc
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from enum import Enum
from types import MethodType
from typing import Any

import numpy as np

from ..core.messages import user_line, warn
from ..core.modes import current
from ..transforms.running import require_function
from .arguments import Arguments
from .entry import MISS, Entry, no_entry
from .places import Place, Slot
from .program import Program
from .uncompiled import run_uncompiled
from .vetting import Failed, Kept, Unfit, Vetting

MAX_SIGNATURES = 64
MAX_PATHS = 16  # programs for one signature
# A trace costs about as much as this many plain calls, so tracing more often than that loses time.
_CALLS_PER_TRACE = 20
# How many such traces in a row it takes to give up, for each cause.
_PATIENCE = {"branch": 12, "change": 12, "failure": 12, "signature": MAX_SIGNATURES + 16}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A trace keeps all that it makes, so searching it for garbage would only double its time."""
    was_enabled = gc.isenabled()
    if was_enabled:  # else another thread's trace may have paused it, and may end first
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Compiled:
    """A function that traces on first use, and afterwards runs the traced program."""

    def __init__(self, f: Callable[..., object], check: bool = False) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._check = f, check
        self._programs: dict[Hashable, tuple[Kept, ...]] = {}
        self._latest: Entry = no_entry  # tried first, since most calls are like the one before
        self._lock = threading.RLock()
        self._calls = self._traces = 0
        self._traced_at: dict[str, deque[int]] = {c: deque(maxlen=n) for c, n in _PATIENCE.items()}
        self._unsettled: set[Hashable] = set()  # signatures whose last trace changed some state
        self._gave_up: str | None = None

    def __call__(self, /, *args: object, **options: object) -> Any:
        self._calls += 1
        latest, mode = self._latest, current()
        result = latest(args, options, mode)
        if result is MISS and not (self._gave_up or mode.checking or mode.trace is not None):
            result = self._run(Arguments(args, options, mode.recording), latest)[1]
        return run_uncompiled(self._f, args, options) if result is MISS else result

    def explain(self, /, *args: object, **options: object) -> str:
        """The program that runs for these arguments, as text."""
        program, _ = self._run(Arguments(args, options, current().recording), no_entry)
        reason = self._gave_up or "this call cannot be traced"
        return program.explain() if program else f"# It runs uncompiled, because {reason}.\n"

    def _run(self, arguments: Arguments, tried: Entry) -> tuple[Program | None, object]:
        """The program for a call, and its result; or None and MISS if `f` must run uncompiled."""
        traces = self._traces
        for entry, program, _ in self._programs.get(arguments.signature, ()):
            if entry is not tried:
                result = entry(arguments.args, arguments.options, current())
                if result is not MISS:
                    self._latest = entry
                    return program, result
        with self._lock:
            if self._gave_up:
                return None, MISS
            if self._traces != traces:
                return self._run(arguments, no_entry)  # another thread has just traced
            try:
                with _collector_paused():
                    return self._trace(arguments)
            except Failed as failed:
                self._count("failure", str(failed))
            except Unfit as unfit:
                self._give_up(str(unfit))
            finally:
                self._traces += 1
            return None, MISS

    def _trace(self, arguments: Arguments) -> tuple[Program, object]:
        signature = arguments.signature
        known = [(x, _changed(x)) for x in self._programs.get(signature, ())]
        kept, result, unsettled = Vetting(self._f, arguments, self._check, Compiled).outcome()
        if unsettled:  # once is no fault: `f` may have filled a cache
            if signature in self._unsettled:
                self._give_up(unsettled)
            self._unsettled.add(signature)
        else:
            self._unsettled.discard(signature)
            earlier = [x for x, place in known if place is None or _may_return(place)]
            self._programs.pop(signature, None)
            self._programs[signature] = (kept, *earlier[: MAX_PATHS - 1])
            self._latest = kept.entry
            if len(self._programs) > MAX_SIGNATURES:
                del self._programs[next(iter(self._programs))]
        if sound := [x.program for x, place in known if place is None]:
            line = _line_of_difference(kept.program, sound[0])
            remedy = "Use np.where there, and keep traced numbers out of strings, sets and keys"
            self._count("branch", f"the decision at {line} keeps changing. {remedy}")
        elif known and (place := known[0][1]):
            self._count("change", f"{place.name!r} keeps changing. Pass it as an argument")
        else:
            remedy = "Keep shapes fixed, and pass a changing integer as a float or np.int64"
            self._count("signature", f"its shapes, integers or strings keep changing. {remedy}")
        return kept.program, result

    def _count(self, cause: str, reason: str) -> None:
        recent = self._traced_at[cause]
        recent.append(self._calls)
        if len(recent) == recent.maxlen and recent[-1] - recent[0] < _CALLS_PER_TRACE * len(recent):
            self._give_up(reason)

    def _give_up(self, reason: str) -> None:
        if not self._gave_up:
            self._gave_up, self._programs, self._latest = reason, {}, no_entry
            warn(f"The function called at {user_line()} now runs uncompiled, because {reason}.")

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
        # As a decorator it has taken `f`'s name, under which pickle would look for `f` in vain.
        name, module = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        named = functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), module)
        # cloudpickle sends a script's functions whole, to processes that cannot import them.
        whole = "cloudpickle" in sys._getframe(1).f_globals.get("__name__", "")
        return name if named is self and not whole else (Compiled, (self._f, self._check))

    def __repr__(self) -> str:
        return f"<compiled {self._f!r}>"


def _changed(kept: Kept) -> Place | None:
    return next((place for place in kept.places if not place.holds()), None)


def _may_return(place: Place) -> bool:
    """Whether a place is a switch, such as `training`, so that its old program is worth keeping."""
    return isinstance(place, Slot) and isinstance(place.old, (bool, str, Enum, type(None)))


def _line_of_difference(new: Program, old: Program) -> str:
    """Where two traces of one function first went different ways."""
    for (line, outcome), (_, earlier) in zip(new.decisions, old.decisions, strict=False):
        if not np.array_equal(outcome, earlier):
            return str(line)
    return str((new.decisions or old.decisions or [(user_line(), None)])[-1][0])


def compile(f: Callable[..., object], *, check: bool = False) -> Compiled:
    """A fast version of `f`: it gives what `f` gives, to rounding, or raises.

    `f` is traced once for each structure, shape and dtype of its arguments, and again when an `if`
    goes the other way or something that it reads changes. Where no program could stand for it, it
    warns and runs uncompiled. Captured nodes are read at each call, and get gradients as usual.
    With `check`, each trace also runs `f` on plain copies, and raises if the results differ.
    `.explain(*args)` gives the program as text.

    >>> step = ag.compile(ag.value_and_grad(lambda w: np.sum(w**2)))
    >>> step(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    require_function(f, "compile")
    return Compiled(f, check)
