"""The picture of a computation: cards, the arrows between them, and boxes for scopes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import graphviz
import numpy as np

from ..core.backward import Cotangents, shares
from ..core.detours.replay import as_it_ran, op_of, primitive_of
from ..core.node import Node
from ..core.support.hints import Array
from . import cards, style
from .blocks import Block, Scopes, constants_of, is_builtin
from .folding import MAX_OPERANDS, Folding
from .picture import Picture
from .style import MUTED, counted, markup
from .working import TIMES

_SYMMETRIC = ("add", "multiply", "maximum", "minimum", "hypot", "logaddexp", "index")
_ROLES = {
    "subtract": ("left", "right"),
    "matmul": ("left", "right"),
    "divide": ("numerator", "denominator"),
    "power": ("base", "exponent"),
    "where": ("if", "then", "else"),
}
_WIDEST = 8  # a graph with a longer path runs down the page, where it can be scrolled
_ROOMY = 40  # a picture with more cards has no room for heat maps


class Arrow(NamedTuple):
    """An arrow between cards. `position` is the operand's, or None if it stands for several."""

    source: Block
    target: Block
    position: int | None

    @property
    def name(self) -> str:
        return f"{self.source.name}-{self.target.name}-{self.position}"


def arrows_into(block: Block, folding: Folding) -> list[Arrow]:
    """One arrow for each operand of a single operation, or else one for each source."""
    operands = block.node._operands
    if block.kind != "node" or len(block.members) > 1 or len(operands) > MAX_OPERANDS:
        return [Arrow(source, block, None) for source in block.sources]
    nodes = [(i, x) for i, x in enumerate(operands) if isinstance(x, Node)]
    return [Arrow(folding.block_of(x), block, i) for i, x in nodes]


def local_derivative(arrow: Arrow, folding: Folding) -> Any:
    """The derivative of an arrow's target with respect to its source, or None for a Jacobian."""
    source, target, position = arrow
    if not (source.is_formula and target.is_formula):
        return None
    operand, result = source.outputs[0], target.outputs[0]
    elementwise = all(primitive_of(node).structure == "elementwise" for node in target.members)
    if result.shape and not (elementwise and operand.shape == result.shape):
        return None
    sums = Cotangents({result: np.ones(result.shape) if result.shape else 1.0})
    derivative = Cotangents({})
    with np.errstate(all="ignore"):
        for node in reversed(target.members):
            if (g := sums.take(node)) is None:
                continue
            for i, x, part in shares(as_it_ran(node, False, True), g, folding.graph.wanted):
                shown = folding.nodes[folding.index[x]]
                if shown is not operand:
                    sums.add(shown, part)
                elif position in (None, i):
                    derivative.add(shown, part)
        found = derivative.take(operand)
    return 0.0 if found is None else found


def _role(block: Block, position: int | None) -> str:
    """The word that says which operand this is, if their order matters."""
    node = block.node
    if position is None or block.kind != "node" or len(node._operands) < 2:
        return ""
    if op_of(node) in ("+", "*") or any(is_builtin(node, name) for name in _SYMMETRIC):
        return ""
    if op_of(node) in _ROLES and is_builtin(node, op_of(node)):
        return _ROLES[op_of(node)][position]
    return f"{position + 1}{('st', 'nd', 'rd', 'th')[min(position, 3)]}"


def _arrow_label(role: str, derivative: Array | float | None = None) -> str | None:
    lines = [markup(f" {role} ", 9, MUTED)] if role else []
    if derivative is not None:
        lines.append(markup(f" {TIMES} {style.summary(derivative)} ", 10.5))
    return f"<{'<BR/>'.join(lines)}>" if lines else None


def block_gradient(block: Block, gradient_of: Callable[[Node], Array | float | None]) -> Any:
    """The gradients of a block's outputs, or None if it has none to show."""
    found = [g for g in map(gradient_of, block.outputs) if g is not None]
    return style.pooled(found) if found and block.kind != "hidden" else None


def graph_picture(
    folding: Folding,
    blocks: list[Block],
    gradients: Mapping[Block, Array | float | None],
    names: dict[Block, str],
    *,
    partials: bool,
    direction: str | None,
    heat_maps: bool = True,
) -> Picture:
    """Lay the blocks out as a picture."""
    if direction not in (None, "LR", "TB"):
        raise ValueError(f'direction must be "LR" (across) or "TB" (down), but got {direction!r}.')
    direction = direction or ("LR" if max(folding.depths().values()) < _WIDEST else "TB")
    crowded = max(len(block.sources) for block in blocks) > 3
    gap = "0.8" if crowded and direction == "LR" else "0.34"
    picture = style.canvas(rankdir=direction, nodesep="0.22", ranksep=gap, newrank="true")
    picture.node_attr.update(shape="box", margin="0.03,0.01", width="0.3", height="0.25")
    if len(blocks) > _ROOMY:
        picture.graph_attr.update(nslimit="4", mclimit="0.5")  # bounds Graphviz's search
    scale = style.largest(gradients.values())
    heat_maps = heat_maps and len(blocks) <= _ROOMY
    boxes: dict[Scopes, list[tuple[str, dict[str, str]]]] = defaultdict(list)
    inset: dict[Block, int] = {}  # how many ranks (rows of cards) of its box come before a block
    for block in blocks:
        box = boxes[block.scope[:-1] if block.kind == "scope" else block.scope]
        inside = [source for source in block.sources if source.scope == block.scope]
        constants = _constants(block)
        inset[block] = max([min(len(constants), 1), *(inset.get(x, 0) + 1 for x in inside)])
        box.append(
            (block.name, cards.card(block, names[block], gradients[block], scale, heat_maps))
        )
        computed = [source for source in block.sources if source.sources]
        for arrow in arrows_into(block, folding):
            derivative = local_derivative(arrow, folding) if partials else None
            label = _arrow_label(_role(block, arrow.position), derivative)
            weight = "4" if computed == [arrow.source] else None  # keeps a chain straight
            # A box's inputs are placed before it, and not beside it, so that layers line up.
            enters = arrow.source.scope[: len(block.scope)] != block.scope
            ranks = str(min(inset[block], 3) + 1) if enters else None
            picture.edge(
                arrow.source.name, block.name, label, id=arrow.name, weight=weight, minlen=ranks
            )
        for count, (position, text) in enumerate(constants):
            name = f"{block.name}c{count}"
            box.append((name, cards.constant_card(text)))
            picture.edge(name, block.name, _arrow_label(_role(block, position)))
    arrows, picture.body = picture.body, []
    _fill(picture, (), boxes)
    picture.body += arrows
    picture.graph_attr["label"] = _caption(folding, blocks, gradients)
    return picture


def _constants(block: Block) -> list[tuple[int | None, str]]:
    """The operand position and the text of each constant's card. Many constants share one."""
    constants = constants_of(block.members) if block.kind in ("node", "sum") else []
    if len(constants) > MAX_OPERANDS * block.is_formula:
        text, values = counted(len(constants), "constant"), [x for _, x in constants]
        if all(isinstance(x, (int, float)) for x in values):
            text += f"\n{style.summary(values)}"
        return [(None, text)]
    few = len(block.node._operands) <= MAX_OPERANDS
    return [(i if few else None, cards.constant_text(x)) for i, x in constants]


def _fill(graph: graphviz.Digraph, path: Scopes, boxes: dict[Scopes, Any], name: str = "") -> None:
    """Add a scope's cards and its boxes. Boxes nest only a few levels, so this may recurse."""
    for card_name, attributes in boxes.get(path, ()):
        graph.node(card_name, **attributes)
    depth = len(path)
    inner = dict.fromkeys(p[: depth + 1] for p in boxes if len(p) > depth and p[:depth] == path)
    for count, child in enumerate(inner):
        box = graphviz.Digraph(f"cluster{name}_{count}")
        box.attr(
            label=f"<{markup(child[-1], 11, MUTED, bold=True)}>",
            labeljust="l",
            style="filled,rounded",
            color="#d3d9e2",
            fillcolor=style.PAPER if depth % 2 else style.FAINT,
            margin="10",
        )
        _fill(box, child, boxes, f"{name}_{count}")
        graph.subgraph(box)


def _caption(
    folding: Folding, blocks: list[Block], gradients: Mapping[Block, Array | float | None]
) -> str:
    keys = []
    if any(gradient is not None for gradient in gradients.values()):
        keys = [(style.tint(1, 1), "positive gradient"), (style.tint(-1, 1), "negative gradient")]
    folded = [block for block in blocks if len(block.members) > 1]
    kinds = {block.kind for block in folded}
    total = counted(len(folding.nodes), "node")
    notes = [f"The graph has {total}. Some cards stand for several nodes."] * bool(folded)
    if "sum" in kinds:
        notes.append("Σ: one whole sum, with the products in it.")
    if any(block.kind in ("node", "sum") and not block.is_formula for block in folded):
        notes += [
            "Double outline: nodes that play the same role.",
            "Their numbers are listed, or given as lowest … highest.",
        ]
    if "scope" in kinds:
        notes.append("Folder: all the nodes of a collapsed scope.")
    if hidden := sum(len(block.members) for block in blocks if block.kind == "hidden"):
        notes.append(f"Dashed outline: {hidden:,} of the {total} are hidden.")
    return style.caption(keys, notes)
