"""A backward pass that keeps unselected elements out of the gradient.

In `np.where(x > 0, np.sqrt(x), 0)`, an unselected element gets a cotangent of 0, and the derivative
of its square root is NaN. Treating 0 * NaN as 0 everywhere would wrongly give `sqrt(x)**2` a
derivative of 0 at x = 0. So this sweep carries a mask beside each cotangent. The mask marks the
*live* elements, which are those that the result depends on. It has its node's shape, and None means
that all elements are live.

A NaN that is left after that may come from a constant element. constant_propagation.py finds those.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import door
from ..backward import Cotangents, Seen, all_finite, shares, unbroadcast
from ..detours.replay import as_it_ran, primitive_of
from ..graph import Graph
from ..node import Call, Node
from ..primitive import Primitive
from ..support.hints import Array, Patch, Shape
from ..support.modes import changed, current
from ..support.reading import data_of, shape_of
from .constant_propagation import Composite, Constants, Mask
from .detection import check_share, check_totals

MaskedShare = tuple[Node, Array, Array | None]  # an operand, its gradient, its live elements

# A zero whose own derivative is NaN. It replaces the gradient of a constant element, so that a
# later derivative with respect to whatever made the element constant is NaN and not a wrong 0.
_cleared = Primitive(
    "void", lambda x: np.zeros_like(x)[()], (lambda g, out, x: g * np.nan,), structure="elementwise"
)


class Masks:
    """The live elements of each node. An element is live if it is live in any use of the node."""

    def __init__(self, seeds: Mapping[Node, Array | None]) -> None:
        self.whole: set[Node] = set()
        self.counts = Cotangents({})  # masks go through the same sums as cotangents do
        for node, live in seeds.items():
            self.add(node, live)

    def add(self, node: Node, live: Array | None) -> None:
        """Mark more of a node's elements as live."""
        if live is None:
            self.whole.add(node)
        elif type(live) is Patch:
            self.counts.add(node, live)
        else:
            shape = np.broadcast_shapes(shape_of(live), node.shape)
            self.counts.add(node, live + np.zeros(shape))

    def take(self, node: Node) -> Array | None:
        """Remove and return a node's mask."""
        count = None if node in self.whole else self.counts.take(node)
        if count is None:
            return None
        live = count != 0
        return None if not isinstance(live, Node) and np.all(live) else live


def hidden_by(graph: Graph) -> set[str]:
    """Return the kinds of selection in a graph that could leave a NaN or an infinity unused."""
    kinds: set[str] = set()
    for node in graph.order:
        if primitive_of(node).selects:
            break
    else:
        return kinds
    computed: set[Node] = set()  # the nodes that are more than a rearrangement of the inputs
    for node in reversed(graph.order):
        primitive = primitive_of(node)
        parents = (x for x in node._operands if isinstance(x, Node))
        if primitive.structure != "moves" or not computed.isdisjoint(parents):
            computed.add(node)
            kinds.add(primitive.selects)
    return kinds - {""}


def exactly_finite(cotangents: Iterable[Array | None]) -> bool:
    """Whether the cotangents hold no NaN or infinity. In a trace this makes a single guard."""
    present = [g for g in cotangents if g is not None]
    if current().trace is not None:
        return bool(np.isfinite(sum(g.sum() if shape_of(g) else g for g in present)))
    return all(np.isfinite(data_of(g)).all() for g in present)


def masked_gradients(
    seeds: dict[Node, Array],
    whole: Graph | None,
    wanted: Sequence[Node] | None,
    record: bool,
    batch: Shape,
    live: dict[Node, Array] | None,
    seen: Seen | None,
    found: dict[Node, Any] | None,
) -> dict[Node, Any]:
    """Do what `gradients` does, but count only the elements that are live and not constant.

    `found` is the result of the plain sweep, if that ran. Each remedy is tried only if the one
    before it left a NaN. `detect_nan` also does its backward pass here.
    """
    checking, graph = current().checking, whole or Graph(seeds)
    inputs = graph.boundary if wanted is None else wanted
    if seen is not None:  # the scalar sweep knew nothing of masks, so sweep again
        seen.scalars, seen.totals = [], []
        seen.cotangents = dict.fromkeys(graph.order)
        found = None

    def swept(constants: Constants | None, in_loops: bool = True) -> dict[Node, Any]:
        cotangents, masks = Cotangents(seeds, batch), Masks(live or dict.fromkeys(seeds))
        masked_sweep(graph, cotangents, masks, record, seen, checking, constants, in_loops)
        return {node: cotangents.take(node) for node in inputs}

    with changed(checking=False):
        if not checking and found is None and any(map(_is_loop, graph.order)):
            found = swept(None, in_loops=False)
            if all_finite(found.values()):
                return found
        if not checking and (found is None or hidden_by(graph)):
            found = swept(None)
            if all_finite(found.values()):
                return found
        constants = Constants(graph, record) if _starts_finite(seeds, live) else None
        if found is None or (constants and constants.origins):
            found = swept(constants)
    if checking:
        check_totals(found.values())
    return found


def _is_loop(node: Node) -> bool:
    return getattr(primitive_of(node), "is_loop", False)


def _starts_finite(seeds: dict[Node, Any], live: dict[Node, Array] | None) -> bool:
    """Whether the results and their seeds are finite. If not, a NaN must reach the gradient.

    This also protects `jvp`. Its second sweep goes through products with local derivatives, which
    must not be taken for constants. If one of those is infinite, the root of that sweep is not
    finite.
    """
    roots: list[Any] = list(seeds)
    used = [np.where(live[root], root, 0.0) for root in roots] if live else roots
    return all_finite([*used, *seeds.values()])


def masked_sweep(
    graph: Graph,
    cotangents: Cotangents,
    masks: Masks,
    record: bool,
    seen: Seen | None = None,
    check: bool = False,
    constants: Constants | None = None,
    in_loops: bool = True,
) -> None:
    """Like `sweep`, but only live elements contribute. `check` raises at the first NaN."""
    for node in graph.order:
        g = cotangents.take(node)
        if g is None:
            continue
        if seen is not None:
            seen.cotangents[node] = g
        live, primitive = masks.take(node), primitive_of(node)
        # If a loop's own result is not finite, masks inside the loop cannot help.
        closed = _is_loop(node) and not (
            in_loops and _starts_finite({node: 0.0}, None if live is None else {node: live})
        )
        if isinstance(primitive, Composite) and not closed:
            step = _inner_shares(node, primitive, g, live, record, cotangents.batch, constants)
            step = [entry for entry in step if entry[1] is not None and entry[0] in graph.wanted]
        elif constants and node in constants.origins:
            step = _origin_shares(node, g, live, graph.wanted, record, constants.of(node))
        else:
            step = _masked_shares(node, g, live, graph.wanted, record)
        for operand, share, reached in step:
            if check:
                _check(node, operand, share, constants)
            cotangents.add(operand, share)
            masks.add(operand, reached)


def _check(node: Node, operand: Node, share: Array | Patch, constants: Constants | None) -> None:
    """Raise at a NaN, unless it goes to a constant element, whose origin will clear it."""
    fixed = constants.of(operand) if constants else False
    if type(share) is Patch:
        share, fixed = share.values, constants.of(node) if constants else False
    check_share(node, share if fixed is False else np.where(fixed, 0.0, data_of(share)))


def _inner_shares(
    node: Node,
    primitive: Composite,
    g: Array,
    live: Array | None,
    record: bool,
    batch: Shape,
    constants: Constants | None,
) -> list[MaskedShare]:
    """Rebuild the graph inside a composite node, and run the masked sweep through it."""
    call = as_it_ran(node, record)
    result, inputs, inner = primitive.rebuild(*call.inputs, **call.params)
    sums, masks = Cotangents({result: g}, batch), Masks({result: live})
    inside = constants and constants.inside(node, inputs, inner, record)
    masked_sweep(inner, sums, masks, record, constants=inside)
    pairs = zip(node._operands, inputs, strict=True)
    return [(x, sums.take(y), masks.take(y)) for x, y in pairs if isinstance(x, Node)]


def _origin_shares(
    node: Node, g: Array, live: Array | None, wanted: set[Node], record: bool, fixed: Mask
) -> list[MaskedShare]:
    """Return the contributions of a node that makes constant elements, with their NaNs set to 0.

    The operands stay live, so an infinite derivative earlier in the graph still shows. For example,
    the derivative of 0 * sqrt(w) is NaN at w = 0.
    """
    out = as_it_ran(node, record).out

    def must_clear(finite: Array) -> Array:
        return np.logical_and(fixed, np.logical_not(finite))

    if primitive_of(node).structure == "elementwise":
        return [
            (x, np.where(must_clear(np.isfinite(share)), _cleared(out), share), reached)
            for x, share, reached in _masked_shares(node, g, live, wanted, record)
        ]
    # A product's rules mix all elements of `g`, so clear those first, and mask their factors.
    dropped = must_clear(np.logical_and(np.isfinite(g), np.isfinite(out)))
    g = np.where(dropped, _cleared(out), g)
    kept = np.logical_not(np.any(dropped, tuple(range(len(shape_of(dropped)) - node.ndim))))
    kept = np.logical_or(kept, np.isfinite(out))
    live = kept if live is None else np.logical_and(live, kept)
    return _masked_shares(node, g, live, wanted, record)


def _masked_shares(
    node: Node, g: Array, live: Array | None, wanted: set[Node], record: bool
) -> list[MaskedShare]:
    """Return (operand, contribution, live elements) for each wanted operand."""
    primitive = primitive_of(node)
    if live is None and not primitive.selects:
        return [
            (x, share, None) for _, x, share in shares(as_it_ran(node, record, True), g, wanted)
        ]
    call = as_it_ran(node, record, quick=record)
    out, arguments, params = call.out, call.inputs, call.params
    if live is None:
        live = np.ones(node.shape, bool)[()]

    if primitive.structure == "moves":  # its rules move a mask as they move a cotangent
        moved = shares(call, live * 1.0, wanted)
        pairs = zip(shares(call, g, wanted), moved, strict=True)
        return [(x, share, mask) for (_, x, share), (_, _, mask) in pairs]
    if primitive.structure == "bilinear":
        reached = _bilinear_reach(call, live)
        kept = list(map(_keep, reached, arguments))
        found_shares = shares(Call(call.primitive, call.operands, kept, params, out), g, wanted)
        return [(x, _keep(reached[i], share), reached[i]) for i, x, share in found_shares]

    found = []
    for i, operand, share in shares(call, g, wanted):
        if primitive.reach:
            mask: Any = primitive.reach[i](live, out, *arguments, **params)
        else:
            mask = live if primitive.structure == "elementwise" else np.any(live)
        found.append((operand, _keep(mask, share), mask))
    return found


def _bilinear_reach(call: Call, live: Array) -> list[Array]:
    """For each factor of a product, the elements that enter a live result."""
    ones = [np.ones(shape_of(x)) for x in call.inputs]
    reached = []
    for rule, one in zip(call.primitive.rules, ones, strict=True):
        assert rule is not None
        count: Any = rule(live * 1.0, call.out, *ones, **call.params)
        reached.append(unbroadcast(count, shape_of(count), one.shape, 0) != 0)
    return reached


def _keep(live: Array, numbers: Array) -> Array:
    if not isinstance(live, Node) and np.all(live):
        return numbers
    return np.where(live, numbers, 0.0)


door.all_finite, door.without_nans = exactly_finite, masked_gradients
