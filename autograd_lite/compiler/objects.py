"""Looking into an object without running any of its code."""

from __future__ import annotations

import functools
import gc
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from ..core.node import Node
from .origins import Origin, of_class, of_file, of_module
from .places import ATOMS, MISSING, attribute_of
from .randomness import GENERATORS

OURS = (Origin.USER, Origin.MODEL)  # the origins whose objects are searched
DESCRIPTORS = (staticmethod, classmethod, property, functools.cached_property)
# Past these, a search of what is installed would wander through the whole process.
_DEEPEST, _WIDEST = 2, 256


def origin_of(x: object) -> Origin:
    """The origin of a function, module or class, or of any other object's class."""
    if isinstance(x, FunctionType):
        return of_file(x.__code__.co_filename)
    if isinstance(x, ModuleType):
        return of_module(x)
    return of_class(x if isinstance(x, type) else type(x))


def is_foreign(x: object) -> bool:
    """Whether it is neither the user's nor a model."""
    return origin_of(x) not in OURS


def classes_of(x: object) -> tuple[type, ...]:
    """The classes that can supply its attributes."""
    return x.__mro__ if isinstance(x, type) else type(x).__mro__


def fields_of(x: object) -> dict[str, object]:
    """Its own attributes, other than slots."""
    fields = attribute_of(x, "__dict__")
    return {} if fields is MISSING else fields  # type: ignore[return-value]


def likeness(x: object, depth: int = 4) -> tuple[object, ...]:
    """What else must match for an equal object to stand for `x`: its `==` may skip attributes."""
    if type(x).__eq__ is object.__eq__ or isinstance(x, ATOMS) or is_foreign(x):
        return ()
    attributes = dict(fields_of(x))
    for name, declared in (item for kind in classes_of(x) for item in vars(kind).items()):
        if type(declared) is MemberDescriptorType:
            attributes[name] = attribute_of(x, name)
        elif isinstance(declared, functools.cached_property):  # it follows from the others
            attributes.pop(name, None)
    return tuple((name, _key(item, depth)) for name, item in attributes.items())


def _key(x: object, depth: int) -> object:
    if type(x) is tuple:
        return tuple(_key(item, depth) for item in x)
    try:
        hash(x)
    except TypeError:
        return id(x)
    return (type(x), x, likeness(x, depth - 1)) if depth and not isinstance(x, Node) else id(x)


def look_up(x: object, name: str) -> tuple[Any, object]:
    """The object or class that has an attribute, and what it has: MISSING if none does."""
    owner = next((kind for kind in classes_of(x) if name in vars(kind)), None)
    found = MISSING if owner is None else vars(owner)[name]
    if not isinstance(x, type):
        if type(found) is MemberDescriptorType:
            return x, attribute_of(x, name)
        if not hasattr(type(found), "__set__") and name in fields_of(x):
            return x, fields_of(x)[name]
    return x if owner is None else owner, found


@functools.cache
def used_by(kind: type) -> frozenset[str]:
    """The attributes that one of our model classes declares, or that its methods name."""
    methods = [getattr(x, "fget", x) for x in vars(kind).values()]
    named = [name for f in methods if isinstance(f, FunctionType) for name in f.__code__.co_names]
    declared = getattr(kind, "__annotations__", ())
    return frozenset(name for name in (*named, *declared) if not name.startswith("__"))


def hidden_in(x: object, seen: dict[int, object]) -> Iterator[object]:
    """The user's functions and objects, and the generators, inside something that is installed."""
    pending = deque([(x, 0)])
    while pending:
        x, depth = pending.popleft()
        if isinstance(x, (*ATOMS, Node, ModuleType, type, np.ndarray)) or id(x) in seen:
            continue
        seen[id(x)] = x
        parts: list[object]
        if isinstance(x, FunctionType):
            parts = [*(x.__closure__ or ()), x.__defaults__, vars(x)]
        elif str(type(x).__module__).startswith(str(__package__)):  # compiled: skip its programs
            parts = [getattr(x, "__wrapped__", None)]
        else:
            depth += bool(fields_of(x)) and not callable(x) and not isinstance(x, DESCRIPTORS)
            parts = gc.get_referents(x) if depth <= _DEEPEST else []
        for part in parts if len(parts) <= _WIDEST else ():
            if isinstance(part, (*GENERATORS, functools.partial, np.errstate)) or not is_foreign(
                part
            ):
                yield part
            else:
                pending.append((part, depth))
