"""What an object holds apart from its attributes, read without running any of the user's code.

Each function yields guards, and the other objects that can be reached from this one.
"""

from __future__ import annotations

import abc
import functools
import gc
import io
import operator
import re
import sys
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...core.detours.replay import is_built_in
from ...core.primitive import Primitive
from . import guards, trusted
from .guards import ATOMS, MISSING, Guard, gives

Found = Iterator[object]  # a Guard, or a part

CONSTANTS: set[type] = {
    *ATOMS,
    *(object, range, type(...), type(NotImplemented), re.Pattern, types.CodeType, np.ufunc),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, types.WrapperDescriptorType),
    *(types.GenericAlias, types.UnionType, type(np.sum), type(vars(abc.ABC)["_abc_impl"])),
    *(type(threading.Lock()), type(threading.RLock()), type(vars(Guard)["name"])),
}
# Types written in C whose only state is their references to other objects.
_HOLDERS: tuple[Any, ...] = (
    *(types.MethodType, types.MethodWrapperType, types.MappingProxyType, staticmethod, classmethod),
    *(property, slice, functools.partial, operator.attrgetter, operator.itemgetter),
    *(operator.methodcaller, type({}.keys()), type({}.values()), type({}.items())),
)
_CACHE = type(functools.cache(len))
_LONG = 8  # items, past which plain data is compared in one pass


class Unreadable(Exception):
    """No guard can tell whether an object has changed. The message says why."""


def special_state(thing: Any, name: str) -> Found | None:
    """The whole state of a special kind of object, such as a method; None for any other object."""
    kind = type(thing)  # `isinstance` would run the user's `__class__`
    package = trusted.package_of(kind.__module__)
    if package == trusted.ENGINE and hasattr(thing, "__wrapped__"):
        return iter([thing.__wrapped__])  # the rest is our own bookkeeping
    if issubclass(kind, _HOLDERS):
        return iter(thing.args if package == trusted.ENGINE else gc.get_referents(thing))
    if kind is Primitive:
        return iter(() if is_built_in(thing) else (thing.forward, *thing.rules))
    if kind is _CACHE:
        return _cache(thing, name)
    if package == "pandas" and hasattr(thing, "equals"):
        return _pandas_state(thing, name)
    if issubclass(kind, weakref.ref):
        return iter([gives(name, "{0}()", (thing,), thing())])
    if kind is ContextVar:
        now = gives(name, "{0}.get({1})", (thing, MISSING), thing.get(MISSING))
        return iter([now, *gc.get_referents(thing)])  # its default is among these
    if any(base.__module__ == "logging" and base.__name__ == "Logger" for base in kind.__mro__):
        return iter([gives(name, "{0}.getEffectiveLevel()", (thing,), thing.getEffectiveLevel())])
    if callable(thing) and trusted.is_native(kind) and hasattr(thing, "__name__"):
        require_pure(thing)
        owner = getattr(thing, "__self__", None)
        return iter([] if type(owner) is types.ModuleType else [owner])
    if thing is sys.modules:
        raise Unreadable("it looks into sys.modules")
    constant = issubclass(kind, (np.number, np.bool_, np.dtype)) or package == "typing"
    constant |= issubclass(kind, io.IOBase) and trusted.is_native(kind) and _is_write_only(thing)
    constant |= f"{package}.{kind.__name__}" in trusted.IMMUTABLE
    return iter(()) if constant or thing is sys.stdout or thing is sys.stderr else None


def _is_write_only(file: io.IOBase) -> bool:
    """Whether a file can at most be written to. The observer sees any call that does so."""
    return file.closed or not file.readable()


def require_pure(function: object) -> None:
    """Refuse C code that is not known to be pure, since the observer may not see its calls."""
    if objection := trusted.objection_to(function):
        raise Unreadable(f"it can call {objection}, which is not known to be pure")


def items_of(thing: Any, name: str) -> Found:
    """The elements of a container, or the hidden state of an object that is written in C."""
    kind = type(thing)
    if issubclass(kind, (np.ndarray, np.void)):
        yield guards.has_elements(name, thing)  # of objects, their addresses
        if thing.dtype.hasobject:
            yield np.asarray(thing).ravel().tolist()
    elif kind in (list, dict) and len(thing) > _LONG and guards.is_table(thing):
        yield guards.has_table(name, thing)
    elif issubclass(kind, dict):
        yield from _dict(thing, name)
    elif issubclass(kind, (list, set, deque)):
        yield from _items(name, thing)
    elif issubclass(kind, (tuple, frozenset)):
        yield from thing
    elif natives := [base for base in kind.__mro__ if _hides_state(base)]:
        if any(map(trusted.objection_to, natives)):
            raise TypeError(kind)
        yield guards.pickles_alike(name, thing)


def _hides_state(kind: type) -> bool:
    plain = kind in CONSTANTS or kind in (types.SimpleNamespace, threading.local)
    return trusted.is_native(kind) and not plain and kind.__module__ != "typing"


def _items(name: str, holder: Any) -> Found:
    items = tuple(holder)
    yield guards.has_items(name, holder, items)
    yield from items


def _dict(thing: Any, name: str) -> Found:
    if type(thing) is dict and all(type(key) is str for key in thing):
        yield Guard(name, "[*{0}] == {1}", (thing, [*thing]))
        for key, item in list(thing.items()):
            yield gives(f"{name}.{key}", "{0}[{1}]", (thing, key), item)
        return
    base = OrderedDict if issubclass(type(thing), OrderedDict) else dict
    yield from _items(name, base.keys(thing))  # a subclass's own methods may do anything
    yield from _items(name, dict.values(thing))
    if issubclass(type(thing), defaultdict):
        yield gives(name, "{0}.default_factory", (thing,), thing.default_factory)


def _cache(cache: Any, name: str) -> Found:
    def contents() -> set[int]:  # their order changes with use
        return set(map(id, gc.get_referents(cache)))

    if not trusted.is_trusted(cache.__module__):
        parts = gc.get_referents(cache)  # its keys and results are among these, as is its table
        yield Guard(name, "{0}() == {1}", (contents, contents(), parts))
        yield from (x for x in parts if x is not vars(cache) and not _is_link(x))


def _is_link(x: object) -> bool:
    """Whether `x` is a link in the list of a bounded cache, or its table of those."""
    x = next(iter(x.values()), None) if type(x) is dict else x
    return getattr(x if type(x) is type else type(x), "__name__", "") == "_lru_list_elem"


def stored_keys(things: Iterable[Any]) -> Iterator[object]:
    """A summary that changes when a dict or a cache among these objects gains a key."""
    for thing in things:
        if issubclass(type(thing), dict):
            yield set(map(id, dict.keys(thing)))
        elif type(thing) is _CACHE:
            yield thing.cache_info().misses


def _pandas_state(thing: Any, name: str) -> Found:
    """The labels and the blocks of values of a pandas object, without its caches."""
    if not hasattr(thing, "_mgr"):
        yield guards.pickles_alike(name, thing)
        return
    manager = thing._mgr
    # These are replaced, and never changed, so nothing that they lead to needs a guard.
    fixed = [("{0}._mgr", thing, manager), ("{0}.blocks", manager, manager.blocks)]
    yield gives(name, "{0}.attrs", (thing,), thing.attrs)
    for key in {"_name", *(key for key in vars(thing) if not key.startswith("_"))}:
        yield gives(name, "{0}.__dict__.get({1})", (thing, key), vars(thing).get(key))
    for i, axis in enumerate(manager.axes):
        fixed.append((f"{{0}}.axes[{i}]", manager, axis))
        if axis.nlevels > 1:
            yield Guard(name, "{0}.names == {1}", (axis, [*axis.names]))
        else:
            yield gives(name, "{0}.name", (axis,), axis.name)
        if type(labels := vars(axis).get("_data")) is np.ndarray and not labels.dtype.hasobject:
            yield labels  # they may be a view of the user's array
    for block in manager.blocks:
        fixed.append(("{0}.mgr_locs", block, block.mgr_locs))
        yield gives(name, "{0}.values", (block,), block.values)
    yield from (Guard(name, f"{test} is {{1}}", (holder, old)) for test, holder, old in fixed)
