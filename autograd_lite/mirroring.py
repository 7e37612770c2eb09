"""Builds mirrors: drop-in modules, such as `autograd_lite.scipy.linalg` for `scipy.linalg`.

A file defines the functions that differ, under `@replaces`, and calls `mirror(__name__)`. Every
other name is then the original's, and a submodule that has no file is made when it is imported.
"""

from __future__ import annotations

import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from .arrays.buffers import on_plain_arrays
from .core.support.modes import current
from .core.support.operands import holds_nodes
from .core.support.registry import FUNCTIONS, unsupported

Function = Callable[..., Any]
Replacement = TypeVar("Replacement")

_PREFIX = f"{__package__}."
_MIRRORS: set[str] = set()
# By the id of the original, so that each of its aliases and paths leads to the one replacement.
_REPLACEMENTS: dict[int, object] = {}
# By package: a function that wraps its objects. Without one, its functions reject nodes.
ADAPTERS: dict[str, Callable[[str, object], object]] = {}
# By exact class: a function that converts a result of that class so that it accepts nodes.
ADOPTERS: dict[type, Function] = {}


class NodeReturned(Exception):
    """A callback returned a node to a function that takes only plain numbers."""


class _Watched:
    """Wraps a callback, and raises if it returns a node. Unlike a closure, it can be pickled."""

    def __init__(self, function: Function) -> None:
        self.__wrapped__ = function

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __call__(self, *args: object, **options: object) -> object:
        result = self.__wrapped__(*args, **options)
        if type(result) is not float and holds_nodes(result):
            raise NodeReturned
        return result


def _watched(x: Any) -> object:
    """Wrap a user's callback. NumPy's and SciPy's are left alone, since their types are checked."""
    if type(x) in (list, tuple) and x and callable(x[0]):  # such as the events of solve_ivp
        return type(x)(map(_watched, x))
    if not callable(x) or isinstance(x, type) or inspect.isbuiltin(x):
        return x
    modules = (str(getattr(y, "__module__", "")) for y in (x, *x.__class__.__mro__))
    return x if any(module.startswith(("numpy", "scipy")) for module in modules) else _Watched(x)


def watching(original: Function) -> Function:
    """Wrap `original` so that it raises NodeReturned if one of its callbacks returns a node."""
    return lambda *args, **options: original(
        *map(_watched, args), **{key: _watched(x) for key, x in options.items()}
    )


def adopted(result: Any) -> Any:
    """Convert the result of an original function, if its class is listed in `ADOPTERS`."""
    if type(result) is tuple:
        return tuple(map(adopted, result))
    if type(result) is dict:
        return {key: adopted(x) for key, x in result.items()}
    return ADOPTERS[type(result)](result) if type(result) in ADOPTERS else result


def sees_node(args: Collection[object], options: Mapping[str, object]) -> bool:
    """Whether a call has a node among its arguments, alone or inside a list."""
    return any(map(holds_nodes, args)) or any(map(holds_nodes, options.values()))


def plainly(original: Function, args: tuple[object, ...], options: dict[str, object]) -> Any:
    """Call `original` on plain arguments. In a transform, the arrays it returns can hold nodes."""
    if current().transform is None:
        return adopted(original(*args, **options))
    return adopted(on_plain_arrays(original, args, options))


def stand_in_for(name: str, replacement: Replacement) -> Replacement:
    """Have every mirror offer `replacement` for the object with this dotted name."""
    _REPLACEMENTS[id(pkgutil.resolve_name(name))] = replacement
    return replacement


def offer(name: str, call: Function) -> Function:
    """Have every mirror offer `call`, dressed as the function with this dotted name."""
    return stand_in_for(name, dressed(call, name, pkgutil.resolve_name(name)))


def replacement_for(original: object) -> object:
    """Return the replacement registered for an object, or the object itself if there is none."""
    return _REPLACEMENTS.get(id(original), original)


def replaces(
    name: str, *, always: bool = False, unneeded: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Make the decorated function what a mirror runs for `name` when a node is passed.

    The function declares the parameters that it supports, under the original's names. Any other
    argument raises a TypeError, unless it has its default value or is listed in `unneeded`.
    With `always`, the function also runs when no node is passed.
    """

    def decorate(version: Function) -> Function:
        original, FUNCTIONS[name] = pkgutil.resolve_name(name), version
        on_nodes = _with_options_checked(name, original, version, unneeded)

        def call(*args: object, **options: object) -> object:
            if always or sees_node(args, options):
                return on_nodes(*args, **options)
            return plainly(original, args, options)

        return offer(name, call)

    return decorate


def refusing(name: str, original: Function) -> Function:
    """Wrap a function that has no derivative, so that a node raises an error that names it."""

    def call(*args: object, **options: object) -> object:
        if sees_node(args, options):
            raise unsupported(name)
        try:
            return plainly(watching(original), args, options)
        except NodeReturned:
            raise unsupported(f"{name}, whose callback returned a node,") from None

    return dressed(call, name, original)


class KnownToNumba:
    """A mixin that makes Numba compile a call to a wrapper as a call to the wrapped function."""

    __wrapped__: Function

    @property
    def _numba_type_(self) -> object:
        from numba.core.registry import cpu_target

        return cpu_target.typing_context.resolve_value_type(self.__wrapped__)


class _Wrapper(KnownToNumba, functools.partial[Any]):
    """A callable wrapper. A plain function could not have the property that Numba reads."""

    def __reduce__(self) -> str:
        return self.__qualname__  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def dressed(call: Function, name: str, original: Function) -> Function:
    """Give `call` the original's signature and docstring, and a name that pickle can import."""
    ours = functools.update_wrapper(_Wrapper(call), original, updated=())
    module, _, ours.__qualname__ = name.rpartition(".")
    ours.__module__ = _PREFIX + module
    return ours


def _with_options_checked(
    name: str, original: Function, version: Function, unneeded: Collection[str]
) -> Function:
    try:
        signature = inspect.signature(original)
    except (TypeError, ValueError):
        return version
    theirs, ours = signature.parameters, inspect.signature(version).parameters
    if any(
        p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in (*theirs.values(), *ours.values())
    ):
        return version
    takes_any = any(p.kind is p.VAR_KEYWORD for p in ours.values())

    def call(*args: object, **options: object) -> object:
        signature.bind(*args, **options)  # raises as the original would
        given = dict(zip(theirs, args, strict=False)) | options
        for key in () if takes_any else [key for key in given if key not in ours]:
            value, default = given.pop(key), theirs[key].default if key in theirs else ...
            is_default = value is default or (type(value) in (int, float, str) and value == default)
            if not is_default and key not in unneeded:
                raise TypeError(
                    f"On nodes, {name} does not support the option {key}={value!r}. Leave it "
                    "out, or pass x.data if no gradient is needed."
                )
        return version(**given)

    return call


def mirror(name: str) -> None:
    """Give the module `name` every name that its original has and it does not define."""
    module, original = sys.modules[name], importlib.import_module(name.removeprefix(_PREFIX))
    public = [x for x in dir(original) if not x.startswith("_")]

    def find(attribute: str) -> object:
        if attribute in ("__file__", "__path__", "__cached__") or not hasattr(original, attribute):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        found = _counterpart(original, attribute)
        if not isinstance(getattr(original, attribute), type):  # a class may depend on the mode
            vars(module)[attribute] = found
        return found

    vars(module).update(
        __getattr__=find,
        __dir__=lambda: dir(original),
        __all__=list(getattr(original, "__all__", public)),
    )
    if hasattr(original, "__path__"):
        vars(module).setdefault("__path__", [])  # only a package may have submodules
    _MIRRORS.add(name)


def _counterpart(original: ModuleType, attribute: str) -> object:
    found = getattr(original, attribute)
    package = original.__name__.partition(".")[0]
    if id(found) in _REPLACEMENTS:
        return _REPLACEMENTS[id(found)]
    if isinstance(found, ModuleType) and found.__name__.startswith(f"{package}."):
        return importlib.import_module(_PREFIX + found.__name__)
    if package in ADAPTERS and not attribute.startswith("_"):
        return ADAPTERS[package](f"{original.__name__}.{attribute}", found)
    # Ufuncs and NumPy's dispatching functions already pass nodes to us. Classes are not wrapped,
    # so that isinstance and subclassing work.
    compiled = inspect.isbuiltin(found) or type(found).__name__ == "cython_function_or_method"
    plain_function = inspect.isfunction(found) or compiled
    if plain_function and not attribute.startswith("_"):
        return refusing(f"{original.__name__}.{attribute}", found)
    return found


class _Submodules(MetaPathFinder, Loader):
    """Makes the submodules of a mirror that have no file. It is asked after every other finder."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        inside_mirror = name.rpartition(".")[0] in _MIRRORS
        if inside_mirror and importlib.util.find_spec(name.removeprefix(_PREFIX)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        mirror(module.__name__)


sys.meta_path.append(_Submodules())
