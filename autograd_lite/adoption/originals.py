"""Giving Numba a function as it was written, since it could not compile the second body."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType

from .rewriting import COUNTERPART


def on_originals(decorator: Callable[..., object]) -> Callable[..., object]:
    """`decorator`, which may be Numba's, or a package's own that may have Numba switched off."""

    def decorate(*args: object, **options: object) -> object:
        if not (args and type(args[0]) is FunctionType and COUNTERPART in args[0].__globals__):
            return decorator(*args, **options)
        found = decorator(original := _original(args[0]), *args[1:], **options)
        is_numbas = str(getattr(decorator, "__module__", "")).startswith("numba")
        return args[0] if found is original and not is_numbas else found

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
    """The code of every function in a source file; of none, if the source is not a file's."""

    def within(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from (constant, *within(constant))

    source = Path(path).read_bytes() if Path(path).is_file() else b""
    return list(within(compile(source, path, "exec", dont_inherit=True)))
