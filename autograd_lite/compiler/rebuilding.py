"""Recording the graph inside a composite operation: a compiled function, or a `scan`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..core.graph import Graph
from ..core.node import tick
from ..core.support.modes import changed
from ..transforms.recording import fresh_input


def rebuilt(
    run: Callable[[list[Any]], Any], operands: Sequence[Any], varying: Iterable[int]
) -> tuple[Any, list[Any], Graph]:
    """Call `run` with a new node for each operand at the positions `varying`.

    Returns the result, each operand's node or None, and the graph between them.
    """
    with changed(recording=True):
        nodes = {i: fresh_input(operands[i]) for i in varying}
        start = tick()
        result = run([nodes.get(i, x) for i, x in enumerate(operands)])
    graph = Graph([result], start).restrict(nodes.values())
    return result, [*map(nodes.get, range(len(operands)))], graph
