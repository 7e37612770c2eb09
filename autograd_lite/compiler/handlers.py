"""Operations whose failure the user's code would notice: under `try`, `errstate` or a filter."""

from __future__ import annotations

import dis
import sys
import warnings
from collections.abc import Collection
from functools import lru_cache
from types import CodeType, FrameType

import numpy as np

from ..core.node import Node
from ..core.replay import is_built_in
from .origins import Origin, of_file
from .stand_ins import StandIn

_SETTERS = {"errstate", "seterr", "simplefilter", "filterwarnings"}
_RAISE_IN_PYTHON = {"divide", "power", "floor_divide", "remainder"}
_CHECK_THEIR_MATRIX = {"cholesky", "inv", "solve"}


class Handlers:
    """Says which operations of a trace must be guarded. `names` are those in the user's code."""

    def __init__(self, catches: bool, names: Collection[object]) -> None:
        self.catches = catches
        self._outside = _error_settings()
        sets = "raise" in names or ("error" in names and not _SETTERS.isdisjoint(names))
        self._may_be_strict = sets or (catches and _is_strict(self._outside))
        self.watch_scalars = catches or self._may_be_strict or "catch_warnings" in names
        self._records, self._filters = "catch_warnings" in names, id(warnings.filters)
        self._root = id(sys._getframe(1))

    def must_run(self, node: Node) -> bool:
        """Whether an operation may raise in the program too, and so must run even if unused."""
        call = node._call
        if call is None or call.primitive.query:
            return False
        name = call.primitive.name
        if name in _CHECK_THEIR_MATRIX:
            return True
        gathers = name == "index" and any(isinstance(x, Node) for x in call.operands[1:])
        return self.catches and (gathers or not is_built_in(call.primitive))

    def must_be_finite(self, node: Node) -> bool:
        """Whether an uncompiled run could raise where this float operation gives inf or NaN."""
        if not node.shape and not (self.watch_scalars and isinstance(node, StandIn)):
            return False  # a Value that is a node in any run never raises
        if node._call and (node._call.primitive.algebra == "moves" or node._call.primitive.selects):
            return False
        settings = _error_settings()
        if self._records and id(warnings.filters) != self._filters and "always" in settings:
            return True  # `catch_warnings(record=True)` lets the code look at its warnings
        if _is_strict(settings):
            # Settings made outside `f` do not change its result, unless it catches what they raise.
            return settings != self._outside or (self.catches and self._in_block())
        if node.shape:
            # With a scalar operand it may have run under the errstate that Values use.
            risky = self._may_be_strict and any(not np.ndim(x) for x in node._operands)
        else:
            python = getattr(node, "plain", None) is float and node.op in _RAISE_IN_PYTHON
            risky = self._may_be_strict or (self.catches and python)
        return risky and self._in_block()

    def _in_block(self) -> bool:
        """Whether a `try` or a `with` is open between here and the compiled function."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and id(frame) != self._root:
            code = frame.f_code
            if of_file(code.co_filename) is not Origin.ENGINE and _covers(code, frame.f_lasti):
                return True
            frame = frame.f_back
        return False


def _error_settings() -> list[str]:
    """What NumPy does about each kind of error. For a warning, what Python then does with it."""
    actions = (x[0] for x in warnings.filters if issubclass(RuntimeWarning, x[2]))
    action = next(actions, "default")
    return [action if x == "warn" else str(x) for x in np.geterr().values()]


def _is_strict(settings: list[str]) -> bool:
    return "raise" in settings or "call" in settings or "error" in settings


def strictness() -> bool:
    """Whether NumPy's floating-point errors would now be raised."""
    return _is_strict(_error_settings())


@lru_cache(maxsize=4096)
def _covers(code: CodeType, offset: int) -> bool:
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= offset < entry.end for entry in entries)
