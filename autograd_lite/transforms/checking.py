"""The first call of a derivative checks itself, if the function can be run again unnoticed."""

from __future__ import annotations

import functools
import gc
from collections.abc import Hashable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..core.detours.nodes import stop_gradient
from ..core.support.hints import Array
from ..core.support.modes import current
from ..tracing.purity.observer import Stopped
from .differences import Differences
from .recording import Argnums, Recording, positions_of
from .rerunning import Rerun
from .running import Checked, Function, Transformed

_ATTEMPTS = 2  # since the first run may only have filled a cache
_REMEMBERED = 4096  # pieces of code

_attempts: dict[Hashable, int] = {}  # by a function's code, so that a new closure is not checked


class GradientError(AssertionError):
    """A derivative is NaN, or finite differences contradict it.

    `operation` names the operation at fault, or is None if no single one is.

    >>> ag.grad(lambda x: x if x else 0.0)(0.0)
    Traceback (most recent call last):
    autograd_lite.GradientError: The derivative would be wrong: ...
    """

    def __init__(self, message: str, operation: str | None = None) -> None:
        super().__init__(message)
        self.operation = operation


def begin_check(
    f: Any, args: Sequence[object], options: dict[str, object], argnums: Argnums, aux: bool = False
) -> tuple[Function, Function | None]:
    """The user's function, and the check to call on its Recording if one is due."""
    if type(f) is not Checked:
        return f, None
    mode = current()
    if f.pending and not (mode.differentiating or mode.trace or mode.checking):
        key = (*_codes(f.__wrapped__), repr(argnums))
        if _attempts.get(key, 0) < _ATTEMPTS:
            # Made before `f` runs on nodes, so that it can tell whether that changed anything.
            rerun = Rerun(f.__wrapped__, args, options, positions_of(argnums, len(args)), aux)
            first_order = not _is_gradient(f.__wrapped__)
            return f.__wrapped__, functools.partial(_check, key, rerun, first_order)
        f.pending = False
    return f.__wrapped__, None


def _codes(f: Any, depth: int = 4) -> Iterator[object]:
    """The code of a function, and of those that it wraps or closes over."""
    inner: Sequence[object] = ()
    if type(f) is FunctionType:
        yield f.__code__, f.__code__.co_filename
        inner = gc.get_referents(*f.__closure__ or ())
    elif isinstance(f, functools.partial):
        inner = f.func, *f.args
    elif type(f) is MethodType:
        inner = f.__func__, f.__self__
    else:
        yield type(f), str(getattr(f, "__name__", ""))
        inner = list(getattr(f, "__dict__", {}).values())
    for x in inner if depth else ():
        if callable(x):
            yield from _codes(x, depth - 1)


def _is_gradient(f: object) -> bool:
    return isinstance(f, Transformed) and f.func.__name__ == "_gradient"


def _check(
    key: Hashable,
    rerun: Rerun,
    first_order: bool,
    run: Recording,
    found: Sequence[Array | None] | None = None,
) -> None:
    """Raise if the run's derivative is clearly wrong. `found` is its gradient, if there is one."""
    snapshot, objection, attempts = rerun.observer.snapshot, None, _ATTEMPTS
    # `vmap(stop_gradient)` calls it from our own code, so the user's need not name it.
    stops = "stop_gradient" in snapshot.users_words or id(stop_gradient) in snapshot.seen
    if run.node_went_in or run.is_excused or stops or rerun.observer.impurity():
        attempts = _attempts.get(key, 0) + 1
    else:
        objection = _objection(rerun, run, found, first_order)
    if objection:
        raise GradientError(
            f"The derivative would be wrong: {objection}. Look for a shortcut, a cached result, a "
            "test of a type, or a number that leaves the graph. Write a special case so that its "
            "derivative is right too, and replace an iterative search by a solver from "
            "autograd_lite.scipy. If this is the derivative that you mean, pass check=False."
        )
    if len(_attempts) >= _REMEMBERED:
        _attempts.clear()
    _attempts[key] = attempts


@np.errstate(all="ignore")
def _objection(
    rerun: Rerun, run: Recording, found: Sequence[Array | None] | None, first_order: bool
) -> str | None:
    try:
        if not first_order:  # the inner gradient checks itself only on plain numbers
            rerun.plain(rerun.leaves_at())
        return Differences(rerun, run, found, first_order).objection()
    except GradientError:
        raise
    except (Stopped, Exception, SystemExit):
        return None  # the function takes only nodes, or is defined on only one side of the point
