"""Guards: where a traced number decides what Python does, the compiled program checks it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .modes import current, user_line
from .node import Node
from .primitive import Call, Primitive, new_node
from .registry import implements

GUARD = Primitive("guard", lambda x, expected: bool(np.all(x == expected)), query=True)


@implements("guard")
def guard(node: Node, expected: Any) -> None:
    """Note that the rest of the trace holds only while `node` equals `expected`."""
    trace = current().trace
    assert trace is not None
    call = Call(GUARD, (node, expected), (node._data, expected), {}, True, user_line())
    trace.guards.append(new_node(True, call))
