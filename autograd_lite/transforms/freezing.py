"""Making a function run again as it ran the first time, and noticing when it does not."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ..core.graph import Graph
from ..core.node import Node
from ..core.replay import call_of, is_built_in
from .trees import flatten


def frozen(f: Any, copies: dict[int, FunctionType] | None = None) -> Any:
    """A copy of `f` whose globals and closure keep what they hold now, as a loop moves on."""
    copies = {} if copies is None else copies
    if type(f) is functools.partial:
        return functools.partial(frozen(f.func, copies), *f.args, **f.keywords)
    if isinstance(f, MethodType):
        return MethodType(frozen(f.__func__, copies), f.__self__)
    if not isinstance(f, FunctionType):
        return f
    if id(f) not in copies:
        names = {"__name__", "__package__", "__builtins__", *_names(f.__code__)}
        namespace = {name: f.__globals__[name] for name in names & f.__globals__.keys()}
        cells = tuple(CellType() for _ in f.__closure__ or ())
        twin = copies[id(f)] = FunctionType(f.__code__, namespace, None, f.__defaults__, cells)
        twin.__kwdefaults__, twin.__dict__ = f.__kwdefaults__, f.__dict__
        for name, x in namespace.items():
            if getattr(x, "__globals__", None) is f.__globals__:  # a helper from the same file
                namespace[name] = frozen(x, copies)
        for new, old in zip(cells, f.__closure__ or (), strict=True):
            try:
                new.cell_contents = frozen(old.cell_contents, copies)
            except ValueError:
                continue  # the variable has no value yet
    return copies[id(f)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def fingerprint(graph: Graph) -> int:
    """A checksum of a graph's operations and constants. Equal results alone prove little at 0."""
    total = 0
    constants = [x._numbers for x in graph.boundary if x._serial > graph.since]
    for node in graph.order:
        call = call_of(node)
        total = zlib.crc32(call.primitive.name.encode(), total)
        pairs = zip(call.operands, call.inputs, strict=True)
        given = [numbers for x, numbers in pairs if not isinstance(x, Node)]
        if call.primitive.linear:  # only indices matter to the slope; the rest may not be copies
            rules = call.primitive.rules
            given = [
                numbers
                for i, numbers in enumerate(call.inputs)
                if (rules[i] is None if rules else np.result_type(numbers).kind != "f")
            ]
        constants += given
        if is_built_in(call.primitive):
            total = zlib.crc32(repr(call.params).encode(), total)
        else:  # a user's settings may be objects whose text differs between runs
            settings = flatten(call.params)[0]
            constants += [x for x in settings if isinstance(x, (float, int, np.ndarray))]
    for numbers in constants:
        total = zlib.crc32(np.ascontiguousarray(numbers), total)  # type: ignore[arg-type]
    return total
