"""The backward pass as a web page that goes through it a step at a time."""

from __future__ import annotations

import base64
import html
import json
import os
import reprlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..core.node import Node, latest
from ..core.protocols import seed_for
from ..core.replay import op_of
from ..core.selection import Masks, all_finite, hidden_by, masked_sweep
from ..core.sweep import Cotangents, sweep
from . import cards, style
from .blocks import Block, constants_of
from .cards import TIMES
from .folding import MAX_NODES, Folding
from .graphs import Arrow, arrows_into, block_gradient, graph_picture, local_derivative
from .picture import NO_RENDERER, Picture, can_render
from .style import counted, summary, visible

_MOST_LINES = 12


@dataclass
class Step:
    """What one step says, and what it changes in the picture."""

    heading: str
    lines: list[str]
    active: list[str]  # the names of cards
    arrows: list[str] = field(default_factory=list)
    gradients: dict[str, tuple[str, str]] = field(default_factory=dict)  # card: text and fill


class _Ledger(Cotangents):
    """Cotangents that remember each total, and what each node sent to each operand."""

    def __init__(self, seeds: dict[Node, Any]) -> None:
        super().__init__(seeds)
        self.totals: dict[Node, Any] = {}
        self.sent: dict[Node | None, list[tuple[Node, Any]]] = defaultdict(list)
        self.sender: Node | None = None

    def take(self, node: Node) -> Any:
        self.sender = None  # taking may add up the node's own patches
        self.totals[node] = total = super().take(node)
        self.sender = node
        return total

    def add(self, node: Node, share: Any) -> None:
        self.sent[self.sender].append((node, share))
        super().add(node, share)


def _backward(folding: Folding, root: Node, seed: Any) -> _Ledger:
    """The engine's own sweep, with its results kept apart from `.grad`."""
    graph, ledger = folding.graph, _Ledger({root: seed})
    with np.errstate(all="ignore"):
        sweep(graph, ledger, record=False)
        if not all_finite([ledger.take(leaf) for leaf in graph.boundary]) and hidden_by(graph):
            ledger = _Ledger({root: seed})
            masked_sweep(graph, ledger, Masks({root: None}), record=False)
            for leaf in graph.boundary:
                ledger.take(leaf)
    return ledger


def _in_backward_order(blocks: list[Block]) -> list[Block]:
    """Newest first, as the engine goes, but always after every block that uses it."""
    users = dict.fromkeys(reversed(blocks), 0)
    for block in blocks:
        for source in block.sources:
            users[source] += 1
    order = []
    while users:
        order.append(next(block for block, count in users.items() if not count))
        del users[order[-1]]
        for source in order[-1].sources:
            users[source] -= 1
    return order


def _factor(numbers: Any) -> str:
    text = summary(numbers)
    return f"({text})" if text[0] == "-" or (" " in text and text[0] != "[") else text


class _Narrator:
    """Writes out the chain rule for each block in turn."""

    def __init__(self, root: Node, seed: Any, sums: bool | None, max_nodes: int) -> None:
        self.folding = folding = Folding([root], max_nodes)
        self.ledger = _backward(folding, root, seed)
        folding.find_nan(self.ledger.totals.get)
        self.blocks = folding.fold(sums, (), keep_order=True)
        self.root, self.seed = folding.block_of(root), seed
        self.gradients = {b: block_gradient(b, self.ledger.totals.get) for b in self.blocks}
        self.scale = style.largest(self.gradients.values())
        self.names = {block: visible(cards.title(block)) for block in self.blocks}
        taken = set(self.names.values())
        spare = (f"v{i}" for i in range(1, 2 * len(self.blocks) + 1) if f"v{i}" not in taken)
        self.names = {block: name or next(spare) for block, name in self.names.items()}
        self.top = self.names[self.root] if self.root.is_formula else "result"
        self.so_far: dict[Block, Any] = {}

    def steps(self) -> list[Step]:
        opening = f"{self._by(self.top)} = {summary(self.seed)}"
        if np.any(self.seed != 1) or np.size(self.seed) > 1:
            opening = f"The gradient given for {self.top} is {summary(self.seed)}"
        found = [Step(f"Start at {self.top}", [opening], [self.root.name])]
        self._show(found[0], self.root, self.seed)
        leaves = [b for b in self.blocks if b.kind == "node" and not op_of(b.members[0])]
        found += [self._step(b) for b in _in_backward_order(self.blocks) if b not in leaves]
        lines = [f"{self._by(self.names[leaf])} = {self._total(leaf)}" for leaf in leaves]
        last = Step("Done: every leaf has its gradient", _few(lines), [b.name for b in leaves])
        return [*found, last]

    def _by(self, name: str) -> str:
        return f"∂{self.top}/∂{name}"

    def _total(self, block: Block) -> str:
        return "0" if self.gradients[block] is None else summary(self.gradients[block])

    def _show(self, step: Step, block: Block, gradient: Any) -> None:
        if self.gradients[block] is not None:
            fill = style.ALARM if block.nan else style.tint(gradient, self.scale)
            step.gradients[block.name] = cards.gradient_line(gradient), fill

    def _step(self, block: Block) -> Step:
        arrows = arrows_into(block, self.folding)
        step = Step(self._heading(block), [], [block.name], [arrow.name for arrow in arrows])
        received = self._received(block)
        for arrow in arrows:
            source = arrow.source
            if not source.is_formula:
                step.lines.append(f"Gradients pass on to {self._described(source)}")
                self._show(step, source, self.gradients[source])
                continue
            share = self._share(arrow, received[source.outputs[0]])
            earlier = self.so_far.get(source)
            self.so_far[source] = total = share if earlier is None else earlier + share
            line = self._chain_rule(arrow, share)
            step.lines.append(line if earlier is None else f"{line}, making {summary(total)}")
            self._show(step, source, total)
        step.lines = _few(step.lines)
        return step

    def _received(self, block: Block) -> dict[Node, list[Any]]:
        """The shares that a block sent to each node, in the order of its operands."""
        received = defaultdict(list)
        for node in block.members:
            for operand, share in self.ledger.sent.get(node, ()):
                received[self.folding.nodes[self.folding.index[operand]]].append(share)
        return received

    def _share(self, arrow: Arrow, shares: list[Any]) -> Any:
        """Remove from `shares` those that went along an arrow, and add them up."""
        node, total = arrow.source.outputs[0], Cotangents({})
        count = len(shares) if arrow.position is None else 1
        for share in shares[:count]:
            total.add(node, share)
        del shares[:count]
        found = total.take(node)
        return np.zeros(node.shape)[()] if found is None else found

    def _chain_rule(self, arrow: Arrow, share: Any) -> str:
        source, target = self.names[arrow.source], self.names[arrow.target]
        if not arrow.target.is_formula:
            return f"{self._by(source)} += {summary(share)}, summed over every path through here"
        rule = f"{self._by(source)} += {self._by(target)} · ∂{target}/∂{source}"
        slope, g = local_derivative(arrow, self.folding), self.gradients[arrow.target]
        if slope is None or g is None:
            return f"{rule} = {summary(share)}"
        if style.has_nan(g * slope) and not style.has_nan(share):
            return f"{rule} = {summary(share)}, as what was not selected counts as 0"
        return f"{rule} = {_factor(g)} {TIMES} {_factor(slope)} = {summary(share)}"

    def _described(self, block: Block) -> str:
        detail = ", ".join(filter(None, [visible(cards.operation(block)), cards.contents(block)]))
        return f"{self.names[block]} ({visible(detail)})"

    def _heading(self, block: Block) -> str:
        if not block.is_formula:
            return f"Back through {self._described(block)}"
        node, op = block.outputs[0], visible(cards.operation(block)).replace("\n", " ")
        if block.kind == "sum":
            formula = f"sum of {cards.contents(block)}"
        else:
            constants = dict(constants_of([node]))
            operands = [
                cards.constant_text(constants[i]).split("\n")[0].replace("shape", "array")
                if i in constants
                else self.names[self.folding.block_of(x)]
                for i, x in enumerate(node._operands[:5])
            ] + ["…"] * (len(node._operands) > 5)
            if cards.symbol(node):
                formula = f" {op} ".join(operands) if len(operands) == 2 else op + operands[0]
            elif op_of(node) == "index" and op != op_of(node):
                formula = operands[0] + op
            else:
                formula = f"{visible(op_of(node))}({', '.join(operands)})"
        return f"{self.names[block]} = {formula} = {summary(node._numbers)}"


def _few(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], f"and {counted(len(lines) - _MOST_LINES + 1, 'other')}"]


class Steps:
    """A backward pass to step through. It displays in a notebook; `print` gives it as text."""

    def __init__(self, picture: Picture, steps: list[Step]) -> None:
        self._picture, self._steps = picture, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return "\n".join(
            "\n    ".join([f"{count}. {step.heading}", *step.lines])
            for count, step in enumerate(self._steps, 1)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no kernel and no network."""
        Path(path).write_text(self._page(), encoding="utf-8")

    def _list(self) -> str:
        items = (
            f"<li><b>{html.escape(step.heading)}</b>"
            + "".join(f"<div>{html.escape(line)}</div>" for line in step.lines)
            + "</li>"
            for step in self._steps
        )
        return "<ol>\n" + "\n".join(items) + "\n</ol>"

    def _page(self) -> str:
        if can_render():
            svg = self._picture.pipe("svg", encoding="utf-8")
            figure = svg[svg.index("<svg") :]
        else:
            figure = f"<p>{html.escape(NO_RENDERER)}</p>"
        # Only our own names and numbers go into the script. Users' text is in the list.
        changes = [[step.active, step.arrows, step.gradients] for step in self._steps]
        page = Template(files(__package__).joinpath("steps.html").read_text(encoding="utf-8"))
        return page.substitute(figure=figure, steps=self._list(), changes=json.dumps(changes))

    def _repr_html_(self) -> str:
        """The page in a frame. Viewers that strip frames show the still version after it."""
        still = ""
        if can_render():
            png = base64.b64encode(self._picture._preview()).decode()
            still = f'<img alt="The graph and its gradients" src="data:image/png;base64,{png}">'
        return (
            f'<iframe class="autograd-lite-steps" title="The backward pass" '
            f'style="width: 100%; height: 560px; border: 0" srcdoc="{html.escape(self._page())}">'
            f"</iframe><div>{still}{self._list()}</div>"
            "<style>iframe.autograd-lite-steps + div { display: none }</style>"
        )

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, Any]:
        bundle = {"text/html": self._repr_html_(), "text/plain": repr(self)}
        return self._picture._repr_mimebundle_(["image/png"]) | bundle


def steps(
    node: Node,
    *,
    gradient: Any = None,
    fold_sums: bool | None = None,
    max_nodes: int = MAX_NODES,
    direction: str | None = None,
) -> Steps:
    """The backward pass from `node`, a step at a time, with the chain rule written out.

    The result displays in a notebook, and `.save(path)` writes it as one HTML file. No `.grad`
    changes. `gradient` is as for `backward`, and the other options are as for `draw`.

    >>> a, b = ag.Value(2.0, label="a"), ag.Value(5.0, label="b")
    >>> y = a - b
    >>> y.label = "y"
    >>> ag.viz.steps(y)
    1. Start at y
        ∂y/∂y = 1
    2. y = a ... b = -3
        ∂y/∂a += ∂y/∂y · ∂y/∂a = 1 ... 1 = 1
        ∂y/∂b += ∂y/∂y · ∂y/∂b = 1 ... (-1) = -1
    3. Done: every leaf has its gradient
        ∂y/∂a = 1
        ∂y/∂b = -1
    """
    if not isinstance(node, Node):
        raise TypeError(
            f"steps needs one Value or Tensor, but got {type(node).__name__} {reprlib.repr(node)}. "
            "Pass the result that you would call backward() on."
        )
    narrator = _Narrator(latest(node), seed_for(node, gradient), fold_sums, max_nodes)
    with np.errstate(all="ignore"):
        told = narrator.steps()
    picture = graph_picture(
        narrator.folding,
        narrator.blocks,
        narrator.gradients,
        narrator.names,
        partials=False,
        direction=direction,
        heat_maps=False,
    )
    return Steps(picture, told)
