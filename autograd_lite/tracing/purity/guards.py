"""Guards: tests that stay true for as long as one thing that a function can read is unchanged."""

from __future__ import annotations

import functools
import marshal
import operator
import pickle
from collections.abc import Callable, Collection
from types import MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np

MISSING = object()
ATOMS = {float, int, bool, complex, str, bytes, type(None)}
_SMALL = 4096  # bytes, up to which copying an array is quicker than comparing it in place
_FEW = 8  # items, up to which a test for each is the quickest


class Guard(NamedTuple):
    """`test` is an expression on `objects`, as {0}, {1} and so on. `name` is for messages."""

    name: str
    test: str
    objects: tuple[Any, ...]
    old: object = MISSING  # the value that was read, which may need guards of its own

    def holds(self) -> bool:
        """Whether the thing is unchanged."""
        try:
            return bool(_as_function(self.test, len(self.objects))(*self.objects))
        except Exception:  # it is gone
            return False


@functools.lru_cache(maxsize=256)
def _as_function(test: str, count: int) -> Callable[..., object]:
    names = [f"x{i}" for i in range(count)]
    return eval(f"lambda {', '.join(names)}: {test.format(*names)}")


def _is_number_or_text(x: object) -> bool:
    return type(x) in ATOMS or issubclass(type(x), (np.number, np.bool_))


def _alike(new: object, old: object) -> bool:
    """Whether two objects are one, or are numbers or strings that nothing could tell apart."""
    return new is old or (
        type(new) is type(old) and _is_number_or_text(old) and repr(new) == repr(old)
    )


def _all_alike(new: Collection[object], old: Collection[object]) -> bool:
    same = len(new) == len(old)
    return same and (all(map(operator.is_, new, old)) or all(map(_alike, new, old)))


def gives(name: str, expression: str, objects: tuple[object, ...], old: object) -> Guard:
    """A guard that an expression on `objects` still gives `old`."""
    saved, alike = f"{{{len(objects)}}}", f"{{{len(objects) + 1}}}"
    if old is None or type(old) is bool or not _is_number_or_text(old):
        return Guard(name, f"{expression} is {saved}", (*objects, old), old)
    test = f"({expression} is {saved} or {alike}({expression}, {saved}))"
    return Guard(name, test, (*objects, old, _alike), old)


def has_items(name: str, holder: object, items: tuple[object, ...]) -> Guard:
    """A guard that a collection has these items, in this order."""
    if type(holder) is list and len(items) <= _FEW:
        each = "".join(f" and {{0}}[{i}] is {{{i + 3}}}" for i in range(len(items)))
        test = f"(len({{0}}) == {len(items)}{each} or {{1}}({{0}}, {{2}}))"
        return Guard(name, test, (holder, _all_alike, items, *items))
    if len(items) > _FEW and all(type(x).__hash__ is object.__hash__ for x in items):
        return Guard(name, "hash(tuple({0})) == {1}", (holder, hash(items), items))
    return Guard(name, "{1}({0}, {2})", (holder, _all_alike, items))


def is_table(holder: Any) -> bool:
    """Whether a list or dict has only Python's numbers and strings, or only rows of those."""
    if type(holder) is dict:
        return is_table([*holder]) and is_table([*holder.values()])
    kinds = set(map(type, holder))
    if kinds <= {list, tuple}:
        return all(ATOMS.issuperset(map(type, row)) for row in holder)
    return kinds <= ATOMS


def has_table(name: str, table: Any) -> Guard:
    """A guard that compares a list or dict of plain data exactly, in one quick pass."""
    return Guard(name, "{1}({0}, 2) == {2}", (table, marshal.dumps, marshal.dumps(table, 2)))


def has_elements(name: str, array: np.ndarray) -> Guard:
    """A guard that an array has the same shape, type and elements.

    It keeps no view of the array, since a view could outlive the memory after `resize`.
    """
    layout = "{0}.shape == {1} and {0}.dtype is {2}"
    large = type(array) is np.ndarray and array.nbytes > _SMALL
    if large and array.flags.forc and array.dtype.kind in "fiubc":
        flat, side = (array, "") if array.flags.c_contiguous else (array.T, ".T")
        test, elements = f"{layout} and {{3}}({{0}}{side})", flat.tobytes().startswith  # no copy
        return Guard(name, test, (array, array.shape, array.dtype, elements))
    read = np.ndarray.tobytes if isinstance(array, np.ndarray) else np.void.tobytes
    objects = array, array.shape, array.dtype, read, read(array)
    return Guard(name, f"{layout} and {{3}}({{0}}) == {{4}}", objects)


def pickles_alike(name: str, thing: object) -> Guard:
    """A guard on the pickle of an object that is written in C. Raises if it cannot be pickled."""
    return Guard(name, "{1}({0}) == {2}", (thing, pickle.dumps, pickle.dumps(thing)))


def has_not_drawn(name: str, generator: Any) -> Guard:
    """A guard that a random generator has the same state."""
    if not hasattr(generator, "get_state"):
        return pickles_alike(name, generator)

    def state() -> bytes:  # three times as quick as its own pickle
        return pickle.dumps(generator.get_state(legacy=False))

    return Guard(name, "{0}() == {1}", (state, state()))


def read_slot(slot: MemberDescriptorType, holder: object) -> object:
    """What a slot or a closure's cell holds, or MISSING. It runs none of the holder's code."""
    try:
        return slot.__get__(holder)
    except (AttributeError, ValueError):
        return MISSING
