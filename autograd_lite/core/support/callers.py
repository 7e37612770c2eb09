"""Telling the user's code from a library's, so that a node can look plain to the user alone."""

from __future__ import annotations

import dis
import functools
import gc
import sys
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..node import Node
from .modes import current

# These see a node's true class. They either hand it back to us, or convert it and get an error.
_LIBRARIES = {"autograd_lite", "numpy", "scipy", "pandas", "sklearn", "matplotlib"}
_HOLD_NO_STATE = (type, ModuleType, FunctionType, Node, set, frozenset)


class _Askers(dict[object, bool | None]):
    """Whether a module is the user's, by name. None means that its caller decides."""

    def __missing__(self, name: object) -> bool | None:
        package = str(name).partition(".")[0]
        self[name] = None if package in sys.stdlib_module_names else package not in _LIBRARIES
        return self[name]


_ASKERS = _Askers()


def asked_by_user() -> bool:
    """Whether the calling method was called by the user's code, or on its behalf."""
    frame: Any = sys._getframe(2)
    while frame is not None:
        answer = _ASKERS[frame.f_globals.get("__name__")]
        if answer or (answer is False and frame.f_code.co_name != "isscalar"):
            return answer
        frame = frame.f_back
    return False


def passing_for(plain_class: Callable[[Any], type]) -> Any:
    """Make a `__class__` property, with which the user's `isinstance` sees the plain class."""

    def get(node: object) -> type:
        if (transform := current().transform) is None or not asked_by_user():
            return type(node)
        transform.passed_for_plain = True
        return plain_class(node)

    return property(get)


set_class: Callable[[object, type], None] = vars(object)["__class__"].__set__


def is_stored(x: object, frame: FrameType) -> bool:
    """Whether running code could have read `x` from an attribute, a dict or an outer variable."""
    code, variables = frame.f_code, frame.f_locals
    outer = {name: frame.f_globals.get(name) for name in code.co_names}
    outer |= {name: variables.get(name) for name in code.co_freevars}
    found = [outer.get(name) for name in _assigned_outer_names(code)]  # the others are constants
    holders = [*outer.values()] + [y for y in variables.values() if type(y) not in (list, tuple)]
    for _ in range(3):  # an object, its dict, and a tuple in that
        parts = (  # a match with a dict's key is seen when the number is hashed
            y.values() if type(y) is dict else gc.get_referents(y)
            for y in holders
            if not issubclass(type(y), _HOLD_NO_STATE)
        )
        holders = [y for part in parts if len(part) < 1000 for y in part]
        found += holders
    return any(y is x for y in found)


@functools.lru_cache(maxsize=1024)
def _assigned_outer_names(code: CodeType) -> set[str]:
    stores = (x for x in dis.get_instructions(code) if x.opname in ("STORE_GLOBAL", "STORE_DEREF"))
    return {x.argval for x in stores}
