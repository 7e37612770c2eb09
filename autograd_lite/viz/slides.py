"""Presents a picture and the steps through it as a web page, as text, or in a notebook."""

from __future__ import annotations

import base64
import html
import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from ..stored import stored
from .picture import NO_RENDERER, Picture, can_render
from .working import for_console


@stored
@dataclass
class Slide:
    """What one step says, and what it changes in the picture."""

    heading: str
    lines: list[str]
    active: list[str]  # the ids of the cards to highlight
    arrows: list[str] = field(default_factory=list)
    # For each card that changes: the new text of its last line, and its new fill.
    gradients: dict[str, tuple[str, str]] = field(default_factory=dict)


@stored
class Steps:
    """A backward pass to step through. It displays in a notebook; `print` gives it as text."""

    def __init__(self, picture: Picture, steps: list[Slide]) -> None:
        self._picture, self._steps = picture, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        steps = (
            "\n    ".join([f"{count}. {step.heading}", *step.lines])
            for count, step in enumerate(self._steps, 1)
        )
        return for_console("\n".join(steps))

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
        """The page in a frame. A viewer that removes frames shows the static version after it."""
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
