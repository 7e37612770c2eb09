"""Whose code is this? The user's is watched; what is installed is trusted not to change."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
from enum import Enum
from functools import lru_cache
from types import ModuleType

import numpy as np

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MODELS = tuple(_PACKAGE + name + os.sep for name in ("nn", "bayes"))
_INSTALLED = (
    "<frozen ",
    os.path.dirname(np.__file__) + os.sep,
    *(sysconfig.get_path(x) + os.sep for x in ("stdlib", "purelib", "platlib")),
    *(folder + os.sep for folder in (*site.getsitepackages(), site.getusersitepackages())),
)


class Origin(Enum):
    """A model's code is ours, but users and fits change its attributes."""

    USER, MODEL, ENGINE, INSTALLED = range(4)


@lru_cache(maxsize=1024)
def of_file(filename: str) -> Origin:
    """The origin of the code in a file."""
    if filename.startswith((_PACKAGE, "<autograd_lite")):
        return Origin.MODEL if filename.startswith(_MODELS) else Origin.ENGINE
    return Origin.INSTALLED if filename.startswith(_INSTALLED) else Origin.USER


def of_module(module: ModuleType | None) -> Origin:
    """The origin of a module. One with no file is built in, or was made by the user."""
    if filename := getattr(module, "__dict__", {}).get("__file__"):
        return of_file(str(filename))
    name = getattr(module, "__name__", "")
    return Origin.INSTALLED if name in sys.builtin_module_names else Origin.USER


def of_class(kind: type) -> Origin:
    """The origin of a class."""
    name = str(getattr(kind, "__module__", ""))
    if name in ("builtins", "types", "abc") and kind.__flags__ & 512:
        # `exec`, `type(...)` and `make_dataclass` leave these names on the classes that they make.
        known = getattr(sys.modules[name], kind.__name__, None) is kind
        return Origin.INSTALLED if known else Origin.USER
    return of_module(sys.modules.get(name))
