import os
import shutil
import sys

import graphviz
import pytest

import autograd_lite as ag
from autograd_lite import viz

STARTS = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}


@pytest.fixture
def picture(product):
    return ag.draw(product[-1])


@pytest.fixture
def without_dot(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def without_pygraphviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)


@pytest.mark.parametrize("format", STARTS)
def test_renders_without_the_dot_program(picture, without_dot, tmp_path, format):
    assert picture.pipe(format=format).startswith(STARTS[format])
    path = picture.render(tmp_path / "new" / "graph", format=format)
    assert path == str(tmp_path / "new" / f"graph.{format}")
    assert (tmp_path / "new" / f"graph.{format}").read_bytes().startswith(STARTS[format])
    assert (tmp_path / "new" / "graph").read_text(encoding="utf-8") == picture.source


def test_render_takes_the_options_of_graphviz(picture, tmp_path):
    picture.render(outfile=tmp_path / "a.png", cleanup=True)
    picture.render("b", directory=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["a.png", "b", "b.svg"]
    assert (tmp_path / "a.png").read_bytes().startswith(STARTS["png"])
    with pytest.raises(FileExistsError):
        picture.render(outfile=tmp_path / "a.png", raise_if_result_exists=True)
    with pytest.raises(ValueError, match="unknown format"):
        picture.render(outfile=tmp_path / "a.nonsense")


def test_a_notebook_gets_svg_and_png(picture):
    bundle = picture._repr_mimebundle_()
    assert "<svg" in bundle["image/svg+xml"] and bundle["image/png"].startswith(STARTS["png"])
    assert list(picture._repr_mimebundle_(exclude=["image/png"])) == ["image/svg+xml"]


def test_with_no_renderer_the_source_works_and_display_gives_the_fix(
    product, without_dot, without_pygraphviz, tmp_path
):
    picture = ag.draw(product[-1])
    assert picture.source.startswith("digraph")
    assert 'pip install ".[viz]"' in picture._repr_mimebundle_()["text/plain"]
    with pytest.raises(graphviz.ExecutableNotFound, match="pip install"):
        picture.render(tmp_path / "graph")
    page = viz.steps(product[-1])._repr_mimebundle_()["text/html"]
    assert "pip install" in page and "∂L/∂a = -1" in page


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for dot is a shell script")
def test_dot_alone_is_given_the_source(picture, without_pygraphviz, monkeypatch, tmp_path):
    (tmp_path / "dot").write_text(f'#!/bin/sh\necho "$@"\n{shutil.which("cat")}\n')
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert picture.pipe("svg", encoding="utf-8") == "-Kdot -Tsvg\n" + picture.source
