"""All that a function can read besides its inputs, each thing with its guard.

Containers and arrays are guarded whole. Of a module, a class or one of the user's objects, only
the attributes that some code names are, until code appears that could compute a name.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
import types
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ...core.node import Node
from . import contents, guards, trusted
from .contents import CONSTANTS, Unreadable
from .guards import MISSING, Guard, gives, read_slot
from .names import global_names, has_instruction, imported_modules, reflects, words_in

_STATE_WORDS = {"state", "get_state", "getstate"}  # by which code reads a generator with no draw
_GLOBAL_GENERATOR = "np.random"
_CELL = vars(types.CellType)["cell_contents"]


class Snapshot:
    """Each thing is recorded before the first code that could touch it starts.

    With `ahead`, what a function can read is recorded as soon as the function is reached, and not
    when it first runs.
    `cause` says why the snapshot is incomplete, for example that its arrays exceed `max_bytes`.
    """

    def __init__(self, roots: Iterable[object], max_bytes: int, ahead: bool = False) -> None:
        self.guards: list[Guard] = []
        self.generators: list[Guard] = []  # these matter only if the function uses them
        self.cause: str | None = None
        self.seen: dict[int, object] = {}
        self._reflective = False
        self._room, self._ahead = max_bytes, ahead
        self._pending: list[tuple[object, str]] = []
        self._functions: dict[int, list[types.FunctionType]] = {}  # by the id of their code
        self._opened: dict[tuple[int, int], types.CodeType] = {}  # by the ids of code and globals
        self._words: set[str] = set()  # that any code names
        self.users_words: set[str] = set()
        self._entries: set[tuple[int, str]] = set()
        self._deferred: dict[str, list[Callable[[], None]]] = defaultdict(list)  # each adds a guard
        self._objects: list[tuple[dict[str, object], str, set[str]]] = []  # with their first names
        self._empty_properties: list[
            tuple[dict[str, object], str, str]
        ] = []  # properties yet to be cached
        self._modules: dict[int, tuple[dict[str, object], str, set[str]]] = {}
        self._aliases: dict[str, list[types.ModuleType]] = defaultdict(list)
        self._may_draw = False
        if ahead:
            self._watch_global_generator()
        self._add(roots, "")
        self._visit_pending()

    def leads_to(self, code: types.CodeType) -> bool:
        """Whether this is the code of a function that was reached, or that is nested in one."""
        return id(code) in self._functions

    def open(self, code: types.CodeType, space: dict[str, object], local: Iterable[object]) -> None:
        """Record what the user's code can read, given its globals and its local variables."""
        self._open_code(code, space)
        if reflects(code):
            self._visit_pending()
            named = (x for name in code.co_names + code.co_freevars for x in self._aliases[name])
            for thing in [*local, *named]:
                if type(thing) is types.ModuleType:
                    self._whole_module(thing)
        self._visit_pending()

    def mention(self, words: frozenset[str], any_name: bool = False) -> None:
        """Record what trusted code with these words could read of the user's objects."""
        self._name(words)
        if any_name:
            self._guard_every_attribute()
        self._visit_pending()

    def changed(self) -> Guard | None:
        """The guard of something that has changed since it was recorded."""
        every = (*self.generators, *self.guards, *self._no_new_names())
        return next((guard for guard in every if not guard.holds()), None)

    def filled_a_property(self) -> bool:
        """Whether a `cached_property` has got its value since it was recorded."""
        return any(key in space for space, key, _ in self._empty_properties)

    def lasting_guards(self) -> list[Guard]:
        """The guards for later calls, once the function has run and changed nothing."""
        for space, key, name in self._empty_properties:
            self._entry(space, key, name)
        self._visit_pending()
        reads = not self.users_words.isdisjoint(_STATE_WORDS)
        read = [guard for guard in self.generators if reads and guard.name != _GLOBAL_GENERATOR]
        return [*self.guards, *self._no_new_names(), *read]

    def _watch_global_generator(self) -> None:
        """Libraries draw from NumPy's global generator without naming it. It is slow to read."""
        self._may_draw = True
        if numpys := sys.modules.get("numpy.random"):
            self.generators.append(guards.has_not_drawn(_GLOBAL_GENERATOR, numpys.random.__self__))
        else:  # it is slow to import
            self.generators.append(
                Guard(_GLOBAL_GENERATOR, "'numpy.random' not in {0}", (sys.modules,))
            )

    def _no_new_names(self) -> Iterable[Guard]:
        for space, name, present in self._objects:
            test = "{1}.issuperset({0})" if present else "not {0}"
            if not self._reflective:
                test = f"({test} or {{0}}.keys().isdisjoint({{2}} - {{1}}))"
            yield Guard(name, test, (space, present, self._words))
        for space, name, present in self._modules.values():
            if not trusted.is_trusted(name):
                yield Guard(name, "{0}.keys().isdisjoint({1})", (space, self.users_words - present))

    def _refuse(self, cause: str) -> None:
        self.cause = self.cause or cause

    def _reach(self, thing: object, name: str) -> None:
        if type(thing) not in CONSTANTS and id(thing) not in self.seen:
            self.seen[id(thing)] = thing
            self._pending.append((thing, name))

    def _visit_pending(self) -> None:
        while self._pending and not self.cause:
            thing, name = self._pending.pop()
            try:
                self._visit(thing, name)
            except Unreadable as error:
                self._refuse(str(error))
            except Exception:  # it has no pickle, or another thread is changing it
                self._refuse(f"it can reach {name}, a {type(thing).__name__} whose state is hidden")

    def _add(self, found: Iterable[object], name: str) -> None:
        """Add guards, and objects that code could reach without naming them."""
        for x in found:
            label, part = (x.name, x.old) if type(x) is Guard else (name, x)
            if type(x) is Guard:
                self.guards.append(x)
            if type(part) is types.ModuleType:
                self._whole_module(part)
            self._reach(part, label[-80:])

    def _entry(self, space: Mapping[str, object], key: str, owner: str) -> None:
        """Guard one variable or attribute."""
        if (id(space), key) in self._entries or (old := space.get(key, MISSING)) is MISSING:
            return
        self._entries.add((id(space), key))
        theirs = id(space) in self._modules and trusted.is_trusted(owner) and callable(old)
        guard = gives(f"{owner}.{key}".lstrip(".")[-80:], "{0}[{1}]", (space, key), old)
        self._named(key, guard._replace(old=MISSING) if theirs else guard)  # a library's are pure

    def _named(self, key: str, guard: Guard) -> None:
        self.guards.append(guard)
        old: Any = guard.old
        if type(old) is types.ModuleType:
            self._aliases[key].append(old)
        if type(old) is not types.BuiltinFunctionType or type(old.__self__) is not types.ModuleType:
            self._reach(old, guard.name)  # else it is a C function, whose calls a hook will see

    def _name(self, words: frozenset[str]) -> None:
        new = words - self._words
        self._words |= new
        if not self._may_draw and "rand" in " ".join(new):
            self._watch_global_generator()
        for word in new & self._deferred.keys():
            for record in self._deferred.pop(word):
                record()

    def _by_name(self, space: Mapping[str, object], owner: str) -> None:
        for key, x in list(space.items()):
            special = key.startswith("__") and key.endswith("__")  # Python calls these unnamed
            if special and type(x) is types.GetSetDescriptorType:
                continue
            if key in self._words or (_can_run(x) if special else self._reflective):
                self._entry(space, key, owner)
            else:
                self._deferred[key].append(functools.partial(self._entry, space, key, owner))

    def _guard_every_attribute(self) -> None:
        if not self._reflective:
            self._reflective = True
            self._name(frozenset(x for x in self._deferred if not x.endswith("__")))

    def _open_code(self, code: types.CodeType, space: dict[str, object]) -> None:
        if (id(code), id(space)) in self._opened:
            return
        self._opened[id(code), id(space)] = code
        words = words_in(code)
        if not words.isdisjoint(trusted.FRAMES):
            self._refuse(f"{code.co_qualname} looks into frames or other functions' globals")
        if all(words & group for group in trusted.CLOCK_WORDS):
            self._refuse(f"{code.co_qualname} reads the clock")
        if reflects(code) or has_instruction(code, "MATCH_CLASS"):
            self._guard_every_attribute()
        self._name(words)
        self.users_words |= words
        for other, name, _ in list(self._modules.values()):
            for word in words & other.keys():
                self._entry(other, word, name)
        for name in code.co_names if self._ahead else global_names(code):
            if name in space:
                self._entry(space, name, "")
            elif not self._ahead:
                self.guards.append(Guard(name, "{1} not in {0}", (space, name)))
                self._entry(vars(sys.modules["builtins"]), name, "")
        for name in imported_modules(code, space):
            self._entry(sys.modules, name, "")
        for inner in code.co_consts:
            if type(inner) is types.CodeType:
                self._functions.setdefault(id(inner), [])
                if self._ahead:
                    self._open_code(inner, space)
        for function in self._functions.get(id(code), ()):
            self._open_function(function)

    def _open_function(self, function: Any) -> None:
        name, variables = function.__name__, function.__code__.co_freevars
        for variable, cell in zip(variables, function.__closure__ or (), strict=True):
            if (old := read_slot(_CELL, cell)) is MISSING:
                self.guards.append(gives(variable, "{0}({1}, {2})", (read_slot, _CELL, cell), old))
            elif id(cell) not in self.seen:
                self.seen[id(cell)] = cell
                self._named(variable, gives(variable, "{0}.cell_contents", (cell,), old))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if old := getattr(function, part):
                self._add([gives(f"{name}.{part}", f"{{0}}.{part}", (function,), old)], name)

    def _visit(self, thing: Any, name: str) -> None:
        kind = type(thing)  # `isinstance` would run the user's `__class__`
        name = name or kind.__name__
        if kind in (operator.attrgetter, operator.methodcaller):
            self._guard_every_attribute()
        if kind is types.FunctionType:
            self._function(thing)
        elif issubclass(kind, types.ModuleType):
            self._modules[id(vars(thing))] = vars(thing), thing.__name__, set(vars(thing))
            for word in self.users_words & vars(thing).keys():
                self._entry(vars(thing), word, thing.__name__)
        elif issubclass(kind, type):
            self._class(thing)
        elif _is_generator(kind):
            self._reach(kind, name)
            if thing is getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None):
                self._name(frozenset(["random"]))
            elif kind.__name__ != "SystemRandom":
                self.generators.append(guards.has_not_drawn(name, thing))
        elif issubclass(kind, Node):  # a program reads its numbers afresh, so they need no guard
            if thing._link is not None and thing._link.is_plain():
                self._reach(thing._numbers, name)
            if not trusted.is_trusted(kind.__module__):
                self._attributes(thing, name)
        elif (found := contents.special_state(thing, name)) is not None:
            self._add(found, "" if callable(thing) else name)
            if trusted.package_of(kind.__module__) == trusted.ENGINE and "__get__" in vars(kind):
                self._object(vars(thing), name)  # the user's attributes of a transformed function
        else:
            self._room -= thing.nbytes if issubclass(kind, np.ndarray) else 0
            if self._room < 0:
                raise Unreadable(f"it can reach too many numbers to compare, such as {name}")
            self._add(contents.items_of(thing, name), f"{name}[...]")
            self._attributes(thing, name)

    def _whole_module(self, module: types.ModuleType) -> None:
        package = trusted.package_of(module.__name__)
        if package in trusted.PACKAGES or package in sys.stdlib_module_names:
            return self._reach(module, package)
        for key, x in list(vars(module).items()):
            if not key.startswith("__") and (id(vars(module)), key) not in self._entries:
                self._entry(vars(module), key, module.__name__)
                if type(x) is types.ModuleType and trusted.package_of(x.__name__) == package:
                    self._whole_module(x)
        self.guards.append(gives(module.__name__, "len({0})", (vars(module),), len(vars(module))))

    def _function(self, function: Any) -> None:
        code, space = function.__code__, function.__globals__
        if trusted.is_trusted(space.get("__name__")):
            if "<locals>" in code.co_qualname:  # a wrapper, whose closure may hold the user's own
                cells = (read_slot(_CELL, cell) for cell in function.__closure__ or ())
                self._add((*cells, function.__defaults__, function.__kwdefaults__), "")
            return
        self._functions.setdefault(id(code), []).append(function)
        self._object(vars(function), function.__name__)
        if (id(code), id(space)) in self._opened:
            self._open_function(function)
        elif self._ahead:
            self._open_code(code, space)

    def _class(self, kind: type) -> None:
        name = kind.__name__
        if trusted.is_native(kind):
            if not issubclass(kind, BaseException):
                contents.require_pure(kind)
        elif not trusted.is_trusted(kind.__module__) or _was_made_by_user(kind):
            members = vars(kind)
            objects = members, len(members), kind, kind.__mro__
            self.guards.append(Guard(name, "len({0}) == {1} and {2}.__mro__ is {3}", objects))
            self._by_name(members, name)
            self._add((*kind.__bases__, type(kind)), name)

    def _attributes(self, thing: Any, name: str) -> None:
        kind = type(thing)
        if kind in (list, tuple, dict, np.ndarray, np.memmap):
            return
        if not trusted.is_native(kind):
            self._add([gives(name, "type({0})", (thing,), kind)], name)
        members = [pair for base in kind.__mro__ if base is not Node for pair in vars(base).items()]
        native = any(trusted.is_native(base) for base in kind.__mro__[:-1])
        whole = native or any(map(_is_library_class, kind.__mro__[:-1]))  # its code may read any
        for key, slot in members:
            if type(slot) is types.MemberDescriptorType and not trusted.is_native(
                slot.__objclass__
            ):
                record = functools.partial(self._slot, thing, slot, f"{name}.{key}")
                if whole or self._reflective or key in self._words:
                    record()
                else:
                    self._deferred[key].append(record)
        if kind.__dictoffset__ or issubclass(kind, threading.local):
            space = vars(thing)
            self.guards.append(gives(name, "{0}.__dict__", (thing,), space))
            if whole:
                return self._reach(space, name)
            cached = [key for key, x in members if type(x) is functools.cached_property]
            self._empty_properties += [(space, key, name) for key in cached if key not in space]
            self._object(space, name, cached)

    def _slot(self, thing: object, slot: Any, name: str) -> None:
        old = read_slot(slot, thing)
        self._named(slot.__name__, gives(name, "{0}({1}, {2})", (read_slot, slot, thing), old))

    def _object(self, space: dict[str, object], name: str, expected: Iterable[str] = ()) -> None:
        """Guard the attributes in a `__dict__`. It may gain only those that no code names."""
        self._objects.append((space, name, {*space, *expected}))
        self._by_name(space, name)


def _can_run(member: object) -> bool:
    return callable(member) or hasattr(type(member), "__get__")


def _is_generator(kind: type) -> bool:
    return any(base.__module__.startswith(("numpy.random.", "_random")) for base in kind.__mro__)


def _is_library_class(kind: type) -> bool:
    return trusted.is_trusted(kind.__module__) and kind.__module__ not in ("abc", "types", "typing")


def _was_made_by_user(kind: type) -> bool:
    """`type(...)` and `make_dataclass` leave a trusted module's name on the user's class."""
    home = sys.modules.get(kind.__module__)
    return kind.__module__ in ("abc", "types") and getattr(home, kind.__name__, None) is not kind
