"""One attempt to compile a call: run `f` on plain numbers, trace it, and compare the two."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.support.float_errors import ERROR_STATE, noticed_errors, warning_action
from ..core.support.modes import isolated
from ..core.support.operands import FOREIGN, holds_nodes
from ..core.support.reading import latest
from ..core.value import Value
from ..tracing.arguments import Arguments
from ..tracing.context import transforming
from ..tracing.purity.guards import Guard
from ..tracing.purity.observer import MAX_BYTES, Observer, Route
from ..tracing.purity.snapshot import Snapshot
from ..tracing.retracing import with_fewer_guards
from ..tracing.trace import Differs, Failed, Trace, Untraceable, on_proxies, trace_again
from ..tracing.trees import flatten, unflatten
from .entry import Entry, entry_for
from .program import CompiledTrace


class CachedProgram(NamedTuple):
    """A compiled program, with its entry function and the guards that it relies on."""

    entry: Entry
    program: CompiledTrace
    guards: list[Guard]


def run_uncompiled(
    f: Callable[..., object], args: tuple[object, ...], options: dict[str, object], on_nodes: bool
) -> object:
    """Call `f` itself. The arrays that it creates accept nodes, as they do in a trace."""
    with transforming():
        result = on_proxies(f, args, options) if on_nodes else f(*args, **options)
        leaves, structure = flatten(result)
        now = [x if FOREIGN[type(x)] else latest(x) for x in leaves]
    return result if all(map(operator.is_, now, leaves)) else unflatten(structure, now)


class Attempt:
    """Runs one call and tries to compile it.

    `result` is the call's result. `cached` is the program, or is None if there is an `impurity` or
    a `failure`. `compile` is used to compile the program's pullback. `was_impure` says that the
    previous run with this signature had a side effect.
    """

    def __init__(
        self,
        f: Callable[..., object],
        arguments: Arguments,
        compile: Callable[..., Callable[..., object]],
        needs_nodes: bool,
        was_impure: bool,
    ) -> None:
        self.f, self.arguments, self.needs_nodes = f, arguments, needs_nodes
        self.cached: CachedProgram | None = None
        self.failure: Untraceable | None = None
        self.observer = Observer([f, *arguments.settings])
        given = Snapshot([arguments.args, arguments.options], MAX_BYTES)
        self.result = self._run_plainly()
        self.impurity = self.observer.impurity()
        if not self.impurity and given.changed():
            self.impurity = "it changes one of its arguments. Return a changed copy instead"
        if not self.impurity:
            try:
                self._compile(self._trace(), compile, was_impure)
            except Untraceable as failure:
                self.failure = failure
                if self.observer.snapshot.changed():  # the trace left a node behind; overwrite it
                    self._call()

    def _call(self) -> object:
        def observed(*args: object, **options: object) -> object:
            return self.observer.run(lambda: self.f(*args, **options), self.route)

        self.route: Route = {}
        return run_uncompiled(
            observed, self.arguments.args, self.arguments.options, self.needs_nodes
        )

    def _run_plainly(self) -> object:
        try:
            return self._call()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            is_node_method = hasattr(Value, getattr(error, "name", None) or "?")
            if self.needs_nodes or not self.arguments.inputs:
                raise
            if not is_node_method and (self.observer.reports or self.observer.impurity()):
                raise
            self.needs_nodes = True
            try:
                return self._call()
            except Exception as on_nodes:
                raise (on_nodes if is_node_method else error) from None

    def _trace(self) -> Trace:
        # A cached property's code ran, but will not run in the trace. Observe a run without it.
        if self.observer.snapshot.filled_a_property():
            self._call()
        gives_nodes = any(map(holds_nodes, flatten(self.result)[0]))
        trace = trace_again(self.f, self.arguments, self.observer, self.route, gives_nodes)
        trace = with_fewer_guards(self.f, self.arguments, trace, self.route, self.observer)
        if not trace.matches(self.result):
            raise Differs(
                "it gives different results on plain numbers and when it is traced. Look for a "
                "test of an argument's type, or for something that differs between calls"
            )
        return trace

    def _compile(self, trace: Trace, compile: Callable[..., Any], was_impure: bool) -> None:
        arguments, snapshot = self.arguments, self.observer.snapshot
        program = CompiledTrace(trace, arguments, self.observer, compile)
        numbers = program.numbers(arguments.inputs)
        if (results := program.code.run(numbers)) is None:
            raise Failed("rounding errors keep sending its program down a different branch")
        if not trace.explains(results):
            raise Untraceable(
                "its program gave different numbers from its trace. Unless one of your primitives "
                "differs between calls, this is a bug in autograd_lite. Please report it"
            )
        # After `np.random.seed(0)`, a second run leaves the generator as it found it.
        reseeds = snapshot.generators if was_impure and "seed" in snapshot.users_words else []
        guards = [*snapshot.lasting_guards(), *reseeds, _errors_guard(trace.tracer.watches_errors)]
        uncompiled = functools.partial(isolated, run_uncompiled, self.f, on_nodes=self.needs_nodes)
        entry = entry_for(program, arguments, guards, snapshot.seen, uncompiled)
        self.cached = CachedProgram(entry, program, guards)
        self.result = program.deliver(results, arguments.inputs, numbers)


def _errors_guard(by_warnings: bool) -> Guard:
    """A guard that floating-point errors are still handled as they were during the trace."""

    def noticed() -> set[str]:
        return noticed_errors(by_warnings and warning_action() == "error")

    same = "{0}(None) is {1}" + " and {4}.filters == {5}" * by_warnings
    objects = (
        ERROR_STATE.get,
        ERROR_STATE.get(None),
        noticed,
        noticed(),
        warnings,
        [*warnings.filters],
    )
    return Guard("np.errstate", f"({same} or {{2}}() == {{3}})", objects)
