"""How text, numbers and signs look in every picture."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .picture import Picture

INK, MUTED, LINE, FAINT, PAPER = "#1c2430", "#566170", "#8a94a3", "#f3f5f8", "#ffffff"
# Orange and blue can be told apart with every common kind of colour blindness.
POSITIVE, NEGATIVE, ALARM = "#f08a1c", "#3585d8", "#b0103c"
FONT = "Helvetica,Arial,sans-serif"

_LINE_LENGTH, _LINES = 64, 3
_PLURALS = {"leaf": "leaves", "bias": "biases"}


def canvas(engine: str = "dot", **graph_attr: str) -> Picture:
    """An empty picture. It has a white background, so that it is readable on any theme."""
    font = {"fontname": FONT, "fontcolor": INK}
    page = {"bgcolor": PAPER, "pad": "0.2", "fontsize": "11", "outputorder": "edgesfirst"}
    return Picture(
        "autograd_lite",
        format="svg",
        engine=engine,
        graph_attr=font | page | graph_attr,
        node_attr=font | {"fontsize": "12", "color": LINE, "style": "filled", "fillcolor": PAPER},
        edge_attr=font | {"fontsize": "10", "color": LINE, "arrowsize": "0.65"},
    )


def visible(text: object) -> str:
    """A user's text in a few short lines, with unprintable characters spelt out as in Python."""
    start = str(text)[: _LINE_LENGTH * _LINES + _LINES + 1]
    spelt = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in start)
    lines = [
        line[i : i + _LINE_LENGTH]
        for line in spelt.split("\n")
        for i in range(0, len(line) or 1, _LINE_LENGTH)
    ]
    return "\n".join(lines[:_LINES]) + ("…" if len(lines) > _LINES else "")


def markup(text: object, size: float = 12, colour: str = INK, bold: bool = False) -> str:
    """Text for one of Graphviz's HTML-like labels, in which it shows literally."""
    # Graphviz expands escapes such as \N even here, and cannot parse "]" or empty elements.
    safe = html.escape(visible(text)).replace("\\", "\\\\").replace("]", "&#93;")
    # Character references keep the DOT source in ASCII, so that any console can print it.
    safe = safe.encode("ascii", "xmlcharrefreplace").decode()
    body = "<BR/>".join(line or " " for line in safe.split("\n"))
    body = f"<B>{body}</B>" if bold else body
    return f'<FONT POINT-SIZE="{size}" COLOR="{colour}">{body}</FONT>'


def table(rows: Iterable[str], padding: int = 0) -> str:
    """A borderless table. Each row is a run of <TD> elements."""
    body = "".join(f"<TR>{row}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="{padding}">{body}</TABLE>'


def stacked(lines: Iterable[str], padding: int = 0) -> str:
    """A whole label, with each line centred below the last."""
    return f"<{table((f'<TD>{line}</TD>' for line in lines), padding)}>"


def caption(keys: Sequence[tuple[str, str]], notes: Sequence[str]) -> str:
    """The label under a picture: (colour, meaning) keys in pairs, then lines of notes."""
    entries = [markup("█ ", 10, hue) + markup(f"{text}    ", 11, MUTED) for hue, text in keys]
    lines = ["".join(entries[i : i + 2]) for i in range(0, len(entries), 2)]
    lines += [markup(note, 10, MUTED) for note in notes]
    rows = ['<TD HEIGHT="8"></TD>', *(f"<TD>{line}</TD>" for line in lines)]
    return f"<{table(rows, padding=1)}>" if lines else ""


def number(x: Any, digits: int = 4) -> str:
    """A number with a few significant digits."""
    return "NaN" if x != x else f"{float(x) + 0.0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    """A count and its noun, such as "1 leaf" or "1,200 leaves"."""
    return f"{count:,} " + (noun if count == 1 else _PLURALS.get(noun, noun + "s"))


def pooled(arrays: Sequence[Any]) -> Any:
    """The numbers of several nodes as one array. Those of one node stay as they are."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)


def extremes(numbers: Any) -> tuple[float, float]:
    """The minimum and the maximum, ignoring NaN."""
    if not np.size(numbers):
        return 0.0, 0.0
    return float(np.fmin.reduce(numbers, axis=None)), float(np.fmax.reduce(numbers, axis=None))


def has_nan(numbers: Any) -> bool:
    """Whether a number or an array holds a NaN."""
    if type(numbers) is np.ndarray:
        return bool(numbers.size) and math.isnan(numbers.min())
    return numbers is not None and numbers != numbers


def summary(numbers: Any, most: int = 4) -> str:
    """A number, an array of up to `most` numbers in full, or the range of a larger one."""
    array = np.asarray(numbers)
    if array.ndim == 0:
        return number(array)
    if array.size == 0:
        return "empty"
    if array.size <= most and array.ndim <= 2:
        text = np.array2string(array, separator=", ", formatter={"all": lambda x: number(x, 3)})
        return " ".join(text.split())
    low, high = extremes(array)
    if low != low:
        return "all NaN"
    span = number(low, 3) if low == high else f"{number(low, 3)} … {number(high, 3)}"
    if has_nan(array):
        return f"{span}, {np.count_nonzero(np.isnan(array)):,} NaN"
    return f"all {span}" if low == high else span


def largest(arrays: Iterable[Any]) -> float:
    """The largest finite magnitude in the arrays, which sets the scale of the colours."""
    sizes = (abs(x) for numbers in arrays if numbers is not None for x in extremes(numbers))
    return max(filter(math.isfinite, sizes), default=0.0) or 1.0


def blend(colour: str, strength: float) -> str:
    """A colour mixed with white: 0 gives white, and 1 the colour."""
    channels = (round(255 + (channel - 255) * strength) for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex()


def tint(numbers: Any, scale: float) -> str:
    """A light fill colour, whose hue shows the sign and whose strength shows the magnitude.

    Numbers of both signs give two colours, which Graphviz fades into each other.
    """
    if numbers is None:
        return PAPER
    if has_nan(numbers):
        return blend(ALARM, 0.1)
    low, high = extremes(numbers)
    depth = 0.28 if low < 0 < high else 0.52  # deep shades would meet in a muddy grey
    fills = [
        blend(hue, 0.08 + depth * math.sqrt(min(size / scale, 1.0)))
        for hue, size in ((NEGATIVE, -low), (POSITIVE, high))
        if size > 0
    ]
    return ":".join(fills) or PAPER
