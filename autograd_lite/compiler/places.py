"""Places that hold what a function reads: each can tell whether it changed, and be put back."""

from __future__ import annotations

import contextlib
import keyword
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from types import CellType, MethodType
from typing import Any

import numpy as np

MISSING = object()
WHOLE_BYTES = 2**16  # a larger array is compared at a sample of its elements
WHOLE_ITEMS = 2**12  # likewise a longer list; of a larger dict or set, only the length is
_SAMPLE = 64
_UNROLLED = 8  # items, up to which a test for each is the quickest
ATOMS = (float, int, bool, str, bytes, complex, type(None), np.generic)
Test = tuple[str, tuple[object, ...]]  # an expression, and the objects for its {0}, {1}, ...


class Place:
    """`test` is true while the place holds what it held when this was made."""

    test: Test
    consulted = False  # whether what it holds can affect the result
    polled = True  # whether others may change it in a way that matters

    def __init__(self, name: str) -> None:
        self.name = name

    def holds(self) -> bool:
        """Whether it is unchanged."""
        text, objects = self.test
        try:
            return bool(_as_function(text, len(objects))(*objects))
        except Exception:  # it is gone, or holds what cannot be compared
            return False

    def content(self) -> object:
        """What it holds now."""
        return None

    def restore(self) -> None:
        """Put back what it held, if that can be done."""


@lru_cache(maxsize=1024)
def _as_function(text: str, count: int) -> Callable[..., object]:
    names = [f"x{i}" for i in range(count)]
    return eval(f"lambda {', '.join(names)}: {text.format(*names)}")


def _same(new: object, old: object) -> bool:
    return type(new) is type(old) and repr(new) == repr(old)


def _identity_test(read: str, objects: tuple[object, ...], old: object) -> Test:
    operation = "==" if isinstance(old, MethodType) else "is"  # a method is bound anew each time
    test = f"{read} {operation} {{{len(objects)}}}"
    if not isinstance(old, ATOMS) or old is None or type(old) is bool:
        return test, (*objects, old)
    equal = f"{{{len(objects) + 1}}}({read}, {{{len(objects)}}})"
    return f"({test} or {equal})", (*objects, old, _same)


class Slot(Place):
    """A place for one object, which is watched by identity, or by value if it is a number."""

    old: object

    def put(self, x: object) -> None:
        """Make it hold `x`, or nothing if that is MISSING."""
        raise NotImplementedError

    def restore(self) -> None:
        self.put(self.old)


class Item(Slot):
    """An item of a dict or a list. Globals are items too."""

    def __init__(self, name: str, holder: Any, key: Hashable) -> None:
        self.name, self.holder, self.key = name, holder, key
        self.old = self.content()
        if self.old is not MISSING:
            self.test = _identity_test("{0}[{1}]", (holder, key), self.old)
        elif isinstance(holder, dict):
            self.test = "{1} not in {0}", (holder, key)
        else:
            self.test = "len({0}) == {1}", (holder, len(holder))

    def content(self) -> object:
        if isinstance(self.holder, dict):
            return dict.get(self.holder, self.key, MISSING)  # a defaultdict must not grow
        try:
            return self.holder[self.key]
        except (IndexError, TypeError):
            return MISSING

    def put(self, x: object) -> None:
        if x is not MISSING:
            with contextlib.suppress(IndexError):
                self.holder[self.key] = x
        elif isinstance(self.holder, dict):
            self.holder.pop(self.key, None)


class Attribute(Slot):
    """An attribute as `holder` sees it. Its `owner` is the holder, or one of its classes."""

    def __init__(self, name: str, holder: object, key: str, owner: object = None) -> None:
        self.name, self.holder, self.key = name, holder, key
        self.owner = holder if owner is None else owner
        self.old = self.content()
        if self.old is MISSING:
            self.test = "{0}() is {1}", (self.content, MISSING)
        elif key.isidentifier() and key.isascii() and not keyword.iskeyword(key):
            self.test = _identity_test("{0}." + key, (holder,), self.old)
        else:
            self.test = _identity_test("getattr({0}, {1})", (holder, key), self.old)

    def content(self) -> object:
        return attribute_of(self.holder, self.key)

    def put(self, x: object) -> None:
        if self.owner is not self.holder:
            _assign(self.holder, self.key, MISSING)
        _assign(self.owner, self.key, x)


def attribute_of(x: object, key: str) -> object:
    """An attribute, or MISSING. No `__getattr__` of the user's is asked."""
    try:
        return type(x).__getattribute__(x, key)
    except (AttributeError, ValueError):  # the latter from an empty cell
        return MISSING


def _assign(holder: object, key: str, x: object) -> None:
    kind: Any = type if isinstance(holder, type) else object
    with contextlib.suppress(AttributeError, TypeError):  # it is absent, or cannot change
        if x is MISSING:
            kind.__delattr__(holder, key)
        else:
            kind.__setattr__(holder, key, x)


def cell(name: str, holder: CellType) -> Attribute:
    """A closure's variable."""
    return Attribute(name, holder, "cell_contents")


def sample(items: Any) -> Any:
    """The part of a sequence that is watched."""
    return items if len(items) <= WHOLE_ITEMS else items[:: len(items) // _SAMPLE]


def is_plain(items: Iterable[object]) -> bool:
    """Whether all are numbers or strings, or tuples and lists of them, so that `==` will do."""
    return all(isinstance(x, ATOMS) or (isinstance(x, (list, tuple)) and is_flat(x)) for x in items)


def is_flat(items: Iterable[object]) -> bool:
    """Whether all are numbers or strings."""
    return all(isinstance(x, ATOMS) for x in items)


class Contents(Place):
    """All that is in a list, deque, set or dict."""

    def __init__(self, name: str, holder: Any) -> None:
        self.name, self.holder = name, holder
        self.old = old = list(holder.items() if isinstance(holder, dict) else holder)
        self.by_value = False  # whether the test covers the lists inside it too
        size = f"len({{0}}) == {len(old)}"
        if not old or (len(old) > WHOLE_ITEMS and not isinstance(holder, list)):
            self.test, self.by_value = (size, (holder,)), True
        elif isinstance(holder, set):
            self.test = "{0} == {1}", (holder, set(old))
        elif isinstance(holder, dict):
            values = [x for _, x in old]
            if len(old) > _UNROLLED and is_flat(values):
                self.test = "{0} == {1}", (holder, dict(old))
            else:
                text = "[*{0}] == {1} and all(map({2}, {0}.values(), {3}))"
                self.test = text, (holder, list(holder), operator.is_, values)
        elif len(old) <= _UNROLLED:
            items = " and ".join(f"{{0}}[{i}] is {{{i + 3}}}" for i in range(len(old)))
            equal = " or {1}([*{0}], {2})" if is_flat(old) else ""
            self.test = f"({size} and {items}{equal})", (holder, _same, old, *old)
        else:
            self.test = self._long_test(size, sample(old))

    def _long_test(self, size: str, items: list[object]) -> Test:
        part = "{0}" if items is self.old else f"{{0}}[::{len(self.old) // _SAMPLE}]"
        if type(self.holder) is list and is_plain(items):
            self.by_value = True
            copies = [x.copy() if isinstance(x, list) else x for x in items]
            return f"{size} and {part} == {{1}}", (self.holder, copies)
        if all(type(x).__hash__ is object.__hash__ for x in items):  # nodes: four times as quick
            return f"hash(tuple({part})) == {{1}}", (self.holder, hash(tuple(items)))
        return f"{size} and all(map({{1}}, {part}, {{2}}))", (self.holder, operator.is_, items)

    def content(self) -> object:
        return self.holder

    def restore(self) -> None:
        self.holder.clear()
        if isinstance(self.holder, (list, deque)):
            self.holder.extend(self.old)
        else:
            self.holder.update(dict(self.old) if isinstance(self.holder, dict) else self.old)


class Numbers(Place):
    """The elements of an array."""

    def __init__(self, name: str, array: np.ndarray) -> None:
        self.name, self.array = name, np.asarray(array)
        self.whole = array.nbytes <= WHOLE_BYTES
        part = self.array
        if not self.whole:
            per_axis = _SAMPLE ** (1 / sum(n > 1 for n in array.shape))
            part = part[tuple(slice(None, None, max(1, int(n / per_axis))) for n in array.shape)]
        self.old = part.copy()
        if part.dtype.kind not in "fiubc":
            self.test = "{0}.tobytes() == {1}", (part, part.tobytes())
        elif part.flags.c_contiguous or part.flags.f_contiguous:  # compared where it lies
            flat = part.ravel("K")
            self.test = "{0}({1})", (flat.tobytes().startswith, flat.data)
        else:
            self.test = "{0}() == {1}", (part.tobytes, part.tobytes())

    def content(self) -> object:
        return self.array

    def restore(self) -> None:
        if self.whole and self.array.flags.writeable:
            self.array[...] = self.old


class Probe(Place):
    """Whatever a function of no arguments reports."""

    consulted = True

    def __init__(self, name: str, read: Callable[[], object]) -> None:
        self.name, self.test = name, _identity_test("{0}()", (read,), read())


class Stream(Place):
    """An iterator. Nothing tells how far it has gone, so a function that has one advances it."""

    polled = False
    test = "False", ()
