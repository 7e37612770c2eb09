"""Finding all that a function can read besides its inputs, so that a change causes a new trace.

The search starts at the function and follows the paths that its code names. An object at the end
of a path may go anywhere, so it is then tried with every path that starts at a local variable.
"""

from __future__ import annotations

import builtins
import functools
import gc
import io
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..core.node import Node
from . import origins
from .origins import Origin
from .places import ATOMS, MISSING, Attribute, Contents, Item, Numbers, Place, Stream, cell, sample
from .randomness import GENERATORS, GeneratorState
from .reads import APPENDS, Path, Step, reads_of

_CONTAINERS = (list, dict, set, deque)
_WRITES = {*APPENDS, "add", "update", "clear", "insert"}
# With one of these, code can read attributes that it does not name.
_REFLECTION = {"getattr", "setattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"}
_NOT_AT_A_CALL = {
    "__init__",
    "__new__",
    "__post_init__",
    "__repr__",
    "__del__",
    "__init_subclass__",
}
_WRAPPED = (staticmethod, classmethod, property, functools.cached_property, functools.partialmethod)
_OURS = (Origin.USER, Origin.MODEL)


class Watch:
    """The `places` that `f` or the `settings` among its arguments lead to, as they are now."""

    def __init__(self, f: Callable[..., object], settings: Iterable[object] = ()) -> None:
        self.places: dict[Hashable, Place] = {}
        self.names: set[Step] = set()  # that the user's code consults, and its words on errors
        self.variables: list[object] = []  # what the outermost user's function names
        self._outermost: FunctionType | None = None
        self.reached: dict[int, object] = {}
        self._home = getattr(f, "__globals__", None)  # the user's, even if it is installed
        self._work: deque[tuple[Any, ...]] = deque()
        self._glanced: dict[int, object] = {}
        self._objects: list[tuple[Any, set[str]]] = []  # with the names of their attributes
        self._loose: dict[tuple[tuple[Step, ...], bool, bool], None] = {}
        self._consulted: dict[Step, set[tuple[Step, ...]]] = defaultdict(set)
        self._waiting: dict[Step, list[tuple[FunctionType, Path]]] = defaultdict(list)
        for x in (f, *settings):
            self._reach(x, "an argument")
        while self._work:
            action, *arguments = self._work.popleft()
            action(*arguments)
            if not self._work and self.names & _REFLECTION:
                self._open_objects()

    @property
    def catches(self) -> bool:
        """Whether the user's code can end an exception."""
        return not self.names.isdisjoint(("except", "suppress", "__exit__"))

    def changed(self) -> list[Place]:
        """The places that hold something else by now."""
        return [place for place in self.places.values() if not place.holds()]

    def undo(self, everything: bool = True) -> None:
        """Put back what changed, so that `f` can run again as if it were the first time."""
        for place in self.changed():
            if everything or place.consulted:
                place.restore()

    def _add(self, key: Hashable, make: Callable[[], Place], consulted: bool = True) -> Any:
        place = self.places.get(key) or self.places.setdefault(key, make())
        place.consulted |= consulted
        return place

    def _reach(self, x: object, name: str) -> None:
        if not isinstance(x, ATOMS) and x is not MISSING and id(x) not in self.reached:
            self.reached[id(x)] = x
            self._work.append((self._explore, x, name))

    def _explore(self, x: Any, name: str) -> None:
        """Watch all of an object that may be used in any way."""
        parts: Iterable[object] = ()
        if isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, MethodType):
            parts = x.__func__, x.__self__
        elif isinstance(x, functools.partial):
            parts = x.func, *x.args, *x.keywords.values()
        elif isinstance(x, np.ndarray):
            if x.flags.writeable or not x.flags.owndata:
                self._add(id(x), lambda: Numbers(name, x))
            parts = sample(x.ravel()) if x.dtype == object else ()
        elif isinstance(x, _CONTAINERS):
            if not self._add(id(x), lambda: Contents(name, x)).by_value:
                parts = sample([*x, *x.values()] if isinstance(x, dict) else list(x))
        elif isinstance(x, (tuple, frozenset)):
            parts = sample(tuple(x))
        elif isinstance(x, GENERATORS):
            self._add(id(x), lambda: GeneratorState(name, x))
        elif isinstance(x, Iterator) and not isinstance(x, io.IOBase) and _is_foreign(x):
            self._add(id(x), lambda: Stream(name))
        elif _is_foreign(x):
            self._foreign(x, name)
        if isinstance(x, (Mapping, Sequence)) and type(x).__dictoffset__:
            for key in ("data", "maps", "_data"):  # of UserDict, UserList, ChainMap, os.environ
                self._follow(x, name, (key,), True, [])
        for part in parts:
            self._reach(part, name)
        if not (type(x) in (*_CONTAINERS, tuple, np.ndarray) or _origin(x) is Origin.ENGINE):
            self._object(x)

    def _function(self, f: FunctionType) -> None:
        origin = origins.of_file(f.__code__.co_filename)
        if origin is Origin.INSTALLED and f.__globals__ is self._home:
            origin = Origin.USER
        if origin not in _OURS:
            return self._glance(f, f.__name__, 0)
        reads = reads_of(f.__code__)
        if origin is Origin.USER:
            self.names |= reads.words
            self._outermost = self._outermost or f
            for key in ("__code__", "__defaults__", "__kwdefaults__"):
                if getattr(f, key):
                    self._add((id(f), key), functools.partial(Attribute, f.__name__, f, key))
            self._reach(f.__defaults__, f"a default of {f.__name__}")
            self._reach(f.__kwdefaults__, f"a default of {f.__name__}")
        for path in reads.paths:
            needed = path.purpose is None or self._is_consulted(path.purpose)
            if not needed and path.purpose:
                self._waiting[path.purpose[0]].append((f, path))
            self._start(f, path, needed)

    def _is_consulted(self, group: tuple[Step, ...]) -> bool:
        others = self._consulted[group[0]] if group else ()
        return any(group[: len(other)] == other[: len(group)] for other in others)

    def _start(self, f: FunctionType, path: Path, needed: bool) -> None:
        """Follow one path of a function's code. What is not `needed` is only noted, to undo it."""
        name, steps = str(path.steps[0]), path.steps[1:]
        users = origins.of_file(f.__code__.co_filename) is not Origin.MODEL
        if needed:
            self.names.update(path.steps[path.scope == "local" :] if users else ())
            for group in path.groups():
                self._consulted[group[0]].add(group)
                waiting = self._waiting.pop(group[0], [])
                for pair in waiting:
                    if self._is_consulted(pair[1].purpose or ()):
                        self._work.append((self._start, *pair, True))
                    else:
                        self._waiting[group[0]].append(pair)
        if path.scope == "local":
            for i, step in enumerate(steps):
                if isinstance(step, str):
                    return self._add_loose(steps[i:], needed, path.optional and users)
        elif path.scope == "module":
            module = sys.modules.get(name, MISSING)
            self._follow(module, name, steps, needed, [])
            self._reach(module, name)
        elif path.scope == "global" and not users:
            self._follow(f.__globals__.get(name), name, steps, needed, [])
        else:
            slot: Attribute | Item
            if path.scope == "global":
                key = id(f.__globals__), (name,)
                slot = self._add(key, lambda: Item(name, f.__globals__, name), False)
            else:
                holder = (f.__closure__ or ())[f.__code__.co_freevars.index(name)]
                slot = self._add(id(holder), lambda: cell(name, holder), False)
            if f is self._outermost:
                self.variables.append(slot.old)
            self._follow(slot.old, name, steps, needed, [slot], path.optional)

    def _add_loose(self, steps: tuple[Step, ...], needed: bool, optional: bool) -> None:
        if (steps, needed, optional) not in self._loose:
            self._loose[steps, needed, optional] = None
            for x, names in self._objects:
                self._try(x, names, steps, needed, optional)

    def _object(self, x: object) -> None:
        """Try an object with each path that starts at a local, and with Python's own methods."""
        classes = [kind for kind in _classes(x) if origins.of_class(kind) in _OURS]
        if isinstance(x, (ModuleType, type)) and _origin(x) not in _OURS:
            return
        names = {*getattr(x, "__dict__", ()), *(name for kind in classes for name in vars(kind))}
        self._objects.append((x, names))
        for loose in self._loose:
            self._try(x, names, *loose)
        for kind in classes:
            for name, method in vars(kind).items():
                special = name.startswith("__") and isinstance(method, (FunctionType, *_WRAPPED))
                if special and (isinstance(x, type) or name not in _NOT_AT_A_CALL):
                    self._reach(method, name)
                    self.names.add(name)

    def _try(
        self, x: object, names: set[str], steps: tuple[Step, ...], needed: bool, optional: bool
    ) -> None:
        may_gain = optional and len(steps) == 1 and not isinstance(x, (FunctionType, type))
        if steps[0] in names or (may_gain and hasattr(x, "__dict__")):
            label = getattr(x, "__name__", "") if isinstance(x, (ModuleType, type)) else ""
            self._work.append(
                (self._follow, x, label or type(x).__name__, steps, needed, [], optional)
            )

    def _open_objects(self) -> None:
        for x, names in self._objects:
            if _origin(x) is not Origin.MODEL and not isinstance(x, (FunctionType, ModuleType)):
                for name in names:
                    if not name.startswith("__") and not callable(_look_up(x, name)[1]):
                        self._add_loose((name,), True, False)

    def _follow(
        self,
        x: Any,
        name: str,
        steps: tuple[Step, ...],
        needed: bool,
        trail: list[Place],
        optional: bool = False,
    ) -> None:
        """Take the `steps` from `x`, which the places in `trail` led to."""
        for i, step in enumerate(steps):
            if x is MISSING or isinstance(x, ATOMS):
                break
            if type(x) in _CONTAINERS and step in _WRITES:
                self._add(id(x), functools.partial(Contents, name, x), False)
                return
            if isinstance(step, tuple):
                if not isinstance(x, (dict, list)) or not _is_foreign(x):
                    break
                name += f"[{step[0]!r}]"
                slot = self._add((id(x), step), functools.partial(Item, name, x, step[0]), False)
            elif isinstance(x, (ModuleType, type)) and _origin(x) not in _OURS:
                x = vars(x).get(step)
                continue
            else:
                owner, found = _look_up(x, step)
                if isinstance(owner, type) and hasattr(type(found), "__get__"):
                    if origins.of_class(owner) in _OURS:  # a method or a property
                        self._method(x, owner, step)
                        needed = True
                    break
                if found is MISSING and not (optional and i == len(steps) - 1):
                    break
                name += f".{step}"
                make = functools.partial(Attribute, name, x, step, owner)
                slot = self._add((id(x), step), make, False)
            x, trail = slot.old, [*trail, slot]
        if needed or callable(x) or isinstance(x, GENERATORS):
            for place in trail:
                place.consulted = True
            self._reach(x, name)
        elif isinstance(x, (*_CONTAINERS, np.ndarray)):
            kind: Callable[..., Place] = Numbers if isinstance(x, np.ndarray) else Contents
            self._add(id(x), lambda: kind(name, x), False)

    def _method(self, x: object, owner: type, name: str) -> None:
        for kind in _classes(x):  # `super()` may go on to any of them
            if name in vars(kind) and origins.of_class(kind) in _OURS:
                self._reach(vars(kind)[name], name)
        if origins.of_class(owner) is Origin.USER and isinstance(vars(owner)[name], FunctionType):
            self._add((id(x), name), lambda: Attribute(f"{owner.__name__}.{name}", x, name))

    def _foreign(self, x: object, name: str) -> None:
        """An object whose code is not searched: its own arrays, and whatever it wraps."""
        fields = getattr(x, "__dict__", {}) if _origin(x) is Origin.INSTALLED else {}
        if not isinstance(x, (ModuleType, type)):
            for key, field in fields.items():
                if type(field) is np.ndarray:
                    self._follow(x, name, (key,), True, [])
            if "_mgr" in fields:  # a frame or a series of pandas
                blocks = [(block, "values") for block in getattr(fields["_mgr"], "blocks", ())]
                for holder, key in [(x, "_mgr"), (fields["_mgr"], "blocks"), *blocks]:
                    self._add((id(holder), key), functools.partial(Attribute, name, holder, key))
                for block, _ in blocks:
                    self._reach(block.values, name)
        self._glance(x, name, 0)

    def _glance(self, x: object, name: str, depth: int) -> None:
        """Look inside what is installed for the user's own functions, objects and generators."""
        if isinstance(x, (*ATOMS, Node, ModuleType, type, np.ndarray)) or id(x) in self._glanced:
            return
        self._glanced[id(x)] = x
        if isinstance(x, np.errstate):  # as a decorator
            self.names.update(part for part in gc.get_referents(x) if isinstance(part, str))
        parts: list[object]
        if isinstance(x, FunctionType):
            parts = [*(x.__closure__ or ()), x.__defaults__, vars(x)]
        elif str(type(x).__module__).startswith(__package__):  # compiled, with all its programs
            parts = [getattr(x, "__wrapped__", None)]
        else:
            depth += hasattr(x, "__dict__") and not callable(x) and not isinstance(x, _WRAPPED)
            parts = gc.get_referents(x) if depth <= 2 else []
        for part in parts if len(parts) <= 256 else ():
            if isinstance(part, (*GENERATORS, functools.partial)) or _origin(part) in _OURS:
                self._reach(part, name)
            elif part is not vars(builtins):
                self._work.append((self._glance, part, name, depth))


def _origin(x: object) -> Origin:
    if isinstance(x, FunctionType):
        return origins.of_file(x.__code__.co_filename)
    if isinstance(x, ModuleType):
        return origins.of_module(x)
    return origins.of_class(x if isinstance(x, type) else type(x))


def _is_foreign(x: object) -> bool:
    return _origin(x) not in _OURS


def _classes(x: object) -> tuple[type, ...]:
    return x.__mro__ if isinstance(x, type) else type(x).__mro__


def _look_up(x: object, name: str) -> tuple[Any, object]:
    """The object or class that has an attribute, and what it has, without running any code."""
    owner = next((kind for kind in _classes(x) if name in vars(kind)), None)
    found = vars(owner)[name] if owner is not None else MISSING
    if not isinstance(x, type) and not hasattr(type(found), "__set__"):
        fields = getattr(x, "__dict__", {}) if type(x).__dictoffset__ else {}
        if name in fields:
            return x, fields[name]
    if not isinstance(x, type) and type(found) is MemberDescriptorType:
        return x, getattr(x, name, MISSING)
    return x if owner is None else owner, found
