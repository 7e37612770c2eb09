"""Keeping unselected elements out of a gradient.

In `np.where(x > 0, np.sqrt(x), 0)` an unselected element gets a cotangent of 0, and the slope of
its square root is NaN. Treating 0 * NaN as 0 everywhere would give `sqrt(x)**2` a wrong slope of 0
at 0. So this sweep carries, beside each cotangent, a mask of the *live* elements: those that the
result depends on. A mask has its node's shape, and None means that all are live.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .graph import Graph
from .modes import changed, current
from .nans import check_share, check_totals
from .node import Array, Node, Shape, data_of, shape_of
from .primitive import Primitive
from .replay import as_it_ran, primitive_of
from .sweep import Cotangents, Patch, shares


@dataclass(eq=False, repr=False, kw_only=True)
class Composite(Primitive):
    """A whole function as one node. `rebuild(*operands)` gives its result, inputs and graph."""

    rebuild: Callable[..., tuple[Any, list[Any], Graph]]


class Masks:
    """The live elements of each node: the union over its uses."""

    def __init__(self, seeds: dict[Node, Any]) -> None:
        self.whole: set[Node] = set()
        self.counts = Cotangents({})  # masks go through the same sums as cotangents do
        for node, live in seeds.items():
            self.add(node, live)

    def add(self, node: Node, live: Any) -> None:
        """Mark more of a node's elements as live."""
        if live is None:
            self.whole.add(node)
        elif type(live) is Patch:
            self.counts.add(node, live)
        else:
            shape = np.broadcast_shapes(shape_of(live), node.shape)
            self.counts.add(node, live + np.zeros(shape))

    def take(self, node: Node) -> Any:
        """Remove and return a node's mask."""
        count = None if node in self.whole else self.counts.take(node)
        if count is None:
            return None
        live = count != 0
        return None if not isinstance(live, Node) and np.all(live) else live


def hidden_by(graph: Graph) -> set[str]:
    """The kinds of selection in a graph behind which a NaN or an infinity could hide."""
    kinds: set[str] = set()
    for node in graph.order:
        if primitive_of(node).selects:
            break
    else:
        return kinds
    computed: set[Node] = set()  # nodes whose way back to the inputs multiplies by something
    for node in reversed(graph.order):
        primitive = primitive_of(node)
        parents = (x for x in node._operands if isinstance(x, Node))
        if primitive.structure != "moves" or not computed.isdisjoint(parents):
            computed.add(node)
            kinds.add(primitive.selects)
    return kinds - {""}


def all_finite(cotangents: Iterable[Any]) -> bool:
    """Whether no NaN or infinity is among them. In a trace this makes a single guard."""
    if current().trace is not None:
        total = sum(g.sum() if shape_of(g) else g for g in cotangents if g is not None)
        return bool(np.isfinite(total))
    for g in cotangents:
        x = g if type(g) is float or type(g) is np.ndarray else data_of(g)
        if type(x) is np.ndarray:
            if np.count_nonzero(np.isfinite(x)) != x.size:
                return False
        elif x is not None and not math.isfinite(x):
            return False
    return True


def can_be_trusted(found: Sequence[object], graph: Graph) -> bool:
    """Whether a sweep with masks would give what the plain one found."""
    return not hidden_by(graph) or all_finite(found)


def masked_gradients(
    graph: Graph,
    seeds: dict[Node, Array],
    inputs: Sequence[Node],
    record: bool,
    batch: Shape,
    live: dict[Node, Array] | None,
    seen: dict[Node, Array] | None,
) -> list[Array | None]:
    """What `gradients` gives when only live elements count. This is where detect_nan looks."""
    checking, cotangents = current().checking, Cotangents(seeds, batch)
    with changed(checking=False):
        masks = Masks(live or dict.fromkeys(seeds))
        masked_sweep(graph, cotangents, masks, record, seen, check=checking)
        found = list(map(cotangents.take, inputs))
    if checking:
        check_totals(found)
    return found


def masked_sweep(
    graph: Graph,
    cotangents: Cotangents,
    masks: Masks,
    record: bool,
    seen: dict[Node, Any] | None = None,
    check: bool = False,
) -> None:
    """Like `sweep`, but dead elements contribute exactly 0. `check` raises at the first NaN."""
    for node in graph.order:
        g = cotangents.take(node)
        if g is None:
            continue
        if seen is not None:
            seen[node] = g
        step = _masked_shares(node, g, masks.take(node), graph.wanted, record, cotangents.batch)
        for operand, share, live in step:
            if check:
                check_share(node, share.values if type(share) is Patch else share)
            cotangents.add(operand, share)
            masks.add(operand, live)


def _masked_shares(
    node: Node, g: Any, live: Any, wanted: set[Node], record: bool, batch: tuple[int, ...]
) -> list[tuple[Node, Any, Any]]:
    """(operand, its share of `g`, its live elements) for each wanted operand."""
    primitive = primitive_of(node)
    if live is None and not primitive.selects:
        return [
            (x, share, None) for _, x, share in shares(as_it_ran(node, record, True), g, wanted)
        ]
    call = as_it_ran(node, record)
    out, arguments, params = call.out, call.inputs, call.params
    if isinstance(primitive, Composite):
        result, inputs, inner = primitive.rebuild(*arguments)
        sums, masks = Cotangents({result: g}, batch), Masks({result: live})
        masked_sweep(inner, sums, masks, record)
        found = [
            (x, sums.take(y), masks.take(y)) for x, y in zip(node._operands, inputs, strict=True)
        ]
        return [entry for entry in found if entry[1] is not None and entry[0] in wanted]
    if live is None:
        live = np.ones(node.shape, bool)[()]

    if primitive.structure == "moves":  # its rules move a mask as they move a cotangent
        moved = shares(call, live * 1.0, wanted)
        pairs = zip(shares(call, g, wanted), moved, strict=True)
        return [(x, share, mask) for (_, x, share), (_, _, mask) in pairs]
    if primitive.structure == "bilinear":
        reached = _bilinear_reach(primitive, live, out, arguments, params)
        found_shares = shares(replace(call, inputs=list(map(_keep, reached, arguments))), g, wanted)
        return [(x, _keep(reached[i], share), reached[i]) for i, x, share in found_shares]

    found = []
    for i, operand, share in shares(call, g, wanted):
        if primitive.reach:
            mask = primitive.reach[i](live, out, *arguments, **params)
        else:
            mask = live if primitive.structure == "elementwise" else np.any(live)
        found.append((operand, _keep(mask, share), mask))
    return found


def _bilinear_reach(primitive: Any, live: Any, out: Any, arguments: Any, params: Any) -> list[Any]:
    """For each factor of a product, the elements that enter a live result."""
    ones = [np.ones(shape_of(x)) for x in arguments]
    reached = []
    for rule, one in zip(primitive.rules, ones, strict=True):
        count = rule(live * 1.0, out, *ones, **params)
        extra = shape_of(count)[: len(shape_of(count)) - one.ndim]
        count = np.sum(count, axis=tuple(range(len(extra))))
        stretched = tuple(i for i, n in enumerate(one.shape) if n == 1)
        reached.append(np.sum(count, axis=stretched, keepdims=True) != 0)
    return reached


def _keep(live: Any, numbers: Any) -> Any:
    if not isinstance(live, Node) and np.all(live):
        return numbers
    return np.where(live, numbers, 0.0)
