"""Whether two runs of one computation differ by more than rounding can explain."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.graph import Graph
from ..core.node import Node, data_of
from ..core.registry import PRIMITIVES

_RELATIVE = {8: 1e-10, 4: 1e-5, 2: 1e-2}  # by the bytes in a float
_REPLAYS = 3
_MARGIN = 100  # times the spread of the replays


def agree(found: Sequence[Any], expected: Sequence[ArrayLike], slack: Sequence[float] = ()) -> bool:
    """Whether each pair of numbers or arrays is equal to rounding, or to within its `slack`."""
    if len(found) != len(expected):
        return False
    with np.errstate(all="ignore"):
        for i, (a, b) in enumerate(zip(found, expected, strict=True)):
            if type(a) is float and type(b) is float and abs(a - b) <= 1e-10 * abs(b) < np.inf:
                continue
            if np.shape(a) != np.shape(b) or not _close(a, b, slack[i] if slack else 0.0):
                return False
    return True


def _close(a: ArrayLike, b: ArrayLike, slack: float) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    same = (a == b) | ((a != a) & (b != b))
    if same.all() or slack == np.inf:
        return True
    relative = _RELATIVE.get(b.itemsize, 1e-10) if b.dtype.kind == "f" else 0.0
    a, b = a.astype(float), b.astype(float)
    size = np.where(np.isfinite(b), abs(b), 0.0)
    return bool(np.all(same | (abs(a - b) <= relative * (size + size.max() / 100) + slack)))


def rounding_slack(graph: Graph, results: Sequence[object]) -> list[float]:
    """How far rounding could move each result, through cancellation and chaos too.

    The graph is replayed with every operand off by a few units in its last place. That is slow,
    so it is only for results that did not `agree` without it.
    """
    types: set[np.dtype] = {np.dtype(x.dtype) for x in (*graph.order, *graph.boundary)} | {
        np.dtype(float)
    }
    unit = 4 * max(np.finfo(dtype).eps for dtype in types if dtype.kind == "f")
    rng, slack = np.random.default_rng(0), [0.0] * len(results)
    with np.errstate(all="ignore"):
        for _ in range(_REPLAYS):
            values = _replay(graph, float(unit), rng)
            for i, x in enumerate(results):
                if isinstance(x, Node) and x in values:
                    slack[i] = max(slack[i], _MARGIN * _distance(values[x], data_of(x)))
    return slack


def _distance(a: ArrayLike, b: ArrayLike) -> float:
    a, b = np.asarray(a, float), np.asarray(b, float)
    gaps = np.where((a == b) | ((a != a) & (b != b)), 0.0, abs(a - b))
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0.0))


def _replay(graph: Graph, unit: float, rng: np.random.Generator) -> dict[Node, ArrayLike]:
    def shaken(x: object) -> object:
        if isinstance(x, float):
            return x * (1 + unit * (2 * rng.random() - 1))
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            return (x * (1 + unit * rng.uniform(-1, 1, x.shape))).astype(x.dtype)
        return x

    values: dict[Node, ArrayLike] = {}
    for node in reversed(graph.order):
        call = node._call
        operands = node._operands
        inputs = call.inputs if call else [data_of(x) for x in operands]
        primitive = call.primitive if call else PRIMITIVES[str(node.op)]
        # A constant is left alone: an exponent of 2 must stay one.
        numbers = [
            shaken(values.get(x, old)) if isinstance(x, Node) else old
            for x, old in zip(operands, inputs, strict=True)
        ]
        with contextlib.suppress(Exception):  # shaken out of its domain, it keeps its old result
            out = primitive.forward(*numbers, **(call.params if call else {}))
            if np.shape(out) == node.shape:
                values[node] = out if node.shape else np.asarray(out).item()
    return values
