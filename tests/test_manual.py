"""The README and docs/: every example runs, every link leads somewhere, every name is listed."""

import re
import sys
import types
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import autograd_lite as ag
from autograd_lite.testing import strategies

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


def for_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@for_pages([page for page in PAGES if EXAMPLE.search(text_of(page))])
def test_examples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    """A line `print(...)  # text` claims that its block prints that text."""
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    text = text_of(page)
    for block in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that tracebacks name the line
        exec(compile(padding + block[1], str(page), "exec"), vars(module))
        printed = " ".join(capsys.readouterr().out.split())
        for claim in re.findall(r"^\s*print\(.*\)  # ([-\d\[({].*)$", block[1], re.MULTILINE):
            assert " ".join(claim.split()) in printed
    plt.close("all")


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@for_pages(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in text_of(PAGES[0])]


@pytest.mark.parametrize("module", [ag, ag.nn, ag.bayes, ag.viz, ag.testing, strategies])
def test_the_reference_has_every_public_name(module):
    words = set(re.findall(r"\w+", text_of(ROOT / "docs/reference.md")))
    assert not set(module.__all__) - words
