"""A Graphviz graph that renders with or without the `dot` program."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import graphviz

from ..stored import stored

INSTALL = 'Run `pip install ".[viz]"` in the autograd_lite folder.'
NO_RENDERER = f"Rendering a picture needs Graphviz. {INSTALL}"

# Bitmaps are sharp enough for a slide, and scaled down where they would be huge. Sizes are inches.
_BITMAP = {"dpi": "144", "size": "28,28"}
_PREVIEW = {"dpi": "96", "size": "18,18"}


class NoRenderer(graphviz.ExecutableNotFound):
    """The error that graphviz raises without `dot`, with a message that says what to install."""

    def __str__(self) -> str:
        return f"{NO_RENDERER} The DOT text is in .source."


def can_render() -> bool:
    """Whether pygraphviz or the `dot` program is installed."""
    return bool(find_spec("pygraphviz") or shutil.which("dot"))


@stored
class Picture(graphviz.Digraph):
    """A `graphviz.Digraph` that renders through pygraphviz where that is installed."""

    def pipe(
        self,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: int | None = None,
        quiet: bool = False,
        *,
        engine: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """The rendered picture as bytes, or as text if `encoding` is given."""
        # graphviz's own setters check the names.
        shown = self.copy()
        shown.format, shown.engine = format or self.format, engine or self.engine
        shown.renderer, shown.formatter = renderer or self.renderer, formatter or self.formatter
        if shown.format in ("png", "jpg", "jpeg", "gif"):
            shown.graph_attr = _BITMAP | shown.graph_attr
        if find_spec("pygraphviz"):
            import pygraphviz

            device = ":".join(filter(None, (shown.format, shown.renderer, shown.formatter)))
            program = {0: shown.engine, 1: "nop"}.get(neato_no_op or 0, "nop2")
            data = pygraphviz.AGraph().from_string(shown.source).draw(format=device, prog=program)
        elif can_render():
            data = graphviz.Digraph.pipe(shown, neato_no_op=neato_no_op, quiet=quiet)
        else:
            raise NoRenderer(["dot"])
        return data.decode(encoding) if encoding else data

    def render(
        self,
        filename: PathLike[str] | str | None = None,
        directory: PathLike[str] | str | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: int | None = None,
        quiet: bool = False,
        quiet_view: bool = False,
        *,
        outfile: PathLike[str] | str | None = None,
        engine: str | None = None,
        raise_if_result_exists: bool = False,
        overwrite_source: bool = False,
    ) -> str:
        """Save the DOT source and the picture, as graphviz does, and return the picture's path."""
        if outfile is not None:
            outfile = Path(self.directory if directory is None else "", outfile)
            format = format or outfile.suffix[1:].lower()
            filename = filename or outfile.with_suffix(".gv").absolute()
        format = format or self.format
        data = self.pipe(format, renderer, formatter, neato_no_op, quiet, engine=engine)
        folder = self.directory if directory is None else directory
        source = Path(folder, filename or self.filename)
        suffixes = filter(None, (formatter or self.formatter, renderer or self.renderer, format))
        target = outfile or Path(".".join([str(source), *suffixes]))
        if raise_if_result_exists and target.exists():
            raise graphviz.FileExistsError(f"output file exists: {str(target)!r}")
        if target.absolute() == source.absolute() and not overwrite_source:
            raise ValueError(f"The picture and its source would both be {target}. Rename one.")
        if not cleanup:
            source.parent.mkdir(parents=True, exist_ok=True)
            source.write_text(self.source, encoding="utf-8")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        if view or quiet_view:
            graphviz.view(target, quiet=quiet_view)
        return str(target)

    def _preview(self) -> bytes:
        """A PNG small enough to store in a notebook."""
        small = self.copy()
        small.graph_attr = _PREVIEW | small.graph_attr
        return small.pipe("png")

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, Any]:
        if not can_render():
            return {"text/plain": f"{NO_RENDERER} The DOT text is in .source."}
        # JupyterLab refuses the SVG of an untrusted notebook, and then shows the PNG.
        makers = {
            "image/svg+xml": lambda: self.pipe("svg", encoding="utf-8"),
            "image/png": self._preview,
        }
        wanted = set(makers if include is None else include) - set(exclude or ())
        return {kind: make() for kind, make in makers.items() if kind in wanted}
