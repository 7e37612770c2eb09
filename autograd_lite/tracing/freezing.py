"""Copying a function, with its variables as they are now."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from .purity.names import global_names
from .purity.trusted import is_trusted


def frozen(
    f: Any,
    replace: Callable[[object], object] = lambda x: x,
    copies: dict[int, FunctionType] | None = None,
) -> Any:
    """A copy of `f` whose globals and closure keep their present values, even in a loop.

    Each variable of the copy holds `replace(value)`. `f` itself is not changed.
    """
    copies = {} if copies is None else copies
    if isinstance(f, functools.partial):
        args = [frozen(x, replace, copies) for x in f.args]
        return functools.partial(frozen(f.func, replace, copies), *args, **f.keywords)
    if isinstance(f, MethodType):
        return MethodType(frozen(f.__func__, replace, copies), replace(f.__self__))
    if not isinstance(f, FunctionType):
        return replace(f)
    if is_trusted(f.__globals__.get("__name__")) and not f.__closure__:
        return f
    if id(f) not in copies:
        names = set(_names(f.__code__))
        builtins = f.__builtins__  # type: ignore[attr-defined]
        spaces = builtins, f.__globals__
        namespace = {name: x[name] for x in spaces for name in names & x.keys()}
        namespace |= {name: f.__globals__.get(name) for name in ("__name__", "__package__")}
        namespace["__builtins__"] = builtins
        cells = tuple(CellType() for _ in f.__closure__ or ())
        twin = copies[id(f)] = FunctionType(f.__code__, namespace, None, f.__defaults__, cells)
        twin.__kwdefaults__, twin.__dict__ = f.__kwdefaults__, f.__dict__
        for name, x in namespace.items():
            in_same_file = type(x) is FunctionType and x.__globals__ is f.__globals__
            namespace[name] = frozen(x, replace, copies) if in_same_file else replace(x)
        for new, old in zip(cells, f.__closure__ or (), strict=True):
            try:
                new.cell_contents = frozen(old.cell_contents, replace, copies)
            except ValueError:
                continue  # the variable has no value yet
    return copies[id(f)]


def _names(code: CodeType) -> Iterator[str]:
    yield from global_names(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
