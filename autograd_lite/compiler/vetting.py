"""Tracing a call, and deciding whether the program can stand for the function from then on."""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.node import Node, data_of
from ..transforms.checkpointing import leaves_and_nodes
from .agreement import agree, rounding_slack
from .arguments import Arguments
from .entropy import entropy_requests
from .entry import Entry, entry_for, no_entry
from .places import Place
from .program import Program
from .randomness import GeneratorState, without_draws
from .trace import Trace
from .traced import RESULT, Traced
from .watch import Watch

# No hook can see these tell a node from a number, or one call from the next. Only a plain run can.
_UNSEEN_NAMES = {"type", "hasattr", "__class__", "AttributeError", "now"}
_CLOCKS = (time.time, time.time_ns, time.perf_counter, time.perf_counter_ns, time.monotonic)


class Unfit(Exception):
    """No program can stand for this call, and what the trace did is undone. It says why."""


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


def vet(
    f: Callable[..., object],
    arguments: Arguments,
    check: bool,
    compile: Callable[..., Callable[..., object]],
) -> Vetted:
    """Trace one call and check the program. Raises Unfit if `f` must run uncompiled instead."""
    watch, modules = Watch(f, arguments.settings), len(sys.modules)
    try:
        with entropy_requests() as requests:
            traced = without_draws(lambda: _trace(f, arguments, watch), watch.variables, watch.undo)
        changed = watch.changed()
        _refuse_state(traced, changed)
        unsettled = _unsettled(changed, requests)
        program = Program(traced, compile)
        numbers = program.numbers(arguments.inputs)
        results = program.code.run(numbers)
        checked = results is not None
        if results is None:  # it may round differently from the trace, and so fail its own guard
            results = traced.numbers()
        elif not _explained(results, traced):
            raise Unfit(
                "its program gave other numbers than its trace did. Unless a primitive of yours "
                "differs between calls, that is a fault of autograd_lite's: please report it"
            )
        if not unsettled and (check or _is_doubtful(watch)):
            watch.undo(everything=not check)
            _compare_with_plain_run(f, arguments, traced, check)
    except Unfit:
        watch.undo()
        raise
    if len(sys.modules) != modules:  # `f` may have imported a module of the user's
        watch = Watch(f, arguments.settings)
    places = [x for x in watch.places.values() if x.consulted and x.polled]
    kept = Kept(entry_for(program, arguments, places, ()) if checked else no_entry, program, places)
    return Vetted(kept, program.deliver(results, arguments.inputs, numbers), unsettled)


def _trace(f: Callable[..., object], arguments: Arguments, watch: Watch) -> Traced:
    has_nodes = any(isinstance(x, Node) for x in arguments.inputs)
    traced = Traced(f, arguments, Trace(will_be_differentiated=has_nodes))
    if traced.trace.skipped_masks and traced.captured:
        watch.undo()
        traced = Traced(f, arguments, Trace(will_be_differentiated=True))
    return traced


def _refuse_state(traced: Traced, changed: list[Place]) -> None:
    if traced.changed_arguments:
        raise Unfit("it changes a list or dict among its arguments. Return a new one instead")
    for place in changed:
        if _holds_new_node(place.content(), traced.start):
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
        if place.consulted:
            return f"it both reads and changes {place.name!r}. Pass that in, and return it"
    return None


def _explained(found: list[object], traced: Traced) -> bool:
    """Whether rounding explains how `found` differs from the first of the trace's results."""
    results = traced.results[: len(found)]
    expected = [data_of(x) for x in results]
    return agree(found, expected) or agree(found, expected, rounding_slack(traced.graph, results))


def _is_doubtful(watch: Watch) -> bool:
    return bool(watch.names & _UNSEEN_NAMES) or any(id(x) in watch.reached for x in _CLOCKS)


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
        numeric = all(np.asarray(x).dtype.kind in "fiub" for x in found)
        constants = all(leaf is RESULT or np.array_equal(x, leaf) or x != x for x, leaf in pairs)
        if numeric and constants and _explained(found, traced):
            return
    cause = (
        "it gives other results on plain numbers than when it is traced. Look for a test of an "
        "argument's type, or for something that differs between calls"
    )
    if check:
        raise RuntimeError(f"{getattr(f, '__name__', 'The function')} cannot be compiled: {cause}.")
    raise Unfit(cause)
