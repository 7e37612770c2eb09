"""What is written on the card of a block, or of a constant."""

from __future__ import annotations

import reprlib
from collections import Counter
from typing import Any

import numpy as np

from ..core.detours.replay import call_of, op_of
from ..core.node import Node
from .blocks import NO_WEIGHT, Block, is_builtin
from .style import (
    ALARM,
    FAINT,
    INK,
    LINE,
    MUTED,
    PAPER,
    counted,
    has_nan,
    markup,
    pooled,
    summary,
    table,
    tint,
)
from .working import MINUS, TIMES

SYMBOLS = {
    "add": "+",
    "subtract": MINUS,
    "negative": MINUS,
    "multiply": TIMES,
    "divide": "÷",
    "power": "**",
    "matmul": "@",
}
_HEAT_MAP = 8, 12  # the most rows and columns


def symbol(node: Node) -> str | None:
    """The symbol of an arithmetic operation, or None for any other."""
    op = op_of(node)
    return SYMBOLS[op] if op in SYMBOLS and is_builtin(node, op) else None


def operation(block: Block) -> str:
    """The block's operation, with its index or axis. Empty for leaves."""
    node = block.node
    if block.kind == "sum":
        return "Σ"
    if block.kind != "node" or not op_of(node):
        return ""
    params = call_of(node).params if block.is_formula else {}
    if params and is_builtin(node, "index"):
        return f"[{', '.join([':'] * params['leading'] + [*map(_key_part, params['key'])])}]"
    if node.shape and isinstance(params.get("axis"), (int, tuple)):
        ndim = max(np.ndim(node._call.inputs[0]), node.ndim)  # type: ignore[union-attr]
        axes = ", ".join(str(axis % ndim) for axis in np.ravel(params["axis"]))
        return f"{op_of(node)}\naxis {axes}" if axes else op_of(node)
    return symbol(node) or op_of(node)


def _key_part(part: Any) -> str:
    if isinstance(part, slice):
        bounds = ["" if x is None else str(x) for x in (part.start, part.stop, part.step)]
        return ":".join(bounds).removesuffix(":")
    return "..." if part is Ellipsis else str(part) if part is None or type(part) is int else "·"


def title(block: Block) -> str:
    """The name that the user gave, or what the block holds."""
    first, last = (
        x.label or block.weights.get(x, NO_WEIGHT).name
        for x in (block.outputs[0], block.outputs[-1])
    )
    if block.kind == "scope":
        return block.scope[-1]
    if block.kind == "hidden":
        return f"{counted(len(block.members), 'node')} hidden"
    return str(last) if first == last else f"{str(first)[:24]} … {str(last)[:24]}"


def contents(block: Block) -> str:
    """A line that says what the card stands for. It is empty for a single scalar."""
    count, shapes = len(block.outputs), {node.shape for node in block.outputs}
    shape = f"shape {block.outputs[0].shape}" if len(shapes) == 1 and () not in shapes else ""
    if block.kind == "hidden":
        tally = Counter(
            op_of(node) or _leaf_kind(block, node) for node in block.members
        ).most_common()
        named = [
            counted(n, op) if op in ("leaf", "weight", "bias") else f"{n:,} {op[:16]}"
            for op, n in tally[:3]
        ]
        return ", ".join(named + ["…"] * (len(tally) > 3))
    if block.kind == "scope":
        parts = [counted(len(block.members), "node"), counted(count, "output") * (count > 1)]
    elif count > 1:
        kind = _leaf_kind(block, block.node)
        parts = [f"{count:,} times" if op_of(block.node) else counted(count, kind)]
    elif block.kind == "sum":
        ops = [op_of(node) for node in block.members]
        products = ops.count("multiply")
        others = ops.count("add") + 1 - products
        terms = counted(products, "product") + f" + {counted(others, 'term')}" * (others > 0)
        parts = [terms if products else counted(others, "term")]
    else:
        parts = []
    return ", ".join(filter(None, [*parts, shape]))


def _leaf_kind(block: Block, leaf: Node) -> str:
    return block.weights.get(leaf, NO_WEIGHT).kind


def gradient_line(gradient: Any) -> str:
    """The last line of a card."""
    return f"grad {summary(gradient)}"


def card(block: Block, name: str, gradient: Any, scale: float, heat_map: bool) -> dict[str, str]:
    """The attributes of a block's node in Graphviz."""
    ink, muted = (PAPER, PAPER) if block.nan else (INK, "#39424f")
    lines = [markup(block.nan, 11, ink, bold=True)] if block.nan else []
    if name:
        lines.append(markup(name, 13, ink, bold=True))
    if held := contents(block):
        lines.append(markup(held, 10, muted))
    if block.kind != "hidden":
        data = pooled([node._numbers for node in block.outputs])
        lines.append(markup(summary(data), 12, ALARM if has_nan(data) and not block.nan else ink))
    if gradient is not None:
        lines.append(markup(gradient_line(gradient), 11, muted))
    # The stepper, which has no heat maps, needs room for partial sums longer than the total.
    width = 30 if gradient is None else 62 if heat_map else 74
    rows = [f'<TD ALIGN="LEFT" BALIGN="LEFT" WIDTH="{width}">{line}</TD>' for line in lines]
    fill = tint(gradient, scale)
    if heat_map and block.is_formula and _suits_heat_map(gradient):
        rows.append(f'<TD ALIGN="LEFT">{_heat_map(gradient, scale)}</TD>')
        fill = PAPER
    cells = f"<TD>{table(rows, padding=1)}</TD>"
    if op := operation(block):
        rule = f'BORDER="1" SIDES="R" COLOR="{PAPER if block.nan else LINE}"'
        cells = f'<TD WIDTH="26" {rule}>{markup(op, 19 if len(op) <= 2 else 13, ink)}</TD>{cells}'

    is_leaf = block.kind == "node" and not op
    attributes = {
        "label": f"<{table([cells], padding=4)}>",
        "id": block.name,
        "shape": "box" if block.kind != "scope" else "folder",
        "style": "filled" if is_leaf or block.kind == "scope" else "filled,rounded",
        "fillcolor": fill,
        "color": INK if block.is_result else MUTED if is_leaf else LINE,
        "penwidth": "2.2" if block.is_result else "1",
    }
    if block.kind == "hidden":
        attributes |= {"style": "filled,rounded,dashed", "fillcolor": FAINT}
    elif block.kind != "scope" and not block.is_formula:
        attributes["peripheries"] = "2"
    if block.nan:
        # steps.html reads the class.
        attributes |= {"fillcolor": ALARM, "color": ALARM, "class": "nan"}
    if block.kind == "node" and symbol(block.node):
        attributes["tooltip"] = op_of(block.node)
    return attributes


def _suits_heat_map(gradient: Any) -> bool:
    if np.ndim(gradient) not in (1, 2) or gradient.size <= 4:
        return False
    return bool(np.less_equal(np.atleast_2d(gradient).shape, _HEAT_MAP).all())


def _heat_map(gradient: np.ndarray, scale: float) -> str:
    cell = f'<TD WIDTH="11" HEIGHT="11" BORDER="1" COLOR="{FAINT}" BGCOLOR="%s"></TD>'
    grid = np.atleast_2d(gradient)
    rows = ("".join(cell % tint(x, scale) for x in row) for row in grid)
    size = f'FIXEDSIZE="TRUE" WIDTH="{11 * grid.shape[1]}" HEIGHT="{11 * len(grid)}"'
    return table(rows).replace("<TABLE", f'<TABLE ALIGN="LEFT" {size}', 1)


def constant_text(constant: Any) -> str:
    """The text for a constant operand, in one or two lines."""
    if isinstance(constant, np.ndarray) and constant.ndim:
        return f"shape {constant.shape}\n{summary(constant)}"
    is_number = isinstance(constant, (int, float, np.generic, np.ndarray))
    return summary(constant) if is_number else reprlib.repr(constant)


def constant_card(text: str) -> dict[str, str]:
    """The attributes of a constant's node in Graphviz."""
    return {
        "label": f"<{markup(text, 11, MUTED)}>",
        "style": "filled,rounded",
        "fillcolor": "#e7eaef",
        "margin": "0.09,0.05",
        "penwidth": "0",
    }
