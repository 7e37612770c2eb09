"""The classic diagram of a network: columns of units, joined by their weights.

This module computes every position, and Graphviz only paints. A position is the complex number
x + iy, measured in points.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import style
from .picture import Picture
from .style import INK, MUTED, NEGATIVE, POSITIVE, counted, markup, number
from .weights import indexed

_COLUMNS = 9  # the middle layers of a deeper network are left out
_FEW_LINKS = 24  # with up to this many links, each one's weight is written on it
BIAS = -1  # the bias unit's index among a column's units
_BIAS_RADIUS, _ARROWHEAD = 9, 6
_NOTE = {"class": "note"}  # steps.html never dims nodes of this class

Unit = tuple[int, int]  # its column, and its index there


@dataclass
class Column:
    """The inputs, or one layer. The columns of W belong to the units of `sources`, in order."""

    units: int
    activations: Sequence[str] = ()  # the name of each unit's activation
    sources: Sequence[int] = ()
    W: Any = None
    b: Any = None
    mask: Any = None
    names: Sequence[str] | None = None
    a: Any = None
    z: Any = None
    delta: Any = None
    t: Any = None  # the targets, in the last column

    @property
    def activation(self) -> str:
        """The names of the layer's activations."""
        return ", ".join(dict.fromkeys(self.activations))


class Link(NamedTuple):
    source: Unit
    target: Unit
    weight: float


def _ends(count: int, most: int) -> list[int | None]:
    """All of `range(count)`, or its two ends with None for the gap."""
    if count <= most:
        return list(range(count))
    return [*range(most - most // 2), None, *range(count - most // 2, count)]


def _pos(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)


def unit_diagram(columns: list[Column], weights: bool | None, max_units: int) -> Picture:
    """The diagram, with the weights written on the links if `weights`."""
    return _Diagram(columns, weights, max_units).picture


class _Diagram:
    def __init__(self, columns: list[Column], weights: bool | None, max_units: int) -> None:
        self.columns = columns
        slots = _ends(len(columns), _COLUMNS)
        self.rows = {c: _ends(columns[c].units, max_units) for c in slots if c is not None}
        links = list(self._links(max_units))
        has_errors = columns[-1].delta is not None
        self.numbered = len(links) <= _FEW_LINKS and not has_errors if weights is None else weights
        self.radius = 31 if has_errors else 18
        tallest = max(map(len, self.rows.values()))
        self.pitch = 2 * self.radius + (40 if self.numbered else 18)
        spacing = max(2 * self.radius + (170 if self.numbered else 120), 0.5 * tallest * self.pitch)
        self.places: dict[Unit, complex] = {}
        self.picture = style.canvas("neato", layout="nop2", pad="0.25")
        self.picture.node_attr.update(shape="circle", fixedsize="shape", margin="0")

        self.error_scale = style.largest(column.delta for column in columns)
        biased = {link.source[0] for link in links if link.source[1] == BIAS}
        floor = -(tallest - 1) / 2 * self.pitch - self.radius - 30
        for slot, c in enumerate(slots):
            if c is None:
                note = f"· · ·\n{counted(len(columns) - _COLUMNS, 'more layer')}"
                self._text("layers", slot * spacing, markup(note, 12, MUTED))
            else:
                self._column(c, slot * spacing, floor, c in biased)
        scale = style.largest([np.array([link.weight for link in links])])
        links.sort(key=lambda link: abs(link.weight))  # strong links on top
        routes = [self._route(link) for link in links]
        labels = _label_places(routes) if self.numbered else [None] * len(links)
        for link, route, label_at in zip(links, routes, labels, strict=True):
            self._link(link, route, scale, label_at)

        keys = [(POSITIVE, "positive weight"), (NEGATIVE, "negative weight")]
        if has_errors:
            keys += [(style.tint(1, 1), "unit with δ > 0"), (style.tint(-1, 1), "unit with δ < 0")]
        notes = ["Each unit shows its output and its error δ = ∂E/∂a."] * has_errors
        total = sum(_weight_count(column) for column in columns[1:])
        if len(links) < total:
            notes.append(f"{total - len(links):,} of {total:,} weights hidden")
        self.picture.graph_attr["label"] = style.caption(keys, notes)

    def _links(self, max_units: int) -> Iterator[Link]:
        shown = {c: shown_units(self.columns[c], max_units) for c in self.rows}
        for c, targets in shown.items():
            column, start = self.columns[c], 0
            for source in column.sources:
                for j in targets:
                    for i in shown.get(source, ()):
                        if column.mask is None or column.mask[j, start + i]:
                            yield Link((source, i), (c, j), column.W[j, start + i])
                start += self.columns[source].units
            if column.b is not None and c - 1 in shown:
                yield from (Link((c - 1, BIAS), (c, j), column.b[j]) for j in targets)

    def _text(self, name: str, place: complex, *lines: str) -> None:
        self.picture.node(
            name,
            style.stacked(lines, padding=1),
            pos=_pos(place),
            shape="plain",
            style="",
            fixedsize="false",
            _attributes=_NOTE,
        )

    def _column(self, c: int, x: float, floor: float, has_bias: bool) -> None:
        column, rows = self.columns[c], self.rows[c]
        kind = "input" if c == 0 else "output" if c == len(self.columns) - 1 else "hidden unit"
        top = (len(rows) - 1) / 2 * self.pitch
        for row, i in enumerate(rows):
            place = complex(x, top - row * self.pitch)
            if i is None:
                self._text(f"gap{c}", place, markup("⋮", 20, MUTED))
            else:
                self._unit(c, i, place, {"input": "x", "output": "y"}.get(kind, "z"))
        if has_bias:
            self.places[c, BIAS] = place = complex(x, top + self.pitch - self.radius / 3)
            size = str(2 * _BIAS_RADIUS / 72)
            label = f"<{markup('1', 10, style.PAPER, bold=True)}>"
            self.picture.node(
                unit_name((c, BIAS)),
                label,
                pos=_pos(place),
                width=size,
                fillcolor=INK,
                _attributes=_NOTE,
            )
            self._text(f"bias{c}", place + 18j, markup("bias", 10, MUTED))
        heading = markup(counted(column.units, kind), 12, bold=True)
        self._text(f"heading{c}", complex(x, floor), heading, markup(column.activation, 11, MUTED))

    def _unit(self, c: int, i: int, place: complex, letter: str) -> None:
        column = self.columns[c]
        self.places[c, i] = place
        name = indexed(letter, *[i + 1] * (column.units > 1))
        lines = [markup(name, 13 if column.z is None else 11, bold=column.z is not None)]
        fill = style.FAINT if letter == "z" else style.PAPER
        if column.z is not None:
            lines.append(markup(number(column.z[i], 3), 10.5))
        if column.delta is not None:
            lines.append(markup(f"δ {number(column.delta[i], 2)}", 10.5))
            fill = style.tint(column.delta[i], self.error_scale)
        self.picture.node(
            unit_name((c, i)),
            style.stacked(lines),
            id=unit_name((c, i)),
            pos=_pos(place),
            width=f"{2 * self.radius / 72:.3f}",
            fillcolor=fill,
            color=INK,
            penwidth="2.2" if letter == "y" else "1.2",
        )
        if column.names:
            text = style.visible(column.names[i])
            width = 7 * len(text)  # an estimate is enough, since the text is aligned right
            label = style.table([f'<TD ALIGN="RIGHT" WIDTH="{width}">{markup(text, 11)}</TD>'])
            self._text(f"name{i}", place - self.radius - 8 - width / 2, label)

    def _route(self, link: Link) -> tuple[complex, complex, complex]:
        """The start, control point and end of a link's parabola. Only skip links bend."""
        start, end = self.places[link.source], self.places[link.target]
        bend = (start + end) / 2
        crossed = [c for c in self.rows if link.source[0] < c < link.target[0]]
        if crossed:  # pass between two units of the middle column
            rows = len(self.rows[crossed[len(crossed) // 2]])
            gaps = (rows / 2 - np.arange(1, rows + 1)) * self.pitch
            gap = gaps[np.argmin(abs(gaps - bend.imag))]
            room = (self.pitch - 2 * self.radius) / 4
            bend += 2j * (gap - bend.imag + np.clip((bend.imag - gap) / 2, -room, room))
        out, back = (bend - start) / abs(bend - start), (bend - end) / abs(bend - end)
        start += out * (_BIAS_RADIUS if link.source[1] == BIAS else self.radius)
        return start, bend, end + back * (self.radius + 1 + _ARROWHEAD)

    def _link(self, link: Link, route: Any, scale: float, label_at: complex | None) -> None:
        start, bend, end = route
        tip = end + (end - bend) / abs(end - bend) * _ARROWHEAD
        hue, strength = style.ALARM, 1.0
        if math.isfinite(link.weight):
            hue = POSITIVE if link.weight > 0 else NEGATIVE if link.weight < 0 else style.LINE
            strength = min(abs(link.weight) / scale, 1.0)
        weight = markup(f" {number(link.weight, 2)} ", 10)  # the gap keeps a minus off the line
        text = f'<TD BGCOLOR="{style.PAPER}">{weight}</TD>'
        self.picture.edge(
            unit_name(link.source),
            unit_name(link.target),
            None if label_at is None else f"<{style.table([text])}>",
            id=link_name(link.source, link.target),
            _attributes={"class": "weight"},
            lp=None if label_at is None else _pos(label_at),
            pos=f"e,{_pos(tip, start, (start + 2 * bend) / 3, (end + 2 * bend) / 3, end)}",
            color=style.blend(hue, 0.4 + 0.6 * strength),
            penwidth=f"{0.7 + 2.0 * strength:.2f}",
            arrowsize="0.45",
            style="dashed" if link.target[0] - link.source[0] > 1 else "solid",
        )


def _label_places(routes: list[Any]) -> Iterator[complex]:
    """For each link, the point on it that is farthest from the other links and their labels."""
    u = np.linspace(0, 1, 41)
    points = np.reshape(routes, (-1, 3)) @ [(1 - u) ** 2, 2 * u * (1 - u), u**2]
    points = points.real / 2 + 1j * points.imag  # labels are about twice as wide as they are high
    labels = [complex(np.inf)]
    for i, own in enumerate(points[:, 6:-5]):
        others: Any = np.delete(points, i, axis=0).ravel() if len(points) <= 4 * _FEW_LINKS else []
        clearance = np.minimum(
            abs(own[:, None] - others).min(axis=1, initial=12),
            abs(own[:, None] - labels).min(axis=1) - 10,
        )
        labels.append(own[np.argmax(clearance - abs(u[6:-5] - 0.4))])
        yield complex(2 * labels[-1].real, labels[-1].imag)


def shown_units(column: Column, max_units: int) -> list[int]:
    """The indices of the units that are drawn."""
    return [i for i in _ends(column.units, max_units) if i is not None]


def link_name(source: Unit, target: Unit) -> str:
    """A link's id in the picture."""
    return f"{unit_name(source)}-{unit_name(target)}"


def unit_name(unit: Unit) -> str:
    """A unit's id in the picture."""
    return f"u{unit[0]}_{'bias' if unit[1] == BIAS else unit[1] + 1}"


def _weight_count(column: Column) -> int:
    links = column.W.size if column.mask is None else int(column.mask.sum())
    return links + (0 if column.b is None else column.b.size)
