"""The steps of the backward pass through a graph, with the chain rule written out."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.backward import Cotangents, all_finite, sweep
from ..core.detours.leaves import seed_for
from ..core.detours.replay import call_of, op_of
from ..core.nans.constant_propagation import Constants
from ..core.nans.masked_backward import Masks, masked_sweep
from ..core.node import Node
from ..core.support.reading import data_of, latest
from . import cards, style
from .blocks import Block, constants_of
from .folding import MAX_NODES, Folding
from .graphs import Arrow, arrows_into, block_gradient, graph_picture, local_derivative
from .layer_steps import layer_steps
from .slides import Slide, Steps
from .style import visible
from .working import DERIVATIVES, TIMES, derivative, factor, listed, products, short


class _RecordingCotangents(Cotangents):
    """Cotangents that record each node's total, and what it contributed to each operand."""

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

    def add(self, node: Node, part: Any) -> None:
        self.sent[self.sender].append((node, part))
        super().add(node, part)


def _backward(folding: Folding, root: Node, seed: Any) -> _RecordingCotangents:
    """Run the engine's backward pass, and record its results without changing any `.grad`."""
    graph, recorded = folding.graph, _RecordingCotangents({root: seed})
    sweep(graph, recorded, record=False)
    if not all_finite([recorded.take(leaf) for leaf in graph.boundary]):
        recorded = _RecordingCotangents({root: seed})
        constants = Constants(graph, record=False) if all_finite([data_of(root), seed]) else None
        masked_sweep(graph, recorded, Masks({root: None}), record=False, constants=constants)
        for leaf in graph.boundary:
            recorded.take(leaf)
    return recorded


def _in_backward_order(blocks: list[Block]) -> Iterator[Block]:
    """The blocks newest first, as the engine goes, but each after every block that uses it."""
    left = blocks[::-1]
    while left:
        ready = next(block for block in left if not any(block in user.sources for user in left))
        left.remove(ready)
        yield ready


def _is_transpose(block: Block) -> bool:
    return block.applies("transpose") and call_of(block.node).params["axes"] == (1, 0)


def _transposed(name: str) -> str:
    return name.removesuffix("ᵀ") if name.endswith("ᵀ") else f"{name}ᵀ"


class _Narrator:
    """Writes out the chain rule for each block in turn."""

    def __init__(self, root: Node, seed: Any, sums: bool | None, max_nodes: int) -> None:
        self.folding = folding = Folding([root], max_nodes)
        self.recorded = _backward(folding, root, seed)
        folding.find_nan(self.recorded.totals.get)
        self.blocks = folding.fold(sums, (), keep_order=True)
        self.root, self.seed = folding.block_of(root), seed
        self.gradients = {b: block_gradient(b, self.recorded.totals.get) for b in self.blocks}
        self.scale = style.largest(self.gradients.values())
        self.names = {block: visible(cards.title(block)) for block in self.blocks}
        for block in self.blocks:
            if not self.names[block] and _is_transpose(block) and self.names[block.sources[0]]:
                self.names[block] = _transposed(self.names[block.sources[0]])
        taken = set(self.names.values())
        spare = (f"v{i}" for i in range(1, 2 * len(self.blocks) + 1) if f"v{i}" not in taken)
        self.names = {block: name or next(spare) for block, name in self.names.items()}
        self.top = self.names[self.root] if self.root.is_formula else "result"
        self.so_far: dict[Block, Any] = {}

    def steps(self) -> list[Slide]:
        opening = f"{self._partial(self.top)} = {listed(self.seed)}"
        if np.any(self.seed != 1) or np.size(self.seed) > 1:
            opening = f"The gradient given for {self.top} is {listed(self.seed)}"
        found = [Slide(f"Start at {self.top}", [opening], [self.root.name])]
        self._show(found[0], self.root, self.seed)
        leaves = [b for b in self.blocks if b.kind == "node" and not op_of(b.node)]
        found += [self._step(b) for b in _in_backward_order(self.blocks) if b not in leaves]
        lines = [f"{self._partial(self.names[leaf])} = {self._total(leaf)}" for leaf in leaves]
        last = Slide("Done: every leaf has its gradient", lines, [b.name for b in leaves])
        return [*found, last]

    def _partial(self, name: str) -> str:
        return f"∂{self.top}/∂{name}"

    def _total(self, block: Block) -> str:
        return "0" if self.gradients[block] is None else listed(self.gradients[block])

    def _show(self, step: Slide, block: Block, gradient: Any) -> None:
        if self.gradients[block] is not None:
            fill = style.ALARM if block.nan else style.tint(gradient, self.scale)
            step.gradients[block.name] = cards.gradient_line(gradient), fill

    def _step(self, block: Block) -> Slide:
        arrows = arrows_into(block, self.folding)
        names = [arrow.name for arrow in arrows]
        step = Slide(self._heading(block), self._ingredients(block), [block.name], names)
        received = self._received(block)
        for arrow in arrows:
            source = arrow.source
            if not source.is_formula:
                step.lines.append(
                    f"Gradients pass on to {self._described(source)}"
                    + f", whose totals are {self._total(source)}" * (source.kind != "hidden")
                )
                self._show(step, source, self.gradients[source])
                continue
            amount = self._contribution(arrow, received[source.outputs[0]])
            earlier = self.so_far.get(source)
            self.so_far[source] = total = amount if earlier is None else earlier + amount
            line = f"{self._partial(self.names[source])} += {self._chain_rule(arrow, amount)}"
            step.lines.append(line + f", for a total of {listed(total)}" * (earlier is not None))
            if block.applies("matmul"):
                step.lines += self._first_entry(arrow, amount)
            self._show(step, source, total)
        return step

    def _ingredients(self, block: Block) -> list[str]:
        """Lines that give what a step's chain rule uses: a derivative, or a product's factors."""
        node, name = block.node, self.names[block]
        if block.applies("matmul"):
            factors = zip(node._operands, call_of(node).inputs, strict=True)
            lines = [
                f"{self._factor_name(x)} = {listed(numbers)}"
                + ("" if isinstance(x, Node) else f", a constant of shape {np.shape(numbers)}")
                for x, numbers in factors
            ]
            return [*lines, f"δ = {self._partial(name)} = {self._total(block)}"]
        if (op := op_of(node)) in DERIVATIVES and block.applies(op):
            return [f"The derivative of {op} is {derivative(op, name, node._numbers, 4)}"]
        return []

    def _first_entry(self, arrow: Arrow, amount: Any) -> list[str]:
        """The arithmetic behind the first entry of what a matrix product's factor receives."""
        A, B = call_of(arrow.target.node).inputs
        delta = self.gradients[arrow.target]
        if delta is None or max(A.ndim, B.ndim) > 2 or not A.size * B.size:
            return []
        A, B = np.atleast_2d(A), B.reshape(len(B), -1)
        delta = np.reshape(delta, (len(A), -1))
        left, right = (A[:, 0], delta[:, 0]) if arrow.position else (delta[0], B[0])
        if not np.isfinite(left @ right):
            return []  # where a NaN was not selected, the engine did other arithmetic
        working = products(list(zip(left, right, strict=True)))
        return [f"  Its first entry is {working} = {short(amount.flat[0])}"]

    def _received(self, block: Block) -> dict[Node, list[Any]]:
        """What a block contributed to each node's gradient, in the order of its operands."""
        received = defaultdict(list)
        for node in block.members:
            for operand, part in self.recorded.sent.get(node, ()):
                received[self.folding.nodes[self.folding.index[operand]]].append(part)
        return received

    def _contribution(self, arrow: Arrow, parts: list[Any]) -> Any:
        """Remove from `parts` those that went along an arrow, and return their sum."""
        node, total = arrow.source.outputs[0], Cotangents({})
        count = len(parts) if arrow.position is None else 1
        for part in parts[:count]:
            total.add(node, part)
        del parts[:count]
        found = total.take(node)
        return np.zeros(node.shape)[()] if found is None else found

    def _chain_rule(self, arrow: Arrow, amount: Any) -> str:
        """The rule and the arithmetic that give the amount sent along an arrow."""
        source, target = self.names[arrow.source], self.names[arrow.target]
        result = listed(amount)
        if not arrow.target.is_formula:
            return f"{result}, summed over every path through here"
        if arrow.target.applies("matmul"):
            return f"{self._product_rule(arrow)} = {result}"
        local, g = local_derivative(arrow, self.folding), self.gradients[arrow.target]
        rule = f"{self._partial(target)} · ∂{target}/∂{source}"
        if arrow.target is self.root:  # with its name, the rule would have ∂L/∂x on both sides
            rule = f"∂({self._formula(self.root)})/∂{source}"
            if not np.ndim(g) and g == 1:
                return f"{rule} = {result}"
            rule += f" · the gradient of {target}"
        if local is None or g is None:
            return f"{rule} = {result}"
        if style.has_nan(g * local) and not style.has_nan(amount):
            return f"{rule} = {result}, since an element that was not selected counts as 0"
        return f"{rule} = {factor(g)} {TIMES} {factor(local)} = {result}"

    def _product_rule(self, arrow: Arrow) -> str:
        """The rule for one factor of a matrix product: δ times the transpose of the other."""
        call, right = call_of(arrow.target.node), arrow.position == 1
        own, other = (np.ndim(x) for x in call.inputs[:: -1 if right else 1])
        name = self._factor_name(call.operands[not right])
        if own == other == 1:
            return f"δ {name}"
        if own == 1:
            return f"{_transposed(name) if right else name} δ"
        if other == 1 and right:
            return f"{name} δᵀ"
        return f"{_transposed(name)} δ" if right else f"δ {_transposed(name)}"

    def _factor_name(self, operand: object) -> str:
        return self.names[self.folding.block_of(operand)] if isinstance(operand, Node) else "C"

    def _described(self, block: Block) -> str:
        detail = ", ".join(filter(None, [visible(cards.operation(block)), cards.contents(block)]))
        return f"{self.names[block]} ({visible(detail)})"

    def _heading(self, block: Block) -> str:
        if not block.is_formula:
            return f"Back through {self._described(block)}"
        formula = self._formula(block)
        return f"{self.names[block]} = {formula} = {listed(block.node._numbers)}"

    def _formula(self, block: Block) -> str:
        node, op = block.node, visible(cards.operation(block)).replace("\n", " ")
        if block.applies("matmul"):
            return " @ ".join(map(self._factor_name, node._operands))
        if block.kind == "sum":
            return f"sum of {cards.contents(block)}"
        constants = dict(constants_of([node]))
        operands = [
            cards.constant_text(constants[i]).split("\n")[0].replace("shape", "array")
            if i in constants
            else self.names[self.folding.block_of(x)]
            for i, x in enumerate(node._operands[:5])
        ] + ["…"] * (len(node._operands) > 5)
        if cards.symbol(node):
            return f" {op} ".join(operands) if len(operands) == 2 else op + operands[0]
        if op_of(node) == "index" and op != "index":
            return operands[0] + op
        return f"{visible(op_of(node))}({', '.join(operands)})"


def steps(
    node: object,
    *,
    example: object = None,
    max_units: int = 8,
    gradient: Any = None,
    fold_sums: bool | None = None,
    max_nodes: int = MAX_NODES,
    direction: str | None = None,
) -> Steps:
    """Show the backward pass from `node` one step at a time, with the chain rule written out.

    The result displays in a notebook, `print` gives it as text, and `.save(path)` writes it as one
    HTML file. No `.grad` changes. `gradient` is as for `backward`, and the other options are as for
    `draw`.

    Given a network and `example=(x, t)`, it goes through the network's own diagram instead:
    forward, and then backward, a layer at a time.

    >>> a, b = ag.Value(2.0, label="a"), ag.Value(5.0, label="b")
    >>> y = a - b
    >>> y.label = "y"
    >>> ag.viz.steps(y)
    1. Start at y
        ∂y/∂y = 1
    2. y = a ... b = -3
        ∂y/∂a += ∂(a ... b)/∂a = 1
        ∂y/∂b += ∂(a ... b)/∂b = -1
    3. Done: every leaf has its gradient
        ∂y/∂a = 1
        ∂y/∂b = -1
    >>> len(ag.viz.steps(ag.nn.MLP([2, 3, 1]), example=([0.5, -1.0], 1.0)))
    7
    """
    if hasattr(node, "parameters"):
        if (gradient, fold_sums, max_nodes, direction) != (None, None, MAX_NODES, None):
            raise TypeError("For a network, steps takes only the options example and max_units.")
        return layer_steps(node, example, max_units)
    if example is not None:
        raise TypeError("example= is for a network: steps(net, example=(x, t)).")
    if not isinstance(node, Node):
        raise TypeError(
            f"steps needs one Value or Tensor, or a network, but got {type(node).__name__} "
            f"{reprlib.repr(node)}. Pass the result that you would call backward() on."
        )
    with np.errstate(all="ignore"):
        narrator = _Narrator(latest(node), seed_for(node, gradient), fold_sums, max_nodes)
        slides = narrator.steps()
    picture = graph_picture(
        narrator.folding,
        narrator.blocks,
        narrator.gradients,
        narrator.names,
        partials=False,
        direction=direction,
        heat_maps=False,
    )
    return Steps(picture, slides)
