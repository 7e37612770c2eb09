"""Silencing NumPy's floating-point errors, and finding out whether the user would see one."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from typing import TypeVar

import numpy as np

Argument = TypeVar("Argument")
Result = TypeVar("Result")


def _ignoring_everything() -> tuple[ContextVar[object], object]:
    np.seterr(all="ignore")
    return next(iter(copy_context().items()))


# NumPy keeps its error state in a context variable, which is far quicker to use than np.errstate.
ERROR_STATE, IGNORE_ALL = Context().run(_ignoring_everything)


def quietly(function: Callable[..., Result], /, *args: object, **options: object) -> Result:
    """Call a function under `np.errstate(all="ignore")`, at a tenth of its cost."""
    token = ERROR_STATE.set(IGNORE_ALL)
    try:
        return function(*args, **options)
    finally:
        ERROR_STATE.reset(token)


def ignoring_errors(function: Callable[[Argument], Result]) -> Callable[[Argument], Result]:
    """Wrap `function` to run `quietly`, in a way that Ctrl-C cannot leave switched on."""

    def quiet(argument: Argument) -> Result:
        ERROR_STATE.set(IGNORE_ALL)
        return function(argument)

    return lambda argument: copy_context().run(quiet, argument)


def warning_action() -> str:
    """Return the action that Python's warning filters take on a RuntimeWarning."""
    actions = (x[0] for x in warnings.filters if issubclass(RuntimeWarning, x[2]))
    return next(actions, "default")


def noticed_errors(by_warnings: bool) -> set[str]:
    """Return the kinds of error that raise or call back, and with `by_warnings` those that warn."""
    unnoticed = ("ignore", "print") if by_warnings else ("ignore", "print", "warn")
    return {kind for kind, action in np.geterr().items() if action not in unnoticed}
