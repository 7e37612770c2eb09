"""Tracing a call, and deciding whether the program can stand for the function from then on."""

from __future__ import annotations

import functools
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays.foreign import Unfollowed
from ..core.node import Node, data_of
from ..transforms.checkpointing import leaves_and_nodes
from .agreement import agree, rounding_slack
from .arguments import Arguments
from .entropy import entropy_requests
from .entry import Entry, Stale, entry_for, no_entry
from .gathers import gatherable
from .handlers import Handlers, strictness
from .places import Place, Probe, Slot
from .program import Program
from .randomness import GeneratorState, without_draws
from .trace import TooLarge, Trace
from .traced import RESULT, Traced
from .watch import Watch

# With these, code can tell a node from a number, or one call from the next, and no hook sees it.
_UNSEEN = {"type", "hasattr", "__class__", "is True", "now"}
_BROAD_ERRORS = (AttributeError, TypeError, Exception, BaseException)
CLOCKS = (time.time, time.time_ns, time.perf_counter, time.perf_counter_ns, time.monotonic)
_NUMERICAL_ERRORS = {"FloatingPointError", "RuntimeWarning"}
_LRU_CACHE = type(functools.cache(int))


class Unfit(Exception):
    """No program can stand for `f`. It says why; what the trace did has been undone."""


class Failed(Unfit):
    """An operation failed on this call's numbers, and `f` may handle that. Other calls may do."""


class Kept(NamedTuple):
    """A program, with the way into it and the places that it relies on."""

    entry: Entry
    program: Program
    places: list[Place]


class Vetted(NamedTuple):
    """The outcome of a trace. `unsettled` says why the next call may not do the same."""

    kept: Kept
    result: object
    unsettled: str | None


class Vetting:
    """The tracing of one call. `compile` makes the compiled pullback of a program."""

    def __init__(
        self,
        f: Callable[..., object],
        arguments: Arguments,
        check: bool,
        compile: Callable[..., Callable[..., object]],
        watch: Watch | None = None,
    ) -> None:
        self.f, self.arguments, self.check, self.compile = f, arguments, check, compile
        self.watch = watch or Watch(f, arguments.settings)
        self.misled = False  # whether `f` was given a Gatherable, or took a node for a number

    def outcome(self) -> Vetted:
        """Trace, and check the program. Raises Unfit if `f` must run uncompiled instead."""
        try:
            try:
                return self._attempt(disguised=True)
            except Exception as error:
                if not self.misled or isinstance(error, (Failed, _Differs)):
                    raise
            self.watch.undo()  # `f` may then have used it in a way that only plain numbers allow
            return self._attempt(disguised=False)
        except Unfit:
            self.watch.undo()
            raise

    def _attempt(self, disguised: bool) -> Vetted:
        watch, arguments = self.watch, self.arguments
        with entropy_requests() as requests:
            traced = without_draws(lambda: self._trace(disguised), watch.variables, watch.undo)
        changed = watch.changed()
        _refuse_stored_nodes(changed, traced.start)
        after = Watch(self.f, arguments.settings)  # `f` may have imported or cached something
        changed += [
            x for key, x in after.places.items() if not x.polled and key not in watch.places
        ]
        unsettled = _unsettled(changed, requests)
        program = Program(traced, self.compile)
        numbers = program.numbers(arguments.inputs)
        results = None if unsettled else program.code.run(numbers)
        checked = results is not None
        if results is None:  # it may round differently from the trace, and so fail its own guard
            results = traced.numbers()
        elif not _explained(results, traced):
            raise Unfit(
                "its program gave other numbers than its trace did. Unless a primitive of yours "
                "differs between calls, that is a fault of autograd_lite's: please report it"
            )
        if not unsettled and (
            self.check or not disguised or traced.trace.doubtful or _is_doubtful(watch)
        ):
            watch.undo(everything=not self.check)
            _compare_with_plain_run(self.f, arguments, traced, self.check)
        places = [x for x in after.places.values() if x.consulted and x.polled]
        if watch.names & _NUMERICAL_ERRORS and not watch.names & {"errstate", "simplefilter"}:
            places.append(Probe("np.errstate", strictness))  # its handler relies on the caller's
        retried = (Exception,) if watch.catches else (Stale,)
        entry = entry_for(program, arguments, places, retried) if checked else no_entry
        result = program.deliver(results, arguments.inputs, numbers)
        return Vetted(Kept(entry, program, places), result, unsettled)

    def _trace(self, disguised: bool) -> Traced:
        traced = self.run(disguised, any(isinstance(x, Node) for x in self.arguments.inputs))
        if traced.trace.skipped_masks and traced.captured:
            self.watch.undo()
            traced = self.run(disguised, True)
        return traced

    def run(self, disguised: bool, will_be_differentiated: bool, linked: bool = True) -> Traced:
        """Trace once. Raises Unfit if the trace cannot stand for other calls."""
        watch = self.watch
        trace = Trace(will_be_differentiated, Handlers(watch.catches, watch.names), disguised)
        indices = disguised and any(map(_may_index, self.arguments.inputs))
        try:
            with gatherable(watch.places.values() if indices else ()) as any_arrays:
                self.misled |= any_arrays
                traced = Traced(self.f, self.arguments, trace, linked)
        except (TooLarge, Unfollowed):
            self.misled = trace.misled = False
        finally:
            self.misled |= trace.misled
            for x in watch.reached.values() if trace.hashed else ():
                if type(x) is _LRU_CACHE:  # it may hold traced numbers now
                    x.cache_clear()
        if trace.unfit:
            raise Unfit(trace.unfit)
        if trace.failed_at:
            raise Failed(
                f"the operation at {trace.failed_at} keeps failing. Test its operands first"
            )
        return traced


class _Differs(RuntimeError):
    """What `check=True` raises."""


def _may_index(x: object) -> bool:
    return type(x) is int or (type(x) is np.ndarray and x.dtype.kind in "iu")


def _refuse_stored_nodes(changed: list[Place], start: int) -> None:
    for place in changed:
        if _holds_new_node(place.content(), start):
            raise Unfit(
                f"it stores a traced number in {place.name!r}, which a program would not do "
                "again. Return that number, and store it outside"
            )


def _holds_new_node(x: object, start: int, depth: int = 4) -> bool:
    if isinstance(x, Node):
        return x._serial > start
    if isinstance(x, np.ndarray):
        parts = list(x.flat) if x.dtype == object else []
    elif isinstance(x, (list, tuple, set, deque)):
        parts = list(x)
    elif isinstance(x, dict):
        parts = [*x, *x.values()]
    else:
        parts = list(getattr(x, "__dict__", {}).values())
    return depth > 0 and any(_holds_new_node(part, start, depth - 1) for part in parts)


def _unsettled(changed: list[Place], requests: list[str]) -> str | None:
    remedy = "Draw outside, and pass the numbers as an argument"
    if requests:
        return f"it makes a random generator with no seed at {requests[0]}. {remedy}"
    for place in changed:
        if isinstance(place, GeneratorState) and place.consulted:
            return f"it draws random numbers from {place.name!r}. {remedy}"
        if place.consulted and not _is_remade(place):
            return f"it both reads and changes {place.name!r}. Pass that in, and return it"
    return None


def _is_remade(place: Place) -> bool:
    """Whether `f` only replaced an array by an equal one."""
    old, new = getattr(place, "old", None), place.content()
    arrays = isinstance(place, Slot) and type(old) is type(new) is np.ndarray
    return arrays and np.array_equal(old, new)  # type: ignore[arg-type]


def _explained(found: list[object], traced: Traced) -> bool:
    """Whether rounding explains how `found` differs from the first of the trace's results."""
    results = traced.results[: len(found)]
    expected = [data_of(x) for x in results]
    return agree(found, expected) or agree(found, expected, rounding_slack(traced.graph, results))


def _is_doubtful(watch: Watch) -> bool:
    names = watch.names
    return bool(
        names & _UNSEEN
        or (
            watch.catches
            and any(x.__name__ in names or id(x) in watch.reached for x in _BROAD_ERRORS)
        )
        or ("isinstance" in names and names & {"Value", "Tensor"})
        or any(id(x) in watch.reached for x in CLOCKS)
    )


def _compare_with_plain_run(
    f: Callable[..., object], arguments: Arguments, traced: Traced, check: bool
) -> None:
    args, options = arguments.copied()
    try:
        leaves, structure, _ = leaves_and_nodes(f(*args, **options))
    except Exception:  # it may call `.tanh()`, which only nodes have, so this proves nothing
        return
    if structure == traced.structure:
        pairs = list(zip(map(data_of, leaves), traced.leaves, strict=True))
        found = [x for x, leaf in pairs if leaf is RESULT]
        for i, wrapper in traced.wrappers.items():
            found[i] = wrapper.unwrap(found[i])
        numeric = all(np.asarray(x).dtype.kind in "fiub" for x in found)
        constants = all(leaf is RESULT or np.array_equal(x, leaf) or x != x for x, leaf in pairs)
        if numeric and constants and _explained(found, traced):
            return
    cause = (
        "it gives other results on plain numbers than when it is traced. Look for a test of an "
        "argument's type, or for something that differs between calls"
    )
    if check:
        raise _Differs(f"{getattr(f, '__name__', 'The function')} cannot be compiled: {cause}.")
    raise Unfit(cause)
