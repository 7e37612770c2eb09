"""What every transform shares: how it runs the user's function, and what it returns."""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable
from types import MethodType
from typing import Any

from ..core.messages import in_library, refused_by_scipy, swallowed, warn
from ..core.modes import MODE, Mode, Transform, current
from ..core.node import Node, tick
from ..core.operands import holds_nodes

Function = Callable[..., Any]


def require_function(f: object, transform: str) -> None:
    """Refuse a node or a number where a transform needs the function that computes it."""
    if not callable(f):
        raise TypeError(
            f"ag.{transform} needs a function, but got {type(f).__name__}. Write "
            f"ag.{transform}(f)(x), or call .backward() on a node that is already computed."
        )


class transforming:
    """The block in which a transform runs the user's function. Its arrays behave as ndarrays do.

    With `differentiating`, the block records even under no_grad.
    """

    def __init__(self, differentiating: bool = False) -> None:
        self.differentiating = differentiating

    def __enter__(self) -> Transform:
        old, now = current(), tick()
        self.outer = old.transform
        self.transform = Transform(now if self.outer is None else self.outer.since, now, now)
        recording = self.differentiating or old.recording
        differentiating = self.differentiating or old.differentiating
        mode = Mode(recording, old.checking, differentiating, old.trace, old.scope, self.transform)
        self.token = MODE.set(mode)
        return self.transform

    def __exit__(self, error_type: type | None, error: BaseException | None, *_: object) -> None:
        MODE.reset(self.token)
        transform, outer = self.transform, self.outer
        if outer is not None:
            outer.oldest_memory = min(outer.oldest_memory, transform.oldest_memory)
            outer.releases += transform.releases
        clearer = error and _hidden_by_scipy(error, transform.refusals)
        if transform.refusals:
            message, first = swallowed(transform.refusals), transform.refusals[0]
            if outer is not None and error_type is not None:  # it may yet be caught further out
                outer.refusals += transform.refusals
            transform.refusals.clear()  # their tracebacks hold every frame of the run
            if message and (trace := current().trace) is not None:
                trace.give_up(message[0].lower() + message[1:].rstrip("."))
            elif message and error_type is None:
                warn(message)
            if error_type is SystemError:  # some of SciPy's C code goes on past an error
                raise first from None
        if clearer:
            raise clearer from None


def _hidden_by_scipy(error: BaseException, refusals: list[Exception]) -> Exception | None:
    """SciPy may put an error of its own in place of ours, or stumble over a Value by itself."""
    calls = [*traceback.walk_tb(error.__traceback__)]
    inside = [str(frame.f_globals.get("__name__")).startswith("scipy.") for frame, _ in calls]
    if error in refusals or True not in inside or not isinstance(error, Exception):
        return None
    if refusals and str(refusals[-1]).startswith("SciPy's"):
        return refusals[-1]
    first = inside.index(True)
    (caller, line), frames = calls[first - 1], [frame for frame, _ in calls[first:]]
    stumbled = isinstance(error, TypeError) and all(map(in_library, frames))
    if stumbled and not in_library(caller) and holds_nodes([*frames[0].f_locals.values()]):
        return refused_by_scipy(frames, f"{caller.f_code.co_filename}:{line}")
    return None


class Wrapper:
    """A result that stands around one node in a trace, and around its numbers at later calls."""

    node: Node
    wrap: Callable[..., object]
    unwrap: Callable[..., object]  # from what an uncompiled run gives, to those numbers


class Transformed(functools.partial[Any]):
    """`work(f, *settings, ...)` as a function: it binds as a method, and pickles if `f` does."""

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name  # a bound method is pickled by its function's name

    def __reduce__(self) -> Any:
        f = self.args[0]
        while isinstance(f, Transformed):
            f = f.args[0]
        home, name = sys.modules.get(getattr(f, "__module__", "")), getattr(f, "__qualname__", "")
        if functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), home) is self:
            self.__module__ = f.__module__
            return name  # as a decorator's result it has taken the name by which `f` would go
        return super().__reduce__()

    def __repr__(self) -> str:
        return f"<{self.__name__} of {self.args[0]!r}>"

    @property
    def __name__(self) -> str:
        return vars(self).get("attribute") or self.func.__name__.lstrip("_")

    def __getattr__(self, name: str) -> str:
        if name == "__qualname__":
            return self.__name__
        raise AttributeError(f"A transformed function has no attribute {name!r}.")
