"""Finding all that a function can read besides its inputs, so that a change causes a new trace.

The search starts at the function and follows the paths that its code names. An object at the end
of a path may go anywhere, so it is then tried with every path that starts at a local variable.
"""

from __future__ import annotations

import functools
import gc
import io
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from itertools import dropwhile
from queue import Queue
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from . import origins
from .objects import (
    DESCRIPTORS,
    OURS,
    classes_of,
    fields_of,
    hidden_in,
    is_foreign,
    look_up,
    origin_of,
    used_by,
)
from .origins import Origin
from .places import (
    ATOMS,
    MISSING,
    Attribute,
    Contents,
    Item,
    Numbers,
    Place,
    Probe,
    Stream,
    cell,
    sample,
)
from .randomness import GENERATORS, GeneratorState
from .reads import APPENDS, Path, Step, reads_of

_CONTAINERS = (list, dict, set, deque)
_WRITES = {*APPENDS, "add", "update", "clear", "insert"}
# With one of these, code can read attributes that it does not name.
_REFLECTION = {"getattr", "setattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"}
_NOT_AT_A_CALL = {"__init__", "__new__", "__post_init__", "__repr__", "__del__"}
_WRAPPED_CONTAINERS = {"data", "maps", "_data", "queue"}  # in UserDict, os.environ and their kin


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
        self._objects: list[tuple[object, set[str]]] = []  # with the names of their attributes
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

    def _explore(self, x: object, name: str) -> None:
        """Watch all of an object that may be used in any way."""
        parts: Iterable[object] = ()
        if isinstance(x, FunctionType):
            self._function(x)
        elif isinstance(x, MethodType):
            parts = x.__func__, x.__self__
        elif isinstance(x, (BuiltinMethodType, MethodWrapperType)):
            parts = () if x.__name__ in _WRITES else (x.__self__,)
        elif isinstance(x, ContextVar):
            self._add(id(x), lambda: Probe(name, functools.partial(x.get, None)))
            parts = (x.get(None),)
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
        elif isinstance(x, Iterator) and not isinstance(x, io.IOBase) and is_foreign(x):
            self._add(id(x), lambda: Stream(name))
        elif is_foreign(x):
            self._foreign(x, name)
        if isinstance(x, (Mapping, Sequence, Queue)):
            for key in _WRAPPED_CONTAINERS & fields_of(x).keys():
                self._follow(x, name, (key,), True, [])
        for part in parts:
            self._reach(part, name)
        if not (type(x) in (*_CONTAINERS, tuple, np.ndarray) or origin_of(x) is Origin.ENGINE):
            self._object(x)

    def _function(self, f: FunctionType) -> None:
        origin = origins.of_file(f.__code__.co_filename)
        if origin is Origin.INSTALLED and f.__globals__ is self._home:
            origin = Origin.USER
        if origin is not Origin.USER or "__create_fn__" in f.__code__.co_qualname:  # a dataclass's
            return self._glance(f, f.__name__)
        reads = reads_of(f.__code__)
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
        if needed:
            self.names.update(path.steps[path.scope == "local" :])
            for group in path.groups():
                self._consulted[group[0]].add(group)
                waiting = self._waiting.pop(group[0], [])
                for pair in waiting:
                    if self._is_consulted(pair[1].purpose or ()):
                        self._work.append((self._start, *pair, True))
                    else:
                        self._waiting[group[0]].append(pair)
        if path.scope == "local":
            self._add_loose(steps, needed, path.optional)
        elif path.scope == "module":
            module = sys.modules.get(name, MISSING)
            self._follow(module, name, steps, needed, [])
            self._reach(module, name)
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
        """Try every object with steps that start from we know not what."""
        steps = tuple(dropwhile(lambda step: not isinstance(step, str), steps))
        if steps and (steps, needed, optional) not in self._loose:
            self._loose[steps, needed, optional] = None
            for x, names in self._objects:
                self._try(x, names, steps, needed, optional)

    def _object(self, x: object) -> None:
        """Try an object with each path that starts at a local, and with Python's own methods."""
        classes = [kind for kind in classes_of(x) if origins.of_class(kind) in OURS]
        if isinstance(x, (ModuleType, type)) and origin_of(x) not in OURS:
            return
        names = {*fields_of(x), *(name for kind in classes for name in vars(kind))}
        self._objects.append((x, names))
        for loose in self._loose:
            self._try(x, names, *loose)
        for kind in classes:
            if origins.of_class(kind) is Origin.MODEL:
                for name in () if isinstance(x, type) else sorted(names & used_by(kind)):
                    self._try(x, names, (name,), True, False)
                continue
            for name, method in vars(kind).items():
                special = name.startswith("__") and isinstance(method, (FunctionType, *DESCRIPTORS))
                if special and (isinstance(x, type) or name not in _NOT_AT_A_CALL):
                    self._reach(method, name)
                    self.names.add(name)

    def _try(
        self, x: object, names: set[str], steps: tuple[Step, ...], needed: bool, optional: bool
    ) -> None:
        may_gain = optional and len(steps) == 1 and not isinstance(x, (FunctionType, type))
        if steps[0] in names or (may_gain and type(x).__dictoffset__):
            label = getattr(x, "__name__", "") if isinstance(x, (ModuleType, type)) else ""
            self._work.append(
                (self._follow, x, label or type(x).__name__, steps, needed, [], optional)
            )

    def _open_objects(self) -> None:
        for x, names in self._objects:
            if origin_of(x) is not Origin.MODEL and not isinstance(x, (FunctionType, ModuleType)):
                for name in names:
                    if not name.startswith("__") and not callable(look_up(x, name)[1]):
                        self._add_loose((name,), True, False)

    def _follow(
        self,
        x: object,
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
            if isinstance(x, io.IOBase) and str(step).startswith("read"):
                self._add(id(x), functools.partial(Stream, name))
            if isinstance(step, tuple):
                if not isinstance(x, (dict, list)) or not is_foreign(x):
                    break
                name += f"[{step[0]!r}]"
                slot = self._add((id(x), step), functools.partial(Item, name, x, step[0]), False)
            elif isinstance(x, (ModuleType, type)) and origin_of(x) not in OURS:
                x = vars(x).get(step)
                continue
            else:
                owner, found = look_up(x, step)
                if isinstance(owner, type) and hasattr(type(found), "__get__"):
                    if origins.of_class(owner) in OURS:  # a method or a property
                        self._method(x, owner, step)
                        needed = True
                    break
                if found is MISSING and not (optional and i == len(steps) - 1):
                    break
                name += f".{step}"
                make = functools.partial(Attribute, name, x, step, owner)
                slot = self._add((id(x), step), make, False)
            x, trail = slot.old, [*trail, slot]
        else:
            i = len(steps)
        self._add_loose(
            steps[i:] if look_up(x, "__getattr__")[1] is not MISSING else steps[i + 1 :],
            needed,
            optional,
        )
        if needed or callable(x) or isinstance(x, GENERATORS):
            for place in trail:
                place.consulted = True
            self._reach(x, name)
        elif isinstance(x, (*_CONTAINERS, np.ndarray)):
            kind: Callable[..., Place] = Numbers if isinstance(x, np.ndarray) else Contents
            self._add(id(x), lambda: kind(name, x), False)

    def _method(self, x: object, owner: type, name: str) -> None:
        for kind in classes_of(x):  # `super()` may go on to any of them
            if name in vars(kind) and origins.of_class(kind) in OURS:
                self._reach(vars(kind)[name], name)
        if origins.of_class(owner) is Origin.USER and isinstance(vars(owner)[name], FunctionType):
            self._add((id(x), name), lambda: Attribute(f"{owner.__name__}.{name}", x, name))

    def _foreign(self, x: object, name: str) -> None:
        """An object whose code is not searched: its own arrays, and whatever it wraps."""
        fields = fields_of(x) if origin_of(x) is Origin.INSTALLED else {}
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
        self._glance(x, name)

    def _glance(self, x: object, name: str) -> None:
        for part in hidden_in(x, self._glanced):
            if isinstance(part, np.errstate):  # as a decorator
                self.names.update(word for word in gc.get_referents(part) if isinstance(word, str))
            else:
                self._reach(part, name)
