"""`compile`: caching programs, and deciding when to trace again and when to give up."""

from __future__ import annotations

import functools
import sys
from collections import Counter, deque
from collections.abc import Callable, Hashable
from enum import Enum
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..core.support.messages import user_line, warn
from ..core.support.modes import current, isolated
from ..stored import stored
from ..tracing.arguments import Arguments, Unsupported
from ..tracing.purity.guards import Guard
from ..tracing.purity.observer import observers, without_collecting
from ..tracing.trace import Failed
from ..transforms.running import require_function
from .attempt import Attempt, CachedProgram, Differs, run_uncompiled
from .entry import MISS, Entry, no_entry
from .program import CompiledTrace

MAX_SIGNATURES = 64
MAX_PATHS = 16  # programs for one signature
# A trace costs about as much as this many plain calls, so tracing more often than that loses time.
_CALLS_PER_TRACE = 20
# For each cause, we give up after this many traces in a row that came too often.
_MAX_RETRACES = {"branch": 12, "change": 12, "failure": 12, "signature": MAX_SIGNATURES + 16}


@stored
class Compiled:
    """A function that is traced on first use, and afterwards runs the traced program.

    It holds no lock. If several threads meet a new signature at once, each traces it, and the last
    program is kept.
    """

    # `__dict__` is left for the user's attributes, which are guarded like those of a function.
    __slots__ = (
        *("_f", "_check", "_programs", "_latest", "_calls", "_traced_at", "_impure"),
        *("_needs_nodes", "_gave_up", "__dict__", "__weakref__"),
    )

    def __init__(self, f: Callable[..., object], check: bool = False) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._check = f, check
        self._programs: dict[Hashable, tuple[CachedProgram, ...]] = {}
        self._latest: Entry = no_entry  # tried first, since most calls are like the one before
        self._calls = 0
        self._traced_at: dict[str, deque[int]] = {
            c: deque(maxlen=n) for c, n in _MAX_RETRACES.items()
        }
        self._impure: set[Hashable] = set()  # the signatures whose last run was not pure
        self._needs_nodes = False  # whether `f` fails on plain numbers, as `x.tanh()` does
        self._gave_up: str | None = None

    def __call__(self, /, *args: object, **options: object) -> Any:
        self._calls += 1
        latest, mode = self._latest, current()
        result = latest(args, options, mode)
        return isolated(self._run, args, options, latest)[1] if result is MISS else result

    def explain(self, /, *args: object, **options: object) -> str:
        """Return the text of the program that runs for these arguments."""
        for _ in range(2):  # the first run may only fill a cache
            if program := isolated(self._run, args, options, no_entry)[0]:
                return program.explain()
            if self._gave_up:
                break
        return f"# It runs uncompiled, because {self._gave_up or 'this call cannot be traced'}.\n"

    def _run(
        self, args: tuple[object, ...], options: dict[str, object], tried: Entry
    ) -> tuple[CompiledTrace | None, object]:
        """Run a call. Returns its program, or None if it has none, and its result."""
        mode, arguments = current(), None
        if not (self._gave_up or mode.checking or mode.trace is not None or observers()):
            try:
                arguments = Arguments(args, options, mode.recording)
            except Unsupported as error:
                self._give_up(str(error))
        if arguments is None:
            return None, run_uncompiled(self._f, args, options, self._needs_nodes)
        for entry, program, _ in self._programs.get(arguments.signature, ()):
            if entry is not tried and (result := entry(args, options, mode)) is not MISS:
                self._latest = entry
                return program, result
        return self._without_program(arguments, args, options)

    def _without_program(
        self, arguments: Arguments, args: tuple[object, ...], options: dict[str, object]
    ) -> tuple[CompiledTrace | None, object]:
        return without_collecting(lambda: self._trace(arguments))

    def _trace(self, arguments: Arguments) -> tuple[CompiledTrace | None, object]:
        signature = arguments.signature
        known = [(x, _changed(x)) for x in self._programs.get(signature, ())]
        was_impure = signature in self._impure
        attempt = Attempt(self._f, arguments, Compiled, self._needs_nodes, was_impure)
        self._needs_nodes = attempt.needs_nodes
        if attempt.impurity:  # allowed once, since `f` may only have filled a cache
            if was_impure:
                self._give_up(attempt.impurity)
            self._impure.add(signature)
            self._count("change" if known else "signature", attempt.impurity)
        elif isinstance(attempt.failure, Failed):
            self._count("failure", str(attempt.failure))
        elif isinstance(attempt.failure, Differs) and self._check:
            name = getattr(self._f, "__name__", "The function")
            raise RuntimeError(f"{name} cannot be compiled: {attempt.failure}.")
        elif attempt.cached is None:
            self._give_up(str(attempt.failure))
        else:
            self._keep(signature, attempt.cached, known)
        return attempt.cached and attempt.cached.program, attempt.result

    def _keep(
        self,
        signature: Hashable,
        kept: CachedProgram,
        known: list[tuple[CachedProgram, Guard | None]],
    ) -> None:
        self._impure.discard(signature)
        earlier = [x for x, guard in known if guard is None or _may_change_back(guard)]
        others = [pair for pair in self._programs.copy().items() if pair[0] != signature]
        programs = (kept, *earlier[: MAX_PATHS - 1])
        self._programs = dict([*others, (signature, programs)][-MAX_SIGNATURES:])
        self._latest = kept.entry
        if valid := [x.program for x, guard in known if guard is None]:
            line = _line_of_difference(kept.program, valid[0])
            remedy = (
                "If it is an `if`, use np.where. If it is an index, pass the indexed array as an "
                "argument. Do not put computed numbers into strings, sets or dict keys"
            )
            self._count("branch", f"the decision at {line} keeps changing. {remedy}")
        elif known and (guard := known[0][1]):
            remedy = "Pass it as an argument, or store it outside the objects that are read"
            self._count("change", f"{guard.name!r} keeps changing. {remedy}")
        else:
            remedy = "Keep shapes fixed, and pass a changing integer as a float or np.int64"
            self._count(
                "signature",
                f"its arguments' shapes, integers, strings or functions keep changing. {remedy}",
            )

    def _count(self, cause: str, reason: str) -> None:
        recent = self._traced_at[cause]
        recent.append(self._calls)
        if len(recent) == recent.maxlen and recent[-1] - recent[0] < _CALLS_PER_TRACE * len(recent):
            self._give_up(reason)

    def _give_up(self, reason: str) -> None:
        if not self._gave_up:
            self._gave_up, self._programs, self._latest = reason, {}, no_entry
            self._report(reason)

    def _report(self, reason: str) -> None:
        warn(f"The function called at {user_line()} now runs uncompiled, because {reason}.")

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
        # As a decorator it replaces `f` under `f`'s name, so pickle could not find `f` there.
        name, module = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        named = functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), module)
        # cloudpickle sends a script's functions by value, to processes that cannot import them.
        whole = "cloudpickle" in sys._getframe(1).f_globals.get("__name__", "")
        return name if named is self and not whole else (Compiled, (self._f, self._check))

    def __repr__(self) -> str:
        return f"<compiled {self._f!r}>"


class CompiledIfRepeated(Compiled):
    """A compiled function for the library's own loops, which may end before compiling pays off.

    It runs `f` itself until the calls with one signature have cost as much as a trace. With
    `surely`, the caller promises that many calls, and it compiles at once. It never warns.
    """

    def __init__(self, f: Callable[..., object], surely: bool = False) -> None:
        super().__init__(f)
        self._surely = surely
        self._plain_calls: Counter[Hashable] = Counter()

    def _without_program(
        self, arguments: Arguments, args: tuple[object, ...], options: dict[str, object]
    ) -> tuple[CompiledTrace | None, object]:
        self._plain_calls[arguments.signature] += 1
        if self._surely or self._plain_calls[arguments.signature] > _CALLS_PER_TRACE:
            return super()._without_program(arguments, args, options)
        return None, self._f(*args, **options)

    def _report(self, reason: str) -> None:
        pass

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._f, self._surely)


def identity_of(f: Callable[..., object]) -> Hashable:
    """A cache key that is equal for closures of the same code and variables, while `f` lives."""
    if type(f) is not FunctionType:
        return id(f)
    defaults = (*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values())
    return tuple(map(id, (f.__code__, f.__globals__, *(f.__closure__ or ()), *defaults)))


def _changed(kept: CachedProgram) -> Guard | None:
    return next((guard for guard in kept.guards if not guard.holds()), None)


def _may_change_back(guard: Guard) -> bool:
    """Whether the guarded value is a switch, such as `training`, that may be switched back."""
    switch = isinstance(guard.old, (bool, str, Enum, type(None)))
    return switch or guard.name == "np.errstate"


def _line_of_difference(new: CompiledTrace, old: CompiledTrace) -> str:
    """The source line at which two traces of one function first took different branches."""
    for (line, outcome), (_, earlier) in zip(new.decisions, old.decisions, strict=False):
        if not np.array_equal(outcome, earlier):
            return str(line)
    return str((new.decisions or old.decisions or [(user_line(), None)])[-1][0])


def compile(f: Callable[..., object], *, check: bool = False) -> Compiled:
    """Return a faster version of `f` that gives the same results, up to rounding.

    `f` is traced once for each structure, shape and dtype of its arguments. It is traced again when
    an `if` takes the other branch, or when something that it reads has changed. If `f` cannot be
    compiled safely, a warning says why and `f` runs uncompiled. Nodes that `f` captures are read at
    each call, and receive gradients as usual.

    Each trace is compared with a run on plain numbers. With `check=True`, a difference raises an
    error instead of a warning. The result's `.explain(*args)` returns the program as text.

    >>> step = ag.compile(ag.value_and_grad(lambda w: np.sum(w**2)))
    >>> step(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    require_function(f, "compile")
    return Compiled(f, check)
