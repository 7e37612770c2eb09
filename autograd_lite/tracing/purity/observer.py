"""Watching a function run, to learn whether it is pure and which way its code went.

Python's trace and profile hooks report each function that starts. A function of the user's adds
what it can read to the snapshot, and a C function must be on the list of pure ones. Nothing is
patched, and nothing is undone.
"""

from __future__ import annotations

import gc
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, TypeVar

from ...core.support.messages import user_line
from . import trusted
from .names import Span, assigns_inside, can_catch, is_inside, reflects, span_at, words_in
from .snapshot import Snapshot

Result = TypeVar("Result")
# For each piece of the user's code, by its id: the instructions that ran, in the order first met.
Route = dict[int, dict[int, None]]
Hook = Callable[..., Any]  # what `sys.settrace` and `sys.setprofile` take

MAX_BYTES = 2 * 2**30  # of the arrays that a function can reach
_OURS, _LIBRARY, _USERS, _MUTED = range(4)  # who wrote a function, unless it is not watched
_ENTROPY, _SEED = "SystemRandom.getrandbits", "Random.seed"  # in the module `random`
_BACK_ENDS = "llvmlite", "numba"
_UNSEEDED = "it makes a random generator with no seed"
_OBSERVERS: ContextVar[tuple[Observer, ...]] = ContextVar("autograd_lite_observers", default=())
observers = _OBSERVERS.get  # those that are watching this thread, the innermost last
_pausing: list[None] = []  # an entry for each thread that has paused the cycle collector


class Stopped(BaseException):
    """Ends a run at once; `except Exception` in the user's code lets it pass."""


class Observer:
    """Watches runs of the functions among `roots`. `cause` says why one was not pure.

    If `cautious`, a run is stopped before its first side effect. The snapshot is then taken in
    advance, so it also covers a run that is not watched, and outer observers do not see the runs.
    """

    def __init__(
        self,
        roots: Iterable[object],
        max_bytes: int = MAX_BYTES,
        cautious: bool = False,
    ) -> None:
        self.snapshot, self._cautious = Snapshot(roots, max_bytes, cautious), cautious
        self.catches = False  # whether the user's code has a `try` or a `with`
        self.sets_errors = False  # whether it uses np.errstate or warnings
        self.reports: dict[tuple[int, int], CodeType] = {}  # where it prints or logs
        self.codes: dict[int, CodeType] = {}  # all that it entered, by id
        self._kinds: dict[int, int] = {}
        self._allowed: set[tuple[int, int, str]] = set()
        self._objection: str | None = None
        self._muted: FrameType | None = None

    @property
    def cause(self) -> str | None:
        """Why the function is not pure, as far as its calls show."""
        return self._objection or self.snapshot.cause

    def impurity(self) -> str | None:
        """Why the function is not pure, with the remedy. It compares the snapshot too."""
        if self.cause:
            return f"{self.cause}. Keep that outside the function, and pass in the numbers it needs"
        if (changed := self.snapshot.changed()) is None:
            return None
        if any(changed is guard for guard in self.snapshot.generators):
            return (
                f"it draws random numbers from {changed.name}. Draw outside, and pass the numbers "
                "as an argument"
            )
        return f"it changes {changed.name}. Return the new value, and store or count outside"

    def run(
        self, function: Callable[[], Result], route: Route | None = None, again: bool = False
    ) -> Result:
        """Call a function under the hooks. `route` is filled with the instructions that run.

        With `again`, C calls are not checked, since the route will be compared with an earlier one.
        """
        chain = (self,) if self._cautious else (*observers(), self)
        self._route, self._hooks_ran = route, False
        on_start, on_call = _hooks(chain)
        hooks = on_start, None if again else on_call
        sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this before `settrace`
        token = _OBSERVERS.set(chain)
        try:
            return without_collecting(lambda: _with_hooks(*hooks, lambda: self._watched(function)))
        finally:
            _OBSERVERS.reset(token)
            self._muted = None

    def _watched(self, function: Callable[[], Result]) -> Result:
        hooks = sys.gettrace(), sys.getprofile()
        if not self._hooks_ran:  # hooks are silent inside another, as at a debugger's prompt
            self._object("it cannot be observed here")
        try:
            return function()
        finally:
            if (sys.gettrace(), sys.getprofile()) != hooks:
                self._objection = self._objection or "it cannot be observed to its end"

    def only_reports(self, frame: FrameType | None) -> bool:
        """Whether the user's code is now working out an argument of `print` or of a logger."""
        if (frame := self._user_frame(frame)) is None:
            return False
        code = frame.f_code
        here: Span = span_at(code, frame.f_lasti)
        calls = (span_at(code, offset) for home, offset in self.reports if home == id(code))
        return any(is_inside(here, call) and not assigns_inside(code, call) for call in calls)

    def has_called(self, name: str) -> bool:
        """Whether the user's code has called a C function of this name."""
        return any(x == name and self._kinds.get(code) == _USERS for code, _, x in self._allowed)

    def line_of_difference(self, first: Route, second: Route) -> str | None:
        """Where two runs went different ways, if they did."""
        for key in {**first, **second}:
            a, b = first.get(key, {}), second.get(key, {})
            if a.keys() != b.keys():
                common = takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))
                code, (offset, _) = self.codes[key], [(0, 0), *common][-1]
                return f"{code.co_filename}:{span_at(code, offset)[0][0] or code.co_firstlineno}"
        return None

    def _user_frame(self, frame: FrameType | None) -> FrameType | None:
        """The innermost frame of the user's code."""
        while frame is not None and self._kinds.get(id(frame.f_code)) != _USERS:
            frame = frame.f_back
        return frame

    def _object(self, objection: str) -> None:
        self._objection = self._objection or objection
        # A function that has changed something temporarily must be allowed to restore it.
        if self._cautious and self.snapshot.changed() is None:
            raise Stopped

    def _report(self, frame: FrameType) -> None:
        self.reports[id(frame.f_code), frame.f_lasti] = frame.f_code
        if self._cautious:
            self._object("it prints or logs")

    def _enter(self, frame: FrameType) -> int:
        """Handle the start of a Python function, and return who wrote it."""
        code, space, caller = frame.f_code, frame.f_globals, frame.f_back
        module, self._hooks_ran = str(space.get("__name__")), True
        package = trusted.package_of(module)
        called_by = self._kinds.get(id(caller.f_code), _LIBRARY) if caller else _OURS
        self.codes[id(code)] = code
        if package == trusted.ENGINE or code.co_filename.startswith(f"<{trusted.ENGINE}"):
            return self._kinds.setdefault(id(code), _OURS)
        if called_by == _USERS and (id(caller.f_code), caller.f_lasti) in self.reports:  # type: ignore[union-attr]
            return self._mute(frame)
        if package in trusted.REPORTERS:
            if called_by == _USERS:
                self._user_reports(frame, package)
            return self._mute(frame)
        if module == "importlib._bootstrap" or (package in _BACK_ENDS and called_by == _OURS):
            name = frame.f_locals.get("name") if code.co_name == "_find_and_load" else None
            if called_by == _USERS and name and not trusted.is_trusted(name):
                self._object(f"it imports {name}")
            return self._mute(frame)
        if code.co_qualname == _ENTROPY or f"{module}.{code.co_name}" in trusted.FUNCTIONS:
            return self._mute(frame)
        if trusted.is_trusted(module):
            return self._enter_library(frame, called_by)
        if not self.snapshot.leads_to(code):
            helps = module in ("None", "builtins") or code.co_filename.startswith(trusted.INSTALLED)
            if package in sys.stdlib_module_names or (helps and called_by != _USERS):
                return _LIBRARY
            self._object(f"it runs {module}.{code.co_qualname}, which no guard can follow")
        if code.co_qualname == _SEED and frame.f_locals.get("a", 0) is None:
            self._object(_UNSEEDED)
        self.catches |= can_catch(code)
        self.snapshot.open(code, space, frame.f_locals.values() if reflects(code) else ())
        if self.snapshot.cause:
            self._object(self.snapshot.cause)
        generated = module == "None" and code.co_name.startswith("_parse_args")  # by scipy.stats
        return self._kinds.setdefault(id(code), _LIBRARY if generated else _USERS)

    def _user_reports(self, frame: Any, package: str) -> None:
        self.sets_errors |= package != "logging"
        if package == "logging" and frame.f_code.co_name not in ("getLogger", "isEnabledFor"):
            self._report(frame.f_back)

    def _enter_library(self, frame: FrameType, called_by: int) -> int:
        code, module = frame.f_code, frame.f_globals["__name__"]
        setting = code.co_name in trusted.SETTINGS or module.startswith(trusted.SETTINGS_MODULES)
        if setting and called_by == _USERS:
            self._object(f"it uses {code.co_name} at {user_line(frame)}, for a global setting")
        if module == trusted.FRAME_READER:
            self._object(f"it has pandas evaluate a string at {user_line(self._user_frame(frame))}")
        if code.co_qualname.startswith("errstate."):  # we use it too, so it is looked at each time
            decorated = getattr(frame.f_locals.get("func"), "__module__", trusted.ENGINE)
            self.sets_errors |= called_by == _USERS or not trusted.is_trusted(decorated)
        elif not setting:
            self._kinds[id(code)] = _LIBRARY
        copies = trusted.package_of(module) in trusted.COPIERS
        self.snapshot.mention(words_in(code), copies and reflects(code))
        return _LIBRARY

    def _mute(self, frame: FrameType) -> int:
        self._muted = frame
        return _MUTED

    def _call(self, frame: FrameType, function: Any) -> None:
        """Handle a call of a C function by code that is not ours."""
        site = id(frame.f_code), frame.f_lasti, function.__name__
        if site in self._allowed:
            return
        by_user, owner = self._kinds.get(site[0]) == _USERS, getattr(function, "__self__", None)
        if function is print or (function is warnings.warn and (by_user or self._cautious)):
            self.sets_errors |= function is not print
            self._report(frame)
        elif objection := trusted.objection_to(function, by_user):
            if objection.endswith("urandom"):
                self._object(_UNSEEDED)
            self._object(f"it calls {objection} at {user_line(self._user_frame(frame) or frame)}")
        elif self._cautious and site[2] == "append" and id(owner) in self.snapshot.seen:
            self._object("it keeps a log")
        elif type(owner) is str and "format" in site[2]:
            self.snapshot.mention(frozenset(re.findall(r"\.(\w+)", owner)))  # as in "{0.rate}"
        else:
            self._allowed.add(site)


def _hooks(chain: tuple[Observer, ...]) -> tuple[Hook, Hook]:
    """The functions for `sys.settrace` and `sys.setprofile`. They run very often, so are lean."""
    ours: set[int] = set()  # the ids of code that every observer has seen, and need not see again
    settled: set[int] = set()
    recorders: dict[tuple[int, int], Hook | None] = {}
    innermost = chain[-1]
    for observer in chain:
        observer._muted = None

    def unmute(frame: FrameType, event: str, result: object) -> Hook | None:
        if event == "return":
            for observer in chain:
                observer._muted = None
            if frame.f_code.co_qualname == _ENTROPY:
                _follow_entropy(chain, frame.f_back, result)
        return unmute

    def on_start(frame: FrameType, *_: object) -> Hook | None:
        code = frame.f_code
        if id(code) in settled or innermost._muted:
            return None
        if (key := (id(code), id(frame.f_globals))) not in recorders or _is_special(frame, chain):
            kinds = [observer._enter(frame) for observer in chain]
            if kinds[-1] == _MUTED:
                frame.f_trace_lines = False
                return unmute
            if kinds[-1] != _USERS:
                if id(code) in innermost._kinds:
                    settled.add(id(code))
                    ours.update([id(code)] * (kinds[-1] == _OURS))
                return None
            routes = [x._route.setdefault(id(code), {}) for x in chain if x._route is not None]
            recorders[key] = _route_recorder(routes) if routes else None
        frame.f_trace_lines, frame.f_trace_opcodes = False, recorders[key] is not None
        frame.f_trace = recorders[key]
        return recorders[key]

    def on_call(frame: FrameType, event: str, function: object) -> None:
        if event == "c_call" and id(frame.f_code) not in ours and not innermost._muted:
            for observer in chain:
                observer._call(frame, function)

    return on_start, on_call


def _follow_entropy(chain: tuple[Observer, ...], caller: Any, bits: object) -> None:
    """Object if entropy is kept. `RandomState(0)` asks for some too, but discards it at once."""
    held, stepper, stepping = [bits, object()], caller.f_trace, caller.f_trace_opcodes

    def look(frame: FrameType, event: str, argument: object) -> Hook | None:
        frame.f_trace, frame.f_trace_opcodes = stepper, stepping
        for observer in chain if sys.getrefcount(held[0]) > sys.getrefcount(held[1]) else ():
            observer._object(_UNSEEDED)
        return stepper and stepper(frame, event, argument)

    caller.f_trace, caller.f_trace_opcodes = look, True


def _is_special(frame: FrameType, chain: tuple[Observer, ...]) -> bool:
    """Whether code that has been seen must be looked at again, as its arguments matter."""
    code = frame.f_code
    return reflects(code) or code.co_qualname == _SEED or bool(chain[-1].reports)


def _route_recorder(routes: list[dict[int, None]]) -> Hook:
    innermost = routes[-1]

    def step(frame: FrameType, event: str, _: object) -> Hook | None:
        if frame.f_lasti not in innermost and event == "opcode":
            for route in routes:
                route[frame.f_lasti] = None
        return step

    return step


def _with_hooks(
    on_start: Hook | None, on_call: Hook | None, function: Callable[[], Result]
) -> Result:
    """Call a function with other hooks. Each is restored in its own `finally`, against Ctrl-C."""
    tracer = sys.gettrace()
    profiler: Any = sys.getprofile()
    restorable = profiler is None or callable(profiler)
    try:
        try:
            sys.settrace(on_start)
            sys.setprofile(on_call)
            return function()
        finally:
            sys.setprofile(None)  # first, since Ctrl-C inside that hook cancels the call it reports
    finally:
        try:
            sys.settrace(tracer)
        finally:
            if restorable:
                sys.setprofile(profiler)
            else:
                profiler.enable()  # cProfile's, before Python 3.12


def unobserved(function: Callable[..., Result], /, *args: object, **options: object) -> Result:
    """Call a function that runs none of the user's code, without the cost of the hooks."""
    if not observers():
        return function(*args, **options)
    return _with_hooks(None, None, lambda: function(*args, **options))


def without_collecting(function: Callable[[], Result]) -> Result:
    """Call a function with the cycle collector paused.

    A trace keeps all that it makes, and a finaliser would look like part of an observed run.
    """
    if not gc.isenabled():  # another thread may have paused it, and may end first
        return function()
    try:
        _pausing.append(None)
        gc.disable()
        return function()
    finally:
        try:
            gc.enable()
        finally:
            del _pausing[-1:]


def _resume_collecting() -> None:
    if _pausing:  # the thread that paused it does not go on in a forked child
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_collecting)
