"""What `compile` learns while it runs a function, beyond the graph of the result."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.aliases import identity
from ..core.messages import user_line
from ..core.modes import current
from ..core.node import Call, Node, data_of, latest, tick
from ..core.primitive import Primitive, new_node
from ..core.replay import is_built_in
from .handlers import Handlers
from .origins import Origin, of_file
from .reads import only_reports
from .stand_ins import Array, StandIn, class_of, class_of_short, number_class, set_class

MAX_OPERATIONS = 4_000_000
MAX_BYTES = 2 * 2**30  # in the arrays that a trace keeps

GUARD = Primitive("guard", lambda x, expected: bool(np.all(x == expected)), query=True)

_READ = "Compute with the node itself, or use ag.stop_gradient(x) to hold it constant."
_REMEDIES = {
    ".item()": _READ,
    "Reading .data": _READ,
    "Assigning .data": "Update parameters outside.",
    "Reading .grad": "Use ag.grad inside, or read it outside.",
    "backward()": "Call it on the result, or use ag.grad inside.",
    "Writing into a captured Tensor": "Write into a copy, and return that.",
}


class TooLarge(BaseException):
    """Ends a trace at once; `except Exception` in the user's code lets it pass."""


class Trace:
    """The core's Tracer. A guard stands where a traced number decided what Python did."""

    def __init__(self, will_be_differentiated: bool, handlers: Handlers, disguised: bool) -> None:
        self.will_be_differentiated, self.handlers = will_be_differentiated, handlers
        self.disguised = disguised  # whether stand-ins may pass type tests as plain numbers
        self.misled = self.hashed = self.skipped_masks = False  # what has happened so far
        self.doubtful = False  # whether a plain run must confirm it
        self.began = tick()
        self.guards: list[Any] = []
        self.must_run: list[Node] = []
        self.columns: dict[int, tuple[object, ...]] = {}  # of the inputs that were frames
        self.refusal: Exception | None = None
        self.unfit: str | None = None  # why no program could stand for `f`
        self.failed_at: str | None = None  # the line of an operation that failed on these numbers
        self._operations = self._bytes = 0
        self._arrays: set[int] = set()
        self._guarding = False
        self._numbers: list[Any] = []  # the scalar stand-ins

    def run(self, primitive: Primitive, inputs: Sequence[object], params: dict[str, object]) -> Any:
        for x in inputs:
            if type(x) is np.ndarray:
                memory = x.base if type(x.base) is np.ndarray else x
                self._bytes += 0 if id(memory) in self._arrays else memory.nbytes
                self._arrays.add(id(memory))
        try:
            return primitive.forward(*inputs, **params)
        except Exception as error:
            by_shape = type(error) in (ValueError, TypeError)  # so it will fail at every call
            if not (by_shape and is_built_in(primitive)):
                self.failed_at = self.failed_at or user_line()
            raise

    def made(self, node: Node) -> None:
        self._operations += 1
        if self._operations > MAX_OPERATIONS or self._bytes > MAX_BYTES:
            self.give_up(
                f"its trace passed the limit of {MAX_OPERATIONS:,} operations or "
                f"{MAX_BYTES / 2**30:g} GB of arrays. Compile one step of its loop instead"
            )
            raise TooLarge
        call = node._call
        if call is None and node._a is not None:  # most nodes, so this way is kept short
            if (kind := class_of_short(node)) is None:
                return
            set_class(node, kind)
            self._numbers.append(node)
            if not self.handlers.watch_scalars:
                return
        elif call is not None and call.primitive is GUARD:
            return
        elif kind := class_of(node):
            self.disguise(node, kind)
        if node.op is not None and node.dtype.kind == "f" and not self._guarding:
            if self.handlers.must_run(node):
                self.must_run.append(node)
            if self.handlers.must_be_finite(node):
                self._guard_against_failure(node)

    def disguise(self, node: Node, kind: type) -> None:
        """Make a node a stand-in."""
        set_class(node, kind)
        if not node.shape and isinstance(node, StandIn):
            self._numbers.append(node)

    def unmask(self) -> None:
        """Make the scalar stand-ins ordinary nodes again, which hash ten times as quickly."""
        for node in self._numbers:
            set_class(node, getattr(node, "honest", type(node)))
        self._numbers.clear()

    def _guard_against_failure(self, node: Any) -> None:
        underflows = node.op == "exp" and np.geterr()["under"] == "raise"
        sound = self.guard_finite(node, float(np.finfo(node.dtype).tiny) if underflows else 0.0)
        if not sound and all(np.isfinite(data_of(x)).all() for x in node._operands):
            self.failed_at = self.failed_at or user_line()

    def guard_finite(self, node: Any, least: float = 0.0) -> bool:
        """Guard which elements are finite, and no less than `least` if given. True if all are."""
        self._guarding = True
        finite = abs(node) < np.inf
        finite = finite & (node >= least) if least else finite
        self._guarding = False
        self.guard(finite, finite._numbers)
        return bool(np.all(finite._numbers))

    def guard(self, node: Node, expected: object) -> None:
        call = Call(GUARD, (node, expected), (node._numbers, expected), {}, True, user_line())
        self.guards.append(new_node(True, call))

    def show(self, node: Node) -> None:
        frame = sys._getframe(1)
        while frame.f_back and of_file(frame.f_code.co_filename) is not Origin.USER:
            frame = frame.f_back
        if not only_reports(frame.f_code, frame.f_lasti):
            self.guard(latest(node), np.copy(data_of(node))[()] if node.shape else node._numbers)

    def hand_back(self, node: Node, sources: Iterable[Node]) -> Node:
        if current().differentiating or not all(isinstance(x, StandIn) for x in sources):
            return node
        node = identity(node)
        self.disguise(node, Array if node.shape else number_class(type(node._numbers)))
        return node

    def refuse(self, what: str) -> None:
        if what == "Computing with a sparse Jacobian":
            return self.give_up(f"it computes with a sparse Jacobian at {user_line()}. Return it")
        error = RuntimeError(
            f"{what} at {user_line()} cannot be compiled: it would happen once, at the trace, and "
            f"not at each call. {_REMEDIES.get(what, 'Do it outside the compiled function.')}"
        )
        if what != "Reading .data":
            self.give_up(f"it caught this error: {str(error).rstrip('.')}")  # if it ends at all
            raise error
        # Raised when the trace ends: if this is for a `_backward`, that error says more.
        self.refusal = self.refusal or error

    def give_up(self, reason: str) -> None:
        self.unfit = self.unfit or reason
