"""Keeping scalar graphs out of the way of Python's cycle collector, where the package is built.

A graph has no cycles, yet searching it for them takes nearly half of a step. So a Value is hidden
from the collector if all that it refers to is hidden. Whatever could give it a cycle reveals it.
The names in capitals that this file does not define are CPython's: see collector.pxd.
"""

import gc
from types import ModuleType
from typing import Any

from ..node import Node
from .modes import current

BUILT = not __file__.endswith(".py")  # whether the core runs as an extension module


def hide(node: Node, left: object, right: object, kind: type) -> None:
    """Take a new scalar from the collector, unless one of its operands could lead back to it."""
    if type(node) is not kind or node._call is not None:  # a subclass or a Call may hold anything
        return
    if not (IS_TRACKED(left) or IS_TRACKED(right)) or _is_element_of_a_leaf(left, right):  # type: ignore[name-defined]  # noqa: F821
        UNTRACK(node)  # type: ignore[name-defined]  # noqa: F821


def _is_element_of_a_leaf(tensor: Any, index: object) -> bool:
    """The user's own Tensors cannot be written into, and hold no attributes."""
    if type(index) is not tuple or current().transform is not None:
        return False
    return tensor._call is None and tensor._leaf is None and not type(tensor).__dictoffset__


def reveal(node: Node, attached: object) -> None:
    """Give back a node that now refers to `attached`, and the hidden nodes on a way back to it."""
    pending, seen = [attached, node] if BUILT else [], set()
    while pending:
        x = pending.pop()
        if isinstance(x, Node):
            if gc.is_tracked(x) or x._serial < node._serial:  # nothing older was computed from it
                continue
            TRACK(x)  # type: ignore[name-defined]  # noqa: F821
        elif id(x) in seen or isinstance(x, (type, ModuleType)) or _is_namespace(x):
            continue
        seen.add(id(x))
        pending += gc.get_referents(x)


def _is_namespace(x: object) -> bool:
    return type(x) is dict and "__spec__" in x
