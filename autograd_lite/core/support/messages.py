"""Errors and warnings that name the user's own line and call."""

from __future__ import annotations

import itertools
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import FrameType, FunctionType
from typing import TypeVar

from ...advice import advice_on
from .modes import current

Error = TypeVar("Error", bound=Exception)

# The compiled core's frames have relative paths.
_OURS = str(Path(__file__).parents[2]) + os.sep, "autograd_lite" + os.sep
_LIBRARIES = ("numpy", "scipy", "pandas", "contextlib", "copy")
ADOPTED: set[str] = set()  # the packages that `ag.adopt` was given


class NoSolution(RuntimeError):
    """A solver failed at these numbers. A fit can catch this and try other parameters."""


def in_library(frame: FrameType) -> bool:
    return _module_of(frame)[0] in _LIBRARIES or frame.f_code.co_filename.startswith(_OURS)


def _library_frames(frame: FrameType) -> tuple[list[FrameType], FrameType]:
    """Return the running library frames, innermost first, and the user's frame that called them."""
    frames = []
    while frame.f_back is not None and in_library(frame):
        frames.append(frame)
        frame = frame.f_back
    return frames, frame


def user_frame() -> FrameType:
    """The innermost running frame outside this library, NumPy and SciPy."""
    return _library_frames(sys._getframe(1))[1]


def user_line(frame: FrameType | None = None) -> str:
    """The innermost running line outside this library, NumPy and SciPy, as 'file:line'."""
    frame = _library_frames(frame or sys._getframe(1))[1]
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def warn(message: str) -> None:
    """Give a warning at the user's line."""
    warnings.warn(message, RuntimeWarning, stacklevel=len(_library_frames(sys._getframe())[0]) + 1)


def unknown_options(function: str, options: Iterable[str], *known: str) -> TypeError:
    """The error for keywords that `function` does not take."""
    advice = advice_on(options, known) or f"Its options are: {', '.join(known)}."
    return TypeError(f"{function} takes no {', '.join(options)}. {advice}")


def _advice_inside_a_package(frame: FrameType) -> str:
    """Return advice for an error inside an installed package, and none for the user's own code."""
    package, line = _module_of(frame)[0], user_line(frame)
    if package in ADOPTED:
        return (
            f"This is in the adopted package {package}, at {line}. If that calls compiled code, "
            "wrap the call as ag.primitive(function, derivative), or wrap the package's function."
        )
    if {"site-packages", "dist-packages"}.isdisjoint(frame.f_code.co_filename.split(os.sep)):
        return ""
    return (
        f"This is inside the package {package}, at {line}. Call ag.adopt({package!r}) before it is "
        "imported, in every process."
    )


def refusal(error: Error) -> Error:
    """Note an error that is about to be raised, in case the user's `except` hides it. Return it."""
    if advice := _advice_inside_a_package(_library_frames(sys._getframe())[1]):
        error.args = (f"{error} {advice}",)
    if (transform := current().transform) is not None:
        transform.refusals.append(error)
    return error


def swallowed(refusals: Iterable[Exception]) -> str | None:
    """Return a warning about the first of these errors that the user's own code caught, if any."""
    for error in refusals:
        catch = error.__traceback__
        if catch is None:
            continue
        frame = catch.tb_frame
        if frame.f_code.co_name == "__float__":  # NumPy put a ValueError in its place
            frame = frame.f_back or frame
        if not in_library(frame):
            line = catch.tb_lineno if frame is catch.tb_frame else frame.f_code.co_firstlineno
            return (
                f"An error at {frame.f_code.co_filename}:{line} was caught, so "
                f"the function may have run differently than on plain numbers. It was: {error}"
            )
    return None


def _module_of(frame: FrameType) -> list[str]:
    return str(frame.f_globals.get("__name__")).split(".")


def _scipy_call(frame: FrameType) -> str | None:
    """The name by which a user knows a running function of SciPy's, such as 'stats.norm.cdf'."""
    module, name = _module_of(frame), frame.f_code.co_name
    if module[0] != "scipy":
        return None
    if "<locals>" in frame.f_code.co_qualname:  # a decorator's wrapper knows what it wraps
        wrapped = map(frame.f_locals.get, frame.f_code.co_freevars)
        if (f := next((x for x in wrapped if isinstance(x, FunctionType)), None)) is None:
            return None
        module, name = f.__module__.split("."), f.__name__
    elif (owner := frame.f_locals.get("self")) is not None:
        title = getattr(getattr(owner, "dist", owner), "name", None) or type(owner).__name__
        name = title.removesuffix("_gen") + ("" if name in ("__init__", "__call__") else f".{name}")
    path = list(itertools.takewhile(lambda part: part[0] != "_", module[1:]))
    return ".".join([*path, name]) if path and module[0] == "scipy" else None


def refused_by_scipy(frames: Sequence[FrameType], line: str) -> TypeError | None:
    """Return the error for a node that the user passed to SciPy. `frames` is outermost first."""
    call = next(filter(None, map(_scipy_call, frames)), None)
    if call is None:
        return None
    remedy = "It has no derivative here. Give it one with ag.primitive, or pass x.data."
    if call.startswith("sparse.") and _module_of(frames[0])[0] == "scipy":
        remedy = (
            "Wrap the matrix: `from autograd_lite.scipy import sparse`, then sparse.csr_array(A)."
        )
    elif _module_of(frames[0])[0] == "scipy":  # and not our stand-in for it
        remedy = (
            f"Change the import to `from autograd_lite.scipy import {call.partition('.')[0]}`. If "
            "that does not differentiate it either, give it a derivative with ag.primitive."
        )
    return TypeError(
        f"SciPy's {call} at {line} needs plain numbers, and passing it a node would lose its "
        f"gradient. {remedy}"
    )


def lost_gradient(what: str, remedy: str) -> TypeError:
    """Return the error for a conversion that would lose a gradient.

    If SciPy or np.ma asked for the conversion, the error names the user's call to them.
    """
    frames = _library_frames(sys._getframe())[0][::-1]
    if error := refused_by_scipy(frames, user_line()):
        return refusal(error)
    if _module_of(frames[0])[:2] == ["numpy", "ma"]:
        what = f"A masked array at {user_line()} holds plain numbers, and giving it a node"
        remedy = "Put the node first (`w * data`), or use data.filled(value) and np.where."
    return refusal(TypeError(f"{what} would lose its gradient. {remedy}"))
