"""Stable names for pickled objects, so that moving a source file does not break old pickles.

A public class or function is pickled under its public name. Any other that a pickle may hold is
pickled as a name in this module. `open_released_names` supports the pickles of earlier releases,
which named source files.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TypeVar

Definition = TypeVar("Definition", bound=Callable[..., object])

SOURCES: dict[object, str] = {}  # the module in which each renamed thing is defined
_STORED: dict[str, object] = {}
_LOADED_ON_DEMAND = ("transforms.vmap", "compiler", "nn", "bayes", "viz")

# Pickles of formats 1 and 2 name files. These have since moved, or lost a name that is pickled.
_RELEASED_MODULES = (
    *("batching", "batching.mapping", "core.aliases", "core.modes", "core.node", "core.primitive"),
    *("nn.convolution", "nn.curvature", "nn.history", "nn.jacobians", "nn.losses"),
    *("nn.objective", "nn.quadratic", "nn.training", "testing.report", "viz.page", "viz.stepping"),
)
_RELEASED_NAMES = {"Step": "Slide", "_restored_leaf": "restored_leaf"}


def _rename(definition: object, module: str) -> None:
    SOURCES.setdefault(definition, definition.__module__)
    definition.__module__ = module


def publish(package: str) -> None:
    """Make the public classes and functions that a package has loaded pickle under its name."""
    names = vars(sys.modules[package])
    for definition in map(names.get, names["__all__"]):
        if callable(definition) and definition not in SOURCES:
            _rename(definition, package)


def stored(definition: Definition) -> Definition:
    """Mark a class or function that has no public name, but that a pickle may hold."""
    _rename(definition, __name__)
    _STORED[definition.__name__] = definition
    return definition


def __getattr__(name: str) -> object:
    # `pickle` asks every module for names such as a ufunc's, which must not load the packages.
    is_ours = name[:1].isupper() or name == "_mapped"
    for package in _LOADED_ON_DEMAND:
        if is_ours and name not in _STORED:
            import_module(f"{__package__}.{package}")
    if name not in _STORED:
        raise AttributeError(f"autograd_lite stores nothing under the name {name!r}.")
    return _STORED[name]


def _find_released(module: str, name: str) -> object:
    if name.startswith("__"):  # tools ask every module for `__file__` and the like
        raise AttributeError(name)
    package = module.partition(".")[0]
    homes = [f"{__package__}.{package}"] if package in ("nn", "testing") else []
    for home in map(import_module, [*homes, __package__]):
        if name in home.__all__:
            return getattr(home, name)
    return __getattr__(_RELEASED_NAMES.get(name, name))


def open_released_names() -> None:
    """Let `pickle` find the objects that earlier releases named by their source files."""
    for old in _RELEASED_MODULES:
        name = f"{__package__}.{old}"
        module = sys.modules.setdefault(name, ModuleType(name))
        module.__getattr__ = partial(_find_released, old)  # type: ignore[method-assign]
