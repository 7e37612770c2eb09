"""The names that a piece of code mentions, and where in its source an instruction stands."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from .trusted import REFLECTION

Span = tuple[tuple[int, int], tuple[int, int]]  # the line and column of its start, and of its end


@functools.lru_cache(maxsize=4096)
def words_in(code: CodeType) -> frozenset[str]:
    """The names and strings in a piece of code, any of which may name an attribute."""
    constants = (x if type(x) is tuple else (x,) for x in code.co_consts)
    strings = (x for x in itertools.chain(*constants) if type(x) is str)
    return frozenset((*code.co_names, *strings))


@functools.lru_cache(maxsize=1024)
def global_names(code: CodeType) -> list[str]:
    """The names that code may read as globals. `model.w` does not read a global `w`."""
    uses = (x for x in dis.get_instructions(code) if x.opcode in dis.hasname)
    return sorted({x.argval for x in uses if not x.opname.endswith(("_ATTR", "_METHOD"))})


def reflects(code: CodeType) -> bool:
    """Whether code could read an attribute that it does not name."""
    return not REFLECTION.isdisjoint(code.co_names)


def has_instruction(code: CodeType, name: str) -> bool:
    """Whether an instruction of this kind occurs anywhere in the code."""
    return dis.opmap[name] in code.co_code[::2]


def can_catch(code: CodeType) -> bool:
    """Whether code has a `try` or a `with`. Comprehensions have handlers too, but catch nothing."""
    return has_instruction(code, "PUSH_EXC_INFO")


def imported_modules(code: CodeType, space: dict[str, Any]) -> Iterator[str]:
    """The loaded modules that the code's import statements could give, relative ones too."""
    if has_instruction(code, "IMPORT_NAME"):
        parts = str(space.get("__package__") or "").split(".")
        for name, depth in itertools.product(code.co_names, range(len(parts) + 1)):
            whole = ".".join(filter(None, [*parts[:depth], name]))
            yield from sys.modules.keys() & {whole, whole.partition(".")[0]}


def span_at(code: CodeType, offset: int) -> Span:
    """The source of the expression that an instruction completes."""
    line, end, column, end_column = next(itertools.islice(code.co_positions(), offset // 2, None))
    return (line or 0, column or 0), (end or 0, end_column or 0)


def is_inside(inner: Span, outer: Span) -> bool:
    """Whether one piece of source is part of another."""
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def assigns_inside(code: CodeType, span: Span) -> bool:
    """Whether an expression binds a name, as `:=` does."""
    stores = (x for x in dis.get_instructions(code) if x.opname.startswith("STORE"))
    return any(is_inside(span_at(code, x.offset), span) for x in stores)
