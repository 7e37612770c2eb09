"""What the current thread is doing: recording, checking for NaN, tracing, naming a scope."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from types import FrameType
from typing import Any

import numpy as np

LIBRARY_FOLDERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(np.__file__) + os.sep,
)


@dataclass
class Trace:
    """What `compile` learns while it runs a function, beyond the graph of the result."""

    will_be_differentiated: bool = False
    guards: list[Any] = field(default_factory=list)
    refusal: Exception | None = None
    skipped_masks: bool = False  # a gradient inside assumed that it would not be differentiated


class Mode:
    """One thread's settings. A change makes a new Mode, so leaving a block restores the old."""

    __slots__ = ("checking", "differentiating", "ordinary", "recording", "scope", "short", "trace")

    def __init__(
        self,
        recording: bool = True,
        checking: bool = False,
        differentiating: bool = False,
        trace: Trace | None = None,
        scope: tuple[str, ...] = (),
    ) -> None:
        self.recording = recording  # False under no_grad
        self.checking = checking  # True under detect_nan
        self.differentiating = differentiating  # True inside the f of grad(f) and its kin
        self.trace = trace  # set while compile traces
        self.scope = scope
        self.ordinary = recording and not checking
        self.short = not checking and (recording or trace is None)  # Value's short path will do


_SETTINGS = ("recording", "checking", "differentiating", "trace", "scope")
MODE = ContextVar("autograd_lite_mode", default=Mode())  # noqa: B039 (a Mode is never mutated)
current = MODE.get


@contextmanager
def changed(**settings: Any) -> Iterator[None]:
    """Run a block with some of this thread's settings replaced."""
    kept = {name: getattr(current(), name) for name in _SETTINGS}
    token = MODE.set(Mode(**kept | settings))
    try:
        yield
    finally:
        MODE.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without recording a graph, in this thread. Also works as a decorator.

    >>> with ag.no_grad():
    ...     y = ag.Value(2.0) * 3
    >>> y.data, y.parents
    (6.0, ())
    """
    with changed(recording=False):
        yield


@contextmanager
def detect_nan() -> Iterator[None]:
    """Raise FloatingPointError at the first NaN, forward or backward, naming its operation.

    >>> with ag.detect_nan():
    ...     ag.Value(-1.0).log()
    Traceback (most recent call last):
    FloatingPointError: log gave NaN in the forward pass at ...
    """
    with changed(checking=True):
        yield


class scope:
    """Group the nodes made inside the block under a name, for pictures. Scopes nest.

    >>> with ag.scope("layer 1"), ag.scope("neuron 3"):
    ...     y = ag.Value(2.0) * 3
    >>> y.scope
    ('layer 1', 'neuron 3')
    """

    # A class, because a scalar network enters one per neuron and a generator costs 3 times more.
    __slots__ = ("_name", "_token")

    def __init__(self, name: str) -> None:
        self._name = str(name)

    def __enter__(self) -> None:
        old = current()
        enter = _inside if old.trace is None else _inside.__wrapped__  # or it would keep the trace
        self._token = MODE.set(enter(old, self._name))

    def __exit__(self, *exception: object) -> None:
        MODE.reset(self._token)


@lru_cache(maxsize=1024)
def _inside(old: Mode, name: str) -> Mode:
    return Mode(old.recording, old.checking, old.differentiating, old.trace, (*old.scope, name))


def user_line(frame: FrameType | None = None) -> str:
    """The innermost running line outside this library and NumPy, as 'file:line'."""
    frame = frame or sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(LIBRARY_FOLDERS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def refusal_while_tracing(what: str, remedy: str) -> RuntimeError:
    """The error for something that a compiled program could not repeat at each call."""
    return RuntimeError(
        f"{what} at {user_line()} cannot be compiled: it would happen once, at the trace, "
        f"and not at each call. {remedy}"
    )
