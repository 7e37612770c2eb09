"""What is learnt while a function runs on proxies, beyond the graph of its result."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.backward import all_finite
from ..core.detours.replay import is_built_in
from ..core.node import Call, Node, tick
from ..core.primitive import Primitive
from ..core.support.float_errors import ERROR_STATE, noticed_errors, quietly, warning_action
from ..core.support.messages import user_line
from ..core.support.modes import current
from ..core.support.reading import REAL, data_of, latest
from .proxies import plain_type
from .purity.observer import Observer, Stopped
from .simplify import release_numbers, without_numbers
from .tape import Stale, guard_node

MAX_OPERATIONS = 4_000_000
MAX_BYTES = 2 * 2**30  # in the arrays that a trace keeps

_RAISE_IN_PYTHON = {"divide", "power", "floor_divide", "remainder"}
_CAN_OVERFLOW = {"add", "subtract", "multiply", "power", "floor_divide", "remainder"}
_UNDERFLOW = {"exp", "multiply", "divide", "power", "square"}
_CAN_FAIL = {"cholesky", "inv", "solve", "scan"}  # a scan has guards of its own
_READ = "Compute with the node itself, or use ag.stop_gradient(x) to hold it constant"
_REMEDIES = {
    ".item()": _READ,
    "Reading .data": _READ,
    "Copying a parameter": _READ,
    "Assigning .data": "Update parameters outside",
    "Reading .grad": "Use ag.grad inside, or read it outside",
    "backward()": "Call it on the result, or use ag.grad inside",
    "Writing into a captured Tensor": "Write into a copy, and return that",
    "Computing with a sparse Jacobian": "Return the matrix, and compute with it outside",
}


def _can_fail(call: Call) -> bool:
    primitive = call.primitive
    gathers = primitive.name == "index" and len(call.operands) > 1
    return not primitive.query and (
        gathers or primitive.name in _CAN_FAIL or not is_built_in(primitive)
    )


class Tracer:
    """Implements the core's Tracer protocol. It adds a guard wherever Python reads a number.

    With an `observer`, the function has already run, so the trace ends at the first thing that a
    tape cannot repeat. Without one this is the only run, and it goes on.
    """

    def __init__(
        self, observer: Observer | None = None, will_be_differentiated: bool = False
    ) -> None:
        self.observer, self.will_be_differentiated = observer, will_be_differentiated
        self.began = tick() if observer else 0  # a lone run may fill an array from outside
        self.skipped_masks = False
        self.guards: list[Any] = []
        self.unfit: str | None = None  # why no tape can replace the function
        self.failed_at: str | None = None  # the line of an operation that failed on these numbers
        self.single = False  # whether a scalar stood for a float32
        self._must_run: list[Node] = []  # since they can raise
        self._must_be_finite: list[Node] = []
        self._comparisons: list[Node] = []
        self._operations = self._bytes = 0
        self._arrays: set[int] = set()
        self._catches = self.watches_errors = self._watching = False
        self._filters = warnings.filters
        self._noticed: tuple[object, set[str]] = None, set()
        if observer is not None:
            self.watch_errors(observer)

    def watch_errors(self, observer: Observer) -> None:
        """Guard the operations whose floating-point errors the function could act on or raise."""
        self._catches = observer.catches
        self.watches_errors = observer.catches or observer.sets_errors
        self._watching = bool(self.watches_errors or noticed_errors(False))

    def run(self, primitive: Primitive, inputs: Sequence[object], params: dict[str, object]) -> Any:
        try:
            return primitive.forward(*inputs, **params)
        except Exception as error:
            by_shape = type(error) in (ValueError, TypeError)  # so it will fail at every call
            unrolls = primitive.name == "scan" and type(error) is Stale
            if not (unrolls or (by_shape and is_built_in(primitive))):
                self.failed_at = self.failed_at or user_line()
            raise

    def made(self, node: Node) -> None:
        self._operations += 1
        if self.observer and (self._operations > MAX_OPERATIONS or self._bytes > MAX_BYTES):
            self.give_up(
                f"its trace passed the limit of {MAX_OPERATIONS:,} operations or "
                f"{MAX_BYTES / 2**30:g} GB of arrays. Write its loop with ag.scan"
            )
            raise Stopped
        call = node._call
        if call is not None and not call.primitive.query:
            self._check_type(node, call.primitive)
        if self._watching and node.op is not None and node.dtype.kind == "f":
            self._check_errors(node)
        if call is None:
            return
        if self.observer and not (self.will_be_differentiated or current().differentiating):
            release_numbers(node, self.began)
        if _can_fail(call):
            self._must_run.append(without_numbers(node))
        for x in (call.out, *call.inputs):
            if type(x) is np.ndarray:
                memory = x.base if type(x.base) is np.ndarray else x
                self._bytes += 0 if id(memory) in self._arrays else memory.nbytes
                self._arrays.add(id(memory))

    def _check_type(self, node: Any, primitive: Primitive) -> None:
        kind: Any = None if node.shape else plain_type(node)
        self.single |= kind is np.float32
        narrow = kind is not np.int64 and kind is not None and issubclass(kind, np.integer)
        if narrow and primitive.structure == "elementwise":  # NumPy's would wrap around
            limits = np.iinfo(kind)
            inside = (node >= limits.min) & (node <= min(limits.max, 2**63 - 1))
            if not inside:
                self.give_up(f"a {limits.dtype} overflows at {user_line()}. Convert it to int")
        if kind in (int, np.int64) and primitive.name in _CAN_OVERFLOW:
            # Past 64 bits Python's integers grow and NumPy's wrap, and a program does neither.
            in_floats = quietly(primitive, *[x * 1.0 for x in node._operands])
            if not abs(in_floats) < 2.0**62:
                self.give_up(f"an integer passes 64 bits at {user_line()}. Convert it to float")
        is_integer = kind is not None and issubclass(kind, (int, np.integer))
        if is_integer and primitive.name == "power":  # a negative one gives a float, or raises
            bool(node._operands[1] >= 0)

    def _noticed_errors(self) -> set[str]:
        state = ERROR_STATE.get(None), [*warnings.filters], warnings.filters is self._filters
        if state != self._noticed[0]:
            action, outside = warning_action(), state[2]  # inside, `record=True` may be set
            by_warnings = self.watches_errors and (
                action == "error" if outside else action != "ignore"
            )
            self._noticed = state, noticed_errors(by_warnings)
        return self._noticed[1]

    def notices_errors(self) -> bool:
        return self._watching and bool(self._noticed_errors())

    def _check_errors(self, node: Any) -> None:
        """Guard against a floating-point error that the function could notice, and so must see."""
        call = node._call
        if call is not None and (call.primitive.algebra == "moves" or call.primitive.selects):
            return
        in_python = self._catches and node.op in _RAISE_IN_PYTHON and plain_type(node) is float
        noticed = () if node._role & REAL and not node.shape else self._noticed_errors()
        if not (in_python or noticed):
            return
        self._watching = False
        if "under" in noticed and node.op in _UNDERFLOW:
            self._guard_value(abs(node) < np.finfo(node.dtype).tiny)
        if np.isfinite(node._numbers).all():
            self._must_be_finite.append(node)
        elif all(np.isfinite(data_of(x)).all() for x in node._operands):
            self.failed_at = self.failed_at or user_line()
        else:
            for x in (node, *node._operands):  # a NaN that came in is no error, but a new one is
                if isinstance(x, Node):
                    self._guard_value(np.isfinite(x))  # type: ignore[call-overload]
        self._watching = True

    def finish(self, used: set[Node]) -> bool:
        """Guard the nodes that matter although no result uses them. True if there are any."""
        self._watching, count = False, len(self.guards)
        for node in self._comparisons:  # as in `(x > 0) is True`, which no hook sees
            if node not in used:
                self._guard_value(node)
        calls = {node._call for node in used} if self._must_run else ()
        for node in self._must_run:
            if node._call not in calls:
                self._guard_value((node == node) | (node != node))  # type: ignore[operator]
        all_finite(self._must_be_finite)  # type: ignore[arg-type]
        return len(self.guards) > count

    def _guard_value(self, node: Any) -> None:
        self.guard(node, node._numbers)

    def guard(self, node: Node, expected: object) -> None:
        self.guards.append(guard_node(node, expected))

    def compared(self, outcome: Node) -> None:
        if self.observer and not self.observer.only_reports(sys._getframe()):
            self._comparisons.append(outcome)

    def show(self, node: Node) -> None:
        if self.observer and not self.observer.only_reports(sys._getframe()):
            self.guard(latest(node), np.copy(data_of(node))[()] if node.shape else node._numbers)

    def refuse(self, what: str) -> None:
        remedy = _REMEDIES.get(what, "Do it outside the compiled function")
        what = what[0].lower() + what[1:]
        self.give_up(f"{what} at {user_line()} cannot be repeated by a program. {remedy}")
        if self.observer:
            raise Stopped

    def give_up(self, reason: str) -> None:
        self.unfit = self.unfit or reason
