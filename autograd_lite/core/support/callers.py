"""Telling the user's code from a library's, so that a node can look plain to the user alone."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .modes import current

# These see a node's true class. They either hand it back to us, or convert it and get an error.
_LIBRARIES = {"autograd_lite", "numpy", "scipy", "pandas", "sklearn", "matplotlib"}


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
