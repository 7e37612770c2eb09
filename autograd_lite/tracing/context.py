"""The block in which a transform runs the user's function."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable
from typing import Any

from ..core.node import Node, tick
from ..core.support.callers import set_class
from ..core.support.messages import in_library, refused_by_scipy, swallowed, warn
from ..core.support.modes import MODE, Mode, current
from ..core.support.operands import holds_nodes
from ..core.support.reading import REAL, Leaf, latest
from . import proxies
from .proxies import Discrete
from .spent import Spent, SpentKey


class transforming:
    """Implements the core's Transform protocol.

    With `differentiating`, the block records a graph even under no_grad.
    """

    array_class: type = proxies.ArrayProxy
    short_classes: dict[tuple[str, type, type], type] = proxies.ShortClasses()
    scalar_class, promoted = staticmethod(proxies.class_of_result), staticmethod(proxies.promoted)
    python_number = staticmethod(proxies.python_number)
    size_limit = math.inf
    passed_for_plain = False
    refused = False  # whether it ended in a refusal: our error for something that loses a gradient
    caught: str | None = None  # describes a refusal that the user's code caught
    matched_a_key = False  # whether a number that varies was found in a dict, a set or a cache
    # For each stored number that one equalled, as in a cache: whether this run stored it.
    matched_stored: frozenset[bool] = frozenset()

    def __init__(self, differentiating: bool = False) -> None:
        self.differentiating = differentiating

    def __enter__(self) -> transforming:
        old, now = current(), tick()
        self.outer: transforming | None = old.transform  # type: ignore[assignment]
        self.began = self.oldest_memory = self.start = now
        self.since: int = now if self.outer is None else self.outer.since
        self.refusals: list[Exception] = []
        self.releases: list[Callable[[], None]] = []
        self.scalars: list[Any] = []
        if self.outer is None:
            self.keys: dict[int, Node] = {}  # the proxies that were hashed, by id
            self.items: list[Node] = []  # those that `.item()` gave, and then all the others
            self.notes: set[object] = set()
        else:
            self.keys, self.items, self.notes = self.outer.keys, self.outer.items, self.outer.notes
        recording = self.differentiating or old.recording
        differentiating = self.differentiating or old.differentiating
        self.token = MODE.set(
            Mode(recording, old.checking, differentiating, old.trace, old.scope, self)
        )
        return self

    def __exit__(self, error_type: type | None, error: BaseException | None, *_: object) -> None:
        MODE.reset(self.token)
        if self.scalars:
            self.unmask()
        if (outer := self.outer) is not None:
            outer.oldest_memory = min(outer.oldest_memory, self.oldest_memory)
            outer.size_limit = min(outer.size_limit, self.size_limit)
            outer.releases += self.releases
            outer.passed_for_plain |= self.passed_for_plain
            outer.matched_stored |= frozenset() if self.differentiating else self.matched_stored
            outer.matched_a_key |= self.matched_a_key and not self.differentiating
        if error is not None or self.refusals or self.caught:
            self._explain(error)

    def unmask(self) -> None:
        """Turn the scalar proxies into ordinary nodes, which the backward pass hashes faster."""
        for node in self.scalars:
            set_class(node, Spent if type(node._numbers) is float else Discrete)
        for node in self.keys.values():
            if type(node) is Spent:
                set_class(node, SpentKey)
        if self.items:  # the user may have kept anything that was computed from them
            self.items += self.scalars
        self.scalars.clear()

    def item(self, node: Node) -> Any:
        """The proxy that `.item()` returns, or None if it should return a plain number.

        It should if the node has no gradient to keep, or would be a node in a plain run too.
        """
        node, mode = latest(node), current()
        constant = node.op is None and node._leaf in (Leaf.CONSTANT, Leaf.UNRECORDED)
        if mode.trace is None and (constant or not mode.recording):
            return None
        if node._role & REAL and not (mode.differentiating and node._serial > self.since):
            return None
        self.items.append(number := proxies.python_number(node))
        self.scalars.append(number)
        return number

    def _explain(self, error: BaseException | None) -> None:
        """Report refusals that the user's code caught, or that NumPy or SciPy hid."""
        refusals, self.refusals = self.refusals, []  # their tracebacks hold every frame of the run
        self.refused = error in refusals
        if self.outer is not None and error is not None:  # it may yet be caught further out
            self.outer.refusals += refusals
        if message := swallowed(refusals):
            if (trace := current().trace) is not None:
                trace.give_up(message[0].lower() + message[1:].rstrip("."))
            elif self.differentiating or current().differentiating:
                self.caught = message  # the outermost derivative compares itself with a plain run
            elif error is None:  # the nodes are the user's own, and would be refused anywhere
                warn(message)
        if self.outer is not None and current().differentiating:
            self.outer.caught = self.outer.caught or self.caught
        if error is not None and (clearer := _hidden_refusal(error, refusals)):
            self.refused = True
            raise clearer from None


def _hidden_refusal(error: BaseException, refusals: list[Exception]) -> Exception | None:
    """A clearer error, if a library replaced our refusal by its own or failed on a Value."""
    if error in refusals or not isinstance(error, Exception):
        return None
    if refusals and type(error) is SystemError:  # some of SciPy's C code goes on past an error
        return refusals[0]
    if error.__cause__ in refusals and "with a sequence" in str(error):
        return error.__cause__  # type: ignore[return-value]
    calls = [*traceback.walk_tb(error.__traceback__)]
    inside = [str(frame.f_globals.get("__name__")).startswith("scipy.") for frame, _ in calls]
    if True not in inside:
        return None
    if refusals and str(refusals[-1]).startswith("SciPy's"):
        return refusals[-1]
    first = inside.index(True)
    (caller, line), frames = calls[first - 1], [frame for frame, _ in calls[first:]]
    failed_inside = isinstance(error, TypeError) and all(map(in_library, frames))
    if failed_inside and not in_library(caller) and holds_nodes([*frames[0].f_locals.values()]):
        return refused_by_scipy(frames, f"{caller.f_code.co_filename}:{line}")
    return None


class Wrapper:
    """A result, such as a sparse matrix, that holds a node in a trace and numbers afterwards."""

    node: Node
    wrap: Callable[..., object]
    unwrap: Callable[..., object]  # extracts those numbers from an uncompiled run's result
