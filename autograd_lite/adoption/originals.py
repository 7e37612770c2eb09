"""Gives Numba the original version of a function, since it cannot compile the rewritten one."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType

from ..core.support.messages import ADOPTED
from ..tracing.purity.trusted import is_trusted, package_of
from .rewriting import COUNTERPART


def on_originals(decorator: Callable[..., object]) -> Callable[..., object]:
    """Wrap a decorator that may be Numba's, so that it receives the function as it was written."""
    package = package_of(getattr(getattr(decorator, "func", decorator), "__module__", ""))
    if package in ADOPTED or package in sys.stdlib_module_names or is_trusted(package):
        return decorator  # if an adopted decorator calls Numba, that call is wrapped instead

    def decorate(*args: object, **options: object) -> object:
        if not (args and type(args[0]) is FunctionType and COUNTERPART in args[0].__globals__):
            found = decorator(*args, **options)  # as `njit(cache=True)`, which gives a decorator
            return (
                on_originals(found) if package == "numba" and type(found) is FunctionType else found
            )
        found = decorator(original := _original(args[0]), *args[1:], **options)
        return args[0] if found is original and package != "numba" else found

    return decorate


def _original(f: FunctionType) -> FunctionType:
    ours, places = f.__code__, set(f.__code__.co_positions())
    alike = [x for x in _as_written(ours.co_filename) if x.co_qualname == ours.co_qualname]
    if not alike:
        return f
    code = max(alike, key=lambda x: len(places.intersection(x.co_positions())))
    original = FunctionType(code, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    original.__kwdefaults__ = f.__kwdefaults__
    vars(original).update(vars(f))
    return original


@functools.lru_cache(maxsize=4)
def _as_written(path: str) -> list[CodeType]:
    """Compile a source file and list its functions' code. The list is empty if there is no file."""

    def within(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from (constant, *within(constant))

    source = Path(path).read_bytes() if Path(path).is_file() else b""
    return list(within(compile(source, path, "exec", dont_inherit=True)))
