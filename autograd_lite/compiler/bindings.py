"""Watching the variables that a function names, so that rebinding one causes a new trace."""

from __future__ import annotations

import dis
import functools
import sysconfig
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from ..core.modes import LIBRARY_FOLDERS

_INSTALLED = (*LIBRARY_FOLDERS, *(sysconfig.get_path(x) for x in ("stdlib", "purelib", "platlib")))
_UNBOUND = object()


class Bindings:
    """The globals and closure variables of `f`, and of the user's functions that it names."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.globals: list[tuple[dict[str, Any], str, Any]] = []
        self.cells: list[tuple[CellType, str, Any]] = []
        self.objects: dict[int, Any] = {}  # everything named, by id
        pending = [f]
        while pending:
            x = pending.pop()
            if id(x) not in self.objects:
                self.objects[id(x)] = x
                pending += self._watch(x, given=x is f)

    def _watch(self, x: Any, given: bool) -> list[Any]:
        """Watch what `x` names, if it is a function; return the objects that it leads to."""
        if isinstance(x, MethodType):
            return [x.__func__, x.__self__]
        if isinstance(x, functools.partial):
            return [x.func, *x.args, *x.keywords.values()]
        if not isinstance(x, FunctionType):
            if isinstance(x, type) or not callable(x):
                return []
            return [type(x).__call__, getattr(x, "__dict__", {}).get("__wrapped__")]
        code = x.__code__
        found = []
        installed = code.co_filename.startswith(_INSTALLED)
        for name, cell in zip(code.co_freevars, x.__closure__ or (), strict=True):
            found.append(_contents(cell))
            if given or not installed:
                self.cells.append((cell, name, found[-1]))
        if given or not installed:
            for name in set(_global_names(code)):
                found.append(x.__globals__.get(name, _UNBOUND))
                self.globals.append((x.__globals__, name, found[-1]))
        return found

    def rebound(self) -> str | None:
        """The name of a variable that now holds something else, if there is one."""
        for namespace, name, old in self.globals:
            if (new := namespace.get(name, _UNBOUND)) is not old and not _same_number(new, old):
                return name
        for cell, name, old in self.cells:
            if (new := _contents(cell)) is not old and not _same_number(new, old):
                return name
        return None


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


def _same_number(new: Any, old: Any) -> bool:
    return type(new) is type(old) and type(new) in (int, float, str) and repr(new) == repr(old)


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
