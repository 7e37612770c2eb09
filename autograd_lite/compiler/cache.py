"""`compile`: keeping programs, and deciding when to trace again and when to stop trying."""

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
from ..tracing.guards import Guard
from ..tracing.observer import observers, without_collecting
from ..tracing.trace import Failed
from ..transforms.running import require_function
from .attempt import Attempt, Differs, Kept, run_uncompiled
from .entry import MISS, Entry, no_entry
from .program import CompiledTrace

MAX_SIGNATURES = 64
MAX_PATHS = 16  # programs for one signature
# A trace costs about as much as this many plain calls, so tracing more often than that loses time.
_CALLS_PER_TRACE = 20
# How many such traces in a row it takes to give up, for each cause.
_PATIENCE = {"branch": 12, "change": 12, "failure": 12, "signature": MAX_SIGNATURES + 16}


@stored
class Compiled:
    """A function that traces on first use, and afterwards runs the traced program.

    It holds no lock. Threads that meet a new signature together each trace, and the last is kept.
    """

    # Its `__dict__` is the user's, and is guarded as a function's is.
    __slots__ = (
        *("_f", "_check", "_programs", "_latest", "_calls", "_traced_at", "_impure"),
        *("_needs_nodes", "_gave_up", "__dict__", "__weakref__"),
    )

    def __init__(self, f: Callable[..., object], check: bool = False) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._check = f, check
        self._programs: dict[Hashable, tuple[Kept, ...]] = {}
        self._latest: Entry = no_entry  # tried first, since most calls are like the one before
        self._calls = 0
        self._traced_at: dict[str, deque[int]] = {c: deque(maxlen=n) for c, n in _PATIENCE.items()}
        self._impure: set[Hashable] = set()  # the signatures whose last run was not pure
        self._needs_nodes = False  # whether `f` fails on plain numbers, as `x.tanh()` does
        self._gave_up: str | None = None

    def __call__(self, /, *args: object, **options: object) -> Any:
        self._calls += 1
        latest, mode = self._latest, current()
        result = latest(args, options, mode)
        return isolated(self._run, args, options, latest)[1] if result is MISS else result

    def explain(self, /, *args: object, **options: object) -> str:
        """The program that runs for these arguments, as text."""
        for _ in range(2):  # the first run may only fill a cache
            if program := isolated(self._run, args, options, no_entry)[0]:
                return program.explain()
            if self._gave_up:
                break
        return f"# It runs uncompiled, because {self._gave_up or 'this call cannot be traced'}.\n"

    def _run(
        self, args: tuple[object, ...], options: dict[str, object], tried: Entry
    ) -> tuple[CompiledTrace | None, object]:
        """The program for a call, if there can be one, and the result."""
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
        forgiven = signature in self._impure
        attempt = Attempt(self._f, arguments, Compiled, self._needs_nodes, forgiven)
        self._needs_nodes = attempt.needs_nodes
        if attempt.impurity:  # once is no fault: `f` may have filled a cache
            if forgiven:
                self._give_up(attempt.impurity)
            self._impure.add(signature)
            self._count("change" if known else "signature", attempt.impurity)
        elif isinstance(attempt.failure, Failed):
            self._count("failure", str(attempt.failure))
        elif isinstance(attempt.failure, Differs) and self._check:
            name = getattr(self._f, "__name__", "The function")
            raise RuntimeError(f"{name} cannot be compiled: {attempt.failure}.")
        elif attempt.kept is None:
            self._give_up(str(attempt.failure))
        else:
            self._keep(signature, attempt.kept, known)
        return attempt.kept and attempt.kept.program, attempt.result

    def _keep(
        self, signature: Hashable, kept: Kept, known: list[tuple[Kept, Guard | None]]
    ) -> None:
        self._impure.discard(signature)
        earlier = [x for x, guard in known if guard is None or _may_return(guard)]
        others = [pair for pair in self._programs.copy().items() if pair[0] != signature]
        programs = (kept, *earlier[: MAX_PATHS - 1])
        self._programs = dict([*others, (signature, programs)][-MAX_SIGNATURES:])
        self._latest = kept.entry
        if sound := [x.program for x, guard in known if guard is None]:
            line = _line_of_difference(kept.program, sound[0])
            remedy = (
                "Use np.where there, pass an array that it indexes as an argument, and keep traced "
                "numbers out of strings, sets and keys"
            )
            self._count("branch", f"the decision at {line} keeps changing. {remedy}")
        elif known and (guard := known[0][1]):
            remedy = "Pass it as an argument, or keep it apart from what the function reads"
            self._count("change", f"{guard.name!r} keeps changing. {remedy}")
        else:
            remedy = "Keep shapes fixed, and pass a changing integer as a float or np.int64"
            self._count(
                "signature", f"its shapes, integers, strings or functions keep changing. {remedy}"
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
        # As a decorator it has taken `f`'s name, under which pickle would look for `f` in vain.
        name, module = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        named = functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), module)
        # cloudpickle sends a script's functions whole, to processes that cannot import them.
        whole = "cloudpickle" in sys._getframe(1).f_globals.get("__name__", "")
        return name if named is self and not whole else (Compiled, (self._f, self._check))

    def __repr__(self) -> str:
        return f"<compiled {self._f!r}>"


class CompiledIfRepeated(Compiled):
    """For the library's own loops, which nobody asked to compile, and which may end soon.

    It runs `f` until the calls with one signature would have paid for a trace, and never warns. If
    that many will `surely` come, it does not wait.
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
    """A key, valid while `f` lives, that is the same for a `lambda` that is only made again."""
    if type(f) is not FunctionType:
        return id(f)
    defaults = (*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values())
    return tuple(map(id, (f.__code__, f.__globals__, *(f.__closure__ or ()), *defaults)))


def _changed(kept: Kept) -> Guard | None:
    return next((guard for guard in kept.guards if not guard.holds()), None)


def _may_return(guard: Guard) -> bool:
    """Whether it is a switch's, such as `training`, so that its old program is worth keeping."""
    switch = isinstance(guard.old, (bool, str, Enum, type(None)))
    return switch or guard.name == "np.errstate"


def _line_of_difference(new: CompiledTrace, old: CompiledTrace) -> str:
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
    Each trace is compared with a run on plain numbers; with `check`, a difference raises.
    `.explain(*args)` gives the program as text.

    >>> step = ag.compile(ag.value_and_grad(lambda w: np.sum(w**2)))
    >>> step(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    require_function(f, "compile")
    return Compiled(f, check)
