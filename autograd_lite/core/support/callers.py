"""Inside a transform, a node passes for a plain number with the user's code alone."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .modes import current

# These take a node for what it is: they hand it back to us, or convert it and are refused.
_LIBRARIES = {"autograd_lite", "numpy", "scipy", "pandas", "sklearn", "matplotlib"}


class _Askers(dict[object, bool | None]):
    """For a module's name: True if it is the user's, or None if it only asks for its caller."""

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
    """A `__class__` with which the user's `isinstance` answers as it does on plain numbers."""

    def get(node: object) -> type:
        if (transform := current().transform) is None or not asked_by_user():
            return type(node)
        transform.passed_for_plain = True
        return plain_class(node)

    return property(get)


set_class: Callable[[object, type], None] = vars(object)["__class__"].__set__
