"""`compile`: keeping programs, and deciding when to trace again and when to stop trying."""

from __future__ import annotations

import functools
import gc
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import numpy as np

from ..core.modes import current, user_line
from ..transforms.derivatives import require_function
from .arguments import Arguments
from .bindings import Bindings
from .program import GUARD_FAILED, Program
from .randomness import without_draws

MAX_SIGNATURES = 64
MAX_PATHS = 16  # programs for one signature
# A trace costs about as much as this many plain calls, so tracing more often than that loses time.
_CALLS_PER_TRACE = 20
# How many such traces in a row it takes to give up, for each cause.
_PATIENCE = {"branch": 12, "rebinding": 12, "signature": MAX_SIGNATURES + 16}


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

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._programs: dict[Any, tuple[Program, ...]] = {}
        self._bindings = Bindings(f)
        self._lock = threading.RLock()
        self._calls = 0
        self._traced_at: dict[str, deque[int]] = {c: deque(maxlen=n) for c, n in _PATIENCE.items()}
        self._gave_up = False

    def __call__(self, *args: Any, **options: Any) -> Any:
        mode = current()
        if mode.trace is not None or mode.checking or self._gave_up:
            return self._f(*args, **options)
        return self._run(Arguments(args, options, mode.recording), args, options)[1]

    def explain(self, *args: Any, **options: Any) -> str:
        """The program that runs for these arguments, as text."""
        program, _ = self._run(Arguments(args, options, current().recording), args, options)
        return program.explain() if program else "# Traced too often: it runs uncompiled.\n"

    def _run(self, arguments: Arguments, args: Any, options: Any) -> tuple[Program | None, Any]:
        self._calls += 1
        programs = () if self._bindings.rebound() else self._programs.get(arguments.signature, ())
        for program in programs:
            result = program(arguments)
            if result is not GUARD_FAILED:
                return program, result
        with self._lock:
            if self._gave_up:
                return None, self._f(*args, **options)
            known = self._programs.get(arguments.signature, ())
            if known and known != programs and not self._bindings.rebound():
                return self._run(arguments, args, options)  # another thread has just traced
            return self._trace(arguments)

    @_collector_paused()
    def _trace(self, arguments: Arguments) -> tuple[Program, Any]:
        rebound = self._bindings.rebound()
        if rebound:
            self._programs = {}
            self._bindings = Bindings(self._f)
        program = without_draws(
            lambda: Program(self._f, arguments, Compiled), self._bindings.objects.values()
        )
        result = program(arguments, just_traced=True)
        self._bindings = Bindings(self._f)  # f may itself have assigned to a variable

        earlier = self._programs.pop(arguments.signature, ())
        self._programs[arguments.signature] = (program, *earlier[: MAX_PATHS - 1])
        if len(self._programs) > MAX_SIGNATURES:
            del self._programs[next(iter(self._programs))]
        if earlier:
            line = _line_of_difference(program, earlier[0])
            self._count("branch", f"the decision at {line} keeps changing. Use np.where there")
        elif rebound:
            self._count("rebinding", f"{rebound!r} keeps being rebound. Pass it as an argument")
        else:
            remedy = "Keep shapes fixed, and pass a changing integer as a float or np.int64"
            self._count("signature", f"its shapes, integers or strings keep changing. {remedy}")
        return program, result

    def _count(self, cause: str, advice: str) -> None:
        recent = self._traced_at[cause]
        recent.append(self._calls)
        if len(recent) == recent.maxlen and recent[-1] - recent[0] < _CALLS_PER_TRACE * len(recent):
            self._gave_up, self._programs = True, {}
            warnings.warn(
                f"The function called at {user_line()} now runs uncompiled, because {advice}.",
                RuntimeWarning,
                stacklevel=6,
            )

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._f,)

    def __repr__(self) -> str:
        return f"<compiled {self._f!r}>"


def _line_of_difference(new: Program, old: Program) -> str:
    """Where two traces of one function first went different ways."""
    for (line, outcome), (_, earlier) in zip(new.decisions, old.decisions, strict=False):
        if not np.array_equal(outcome, earlier):
            return str(line)
    return str((new.decisions or old.decisions)[-1][0])


def compile(f: Callable[..., Any]) -> Compiled:
    """A fast version of the pure function `f`: it gives what `f` gives, to rounding, or raises.

    `f` is traced once for each structure, shape and dtype of its arguments, and again when an `if`
    goes the other way or a variable that it names is rebound. Captured nodes are read at each call,
    and get gradients as usual. `.explain(*args)` gives the program as text.

    >>> step = ag.compile(ag.value_and_grad(lambda w: np.sum(w**2)))
    >>> step(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    require_function(f, "compile")
    return Compiled(f)
