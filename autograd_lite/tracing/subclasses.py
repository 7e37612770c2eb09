"""Rebuilding an instance of a subclass of dict, list or tuple with other items in it."""

from __future__ import annotations

import contextlib
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..core.node import Node

Keys = tuple[Hashable, ...] | None
_BASES = (OrderedDict, defaultdict, dict, list, tuple)


def _base_of(kind: type) -> Any:
    return next(base for base in _BASES if issubclass(kind, base))


def stored(branch: object) -> tuple[Keys, list[object]]:
    """A container's keys and items as they are stored, whatever its own methods make of them."""
    base = _base_of(type(branch))
    if isinstance(branch, dict):
        return tuple(base.keys(branch)), list(base.values(branch))
    return None, list(base.__iter__(branch))


def _state_of(branch: object) -> dict[str, object]:
    """Its attributes, from its `__dict__` and its slots."""
    found: Any = object.__getstate__(branch)
    attributes, slots = found if isinstance(found, tuple) else (found, None)
    state = {**(attributes or {}), **(slots or {})}
    if isinstance(branch, defaultdict):
        state["default_factory"] = branch.default_factory
    return state


def _summary(x: object) -> object:
    """A key that is equal for two attributes that would act the same."""
    if isinstance(x, np.ndarray):
        return type(x), x.shape, x.dtype, x.tobytes()
    if isinstance(x, dict):
        return type(x), *((key, _summary(item)) for key, item in x.items())
    if isinstance(x, (list, tuple)):
        return type(x), *map(_summary, x)
    return id(x) if isinstance(x, Node) or not isinstance(x, Hashable) else (type(x), x)


class Blueprint:
    """How to make a container like `branch`. Two are equal if they make the same.

    If its constructor gives it the attributes that it has, they may be computed from the items, so
    the constructor runs again. If not, they are its `state`, and are carried over.
    """

    def __init__(self, branch: Any, keys: Keys, items: Sequence[object]) -> None:
        self.kind, self.__name__ = type(branch), type(branch).__name__
        self.is_own_dict = bool(self.kind.__dictoffset__) and vars(branch) is branch
        state = _state_of(branch)
        pairs = zip(keys or (), items, strict=False)
        self.mirrored = tuple(key for key, item in pairs if key in state and state[key] is item)
        self.state = {name: x for name, x in state.items() if name not in self.mirrored}
        self.constructed = False
        if self.state and not isinstance(branch, defaultdict):
            with contextlib.suppress(Exception):
                twin = self._construct(keys, items)
                same_items = all(a is b for a, b in zip(stored(twin)[1], items, strict=True))
                self.constructed = same_items and _summary(_state_of(twin)) == _summary(state)
        if self.constructed:
            self.state = {}
        self._key = self.kind, self.constructed, self.mirrored, _summary(self.state)

    def _construct(self, keys: Keys, items: Sequence[object]) -> object:
        if keys is not None:
            return self.kind(dict(zip(keys, items, strict=True)))
        return self.kind(*items) if hasattr(self.kind, "_fields") else self.kind(items)

    def build(self, keys: Keys, items: Sequence[object]) -> object:
        """The container with these items."""
        if self.constructed:
            with contextlib.suppress(Exception):  # it may insist on plain numbers
                return self._construct(keys, items)
        base, named = _base_of(self.kind), dict(zip(keys or (), items, strict=False))
        try:
            made = base.__new__(self.kind, items)
        except TypeError:  # a class written in C, such as time.struct_time
            return self._construct(keys, items)
        if base is list:
            list.extend(made, items)
        for key, item in named.items():
            base.__setitem__(made, key, item)
        if self.is_own_dict:
            object.__setattr__(made, "__dict__", made)
            return made
        for name, x in (self.state | {key: named[key] for key in self.mirrored}).items():
            if hasattr(getattr(self.kind, str(name), None), "__set__") and name in self.state:
                object.__setattr__(made, str(name), x)
            else:
                vars(made)[name] = x
        return made

    def can_hold_gradients(self) -> bool:
        """False for a dict that has its own way to read or write items, or to invent them."""
        base = _base_of(self.kind)
        own = (
            getattr(self.kind, x) is not getattr(base, x) for x in ("__getitem__", "__setitem__")
        )
        return not issubclass(base, dict) or not (base is defaultdict or any(own))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blueprint) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)
