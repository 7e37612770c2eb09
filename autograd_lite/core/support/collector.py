"""Hiding scalar graphs from Python's cycle collector, when the core is compiled.

A graph has no cycles, but searching it for them takes nearly half of a training step. So a Value is
hidden from the collector if everything that it refers to is hidden. Anything that could put it in a
cycle reveals it again. IS_TRACKED, TRACK and UNTRACK are CPython's functions, declared in
collector.pxd.
"""

import gc
from types import ModuleType
from typing import Any

from ..node import Node
from .modes import current

BUILT = not __file__.endswith(".py")  # whether the core runs as an extension module


def hide(node: Node, left: object, right: object, kind: type) -> None:
    """Hide a new scalar from the collector, unless one of its operands could lead back to it."""
    if type(node) is not kind or node._call is not None:  # a subclass or a Call may hold anything
        return
    if not (IS_TRACKED(left) or IS_TRACKED(right)) or _is_element_of_a_leaf(left, right):  # type: ignore[name-defined]  # noqa: F821
        UNTRACK(node)  # type: ignore[name-defined]  # noqa: F821


def _is_element_of_a_leaf(tensor: Any, index: object) -> bool:
    """A user's Tensor is never part of a cycle: it refuses writes and has no `__dict__`."""
    if type(index) is not tuple or current().transform is not None:
        return False
    return tensor._call is None and tensor._leaf is None and not type(tensor).__dictoffset__


def reveal(node: Node, attached: object) -> None:
    """Reveal a node that now refers to `attached`, and any hidden nodes that lead back to it."""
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
